"""Reading one table of a DuckDB database file."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from headrace.core.errors import DataError, did_you_mean, listed
from headrace.core.names import fold, literal, quote
from headrace.engine.errors import QueryError
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.ingest.duplicates import OverlapCheck
from headrace.ingest.files.user_file import UserFile
from headrace.ingest.progress import Meter
from headrace.ingest.reader import FileRows, FormatReader
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.schema import names_and_types
from headrace.write.keys import column_list

_attaching = threading.Lock()


class DuckDbReader(FormatReader):
    format, title, order = "duckdb", "DuckDB", 20
    suffixes = only_when_named = (".duckdb", ".ddb", ".db")
    options = ("from_table",)

    @cached_property
    def _tables(self) -> dict[Path, Rows]:
        return {}

    def open(self, file: UserFile) -> str:
        self._tables[file.path], content = _table_of(self.session, file, self.request.from_table)
        return content

    def check_overlap(self, file: UserFile, check: OverlapCheck) -> None:
        check.by_rows(file, self._tables[file.path])

    def read(
        self, files: Sequence[UserFile], known: Mapping[str, str], meter: Meter
    ) -> Iterator[FileRows]:
        for file in files:
            yield FileRows(self._tables[file.path], [file])
            meter.done([file])


READER = DuckDbReader


def attach(session: Session, path: Path, name: str) -> str:
    """Attach a file read-only, and give its alias. None can write to it until the session ends."""
    alias = f"__import{digest(str(path.resolve()))[:16]}"  # Sources can share a file.
    file = literal(str(path.absolute()))
    try:
        with _attaching:
            session.alter(f"ATTACH IF NOT EXISTS {file} AS {alias} (TYPE duckdb, READ_ONLY)")
    except QueryError as error:
        raise DataError(f"{name}: {_explained(str(error))}") from error
    return alias


def _table_of(session: Session, file: UserFile, wanted: str | None) -> tuple[Rows, str]:
    """The table's rows, and their digest."""
    alias = attach(session, file.path, file.name)
    try:
        tables = session.execute(
            "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = ? "
            "ORDER BY ALL",
            alias,
        )
        schema, table = _chosen(tables, wanted)
        rows = session.describe(f"FROM {alias}.{quote(schema)}.{quote(table)}")
        return rows, _digest(session, rows)
    except (DataError, QueryError) as error:
        raise DataError(f"{file.name}: {error}") from error


def _chosen(tables: list[tuple[str, ...]], wanted: str | None) -> tuple[str, ...]:
    names = [table if schema == "main" else f"{schema}.{table}" for schema, table in tables]
    if not tables:
        raise DataError("It has no table.")
    if wanted is None:
        if tables[1:]:
            raise DataError(f"It has several tables: {listed(names)}. Pass --from-table NAME.")
        return tables[0]
    for spellings in (names, [".".join(pair) for pair in tables], [table for _, table in tables]):
        found = [index for index, name in enumerate(spellings) if fold(name) == fold(wanted)]
        if found[1:]:
            raise DataError(f"--from-table: Name one of {listed(names[i] for i in found)}.")
        if found:
            return tables[found[0]]
    hint = did_you_mean(wanted, names, f"Its tables are {listed(names)}.")
    raise DataError(f'It has no table "{wanted}".{hint}')


def _digest(session: Session, rows: Rows) -> str:
    """A digest of the rows in any order. The file's bytes also change with its other tables."""
    row = f"row({column_list(rows.columns)})::VARCHAR"
    [sums] = session.execute(
        f"SELECT count(*), sum(h >> 64)::VARCHAR, sum(h & {2**64 - 1})::VARCHAR "
        f"FROM (SELECT (md5_number({row}) >> 2)::HUGEINT AS h {rows.sql})"
    )
    return digest(names_and_types(rows.columns), sums)


def _explained(message: str) -> str:
    if "Could not set lock" in message or "file handle conflict" in message:
        return "It is locked by a program that has it open. Close it there, and try again."
    if "not a valid DuckDB" in message:
        return "It is not a DuckDB database."
    return message
