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


def future_audits(reader: Reader, table: TableName, update: Update | None) -> list[Audit]:
    """`cursor_future_max_distance` as an audit of the model's cursor column."""
    # These keep one far value from hiding later rows. Here, every period that changes is redone.
    reader.untaken(("cursor_start_max_ahead", "cursor_start_max_action"))
    action = reader.take("cursor_future_action", Literal["cap", "error"])
    distance = None if reader.raw(_KEY) == "disabled" else read_span(reader, _KEY)
    cursor = update.cursor if isinstance(update, Incremental) else None
    if not (distance and cursor and cursor.type == "timestamp"):
        return []
    if action == "cap":
        message = "Headrace does not support cursor_future_action cap. Filter in the SQL."
        reader.fail("cursor_future_action", message)
    place, value = reader.place(_KEY), quote(cursor.column)
    sql = SqlText(f"FROM {table.sql} WHERE {value}::TIMESTAMPTZ > now() + {distance}", place)
    return [Audit(_KEY, place, table, cursor.column, code=SqlCode(sql))]
