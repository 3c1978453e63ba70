"""`__cte("model", "name")`, by which a test reads one CTE of a model."""

import re

from headrace.compiler.ctes import Ctes
from headrace.core.errors import Place, ProjectError, did_you_mean
from headrace.core.names import TableName, fold
from headrace.core.sql_text import SqlText, masked
from headrace.pipeline.code import SqlCode
from headrace.pipeline.nodes import Node

_CALL = re.compile(r"""\b__cte\s*\((?:\s*("+|'+)\s*,\s*("+|'+)\s*\))?""")

#: For each table that stands for a CTE: the model's name, the CTE's, and the place of the call.
CteReads = dict[TableName, tuple[str, str, Place]]


def with_cte_tables(sql: SqlText, namespace: str) -> tuple[SqlText, CteReads]:
    """The test with a table of `namespace` in place of each call."""
    edits, reads = [], CteReads()
    for call in _CALL.finditer(masked(sql.text)):
        place = sql.place(call.start())
        if not call[1]:
            raise ProjectError('Write two quoted names: __cte("model", "cte").', place=place)
        model, cte = (sql.text[call.start(i) + 1 : call.end(i) - 1] for i in (1, 2))
        reads[table := TableName(namespace, f"{model} {cte}")] = model, cte, place
        edits.append((*call.span(), table.sql))
    return sql.edited(edits), reads


def cte_query(model: Node, name: str) -> SqlCode:
    """A query for a CTE in the model's leading WITH."""
    ctes = Ctes(model.code.text) if isinstance(model.code, SqlCode) else None
    for cte in ctes.all if ctes else ():
        if ctes and fold(cte.name) == fold(name):
            return SqlCode(ctes.query(cte))
    hint = did_you_mean(name, (cte.name for cte in ctes.all)) if ctes else ""
    raise ProjectError(f'{model.name} has no CTE "{name}" in a WITH at its start.{hint}')
