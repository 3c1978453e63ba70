"""Macros, audits, constants, enums and schemas that belong to the project, or to one folder."""

from collections import defaultdict
from contextlib import suppress
from itertools import takewhile
from typing import Generic, NamedTuple, TypeVar

from headrace.core.errors import Place, ProjectError, duplicate

T = TypeVar("T")

_ROLES = ("macros", "audits", "constants", "enums", "schemas")
_MARKERS = ("_sqlbuild", "_macros", "_audits")


class FolderScope(NamedTuple):
    #: Such as "macros", or whatever else a `_sqlbuild` folder holds.
    role: str
    folder: tuple[str, ...]
    #: Whether the folders below `folder` see it too.
    subtree: bool
    #: The path within the role's folder.
    rest: tuple[str, ...]

    def covers(self, path: str) -> bool:
        """A file within a folder's `_sqlbuild`, such as a hook, sees what that folder does."""
        folder = tuple(takewhile(lambda part: part != "_sqlbuild", path.split("/")[:-1]))
        return folder == self.folder or (self.subtree and folder[: len(self.folder)] == self.folder)


def scope_of(path: str, markers: tuple[str, ...] = ()) -> FolderScope | None:
    """`macros/`, `x/_sqlbuild/macros/` for all below x, or `x/[_sqlbuild/]_macros/` for x alone.

    `markers` are further names that make a nested folder one of declarations.
    """
    parts, markers = tuple(path.split("/")), (*_MARKERS, *markers)
    index = next((i for i, part in enumerate(parts[:-1]) if part in markers), None)
    if index is None:
        return FolderScope(parts[0], (), True, parts[1:]) if parts[0] in _ROLES else None
    start = index + (parts[index] == "_sqlbuild")
    role = parts[start]
    return FolderScope(
        role.lstrip("_"), parts[:index], not role.startswith("_"), parts[start + 1 :]
    )


class Scoped(Generic[T]):
    """Declarations of one kind, by name. Of several that a file can see, the closest counts."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._named: dict[str, list[tuple[FolderScope, Place, T]]] = defaultdict(list)

    def add(self, name: str, scope: FolderScope, place: Place, thing: T) -> None:
        for other, first, _ in self._named[name]:
            if other.folder == scope.folder:
                message = duplicate(name, first, place)
                raise ProjectError(message, place=place)
        self._named[name].append((scope, place, thing))

    def names(self) -> list[str]:
        return list(self._named)

    def seen_from(self, path: str) -> dict[str, T]:
        """All that the file `path` sees."""
        seen = {}
        for name in self._named:
            with suppress(ProjectError):
                if (thing := self.find(name, path)) is not None:
                    seen[name] = thing
        return seen

    def find(self, name: str, path: str) -> T | None:
        """The one that the file `path` sees. A test also sees any whose name is unique."""
        candidates = self._named.get(name, [])
        if visible := [each for each in candidates if each[0].covers(path)]:
            return max(visible, key=lambda each: len(each[0].folder))[2]
        if len(candidates) == 1 and path.startswith("tests/"):
            return candidates[0][2]
        if candidates:
            scope, place, _ = candidates[0]
            raise ProjectError(
                f'The {self._what} "{name}" ({place}) belongs to {"/".join(scope.folder)}/. '
                f"Move it to {scope.role}/ to use it here."
            )
        return None
