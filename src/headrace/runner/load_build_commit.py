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
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from headrace.core.errors import HeadraceError, Problem, error_count
from headrace.core.names import TableName
from headrace.core.results import (
    INTERRUPTED,
    CheckResult,
    NodeResult,
    Preview,
    RunResult,
    RunStarted,
)
from headrace.core.signals import uninterrupted
from headrace.engine.previews import preview
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.lake.lake import Lake
from headrace.lake.versioning.commits import Changes, CommitMetadata, stage
from headrace.lake.versioning.merge import publish
from headrace.lake.versioning.protection import record_passed_build
from headrace.lake.versioning.refs import MAIN
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.via import Via
from headrace.pipeline.actions import Action
from headrace.pipeline.request import RunRequest
from headrace.planner.branch_actions import why_withheld
from headrace.planner.discards import emptied
from headrace.planner.plan import Plan, make_plan
from headrace.planner.planning import plan_after_loaders
from headrace.planner.scope import gather_reads
from headrace.project.settings.secrets import masker
from headrace.runner.execution import Execution, execution
from headrace.runner.exports.progress import due_exports
from headrace.runner.journal import Journal
from headrace.runner.limits import build_deadline, check_model_count, time_limits
from headrace.runner.live.output_files import OutputFiles
from headrace.runner.publish.merge_checks import QueryRowChecker
from headrace.runner.publish.recorded_checks import commit_checks
from headrace.runner.publish.safeguards import Tables, broken_views, losses
from headrace.runner.report import Report
from headrace.workers.pool import WorkerPool
from headrace.workers.reads import Observation
from headrace.workers.udfs import UdfCaller
from headrace.workspace.workspace import Workspace

if TYPE_CHECKING:
    from headrace.runner.actions.perform import Actions
    from headrace.runner.ray.cluster import Cluster


class Repeatable(NamedTuple):
    """Of a run whose repetition would reuse every model and check."""

    plan: Plan
    #: What its Python read.
    observed: set[Observation]


