"""The nodes of a pipeline."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.errors import Place
from headrace.core.names import TableName
from headrace.pipeline.actions import Load
from headrace.pipeline.code import PythonCode, Routine, SeedCode, SqlCode
from headrace.pipeline.hooks import HookCall
from headrace.pipeline.policies import Materialization
from headrace.pipeline.schema import Contract, Partition
from headrace.pipeline.updates import Custom, Update

_SOURCE_PREFIX = "__source "


def source_relation(source: str, table: str) -> TableName:
    """The name under which a session holds a source. No table of the lake can have it."""
    return TableName(_SOURCE_PREFIX + source, table)


def label(table: TableName) -> str:
    """What to call a table or a source in a message."""
    source = table.namespace.removeprefix(_SOURCE_PREFIX)
    return str(table).removesuffix("()") if source == table.namespace else source


class Migration(Struct, frozen=True):
    """`migrate_from`: the table whose rows a node takes over."""

    origin: TableName
    place: Place
    #: Whether it may replace a table that was built under the new name.
    force: bool = False


class Node(Struct, frozen=True):
    """A model, a seed, a function, or a source: a query that its readers evaluate in place."""

    kind: Literal["model", "source", "seed", "function"]
    #: Unique in its kind: the compiler qualifies a name that two models share.
    name: str
    #: The name by which other nodes read it.
    table: TableName
    place: Place
    #: None if the declaration has errors. The node stays, so that its readers get no second error.
    code: SqlCode | PythonCode | SeedCode | None
    writing: Materialization = Materialization.NONE
    contract: Contract | None = None
    partitioning: tuple[Partition, ...] = ()
    overwrite_filter: SqlCode | None = None
    reusable: bool = True
    description: str | None = None
    tags: tuple[str, ...] = ()
    #: The lake table that a source stands for, unless it is an expression.
    origin: TableName | None = None
    #: For a source that a loader fills, how the loader's rows are written.
    load: Load | None = None
    update: Update | None = None
    #: A function's types, and its code if that is Python.
    routine: Routine | None = None
    #: False leaves its SQL unbound until it runs.
    sql_analysis: bool = True
    #: Whether it is a part of a test.
    is_fixture: bool = False
    #: Options that a build ignores: `meta`, and the defaults for row diffs.
    properties: dict[str, Any] = {}
    #: Whether each row of its Python function's first input gives its rows on its own.
    row_wise: bool = False
    #: As they are written. The graph has them compiled.
    hooks: tuple[HookCall, ...] = ()
    #: The seconds for which it may run.
    max_duration: float | None = None
    migration: Migration | None = None
    #: The table that its own options name, if its target puts it elsewhere.
    overridden: TableName | None = None

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def reads(self) -> dict[TableName, Place]:
        return self.code.reads if self.code else {}

    @property
    def stored_table(self) -> TableName | None:
        """The name in the lake that it writes, or that its loader does."""
        if self.load:
            return self.load.table
        return None if self.writing is Materialization.NONE else self.table

    @property
    def renamed_columns(self) -> list[tuple[str, str]]:
        """The old and the new name of each column that declares `renamed_from`."""
        fields = self.contract.fields if self.contract else ()
        return [(field.renamed_from, field.name) for field in fields if field.renamed_from]

    @property
    def inline(self) -> bool:
        """Whether it stores no rows, so that its readers evaluate its query."""
        return self.kind == "source" or self.writing is Materialization.VIEW

    @property
    def writes_itself(self) -> bool:
        """Whether its materialization writes its table with statements."""
        return isinstance(self.update, Custom) and self.update.writes

    def without_statements(self) -> "Node":
        """For a test or a preview, in which only the query of such a model is to run."""
        plain = self.writes_itself and replace(self, writing=Materialization.TABLE, update=None)
        return plain or self
