"""Making commits."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from headrace.core.errors import LakeError
from headrace.core.names import TableName, fold
from headrace.lake.format.objects import Commit, Entry, Names, TableVersion
from headrace.lake.store import Store
from headrace.lake.versioning import tree
from headrace.lake.versioning.snapshot import Snapshot

#: New versions by name. None drops a table.
Changes = Mapping[TableName, TableVersion | None]
#: The properties of a build's commit: the git commit of its code, and "true" if that had edits.
GIT_COMMIT, GIT_DIRTY = "git_commit", "git_dirty"


class CommitMetadata(Struct, frozen=True):
    """A commit's message and metadata. A draft can be queried, but no branch may take from it."""

    message: str
    run_id: str | None = None
    properties: dict[str, str] = {}
    draft: bool = False


def new_commit(
    store: Store,
    root: str,
    namespaces: Iterable[str],
    parents: Sequence[Snapshot],
    note: CommitMetadata,
    checks: Mapping[str, str] | None = None,
) -> Snapshot:
    commit = Commit(
        root,
        store.add(Names(tuple(sorted(namespaces, key=fold)))),
        tuple(parent.id for parent in parents),
        max((parent.commit.depth + 1 for parent in parents), default=0),
        note.message,
        author(),
        timestamp(),
        note.run_id,
        note.properties,
        note.draft,
        checks=dict(checks or {}),
    )
    try:
        return Snapshot(store, store.add(commit))
    except UnicodeEncodeError as error:
        raise LakeError(f"{error.object!r} is not UTF-8, so no commit can hold it.") from None


def stage(
    parent: Snapshot,
    changes: Changes,
    note: CommitMetadata,
    namespaces: Mapping[str, str] | None = None,
    merged: Snapshot | None = None,
    checks: Mapping[str, str] | None = None,
) -> Snapshot:
    """Make a child commit of `parent`, and move no branch. Returns `parent` if nothing changes.

    `namespaces` and `checks` default to the parent's, and the namespaces of new tables are added.
    `merged` becomes the second parent.
    """
    store = parent.store
    entries = {
        name.key: Entry(name, store.add(version), version.owner) if version else None
        for name, version in changes.items()
    }
    root = tree.updated(store, parent.commit.tree, entries) if entries else parent.commit.tree
    needed = {fold(name.namespace): name.namespace for name in changes if changes[name]}
    spaces = needed | dict(parent.namespaces if namespaces is None else namespaces)
    old = parent.commit
    checks = old.checks if checks is None else checks
    if (root, spaces, checks, merged) == (old.tree, parent.namespaces, old.checks, None):
        return parent
    parents = [parent, *([merged] if merged else [])]
    return new_commit(store, root, spaces.values(), parents, note, checks)


def code_version(properties: Mapping[str, str]) -> str:
    """The git commit that a build's commit records, as `git describe --dirty` would name it."""
    suffix = "-dirty" if properties.get(GIT_DIRTY) == "true" else ""
    return properties.get(GIT_COMMIT, "")[:7] + suffix


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def author() -> str:
    import getpass

    try:
        return os.environ.get("HEADRACE_AUTHOR") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def note(subject: str, body: str | None, properties: Mapping[str, str] | None) -> CommitMetadata:
    """A commit's message and properties, as a user gives them."""
    texts = {str(key): str(value) for key, value in (properties or {}).items()}
    return CommitMetadata(f"{subject}\n\n{body}" if body else subject, properties=texts)
