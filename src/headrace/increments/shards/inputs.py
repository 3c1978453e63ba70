"""Shards: the rows that a task is shown at one read, and cutting an input into them."""

import glob
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.names import fold, literal
from headrace.engine.rows import no_rows
from headrace.engine.session import Session
from headrace.increments.inputs import SAMPLED_FILES, located, scan_of, spelled, whole_scan
from headrace.lake.format.objects import ArrowFile, ArrowTable, DataFile, Schema, TableVersion
from headrace.lake.lake import Lake
from headrace.pipeline.schema import Columns
from headrace.sql.reads import FileScan
from headrace.write.schemas import new_schema
from headrace.write.unions import union_all

T = TypeVar("T")

_ROW_NUMBER = "file_row_number"
#: A file is cut into row groups if it is more than this part of a shard.
_COARSEST = 1 / 4
#: DuckDB takes a range of rows for a fifth of its file. For a longer one, it would build the hash
#: table of a join on the wrong side.
_LONGEST_RANGE = 1 / 5
#: Parquet can keep a value in less, but a hash table cannot.
_LEAST_BYTES_PER_VALUE = 2


class DataFiles(Struct, frozen=True):
    """Files in the lake's storage."""

    schema: Schema
    files: tuple[DataFile, ...] = ()

    @classmethod
    def of(cls, lake: Lake, table: TableVersion) -> "DataFiles":
        return cls(table.schema, tuple(lake.files(table)))

    @classmethod
    def none(cls, columns: Columns) -> "DataFiles":
        return cls(new_schema(columns))

    @property
    def columns(self) -> Columns:
        return self.schema.columns

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)


class FilePiece(NamedTuple):
    """A file outside the lake, by its path from the project's folder, or some of its rows."""

    name: str
    size: int
    rows: range | None = None
    #: With `rows`, how many the whole file has.
    of: int = 0


class OutsideFiles(Struct, frozen=True):
    """Some of the files of a scan, which are read as they would be among all."""

    scan: FileScan
    columns: Columns
    pieces: tuple[FilePiece, ...]
    is_whole: bool = True

    @property
    def size(self) -> int:
        return sum(piece.size for piece in self.pieces)


Shard = DataFiles | OutsideFiles | ArrowTable


def weight(shard: Shard) -> int:
    """Its bytes, by which work is shared out."""
    if not isinstance(shard, DataFiles):
        return shard.size
    return max(shard.size, shard.rows * len(shard.columns) * _LEAST_BYTES_PER_VALUE)


def stored_files(shard: Shard) -> Sequence[DataFile | ArrowFile]:
    """Those in the lake's storage."""
    if isinstance(shard, OutsideFiles):
        return ()
    return shard.files


def select_of(session: Session, shard: Shard) -> str:
    if isinstance(shard, ArrowTable):
        return session.scan(shard).sql
    if isinstance(shard, DataFiles):
        return session.scan_files(shard.schema, list(shard.files))
    if shard.is_whole:
        return whole_scan(session, shard.scan)
    spellings = _spellings(session, shard)
    if missing := [each.name for each in shard.pieces if each.name not in spellings]:
        raise DataError(f"{missing[0]} was removed while it was being read. Build again.")

    def scan(names: Iterable[str]) -> str:
        paths = [path for name in names for path in spellings[name]]
        return scan_of(session, shard.scan, shard.columns, paths)

    whole = [each.name for each in shard.pieces if each.rows is None]
    selects = [scan(whole)] if whole else []
    for name, _, rows, total in shard.pieces:
        if rows:
            bounds = pairwise([*rows[:: math.ceil(total * _LONGEST_RANGE)], rows.stop])
            tests = (f"{_ROW_NUMBER} BETWEEN {start} AND {end - 1}" for start, end in bounds)
            selects += [f"{scan([name])} AND {test}" for test in tests]
    return union_all(selects or [no_rows(shard.columns)])


def cut(session: Session, shard: Shard, count: int) -> list[Shard]:
    """Up to so many shards of about one size, which hold each row once."""
    if isinstance(shard, DataFiles) and shard.files:
        groups = evenly(shard.files, [file.size for file in shard.files], count)
        return [replace(shard, files=tuple(group)) for group in groups]
    if not isinstance(shard, OutsideFiles) or shard.scan.reader not in SAMPLED_FILES:
        return [shard]
    spellings = _spellings(session, shard)
    if sum(map(len, spellings.values())) != len(set(spelled(session, shard.scan))):
        return [shard]  # DuckDB finds files that the plan did not list.
    is_parquet = not SAMPLED_FILES[shard.scan.reader]
    has_row_numbers = is_parquet and _ROW_NUMBER not in {fold(c.name) for c in shard.columns}
    pieces = []
    for piece in (each for each in shard.pieces if each.name in spellings):
        is_coarse = has_row_numbers and piece.size > _COARSEST * shard.size / count
        pieces += _row_groups(session, piece, spellings[piece.name][0]) if is_coarse else [piece]
    groups_of_pieces = evenly(pieces, [piece.size for piece in pieces], count)
    return [replace(shard, pieces=_joined(g), is_whole=False) for g in groups_of_pieces] or [shard]


def evenly(items: Sequence[T], sizes: Sequence[int], count: int) -> list[list[T]]:
    """The items in their order, in up to `count` runs of about one size."""
    total = sum(sizes) + 1
    middles = (end - size // 2 for end, size in zip(accumulate(sizes), sizes, strict=True))
    places = (middle * count // total for middle in middles)
    runs = groupby(zip(places, items, strict=True), key=lambda pair: pair[0])
    return [[item for _, item in run] for _, run in runs]


def _spellings(session: Session, shard: OutsideFiles) -> Mapping[str, list[str]]:
    """The paths by which this session's DuckDB knows each of a shard's files."""
    names = {located(session, shard.scan, piece.name): piece.name for piece in shard.pieces}
    found: dict[str, list[str]] = {}
    for path in dict.fromkeys(spelled(session, shard.scan)):
        if name := names.get(os.path.abspath(path)):
            found.setdefault(name, []).append(path)
    return found


def _row_groups(session: Session, file: FilePiece, path: str) -> list[FilePiece]:
    groups = session.execute(
        "SELECT any_value(row_group_num_rows), sum(total_compressed_size) "
        f"FROM parquet_metadata({literal(glob.escape(path))}) "
        "GROUP BY row_group_id ORDER BY row_group_id"
    )
    ends = list(accumulate(rows for rows, _ in groups))
    return [
        FilePiece(file.name, size, range(end - rows, end), ends[-1])
        for end, (rows, size) in zip(ends, groups, strict=True)
        if rows
    ] or [file]


def _joined(pieces: Iterable[FilePiece]) -> tuple[FilePiece, ...]:
    """With the row groups of each file as one range."""
    joined = []
    for name, own in groupby(pieces, key=lambda piece: piece.name):
        first, *_, last = (same := list(own)) * 2
        rows = first.rows and last.rows and range(first.rows.start, last.rows.stop)
        is_all = not rows or len(rows) == first.of
        size = sum(each.size for each in same)
        joined.append(FilePiece(name, size) if is_all else FilePiece(name, size, rows, first.of))
    return tuple(joined)
