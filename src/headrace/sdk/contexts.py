"""The `ctx` of tasks, assets, checks and loaders."""

import logging
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import TYPE_CHECKING, Any

from headrace.sdk.actions import Function, declaration_of
from headrace.sdk.connection import Ask, ContextError, QueryResult, RunConnection
from headrace.sdk.references import SqlResourceRef

if TYPE_CHECKING:
    from headrace.sdk.adapter import Adapter

Metadata = Mapping[str, object] | None

_NO_DEFAULT: Any = object()


class SkipMode(str, Enum):  # noqa: UP042 (a worker may run Python 3.10)
    SOFT = "soft"
    HARD = "hard"


@dataclass(frozen=True)
class Ending:
    """What `ctx.result`, `ctx.skip` and the like return, to tell the run how a node ended."""

    status: str = "success"
    payload: Any = None
    metadata: Mapping[str, object] = field(default_factory=dict)
    message: str | None = None
    materialized: bool = True


class OwnTableWritten(Ending):
    """The ending of a loader that gives no rows, as its statements have written them."""


@dataclass(frozen=True)
class StoredResult:
    """The result of a task or an asset, as `ctx.result_of` returns it."""

    status: str
    payload: Any
    metadata: dict[str, Any]
    ts: datetime
    run_id: str


class RunContext:
    """What every `ctx` has."""

    adapter_name = "duckdb"
    #: The project's providers, by name. The worker puts them here.
    providers: Any = None
    #: For passing on to the adapter's methods, which ignore it.
    statement_recorder = None

    def __init__(self, about: Mapping[str, Any], ask: Ask) -> None:
        self._about, self._ask = about, ask
        self.run_id: str = about["run_id"]
        self.branch: str = about["branch"]
        self.is_dry_run: bool = about["is_dry_run"]
        self.target: str | None = about["target"]
        self.vars: dict[str, Any] = about["vars"]
        self.connection = RunConnection(ask)
        self.logger = logging.Logger(about["name"], logging.INFO)
        self.logger.addHandler(logging.StreamHandler(sys.stdout))

    @property
    def adapter(self) -> "Adapter":
        from headrace.sdk.adapter import Adapter

        return Adapter(self._ask)

    def log(self, message: object) -> None:
        self.logger.info("%s", message)

    def secret(self, name: str) -> str:
        """The value of a parameter of type `secret`. It is masked in all that the run reports."""
        return str(self._ask("secret", name))

    def relation(self, reference: SqlResourceRef) -> str:
        """What to write after FROM for a reference that `depends_on` or `reads` declares."""
        if not isinstance(reference, SqlResourceRef):
            raise ContextError('ctx.relation takes model("name"), source("name") or seed("name").')
        return str(self._ask("relation", reference.kind, reference.name))

    def execute_sql(self, sql: str) -> QueryResult:
        """Run statements, which may write. What they write is published if the run succeeds."""
        return self.connection.execute(sql)

    def qualify_name(
        self, name: str, database: str | None = None, schema: str | None = None
    ) -> str:
        """The name with a namespace. A lake is one database, so `database` is ignored."""
        return name if "." in name else f"{schema or self._about['namespace']}.{name}"


class ActionContext(RunContext):
    def __init__(self, about: Mapping[str, Any], ask: Ask) -> None:
        super().__init__(about, ask)
        #: The commit that it reads. None before the run has one.
        self.commit: str | None = about["commit"]
        self.is_reload: bool = about["is_reload"]

    def query(self, sql: str) -> QueryResult:
        """Run one SELECT over the relations that this node has declared."""
        return QueryResult(self._ask("query", sql))

    def result_of(self, node_function: Function, default: Any = _NO_DEFAULT) -> Any:
        """A node's latest result on this branch and target, of this run or an earlier one."""
        latest = self._results(node_function, 1, only_successes=False)
        if latest and latest[0].status == "success":
            return latest[0]
        if default is _NO_DEFAULT:
            cause = f"ended as {latest[0].status}" if latest else "has no result yet"
            raise ContextError(f"{_name_of(node_function)} {cause}. Run it, or pass default=.")
        return default

    def results_of(self, node_function: Function, limit: int = 10) -> list[StoredResult]:
        """Its latest successful results, newest first."""
        return self._results(node_function, limit, only_successes=True)

    def _results(self, function: Function, limit: int, only_successes: bool) -> list[StoredResult]:
        return [
            StoredResult(
                each["status"],
                each["payload"],
                each["metadata"],
                datetime.fromisoformat(each["time"]),
                each["run_id"],
            )
            for each in self._ask("results", _name_of(function), limit, only_successes)
        ]


