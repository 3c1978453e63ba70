"""Three-way merges, table by table: of two branches, and of a write to a branch that has moved.

This file builds the merge commit. `conflicts.py` decides what happens to each table.
"""

import os
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Literal

from msgspec.structs import replace

from headrace.core.errors import ConflictError, LakeError, listed
from headrace.core.names import TableName, fold
from headrace.lake.format.objects import Schema, TableVersion
from headrace.lake.versioning.ancestry import merge_bases
from headrace.lake.versioning.branches import advance
from headrace.lake.versioning.commits import Changes, CommitMetadata, stage
from headrace.lake.versioning.conflicts import RowChecker, failed_checks, merge_tables
from headrace.lake.versioning.recorded_checks import CheckLists, merged_checks
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.code import Query

Side = Literal["source", "target"]
#: Why each table is in conflict.
ConflictReasons = dict[TableName, str]


class UnresolvedConflicts(Exception):
    """A merge cannot go on until the user picks a side for these tables."""

    def __init__(self, conflicts: ConflictReasons) -> None:
        self.reasons = conflicts


def publish(
    branch: str,
    base: Snapshot,
    changes: Changes,
    note: CommitMetadata,
    checker: RowChecker,
    checks: CheckLists | None = None,
) -> Snapshot:
    """Commit changes that were made from `base` to a branch, all or none. Returns its new tip.

    A branch that does not exist starts at `base`. If another writer has moved the branch, the
    changes are merged with that writer's, and a conflict raises ConflictError.
    """

    def onto(tip: Snapshot) -> Snapshot:
        if tip.id == base.id:
            return stage(tip, changes, note, checks=checks)
        alone = stage(base, changes, replace(note, draft=True), checks=checks)
        combined, conflicts = merge_tables(base, tip, changes, checker)
        after = stage(tip, combined, note, checks=_merged_checks(base, tip, alone))
        if conflicts := conflicts or failed_checks(after, tip, alone, checker):
            name, why = next(iter(conflicts.items()))
            raise ConflictError(
                f"Another writer changed {listed(conflicts)} on {branch} meanwhile, so nothing was "
                f"published. Run the command again.\n  {name}: {why}"
            )
        return after

    return advance(base.store, branch, onto, start=base)


def merged(
    target: Snapshot,
    source: Snapshot,
    note: CommitMetadata,
    fast_forward: bool,
    winner: Callable[[TableName], Side | None],
    checker: RowChecker,
) -> Snapshot:
    """The merge commit of `source` into `target`. No branch is moved.

    `winner` gives the side that the user picked for a table in conflict. If it gives None,
    Conflicts is raised. Picking a side can make a check fail, so the checks then run again.
    """
    bases = merge_bases(target, source)
    if bases[0].id == source.id:
        return target
    if bases[0].id == target.id and fast_forward:
        return source
    base = _single_base(bases, checker)
    changes, conflicts = merge_tables(base, target, _changes(base, source), checker)
    if unresolved := {t: why for t, why in conflicts.items() if not winner(t)}:
        raise UnresolvedConflicts(unresolved)
    resolved, checks = set[TableName](), _merged_checks(base, target, source)
    while True:
        for name in conflicts:
            if side := winner(name):
                changes[name] = (source if side == "source" else target).get(name)
                resolved.add(name)
        spaces = _merged_namespaces(base, target, source, changes)
        after = stage(target, changes, note, spaces, source, checks)
        if not (conflicts := failed_checks(after, target, source, checker)):
            return after
        if not any(map(winner, conflicts.keys() - resolved)):
            raise UnresolvedConflicts(conflicts)


def _changes(base: Snapshot, side: Snapshot) -> Changes:
    return {name: side.version(new) for name, (_, new) in base.differences(side).items()}


def _merged_checks(base: Snapshot, target: Snapshot, source: Snapshot) -> CheckLists:
    return merged_checks(base.store, *(each.commit.checks for each in (base, target, source)))


def _merged_namespaces(
    base: Snapshot, target: Snapshot, source: Snapshot, changes: Changes
) -> dict[str, str]:
    """A namespace that one side removed stays if the other side has put a table in it."""
    before, ours, theirs = base.namespaces, target.namespaces, source.namespaces
    removed = before.keys() - (ours.keys() & theirs.keys())
    if removed:
        removed -= {fold(e.name.namespace) for e in target.entries() if e.name not in changes}
    return {key: name for key, name in (theirs | ours).items() if key not in removed}


def _single_base(bases: Sequence[Snapshot], checker: RowChecker) -> Snapshot:
    """The commit to compare both sides with. Several merge bases are merged into one, as in git."""
    if expired := next((base for base in bases if base.is_expired), None):
        raise LakeError(
            f"`gc --older-than` has dropped commit {expired.id[:12]}, where the two parted. "
            "Bring single tables over with `headrace table revert TABLE --from REF`."
        )

    def both(left: Snapshot, right: Snapshot) -> Snapshot:
        base = _single_base(merge_bases(left, right), checker)
        changes, conflicts = merge_tables(base, left, _changes(base, right), checker)
        # Where the bases disagree, both sides must count as having changed the table.
        unknown = TableVersion(Schema((), (), 0), view=Query(os.urandom(8).hex(), ""))
        changes |= dict.fromkeys(conflicts, unknown)
        note = CommitMetadata("Merge bases", draft=True)
        spaces = _merged_namespaces(base, left, right, changes)
        return stage(left, changes, note, spaces, right, _merged_checks(base, left, right))

    return reduce(both, bases)
