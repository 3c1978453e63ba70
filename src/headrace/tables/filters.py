"""Predicates that users write to pick rows."""

from headrace.engine.connection import Connection, no_rows, subquery
from headrace.graph.errors import DataError
from headrace.graph.schema import Columns


def check_predicate(
    connection: Connection, columns: Columns, predicate: str, alias: str = ""
) -> None:
    """Raise unless it is a condition on one row of these columns."""
    condition = subquery(predicate)
    sql = f"SELECT {condition} FROM ({no_rows(columns)}) {alias} WHERE {condition} IS NULL"
    found = [column.type for column in connection.describe(sql).columns]
    if found != ["BOOLEAN"]:
        raise DataError(
            f"A filter must be one predicate, such as `amount > 0`, but this one is {found[0]}."
        )
