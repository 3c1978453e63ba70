"""Which cursor values a build must redo, and the windows in which the model runs for them."""

from headrace.core.errors import DataError
from headrace.engine.session import Session
from headrace.increments.cursors.periods import Periods
from headrace.increments.cursors.situation import Situation, Split
from headrace.increments.cursors.values import VALUE, Values
from headrace.write.strategies.cursor_windows import Window


class Schedule(Periods):
    """`due` are the values to redo now, and `pending` those that a limit leaves for later."""

    def __init__(self, session: Session, situation: Situation) -> None:
        super().__init__(session, situation)
        #: What is worth telling the user.
        self.notes: list[str] = []
        self.has_batches_left = False
        self.pending = self.due = self.sets.none
        self.windows: list[Window | None] = [None]

    @property
    def has_future_periods(self) -> bool:
        """Whether some are pending until the clock comes closer to them."""
        ahead = self.situation.cursor.max_ahead
        return bool(ahead and self.sets.where(self.pending, self._limits.too_early))

    def limited(self, due: Values) -> str:
        """For a model that has run in one piece, the test for what its limit on batches allows."""
        cursor = self.situation.cursor
        if not (due and cursor.batch_size and cursor.batch_limit):
            return "true"
        windows = self.sets.batches(self.sets.span(due), cursor.batch_size, due, fills_gaps=True)
        return spanning(self._capped(windows)).holds(VALUE)

    def plan(self) -> None:
        """Work out `due`, `pending` and `windows`."""
        situation, sets = self.situation, self.sets
        is_split = situation.cursor.batch_size or situation.split is Split.WINDOW
        if not (situation.table or self.limits != "true" or is_split):
            return
        owed = sets.united(self.touched, sets.load(situation.progress.pending), self._forced())
        self.due = sets.where(owed, self.limits)
        self.pending = sets.where(owed, f"({self.limits}) IS NOT TRUE")
        if situation.split is Split.NONE:
            return
        windows = self._windows()
        kept = self._capped(windows)
        if len(kept) < len(windows):
            within = spanning(kept).holds(VALUE)
            self.pending = sets.united(self.pending, sets.where(self.due, f"{within} IS NOT TRUE"))
            self.due = sets.where(self.due, within)
        self.windows = [*kept] if kept or situation.table else [self._limits.nowhere]

    def _windows(self) -> list[Window]:
        situation, sets, size = self.situation, self.sets, self.situation.cursor.batch_size
        if situation.split is Split.WINDOW:
            span = self._limits.one_window(self.due, self.recent)
            return (sets.steps(span, size) if size else [span]) if span else []
        if not self.due and not self.covers_all:
            return []
        span = sets.span(self.due)
        if self.covers_all:
            span = span._replace(is_first=True, is_last=True)
        if not size:
            return [span if self.covers_all else sets.narrowed(self.due)]
        anchor = None
        if situation.split is Split.BATCHES:  # Its batches must be cut alike in every build.
            lowest = sets.extreme("min", " UNION ALL ".join(self.held(with_aged=True)))
            anchor = lowest and self.axis.constant(self.axis.floor(lowest))
        return sets.batches(span, size, self.due, self.covers_all, anchor)

    def _capped(self, windows: list[Window]) -> list[Window]:
        if not (limit := self.situation.cursor.batch_limit) or len(windows) <= limit[0]:
            return windows
        most, action = limit
        excess = f"The window holds {len(windows)} batches, and the limit is {most}."
        if action == "error":
            raise DataError(f"{excess} Raise the limit, or narrow the window.")
        self.notes.append(excess)
        if action == "cap_from_start":
            if self.situation.split is Split.WINDOW and self.due:  # It must get past the redone.
                lowest = self.sets.extreme("min", self.due.sql)
                ends = ", ".join(window.end for window in windows)
                before = self.axis.evaluate(
                    f"len([e FOR e IN [{ends}] IF e <= {lowest or 'NULL'}])"
                )
                most = max(most, before + 1)
            self.has_batches_left = most < len(windows)
            return windows[:most]
        return windows[-most:] if action == "cap_from_end" else windows


def spanning(windows: list[Window]) -> Window:
    return windows[-1]._replace(start=windows[0].start, is_first=windows[0].is_first)
