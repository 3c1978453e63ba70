"""Planning a step again just before it runs, when its code and its inputs are known."""

from collections.abc import Callable

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.lake.format import fingerprint_parts as part
from headrace.lake.lake import Lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.checks import Check
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.request import RunRequest
from headrace.planner.fingerprints import Fingerprinter, FingerprintSpec, input_part
from headrace.planner.plan import CheckStep, Plan, Planner, Step, is_available
from headrace.planner.reasons import Reason, Why
from headrace.planner.scope import Scope


class LatePlanner(Planner):
    def __init__(
        self,
        plan: Plan,
        lake: Lake,
        base: Snapshot,
        request: RunRequest,
        identity: Callable[[TableName], str | None],
        settings: Callable[[], str | None],
    ) -> None:
        """`identity` is that of a table by now, and `settings` a digest of the session's."""
        scope = Scope({}, (), plan.standing)
        super().__init__(plan.project, scope, lake, base, plan.owner, request)
        self._fingerprinter = _WithSettings(plan, lake, request, settings)
        self._identity = identity

    def note(self, node: Node) -> None:
        """Take in a node that ran as first planned. Its readers may run the Python under it."""
        if node.inline or node.table.is_function:
            self._fingerprinter.of_node(node)

    def step(self, node: Node, snapshot: Snapshot, was_deferred: bool) -> Step:
        """`snapshot` holds the node's table as the run's statements have left it."""
        self._snapshot = snapshot
        self._identities |= {table: self._identity(table) for table in node.reads}
        step = self._step(node)
        if was_deferred and step.reason.why is Why.CODE:  # Its file may well be the same.
            before = self._previous(node, snapshot.get(node.table))
            begins = (
                node.table in node.reads and before and input_part(node.table) not in before.parts
            )
            why = Why.BUILDS_ON if begins else Why.RENDERED
            step = replace(step, reason=replace(step.reason, why=why))
        # Whether a reader will need its rows is not known yet.
        is_unstored = node.writing is Materialization.NONE
        if is_unstored and not step.runs and not is_available(step, self._lake):
            return replace(step, runs=True, reason=Reason(Why.RESULT_GONE))
        return step

    def check(self, check: Check) -> CheckStep:
        self._identities |= {table: self._identity(table) for table in check.reads}
        return self.checks([check])[0]


class _WithSettings(Fingerprinter):
    def __init__(
        self, plan: Plan, lake: Lake, request: RunRequest, settings: Callable[[], str | None]
    ) -> None:
        super().__init__(plan.project, lake, request.bounds, plan.standing)
        self._settings = settings

    def of_node(self, node: Node) -> FingerprintSpec:
        return self._with_settings(super().of_node(node))

    def of_check(self, check: Check) -> FingerprintSpec:
        return self._with_settings(super().of_check(check))

    def _with_settings(self, spec: FingerprintSpec) -> FingerprintSpec:
        if not (settings := self._settings()):
            return spec
        options = digest(spec.own.parts.get(part.OPTIONS), settings)
        return replace(spec, own=replace(spec.own, parts=spec.own.parts | {part.OPTIONS: options}))
