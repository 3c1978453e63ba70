"""A read session for someone who may read the lake's tables and nothing else.

Each query's parse tree is checked, and so is each view and function that it reaches. Behind that,
DuckDB itself is locked, so that it opens no files but the lake's and changes no setting.
"""

import glob
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

import duckdb

from headrace.core.errors import Cancelled, HeadraceError
from headrace.core.names import TableName, fold, literal
from headrace.core.volatility import Cause
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.lake.format.objects import DataFile, TableVersion
from headrace.lake.storage.interface import PROTOCOL
from headrace.lake.versioning.virtual_names import ForeignView, NameResolver
from headrace.pipeline.code import Query
from headrace.pipeline.env_vars import variables_in
from headrace.pipeline.lake_info import RefLike
from headrace.query.limits import QueryLimits
from headrace.sql.pivots import as_unpivots
from headrace.sql.references import analyze, parse_trees
from headrace.workspace.open_lake import OpenLake
from headrace.workspace.workspace import Workspace

T = TypeVar("T")

#: Scalar functions that show or change DuckDB's own state, or bind SQL that is given as text.
_FORBIDDEN = re.compile(
    r'"function_name":"(current_setting|getenv|getvariable|json_serialize_plan|write_log'
    r'|nextval|setval|currval|setseed|sleep_ms|pg_get_viewdef|get_block_size)"',
    re.IGNORECASE,
)
_OUTSIDE = {Cause.COMPUTED_PATH, Cause.URL, Cause.TABLE_FUNCTION, Cause.CATALOG}
#: A session changes these itself, and they give access to nothing.
_OWN_SETTINGS = ("enable_progress_bar", "max_expression_depth")
_SPILL_PER_MEMORY = 10
_SECONDS_BETWEEN_INTERRUPTS = 0.05


class Forbidden(HeadraceError):
    """A query asks for more than the lake's tables."""


class OutOfMemory(HeadraceError):
    """The process has reached the cap that `memory_cap.py` sets."""


class LockedSession(Session):
    """A DuckDB that sees one commit, and can open only the lake's data files."""

    def __init__(self, opened: OpenLake, names: NameResolver, memory: int) -> None:
        lake, config = opened.lake, opened.config
        super().__init__(lake, self._stored, config.root, config.timezone, None, f"{memory}B")
        self.configured(config.duckdb.for_rows)
        self.names = names
        #: False once the next statement needs a new one, even on the same commit.
        self.is_reusable = True
        # Asking for a path also registers the file system, which DuckDB must know to allow it.
        data = self.source(DataFile("data/", rows=0, size=0, layout="", statistics={}))
        folders = [f"{PROTOCOL}://"] if "://" in data else [data, glob.escape(data)]
        self.alter(
            f"SET GLOBAL allowed_directories = [{', '.join(map(literal, folders))}];"
            f"SET GLOBAL allowed_configs = [{', '.join(map(literal, _OWN_SETTINGS))}];"
            f"SET GLOBAL max_temp_directory_size = '{memory * _SPILL_PER_MEMORY}B';"
            "SET GLOBAL enable_external_access = false; SET GLOBAL lock_configuration = true"
        )

    @property
    def is_cancelled(self) -> bool:
        return self._cancelled

    def checked(
        self, sql: str, namespace: str, is_provided: Callable[[TableName], bool] = lambda _: False
    ) -> str:
        """Refuse a query, or mount what it reads and return the SQL to run.

        `is_provided` tells the tables that the caller has made itself.
        """
        [tree] = parse_trees(self, [sql])
        analysis = analyze(self, sql, namespace, self.names.get, tree)
        if analysis.dynamic:
            [tree] = parse_trees(self, [as_unpivots(analysis.sql)[0]])
        query = analysis.query
        if called := _FORBIDDEN.search(tree):
            raise Forbidden(f"{fold(called[1])}() is not allowed here. Read the lake's tables.")
        if _reads_outside(query):
            raise Forbidden(
                "Only the lake's tables can be read here, and not files, addresses or DuckDB's "
                "own state. Bring a file in with `headrace import`."
            )
        for name in query.reads:
            if not is_provided(name):
                self.names.require(name, namespace)
                self.mount(name)
        text = self.open(Query(query.sql, namespace))
        if not analysis.dynamic:
            return text
        self.is_reusable = False
        return self.materialize(text).sql

    @contextmanager
    def own_cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """A cursor for a result that stays open while other queries run. `cancel` reaches it."""
        with self.new_cursor() as cursor:
            self._cursors.append(cursor)
            try:
                cursor.execute("SET enable_progress_bar = false")
                yield cursor
            finally:
                self._cursors.remove(cursor)

    def _stored(self, name: TableName) -> TableVersion | ForeignView | None:
        if self.names.locate(name)[1] != name:  # Its branch may move while this one stays.
            self.is_reusable = False
        found = self.names.get(name)
        version = found.version if isinstance(found, ForeignView) else found
        if version and version.view and (reason := _reason_to_refuse(version.view)):
            raise Forbidden(
                f"{name} {reason}, which is not allowed here. Store the rows that you need in a "
                "model with `materialized table`."
            )
        return found


