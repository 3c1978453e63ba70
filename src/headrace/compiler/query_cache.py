"""The results of parsing and binding in the last compile, so that only new queries are redone."""

from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from headrace.cache.project_cache import ProjectCache
from headrace.pipeline.code import Query
from headrace.pipeline.schema import Columns

_NAME = "answers"


class ParsedQuery(Struct, frozen=True, array_like=True):
    #: Without its SQL, which may hold the values of environment variables.
    query: Query
    #: The length of that SQL.
    length: int
    #: Where each table is first named.
    offsets: tuple[int, ...]


class _Answers(Struct):
    """Results, each under a digest of everything that it depends on."""

    parsed: dict[str, ParsedQuery] = {}
    bound: dict[str, Columns] = {}


class QueryCache:
    """Passes look results up in `old`, and put each one that they use into `new`."""

    def __init__(self, project: Path | None) -> None:
        self._shelf = ProjectCache(project) if project else None
        self.old = (self._shelf and self._shelf.load(_NAME, _Answers)) or _Answers()
        self.new = _Answers()

    def save(self, is_complete: bool, private: Collection[str]) -> None:
        """Store `new`, and `old` too if the compile did not get to every query.

        A query that reads a path with a `private` value in it is left out.
        """
        old, new = self.old, self.new
        if not is_complete:
            new = _Answers(old.parsed | new.parsed, old.bound | new.bound)
        for key, parsed in list(new.parsed.items()):
            texts = (
                *(file.pattern for file in parsed.query.files),
                *map(str, parsed.query.volatility),
            )
            if any(value in text for text in texts for value in private):
                del new.parsed[key]
        if self._shelf and (old.parsed.keys(), old.bound.keys()) != (
            new.parsed.keys(),
            new.bound.keys(),
        ):
            self._shelf.save(_NAME, new)
