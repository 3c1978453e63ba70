"""The immutable objects of the catalog, each named by the SHA-256 of its JSON."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import Any

from msgspec import Struct

from headrace.core.names import TableName
from headrace.pipeline.code import Query
from headrace.pipeline.fingerprint import Fingerprint, digest
from headrace.pipeline.schema import Column, Columns, Partition


class _Object(Struct, frozen=True, omit_defaults=True):
    """Each kind spells out its tag, which is stored as its `type`."""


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
    #: If a plain append wrote it, a digest that identifies that append's rows.
    batch: str | None = None
    #: The CRC-32 of its bytes. Format 1 has none.
    checksum: str | None = None


class Names(_Object, frozen=True, tag="Names"):
    """A commit's namespaces, or digests of imported files."""

    names: tuple[str, ...]


class Text(_Object, frozen=True, tag="Text"):
    """The code of a node that ran, or a project's checks."""

    text: str


class Manifest(_Object, frozen=True, tag="Manifest"):
    files: tuple[DataFile, ...]


class ManifestRef(Struct, frozen=True, array_like=True):
    id: str
    files: int
    rows: int
    size: int


class Schema(Struct, frozen=True, omit_defaults=True, dict=True):
    """Columns with their Iceberg field ids. A nested column's fields take the ids after its own."""

    columns: Columns
    ids: tuple[int, ...]
    last_id: int
    #: For each column that has since gained nested fields, all of its ids, parents first.
    scattered: tuple[tuple[int, ...], ...] = ()

    def ids_from(self, column_id: int) -> Iterator[int]:
        """A column's id, and then those of the fields within it."""
        return iter(next((ids for ids in self.scattered if ids[0] == column_id), count(column_id)))

    @property
    def fields(self) -> list[tuple[int, Column]]:
        return list(zip(self.ids, self.columns, strict=True))

    @cached_property
    def layout(self) -> str:
        """Equal for schemas whose files look alike."""
        columns = [(column.name, column.type) for column in self.columns]
        return digest(self.ids, columns, *self.scattered)[:12]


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


class FileList(_Object, frozen=True, tag="FileList"):
    """Some of the files outside the lake that a table was built from."""

    #: By path: the size, and the inode and times, then a slash and any digest of the bytes.
    stamps: dict[str, tuple[int, str]]
    #: A digest of how the paths were spelled to DuckDB.
    spelling: str


class Basis(Struct, frozen=True, omit_defaults=True):
    """What a table was built from, so that the next build can find what has changed since."""

    #: A digest of its code and options, and of those of the views and sources under it.
    code: str
    #: The table's own `content` then. Any other write voids the basis.
    content: str
    #: For each table that it read, a `TableVersion`. For each pattern of files, its `FileList`s.
    inputs: dict[str, tuple[str, ...]] = {}
    #: A digest of the inputs that have no versions: ephemeral Python models.
    others: str = ""
    #: The `Query.selects` with which its query gave its columns.
    selects: tuple[str, ...] = ()


class Ledger(Struct, frozen=True):
    """What a row-wise model's function gave for each input row, so that no call is made twice."""

    #: A digest of all else that decided those calls: code, parameters, reads and other inputs.
    code: str
    #: A digest of the input's columns.
    columns: str
    entries: "TableVersion"
    #: The `content` of the table that was written from it.
    content: str


class InputHistory(Struct, frozen=True, omit_defaults=True):
    """All rows that an incremental model has had from one input, as last corrected."""

    #: The input when the model last read it. A stored input shares its files with this.
    seen: "TableVersion"
    #: The rows that had aged out of it by then.
    aged: "TableVersion | None" = None
    #: Whether the input has been empty since it had the rows in `seen`.
    is_emptied: bool = False
    #: The folded names of the columns that the model does not read. A copy has them as NULL.
    left_out: tuple[str, ...] = ()


class Progress(Struct, frozen=True, omit_defaults=True):
    """What an incremental model needs in order to tell, in its next build, what has changed."""

    #: By the input's folded name. An append with no cursor has its own last result, under "".
    inputs: dict[str, InputHistory] = {}
    #: The table's `content`. If that differs, something else has written to the table since.
    content: str = ""
    #: For each input with no cursor, its `content` if it is stored, and a digest of its rows.
    lookups: dict[str, tuple[str, str]] = {}
    #: A digest of how the inputs' rows map to the table's cursor.
    mapping: str = ""
    #: The cursor values that are still to be redone, as a limit kept them out of a build.
    pending: "TableVersion | None" = None
    #: The cursor values whose rows come of input rows that `inputs` lacks.
    inherited: "TableVersion | None" = None
    #: As SQL, the cursor value below which `replay_on_change` has kept outdated rows.
    kept_before: str | None = None
    #: Whether a batch has given rows of another, so that the model must run in one piece.
    is_indivisible: bool = False

    @property
    def tables(self) -> "list[TableVersion]":
        histories = (table for each in self.inputs.values() for table in (each.seen, each.aged))
        return [table for table in (*histories, self.pending, self.inherited) if table]


