"""A whole DuckDB database file, whose tables are copied as they are."""

from pathlib import Path

from headrace.core.errors import DataError, ProjectError
from headrace.core.names import TableName, checked_namespace
from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.ingest.readers.duckdb import attach
from headrace.lake.format.objects import TableVersion
from headrace.write import writes


class DuckDbFile:
    def __init__(self, session: Session, path: Path) -> None:
        self._session = session
        self._alias = attach(session, path, path.name)

    def tables(self) -> list[TableName]:
        return self._names("table")

    def views(self) -> list[TableName]:
        return self._names("view")

    def copy(self, table: TableName) -> TableVersion:
        """Raises a DataError if the lake cannot keep it exactly."""
        try:
            checked_namespace(table.namespace)
            rows = self._session.describe(f"FROM {self._alias}.{table.sql}")
            return writes.create(self._session, rows, table)
        except (ProjectError, QueryError) as error:
            raise DataError(str(error)) from error

    def _names(self, kind: str) -> list[TableName]:
        rows = self._session.execute(
            f"SELECT schema_name, {kind}_name FROM duckdb_{kind}s() "
            "WHERE database_name = ? AND NOT internal ORDER BY ALL",
            self._alias,
        )
        return [TableName(*row) for row in rows]
