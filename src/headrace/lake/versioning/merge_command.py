"""The `merge` command: move a branch to a merge, with the user's choices for its conflicts.

`merge.py` finds the conflicts, and makes the merged commit.
"""

import shlex
from collections.abc import Collection
from typing import Literal, NamedTuple

from msgspec import Struct

from headrace.core.errors import ConflictError, LakeError
from headrace.core.names import TableName
from headrace.lake.lake import Lake
from headrace.lake.versioning import branches, refs
from headrace.lake.versioning.commits import CommitMetadata
from headrace.lake.versioning.conflicts import RowChecker
from headrace.lake.versioning.merge import ConflictReasons, Side, UnresolvedConflicts, merged
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.staleness import stale_models


class Merged(Struct, frozen=True):
    branch: str
    how: Literal["up to date", "fast-forward", "three-way"]
    #: Where the branch stood, and where it stands.
    before: str
    commit: str
    #: Those that the merge added, changed or dropped.
    tables: tuple[str, ...]
    #: The models whose inputs are no longer those that they were built from.
    stale: tuple[str, ...]


class MergeCommits(NamedTuple):
    """The branch before the merge, what was merged into it, and the branch afterwards."""

    before: Snapshot
    source: Snapshot
    after: Snapshot

    def summary(self, branch: str) -> Merged:
        before, source, after = self
        how: Literal["up to date", "fast-forward", "three-way"] = "three-way"
        if after.id in (before.id, source.id):
            how = "up to date" if after.id == before.id else "fast-forward"
        tables, stale = map(str, before.differences(after)), map(str, stale_models(after))
        return Merged(branch, how, before.id, after.id, tuple(tables), tuple(stale))


def merge_subject(source: str, branch: str) -> str:
    return f"Merge {source} into {branch}"


def merge_into(
    lake: Lake,
    source: str,
    branch: str,
    note: CommitMetadata | None,
    row_checker: RowChecker,
    take: Collection[TableName | None] = (),
    keep: Collection[TableName | None] = (),
) -> MergeCommits:
    """With a `note`, it never fast-forwards. In `take` and `keep`, None is every other table."""
    if source == branch:
        raise LakeError(f"{branch} cannot be merged into itself. Name the target with --into.")
    theirs, attempts = refs.resolve_published(lake.store, source), list[MergeCommits]()
    for name in set(take).intersection(keep):
        raise LakeError(f"{name or '*'} is named by both --take and --keep. Choose one.")
    winners: dict[TableName | None, Side] = {
        name: "source" if name in take else "target" for name in (*take, *keep)
    }

    def onto(tip: Snapshot) -> Snapshot:
        in_conflict = set[TableName | None]([None])

        def winner(name: TableName) -> Side | None:
            in_conflict.add(name)
            return winners.get(name) or winners.get(None)

        message = note or CommitMetadata(merge_subject(source, branch))
        after = merged(tip, theirs, message, not note, winner, row_checker)
        for name in winners.keys() - in_conflict:
            raise LakeError(
                f"{name} is not in conflict, so nothing was merged. Leave it out, and to have it "
                f"as on one side, run `headrace table revert {name} --from REF` afterwards."
            )
        after.prefetch(changed := tip.differences(after))
        versions = filter(None, map(after.get, changed))
        files = [file for version in versions for file in lake.files(version)]
        lake.integrity.check_kept(files, "A table to be merged")
        attempts.append(MergeCommits(tip, theirs, after))
        return after

    try:
        branches.advance(lake.store, branch, onto, merging=theirs)
    except UnresolvedConflicts as conflicts:
        raise _conflict(conflicts.reasons, source, branch) from None
    return attempts[-1]


def _conflict(clashes: ConflictReasons, source: str, branch: str) -> ConflictError:
    lines = [f"  {name}: {why}" for name, why in clashes.items()]
    first = shlex.quote(str(next(iter(clashes))))
    return ConflictError(
        "\n".join(
            [
                f"Cannot merge {source} into {branch}, which is unchanged. In conflict:",
                *lines,
                f"See both sides with `headrace diff {branch} {source} --rows`. "
                f"Then pass, for each table, --take {first} for the version of {source} or "
                f"--keep {first} for that of {branch}. '*' stands for all.",
            ]
        )
    )
