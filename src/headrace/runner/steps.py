"""Carrying out a plan's steps, and reporting each."""

import time
from collections.abc import Callable
from functools import partial
from typing import Literal

from msgspec.structs import replace

from headrace.core.errors import Cancelled, ClusterError, ModelError, Problem
from headrace.core.names import TableName
from headrace.core.results import CheckResult, Extent, NodeResult
from headrace.core.splits import Split
from headrace.core.volatility import Cause, Volatility
from headrace.engine.session import Session
from headrace.lake.format import fingerprint_parts as part
from headrace.lake.format.objects import ArrowTable, Ledger, Result, TableVersion
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.checks import Audit, Expectation, Test
from headrace.pipeline.code import Query
from headrace.pipeline.env_vars import concealed
from headrace.pipeline.fingerprint import Fingerprint, digest
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.planner.fingerprints import FingerprintSpec
from headrace.planner.ledgers import find_ledgers, ledger_code
from headrace.planner.partial import PartialPlan, is_plain_table
from headrace.planner.plan import CheckStep, Plan, Step, latest_key
from headrace.runner.audit_baselines import AuditBaselines
from headrace.runner.baselines import Baselines
from headrace.runner.checks import Verdict
from headrace.runner.executor import NodeExecutor
from headrace.runner.file_versions import FileVersions
from headrace.runner.materialized import Materialized
from headrace.runner.outputs import Outputs
from headrace.runner.report import Report, explained
from headrace.runner.schedule import Task, TaskOutcome
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.workers.calls import FailedAssertion
from headrace.workers.reads import Observation, Observations
from headrace.write.contracts import shape
from headrace.write.schemas import documented


