"""The checks of a pipeline: audits, expectations, comparisons, freshness and tests."""

from typing import Literal

from msgspec import Struct

from headrace.core.errors import Place
from headrace.core.names import TableName
from headrace.pipeline.code import PythonCode, SqlCode
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Severity
from headrace.pipeline.request import Bounds

TestMode = Literal["model", "macro", "udf", "table_fn"]


#: The query of a measurement ends so, and has a CTE `__measure` with the measured row.
MEASUREMENT_END = "FROM __crossed"


class MinimumSamples(Struct, frozen=True):
    """How many samples a measurement needs, and the column that counts them."""

    least: int
    column: str


class Audit(Struct, frozen=True):
    """A query for offending rows. Without code, it is the built-in `not_null` or `unique`."""

    name: str
    place: Place
    #: The node that it is attached to, if any, and the column.
    table: TableName | None = None
    column: str | None = None
    severity: Severity = "error"
    code: SqlCode | None = None
    #: A name for this use of the audit, in place of its own.
    title: str | None = None
    id: str = ""
    samples: MinimumSamples | None = None

    @property
    def reads(self) -> dict[TableName, Place]:
        own = {self.table: self.place} if self.table else {}
        return own | (self.code.reads if self.code else {})


class Expectation(Struct, frozen=True):
    """A Python function of tables that must return True."""

    name: str
    place: Place
    code: PythonCode
    id: str = ""
    severity: Severity = "error"

    @property
    def reads(self) -> dict[TableName, Place]:
        return self.code.reads


class SameRows(Struct, frozen=True):
    """Two tables that must have the same rows, duplicates included, in `expected`'s columns."""

    name: str
    place: Place
    actual: TableName
    expected: TableName
    #: How far apart two numbers may be, as a decimal.
    tolerance: str | None = None
    all_columns: bool = False
    id: str = ""

    @property
    def reads(self) -> dict[TableName, Place]:
        return {self.actual: self.place, self.expected: self.place}


class Freshness(Struct, frozen=True):
    """How old a source may be. Without code, its age is that of its table's last change."""

    name: str
    place: Place
    #: None if the source is no node of the graph.
    table: TableName | None
    #: A query for the time of the newest row.
    code: SqlCode | None = None
    #: Ages, as SQL intervals.
    warn_after: str | None = None
    error_after: str | None = None
    id: str = ""

    @property
    def reads(self) -> dict[TableName, Place]:
        if self.code:
            return self.code.reads
        return {self.table: self.place} if self.table else {}


class CompiledTest(Struct, frozen=True):
    """A compiled test: a small pipeline of real nodes over fixtures, and the checks on it."""

    nodes: dict[TableName, Node] = {}
    checks: tuple[Audit | SameRows, ...] = ()
    #: The rows that incremental models and snapshots hold before the test.
    existing: tuple[Node, ...] = ()
    #: The tables that it reads from the real lake.
    borrowed: dict[TableName, Place] = {}
    #: The nodes under test.
    subjects: tuple[TableName, ...] = ()
    fixtures: tuple[str, ...] = ()
    #: Every real table that the test involves. Selecting one selects the test.
    covers: tuple[TableName, ...] = ()


class Test(Struct, frozen=True):
    """A unit test or a scenario. The compiler fills in `compiled` from its code."""

    name: str
    place: Place
    kind: Literal["sql_test", "scenario"]
    code: SqlCode
    mode: TestMode | None = None
    tolerance: str | None = None
    all_columns: bool = False
    bounds: Bounds = Bounds()
    tags: tuple[str, ...] = ()
    #: In seconds.
    timeout: float | None = None
    compiled: CompiledTest = CompiledTest()
    id: str = ""

    @property
    def reads(self) -> dict[TableName, Place]:
        return self.compiled.borrowed


Check = Audit | Expectation | SameRows | Freshness | Test


def given_name(check: Check) -> str:
    """What its project calls it."""
    return (isinstance(check, Audit) and check.title) or check.name