class Skippable:
    def skip(self, reason: str = "", mode: SkipMode | str = SkipMode.SOFT) -> Ending:
        """A hard skip stops all dependents. After a soft one, those with another upstream run."""
        return Ending("blocked" if SkipMode(mode) is SkipMode.HARD else "skipped", message=reason)


class TaskContext(Skippable, ActionContext):
    def result(self, payload: Any = None, metadata: Metadata = None) -> Ending:
        """The value for the task to return. The payload and the metadata are stored as JSON."""
        return Ending(payload=payload, metadata=metadata or {})


class AssetContext(Skippable, ActionContext):
    def result(
        self, payload: Any = None, metadata: Metadata = None, materialized: bool = True
    ) -> Ending:
        return Ending(payload=payload, metadata=metadata or {}, materialized=materialized)


class CheckContext(ActionContext):
    def pass_(self, message: str | None = None, metadata: Metadata = None) -> Ending:
        return Ending(metadata=metadata or {}, message=message)

    def warn(self, message: str | None = None, metadata: Metadata = None) -> Ending:
        return Ending("warned", metadata=metadata or {}, message=message)

    def fail(self, message: str | None = None, metadata: Metadata = None) -> Ending:
        return Ending("failed", metadata=metadata or {}, message=message)


class LoadedTable:
    """A loader's or a source's table, as the run has it so far."""

    def __init__(self, ask: Ask, kind: str, name: str) -> None:
        self._ask, self._reference = ask, (kind, name)
        self.destination: str = ask("relation", kind, name)

    @property
    def current_cursor_value(self) -> Any:
        return self.max(None)

    def max(self, column: str | None) -> Any:
        """A column's highest value. None if there is no table yet."""
        found = self._ask("highest", *self._reference, column)
        return None if found is None else found[0][0].as_py()


class LoaderContext(Skippable, ActionContext):
    def __init__(self, about: Mapping[str, Any], ask: Ask) -> None:
        super().__init__(about, ask)
        self._own = LoadedTable(ask, "loader", about["name"])
        self.destination, self.destination_database = self._own.destination, None
        self.destination_schema, self.destination_name = about["destination"]
        self.start_cursor_ts, self.start_cursor_int = _bound(about["start"])
        self.end_cursor_ts, self.end_cursor_int = _bound(about["end"])

    @property
    def current_cursor_value(self) -> Any:
        """The highest value of `cursor_column` in its table."""
        return self._own.current_cursor_value

    def result(
        self, payload: Any = None, metadata: Metadata = None, materialized: bool = True
    ) -> "OwnTableWritten":
        """The value to return for a loader that has written its table with statements."""
        return OwnTableWritten(payload=payload, metadata=metadata or {}, materialized=materialized)

    def loader(self, function: Function) -> LoadedTable:
        return LoadedTable(self._ask, "loader", _name_of(function))

    def source(self, name: str) -> LoadedTable:
        return LoadedTable(self._ask, "source", name)


def _bound(text: str | None) -> tuple[datetime | None, int | None]:
    if text is None:
        return None, None
    return (None, int(text)) if text.lstrip("-").isdigit() else (datetime.fromisoformat(text), None)


def _name_of(function: Function) -> str:
    if not (declaration := declaration_of(function)):
        raise ContextError(f"{function!r} is not a task, an asset or a loader.")
    return declaration.name