class Steps:
    """Has `NodeExecutor` run each step, then records its result for reuse and stages its table."""

    def __init__(
        self,
        plan: Plan,
        in_part: PartialPlan,
        base: Snapshot,
        session: Session,
        outputs: Outputs,
        work: NodeExecutor,
        report: Report,
        udf_volatility: list[Volatility],
        observations: Observations,
    ) -> None:
        self._plan, self._base, self._session, self._outputs = plan, base, session, outputs
        self._work, self._report, self._udf_volatility = work, report, udf_volatility
        self._store, self._observations = session.lake.store, observations
        self._in_part = in_part
        self._baselines = Baselines(plan, in_part, session.lake, base.get, outputs)
        self._audited = AuditBaselines(self._store, outputs, in_part, self._baselines)
        self._versions = FileVersions(plan.project.config.root)
        self._splits: dict[str, Split | None] = {}
        #: What the Python of the nodes and checks so far read, now or when it last ran.
        self.observed: set[Observation] = set()
        #: What running the code showed that rules out reuse.
        self.volatility: list[Volatility] = []
        #: The stored models' versions that differ from the base commit's.
        self.staged: dict[TableName, TableVersion | None] = {}
        #: Whether every node and check so far can be reused as it ended.
        self.is_repeatable = True
        #: Files in the cache that no later run can use.
        self.unrepeatable: list[str] = []

    def tasks(self) -> dict[str, Task]:
        """A node waits for its inputs, and for the checks that are about one of them alone."""
        steps, report = self._plan.steps, self._report
        providers = {table: [step.node.id] for table, step in steps.items()}
        guards: dict[TableName, list[str]] = {}
        tasks = {}
        for each in self._plan.checks:
            check = each.check
            after = [key for table in check.reads for key in providers.get(table, ())]
            tasks[check.id] = Task(
                after, partial(self._check, each), partial(report.skipped, check.id), not each.runs
            )
            if len(check.reads) == 1 and isinstance(check, Audit | Expectation):
                guards.setdefault(next(iter(check.reads)), []).append(check.id)
        for step in steps.values():
            node = step.node
            after = [key for t in node.reads for key in (*providers.get(t, ()), *guards.get(t, ()))]
            tasks[node.id] = Task(
                after, partial(self._node, step), partial(report.skipped, node.id), not step.works
            )
        return tasks

    def _node(self, step: Step) -> TaskOutcome:
        node, began = step.node, time.perf_counter()
        if step.works:
            self._report.started(node.id)
        try:
            rows, extent = self._provide(step)
        except Cancelled:
            return TaskOutcome.FAILED
        except Exception as error:
            message = explained(error, node.name, node.place)
            seconds = time.perf_counter() - began
            self._report.node(
                NodeResult(node.id, "failed", str(step.reason), None, seconds, message)
            )
            return TaskOutcome.HALTED if isinstance(error, ClusterError) else TaskOutcome.FAILED
        if node.kind != "source":
            status: Literal["built", "reused"] = "built" if step.works else "reused"
            seconds = time.perf_counter() - began
            self._report.node(
                NodeResult(
                    node.id,
                    status,
                    str(step.reason),
                    rows,
                    seconds,
                    extent=extent,
                    split=self._splits.get(node.id),
                )
            )
        return TaskOutcome.SUCCEEDED

    def _run(
        self, step: Step, on_line: Callable[[str], None]
    ) -> tuple[Materialized, Extent | None]:
        node, in_part = step.node, self._in_part
        if node.table in in_part.looked_through:
            return self._work.as_view(node), None
        if node.row_wise:
            now, lake = self._outputs.fingerprint(step.spec), self._session.lake
            found = find_ledgers(lake, node, now, self._base.get, in_part.request)
            obstacle, ledgers = (found, None) if isinstance(found, WholeReason) else (None, found)
            made = self._work.run(replace(step, ledgers=ledgers), on_line, None)
        else:
            obstacle = in_part.obstacle(step) if is_plain_table(node) else None
            made = self._work.run(step, on_line, None if obstacle else self._baselines.of(step))
        if isinstance(made.extent, RunWhole):
            return made, in_part.whole(step, made.extent.reason, made.extent.site)
        if not made.extent and (is_plain_table(node) or node.row_wise):
            return made, in_part.whole(step, obstacle or WholeReason.OLD_ROWS_GONE)
        return made, made.extent

    def _provide(self, step: Step) -> tuple[int | None, Extent | None]:
        """Make a node's table available to its readers. Gives its row count, and how it ran."""
        node, result, volatility, packages = step.node, step.result, list[Volatility](), None
        on_line = partial(self._report.printed, node.id)
        began = time.time_ns() if step.runs else None
        extent = None
        if step.runs:
            made, extent = self._run(step, on_line)
            result, volatility, packages = made.result, made.volatility, made.packages
            if isinstance(split := made.split, RunWhole):
                split = self._in_part.on_one_node(step, split.reason, split.site)
            self._splits[node.id] = split
            volatility += self._udf_volatility
            self.volatility += volatility
        elif (
            result
            and node.contract
            and node.contract.others == "keep"
            and not node.writing.accumulates
            and not node.update
        ):
            shape(node.name, result.table.columns, node.contract)  # It is not in the fingerprint.
        if node.inline:  # Its files are read by its readers.
            fingerprint = self._outputs.fingerprint(step.spec).with_volatility(*volatility)
        else:
            keeps_rows = bool(extent and extent.mode == "partial")
            fingerprint = self._fingerprint(node.name, step.spec, began, keeps_rows)
            fingerprint = fingerprint.with_volatility(*volatility)
        if packages:
            other = digest(fingerprint.parts.get(part.PACKAGES), packages)
            fingerprint = replace(fingerprint, parts=fingerprint.parts | {part.PACKAGES: other})
        if not fingerprint.key or node.writing.accumulates or packages:
            self.is_repeatable = False
        if result and node.kind != "source":
            if isinstance(table := result.table, TableVersion) and table.view:
                table = replace(table, view=concealed(table.view), is_concealed=True)
                result = replace(result, table=table)
            if step.runs:
                result = self._baselines.recorded(step, result, fingerprint)
                result = self._with_ledger(node, result, made.ledger, fingerprint)
                if made.failure:
                    raise ModelError(*made.failure)
            self._remember(step, result, fingerprint)
            if step.writes:
                result = Result(self._work.accumulate(node, result, fingerprint, on_line))
            if node.writing is not Materialization.NONE:
                result = Result(self._stage(node, result, fingerprint))
        self._outputs.add(node, step.spec, fingerprint, result)
        return result.table.rows if result else None, extent

    def _fingerprint(
        self, reader: str, spec: FingerprintSpec, began: int | None, keeps_rows: bool = False
    ) -> Fingerprint:
        """The complete fingerprint, now that the inputs are built. `began` is None for a reuse.

        Raises DataError if it saw another version of a file than the rest of the run did.
        """
        if spec.scripts and began is not None:
            observed = self._observations.of(spec.scripts)
            if keeps_rows:  # They still depend on what was read to make them.
                again = {each.read for each in observed}
                observed = (*observed, *(each for each in spec.observed if each.read not in again))
            spec = replace(spec, observed=observed)
            reads = dict.fromkeys(each.read for each in spec.observed)
            self._store.record("reads", spec.reads_key, list(reads))
        self.observed.update(spec.observed)
        self._versions.note_reads(reader, spec.observed)
        volatility = [
            Volatility(Cause.CHANGED_FILES, listing.pattern)
            for listing in self._outputs.files_of(spec)
            if not self._versions.note_listing(reader, listing, began)
        ]
        return self._outputs.fingerprint(spec).with_volatility(*volatility)

    def _with_ledger(
        self, node: Node, result: Result, ledger: Ledger | None, fingerprint: Fingerprint
    ) -> Result:
        """The record outlasts a run that fails, and serves a model that has no table."""
        if not ledger or not (code := ledger_code(node, fingerprint)):
            return result
        self._store.record("ledger", code, ledger := replace(ledger, code=code))
        if not node.writing.holds_rows:
            return result
        return replace(result, table=replace(result.table, ledger=ledger))

    def _remember(self, step: Step, result: Result, fingerprint: Fingerprint) -> None:
        if step.runs and fingerprint.key:
            self._store.record("result", step.result_key(fingerprint.key), result)
        if step.runs and step.node.writing is Materialization.NONE:
            self._store.record("latest", latest_key(self._plan.owner, step.node), fingerprint)
        if isinstance(result.table, ArrowTable) and not fingerprint.key:
            inputs = (self._outputs.tables.get(name) for name in step.node.reads)
            theirs = {f.path for each in inputs if isinstance(each, ArrowTable) for f in each.files}
            self.unrepeatable += {file.path for file in result.table.files} - theirs

    def _stage(self, node: Node, result: Result, fingerprint: Fingerprint) -> TableVersion:
        """The version to publish: the result with today's owner and docs."""
        assert isinstance(result.table, TableVersion)
        version = replace(
            result.table,
            schema=documented(result.table.schema, node.contract),
            view=result.table.view and self._located(result.table.view),
            description=node.description,
            owner=self._plan.owner,
            fingerprint=fingerprint,
            properties=node.properties,
            inputs={} if result.table.view else self._outputs.inputs_of(node),
        )
        if version != self._base.get(node.table):
            self.staged[node.table] = version
        return version

    def _located(self, view: Query) -> Query:
        """The view with the folder of its files, so that it can be read from anywhere."""
        folder = self._session.lake.project_reference(self._plan.project.config.root)
        inlined = tuple((name, self._located(query)) for name, query in view.inlined)
        return replace(view, folder=folder if view.files else None, inlined=inlined)

    def _check(self, step: CheckStep) -> TaskOutcome:
        check, verdict = step.check, Verdict("passed")
        if step.runs and isinstance(check, Expectation | Test):
            self._report.started(check.id)
        began = time.time_ns() if step.runs else None
        try:
            if step.runs:
                on_line = partial(self._report.printed, check.id)
                verdict = self._work.verdict(check, on_line, self._audited.of(step))
            fingerprint = self._fingerprint(check.name, step.spec, began)
        except Cancelled:
            return TaskOutcome.FAILED
        except Exception as error:
            self._report.check(
                CheckResult(check.id, "failed", explained(error, check.name, check.place))
            )
            halts = isinstance(error, FailedAssertion | ClusterError)
            return TaskOutcome.HALTED if halts else TaskOutcome.FAILED
        if verdict.status != "passed":
            self.is_repeatable = False
            message = str(Problem(verdict.finding or "", check.place))
            self._report.check(CheckResult(check.id, verdict.status, message, rows=verdict.rows))
            return TaskOutcome.FAILED if verdict.status == "failed" else TaskOutcome.SUCCEEDED
        volatility = (*verdict.volatility, *self._udf_volatility)
        self.volatility += volatility
        if step.runs:
            if key := fingerprint.with_volatility(*volatility).key:
                self._store.record("passed", key, True)
                self._audited.record(step)
            else:
                self.is_repeatable = False
        self._report.check(CheckResult(check.id, "passed", verdict.finding))
        return TaskOutcome.SUCCEEDED
