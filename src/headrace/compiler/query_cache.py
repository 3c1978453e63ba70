"""What DuckDB said of each query in the last compile, so that it is asked only what is new."""

from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from headrace.cache.project_cache import Shelf
from headrace.model.code import Query
from headrace.model.schema import Columns

_NAME = "answers"


class Parsed(Struct, frozen=True, array_like=True):
    #: Without its SQL, which may hold the values of environment variables.
    query: Query
    #: Of that SQL.
    length: int
    #: Where each table is first named.
    offsets: tuple[int, ...]


class _Answers(Struct):
    """Each by a digest of all that decides it."""

    parsed: dict[str, Parsed] = {}
    bound: dict[str, Columns] = {}


class Memory:
    """Look in `old`, and put into `new` all that is used."""

    def __init__(self, project: Path | None) -> None:
        self._shelf = Shelf(project) if project else None
        self.old = (self._shelf and self._shelf.load(_NAME, _Answers)) or _Answers()
        self.new = _Answers()

    def save(self, is_complete: bool, private: Collection[str]) -> None:
        """A compile with errors does not get to every query, so it forgets nothing.

        No path that holds a `private` value is written down.
        """
        old, new = self.old, self.new
        if not is_complete:
            new = _Answers(old.parsed | new.parsed, old.bound | new.bound)
        for key, parsed in list(new.parsed.items()):
            texts = (*(file.pattern for file in parsed.query.files), *parsed.query.signs)
            if any(value in text for text in texts for value in private):
                del new.parsed[key]
        if self._shelf and (old.parsed.keys(), old.bound.keys()) != (
            new.parsed.keys(),
            new.bound.keys(),
        ):
            self._shelf.save(_NAME, new)
