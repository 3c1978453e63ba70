"""Putting the rows that a cursor model gave in place of its table's, by its strategy."""

from collections.abc import Sequence
from typing import NamedTuple

from headrace.core.errors import DataError, listed
from headrace.engine import types
from headrace.engine.rows import Rows, no_rows
from headrace.engine.session import Session
from headrace.increments.changes import difference
from headrace.increments.cursors.inherited import Inherited
from headrace.increments.cursors.schedule import Schedule, spanning
from headrace.increments.cursors.situation import Split
from headrace.increments.cursors.strategies import Strategies, joined
from headrace.increments.cursors.values import VALUE, Values
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import Columns, Partition, by_name
from headrace.write import writes
from headrace.write.keys import refuse_repeats
from headrace.write.schema_change import reconciled
from headrace.write.schemas import aligned
from headrace.write.strategies.incremental import (
    check_columns,
)


class Rewritten(NamedTuple):
    table: TableVersion
    #: The cursor values whose rows changed.
    redone: Values
    added: int
    inherited: Values


class Rewriter:
    """Decides which of the table's rows the model's stand for, and has a strategy write them."""

    def __init__(
        self,
        session: Session,
        schedule: Schedule,
        partitioning: Sequence[Partition],
        is_volatile: bool,
    ) -> None:
        self._session, self._schedule, self._sets = session, schedule, schedule.sets
        self._name, self._spec = schedule.situation.name, schedule.situation.spec
        self._is_volatile = is_volatile
        self._by = Strategies(session, schedule, partitioning, is_volatile)

    def first(self, rows: Rows) -> TableVersion:
        schedule = self._schedule
        check_columns(self._spec, rows.columns, self._name)
        rows = self._by.within(rows, self._region())
        if schedule.situation.split is Split.NONE and schedule.situation.cursor.batch_limit:
            rows = self._session.materialize(rows.sql)
            rows = self._by.within(rows, schedule.limited(self._by.values(rows)))
        if self._spec.strategy == "merge":
            rows = self._by.latest(rows)
        return self._by.writer.first(rows)

    def apply(self, table: TableVersion, rows: Rows) -> Rewritten:
        session, schedule, sets = self._session, self._schedule, self._sets
        check_columns(self._spec, rows.columns, self._name)
        has_other_columns = _layout(rows.columns, table.columns) != _layout(table.columns, ())
        is_unproved = schedule.situation.split is not Split.PROVED
        if is_unproved or schedule.situation.is_adopted:
            rows = session.materialize(rows.sql)
            schedule.produced = self._by.values(rows)
        spared = schedule.spared(self._is_volatile, has_other_columns)
        region = f"{self._region()} AND NOT {spared.has(VALUE)}"
        rows = self._by.within(rows, region)
        rows = rows if is_unproved else session.materialize(rows.sql)
        if self._is_volatile and schedule.covers_all and not schedule.is_backfill:
            # A filter by the clock must not take history away.
            region += f" AND {sets.united(self._by.values(rows), schedule.hit).has(VALUE)}"
        inherited = Inherited(schedule)
        if has_other_columns and not self._spec.on_schema_change:
            if not self._leaves_rows(table, rows, region, inherited):
                return self._anew(table, rows)
            self._refuse_rename(table, rows.columns)
        given, before = rows.columns, table.columns
        policy = self._spec.on_schema_change or "append_new_columns"
        table = reconciled(session, table, given, policy, self._name)
        rows = aligned(rows, table.schema)
        old = session.materialize(self._by.within(session.scan(table), region).sql)
        change = difference(session, table.columns, [old.sql], [rows.sql])
        lacking, extra = (old._replace(sql=side.sql) for side in (change.added, change.removed))
        differing = sets.united(self._by.values(lacking), self._by.values(extra))
        if schedule.situation.split is Split.NONE:
            differing = sets.where(differing, schedule.limited(differing))
        value = self._by.value(table.columns)
        protected = inherited.protect(differing, value, old.sql, rows.sql, extra.sql)
        redone = sets.without(differing, protected.skipped)
        if self._spec.strategy == "merge":
            test = f"NOT {protected.skipped.has(VALUE)}"
            if schedule.situation.cursor.batch_limit:
                test = redone.has(VALUE)
            after, added = self._by.merged(table, self._by.within(rows, test), given, region)
            redone = self._by.values(added)
        elif self._spec.strategy == "append":
            shared = [c for key, c in by_name(before).items() if key in by_name(given)]
            due = sets.united(redone, protected.grown)
            after, written = self._by.appended(table, old, rows, due, protected.grown, shared)
            added = rows._replace(
                sql=difference(session, table.columns, [old.sql], [written.sql]).added.sql
            )
            redone = redone if (after.rows or 0) < (table.rows or 0) else self._by.values(added)
        else:
            after = self._by.replaced(table, redone, self._by.within(rows, redone.has(VALUE)))
            added = self._by.within(lacking, redone.has(VALUE))
        return Rewritten(after, redone, session.count(added.sql), protected.inherited)

    def with_files(self, table: TableVersion | None, batches: TableVersion) -> Rewritten | None:
        """As `first` or `apply`, for rows that are written already. It reads only cursor and key.

        None if some rows must be left out, or compared with the table's.
        """
        session, sets, rows = self._session, self._sets, self._session.scan(batches)
        check_columns(self._spec, rows.columns, self._name)
        if session.count(self._by.within(rows, self._region()).sql) != batches.rows:
            return None
        redone, after = self._by.values(rows), batches
        if table:
            old_rows = self._by.within(session.scan(table), self._region())
            old = self._by.values(old_rows)
            if not self._can_make_way(table, batches, redone):
                return None
            is_added = not old and self._come_last(redone)
            if not (is_added or self._by.only_replaces(old_rows, rows)):
                return None
            emptied = self._by.replaced(table, old, Rows(no_rows(table.columns), table.columns))
            redone = sets.united(redone, old)
            after = writes.concatenated(session.lake.store, [emptied, batches])
        if self._spec.strategy == "merge":
            try:
                refuse_repeats(session, session.scan(after), self._by.key(rows))
            except DataError:
                return None
        return Rewritten(after, redone, batches.rows or 0, sets.none)

    def _can_make_way(self, table: TableVersion, batches: TableVersion, new: Values) -> bool:
        """Whether the batches' files fit the table, and none of its values must stay as it is."""
        schedule = self._schedule
        is_alike = (table.schema, table.partitioning) == (batches.schema, batches.partitioning)
        if not is_alike or self._is_volatile or schedule.situation.is_adopted:
            return False
        if schedule.situation.split is not Split.PROVED:
            schedule.produced = new
        return not (Inherited(schedule).values or schedule.spared(False, False))

    def _come_last(self, values: Values) -> bool:
        """Whether they all lie after the table's highest."""
        highest = self._sets.extreme("max", self._schedule.stored)
        is_late = f"({VALUE} > {highest}) IS NOT TRUE" if highest else "true"
        return not self._sets.where(values, is_late)

    def _region(self) -> str:
        schedule = self._schedule
        tests = [schedule.limits]
        if windows := [window for window in schedule.windows if window]:
            tests.append(spanning(windows).holds(VALUE))
            split = schedule.situation.split
            if split is Split.BATCHES and not schedule.covers_all:
                tests.append(f"({' OR '.join(window.holds(VALUE) for window in windows)})")
            elif split is Split.PROVED and not schedule.covers_all:
                tests.append(schedule.due.has(VALUE))
        return " AND ".join(tests)

    def _leaves_rows(
        self, table: TableVersion, rows: Rows, region: str, inherited: Inherited
    ) -> bool:
        """Whether any of the table's rows would outlast the build."""
        old, schedule = self._session.scan(table), self._schedule
        if not schedule.covers_all or schedule.has_batches_left:
            return True
        left = [self._by.within(old, f"({region}) IS NOT TRUE OR {inherited.values.has(VALUE)}")]
        if schedule.situation.is_adopted:
            left.append(self._by.within(old, f"NOT {self._by.values(rows).has(VALUE)}"))
        if self._spec.strategy != "delete_insert" and self._spec.unique_key:
            left.append(joined(old, "ANTI", rows, self._by.key(old)))
        return any(self._session.count(each.sql) for each in left)

    def _anew(self, table: TableVersion, rows: Rows) -> Rewritten:
        """The table with exactly the model's columns."""
        redone = self._by.values(rows)
        if self._spec.kept_columns:
            table = reconciled(self._session, table, rows.columns, "sync_all_columns", self._name)
            merged, _ = self._by.merged(table, aligned(rows, table.schema), rows.columns, "true")
            return Rewritten(merged, redone, merged.rows or 0, self._sets.none)
        rows = self._by.latest(rows) if self._spec.strategy == "merge" else rows
        table = self._by.writer.first(rows)
        return Rewritten(table, redone, table.rows or 0, self._sets.none)

    def _refuse_rename(self, table: TableVersion, columns: Columns) -> None:
        old, new = by_name(table.columns), by_name(columns)
        gone = [f'"{old[key].name}"' for key in old if key not in new]
        added = [f'"{new[key].name}"' for key in new if key not in old]
        if gone and added and not self._schedule.situation.replay:
            raise DataError(
                f"{self._name} has {listed(added)} in place of {listed(gone)}, and some of its "
                "rows cannot be computed in this build, so each column would be NULL in a part of "
                "the table. Keep the old name, set on_schema_change append_new_columns to accept "
                "that, or start anew with --full-refresh."
            )


def _layout(columns: Columns, known: Columns) -> dict[str, str]:
    """Each column's type by its name. A column of bare NULLs has the type that it is known by."""
    typed = by_name(known)
    return {
        key: typed.get(key, column).type if column.type == types.NULL else column.type
        for key, column in by_name(columns).items()
    }
