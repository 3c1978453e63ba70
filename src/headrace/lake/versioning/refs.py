"""Resolving a ref (a branch, a tag, a hash, a time, an ancestor or a run) to its commit."""

import re

from headrace.core.errors import LakeError, NotFoundError, did_you_mean, listed
from headrace.lake.format.decoding import is_a
from headrace.lake.format.objects import Commit
from headrace.lake.run_records import find_run
from headrace.lake.store import Store
from headrace.lake.versioning.ancestry import leads_to, merge_bases
from headrace.lake.versioning.ref_names import Kind, ref_key
from headrace.lake.versioning.reflog import tip_at
from headrace.lake.versioning.snapshot import Snapshot

_REF = re.compile(
    r"(?P<name>[^@~]*)(?:@(?P<hash>[0-9a-f]{4,64})|@(?P<time>\d{4}-[^~]{1,40}))?"
    r"(?:~(?P<back>\d{1,9}))?"
)


def named(store: Store, kind: Kind) -> dict[str, str]:
    """The commit of every branch, or of every tag."""
    pairs = ((key.partition("/"), commit) for key, commit in store.catalog.refs().items())
    return {name: commit for (prefix, _, name), commit in pairs if prefix == kind}


def head(store: Store, name: str, kind: Kind = "branch") -> Snapshot | None:
    """The commit of a branch or a tag. None if there is no such ref."""
    commit = store.catalog.ref(ref_key(kind, name))
    return Snapshot(store, commit) if commit else None


def existing(store: Store, name: str, kind: Kind = "branch") -> Snapshot:
    """As `head`, but a missing ref is an error."""
    if snapshot := head(store, name, kind):
        return snapshot
    if kind == "branch" and head(store, name, "tag"):
        raise LakeError(
            f'"{name}" is a tag, which never moves. Make a branch of it with '
            f"`headrace branch create NAME --from {name}`."
        )
    names = list(named(store, kind))
    hint = did_you_mean(name, names, f"It has {listed(names)}." if names else "")
    if re.fullmatch("[0-9a-f]{7,64}", name):
        hint = f" For a commit, write @{name}."
    raise NotFoundError(f'The lake has no {kind} "{name}".{hint}')


def resolve(store: Store, ref: str) -> Snapshot:
    """The commit that a name, `@hash`, `branch@hash`, `branch@time`, `REF~N` or `run:ID` names."""
    if ref.startswith("run:"):
        run = find_run(store, ref.removeprefix("run:"))
        if not run.tables:
            raise NotFoundError(f"Run {run.id} has not ended, so it has no tables.")
        snapshot = Snapshot(store, run.tables) if store.has(run.tables) else None
    else:
        snapshot = _followed(store, ref)
    if not snapshot or snapshot.is_expired:
        raise NotFoundError(f"`gc` has dropped the tables of {ref}.")
    return snapshot


def resolve_published(store: Store, ref: str) -> Snapshot:
    """As `resolve`, but refuses drafts and runs, whose tables may have failed their checks."""
    if ref.startswith("run:") or (snapshot := resolve(store, ref)).commit.draft:
        raise LakeError(
            f"{ref} can only be queried, as a run's tables may have failed their checks. "
            "Name a branch, a tag or a published commit."
        )
    return snapshot


def fork_point(left: Snapshot, right: Snapshot) -> Snapshot:
    """The commit where two lines of history parted. Of several, the latest."""
    if (base := merge_bases(left, right)[0]).is_expired:
        raise NotFoundError(f"`gc` has dropped the tables of {base.id[:12]}, where the two parted.")
    return base


def _followed(store: Store, ref: str) -> Snapshot:
    match = _REF.fullmatch(ref)
    if not match or not (match["name"] or match["hash"]):
        raise LakeError(
            f'"{ref}" is not a ref. Write a branch, a tag, @hash, branch@hash, branch~N or '
            "branch@2026-03-01T09:00."
        )
    name = match["name"]
    tip = name and (head(store, name) or head(store, name, "tag") or existing(store, name))
    snapshot = _commit(store, match["hash"]) if match["hash"] or not tip else tip
    if tip and tip.id != snapshot.id and not leads_to(snapshot, tip):
        raise NotFoundError(f"Commit {match['hash']} is not on {name}.")
    if match["time"]:
        if not head(store, name):
            raise LakeError(f'"{name}" is a tag, which never moves. Leave the time out.')
        snapshot = tip_at(name, snapshot, match["time"])
    for _ in range(int(match["back"] or 0)):
        if not snapshot.commit.parents:
            raise NotFoundError(f'"{ref}" reaches back beyond the first commit.')
        snapshot = Snapshot(store, snapshot.commit.parents[0])
    return snapshot


def _commit(store: Store, prefix: str) -> Snapshot:
    bodies = store.catalog.objects(store.catalog.object_times(prefix))
    found = [key for key, body in bodies.items() if is_a(body, Commit)]
    if not found:
        raise NotFoundError(f"The lake has no commit {prefix}.")
    if len(found) > 1:
        raise LakeError(f"Several commits begin with {prefix}. Give more of the hash.")
    return Snapshot(store, found[0])
