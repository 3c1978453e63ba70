"""Whether the rows that have left an input were deleted, or have aged out and still count."""

from typing import NamedTuple, NoReturn

from headrace.core.errors import DataError
from headrace.core.names import literal, quote
from headrace.engine.rows import no_rows
from headrace.increments.changes import Batch, RowChange, difference, held, names, union
from headrace.increments.cursors.masks import DIGEST, is_masked
from headrace.increments.cursors.spans import Spans, shares, where
from headrace.pipeline.request import Bounds

_COPY = "__headrace_copy"


class Policy(NamedTuple):
    """What the model and the run say about an input's missing rows."""

    #: The input's name, for errors.
    input: str
    #: Whether a row that left counts as deleted only if it was corrected.
    never_deletes: bool
    #: Whether the model is ever shown the rows that aged out.
    needs_aged: bool
    backfill: Bounds


class AgingOutcome(NamedTuple):
    #: The rows that are new or deleted.
    changed: Batch
    #: How the aged rows change.
    aging: RowChange
    is_restated: bool


class Aging:
    """Judges the change from the rows that were `seen` to the `live` ones."""

    def __init__(
        self, spans: Spans, policy: Policy, seen: str, live: str, change: RowChange
    ) -> None:
        self._spans, self._policy, self._seen, self._live = spans, policy, seen, live
        self._session, self._columns, self._change = spans.session, spans.columns, change

    def verdict(self, aged: str | None, is_replaced: bool) -> AgingOutcome:
        """`is_replaced` if none of the rows that were seen is left."""
        session, columns, spans = self._session, self._columns, self._spans
        left, came = self._change.removed, self._change.added
        near = none = Batch(no_rows(columns), 0)
        if aged and came.count:
            near = held(session, spans.on_days_of(came.sql, aged))
        returning = aging = RowChange(none, none)
        if near.count:
            returning = difference(session, columns, [near.sql], [came.sql])
        absent, new = returning.removed, returning.added if near.count else came
        # If some aged rows are sent again, those of the same cursor values that are not are gone.
        was_resent = absent.count < near.count or self._have_come_whole(absent)
        superseded = shares(spans.value, came.sql) if was_resent else "false"
        if was_resent and not is_replaced:  # An earlier export shares the last one's late rows.
            is_replaced = spans.holds(f"{spans.highest(self._live)} < {spans.highest(self._seen)}")
        is_restated = is_replaced and self._restates(near.sql)
        if is_restated:
            deleted = superseded = f"{spans.value} IS NULL OR {spans.within(self._live)}"
        else:
            deleted = "false" if is_replaced else self._deleted()
        tests = ((left, deleted), (absent, superseded))
        gone = [where(rows.sql, test) for rows, test in tests if rows.count]
        lost = held(session, union(gone, columns)) if gone else none
        if lost.count and self._policy.never_deletes:
            lost = held(session, self._corrected(lost.sql, new.sql))
        if left.count or near.count:
            aging = difference(session, columns, [near.sql, lost.sql], [absent.sql, left.sql])
        changed = Batch(union([lost.sql, new.sql], columns), lost.count + new.count)
        return AgingOutcome(changed, aging, is_restated)

    def _have_come_whole(self, aged: Batch) -> bool:
        """Whether some aged rows are back, with a column that was left out of them."""
        if not aged.count or not is_masked(self._columns):
            return False
        same = shares(f"row({self._spans.value}, {DIGEST.name})", self._change.added.sql)
        return bool(self._session.count(where(aged.sql, same)))

    def _deleted(self) -> str:
        """The test for a row that left an input which kept others: rows age out from below."""
        spans, seen, live, came = self._spans, self._seen, self._live, self._change.added.sql
        if not self._change.removed.count:
            return "false"
        value, lowest = spans.value, spans.lowest(live)
        if not spans.holds(f"{spans.lowest(came)} < {spans.lowest(seen)}"):
            return f"{value} IS NULL OR {value} >= {lowest}"
        # A late row lies below all others, which must not make those above it look deleted.
        remaining = spans.lowest(where(live, shares(value, seen)))
        others = names(column for column in self._columns if column != spans.cursor)
        has_moved = shares(f"row({others})::VARCHAR", came) if others else "false"
        return f"{value} IS NULL OR {value} >= {remaining} OR ({value} >= {lowest} AND {has_moved})"

    def _restates(self, near: str) -> bool:
        """Whether a replaced input corrects its span, or is the next export with some late rows.

        Raises if it may be either, as the first would take away rows that the second keeps.
        """
        session, spans, live = self._session, self._spans, self._live
        low, high, last = spans.lowest(live), spans.highest(live), spans.highest(self._seen)
        if self._policy.never_deletes and spans.holds(f"{low} >= {last} AND {high} > {last}"):
            return False
        earlier = union([self._seen, near], self._columns)
        covered = held(session, where(earlier, spans.within(live)))
        if not covered.count:
            return spans.holds(f"{low} IS NULL AND {last} IS NULL")
        if spans.holds(f"{low} = {high}") or self._is_backfilled(covered.sql):
            return True
        if session.count(where(live, spans.within(covered.sql))) * 2 <= covered.count:
            return False
        has_new_day = session.count(where(live, f"NOT {shares(spans.day, earlier)}"))
        if has_new_day:  # Only a counterpart for each of several rows is more than chance.
            values = (f"SELECT {spans.value} FROM ({rows})" for rows in (covered.sql, live))
            is_clear = covered.count > 1 and not session.count(" EXCEPT ALL ".join(values))
        else:
            is_clear = not session.count(where(covered.sql, f"NOT {shares(spans.day, live)}"))
        return bool(is_clear or not self._policy.needs_aged or self._refuse_to_guess(covered))

    def _is_backfilled(self, rows: str) -> bool:
        """Whether a backfill starts on the first day of some rows, and reaches their last."""
        spans, (start, end) = self._spans, (self._policy.backfill.start, self._policy.backfill.end)
        kind = "TIMESTAMPTZ)::DATE" if spans.is_time else "HUGEINT)"
        tests = [f"min({spans.day}) = TRY_CAST({literal(start)} AS {kind}" if start else "false"]
        tests += [f"max({spans.day}) < TRY_CAST({literal(end)} AS {kind}"] if end else []
        return spans.holds(f"{' AND '.join(tests)} FROM ({rows})")

    def _refuse_to_guess(self, covered: Batch) -> NoReturn:
        day, name = self._spans.day, self._policy.input
        [(first, last)] = self._session.execute(
            f"SELECT min({day})::VARCHAR, max({day})::VARCHAR FROM ({covered.sql})"
        )
        raise DataError(
            f"{name} was replaced by rows that reach back over {covered.count:,} of its earlier "
            f"ones, of {' to '.join(dict.fromkeys((first, last)))}, and they may be late rows or "
            f"corrections. To keep the earlier rows, build once with both in {name}. To replace "
            f"them, build with --start-cursor {first}."
        )

    def _corrected(self, lost: str, new: str) -> str:
        """Those of some rows for which a new row with the same cursor value has come."""
        cursor = quote(self._spans.cursor.name)
        numbered = f"SELECT *, row_number() OVER (PARTITION BY {cursor} ORDER BY row(*COLUMNS(*)))"
        return (
            f"SELECT {names(self._columns)} FROM ({numbered} AS {_COPY} FROM ({lost})) was "
            f"SEMI JOIN ({numbered} AS {_COPY} FROM ({new})) new "
            f"ON was.{_COPY} = new.{_COPY} AND was.{cursor} IS NOT DISTINCT FROM new.{cursor}"
        )
