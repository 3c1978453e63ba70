"""Matching rows by a key, in which NULL is a value like any other."""

from collections.abc import Sequence

from headrace.core.errors import DataError, counted, listed
from headrace.core.names import fold, literal, quote
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.previews import preview, sample_text
from headrace.engine.rows import Rows, subquery
from headrace.pipeline.schema import Column, Columns, by_name, no_such_column
from headrace.write.change import OLD


def named_columns(
    subject: object, columns: Columns, names: Sequence[str], option: str
) -> list[Column]:
    """The columns that an option names. Raises if one does not exist."""
    found = by_name(columns)
    if missing := next((name for name in names if fold(name) not in found), None):
        raise DataError(f"{option}: {no_such_column(subject, missing, columns)}")
    return [found[fold(name)] for name in names]


def column_list(columns: Sequence[Column]) -> str:
    return ", ".join(quote(column.name) for column in columns)


def same_key(key: Sequence[Column], left: str, right: str) -> str:
    """A join condition between two aliases."""
    pairs = (f"{left}.{quote(c.name)} IS NOT DISTINCT FROM {right}.{quote(c.name)}" for c in key)
    return " AND ".join(pairs)


def has_key_in(connection: Connection, key: Sequence[Column], rows: str) -> str:
    """A predicate for the table's rows whose key is among those of a SELECT.

    The range of the first column comes with it, so that files beyond that range are not read.
    """
    match = f"EXISTS (FROM {subquery(rows)} new WHERE {same_key(key, OLD, 'new')})"
    first = key[0]
    if types.parse(first.type).children or first.type in (types.NULL, "INTERVAL"):
        return match
    within, has_null = value_range(connection, first, rows)
    return f"{OLD}.{within} AND {match}" if within and not has_null else match


def value_range(connection: Connection, column: Column, rows: str) -> tuple[str | None, bool]:
    """A BETWEEN that spans a column's values in a SELECT, if any, and whether it has NULL."""
    value = quote(column.name)
    [(low, high, has_null)] = connection.execute(
        f"SELECT min({value})::VARCHAR, max({value})::VARCHAR, bool_or({value} IS NULL) "
        f"FROM {subquery(rows)}"
    )
    if low is None:
        return None, bool(has_null)
    low, high = (f"{literal(bound)}::{column.type}" for bound in (low, high))
    return f"{value} BETWEEN {low} AND {high}", has_null


def refuse_repeats(connection: Connection, rows: Rows, key: Sequence[Column]) -> None:
    """Raise if a key occurs twice."""
    repeats = (
        f"SELECT {column_list(key)}, count(*) AS occurrences FROM {subquery(rows.sql)} "
        f"GROUP BY {column_list(key)} HAVING count(*) > 1"
    )
    if count := connection.count(repeats):
        sample = sample_text(preview(connection, connection.describe(repeats)))
        raise DataError(
            f"The new rows repeat {counted(count, 'value')} of the key "
            f"({listed(column.name for column in key)}). Keep one row for each.\n{sample}"
        )
