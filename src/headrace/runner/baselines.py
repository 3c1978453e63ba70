"""Recording what each table of a run is built from, and comparing that with its last build."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.core.volatility import Cause
from headrace.increments.basis import load_inputs, store_inputs
from headrace.increments.state import Baseline, Files, Glob, State, sources
from headrace.lake.format.objects import Basis, Result, TableVersion
from headrace.lake.lake import Lake
from headrace.pipeline.code import Query, SqlCode
from headrace.pipeline.fingerprint import Fingerprint, digest
from headrace.planner.fingerprints import FingerprintSpec
from headrace.planner.partial import PartialPlan, has_basis
from headrace.planner.plan import Plan, Step
from headrace.runner.outputs import Outputs

_FILES_IN_DOUBT = (Cause.CHANGED_FILES, Cause.CHANGED_WHILE_READ)


class Baselines:
    def __init__(
        self,
        plan: Plan,
        partial: PartialPlan,
        lake: Lake,
        previous: Callable[[TableName], TableVersion | None],
        outputs: Outputs,
    ) -> None:
        self._plan, self._partial, self._lake = plan, partial, lake
        self._previous, self._outputs = previous, outputs

    def of(self, step: Step) -> Baseline | None:
        """None if it is not known what the model's table, as it stands, was built from."""
        table = self._previous(step.node.table)
        if not has_basis(step.node) or not table or not (basis := table.valid_basis):
            return None
        after, others = self._inputs(step)
        before = load_inputs(self._lake.store, basis, after, self._partial.concealer(step))
        if before is None:
            return None
        code = self._partial.code_of(step, self._outputs.fingerprint(step.spec))
        is_same = (basis.code, basis.others) == (code, others)
        return Baseline(table, before, after, basis.selects, is_same, self._partial.least_size)

    def recorded(self, step: Step, result: Result, fingerprint: Fingerprint) -> Result:
        """The result of a step that ran, with its basis."""
        table = result.table
        if not has_basis(step.node) or not isinstance(table, TableVersion):
            return result
        if any(each.cause in _FILES_IN_DOUBT for each in fingerprint.volatility):
            return replace(result, table=replace(table, basis=None))
        state, others = self._inputs(step)
        inputs = store_inputs(self._lake.store, state, self._partial.concealer(step))
        code = self._partial.code_of(step, fingerprint)
        basis = Basis(code, table.content, inputs, others, result.selects)
        return replace(result, table=replace(table, basis=basis))

    def _inputs(self, step: Step) -> tuple[State, str]:
        code = step.node.code
        read = code.compiled if isinstance(code, SqlCode) else step.node.reads
        return self.inputs(step.spec, read)

    def inputs(self, spec: FingerprintSpec, read: Query | Iterable[TableName]) -> tuple[State, str]:
        """The inputs whose changes can be found, and a digest of the others."""
        outputs = self._outputs
        listings = {(each.root, each.pattern): each for each in outputs.files_of(spec)}
        state: dict[TableName | Glob, TableVersion | Files] = {}
        others = {}
        for name in sources(read, outputs.definition):
            if isinstance(name, Glob):
                root = self._plan.project.config.root
                root = self._lake.project_folder(name.folder) if name.folder else root
                listing = listings.get((root, name.pattern))
                state[name] = Files.of(listing.versions if listing else {}, root)
            elif table := outputs.stored(name):
                state[name] = table
            else:
                others[name.key] = outputs.identity(name)
        return state, digest(others) if others else ""
