"""Selectors as trees, from the words of a command or a definition in selectors.yml."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from headrace.core.errors import ProjectError
from headrace.project.formats.dbt.settings.documents import as_list

_TERM = re.compile(r"(@)?(?:(\d{0,9})\+)?(?:([\w.]+):)?(.+?)(?:\+(\d{0,9}))?")
_ANY_DEPTH = 10**9


class Criterion(Struct, frozen=True):
    """The resources that one method finds, and their relatives."""

    #: Empty if the value's form decides.
    method: str
    value: str
    #: How many generations of each come along.
    parents: int = 0
    children: int = 0
    #: `@`: all descendants, and all that they need.
    childrens_parents: bool = False
    indirect_selection: str | None = None

    def __str__(self) -> str:
        return f"{self.method}:{self.value}" if self.method else self.value


class Combination(Struct, frozen=True):
    #: A difference is the first part without the others.
    operator: Literal["union", "intersection", "difference"]
    parts: tuple["Criterion | Combination", ...]


Expression = Criterion | Combination


def from_words(selectors: Sequence[str]) -> Expression:
    """Spaces unite, and commas intersect."""
    words = (word for selector in selectors for word in selector.split() or [selector])
    terms = (tuple(map(_criterion, word.split(","))) for word in words)
    return Combination("union", tuple(Combination("intersection", each) for each in terms))


def from_definition(definition: Any) -> Expression:
    if isinstance(definition, str):
        return from_words([definition])
    if not isinstance(definition, dict) or not definition:
        raise ProjectError('A selector\'s definition needs a "method" and a "value".')
    options = dict(definition)
    excluded = as_list(options.pop("exclude", None))
    included: Expression
    if operator := next((key for key in options if key in ("union", "intersection")), None):
        parts = []
        for part in as_list(options[operator]):
            if isinstance(part, dict) and list(part) == ["exclude"]:
                excluded += as_list(part["exclude"])
            else:
                parts.append(from_definition(part))
        included = Combination(operator, tuple(parts))
    elif "method" in options and "value" in options:
        included = Criterion(
            str(options["method"]),
            str(options["value"]),
            _generations(options, "parents"),
            _generations(options, "children"),
            bool(options.get("childrens_parents")),
            options.get("indirect_selection"),
        )
    elif len(options) == 1:
        [(method, value)] = options.items()
        included = _criterion(f"{method}:{value}")
    else:
        raise ProjectError('A selector\'s definition needs a "method" and a "value".')
    return Combination("difference", (included, *map(from_definition, excluded)))


def _criterion(term: str) -> Criterion:
    if not (match := _TERM.fullmatch(term)):
        raise ProjectError("A selector is empty. Name a model, as in --select orders+")
    at, before, method, value, after = match.groups()
    if at and after is not None:
        raise ProjectError(f'"{term}" has both @ and +. Leave out the +, as @ includes it.')
    parents, children = (0 if n is None else int(n or _ANY_DEPTH) for n in (before, after))
    return Criterion(method or "", value, parents, children, bool(at))


def _generations(options: dict[str, Any], key: str) -> int:
    depth = str(options.get(f"{key}_depth", _ANY_DEPTH))
    if not depth.isdecimal():
        raise ProjectError(f'"{key}_depth" must be a whole number.')
    return int(depth) if options.get(key) else 0
