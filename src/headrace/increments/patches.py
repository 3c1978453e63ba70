"""Writing a change into a table's files, and keeping those few as the changes pile up."""

from collections.abc import Sequence
from dataclasses import dataclass

from headrace.core.names import quote
from headrace.engine.session import Session
from headrace.increments.changes import Batch, RowChange, difference, held, union
from headrace.increments.keys import Keys, keys_of
from headrace.lake.format.objects import DataFile, TableVersion
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.sql.scopes import compares_exactly
from headrace.sql.splitting import FinalOrder
from headrace.write.change import Removal, change_rows
from headrace.write.data_files import FILE_COLUMN
from headrace.write.file_sizes import crowded

_IS_LAST = "__headrace_is_last"


@dataclass(frozen=True)
class Stale:
    """The stored rows that have certain keys, and the files that hold them."""

    keys: Keys
    rows: Batch
    files: tuple[DataFile, ...]


@dataclass(frozen=True)
class Patch:
    """Rows to put in place of the stale ones, if there are any, and the change that this makes."""

    stale: Stale | None
    fresh: Sequence[str]
    change: RowChange


def find_stale(session: Session, table: TableVersion, keys: Keys) -> Stale:
    files = session.lake.files(table)
    scan = session.scan_files(table.schema, files, FILE_COLUMN, table.partitioning)
    if not files:
        return Stale(keys, Batch(scan, 0), ())
    found, path = held(session, keys.among(scan)), quote(FILE_COLUMN)
    paths = {each for (each,) in session.execute(f"SELECT DISTINCT {path} {found.sql}")}
    rows = Batch(f"SELECT * EXCLUDE ({path}) {found.sql}", found.count)
    return Stale(keys, rows, tuple(file for file in files if session.source(file) in paths))


def patch_by_rows(session: Session, table: TableVersion, change: RowChange) -> Patch:
    """The patch that makes a change. Raises RunWhole if the table lacks a row that it removes."""
    if not change.removed.count:
        return Patch(None, (), change)
    key = tuple(column for column in table.columns if compares_exactly(column.type))
    stale = find_stale(session, table, keys_of(session, key, change.removed.sql))
    spared = difference(session, table.columns, [change.removed.sql], [stale.rows.sql])
    if spared.removed.count:  # The query does not give the same rows each time.
        raise RunWhole(WholeReason.ROWS_NOT_FOUND)
    return Patch(stale, (spared.added.sql, change.added.sql), change)


def limited(session: Session, table: TableVersion, patch: Patch, ending: FinalOrder) -> Patch:
    """A patch for the first rows of a query, from one that ignores its LIMIT.

    The untouched rows that the table lacks come after its last row. So they stay out as long as
    enough known rows still come before them.
    """
    if not patch.stale or not patch.change.count:
        return patch
    columns, stored, order = table.columns, session.scan(table).sql, ending.order
    candidates = union([patch.stale.keys.outside(stored), *patch.fresh], columns)
    rows = f"SELECT *, false AS {_IS_LAST} FROM ({candidates})"
    if table.rows == ending.limit:
        last = f"FROM ({stored}) ORDER BY {order} OFFSET {table.rows} - 1"
        rows += f" UNION ALL SELECT *, true FROM ({last})"
    order += "" if order.startswith("ALL") else f", {_IS_LAST}"
    first = held(session, f"FROM ({rows}) ORDER BY {order} LIMIT {ending.limit}")
    if session.count(f"{first.sql} WHERE {_IS_LAST}"):
        raise ending.cause
    fresh = f"SELECT * EXCLUDE ({_IS_LAST}) {first.sql}"
    stale = find_stale(session, table, keys_of(session, (), stored))
    return Patch(stale, [fresh], difference(session, columns, [stored], [fresh]))


def write_patch(
    session: Session, table: TableVersion, patch: Patch, order: str | None, subject: object
) -> TableVersion:
    """Rewrite the files that lose a row, or all of them if the table is kept in an `order`."""
    if not patch.change.count:
        return table
    files = session.lake.files(table)
    remove, fresh = Removal(), [patch.change.added.sql]
    if (stale := patch.stale) and patch.change.removed.count:
        session.lake.integrity.check_fully(stale.files, subject)
        has_survivors = stale.rows.count < sum(file.rows for file in stale.files)
        survivors = stale.keys.outside(session.scan_files(table.schema, list(stale.files)))
        remove = Removal(stale.files, stale.rows.count, survivors if has_survivors else None)
        fresh = list(patch.fresh)
    hit = {file.path for file in remove.files}
    others = [file for file in files if file.path not in hit]
    if not order:
        add = union(fresh, table.columns)
        return change_rows(session, table, subject, remove=remove, add=add, rewrite=crowded(others))
    kept = [session.scan_files(table.schema, others), *filter(None, [remove.survivors])]
    add = f"FROM ({union([*kept, *fresh], table.columns)}) ORDER BY {order}"
    return change_rows(session, table, subject, remove=Removal(files, table.rows or 0), add=add)
