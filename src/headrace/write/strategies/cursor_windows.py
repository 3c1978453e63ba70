"""The range of its cursor that an incremental model processes in a run, and its batches.

DuckDB does the arithmetic, in the columns' own types and the project's time zone.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple, get_args

from headrace.core.errors import DataError
from headrace.core.names import literal, quote
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.types import INTEGERS
from headrace.pipeline.schema import Column, Columns
from headrace.pipeline.updates import Bounds, Cursor, CursorInput, Grain
from headrace.write.keys import named_columns

MAX_BATCHES = 100_000


class CursorSource(NamedTuple):
    """A table, as SQL that can follow FROM, and its cursor column."""

    table: str
    column: Column


class Window(NamedTuple):
    """From `start` up to but not including `end`, each as SQL."""

    start: str
    end: str
    #: Whether nothing comes before it, so that it also takes what lies before `start`.
    is_first: bool = False
    #: Whether it takes the rows that have no cursor. The newest window does, every time.
    has_nulls: bool = False

    def holds(self, column: Column) -> str:
        """The predicate for the rows that lie in it."""
        value = _value(column)
        within = f"{value} < {self.end}"
        if not self.is_first:
            within += f" AND {value} >= {self.start}"
        return f"({within} OR {value} IS NULL)" if self.has_nulls else f"({within})"

    def is_before(self, column: Column) -> str:
        """The predicate for the rows that lie beyond its end."""
        return f"{_value(column)} >= {self.end}"


def spanning(windows: list[Window]) -> Window:
    return windows[-1]._replace(start=windows[0].start, is_first=windows[0].is_first)


def cursor_column(cursor: Cursor, subject: object, columns: Columns, name: str) -> Column:
    """The named column, which must suit the cursor's type."""
    [column] = named_columns(subject, columns, [name], "cursor")
    check_cursor_type(cursor, column, subject)
    return column


def check_cursor_type(cursor: Cursor, column: Column, subject: object) -> None:
    kind = types.parse(column.type).kind
    is_whole = kind in INTEGERS or kind == "DECIMAL"
    is_time = kind in ("DATE", "VARCHAR") or kind.startswith("TIMESTAMP")
    if kind != types.NULL and not (is_whole if cursor.type == "integer" else is_time):
        raise DataError(
            f'The cursor is of type {cursor.type}, but column "{column.name}" of {subject} is '
            f"{column.type}. Change cursor_type, or cast the column."
        )


def _value(column: Column) -> str:
    name = quote(column.name)
    if column.type.startswith("DECIMAL"):
        return f"floor({name})"
    return f"{name}::TIMESTAMP" if column.type == "VARCHAR" else name


