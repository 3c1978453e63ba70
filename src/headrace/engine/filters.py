"""Checking a filter that the user wrote."""

from headrace.core.errors import DataError
from headrace.engine.connection import Connection
from headrace.engine.rows import subquery


def check_predicate(connection: Connection, table: str, predicate: str) -> None:
    """Raise unless it is a condition on one row of `table`, which is SQL that can follow FROM."""
    condition = subquery(predicate)
    sql = f"SELECT {condition} FROM {table} WHERE {condition} IS NULL"
    found = [column.type for column in connection.describe(sql).columns]
    if found != ["BOOLEAN"]:
        raise DataError(
            f"A filter must be one predicate, such as `amount > 0`, but this one is {found[0]}."
        )
