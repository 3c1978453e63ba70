"""Writing rows as Parquet files, with their statistics, partition values and checksums."""

import glob
from pathlib import Path
from typing import Any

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

#: Giving up early on a column's dictionary saves a seventh of the time to write. The encodings of
#: Parquet's version 2 would save more, but Spark reads them by default only from Iceberg 1.11, and
#: PyArrow cannot read those of DuckDB 2.0 for 32-bit integers that lie far apart.
_PARQUET = "FORMAT parquet, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 4096"
_PARTITION = "__headrace_partition"
#: The column in which a scan can give the path of each row's file.
FILE_COLUMN = "__headrace_file"
#: A row group is built in memory, and DuckDB's own limit is only a number of rows.
_ROW_GROUPS = "ROW_GROUP_SIZE_BYTES '128MB'"


def write_files(
    session: Session, sql: str, table: TableVersion, subject: object, area: Area
) -> list[DataFile]:
    """Write a SELECT of exactly the table's columns. The files are kept, but in no table yet."""
    schema, spec = table.schema, table.partitioning
    session.lake.integrity.check_scanned(sql, subject)
    sql = selected(types.cast_list(schema.columns, types.stored), sql)
    options = f"{_PARQUET}, {_ROW_GROUPS}, RETURN_STATS, FIELD_IDS {field_ids(schema)}"
    values = [f"({value})::VARCHAR" for value in partition_values(subject, schema.columns, spec)]
    if values:
        register_functions(session, spec)
        # DuckDB makes a folder of each value, so it is given a hash and never the user's text.
        sql = selected(f"*, md5(to_json([{', '.join(values)}])) AS {_PARTITION}", sql)
        options += f", PARTITION_BY {_PARTITION}"
    else:
        options += f", ROW_GROUPS_PER_FILE {ROW_GROUPS_PER_FILE}"
        # DuckDB keeps the order of an ORDER BY, and any other only when told to. That would put a
        # join or a grouping on one thread.
        options += ", PRESERVE_ORDER true" if session.is_copying else ""
    target = session.scratch_path()
    written = session.execute(f"COPY {subquery(sql)} TO {literal(str(target))} ({options})")
    written = sorted((row for row in written if row[1]), key=lambda row: (len(row[0]), row[0]))
    partitions = _partitions_of(session, [row[0] for row in written], values)
    paths = [Path(row[0]) for row in written]
    checksums = in_parallel(file_checksum, paths)
    names = session.lake.storage.keep(paths, area)
    session.lake.integrity.note_written(names)
    return [
        DataFile(
            name, rows, size, schema.layout, _statistics(schema, columns), values, checksum=checksum
        )
        for name, values, checksum, (_, rows, size, _, columns, *_) in zip(
            names, partitions, checksums, written, strict=True
        )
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


def _statistics(schema: Schema, reported: dict[str, dict[str, Any]]) -> dict[str, Statistics]:
    return {
        str(number): Statistics(
            int(found["null_count"]),
            int(found.get("nan_count", 0)),
            found.get("min"),
            found.get("max"),
        )
        for number, column in schema.fields
        if "null_count" in (found := reported.get(quote(column.name), {}))
        and not types.parse(column.type).children
    }
