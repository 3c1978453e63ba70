"""The Python nodes that have effects: loaders, tasks, assets and their checks."""

from typing import Any, Literal

from msgspec import Struct

from headrace.core.errors import Place
from headrace.core.names import TableName
from headrace.pipeline.code import Script
from headrace.pipeline.csv_options import CsvOptions
from headrace.pipeline.schema import Contract

Strategy = Literal["table", "append", "delete_insert", "merge"]

#: Where a table that collects the rows of files keeps each row's file.
FILE_COLUMN = "_file"


class Feed(Struct, frozen=True):
    """Where a source's rows come from, if no loader function gives them."""

    #: A database, a glob, a file or a web address, with placeholders for environment variables.
    address: str
    #: Which table of a database to read, or which sheet of a workbook.
    table: str | None = None
    sheet: str | None = None
    csv: CsvOptions = CsvOptions()


class Load(Struct, frozen=True):
    """How a loader's rows are written to its table."""

    table: TableName
    strategy: Strategy | None = None
    cursor_column: str | None = None
    unique_key: tuple[str, ...] = ()
    contract: Contract | None = None
    #: Whether this run's rows take the place of an `append` table's, as `--reload` asks.
    restarts: bool = False
    #: Whether this run's `--discard` names the table.
    may_discard: bool = False
    feed: Feed | None = None
    #: For a resource under `dlt_sources`, what a worker makes its dlt source of.
    dlt: dict[str, Any] | None = None
    #: In a merge, a row that is true or not NULL in this column deletes the row of its key.
    deleted_column: str | None = None
    #: With "keep", a build goes on with the table's last rows if no new ones can be had.
    on_error: Literal["fail", "keep"] | None = None

    @property
    def replaces(self) -> bool:
        return self.strategy in (None, "table")


class Action(Struct, frozen=True):
    """A loader, a task, an asset or a Python check."""

    kind: Literal["loader", "task", "asset", "check"]
    name: str
    place: Place
    #: Its function, or the factory that makes it. None for the loader of a source with `from`.
    script: Script | None
    #: The keys of the actions that it depends on.
    after: tuple[TableName, ...] = ()
    #: The SQL nodes that it may read, by kind and folded name, as in `model:orders`.
    references: dict[str, TableName] = {}
    tags: tuple[str, ...] = ()
    description: str | None = None
    #: Only for the DAG artifact: `group`, `meta`, `columns` and `column_lineage`.
    properties: dict[str, Any] = {}
    severity: Literal["error", "warn"] = "error"
    load: Load | None = None
    #: The source that a loader fills.
    source: TableName | None = None
    #: Whether it runs before the SQL, as loaders and all that they need do.
    is_ingress: bool = False
    #: Patterns of the branches besides main on which it runs after the commit.
    branches: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return f"{'python_check' if self.kind == 'check' else self.kind}:{self.name}"

    @property
    def key(self) -> TableName:
        return action_key(self.name)

    @property
    def reads(self) -> dict[TableName, Place]:
        return dict.fromkeys(self.references.values(), self.place)


class ActionOutcome(Struct, frozen=True):
    """How an action ended. `blocked` is a hard skip, which stops all that depends on it."""

    status: Literal["success", "skipped", "blocked", "warned", "failed"]
    payload: Any = None
    metadata: dict[str, Any] = {}
    message: str | None = None
    materialized: bool = True
    run_id: str = ""
    #: ISO 8601.
    time: str = ""


def action_key(name: str) -> TableName:
    """An action's key in the graph and in selections. No table can have this name."""
    return TableName("__action", name)
