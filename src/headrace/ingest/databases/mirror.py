"""Loading a source from a database: its table becomes what the database's is at this moment."""

from collections.abc import Callable

from msgspec.structs import replace

from headrace.core.errors import DataError, counted
from headrace.core.names import fold, quote
from headrace.engine.rows import Rows, selected, subquery
from headrace.engine.session import Session
from headrace.ingest.databases.database import Database, Reading, RemoteTable
from headrace.ingest.databases.differences import Comparison, Difference
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.irreplaceable_rows import STRATEGY
from headrace.pipeline.actions import Load
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.schema import Column, by_name, names_and_types
from headrace.write import writes
from headrace.write.change import OLD, change_rows, rows_where
from headrace.write.keys import column_list, named_columns, refuse_repeats, same_key
from headrace.write.strategies.load import fitted_rows, load_rows, same_rows

#: The property of a table that says how, and at which moment of its database, it was last read.
_MARK = "mirror"


def mirror(
    database: Database,
    session: Session,
    load: Load,
    table: TableVersion | None,
    notify: Callable[[str], None],
) -> TableVersion:
    """The table after the load. If no row has changed, it keeps its content."""
    assert load.feed
    fields = load.contract.fields if load.contract else ()
    reading = Reading(session, notify, {fold(f.name) for f in fields if f.type == "VARCHAR"})
    with database.working(session):
        remote = database.describe(load.feed.table, reading)
        columns = tuple(Column(column.name, column.conversion.type) for column in remote.columns)
        named_columns(remote.name, columns, load.unique_key, "unique_key")
        if load.cursor_column:
            named_columns(remote.name, columns, [load.cursor_column], "cursor_column")
        if load.strategy in ("append", "delete_insert"):
            return _accumulated(session, load, table, database.fetch(remote, reading).rows)
        mark = {
            "columns": digest(
                names_and_types(columns),
                [(field.name, field.type) for field in fields],
                load.unique_key,
                load.deleted_column,
            ),
            "storage": remote.storage,
            "moment": database.moment(),
        }
        earlier = table.properties.get(_MARK, {}) if table and not load.restarts else {}
        difference = None
        if table and table.rows and earlier.get("columns") == mark["columns"]:
            is_tracked = remote.storage and earlier["storage"] == remote.storage
            moment = earlier["moment"] if is_tracked else None
            difference = _difference(database, remote, table, reading, load, moment)
        if table and difference:
            after = _changed(session, table, difference, load)
            if not difference.fresh_count and earlier["storage"] == remote.storage:
                mark = earlier  # It still holds, and a new one would need a commit.
        else:
            after = _replaced(session, table, database.fetch(remote, reading).rows, load)
    if table and table.rows and not after.rows:
        _check_emptied(remote, table, load, notify)
    is_enforced = remote.key and {*map(fold, remote.key)} <= {*map(fold, load.unique_key)}
    if load.unique_key and not is_enforced and (after is not table or mark != earlier):
        key = named_columns(load.table, after.columns, load.unique_key, "unique_key")
        refuse_repeats(session, session.scan(after), key)
    return replace(after, properties={STRATEGY: load.strategy or "table", _MARK: mark})


def _difference(
    database: Database,
    remote: RemoteTable,
    table: TableVersion,
    reading: Reading,
    load: Load,
    moment: int | None,
) -> Difference | None:
    if load.deleted_column or not reading.session.lake.is_whole(table):
        return None
    comparison = Comparison(
        database, remote, table, reading, lambda rows: fitted_rows([rows], load)
    )
    return (comparison.since(moment) if moment else None) or comparison.by_hashes()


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
    rows = fitted_rows([rows], load)
    if load.deleted_column:
        [flag] = named_columns(load.table, rows.columns, [load.deleted_column], "deleted_column")
        is_alive = "IS NOT TRUE" if flag.type == "BOOLEAN" else "IS NULL"
        rows = rows._replace(sql=f"FROM {subquery(rows.sql)} WHERE {quote(flag.name)} {is_alive}")
    if (
        table
        and names_and_types(table.columns) == names_and_types(rows.columns)
        and session.lake.is_whole(table)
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
