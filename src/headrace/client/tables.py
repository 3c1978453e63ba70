"""Describing, renaming, dropping and restoring tables."""

from collections.abc import Iterator, Mapping
from functools import partial

from headrace.client.arguments import first
from headrace.client.base import ClientBase
from headrace.core.errors import ExistsError, LakeError, listed
from headrace.core.names import TableName, fold
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.commits import note, stage
from headrace.lake.versioning.renames import moved
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.virtual_names import no_such_table
from headrace.pipeline.lake_info import (
    ColumnInfo,
    NamespaceLike,
    Ref,
    RefLike,
    TableInfo,
    TableLike,
    name_of,
)


def get_tables(
    self: ClientBase,
    ref: RefLike = None,
    *,
    filter_by_name: str | None = None,
    filter_by_namespace: NamespaceLike = None,
    limit: int | None = None,
) -> Iterator[TableInfo]:
    """The tables and views, in order of name. `filter_by_name` is any part of a name."""
    space = filter_by_namespace and fold(name_of(filter_by_namespace))
    with self._workspace.reading() as opened:
        snapshot = opened.snapshot(ref)
        entries = [
            entry
            for entry in snapshot.entries()
            if not entry.name.is_function
            and fold(filter_by_name or "") in fold(entry.name.name)
            and space in (None, fold(entry.name.namespace))
        ]
        versions = snapshot.versions(first(entries, limit))
    return (table_info(self, name, version) for name, version in versions.items())


def get_table(
    self: ClientBase, table: TableLike, ref: RefLike = None, *, namespace: NamespaceLike = None
) -> TableInfo:
    with self._workspace.reading(namespace) as opened:
        return table_info(self, *opened.find_table(table, ref))


def has_table(
    self: ClientBase, table: TableLike, ref: RefLike = None, *, namespace: NamespaceLike = None
) -> bool:
    if not self._workspace.has_lake(self._workspace.config()):
        return False
    with self._workspace.reading(namespace) as opened:
        return bool(opened.snapshot(ref).entry(opened.table(table)))


def get_table_schema(self: ClientBase, table: TableLike, ref: RefLike = None) -> str:
    """The table's columns as the source of a `TableSchema` class."""
    from headrace.export.schema_source import schema_source

    with self._workspace.reading() as opened:
        name, version = opened.find_table(table, ref)
    return schema_source(name.name, version.columns, version.description)


def get_iceberg_metadata(
    self: ClientBase, table: TableLike, ref: RefLike = None
) -> tuple[str, bytes]:
    """A table's `metadata_location`, and the JSON that is there."""
    from headrace.export.iceberg.metadata import metadata_file

    with self._workspace.reading() as opened:
        name = metadata_file(opened.lake, *opened.find_table(table, ref))
        with opened.lake.storage.open(name) as file:
            return opened.lake.storage.location(name), file.read()


def delete_table(
    self: ClientBase,
    table: TableLike,
    branch: RefLike = None,
    *,
    namespace: NamespaceLike = None,
    if_exists: bool = False,
    commit_body: str | None = None,
    commit_properties: Mapping[str, str] | None = None,
) -> Ref:
    """Drop a table, a view or a function in a new commit. Earlier commits still have it."""
    with self._workspace.editing(namespace) as opened:
        name = opened.table(table)

        def onto(tip: Snapshot) -> Snapshot:
            if not (entry := tip.entry(name) or tip.entry(name.as_function())) and not if_exists:
                raise no_such_table(name, tip, opened.branch(branch), opened.namespace)
            why = note(f"Drop {name}", commit_body, commit_properties)
            return stage(tip, {entry.name: None} if entry else {}, why)

        return opened.advance(branch, onto)


def rename_table(
    self: ClientBase,
    table: TableLike,
    new_name: str,
    branch: RefLike = None,
    *,
    namespace: NamespaceLike = None,
    commit_body: str | None = None,
    commit_properties: Mapping[str, str] | None = None,
) -> Ref:
    """Give a table or a view another name in a new commit. Its rows and its owner stay.

    A `new_name` with no namespace stays in the table's own.
    """
    with self._workspace.editing(namespace) as opened:
        warnings: list[str] = []

        def onto(tip: Snapshot) -> Snapshot:
            old, version = opened.find_table(table, opened.branch(branch), tip)
            new = TableName.parse(new_name, old.namespace)
            if old.is_function:
                raise LakeError(f"{old} is a function. Rename its file, and build.")
            if taken := tip.entry(new):
                raise ExistsError(f"{taken.name} exists. Drop it first, or choose another name.")
            warnings[:] = _left_behind(tip, old, version)
            why = note(f"Rename {old} to {new}", commit_body, commit_properties)
            return stage(tip, {old: None, new: moved(version, old)}, why)

        tip = opened.advance(branch, onto)
    for warning in warnings:
        self._workspace.notify(warning)
    return tip


def _left_behind(tip: Snapshot, old: TableName, version: TableVersion) -> Iterator[str]:
    """What still goes by a table's old name."""
    if version.owner:
        yield f"Rename it in {version.owner} too, or the next build starts {old} anew."
    versions = tip.versions(tip.entries()).items()
    if views := [str(name) for name, each in versions if each.view and old in each.view.reads]:
        yield f"These read {old}, and fail until they are edited and built: {listed(views)}"


def revert_table(
    self: ClientBase,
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
    with self._workspace.editing(namespace) as opened:
        source = opened.published(source_ref)
        name, version = opened.find_table(table, source_ref, source)
        why = note(f"Revert {name} to {source.id[:12]}", commit_body, commit_properties)

        def onto(tip: Snapshot) -> Snapshot:
            if tip.entry(name) and not replace:
                raise ExistsError(f"{name} exists. Pass replace=True to revert it.")
            return stage(tip, {name: version}, why)

        return opened.advance(into_branch, onto)


def table_info(self: ClientBase, name: TableName, version: TableVersion) -> TableInfo:
    """Its Iceberg metadata is written only if the user asks for its location."""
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
    ).located_by(partial(_metadata_location, self, name, version))


def _metadata_location(self: ClientBase, name: TableName, version: TableVersion) -> str:
    from headrace.export.iceberg.metadata import metadata_location

    with self._workspace.reading() as opened:
        return metadata_location(opened.lake, name, version)
