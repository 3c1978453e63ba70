"""Auditing a large table in many tasks. Only a pass is concluded so: one task makes the report."""

from contextlib import suppress

from headrace.checks.audits import query_of
from headrace.core.errors import DataError, ModelError
from headrace.core.names import fold, quote
from headrace.increments.shards.inputs import DataFiles
from headrace.increments.shards.ranges import by_ranges
from headrace.increments.shards.tasks import IntoTable
from headrace.increments.state import Passed, size_of
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.checks import Audit, Expectation
from headrace.pipeline.schema import Column, by_name
from headrace.planner.splits import least_size
from headrace.runner.checks import Verdict
from headrace.runner.ray import jobs
from headrace.runner.ray.inputs import NO_INPUTS
from headrace.runner.ray.job_group import JobGroup
from headrace.runner.ray.sharding import Sharding
from headrace.sql.reasons import RunWhole

#: One node's bitmap takes less time over so many whole numbers than an exchange does.
_MOST_ROWS_FOR_A_BITMAP = 10**8
_ANY_ROW = IntoTable(("true AS found",), (Column("found", "BOOLEAN"),))


def verdict_of(
    group: JobGroup, sharding: Sharding, check: Audit | Expectation, passed: Passed | None
) -> Verdict:
    before = passed.before.values() if passed else ()
    old = [each for each in before if isinstance(each, TableVersion)]
    if isinstance(check, Audit) and _is_worth_splitting(group, sharding, check):
        still_holds = passed and group.perform(jobs.CheckChange(check, passed), old)
        if still_holds or _passes(group, sharding, check):
            return Verdict("passed")
        passed, old = None, []
    verdict: Verdict = group.perform(jobs.RunCheck(check, passed), old)
    return verdict


def _is_worth_splitting(group: JobGroup, sharding: Sharding, audit: Audit) -> bool:
    is_in_statistics = audit.name == "not_null" and _stored_column(group, audit)
    is_whole = is_in_statistics or audit.samples
    return not is_whole and not sharding.obstacle(query_of(audit), least_size())


def _passes(group: JobGroup, sharding: Sharding, audit: Audit) -> bool:
    if found := _stored_column(group, audit):
        table, column = found
        if _is_unique_in_ranges(group, sharding, table, column):
            return True
        is_few = (rows := table.rows or 0) <= _MOST_ROWS_FOR_A_BITMAP
        if column.type in ("INTEGER", "BIGINT") and is_few and sharding.capacity.holds_whole(rows):
            return False
    with suppress(RunWhole, ModelError, DataError):
        files = sharding.run(sharding.query(query_of(audit)), audit.name, _ANY_ROW)
        group.cluster.discard(files)
        return not files
    return False


def _is_unique_in_ranges(
    group: JobGroup, sharding: Sharding, table: TableVersion, column: Column
) -> bool:
    """With a bitmap for each range, if the files are in the column's order."""
    name, count = quote(column.name), sharding.capacity.tasks_for(size_of(table))
    ranges = by_ranges(DataFiles.of(sharding.lake, table), name, name, count) or ()
    work = [(jobs.CheckUnique(files, column, test), NO_INPUTS) for test, files in ranges]
    return bool(work) and all(list(group.perform_all(work)))


def _stored_column(group: JobGroup, audit: Audit) -> tuple[TableVersion, Column] | None:
    """What a built-in audit is about, if that is a column of a table with files."""
    table = audit.table and group.inputs.tables.get(audit.table)
    if audit.code or not isinstance(table, TableVersion) or table.view:
        return None
    column = by_name(table.columns).get(fold(audit.column or ""))
    return (table, column) if column else None