class WindowFinder:
    def __init__(
        self,
        connection: Connection,
        cursor: Cursor,
        inputs: Mapping[CursorInput, CursorSource],
        own: Column | None,
    ) -> None:
        """`own` is the model's cursor column, if that is known yet."""
        self._connection, self._cursor, self._inputs = connection, cursor, inputs
        kinds = {source.column.type for source in inputs.values()} | ({own.type} if own else set())
        time = types.TIMESTAMPTZ if kinds & types.INSTANTS else "TIMESTAMP"
        self._type = "BIGINT" if cursor.type == "integer" else time
        self._grain = None if cursor.type == "integer" else self._coarsest_grain("DATE" in kinds)

    def find(self, table: CursorSource | None, bounds: Bounds, replay: str | None) -> list[Window]:
        """The batches to run: what is new to the table, and its last period, maybe unfinished."""
        cursor = self._cursor
        self._check(bounds)
        self._check(Bounds(cursor.start, cursor.end))
        end = self._constant(self._extreme("least", self._end(bounds), self._given(cursor.end)))
        start = self._given(bounds.start) or self._resumption(table, replay)
        start = start and self._floor(start)
        start = self._constant(self._extreme("greatest", start, self._given(cursor.start)))
        first = start or self._constant(self._floor(self._lowest_input()))
        has_nulls = not (bounds.start or bounds.end or cursor.start or cursor.end)
        if not first or not end or not self._evaluate(f"{first} < {end}"):
            nothing = f"NULL::{self._type}"
            is_current = table and (end or not has_nulls)
            return [] if is_current else [Window(nothing, nothing, has_nulls=has_nulls)]
        edges = [first, *self._inner_edges(first, end), end]
        windows = [Window(*pair) for pair in pairwise(edges)]
        windows[0] = windows[0]._replace(is_first=not start)
        windows[-1] = windows[-1]._replace(has_nulls=has_nulls)
        return windows

    def first_with_new_rows(self, windows: list[Window], table: CursorSource) -> int:
        """The index of the first batch in which an input has rows beyond the table's."""
        after = self._next(self._aggregate("max", table))
        beyond = (
            f"(SELECT min({_value(source.column)})::{self._type} FROM {source.table} "
            f"WHERE {_value(source.column)} >= {after})"
            for source in self._inputs.values()
        )
        nearest = self._constant(self._extreme("least", *beyond))
        ends = ", ".join(window.end for window in windows)
        return (
            int(self._evaluate(f"len([e FOR e IN [{ends}] IF e <= {nearest}])")) if nearest else 0
        )

    def _check(self, bounds: Bounds) -> None:
        for text in filter(None, (bounds.start, bounds.end)):
            if self._evaluate(f"try_cast({literal(text)} AS {self._type}) IS NULL"):
                wanted = "a date or a time" if self._grain else "a whole number"
                raise DataError(
                    f'The cursor bound "{text}" is not {wanted}. Correct it, or select only the '
                    "models that it is meant for."
                )
        start, end = self._given(bounds.start), self._given(bounds.end)
        if start and end and self._evaluate(f"{start} >= {end}"):
            raise DataError("The window's start must lie before its end, which is exclusive.")

    def _coarsest_grain(self, has_dates: bool) -> Grain:
        """A batch must hold whole periods of every input, or a join across them would lose rows."""
        grains = [
            self._cursor.grain or "second",
            *(each.grain or "second" for each in self._inputs),
        ]
        order = get_args(Grain).index
        grain: Grain = max(grains, key=order)
        joined = [source for each, source in self._inputs.items() if each.filters]
        if order(grain) < order("day") and (
            has_dates or (joined[1:] and any(map(self._is_daily, joined)))
        ):
            return "day"
        return grain

    def _is_daily(self, source: CursorSource) -> bool:
        value = _value(source.column)
        timed = f"FROM {source.table} WHERE {value} <> date_trunc('day', {value})"
        return bool(self._evaluate(f"EXISTS (FROM {source.table}) AND NOT EXISTS ({timed})"))

    def _end(self, bounds: Bounds) -> str | None:
        if end := self._given(bounds.end):
            return f"if({self._floor(end)} = {end}, {end}, {self._next(end)})"
        if self._cursor.rolling:
            return self._next(f"now()::{self._type}")
        highest = [
            self._aggregate("max", source) for each, source in self._inputs.items() if each.bounds
        ]
        if not self._cursor.waits_for_all:
            return self._constant(self._next(f"greatest({', '.join(highest)})"))
        known = " AND ".join(f"{each} IS NOT NULL" for each in highest)
        return self._constant(self._next(f"if({known}, least({', '.join(highest)}), NULL)"))

    def _resumption(self, table: CursorSource | None, replay: str | None) -> str | None:
        if not table or not (highest := self._constant(self._aggregate("max", table))):
            return None
        spans = filter(None, (self._cursor.lookback, replay if self._grain else None))
        return self._extreme(
            "least", highest, *(f"{self._floor(highest)} - {span}" for span in spans)
        )

    def _inner_edges(self, start: str, end: str) -> list[str]:
        if not (size := self._cursor.batch_size):
            return []
        steps = f"FROM range({start}, {end}, {size}) steps(step) LIMIT {MAX_BATCHES + 1}"
        if self._connection.count(steps) > MAX_BATCHES:
            raise DataError(
                f"The window holds over {MAX_BATCHES:,} batches. "
                "Raise batch_size, or set cursor_start."
            )
        floors = f"SELECT DISTINCT {self._floor('step')} AS edge FROM ({steps})"
        found = self._connection.execute(
            f"SELECT edge::VARCHAR FROM ({floors}) WHERE edge > {start} ORDER BY edge"
        )
        return [f"{literal(edge)}::{self._type}" for (edge,) in found]

    def _lowest_input(self) -> str:
        found = (self._aggregate("min", source) for source in self._inputs.values())
        return self._extreme("least", *found) or f"now()::{self._type}"

    def _aggregate(self, function: str, source: CursorSource) -> str:
        return f"(SELECT {function}({_value(source.column)})::{self._type} FROM {source.table})"

    def _floor(self, value: str) -> str:
        return f"date_trunc('{self._grain}', {value})::{self._type}" if self._grain else value

    def _next(self, value: str) -> str:
        """The start of the period after a value's."""
        return f"({self._floor(value)} + {f'INTERVAL 1 {self._grain}' if self._grain else 1})"

    def _given(self, text: str | None) -> str | None:
        return None if text is None else f"{literal(text)}::{self._type}"

    def _extreme(self, function: str, *values: str | None) -> str | None:
        return f"{function}({', '.join(filter(None, values))})" if any(values) else None

    def _constant(self, value: str | None) -> str | None:
        """Evaluate an expression, and return it as a SQL literal. None for NULL."""
        return self._given(self._evaluate(f"({value})::VARCHAR")) if value else None

    def _evaluate(self, expression: str) -> Any:
        return self._connection.execute(f"SELECT ({expression})")[0][0]
