"""How a merge finds conflicts.

A merge compares three versions of each table: the one in the common ancestor (the base), ours (the
target's) and theirs (the source's). `_merged_version` applies these rules in order:

1. If only one side changed the table, or both have the same files, there is no conflict.
2. If both sides only appended rows, the result has the rows of both (see `appends.py`).
3. If a side has the rows of the base or of the other side, in other files, rule 1 applies after
   all. Only this rule reads rows.
4. Anything else is a conflict.

Where one side renamed a table and the other changed it, the rules compare it under its new name.

Tables that merge cleanly one by one can still be wrong together, as when one side drops a customer
and the other adds that customer's orders. `failed_checks` counts those as conflicts too.
"""

from typing import Protocol

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.lake.format.objects import TableVersion
from headrace.lake.format.records import StoredCheck
from headrace.lake.manifests import files_beyond
from headrace.lake.store import Store
from headrace.lake.versioning.appends import (
    TableConflict,
    combine_appends,
    imported,
    with_imported,
)
from headrace.lake.versioning.commits import Changes
from headrace.lake.versioning.recorded_checks import checks_to_rerun
from headrace.lake.versioning.snapshot import Snapshot


class RowChecker(Protocol):
    """Runs the queries that a merge needs. The caller supplies it, as `lake` runs no SQL."""

    def equal_rows(self, a: TableVersion, b: TableVersion) -> bool:
        """Whether two tables with the same columns and row count hold the same rows."""

    def check_failure(self, check: StoredCheck, commit: Snapshot) -> str | None:
        """Why the commit does not pass the check, or None if it does."""


def merge_tables(
    base: Snapshot, target: Snapshot, changes: Changes, checker: RowChecker
) -> tuple[dict[TableName, TableVersion | None], dict[TableName, str]]:
    """Apply changes that were made from `base` to `target`.

    Returns the merged version of each table that has one, and why each of the others conflicts.
    """
    versions: dict[TableName, TableVersion | None] = {}
    conflicts = {}
    for name, theirs in changes.items():
        try:
            versions[name] = _merged_version(
                base.store, base.get(name), target.get(name), theirs, checker
            )
        except TableConflict as conflict:
            conflicts[name] = str(conflict)
    for old in list(conflicts):
        if found := _renamed(old, base, target, changes):
            new, ours, theirs = found
            try:
                versions[new] = _merged_version(base.store, base.get(old), ours, theirs, checker)
            except TableConflict:
                conflicts[old] = f"renamed to {new} on one side and changed on the other"
            else:
                versions[old] = None
                del conflicts[old]
    return versions, conflicts


def _renamed(
    old: TableName, base: Snapshot, target: Snapshot, changes: Changes
) -> tuple[TableName, TableVersion, TableVersion] | None:
    """If just one side renamed a table: its new name, and our and their version for that name."""
    ours, theirs = target.get(old), changes[old]
    if bool(ours) == bool(theirs):
        return None
    own = {name: target.version(new) for name, (_, new) in base.differences(target).items()}
    renamer, other = (changes, own) if ours else (own, changes)
    for name, version in renamer.items():
        former = version and version.former
        if version and former and old in former.tables and not (base.entry(name) or name in other):
            left, right = (replace(v, former=former) if v else version for v in (ours, theirs))
            return name, left, right
    return None


def failed_checks(
    merged: Snapshot, target: Snapshot, source: Snapshot, checker: RowChecker
) -> dict[TableName, str]:
    """The tables that fail an audit or an expectation once merged, each with the failure."""
    conflicts: dict[TableName, str] = {}
    for check, tables in checks_to_rerun(merged, target, source).items():
        if not conflicts.keys() >= tables and (why := checker.check_failure(check, merged)):
            conflicts |= dict.fromkeys(sorted(tables - conflicts.keys(), key=str), why)
    return conflicts


def _merged_version(
    store: Store,
    base: TableVersion | None,
    ours: TableVersion | None,
    theirs: TableVersion | None,
    checker: RowChecker,
) -> TableVersion | None:
    """One table's version after the merge, where None is no table. Raises TableConflict."""
    if _same_files(store, ours, base) or _same_files(store, ours, theirs):
        return theirs
    if _same_files(store, theirs, base):
        return ours
    try:
        if not ours or not theirs:
            raise TableConflict("dropped on one side and changed on the other")
        return combine_appends(store, base, ours, theirs)
    except TableConflict:
        if ours and theirs and _same_rows(ours, theirs, checker):
            return with_imported(store, theirs, imported(store, ours) - imported(store, theirs))
        if _same_rows(ours, base, checker):
            return theirs
        if _same_rows(theirs, base, checker):
            return ours
        raise


def _same_files(store: Store, a: TableVersion | None, b: TableVersion | None) -> bool:
    """Order does not count: branches that merged each other's appends list files differently."""
    if not a or not b:
        return a is b
    if a.owner != b.owner or a.rows != b.rows:
        return False
    return a.content == b.content or (
        (a.schema, a.view) == (b.schema, b.view)
        and not files_beyond(store, a.manifests, b.manifests)
    )


def _same_rows(a: TableVersion | None, b: TableVersion | None, checker: RowChecker) -> bool:
    if not a or not b or a.view or b.view or (a.owner, a.rows) != (b.owner, b.rows):
        return False
    left, right = ([(c.name, c.type, c.date64) for c in each.columns] for each in (a, b))
    return left == right and checker.equal_rows(a, b)
