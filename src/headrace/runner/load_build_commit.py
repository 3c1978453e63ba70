"""Carrying out a plan, from the loaders to the commit and the tasks after it.

1. Loaders run. Their tables go into a draft commit that no branch names.
2. The models are planned again on that draft, so that they see the new rows and columns.
3. Models, tests and audits run, each as soon as its inputs are ready. New tables are only staged.
4. Safeguards look for rows that would be lost, and for views that would break.
5. If nothing failed, the loaded and staged tables are published in one commit. With `--via`, that
   commit is merged into the branch.
6. On main, files that models wrote are put in place, and exports run. Then tasks, assets and their
   checks do, and read that commit. If they all pass, what their statements wrote is published too.

A failure before step 5 leaves the branch where it was. In any case, the run is recorded.
Steps 1 to 3 are in `staging.py`.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace.core.errors import HeadraceError, Problem, error_count
from headrace.core.results import (
    INTERRUPTED,
    CheckResult,
    NodeResult,
    RunResult,
    RunStarted,
)
from headrace.core.signals import uninterrupted
from headrace.lake.lake import Lake
from headrace.lake.versioning.commits import Changes, CommitMetadata
from headrace.lake.versioning.ref_names import MAIN
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.request import RunRequest
from headrace.planner.branch_actions import why_withheld
from headrace.planner.plan import Plan, make_plan
from headrace.planner.scope import gather_reads
from headrace.project.settings.secrets import masker
from headrace.runner.engines import Engines
from headrace.runner.exports.progress import due_exports
from headrace.runner.journal import Journal
from headrace.runner.no_change import SavedModels
from headrace.runner.publish.commits import commit_changes, record_passed
from headrace.runner.publish.safeguards import broken_views, losses
from headrace.runner.report import Report
from headrace.runner.staging import Repeatable, Staging
from headrace.workers.pool import WorkerPool
from headrace.workspace.workspace import Workspace

if TYPE_CHECKING:
    from headrace.runner.actions.perform import Actions


def load_build_commit(
    plan: Plan,
    request: RunRequest,
    lake: Lake,
    base: Snapshot,
    workspace: Workspace,
    properties: dict[str, str],
    saved: SavedModels | None = None,
) -> tuple[RunResult, Repeatable | None]:
    """`properties` go into the commit.

    A narrowed plan comes with the `saved` results of the other models and checks, which hold
    unless a loader changes a table or an input file.
    """
    with (
        Journal(plan, lake.store, request, masker(plan.project)) as journal,
        WorkerPool(plan.project.config.timezone, lambda event: report.emit(event)) as pool,
    ):
        report = Report(plan, journal, workspace.listener, saved=saved.result if saved else None)
        run = _Run(plan, request, lake, base, pool, report, journal, workspace, properties)
        with closing(run.staging):
            return run.perform(saved), run.staging.repeatable


class _Run:
    def __init__(
        self,
        plan: Plan,
        request: RunRequest,
        lake: Lake,
        base: Snapshot,
        pool: WorkerPool,
        report: Report,
        journal: Journal,
        workspace: Workspace,
        properties: dict[str, str],
    ) -> None:
        self._workspace, self._request, self._lake, self._base = workspace, request, lake, base
        self._report, self._journal = report, journal
        self._config, self._branch = plan.project.config, request.branch or MAIN
        self._engines = engines = Engines(self._config, request, lake, pool, workspace.notify)
        start = plan.start or base  # The run builds on this, and publishes its changes onto `base`.
        self._actions: Actions | None = None
        if plan.actions:
            from headrace.runner.actions import perform

            self._actions = perform.Actions(
                plan, start, lake.store, pool, report, request, engines.session
            )
        self.staging = Staging(plan, request, lake, start, report, engines, self._actions)
        #: What the actions have changed after the commit.
        self._written = self._actions.written if self._actions else {}
        doing = f"Run {request.operation} in" if request.operation else "Build"
        self._note = CommitMetadata(f"{doing} {self._config.name}", request.run_id, properties)
        self._problems: list[Problem] = []

    @property
    def _plan(self) -> Plan:
        return self.staging.plan

    def perform(self, saved: SavedModels | None) -> RunResult:
        request, report, staging, commit = self._request, self._report, self.staging, None
        exports = due_exports(self._config, self._branch) if request.publishes else ()
        with self._noting_problems():
            nodes = len(report.nodes) + len(exports)
            report.emit(RunStarted(request.run_id, self._branch, nodes, len(report.checks)))
            self._problems += staging.load()
            if not report.failures:
                staging.build_or_repeat(saved)
        changes = staging.changes(self._base)
        with self._noting_problems():
            for safeguard in (losses, broken_views) if self._goes_well else ():
                self._problems += safeguard(self._plan, self._base, changes, self._engines.session)
            with uninterrupted():  # So that what the run reports agrees with the branch.
                if self._goes_well and request.publishes:
                    commit, changes = self._commit(changes, self._base)
                    if staging.files and self._branch == MAIN:
                        staging.files.publish()
            if self._goes_well:
                if exports:
                    self._export()
                self._after_commit(commit or self._base)
            if commit and self._goes_well and self._written:
                staging.repeatable = None
                with uninterrupted():
                    record_passed(self._plan, request, self._base, commit)
                    commit, written = self._commit(self._written, commit)
                    changes = {**changes, **written}
        with uninterrupted():
            return self._finish(commit.id if commit else None, changes if commit else {})

    def _commit(self, changes: Changes, base: Snapshot) -> tuple[Snapshot, Changes]:
        plan, request = self._plan, self._request
        return commit_changes(plan, request, self._lake, base, changes, self._note, self._base)

    def _export(self) -> None:
        from headrace.runner.exports.declared import export_in_run

        opened = self._workspace.opened(self._config, self._lake)
        export_in_run(self._workspace, opened, self._plan.graph, self._report)

    def _after_commit(self, published: Snapshot) -> None:
        """Run the tasks, assets and checks, which see that commit and nothing else."""
        plan = self._plan
        for action in plan.withheld:
            self._report.optional.add(action.id)
            if action.kind == "check":
                self._report.check(CheckResult(action.id, "skipped", why_withheld(action)))
            else:
                self._report.node(NodeResult(action.id, "skipped", why_withheld(action)))
        if not (self._actions and (actions := [a for a in plan.actions if not a.is_ingress])):
            return
        scope = gather_reads(plan.graph, published, self._config, actions)
        reading = make_plan(
            plan.project, plan.graph, scope, self._lake, published, plan.owner, RunRequest()
        )
        report = Report(reading)
        with self._engines.execution(reading, published, report) as work:
            work.perform()
            if report.failures:
                raise HeadraceError(*report.failures)
            self._actions.perform(actions, work.session, work.outputs.tables.get, published.id)

    def _finish(self, commit: str | None, changes: Changes) -> RunResult:
        """Record the run. Tables that were not published stay readable, in a draft commit."""
        request, report, lake, problems = self._request, self._report, self._lake, self._problems
        renames = self._plan.renames
        for rename in renames.made if commit else ():
            self._workspace.notify(f"Renamed {rename}.")
        dropped = {name for name, v in changes.items() if not v} - set(renames.origins.values())
        result = RunResult(
            request.run_id,
            "success" if self._goes_well else "failed",
            commit,
            self._branch,
            tuple(report.nodes.values()),
            tuple(report.checks.values()),
            tuple(sorted(str(name) for name, version in changes.items() if version)),
            tuple(sorted(map(str, dropped))),
            tuple(problems),
        )
        note = CommitMetadata(f"{self._note.message} (not published)", request.run_id, draft=True)
        tables = commit or self.staging.draft(note).id
        self._journal.finish(result, tables, self._plan)
        try:
            if commit:
                if self._actions:
                    self._actions.record()
                if self._goes_well:
                    record_passed(self._plan, request, self._base, Snapshot(lake.store, commit))
            lake.store.flush()
            self._engines.remove_unrepeatable()
            lake.trim_cache(self._config.cache_size, besides=request.run_id)
        except (HeadraceError, OSError) as error:  # The commit stands, so the run has not failed.
            problems.append(Problem(f"The run was not recorded: {error}", severity="warning"))
        return replace(
            result, problems=(*self._plan.warnings, *problems), previews=self.staging.previews
        )

    @property
    def _goes_well(self) -> bool:
        return self._report.succeeded and not error_count(self._problems)

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self._problems.append(INTERRUPTED)
        except HeadraceError as error:
            self._problems += error.problems
