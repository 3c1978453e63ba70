"""What the catalog holds. These classes are the lake's format: see docs/architecture.md."""

from typing import Any

from msgspec import Struct

from headrace.graph.code import Query
from headrace.graph.fingerprint import Fingerprint, digest
from headrace.graph.names import TableName
from headrace.graph.schema import Column, Columns, Partition


class _Object(Struct, frozen=True, omit_defaults=True, tag=True):
    pass


class Statistics(Struct, frozen=True, array_like=True):
    """Of one column in one file. Bounds are the stored type's text, and may be cut short."""

    nulls: int
    nans: int
    lower: str | None
    upper: str | None


class DataFile(Struct, frozen=True, omit_defaults=True):
    """An immutable Parquet file, by its path from the lake's folder."""

    path: str
    rows: int
    size: int
    #: The `Schema.layout` that it was written with.
    layout: str
    #: By field id, for columns that are not nested.
    statistics: dict[str, Statistics]
    #: The value of each partition transform, as text.
    partition: tuple[str | None, ...] = ()


class Manifest(_Object, frozen=True):
    files: tuple[DataFile, ...]


class ManifestRef(Struct, frozen=True, array_like=True):
    id: str
    files: int
    rows: int
    size: int


class Schema(Struct, frozen=True):
    """Columns with their Iceberg field ids. A nested column's fields take the ids after its own."""

    columns: Columns
    ids: tuple[int, ...]
    last_id: int

    @property
    def fields(self) -> list[tuple[int, Column]]:
        return list(zip(self.ids, self.columns, strict=True))

    @property
    def layout(self) -> str:
        """Equal for schemas whose files look alike."""
        return digest(self.ids, [(column.name, column.type) for column in self.columns])[:12]


class Owner(Struct, frozen=True, omit_defaults=True):
    """The project and target that write a table."""

    project: str
    target: str | None = None
    #: The `--namespace` of the run, which prunes only what it would write itself.
    namespace: str | None = None

    def matches(self, other: "Owner | None") -> bool:
        return other is not None and (self.project, self.target) == (other.project, other.target)

    def __str__(self) -> str:
        return f"project {self.project}" + (f" (target {self.target})" if self.target else "")


class TableVersion(_Object, frozen=True):
    """A table's rows at one moment, or a view, or a function. An imported table has no owner."""

    schema: Schema
    manifests: tuple[ManifestRef, ...] = ()
    partitioning: tuple[Partition, ...] = ()
    view: Query | None = None
    description: str | None = None
    owner: Owner | None = None
    fingerprint: Fingerprint | None = None
    #: The node's `properties`.
    properties: dict[str, Any] = {}

    @property
    def columns(self) -> Columns:
        return self.schema.columns

    @property
    def rows(self) -> int | None:
        return None if self.view else sum(manifest.rows for manifest in self.manifests)

    @property
    def content(self) -> str:
        """Equal for versions that differ only in docs and in who made them."""
        date64 = [column.date64 for column in self.columns]
        return digest(self.schema.layout, date64, self.manifests, self.view)


class Entry(Struct, frozen=True, array_like=True):
    """A name in a commit. The owner is repeated here, so that listing reads no versions."""

    name: TableName
    version: str
    owner: Owner | None


class Tree(_Object, frozen=True):
    """A node of a hash trie: entries by folded name, or subtrees by a digit of its hash."""

    entries: dict[str, Entry] = {}
    children: dict[str, str] = {}


class Commit(_Object, frozen=True):
    tree: str
    parents: tuple[str, ...]
    message: str
    author: str
    #: ISO 8601, in UTC.
    time: str
    run_id: str | None = None


class ArrowTable(_Object, frozen=True):
    """Unpublished rows as an Arrow IPC file, by its path from the lake's folder."""

    path: str
    columns: Columns
    rows: int
    size: int


class Result(Struct, frozen=True, omit_defaults=True):
    """What a node's code gave: the record that makes reuse possible."""

    table: TableVersion | ArrowTable
    #: For unstored SQL, the `Query.selects` with which a view of it gives the same rows.
    selects: tuple[str, ...] = ()
