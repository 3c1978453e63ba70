"""Tables of attached databases that SQL names. Each becomes a source that loads itself."""

import re

from msgspec.structs import replace

from headrace.core.errors import Place
from headrace.core.names import TableName, fold
from headrace.core.sql_text import SqlText, masked
from headrace.pipeline.checks import Audit, Check
from headrace.pipeline.code import SqlCode
from headrace.pipeline.nodes import Node
from headrace.project.declarations.sources import declare_source
from headrace.project.read_context import ReadContext
from headrace.project.syntax.options import Options, Reader

_PART = r'(?:\w+|"+)'
_TABLE = re.compile(rf"\b(?:from|join)\s+({_PART})\.(?:({_PART})\.)?({_PART})(?![\w.(])", re.I)


def with_attached_tables(reading: ReadContext, declared: list[Node | Check]) -> list[Node | Check]:
    """The declarations, reading a source in place of each `FROM alias.schema.table`."""
    databases = reading.config.databases
    if not databases.attached:
        return declared
    sources = {each.origin: each for each in declared if isinstance(each, Node) and each.load}
    added: list[Node | Check] = []

    def source_for(database: str, schema: str, table: str, place: Place) -> Node:
        origin = TableName(databases.namespace(database, schema), table)
        if origin not in sources:
            name, entry = f"{origin.namespace}__{table}", Options(place)
            given = {"name": name, "database": database, "schema": schema, "table": table}
            for key, value in given.items():
                entry.put(key, value, place)
            reader = Reader(entry, reading.problems, "An attached table")
            node, *_ = declare_source(reading, reader, reader.take("name", str))
            assert isinstance(node, Node)
            sources[origin] = node
            added.append(node)
        return sources[origin]

    def redirected(sql: SqlText) -> SqlText:
        edits = []
        for match in _TABLE.finditer(masked(sql.text)):
            database, schema, table = (
                sql.text[slice(*match.span(i))].strip('"') for i in (1, 2, 3)
            )
            if fold(database) in databases.attached:
                source = source_for(database, schema or "main", table, sql.place(match.start(1)))
                edits.append((match.start(1), match.end(), source.table.sql))
        return sql.edited(edits)

    rewritten = [
        replace(each, code=SqlCode(redirected(each.code.text)))
        if isinstance(each, Node | Audit) and type(each.code) is SqlCode
        else each
        for each in declared
    ]
    return [*rewritten, *added]
