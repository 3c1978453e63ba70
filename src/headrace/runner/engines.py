"""Opening what the stages of a run compute on: DuckDB sessions, executions and a Ray cluster."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from headrace.engine.session import Session
from headrace.lake.lake import Lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.request import RunRequest
from headrace.planner.plan import Plan
from headrace.project.settings.config import Config
from headrace.runner.execution import Execution, execution
from headrace.runner.publish.safeguards import Tables
from headrace.runner.report import Report
from headrace.workers.pool import WorkerPool
from headrace.workers.udfs import UdfCaller

if TYPE_CHECKING:
    from headrace.runner.ray.cluster import Cluster


class Engines:
    def __init__(
        self,
        config: Config,
        request: RunRequest,
        lake: Lake,
        pool: WorkerPool,
        notify: Callable[[str], None],
    ) -> None:
        self._config, self._request, self._lake, self._notify = config, request, lake, notify
        self._pool = pool
        #: For each execution, the files of ephemeral results that no later run can reuse.
        self._unrepeatable: list[list[str]] = []

    @contextmanager
    def session(self, tables: Tables) -> Iterator[Session]:
        lake, config, memory = self._lake, self._config, self._request.memory_limit
        udfs = UdfCaller(self._pool, config.root, lambda _: None)
        with (
            lake.storage.scratch() as scratch,
            Session(lake, tables, config.root, config.timezone, scratch, memory, udfs) as session,
        ):
            yield session.configured(config.duckdb)

    @contextmanager
    def execution(
        self, plan: Plan, base: Snapshot, report: Report, cluster: "Cluster | None" = None
    ) -> Iterator[Execution]:
        with execution(plan, self._request, self._lake, base, self._pool, report, cluster) as work:
            self._unrepeatable.append(work.steps.unrepeatable)
            yield work

    def cluster(self, plan: Plan) -> "AbstractContextManager[Cluster | None]":
        """A Ray cluster, if the request asks for one and there is work for it."""
        if self._request.executor != "ray":
            return nullcontext()
        if plan.is_live:
            self._notify("Hooks, templates that query, and all after them run here.")
        from headrace.runner.ray.cluster import cluster_for, has_work

        return cluster_for(plan, self._lake, self._request) if has_work(plan) else nullcontext()

    def remove_unrepeatable(self) -> None:
        self._lake.storage.remove(path for paths in self._unrepeatable for path in paths)
