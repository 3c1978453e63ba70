"""Protected branches, which take only merges of commits whose builds passed.

`branches.py` asks here before it moves, renames or removes any branch.
"""

from headrace.core.errors import LakeError
from headrace.lake.store import Store
from headrace.lake.versioning import refs
from headrace.lake.versioning.ancestry import leads_to
from headrace.lake.versioning.snapshot import Snapshot


def set_protected(store: Store, branch: str, is_protected: bool) -> Snapshot:
    tip = refs.existing(store, branch)
    store.record("protected", branch, is_protected or None)
    store.flush()
    return tip


def is_protected(store: Store, branch: str) -> bool:
    return bool(store.recall("protected", branch, bool))


def protected_branches(store: Store) -> list[str]:
    return list(store.recall_all("protected", bool))


def check_unprotected(store: Store, branch: str) -> None:
    if is_protected(store, branch):
        raise LakeError(
            f"The branch {branch} is protected: it takes only merges, and cannot be renamed or "
            "removed. Work on another branch and merge that, as `headrace build --via BRANCH` "
            f"does. `headrace branch unprotect {branch}` lifts this."
        )


def record_passed_build(base: Snapshot, result: Snapshot, run_id: str, is_whole: bool) -> None:
    """Note that a build led from `base` to `result`, and passed.

    A build of the whole project answers for all of the commit, and one with selectors only for its
    own changes. So does a build that was merged with another writer's commit.
    """
    is_own = result.commit.run_id == run_id
    is_undisturbed = result.id == base.id or (is_own and result.commit.parents == (base.id,))
    if (covers_all := is_whole and is_undisturbed) or is_own:
        base.store.record("built", result.id, covers_all)


def check_merge(branch: str, tip: Snapshot, source: Snapshot) -> None:
    """Raise if a protected branch would get a change that no passed build answers for."""
    store, pending, seen = tip.store, [source.id], set[str]()
    while pending:
        if (key := pending.pop()) in seen:
            continue
        seen.add(key)
        snapshot, covers_all = Snapshot(store, key), store.recall("built", key, bool)
        if covers_all or leads_to(snapshot, tip):
            continue
        if covers_all is None and len(snapshot.commit.parents) < 2:  # A merge runs its own checks.
            subject = snapshot.commit.message.partition("\n")[0]
            raise LakeError(
                f"The branch {branch} is protected, and no build has passed on commit {key[:12]} "
                f"({subject}), so nothing was merged. Build the whole project on that commit's "
                "branch, and then merge."
            )
        pending += snapshot.commit.parents
