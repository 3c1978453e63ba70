"""The SQL by which a database finds the rows to delete, in a table that may have no key."""

from collections.abc import Sequence

from headrace.core.names import quote
from headrace.engine import types
from headrace.engine.session import Session
from headrace.increments.changes import Batch
from headrace.pipeline.schema import Columns

_KEY_KINDS = {*types.INTEGERS, "VARCHAR", "UUID", "DATE", "TIMESTAMP", types.TIMESTAMPTZ}


def best_key(session: Session, removed: Batch, columns: Columns) -> int | None:
    """The position of the column that best tells the removed rows apart, of those with no NULL."""
    usable = [n for n, column in enumerate(columns) if types.parse(column.type).kind in _KEY_KINDS]
    if not usable:
        return None
    counts = (
        f"if(count({name}) = count(*), count(DISTINCT hash({name})), 0)"
        for name in (quote(columns[n].name) for n in usable)
    )
    [distinct] = session.execute(f"SELECT {', '.join(counts)} FROM ({removed.sql})")
    return usable[distinct.index(max(distinct))] if max(distinct) else None


def matching_rows(
    table: str, removed: str, row_id: str, identity: Sequence[str], key: str | None
) -> str:
    """A SELECT of one `row_id` in `table` for each row of the table `removed`, repeats included.

    Rows match if the expressions in `identity` do. The `key` column only spares work.
    """
    values = ", ".join(f"{each} AS v{n}" for n, each in enumerate(identity))
    names = ", ".join(f"v{n}" for n in range(len(identity)))
    narrowed = f"WHERE {key} IN (SELECT {key} FROM {removed})" if key else ""
    return f"""
        SELECT id FROM (
            SELECT id, row_number() OVER (PARTITION BY {names} ORDER BY side) AS n,
                sum(side) OVER (PARTITION BY {names}) AS wanted
            FROM (
                SELECT {row_id} AS id, 0 AS side, {values} FROM {table} {narrowed}
                UNION ALL SELECT NULL, 1, {values} FROM {removed}
            ) AS both_sides
        ) AS numbered WHERE id IS NOT NULL AND n <= wanted"""
