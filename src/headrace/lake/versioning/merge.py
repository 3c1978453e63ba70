"""Three-way merges by table: of two branches, and of a write with what others did meanwhile."""

import os
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Literal, Protocol

from msgspec.structs import replace

from headrace.core.errors import ConflictError, LakeError, listed
from headrace.core.names import TableName, fold
from headrace.lake.format.objects import Schema, TableVersion
from headrace.lake.manifests import files_beyond
from headrace.lake.store import Store
from headrace.lake.versioning.ancestry import merge_bases
from headrace.lake.versioning.appends import Clash, combine_appends, imported, with_imported
from headrace.lake.versioning.branches import advance
from headrace.lake.versioning.commits import Changes, Note, stage
from headrace.lake.versioning.recorded_checks import (
    CheckLists,
    StoredCheck,
    merged_checks,
    unproven,
)
from headrace.lake.versioning.snapshot import Snapshot
from headrace.model.code import Query

Side = Literal["source", "target"]
#: Why each table is in conflict.
Clashes = dict[TableName, str]


class Conflicts(Exception):
    def __init__(self, clashes: Clashes) -> None:
        self.clashes = clashes


class Referee(Protocol):
    """Answers what only the rows can tell."""

    def equal_rows(self, a: TableVersion, b: TableVersion) -> bool:
        """Of two tables with the same columns and as many rows."""

    def objection(self, check: StoredCheck, commit: Snapshot) -> str | None:
        """Why the commit does not pass the check, or None if it does."""


def publish(
    branch: str,
    base: Snapshot,
    changes: Changes,
    note: Note,
    referee: Referee,
    checks: CheckLists | None = None,
) -> Snapshot:
    """Put changes that were made from `base` on a branch, all or none, and return its new tip.

    A branch that is new starts at `base`. One that has moved is combined as in a merge.
    """

    def onto(tip: Snapshot) -> Snapshot:
        if tip.id == base.id:
            return stage(tip, changes, note, checks=checks)
        alone = stage(base, changes, replace(note, draft=True), checks=checks)
        combined, clashes = _combined(base, tip, changes, referee)
        after = stage(tip, combined, note, checks=_checks(base, tip, alone))
        if clashes := clashes or _objections(after, tip, alone, referee):
            name, why = next(iter(clashes.items()))
            raise ConflictError(
                f"Another writer changed {listed(clashes)} on {branch} meanwhile, so nothing was "
                f"published. Run the command again.\n  {name}: {why}"
            )
        return after

    return advance(base.store, branch, onto, start=base)


def merged(
    target: Snapshot,
    source: Snapshot,
    note: Note,
    fast_forward: bool,
    winner: Callable[[TableName], Side | None],
    referee: Referee,
) -> Snapshot:
    """The commit that holds both sides' changes. Raises Conflicts for tables with no `winner`.

    Tables that fail a check once they are combined are in conflict too.
    """
    bases = merge_bases(target, source)
    if bases[0].id == source.id:
        return target
    if bases[0].id == target.id and fast_forward:
        return source
    base = _one_base(bases, referee)
    changes, clashes = _combined(base, target, _changes(base, source), referee)
    if unsettled := {t: why for t, why in clashes.items() if not winner(t)}:
        raise Conflicts(unsettled)
    settled, checks = set[TableName](), _checks(base, target, source)
    while True:
        for name in clashes:
            if side := winner(name):
                changes[name] = (source if side == "source" else target).get(name)
                settled.add(name)
        spaces = _namespaces(base, target, source, changes)
        after = stage(target, changes, note, spaces, source, checks)
        if not (clashes := _objections(after, target, source, referee)):
            return after
        if not any(map(winner, clashes.keys() - settled)):
            raise Conflicts(clashes)


def _changes(base: Snapshot, side: Snapshot) -> Changes:
    return {name: side.version(new) for name, (_, new) in base.differences(side).items()}


def _checks(base: Snapshot, target: Snapshot, source: Snapshot) -> CheckLists:
    return merged_checks(base.store, *(each.commit.checks for each in (base, target, source)))


