"""Tables in PostgreSQL are changed in place, so their grants, indexes and views stay.

Rows go by DELETE, as TRUNCATE would make readers wait or show them an empty table.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import msgspec
import psycopg
from msgspec.structs import replace
from psycopg import sql

from headrace.core.addresses import PostgresAddress
from headrace.core.errors import ExportError
from headrace.core.names import TableName, quote
from headrace.engine.rows import subquery
from headrace.export.deletes import best_key, matching_rows
from headrace.export.values import BATCH_ROWS, explained
from headrace.export.writer import ExportContext, Receipt, Transfer, Writer, fitted
from headrace.export.writers.postgres import views
from headrace.export.writers.postgres.columns import LONGEST_NAME, column_name, converted, csv_line
from headrace.increments.changes import RowChange
from headrace.lake.catalog.postgres.connections import cause_of, options_of
from headrace.pipeline.fingerprint import digest

#: This constraint marks the tables that Headrace made, and its comment is their receipt.
_MARK = "headrace_export"
_ADD_MARK = f"CONSTRAINT {_MARK} CHECK (true)"
_REMOVED = "pg_temp.headrace_removed"
_SECONDS_TO_WAIT = 60
#: All are for this transaction only, so a pooler may share the session.
_BEGIN = f"""
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
SET LOCAL search_path = pg_catalog; SET LOCAL row_security = off; SET LOCAL jit = off;
SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = postgres; SET LOCAL TimeZone = UTC;
SET LOCAL extra_float_digits = 3; SET LOCAL array_nulls = on; SET LOCAL lock_timeout = 0;
SELECT pg_advisory_xact_lock(hashtext('{_MARK}'));
SET LOCAL lock_timeout = '{_SECONDS_TO_WAIT}s'
"""
_RECEIPTS = f"""
SELECT nspname, relname, obj_description(pg_constraint.oid, 'pg_constraint') FROM pg_constraint
JOIN pg_class ON pg_class.oid = conrelid JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE conname = '{_MARK}'
"""
_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
"""


@contextmanager
def opened(context: ExportContext) -> Iterator[Writer]:
    server = context.destination.address
    assert isinstance(server, PostgresAddress)
    try:
        with closing(psycopg.connect(prepare_threshold=None, **options_of(server))) as database:
            database.execute(_BEGIN)
            yield PostgresWriter(context, database)
    except psycopg.Error as error:
        where = (error.diag.context or "").rpartition("\n")[2].partition(":")[0]
        details = "".join(f" ({text})" for text in (error.diag.message_detail, where) if text)
        raise ExportError(f"Cannot export to {server}: {cause_of(error)}{details}.") from None


