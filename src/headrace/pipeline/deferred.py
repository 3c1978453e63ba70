"""Code that is known only within a run: templates that query, and hooks.

A project's format supplies these as callbacks, and `runner/live/` calls them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.errors import Place, Problem, ProjectError
from headrace.core.names import TableName
from headrace.core.results import CheckResult, NodeResult
from headrace.core.sql_text import SqlText
from headrace.core.volatility import Cause, Volatility
from headrace.pipeline.code import PythonCode, Query, SqlCode
from headrace.pipeline.request import RunRequest


class Database(Protocol):
    """The lake's tables as they are at this point of the run."""

    def execute(self, sql: str) -> tuple[Sequence[str], Sequence[Sequence[Any]]]:
        """Run statements, which may write. Return the last one's column names and rows."""

    def relations(self, schema: str) -> dict[str, Literal["table", "view"]]:
        """What a schema holds, by name. Empty if there is no such schema."""

    def columns(self, relation: str) -> Sequence[tuple[str, str]]:
        """The names and DuckDB types of what this SQL names. Empty if it does not exist."""


class PendingFiles(Protocol):
    """The files outside the lake that the run writes. Only a commit on main puts them in place."""

    def aside(self, path: str, replaces: bool) -> str:
        """Where to write a file or folder meanwhile. A folder `replaces` all files, or adds."""

    def redirected(self, sql: str) -> str:
        """The SQL, reading files as they will be after the commit."""


class LiveRun(Struct, frozen=True):
    """What deferred code is given. A run has one."""

    database: Database
    files: PendingFiles
    log: Callable[[str], None]
    request: RunRequest
    #: The results so far of the selected nodes, by table, and of the checks, by name.
    nodes: Callable[[], Mapping[TableName, NodeResult]]
    checks: Callable[[], Sequence[tuple[str, CheckResult]]]
    #: To be called by code that reads the clock, or anything else that the next run may not share.
    note_volatile: Callable[[], None]


class Hook(Struct, frozen=True):
    name: str
    place: Place
    perform: Callable[[LiveRun], None]


#: Gives SQL, in which placeholders may stand for environment variables, or else a function.
Render = Callable[[LiveRun], SqlText | PythonCode]


class DeferredCode(SqlCode, frozen=True, kw_only=True):
    """A node's or an audit's code, which is rendered just before it runs.

    `text` is the template, and `query` has only what it is declared to read. What it renders may
    read any other table too, its own included, as that is by then.
    """

    render: Render
    #: They run on every build, even if the rows are reused.
    before: tuple[Hook, ...] = ()
    after: tuple[Hook, ...] = ()
    #: What is known to be wrong with it. Only a command that needs it is refused.
    faults: tuple[Problem, ...] = ()
    #: For lineage: the SQL and namespace of each way that it runs, if no run is needed to tell.
    preview: Callable[[], Sequence[Query]] | None = None


def deferred(
    text: SqlText,
    reads: Mapping[TableName, Place],
    render: Render,
    before: Sequence[Hook] = (),
    after: Sequence[Hook] = (),
) -> DeferredCode:
    unknown = Query("", "", tuple(reads), volatility=(Volatility(Cause.DEFERRED),), dynamic=True)
    return DeferredCode(
        text, unknown, dict(reads), render=render, before=tuple(before), after=tuple(after)
    )


def broken(
    place: Place, reads: Mapping[TableName, Place], faults: Sequence[Problem]
) -> DeferredCode:
    """Code that keeps its place in the graph, though it cannot run."""

    def refuse(live: LiveRun) -> SqlText:
        raise ProjectError(*faults)

    return replace(deferred(SqlText("", place), reads, refuse), faults=tuple(faults))


class RunHooks(Struct, frozen=True):
    """What a project runs besides its nodes and checks."""

    #: They prepare the session for any command, an operation too.
    setup: tuple[Hook, ...] = ()
    start: tuple[Hook, ...] = ()
    #: They run even after a failure, though nothing that they write is then published.
    end: tuple[Hook, ...] = ()
    #: Finds what `run-operation` runs, by its name and arguments.
    operation: Callable[[str, Mapping[str, Any]], Hook] | None = None
    #: The name of the lake in `information_schema`.
    database: str = "memory"

    def __bool__(self) -> bool:
        return bool(self.setup or self.start or self.end)

    def for_request(self, request: RunRequest) -> "RunHooks":
        """An operation runs in place of the hooks at the start and the end."""
        if request.command != "operation":
            return self
        if not self.operation:
            raise ProjectError("Only a dbt project has operations to run.")
        return RunHooks(self.setup, (self.operation(request.operation, request.arguments),))
