"""Columns, the contracts that promise them, and partitioning."""

from collections.abc import Iterable
from typing import Literal, Protocol, TypeVar

from msgspec import Struct

from headrace.core.errors import Place, did_you_mean, listed
from headrace.core.names import fold

#: The plain field types of schema classes, as DuckDB spells them.
FIELD_TYPES = {
    "Bool": "BOOLEAN",
    "Int32": "INTEGER",
    "Int64": "BIGINT",
    "Float64": "DOUBLE",
    "String": "VARCHAR",
    "Binary": "BLOB",
    "Date32": "DATE",
    "Date64": "DATE",
    "TimestampMicro": "TIMESTAMP",
    "TimestampNano": "TIMESTAMP_NS",
    "TimestampMicroUTC": "TIMESTAMP WITH TIME ZONE",
    "TimestampNanoUTC": "TIMESTAMPTZ_NS",
}


def field_type(sql_type: str) -> str | None:
    return next((name for name, sql in FIELD_TYPES.items() if sql == sql_type), None)


class Column(Struct, frozen=True, omit_defaults=True):
    """A column with its type as DuckDB spells it."""

    name: str
    type: str
    doc: str | None = None
    #: DuckDB has one DATE. This marks those that Python models get as Arrow's date64.
    date64: bool = False


Columns = tuple[Column, ...]


class Lineage(Struct, frozen=True):
    """The upstream field that a declared field comes from: of a schema class, or of a table."""

    origin: str
    column: str
    field: "Field | None" = None


class Field(Struct, frozen=True):
    """A column as a project declares it. A type of None admits any."""

    name: str
    place: Place
    type: str | None = None
    doc: str | None = None
    nullable: bool | None = None
    date64: bool = False
    lineage: Lineage | None = None
    renamed_from: str | None = None


class ColumnFamily(Struct, frozen=True):
    """Columns of one type whose names come from the data, and match a regular expression."""

    name: str
    type: str
    pattern: str


class Contract(Struct, frozen=True):
    """The columns that a node declares, and how strictly its result must match them."""

    fields: tuple[Field, ...]
    #: What becomes of a column that is not declared. `warn` keeps it, and also lets a declared one
    #: be missing.
    others: Literal["keep", "drop", "refuse", "warn"]
    #: Which casts may give a column its declared type. `lossless`: those within a family of types.
    #: `unrounded`: also those between families, where only a float may round a fraction. `any`:
    #: also those that round to a decimal's scale.
    casts: Literal["none", "lossless", "unrounded", "any"] = "lossless"
    #: Whether the columns come out in the declared order.
    ordered: bool = True
    #: Whether a missing column is filled with NULL, instead of being an error.
    fills: bool = False
    doc: str | None = None
    #: Whether a missing column is left out, instead of being an error.
    may_lack: bool = False
    #: If there are any, each column that is not declared must belong to one.
    families: tuple[ColumnFamily, ...] = ()


Transform = Literal["identity", "year", "month", "day", "hour", "bucket", "truncate"]


class Partition(Struct, frozen=True, omit_defaults=True):
    """One of Iceberg's transforms of a column. `size` is a bucket count or a width."""

    column: str
    transform: Transform = "identity"
    size: int | None = None

    def __str__(self) -> str:
        if self.transform == "identity":
            return self.column
        return f"{self.transform}({f'{self.size}, ' if self.size else ''}{self.column})"


class _Named(Protocol):
    @property
    def name(self) -> str: ...


Named = TypeVar("Named", bound=_Named)


def by_name(columns: Iterable[Named]) -> dict[str, Named]:
    """Columns or fields by their lower-case names."""
    return {fold(column.name): column for column in columns}


def has_column(columns: Iterable[_Named], name: str) -> bool:
    return fold(name) in (fold(column.name) for column in columns)


def no_such_column(table: object, name: str, columns: Iterable[_Named]) -> str:
    names = [column.name for column in columns]
    hint = did_you_mean(name, names, f"Its columns are {listed(names)}.")
    return f'{table} has no column "{name}".{hint}'


def names_and_types(columns: Columns) -> list[tuple[str, str]]:
    return [(column.name, column.type) for column in columns]
