"""Headrace's exceptions, and the problems that they carry: a message with a file and line."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from headrace.core.secrets.credentials import without_passwords
from headrace.core.secrets.masking import without_values

#: Part of the message when a connection was lost during a commit, which may have succeeded.
UNKNOWN_OUTCOME = "it is unknown whether the change was made"


class Place(Struct, frozen=True, order=True):
    """A line of a file, by its path from the project's root."""

    path: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Problem(Struct, frozen=True):
    """An error or a warning for the user. Known secrets are masked in its message."""

    message: str
    place: Place | None = None
    severity: Literal["error", "warning"] = "error"

    def __post_init__(self) -> None:
        force_setattr(self, "message", without_values(without_passwords(self.message)))

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


class HeadraceError(Exception):
    """The base of all errors that the project, the data or the request can cause."""

    def __init__(self, *problems: Problem | str, place: Place | None = None) -> None:
        self.problems = tuple(Problem(p, place) if isinstance(p, str) else p for p in problems)
        super().__init__(*self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    def at(self, place: Place) -> tuple[Problem, ...]:
        """The problems, with `place` given to those that have none."""
        return tuple(Problem(p.message, p.place or place, p.severity) for p in self.problems)


class ProjectError(HeadraceError):
    """The project's files, or the options given for them, are wrong."""


class LakeError(HeadraceError):
    """The lake cannot be used, or lacks what was asked for."""


class NotFoundError(LakeError):
    """The lake has no such branch, tag, commit, namespace, table or run."""


class ExistsError(LakeError):
    """The name is taken."""


class ConflictError(LakeError):
    """Two sides changed the same table, in ways that cannot both be kept."""


class DataError(HeadraceError):
    """Rows or files cannot be read or kept as they are."""


class ExportError(HeadraceError):
    """A destination cannot be written, and is as it was."""


class ModelError(HeadraceError):
    """A Python function of the project, or its environment, failed."""


class ClusterError(HeadraceError):
    """The Ray cluster cannot do the run's work."""


class Cancelled(HeadraceError):
    """The work was stopped from outside."""


def did_you_mean(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """A sentence to append to a message: the choice closest to `word`, else `otherwise`."""
    from difflib import get_close_matches

    spellings = {choice.lower(): choice for choice in choices}
    for match in get_close_matches(word.lower(), spellings, n=1, cutoff=0.65):
        return f' Did you mean "{spellings[match]}"?'
    return f" {otherwise}" if otherwise else ""


def listed(words: Iterable[object], most: int = 12) -> str:
    """Words joined by commas, cut short after `most`."""
    items = list(map(str, words))
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest} more" if rest > 0 else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duplicate(name: str, first: Place, second: Place) -> str:
    return f"Duplicate definition of '{name}' in {first} and {second}. Rename one."


def error_count(problems: Iterable[Problem]) -> int:
    """The number of problems that are errors, not warnings."""
    return sum(problem.severity == "error" for problem in problems)
