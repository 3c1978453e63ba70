"""A few rows, as text for people."""

from headrace.core.errors import listed
from headrace.core.results import Preview
from headrace.core.visible import visible
from headrace.engine.connection import Connection
from headrace.engine.rows import Rows, subquery

_SAMPLE_ROWS = 5
_SAMPLE_COLUMNS = 8
_SAMPLE_CHARACTERS = 40


def preview(connection: Connection, rows: Rows, limit: int | None = _SAMPLE_ROWS) -> Preview:
    sql = f"SELECT COLUMNS(*)::VARCHAR FROM {subquery(rows.sql)}"
    found = connection.execute(sql if limit is None else f"{sql} LIMIT {limit + 1}")
    return Preview(
        tuple(column.name for column in rows.columns),
        tuple(column.type for column in rows.columns),
        tuple(found[:limit]),
        complete=limit is None or len(found) <= limit,
    )


def sample_text(sample: Preview) -> str:
    """One indented line for each of the first rows, to end a message with."""

    def cell(column: str, value: str | None) -> str:
        text = visible(value)
        cut = len(text) > _SAMPLE_CHARACTERS
        return f"{column}={text[:_SAMPLE_CHARACTERS]}{'…' if cut else ''}"

    rows = sample.rows[:_SAMPLE_ROWS]
    lines = (listed(map(cell, sample.columns, row), _SAMPLE_COLUMNS) for row in rows)
    return "\n".join(f"  {line}" for line in lines)
