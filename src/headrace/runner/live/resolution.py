"""Which of the lake's tables a name in a statement means."""

import re
from collections.abc import Iterator

from headrace.core.names import (
    RESERVED_NAMESPACES,
    TableName,
    fold,
)
from headrace.core.statements import (
    Name,
    mentions,
)
from headrace.engine.databases import MAIN
from headrace.runner.live.queries import SessionNames
from headrace.runner.live.tables import LiveTables

_NAME_AS_STRING = re.compile(r"\(\s*'([\w.\"]+)'")


class NameResolver:
    def __init__(self, tables: LiveTables, namespace: str) -> None:
        self._tables = tables
        #: Where bare names are looked up.
        self.namespace = namespace
        self.session_names = SessionNames()

    def table(self, parts: Name, is_new: bool = False) -> TableName | None:
        """The lake's table that a name would mean. None if it is the session's own."""
        first = fold(parts[0])
        if len(parts) == 1:
            is_temporary = first in self.session_names.tables and not is_new
            return None if is_temporary else TableName(self.namespace, parts[0])
        if first == MAIN and len(parts) == 3:
            return TableName(*parts[1:])
        if len(parts) > 2 or first in self.session_names.databases or first in RESERVED_NAMESPACES:
            return None
        return TableName(*parts)

    def mentioned(self, sql: str) -> Iterator[TableName]:
        """Every table that the SQL may read, and perhaps some that only share a column's name."""
        for text in (sql, *_NAME_AS_STRING.findall(sql)):
            for parts in dict.fromkeys(mention.parts for mention in mentions(text)):
                if (name := self.table(parts)) and self._tables.has(name):
                    yield name

    def in_schema(self, schema: str) -> list[TableName]:
        return [n for n in self._tables.listing() if fold(n.namespace) == fold(schema)]

    def is_attached(self, parts: Name) -> bool:
        return bool(parts[1:]) and fold(parts[0]) in self.session_names.databases
