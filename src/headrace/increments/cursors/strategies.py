"""How each strategy changes a table that has a cursor."""

from collections.abc import Sequence

from headrace.core.names import quote
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.increments.changes import held
from headrace.increments.cursors.schedule import Schedule
from headrace.increments.cursors.situation import Split
from headrace.increments.cursors.values import VALUE, Values
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import Column, Columns, Partition
from headrace.write import writes
from headrace.write.change import OLD
from headrace.write.keys import column_list, named_columns, same_key
from headrace.write.strategies.cursor_windows import cursor_column
from headrace.write.strategies.incremental import (
    IncrementalWriter,
    unseen_rows,
)


class Strategies:
    """A *region* is a test of `VALUE` that says which cursor values some rows stand for."""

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
        self.writer = IncrementalWriter(session, self._spec, self._name, partitioning)

    def replaced(self, table: TableVersion, values: Values, rows: Rows) -> TableVersion:
        """The table with these rows in place of those that have one of the values."""
        value, replacing = self.value(table.columns), None
        if values:
            replacing = f"{self._sets.narrowed(values).holds(value)} AND {values.has(value)}"
        elif table.partitioning == tuple(self._partitioning):
            return table
        return self._written(table, rows, replacing)

    def only_replaces(self, old: Rows, rows: Rows) -> bool:
        """Whether the strategy keeps nothing of the old rows of a region, given these for it."""
        spec, key = self._spec, self.key(rows)
        if spec.strategy == "delete_insert":
            return True
        if spec.kept_columns or (spec.strategy == "append" and not self._appends_to_old_values):
            return False
        place = [*key, self._cursor(rows.columns)] if spec.strategy == "append" else key
        return not key or not self._session.count(joined(old, "ANTI", rows, place).sql)

    @property
    def _is_replay(self) -> bool:
        return self._schedule.is_backfill or self._schedule.situation.is_outdated

    @property
    def _appends_to_old_values(self) -> bool:
        lookback = self._schedule.situation.cursor.lookback
        return bool(self._spec.inclusive or lookback or self._is_replay)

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

    def appended(
        self,
        table: TableVersion,
        old: Rows,
        rows: Rows,
        differing: Values,
        inherited: Values,
        shared: list[Column],
    ) -> tuple[TableVersion, Rows]:
        """Rows that the inputs dropped are in their history, so replacing a value loses none."""
        session, sets, situation = self._session, self._sets, self._schedule.situation
        cursor, key = self._cursor(table.columns), self.key(rows)
        old, rows = (self.within(each, differing.has(VALUE)) for each in (old, rows))
        if not self._appends_to_old_values:
            highest = f"(SELECT max({quote(cursor.name)}) FROM ({session.scan(table).sql}))"
            above = f"coalesce({quote(cursor.name)} > {highest}, {highest} IS NULL)"
            rows = session.materialize(f"FROM {subquery(rows.sql)} WHERE {above}")
            return self._written(table, rows, None), rows
        only_grown = differing if self._is_volatile and not self._is_replay else inherited
        grown = [self.within(each, only_grown.has(VALUE)) for each in (old, rows)]
        added = []
        if only_grown:
            was, given = grown
            is_guess = not key and (self._is_volatile or situation.is_outdated)
            was = joined(was, "SEMI", given, [cursor]) if is_guess else was
            added.append(unseen_rows(session, was, given, key or shared, is_guess))
        corrected = sets.without(differing, only_grown)
        old, rows = (self.within(each, corrected.has(VALUE)) for each in (old, rows))
        if key:  # A key that has come keeps its place, and takes the values that it has there now.
            place = [*key, *([cursor] if cursor not in key else [])]
            stays = joined(old, "ANTI", rows, place)
            has_moved = joined(joined(rows, "ANTI", old, place), "SEMI", stays, key)
            added.append(stays)
            rows = joined(rows, "ANTI", has_moved, place)
        united = " UNION ALL ".join(subquery(each.sql) for each in (rows, *added))
        rows = session.materialize(united)
        if corrected:
            return self.replaced(table, corrected, rows), rows
        return self._written(table, rows, None), rows

    def merged(
        self, table: TableVersion, rows: Rows, given: Columns, region: str
    ) -> tuple[TableVersion, Rows]:
        """A row does not replace a later one with its key, as long as the inputs hold that one."""
        session, schedule, key = self._session, self._schedule, self.key(rows)
        rows = session.materialize(self.latest(rows).sql)
        cursor = quote(self._cursor(rows.columns).name)
        is_later = f"{same_key(key, OLD, 'new')} AND {OLD}.{cursor} > new.{cursor}"
        matched = self.writer.matched(table, rows)
        later = f"FROM ({matched.sql}) {OLD} SEMI JOIN ({rows.sql}) new ON {is_later}"
        later = self.within(rows._replace(sql=later), f"({region}) IS NOT TRUE").sql
        if (found := held(session, later)).count:
            newer = rows._replace(sql=found.sql)
            if schedule.situation.split is Split.PROVED and not schedule.is_backfill:
                newer = self.within(newer, self._sets.of(*schedule.held()).has(VALUE))
            rows = joined(rows, "ANTI", newer, key)
        changed = self.writer.changed_rows(rows, matched, given)
        return self.writer.replace_keys(table, changed), changed

    def latest(self, rows: Rows) -> Rows:
        """Each key's row with the highest cursor, and its first values in the excluded columns."""
        cursor = quote(self._cursor(rows.columns).name)
        key = f"PARTITION BY {column_list(self.key(rows))}"
        kept = ", ".join(
            f"first({name}) OVER ({key} ORDER BY {cursor} NULLS FIRST) AS {name}"
            for name in map(quote, self._spec.kept_columns)
        )
        return rows._replace(
            sql=f"SELECT * {f'REPLACE ({kept})' if kept else ''} FROM {subquery(rows.sql)} given "
            f"QUALIFY rank() OVER ({key} ORDER BY given.{cursor} DESC NULLS LAST) = 1"
        )

    def within(self, rows: Rows, region: str) -> Rows:
        if region == "true":
            return rows
        valued = f"SELECT *, {self.value(rows.columns)} AS {VALUE} FROM {subquery(rows.sql)}"
        return rows._replace(sql=f"SELECT * EXCLUDE ({VALUE}) FROM ({valued}) WHERE {region}")

    def values(self, rows: Rows) -> Values:
        return self._sets.of(self._sets.select(self.value(rows.columns), rows.sql))

    def value(self, columns: Columns) -> str:
        return self._schedule.axis.value(self._cursor(columns))

    def _cursor(self, columns: Columns) -> Column:
        cursor = self._schedule.situation.cursor
        return cursor_column(cursor, self._name, columns, cursor.column)

    def key(self, rows: Rows) -> list[Column]:
        return named_columns(self._name, rows.columns, self._spec.unique_key, "unique_key")


def joined(rows: Rows, kind: str, others: Rows, key: Sequence[Column]) -> Rows:
    return rows._replace(
        sql=f"FROM {subquery(rows.sql)} own {kind} JOIN {subquery(others.sql)} other "
        f"ON {same_key(key, 'own', 'other')}"
    )
