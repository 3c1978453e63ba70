"""An in-memory DuckDB that many threads can use, and any thread can interrupt."""

import inspect
import os
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, Self, TypeVar

import duckdb
from duckdb.func import FunctionNullHandling, PythonUDFType

from headrace.core.errors import Cancelled
from headrace.core.names import Scalar, quote
from headrace.engine.databases import FIXED_SETTINGS, MAIN, give_back, setting, take_database
from headrace.engine.errors import from_exception
from headrace.engine.rows import Rows, subquery
from headrace.pipeline.duckdb_options import DuckDbOptions
from headrace.pipeline.schema import Column, Columns

T = TypeVar("T")

ENGINE_VERSION = duckdb.__version__
_WORK = "__work"
_COPY_BYTES = 2**29
_MANY_VIEWS = 100
_MOST_DEPTH = 5000
_SECONDS_TO_CLOSE = 10

_open: "weakref.WeakValueDictionary[int, Connection]" = weakref.WeakValueDictionary()
_ending = threading.Event()


def cancel_all() -> bool:
    """For a process that is about to end: cancel all connections, and refuse new ones.

    False if none is open any more.
    """
    _ending.set()
    connections = list(filter(None, (reference() for reference in _open.valuerefs())))
    for connection in connections:
        connection.cancel()
    return bool(connections)


def _repeats_a_name(columns: Sequence[Column]) -> bool:
    return len({column.name.lower() for column in columns}) < len(columns)


