"""How `plan` expects a cluster to split each model, were its inputs large."""

import sys
from collections.abc import Callable
from contextlib import suppress

from headrace.core.errors import HeadraceError
from headrace.core.names import TableName
from headrace.core.splits import Split
from headrace.increments.inputs import listed
from headrace.increments.shards.strategy import NODES_FOR_AN_EXCHANGE, Capacity, QuerySplit
from headrace.increments.state import Files, Glob, size_of, sources
from headrace.lake.format.objects import TableVersion
from headrace.lake.lake import Lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.code import Query, SqlCode
from headrace.pipeline.deferred import DeferredCode
from headrace.pipeline.request import RunRequest
from headrace.planner.partial import PartialPlan
from headrace.planner.plan import Plan, Step
from headrace.planner.plan_session import PlanSession
from headrace.planner.splits import computes_rows, has_batches, obstacle_in
from headrace.sql.expansion import expand
from headrace.sql.reads import FileScan, SourceRead
from headrace.sql.reasons import RunWhole

#: A model's inputs are scaled up to this, so that a plan on sample data tells as much as any.
_LARGE = 2**30


def forecast_splits(
    plan: Plan, request: RunRequest, lake: Lake | None, base: Snapshot | None
) -> dict[TableName, Split]:
    """For each model that runs, if that can be told before its inputs are built."""
    previous = base.get if base else lambda _: None
    in_part, found = PartialPlan(plan, previous, request), {}
    with _SplitForecaster(plan, lake, previous) as forecaster:
        for table, step in plan.steps.items():
            forecaster.note_size(step)
            if step.runs and computes_rows(step.node):
                try:
                    with suppress(HeadraceError, RecursionError):  # The build will tell.
                        found[table] = forecaster.split(step)
                except RunWhole as whole:
                    found[table] = in_part.on_one_node(step, whole.reason, whole.site)
    return {t: s for t, s in found.items() if not isinstance(plan.steps[t].node.code, DeferredCode)}


class _SplitForecaster(PlanSession):
    def __init__(
        self, plan: Plan, lake: Lake | None, previous: Callable[[TableName], TableVersion | None]
    ) -> None:
        super().__init__(plan, lake, previous)
        self._guesses: dict[TableName, int] = {}

    def note_size(self, step: Step) -> None:
        """A table that was never built is taken to be as large as its largest input."""
        sizes = [sum(listing.sizes.values()) for listing in step.spec.files]
        self._guesses[step.node.table] = max([0, *sizes, *map(self._size, step.node.reads)])

    def split(self, step: Step) -> Split:
        node = step.node
        if has_batches(node):
            return Split("batches")
        if obstacle := obstacle_in(node):
            raise RunWhole(obstacle)
        if not isinstance(node.code, SqlCode):
            return Split("rows")
        expansion = expand(self, node.code.compiled, self.definition)
        for function in expansion.functions:
            self.mount(function)
        sizes = {read: self._size_of_read(read, node.code.compiled) + 1 for read in expansion.reads}
        scale = _LARGE // max(sizes.values(), default=1) + 1
        columns = {read: self.columns_of(read) for read in expansion.reads}
        split = QuerySplit(self, expansion, columns, {r: n * scale for r, n in sizes.items()})
        workers = max(self._plan.project.config.concurrency or 0, NODES_FOR_AN_EXCHANGE)
        return Split(split.choose(Capacity(workers, sys.maxsize)).way())

    def definition(self, name: TableName) -> Query | None:
        """An ephemeral model is read as the table that it leaves."""
        step = self._plan.steps.get(name)
        return None if step and computes_rows(step.node) else super().definition(name)

    def _size_of_read(self, read: SourceRead, query: Query) -> int:
        if not isinstance(read.source, FileScan):
            return self._size(read.source)
        globs = (name for name in sources(query, self.definition) if isinstance(name, Glob))
        return listed(read.source, {name: self.input_now(name) or Files({}) for name in globs}).size

    def _size(self, name: TableName) -> int:
        table = self._previous(name)
        return size_of(table) if table and not table.view else self._guesses.get(name, 0)
