"""The nodes of a pipeline and the checks on them."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from headrace.graph.code import PythonCode, SqlCode
from headrace.graph.errors import Place, Problem
from headrace.graph.names import TableName
from headrace.graph.schema import Columns, Contract, Partition

Severity = Literal["error", "warn"]

_SOURCE_PREFIX = "__source "


def source_relation(source: str, table: str) -> TableName:
    """The name under which a session holds a source. No table of the lake can have it."""
    return TableName(_SOURCE_PREFIX + source, table)


def label(table: TableName) -> str:
    """What to call a table or a source in a message."""
    source = table.namespace.removeprefix(_SOURCE_PREFIX)
    return str(table) if source == table.namespace else source


class Writing(StrEnum):
    """What a node leaves in the lake."""

    NONE = "none"
    VIEW = "view"
    TABLE = "table"
    APPEND = "append"
    OVERWRITE = "overwrite_partitions"

    @property
    def holds_rows(self) -> bool:
        return self not in (Writing.NONE, Writing.VIEW)

    @property
    def accumulates(self) -> bool:
        return self in (Writing.APPEND, Writing.OVERWRITE)


class Node(Struct, frozen=True):
    """A model, or a source: a query that its readers evaluate in place."""

    kind: Literal["model", "source"]
    #: Unique in its kind: the compiler qualifies a name that two models share.
    name: str
    #: The name that readers know it by.
    table: TableName
    place: Place
    #: None if the declaration is broken. Its name is then kept, to spare readers a second error.
    code: SqlCode | PythonCode | None
    writing: Writing = Writing.NONE
    contract: Contract | None = None
    partitioning: tuple[Partition, ...] = ()
    overwrite_filter: SqlCode | None = None
    reusable: bool = True
    description: str | None = None
    tags: tuple[str, ...] = ()
    #: The lake table that a source stands for, unless it is an expression.
    origin: TableName | None = None

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def reads(self) -> dict[TableName, Place]:
        return self.code.reads if self.code else {}

    @property
    def inline(self) -> bool:
        """Whether readers evaluate its query, as it has no rows of its own."""
        return self.kind == "source" or self.writing is Writing.VIEW


class Audit(Struct, frozen=True):
    """A rule that a column of a node must meet."""

    name: Literal["not_null", "unique"]
    table: TableName
    column: str
    place: Place
    severity: Severity = "error"
    id: str = ""

    @property
    def reads(self) -> dict[TableName, Place]:
        return {self.table: self.place}


class Expectation(Struct, frozen=True):
    """A Python function that must return True of its inputs."""

    name: str
    place: Place
    code: PythonCode
    id: str = ""

    @property
    def reads(self) -> dict[TableName, Place]:
        return self.code.reads


Check = Audit | Expectation


class Graph(Struct, frozen=True):
    """A compiled project."""

    #: By the name that readers know each by, in an order in which they can run.
    nodes: dict[TableName, Node]
    checks: tuple[Check, ...]
    #: The columns of each node and lake table, as far as they are known. "" is an unknown type.
    schemas: dict[TableName, Columns] = {}
    #: What each query that was bound gives, before its contract.
    bound: dict[TableName, Columns] = {}
    #: By node or check id, the tables and files that are not there. They stop only a run.
    lacking: dict[str, list[Problem]] = {}
    problems: tuple[Problem, ...] = ()
