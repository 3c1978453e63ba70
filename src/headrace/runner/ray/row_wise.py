"""Calling a row-wise Python model on all of its input, with a task for each share of the rows."""

from collections.abc import Sequence
from contextlib import suppress

from headrace.core.errors import DataError, ModelError, Problem
from headrace.core.splits import Split
from headrace.increments.shards.exchange import in_buckets
from headrace.increments.shards.strategy import require_storable
from headrace.increments.shards.tasks import IntoBuckets, bucket_of_row
from headrace.lake.format.objects import DataFile, Ledger, Result, TableVersion
from headrace.lake.lake import Lake
from headrace.pipeline.code import Input, PythonCode, Query
from headrace.pipeline.nodes import label
from headrace.planner.plan import Step
from headrace.planner.splits import python_tasks
from headrace.runner.materialized import Materialized
from headrace.runner.ray import jobs
from headrace.runner.ray.inputs import without_tables
from headrace.runner.ray.job_group import JobGroup
from headrace.runner.ray.sharding import Sharding
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.write import writes
from headrace.write.contracts import shape


def call_in_shards(group: JobGroup, sharding: Sharding, step: Step) -> Materialized:
    """The rows are exchanged by their hash, as the ledger counts equal rows together."""
    assert isinstance(step.node.code, PythonCode)
    first, *others = step.node.code.inputs
    columns = group.inputs.tables[first.table].columns
    try:
        fit = shape(label(first.table), columns, first.projection, refuse_nulls=True)
    except DataError as error:
        raise DataError(*error.at(first.place)) from error
    require_storable(fit.columns)
    count = python_tasks(sharding.size([first.table]), sharding.capacity)
    selects = (fit.select,) if fit.select else ()
    into = IntoBuckets(selects, fit.columns, bucket_of_row(fit.columns, count))
    files = _exchanged(group, sharding, step, first, into)
    inputs = group.inputs if others else without_tables(group.inputs)
    shards = [each for each in in_buckets(fit.columns, files, count) if each.files]
    parts: list[Materialized] = []
    failure: tuple[Problem, ...] = ()
    try:
        parts.extend(group.perform_all([(jobs.CallRowWise(step, s), inputs) for s in shards]))
    except ModelError as error:  # The ledger still keeps the calls that were made.
        if not parts:
            raise
        failure = error.problems
    finally:
        group.cluster.discard(files)
    if not parts:
        raise RunWhole(WholeReason.SMALL_INPUTS)
    failure = next((part.failure for part in parts if part.failure), failure)
    if not failure and all(p.ledger and p.result.table == p.ledger.entries for p in parts):
        raise RunWhole(WholeReason.FAILED)  # No call has shown any columns.
    return _joined(group, sharding.lake, step, parts)._replace(
        volatility=[cause for part in parts for cause in part.volatility],
        failure=failure,
        split=Split("rows", len(group.replies)),
    )


def _exchanged(
    group: JobGroup, sharding: Sharding, step: Step, first: Input, into: IntoBuckets
) -> list[DataFile]:
    """By one task, if the input is small or its tasks fail. That one's error says where."""
    whole = Query(f"FROM {first.table.sql}", first.table.namespace, (first.table,))
    with suppress(RunWhole, ModelError):
        query = sharding.query(first.filter.compiled if first.filter else whole)
        return sharding.run(query, step.node.name, into)
    return list(group.perform(jobs.BucketInput(step, into.bucket)))


def _joined(group: JobGroup, lake: Lake, step: Step, parts: Sequence[Materialized]) -> Materialized:
    """Their files as one table, unless the function has given each shard other types."""
    ledgers = [part.ledger for part in parts if part.ledger]
    entries, columns = [each.entries for each in ledgers], ledgers[0].columns
    tables = [t for part in parts if isinstance(t := part.result.table, TableVersion)]
    if any(len({each.schema for each in side}) > 1 for side in (entries, tables)):
        operation = jobs.UniteLedgers(step, entries, columns)
        united: Materialized = group.perform(operation, entries, without_tables(group.inputs))
        group.cluster.discard(file for each in (*tables, *entries) for file in lake.files(each))
        return united
    table, all_entries = (writes.concatenated(lake.store, side) for side in (tables, entries))
    return Materialized(Result(table), [], ledger=Ledger("", columns, all_entries, table.content))
