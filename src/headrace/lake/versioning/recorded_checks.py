"""The audits and expectations that are stored in a commit.

Each build stores its project's checks, so that a merge can run them without the project's files.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from headrace.core.names import TableName, fold
from headrace.lake.format.decoding import decode
from headrace.lake.format.objects import Owner, Text
from headrace.lake.format.records import StoredCheck
from headrace.lake.store import Store
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.fingerprint import digest, encode

#: As `Commit.checks`: for each owner, the id of a `Text` that lists its checks as JSON.
CheckLists = Mapping[str, str]


class _AuditSubject(Struct):
    name: str
    table: TableName | None = None
    column: str | None = None


class _AuditPart(Struct):
    """As much of a check's definition as tells which audit it is."""

    audit: _AuditSubject | None = None


def with_checks(commit: Snapshot, owner: Owner, checks: Iterable[StoredCheck]) -> CheckLists:
    """The commit's checks, with these in place of the owner's."""
    lists, key, checks = dict(commit.commit.checks), digest(owner), set(checks)
    if _stored(commit.store, lists.get(key)) != checks:
        lists[key] = _add(commit.store, checks)
    return {key: listed for key, listed in lists.items() if listed}


def merged_checks(
    store: Store, base: CheckLists, ours: CheckLists, theirs: CheckLists
) -> CheckLists:
    """A three-way merge: the checks that either side added, and those that neither removed."""
    lists = {}
    for key in ours.keys() | theirs.keys():
        old, left, right = (side.get(key, "") for side in (base, ours, theirs))
        if old in (left, right):
            lists[key] = right if left == old else left
        else:
            before, a, b = (_stored(store, each) for each in (old, left, right))
            lists[key] = _add(store, (a & b) | ((a | b) - before))
    return {key: listed for key, listed in lists.items() if listed}


def checks_to_rerun(
    combined: Snapshot, ours: Snapshot, theirs: Snapshot
) -> dict[StoredCheck, set[TableName]]:
    """The checks that a merge must run, each with the tables to blame if it fails.

    A check is left out if one side already has it, with the same versions of all that it reads.
    """
    if not (checks := _all(combined)):
        return {}
    sides = [(_all(side), _changed(side, combined)) for side in (ours, theirs)]
    disputed = sides[0][1] | sides[1][1]
    found = {}
    for check in sorted(checks, key=encode):
        reads = _through_views(combined, check.reads)
        is_proven = any(check in own and changed.isdisjoint(reads) for own, changed in sides)
        if not is_proven and (tables := reads & disputed) and all(map(combined.entry, reads)):
            found[check] = tables
    return found


def unique_columns(*commits: Snapshot) -> defaultdict[TableName, set[str]]:
    """For each table, the folded names of the columns that have the built-in `unique` audit."""
    found: defaultdict[TableName, set[str]] = defaultdict(set)
    for check in {check for commit in commits for check in _all(commit) if check.definition}:
        audit = decode(check.definition, _AuditPart).audit
        if audit and audit.name == "unique" and audit.table and audit.column:
            found[audit.table].add(fold(audit.column))
    return found


def _changed(before: Snapshot, after: Snapshot) -> set[TableName]:
    """The tables whose rows may differ."""
    return {
        name
        for name, entries in before.differences(after).items()
        if len({version and version.content for version in map(after.version, entries)}) > 1
    }


def _through_views(commit: Snapshot, names: Iterable[TableName]) -> set[TableName]:
    """These names, and all that the views among them read."""
    found, pending = set[TableName](), list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            if (version := commit.get(name)) and version.view:
                pending += set(version.view.reads) - dict(version.view.inlined).keys()
    return found


def _all(commit: Snapshot) -> set[StoredCheck]:
    return {check for key in commit.commit.checks.values() for check in _stored(commit.store, key)}


def _stored(store: Store, key: str | None) -> set[StoredCheck]:
    return decode(store.get(key, Text).text.encode(), set[StoredCheck]) if key else set()


def _add(store: Store, checks: set[StoredCheck]) -> str:
    return store.add(Text(encode(sorted(checks, key=encode)).decode())) if checks else ""
