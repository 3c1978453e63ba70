"""The usual changes to a table, each as one call of `change_rows`."""

from collections.abc import Sequence

from msgspec.structs import replace

from headrace.core.errors import DataError, counted
from headrace.engine.previews import preview, sample_text
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.lake.format.objects import DataFile, Schema, TableVersion
from headrace.lake.manifests import files_of, with_files
from headrace.lake.storage.interface import Area
from headrace.lake.store import Store
from headrace.pipeline.schema import Partition
from headrace.write.change import change_rows, rows_where, unless
from headrace.write.file_sizes import files_to_join
from headrace.write.joining import join_older_files
from headrace.write.partitions import check_overwrite_filter, partition_values
from headrace.write.schemas import aligned, evolved, needs_rewrite, new_schema


def create(
    session: Session,
    rows: Rows,
    subject: object,
    partitioning: Sequence[Partition] = (),
    area: Area = "data",
) -> TableVersion:
    """A new table of these rows."""
    empty = TableVersion(new_schema(rows.columns), partitioning=tuple(partitioning))
    return change_rows(session, empty, subject, add=rows.sql, area=area)


def append(
    session: Session,
    table: TableVersion | None,
    rows: Rows,
    subject: object,
    partitioning: Sequence[Partition],
    batch: str | None = None,
    replacing: str | None = None,
) -> TableVersion:
    """Add rows by column name, in place of the old rows for which `replacing` is true.

    The table gains the columns that it lacks, and is rewritten if its partitioning differs.
    """
    table = _evolved(session, table or TableVersion(new_schema(())), rows, subject)
    changed = change_rows(
        session,
        replace(table, partitioning=tuple(partitioning)),
        subject,
        remove=rows_where(session, table, replacing, subject) if replacing else None,
        add=aligned(rows, table.schema).sql,
        rewrite=session.lake.files(table) if table.partitioning != tuple(partitioning) else (),
        batch=batch,
    )
    return join_older_files(session, table, changed, subject, bool(batch))


def overwrite(
    session: Session,
    table: TableVersion | None,
    rows: Rows,
    subject: object,
    partitioning: Sequence[Partition],
    predicate: str,
) -> TableVersion:
    """Replace the partitions that a user's predicate picks. Every new row must lie in them."""
    if table:  # Test the rows in the table's types: an empty frame may have none of its own.
        table = _evolved(session, table, rows, subject)
        rows = aligned(rows, table.schema)
    partition_values(subject, rows.columns, partitioning)
    check_overwrite_filter(session, rows.columns, partitioning, predicate)
    strays = unless(rows.sql, predicate)
    if count := session.count(strays):
        raise DataError(
            f"{subject} gave {counted(count, 'row')} outside its overwrite_filter. Filter them "
            f"out, or widen it.\n{sample_text(preview(session, Rows(strays, rows.columns)))}"
        )
    return append(session, table, rows, subject, partitioning, replacing=predicate)


def with_written(store: Store, table: TableVersion, files: Sequence[DataFile]) -> TableVersion:
    """The table with files that other machines have written in its layout and partitioning."""
    return replace(table, manifests=with_files(store, table.manifests, files))


def concatenated(store: Store, tables: Sequence[TableVersion]) -> TableVersion:
    """One table of the files of several that have one schema and partitioning."""
    files = [file for table in tables[1:] for file in files_of(store, table.manifests)]
    return with_written(store, tables[0], files)


def compact(session: Session, table: TableVersion, subject: object) -> TableVersion:
    """Join each partition's small files. The table's `content` stays, so no reader runs again."""
    small = files_to_join(session.lake.files(table))
    joined = change_rows(session, replace(table, compacted=None), subject, rewrite=small)
    return replace(joined, compacted=(joined.content, table.content)) if small else table


def with_schema(
    session: Session, table: TableVersion, schema: Schema, subject: object
) -> TableVersion:
    """The same rows under a later schema. They are rewritten only if their files do not fit it."""
    if not needs_rewrite(table.schema, schema):
        return replace(table, schema=schema)
    session.lake.check_history(table, subject)
    empty = replace(table, schema=schema, manifests=())
    return change_rows(session, empty, subject, add=aligned(session.scan(table), schema).sql)


def _evolved(session: Session, table: TableVersion, rows: Rows, subject: object) -> TableVersion:
    return with_schema(session, table, evolved(table.schema, rows.columns, subject), subject)
