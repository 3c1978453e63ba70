"""A table's name as users' code gets it, to write into SQL or to compare."""

import re

from headrace.core.names import TableName, fold, quote
from headrace.engine.connection import Connection


def plain_name(connection: Connection, table: TableName) -> str:
    """With quotes only where DuckDB needs them."""
    reserved = connection.execute(
        "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
    )
    return ".".join(
        part
        if re.fullmatch(r"[A-Za-z_]\w*", part) and (fold(part),) not in reserved
        else quote(part)
        for part in (table.namespace, table.name)
    )
