"""Which old rows a `delete_insert` load replaces.

A load replaces the range of cursor values that it spans. A stored value inside that range which the
load lacks is ambiguous: its rows may have been deleted at the source, or the load may hold only
late and new values. A few isolated gaps count as deletions, and more need `--discard`.
"""

from headrace.core.discards import DiscardGuard
from headrace.core.errors import DataError, Problem
from headrace.core.names import quote
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.pipeline.actions import Load
from headrace.write.change import OLD
from headrace.write.keys import has_key_in, named_columns, value_range


def replaced_by(session: Session, old: Rows, rows: Rows, load: Load) -> str:
    """A predicate for the old rows. Raises if the load has gaps that could mean either."""
    [cursor] = named_columns(load.table, rows.columns, [load.cursor_column or ""], "cursor_column")
    is_sent = has_key_in(session, [cursor], rows.sql)
    if load.unique_key:
        return is_sent
    between, has_null = value_range(session, cursor, rows.sql)
    value, within = quote(cursor.name), between or "false"
    span = f"({within} OR {value} IS NULL)" if has_null else within
    if load.may_discard:
        return span
    values = f"SELECT {value}, count(*) AS __rows FROM ({old.sql}) WHERE {span} GROUP BY 1"
    marked = f"SELECT *, NOT ({is_sent}) AS __absent FROM ({values}) {OLD}"
    [(total, absent, adjacent, at_stake)] = session.execute(
        "SELECT count(*), count(*) FILTER (__absent), count(*) FILTER (__absent AND __follows), "
        "sum(__rows) FILTER (__absent) "
        f"FROM (SELECT *, lag(__absent) OVER (ORDER BY {value}) AS __follows FROM ({marked}))"
    )
    if (absent == 1 and total > 3) or (not adjacent and absent * 10 <= total):
        return span
    # Two values around a gap may be two corrections, unless one of their rows comes unchanged.
    if (absent, total) == (1, 3) and session.count(f"({rows.sql}) INTERSECT ({old.sql})"):
        return span
    advice = (
        f"The load lacks {absent:,} of the {total:,} values of {cursor.name} that the table has in "
        f"its span. To keep their rows, send them too, or set unique_key to {cursor.name}, so that "
        "a load replaces only the values that it has."
    )
    refusals = DiscardGuard().check(
        load.table, at_stake, "The load could replace its whole span instead."
    )
    raise DataError(Problem(advice), *refusals)
