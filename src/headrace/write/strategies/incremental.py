"""The incremental strategies: append, delete_insert and merge."""

from collections.abc import Sequence
from typing import NamedTuple

from headrace.core.names import fold, quote
from headrace.engine.rows import Rows, selected, subquery
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import Column, Columns, Partition, by_name
from headrace.pipeline.updates import Incremental
from headrace.write import writes
from headrace.write.change import OLD
from headrace.write.keys import column_list, has_key_in, named_columns, refuse_repeats, same_key
from headrace.write.schema_change import reconciled
from headrace.write.schemas import aligned
from headrace.write.strategies.cursor_windows import Window, cursor_column


class Increment(NamedTuple):
    """The rows that one run of an incremental model gave."""

    rows: Rows
    #: The range of the cursor that the rows cover.
    window: Window | None = None
    #: Whether they replace the window even if the strategy is append, as in a backfill.
    redoes: bool = False
    #: Whether the model's code has changed since the table was written.
    changed: bool = False
    #: Whether the same code may give other values each time.
    volatile: bool = False


def check_columns(spec: Incremental, columns: Columns, subject: object) -> None:
    """Raise if the options name columns that the model lacks, or that cannot serve."""
    named_columns(subject, columns, spec.unique_key, "unique_key")
    named_columns(subject, columns, spec.kept_columns, "merge_exclude_columns")
    if spec.cursor:
        cursor_column(spec.cursor, subject, columns, spec.cursor.column)


class IncrementalWriter:
    """Writes a model's rows to its table by the model's strategy."""

    def __init__(
        self,
        session: Session,
        spec: Incremental,
        subject: object,
        partitioning: Sequence[Partition],
    ) -> None:
        self._session, self._spec = session, spec
        self._subject, self._partitioning = subject, partitioning

    def first(self, rows: Rows) -> TableVersion:
        """The table of a first build."""
        check_columns(self._spec, rows.columns, self._subject)
        table = writes.append(self._session, None, rows, self._subject, self._partitioning)
        if self._spec.strategy == "merge":
            refuse_repeats(self._session, self._session.scan(table), self._key(rows))
        return table

    def apply(self, table: TableVersion, increment: Increment) -> TableVersion:
        """The table after a later build. The rows are read repeatedly, so pass a work table."""
        session, spec, window = self._session, self._spec, increment.window
        given = by_name(increment.rows.columns)
        check_columns(spec, increment.rows.columns, self._subject)
        before = by_name(table.columns)
        table = reconciled(
            session, table, increment.rows.columns, spec.on_schema_change, self._subject
        )
        rows = aligned(increment.rows, table.schema)
        key, replaced = self._key(rows), None
        if spec.strategy == "merge":
            lacked = by_name(rows.columns).keys() - given.keys()
            kept = lacked.union(map(fold, spec.kept_columns))
            rows = self._changed_rows(table, rows, kept, window)
            replaced = has_key_in(session, key, rows.sql)
        elif window and (spec.strategy == "delete_insert" or increment.redoes):
            replaced = window.holds(self._cursor(table))
        elif spec.strategy == "delete_insert":
            replaced = has_key_in(session, key, rows.sql)
        elif window:
            shared = [c for c in rows.columns if fold(c.name) in given and fold(c.name) in before]
            if not key and (increment.changed or increment.volatile):
                key = self._stable_columns(table, rows, window, shared)
            if key and not spec.unique_key and increment.changed and self._looks_back():
                # Replace what the old code wrote, or the next run would not recognize those rows.
                replaced = has_key_in(session, key, rows.sql)
                cursor = quote(self._cursor(table).name)
                rows = rows._replace(sql=f"FROM {subquery(rows.sql)} ORDER BY {cursor}")
            else:
                rows = self._unseen_rows(table, rows, window, key or shared)
        return writes.append(
            session, table, rows, self._subject, self._partitioning, replacing=replaced
        )

    def _key(self, rows: Rows) -> list[Column]:
        return named_columns(self._subject, rows.columns, self._spec.unique_key, "unique_key")

    def _cursor(self, table: TableVersion) -> Column:
        assert self._spec.cursor
        return named_columns(self._subject, table.columns, [self._spec.cursor.column], "cursor")[0]

    def _changed_rows(
        self, table: TableVersion, rows: Rows, kept: set[str], window: Window | None
    ) -> Rows:
        """The merged rows that differ from the table's. Columns in `kept` keep their old values."""
        session, key = self._session, self._key(rows)
        refuse_repeats(session, rows, key)
        existing = f"FROM ({session.scan(table).sql}) {OLD}"
        matched = session.materialize(f"{existing} WHERE {has_key_in(session, key, rows.sql)}").sql

        def value(column: Column) -> str:
            name = quote(column.name)
            if fold(column.name) in kept:
                return f"if(was.__found, was.{name}, new.{name}) AS {name}"
            return f"new.{name}"

        values = map(value, rows.columns)
        merged = (
            f"SELECT {', '.join(values)} FROM {subquery(rows.sql)} new LEFT JOIN "
            f"(SELECT *, true AS __found FROM ({matched})) was ON {same_key(key, 'was', 'new')}"
        )
        if window:  # A backfill must not put an older row in place of a newer one.
            later = f"FROM ({matched}) WHERE {window.is_before(self._cursor(table))}"
            merged += f" ANTI JOIN ({later}) later ON {same_key(key, 'later', 'new')}"
        return session.materialize(f"({merged}) EXCEPT ({matched}) ORDER BY {column_list(key)}")

    def _looks_back(self) -> bool:
        return bool(self._spec.inclusive or (self._spec.cursor and self._spec.cursor.lookback))

    def _stable_columns(
        self, table: TableVersion, rows: Rows, window: Window, shared: list[Column]
    ) -> list[Column]:
        """The columns whose stored values this run reproduced. They can stand in for a key."""
        session, cursor = self._session, self._cursor(table)
        again = session.materialize(
            f"FROM ({session.scan(table).sql}) {OLD} "
            f"WHERE {window.holds(cursor)} AND {has_key_in(session, [cursor], rows.sql)}"
        )

        def is_stable(column: Column) -> bool:
            pair = column_list([cursor, column])
            return not session.execute(
                f"({selected(pair, again.sql)}) EXCEPT ALL ({selected(pair, rows.sql)}) LIMIT 1"
            )

        return list(filter(is_stable, shared))

    def _unseen_rows(
        self, table: TableVersion, rows: Rows, window: Window, key: list[Column]
    ) -> Rows:
        """For an append, the rows that the table lacks: late ones are added, and none twice."""
        cursor, existing = self._cursor(table), self._session.scan(table).sql
        value, highest = quote(cursor.name), f"(SELECT max({quote(cursor.name)}) FROM ({existing}))"
        if not self._looks_back():
            return rows._replace(
                sql=f"FROM {subquery(rows.sql)} "
                f"WHERE coalesce({value} > {highest}, {highest} IS NULL)"
            )
        numbered = f"*, row_number() OVER (PARTITION BY {column_list(key)}) AS __copy"
        seen = selected(numbered, f"FROM ({existing}) WHERE {window.holds(cursor)}")
        return rows._replace(
            sql=f"SELECT new.* EXCLUDE (__copy) FROM ({selected(numbered, rows.sql)}) new "
            f"ANTI JOIN ({seen}) was "
            f"ON was.__copy = new.__copy AND {same_key(key, 'was', 'new')} ORDER BY new.{value}"
        )
