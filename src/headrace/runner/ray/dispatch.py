"""The executor whose models and checks run on a cluster."""

import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.volatility import Cause, Volatility
from headrace.engine.session import Session
from headrace.increments.state import Baseline, Passed
from headrace.lake.format.objects import ArrowTable, Result, TableVersion
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.checks import Audit, Check, Expectation
from headrace.pipeline.fingerprint import Fingerprint, digest
from headrace.pipeline.nodes import Node
from headrace.planner.plan import Plan, Step
from headrace.planner.splits import has_batches
from headrace.runner.checks import Verdict
from headrace.runner.executor import NodeExecutor
from headrace.runner.materialized import Materialized
from headrace.runner.outputs import Outputs
from headrace.runner.ray import jobs
from headrace.runner.ray.audits import verdict_of
from headrace.runner.ray.cluster import Cluster
from headrace.runner.ray.inputs import NO_INPUTS, InputFinder
from headrace.runner.ray.job_group import JobGroup
from headrace.runner.ray.models import ModelJobs
from headrace.runner.ray.sharding import Sharding
from headrace.workers.reads import ABSENT, Observation, Observations

_Table = TableVersion | ArrowTable
_OnLine = Callable[[str], None]


class ClusterExecutor:
    """Runs nodes on the cluster. Unit tests stay with `local`, where their fixtures are."""

    def __init__(
        self,
        cluster: Cluster,
        plan: Plan,
        session: Session,
        base: Snapshot,
        outputs: Outputs,
        local: NodeExecutor,
        observations: Observations,
    ) -> None:
        self._observations = observations
        self._cluster, self._base, self._local = cluster, base, local
        self._session, self._outputs = session, outputs
        self._root = plan.project.config.root
        self._inputs = InputFinder(plan, session.lake, outputs)
        self._specs = {step.check.id: step.spec for step in plan.checks}
        self._local_slots = threading.Semaphore(plan.project.config.threads)

    def run(self, step: Step, on_line: _OnLine, baseline: Baseline | None) -> Materialized:
        step = replace(step, result=None)
        inputs = self._inputs.of(step.node, step.spec, looks_through=bool(baseline))
        group = JobGroup(self._cluster, inputs, on_line)
        sharding = Sharding(group, self._session, self._outputs)
        previous = self._base.get(step.node.table) if step.node.writing.accumulates else None
        run = ModelJobs(group, sharding, step, previous, baseline)
        made = run.in_batches() if has_batches(step.node) else run.in_shards()
        parts = group.replies
        self._note_reads(parts)
        others = sorted({part.packages for part in parts if part.packages})
        volatility = [*made.volatility, *(cause for part in parts for cause in part.volatility)]
        return made._replace(
            volatility=list(dict.fromkeys(volatility)),
            packages=digest(others, all(part.packages for part in parts)) if others else None,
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
        group = JobGroup(self._cluster, inputs, on_line)
        verdict = verdict_of(group, Sharding(group, self._session, self._outputs), check, passed)
        self._note_reads(parts := group.replies)
        volatility = [*verdict.volatility, *(cause for part in parts for cause in part.volatility)]
        volatility += [Volatility(Cause.OTHER_PACKAGES) for part in parts if part.packages]
        return verdict._replace(volatility=tuple(dict.fromkeys(volatility)))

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
