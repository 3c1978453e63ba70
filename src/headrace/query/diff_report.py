"""What the reviewer of a pull request wants to know of a branch, beyond how its tables differ."""

from collections import defaultdict
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.names import TableName, fold
from headrace.core.results import CheckResult
from headrace.lake.format.records import RunRecord, RunReport
from headrace.lake.run_records import all_runs
from headrace.lake.versioning.commits import code_version
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.staleness import stale_models
from headrace.pipeline.differences import Difference, TableChange, column_changes
from headrace.pipeline.selectors import closure

Effect = Literal["changed", "unchanged", "stale"]


class AffectedTable(Struct, frozen=True):
    """A table or view that reads one which differs, directly or through others."""

    table: str
    #: It is `stale` if it has not been built since its inputs changed.
    effect: Effect


class LastBuild(Struct, frozen=True):
    run_id: str
    #: A build that failed left the branch as it was, so the difference is that of an earlier one.
    has_passed: bool
    checks: tuple[CheckResult, ...]
    errors: tuple[str, ...]


class DiffReport(Struct, frozen=True):
    difference: Difference
    #: The git commit of the code that made the newer side, with `-dirty` if it had edits.
    code: str | None
    #: None if no build has run on the newer side's commit.
    build: LastBuild | None
    downstream: tuple[AffectedTable, ...]
    #: All of this, short enough for a comment on GitHub.
    markdown: str = ""


def report_on(difference: Difference, after: Snapshot, ref: str) -> DiffReport:
    """`ref` is the name by which `after` was asked for."""
    code = code_version(after.commit.properties) or None
    tables = tuple(_with_new_columns(change, after) for change in difference.tables)
    build, downstream = _last_build(after, ref), _downstream(difference, after)
    return DiffReport(replace(difference, tables=tables), code, build, downstream)


def has_same_rows(change: TableChange) -> bool:
    """Whether it was only built anew."""
    is_reshaped = change.status != "changed" or change.columns or change.renamed_from
    return bool(change.rows and not change.rows.differ and not is_reshaped)


def _last_build(after: Snapshot, ref: str) -> LastBuild | None:
    def concerns(run: RunRecord) -> bool:
        failed_since = run.status == "failed" and run.started > after.commit.time
        is_named = run.id == after.commit.run_id
        return run.commit == after.id or is_named or (failed_since and run.branch == ref)

    store = after.store
    run = next((r for r in all_runs(store) if r.command == "build" and concerns(r)), None)
    if not run or not (report := store.recall("report", run.id, RunReport)):
        return None
    result = report.result
    return LastBuild(run.id, result.status == "success", result.checks, tuple(result.errors))


def _with_new_columns(change: TableChange, after: Snapshot) -> TableChange:
    is_new = change.status == "added" and change.kind != "function"
    version = after.get(TableName.parse(change.table, "")) if is_new else None
    return replace(change, columns=column_changes((), version.columns)) if version else change


def _downstream(difference: Difference, after: Snapshot) -> tuple[AffectedTable, ...]:
    versions = after.versions(after.entries())
    readers: defaultdict[str, list[str]] = defaultdict(list)
    for name, version in versions.items():
        reads = version.view.reads if version.view else ()
        for key in {*version.inputs, *(read.key for read in reads)}:
            readers[key].append(name.key)
    changes = {fold(change.table): change for change in difference.tables}
    vacated = (fold(change.renamed_from) for change in changes.values() if change.renamed_from)
    affected = closure({reader for key in (*changes, *vacated) for reader in readers[key]}, readers)
    stale = set(stale_models(after))

    def effect(name: TableName) -> Effect:
        if name in stale:
            return "stale"
        change = changes.get(name.key)
        return "changed" if change and not has_same_rows(change) else "unchanged"

    return tuple(AffectedTable(str(n), effect(n)) for n in versions if n.key in affected)
