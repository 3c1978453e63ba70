"""Reading the lake with SQL."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack

from msgspec.structs import replace

from headrace.client.compatible import Service, refuse_others
from headrace.client.streams import begun
from headrace.client.values import NamespaceLike, RefLike, TableLike, name_of
from headrace.client.workspace import PathLike, Workspace
from headrace.core.errors import HeadraceError, LakeError
from headrace.core.names import RESERVED_NAMESPACES, TableName, fold, quote
from headrace.core.results import Preview
from headrace.core.sql_text import masked
from headrace.lake.lake import Lake
from headrace.lake.versioning.refs import MAIN
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.virtual_names import Meanings
from headrace.project.settings.config import Config

if TYPE_CHECKING:
    import pyarrow

    from headrace.engine.rows import Rows
    from headrace.engine.session import Session
    from headrace.export.files import Format

T = TypeVar("T")


class QueryOptions(Service, total=False):
    #: A branch, a tag, `@hash`, `branch~N` or `run:ID`. By default, the current branch.
    ref: RefLike
    #: What bare names mean.
    namespace: NamespaceLike
    max_rows: int | None
    #: In seconds.
    client_timeout: float | None
    #: No query's result is ever cached, so both values are met.
    cache: Literal["on", "off"] | None


_DUCKDBS = ("duckdb_", "sqlite_master", "sqlite_schema", "pg_tables", "pg_views", "pg_class")
_OWN = QueryOptions.__annotations__.keys() - Service.__annotations__.keys()


class Queries(Workspace):
    def query(self, query: str, **options: Unpack[QueryOptions]) -> "pyarrow.Table":
        """Run one SELECT on one commit. `marts__dev.orders` is `marts.orders` on branch `dev`."""
        from headrace.engine.arrow import stream

        def read(session: "Session", rows: "Rows") -> "pyarrow.Table":
            with stream(session, rows) as reader:
                return reader.read_all()

        return self._read(query, options, read)

    def scan(
        self,
        table: TableLike,
        *,
        columns: Sequence[str] | None = None,
        filters: str | None = None,
        limit: int | None = None,
        **options: Unpack[QueryOptions],
    ) -> "pyarrow.Table":
        """Some columns of a table, in the rows for which the SQL predicate `filters` holds."""
        with self._reading(options.get("namespace")) as visit:
            sql = f"FROM {visit.table(table).sql}" + (f" WHERE ({filters}\n)" if filters else "")
        select = ", ".join(map(quote, [columns] if isinstance(columns, str) else columns or ()))
        if limit is not None:
            options["max_rows"] = limit
        return self.query(f"SELECT {select or '*'} {sql}", **options)

    def query_to_batches(
        self, query: str, **options: Unpack[QueryOptions]
    ) -> "Iterator[pyarrow.RecordBatch]":
        """The result a piece at a time, so that it may be larger than memory."""
        from headrace.engine.arrow import stream

        def read() -> "Generator[pyarrow.RecordBatch | None, None, None]":
            with self._opened(query, options) as (session, rows), stream(session, rows()) as reader:
                yield None
                yield from reader

        return begun(read())

    def query_to_generator(
        self, query: str, **options: Unpack[QueryOptions]
    ) -> Iterator[dict[str, Any]]:
        """The result a row at a time."""
        batches = self.query_to_batches(query, **options)
        return (row for batch in batches for row in batch.to_pylist())

    def query_to_text(
        self, query: str, *, limit: int | None = None, **options: Unpack[QueryOptions]
    ) -> Preview:
        """The result with each value as DuckDB writes it."""
        from headrace.engine.previews import preview

        return self._read(query, options, partial(preview, limit=limit))

    def query_to_file(
        self, path: PathLike, query: str, *, format: "Format", **options: Unpack[QueryOptions]
    ) -> int:
        """Write the result as `csv`, `json`, `jsonl` or `parquet`, and count its rows."""
        from headrace.export.files import export

        if format not in ("csv", "json", "jsonl", "parquet"):
            raise LakeError(f'"{format}" is not a format. Use csv, json, jsonl or parquet.')
        return self._read(
            query, options, partial(export, path=Path(path).absolute(), format=format)
        )

    def query_to_csv_file(
        self, path: PathLike, query: str, **options: Unpack[QueryOptions]
    ) -> Path:
        self.query_to_file(path, query, format="csv", **options)
        return Path(path)

    def query_to_json_file(
        self,
        path: PathLike,
        query: str,
        *,
        file_format: Literal["json", "jsonl"] = "json",
        **options: Unpack[QueryOptions],
    ) -> Path:
        self.query_to_file(path, query, format=file_format, **options)
        return Path(path)

    def query_to_parquet_file(
        self, path: PathLike, query: str, **options: Unpack[QueryOptions]
    ) -> Path:
        self.query_to_file(path, query, format="parquet", **options)
        return Path(path)

    def _read(self, sql: str, options: QueryOptions, consume: "Callable[[Session, Rows], T]") -> T:
        with self._opened(sql, options) as (session, rows):
            return session.interruptibly(lambda: consume(session, rows()))

    @contextmanager
    def _opened(
        self, sql: str, options: QueryOptions
    ) -> "Iterator[tuple[Session, Callable[[], Rows]]]":
        """A session, and what binds the query on the thread that is to run it."""
        refuse_others(options, _OWN)
        if re.search(r"[\ud800-\udfff]", sql):  # As Python reads an argument that is not UTF-8.
            raise LakeError("The query is not UTF-8. Check the terminal's encoding.")
        config, ref, given = self._config(), options.get("ref"), options.get("namespace")
        namespace = config.namespace if given is None else name_of(given)
        with self._lake(config) as lake:
            if not lake and ref not in (None, MAIN):
                raise self._no_lake(config)
            visit = lake and self._visit(config, lake)
            meanings = Meanings(visit.snapshot(ref), visit.ref(ref)) if visit else None
            with (
                self._session(config, lake, meanings) as session,
                session.time_limit(options.get("client_timeout")),
            ):
                yield (
                    session,
                    lambda: _limited(
                        self._rows(session, config, meanings, sql, namespace),
                        options.get("max_rows"),
                    ),
                )

    @contextmanager
    def _session(
        self, config: Config, lake: Lake | None, meanings: Meanings | None
    ) -> "Iterator[Session]":
        from headrace.engine.session import Session
        from headrace.workers.pool import WorkerPool
        from headrace.workers.udfs import UdfCaller

        tables = meanings.get if meanings else lambda _: None
        with WorkerPool(config.timezone) as pool:
            python = UdfCaller(pool, config.root, self._notify)
            with Session(
                lake, tables, config.root, config.timezone, python=python
            ).recycled() as session:
                yield session

    def _rows(
        self,
        session: "Session",
        config: Config,
        meanings: Meanings | None,
        sql: str,
        namespace: str,
    ) -> "Rows":
        from headrace.sql.references import analyze

        if written := re.search(r"\b__(ref|source|seed|udf|table_fn)\s*\(", masked(sql)):
            raise LakeError(
                f"__{written[1]} is for a project's files. Use the plain name: FROM orders"
            )
        analysis = analyze(session, sql, namespace, meanings.get if meanings else None)
        own = [
            name
            for name in analysis.reads
            if not _is_duckdbs(name) or (meanings and meanings.get(name))
        ]
        for name in own:
            if not meanings:
                raise self._no_lake(config)
            meanings.require(name, namespace)
        if meanings and (analysis.lists_tables or len(own) < len(analysis.reads)):
            _describe_lake(session, meanings.snapshot, fold(sql))
        # Files that the user names here count from the current folder first.
        text = session.open(replace(analysis.query, reads=tuple(own), files=()))
        return session.settled(text) if analysis.dynamic else session.describe(text)


def _describe_lake(session: "Session", snapshot: Snapshot, sql: str) -> None:
    """Only functions, and the tables that a call such as `pragma_show` may name, are mounted."""
    from headrace.engine.information_schema import list_tables

    entries = snapshot.entries()
    tables = snapshot.versions(entry for entry in entries if not entry.name.is_function)
    list_tables(session, snapshot.namespaces.values(), tables)
    lists_functions = "duckdb_functions" in sql or "pg_proc" in sql
    for name in (entry.name for entry in entries):
        if lists_functions if name.is_function else fold(name.name) in sql:
            with suppress(HeadraceError):  # A broken view does not hide the others.
                session.mount(name)


def _limited(rows: "Rows", limit: int | None) -> "Rows":
    return rows if limit is None else rows._replace(sql=f"FROM ({rows.sql}\n) LIMIT {int(limit)}")


def _is_duckdbs(name: TableName) -> bool:
    """Whether it is one of the tables in which DuckDB describes itself."""
    return fold(name.namespace) in RESERVED_NAMESPACES or fold(name.name).startswith(_DUCKDBS)
