"""Reading the lake with SQL."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack

from headrace.client.arguments import Values, as_request, begun, checked_limit, names_in
from headrace.client.base import ClientBase
from headrace.client.compatible import Service, refuse_others
from headrace.core.errors import LakeError
from headrace.core.names import quote
from headrace.core.results import Preview
from headrace.pipeline.differences import Difference
from headrace.pipeline.lake_info import NamespaceLike, Ref, RefLike, TableLike
from headrace.planner.overview import Overview
from headrace.query.diff import compare
from headrace.workspace.workspace import PathLike

if TYPE_CHECKING:
    import duckdb
    import pyarrow

    from headrace.engine.rows import Rows
    from headrace.engine.session import Session
    from headrace.export.files import Format
    from headrace.query.session import QuerySession
    from headrace.runner.preview.queries import ProjectInQuery

T = TypeVar("T")


class QueryOptions(Service, total=False):
    #: A branch, a tag, `@hash`, `branch~N` or `run:ID`. By default, the current branch.
    ref: RefLike
    #: The namespace of tables that are named without one.
    namespace: NamespaceLike
    max_rows: int | None
    #: In seconds.
    client_timeout: float | None
    #: No query's result is ever cached, so both values are met.
    cache: Literal["on", "off"] | None
    #: Values for the project's parameters, as in `$minimum`.
    parameters: Values
    #: Whether to use the project's macros, variables, references and unstored models. By default
    #: they are used unless that could rewrite a string, which may hold a stranger's text.
    expand: bool


_OWN = QueryOptions.__annotations__.keys() - Service.__annotations__.keys()


def query(self: ClientBase, query: str, **options: Unpack[QueryOptions]) -> "pyarrow.Table":
    """Run one SELECT on one commit. `marts__dev.orders` is `marts.orders` on branch `dev`."""
    from headrace.engine.arrow import stream

    def read(session: "Session", rows: "Rows") -> "pyarrow.Table":
        with stream(session, rows) as reader:
            return reader.read_all()

    return _read(self, query, options, read)


def scan(
    self: ClientBase,
    table: TableLike,
    *,
    columns: Sequence[str] | None = None,
    filters: str | None = None,
    limit: int | None = None,
    **options: Unpack[QueryOptions],
) -> "pyarrow.Table":
    """Some columns of a table, in the rows for which the SQL predicate `filters` holds."""
    with self._workspace.reading(options.get("namespace")) as opened:
        sql = f"FROM {opened.table(table).sql}" + (f" WHERE ({filters}\n)" if filters else "")
    select = ", ".join(map(quote, [columns] if isinstance(columns, str) else columns or ()))
    if limit is not None:
        options["max_rows"] = limit
    options.setdefault("expand", False)
    return query(self, f"SELECT {select or '*'} {sql}", **options)


def query_to_batches(
    self: ClientBase, query: str, **options: Unpack[QueryOptions]
) -> "Iterator[pyarrow.RecordBatch]":
    """The result a piece at a time, so that it may be larger than memory."""

    def read() -> "Generator[pyarrow.RecordBatch | None, None, None]":
        limits = options.get("max_rows"), options.get("client_timeout")
        with ExitStack() as held:
            reader = _perform(
                self,
                query,
                options,
                held,
                lambda s, sql: held.enter_context(s.stream(sql, *limits)),
            )
            yield None
            yield from reader

    return begun(read())


def query_to_generator(
    self: ClientBase, query: str, **options: Unpack[QueryOptions]
) -> Iterator[dict[str, Any]]:
    """The result a row at a time."""
    batches = query_to_batches(self, query, **options)
    return (row for batch in batches for row in batch.to_pylist())


def query_to_text(
    self: ClientBase, query: str, *, limit: int | None = None, **options: Unpack[QueryOptions]
) -> Preview:
    """The result with each value as DuckDB writes it."""
    from headrace.engine.previews import preview

    return _read(self, query, options, partial(preview, limit=limit))


def query_to_file(
    self: ClientBase,
    path: PathLike,
    query: str,
    *,
    format: "Format",
    **options: Unpack[QueryOptions],
) -> int:
    """Write the result as `csv`, `json`, `jsonl` or `parquet`, and count its rows."""
    from headrace.export.files import export

    if format not in ("csv", "json", "jsonl", "parquet"):
        raise LakeError(f'"{format}" is not a format. Use csv, json, jsonl or parquet.')
    return _read(self, query, options, partial(export, path=Path(path).absolute(), format=format))


def query_to_csv_file(
    self: ClientBase, path: PathLike, query: str, **options: Unpack[QueryOptions]
) -> Path:
    query_to_file(self, path, query, format="csv", **options)
    return Path(path)


def query_to_json_file(
    self: ClientBase,
    path: PathLike,
    query: str,
    *,
    file_format: Literal["json", "jsonl"] = "json",
    **options: Unpack[QueryOptions],
) -> Path:
    query_to_file(self, path, query, format=file_format, **options)
    return Path(path)


def query_to_parquet_file(
    self: ClientBase, path: PathLike, query: str, **options: Unpack[QueryOptions]
) -> Path:
    query_to_file(self, path, query, format="parquet", **options)
    return Path(path)


def connect(
    self: ClientBase, ref: RefLike = None, *, namespace: NamespaceLike = None
) -> "duckdb.DuckDBPyConnection":
    """A DuckDB connection of your own, with the tables of one commit. It cannot change the lake."""
    from headrace.query.notebook import connect

    return connect(self._workspace, ref, namespace)


def diff(
    self: ClientBase,
    before: str | Ref,
    after: RefLike = None,
    *,
    tables: str | Sequence[str] = (),
    rows: bool = False,
    key: str | Sequence[str] = (),
    paired: bool = True,
    samples: int = 10,
) -> Difference:
    """The tables that `after` has added, dropped or changed, and their changes of schema.

    Args:
        before: Any ref.
        after: By default, the current branch.
        tables: Only these. A view that is named is compared even if its SQL is the same.
        rows: Compare rows too, reading only the files that the sides do not share.
        key: The columns that pair rows. By default a model's `unique_key`, or else none.
        paired: False compares whole rows, even of a table that has a key.
        samples: How many of the differing rows to show, of each kind.
    """
    tables, key = names_in(tables), names_in(key)
    checked_limit(samples)
    if key and not rows:
        raise LakeError("--key pairs rows, so it needs --rows.")
    return compare(self._workspace, before, after, tables, key if rows else None, samples, paired)


def sample(
    self: ClientBase,
    overview: Overview,
    key: str,
    *,
    limit: int,
    ref: RefLike = None,
    client_timeout: float | None = None,
) -> Preview:
    """The first rows of the node, or those that fail the audit, with that id.

    Sources and ephemeral SQL models are computed from the ref's tables, and nothing is kept.
    """
    from headrace.query.samples import sample

    return sample(self._workspace, overview.graph, overview.mask, key, limit, ref, client_timeout)


def _read(
    self: ClientBase, sql: str, options: QueryOptions, consume: "Callable[[Session, Rows], T]"
) -> T:
    limits = options.get("max_rows"), options.get("client_timeout")
    with ExitStack() as held:
        return _perform(self, sql, options, held, lambda s, text: s.read(text, consume, *limits))


def _perform(
    self: ClientBase,
    sql: str,
    options: QueryOptions,
    held: ExitStack,
    perform: "Callable[[QuerySession, str], T]",
) -> T:
    """The project is read only for a query that has its syntax, or names what the lake lacks."""
    from headrace.engine.errors import QueryError
    from headrace.query.project_syntax import (
        has_jinja,
        has_own_syntax,
        possible_macros,
        would_rewrite_strings,
    )
    from headrace.query.session import open_session

    refuse_others(options, _OWN)
    workspace = self._workspace
    session = held.enter_context(
        open_session(workspace, options.get("ref"), options.get("namespace"))
    )
    if not (session.config.file and options.get("expand", not would_rewrite_strings(sql))):
        return perform(session, sql)

    @cache
    def project() -> "ProjectInQuery":
        from headrace.runner.preview.queries import ProjectInQuery

        request = as_request(self, parameters=options.get("parameters"), branch=None)
        return ProjectInQuery(workspace, request, session, held)

    called = possible_macros(sql).values()
    has_macro = bool(called) and project().has_macro(called)
    if has_macro or has_own_syntax(sql, session.config) or has_jinja(sql):
        sql = project().expanded(sql)
        project().provide(session.reads(sql))
        return perform(session, sql)
    try:
        return perform(session, sql)
    except QueryError:
        if called:
            project().expanded(sql)  # Which reports a misspelt macro, or an unreadable project.
        raise
    except LakeError:
        lacked = [table for table in session.reads(sql) if not session.has(table)]
        if not (lacked and project().is_readable() and project().provide(lacked)):
            raise
    return perform(session, sql)
