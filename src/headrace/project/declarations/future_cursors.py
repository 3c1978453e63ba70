"""Guarding an incremental model against cursor values that lie far in the future."""

from typing import Literal

from headrace.core.names import TableName, quote
from headrace.core.sql_text import SqlText
from headrace.pipeline.checks import Audit
from headrace.pipeline.code import SqlCode
from headrace.pipeline.updates import Incremental, Update
from headrace.project.spans import read_span
from headrace.project.syntax.options import Reader

_KEY = "cursor_future_max_distance"
_Action = Literal["cap", "error"]


def read_future_distance(reader: Reader, action: _Action) -> str | None:
    """`cursor_future_max_distance` as an INTERVAL, if `cursor_future_action` is this one."""
    chosen = reader.take("cursor_future_action", _Action) or "error"
    if reader.raw(_KEY) == "disabled" or chosen != action:
        return None
    return read_span(reader, _KEY)


def future_audits(reader: Reader, table: TableName, update: Update | None) -> list[Audit]:
    """For the action `error`, an audit that no period of the cursor begins beyond the distance."""
    # These keep one far value from hiding later rows. Here, every period that changes is redone.
    reader.untaken(("cursor_start_max_ahead", "cursor_start_max_action"))
    distance = read_future_distance(reader, "error")
    cursor = update.cursor if isinstance(update, Incremental) else None
    if not (distance and cursor and cursor.type == "timestamp"):
        return []
    place, value = reader.place(_KEY), f"{quote(cursor.column)}::TIMESTAMPTZ"
    start = f"date_trunc('{cursor.grain}', {value})" if cursor.grain else value
    sql = SqlText(f"FROM {table.sql} WHERE {start} > now() + {distance}", place)
    return [Audit(_KEY, place, table, cursor.column, code=SqlCode(sql))]
