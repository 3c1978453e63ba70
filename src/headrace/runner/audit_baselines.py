"""Recording the inputs on which each audit last passed, so that it need only read what changed.

Any earlier pass will do, of whatever branch or run: the change from there is what gets checked.
"""

from headrace.core.secrets.digests import keyed_digest
from headrace.increments.basis import load_inputs, store_inputs
from headrace.increments.state import Passed, State, size_of
from headrace.lake.format.objects import Basis
from headrace.lake.store import Store
from headrace.pipeline.checks import Audit
from headrace.pipeline.fingerprint import digest
from headrace.planner.partial import PartialPlan
from headrace.planner.plan import CheckStep
from headrace.runner.baselines import Baselines
from headrace.runner.outputs import Outputs

#: Inputs of fewer bytes are audited whole in less time than it takes to find their change.
LEAST_SIZE = 4 * 2**20


class AuditBaselines:
    def __init__(
        self, store: Store, outputs: Outputs, partial: PartialPlan, baselines: Baselines
    ) -> None:
        self._store, self._outputs = store, outputs
        self._partial, self._baselines = partial, baselines

    def of(self, step: CheckStep) -> Passed | None:
        if not self._partial.request.cache or not (found := self._now(step)):
            return None
        key, after = found
        basis = self._store.recall("audited", key, Basis)
        before = basis and load_inputs(self._store, basis, after, keyed_digest)
        return Passed(before, after) if before else None

    def record(self, step: CheckStep) -> None:
        """For an audit that has just passed."""
        if found := self._now(step):
            key, state = found
            basis = Basis(key, "", store_inputs(self._store, state, keyed_digest))
            self._store.record("audited", key, basis)

    def _now(self, step: CheckStep) -> tuple[str, State] | None:
        """The inputs whose changes can be found, and a digest of all else that decides it."""
        audit, spec = step.check, step.spec
        if not isinstance(audit, Audit) or spec.scripts:
            return None
        read = audit.code.compiled if audit.code else audit.reads
        state, others = self._baselines.inputs(spec, read)
        if sum(map(size_of, state.values())) < LEAST_SIZE:
            return None
        if (fingerprint := self._outputs.fingerprint(spec)).volatility:
            return None
        return digest(self._partial.code_of(step, fingerprint), others), state
