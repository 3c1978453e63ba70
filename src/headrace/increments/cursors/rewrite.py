"""Putting the rows that a cursor model gave in place of its table's, by its strategy."""

from collections.abc import Sequence
from typing import NamedTuple

from headrace.core.errors import DataError, listed
from headrace.core.names import quote
from headrace.engine import types
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.increments.changes import difference, held
from headrace.increments.cursors.inherited import Inherited
from headrace.increments.cursors.schedule import Schedule, Split, spanning
from headrace.increments.cursors.values import VALUE, Values
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import Column, Columns, Partition, by_name
from headrace.write import writes
from headrace.write.change import OLD
from headrace.write.keys import column_list, named_columns, same_key
from headrace.write.schema_change import reconciled
from headrace.write.schemas import aligned
from headrace.write.strategies.cursor_windows import cursor_column
from headrace.write.strategies.incremental import IncrementalWriter, check_columns, unseen_rows


class Rewritten(NamedTuple):
    table: TableVersion
    #: The cursor values whose rows changed.
    redone: Values
    inherited: Values


class Rewriter:
    """A *region* is a test of `VALUE` that says which cursor values the new rows stand for."""

    def __init__(
        self,
        session: Session,
        schedule: Schedule,
        partitioning: Sequence[Partition],
        is_volatile: bool,
    ) -> None:
        self._session, self._schedule, self._sets = session, schedule, schedule.sets
        self._name, self._spec = schedule.situation.name, schedule.situation.spec
        self._partitioning, self._is_volatile = partitioning, is_volatile
        self._writer = IncrementalWriter(session, self._spec, self._name, partitioning)

    def first(self, rows: Rows) -> TableVersion:
        schedule = self._schedule
        check_columns(self._spec, rows.columns, self._name)
        rows = self._within(rows, self._region())
        if schedule.situation.split is Split.NONE and schedule.situation.cursor.batch_limit:
            rows = self._session.materialize(rows.sql)
            rows = self._within(rows, schedule.limited(self._values(rows)))
        if self._spec.strategy == "merge":
            rows = self._latest(rows)
        return self._writer.first(rows)

    def apply(self, table: TableVersion, rows: Rows) -> Rewritten:
        session, schedule, sets = self._session, self._schedule, self._sets
        check_columns(self._spec, rows.columns, self._name)
        has_other_columns = _layout(rows.columns, table.columns) != _layout(table.columns, ())
        spared = schedule.spared(self._is_volatile, has_other_columns)
        region = f"{self._region()} AND NOT {spared.has(VALUE)}"
        rows = session.materialize(self._within(rows, region).sql)
        if self._is_volatile and schedule.covers_all and not schedule.is_backfill:
            # A filter by the clock must not take history away.
            region += f" AND {sets.united(self._values(rows), schedule.hit).has(VALUE)}"
        inherited = Inherited(session, schedule)
        if has_other_columns and not self._spec.on_schema_change:
            if not self._leaves_rows(table, rows, region, inherited):
                return self._anew(table, rows)
            self._refuse_rename(table, rows.columns)
        given, before = rows.columns, table.columns
        policy = self._spec.on_schema_change or "append_new_columns"
        table = reconciled(session, table, given, policy, self._name)
        rows = aligned(rows, table.schema)
        old = session.materialize(self._within(session.scan(table), region).sql)
        change = difference(session, table.columns, [old.sql], [rows.sql])
        lacking, extra = (old._replace(sql=side.sql) for side in (change.added, change.removed))
        differing = sets.united(self._values(lacking), self._values(extra))
        if schedule.situation.split is Split.NONE:
            differing = sets.where(differing, schedule.limited(differing))
        value = self._value(table.columns)
        protected = inherited.protect(differing, value, old.sql, rows.sql, extra.sql)
        if self._spec.strategy == "merge":
            lacking = self._within(rows, f"NOT {protected.skipped.has(VALUE)}")
            if schedule.situation.cursor.batch_limit:
                lacking = self._within(lacking, differing.has(VALUE))
            table, redone = self._merged(table, lacking, given, region)
        elif self._spec.strategy == "append":
            shared = [c for key, c in by_name(before).items() if key in by_name(given)]
            table, redone = self._appended(table, old, rows, differing, protected.skipped, shared)
        else:
            redone = sets.without(differing, protected.skipped)
            table = self._replaced(table, redone, self._within(rows, redone.has(VALUE)))
        return Rewritten(table, redone, protected.inherited)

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

    def _replaced(self, table: TableVersion, values: Values, rows: Rows) -> TableVersion:
        """The table with these rows in place of those that have one of the values."""
        value, replacing = self._value(table.columns), None
        if values:
            replacing = f"{self._sets.narrowed(values).holds(value)} AND {values.has(value)}"
        elif table.partitioning == tuple(self._partitioning):
            return table
        return self._written(table, rows, replacing)

    def _written(self, table: TableVersion, rows: Rows, replacing: str | None) -> TableVersion:
        ordered = f"FROM {subquery(rows.sql)} ORDER BY {quote(self._cursor(rows.columns).name)}"
        return writes.append(
            self._session,
            table,
            rows._replace(sql=ordered),
            self._name,
            self._partitioning,
            replacing=replacing,
        )

    def _appended(
        self,
        table: TableVersion,
        old: Rows,
        rows: Rows,
        differing: Values,
        inherited: Values,
        shared: list[Column],
    ) -> tuple[TableVersion, Values]:
        """Rows that the inputs dropped are in their history, so replacing a value loses none."""
        session, sets, situation = self._session, self._sets, self._schedule.situation
        cursor, key = self._cursor(table.columns), self._key(rows)
        old, rows = (self._within(each, differing.has(VALUE)) for each in (old, rows))
        is_replay = self._schedule.is_backfill or situation.is_outdated
        if not (self._spec.inclusive or situation.cursor.lookback or is_replay):
            highest = f"(SELECT max({quote(cursor.name)}) FROM ({session.scan(table).sql}))"
            above = f"coalesce({quote(cursor.name)} > {highest}, {highest} IS NULL)"
            rows = session.materialize(f"FROM {subquery(rows.sql)} WHERE {above}")
            return self._written(table, rows, None), self._values(rows)
        only_grown = differing if self._is_volatile and not is_replay else inherited
        grown = [self._within(each, only_grown.has(VALUE)) for each in (old, rows)]
        added = []
        if only_grown:
            was, given = grown
            is_guess = not key and (self._is_volatile or situation.is_outdated)
            was = _joined(was, "SEMI", given, [cursor]) if is_guess else was
            added.append(unseen_rows(session, was, given, key or shared, is_guess))
        corrected = sets.without(differing, only_grown)
        old, rows = (self._within(each, corrected.has(VALUE)) for each in (old, rows))
        if key:  # A key that has come keeps its place, and takes the values that it has there now.
            place = [*key, *([cursor] if cursor not in key else [])]
            stays = _joined(old, "ANTI", rows, place)
            has_moved = _joined(_joined(rows, "ANTI", old, place), "SEMI", stays, key)
            added.append(stays)
            rows = _joined(rows, "ANTI", has_moved, place)
        united = " UNION ALL ".join(subquery(each.sql) for each in (rows, *added))
        return self._replaced_and_grown(table, corrected, rows._replace(sql=united)), differing

    def _replaced_and_grown(self, table: TableVersion, values: Values, rows: Rows) -> TableVersion:
        rows = self._session.materialize(rows.sql)
        return self._replaced(table, values, rows) if values else self._written(table, rows, None)

    def _merged(
        self, table: TableVersion, rows: Rows, given: Columns, region: str
    ) -> tuple[TableVersion, Values]:
        """A row does not replace a later one with its key, as long as the inputs hold that one."""
        session, schedule, key = self._session, self._schedule, self._key(rows)
        rows = session.materialize(self._latest(rows).sql)
        cursor = quote(self._cursor(rows.columns).name)
        is_later = f"{same_key(key, OLD, 'new')} AND {OLD}.{cursor} > new.{cursor}"
        matched = self._writer.matched(table, rows)
        later = f"FROM ({matched.sql}) {OLD} SEMI JOIN ({rows.sql}) new ON {is_later}"
        later = self._within(rows._replace(sql=later), f"({region}) IS NOT TRUE").sql
        if (found := held(session, later)).count:
            newer = rows._replace(sql=found.sql)
            if schedule.situation.split is Split.PROVED and not schedule.is_backfill:
                newer = self._within(newer, self._sets.of(*schedule.held()).has(VALUE))
            rows = _joined(rows, "ANTI", newer, key)
        changed = self._writer.changed_rows(rows, matched, given)
        return self._writer.replace_keys(table, changed), self._values(changed)

    def _latest(self, rows: Rows) -> Rows:
        """Each key's row with the highest cursor, and its first values in the excluded columns."""
        cursor = quote(self._cursor(rows.columns).name)
        key = f"PARTITION BY {column_list(self._key(rows))}"
        kept = ", ".join(
            f"first({name}) OVER ({key} ORDER BY {cursor} NULLS FIRST) AS {name}"
            for name in map(quote, self._spec.kept_columns)
        )
        return rows._replace(
            sql=f"SELECT * {f'REPLACE ({kept})' if kept else ''} FROM {subquery(rows.sql)} given "
            f"QUALIFY rank() OVER ({key} ORDER BY given.{cursor} DESC NULLS LAST) = 1"
        )

    def _leaves_rows(
        self, table: TableVersion, rows: Rows, region: str, inherited: Inherited
    ) -> bool:
        """Whether any of the table's rows would outlast the build."""
        old, schedule = self._session.scan(table), self._schedule
        if not schedule.covers_all or schedule.has_batches_left:
            return True
        left = [self._within(old, f"({region}) IS NOT TRUE OR {inherited.values.has(VALUE)}")]
        if schedule.situation.is_adopted:
            left.append(self._within(old, f"NOT {self._values(rows).has(VALUE)}"))
        if self._spec.strategy != "delete_insert" and self._spec.unique_key:
            left.append(_joined(old, "ANTI", rows, self._key(old)))
        return any(self._session.count(each.sql) for each in left)

    def _anew(self, table: TableVersion, rows: Rows) -> Rewritten:
        """The table with exactly the model's columns."""
        redone = self._values(rows)
        if self._spec.kept_columns:
            table = reconciled(self._session, table, rows.columns, "sync_all_columns", self._name)
            merged, _ = self._merged(table, aligned(rows, table.schema), rows.columns, "true")
            return Rewritten(merged, redone, self._sets.none)
        rows = self._latest(rows) if self._spec.strategy == "merge" else rows
        return Rewritten(self._writer.first(rows), redone, self._sets.none)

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

    def _within(self, rows: Rows, region: str) -> Rows:
        if region == "true":
            return rows
        valued = f"SELECT *, {self._value(rows.columns)} AS {VALUE} FROM {subquery(rows.sql)}"
        return rows._replace(sql=f"SELECT * EXCLUDE ({VALUE}) FROM ({valued}) WHERE {region}")

    def _values(self, rows: Rows) -> Values:
        return self._sets.of(self._sets.select(self._value(rows.columns), rows.sql))

    def _value(self, columns: Columns) -> str:
        return self._schedule.axis.value(self._cursor(columns))

    def _cursor(self, columns: Columns) -> Column:
        cursor = self._schedule.situation.cursor
        return cursor_column(cursor, self._name, columns, cursor.column)

    def _key(self, rows: Rows) -> list[Column]:
        return named_columns(self._name, rows.columns, self._spec.unique_key, "unique_key")


def _joined(rows: Rows, kind: str, others: Rows, key: Sequence[Column]) -> Rows:
    return rows._replace(
        sql=f"FROM {subquery(rows.sql)} own {kind} JOIN {subquery(others.sql)} other "
        f"ON {same_key(key, 'own', 'other')}"
    )


def _layout(columns: Columns, known: Columns) -> dict[str, str]:
    """Each column's type by its name. A column of bare NULLs has the type that it is known by."""
    typed = by_name(known)
    return {
        key: typed.get(key, column).type if column.type == types.NULL else column.type
        for key, column in by_name(columns).items()
    }