class GuardedSession:
    """Queries on one ref, within limits. One thread uses it, and any thread can `cancel`."""

    def __init__(self, opened: OpenLake, ref: RefLike, limits: QueryLimits) -> None:
        self.config = opened.config
        self._opened, self._ref, self._limits = opened, ref, limits
        self._names = opened.names(ref)
        self._locked: LockedSession | None = None
        self._stop = threading.Event()

    @property
    def connection(self) -> LockedSession:
        """It is kept from query to query, so that tables are mounted once."""
        if not self._locked:
            self._locked = LockedSession(self._opened, self._names, self._limits.memory)
        return self._locked

    def read(self, sql: str, consume: Callable[[Session, Rows], T]) -> T:
        """What `consume` makes of a query's rows."""
        with self.limited():
            session = self.connection
            return consume(session, session.describe(session.checked(sql, self.config.namespace)))

    def refresh(self) -> None:
        """Move to the commit that the ref has now. No result may be open."""
        self._names, before = self._opened.names(self._ref), self._names
        is_current = self._names.snapshot.id == before.snapshot.id
        if self._locked and is_current and self._locked.is_reusable:
            self._locked.names = self._names
        else:
            self.close()

    @contextmanager
    def limited(self, seconds: float | None = None) -> Iterator[None]:
        """Stop the work within at `cancel` or at the time limit, which `seconds` can only lower."""
        seconds = min(seconds or self._limits.seconds, self._limits.seconds)
        if self._locked and self._locked.is_cancelled:
            self.close()
        is_late, done, self._stop = threading.Event(), threading.Event(), threading.Event()
        watcher = threading.Thread(target=self._watch, args=[seconds, is_late, done], daemon=True)
        watcher.start()
        try:
            yield
        except Cancelled:
            if not is_late.is_set():
                raise
            raise Cancelled(f"The query was stopped at its time limit of {seconds:g} s.") from None
        except MemoryError:
            raise OutOfMemory("The query's values do not fit in memory.") from None
        except HeadraceError:
            if self._locked:  # After some errors, DuckDB refuses every statement.
                self._locked.is_reusable = False
            raise
        finally:
            done.set()
            self._stop.set()
            watcher.join()

    def cancel(self) -> None:
        """Stop the running query, if there is one."""
        self._stop.set()

    def close(self) -> None:
        if locked := self._locked:
            self._locked = None
            locked.__exit__()

    def _watch(self, seconds: float, is_late: threading.Event, done: threading.Event) -> None:
        if not self._stop.wait(seconds):
            is_late.set()
        while not done.is_set():  # DuckDB forgets an interrupt that comes between two statements.
            if locked := self._locked:
                with suppress(duckdb.ConnectionException):  # A cursor has just been closed.
                    locked.cancel()
            done.wait(_SECONDS_BETWEEN_INTERRUPTS)


@contextmanager
def open_guarded(
    workspace: Workspace, ref: RefLike, limits: QueryLimits
) -> Iterator[GuardedSession]:
    with workspace.reading() as opened, closing(GuardedSession(opened, ref, limits)) as session:
        yield session


def _reads_outside(query: Query) -> bool:
    return bool(query.files) or any(each.cause in _OUTSIDE for each in query.volatility)


def _reason_to_refuse(view: Query) -> str | None:
    if view.routine and view.routine.python:
        return "runs Python"
    if variables_in(view):
        return "uses an environment variable"
    if any(map(_reads_outside, (view, *(query for _, query in view.inlined)))):
        return "reads from outside the lake"
    return None
