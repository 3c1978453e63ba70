"""Loading a source from a database by a strategy that keeps the rows which the database drops."""

from collections.abc import Sequence

from msgspec.structs import replace

from headrace.core.names import fold
from headrace.engine.rows import Rows, selected
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.actions import Load
from headrace.pipeline.schema import Column, by_name
from headrace.write.keys import column_list, named_columns, refuse_repeats, same_key
from headrace.write.strategies.load import fitted_rows, load_rows


def collected(session: Session, load: Load, table: TableVersion | None, rows: Rows) -> TableVersion:
    """The table after an `append` or a `delete_insert` of all the rows that the database has."""
    if load.strategy == "delete_insert":  # `--reload` must not drop the rows outside the span.
        return load_rows(session, table, [rows], replace(load, restarts=False))
    rows = fitted_rows([rows], load)
    if key := named_columns(load.table, rows.columns, load.unique_key, "unique_key"):
        refuse_repeats(session, rows, key)
    if not table or load.restarts:
        return load_rows(session, table, [rows], load)
    held, known = session.scan(table), by_name(table.columns)
    named_columns(load.table, table.columns, load.unique_key, "unique_key")
    shared = key or [column for column in rows.columns if fold(column.name) in known]
    if not shared:
        return load_rows(session, table, [rows], load)
    if key or len(shared) == len(rows.columns):
        return load_rows(session, table, [_beyond(session, rows, held, shared)], load)
    # Old rows take their values for a new column now, or the next load would find them all new.
    dropped = _beyond(session, held, rows, shared)
    return load_rows(session, table, [dropped, rows], replace(load, restarts=True))


def _beyond(session: Session, rows: Rows, others: Rows, columns: Sequence[Column]) -> Rows:
    """The rows that `others` lacks, or has fewer copies of, going by these columns."""
    numbered = f"*, row_number() OVER (PARTITION BY {column_list(columns)}) AS __copy"
    return session.materialize(
        f"SELECT * EXCLUDE (__copy) FROM ({selected(numbered, rows.sql)}) own "
        f"ANTI JOIN ({selected(numbered, others.sql)}) other "
        f"ON own.__copy = other.__copy AND {same_key(columns, 'own', 'other')}"
    )