def load_build_commit(
    plan: Plan,
    request: RunRequest,
    lake: Lake,
    base: Snapshot,
    workspace: Workspace,
    properties: dict[str, str],
    saved: RunResult | None = None,
) -> tuple[RunResult, Repeatable | None]:
    """`properties` go into the commit.

    A plan of only actions comes with the `saved` results of the models and checks, which hold
    unless a loader changes a table.
    """
    with (
        Journal(plan, lake.store, request, masker(plan.project)) as journal,
        WorkerPool(plan.project.config.timezone, lambda event: report.emit(event)) as pool,
    ):
        report = Report(plan, journal, workspace.listener, saved=saved)
        run = _Run(plan, request, lake, base, pool, report, journal, workspace, properties)
        with closing(run):
            return run.perform(saved), run.repeatable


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
        self._workspace, self._properties = workspace, properties
        self._plan, self._request, self._lake, self._base = plan, request, lake, base
        self._pool, self._report, self._journal = pool, report, journal
        self._config, self._branch = plan.project.config, request.branch or MAIN
        #: What the run reads and builds on. Its changes are published onto `base`.
        self._start = plan.start or base
        self._actions: Actions | None = None
        if plan.actions:
            from headrace.runner.actions import perform

            self._actions = perform.Actions(
                plan, self._start, lake.store, pool, report, request, self._session
            )
        #: What the actions have changed before the models, and after the commit.
        self._loaded = self._actions.loaded if self._actions else {}
        self._written = self._actions.written if self._actions else {}
        doing = f"Run {request.operation} in" if request.operation else "Build"
        self._message = f"{doing} {self._config.name}"
        self._problems: list[Problem] = []
        self._staged: dict[TableName, TableVersion | None] = {}
        #: For each execution, the files of ephemeral results that no later run can reuse.
        self._unrepeatable: list[list[str]] = []
        self._previews: dict[str, Preview] = {}
        self._files: OutputFiles | None = None
        self.repeatable: Repeatable | None = None

    def close(self) -> None:
        if self._files:
            self._files.close()

    def perform(self, saved: RunResult | None) -> RunResult:
        request, report, commit = self._request, self._report, None
        exports = due_exports(self._config, self._branch) if request.publishes else ()
        with self._noting_problems():
            nodes = len(report.nodes) + len(exports)
            report.emit(RunStarted(request.run_id, self._branch, nodes, len(report.checks)))
            if self._load():
                self._build_or_repeat(saved)
        changes = self._changes()
        with self._noting_problems():
            for safeguard in (losses, broken_views) if self._goes_well else ():
                self._problems += safeguard(self._plan, self._base, changes, self._session)
            with uninterrupted():  # So that what the run reports agrees with the branch.
                if self._goes_well and request.publishes:
                    commit, changes = self._commit(changes, self._base)
                    if self._files and self._branch == MAIN:
                        self._files.publish()
            if self._goes_well:
                if exports:
                    self._export()
                self._after_commit(commit or self._base)
            if commit and self._goes_well and self._written:
                self.repeatable = None
                with uninterrupted():
                    self._record_passed(commit)
                    commit, written = self._commit(self._written, commit)
                    changes = {**changes, **written}
        with uninterrupted():
            return self._finish(commit.id if commit else None, changes if commit else {})

    @property
    def _ingress(self) -> list[Action]:
        return [action for action in self._plan.actions if action.is_ingress]

    def _load(self) -> bool:
        """Run the loaders. False if one failed."""
        if not ((actions := self._actions) and (ingress := self._ingress)):
            return True

        reloading = {a.load.table: a.key for a in ingress if a.load and a.load.restarts}

        def table(name: TableName) -> TableVersion | None:
            """A loader that starts anew finds its table empty, with no cursor to go on from."""
            version = actions.loaded.get(name) or self._start.get(name)
            is_pending = name in reloading and reloading[name] not in actions.outcomes
            return replace(version, manifests=()) if version and is_pending else version

        with self._session(table) as session:
            if all(a.load and a.load.feed and a.load.feed.table for a in ingress):
                session.recycled()  # No user's code runs in it, so the models need no new one.
            actions.perform(ingress, session, table, None)
        self._problems += actions.problems
        return not self._report.failures

    def _build_or_repeat(self, saved: RunResult | None) -> None:
        ingress, outcomes = self._ingress, self._actions.outcomes if self._actions else {}
        blocked = [a for a in ingress if a.source and outcomes[a.key].status == "blocked"]
        is_same = all(version == self._start.get(name) for name, version in self._loaded.items())
        if saved and is_same and not blocked:
            self._plan = replace(self._plan, warnings=saved.problems)
            self._report.repeat(saved)
        elif ingress:
            start = stage(self._start, self._loaded, CommitMetadata("Load", draft=True))
            self._plan_again(start, ingress, blocked)
            self._build(start)
            self.repeatable = None if blocked else self.repeatable
        else:
            self._build(self._start)

    def _plan_again(
        self, loaded: Snapshot, ingress: Sequence[Action], blocked: Sequence[Action]
    ) -> None:
        """A loader can hold back all that is downstream of it. That is reported as skipped."""
        report = self._report
        self._plan = plan = plan_after_loaders(
            self._plan, self._request, self._lake, loaded, blocked
        )
        kept = {
            *(step.node.id for step in plan.steps.values()),
            *(step.check.id for step in plan.checks),
            *(action.id for action in (*ingress, *plan.actions)),
        }
        for key in [key for key in (*report.nodes, *report.checks) if key not in kept]:
            report.optional.add(key)
            report.skipped(key, "a loader", "was skipped")

    def _build(self, start: Snapshot) -> None:
        """Run the models and their checks."""
        check_model_count(self._plan)
        if anew := emptied(self._plan):
            start = stage(start, dict.fromkeys(anew), CommitMetadata("Full refresh", draft=True))
        with (
            self._cluster() as cluster,
            self._execution(self._plan, start, self._report, cluster) as work,
        ):
            self._staged, self._files = work.steps.staged, work.files
            deadline = build_deadline(self._plan, self._request.deadline)
            work.perform(deadline, time_limits(self._plan))
            if work.steps.is_repeatable:
                self.repeatable = Repeatable(self._plan, work.steps.observed)
            if self._request.dry_run and self._report.succeeded:
                self._previews = _previews(self._plan, work, self._report)

    def _changes(self) -> Changes:
        """All that the commit holds: renamed, adopted, loaded, built and pruned tables."""
        plan = self._plan
        changes: dict[TableName, TableVersion | None] = {}
        for table in plan.adopted:  # An ephemeral model's table keeps its rows until it is pruned.
            if version := self._start.get(table):
                changes[table] = replace(version, owner=plan.owner)
        changes |= self._loaded | self._staged
        changes |= dict.fromkeys(plan.orphans if self._request.prune else ())
        return plan.renames.recorded(changes, self._base, self._start)

    def _commit(self, changes: Changes, base: Snapshot) -> tuple[Snapshot, Changes]:
        """The branch's new tip, and what this run has changed there.

        If another writer has moved the branch meanwhile, the changes are merged with theirs.
        """
        request = self._request
        note = CommitMetadata(self._message, request.run_id, self._properties)
        checks = commit_checks(self._plan, self._lake, base, request.strict)
        row_checker = QueryRowChecker(self._lake, self._config)
        if not request.via:
            return publish(self._branch, base, changes, note, row_checker, checks), changes
        self._record_passed(built := stage(base, changes, note, checks=checks))
        base.store.flush()
        before, _, after = Via(request.via, self._branch, row_checker).publish(base, built)
        return after, {name: after.get(name) for name in before.differences(after)}

    def _record_passed(self, commit: Snapshot) -> None:
        request = self._request
        if request.command == "build":
            is_whole = not (request.select or request.exclude)
            record_passed_build(self._base, commit, request.run_id, is_whole)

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
        with self._execution(reading, published, report) as work:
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
        note = CommitMetadata(f"{self._message} (not published)", request.run_id, draft=True)
        tables = commit or stage(self._start, self._loaded | self._staged, note).id
        self._journal.finish(result, tables, self._plan)
        try:
            if commit:
                if self._actions:
                    self._actions.record()
                if self._goes_well:
                    self._record_passed(Snapshot(lake.store, commit))
            lake.store.flush()
            lake.storage.remove(path for paths in self._unrepeatable for path in paths)
            lake.trim_cache(self._config.cache_size, besides=request.run_id)
        except (HeadraceError, OSError) as error:  # The commit stands, so the run has not failed.
            problems.append(Problem(f"The run was not recorded: {error}", severity="warning"))
        return replace(result, problems=(*self._plan.warnings, *problems), previews=self._previews)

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

    @contextmanager
    def _session(self, tables: Tables) -> Iterator[Session]:
        lake, config, memory = self._lake, self._config, self._request.memory_limit
        udfs = UdfCaller(self._pool, config.root, lambda _: None)
        with (
            lake.storage.scratch() as scratch,
            Session(lake, tables, config.root, config.timezone, scratch, memory, udfs) as session,
        ):
            yield session.configured(config.duckdb)

    @contextmanager
    def _execution(
        self, plan: Plan, base: Snapshot, report: Report, cluster: "Cluster | None" = None
    ) -> Iterator[Execution]:
        with execution(plan, self._request, self._lake, base, self._pool, report, cluster) as work:
            self._unrepeatable.append(work.steps.unrepeatable)
            yield work

    def _cluster(self) -> "AbstractContextManager[Cluster | None]":
        """A Ray cluster, if the request asks for one and there is work for it."""
        if self._request.executor != "ray":
            return nullcontext()
        if self._plan.is_live:
            self._workspace.notify("Hooks, templates that query, and all after them run here.")
        from headrace.runner.ray.cluster import cluster_for, has_work

        plan = self._plan
        return cluster_for(plan, self._lake, self._request) if has_work(plan) else nullcontext()


def _previews(plan: Plan, work: Execution, report: Report) -> dict[str, Preview]:
    previews, session, tables = {}, work.session, work.outputs.tables
    for table, step in plan.steps.items():
        if step.node.kind == "model" and session.lake.is_whole(tables[table]):
            rows = preview(session, session.scan(tables[table]))
            masked = tuple(tuple(cell and report.mask(cell) for cell in row) for row in rows.rows)
            previews[step.node.id] = replace(rows, rows=masked)
    return previews
