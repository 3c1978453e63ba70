"""Which old rows a `delete_insert` load replaces.

A cursor value that lies between those loaded, and is not among them, means one of two things: the
span was sent again and its rows are gone, or the load has only late and new values.
"""

from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.graph.actions import Load
from headrace.graph.discards import Guard
from headrace.graph.errors import DataError
from headrace.graph.names import quote
from headrace.tables.keys import has_key_in, named_columns, value_range
from headrace.tables.writes import OLD

#: A span counts as sent again if so many of its values came for each one that did not.
_SENT_FOR_EACH_ABSENT = 10


def replaced_by(session: Session, old: Rows, rows: Rows, load: Load) -> str:
    """A predicate for the old rows. Raises if the load could mean either."""
    [cursor] = named_columns(load.table, rows.columns, [load.cursor_column or ""], "cursor_column")
    between, has_null = value_range(session, cursor, rows.sql)
    value, within = quote(cursor.name), between or "false"
    span = f"({within} OR {value} IS NULL)" if has_null else within
    if load.may_discard:
        return span
    is_sent, spanned = has_key_in(session, [cursor], rows.sql), f"FROM ({old.sql}) WHERE {span}"
    [(sent, absent, at_stake)] = session.execute(
        "SELECT count(*) FILTER (sent), count(*) FILTER (NOT sent), sum(__rows) FILTER (NOT sent) "
        f"FROM (SELECT __rows, {is_sent} AS sent "
        f"FROM (SELECT {value}, count(*) AS __rows {spanned} GROUP BY 1) {OLD})"
    )
    if absent * _SENT_FOR_EACH_ABSENT <= sent:
        return span
    if absent > sent:
        return is_sent
    # Rows that come again unchanged are no corrections, so they speak for a span sent again.
    repeats = session.execute(f"({spanned}) INTERSECT {subquery(rows.sql)} LIMIT 1")
    if not repeats:
        return is_sent
    if absent == 1:
        return span
    cause = (
        f"The load repeats part of its span of {cursor.name}, and lacks {absent:,} of the "
        f"{sent + absent:,} values there. Send those too, or let it replace the whole span."
    )
    raise DataError(*Guard().check(load.table, at_stake, cause))
