"""`ctx.connection`: the run's session for statements, as a worker sees it."""

from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any
from uuid import UUID

if TYPE_CHECKING:
    import pyarrow

#: Sends a request from the worker to the run: its kind, then its arguments.
Ask = Callable[..., Any]
#: The key of a field's metadata that holds its column's type in DuckDB.
DUCKDB_TYPE = b"duckdb_type"

#: What DuckDB's own cursor gives for the types that Arrow lacks, by the type's first word.
_AS_IN_DUCKDB: dict[str, Callable[[Any], Any]] = {
    "HUGEINT": int,
    "UHUGEINT": int,
    "UUID": UUID,
    "MAP": dict,
    "INTERVAL": lambda span: timedelta(
        span.months * 30 + span.days, microseconds=span.nanoseconds // 1000
    ),
}


class ContextError(RuntimeError):
    """The run cannot do what a node asked of its `ctx`."""


class QueryResult:
    """The result of a statement: fetch its rows as from a database cursor, or take it as Arrow."""

    def __init__(self, table: "pyarrow.Table") -> None:
        self._table = table
        kinds = [(field.metadata or {}).get(DUCKDB_TYPE, b"").decode() for field in table.schema]
        self.description = [
            (name, kind, *[None] * 5) for name, kind in zip(table.column_names, kinds, strict=True)
        ]
        columns = (map(_values, batch.columns, kinds) for batch in table.to_batches())
        self._rows = (row for each in columns for row in zip(*each, strict=True))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return self._rows

    def fetchone(self) -> tuple[Any, ...] | None:
        return next(self._rows, None)

    def fetchmany(self, size: int = 1) -> list[tuple[Any, ...]]:
        return list(islice(self._rows, size))

    def fetchall(self) -> list[tuple[Any, ...]]:
        return list(self._rows)

    def arrow(self) -> "pyarrow.Table":
        return self._table

    def df(self) -> Any:
        return self._table.to_pandas()

    fetchdf, to_arrow_table, fetch_arrow_table = df, arrow, arrow


class RunConnection:
    """A part of DuckDB's connection. What its statements write is published by the run's commit."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._last: QueryResult | None = None

    def execute(self, sql: str, parameters: Any = None) -> QueryResult:
        """Run statements, and give the last one's result. `parameters` are a list or a dict."""
        return self.executemany(sql, [parameters or ()])

    def executemany(self, sql: str, parameters: Iterable[Any]) -> QueryResult:
        self._last = QueryResult(self._ask("execute", sql, Parameters(parameters)))
        return self._last

    def sql(self, sql: str, params: Any = None) -> QueryResult:
        return self.execute(sql, params)

    def register(self, name: str, rows: object) -> None:
        """Let statements read by name anything that a Python model may return."""
        self._ask("register", name, Registered(rows))

    def unregister(self, name: str) -> None:
        self.execute(f"DROP VIEW IF EXISTS temp.{quoted(name)}")

    def cursor(self) -> "RunConnection":
        return RunConnection(self._ask)

    def rollback(self) -> None:
        self.execute("ROLLBACK")

    def commit(self) -> None:
        """Does nothing, as a run is one transaction."""

    begin = close = commit

    def __enter__(self) -> "RunConnection":
        return self

    def __exit__(self, *_: object) -> None:
        """The connection is the run's, and stays open."""

    def __getattr__(self, name: str) -> Any:
        """As in DuckDB, a connection also fetches the last result."""
        if name.startswith("_") or not hasattr(self._last, name):
            raise AttributeError(
                f'ctx.connection has no "{name}" here. It runs statements with execute, '
                "executemany and register, and cannot be handed to other libraries"
            )
        return getattr(self._last, name)


class Parameters(list[Any]):
    """In a request, the values for each run of a statement."""


class Registered:
    """In a request, rows that travel as an Arrow file."""

    def __init__(self, rows: object) -> None:
        self.rows = rows


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _values(column: "pyarrow.Array", kind: str) -> list[Any]:
    values: list[Any] = column.to_pylist()
    convert = None if kind.endswith("]") else _AS_IN_DUCKDB.get(kind.partition("(")[0])
    return [None if value is None else convert(value) for value in values] if convert else values
