"""Making commits, and moving a branch to one."""

import getpass
import os
from collections.abc import Mapping
from datetime import UTC, datetime

from headrace.graph.errors import ConflictError, listed
from headrace.graph.names import TableName
from headrace.lake import tree
from headrace.lake.objects import Commit, Entry, TableVersion
from headrace.lake.refs import branch_ref, head
from headrace.lake.snapshot import Snapshot
from headrace.lake.store import Store

#: New versions by name. None drops a table.
Changes = Mapping[TableName, TableVersion | None]


def new_commit(
    store: Store, root: str, parents: tuple[str, ...], message: str, run_id: str | None = None
) -> str:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    return store.add(Commit(root, parents, message, _author(), time, run_id))


def stage(
    store: Store, parent: Snapshot, changes: Changes, message: str, run_id: str | None = None
) -> str:
    """A commit after `parent` that no branch points at yet; `parent` itself if nothing changes."""
    entries = {
        name.key: Entry(name, store.add(version), version.owner) if version else None
        for name, version in changes.items()
    }
    root = tree.updated(store, parent.commit.tree, entries)
    if root == parent.commit.tree:
        return parent.id
    return new_commit(store, root, (parent.id,), message, run_id)


def publish(
    store: Store,
    branch: str,
    base: Snapshot,
    changes: Changes,
    message: str,
    run_id: str | None = None,
) -> str:
    """Put changes that were made from `base` on a branch, all or none, and return its new tip.

    A branch that is new starts at `base`. One that has moved keeps what others did meanwhile,
    unless they changed one of the same tables differently.
    """
    while True:
        tip = head(store, branch)
        if tip and tip.id != base.id:
            _refuse_conflicts(branch, base, tip, changes)
        commit = stage(store, tip or base, changes, message, run_id)
        store.flush()
        if tip and commit == tip.id:
            return commit
        if store.catalog.swap(branch_ref(branch), tip.id if tip else None, commit):
            return commit


def _refuse_conflicts(branch: str, base: Snapshot, tip: Snapshot, changes: Changes) -> None:
    def state(version: TableVersion | None) -> object:
        return version and (version.content, version.owner)

    conflicts = [
        name
        for name, ours in changes.items()
        if state(tip.get(name)) not in (state(base.get(name)), state(ours))
    ]
    if conflicts:
        raise ConflictError(
            f"Another writer changed {listed(conflicts)} on {branch} meanwhile, so nothing was "
            "published. Run the command again."
        )


def _author() -> str:
    try:
        return os.environ.get("HEADRACE_AUTHOR") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
