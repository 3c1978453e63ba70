"""A run: every step of a plan, then one commit or none."""

import os
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from headrace.engine.session import Session
from headrace.graph.errors import HeadraceError, Problem
from headrace.graph.names import TableName
from headrace.graph.results import Listener, Preview, RunResult, RunStarted
from headrace.lake.commits import Changes, publish, stage
from headrace.lake.lake import Lake
from headrace.lake.objects import TableVersion
from headrace.lake.refs import RunRecord
from headrace.lake.snapshot import Snapshot
from headrace.planner.plan import Plan
from headrace.runner.execution import execution
from headrace.runner.outputs import Outputs
from headrace.runner.report import Report
from headrace.runner.signals import uninterrupted
from headrace.tables.previews import preview
from headrace.workers.pool import WorkerPool

INTERRUPTED = Problem("Interrupted.")


class RunOptions(Struct, frozen=True):
    run_id: str
    branch: str
    dry_run: bool = False
    strict: bool = True
    prune: bool = False
    memory_limit: str | None = None
    previews: bool = False


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


def run(
    plan: Plan, lake: Lake, base: Snapshot, options: RunOptions, listener: Listener
) -> RunResult:
    """Each result is recorded as it comes, so that the next run resumes however this one ends."""
    config, store = plan.project.config, lake.store
    report, problems = Report(plan, listener), list[Problem]()
    previews: dict[str, Preview] = {}
    with (
        WorkerPool(config.timezone) as pool,
        execution(plan, lake, base, pool, report, options.strict, options.memory_limit) as work,
    ):
        steps = work.steps
        try:
            report.emit(
                RunStarted(options.run_id, options.branch, len(report.nodes), len(report.checks))
            )
            work.perform()
            if options.previews and report.succeeded:
                previews = _previews(plan, work.session, work.outputs, report)
        except KeyboardInterrupt:
            problems.append(INTERRUPTED)
        except HeadraceError as error:
            problems += error.problems
    changes = _changes(plan, base, steps.staged, options.prune)
    message = f"Build {config.name}"
    commit = None
    with uninterrupted():
        if report.succeeded and not problems and not options.dry_run:
            try:
                commit = publish(store, options.branch, base, changes, message, options.run_id)
            except HeadraceError as error:
                problems += error.problems
        result = RunResult(
            options.run_id,
            "success" if report.succeeded and not problems else "failed",
            commit,
            options.branch,
            tuple(report.nodes.values()),
            tuple(report.checks.values()),
            tuple(sorted(str(name) for name, version in changes.items() if commit and version)),
            tuple(sorted(str(name) for name, version in changes.items() if commit and not version)),
            tuple(problems),
        )
        tables = commit or stage(
            store, base, steps.staged, f"{message} (not published)", options.run_id
        )
        store.record("run", options.run_id, RunRecord(result, tables))
        try:
            store.flush()
            for path in steps.unrepeatable:
                lake.folder.path(path).unlink(missing_ok=True)
            lake.folder.trim_cache()
        except (HeadraceError, OSError) as error:  # The outcome stands, and must be told.
            problems.append(Problem(f"The run was not recorded: {error}", severity="warning"))
    return replace(result, problems=(*plan.warnings, *problems), previews=previews)


def _changes(
    plan: Plan, base: Snapshot, staged: dict[TableName, TableVersion], prune: bool
) -> Changes:
    changes: dict[TableName, TableVersion | None] = {}
    for table in plan.adopted:  # An unstored model's table keeps its rows until it is pruned.
        if version := base.get(table):
            changes[table] = replace(version, owner=plan.owner)
    return changes | staged | dict.fromkeys(plan.orphans if prune else ())


def _previews(plan: Plan, session: Session, outputs: Outputs, report: Report) -> dict[str, Preview]:
    previews = {}
    for table, step in plan.steps.items():
        if step.node.kind == "model" and session.lake.is_whole(outputs.tables[table]):
            rows = preview(session, session.scan(outputs.tables[table]))
            masked = tuple(tuple(cell and report.mask(cell) for cell in row) for row in rows.rows)
            previews[step.node.id] = replace(rows, rows=masked)
    return previews
