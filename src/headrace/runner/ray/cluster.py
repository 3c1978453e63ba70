"""The driver's connection to a cluster: it sends jobs out, and takes in what they made."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

from headrace.core.errors import ProjectError
from headrace.core.units import bytes_in
from headrace.increments.shards.strategy import Capacity
from headrace.lake.format.objects import ArrowFile, ArrowTable, DataFile, Manifest, TableVersion
from headrace.lake.format.records import DataLocation
from headrace.lake.lake import Lake
from headrace.lake.storage.location import CLAIM
from headrace.pipeline.checks import Audit, Expectation
from headrace.pipeline.request import RunRequest
from headrace.planner.plan import CheckStep, Plan, Step
from headrace.project.settings.config import Config
from headrace.runner.ray import jobs, shipping
from headrace.runner.ray.connection import GatewayConnection, connected

_Table = TableVersion | ArrowTable
_OnLine = Callable[[str], None]

#: For each CPU of a cluster that has no node yet.
_ASSUMED_MEMORY = 2 * 2**30


class Cluster:
    """A connection for one plan."""

    def __init__(
        self, plan: Plan, lake: Lake, gateway: GatewayConnection, settings: jobs.RunSettings
    ) -> None:
        self._plan, self._lake, self._gateway, self._settings = plan, lake, gateway, settings
        self.cancel = gateway.cancel
        #: One more task waits than can run, which is what makes a cluster grow if it can.
        self.concurrency = plan.project.config.concurrency or (gateway.cpus or 0) + 1
        self.capacity = _capacity(plan.project.config, settings.memory_limit, gateway)
        self._slots = threading.Semaphore(self.concurrency)
        self._shipping, self._is_shipped = threading.Lock(), False
        self._shared: set[object] = set()

    def perform(
        self,
        operation: jobs.Operation,
        inputs: jobs.Inputs,
        on_line: _OnLine,
        more: Iterable[_Table] = (),
        share: jobs.NodeShare | None = None,
    ) -> jobs.JobResult:
        """`more` are the tables that the operation reads besides its inputs."""
        store, tables = self._lake.store, [*inputs.tables.values(), *more]
        for table in tables:  # An earlier run may have left it on this machine alone.
            if not self._shared.issuperset(_parts(table)):
                self._lake.share(table)
                self._shared.update(_parts(table))
        self._lake.storage.share(jobs.files_read(operation))
        ids = [each.id for t in tables if isinstance(t, TableVersion) for each in t.all_manifests]
        job = jobs.RayJob(self._settings, operation, inputs, store.get_all(ids, Manifest), share)
        with self._slots:
            while isinstance(reply := self._gateway.perform(job, on_line), jobs.ProjectMissing):
                self._ship()
        if isinstance(reply, jobs.JobFailure):
            raise reply.kind(*reply.problems)
        for manifest in reply.manifests:
            store.add(manifest)
        for made in jobs.tables_in(reply.value):
            self._shared.update(_parts(made))
        return reply

    def perform_all(
        self,
        work: Sequence[tuple[jobs.Operation, jobs.Inputs]],
        on_line: _OnLine,
        more: Sequence[_Table] = (),
    ) -> Iterator[jobs.JobResult]:
        """The replies in order. After a failure no more are begun.

        All replies that came are given, and then the earliest job's error is raised.
        """
        capacity = self.capacity
        cpus = min(max(capacity.workers // max(len(work), 1), 1), capacity.per_node)
        share = jobs.NodeShare(cpus, cpus * capacity.memory if capacity.whole_memory else None)
        with ThreadPoolExecutor(self.concurrency) as threads:
            futures = [threads.submit(self.perform, *each, on_line, more, share) for each in work]
            wait(futures, return_when=FIRST_EXCEPTION)
            threads.shutdown(cancel_futures=True)
        ended = [future for future in futures if not future.cancelled()]
        yield from (future.result() for future in ended if not future.exception())
        for future in ended:
            future.result()

    def discard(self, files: Iterable[DataFile | ArrowFile]) -> None:
        """Remove files that only passed rows from one task to another."""
        self._lake.storage.remove({file.path for file in files})

    def _ship(self) -> None:
        with self._shipping:
            if not self._is_shipped:
                steps: list[Step | CheckStep] = [*self._plan.steps.values(), *self._plan.checks]
                read = [listing for step in steps for listing in step.spec.files]
                self._gateway.send_project(shipping.pack(self._settings.root, read))
                self._is_shipped = True


def _capacity(config: Config, memory_limit: str | None, gateway: GatewayConnection) -> Capacity:
    workers = config.concurrency or gateway.cpus or 0
    cpus, memory = gateway.node or (1, _ASSUMED_MEMORY)
    limit = memory_limit or config.duckdb.with_values.get("memory_limit")
    with suppress(ProjectError):  # There is none, or it is no number of bytes.
        return Capacity(workers, bytes_in(str(limit)), cpus)
    return Capacity(workers, memory // cpus, cpus, memory)


def has_work(plan: Plan) -> bool:
    checks = (step.check for step in plan.checks if step.runs)
    return any(step.works for step in plan.steps.values()) or any(
        isinstance(check, Audit | Expectation) for check in checks
    )


@contextmanager
def cluster_for(plan: Plan, lake: Lake, request: RunRequest) -> Iterator[Cluster]:
    config, location = plan.project.config, lake.location
    with (
        lake.storage.scratch() as scratch,
        shipping.marker_in(config.root) as root_marker,
        connected(request.deadline) as gateway,
    ):
        catalog: str | None = None
        lake_marker: Path | None = scratch
        if location and location.data:
            catalog = lake.store.catalog.identity()
            lake_marker = None if location.data.startswith("s3://") else Path(location.data, CLAIM)
        else:
            location = DataLocation("", str(lake.address))
        settings = jobs.RunSettings(
            request.run_id,
            config.root,
            root_marker,
            location,
            catalog,
            lake_marker,
            config.timezone,
            config.duckdb.with_values,
            request.memory_limit,
            request.strict,
        )
        yield Cluster(plan, lake, gateway, settings)


def _parts(table: _Table) -> Iterable[object]:
    return [table.path] if isinstance(table, ArrowTable) else table.all_manifests
