"""Loading a source from a database: its table becomes what the database's is at this moment."""

from collections.abc import Callable

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from headrace.core.errors import DataError, counted
from headrace.core.names import fold, quote
from headrace.engine import types
from headrace.engine.rows import Rows, selected
from headrace.engine.session import Session
from headrace.ingest.databases.database import Database, Reading, RemoteTable
from headrace.ingest.databases.differences import Comparison, Difference
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.irreplaceable_rows import STRATEGY
from headrace.pipeline.actions import Load
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.schema import Column, Columns, by_name, names_and_types
from headrace.write import writes
from headrace.write.change import OLD, change_rows, rows_where
from headrace.write.keys import column_list, named_columns, refuse_repeats, same_key
from headrace.write.strategies.load import fitted_rows, load_rows, same_rows
from headrace.write.strategies.row_versions import split_deletions

#: The property of a table that holds its `_Mark`.
_MARK = "mirror"


class _Mark(Struct, frozen=True):
    """How a table was last read. It is kept with the table, so it is right on every branch."""

    #: A digest of the database's columns, and of what the source declares.
    shape: str = ""
    #: The `RemoteTable.storage` and `Database.moment` of then.
    storage: str | None = None
    moment: int | None = None
    #: The table's `content` afterwards. With any other, someone else has written to it.
    content: str = ""


def mirror(
    database: Database,
    session: Session,
    load: Load,
    table: TableVersion | None,
    notify: Callable[[str], None],
) -> TableVersion:
    """The table after the load. If no row has changed, it keeps its content."""
    assert load.feed
    declared = [(f.name, f.type) for f in load.contract.fields] if load.contract else []
    reading = Reading(session, notify, {fold(name) for name, kind in declared if kind == "VARCHAR"})
    with database.working(session):
        remote = database.describe(load.feed.table, reading)
        columns = _checked_columns(remote, load)
        if load.strategy in ("append", "delete_insert"):
            return _accumulated(session, load, table, database.fetch(remote, reading).rows)
        shape = digest(names_and_types(columns), declared, load.unique_key, load.deleted_column)
        mark = _Mark(shape, remote.storage, database.moment())
        remote = _without_deleted(database, remote, load)
        after, mark = _synchronized(database, remote, reading, load, table, mark)
    if table and table.rows and not after.rows:
        _check_emptied(remote, table, load, notify)
    after = replace(after, properties={STRATEGY: load.strategy or "table", _MARK: asdict(mark)})
    is_enforced = remote.key and {*map(fold, remote.key)} <= {*map(fold, load.unique_key)}
    if load.unique_key and not is_enforced and after != table:
        key = named_columns(load.table, after.columns, load.unique_key, "unique_key")
        refuse_repeats(session, session.scan(after), key)
    return after


def _checked_columns(remote: RemoteTable, load: Load) -> Columns:
    """Raises if an option names a column that the database lacks."""
    columns = tuple(Column(column.name, column.conversion.type) for column in remote.columns)
    named_columns(remote.name, columns, load.unique_key, "unique_key")
    for option in ("cursor_column", "deleted_column"):
        if name := getattr(load, option):
            named_columns(remote.name, columns, [name], option)
    return columns


def _without_deleted(database: Database, remote: RemoteTable, load: Load) -> RemoteTable:
    """Let a server leave out the rows that `deleted_column` marks, as if they were gone."""
    for marker in remote.columns if database.row_hash(remote) else ():
        if fold(marker.name) == fold(load.deleted_column or ""):
            name, kind = database.quote(marker.name), marker.conversion.type
            tests = {
                **dict.fromkeys(("DATE", "TIMESTAMP", types.TIMESTAMPTZ), f"{name} IS NULL"),
                **dict.fromkeys(types.INTEGERS, f"coalesce({name}, 0) = 0"),
                "BOOLEAN": f"{name} IS NOT TRUE",
            }
            if kind in tests and marker.name not in remote.key:
                others = [column for column in remote.columns if column is not marker]
                return remote._replace(columns=others, filter=tests[kind])
    return remote


