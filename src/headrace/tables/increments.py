"""The strategies by which new rows join an incremental model's table."""

from collections.abc import Sequence
from typing import NamedTuple

from headrace.engine.connection import Rows, selected, subquery
from headrace.engine.session import Session
from headrace.graph.names import fold, quote
from headrace.graph.schema import Column, Partition, by_name
from headrace.graph.updates import Incremental
from headrace.lake.objects import TableVersion
from headrace.tables import writes
from headrace.tables.evolution import reconciled
from headrace.tables.keys import column_list, has_key_in, named_columns, refuse_repeats, same_key
from headrace.tables.schemas import aligned
from headrace.tables.windows import Window


class Increment(NamedTuple):
    rows: Rows
    #: The stretch of the cursor that the rows stand for.
    window: Window | None = None
    #: Whether they replace the window even if the strategy is append, as in a backfill.
    redoes: bool = False
    #: Whether a row that the table already has would come out the same again.
    repeatable: bool = True


class Increments:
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
        key = self._key(rows)
        table = self._appended(None, rows)
        if self._spec.strategy == "merge":
            refuse_repeats(self._session, self._session.scan(table), key)
        return table

    def apply(self, table: TableVersion, increment: Increment) -> TableVersion:
        """Its rows are read several times, so they must be settled."""
        session, spec, window = self._session, self._spec, increment.window
        given = by_name(increment.rows.columns)
        self._key(increment.rows)
        before = by_name(table.columns)
        table = reconciled(
            session, table, increment.rows.columns, spec.on_schema_change, self._subject
        )
        rows = aligned(increment.rows, table.schema)
        if spec.strategy == "merge":
            kept = {fold(name) for name in spec.kept_columns} | (
                by_name(rows.columns).keys() - given.keys()
            )
            rows = self._changed_rows(table, rows, kept)
            table = self._without_keys(table, rows)
        elif window and (spec.strategy == "delete_insert" or increment.redoes):
            table = writes.remove(session, table, window.holds(self._cursor(table)), self._subject)
        elif spec.strategy == "delete_insert":
            table = self._without_keys(table, rows)
        elif window:
            shared = [c for c in rows.columns if fold(c.name) in given and fold(c.name) in before]
            rows = self._unseen_rows(table, rows, window, shared, increment.repeatable)
        return self._appended(table, rows)

    def _appended(self, table: TableVersion | None, rows: Rows) -> TableVersion:
        return writes.append(self._session, table, rows, self._subject, self._partitioning)

    def _key(self, rows: Rows) -> list[Column]:
        return named_columns(self._subject, rows.columns, self._spec.unique_key, "unique_key")

    def _cursor(self, table: TableVersion) -> Column:
        assert self._spec.cursor
        return named_columns(self._subject, table.columns, [self._spec.cursor.column], "cursor")[0]

    def _without_keys(self, table: TableVersion, rows: Rows) -> TableVersion:
        predicate = has_key_in(self._session, self._key(rows), rows.sql)
        return writes.remove(self._session, table, predicate, self._subject)

    def _changed_rows(self, table: TableVersion, rows: Rows, kept: set[str]) -> Rows:
        """The rows as a merge leaves them, less those that the table has just so."""
        session, key = self._session, self._key(rows)
        refuse_repeats(session, rows, key)
        existing = f"FROM ({session.scan(table).sql}) {writes.OLD}"
        matched = session.settled(f"{existing} WHERE {has_key_in(session, key, rows.sql)}").sql
        values = (
            f"if(was.__found, was.{name}, new.{name}) AS {name}"
            if fold(c.name) in kept
            else f"new.{name}"
            for c in rows.columns
            for name in [quote(c.name)]
        )
        merged = (
            f"SELECT {', '.join(values)} FROM {subquery(rows.sql)} new LEFT JOIN "
            f"(SELECT *, true AS __found FROM ({matched})) was ON {same_key(key, 'was', 'new')}"
        )
        return session.settled(f"({merged}) EXCEPT ({matched}) ORDER BY {column_list(key)}")

    def _unseen_rows(
        self,
        table: TableVersion,
        rows: Rows,
        window: Window,
        shared: list[Column],
        repeatable: bool,
    ) -> Rows:
        """For an append, the rows that the table lacks: late ones are added, and none twice."""
        spec, cursor, existing = self._spec, self._cursor(table), self._session.scan(table).sql
        assert spec.cursor
        value, highest = quote(cursor.name), f"(SELECT max({quote(cursor.name)}) FROM ({existing}))"
        can_tell = spec.unique_key or repeatable
        if not can_tell or not (spec.inclusive or spec.cursor.lookback):
            return rows._replace(
                sql=f"FROM {subquery(rows.sql)} "
                f"WHERE coalesce({value} > {highest}, {highest} IS NULL)"
            )
        key = self._key(rows) or shared
        numbered = f"*, row_number() OVER (PARTITION BY {column_list(key)}) AS __copy"
        seen = selected(numbered, f"FROM ({existing}) WHERE {window.holds(cursor)}")
        return rows._replace(
            sql=f"SELECT new.* EXCLUDE (__copy) FROM ({selected(numbered, rows.sql)}) new "
            f"ANTI JOIN ({seen}) was "
            f"ON was.__copy = new.__copy AND {same_key(key, 'was', 'new')} ORDER BY new.{value}"
        )
