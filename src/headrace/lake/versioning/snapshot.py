"""Reading the tables and namespaces of one commit."""

from collections.abc import Iterable

from headrace.core.names import TableName, fold
from headrace.lake.format.objects import Commit, Entry, Manifest, Names, TableVersion
from headrace.lake.store import Store
from headrace.lake.versioning import tree


class Snapshot:
    """The lake as of one commit. It has nothing to do with `materialized snapshot`."""

    def __init__(self, store: Store, commit_id: str) -> None:
        self.store = store
        self.id = commit_id
        self.commit = store.get(commit_id, Commit)
        #: All entries by key, once `prefetch` has read them.
        self._entries: dict[str, Entry] | None = None

    @property
    def is_expired(self) -> bool:
        """Whether `gc` has dropped its tables."""
        return not self.store.has(self.commit.tree)

    @property
    def namespaces(self) -> dict[str, str]:
        """The namespaces as spelled, keyed by their lower-case names."""
        return {fold(name): name for name in self.store.get(self.commit.namespaces, Names).names}

    def entry(self, name: TableName) -> Entry | None:
        if self._entries is not None:
            return self._entries.get(name.key)
        return tree.lookup(self.store, self.commit.tree, name.key)

    def entries(self) -> list[Entry]:
        """Every table, in order of name."""
        return [entry for _, entry in sorted(tree.entries(self.store, self.commit.tree).items())]

    def get(self, name: TableName) -> TableVersion | None:
        return self.version(self.entry(name))

    def version(self, entry: Entry | None) -> TableVersion | None:
        return self.store.get(entry.version, TableVersion) if entry else None

    def versions(self, entries: Iterable[Entry]) -> dict[TableName, TableVersion]:
        """The versions of many entries, read in one call to the catalog."""
        ids = {entry.name: entry.version for entry in entries}
        return dict(zip(ids, self.store.get_all(list(ids.values()), TableVersion), strict=True))

    def prefetch(self, names: Iterable[TableName]) -> None:
        """Read these tables' versions and lists of files, in a few calls however many they are."""
        self._entries = entries = self._entries or tree.entries(self.store, self.commit.tree)
        versions = self.versions(entries[name.key] for name in names if name.key in entries)
        self.store.get_all([m.id for each in versions.values() for m in each.manifests], Manifest)

    def parent(self) -> "Snapshot | None":
        """The first parent, unless it has expired."""
        parent = Snapshot(self.store, self.commit.parents[0]) if self.commit.parents else None
        return None if not parent or parent.is_expired else parent

    def differences(self, other: "Snapshot") -> dict[TableName, tree.Change]:
        """The entries that differ, as (this one's, the other's), in order of name."""
        return by_table(tree.differences(self.store, self.commit.tree, other.commit.tree))


def by_table(changes: Iterable[tree.Change]) -> dict[TableName, tree.Change]:
    """In order of name."""
    named = {entry.name: (old, new) for old, new in changes if (entry := new or old)}
    return dict(sorted(named.items(), key=lambda item: item[0].key))
