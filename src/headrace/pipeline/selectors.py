"""The syntax of `--select` and `--exclude`, evaluated over any graph."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Generic, NamedTuple, TypeVar

from headrace.core.errors import ProjectError, did_you_mean
from headrace.core.names import fold

K = TypeVar("K")

_TERM = re.compile(r"(\+?)(.+?)(\+?)")
_KINDS = ("tag", "path", "model", "source", "seed", "function", "loader", "task", "asset", "check")


class Selectable(NamedTuple):
    kind: str
    name: str
    #: As `namespace.name`.
    table: str
    tags: Sequence[str]
    path: str


class Selector(Generic[K]):
    """`+x` follows `parents` and `x+` follows `children`, which need not mirror each other."""

    def __init__(
        self,
        items: Mapping[K, Selectable],
        parents: Mapping[K, list[K]],
        children: Mapping[K, list[K]],
    ) -> None:
        self._items, self._parents, self._children = items, parents, children

    def select(self, include: Sequence[str], exclude: Sequence[str]) -> set[K]:
        """Spaces unite, commas intersect, and exclusion comes last. No selector means all."""
        return (self._union(include) if include else set(self._items)) - self._union(exclude)

    def _union(self, selectors: Sequence[str]) -> set[K]:
        found: set[K] = set()
        for selector in selectors:
            for word in selector.split() or [selector]:
                found |= set.intersection(*map(self._term, word.split(",")))
        return found

    def _term(self, term: str) -> set[K]:
        if not (match := _TERM.fullmatch(term)):
            raise ProjectError("A selector is empty. Name a model, as in --select orders+")
        start, between, end = match[2].partition("~")
        found = self._named(start)
        if between:
            found = closure(found, self._children) & closure(self._named(end), self._parents)
        upstream = closure(found, self._parents) if match[1] else found
        return upstream | (closure(found, self._children) if match[3] else found)

    def _named(self, word: str) -> set[K]:
        kind, _, pattern = (
            word.partition(":") if ":" in word else ("path" if "/" in word else "", "", word)
        )
        if kind == "test":
            raise ProjectError("Only `headrace test` takes test: selectors. Name the test's model.")
        if kind == "state":
            raise ProjectError("Leave out state: selectors. A build runs only what changed.")
        if kind and kind not in _KINDS:
            raise ProjectError(
                f'"{kind}:" is not a selector. Use a name, or one of {", ".join(_KINDS)}.'
            )
        pattern = fold(pattern.removeprefix("./").rstrip("/"))
        names = {key: _spellings(item, kind) for key, item in self._items.items()}
        found = {
            t
            for t, spellings in names.items()
            if any(fnmatchcase(fold(s), pattern) for s in spellings)
        }
        if not found:
            hint = did_you_mean(pattern, (s for each in names.values() for s in each))
            if re.search(r"^@|^\d+\+|\+\d+$", word):
                hint = " There is no @ and no depth: write +orders, orders+ or a~b."
            raise ProjectError(f'The selector "{word}" matches nothing.{hint}')
        return found


def _spellings(item: Selectable, kind: str) -> Iterable[str]:
    if kind == "tag":
        return item.tags
    if kind == "path":
        parts = item.path.split("/")
        return ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]
    if kind not in ("", item.kind):
        return ()
    return (item.name, item.table) if item.kind in ("model", "seed") else (item.name,)


def closure(start: set[K], edges: Mapping[K, list[K]], depth: float = math.inf) -> set[K]:
    """The start nodes, and all that can be reached from them along at most `depth` edges."""
    found, newest = set(start), start
    while newest and depth > 0:
        newest = {other for key in newest for other in edges.get(key, ())} - found
        found |= newest
        depth -= 1
    return found
