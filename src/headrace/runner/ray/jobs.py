"""What travels between the driver and a task. None of it holds rows."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from headrace.core.errors import Place, Problem
from headrace.core.names import Scalar, TableName
from headrace.core.volatility import Volatility
from headrace.increments.cursors.batch_files import BatchFiles
from headrace.increments.shards.inputs import DataFiles, stored_files
from headrace.increments.shards.tasks import ShardTask
from headrace.increments.state import Baseline, Passed
from headrace.lake.format.objects import ArrowTable, Manifest, Result, TableVersion
from headrace.lake.format.records import DataLocation
from headrace.pipeline.checks import Audit, Expectation
from headrace.pipeline.code import Query
from headrace.pipeline.duckdb_options import DuckDbOptions
from headrace.pipeline.environment import Environment
from headrace.pipeline.fingerprint import Fingerprint
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.schema import Column
from headrace.planner.external_files import Listing
from headrace.planner.plan import Step
from headrace.runner.incremental import Batches
from headrace.runner.materialized import Materialized
from headrace.workers.reads import Observation
from headrace.write.strategies.cursor_windows import Window


class RunSettings(Struct, frozen=True):
    """What all jobs of a run have in common."""

    run_id: str
    root: Path
    #: Exists on the machines that see this very project folder. None if it could not be made.
    root_marker: Path | None
    #: Where the lake's files are. Its address and credentials stay with the driver.
    location: DataLocation
    #: Which catalog must have claimed that place. None for the lake's own folder.
    catalog: str | None
    #: Exists on the machines that see the lake's files. None for S3.
    lake_marker: Path | None
    timezone: str
    duckdb: DuckDbOptions
    memory_limit: str | None
    strict: bool


class Materialize(Struct, frozen=True):
    step: Step
    #: The table that it adds its rows to, for its columns.
    previous: TableVersion | None
    baseline: Baseline | None
    batches: Batches | None


class FindBatches(Struct, frozen=True):
    step: Step


class MaterializeBatch(Struct, frozen=True):
    step: Step
    window: Window
    #: They stand in for the inputs of these names.
    files: BatchFiles


class UpdateInPart(Struct, frozen=True):
    """Its value is a RunWhole if that is what the driver must see to."""

    step: Step
    baseline: Baseline


class BucketInput(Struct, frozen=True):
    """Sort the first input of a row-wise model into buckets, by this expression."""

    step: Step
    bucket: str


class CallRowWise(Struct, frozen=True):
    step: Step
    rows: DataFiles


class UniteLedgers(Struct, frozen=True):
    step: Step
    entries: list[TableVersion]
    #: `Ledger.columns`.
    columns: str


class Accumulate(Struct, frozen=True):
    node: Node
    new: Result
    fingerprint: Fingerprint
    previous: TableVersion | None


class RunCheck(Struct, frozen=True):
    check: Audit | Expectation
    passed: Passed | None


class CheckChange(Struct, frozen=True):
    """Its value is whether the change alone shows that the audit still holds."""

    audit: Audit
    passed: Passed


class CheckUnique(Struct, frozen=True):
    """Its value is whether a bitmap shows a column to be unique where a condition holds."""

    rows: DataFiles
    column: Column
    condition: str


Operation = (
    Materialize
    | UpdateInPart
    | Accumulate
    | FindBatches
    | MaterializeBatch
    | ShardTask
    | BucketInput
    | CallRowWise
    | UniteLedgers
    | RunCheck
    | CheckChange
    | CheckUnique
)


class Inputs(Struct, frozen=True):
    """The part of the run, the project and the catalog that one node or check needs."""

    graph: Graph
    tables: dict[TableName, TableVersion | ArrowTable]
    standing: dict[TableName, TableVersion]
    queries: dict[TableName, Query]
    #: Only those that its function takes, so that a secret goes nowhere else.
    parameters: dict[str, Scalar]
    #: The files outside the lake that it reads, as the driver sees them.
    files: tuple[Listing, ...]
    #: What each `Query.folder` means on the driver.
    folders: dict[str, Path]
    #: Where each environment of its Python is declared, and its `packages` on the driver.
    environments: dict[Environment, tuple[Place, str | None]]
    #: What the driver has installed, if some of its Python declares no environment.
    installed: frozenset[str] | None
    needs_project: bool
    #: Whether its Python's source suggests that it reads files, which could be any.
    reads_any_file: bool


class NodeShare(Struct, frozen=True):
    """What a job may take of its node, since others of its kind run beside it."""

    threads: int
    #: In bytes. None if the user has set a limit.
    memory: int | None


class RayJob(Struct, frozen=True):
    settings: RunSettings
    operation: Operation
    inputs: Inputs
    manifests: list[Manifest]
    share: NodeShare | None = None

    def __repr__(self) -> str:
        return "RayJob()"  # Never the secrets.


class JobResult(Struct, frozen=True):
    value: Any
    #: Those of the tables in `value`.
    manifests: list[Manifest]
    #: Why the result cannot be reused: Python functions in its SQL, or files that changed.
    volatility: tuple[Volatility, ...]
    #: A digest of the packages that ran it, if they are not the driver's.
    packages: str | None
    #: What its Python read, by `script_key`.
    observed: dict[str, set[Observation]]


class JobFailure(Struct, frozen=True):
    kind: type[Exception]
    problems: tuple[Problem, ...]


class ProjectMissing(Struct, frozen=True):
    """The job is to be sent again, with the project's folder."""


Reply = JobResult | JobFailure | ProjectMissing


def files_read(operation: Operation) -> list[str]:
    """The lake's files that an operation names itself, and not through a table."""
    if isinstance(operation, MaterializeBatch):
        return [file.path for own in operation.files.values() for file in own.files]
    if isinstance(operation, CheckUnique):
        return [file.path for file in operation.rows.files]
    shards = operation.shown.values() if isinstance(operation, ShardTask) else ()
    return [file.path for shard in shards for file in stored_files(shard)]


def tables_in(value: object) -> list[TableVersion | ArrowTable]:
    """The tables that an operation made."""
    if isinstance(value, Materialized):
        return [value.result.table, *([value.ledger.entries] if value.ledger else [])]
    return [value] if isinstance(value, TableVersion) else []
