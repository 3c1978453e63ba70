"""Finding rows that only the lake holds, and that no build could bring back."""

from collections.abc import Iterator
from itertools import takewhile

from headrace.core.names import TableName
from headrace.lake.format.fingerprint_parts import HISTORY, SNAPSHOT
from headrace.lake.format.objects import TableVersion
from headrace.lake.manifests import files_beyond
from headrace.lake.versioning import refs
from headrace.lake.versioning.ancestry import leads_to, merge_bases
from headrace.lake.versioning.ref_names import MAIN, Kind, ref_key
from headrace.lake.versioning.snapshot import Snapshot

#: The property of a loader's table that says how it was last written.
STRATEGY = "write_strategy"
#: Its value for a loader that writes its table with statements.
BY_STATEMENTS = "statements"
#: The property that holds the state of the dlt source which gave the rows.
DLT_STATE = "dlt_state"


def holds_history(version: TableVersion) -> bool:
    """Whether it has rows that running its model once would not bring back.

    A table that was imported, loaded, or combined in a merge has no fingerprint.
    """
    return bool(version.rows) and (not version.fingerprint or HISTORY in version.fingerprint.parts)


def is_written_at_will(version: TableVersion) -> bool:
    """Whether a loader's run chose how it was written: by dlt's hints, or by statements."""
    return DLT_STATE in version.properties or version.properties.get(STRATEGY) == BY_STATEMENTS


def has_accumulated(snapshot: Snapshot, name: TableName) -> bool:
    """Whether a table's rows were collected over time, and are not just its last full load."""
    version = snapshot.get(name)
    if not version or not holds_history(version):
        return False
    if version.fingerprint:
        return True
    if STRATEGY in version.properties:
        return bool(version.properties[STRATEGY] != "table")
    # Format 1 noted no strategy, but a load that replaces keeps no file of the one before.
    versions = takewhile(bool, (each.get(name) for each in _first_parents(snapshot)))
    earlier = next((each for each in versions if each and each.content != version.content), None)
    return bool(earlier and _rows_beyond(snapshot, version, earlier) != version.rows)


def unmerged_rows(tip: Snapshot, kind: Kind, name: str) -> dict[TableName, int]:
    """For each table, how many irreplaceable rows would be lost if this branch or tag went."""
    store = tip.store
    ids = {key for ref, key in store.catalog.refs().items() if ref != ref_key(kind, name)}
    others = [Snapshot(store, key) for key in ids]
    if leads_to(tip, refs.existing(store, MAIN)):
        return {}
    bases = [base for other in others for base in merge_bases(tip, other)]
    fork_point = max(bases, key=lambda base: base.commit.depth)
    own = list(takewhile(lambda c: c.commit.depth > fork_point.commit.depth, _first_parents(tip)))
    elsewhere = [each for each in (*bases, *others) if not each.is_expired]
    found = {}
    for table, version in tip.versions(tip.entries() if own else ()).items():
        if holds_history(version) and not _is_one_build(table, version, own, fork_point):
            copies = filter(None, (each.get(table) for each in elsewhere))
            beyond = (_rows_beyond(tip, version, copy) for copy in copies)
            found[table] = min(beyond, default=version.rows or 0)
    return found


def _is_one_build(
    table: TableName, version: TableVersion, own: list[Snapshot], fork_point: Snapshot
) -> bool:
    """Whether a ref's `own` commits changed the table by a single build, which can be repeated."""
    if not version.owner or (version.fingerprint and SNAPSHOT in version.fingerprint.parts):
        return False
    if version.properties.get(STRATEGY) == "table":
        return True
    start = None if fork_point.is_expired else fork_point.get(table)
    contents = {each.content for commit in own if (each := commit.get(table))}
    return bool(version.fingerprint) and len(contents - {start and start.content}) < 2


def _rows_beyond(snapshot: Snapshot, version: TableVersion, other: TableVersion) -> int:
    """The number of rows in the files that `version` has and `other` lacks."""
    if version.content == other.content:
        return 0
    files = files_beyond(snapshot.store, version.manifests, other.manifests)
    return sum(file.rows for file in files)


def _first_parents(snapshot: Snapshot | None) -> Iterator[Snapshot]:
    while snapshot:
        yield snapshot
        snapshot = snapshot.parent()
