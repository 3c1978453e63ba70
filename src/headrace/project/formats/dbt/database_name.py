"""dbt's names start with the target's database. The lake is that database, and has no name."""

import re
from functools import cache

from headrace.core.names import quote
from headrace.core.sql_text import masked, spliced


def without_database(sql: str, database: str) -> str:
    """`shop.main.orders` as `main.orders`, and `SCHEMA shop.main` as `SCHEMA main`.

    A name in a string is a value and stays, unless a function takes it for a table.
    """
    if database.lower() not in sql.lower():
        return sql
    code, cuts, position = masked(sql), [], 0
    while match := _prefixes(database).search(sql, position):
        position = match.start() + 1
        if code[match.start()] == sql[match.start()]:  # It starts in no comment or string.
            cuts.append((*match.span("prefix"), "\n" * match["prefix"].count("\n")))
            position = match.end()
    return spliced(sql, cuts)


@cache
def _prefixes(database: str) -> re.Pattern[str]:
    return re.compile(
        rf"""(?<![\w$."])
        (?: (?P<schema>schema\s+(?:if\s+(?:not\s+)?exists\s+)?)
          | (?:pragma_)?(?:table_info|storage_info|show|query_table)\s*\(\s*' )?
        (?P<prefix>(?:{re.escape(quote(database))}|{re.escape(database)})\s*\.\s*)
        (?(schema)|(?=(?:"(?:[^"]|"")*"|[\w$]+)\s*\.))""",
        re.IGNORECASE | re.VERBOSE,
    )
