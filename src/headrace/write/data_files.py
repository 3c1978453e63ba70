"""Writing rows as Parquet files, with their statistics, partition values and checksums."""

import glob
import os
from pathlib import Path
from typing import NamedTuple

import msgspec

from headrace.core.names import literal, quote
from headrace.engine import types
from headrace.engine.rows import selected, subquery
from headrace.engine.session import Session
from headrace.lake.format.objects import DataFile, Schema, Statistics, TableVersion
from headrace.lake.storage.checksums import file_checksum
from headrace.lake.storage.interface import Area, in_parallel
from headrace.write.file_sizes import ROW_GROUPS_PER_FILE
from headrace.write.partitions import partition_values, register_functions
from headrace.write.schemas import field_ids

#: The encodings of Parquet's version 2 are faster, but Spark reads them by default only from
#: Iceberg 1.11, and PyArrow cannot read those of DuckDB 2.0 for 32-bit integers that lie far apart.
_PARQUET = "FORMAT parquet, WRITE_BLOOM_FILTER false, RETURN_STATS"
#: Giving up early on a column's dictionary saves a seventh of the time to write many rows. For
#: few rows, DuckDB's own limit is the lower one.
_SMALL_DICTIONARIES = "DICTIONARY_SIZE_LIMIT 4096"
_PARTITION = "__headrace_partition"
#: The column in which a scan can give the path of each row's file.
FILE_COLUMN = "__headrace_file"
#: A row group is built in memory, and DuckDB's own limit is only a number of rows.
_ROW_GROUPS = "ROW_GROUP_SIZE_BYTES '128MB'"


class _ColumnReport(msgspec.Struct):
    null_count: int | None = None
    nan_count: int = 0
    min: str | None = None
    max: str | None = None


class _Written(NamedTuple):
    path: Path
    rows: int
    size: int
    #: By quoted name.
    columns: dict[str, _ColumnReport]


_REPORTS = msgspec.json.Decoder(dict[str, _ColumnReport], strict=False)


def write_files(
    session: Session, sql: str, table: TableVersion, subject: object, area: Area
) -> list[DataFile]:
    """Write a SELECT of exactly the table's columns. The files are kept, but in no table yet."""
    schema, spec = table.schema, table.partitioning
    session.lake.integrity.check_scanned(sql, subject)
    sql = selected(types.cast_list(schema.columns, types.stored), sql)
    options = f"{_PARQUET}, {_ROW_GROUPS}, FIELD_IDS {field_ids(schema)}"
    options += "" if session.has_few_rows else f", {_SMALL_DICTIONARIES}"
    values = [f"({value})::VARCHAR" for value in partition_values(subject, schema.columns, spec)]
    folder = session.scratch_path()
    if values:
        register_functions(session, spec)
        # DuckDB makes a folder of each value, so it is given a hash and never the user's text.
        sql = selected(f"*, md5(to_json([{', '.join(values)}])) AS {_PARTITION}", sql)
        options += f", PARTITION_BY {_PARTITION}"
    else:
        folder = folder.parent  # One of its own would cost a small table as much as its file.
        options += f", FILENAME_PATTERN '{os.urandom(8).hex()}-{{i}}', OVERWRITE_OR_IGNORE"
        options += f", ROW_GROUPS_PER_FILE {ROW_GROUPS_PER_FILE}"
        # DuckDB keeps the order of an ORDER BY, and any other only when told to. That would put a
        # join or a grouping on one thread.
        options += ", PRESERVE_ORDER true" if session.is_copying else ""
    written = _copy(session, sql, folder, options)
    paths = [file.path for file in written]
    partitions = _partitions_of(session, list(map(str, paths)), values)
    checksums = in_parallel(file_checksum, paths)
    names = session.lake.storage.keep(paths, area)
    session.lake.integrity.note_written(names)
    return [
        DataFile(
            name, rows, size, schema.layout, _statistics(schema, columns), values, checksum=checksum
        )
        for name, values, checksum, (_, rows, size, columns) in zip(
            names, partitions, checksums, written, strict=True
        )
    ]


def _copy(session: Session, sql: str, folder: Path, options: str) -> list[_Written]:
    """Write files, and return those that hold rows, in the order of the rows."""
    copy = f"COPY {subquery(sql)} TO {literal(str(folder))} ({options})"
    # DuckDB is slow to hand a map to Python.
    reported = session.execute(
        f"WITH __written AS ({copy}) "
        "SELECT filename, count, file_size_bytes, to_json(column_statistics) FROM __written"
    )
    return [
        _Written(Path(path), rows, size, _REPORTS.decode(columns))
        for path, rows, size, columns in sorted(reported, key=lambda row: (len(row[0]), row[0]))
        if rows
    ]


def _partitions_of(
    session: Session, paths: list[str], values: list[str]
) -> list[tuple[str | None, ...]]:
    """The partition values of each file, read from one of its rows."""
    if not values or not paths:
        return [()] * len(paths)
    files = ", ".join(literal(glob.escape(path)) for path in paths)
    scan = f"read_parquet([{files}], hive_partitioning = false, filename = '{FILE_COLUMN}')"
    first_rows = f"SELECT DISTINCT ON ({FILE_COLUMN}) * FROM {scan}"
    found = session.execute(f"SELECT {FILE_COLUMN}, {', '.join(values)} FROM ({first_rows})")
    by_path = {row[0]: row[1:] for row in found}
    return [by_path[path] for path in paths]


def _statistics(schema: Schema, reported: dict[str, _ColumnReport]) -> dict[str, Statistics]:
    return {
        str(number): Statistics(found.null_count, found.nan_count, found.min, found.max)
        for number, column in schema.fields
        if (found := reported.get(quote(column.name)))
        and found.null_count is not None
        and not types.parse(column.type).children
    }
