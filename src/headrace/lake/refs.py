"""The names of commits: branches, hashes, ancestors and runs."""

import re

import msgspec
from msgspec import Struct

from headrace.graph.errors import LakeError, did_you_mean, listed
from headrace.graph.results import RunResult
from headrace.lake.objects import Commit
from headrace.lake.snapshot import Snapshot
from headrace.lake.store import Store

MAIN = "main"

_BRANCHES = "branch/"
_NAME = re.compile(r"\w[\w.\-/]{0,199}")
_REF = re.compile(r"(?P<branch>[^@~]*)(?:@(?P<hash>[0-9a-f]{4,64}))?(?:~(?P<back>\d{1,9}))?")


class RunRecord(Struct, frozen=True):
    result: RunResult
    #: A commit that holds the run's tables. No branch reaches it unless the run published.
    tables: str


def branch_ref(branch: str) -> str:
    """The catalog's name for a branch."""
    if not _NAME.fullmatch(branch) or ".." in branch:
        raise LakeError(
            f"{branch[:80]!r} cannot name a branch. Use up to 200 letters, digits and _ . - /"
        )
    return _BRANCHES + branch


def head(store: Store, branch: str) -> Snapshot | None:
    commit = store.catalog.ref(branch_ref(branch))
    return Snapshot(store, commit) if commit else None


def resolve(store: Store, ref: str) -> Snapshot:
    """The commit that `branch`, `@hash`, `branch@hash`, `REF~N` or `run:ID` names."""
    if ref.startswith("run:"):
        if run := store.recall("run", ref.removeprefix("run:"), RunRecord):
            return Snapshot(store, run.tables)
        raise LakeError(f"The lake has no {ref}.")
    match = _REF.fullmatch(ref)
    if not match or not (match["branch"] or match["hash"]):
        raise LakeError(f'"{ref}" is not a ref. Write branch, @hash, branch@hash or branch~N.')
    snapshot = _branch(store, match["branch"]) if match["branch"] else None
    if match["hash"]:
        commit = _commit(store, match["hash"])
        while snapshot and snapshot.id != commit.id:
            snapshot = snapshot.parent()
        if match["branch"] and not snapshot:
            raise LakeError(f"Commit {match['hash']} is not on branch {match['branch']}.")
        snapshot = commit
    for _ in range(int(match["back"] or 0)):
        if not (snapshot := snapshot and snapshot.parent()):
            break
    if not snapshot:
        raise LakeError(f'"{ref}" reaches back beyond the first commit.')
    return snapshot


def _branch(store: Store, branch: str) -> Snapshot:
    if snapshot := head(store, branch):
        return snapshot
    names = [n.removeprefix(_BRANCHES) for n in store.catalog.refs() if n.startswith(_BRANCHES)]
    hint = did_you_mean(branch, names, f"Its branches are {listed(names)}.")
    if re.fullmatch("[0-9a-f]{7,64}", branch):
        hint = f" For a commit, write @{branch}."
    raise LakeError(f'The lake has no branch "{branch}".{hint}')


def _commit(store: Store, prefix: str) -> Snapshot:
    bodies = store.catalog.objects(store.catalog.object_ids(prefix))
    found = [
        k for k, body in bodies.items() if msgspec.json.decode(body)["type"] == Commit.__name__
    ]
    if not found:
        raise LakeError(f"The lake has no commit {prefix}.")
    if len(found) > 1:
        raise LakeError(f"Several commits begin with {prefix}. Give more of the hash.")
    return Snapshot(store, found[0])
