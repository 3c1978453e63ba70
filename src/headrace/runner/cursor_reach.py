"""Which periods a change reaches in a cursor model that runs on all rows, found by running it."""

from headrace.core.errors import DataError, ModelError, listed
from headrace.core.names import TableName, quote
from headrace.engine.rows import Rows, selected
from headrace.engine.session import Session
from headrace.increments.changes import difference, names
from headrace.increments.cursors.schedule import Schedule
from headrace.increments.cursors.spans import where
from headrace.increments.cursors.values import VALUE, Values
from headrace.pipeline.schema import names_and_types
from headrace.runner.model_rows import ModelRows
from headrace.write.strategies.cursor_windows import cursor_column


class PeriodReach:
    """`earlier` has each input's rows before this build, those that had aged out included."""

    def __init__(
        self, session: Session, schedule: Schedule, rows: ModelRows, earlier: dict[TableName, str]
    ) -> None:
        self._session, self._schedule, self._rows, self._earlier = session, schedule, rows, earlier
        self._situation, self._sets, self._axis = schedule.situation, schedule.sets, schedule.axis

    def has_independent_periods(self) -> bool:
        """Whether a function gives the aged periods and the rest alike, together or apart.

        The rest get a late copy of each aged row, or a count by customer would pass by the chance
        that no customer has come twice.
        """
        schedule, inputs = self._schedule, self._situation.inputs
        first = schedule.first_held()
        last = self._sets.extreme("max", " UNION ALL ".join(schedule.held()))
        if not first or not last:
            return False
        aged, rest, both = {}, {}, {}
        for name, each in inputs.items():
            is_aged, cursor = f"{self._axis.value(each.cursor)} < {first}", quote(each.cursor.name)
            aged[name] = where(each.rows, is_aged)
            late = selected(f"* REPLACE (({last})::{each.cursor.type} AS {cursor})", aged[name])
            rest[name] = f"({where(each.rows, f'({is_aged}) IS NOT TRUE')}) UNION ALL ({late})"
            both[name] = f"({aged[name]}) UNION ALL ({rest[name]})"
        try:
            whole, *parts = map(self._given, (both, aged, rest))
        except (ModelError, DataError):
            return False
        parts = [part for part in parts if self._session.count(part.sql)]
        if any(names_and_types(part.columns) != names_and_types(whole.columns) for part in parts):
            return False
        apart = [part.sql for part in parts]
        return not difference(self._session, whole.columns, [whole.sql], apart).count

    def refuse_forgetful(self, lookups: list[str]) -> None:
        """Raise if the changed lookups leave nothing of a period that has aged out."""
        schedule, sets, situation = self._schedule, self._sets, self._situation
        if not (first := schedule.first_held()):
            return
        aged = sets.of(schedule.stored, where=f"{VALUE} < {first}")
        lost = sets.without(aged, self._values(self._given(self._earlier)))
        if not lost or self._has_moved(lost):
            return
        raise DataError(
            f"After the change in {listed(lookups)}, {situation.name} gives no rows for "
            f"{sets.words(lost)}, which has aged out, and its other periods may depend on that. "
            f"Put the missing rows back into {listed(lookups)}, drop the period by building with "
            "--start-cursor at its start, or keep old periods with replay_on_change forward."
        )

    def moved(self, rows: Rows, is_costly: bool) -> Values:
        """The values at which a volatile model's `rows` differ because its inputs or code do.

        One that `is_costly` runs again only if a period has gone or an earlier one has changed.
        """
        schedule, sets = self._schedule, self._sets
        lost = sets.without(sets.of(schedule.stored), self._values(rows))
        late = sets.where(schedule.touched, f"{VALUE} < {schedule.recent or 'NULL'}")
        is_due = schedule.touched and (lost or late or not is_costly)
        found = [self._altered(rows)] if is_due else []
        if self._situation.is_outdated and lost and self._has_moved(lost):
            found.append(lost)
        return sets.united(*found)

    def _has_moved(self, lost: Values) -> bool:
        """Whether the first lost period's rows still count, as when two groups have become one."""
        sets, inputs = self._sets, self._situation.inputs
        if not (start := sets.extreme("min", lost.sql)):
            return True
        end = sets.extreme("min", where(self._schedule.stored, f"{VALUE} > {start}"))
        shown = {
            name: where(each.rows, f"{self._axis.value(each.cursor)} < {end}" if end else "true")
            for name, each in inputs.items()
        }
        given = self._values(self._given(shown))
        return bool(sets.where(given, f"{VALUE} >= {start}"))

    def _altered(self, rows: Rows) -> Values:
        """By changed input rows. A column counts only if two runs on the same rows agree in it."""
        session = self._session
        was, again = self._given(self._earlier), self._given(self._earlier)
        if any(names_and_types(x.columns) != names_and_types(rows.columns) for x in (was, again)):
            return self._sets.none
        cursor = self._value(was)
        stable = tuple(
            column
            for column in was.columns
            if not session.count(
                " EXCEPT ALL ".join(
                    f"({selected(f'{cursor}, {quote(column.name)}', each.sql)})"
                    for each in (was, again)
                )
            )
        )
        if not stable:  # The cursor itself is volatile.
            return self._sets.none
        old, new = ([selected(names(stable), each.sql)] for each in (was, rows))
        change = difference(session, stable, old, new)
        sides = (change.removed, change.added)
        return self._sets.of(*(self._sets.select(cursor, side.sql) for side in sides))

    def _given(self, shown: dict[TableName, str]) -> Rows:
        return self._session.materialize(self._rows.given(shown).sql)

    def _value(self, rows: Rows) -> str:
        name, cursor = self._situation.name, self._situation.cursor
        return self._axis.value(cursor_column(cursor, name, rows.columns, cursor.column))

    def _values(self, rows: Rows) -> Values:
        return self._sets.of(self._sets.select(self._value(rows), rows.sql))
