"""The incremental strategies append, delete_insert and merge, as they match rows by key."""

from collections.abc import Sequence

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
from headrace.write.strategies.cursor_windows import cursor_column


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

    def apply(self, table: TableVersion, rows: Rows) -> TableVersion:
        """The table after a later build. The rows are read repeatedly, so pass a work table."""
        session, spec, given = self._session, self._spec, rows.columns
        check_columns(spec, given, self._subject)
        policy = spec.on_schema_change or "append_new_columns"
        table = reconciled(session, table, given, policy, self._subject)
        rows = aligned(rows, table.schema)
        if spec.strategy == "merge":
            rows = self.changed_rows(rows, self.matched(table, rows), given)
        if spec.strategy != "append":
            return self.replace_keys(table, rows)
        if (key := self._key(rows)) and not spec.is_plain:
            rows = unseen_rows(session, self.matched(table, rows), rows, key)
        return writes.append(session, table, rows, self._subject, self._partitioning)

    def matched(self, table: TableVersion, rows: Rows) -> Rows:
        """The table's rows that have the key of one of these."""
        session = self._session
        has_key = has_key_in(session, self._key(rows), rows.sql)
        return session.materialize(f"FROM ({session.scan(table).sql}) {OLD} WHERE {has_key}")

    def changed_rows(self, rows: Rows, matched: Rows, given: Columns) -> Rows:
        """The merged rows that differ from the table's.

        Excluded columns keep their old values, as do those that the model has not `given`.
        """
        session, key = self._session, self._key(rows)
        refuse_repeats(session, rows, key)
        kept = by_name(rows.columns).keys() - by_name(given).keys()
        kept.update(map(fold, self._spec.kept_columns))

        def value(column: Column) -> str:
            name = quote(column.name)
            if fold(column.name) in kept:
                return f"if(was.__found, was.{name}, new.{name}) AS {name}"
            return f"new.{name}"

        was = f"SELECT *, true AS __found FROM ({matched.sql})"
        merged = (
            f"SELECT {', '.join(map(value, rows.columns))} FROM {subquery(rows.sql)} new "
            f"LEFT JOIN ({was}) was ON {same_key(key, 'was', 'new')}"
        )
        return session.materialize(f"({merged}) EXCEPT ({matched.sql}) ORDER BY {column_list(key)}")

    def replace_keys(self, table: TableVersion, rows: Rows) -> TableVersion:
        """The table with these rows in place of those that have their keys."""
        replaced = has_key_in(self._session, self._key(rows), rows.sql)
        return writes.append(
            self._session, table, rows, self._subject, self._partitioning, replacing=replaced
        )

    def _key(self, rows: Rows) -> list[Column]:
        return named_columns(self._subject, rows.columns, self._spec.unique_key, "unique_key")


def unseen_rows(
    session: Session, old: Rows, new: Rows, key: Sequence[Column], only_stable: bool = False
) -> Rows:
    """The new rows that the old ones lack, matched by some columns. Repeats are counted.

    With `only_stable`, a column counts only if all of its old values have come again: new code or
    a clock may have changed the others.
    """
    now = by_name(new.columns)

    def value(column: Column) -> str:
        is_retyped = now[fold(column.name)].type != column.type
        return quote(column.name) + ("::VARCHAR" if is_retyped else "")

    def is_stable(column: Column) -> bool:
        was, given = (selected(value(column), rows.sql) for rows in (old, new))
        return not session.execute(f"({was}) EXCEPT ALL ({given}) LIMIT 1")

    key = (only_stable and list(filter(is_stable, key))) or key
    identity = f"row({', '.join(map(value, key)) or 'true'})"
    numbered = f"*, {identity} AS __key, row_number() OVER (PARTITION BY {identity}) AS __copy"
    return new._replace(
        sql=f"SELECT * EXCLUDE (__key, __copy) FROM ({selected(numbered, new.sql)}) new "
        f"ANTI JOIN ({selected(numbered, old.sql)}) was "
        "ON was.__copy = new.__copy AND was.__key IS NOT DISTINCT FROM new.__key"
    )
