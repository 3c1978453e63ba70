"""Stored aggregates, combined with those of the added rows and of the removed ones."""

from collections.abc import Callable, Sequence

from headrace.core.names import quote
from headrace.engine.session import Session
from headrace.increments.changes import difference, held, union
from headrace.increments.keys import Keys, keys_of
from headrace.increments.patches import Patch, find_stale
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import Columns
from headrace.sql.splitting import Combiner

_IS_REMOVED, _IS_SURE = "__headrace_is_removed", "__headrace_is_sure"


def combine(
    session: Session,
    table: TableVersion,
    combiners: Sequence[Combiner | None],
    removed: Sequence[str],
    added: Sequence[str],
    recompute: Callable[[Keys], str],
) -> Patch:
    """`recompute` gives the groups whose new row cannot be told without reading their rows.

    That is so if a removed row may have held its minimum or maximum, or may have been its last row
    or the last with a value to sum.
    """
    columns = table.columns
    key = tuple(c for c, combiner in zip(columns, combiners, strict=True) if not combiner)
    sides = (
        f"SELECT *, {side is removed} AS {_IS_REMOVED} FROM ({union(side, columns)})"
        for side in (removed, added)
    )
    partial = held(session, " UNION ALL ".join(sides))
    stale = find_stale(session, table, keys_of(session, key, partial.sql))
    rows = f"{partial.sql} UNION ALL SELECT *, false FROM ({stale.rows.sql})"
    groups = ", ".join(f"part.{quote(column.name)}" for column in key) or "()"
    found = held(
        session, f"SELECT {_select_list(columns, combiners)} FROM ({rows}) part GROUP BY {groups}"
    )
    fresh = [f"SELECT * EXCLUDE ({_IS_SURE}) {found.sql}"]
    if removed and session.count(unsure := f"{found.sql} WHERE {_IS_SURE} IS NOT TRUE"):
        fresh = [f"{fresh[0]} WHERE {_IS_SURE}", recompute(keys_of(session, key, unsure))]
    return Patch(stale, fresh, difference(session, columns, [stale.rows.sql], fresh))


def _select_list(columns: Columns, combiners: Sequence[Combiner | None]) -> str:
    values, sure = [], []
    # Each of these shows that the group still has a row. A total without a key needs none.
    lives = [f"NOT bool_or({_IS_REMOVED})" if None in combiners else "true"]
    for column, combiner in zip(columns, combiners, strict=True):
        value = f"part.{quote(column.name)}"
        if combiner:
            call = f"{combiner.function}({value})"
            kept, lost = f"{call} FILTER (NOT {_IS_REMOVED})", f"{call} FILTER ({_IS_REMOVED})"
            if combiner in (Combiner.MIN, Combiner.MAX):
                value = kept
                lives.append(f"{value} IS NOT NULL")
                sure.append(f"({lost} IS NULL OR {lost} <> {value})")
            else:
                value = f"({kept} - coalesce({lost}, 0))"
                lives.append(f"{value} <> 0")
                sure += [f"({lost} IS NULL OR {value} <> 0)"] if combiner is Combiner.SUM else []
        values.append(f"({value})::{column.type} AS {quote(column.name)}")
    sure.append(f"({' OR '.join(lives)})")
    return f"{', '.join(values)}, {' AND '.join(sure)} AS {_IS_SURE}"
