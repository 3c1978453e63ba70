"""Merging one ref into a branch. A `Ref` of a branch is merged as that branch stands now."""

from collections.abc import Mapping, Sequence

from headrace.client.arguments import names_in
from headrace.client.base import ClientBase
from headrace.lake.versioning.commits import CommitMetadata, note
from headrace.lake.versioning.merge_command import Merged, merge_into, merge_subject
from headrace.lake.versioning.staleness import stale_models
from headrace.pipeline.lake_info import Ref, RefLike, name_of
from headrace.runner.publish.merge_checks import QueryRowChecker


def merge(
    self: ClientBase,
    source: str | Ref,
    into: RefLike = None,
    *,
    message: str | None = None,
    take: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
) -> Merged:
    """Merge by table, copying no data. A ConflictError leaves the branch as it was.

    Args:
        source: A branch, a tag or a commit.
        into: By default, the current branch.
        message: Makes a merge commit, even where the branch could simply move forward.
        take: Tables in conflict that are to be as the source has them. `*` is all.
        keep: Tables in conflict that are to stay as they are.
    """
    with self._workspace.editing() as opened:
        branch = opened.existing_branch(into)
        row_checker = QueryRowChecker(opened.lake, opened.config)
        taken, kept = (
            [None if name == "*" else opened.table(name) for name in names_in(side)]
            for side in (take, keep)
        )
        why = CommitMetadata(message) if message else None
        done = merge_into(opened.lake, name_of(source), branch, why, row_checker, taken, kept)
        return done.summary(branch)


def merge_branch(
    self: ClientBase,
    source_ref: str | Ref,
    into_branch: RefLike = None,
    *,
    commit_message: str | None = None,
    commit_body: str | None = None,
    commit_properties: Mapping[str, str] | None = None,
) -> Ref:
    """As `merge`, with Bauplan's arguments, and without looking for stale models."""
    with self._workspace.editing() as opened:
        source, branch = name_of(source_ref), opened.existing_branch(into_branch)
        subject = commit_message or merge_subject(source, branch)
        has_note = commit_message or commit_body or commit_properties
        why = note(subject, commit_body, commit_properties) if has_note else None
        done = merge_into(
            opened.lake, source, branch, why, QueryRowChecker(opened.lake, opened.config)
        )
        return Ref(branch, done.after.id)


def get_stale_models(self: ClientBase, ref: RefLike = None) -> list[str]:
    """The tables whose inputs are no longer those that they were built from."""
    with self._workspace.reading() as opened:
        return list(map(str, stale_models(opened.snapshot(ref))))
