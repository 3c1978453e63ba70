"""Running the models and checks of one plan: on this machine, or on a Ray cluster."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace.core.errors import Cancelled
from headrace.core.names import TableName
from headrace.core.results import Notice
from headrace.core.volatility import Volatility
from headrace.engine.session import Session
from headrace.engine.small_queries import without_workers
from headrace.lake.format.objects import TableVersion
from headrace.lake.lake import Lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.checks import Expectation, Test
from headrace.pipeline.code import PythonCode
from headrace.pipeline.request import RunRequest
from headrace.planner.partial import PartialPlan
from headrace.planner.plan import Plan
from headrace.runner.checks import Checker
from headrace.runner.executor import LocalExecutor, NodeExecutor
from headrace.runner.live.output_files import OutputFiles
from headrace.runner.materialize import Materializer
from headrace.runner.outputs import Outputs
from headrace.runner.python_calls import PythonCaller
from headrace.runner.report import Report
from headrace.runner.schedule import TimeLimit, run_tasks
from headrace.runner.steps import Steps
from headrace.runner.unit_tests import run_test
from headrace.workers.pool import WorkerPool
from headrace.workers.udfs import UdfCaller

if TYPE_CHECKING:
    from headrace.runner.ray.cluster import Cluster


#: A plan counts as many small queries if it has this many, and all that it reads is this small.
_MANY_QUERIES, _SMALL_BYTES, _FEW_ROWS = 100, 64 * 2**20, 10**6


class Execution:
    """One DuckDB session, and the steps that use it. Each unit test gets one of its own."""

    def __init__(
        self,
        plan: Plan,
        request: RunRequest,
        lake: Lake,
        base: Snapshot,
        scratch: Path,
        pool: WorkerPool,
        report: Report,
        cluster: "Cluster | None",
    ) -> None:
        config = plan.project.config
        self._plan, self._pool, self._request = plan, pool, request
        self._running_tests: list[Execution] = []
        self._cluster, self._mask = cluster, report.mask
        self.outputs = outputs = Outputs(plan.standing)
        udfs = UdfCaller(pool, config.root, lambda line: report.emit(Notice(report.mask(line))))
        self.session = Session(
            lake,
            self.outputs.tables.get,
            config.root,
            config.timezone,
            scratch,
            request.memory_limit,
            udfs,
        ).configured(config.duckdb)
        planned = [] if cluster else _python_in(plan)
        functions = PythonCaller(plan.project.parameters, self.session, outputs, pool, planned)
        work: NodeExecutor = LocalExecutor(
            Materializer(plan.graph, base.get, self.session, outputs, functions),
            Checker(self.session, outputs, functions, request.strict, base, self._run_test),
        )
        self.files = OutputFiles(config.root, lake.storage.scratch)
        steps: Callable[..., Steps] = Steps
        if plan.is_live:
            from headrace.runner.live.steps import LiveSteps

            threads = cluster.concurrency if cluster else config.threads
            steps = partial(LiveSteps, work, threads, self.files, pool)
        if cluster:
            from headrace.runner.ray.dispatch import ClusterExecutor

            work = ClusterExecutor(
                cluster, plan, self.session, base, outputs, work, pool.observations
            )
        self.steps = steps(
            plan,
            PartialPlan(plan, base.get, request),
            base,
            self.session,
            outputs,
            work,
            report,
            udfs.volatility,
            pool.observations,
        )

    def perform(
        self, deadline: float | None = None, limits: Mapping[str, TimeLimit] | None = None
    ) -> None:
        config = self._plan.project.config
        threads = self._cluster.concurrency if self._cluster else config.threads
        tasks = self.steps.tasks()
        with ExitStack() as tuned:
            if not (self._cluster or config.concurrency) and _is_many_small_queries(self._plan):
                threads += 1  # Each spends a part of its time waiting for the GIL.
                self._tune_for_small_queries(tuned)
            run_tasks(tasks, threads, self.cancel, deadline, limits)

    def _tune_for_small_queries(self, stack: ExitStack) -> None:
        self.session.has_few_rows = True
        if self.session.lake.location:  # Distant files are worth reading ahead, and in parallel.
            return
        self.session.tune(async_threads=0)
        # A hook may lower `threads`, which DuckDB refuses while its own are stopped.
        if not self._plan.is_live:
            stack.enter_context(without_workers(self.session))

    def _perform_here(self) -> None:
        """On this thread, as each new one needs a cursor. Tests already run beside each other."""
        tasks = {key: task._replace(instant=True) for key, task in self.steps.tasks().items()}
        run_tasks(tasks, 1, self.cancel)

    def cancel(self) -> None:
        self.session.cancel()
        self._pool.cancel()
        if self._cluster:
            self._cluster.cancel()
        for test in list(self._running_tests):
            test.cancel()

    def _run_test(self, test: Test) -> tuple[list[str], list[Volatility]]:
        session = self.session
        return run_test(
            test,
            self._plan,
            session.lake,
            self.outputs.tables,
            session.scratch_path(),
            self._perform_test,
        )

    def _perform_test(
        self, plan: Plan, lake: Lake, base: Snapshot
    ) -> tuple[Report, dict[TableName, TableVersion], list[Volatility]]:
        report, strictly = Report(plan, mask=self._mask), replace(self._request, strict=True)
        with execution(plan, strictly, lake, base, self._pool, report) as test:
            self._running_tests.append(test)
            try:
                (test.perform if _python_in(plan) else test._perform_here)()
            finally:
                self._running_tests.remove(test)
        if not report.succeeded and not report.failures:
            raise Cancelled("Cancelled.")
        staged = {name: version for name, version in test.steps.staged.items() if version}
        return report, staged, test.steps.volatility


@contextmanager
def execution(
    plan: Plan,
    request: RunRequest,
    lake: Lake,
    base: Snapshot,
    pool: WorkerPool,
    report: Report,
    cluster: "Cluster | None" = None,
) -> Iterator[Execution]:
    with lake.storage.scratch() as scratch:
        made = Execution(plan, request, lake, base, scratch, pool, report, cluster)
        with made.session.recycled():
            yield made


def _is_many_small_queries(plan: Plan) -> bool:
    running = [step for step in plan.steps.values() if step.runs]
    if len(running) < _MANY_QUERIES or _python_in(plan):
        return False
    files = {listing for step in running for listing in step.spec.files}
    size = sum(sum(listing.sizes.values()) for listing in files)
    versions = [*plan.standing.values(), *(s.result.table for s in plan.steps.values() if s.result)]
    return size < _SMALL_BYTES and sum(each.rows or 0 for each in versions) < _FEW_ROWS


def _python_in(plan: Plan) -> list[PythonCode]:
    codes = [step.node.code for step in plan.steps.values() if step.runs]
    codes += [s.check.code for s in plan.checks if s.runs and isinstance(s.check, Expectation)]
    return [code for code in codes if isinstance(code, PythonCode)]
