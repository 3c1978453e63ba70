"""A run: its loaders, every step of its plan, one commit or none, and then its tasks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace.core.errors import HeadraceError, Problem, error_count
from headrace.core.names import TableName
from headrace.core.results import (
    INTERRUPTED,
    CheckResult,
    Listener,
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
from headrace.lake.versioning.commits import Changes, Note, stage
from headrace.lake.versioning.merge import publish
from headrace.lake.versioning.snapshot import Snapshot
from headrace.model.actions import Action
from headrace.planner.branch_actions import why_withheld
from headrace.planner.discards import emptied
from headrace.planner.history import Wishes
from headrace.planner.plan import Plan, make_plan
from headrace.planner.scope import gather_reads
from headrace.project.settings.secrets import masker
from headrace.runner.actions.perform import Actions
from headrace.runner.execution import Execution, execution
from headrace.runner.journal import Journal
from headrace.runner.options import RunOptions
from headrace.runner.publish.merge_checks import RowReferee
from headrace.runner.publish.recorded_checks import commit_checks
from headrace.runner.publish.safeguards import Tables, broken_views, losses
from headrace.runner.report import Report
from headrace.workers.pool import WorkerPool
from headrace.workers.reads import Observation
from headrace.workers.udfs import UdfCaller

if TYPE_CHECKING:
    from headrace.runner.ray.dispatch import Cluster

#: Plans again on what loaders wrote, without all that is downstream of the loaders given.
Replan = Callable[[Snapshot, Sequence[Action]], Plan]


def run(
    plan: Plan, lake: Lake, base: Snapshot, options: RunOptions, listener: Listener, replan: Replan
) -> tuple[RunResult, set[Observation] | None]:
    """The result, and what its Python read if the same run would now reuse every node and check.

    Results are recorded twice a second, so that the next run resumes even after a kill.
    """
    with (
        Journal(plan, lake.store, options, masker(plan.project)) as journal,
        WorkerPool(plan.project.config.timezone) as pool,
    ):
        report = Report(plan, journal, listener)
        work = _Run(plan, lake, base, options, pool, report, journal)
        return work.result(replan), work.observed if work.is_repeatable else None


class _Run:
    def __init__(
        self,
        plan: Plan,
        lake: Lake,
        base: Snapshot,
        options: RunOptions,
        pool: WorkerPool,
        report: Report,
        journal: Journal,
    ) -> None:
        self._journal = journal
        self.is_repeatable = False
        self.observed: set[Observation] = set()
        self._plan, self._lake, self._base, self._options = plan, lake, base, options
        self._pool, self._report, self._config = pool, report, plan.project.config
        self._actions = Actions(plan, base, lake.store, pool, report, options)
        self._problems: list[Problem] = []
        self._staged: dict[TableName, TableVersion] = {}
        self._unrepeatable: list[list[str]] = []
        self._previews: dict[str, Preview] = {}
        self._message = f"Build {self._config.name}"

    def result(self, replan: Replan) -> RunResult:
        options, report, commit = self._options, self._report, None
        with self._noting_problems():
            report.emit(
                RunStarted(options.run_id, options.branch, len(report.nodes), len(report.checks))
            )
            if start := self._load(replan):
                self._build(start)
        changes = self._changes()
        with self._noting_problems():
            for safeguard in (losses, broken_views) if self._goes_well else ():
                self._problems += safeguard(self._plan, self._base, changes, self._session)
            with uninterrupted():
                if self._goes_well and not options.dry_run:
                    note = Note(self._message, options.run_id)
                    checks = commit_checks(self._plan, self._lake, self._base, options.strict)
                    referee = RowReferee(self._lake, self._config)
                    commit = publish(options.branch, self._base, changes, note, referee, checks)
            if self._goes_well:
                self._follow_up(commit or self._base)
        with uninterrupted():
            return self._finish(commit.id if commit else None, changes if commit else {})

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

    def _load(self, replan: Replan) -> Snapshot | None:
        """The commit that the models start from, which no branch has. None if a loader failed."""
        actions, report = self._actions, self._report
        if not (ingress := [action for action in self._plan.actions if action.is_ingress]):
            return self._base

        reloading = {a.load.table: a.key for a in ingress if a.load and a.load.restarts}

        def table(name: TableName) -> TableVersion | None:
            """A loader that starts anew finds its table empty, with no cursor to go on from."""
            version = actions.loaded.get(name) or self._base.get(name)
            is_pending = name in reloading and reloading[name] not in actions.outcomes
            return replace(version, manifests=()) if version and is_pending else version

        with self._session(table) as session:
            actions.perform(ingress, session, table, None)
        self._problems += actions.refusals
        if report.failures:
            return None
        start = stage(self._base, actions.loaded, Note("Load", draft=True))
        blocked = [
            action
            for action in ingress
            if action.source and actions.outcomes[action.key].status == "blocked"
        ]
        plan = replan(start, blocked)
        kept = {
            *(step.node.id for step in plan.steps.values()),
            *(step.check.id for step in plan.checks),
            *(action.id for action in self._plan.actions if action.is_ingress),
            *(action.id for action in plan.actions),
        }
        for key in [key for key in (*report.nodes, *report.checks) if key not in kept]:
            report.optional.add(key)
            report.skipped(key, "a loader", "was skipped")
        self._plan = replace(plan, adopted=self._plan.adopted, restarts=self._plan.restarts)
        return start

    @contextmanager
    def _session(self, tables: Tables) -> Iterator[Session]:
        lake, config, memory = self._lake, self._config, self._options.memory_limit
        udfs = UdfCaller(self._pool, config.root, lambda _: None)
        with (
            lake.storage.scratch() as scratch,
            Session(lake, tables, config.root, config.timezone, scratch, memory, udfs) as session,
        ):
            yield session

    def _build(self, start: Snapshot) -> None:
        if anew := emptied(self._plan):
            start = stage(start, dict.fromkeys(anew), Note("Full refresh", draft=True))
        with (
            self._cluster() as cluster,
            self._execution(self._plan, start, self._report, cluster) as work,
        ):
            self._staged, self.observed = work.steps.staged, work.steps.observed
            work.perform(self._options.deadline)
            self.is_repeatable = work.steps.is_repeatable and not (
                self._plan.actions or self._plan.withheld
            )
            if self._options.previews and self._report.succeeded:
                self._previews = _previews(self._plan, work, self._report)

    def _cluster(self) -> "AbstractContextManager[Cluster | None]":
        """None is started or reached if there is nothing for it to do."""
        if self._options.executor != "ray":
            return nullcontext()
        from headrace.runner.ray.dispatch import cluster_for, has_work

        plan = self._plan
        return cluster_for(plan, self._lake, self._options) if has_work(plan) else nullcontext()

    def _follow_up(self, published: Snapshot) -> None:
        """Run the tasks, assets and checks, which see that commit and nothing else."""
        plan = self._plan
        for action in plan.withheld:
            self._report.optional.add(action.id)
            if action.kind == "check":
                self._report.check(CheckResult(action.id, "skipped", why_withheld(action)))
            else:
                self._report.node(NodeResult(action.id, "skipped", why_withheld(action)))
        if not (actions := [action for action in plan.actions if not action.is_ingress]):
            return
        scope = gather_reads(plan.graph, published, self._config, actions)
        reading = make_plan(
            plan.project, plan.graph, scope, self._lake, published, plan.owner, Wishes()
        )
        report = Report(reading)
        with self._execution(reading, published, report) as work:
            work.perform()
            if report.failures:
                raise HeadraceError(*report.failures)
            self._actions.perform(actions, work.session, work.outputs.tables.get, published.id)

    @contextmanager
    def _execution(
        self, plan: Plan, base: Snapshot, report: Report, cluster: "Cluster | None" = None
    ) -> Iterator[Execution]:
        options = self._options
        with execution(
            plan,
            self._lake,
            base,
            self._pool,
            report,
            options.strict,
            options.memory_limit,
            cluster,
        ) as work:
            self._unrepeatable.append(work.steps.unrepeatable)
            yield work

    def _changes(self) -> Changes:
        plan = self._plan
        changes: dict[TableName, TableVersion | None] = {}
        for table in plan.adopted:  # An unstored model's table keeps its rows until it is pruned.
            if version := self._base.get(table):
                changes[table] = replace(version, owner=plan.owner)
        dropped = dict.fromkeys(plan.orphans if self._options.prune else ())
        return changes | self._actions.loaded | self._staged | dropped

    def _finish(self, commit: str | None, changes: Changes) -> RunResult:
        options, report, lake, problems = self._options, self._report, self._lake, self._problems
        result = RunResult(
            options.run_id,
            "success" if self._goes_well else "failed",
            commit,
            options.branch,
            tuple(report.nodes.values()),
            tuple(report.checks.values()),
            tuple(sorted(str(name) for name, version in changes.items() if version)),
            tuple(sorted(str(name) for name, version in changes.items() if not version)),
            tuple(problems),
        )
        note = Note(f"{self._message} (not published)", options.run_id, draft=True)
        tables = commit or stage(self._base, self._actions.loaded | self._staged, note).id
        self._journal.finish(result, tables)
        try:
            if commit:
                self._actions.record()
            lake.store.flush()
            lake.storage.remove(path for paths in self._unrepeatable for path in paths)
            lake.trim_cache(self._config.cache_size, besides=options.run_id)
        except (HeadraceError, OSError) as error:  # The outcome stands, and must be told.
            problems.append(Problem(f"The run was not recorded: {error}", severity="warning"))
        return replace(result, problems=(*self._plan.warnings, *problems), previews=self._previews)


def _previews(plan: Plan, work: Execution, report: Report) -> dict[str, Preview]:
    previews, session, tables = {}, work.session, work.outputs.tables
    for table, step in plan.steps.items():
        if step.node.kind == "model" and session.lake.is_whole(tables[table]):
            rows = preview(session, session.scan(tables[table]))
            masked = tuple(tuple(cell and report.mask(cell) for cell in row) for row in rows.rows)
            previews[step.node.id] = replace(rows, rows=masked)
    return previews
