"""A read session: any number of SELECTs, all on one commit."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Self, TypeVar

from msgspec.structs import replace

from headrace.core.errors import HeadraceError, LakeError
from headrace.core.names import RESERVED_NAMESPACES, TableName, fold
from headrace.core.sql_text import masked
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.lake.lake import Lake
from headrace.lake.versioning.refs import MAIN
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.virtual_names import NameResolver
from headrace.pipeline.lake_info import NamespaceLike, RefLike, name_of
from headrace.project.settings.config import Config
from headrace.sql.references import analyze
from headrace.workers.pool import WorkerPool
from headrace.workers.udfs import UdfCaller
from headrace.workspace.workspace import Workspace

if TYPE_CHECKING:
    import pyarrow

T = TypeVar("T")

_DUCKDBS = ("duckdb_", "sqlite_master", "sqlite_schema", "pg_tables", "pg_views", "pg_class")


class QuerySession:
    """Its commit stays fixed, whatever happens to the branch meanwhile.

    Each query has a DuckDB connection of its own, so one that fails or times out harms no other.
    """

    def __init__(
        self,
        workspace: Workspace,
        config: Config,
        lake: Lake | None,
        names: NameResolver | None,
        namespace: str,
    ) -> None:
        """Without a lake, queries can read only files. `namespace` is for names that have none."""
        self._workspace, self._config, self._lake = workspace, config, lake
        self._names, self._namespace = names, namespace
        self._pool = WorkerPool(config.timezone)  # For the Python functions that queries call.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.__exit__()

    def read(
        self,
        sql: str,
        consume: Callable[[Session, Rows], T],
        max_rows: int | None = None,
        timeout: float | None = None,
    ) -> T:
        """What `consume` makes of a query's rows. Ctrl-C stops it."""
        with self.connect() as session, session.time_limit(timeout):
            return session.interruptibly(
                lambda: consume(session, self._bind(session, sql, max_rows))
            )

    @contextmanager
    def stream(
        self, sql: str, max_rows: int | None = None, timeout: float | None = None
    ) -> "Iterator[pyarrow.RecordBatchReader]":
        """A query's rows a batch at a time, so that they may be larger than memory."""
        from headrace.engine.arrow import stream

        with (
            self.connect() as session,
            session.time_limit(timeout),
            stream(session, self._bind(session, sql, max_rows)) as reader,
        ):
            yield reader

    def connect(self) -> Session:
        """A DuckDB connection that sees the commit's tables. The caller closes it."""
        root, tables = self._config.root, self._names.get if self._names else lambda _: None
        python = UdfCaller(self._pool, root, self._workspace.notify)
        session = Session(self._lake, tables, root, self._config.timezone, python=python)
        return session.configured(self._config.duckdb).recycled()

    def _bind(self, session: Session, sql: str, max_rows: int | None) -> Rows:
        """Check the query and mount what it reads. This must be on the thread that runs it."""
        if re.search(r"[\ud800-\udfff]", sql):  # As Python reads an argument that is not UTF-8.
            raise LakeError("The query is not UTF-8. Check the terminal's encoding.")
        if written := re.search(r"\b__(ref|source|seed|udf|table_fn)\s*\(", masked(sql)):
            raise LakeError(
                f"__{written[1]} is for a project's files. Use the plain name: FROM orders"
            )
        names = self._names
        analysis = analyze(session, sql, self._namespace, names.get if names else None)
        own = [n for n in analysis.reads if not _is_duckdbs(n) or (names and names.get(n))]
        for name in own:
            if not names:
                raise self._workspace.no_lake(self._config)
            names.require(name, self._namespace)
        if names and (analysis.lists_tables or len(own) < len(analysis.reads)):
            _describe_lake(session, names.snapshot, fold(sql))
        # Paths in the query are relative to the current folder first, not to the project's.
        text = session.open(replace(analysis.query, reads=tuple(own), files=()))
        rows = session.materialize(text) if analysis.dynamic else session.describe(text)
        if max_rows is None:
            return rows
        return rows._replace(sql=f"FROM ({rows.sql}\n) LIMIT {int(max_rows)}")


@contextmanager
def open_session(
    workspace: Workspace, ref: RefLike = None, namespace: NamespaceLike = None
) -> Iterator[QuerySession]:
    """A session on the commit that a ref has now."""
    config = workspace.config()
    with workspace.lake(config) as lake:
        if not lake and ref not in (None, MAIN):
            raise workspace.no_lake(config)
        names = workspace.opened(config, lake).names(ref) if lake else None
        default = config.namespace if namespace is None else name_of(namespace)
        with QuerySession(workspace, config, lake, names, default) as session:
            yield session


def _describe_lake(session: Session, snapshot: Snapshot, sql: str) -> None:
    """List the lake's tables in DuckDB's catalog. Only those that the SQL may name are mounted."""
    from headrace.engine.mounting.information_schema import list_tables

    entries = snapshot.entries()
    tables = snapshot.versions(entry for entry in entries if not entry.name.is_function)
    list_tables(session, snapshot.namespaces.values(), tables)
    lists_functions = "duckdb_functions" in sql or "pg_proc" in sql
    for name in (entry.name for entry in entries):
        if lists_functions if name.is_function else fold(name.name) in sql:
            with suppress(HeadraceError):  # A broken view does not hide the others.
                session.mount(name)


def _is_duckdbs(name: TableName) -> bool:
    """Whether it is one of the tables in which DuckDB describes itself."""
    return fold(name.namespace) in RESERVED_NAMESPACES or fold(name.name).startswith(_DUCKDBS)
