"""Loading a source from a database: its table becomes what the database's is at this moment."""

from collections.abc import Callable

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from headrace.core.discards import DiscardGuard
from headrace.core.errors import DataError, counted
from headrace.core.names import fold, quote
from headrace.engine import types
from headrace.engine.rows import Rows, selected
from headrace.engine.session import Session
from headrace.ingest.databases.collecting import collected
from headrace.ingest.databases.database import Reading, RemoteTable, SourceDatabase
from headrace.ingest.databases.differences import Comparison, MirrorChange
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.irreplaceable_rows import STRATEGY
from headrace.pipeline.actions import Load
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.schema import Column, Columns, names_and_types
from headrace.write import writes
from headrace.write.change import OLD, change_rows
from headrace.write.joining import join_older_files
from headrace.write.keys import named_columns, refuse_repeats
from headrace.write.lost_rows import lost_rows
from headrace.write.strategies.load import fitted_rows, same_rows
from headrace.write.strategies.row_versions import split_deletions

#: The property of a table that holds its `_Mark`.
_MARK = "mirror"


class _Mark(Struct, frozen=True):
    """How a table was last read. It is kept with the table, so it is right on every branch."""

    #: A digest of the database's columns, and of what the source declares.
    shape: str = ""
    #: The `RemoteTable.storage` and `SourceDatabase.moment` of then.
    storage: str | None = None
    moment: int | None = None
    #: The table's `content` afterwards. With any other, someone else has written to it.
    content: str = ""


def mirror(
    database: SourceDatabase,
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
            return collected(session, load, table, database.fetch(remote, reading).rows)
        zone = declared and session.execute("SELECT current_setting('TimeZone')")  # For casts.
        options = (declared, zone, load.unique_key, load.deleted_column)
        shape = digest(names_and_types(columns), *options)
        mark = _Mark(shape, remote.storage, database.moment())
        remote = _without_deleted(database, remote, load)
        after, mark = _synchronized(database, remote, reading, load, table, mark)
    if table and table.rows and not after.rows:
        _check_emptied(remote, table, load, notify)
    # Whatever its strategy, a mirror holds no row that the next load could not bring.
    after = replace(after, properties={STRATEGY: "table", _MARK: asdict(mark)})
    if load.strategy == "merge" and after != table:
        _check_key(session, database, remote, after, load)
        if table:
            _check_collected(session, table, after, load)
    return after


def _checked_columns(remote: RemoteTable, load: Load) -> Columns:
    """Raises if an option names a column that the database lacks."""
    columns = tuple(Column(column.name, column.conversion.type) for column in remote.columns)
    named_columns(remote.name, columns, load.unique_key, "unique_key")
    for option in ("cursor_column", "deleted_column"):
        if name := getattr(load, option):
            named_columns(remote.name, columns, [name], option)
    return columns


def _without_deleted(database: SourceDatabase, remote: RemoteTable, load: Load) -> RemoteTable:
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
    database: SourceDatabase,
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
    written = database.written_since(earlier.moment) if earlier.storage and earlier.moment else None
    if earlier.storage and not written:
        holds = False

    def fit(rows: Rows) -> Rows:
        return fitted_rows(split_deletions([rows], load.deleted_column)[0], load)

    if table and earlier.shape == mark.shape and (remote.filter or not load.deleted_column):
        comparison = Comparison(database, remote, table, load.table, reading, fit)
        if holds and written:
            difference = comparison.by_writes(written)
        difference = difference or comparison.by_hashes()
    if table and difference:
        after = _changed(session, table, difference, load)
    else:
        after = _replaced(session, table, fit(database.fetch(remote, reading).rows), load)
    if holds and after is table and not (difference and difference.fresh_count):
        return after, earlier  # A new one would need a commit.
    return after, replace(mark, content=after.content)


def _changed(
    session: Session, table: TableVersion, difference: MirrorChange, load: Load
) -> TableVersion:
    fresh, count, stale, removal = difference
    if count == removal.row_count:
        old = f"FROM ({session.scan(table).sql}) {OLD} WHERE {stale}"
        if not count or _same(session, old, fresh):
            return table
    after = change_rows(
        session, table, load.table, remove=removal, add=fresh.sql if count else None
    )
    return join_older_files(session, table, after, load.table, is_batch=False)


def _replaced(session: Session, table: TableVersion | None, rows: Rows, load: Load) -> TableVersion:
    if (
        table
        and names_and_types(table.columns) == names_and_types(rows.columns)
        and _same(session, session.scan(table).sql, rows)
    ):
        return table
    with session.copying(0):
        return writes.append(session, None, rows, load.table, ())


def _same(session: Session, old: str, new: Rows) -> bool:
    """Intervals are compared as text, since DuckDB takes a month to equal 30 days."""
    values = ", ".join(
        quote(column.name) + "::VARCHAR" * ("INTERVAL" in column.type) for column in new.columns
    )
    return same_rows(session, selected(values, old), selected(values, new.sql))


def _check_key(
    session: Session, database: SourceDatabase, remote: RemoteTable, table: TableVersion, load: Load
) -> None:
    """Raise if the `unique_key` repeats. No scan is needed where the database rules that out."""
    key = named_columns(load.table, table.columns, load.unique_key, "unique_key")
    own = (Column(c.name, c.conversion.type) for c in remote.columns if c.name in remote.key)
    is_covered = {*names_and_types(tuple(own))} <= {*names_and_types(tuple(key))}
    if not (database.has_strict_keys and remote.key and is_covered):
        refuse_repeats(session, session.scan(table), key)


def _check_collected(session: Session, old: TableVersion, new: TableVersion, load: Load) -> None:
    """Refuse to lose the rows that another strategy or a loader kept after the database's went."""
    has_collected = old.properties.get(STRATEGY, "table") != "table"
    if has_collected and not load.may_discard and session.lake.is_whole(old):
        rows = lost_rows(session, old, new, load.unique_key)
        cause = f"{load.table} holds history, and is now a mirror. Restore its write_strategy."
        if refusals := DiscardGuard().check(load.table, rows, cause):
            raise DataError(*refusals)


def _check_emptied(
    remote: RemoteTable, table: TableVersion, load: Load, notify: Callable[[str], None]
) -> None:
    """An empty table is more often being restored or reloaded than meant to be so."""
    news = f"{remote.name} is empty in the database, and had {counted(table.rows or 0, 'row')}."
    if load.strategy == "merge" and not (load.restarts or load.may_discard):
        raise DataError(f"{news} If that is right, build with --discard {load.table}.")
    notify(news)
