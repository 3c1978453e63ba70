"""All that a model reads at one moment, through its views, sources and ephemeral models."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import Struct

from headrace.core.names import TableName
from headrace.lake.format.objects import Ledger, TableVersion
from headrace.pipeline.code import Query
from headrace.pipeline.fingerprint import digest


class Glob(NamedTuple):
    """A path or pattern in a query, and the `Query.folder` that it counts from."""

    pattern: str
    folder: str | None = None


class Files(Struct, frozen=True):
    """The files outside the lake that a pattern matched at one moment."""

    #: By each one's path from the pattern's folder: its size, and what changes when it does.
    stamps: dict[str, tuple[int, str]]
    #: Equal where DuckDB would spell the paths alike, which `filename = true` puts into rows.
    spelling: str = ""

    @classmethod
    def of(cls, stamps: dict[str, tuple[int, str]], root: Path) -> Self:
        return cls(stamps, digest(str(root), root == Path.cwd()))

    @property
    def size(self) -> int:
        return sum(size for size, _ in self.stamps.values())


State = Mapping[TableName | Glob, TableVersion | Files]


class Baseline(Struct, frozen=True):
    """A model's table, with the inputs that it was built from and those of this run."""

    table: TableVersion
    before: State
    after: State
    #: The `Query.selects` with which the model's query gave the table's columns.
    selects: tuple[str, ...] = ()
    #: Whether nothing but those inputs has changed: no code, option or ephemeral Python model.
    has_same_code: bool = True
    #: Inputs of fewer bytes are not worth an update in part.
    least_size: int = 0

    @property
    def is_current(self) -> bool:
        """Whether nothing has changed after all, as when a filter upstream dropped the change."""
        before, after = (
            {
                name: each if isinstance(each, Files) else each.content
                for name, each in state.items()
            }
            for state in (self.before, self.after)
        )
        return self.has_same_code and before == after


class Passed(Struct, frozen=True):
    """The inputs on which an audit passed, and those of this run."""

    before: State
    after: State


class Ledgers(Struct, frozen=True):
    """The earlier calls of a row-wise model that still count, and its table before the run."""

    own: Ledger
    #: The latest, if that is of another branch or of a run that failed.
    spare: Ledger | None
    table: TableVersion | None

    @property
    def tables(self) -> list[TableVersion]:
        entries = [each.entries for each in (self.own, self.spare) if each]
        return [*entries, self.table] if self.table else entries


def sources(
    query: Query | Iterable[TableName], definitions: Callable[[TableName], Query | None]
) -> set[TableName | Glob]:
    """The keys of the `State` of a query, or of some names. It takes no parsing."""
    found: set[TableName | Glob] = set()
    pending = [query if isinstance(query, Query) else Query("", "", tuple(query))]
    seen = set[TableName]()
    while pending:
        each = pending.pop()
        for carried in (each, *dict(each.inlined).values()):
            found |= {Glob(file.pattern, carried.folder) for file in carried.files}
        for name in set(each.reads) - seen:
            seen.add(name)
            if view := definitions(name):
                pending.append(view)
            else:
                found.add(name)
    return found


def size_of(source: TableVersion | Files) -> int:
    return source.size if isinstance(source, Files) else sum(m.size for m in source.manifests)