def _synchronized(
    database: Database,
    remote: RemoteTable,
    reading: Reading,
    load: Load,
    table: TableVersion | None,
    mark: _Mark,
) -> tuple[TableVersion, _Mark]:
    """The table by the cheapest way that applies, and the mark to keep with it."""
    session, earlier, difference = reading.session, _Mark(), None
    if table and not session.lake.is_whole(table):
        table = None
    if table and not load.restarts:
        earlier = msgspec.convert(table.properties.get(_MARK, {}), _Mark)
    holds = table and earlier == replace(mark, moment=earlier.moment, content=table.content)

    def fit(rows: Rows) -> Rows:
        return fitted_rows(split_deletions([rows], load.deleted_column)[0], load)

    if table and earlier.shape == mark.shape and (remote.filter or not load.deleted_column):
        comparison = Comparison(database, remote, table, reading, fit)
        if holds and earlier.storage and earlier.moment:
            difference = comparison.since(earlier.moment)
        difference = difference or comparison.by_hashes()
    if table and difference:
        after = _changed(session, table, difference, load)
    else:
        after = _replaced(session, table, fit(database.fetch(remote, reading).rows), load)
    if holds and after is table and not (difference and difference.fresh_count):
        return after, earlier  # A new one would need a commit.
    return after, replace(mark, content=after.content)


def _changed(
    session: Session, table: TableVersion, difference: Difference, load: Load
) -> TableVersion:
    stale, fresh, count = difference
    removal = rows_where(session, table, stale, load.table) if stale else None
    if count == (removal.row_count if removal else 0):
        old = f"FROM ({session.scan(table).sql}) {OLD} WHERE {stale}"
        if not count or _same(session, old, fresh):
            return table
    return change_rows(session, table, load.table, remove=removal, add=fresh.sql if count else None)


def _replaced(session: Session, table: TableVersion | None, rows: Rows, load: Load) -> TableVersion:
    if (
        table
        and names_and_types(table.columns) == names_and_types(rows.columns)
        and _same(session, session.scan(table).sql, rows)
    ):
        return table
    return writes.append(session, None, rows, load.table, ())


def _same(session: Session, old: str, new: Rows) -> bool:
    """Intervals are compared as text, since DuckDB takes a month to equal 30 days."""
    values = ", ".join(
        quote(column.name) + "::VARCHAR" * ("INTERVAL" in column.type) for column in new.columns
    )
    return same_rows(session, selected(values, old), selected(values, new.sql))


def _accumulated(
    session: Session, load: Load, table: TableVersion | None, rows: Rows
) -> TableVersion:
    """For the strategies that keep rows which the database has dropped."""
    if table and load.strategy == "append" and not load.restarts:
        rows, known = fitted_rows([rows], load), by_name(table.columns)
        shared = [column for column in rows.columns if fold(column.name) in known]
        if load.unique_key:
            shared = named_columns(load.table, rows.columns, load.unique_key, "unique_key")
        numbered = f"*, row_number() OVER (PARTITION BY {column_list(shared)}) AS __copy"
        rows = session.materialize(
            f"SELECT * EXCLUDE (__copy) FROM ({selected(numbered, rows.sql)}) new "
            f"ANTI JOIN ({selected(numbered, session.scan(table).sql)}) was "
            f"ON was.__copy = new.__copy AND {same_key(shared, 'was', 'new')}"
        )
    return load_rows(session, table, [rows], load)


def _check_emptied(
    remote: RemoteTable, table: TableVersion, load: Load, notify: Callable[[str], None]
) -> None:
    """An empty table is more often being restored or reloaded than meant to be so."""
    news = f"{remote.name} is empty in the database, and had {counted(table.rows or 0, 'row')}."
    if load.strategy == "merge" and not (load.restarts or load.may_discard):
        raise DataError(f"{news} If that is right, build with --discard {load.table}.")
    notify(news)
