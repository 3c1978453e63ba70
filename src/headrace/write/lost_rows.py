"""Counting the rows that would be lost if a table were replaced by a rebuilt one."""

from collections.abc import Sequence

from headrace.core.names import fold, quote
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.schema import Column, by_name
from headrace.write.keys import column_list, same_key


def lost_rows(session: Session, old: TableVersion, new: TableVersion, key: Sequence[str]) -> int:
    """A row whose values were corrected is not lost, and neither is a duplicate.

    Rows are matched by `key`. Without one, by all their values or by any unique column, whichever
    loses the fewest.
    """
    after = by_name(new.columns)
    shared = {name: column for name, column in by_name(old.columns).items() if name in after}
    if not shared:
        return old.rows or 0
    was, now = f"(SELECT DISTINCT * FROM ({session.scan(old).sql}))", f"({session.scan(new).sql})"

    def lost_by(columns: Sequence[Column]) -> int:
        values = ", ".join(
            f"{quote(c.name)}{'' if c.type == after[fold(c.name)].type else '::VARCHAR'} "
            f"AS {quote(c.name)}"
            for c in columns
        )
        counts = f"SELECT {values}, count(*) AS __rows"
        [(lost,)] = session.execute(
            "SELECT coalesce(sum(greatest(was.__rows - coalesce(new.__rows, 0), 0)), 0) "
            f"FROM ({counts} FROM {was} GROUP BY ALL) was "
            f"LEFT JOIN ({counts} FROM {now} GROUP BY ALL) new ON {same_key(columns, 'was', 'new')}"
        )
        return int(lost)

    if key and all(fold(name) in shared for name in key):
        return lost_by([shared[fold(name)] for name in key])
    columns = list(shared.values())
    if not (lost := lost_by(columns)):
        return 0
    [is_unique] = session.execute(
        f"SELECT count(DISTINCT COLUMNS(*)) = count(*) "
        f"FROM (SELECT {column_list(columns)} FROM {was})"
    )
    return min(
        [lost, *(lost_by([c]) for c, unique in zip(columns, is_unique, strict=True) if unique)]
    )
