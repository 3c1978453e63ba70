"""Making, moving, renaming and removing branches and tags."""

from collections.abc import Callable
from typing import Any

from headrace.core.errors import ExistsError, LakeError
from headrace.core.names import fold
from headrace.lake.catalog.interface import Move
from headrace.lake.store import Store
from headrace.lake.versioning import refs
from headrace.lake.versioning.commits import timestamp
from headrace.lake.versioning.refs import MAIN, Kind, ref_key
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.virtual_names import check_spellings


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
    while not start.store.flush(Move(ref_key(kind, name), None, start.id)):
        check_new(kind, name, start)


def delete(store: Store, kind: Kind, name: str) -> Snapshot:
    """Remove a ref and return its commit. `gc` keeps that for a while, so this can be undone."""
    return _replace(store, kind, name, None)


def rename(store: Store, kind: Kind, name: str, new: str) -> Snapshot:
    return _replace(store, kind, name, new)


def advance(
    store: Store, branch: str, onto: Callable[[Snapshot], Snapshot], start: Snapshot | None = None
) -> Snapshot:
    """Move a branch to the commit that `onto` builds from its tip.

    If another writer moves the branch first, `onto` is called again with the new tip. With `start`,
    a branch that does not exist is created from there.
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
            if store.flush(Move(ref_key("branch", branch), tip.id if tip else None, after.id)):
                return after


def outcomes_prefix(branch: str) -> str:
    """The key prefix of a branch's records of task results."""
    return f"{branch} "


def _replace(store: Store, kind: Kind, name: str, new: str | None) -> Snapshot:
    """Rename a ref, or delete it if `new` is None. Its records of task results go with it."""
    if (kind, name) == ("branch", MAIN):
        raise LakeError(f"Every lake has the branch {MAIN}. To undo its commits, use `rollback`.")
    while True:
        tip = refs.existing(store, name, kind)
        moves = [Move(ref_key(kind, name), tip.id, None)]
        if new is None:
            _release(tip)
        else:
            check_new(kind, new, tip, besides=None if new == name else name)
            moves.append(Move(ref_key(kind, new), None, tip.id))
        old = outcomes_prefix(name)
        for key, outcomes in store.recall_all("outcomes", list[Any], old).items():
            store.record("outcomes", key, None)
            if new:
                store.record("outcomes", outcomes_prefix(new) + key.removeprefix(old), outcomes)
        if store.flush(*moves):
            return tip


def _release(tip: Snapshot) -> None:
    """Record that a ref left this commit now, which starts `gc`'s grace period for it."""
    tip.store.record("released", tip.id, True)
