"""DuckDB's types: parsing them, storing each without loss, and handing each to Python."""

import re
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import duckdb

from headrace.core.errors import DataError, ProjectError, did_you_mean
from headrace.core.names import quote
from headrace.engine.databases import offline_database
from headrace.pipeline.schema import Column

NULL = '"NULL"'
TIMESTAMPTZ = "TIMESTAMP WITH TIME ZONE"
TIMETZ = "TIME WITH TIME ZONE"
#: The timestamps without a zone, from coarse to fine, and those with one.
TIMESTAMPS = ("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP", "TIMESTAMP_NS")
INSTANTS = frozenset({TIMESTAMPTZ, "TIMESTAMPTZ_NS"})
FLOATS = ("FLOAT", "DOUBLE")
_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}
#: From narrow to wide: the bits of each integer's magnitude, and whether it has a sign.
INTEGERS = {
    f"{prefix}{name}": (bits - (not prefix), not prefix)
    for name, bits in _BITS.items()
    for prefix in ("", "U")
}
#: A double keeps every number of up to this many digits.
DIGITS_OF_A_DOUBLE = 15

#: The types that Iceberg, Parquet and Arrow all keep as they are.
_NATIVE = {
    *("BOOLEAN", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL", "VARCHAR", "BLOB"),
    *("DATE", "TIME", "TIMESTAMP", "TIMESTAMP_NS", TIMESTAMPTZ, "TIMESTAMPTZ_NS"),
}
#: The types that Arrow keeps but Iceberg lacks, each with the wider type that stores it.
_WIDENED = {
    **dict.fromkeys(("TINYINT", "SMALLINT", "UTINYINT", "USMALLINT", NULL), "INTEGER"),
    **dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS"), "TIMESTAMP"),
    "UINTEGER": "BIGINT",
    "UBIGINT": "DECIMAL(20,0)",
}
#: The types whose values Arrow would change, each with the type in which Python gets it.
_EXPORTED = {
    "HUGEINT": "DECIMAL(38,0)",
    **dict.fromkeys(("UHUGEINT", "BIGNUM", "BIT", TIMETZ), "VARCHAR"),
}
#: How each type that is not native is stored. Every cast has an exact inverse. Parquet's own
#: INTERVAL has no sign and no microseconds.
_STORED = {
    **_WIDENED,
    **_EXPORTED,
    **dict.fromkeys(("INTERVAL", "TIME_NS", "ENUM", "JSON"), "VARCHAR"),
    "UUID": "UUID",
}
#: Arrow keeps an interval's time part in 64 bits of nanoseconds, which is 292 years.
_MOST_HOURS = 2**63 // (3600 * 10**9)
_FLAT = re.compile(r'([A-Z_ "]+)(?:\((\d+),(\d+)\))?')


class Type(NamedTuple):
    """A parsed type. `kind` is its name without arguments, such as DECIMAL, LIST or STRUCT."""

    sql: str
    kind: str
    #: Named as in Parquet: `element` of a list, `key` and `value` of a map.
    children: "tuple[tuple[str, Type], ...]" = ()
    precision: int = 0
    scale: int = 0

    @property
    def whole_digits(self) -> int:
        """The digits before the decimal point, for an integer or a decimal type."""
        is_integer = self.kind in INTEGERS
        return len(str(2 ** INTEGERS[self.kind][0])) if is_integer else self.precision - self.scale


_PARSER_LOCK = threading.Lock()
_parser = cache(offline_database)


def _parsed(spelling: str) -> duckdb.sqltypes.DuckDBPyType:
    try:
        with _PARSER_LOCK:
            return _parser().sqltype(spelling)
    except duckdb.Error as error:
        hint = did_you_mean(spelling, _NATIVE | set(_STORED), str(error).partition("\n")[0])
        raise ProjectError(f'"{spelling}" is not a type.{hint}') from None


@cache
def canonical(spelling: str) -> str:
    """DuckDB's own spelling of a type that a user wrote, such as INTEGER for `int`."""
    is_plain = spelling.upper() in _NATIVE - {"DECIMAL"}
    return spelling.upper() if is_plain else str(_parsed(spelling))


@cache
def parse(sql: str) -> Type:
    if flat := _FLAT.fullmatch(sql):
        return Type(sql, flat[1], (), int(flat[2] or 0), int(flat[3] or 0))
    parsed = _parsed(sql)
    kind = parsed.id.upper()
    children: list[tuple[str, Any]] = []
    if kind in ("LIST", "ARRAY"):
        kind, children = "LIST", [("element", parsed.children[0][1])]
    elif kind in ("STRUCT", "TUPLE", "MAP"):
        children = [(n or f"element{i}", t) for i, (n, t) in enumerate(parsed.children, 1)]
    return Type(sql, kind, tuple((name, parse(str(child))) for name, child in children))


def nested(kind: str, parts: Sequence[tuple[str, str]]) -> str:
    """The SQL for a nested type of this kind, with these (name, type) children."""
    if kind == "LIST":
        return f"{parts[0][1]}[]"
    inner = (f"{quote(name)} {sql}" if kind == "STRUCT" else sql for name, sql in parts)
    return canonical(f"{kind}({', '.join(inner)})")


def parts_of(value: str, of: Type) -> list[tuple[str, str, Type]]:
    """The name, SQL and type of each part of a nested value. Use the SQL only in `with_parts`."""
    if of.kind == "LIST":
        return [(name, "__part", child) for name, child in of.children]
    if of.kind == "MAP":
        return [(name, f"__part['{name}']", child) for name, child in of.children]
    return [
        (name, f"struct_extract_at({value}, {number})", child)
        for number, (name, child) in enumerate(of.children, 1)
    ]


def with_parts(value: str, of: Type, parts: Sequence[str]) -> str:
    """SQL that rebuilds a nested value from new parts. Only a cast names a struct's fields."""
    row = f"row({', '.join(parts)})"
    if of.kind == "LIST":
        return f"list_transform({value}, lambda __part: {parts[0]})"
    if of.kind == "MAP":
        return f"map_from_entries(list_transform(map_entries({value}), lambda __part: {row}))"
    return f"CASE WHEN {value} IS NOT NULL THEN {row} END"


def _mapped(of: Type, leaf: Callable[[Type], str]) -> str:
    if not of.children:
        return leaf(of)
    parts = [(name, _mapped(child, leaf)) for name, child in of.children]
    return nested("STRUCT" if of.kind == "TUPLE" else of.kind, parts)


def _kinds(of: Type) -> set[str]:
    return {of.kind}.union(*(_kinds(child) for _, child in of.children))


def stored(column: Column) -> str:
    """The Iceberg type, in DuckDB's spelling, that holds every value of a column."""

    def leaf(of: Type) -> str:
        # DuckDB gives these 16 bytes, and Iceberg allows no more than the precision needs.
        return f"DECIMAL(38,{of.scale})" if 18 < of.precision < 36 else of.sql

    exact = in_parquet(column)
    return _mapped(parse(exact), leaf) if "DECIMAL" in exact else exact


def check_storable(columns: Iterable[Column]) -> None:
    for column in columns:
        if column.type not in _NATIVE:
            in_parquet(column)


def in_parquet(column: Column) -> str:
    """The nearest type in which Parquet keeps every value of a column."""

    def leaf(of: Type) -> str:
        if of.kind in _NATIVE or of.kind in _STORED:
            return _STORED.get(of.kind, of.sql)
        raise DataError(
            f'Column "{column.name}" has type {column.type}, which the lake cannot keep exactly. '
            "Cast it to JSON or another type."
        )

    return column.type if column.type in _NATIVE else _mapped(parse(column.type), leaf)


def exported(column: Column) -> str:
    """The type in which a column reaches Arrow with its values intact."""
    of = parse(column.type)
    if _kinds(of).isdisjoint(_EXPORTED):
        return column.type
    return _mapped(of, lambda leaf: _EXPORTED.get(leaf.kind, leaf.sql))


def survives_arrow(column: Column) -> bool:
    """Whether DuckDB reads the column back from Arrow with the same type and values."""
    of = parse(column.type)
    return _kinds(of) <= {*_NATIVE, *_WIDENED, "LIST", "STRUCT", "MAP"}


def cast_list(columns: Iterable[Column], to: Callable[[Column], str], back: bool = False) -> str:
    """A select list that gives each column the type `to` names, or takes it `back` from that."""
    casts = [
        f"{f'CAST({quote(c.name)} AS {c.type})' if back else outgoing(c, to)} AS {quote(c.name)}"
        for c in columns
        if to(c) != c.type or (not back and "INTERVAL" in c.type)
    ]
    return f"* REPLACE ({', '.join(casts)})" if casts else "*"


def outgoing(column: Column, to: Callable[[Column], str]) -> str:
    """A column's values as they leave DuckDB, in the type that `to` names."""
    return f"CAST({_with_days(quote(column.name), parse(column.type))} AS {to(column)})"


def _with_days(value: str, of: Type) -> str:
    """Carry hours over into days, in intervals with more hours than Arrow or text can hold."""
    if "INTERVAL" not in _kinds(of):
        return value
    if of.children:
        parts = [_with_days(part, child) for _, part, child in parts_of(value, of)]
        return f"CAST({with_parts(value, of, parts)} AS {of.sql})"
    days = f"(hour({value}) // 24)"
    carried = f"{value} - to_hours({days} * 24) + to_days({days}::INTEGER)"
    return f"if(abs(hour({value})) < {_MOST_HOURS}, {value}, {carried})"
