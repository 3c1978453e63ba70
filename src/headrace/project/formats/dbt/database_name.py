"""dbt's names start with the target's database. The lake is that database, and has no name."""

import re

from headrace.core.names import fold
from headrace.core.sql_text import spliced
from headrace.core.statements import mentions

_BEFORE_SCHEMA = re.compile(r"\bschema\s+(?:if\s+(?:not\s+)?exists\s+)?\Z", re.IGNORECASE)


def without_database(sql: str, database: str) -> str:
    """`shop.main.orders` as `main.orders`, and `SCHEMA shop.main` as `SCHEMA main`."""
    name = fold(database)
    if name not in sql.lower():
        return sql
    cuts = [
        (start, second, "\n" * sql.count("\n", start, second))
        for parts, start, _, second in mentions(sql)
        if parts[0] == name
        and (parts[2:] or (parts[1:] and _BEFORE_SCHEMA.search(sql, max(start - 80, 0), start)))
    ]
    return spliced(sql, cuts)
