"""A profile of each column of a table: its NULLs, distinct values, range and spread."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.names import literal, quote
from headrace.engine import types
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.pipeline.schema import Column

_BINS = 16
_COMMON_VALUES = 8
#: Beyond this, distinct values are estimated, as counting them needs them all in memory.
_EXACT_ROWS = 1_000_000
_COLUMNS_AT_ONCE = 40
_LONGEST_VALUE = 200
_NUMBERS = {*types.INTEGERS, "FLOAT", "DOUBLE", "DECIMAL"}


class ColumnProfile(Struct, frozen=True):
    name: str
    type: str
    nulls: int
    distinct: int
    lowest: str | None
    highest: str | None
    #: For numbers and times of many values, the rows in each equal part of their finite range.
    bins: tuple[int, ...] = ()
    #: For any other column, common values with the number of rows that have each.
    common: tuple[tuple[str, int], ...] = ()


class TableProfile(Struct, frozen=True):
    rows: int
    #: False if the numbers of distinct values are estimates.
    is_exact: bool
    columns: tuple[ColumnProfile, ...]


def profile(session: Session, rows: Rows) -> TableProfile:
    total, found = session.count(rows.sql), list[ColumnProfile]()
    for start in range(0, len(rows.columns), _COLUMNS_AT_ONCE):
        found += _profiles(session, rows, rows.columns[start : start + _COLUMNS_AT_ONCE], total)
    return TableProfile(total, total <= _EXACT_ROWS, tuple(found))


def _profiles(
    session: Session, rows: Rows, columns: tuple[Column, ...], total: int
) -> Iterator[ColumnProfile]:
    """One scan finds each column's range and common values, and a second counts rows by them."""

    def scan(aggregates: Iterator[str]) -> tuple[Any, ...]:
        select = ", ".join(aggregates)
        return session.execute(f"SELECT {select} FROM {subquery(rows.sql)} GROUP BY ()")[0]

    summaries = scan(_summary(column, total <= _EXACT_ROWS) for column in columns)
    spreads = scan(map(_spread, columns, summaries))
    for column, summary, spread in zip(columns, summaries, spreads, strict=True):
        present = summary["present"]
        lowest, highest = (summary[end] and _short(summary[end]) for end in ("lowest", "highest"))
        distinct = min(summary["distinct"], present)
        found = ColumnProfile(column.name, column.type, total - present, distinct, lowest, highest)
        if _has_bins(summary):
            yield replace(found, bins=tuple(spread.get(index, 0) for index in range(_BINS)))
        else:
            counted = zip(map(_short, summary["common"] or ()), spread, strict=True)
            yield replace(found, common=tuple(sorted(counted, key=lambda p: (-p[1], p[0]))))


def _summary(column: Column, is_exact: bool) -> str:
    value, position = quote(column.name), _position(column)
    distinct = f"count(DISTINCT {value})" if is_exact else f"approx_count_distinct({value})"
    return (
        f"{{'present': count({value}), 'distinct': {distinct}, "
        f"'lowest': min({value})::VARCHAR, 'highest': max({value})::VARCHAR, "
        f"'start': min({position}), 'end': max({position}), "
        f"'common': approx_top_k({value}, {_COMMON_VALUES})::VARCHAR[]}}"
    )


def _spread(column: Column, summary: dict[str, Any]) -> str:
    if _has_bins(summary):
        # In halves, as the width of a range of doubles can overflow.
        start, end = (f"'{summary[key] / 2!r}'::DOUBLE" for key in ("start", "end"))
        index = f"floor(({_position(column)} / 2 - {start}) / ({end} - {start}) * {_BINS})::INTEGER"
        return f"histogram({index} - ({index} = {_BINS})::INTEGER)"
    text = f"{quote(column.name)}::VARCHAR"
    counts = (f"count_if({text} = {literal(each)})" for each in summary["common"] or ())
    return f"[{', '.join(counts)}]"


def _has_bins(summary: dict[str, Any]) -> bool:
    start, end = summary["start"], summary["end"]
    return bool(summary["distinct"] > _COMMON_VALUES and start is not None and start / 2 < end / 2)


def _position(column: Column) -> str:
    """A finite number or time as a DOUBLE. NULL for any other value."""
    kind, value = types.parse(column.type).kind, quote(column.name)
    if kind in _NUMBERS:
        return f"if(isfinite({value}::DOUBLE), {value}::DOUBLE, NULL)"
    if kind == "DATE" or kind.startswith("TIMESTAMP"):
        return f"if(isfinite({value}), epoch({value}), NULL)"
    return "NULL::DOUBLE"


def _short(value: str) -> str:
    return f"{value[:_LONGEST_VALUE]}…" if len(value) > _LONGEST_VALUE else value