class FormerNames(Struct, frozen=True, omit_defaults=True):
    """What a table and its columns were called before."""

    #: The table's earlier names, oldest first.
    tables: tuple[TableName, ...] = ()
    #: The old and the new name of each renamed column, oldest first.
    columns: tuple[tuple[str, str], ...] = ()
    #: The old and the new name of each `migrate_from` that it was written under, as either.
    settled: tuple[tuple[TableName, ...], ...] = ()


class TableVersion(_Object, frozen=True, tag="TableVersion", dict=True):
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
    #: The `content` of each table, view and function that it was made from, by folded name.
    inputs: dict[str, str] = {}
    #: `Names` that hold the digests of the files imported into it.
    imports: tuple[str, ...] = ()
    #: After compaction, what `content` would be now, and what it was before.
    compacted: tuple[str, str] | None = None
    basis: Basis | None = None
    ledger: Ledger | None = None
    progress: Progress | None = None
    former: FormerNames | None = None
    #: Whether `view` is known to hold no value from the environment. Format 1 stored those.
    is_concealed: bool = False

    @property
    def valid_basis(self) -> Basis | None:
        return self.basis if self.basis and self.basis.content == self.content else None

    @property
    def columns(self) -> Columns:
        return self.schema.columns

    @property
    def rows(self) -> int | None:
        return None if self.view else sum(manifest.rows for manifest in self.manifests)

    @property
    def bare(self) -> "TableVersion":
        """Its rows, without the records of how it was made, which would chain for ever."""
        return TableVersion(
            self.schema, self.manifests, self.partitioning, compacted=self.compacted
        )

    @property
    def all_manifests(self) -> tuple[ManifestRef, ...]:
        """Its own, and those of the rows that its next build needs."""
        tables = (self, *(self.progress.tables if self.progress else ()))
        return tuple(dict.fromkeys(each for table in tables for each in table.manifests))

    @property
    def kind(self) -> str:
        return "table" if not self.view else "function" if self.view.routine else "view"

    @cached_property
    def content(self) -> str:
        """Equal for versions that differ only in docs, in who made them, and by compaction."""
        date64 = [column.date64 for column in self.columns]
        own = digest(self.schema.layout, date64, self.manifests, self.view)
        return self.compacted[1] if self.compacted and self.compacted[0] == own else own


class Entry(Struct, frozen=True, array_like=True):
    """A name in a commit. The owner is repeated here, so that listing reads no versions."""

    name: TableName
    version: str
    owner: Owner | None


class Tree(_Object, frozen=True, tag="Tree"):
    """A node of a hash trie: entries by folded name, or subtrees by a digit of its hash."""

    entries: dict[str, Entry] = {}
    children: dict[str, str] = {}


class Commit(_Object, frozen=True, tag="Commit"):
    #: `gc` may have dropped it. The commit itself stays, so that no hash ever changes.
    tree: str
    #: The id of its `Names`.
    namespaces: str
    parents: tuple[str, ...]
    #: The length of the longest path to the first commit.
    depth: int
    message: str
    author: str
    #: ISO 8601, in UTC.
    time: str
    run_id: str | None = None
    properties: dict[str, str] = {}
    #: Whether it holds tables that a run did not publish. No ref may reach such a commit.
    draft: bool = False
    #: For each project, the id of the `Text` with its audits and expectations.
    checks: dict[str, str] = {}


class ArrowFile(Struct, frozen=True, omit_defaults=True):
    """One of the files of an `ArrowTable`. Several tables may share it."""

    path: str
    size: int
    checksum: str | None
    #: Pairs of a column's position in the table and in this file. Empty for the table's own file.
    positions: tuple[tuple[int, int], ...] = ()


class ArrowTable(_Object, frozen=True, tag="ArrowTable"):
    """Unpublished rows as an Arrow IPC file, by its path from the lake's folder."""

    path: str
    columns: Columns
    rows: int
    #: Of all its files together.
    size: int
    #: Format 1 has none. Empty for a large file, which is reused only while its seal holds.
    checksum: str | None = None
    #: The files of the columns that Python handed on untouched. See `core/shared_columns.py`.
    shared: tuple[ArrowFile, ...] = ()

    @property
    def files(self) -> tuple[ArrowFile, ...]:
        own_size = self.size - sum(file.size for file in self.shared)
        return ArrowFile(self.path, own_size, self.checksum), *self.shared


class Result(Struct, frozen=True, omit_defaults=True):
    """What a node's code gave: the record that makes reuse possible."""

    table: TableVersion | ArrowTable
    #: For ephemeral SQL, the `Query.selects` with which a view of it gives the same rows.
    selects: tuple[str, ...] = ()
