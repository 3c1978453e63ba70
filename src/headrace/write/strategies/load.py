"""Writing a loader's rows to its table. A load that changes nothing keeps the table's version."""

from collections.abc import Sequence

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.names import fold, quote
from headrace.engine import types
from headrace.engine.rows import Rows, no_rows, subquery
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.irreplaceable_rows import STRATEGY
from headrace.pipeline.actions import Load
from headrace.pipeline.schema import Column, Columns, Contract, Field, by_name, names_and_types
from headrace.pipeline.updates import Incremental
from headrace.write import writes
from headrace.write.change import OLD, change_rows, rows_where
from headrace.write.contracts import shape
from headrace.write.keys import column_list, has_key_in, named_columns, same_key
from headrace.write.schema_change import reconciled
from headrace.write.schemas import aligned, evolved
from headrace.write.strategies.incremental import Increment, IncrementalWriter
from headrace.write.strategies.load_span import replaced_by
from headrace.write.unions import united


def load_rows(
    session: Session,
    table: TableVersion | None,
    parts: Sequence[Rows],
    load: Load,
    deleted: Rows | None = None,
) -> TableVersion:
    """The table after a load, whose rows come in any number of parts.

    `deleted` has the keys of rows to remove first.
    """
    if table and deleted:
        table = _without_keys(session, table, deleted, load)
    loaded = _loaded(session, table, parts, load)
    return replace(loaded, properties={STRATEGY: load.strategy or "table"})


def _without_keys(session: Session, table: TableVersion, keys: Rows, load: Load) -> TableVersion:
    key = named_columns(load.table, table.columns, load.unique_key, "unique_key")
    removal = rows_where(session, table, has_key_in(session, key, keys.sql), load.table)
    return change_rows(session, table, load.table, remove=removal) if removal.files else table


def _loaded(
    session: Session, table: TableVersion | None, parts: Sequence[Rows], load: Load
) -> TableVersion:
    subject, replaces = load.table, load.replaces or load.restarts
    if table and not replaces:
        session.lake.check_history(table, subject)
    if not parts and table and not replaces:
        return table
    rows = _united(parts, load) if parts else _nothing(table, load)
    if load.cursor_column:
        named_columns(subject, rows.columns, [load.cursor_column], "cursor_column")
    if replaces:
        if (
            table
            and names_and_types(table.columns) == names_and_types(rows.columns)
            and session.lake.is_whole(table)
            and _same(session, session.scan(table).sql, rows.sql)
        ):
            return table
        return writes.create(session, rows, subject)
    if table:
        columns = _columns_after(table, rows, load)
        table = reconciled(session, table, columns, "sync_all_columns", subject)
        rows = aligned(rows, table.schema)
    if load.strategy == "merge":
        writer = IncrementalWriter(session, Incremental("merge", load.unique_key), subject, ())
        if not table:
            return writer.first(_latest(rows, load))
        newer = _newer(session.scan(table), _latest(rows, load), load)
        return writer.apply(table, Increment(session.materialize(newer)))
    if table and load.strategy == "delete_insert":
        old = session.scan(table)
        span = replaced_by(session, old, rows, load)
        if _same(session, f"FROM ({old.sql}) {OLD} WHERE {span}", rows.sql):
            return table
        return writes.append(session, table, rows, subject, (), replacing=span)
    return writes.append(session, table, rows, subject, ())


def _fields(load: Load) -> Sequence[Field]:
    return load.contract.fields if load.contract else ()


def _columns_after(table: TableVersion, rows: Rows, load: Load) -> Columns:
    """The table's columns after the load: new ones added, old ones as declared or else widened."""
    declared = by_name([field for field in _fields(load) if field.type])
    old, given = by_name(table.columns), by_name(rows.columns)
    retyped = {
        key: replace(old[key], type=column.type)
        for key, column in given.items()
        if key in old and key in declared
    }
    others = tuple(column for key, column in given.items() if key not in retyped)
    schema = evolved(table.schema, others, load.table, for_fractions=True)
    return tuple((by_name(schema.columns) | retyped).values())


def _newer(old: Rows, rows: Rows, load: Load) -> str:
    """The rows, less those of which the table has a later version."""
    if not load.cursor_column:
        return rows.sql
    key = named_columns(load.table, rows.columns, load.unique_key, "unique_key")
    cursor = quote(load.cursor_column)
    later = f"{same_key(key, 'was', 'new')} AND "
    later += f"coalesce(was.{cursor} > new.{cursor}, was.{cursor} IS NOT NULL)"
    return f"FROM {subquery(rows.sql)} new ANTI JOIN {subquery(old.sql)} was ON {later}"


def _nothing(table: TableVersion | None, load: Load) -> Rows:
    """An empty result with the table's columns and the declared ones."""
    declared = [Column(f.name, f.type or types.NULL) for f in _fields(load) if f.type or not table]
    columns = tuple((by_name(table.columns if table else ()) | by_name(declared)).values())
    if not columns:
        raise DataError("It gave no rows, so its table's columns are unknown. Declare them.")
    return Rows(no_rows(columns), columns)


def _united(parts: Sequence[Rows], load: Load) -> Rows:
    rows = united([_fitted(part, load) for part in parts])
    contract = load.contract and replace(load.contract, fills=True)
    return shape(load.table.name, rows.columns, contract).of(rows.sql)


def _fitted(part: Rows, load: Load) -> Rows:
    """Cast a part to the declared types. Text is parsed, but no number is rounded."""
    given = by_name(part.columns)
    fields = tuple(field for field in _fields(load) if fold(field.name) in given)
    contract = Contract(fields, "keep", "unrounded", ordered=False)
    return shape(load.table.name, part.columns, contract).of(part.sql)


def _latest(rows: Rows, load: Load) -> Rows:
    """Each key's row with the highest cursor. Differing rows that tie stay, to be refused later."""
    key = column_list(named_columns(load.table, rows.columns, load.unique_key, "unique_key"))
    order = f"ORDER BY {quote(load.cursor_column)} DESC NULLS LAST" if load.cursor_column else ""
    latest = f"FROM {subquery(rows.sql)} QUALIFY rank() OVER (PARTITION BY {key} {order}) = 1"
    return rows._replace(sql=f"SELECT DISTINCT * FROM ({latest}) ORDER BY {key}")


def _same(session: Session, old: str, new: str) -> bool:
    """Whether two SELECTs of the same columns hold the same rows. Digests rule out most pairs."""

    def digest(sql: str) -> object:
        return session.execute(f"SELECT count(*), sum(hash(*COLUMNS(*))) FROM {subquery(sql)}")

    return digest(old) == digest(new) and not session.execute(
        f"{subquery(old)} EXCEPT ALL {subquery(new)} LIMIT 1"
    )
