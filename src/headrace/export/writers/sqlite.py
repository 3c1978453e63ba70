"""A SQLite file, changed in one transaction. A new one is in WAL mode, so readers never wait."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from headrace.core.errors import ExportError
from headrace.core.names import TableName, fold, literal, quote
from headrace.engine import types
from headrace.export.deletes import best_key, matching_rows
from headrace.export.staging import put_file, staging
from headrace.export.values import Conversion, as_double, as_text, explained, fetched, fits_double
from headrace.export.writer import ExportContext, Receipt, Transfer, Writer, breaks_view, not_ours
from headrace.increments.changes import RowChange
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.schema import Column

_RECEIPTS = "_headrace_exports"
_REMOVED = "temp._headrace_removed"
#: A trigger for each of these voids a table's receipt when someone else writes to it.
_WRITES = ("insert", "update", "delete")
_SECONDS_TO_WAIT = 30
#: SQLite stores these as text. The declared type tells a BI tool what the text means.
_DECLARED = {"DATE": "DATE", "TIME": "TIME", **dict.fromkeys(types.TIMESTAMPS, "TIMESTAMP")}
_CAST_IT = "Cast the column to VARCHAR, or to DOUBLE if it may be rounded."


@contextmanager
def opened(context: ExportContext) -> Iterator[Writer]:
    path = Path(str(context.destination))
    with staging(path) as scratch:
        try:
            file = path if _is_usable(path, context.replace) else scratch / "draft.sqlite"
            with closing(sqlite3.connect(file, _SECONDS_TO_WAIT, isolation_level=None)) as database:
                database.execute("BEGIN IMMEDIATE")
                yield SqliteWriter(context, database, file)
        except sqlite3.Error as error:
            is_busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            advice = " Close the program that uses it, and export again." if is_busy else ""
            raise ExportError(f"Cannot export to {path}: {error}.{advice}") from error


def _is_usable(path: Path, may_replace: bool) -> bool:
    """Whether there is a database to change in place. Otherwise a new file takes the name."""
    if not path.exists():
        return False
    try:
        with closing(sqlite3.connect(path, _SECONDS_TO_WAIT)) as database:
            if database.execute("PRAGMA page_count").fetchall() == [(0,)]:
                database.execute("PRAGMA journal_mode = WAL")  # A dashboard made it, by opening it.
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
            raise
        if not may_replace:
            raise not_ours(f"{path}, which is not a SQLite database,") from error
        return False
    return True


class SqliteWriter(Writer):
    takes_changes = True

    def __init__(self, context: ExportContext, database: sqlite3.Connection, file: Path) -> None:
        self._context, self._session = context, context.session
        self._database, self._execute, self._file = database, database.execute, file
        self._execute(f"CREATE TABLE IF NOT EXISTS {_RECEIPTS} (name PRIMARY KEY, receipt, intact)")
        views = self._execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall()
        self._working_views = [view for (view,) in views if not self._fault_of(view)]

    def name_of(self, table: TableName) -> str:
        name = fold(self._context.short_name(table))
        return f".{name}" if name.startswith(("sqlite_", "_headrace_")) else name  # Reserved.

    def receipts(self) -> dict[str, Receipt]:
        stored = self._execute(f"SELECT name, receipt FROM {_RECEIPTS}").fetchall()
        # Triggers go with their table, so one that was made anew under the name has none.
        return {
            name: msgspec.json.decode(text, type=Receipt)
            for name, text in stored
            if any(map(_is_own, self._definitions(name)))
        }

    def exists(self, table: TableName) -> bool:
        name = self.name_of(table)
        found = "SELECT type FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type <> 'trigger'"
        for (kind,) in self._execute(found, [name]).fetchall():
            if kind != "table":
                raise ExportError(f"The {kind} {name} in {self._file} has the name of {table}.")
            return True
        return False

    def is_intact(self, receipt: Receipt) -> bool:
        name = self.name_of(receipt.table)
        [(intact,)] = self._execute(f"SELECT intact FROM {_RECEIPTS} WHERE name = ?", [name])
        return bool(intact) and self._signature(name) == receipt.signature

    def replace(self, transfer: Transfer) -> int:
        name, columns = quote(transfer.name), transfer.rows.columns
        others = [
            sql
            for key, sql in self._definitions(transfer.name).items()
            if key != transfer.name and not _is_own(key)
        ]
        definitions = (f"{quote(c.name)} {_converted(c).type}{_comment(c.doc)}" for c in columns)
        body = ",\n  ".join(definitions)
        self._check_quoted_columns(transfer)
        self._execute(f"DROP TABLE IF EXISTS {name}")
        self._execute(f"CREATE TABLE {name} ({_comment(transfer.description)}\n  {body}\n)")
        count = self._insert(name, transfer, transfer.rows.sql)
        for sql in others:  # Indexes and triggers.
            self._execute(sql)
        self._finish(transfer)
        return count

    def patch(self, transfer: Transfer, change: RowChange) -> bool:
        name, columns = quote(transfer.name), transfer.rows.columns
        if transfer.has_new_descriptions or any(fold(c.name) == "_rowid_" for c in columns):
            return False
        if change.removed.count:
            names = [quote(column.name) for column in columns]
            self._execute(f"CREATE TABLE {_REMOVED} AS SELECT * FROM main.{name} WHERE 0")
            self._insert(_REMOVED, transfer, change.removed.sql)
            key = best_key(self._session, change.removed, columns)
            found = matching_rows(
                name, _REMOVED, "_rowid_", names, None if key is None else names[key]
            )
            deleted = self._execute(f"DELETE FROM {name} WHERE _rowid_ IN ({found})").rowcount
            self._execute(f"DROP TABLE {_REMOVED}")
            if deleted != change.removed.count:
                return False
        self._insert(name, transfer, change.added.sql)
        self._finish(transfer)
        return True

    def drop(self, table: TableName) -> bool:
        name = self.name_of(table)
        self._execute("SAVEPOINT dropping")
        self._execute(f"DROP TABLE {quote(name)}")
        self._execute(f"DELETE FROM {_RECEIPTS} WHERE name = ?", [name])
        if is_read := any(map(self._fault_of, self._working_views)):
            self._execute("ROLLBACK TO dropping")
        return not is_read

    def commit(self) -> None:
        for view in self._working_views:
            if fault := self._fault_of(view):
                raise breaks_view(view, fault)
        self._execute("COMMIT")
        if self._file != (path := Path(str(self._context.destination))):
            self._execute("PRAGMA journal_mode = WAL").fetchall()
            self._database.close()
            for suffix in ("-wal", "-shm", "-journal"):  # Those of a file that was deleted.
                path.with_name(path.name + suffix).unlink(missing_ok=True)
            put_file(self._file, path)

    def _check_quoted_columns(self, transfer: Transfer) -> None:
        """A view would go on without a column that it quotes, as SQLite takes that for text."""
        kept = {fold(column.name) for column in transfer.rows.columns}
        read: set[str] = set()

        def note(action: int, table: str | None, column: str | None, *_: object) -> int:
            if action == sqlite3.SQLITE_READ and column and fold(table or "") == transfer.name:
                read.add(fold(column))
            return sqlite3.SQLITE_OK

        for view in self._working_views:
            read.clear()
            self._database.set_authorizer(note)
            self._fault_of(view)
            self._database.set_authorizer(None)
            for column in read - kept:
                if quote(column) in fold(self._definitions(view)[fold(view)]):
                    raise breaks_view(view, f"no such column: {column}")

    def _insert(self, target: str, transfer: Transfer, rows: str) -> int:
        conversions, count = list(map(_converted, transfer.rows.columns)), 0
        insert = f"INSERT INTO {target} VALUES ({', '.join('?' * len(conversions))})"
        with explained(self._session, transfer, conversions):
            for batch in fetched(self._session, [each.checked for each in conversions], rows):
                self._database.executemany(insert, batch)
                count += len(batch)
        return count

    def _finish(self, transfer: Transfer) -> None:
        name = transfer.name
        void = f"UPDATE {_RECEIPTS} SET intact = 0 WHERE intact AND name = {literal(name)}"
        for write in _WRITES:
            trigger = quote(f"_headrace_{write}_{name}")
            self._execute(
                f"CREATE TRIGGER IF NOT EXISTS {trigger} AFTER {write} ON {quote(name)} "
                f"BEGIN {void}; END"
            )
        receipt = msgspec.json.encode(replace(transfer.receipt, signature=self._signature(name)))
        self._execute(f"REPLACE INTO {_RECEIPTS} VALUES (?, ?, 1)", [name, receipt.decode()])

    def _definitions(self, table: str) -> dict[str, str]:
        """The statements that made a table, its indexes and its triggers, by their names."""
        found = self._execute(
            "SELECT name, sql FROM sqlite_master "
            "WHERE tbl_name = ? COLLATE NOCASE AND sql NOT NULL",
            [table],
        )
        return {fold(name): sql for name, sql in found}

    def _signature(self, table: str) -> str:
        definitions = self._definitions(table)
        return digest({k: sql for k, sql in definitions.items() if k == table or _is_own(k)})

    def _fault_of(self, view: str) -> str | None:
        try:
            self._execute(f"SELECT * FROM {quote(view)} LIMIT 0").fetchall()
        except sqlite3.OperationalError as error:
            return str(error)
        return None


def _is_own(name: str) -> bool:
    return name.startswith("_headrace_")


def _comment(text: str | None) -> str:
    """SQLite has no COMMENT statement, but it keeps the comments within CREATE TABLE."""
    return f" /* {text.replace('*/', '* /')} */" if text else ""


def _converted(column: Column) -> Conversion:
    name, of = quote(column.name), types.parse(column.type)
    if of.kind in ("BOOLEAN", "BLOB"):
        return Conversion(of.kind, name)
    if of.kind in types.INTEGERS or (of.kind == "DECIMAL" and not of.scale):
        unfit = f"{name} IS NOT NULL AND TRY_CAST({name} AS BIGINT) IS NULL"
        return Conversion("INTEGER", f"{name}::BIGINT", unfit, f"SQLite keeps 64 bits. {_CAST_IT}")
    if of.kind == "DECIMAL":
        advice = f"SQLite keeps {types.DIGITS_OF_A_DOUBLE} digits. {_CAST_IT}"
        return Conversion("REAL", as_double(name, of), f"NOT {fits_double(name, of)}", advice)
    if of.kind in types.FLOATS:
        advice = "SQLite has no NaN. Make it NULL, or cast the column to VARCHAR."
        return Conversion("REAL", as_double(name, of), f"isnan({name})", advice)
    declared = "TIMESTAMP" if of.kind in types.INSTANTS else _DECLARED.get(of.kind, "TEXT")
    return Conversion(declared, as_text(column))
