"""SELECTs as text, with their columns."""

from typing import NamedTuple

from headrace.core.names import quote
from headrace.pipeline.schema import Columns


class Rows(NamedTuple):
    """A SELECT and its columns."""

    sql: str
    columns: Columns


def subquery(sql: str) -> str:
    """SQL in parentheses, safe if it ends in a line comment."""
    return f"({sql}\n)"


def selected(select: str | None, sql: str) -> str:
    """Apply a select list to a query."""
    return sql if select in (None, "*") else f"SELECT {select} FROM {subquery(sql)}"


def no_rows(columns: Columns) -> str:
    """A SELECT of these columns that has no rows."""
    nulls = (f"NULL::{column.type} AS {quote(column.name)}" for column in columns)
    return f"SELECT {', '.join(nulls)} WHERE false"
