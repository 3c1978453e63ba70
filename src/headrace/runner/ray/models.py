"""Which jobs build a model: one, one for each shard of its input, or one for each microbatch."""

from collections.abc import Iterator

from msgspec.structs import replace

from headrace.core.splits import Split
from headrace.increments.state import Baseline
from headrace.lake.format.objects import ArrowTable, TableVersion
from headrace.pipeline.code import PythonCode, SqlCode
from headrace.planner.plan import Step
from headrace.planner.splits import computes_rows, least_size, obstacle_in
from headrace.runner.incremental import Batches
from headrace.runner.materialized import Materialized
from headrace.runner.ray import jobs
from headrace.runner.ray.inputs import without
from headrace.runner.ray.job_group import JobGroup
from headrace.runner.ray.row_wise import call_in_shards
from headrace.runner.ray.sharding import Sharding
from headrace.sql.reasons import RunWhole, WholeReason


class ModelJobs:
    def __init__(
        self,
        group: JobGroup,
        sharding: Sharding,
        step: Step,
        previous: TableVersion | None,
        baseline: Baseline | None,
    ) -> None:
        """`previous` is the table to which it adds its rows, if it does."""
        self._group, self._sharding, self._step = group, sharding, step
        self._previous, self._baseline = previous, baseline

    def in_shards(self) -> Materialized:
        """Or in one job, if that is quicker or nothing else is proved."""
        step, baseline, extent = self._step, self._baseline, None
        if not computes_rows(step.node):
            return self._whole(baseline)
        if obstacle := self._obstacle():
            made = self._whole(baseline)
            is_whole = step.node.update or not made.extent or isinstance(made.extent, RunWhole)
            return made._replace(split=RunWhole(obstacle) if is_whole else None)
        if baseline and not step.node.row_wise:
            extent = self._group.perform(jobs.UpdateInPart(step, baseline), self._own_tables())
            if isinstance(extent, Materialized):
                return extent
        try:
            if step.node.row_wise:
                made = call_in_shards(self._group, self._sharding, step)
            else:
                made = self._sharding.model(step)
        except RunWhole as whole:
            made = self._whole(None)._replace(split=RunWhole(whole.reason, whole.site))
        return made._replace(extent=extent)

    def in_batches(self) -> Materialized:
        """Each batch writes its own files. The last job gives the table those that it can keep."""
        group, step, lake = self._group, self._step, self._sharding.lake
        batches: Batches = group.perform(jobs.FindBatches(step), self._own_tables())
        if not batches.windows[1:]:
            return self._whole(self._baseline, batches)
        parts: list[Materialized] = []
        kept: set[str] = set()
        try:
            parts.extend(self._each_batch(batches))
            volatility = (*batches.volatility, *(c for part in parts for c in part.volatility))
            tables = [part.result.table for part in parts]
            made = self._whole(self._baseline, Batches(batches.windows, volatility, tables))
            kept = {file.path for file in lake.result_files(made.result.table)}
        finally:
            files = (file for part in parts for file in lake.result_files(part.result.table))
            group.cluster.discard(file for file in files if file.path not in kept)
        return made._replace(split=Split("batches", len(group.replies)))

    def _each_batch(self, batches: Batches) -> Iterator[Materialized]:
        """A batch is sent no history and only its own files, unless it needs the history's rows."""
        group, step = self._group, self._step
        if not batches.files:
            whole = [jobs.MaterializeBatch(step, window, {}) for window in batches.windows]
            return group.perform_all([(each, group.inputs) for each in whole], self._own_tables())
        if table := step.history.table:
            columns_only = TableVersion(table.schema, partitioning=table.partitioning)
            step = replace(step, history=replace(step.history, table=columns_only))
        inputs = without(group.inputs, step.node, batches.files[0])
        operations = (
            jobs.MaterializeBatch(step, window, {n: own[n] for n in own if n not in inputs.tables})
            for window, own in zip(batches.windows, batches.files, strict=True)
        )
        return group.perform_all([(each, inputs) for each in operations])

    def _obstacle(self) -> WholeReason | None:
        node, code = self._step.node, self._step.node.code
        read = code.compiled if isinstance(code, SqlCode) else list(node.reads)
        if node.row_wise and isinstance(code, PythonCode):
            read = [code.inputs[0].table]
        return (
            self._sharding.obstacle(read, least_size(node))
            or obstacle_in(node)
            or (WholeReason.EARLIER_CALLS if self._step.ledgers else None)
        )

    def _whole(self, baseline: Baseline | None, batches: Batches | None = None) -> Materialized:
        operation = jobs.Materialize(self._step, self._previous, baseline, batches)
        tables = [*self._own_tables(), *(batches.tables if batches else ())]
        made: Materialized = self._group.perform(operation, tables)
        return made

    def _own_tables(self) -> list[TableVersion | ArrowTable]:
        """What earlier builds have left it."""
        step, baseline = self._step, self._baseline
        tables = [step.history.table, *(step.ledgers.tables if step.ledgers else ())]
        before = [baseline.table, *baseline.before.values()] if baseline else []
        return [each for each in (*tables, *before) if isinstance(each, TableVersion)]
