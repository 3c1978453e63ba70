"""Making, moving, renaming and removing branches and tags.

No other code changes a ref, so this is where protection holds and where moves are recorded.
"""

from collections.abc import Callable
from typing import Any

from headrace.core.errors import ExistsError, LakeError
from headrace.core.names import fold
from headrace.lake.catalog.interface import Move
from headrace.lake.format.records import BranchMove, RecordKind
from headrace.lake.store import Store
from headrace.lake.versioning import protection, reflog, refs
from headrace.lake.versioning.commits import timestamp
from headrace.lake.versioning.ref_names import MAIN, Kind, ref_key
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.virtual_names import check_spellings

_OF_A_BRANCH: tuple[RecordKind, ...] = ("outcomes", "moved")


def check_new(kind: Kind, name: str, start: Snapshot, besides: str | None = None) -> None:
    """Raise unless a name is free. Letter case is ignored, as SQL ignores it in virtual names."""
    ref_key(kind, name)
    others = [
        key.partition("/") for key in start.store.catalog.refs() if key != f"{kind}/{besides}"
    ]
    for other_kind, _, other in others:
        if fold(other) == fold(name):
            raise ExistsError(
                f'The lake already has a {other_kind} "{other}". Choose another name.'
            )
    if kind == "branch":
        branches = [other for other_kind, _, other in others if other_kind == kind]
        check_spellings(start.namespaces.values(), [*branches, name], [name])


def create(kind: Kind, name: str, start: Snapshot) -> None:
    check_new(kind, name, start)
    while not _move(kind, name, None, start, timestamp()):
        check_new(kind, name, start)


def delete(store: Store, kind: Kind, name: str) -> Snapshot:
    """Remove a ref and return its commit. `gc` keeps that for a while, so this can be undone."""
    return _replace(store, kind, name, None)


def rename(store: Store, kind: Kind, name: str, new: str) -> Snapshot:
    return _replace(store, kind, name, new)


def advance(
    store: Store,
    branch: str,
    onto: Callable[[Snapshot], Snapshot],
    start: Snapshot | None = None,
    merging: Snapshot | None = None,
) -> Snapshot:
    """Move a branch to the commit that `onto` builds from its tip.

    If another writer moves the branch first, `onto` is called again with the new tip. With `start`,
    a branch that does not exist is created from there. `merging` is the source, if this is a merge.
    """
    began = timestamp()
    with store.catalog.gate():
        while True:
            tip = refs.head(store, branch) if start else refs.existing(store, branch)
            before = tip or start
            assert before
            after = onto(before)
            if tip and after.id == tip.id:
                return tip
            if not merging:
                protection.check_unprotected(store, branch)
            elif protection.is_protected(store, branch):
                protection.check_merge(branch, before, merging)
            if not tip:  # If another writer has just made it, the move fails and this starts over.
                check_new("branch", branch, after, besides=branch)
            if after.commit.namespaces != before.commit.namespaces:
                names = after.namespaces.values()
                new = set(names) - set(before.namespaces.values())
                check_spellings(names, refs.named(store, "branch"), new)
            if tip and (after.commit.time < began or after.commit.parents[:1] != (tip.id,)):
                # `gc` infers when a commit stopped being the tip from its child's time, if that is
                # new.
                _release(tip)
            # A commit that was made for this move is found at the very time that `log` gives it.
            time = after.commit.time if after.commit.time >= began else timestamp()
            if _move("branch", branch, tip, after, time):
                return after


def _move(kind: Kind, name: str, old: Snapshot | None, new: Snapshot, time: str) -> bool:
    """False if the ref is not at `old` any more."""
    move = Move(ref_key(kind, name), old.id if old else None, new.id)
    key = reflog.key_prefix(name) + new.id
    return new.store.flush(
        move, along={("moved", key): BranchMove(time, move.old)} if kind == "branch" else None
    )


def _replace(store: Store, kind: Kind, name: str, new: str | None) -> Snapshot:
    """Rename a ref, or delete it if `new` is None. A branch's records go with it."""
    if (kind, name) == ("branch", MAIN):
        raise LakeError(f"Every lake has the branch {MAIN}. To undo its commits, use `rollback`.")
    while True:
        tip = refs.existing(store, name, kind)
        if kind == "branch":
            protection.check_unprotected(store, name)
        moves = [Move(ref_key(kind, name), tip.id, None)]
        if new is None:
            _release(tip)
        else:
            check_new(kind, new, tip, besides=None if new == name else name)
            moves.append(Move(ref_key(kind, new), None, tip.id))
        old, records = reflog.key_prefix(name), dict[tuple[RecordKind, str], object]()
        for record_kind in _OF_A_BRANCH:
            for key, value in store.recall_all(record_kind, list[Any], old).items():
                records[record_kind, key] = None
                if new:
                    records[record_kind, reflog.key_prefix(new) + key.removeprefix(old)] = value
        if store.flush(*moves, along=records):
            return tip


def _release(tip: Snapshot) -> None:
    """Record that a ref left this commit now, which starts `gc`'s grace period for it."""
    tip.store.record("released", tip.id, True)
