"""Reading the lake with SQL."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from headrace.client.tables import no_such_table
from headrace.client.workspace import PathLike, Workspace
from headrace.graph.errors import HeadraceError, LakeError
from headrace.graph.names import RESERVED_NAMESPACES, TableName, fold
from headrace.graph.results import Preview
from headrace.graph.sqltext import masked
from headrace.lake.refs import MAIN, resolve
from headrace.lake.snapshot import Snapshot
from headrace.project.config import Config

if TYPE_CHECKING:
    import pyarrow

    from headrace.engine.connection import Rows
    from headrace.engine.session import Session
    from headrace.tables.exports import Format


T = TypeVar("T")


class Queries(Workspace):
    def query(self, sql: str, *, ref: str = MAIN) -> "pyarrow.Table":
        """Run one SELECT on one commit: a branch, `@hash`, `branch~N` or `run:ID`."""
        from headrace.engine.arrow import stream

        def read(session: "Session", rows: "Rows") -> "pyarrow.Table":
            with stream(session, rows) as reader:
                return reader.read_all()

        return self._read(sql, ref, read)

    def query_to_text(self, sql: str, *, ref: str = MAIN, limit: int | None = None) -> Preview:
        """The result with each value as DuckDB writes it."""
        from headrace.tables.previews import preview

        return self._read(sql, ref, partial(preview, limit=limit))

    def query_to_file(self, sql: str, path: PathLike, *, format: "Format", ref: str = MAIN) -> int:
        """Write the result as CSV, JSON or Parquet, and return its number of rows."""
        from headrace.tables.exports import export

        return self._read(sql, ref, partial(export, path=Path(path).absolute(), format=format))

    def _read(self, sql: str, ref: str, consume: "Callable[[Session, Rows], T]") -> T:
        from headrace.engine.session import Session
        from headrace.workers.pool import WorkerPool
        from headrace.workers.udfs import UdfCaller

        config = self._config()
        with self._lake(config) as lake:
            if not lake and ref != MAIN:
                raise self._no_lake(config)
            snapshot = resolve(lake.store, ref) if lake else None
            tables = snapshot.get if snapshot else lambda _: None
            with (
                WorkerPool(config.timezone) as pool,
                Session(
                    lake,
                    tables,
                    config.root,
                    config.timezone,
                    python=UdfCaller(pool, config.root, self._notify),
                ) as session,
            ):
                return session.interruptibly(
                    lambda: consume(session, self._rows(session, config, snapshot, sql, ref))
                )

    def _rows(
        self, session: "Session", config: Config, snapshot: Snapshot | None, sql: str, ref: str
    ) -> "Rows":
        from headrace.engine.analysis import analyze

        if written := re.search(r"\b__(ref|source|seed|udf|table_fn)\s*\(", masked(sql)):
            raise LakeError(
                f"__{written[1]} is for a project's files. Use the plain name: FROM orders"
            )
        analysis = analyze(session, sql, config.namespace, snapshot.entry if snapshot else None)
        own = [name for name in analysis.reads if not _is_duckdbs(name)]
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
        return session.settled(text) if analysis.dynamic else session.describe(text)


def _is_duckdbs(name: TableName) -> bool:
    """Whether it is one of the tables in which DuckDB describes itself."""
    return fold(name.namespace) in RESERVED_NAMESPACES or fold(name.name).startswith("duckdb_")
