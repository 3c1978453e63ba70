"""Sets of cursor values, and the windows and the words for them."""

from dataclasses import dataclass
from itertools import pairwise

from headrace.core.errors import DataError, listed
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.increments.changes import held
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import Column
from headrace.write import writes
from headrace.write.strategies.cursor_windows import Axis, Window

#: The one column of a set.
VALUE = "__cursor_value"
MAX_BATCHES = 100_000
#: Each part of a window costs time to plan, and spares the scan of what lies between two.
_MOST_PARTS = 32


@dataclass(frozen=True)
class Values:
    """NULL is a value like any other."""

    sql: str
    count: int

    def __bool__(self) -> bool:
        return bool(self.count)

    def has(self, value: str) -> str:
        """The predicate for the values that are in the set."""
        if not self.count:
            return "false"
        own = f"SELECT {VALUE} AS __member FROM ({self.sql})"
        return f"EXISTS (FROM ({own}) WHERE __member IS NOT DISTINCT FROM {value})"


class ValueSets:
    """Makes sets of the values on one axis."""

    def __init__(self, session: Session, axis: Axis) -> None:
        self._session, self._axis = session, axis
        self.none = Values(f"SELECT NULL::{axis.type} AS {VALUE} WHERE false", 0)

    def select(self, value: str, rows: str) -> str:
        """A SELECT for `of`: an expression's values in some rows."""
        return f"SELECT ({value})::{self._axis.type} AS {VALUE} FROM {subquery(rows)}"

    def of(self, *selects: str, where: str = "true") -> Values:
        if not selects:
            return self.none
        united = " UNION ALL ".join(map(subquery, selects))
        found = held(self._session, f"SELECT DISTINCT {VALUE} FROM ({united}) WHERE {where}")
        return Values(found.sql, found.count)

    def where(self, values: Values, test: str) -> Values:
        return self.of(values.sql, where=test) if values and test != "true" else values

    def without(self, values: Values, others: Values) -> Values:
        return self.where(values, f"NOT {others.has(VALUE)}") if others else values

    def united(self, *sets: Values) -> Values:
        filled = list(filter(None, sets))
        return filled[0] if len(filled) == 1 else self.of(*(each.sql for each in filled))

    def load(self, table: TableVersion | None) -> Values:
        return self.of(self.select(VALUE, self._session.scan(table).sql)) if table else self.none

    def store(self, values: Values, subject: object) -> TableVersion | None:
        rows = Rows(values.sql, (Column(VALUE, self._axis.type),))
        return writes.create(self._session, rows, subject) if values else None

    def extreme(self, function: str, sql: str) -> str | None:
        """The `min` or `max` of the finite values in a SELECT, as a literal."""
        finite = self._axis.is_finite(VALUE)
        return self._axis.constant(f"SELECT {function}({VALUE}) FROM ({sql}) WHERE {finite}")

    def span(self, values: Values) -> Window:
        """The whole periods from the lowest value to the highest."""
        axis = self._axis
        nothing = f"NULL::{axis.type}"
        low, high = (self.extreme(function, values.sql) for function in ("min", "max"))
        if not low or not high:
            return Window(nothing, nothing, is_first=True, is_last=True)
        start, end = (axis.constant(each) or nothing for each in (axis.floor(low), axis.next(high)))
        before, beyond = axis.evaluate(
            f"SELECT (bool_or({VALUE} < {start}), bool_or({VALUE} IS NULL OR {VALUE} >= {end})) "
            f"FROM ({values.sql})"
        )
        return Window(start, end, before, beyond)

    def narrowed(self, values: Values) -> Window:
        """Their span, less its widest gaps."""
        runs = self._runs(values, _MOST_PARTS)
        parts = tuple((self._axis.literal(low), self._axis.literal(high)) for low, high in runs)
        return self.span(values)._replace(parts=parts)

    def steps(self, span: Window, size: str) -> list[Window]:
        """A span in steps of whole periods."""
        axis, session = self._axis, self._session
        steps = f"FROM range({span.start}, {span.end}, {size}) steps(step) LIMIT {MAX_BATCHES + 1}"
        _check_count(session.count(steps))
        floors = f"SELECT DISTINCT {axis.floor('step')} AS edge FROM ({steps})"
        inner = session.execute(
            f"SELECT edge::VARCHAR FROM ({floors}) WHERE edge > {span.start} ORDER BY edge"
        )
        edges = [span.start, *(axis.literal(edge) for (edge,) in inner), span.end]
        return _with_ends_of(span, [Window(*pair) for pair in pairwise(edges)])

    def batches(
        self, span: Window, size: str, values: Values, fills_gaps: bool, anchor: str | None = None
    ) -> list[Window]:
        """The steps of whole periods that hold one of the values, counted from `anchor`.

        With `fills_gaps`, each reaches to the start of the next.
        """
        axis, anchor = self._axis, anchor or span.start
        if not axis.grain:
            beyond = f"(({VALUE}::HUGEINT - {anchor}) % {size} + {size}) % {size}"
            step = f"({VALUE} - {beyond})::BIGINT"
        else:
            if axis.evaluate(f"month({size}) + year({size}) <> 0"):  # A step is months or days.
                size = f"to_months((month({size}) + 12 * year({size}))::INTEGER)"
                anchor = f"date_trunc('month', {anchor})::{axis.type}"
            step = f"time_bucket({size}, {axis.floor(VALUE)}, {anchor})"
        steps = f"SELECT DISTINCT {step} AS step FROM ({values.sql}) WHERE {axis.is_finite(VALUE)}"
        start, end = (f"{axis.ceiling(each)}::VARCHAR" for each in ("step", f"(step + {size})"))
        found = self._session.execute(
            f"SELECT {start}, {end} FROM ({steps}) ORDER BY step LIMIT {MAX_BATCHES + 1}"
        )
        _check_count(len(found))
        windows = [Window(axis.literal(a), axis.literal(b)) for a, b in found] or [span]
        if fills_gaps:
            windows[:-1] = (one._replace(end=later.start) for one, later in pairwise(windows))
        return _with_ends_of(span, windows)

    def words(self, values: Values) -> str:
        """Such as "2026-03-02 and 2026-03-05 to 2026-03-07"."""
        runs = [
            [each.removesuffix(" 00:00:00") for each in dict.fromkeys(run)]
            for run in self._runs(values, 4)
        ]
        has_null = self._session.execute(f"FROM ({values.sql}) WHERE {VALUE} IS NULL")
        return listed([*map(" to ".join, runs), *(["NULL"] if has_null else [])], 5)

    def _runs(self, values: Values, most: int) -> list[tuple[str, str]]:
        """The lowest and highest value of each run, as text. Only the widest gaps part runs."""
        position = f"coalesce(epoch({VALUE}) / 86400::DOUBLE, 0)" if self._axis.grain else VALUE
        least_gap = 1.5 if self._axis.grain else 1
        gaps = (
            f"SELECT {VALUE}, {position}::DOUBLE - lag({position}) OVER (ORDER BY {VALUE}) AS gap "
            f"FROM ({values.sql}) WHERE {VALUE} IS NOT NULL"
        )
        starts = (
            f"SELECT {VALUE} AS start FROM ({gaps}) WHERE gap IS NULL OR abs(gap) > {least_gap} "
            f"ORDER BY gap DESC NULLS FIRST LIMIT {most}"
        )
        found = self._session.execute(
            f"SELECT min({VALUE})::VARCHAR, max({VALUE})::VARCHAR FROM ({values.sql}) "
            f"ASOF JOIN ({starts}) ON {VALUE} >= start GROUP BY start ORDER BY start"
        )
        return [(low, high) for low, high in found]


def _with_ends_of(span: Window, windows: list[Window]) -> list[Window]:
    windows[0] = windows[0]._replace(is_first=span.is_first)
    windows[-1] = windows[-1]._replace(is_last=span.is_last)
    return windows


def _check_count(batches: int) -> None:
    if batches > MAX_BATCHES:
        raise DataError(
            f"The window holds over {MAX_BATCHES:,} batches. Raise batch_size, or set cursor_start."
        )
