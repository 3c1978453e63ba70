"""Reading the lake with SQL."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace.client.tables import no_such_table
from headrace.client.workspace import PathLike, Workspace
from headrace.graph.errors import HeadraceError
from headrace.graph.names import RESERVED_NAMESPACES, TableName, fold
from headrace.graph.results import Preview
from headrace.lake.refs import MAIN, resolve

if TYPE_CHECKING:
    import pyarrow

    from headrace.engine.connection import Rows
    from headrace.engine.session import Session
    from headrace.tables.exports import Format


class Queries(Workspace):
    def query(self, sql: str, *, ref: str = MAIN) -> "pyarrow.Table":
        """Run one SELECT on one commit: a branch, `@hash`, `branch~N` or `run:ID`."""
        from headrace.engine.arrow import stream

        with self._rows(sql, ref) as (session, rows), stream(session, rows) as reader:
            return reader.read_all()

    def query_to_text(self, sql: str, *, ref: str = MAIN, limit: int | None = None) -> Preview:
        """The result with each value as DuckDB writes it."""
        from headrace.tables.previews import preview

        with self._rows(sql, ref) as (session, rows):
            return preview(session, rows, limit)

    def query_to_file(self, sql: str, path: PathLike, *, format: "Format", ref: str = MAIN) -> int:
        """Write the result as CSV, JSON or Parquet, and return its number of rows."""
        from headrace.tables.exports import export

        with self._rows(sql, ref) as (session, rows):
            return export(session, rows, Path(path).absolute(), format)

    @contextmanager
    def _rows(self, sql: str, ref: str) -> Iterator[tuple["Session", "Rows"]]:
        from headrace.engine.analysis import analyze
        from headrace.engine.session import Session

        config = self._config()
        with self._lake(config) as lake:
            if not lake and ref != MAIN:
                raise self._no_lake(config)
            snapshot = lake and resolve(lake.store, ref)
            tables = snapshot.get if snapshot else lambda _: None
            with Session(lake, tables, config.root, config.timezone) as session:
                analysis = analyze(session, sql, config.namespace)
                own = [name for name in analysis.reads if not _is_duckdbs(name) or tables(name)]
                for name in own:
                    if not snapshot:
                        raise self._no_lake(config)
                    if not snapshot.entry(name):
                        raise no_such_table(name, snapshot, ref, config.namespace)
                if snapshot and (analysis.lists_tables or len(own) < len(analysis.reads)):
                    for entry in snapshot.entries():
                        with suppress(HeadraceError):  # A broken view does not hide the others.
                            session.mount(entry.name)
                # Files that the user names here count from the current folder first.
                text = session.open(replace(analysis.query, reads=tuple(own), files=()))
                yield session, session.settled(text) if analysis.dynamic else session.describe(text)


def _is_duckdbs(name: TableName) -> bool:
    """Whether it is one of the tables in which DuckDB describes itself."""
    return fold(name.namespace) in RESERVED_NAMESPACES or fold(name.name).startswith("duckdb_")
