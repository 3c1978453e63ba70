"""How `plan` expects each table to be built. Only the build knows how large a change is."""

from contextlib import suppress

from headrace.core.errors import HeadraceError
from headrace.core.names import TableName
from headrace.core.results import Extent
from headrace.increments.basis import load_inputs
from headrace.increments.state import Glob, State, size_of, sources
from headrace.lake.format.objects import Basis, TableVersion
from headrace.lake.lake import Lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.code import SqlCode
from headrace.pipeline.deferred import DeferredCode
from headrace.pipeline.request import RunRequest
from headrace.planner.ledgers import forecast_row_wise
from headrace.planner.partial import PartialPlan, is_plain_table
from headrace.planner.plan import Plan, Step
from headrace.planner.plan_session import PlanSession
from headrace.sql.reasons import RunWhole, WholeReason


def forecast(
    plan: Plan, request: RunRequest, lake: Lake | None, base: Snapshot | None
) -> dict[TableName, Extent]:
    """For each plain table that runs."""
    in_part = PartialPlan(plan, base.get if base else lambda _: None, request)
    steps = [step for step in plan.steps.values() if step.runs and is_plain_table(step.node)]
    steps = [step for step in steps if not isinstance(step.node.code, DeferredCode)]
    found = {
        table: in_part.whole(plan.steps[table], why) if why else Extent("partial")
        for table, why in forecast_row_wise(plan, request, lake, base).items()
    }
    for step in (step for step in steps if not step.node.row_wise):
        if (why := in_part.obstacle(step)) or not isinstance(step.node.code, SqlCode):
            found[step.node.table] = in_part.whole(step, why or WholeReason.PYTHON)
    steps = [step for step in steps if step.node.table not in found]
    if not lake or not base or not steps:
        return found
    with _Forecaster(plan, in_part, lake, base) as forecaster:
        return found | {step.node.table: forecaster.extent(step) for step in steps}


class _Forecaster(PlanSession):
    def __init__(self, plan: Plan, in_part: PartialPlan, lake: Lake, base: Snapshot) -> None:
        super().__init__(plan, lake, base.get)
        self._in_part, self._base = in_part, base

    def extent(self, step: Step) -> Extent:
        try:
            with suppress(HeadraceError, RecursionError):  # The build will tell.
                self._check(step)
        except RunWhole as whole:
            return self._in_part.whole(step, whole.reason, whole.site)
        return Extent("partial")

    def _check(self, step: Step) -> None:
        from headrace.increments.inputs import listed
        from headrace.sql.expansion import expand
        from headrace.sql.reads import FileScan
        from headrace.sql.splitting import Splitter

        code, table = step.node.code, self._base.get(step.node.table)
        assert isinstance(code, SqlCode) and table and table.basis
        names = sources(code.compiled, self.definition)
        now = {name: found for name in names if (found := self.input_now(name))}
        if sum(map(size_of, now.values())) < self._in_part.least_size:
            raise RunWhole(WholeReason.SMALL)
        expansion = expand(self, code.compiled, self.definition)
        for function in expansion.functions:
            self.mount(function)
        before = self._before(step, table.basis, now)
        columns, changing, lossy = {}, [], []
        for read in expansion.reads:
            columns[read] = self.columns_of(read)
            if isinstance(source := read.source, FileScan):
                old, new = (listed(source, state).stamps.items() for state in (before, now))
                changing += [read] if old != new else []
                lossy += [] if old <= new else [read]
            else:
                changing += [read] if self._changes(source, table) else []
        splitter = Splitter(self, expansion, columns)
        changing = [read for read in changing if read not in expansion.for_columns]
        if lossy:
            from headrace.increments.lost_files import changed_paths

            splitter.by_paths({r: changed_paths(self, r, before, now).columns for r in lossy})
        elif changing:
            splitter.check(changing)

    def _before(self, step: Step, basis: Basis, now: State) -> State:
        """The files of a view are recorded under the folder that the lake knows it by."""
        folder, store = self.lake.project_reference(self.root), self.lake.store
        conceal = self._in_part.concealer(step)
        before = dict(now)
        for name in (name for name in now if isinstance(name, Glob)):
            keys = (name, Glob(name.pattern, folder))
            found = load_inputs(store, basis, dict.fromkeys(keys, now[name]), conceal) or {}
            before[name] = next(iter(found.values()), now[name])
        return before

    def _changes(self, name: TableName, reader: TableVersion) -> bool:
        step, table = self._plan.steps.get(name), self._base.get(name)
        if step and not step.node.writing.holds_rows:
            if step.works:
                raise RunWhole(WholeReason.PYTHON_INPUT)
            return False
        if step and step.result and isinstance(step.result.table, TableVersion):
            table = step.result.table
        return (
            bool(step and step.works) or not table or reader.inputs.get(name.key) != table.content
        )
