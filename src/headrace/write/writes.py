"""New versions of a table: replaced, appended to, or overwritten in part."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from headrace.core.errors import DataError, counted
from headrace.core.names import quote
from headrace.engine.previews import preview, sample_text
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.lake.format.objects import Schema, TableVersion
from headrace.lake.manifests import with_files, without_files
from headrace.lake.storage.interface import Area
from headrace.model.schema import Partition
from headrace.write.data_files import FILE_COLUMN, write_files
from headrace.write.partitions import check_overwrite_filter, partition_values
from headrace.write.schemas import aligned, evolved, new_schema, outgrows_files

#: What a predicate may call the table whose rows it picks.
OLD = "__old"
#: Half of what `write_files` puts in a file.
_SMALL_FILE_ROWS = 490_000


def create(
    session: Session,
    rows: Rows,
    subject: object,
    partitioning: Sequence[Partition] = (),
    area: Area = "data",
) -> TableVersion:
    schema = new_schema(rows.columns)
    files = write_files(session, rows.sql, schema, partitioning, subject, split=False, area=area)
    return TableVersion(schema, with_files(session.lake.store, (), files), tuple(partitioning))


def append(
    session: Session,
    table: TableVersion | None,
    rows: Rows,
    subject: object,
    partitioning: Sequence[Partition],
    batch: str | None = None,
) -> TableVersion:
    """Add rows by column name. The old ones are rewritten only if the partitioning differs.

    `batch` stands for rows that were made without reading the table, and lets merges combine them.
    """
    table = table or TableVersion(new_schema(()), partitioning=tuple(partitioning))
    session.lake.check_history(table, subject)
    table = _evolved(session, table, rows, subject)
    if table.partitioning != tuple(partitioning):
        empty = replace(table, manifests=(), partitioning=tuple(partitioning))
        table = _with_rows(session, empty, session.scan(table).sql, subject)
    return _with_rows(session, table, aligned(rows, table.schema).sql, subject, batch)


def compact(session: Session, table: TableVersion, subject: object) -> TableVersion:
    """Join each partition's small files. The table's `content` stays, so no reader runs again."""
    session.lake.check_history(table, subject)
    groups = defaultdict(list)
    for file in session.lake.files(table):
        if file.rows < _SMALL_FILE_ROWS:
            groups[file.partition].append(file)
    if not (small := [file for group in groups.values() if group[1:] for file in group]):
        return table
    kept = without_files(session.lake.store, table.manifests, {file.path for file in small})
    rest = replace(table, manifests=kept, compacted=None)
    joined = _with_rows(session, rest, session.scan_files(table.schema, small), subject)
    return replace(joined, compacted=(joined.content, table.content))


def overwrite(
    session: Session,
    table: TableVersion | None,
    rows: Rows,
    subject: object,
    partitioning: Sequence[Partition],
    predicate: str,
) -> TableVersion:
    """Replace the rows that a predicate holds for. Files with no such row are left alone."""
    if table:  # In the table's types: an empty frame may have none of its own.
        table = _evolved(session, table, rows, subject)
        rows = aligned(rows, table.schema)
    partition_values(subject, rows.columns, partitioning)
    check_overwrite_filter(session, rows.columns, partitioning, predicate)
    strays = _outside(rows.sql, predicate)
    if count := session.count(strays):
        raise DataError(
            f"{subject} gave {counted(count, 'row')} outside its overwrite_filter. Filter them "
            f"out, or widen it.\n{sample_text(preview(session, Rows(strays, rows.columns)))}"
        )
    if table:
        table = remove(session, table, predicate, subject)
    return append(session, table, rows, subject, partitioning)


def remove(session: Session, table: TableVersion, predicate: str, subject: object) -> TableVersion:
    """Drop the rows that a predicate holds for, rewriting only the files that keep some others."""
    if not table.manifests:
        return table
    lake, files = session.lake, session.lake.files(table)
    lake.check_history(table, subject)
    scan = session.scan_files(table.schema, files, FILE_COLUMN, table.partitioning)
    matches = dict(
        session.execute(
            f"SELECT {quote(FILE_COLUMN)}, count(*) FROM ({scan}) {OLD} "
            f"WHERE {subquery(predicate)} GROUP BY 1"
        )
    )
    hit = {f.path: n for f in files if (n := matches.get(session.source(f)))}
    lake.integrity.check_fully([file for file in files if file.path in hit], subject)
    table = replace(table, manifests=without_files(lake.store, table.manifests, hit))
    if mixed := [file for file in files if 0 < hit.get(file.path, 0) < file.rows]:
        rest = _outside(session.scan_files(table.schema, mixed), predicate)
        table = _with_rows(session, table, rest, subject)
    return table


def _outside(sql: str, predicate: str) -> str:
    return f"FROM {subquery(sql)} {OLD} WHERE {subquery(predicate)} IS NOT TRUE"


def with_schema(
    session: Session, table: TableVersion, schema: Schema, subject: object
) -> TableVersion:
    """The same rows under a later schema. They are rewritten only if their files do not fit it."""
    if not outgrows_files(table.schema, schema):
        return replace(table, schema=schema)
    rows = aligned(session.scan(table), schema)
    return _with_rows(session, replace(table, schema=schema, manifests=()), rows.sql, subject)


def _evolved(session: Session, table: TableVersion, rows: Rows, subject: object) -> TableVersion:
    return with_schema(session, table, evolved(table.schema, rows.columns, subject), subject)


def _with_rows(
    session: Session, table: TableVersion, sql: str, subject: object, batch: str | None = None
) -> TableVersion:
    written = write_files(session, sql, table.schema, table.partitioning, subject, split=True)
    files = [replace(file, batch=batch) for file in written]
    return replace(table, manifests=with_files(session.lake.store, table.manifests, files))