class Connection:
    """A database of its own, with one cursor for each thread. It knows nothing of the lake."""

    def __init__(
        self,
        root: Path,
        timezone: str = "UTC",
        scratch: Path | None = None,
        memory_limit: str | None = None,
    ) -> None:
        if _ending.is_set():
            raise Cancelled("Cancelled.")
        self.root = root
        self._database, self._settings = take_database()
        self._attached: list[str] = []
        self._tuned: set[str] = set()
        self._is_recycled, self._is_altered = False, bool(memory_limit)
        self._local = threading.local()
        self._cursors: list[duckdb.DuckDBPyConnection] = []
        self._cancelled = False
        #: When a thread last took its cursor for a statement, by `time.monotonic`.
        self.last_began = 0.0
        #: Whether it may have functions besides DuckDB's own and the project's.
        self.has_other_functions = False
        self._views, self._numbers = count(), count()
        self._schemas: set[tuple[str, str]] = set()
        self._schemas_lock = threading.Lock()
        self._functions: set[str] = set()
        self._functions_lock = threading.Lock()
        self._spill = (scratch or Path(tempfile.gettempdir())) / f"headrace-{os.urandom(8).hex()}"
        settings: dict[str, Scalar] = {
            **FIXED_SETTINGS,
            "file_search_path": str(root),
            "temp_directory": str(self._spill),
            "TimeZone": timezone,
            **({"memory_limit": memory_limit} if memory_limit else {}),
        }
        self._set(**settings)
        _open[id(self)] = self

    def _set(self, **settings: Scalar) -> None:
        changed = {k: v for k, v in settings.items() if self._settings.get(k) != v}
        if changed:
            self.execute(setting(changed))
            self._settings |= changed

    def configured(self, options: DuckDbOptions) -> Self:
        """With a project's extensions and settings. A memory limit that it was given stays."""
        self.has_other_functions |= bool(options.extensions)
        if options:
            from headrace.engine.options import apply_options

            apply_options(self, options, self._settings.keys() & {"memory_limit"})
        return self

    @contextmanager
    def cursor(self, statement: str = "") -> Iterator[duckdb.DuckDBPyConnection]:
        """This thread's cursor. DuckDB's errors become ours, with their position in `statement`."""
        self.check_cancelled()
        self.last_began = time.monotonic()
        if not hasattr(self._local, "cursor"):
            self._local.cursor = self._database.cursor()
            self._cursors.append(self._local.cursor)
            self._local.cursor.execute(f"SET enable_progress_bar = false; USE {MAIN}")
        try:
            yield self._local.cursor
        except (duckdb.Error, OSError) as error:  # Arrow wraps DuckDB's errors in OSError.
            if self._cancelled:
                raise Cancelled("Cancelled.") from error
            raise from_exception(error, statement) from error
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB's word for Ctrl-C on the main thread.
                raise KeyboardInterrupt from None
            raise

    def new_cursor(self) -> duckdb.DuckDBPyConnection:
        """A separate cursor, which the caller must close."""
        return self._database.cursor()

    @contextmanager
    def time_limit(self, seconds: float | None) -> Iterator[None]:
        def expire() -> None:
            is_late.set()
            self.cancel()

        is_late, timer = threading.Event(), threading.Timer(seconds or 0, expire)
        timer.daemon = True
        if seconds is not None:
            timer.start()
        try:
            yield
        except Cancelled:
            if not is_late.is_set():
                raise
            raise Cancelled(f"It was stopped at its time limit of {seconds} s.") from None
        finally:
            timer.cancel()

    @contextmanager
    def copying(self, size: int = _COPY_BYTES) -> Iterator[None]:
        """This thread copies `size` bytes of rows in their order, with no join or grouping.

        Unless they are known to be few, its memory is limited meanwhile, or DuckDB would buffer up
        to a quarter of all there is.
        """
        if is_large := size >= _COPY_BYTES:
            self.execute(f"SET SESSION operator_memory_limit = '{_COPY_BYTES}B'")
        self._local.is_copying = True
        try:
            yield
        finally:
            self._local.is_copying = False
            if is_large:
                self.execute("RESET SESSION operator_memory_limit")

    @property
    def is_copying(self) -> bool:
        return getattr(self._local, "is_copying", False)

    def interruptibly(self, work: Callable[[], T]) -> T:
        """Do long work on another thread, as DuckDB may not notice Ctrl-C on the main one."""
        with ThreadPoolExecutor(1) as threads:
            future = threads.submit(work)
            try:
                return future.result()
            finally:
                while not future.done():  # It may be between two statements.
                    self.cancel()
                    wait([future], timeout=0.05)

    def execute(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        with self.cursor(sql) as cursor:
            return cursor.execute(sql, values or None).fetchall()

    def describe(self, sql: str) -> Rows:
        """Bind a SELECT without running it. Repeated column names are numbered, as in a table."""
        described = self.execute(f"DESCRIBE FROM {subquery(sql)}")
        return Rows(sql, tuple(Column(name, kind) for name, kind, *_ in described))

    def describe_all(self, queries: Sequence[str]) -> list[Columns]:
        """As `describe` in half the time, but an error does not tell which query it is about."""
        selects = (
            f"SELECT {index}, column_name, column_type FROM (DESCRIBE {subquery(sql)})"
            for index, sql in enumerate(queries)
        )
        found: list[list[Column]] = [[] for _ in queries]
        for index, name, kind in self.execute(" UNION ALL ".join(selects)):
            found[index].append(Column(name, kind))
        return [  # Only a subquery has its repeated names numbered, and that takes longer.
            self.describe(sql).columns if _repeats_a_name(columns) else tuple(columns)
            for sql, columns in zip(queries, found, strict=True)
        ]

    def count(self, sql: str) -> int:
        """The number of rows of a SELECT."""
        return int(self.execute(f"SELECT count(*) FROM {subquery(sql)}")[0][0])

    def create_view(self, name: str, sql: str) -> None:
        """Create a view that is bound only when read, so a long chain is bound only once."""
        self.execute(f"CREATE VIEW {name} WITH (DEFER_BINDING) AS {sql}")
        if next(self._views) == _MANY_VIEWS:  # DuckDB's own limit ends a chain at about 200.
            self.tune(max_expression_depth=_MOST_DEPTH)

    def define_function(
        self, name: str, on_batch: Callable[..., Any], arguments: Sequence[str], result: str
    ) -> None:
        """Let SQL call a function of Arrow arrays, NULLs included. A name is defined once."""
        parameters = [
            inspect.Parameter(f"a{i}", inspect.Parameter.POSITIONAL_ONLY)
            for i in range(len(arguments))
        ]
        on_batch.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with self._functions_lock, self.cursor() as cursor:
            if name not in self._functions:
                cursor.create_function(
                    name,
                    on_batch,
                    [cursor.sqltype(kind) for kind in arguments],
                    cursor.sqltype(result),
                    type=PythonUDFType.ARROW,
                    null_handling=FunctionNullHandling.SPECIAL,
                )
                self._functions.add(name)
                self._is_altered = True

    def number(self) -> int:
        """A new number on each call, for making unique names."""
        return next(self._numbers)

    def work_name(self) -> str:
        """An unused name for an internal table or macro."""
        self.ensure_schema(MAIN, _WORK)
        return f"{MAIN}.{_WORK}.w{self.number()}"

    @contextmanager
    def using(self, database: str, namespace: str) -> Iterator[None]:
        """Resolve this thread's bare names in another namespace for a while."""
        before = self._in_use()
        self._use(database, namespace)
        try:
            yield
        finally:
            self._use(*before)

    def _in_use(self) -> tuple[str, str]:
        """The catalog and namespace in which this thread's bare names are looked up."""
        return getattr(self._local, "using", (MAIN, "main"))

    def _use(self, database: str, namespace: str) -> None:
        if getattr(self._local, "using", None) != (database, namespace):
            self.ensure_schema(database, namespace)
            self.execute(f"USE {database}.{quote(namespace)}")
            self._local.using = (database, namespace)

    def ensure_schema(self, database: str, namespace: str) -> None:
        with self._schemas_lock:
            if (database, namespace) not in self._schemas:
                self.execute(f"CREATE SCHEMA IF NOT EXISTS {database}.{quote(namespace)}")
                self._schemas.add((database, namespace))

    def recycled(self) -> Self:
        """Return the database to the pool on exit. Lasting changes must go through `alter`."""
        self._is_recycled = True
        return self

    def alter(self, sql: str) -> None:
        """Run a statement after which the database cannot be recycled."""
        self._is_altered = True
        self.execute(sql)

    def attach(self, name: str) -> None:
        """Add an empty catalog."""
        self.execute(f"ATTACH ':memory:' AS {name}")
        self._attached.append(name)

    def tune(self, **settings: Scalar) -> None:
        """Change settings until this connection ends. Its database can still be recycled."""
        self._set(**settings)
        self._tuned.update(settings)

    def set_cursor(self, start: str, end: str) -> None:
        """Give `__cursor_start()` and `__cursor_end()` their values, on this thread."""
        macros = {"__cursor_start": start, "__cursor_end": end}
        self.execute(
            ";".join(f"CREATE OR REPLACE TEMP MACRO {k}() AS {v}" for k, v in macros.items())
        )

    def check_cancelled(self) -> None:
        if self._cancelled:
            raise Cancelled("Cancelled.")

    def cancel(self) -> None:
        """Interrupt the running statements, and refuse all later ones."""
        self._cancelled = True
        for cursor in list(self._cursors):
            with suppress(duckdb.ConnectionException):  # It has just been closed.
                cursor.interrupt()

    def _close(self, cursor: duckdb.DuckDBPyConnection) -> None:
        """Its thread may still be at work, if Ctrl-C came as that was started or awaited."""
        deadline = time.monotonic() + _SECONDS_TO_CLOSE
        while True:
            try:
                return cursor.close()
            except duckdb.ResourceInUseException:
                if time.monotonic() > deadline:
                    raise
                self.cancel()
                time.sleep(0.01)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for cursor in self._cursors:
            self._close(cursor)
        if not self._is_recycled or self._is_altered or self._cancelled or self._spill.exists():
            self._database.close()
        else:
            give_back(self._database, self._settings, self._attached, self._tuned)
        _open.pop(id(self), None)
