"""Which cursor values changed rows and changed code bear on, and which must stay as they are."""

from functools import cached_property

from headrace.core.names import TableName
from headrace.engine.session import Session
from headrace.increments.cursors.limits import Limits
from headrace.increments.cursors.situation import Situation, Split, axis_of
from headrace.increments.cursors.values import VALUE, Values, ValueSets
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.updates import CursorInput


class Periods:
    """With `covers_all`, the model runs for every value, as it may give some that no input has."""

    def __init__(self, session: Session, situation: Situation) -> None:
        self._session, self.situation = session, situation
        self.axis = axis_of(session, situation)
        self.sets = ValueSets(session, self.axis)
        self._limits = Limits(situation, self.axis, self.sets)
        self._backfill, self.limits = self._limits.backfill, self._limits.test
        self.covers_all = self._covers_all()
        #: The values that the model gave, once it has run, where its inputs do not tell them.
        self.produced = self.sets.none
        #: Those that changed rows have been found to reach, beyond their own.
        self.reached = self.sets.none

    @property
    def mapping(self) -> str:
        """Equal for builds that put each input row at the same cursor value."""
        origins = self.situation.origins
        expressions = sorted((t.key, e) for t, e in origins.expressions.items()) if origins else []
        return digest(expressions, self.axis.evaluate("current_setting('TimeZone')"))

    @property
    def is_backfill(self) -> bool:
        return bool(self._backfill)

    def expressions(self, table: TableName) -> list[str]:
        """The cursor values that a row of an input bears on. Empty if that is not known."""
        situation, origins = self.situation, self.situation.origins
        if situation.split is Split.PROVED and origins:
            found = origins.expressions.get(table, ())
            return [self.axis.value(origins.column, each) for each in found]
        return [self.axis.value(situation.inputs[table].cursor)]

    def filtered_by(self, each: CursorInput) -> list[str]:
        """A window shows the rows with one of these values in it. If there are none, all rows."""
        assert each.table
        is_filtered = each.filters or self.situation.split is Split.PROVED
        return self.expressions(each.table) if is_filtered else []

    @cached_property
    def stored(self) -> str:
        """A SELECT of the table's values."""
        table = self.situation.table
        if not table or not (own := self.situation.own_cursor):
            return self.sets.none.sql
        return self.sets.select(self.axis.value(own), self._session.scan(table).sql)

    def held(self, with_aged: bool = False) -> list[str]:
        """SELECTs of the values that the inputs' rows bear on."""
        return [
            self.sets.select(expression, each.rows if with_aged else each.live)
            for table, each in self.situation.inputs.items()
            for expression in self.expressions(table)
        ]

    @cached_property
    def recent(self) -> str | None:
        """Where the table's last period starts, less the lookback."""
        highest = self.sets.extreme("max", self.stored)
        return highest and self._before(highest, self.situation.cursor.lookback)

    def spared(self, is_volatile: bool, has_other_columns: bool) -> Values:
        """The table's values that stay as they are, though the model has run for them."""
        situation, sets, tests = self.situation, self.sets, []
        if self.is_backfill or not (self.covers_all or situation.split is Split.WINDOW):
            return sets.none
        if self.kept_before:
            tests.append(f"{VALUE} < {self.kept_before}")
        elif is_volatile and self.recent and not self._redoes_all:
            tests.append(f"{VALUE} < {self.recent}")
        has_aged = any(each.aged for each in situation.inputs.values())
        if has_aged and self._maps_as_before and not has_other_columns:
            aged = sets.without(sets.of(*self.held(with_aged=True)), sets.of(*self.held()))
            tests.append(aged.has(VALUE))
        if not tests:
            return sets.none
        return sets.without(sets.of(self.stored, where=" OR ".join(tests)), self.hit)

    @cached_property
    def hit(self) -> Values:
        """The table's values that a changed row bears on, or else the nearest before that row."""
        if self.situation.split is Split.PROVED or not self.touched:
            return self.touched
        nearest = (
            f"SELECT own.{VALUE} FROM ({self.touched.sql}) changed "
            f"ASOF LEFT JOIN ({self._periods}) own "
            f"ON changed.{VALUE} >= own.{VALUE}"
        )
        return self.sets.of(nearest, self.reached.sql)

    @property
    def _periods(self) -> str:
        return f"({self.stored}) UNION ({self.produced.sql})"

    @cached_property
    def touched(self) -> Values:
        """The values that changed rows bear on."""
        return self.sets.of(
            *(
                self.sets.select(expression, each.changed.sql)
                for table, each in self.situation.inputs.items()
                for expression in (self.expressions(table) if each.changed.count else ())
            )
        )

    def _forced(self) -> Values:
        """The values that are redone whether or not their input rows changed."""
        situation, sets = self.situation, self.sets
        everything = [*self.held(with_aged=True), self.stored]
        if self._redoes_all or (self.covers_all and situation.split is not Split.NONE):
            return sets.of(*everything)
        found = [sets.of(*everything, where=self._backfill)] if self._backfill else []
        if situation.is_outdated and self._replay_start:
            found.append(sets.of(*everything, where=f"{VALUE} >= {self._replay_start}"))
        if (situation.cursor.lookback or situation.is_volatile) and self.recent:
            found.append(sets.of(*self.held(), where=f"{VALUE} >= {self.recent}"))
        return sets.united(*found)

    @cached_property
    def _redoes_all(self) -> bool:
        situation = self.situation
        is_reshaped = any(each.is_reshaped for each in situation.inputs.values())
        is_new = not situation.table or situation.is_adopted or is_reshaped
        return is_new or (situation.is_outdated and not situation.replay)

    def _covers_all(self) -> bool:
        situation = self.situation
        if situation.split is Split.WINDOW:
            return False
        is_unplaced = any(
            each.changed.count and not self.expressions(table)
            for table, each in situation.inputs.items()
        )
        return situation.split is Split.NONE or self._redoes_all or is_unplaced

    @cached_property
    def _maps_as_before(self) -> bool:
        situation = self.situation
        is_placed = all(
            self.expressions(table) or not each.changed.count
            for table, each in situation.inputs.items()
        )
        is_known = situation.split in (Split.PROVED, Split.BATCHES) and is_placed
        return is_known and situation.progress.mapping == self.mapping

    @cached_property
    def _replay_start(self) -> str | None:
        replay = self.situation.replay
        highest = self.sets.extreme("max", self.stored) if replay else None
        if not highest or replay == "forward":
            return highest and self.recent
        return self.axis.constant(f"least({self.recent}, {self._before(highest, replay)})")

    @cached_property
    def kept_before(self) -> str | None:
        """Below it, the table keeps rows that other code or other lookups gave."""
        situation, kept = self.situation, self.situation.progress.kept_before
        if situation.is_outdated or situation.is_adopted or self._redoes_all:
            kept = self._replay_start or (self.first_held() if situation.keeps_aged else None)
        if kept and self._backfill:
            left = f"{VALUE} < {kept} AND ({self._backfill}) IS NOT TRUE"
            return kept if self.sets.of(self.stored, where=left) else None
        return kept

    def first_held(self) -> str | None:
        """For a model that runs on all rows, its first period that has not aged out.

        Today's lookups may know nothing of the earlier ones.
        """
        situation, sets = self.situation, self.sets
        if situation.split is not Split.NONE or not any(x.aged for x in situation.inputs.values()):
            return None
        ever, held = (
            sets.extreme("min", " UNION ALL ".join(self.held(with_aged=with_aged))) or "NULL"
            for with_aged in (True, False)
        )
        first = sets.extreme("min", self.stored) or "NULL"
        is_aligned = f"{first} >= {ever}"
        if self.axis.grain:
            starts = ", ".join(f"date_trunc('{unit}', {ever})" for unit in ("month", "year"))
            is_aligned = f"{first} >= date_trunc('day', {ever}) OR {first} IN ({starts})"
        if not self.axis.evaluate(is_aligned):  # Its cursor lags its inputs' by an unknown span.
            return None
        return sets.extreme("max", f"FROM ({self._periods}) WHERE {VALUE} <= {held}")

    def _before(self, value: str, span: str | None) -> str | None:
        start = self.axis.floor(value)
        return self.axis.constant(self.axis.floor(f"({start} - {span})") if span else start)
