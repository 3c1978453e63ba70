"""The history of a ref, and going back in it."""

from collections.abc import Generator, Iterator
from typing import Unpack

from headrace.client.arguments import begun, first
from headrace.client.base import ClientBase
from headrace.client.compatible import refuse_others
from headrace.lake.versioning.commits import new_commit, note
from headrace.lake.versioning.log import CommitFilters, CommitInfo, log
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.lake_info import Ref, RefLike


def get_commits(
    self: ClientBase,
    ref: RefLike = None,
    *,
    limit: int | None = None,
    **filters: Unpack[CommitFilters],
) -> Iterator[CommitInfo]:
    """The commits that lead to a ref, newest first, less those that `gc` has dropped."""
    refuse_others(filters, CommitFilters.__annotations__)

    def read() -> Generator[CommitInfo | None, None, None]:
        with self._workspace.reading() as opened:
            found = first(log(opened.snapshot(ref), filters), limit)
            yield None
            yield from found

    return begun(read())


def rollback(
    self: ClientBase,
    to_ref: RefLike = None,
    branch: RefLike = None,
    *,
    commit_body: str | None = None,
) -> Ref:
    """Make a new commit with the tables of an earlier one: by default, of the one before."""
    with self._workspace.editing() as opened:

        def onto(tip: Snapshot) -> Snapshot:
            earlier = opened.published(f"{opened.branch(branch)}~1" if to_ref is None else to_ref)
            why = note(f"Roll back to {earlier.id[:12]}", commit_body, None)
            tree, namespaces = earlier.commit.tree, earlier.namespaces
            if (tip.commit.tree, tip.namespaces) == (tree, namespaces):
                return tip
            checks = earlier.commit.checks
            return new_commit(tip.store, tree, namespaces.values(), [tip], why, checks)

        return opened.advance(branch, onto)
