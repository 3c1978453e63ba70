"""Carrying out a plan that has deferred code or hooks.

Any statement may change any table, setting or macro. So what follows deferred code or a hook runs
one step at a time, on one thread, and each is rendered and planned again just before it runs.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from headrace.core.errors import Cancelled
from headrace.core.names import TableName
from headrace.core.results import CheckResult, Extent, NodeResult, Notice
from headrace.lake.format.objects import Result, TableVersion
from headrace.pipeline.checks import Audit, Check, Freshness, given_name
from headrace.pipeline.deferred import DeferredCode, Hook, LiveRun
from headrace.pipeline.fingerprint import Fingerprint
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.request import RunRequest
from headrace.pipeline.updates import Incremental
from headrace.planner.history import repeats_rows
from headrace.planner.late import LatePlanner
from headrace.planner.plan import CheckStep, Step
from headrace.runner.executor import NodeExecutor
from headrace.runner.live.early import run_early
from headrace.runner.live.late_code import LateCode
from headrace.runner.live.model_statements import SkippedByHook, StatementRunner
from headrace.runner.live.output_files import OutputFiles
from headrace.runner.live.rechecks import Rechecks
from headrace.runner.live.scheduling import scheduled
from headrace.runner.live.session import StatementSession
from headrace.runner.live.skips import Skips
from headrace.runner.live.tables import DEFINITION, LiveTables
from headrace.runner.materialized import Materialized
from headrace.runner.report import explained
from headrace.runner.schedule import Task, TaskOutcome, run_tasks
from headrace.runner.steps import Steps
from headrace.workers.pool import WorkerPool


class LiveSteps(Steps):
    def __init__(
        self,
        local: NodeExecutor,
        threads: int,
        files: OutputFiles,
        pool: WorkerPool,
        *arguments: Any,
    ) -> None:
        """`threads` is for the early steps, and `local` runs all others in the run's session."""
        super().__init__(*arguments)
        self._local, self._threads, self._files = local, threads, files
        self._pool = pool

    def tasks(self) -> dict[str, Task]:
        return {"run": Task((), self._whole_run, lambda _: None, instant=False)}

    def _whole_run(self) -> TaskOutcome:
        self._begin(self._in_part.request)
        tasks = scheduled(self._plan, super().tasks(), self._cancel)
        if opening := (*self._plan.hooks.setup, *self._plan.hooks.start):
            self._late.perform(opening)
        else:
            self._run_early(tasks)
        self._work = self._local
        in_turn = {
            key: task._replace(perform=partial(self._in_turn, key, task), instant=True)
            for key, task in tasks.items()
        }
        run_tasks(in_turn, 1, lambda: None)
        self._late.perform(self._plan.hooks.end)
        self._tables.save()
        for check in self._rechecks.due() if self._report.succeeded else ():
            self._database.step = check.id
            self._run_check(check)
        self._tables.save()
        may_differ = self._tables.saw_old_state and self.staged
        self.is_repeatable &= self._database.is_repeatable and not may_differ
        return TaskOutcome.SUCCEEDED

    def _cancel(self) -> None:
        self._session.cancel()
        self._pool.cancel()

    def _begin(self, request: RunRequest) -> None:
        plan, session, outputs = self._plan, self._session, self._outputs
        config = plan.project.config
        self._tables = LiveTables(session, outputs, self._base, plan.owner, self.staged)
        self._database = database = StatementSession(
            session,
            self._tables,
            config.statement_namespace or config.namespace,
            plan.project.hooks.database,
            self._notify,
            request.dry_run,
            self._files.redirected,
        )
        stored = (t for t, s in plan.steps.items() if s.node.writing is not Materialization.NONE)
        database.planned.update(stored)
        database.catalog.schemas.update(table.namespace for table in database.planned)
        self._planner = LatePlanner(
            plan, session.lake, self._base, request, outputs.identity, lambda: database.settings
        )
        live = LiveRun(
            database,
            self._files,
            self._log,
            request,
            self._node_results,
            self._check_results,
            self._unrepeatable,
        )
        self._late = LateCode(
            live, database, self._tables, outputs, self._files, config.namespace, self._report.mask
        )
        self._statements = StatementRunner(
            plan,
            live,
            session,
            database,
            self._tables,
            self._pool,
            self._local,
            self._late.prepare,
        )
        self._skips, self._rechecks = Skips(self._report), Rechecks(plan, self._tables, outputs)
        #: What the running step's materialization has written.
        self._written: TableVersion | None = None
        self._is_halted, self._is_early = False, False
        self._after: tuple[Hook, ...] = ()
        #: Of the tasks that ran before any deferred code.
        self._early: dict[str, TaskOutcome] = {}

    def _run_early(self, tasks: dict[str, Task]) -> None:
        plan, self._is_early = self._plan, True
        self._early = run_early(plan, tasks, self._threads, self._cancel)
        self._is_early, self._is_halted = False, TaskOutcome.HALTED in self._early.values()
        for key in self._early:
            self._rechecks.note_run(key)
        for step in plan.steps.values():
            if self._early.get(step.node.id) is TaskOutcome.SUCCEEDED:
                self._planner.note(step.node)
                if step.node.writing is not Materialization.NONE:
                    self._tables.names.setdefault(step.node.table, step.node.table)

    def _in_turn(self, key: str, task: Task) -> TaskOutcome:
        self._session.check_cancelled()
        if self._is_halted or key in self._early:
            return self._early.get(key, TaskOutcome.FAILED)
        if self._skips.holds_back(key, task.after):
            self._rechecks.note_skipped(key)  # A hook may yet change what it checks.
            return TaskOutcome.SUCCEEDED
        self._database.step = key
        outcome = task.perform()
        self._database.step, self._is_halted = None, outcome is TaskOutcome.HALTED
        return outcome

    def _node(self, step: Step) -> TaskOutcome:
        node = step.node
        if self._is_early:
            return super()._node(step)
        if node.kind == "source" and node.table in self._tables.changed:
            return TaskOutcome.SUCCEEDED  # It stood for a view of the lake, which is gone.
        try:
            self._late.perform(self._statements.hooks(node, "pre_hooks"))
            settled = self._late.node(node)
            snapshot = self._tables.snapshot_of(node.table)
            planned = self._planner.step(settled, snapshot, isinstance(node.code, DeferredCode))
        except SkippedByHook as skip:
            self._skips.before(node.id, str(skip))
            return TaskOutcome.SUCCEEDED
        except Cancelled:
            raise
        except Exception as error:
            message = explained(error, node.name, node.place)
            self._report.node(NodeResult(node.id, "failed", str(step.reason), error=message))
            return TaskOutcome.FAILED
        self._after = node.code.after if isinstance(node.code, DeferredCode) else ()
        self._after += self._statements.hooks(node, "post_hooks")
        self._plan.steps[node.table] = planned
        self._in_part.note(planned)
        if self._database.settings:  # They may change the types that the compiler found.
            self._plan.graph.bound.clear()
        return super()._node(planned)

    def _provide(self, step: Step) -> tuple[int | None, Extent | None]:
        if self._is_early:
            return super()._provide(step)
        table, is_stored = step.node.table, step.node.writing is not Materialization.NONE
        self._written = self._statements.materialize(step) if step.node.writes_itself else None
        if is_stored:
            self.staged.pop(table, None)
        rows, extent = super()._provide(step)
        self._tables.note_built(table, is_stored)
        if not self._after:
            return rows, extent
        built = self._tables.version(table)
        try:
            self._late.perform(self._after)
        except SkippedByHook as skip:
            self._skips.after(step.node.id, str(skip))
        self._tables.save([table])
        if built and _appends_unseen_rows(step.node):
            self._tables.note_appended(table, built)
        version = self._tables.version(table)
        return version.rows if version else rows, extent

    def _run(
        self, step: Step, on_line: Callable[[str], None]
    ) -> tuple[Materialized, Extent | None]:
        if self._written:
            return Materialized(Result(self._written), []), None
        return super()._run(step, on_line)

    def _stage(self, node: Node, result: Result, fingerprint: Fingerprint) -> TableVersion:
        """The defaults and constraints that a materialization gave its table stay."""
        if kept := self._written and self._written.properties.get(DEFINITION):
            node = replace(node, properties=node.properties | {DEFINITION: kept})
        return super()._stage(node, result, fingerprint)

    def _check(self, step: CheckStep) -> TaskOutcome:
        return super()._check(step) if self._is_early else self._run_check(step.check)

    def _run_check(self, check: Check) -> TaskOutcome:
        try:
            if isinstance(check, Audit | Freshness) and check.code:
                check = replace(check, code=self._late.code(check.code))
            self._late.prepare(check.reads)
            step = self._planner.check(check)
        except Cancelled:
            raise
        except Exception as error:
            message = explained(error, check.name, check.place)
            self._report.check(CheckResult(check.id, "failed", message))
            return TaskOutcome.FAILED
        self.is_repeatable &= not step.spec.files or step in self._plan.checks
        self._rechecks.note_run(check.id)
        return super()._check(step)

    def _node_results(self) -> dict[TableName, NodeResult]:
        steps, results = self._plan.steps.items(), self._report.nodes
        return {table: results[s.node.id] for table, s in steps if s.node.id in results}

    def _check_results(self) -> list[tuple[str, CheckResult]]:
        return [(given_name(s.check), self._report.checks[s.check.id]) for s in self._plan.checks]

    def _log(self, line: str) -> None:
        self._unrepeatable()
        if self._database.step:
            self._report.printed(self._database.step, line)
        else:
            self._notify(line)

    def _notify(self, message: str) -> None:
        self._report.emit(Notice(self._report.mask(message)))

    def _unrepeatable(self) -> None:
        self.is_repeatable = False


def _appends_unseen_rows(node: Node) -> bool:
    update = node.update
    is_append = isinstance(update, Incremental) and not (update.unique_key or update.is_plain)
    return is_append and repeats_rows(node)
