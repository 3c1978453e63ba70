"""Running a unit test or a scenario: its small pipeline is built in a temporary lake."""

from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.names import TableName
from headrace.core.volatility import Volatility
from headrace.lake.format.objects import ArrowTable, TableVersion
from headrace.lake.lake import Lake
from headrace.lake.manifests import with_files
from headrace.lake.versioning.commits import CommitMetadata, stage
from headrace.lake.versioning.ref_names import MAIN
from headrace.lake.versioning.refs import resolve
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.checks import Check, Test
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.request import RunRequest
from headrace.planner.plan import Plan, make_plan
from headrace.planner.scope import Scope
from headrace.runner.report import Report

#: Carries out a plan, and gives its report, the tables it made and the volatility it met.
Perform = Callable[
    [Plan, Lake, Snapshot], tuple[Report, dict[TableName, TableVersion], list[Volatility]]
]


def run_test(
    test: Test,
    outer: Plan,
    real: Lake,
    tables: Mapping[TableName, TableVersion | ArrowTable],
    folder: Path,
    perform: Perform,
) -> tuple[list[str], list[Volatility]]:
    """The test's failures, and why another run might end otherwise."""
    pipeline = test.compiled
    with Lake.temporary(folder, real.storage) as lake:
        base = resolve(lake.store, MAIN)
        borrowed = {name: _borrowed(name, tables[name], real, lake) for name in pipeline.borrowed}

        def plan(nodes: dict[TableName, Node], checks: tuple[Check, ...]) -> Plan:
            scope, request = Scope(nodes, checks, borrowed), RunRequest(bounds=test.bounds)
            return make_plan(
                outer.project, Graph(nodes, checks), scope, lake, base, outer.owner, request
            )

        if pipeline.existing:
            report, made, _ = perform(
                plan({node.table: node for node in pipeline.existing}, ()), lake, base
            )
            if not report.succeeded:
                return report.failures, []
            old = {name: replace(version, fingerprint=None) for name, version in made.items()}
            base = stage(base, old, CommitMetadata("Existing rows", test.id))
        report, _, volatility = perform(plan(pipeline.nodes, pipeline.checks), lake, base)
        return report.failures, volatility


def _borrowed(
    name: TableName, table: TableVersion | ArrowTable, real: Lake, lake: Lake
) -> TableVersion:
    """A table of the real lake, as a version in the test's lake that points to the same files."""
    if isinstance(table, ArrowTable) or table.view:
        raise DataError(f"A test cannot read the view {name} of the lake. Give it rows.")
    files = [replace(f, path=real.storage.source(f.path, f.size)) for f in real.files(table)]
    return replace(table, manifests=with_files(lake.store, (), files))
