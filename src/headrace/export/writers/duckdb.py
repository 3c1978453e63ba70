"""A DuckDB file. A copy is changed and then renamed, as a program that reads the file locks it."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import msgspec
from msgspec.structs import replace

from headrace.cache.stamps import Stamp, stamp
from headrace.core.errors import Cancelled, ExportError, HeadraceError
from headrace.core.names import TableName, fold, literal, quote
from headrace.engine import types
from headrace.engine.errors import QueryError
from headrace.engine.rows import subquery
from headrace.engine.session import Session
from headrace.export.deletes import best_key, matching_rows
from headrace.export.staging import put_file, staging
from headrace.export.writer import ExportContext, Receipt, Transfer, Writer, breaks_view, not_ours
from headrace.increments.changes import RowChange, identity
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.schema import Column

_FILE = "__export"
_RECEIPTS = f"{_FILE}._headrace.exports"
#: This constraint marks the tables that Headrace made. One made anew under the name lacks it.
_MARK = "made by Headrace"
#: So that the older DuckDB in a dashboard can read a new file.
_STORAGE_VERSION = "v1.0.0"
_MAGIC_OFFSET, _MAGIC = 8, b"DUCK"


@contextmanager
def opened(context: ExportContext) -> Iterator[Writer]:
    path, session = Path(str(context.destination)), context.session
    with staging(path) as scratch:
        draft = scratch / "draft.duckdb"
        _refuse_writer(session, path)
        is_copy = _is_database(path)
        if not is_copy and path.exists() and path.stat().st_size and not context.replace:
            raise not_ours(f"{path}, which is not a DuckDB database,")
        if is_copy and _log_of(path).exists():  # A writer has crashed.
            session.alter(f"{_attach(path)}; CHECKPOINT {_FILE}; DETACH {_FILE}")
        before = _stamps(path)
        if is_copy:
            shutil.copyfile(path, draft)
        options = "" if is_copy else f", STORAGE_VERSION '{_STORAGE_VERSION}'"
        # A draft needs no log, which would be synced after every statement.
        session.alter(_attach(draft, f"{options}, RECOVERY_MODE no_wal_writes"))
        yield DuckdbWriter(context, path, draft, before)


class DuckdbWriter(Writer):
    takes_changes = True

    def __init__(
        self, context: ExportContext, path: Path, draft: Path, before: list[Stamp | None]
    ) -> None:
        self._session = session = context.session
        self._path, self._draft, self._before = path, draft, before
        session.ensure_schema(_FILE, "_headrace")
        session.execute(f"CREATE TABLE IF NOT EXISTS {_RECEIPTS} (name VARCHAR, receipt VARCHAR)")
        self._tables = self._names("duckdb_tables()", "table_name")
        self._views = self._names("duckdb_views()", "view_name", "NOT internal")
        self._working_views = [view for view in self._views if not self._fault_of(view)]
        self._indexes = session.execute(
            f"SELECT schema_name, table_name, sql FROM duckdb_indexes() "
            f"WHERE database_name = '{_FILE}'"
        )

    def name_of(self, table: TableName) -> str:
        return table.key

    def receipts(self) -> dict[str, Receipt]:
        marked = self._names("duckdb_constraints()", "table_name", f"expression LIKE '%{_MARK}%'")
        stored = self._session.execute(f"SELECT receipt FROM {_RECEIPTS}")
        receipts = (msgspec.json.decode(text, type=Receipt) for (text,) in stored)
        return {each.table.key: each for each in receipts if each.table in marked}

    def exists(self, table: TableName) -> bool:
        if table in self._views:
            raise ExportError(f"{table} in {self._path} is a view. Drop it, or rename the table.")
        return table in self._tables

    def is_intact(self, receipt: Receipt) -> bool:
        return self._signature(receipt.table) == receipt.signature

    def replace(self, transfer: Transfer) -> int:
        session, table = self._session, transfer.table
        target = f"{_FILE}.{table.sql}"
        columns = ", ".join(f"{quote(c.name)} {_type_of(c)}" for c in transfer.rows.columns)
        session.ensure_schema(_FILE, table.namespace)
        session.execute(f"CREATE OR REPLACE TABLE {target} ({columns}, CHECK ('{_MARK}' <> ''))")
        [(count,)] = session.execute(f"INSERT INTO {target} FROM {subquery(transfer.rows.sql)}")
        self._finish(transfer, describes=True)
        for namespace, name, index in self._indexes:
            if TableName(namespace, name) == table:
                with session.using(_FILE, table.namespace):
                    session.execute(index)
        return int(count)

    def patch(self, transfer: Transfer, change: RowChange) -> bool:
        session, columns = self._session, transfer.rows.columns
        target, removed = f"{_FILE}.{transfer.table.sql}", change.removed
        if removed.count:
            if any(fold(c.name) == "rowid" or _type_of(c) != c.type for c in columns):
                return False
            key = best_key(session, removed, columns)
            found = matching_rows(
                target,
                subquery(removed.sql),
                "rowid",
                list(map(identity, columns)),
                None if key is None else quote(columns[key].name),
            )
            deleted = session.execute(f"DELETE FROM {target} WHERE rowid IN ({found})")
            if deleted != [(removed.count,)]:
                return False
        session.execute(f"INSERT INTO {target} FROM {subquery(change.added.sql)}")
        self._finish(transfer, transfer.has_new_descriptions)
        return True

    def drop(self, table: TableName) -> bool:
        session = self._session
        session.execute(f"BEGIN; DROP TABLE {_FILE}.{table.sql}")
        session.execute(f"DELETE FROM {_RECEIPTS} WHERE name = ?", table.key)
        is_read = any(map(self._fault_of, self._working_views))
        session.execute("ROLLBACK" if is_read else "COMMIT")
        return not is_read

    def commit(self) -> None:
        for view in self._working_views:
            if fault := self._fault_of(view):
                raise breaks_view(str(view), fault)
        self._session.execute(f"CHECKPOINT {_FILE}; DETACH {_FILE}")
        _refuse_writer(self._session, self._path)
        if _stamps(self._path) != self._before:
            raise _in_use(self._path)
        put_file(self._draft, self._path)

    def _finish(self, transfer: Transfer, describes: bool) -> None:
        session, table = self._session, transfer.table
        target = f"{_FILE}.{table.sql}"
        comments = {f"TABLE {target}": transfer.description} | {
            f"COLUMN {target}.{quote(column.name)}": column.doc for column in transfer.rows.columns
        }
        for subject, text in comments.items() if describes else ():
            if text or transfer.previous:
                session.execute(f"COMMENT ON {subject} IS {literal(text) if text else 'NULL'}")
        receipt = msgspec.json.encode(replace(transfer.receipt, signature=self._signature(table)))
        session.execute(f"DELETE FROM {_RECEIPTS} WHERE name = ?", table.key)
        session.execute(f"INSERT INTO {_RECEIPTS} VALUES (?, ?)", table.key, receipt.decode())

    def _signature(self, table: TableName) -> str:
        rows = f"FROM {_FILE}.{table.sql}"
        total = self._session.execute(f"SELECT count(*), sum(hash(*COLUMNS(*)))::VARCHAR {rows}")
        return digest(self._session.describe(rows).columns, total)

    def _names(self, listing: str, column: str, condition: str = "true") -> set[TableName]:
        found = self._session.execute(
            f"SELECT schema_name, {column} FROM {listing} "
            f"WHERE database_name = '{_FILE}' AND {condition}"
        )
        return {TableName(*row) for row in found}

    def _fault_of(self, view: TableName) -> str | None:
        try:
            self._session.describe(f"FROM {_FILE}.{view.sql}")
        except Cancelled:
            raise
        except HeadraceError as error:
            return str(error).partition("\n")[0].rstrip(".")
        return None


def _type_of(column: Column) -> str:
    """The older storage format has no tuples, so they become structs."""
    return types.in_parquet(column) if "TUPLE(" in column.type else column.type


def _is_database(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        file.seek(_MAGIC_OFFSET)
        return file.read(len(_MAGIC)) == _MAGIC


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")


def _stamps(path: Path) -> list[Stamp | None]:
    return [stamp(str(each)) for each in (path, _log_of(path))]


def _attach(path: Path, options: str = "") -> str:
    return f"ATTACH {literal(str(path))} AS {_FILE} (TYPE duckdb{options})"


def _refuse_writer(session: Session, path: Path) -> None:
    """Whoever has the file open for writing would go on writing to the old one."""
    # Only DuckDB knows of a connection in this process, whose lock goes if we close the file.
    try:
        session.alter(f"{_attach(path, ', READ_ONLY')}; DETACH {_FILE}")
    except QueryError as error:
        if isinstance(error.__cause__, duckdb.ResourceInUseException):
            raise _in_use(path) from None
    with suppress(FileNotFoundError), path.open("rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise _in_use(path) from None


def _in_use(path: Path) -> ExportError:
    return ExportError(
        f"{path} is open for writing elsewhere, and what is written there would be lost. Close it "
        "and export again. A dashboard should open it with access_mode=READ_ONLY."
    )
