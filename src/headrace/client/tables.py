"""Describing, dropping and restoring tables."""

from collections.abc import Iterator, Mapping
from functools import partial

from headrace.client.values import (
    ColumnInfo,
    NamespaceLike,
    Ref,
    RefLike,
    TableInfo,
    TableLike,
    first,
    name_of,
)
from headrace.client.visit import Visit, note
from headrace.client.workspace import Workspace
from headrace.core.errors import ExistsError
from headrace.core.names import TableName, fold
from headrace.lake.format.objects import Entry, TableVersion
from headrace.lake.versioning.commits import stage
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.virtual_names import no_such_table


class Tables(Workspace):
    def get_tables(
        self,
        ref: RefLike = None,
        *,
        filter_by_name: str | None = None,
        filter_by_namespace: NamespaceLike = None,
        limit: int | None = None,
    ) -> Iterator[TableInfo]:
        """The tables and views, in order of name. `filter_by_name` is any part of a name."""
        space = filter_by_namespace and fold(name_of(filter_by_namespace))
        with self._reading() as visit:
            snapshot = visit.snapshot(ref)
            entries = [
                entry
                for entry in snapshot.entries()
                if not entry.name.is_function
                and fold(filter_by_name or "") in fold(entry.name.name)
                and space in (None, fold(entry.name.namespace))
            ]
            versions = snapshot.versions(first(entries, limit))
        return (self._info(name, version) for name, version in versions.items())

    def get_table(
        self, table: TableLike, ref: RefLike = None, *, namespace: NamespaceLike = None
    ) -> TableInfo:
        with self._reading(namespace) as visit:
            return self._info(*found_table(visit, table, ref))

    def has_table(
        self, table: TableLike, ref: RefLike = None, *, namespace: NamespaceLike = None
    ) -> bool:
        if not self._has_lake(self._config()):
            return False
        with self._reading(namespace) as visit:
            return bool(visit.snapshot(ref).entry(visit.table(table)))

    def get_table_schema(self, table: TableLike, ref: RefLike = None) -> str:
        """The table's columns as the source of a `TableSchema` class."""
        from headrace.client.schema_source import schema_source

        with self._reading() as visit:
            name, version = found_table(visit, table, ref)
        return schema_source(name.name, version.columns, version.description)

    def get_iceberg_metadata(self, table: TableLike, ref: RefLike = None) -> tuple[str, bytes]:
        """A table's `metadata_location`, and the JSON that is there."""
        from headrace.export.iceberg.metadata import metadata_file

        with self._reading() as visit:
            name = metadata_file(visit.lake, *found_table(visit, table, ref))
            with visit.lake.storage.open(name) as file:
                return visit.lake.storage.location(name), file.read()

    def delete_table(
        self,
        table: TableLike,
        branch: RefLike = None,
        *,
        namespace: NamespaceLike = None,
        if_exists: bool = False,
        commit_body: str | None = None,
        commit_properties: Mapping[str, str] | None = None,
    ) -> Ref:
        """Drop a table, a view or a function in a new commit. Earlier commits still have it."""
        with self._editing(namespace) as visit:
            name = visit.table(table)

            def onto(tip: Snapshot) -> Snapshot:
                if not (entry := _entry(tip, name)) and not if_exists:
                    raise no_such_table(name, tip, visit.branch(branch), visit.namespace)
                why = note(f"Drop {name}", commit_body, commit_properties)
                return stage(tip, {entry.name: None} if entry else {}, why)

            return visit.advance(branch, onto)

    def revert_table(
        self,
        table: TableLike,
        *,
        source_ref: str | Ref,
        into_branch: RefLike = None,
        namespace: NamespaceLike = None,
        replace: bool | None = None,
        commit_body: str | None = None,
        commit_properties: Mapping[str, str] | None = None,
    ) -> Ref:
        """Commit a table as another ref has it. One that exists here needs `replace`."""
        with self._editing(namespace) as visit:
            source = visit.published(source_ref)
            name, version = found_table(visit, table, source_ref, source)
            why = note(f"Revert {name} to {source.id[:12]}", commit_body, commit_properties)

            def onto(tip: Snapshot) -> Snapshot:
                if tip.entry(name) and not replace:
                    raise ExistsError(f"{name} exists. Pass replace=True to revert it.")
                return stage(tip, {name: version}, why)

            return visit.advance(into_branch, onto)

    def _info(self, name: TableName, version: TableVersion) -> TableInfo:
        return TableInfo(
            name.namespace,
            name.name,
            version.kind,
            version.rows,
            sum(manifest.files for manifest in version.manifests),
            sum(manifest.size for manifest in version.manifests),
            tuple(ColumnInfo(c.name, c.type, c.doc, number) for number, c in version.schema.fields),
            tuple(map(str, version.partitioning)),
            version.description,
            str(version.owner) if version.owner else None,
            version.view.sql.strip() if version.view else None,
        ).located_by(partial(self._metadata_location, name, version))

    def _metadata_location(self, name: TableName, version: TableVersion) -> str:
        from headrace.export.iceberg.metadata import metadata_location

        with self._reading() as visit:
            return metadata_location(visit.lake, name, version)


def found_table(
    visit: Visit, table: TableLike, ref: RefLike, snapshot: Snapshot | None = None
) -> tuple[TableName, TableVersion]:
    """With its name as the lake spells it."""
    snapshot, name = snapshot or visit.snapshot(ref), visit.table(table)
    if not (entry := _entry(snapshot, name)) or not (version := snapshot.version(entry)):
        raise no_such_table(name, snapshot, visit.ref(ref), visit.namespace)
    return entry.name, version


def _entry(snapshot: Snapshot, name: TableName) -> Entry | None:
    return snapshot.entry(name) or snapshot.entry(name.as_function())
