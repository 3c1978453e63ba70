"""A read session: any number of SELECTs, all on one commit."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Self, TypeVar

from msgspec.structs import replace

from headrace.core.errors import HeadraceError, LakeError
from headrace.core.names import RESERVED_NAMESPACES, TableName, fold, literal
from headrace.core.sql_text import masked
from headrace.engine.rows import Rows
from headrace.engine.session import Relation, Session
from headrace.lake.format.objects import ArrowTable, TableVersion
from headrace.lake.lake import Lake
from headrace.lake.versioning.ref_names import MAIN
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.virtual_names import NameResolver
from headrace.pipeline.lake_info import NamespaceLike, RefLike, name_of
from headrace.pipeline.nodes import Node
from headrace.project.settings.config import Config
from headrace.sql.references import Analysis, analyze
from headrace.workers.pool import WorkerPool
from headrace.workers.udfs import UdfCaller
from headrace.workspace.workspace import Workspace

if TYPE_CHECKING:
    import pyarrow

T = TypeVar("T")

_DUCKDBS = ("duckdb_", "sqlite_master", "sqlite_schema", "pg_tables", "pg_views", "pg_class")
_EXPLAIN = re.compile(r"\s*explain\b\s*(?:analy[sz]e\b|\(\s*(?:analyze|format)\b[^();]*\))?", re.I)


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
        self._workspace, self.config, self.lake = workspace, config, lake
        self._names, self.namespace = names, namespace
        self.snapshot = names.snapshot if names else None
        #: The project's sources and ephemeral models that queries can read: SQL, or computed rows.
        self.unstored: dict[TableName, Node | TableVersion | ArrowTable] = {}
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

    def has(self, name: TableName) -> bool:
        return name in self.unstored or bool(self._names and self._names.get(name))

    def reads(self, sql: str) -> list[TableName]:
        """The tables that a query names."""
        with self.connect() as session:
            return list(self._analyzed(session, sql)[1].reads)

    def connect(self, pool: WorkerPool | None = None) -> Session:
        """A DuckDB connection that sees the commit's tables. The caller closes it."""
        config = self.config

        def relation(name: TableName) -> Relation | None:
            if isinstance(found := self.unstored.get(name), Node):
                from headrace.query.samples import as_view

                return as_view(session, found)
            return found or (self._names.get(name) if self._names else None)

        python = UdfCaller(pool or self._pool, config.root, self._workspace.notify)
        session = Session(self.lake, relation, config.root, config.timezone, python=python)
        return session.configured(config.duckdb).recycled()

    def _analyzed(self, session: Session, sql: str) -> tuple[str, Analysis]:
        """The EXPLAIN before a query, if any, and what the query reads."""
        if re.search(r"[\ud800-\udfff]", sql):  # As Python reads an argument that is not UTF-8.
            raise LakeError("The query is not UTF-8. Check the terminal's encoding.")
        code = masked(sql)
        if written := re.search(r"\b__(ref|source|seed|udf|table_fn)\s*\(", code):
            raise LakeError(
                f"__{written[1]} is for a project's files. Use the plain name: FROM orders"
            )
        start = explain.end() if (explain := _EXPLAIN.match(code)) else 0
        is_function = self._names.get if self._names else None
        return sql[:start], analyze(session, sql[start:], self.namespace, is_function)

    def _bind(self, session: Session, sql: str, max_rows: int | None) -> Rows:
        """Check the query and mount what it reads. This must be on the thread that runs it."""
        names, (explain, analysis) = self._names, self._analyzed(session, sql)
        own = [n for n in analysis.reads if not _is_duckdbs(n) or (names and names.get(n))]
        for name in (each for each in own if each not in self.unstored):
            if not names:
                raise self._workspace.no_lake(self.config)
            names.require(name, self.namespace)
        if names and (analysis.lists_tables or len(own) < len(analysis.reads)):
            _describe_lake(session, names.snapshot, fold(sql))
        # Paths in the query are relative to the current folder first, not to the project's.
        text = session.open(replace(analysis.query, reads=tuple(own), files=()))
        if explain:
            plans = (
                f"({literal(k)}, {literal(v)})" for k, v in session.execute(f"{explain} {text}")
            )
            return session.describe(
                f"FROM (VALUES {', '.join(plans)}) t(explain_key, explain_value)"
            )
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
