"""One task of a query that is split: some SQL over shards, written as files."""

import time
from pathlib import Path

from msgspec import Struct

from headrace.core.names import TableName, literal, quote
from headrace.engine import types
from headrace.engine.rows import Rows, selected, subquery
from headrace.engine.session import Session
from headrace.increments.changes import union
from headrace.increments.shards.inputs import Shard, select_of, stored_files
from headrace.lake.format.objects import DataFile, TableVersion
from headrace.lake.storage.checksums import file_checksum
from headrace.lake.storage.interface import Area
from headrace.pipeline.schema import Columns, Partition
from headrace.sql.reads import SourceRead, showing
from headrace.write.data_files import write_files
from headrace.write.schemas import field_ids, new_schema

_BUCKET = "__headrace_bucket"
#: Each bucket's row group is built in memory, and the files are read once.
_EXCHANGED = "FORMAT parquet, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 4096, RETURN_STATS"


class IntoTable(Struct, frozen=True):
    """Rows are written as the files of a table."""

    #: Select lists over the query's rows, innermost first.
    selects: tuple[str, ...]
    columns: Columns
    partitioning: tuple[Partition, ...] = ()
    area: Area = "data"


class IntoBuckets(Struct, frozen=True):
    """Rows are written for other tasks to read, with the files of each bucket apart."""

    selects: tuple[str, ...]
    columns: Columns
    #: The expression that gives a row's bucket.
    bucket: str


class ShardTask(Struct, frozen=True):
    subject: str
    #: It names the reads of `shown`, and gives `columns`.
    sql: str
    columns: Columns
    shown: dict[SourceRead, Shard]
    into: IntoTable | IntoBuckets
    #: The project's functions that it calls.
    functions: tuple[TableName, ...] = ()


def bucket_of(values: tuple[str, ...], buckets: int) -> str:
    return f"(hash({', '.join(values)}) % {buckets})" if values and buckets > 1 else "0"


def bucket_of_row(columns: Columns, buckets: int) -> str:
    return bucket_of(tuple(f"{quote(column.name)}::VARCHAR" for column in columns), buckets)


def run_shard(session: Session, task: ShardTask) -> list[DataFile]:
    """The new files. One for an exchange has its bucket as its partition."""
    began, lake = time.perf_counter(), session.lake
    for function in task.functions:
        session.mount(function)
    views = {read: session.work_name() for read in task.shown}
    for read, shard in task.shown.items():
        session.create_view(views[read], select_of(session, shard))
    sql = union([showing(task.sql, {r: f"FROM {view}" for r, view in views.items()})], task.columns)
    for select in task.into.selects:
        sql = selected(select, sql)
    if isinstance(into := task.into, IntoBuckets):
        files = write_buckets(session, Rows(sql, into.columns), into.bucket)
    else:
        table = TableVersion(new_schema(into.columns), partitioning=into.partitioning)
        files = write_files(session, sql, table, task.subject, into.area)
    try:
        for read, shard in task.shown.items():
            is_named = isinstance(read.source, TableName) and read.source.name
            name = str(read.source) if is_named else f"What was exchanged for {task.subject}"
            lake.integrity.check_inputs({name: stored_files(shard)}, time.perf_counter() - began)
    except BaseException:
        lake.storage.remove(file.path for file in files)
        raise
    session.execute(";".join(f"DROP VIEW {view}" for view in views.values()))
    return files


def write_buckets(session: Session, rows: Rows, bucket: str) -> list[DataFile]:
    """They lie among the data files, where `gc` finds those that a killed run has left."""
    schema, target = new_schema(rows.columns), session.scratch_path()
    stored = f"{types.cast_list(rows.columns, types.stored)}, {bucket} AS {_BUCKET}"
    written = session.execute(
        f"COPY {subquery(selected(stored, rows.sql))} TO {literal(str(target))} "
        f"({_EXCHANGED}, PARTITION_BY {_BUCKET}, FIELD_IDS {field_ids(schema)})"
    )
    paths = [Path(path) for path, *_ in written]
    checksums = list(map(file_checksum, paths))
    names = session.lake.storage.keep(paths, "data")
    return [
        DataFile(name, count, size, schema.layout, {}, (keys[_BUCKET],), checksum=checksum)
        for name, checksum, (_, count, size, _, _, keys, *_) in zip(
            names, checksums, written, strict=True
        )
    ]
