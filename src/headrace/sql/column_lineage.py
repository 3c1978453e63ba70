"""The columns that each column of a query is made from, as SQLGlot reads them.

SQLGlot needs about 20 frames for each bracket, and a library must leave the recursion limit alone.
So a query that is too deep for this process is read in one of its own, which runs this file.
"""

import json
import logging
import os
import subprocess
import sys

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import lineage

_RECURSION_LIMIT = 6000

#: The types of columns, by the quoted names of their namespace, their table and themselves.
Tables = dict[str, dict[str, dict[str, str]]]
#: For each column of a result, the namespace, table and name of those that it is made from.
Origins = dict[str, list[list[str]]]


def column_origins(sql: str, namespace: str, tables: Tables) -> Origins | None:
    """None if SQLGlot cannot read the query."""
    try:
        return _origins(sql, namespace, tables)
    except (SqlglotError, RecursionError) as error:
        is_too_deep = RecursionError in (type(error), type(error.__cause__))
        if not is_too_deep or sys.getrecursionlimit() >= _RECURSION_LIMIT:
            return None
    child = subprocess.run(
        [sys.executable, "-P", __file__],
        input=json.dumps([sql, namespace, tables]).encode(),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
        check=False,
    )
    return None if child.returncode else json.loads(child.stdout)


def _origins(sql: str, namespace: str, tables: Tables) -> Origins:
    logging.getLogger("sqlglot").addHandler(logging.NullHandler())
    trees = lineage(None, sql, tables, dialect="duckdb", db=exp.to_identifier(namespace))
    return {
        name: [
            [table.db or namespace, table.name, exp.to_column(leaf.name, dialect="duckdb").name]
            for leaf in tree.walk()
            if isinstance(table := leaf.expression, exp.Table)
        ]
        for name, tree in trees.items()
    }


if __name__ == "__main__":
    sys.setrecursionlimit(_RECURSION_LIMIT)
    json.dump(column_origins(*json.load(sys.stdin)), sys.stdout)
