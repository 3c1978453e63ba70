"""The driver's side of work on a cluster: it sends jobs out, and takes in what they made."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.volatility import Cause, Volatility
from headrace.increments.state import Baseline, Passed
from headrace.lake.format.objects import ArrowTable, Manifest, Result, TableVersion
from headrace.lake.format.records import DataLocation
from headrace.lake.lake import Lake
from headrace.lake.storage.location import CLAIM
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.checks import Audit, Check, Expectation
from headrace.pipeline.fingerprint import Fingerprint, digest
from headrace.pipeline.nodes import Node
from headrace.pipeline.request import RunRequest
from headrace.pipeline.updates import cursor_of
from headrace.planner.plan import CheckStep, Plan, Step
from headrace.runner.checks import Verdict
from headrace.runner.executor import NodeExecutor
from headrace.runner.incremental import Batches
from headrace.runner.materialized import Materialized
from headrace.runner.outputs import Outputs
from headrace.runner.ray import jobs, shipping
from headrace.runner.ray.connection import GatewayConnection, connected
from headrace.runner.ray.inputs import NO_INPUTS, InputFinder
from headrace.workers.reads import ABSENT, Observation, Observations

_Table = TableVersion | ArrowTable
_OnLine = Callable[[str], None]


class Cluster:
    """A connection for one plan."""

    def __init__(
        self, plan: Plan, lake: Lake, gateway: GatewayConnection, settings: jobs.RunSettings
    ) -> None:
        self._plan, self._lake, self._gateway, self._settings = plan, lake, gateway, settings
        self.cancel = gateway.cancel
        #: One more task waits than can run, which is what makes a cluster grow if it can.
        self.concurrency = plan.project.config.concurrency or (gateway.cpus or 0) + 1
        self._slots = threading.Semaphore(self.concurrency)
        self._shipping, self._is_shipped = threading.Lock(), False
        self._shared: set[object] = set()

    def perform(
        self,
        operation: jobs.Operation,
        inputs: jobs.Inputs,
        on_line: _OnLine,
        more: Iterable[_Table] = (),
    ) -> jobs.JobResult:
        """`more` are the tables that the operation reads besides its inputs."""
        store, tables = self._lake.store, [*inputs.tables.values(), *more]
        for table in tables:  # An earlier run may have left it on this machine alone.
            if not self._shared.issuperset(_parts(table)):
                self._lake.share(table)
                self._shared.update(_parts(table))
        ids = [each.id for t in tables if isinstance(t, TableVersion) for each in t.all_manifests]
        job = jobs.RayJob(self._settings, operation, inputs, store.get_all(ids, Manifest))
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

    def _ship(self) -> None:
        with self._shipping:
            if not self._is_shipped:
                steps: list[Step | CheckStep] = [*self._plan.steps.values(), *self._plan.checks]
                read = [listing for step in steps for listing in step.spec.files]
                self._gateway.send_project(shipping.pack(self._settings.root, read))
                self._is_shipped = True


class ClusterExecutor:
    """Runs nodes on the cluster. Unit tests stay with `local`, where their fixtures are."""

    def __init__(
        self,
        cluster: Cluster,
        plan: Plan,
        lake: Lake,
        base: Snapshot,
        outputs: Outputs,
        local: NodeExecutor,
        observations: Observations,
    ) -> None:
        self._observations = observations
        self._cluster, self._lake, self._base, self._local = cluster, lake, base, local
        self._root = plan.project.config.root
        self._inputs = InputFinder(plan, lake, outputs)
        self._specs = {step.check.id: step.spec for step in plan.checks}
        self._local_slots = threading.Semaphore(plan.project.config.threads)

    def run(self, step: Step, on_line: _OnLine, baseline: Baseline | None) -> Materialized:
        step, cursor = replace(step, result=None), cursor_of(step.node.update)
        inputs = self._inputs.of(step.node, step.spec, looks_through=bool(baseline))
        own: list[_Table] = [step.history.table] if step.history.table else []
        if baseline:
            own += [baseline.table]
            own += [each for each in baseline.before.values() if isinstance(each, TableVersion)]
        own += step.ledgers.tables if step.ledgers else []
        batches, parts = None, []
        if cursor and cursor.batch_size:
            parts = [self._cluster.perform(jobs.FindBatches(step), inputs, on_line, own)]
            batches = parts[0].value
            if batches.windows[1:]:
                parts += (done := self._each_batch(step, batches, inputs, on_line, own))
                made: list[Materialized] = [each.value for each in done]
                volatility = (
                    *batches.volatility,
                    *(cause for each in made for cause in each.volatility),
                )
                batches = Batches(batches.windows, volatility, [each.result.table for each in made])
                own += batches.tables
        previous = self._base.get(step.node.table) if step.node.writing.accumulates else None
        operation = jobs.Materialize(step, previous, baseline, batches)
        parts.append(self._cluster.perform(operation, inputs, on_line, own))
        self._discard(batches.tables if batches else ())
        whole: Materialized = parts[-1].value
        self._note_reads(parts)
        others = sorted({part.packages for part in parts if part.packages})
        return Materialized(
            whole.result,
            [*whole.volatility, *(cause for part in parts for cause in part.volatility)],
            digest(others, all(part.packages for part in parts)) if others else None,
            whole.extent,
            whole.ledger,
            whole.failure,
        )

    def as_view(self, node: Node) -> Materialized:
        return self._local.as_view(node)

    def accumulate(
        self, node: Node, new: Result, fingerprint: Fingerprint, on_line: _OnLine
    ) -> TableVersion:
        previous = self._base.get(node.table)
        operation = jobs.Accumulate(node, new, fingerprint, previous)
        tables = [new.table, *([previous] if previous else [])]
        version: TableVersion = self._cluster.perform(operation, NO_INPUTS, on_line, tables).value
        return version

    def verdict(self, check: Check, on_line: _OnLine, passed: Passed | None = None) -> Verdict:
        if not isinstance(check, Audit | Expectation):
            with self._local_slots:
                return self._local.verdict(check, on_line)
        inputs = self._inputs.of(check, self._specs[check.id], looks_through=bool(passed))
        before = passed.before.values() if passed else ()
        old = [each for each in before if isinstance(each, TableVersion)]
        done = self._cluster.perform(jobs.RunCheck(check, passed), inputs, on_line, old)
        self._note_reads([done])
        verdict: Verdict = done.value
        other = [Volatility(Cause.OTHER_PACKAGES)] if done.packages else []
        return verdict._replace(volatility=(*verdict.volatility, *done.volatility, *other))

    def _note_reads(self, parts: Iterable[jobs.JobResult]) -> None:
        """A node's copy of a file has stamps of its own, which say nothing of its version."""
        for part in parts:
            for key, observed in part.observed.items():
                self._observations.add(key, map(self._with_local_stamp, observed))

    def _with_local_stamp(self, seen: Observation) -> Observation:
        if not seen.read.is_of_path:
            return seen
        here = self._observations.observer.now(self._root, seen.read)
        if seen.state == ABSENT != here.state and not Path(seen.read.name).is_absolute():
            raise DataError(
                f"Its Python looked for {seen.read.name}, which the Ray node lacks. Nodes are sent "
                "the project's folder less its settings, hidden files and target/. Rename the "
                "file, or mount the folder on every node."
            )
        return here if here.state == seen.state else replace(seen, stamp=None)

    def _discard(self, batches: Iterable[_Table]) -> None:
        """No run can reuse them, and they would push what it can out of the cache."""
        for table in batches:
            self._lake.storage.remove(file.path for file in self._lake.result_files(table))

    def _each_batch(
        self, step: Step, batches: Batches, inputs: jobs.Inputs, on_line: _OnLine, own: list[_Table]
    ) -> Sequence[jobs.JobResult]:
        """After a failure no more are begun, and the earliest batch's error is raised."""
        with ThreadPoolExecutor(self._cluster.concurrency) as threads:
            futures = [
                threads.submit(
                    self._cluster.perform, jobs.MaterializeBatch(step, window), inputs, on_line, own
                )
                for window in batches.windows
            ]
            wait(futures, return_when=FIRST_EXCEPTION)
            threads.shutdown(cancel_futures=True)
        return [future.result() for future in futures]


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
