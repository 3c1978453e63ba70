"""What `information_schema` and its like say in a run: the lake's tables, and not the session's.

The session has only what has been read so far, all as views. So a second database holds an empty
copy of each table, and queries of the catalog are pointed at filtered views that show that one.
"""

from collections.abc import Iterator

from headrace.core.names import TableName, fold, literal, quote
from headrace.core.sql_text import Edit
from headrace.core.statements import mentions
from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.runner.live.tables import LiveTables

COPIES, LISTINGS = "__lake", "__catalog"
_FUNCTIONS = ("duckdb_tables", "duckdb_views", "duckdb_columns", "duckdb_schemas")
_DATABASE_COLUMNS = ("table_catalog", "catalog_name", "database_name", "constraint_catalog")


class InformationSchema:
    def __init__(self, session: Session, tables: LiveTables, database: str) -> None:
        self._session, self._tables, self._database = session, tables, database
        #: Schemas that exist though they may hold no table.
        self.schemas: set[str] = set()
        self._copies: dict[TableName, tuple[str, str]] = {}
        self._is_attached = False

    def edits(self, sql: str, attached: set[str]) -> Iterator[Edit]:
        """Those that point SQL at the lake's listings. `attached` are the user's databases."""
        is_current = False
        for parts, start, end, _ in mentions(sql):
            if parts[-2:-1] == ("information_schema",) or (
                parts[0] in _FUNCTIONS and not parts[1:]
            ):
                if not is_current:
                    self.refresh()
                    is_current = True
                yield start, end, self._listing(parts[-1], attached)

    def refresh(self) -> None:
        session, tables = self._session, self._tables
        if not self._is_attached:
            session.attach(COPIES)
            session.attach(LISTINGS)
            self._is_attached = True
        wanted = {name: self._copy(name) for name in tables.listing()}
        for schema in {*self.schemas, *(name.namespace for name in wanted)}:
            session.ensure_schema(COPIES, schema)
        outdated = (n for n, copy in self._copies.items() if wanted.get(n) != copy)
        script = [f"DROP {self._copies[name][0]} {COPIES}.{name.sql}" for name in outdated]
        script += [
            f"CREATE {kind} {COPIES}.{name.sql} AS SELECT {columns} LIMIT 0"
            for name, (kind, columns) in wanted.items()
            if self._copies.get(name) != (kind, columns)
        ]
        if script:
            session.execute(";".join(script))
        self._copies = wanted

    def _copy(self, name: TableName) -> tuple[str, str]:
        version = self._tables.version(name)
        if is_view := self._tables.is_view(name):  # It may not bind until the run has rebuilt it.
            assert version
            columns = [(column.name, column.type) for column in version.columns]
        else:
            columns = self._tables.columns(name)
        select = ", ".join(f"NULL::{kind} AS {quote(column)}" for column, kind in columns)
        return "VIEW" if is_view else "TABLE", select

    def _listing(self, name: str, attached: set[str]) -> str:
        session, is_function = self._session, name in _FUNCTIONS
        source = f"system.main.{name}()" if is_function else f"information_schema.{quote(name)}"
        names = [column.name for column in session.describe(f"FROM {source}").columns]
        if not (column := next((each for each in _DATABASE_COLUMNS if each in names), None)):
            raise QueryError(f"Headrace has no information_schema.{name}.")
        shown = ", ".join(map(literal, map(fold, (COPIES, "temp", *attached))))
        renamed = f"if({column} = '{COPIES}', {literal(self._database)}, {column})"
        query = f"SELECT * REPLACE ({renamed} AS {column}) FROM {source} "
        query += f"WHERE lower({column}) IN ({shown})"
        target = f"{LISTINGS}.main.{quote(name)}"
        session.execute(f"CREATE OR REPLACE VIEW {target} AS {query}")
        if is_function:
            session.execute(f"CREATE OR REPLACE MACRO {target}() AS TABLE {query}")
        return target
