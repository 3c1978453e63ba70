"""The lake as one commit has it."""

from headrace.graph.names import TableName
from headrace.lake import tree
from headrace.lake.objects import Commit, Entry, TableVersion
from headrace.lake.store import Store


class Snapshot:
    def __init__(self, store: Store, commit_id: str) -> None:
        self._store = store
        self.id = commit_id
        self.commit = store.get(commit_id, Commit)

    def entry(self, name: TableName) -> Entry | None:
        return tree.lookup(self._store, self.commit.tree, name.key)

    def entries(self) -> list[Entry]:
        """Every table, in order of name."""
        return [entry for _, entry in sorted(tree.entries(self._store, self.commit.tree).items())]

    def get(self, name: TableName) -> TableVersion | None:
        entry = self.entry(name)
        return self._store.get(entry.version, TableVersion) if entry else None

    def parent(self) -> "Snapshot | None":
        return Snapshot(self._store, self.commit.parents[0]) if self.commit.parents else None

    def changed_tables(self) -> list[TableName]:
        """The tables that this commit added, changed or dropped."""
        parent = self.parent()
        pairs = tree.differences(
            self._store, parent.commit.tree if parent else None, self.commit.tree
        )
        names = (entry.name for old, new in pairs if (entry := new or old))
        return sorted(names, key=lambda name: name.key)
