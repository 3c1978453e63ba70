"""The limits that a backfill, the header and the inputs' progress put on a build."""

from collections.abc import Sequence

from headrace.increments.cursors.situation import Situation
from headrace.increments.cursors.values import VALUE, Values, ValueSets
from headrace.pipeline.request import Bounds
from headrace.write.strategies.cursor_windows import Axis, Window


class Limits:
    """Each test is SQL for the values of `VALUE` that it lets through."""

    def __init__(self, situation: Situation, axis: Axis, sets: ValueSets) -> None:
        self._situation, self._axis, self._sets = situation, axis, sets
        self.backfill = self._backfill_test()
        ahead = None if situation.bounds.end else situation.cursor.max_ahead
        self._horizon = ahead and axis.constant(axis.next(f"(now()::{axis.type} + {ahead})"))
        #: The values that lie too far in the future for now.
        self.too_early = f"{VALUE} >= {self._horizon}" if self._horizon else "false"
        self.test = " AND ".join([self.backfill or "true", *self._limit_tests()])

    def one_window(self, due: Values, recent: str | None) -> Window | None:
        """From the first value that is due to the end, since a row may bear on later periods."""
        axis, cursor, sets = self._axis, self._situation.cursor, self._sets
        start, end = axis.checked(self._situation.bounds)
        first, last = axis.checked(Bounds(cursor.start, cursor.end))
        lowest = sets.extreme("min", due.sql)
        starts = [start] if start else [lowest, recent]
        if not any(starts) and cursor.rolling:
            starts = [first or f"now()::{axis.type}"]
        ends = [self._axis.ceiling(end) if end else self._inputs_end(), last, self._horizon]
        begin = _extreme("least", starts)
        begin = _extreme("greatest", [begin and axis.floor(begin), first])
        stop = _extreme("least", ends) if ends[0] else None
        begin, stop = (each and axis.constant(each) for each in (begin, stop))
        is_open = not (start or end or first or last or self._horizon)
        if not begin or not stop or not axis.evaluate(f"{begin} < {stop}"):
            return self.nowhere._replace(is_last=True) if is_open and due else None
        return Window(begin, stop, is_first=not (recent or start or first), is_last=is_open)

    @property
    def nowhere(self) -> Window:
        return Window(f"NULL::{self._axis.type}", f"NULL::{self._axis.type}")

    def _backfill_test(self) -> str | None:
        start, end = self._axis.checked(self._situation.bounds)
        tests = [f"{VALUE} >= {self._axis.constant(self._axis.floor(start))}"] if start else []
        tests += [f"{VALUE} < {self._axis.constant(self._axis.ceiling(end))}"] if end else []
        return " AND ".join(tests) or None

    def _limit_tests(self) -> list[str]:
        cursor = self._situation.cursor
        start, end = self._axis.checked(Bounds(cursor.start, cursor.end))
        tests = [f"{VALUE} >= {start}"] if start else []
        tests += [f"{VALUE} < {end}"] if end else []
        tests += [f"({self.too_early}) IS NOT TRUE"] if self._horizon else []
        bounding = [each for each in cursor.inputs if each.bounds]
        waits = len(bounding) < len(cursor.inputs) or (cursor.waits_for_all and bounding[1:])
        if (waits or cursor.rolling) and not self._situation.bounds.end:
            tests.append(f"({VALUE} IS NULL OR {VALUE} < {self._inputs_end() or 'NULL'})")
        return tests

    def _inputs_end(self) -> str | None:
        """The end of the last period that the inputs with the role watermark have reached."""
        axis, cursor, inputs = self._axis, self._situation.cursor, self._situation.inputs
        if cursor.rolling:
            return axis.constant(axis.next(f"now()::{axis.type}"))
        tracked = [inputs[each.table] for each in cursor.inputs if each.bounds and each.table]
        highest = [
            self._sets.extreme("max", self._sets.select(axis.value(each.cursor), each.rows))
            for each in tracked
        ]
        if not (all if cursor.waits_for_all else any)(highest):
            return None
        reached = _extreme("least" if cursor.waits_for_all else "greatest", highest)
        return axis.constant(axis.next(str(reached)))


def _extreme(function: str, values: Sequence[str | None]) -> str | None:
    return f"{function}({', '.join(filter(None, values))})" if any(values) else None
