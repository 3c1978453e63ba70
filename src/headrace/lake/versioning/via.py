"""`build --via`: a build that starts from one branch, and is merged into another as it ends."""

from contextlib import suppress
from typing import NamedTuple

from headrace.core.errors import ConflictError, LakeError, listed
from headrace.lake.versioning import branches
from headrace.lake.versioning.commits import CommitMetadata
from headrace.lake.versioning.conflicts import RowChecker
from headrace.lake.versioning.merge import ConflictReasons, UnresolvedConflicts, merged
from headrace.lake.versioning.merge_command import MergeCommits, merge_subject
from headrace.lake.versioning.protection import check_unprotected
from headrace.lake.versioning.ref_names import MAIN
from headrace.lake.versioning.snapshot import Snapshot


class Via(NamedTuple):
    """The branch on which a build runs, and the one that is to get its tables."""

    branch: str
    target: str
    checker: RowChecker

    def catch_up(self, target_tip: Snapshot) -> Snapshot:
        """Create the branch, or give it all that the target has. It keeps its own commits."""
        if self.branch == self.target:
            raise LakeError(f"--via {self.branch} names the branch that it is to be merged into.")
        if self.branch == MAIN:
            raise LakeError(f"--via would merge {self.target} into {MAIN}. Name another.")
        check_unprotected(target_tip.store, self.branch)
        note = CommitMetadata(merge_subject(self.target, self.branch))
        try:
            return self._merge(target_tip, self.branch, note, target_tip).after
        except UnresolvedConflicts as conflicts:
            raise _conflict(
                f"{self.branch} has changes of its own that conflict with those of {self.target}. "
                f"Settle that with `headrace merge {self.target} --into {self.branch}`, or start "
                f"anew with `headrace branch rm {self.branch}`.",
                conflicts.reasons,
            ) from None

    def publish(self, base: Snapshot, built: Snapshot) -> MergeCommits:
        """Merge the commit that was built from `base` into the target.

        The branch itself moves only afterwards. So a merge that fails leaves no commit on it with
        which every later build would conflict.
        """
        subject = merge_subject(self.branch, self.target)
        note = CommitMetadata(subject, built.commit.run_id, built.commit.properties)
        try:
            done = self._merge(built, self.target, note, base)
        except UnresolvedConflicts as conflicts:
            raise _conflict(
                f"Another writer changed {listed(conflicts.reasons)} on {self.target} meanwhile, "
                "so nothing was published. Run the command again.",
                conflicts.reasons,
            ) from None
        with suppress(LakeError):  # The commit stands, and the next build catches up.
            branches.advance(
                base.store, self.branch, lambda tip: done.after if tip.id == base.id else tip
            )
        return done

    def _merge(
        self, source: Snapshot, into: str, note: CommitMetadata, start: Snapshot
    ) -> MergeCommits:
        attempts = []

        def onto(tip: Snapshot) -> Snapshot:
            after = merged(tip, source, note, True, lambda _: None, self.checker)
            attempts.append(MergeCommits(tip, source, after))
            return after

        branches.advance(source.store, into, onto, start, source)
        return attempts[-1]


def _conflict(message: str, reasons: ConflictReasons) -> ConflictError:
    return ConflictError("\n".join([message, *(f"  {t}: {why}" for t, why in reasons.items())]))
