"""What is known of a table or of a query's result: where each column and the rows come from."""

from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cached_property
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.names import TableName, fold


class Point(Struct, frozen=True, cache_hash=True):
    """A table's column by its folded name, or with None the table's rows as a whole."""

    table: TableName
    column: str | None = None


class StopCause(Enum):
    """Why a trace cannot go on. Each value is the reason, and whether links may be missing."""

    FILE = "it is read from {}", False
    LOADER = "the loader {} fills it", False
    FEED = "it is loaded from outside the lake", False
    LAKE = "it is a table of the lake, which no model builds", False
    CLOCK = "it is set to the time of a build", False
    NOT_SELECTED = "the model's SQL does not give it", False
    TABLE_FUNCTION = "it comes from the table function {}", False
    ACTION = "it is a Python {}, which may read any column", False
    FUNCTION = "the project does not have the SQL of the function {}", True
    UNDECLARED = "it is Python, and declares no lineage for {}", True
    PYTHON_ROWS = "it is Python, so what decides its rows is not known", True
    CUSTOM = "its rows are written by the materialization {}", True
    DEFERRED = "its SQL is rendered within the run", True
    UNKNOWN_COLUMNS = "it depends on columns whose names are not known before a build", True
    UNNAMED = "the names of its columns are not known before a build", True
    UNREADABLE = "its SQL is beyond what column lineage can read", True


class End(Struct, frozen=True):
    """Stands among a column's origins for those that cannot be named."""

    cause: StopCause
    detail: str = ""
    #: What may be among them: one column, or any of a table's.
    hides: Point | None = None

    @property
    def reason(self) -> str:
        return self.cause.value[0].format(self.detail)

    @property
    def is_gap(self) -> bool:
        return self.cause.value[1]


Origins = frozenset[Point | End]
NOTHING: Origins = frozenset()


def united(origins: Iterable[Origins]) -> Origins:
    return NOTHING.union(*origins)


class Output(Struct, frozen=True):
    """A column. Without a name it is a wildcard, for any number of columns with unknown names."""

    name: str | None
    origins: Origins = NOTHING
    #: The folded namespace and table, or the alias, by which a query may qualify it.
    qualifier: tuple[str, ...] = ()
    #: Whether USING has merged it into another, so that only its qualified name means it.
    is_merged: bool = False
    #: Of a wildcard: the table whose columns it hands on, and the folded names that it lacks.
    passes: TableName | None = None
    lacks: frozenset[str] = frozenset()

    @property
    def key(self) -> str | None:
        return None if self.name is None else fold(self.name)

    def named(self, key: str) -> Origins:
        """The origins of a wildcard's column of this name."""
        return self.origins | {Point(self.passes, key)} if self.passes else self.origins

    def whole(self) -> Origins:
        """The origins of all that it stands for."""
        return self.origins | doubted({Point(self.passes)}) if self.passes else self.origins


class Relation(Struct, frozen=True, dict=True):
    columns: tuple[Output, ...] = ()
    #: What decides which rows there are, and their order.
    rows: Origins = NOTHING

    @property
    def is_open(self) -> bool:
        return any(column.name is None for column in self.columns)

    def whole(self) -> Origins:
        return united(column.whole() for column in self.columns)

    def named(self, name: str) -> Origins:
        return self.find(fold(name)) or NOTHING

    def find(self, key: str) -> Origins | None:
        """The origins of the column of this folded name. None if there can be no such column."""
        if key in self._by_key:
            return self._by_key[key]
        found = possibly(self.columns, key)
        return either(found) if found else None

    @cached_property
    def _by_key(self) -> dict[str | None, Origins]:
        return {each.key: each.origins for each in reversed(self.columns) if not each.is_merged}

    def at(self, index: int) -> Origins:
        """The origins of the column at a position, which a wildcard before it leaves in doubt."""
        for start, column in enumerate(self.columns[: index + 1]):
            if column.name is None:
                return either([each.whole() for each in self.columns[start:]])
        return self.columns[index].origins if index < len(self.columns) else NOTHING

    def aliased(self, qualifier: Sequence[str], names: Sequence[str] = ()) -> "Relation":
        """As a FROM clause shows it: the first columns renamed, and repeated names numbered."""
        known = next((i for i, c in enumerate(self.columns) if c.name is None), len(self.columns))
        renamed = [Output(name, self.at(index)) for index, name in enumerate(names)]
        columns, taken, path = [], set[str](), tuple(map(fold, qualifier))
        for column in (*renamed, *self.columns[min(len(names), known) :]):
            if (name := column.name) is not None:
                if (key := fold(name)) in taken:
                    number = next(i for i in count(1) if f"{key}_{i}" not in taken)
                    name, key = f"{name}_{number}", f"{key}_{number}"
                taken.add(key)
            columns.append(replace(column, name=name, qualifier=path))
        return Relation(tuple(columns), self.rows)


def doubted(origins: Iterable[Point | End]) -> Origins:
    """Origins that are only possible. A trace names none of them, and says that it stops."""
    return frozenset(
        End(StopCause.UNKNOWN_COLUMNS, hides=each) if isinstance(each, Point) else each
        for each in origins
    )


def either(candidates: Sequence[Origins]) -> Origins:
    """The origins of something that is one of these."""
    if len(candidates) == 1:
        return candidates[0]
    sure = frozenset.intersection(*candidates)
    return sure | doubted(united(candidates) - sure)


def exactly(columns: Iterable[Output], key: str) -> list[Origins]:
    return [column.origins for column in columns if column.key == key]


def possibly(columns: Iterable[Output], key: str) -> list[Origins]:
    return [each.named(key) for each in columns if each.name is None and key not in each.lacks]


def spelled_out(names: Sequence[str] | None, origins: Origins) -> tuple[Output, ...]:
    """Columns that all have the same origins: a wildcard, if their names are not known."""
    return tuple(Output(name, origins) for name in names) if names else (Output(None, origins),)
