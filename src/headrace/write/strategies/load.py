"""Writing a loader's rows to its table. A load that changes nothing keeps the table's version."""

from collections.abc import Sequence

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.names import fold
from headrace.engine import types
from headrace.engine.rows import Rows, no_rows, selected, subquery
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.irreplaceable_rows import STRATEGY
from headrace.pipeline.actions import Load
from headrace.pipeline.schema import Column, Columns, Contract, Field, by_name, names_and_types
from headrace.pipeline.updates import Incremental
from headrace.write import writes
from headrace.write.change import OLD, change_rows, rows_where
from headrace.write.contracts import shape
from headrace.write.keys import column_list, has_key_in, named_columns
from headrace.write.schema_change import reconciled
from headrace.write.schemas import aligned, evolved
from headrace.write.strategies.incremental import IncrementalWriter
from headrace.write.strategies.load_span import replaced_by
from headrace.write.strategies.row_versions import RowVersions, split_deletions
from headrace.write.unions import united


def load_rows(
    session: Session,
    table: TableVersion | None,
    parts: Sequence[Rows],
    load: Load,
    deleted: Rows | None = None,
    batch: str | None = None,
    files_in_order: Sequence[str] = (),
) -> TableVersion:
    """The table after a load, whose rows come in any number of parts.

    Args:
        deleted: The rows that have these values in these columns are removed first.
        batch: Identifies the rows of an append, so that a merge of branches can combine two.
        files_in_order: In a merge, the row of a later file wins where the cursor does not decide.
    """
    if table and deleted:
        table = _without_keys(session, table, deleted, load)
    loaded = _loaded(session, table, parts, load, batch, files_in_order)
    key = {"unique_key": list(load.unique_key)} if load.unique_key else {}  # For row diffs.
    return replace(loaded, properties={STRATEGY: load.strategy or "table", **key})


def _without_keys(session: Session, table: TableVersion, keys: Rows, load: Load) -> TableVersion:
    removal = rows_where(session, table, has_key_in(session, keys.columns, keys.sql), load.table)
    return change_rows(session, table, load.table, remove=removal) if removal.files else table


def _loaded(
    session: Session,
    table: TableVersion | None,
    parts: Sequence[Rows],
    load: Load,
    batch: str | None,
    files: Sequence[str],
) -> TableVersion:
    subject, replaces = load.table, load.replaces or load.restarts
    if table and not replaces:
        session.lake.check_history(table, subject)
    if not parts and table and not replaces:
        return table
    if load.strategy == "merge":
        return _merged(session, None if replaces else table, parts, load, files)
    rows = fitted_rows(parts, load) if parts else _nothing(table, load)
    if load.cursor_column:
        named_columns(subject, rows.columns, [load.cursor_column], "cursor_column")
    if replaces:
        if (
            table
            and names_and_types(table.columns) == names_and_types(rows.columns)
            and session.lake.is_whole(table)
            and same_rows(session, session.scan(table).sql, rows.sql)
        ):
            return table
        if load.replaces or not batch:
            with session.copying():
                return writes.create(session, rows, subject)
        table = None
    if table:
        table = _with_columns_of(session, table, rows, load)
        rows = aligned(rows, table.schema)
    if table and load.strategy == "delete_insert":
        old = session.scan(table)
        span = replaced_by(session, old, rows, load)
        if same_rows(session, f"FROM ({old.sql}) {OLD} WHERE {span}", rows.sql):
            return table
        return writes.append(session, table, rows, subject, (), replacing=span)
    with session.copying():
        return writes.append(session, table, rows, subject, (), batch)


def _merged(
    session: Session,
    table: TableVersion | None,
    parts: Sequence[Rows],
    load: Load,
    files: Sequence[str],
) -> TableVersion:
    """Each key gets its latest row, or loses its row if the latest is marked as deleted."""
    subject = load.table
    kept, deletions = split_deletions(parts, load.deleted_column)
    rows = fitted_rows(kept, load) if parts else _nothing(table, load)
    key = named_columns(subject, rows.columns, load.unique_key, "unique_key")
    if load.cursor_column:
        named_columns(subject, rows.columns, [load.cursor_column], "cursor_column")
    if table:
        table = _with_columns_of(session, table, rows, load)
        rows = aligned(rows, table.schema)
    versions = RowVersions(key, load.cursor_column, files)
    if deletions:
        gone = versions.deletions(session, [_fitted(part, load) for part in deletions], rows)
        rows, gone = versions.settled(session, rows, gone)
        if table:
            gone = versions.unless_later(gone, session.scan(table))
            keys = session.materialize(selected(column_list(key), gone.sql))
            table = _without_keys(session, table, keys, load)
    writer = IncrementalWriter(session, Incremental("merge", load.unique_key), subject, ())
    if not table:
        return writer.first(versions.latest(rows))
    newer = versions.unless_later(versions.latest(rows), session.scan(table))
    return writer.apply(table, session.materialize(newer.sql))


def _with_columns_of(session: Session, table: TableVersion, rows: Rows, load: Load) -> TableVersion:
    columns = _columns_after(table, rows, load)
    return reconciled(session, table, columns, "sync_all_columns", load.table)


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


def _nothing(table: TableVersion | None, load: Load) -> Rows:
    """An empty result with the table's columns and the declared ones."""
    declared = [Column(f.name, f.type or types.NULL) for f in _fields(load) if f.type or not table]
    columns = tuple((by_name(table.columns if table else ()) | by_name(declared)).values())
    if not columns:
        raise DataError("It gave no rows, so its table's columns are unknown. Declare them.")
    return Rows(no_rows(columns), columns)


def fitted_rows(parts: Sequence[Rows], load: Load) -> Rows:
    rows = united([_fitted(part, load) for part in parts])
    contract = load.contract and replace(load.contract, fills=True)
    return shape(load.table.name, rows.columns, contract).of(rows.sql)


def _fitted(part: Rows, load: Load) -> Rows:
    """Cast a part to the declared types. Text is parsed, but no number is rounded."""
    given = by_name(part.columns)
    fields = tuple(field for field in _fields(load) if fold(field.name) in given)
    contract = Contract(fields, "keep", "unrounded", ordered=False)
    return shape(load.table.name, part.columns, contract).of(part.sql)


def same_rows(session: Session, old: str, new: str) -> bool:
    """Whether two SELECTs of the same columns hold the same rows. Digests rule out most pairs."""

    def digest(sql: str) -> object:
        return session.execute(f"SELECT count(*), sum(hash(*COLUMNS(*))) FROM {subquery(sql)}")

    return digest(old) == digest(new) and not session.execute(
        f"{subquery(old)} EXCEPT ALL {subquery(new)} LIMIT 1"
    )