def _objections(after: Snapshot, target: Snapshot, source: Snapshot, referee: Referee) -> Clashes:
    clashes: Clashes = {}
    for check, tables in unproven(after, target, source).items():
        if not clashes.keys() >= tables and (why := referee.objection(check, after)):
            clashes |= dict.fromkeys(sorted(tables - clashes.keys(), key=str), why)
    return clashes


def _combined(
    base: Snapshot, target: Snapshot, changes: Changes, referee: Referee
) -> tuple[dict[TableName, TableVersion | None], Clashes]:
    """The changes as they apply to the target, and the tables in which they do not."""
    combined: dict[TableName, TableVersion | None] = {}
    clashes = {}
    for name, theirs in changes.items():
        try:
            combined[name] = _one_version(
                base.store, base.get(name), target.get(name), theirs, referee
            )
        except Clash as clash:
            clashes[name] = str(clash)
    return combined, clashes


def _one_version(
    store: Store,
    before: TableVersion | None,
    ours: TableVersion | None,
    theirs: TableVersion | None,
    referee: Referee,
) -> TableVersion | None:
    """Raises Clash. Rows are read only if the lists of files leave a conflict."""
    if _is_same(store, ours, before) or _is_same(store, ours, theirs):
        return theirs
    if _is_same(store, theirs, before):
        return ours
    try:
        if not ours or not theirs:
            raise Clash("dropped on one side and changed on the other")
        return combine_appends(store, before, ours, theirs)
    except Clash:
        if ours and theirs and _is_equal(ours, theirs, referee):
            return with_imported(store, theirs, imported(store, ours) - imported(store, theirs))
        if _is_equal(ours, before, referee):
            return theirs
        if _is_equal(theirs, before, referee):
            return ours
        raise


def _is_equal(a: TableVersion | None, b: TableVersion | None, referee: Referee) -> bool:
    """Whether they hold the same rows, though in other files."""
    if not a or not b or a.view or b.view or (a.owner, a.rows) != (b.owner, b.rows):
        return False
    left, right = ([(c.name, c.type, c.date64) for c in each.columns] for each in (a, b))
    return left == right and referee.equal_rows(a, b)


def _is_same(store: Store, a: TableVersion | None, b: TableVersion | None) -> bool:
    """Branches that merged each other's appends list the same files in different orders."""
    if not a or not b:
        return a is b
    if a.owner != b.owner or a.rows != b.rows:
        return False
    return a.content == b.content or (
        (a.schema, a.view) == (b.schema, b.view)
        and not files_beyond(store, a.manifests, b.manifests)
    )


def _namespaces(
    base: Snapshot, target: Snapshot, source: Snapshot, changes: Changes
) -> dict[str, str]:
    """One that a side removed stays if the other has put a table in it."""
    before, ours, theirs = base.namespaces, target.namespaces, source.namespaces
    removed = before.keys() - (ours.keys() & theirs.keys())
    if removed:
        removed -= {fold(e.name.namespace) for e in target.entries() if e.name not in changes}
    return {key: name for key, name in (theirs | ours).items() if key not in removed}


def _one_base(bases: Sequence[Snapshot], referee: Referee) -> Snapshot:
    """Branches that merged each other have several bases, which are merged in turn."""
    if expired := next((base for base in bases if base.is_expired), None):
        raise LakeError(
            f"`gc --older-than` has dropped commit {expired.id[:12]}, where the two parted. "
            "Bring single tables over with `headrace table revert TABLE --from REF`."
        )

    def both(left: Snapshot, right: Snapshot) -> Snapshot:
        base = _one_base(merge_bases(left, right), referee)
        changes, clashes = _combined(base, left, _changes(base, right), referee)
        # Where the bases disagree, both sides must count as having changed the table.
        unknown = TableVersion(Schema((), (), 0), view=Query(os.urandom(8).hex(), ""))
        changes |= dict.fromkeys(clashes, unknown)
        note = Note("Merge bases", draft=True)
        spaces = _namespaces(base, left, right, changes)
        return stage(left, changes, note, spaces, right, _checks(base, left, right))

    return reduce(both, bases)
