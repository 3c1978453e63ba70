"""Looking at the lake's tables and history."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from headrace.client.workspace import Workspace
from headrace.graph.errors import LakeError
from headrace.graph.names import TableName, similar_table
from headrace.lake.objects import TableVersion
from headrace.lake.refs import MAIN, resolve
from headrace.lake.snapshot import Snapshot
from headrace.project.config import Config


class ColumnInfo(Struct, frozen=True):
    name: str
    type: str
    doc: str | None
    field_id: int


class TableInfo(Struct, frozen=True):
    namespace: str
    name: str
    kind: str
    #: None for a view.
    rows: int | None
    files: int
    bytes: int
    columns: tuple[ColumnInfo, ...]
    partitioned_by: tuple[str, ...]
    description: str | None
    #: The project that builds it. None if it was imported.
    owner: str | None
    #: A view's query.
    sql: str | None


class CommitInfo(Struct, frozen=True):
    hash: str
    parents: tuple[str, ...]
    message: str
    author: str
    time: str
    run_id: str | None
    #: Those that it added, changed or dropped.
    tables: tuple[str, ...]


class Tables(Workspace):
    def get_tables(self, *, ref: str = MAIN) -> list[TableInfo]:
        with self._snapshot(ref) as (_, snapshot):
            return [
                _info(e.name, v)
                for e in snapshot.entries()
                if not e.name.is_function and (v := snapshot.get(e.name))
            ]

    def get_table(self, table: str, *, ref: str = MAIN) -> TableInfo:
        return _info(*self._version(table, ref))

    def get_table_schema(self, table: str, *, ref: str = MAIN) -> str:
        """The table's columns as the source of a `TableSchema` class."""
        from headrace.client.schema_source import schema_source

        name, version = self._version(table, ref)
        return schema_source(name.name, version.columns, version.description)

    def get_commits(self, *, ref: str = MAIN, limit: int | None = None) -> list[CommitInfo]:
        """The commits that lead to a ref, newest first."""
        commits: list[CommitInfo] = []
        with self._snapshot(ref) as (_, tip):
            snapshot: Snapshot | None = tip
            while snapshot and len(commits) != limit:
                c, tables = snapshot.commit, tuple(map(str, snapshot.changed_tables()))
                commits.append(
                    CommitInfo(
                        snapshot.id, c.parents, c.message, c.author, c.time, c.run_id, tables
                    )
                )
                snapshot = snapshot.parent()
        return commits

    def _version(self, table: str, ref: str) -> tuple[TableName, TableVersion]:
        with self._snapshot(ref) as (config, snapshot):
            name = TableName.parse(table, config.namespace)
            entry, version = snapshot.entry(name), snapshot.get(name)
            if not entry or not version:
                raise no_such_table(name, snapshot, ref, config.namespace)
            return entry.name, version

    @contextmanager
    def _snapshot(self, ref: str) -> Iterator[tuple[Config, Snapshot]]:
        config = self._config()
        with self._lake(config) as lake:
            if not lake:
                raise self._no_lake(config)
            yield config, resolve(lake.store, ref)


def no_such_table(name: TableName, snapshot: Snapshot, ref: str, namespace: str) -> LakeError:
    hint = similar_table(name, (entry.name for entry in snapshot.entries()), namespace)
    return LakeError(f"{ref} has no table {name}.{hint or ' `headrace table ls` lists them.'}")


def _info(name: TableName, version: TableVersion) -> TableInfo:
    return TableInfo(
        name.namespace,
        name.name,
        "view" if version.view else "table",
        version.rows,
        sum(manifest.files for manifest in version.manifests),
        sum(manifest.size for manifest in version.manifests),
        tuple(ColumnInfo(c.name, c.type, c.doc, number) for number, c in version.schema.fields),
        tuple(map(str, version.partitioning)),
        version.description,
        str(version.owner) if version.owner else None,
        version.view.sql.strip() if version.view else None,
    )