class PostgresWriter(Writer):
    takes_changes = True

    def __init__(self, context: ExportContext, database: views.Database) -> None:
        self._session, self._database, self._execute = context.session, database, database.execute
        self._dropped_views: list[views.DroppedView] = []
        self._emptied: set[TableName] = set()
        self._retyped: set[TableName] = set()

    def name_of(self, table: TableName) -> str:
        return str(_fitted(table))

    def receipts(self) -> dict[str, Receipt]:
        receipts = {}
        for schema, name, comment in self._execute(_RECEIPTS):
            with suppress(msgspec.DecodeError):
                receipt = msgspec.json.decode(comment or "", type=Receipt)
                if self.name_of(receipt.table) == f"{schema}.{name}":  # Else it is someone's copy.
                    receipts[f"{schema}.{name}"] = receipt
        return receipts

    def exists(self, table: TableName) -> bool:
        found = "SELECT relkind = 'r' FROM pg_class WHERE oid = to_regclass(%s)"
        for (is_table,) in self._execute(found, [_fitted(table).sql]):
            if not is_table:
                raise ExportError(
                    f"{self.name_of(table)} at the destination is not a plain table. "
                    "Drop it there, or export another name."
                )
            return True
        return False

    def is_intact(self, receipt: Receipt) -> bool:
        target = _fitted(receipt.table).sql
        self._execute(f"LOCK TABLE {target} IN SHARE ROW EXCLUSIVE MODE")  # Only writers wait.
        return self._signature(target) == receipt.signature

    def reshape(self, transfers: Sequence[Transfer]) -> None:
        for transfer in transfers:
            self._execute(f"DELETE FROM {_fitted(transfer.table).sql}")
            self._emptied.add(transfer.table)
        # Giving way before PostgreSQL looks for deadlocks means that no reader is ever its victim.
        deadline = time.monotonic() + _SECONDS_TO_WAIT
        while True:
            try:
                with self._database.transaction():
                    self._execute("SET LOCAL lock_timeout = '200ms'")
                    self._alter(transfers)
                    self._execute(f"SET LOCAL lock_timeout = '{_SECONDS_TO_WAIT}s'")
                return
            except psycopg.errors.LockNotAvailable:
                if time.monotonic() > deadline:
                    raise ExportError(
                        f"The columns cannot change while a transaction reads the tables, and one "
                        f"has for {_SECONDS_TO_WAIT} s. End it, and export again."
                    ) from None
                time.sleep(0.2)

    def replace(self, transfer: Transfer) -> int:
        table = _fitted(transfer.table)
        if is_new := not self.exists(transfer.table):
            if not self._value("SELECT to_regnamespace(%s)", quote(table.namespace)):
                self._execute(f"CREATE SCHEMA {quote(table.namespace)}")
            columns = (f"{quote(name)} {kind}" for name, kind in _columns_of(transfer).items())
            self._execute(f"CREATE TABLE {table.sql} ({', '.join(columns)}, {_ADD_MARK})")
        elif transfer.table not in self._emptied:
            self._execute(f"DELETE FROM {table.sql}")
        freezes = is_new or (transfer.table in self._retyped and self._truncate(table.sql))
        count = self._copy(table.sql, transfer, transfer.rows.sql, freezes)
        self._finish(transfer, count if is_new else None)
        return count

    def patch(self, transfer: Transfer, change: RowChange) -> bool:
        target, removed = _fitted(transfer.table).sql, change.removed
        if removed.count:
            if not self._value("SELECT has_database_privilege(current_database(), 'TEMP')"):
                return False
            names = list(map(quote, _columns_of(transfer)))
            self._execute(f"CREATE TABLE {_REMOVED} AS TABLE {target} WITH NO DATA")
            self._copy(_REMOVED, transfer, removed.sql)
            self._execute(f"ANALYZE {_REMOVED}")
            key = best_key(self._session, removed, transfer.rows.columns)
            identity = [f'ROW({", ".join(names)})::text COLLATE "C"']
            found = matching_rows(
                target, _REMOVED, "ctid", identity, None if key is None else names[key]
            )
            deleted = self._execute(f"DELETE FROM {target} WHERE ctid = ANY (ARRAY({found}))")
            self._execute(f"DROP TABLE {_REMOVED}")
            if deleted.rowcount != removed.count:
                return False
        self._copy(target, transfer, change.added.sql)
        self._finish(transfer)
        return True

    def drop(self, table: TableName) -> bool:
        self._restore_views()
        refusals = (psycopg.errors.DependentObjectsStillExist, psycopg.errors.LockNotAvailable)
        with suppress(*refusals), self._database.transaction():
            self._execute(f"DROP TABLE {_fitted(table).sql}")
            return True
        return False

    def commit(self) -> None:
        self._restore_views()
        self._database.commit()

    def _truncate(self, target: str) -> bool:
        """A change of type hides the old rows from older snapshots, which would find no rows.

        They do see frozen ones, and COPY freezes rows after a TRUNCATE. A foreign key forbids that.
        """
        if self._value("SELECT count(*) FROM pg_constraint WHERE confrelid = %s::regclass", target):
            return False
        self._execute(f"TRUNCATE ONLY {target}")
        return True

    def _restore_views(self) -> None:
        while self._dropped_views:
            views.restore(self._database, self._dropped_views.pop(0))

    def _alter(self, transfers: Sequence[Transfer]) -> None:
        """Drop, retype and add columns. The others keep their grants and indexes."""
        marked = {f"{schema}.{name}" for schema, name, _ in self._execute(_RECEIPTS)}
        changed: dict[str, list[str]] = {}
        statements = []
        for transfer in transfers:
            target, new = _fitted(transfer.table).sql, _columns_of(transfer)
            old: dict[str, str] = dict(self._execute(_COLUMNS, [target]).fetchall())
            changed[target] = [name for name in old if old[name] != new.get(name)]
            if new.keys() & changed[target]:
                self._retyped.add(transfer.table)
            steps = [
                f"ALTER {quote(name)} TYPE {new[name]} USING NULL"
                if name in new
                else f"DROP {quote(name)}"
                for name in changed[target]
            ]
            steps += [f"ADD {quote(name)} {kind}" for name, kind in new.items() if name not in old]
            steps += [] if transfer.name in marked else [f"ADD {_ADD_MARK}"]
            statements += [f"ALTER TABLE {target} {', '.join(steps)}"] if steps else []
        dropped = views.drop_readers(self._database, changed)
        for statement in statements:
            self._execute(statement)
        self._dropped_views = dropped

    def _copy(self, target: str, transfer: Transfer, rows: str, freezes: bool = False) -> int:
        from headrace.export.writers.postgres import binary  # It loads Arrow and NumPy.

        columns, writing = transfer.rows.columns, self._database.cursor()
        conversions = list(map(converted, columns))
        raw = list(filter(None, map(binary.in_binary, columns, conversions)))
        is_binary = len(raw) == len(columns)
        select = ", ".join(each.checked for each in raw) if is_binary else csv_line(conversions)
        names = ", ".join(map(quote, _columns_of(transfer)))
        options = f"FORMAT {'binary' if is_binary else 'csv'}, FREEZE {freezes}"
        with (
            explained(self._session, transfer, conversions),
            writing.copy(f"COPY {target} ({names}) FROM STDIN ({options})") as copy,
            self._session.cursor() as reading,
        ):
            batches = reading.sql(f"SELECT {select} FROM {subquery(rows)}").to_arrow_reader(
                BATCH_ROWS
            )
            lines = (binary.joined(batch.column(0)) for batch in batches)
            for block in binary.encoded(batches) if is_binary else lines:
                copy.write(block)
        return writing.rowcount

    def _finish(self, transfer: Transfer, new_rows: int | None = None) -> None:
        target = _fitted(transfer.table).sql
        receipt = replace(transfer.receipt, signature=self._signature(target, new_rows))
        comments: dict[str, str | None] = {}
        if transfer.has_new_descriptions:
            comments[f"TABLE {target}"] = transfer.description
            for column in transfer.rows.columns:
                comments[f"COLUMN {target}.{quote(column_name(column))}"] = column.doc
        comments[f"CONSTRAINT {_MARK} ON {target}"] = msgspec.json.encode(receipt).decode()
        self._execute(
            ";".join(
                f"COMMENT ON {subject} IS {sql.Literal(text).as_string(self._database)}"
                for subject, text in comments.items()
            )
        )

    def _signature(self, target: str, new_rows: int | None = None) -> str:
        """Each row holds the id of the transaction that wrote it, so any write changes their sum.

        `new_rows` is the size of a table that this transaction made, which needs no scan.
        """
        if new_rows is None:
            totals = f"SELECT count(*), coalesce(sum(xmin::text::bigint), 0) FROM {target}"
            [(rows, total)] = self._execute(totals)
        else:
            rows, total = new_rows, new_rows * (self._value("SELECT txid_current()") % 2**32)
        return digest(sorted(self._execute(_COLUMNS, [target])), rows, str(total))

    def _value(self, query: str, *arguments: object) -> Any:
        return self._execute(query, arguments).fetchall()[0][0]


def _fitted(table: TableName) -> TableName:
    """PostgreSQL would cut long names, and keeps those with `pg_` for its own schemas."""
    usable = f"_{table.namespace}" if table.namespace.startswith("pg_") else None
    return TableName(
        fitted(table.namespace, LONGEST_NAME, usable), fitted(table.name, LONGEST_NAME)
    )


def _columns_of(transfer: Transfer) -> dict[str, str]:
    columns = {column_name(column): converted(column).type for column in transfer.rows.columns}
    if len(columns) < len(transfer.rows.columns):
        raise ExportError(f"Two columns of {transfer.table} would have one name. Rename one.")
    return columns
