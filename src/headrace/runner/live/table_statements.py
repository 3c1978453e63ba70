"""Statements that create, change, rename or drop the lake's tables, views and schemas."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from headrace.core.errors import DataError, Place
from headrace.core.names import (
    TableName,
    checked_namespace,
)
from headrace.core.secrets.masking import without_values
from headrace.core.sql_text import SqlText, masked
from headrace.core.statements import (
    Effect,
    Statement,
)
from headrace.engine.databases import MAIN
from headrace.engine.rows import subquery
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.code import SqlCode
from headrace.runner.live.catalog import InformationSchema
from headrace.runner.live.queries import needs_session
from headrace.runner.live.resolution import NameResolver
from headrace.runner.live.tables import LiveTables
from headrace.write.schemas import new_schema

#: The column names and the rows that a statement gives.
Fetched = tuple[Sequence[str], Sequence[Sequence[Any]]]
NO_ROWS: Fetched = (), ()
_VIEW_BODY = re.compile(r"\s*(?P<columns>\([^()]*\))?\s*as\b", re.IGNORECASE)


class TableStatements(Struct, frozen=True):
    session: Session
    tables: LiveTables
    resolver: NameResolver
    catalog: InformationSchema
    #: Gives a statement to DuckDB, with all that it reads mounted.
    run: Callable[[str], Fetched]
    compile: Callable[[SqlText], SqlCode]

    def write(self, statement: Statement, name: TableName) -> Fetched:
        tables, effect = self.tables, statement.effect
        if effect is Effect.CREATE:
            return self._create(statement, name)
        if not tables.has(name):
            if statement.is_lenient:
                return NO_ROWS
            raise DataError(f"There is no table {name}.")
        if effect in (Effect.INSERT, Effect.CHANGE):
            tables.load(name)
            tables.note_change(name, only_inserts=effect is Effect.INSERT)
            return self.run(statement.sql)
        if effect is Effect.RENAME:
            new = TableName.parse(statement.new_name, name.namespace)
            if tables.has(new):
                raise DataError(f"{name} cannot be renamed: {new} exists already.")
            tables.save([name])
            tables.put(new, tables.version(name))
        tables.put(name, None)
        return NO_ROWS

    def _create(self, statement: Statement, name: TableName) -> Fetched:
        tables, sql = self.tables, statement.sql
        name = TableName.parse(name.name, name.namespace)
        if tables.has(name) and not statement.replaces:
            if statement.is_lenient:
                return NO_ROWS
            raise DataError(f"{name} exists already. Write CREATE OR REPLACE, or IF NOT EXISTS.")
        rest = sql[statement.rest :]
        if statement.kind == "view":
            if not (head := _VIEW_BODY.match(masked(rest))):
                raise DataError(f"The view {name} needs AS and a query.")
            query = rest[head.end() :]
            if head["columns"]:
                query = f"FROM {subquery(query)} AS v{rest[slice(*head.span('columns'))]}"
            if view := self._view(query):
                tables.put(name, view)
                return NO_ROWS
            rest = f" AS {query}"
        with tables.creating(name, is_read=name in self.resolver.mentioned(rest)):
            return self.run(f"CREATE OR REPLACE TABLE {MAIN}.{name.sql} {rest}")

    def _view(self, sql: str) -> TableVersion | None:
        """None if only this session could read it, or if it holds a secret."""
        query = self.compile(SqlText(sql, Place(""))).compiled
        if needs_session(query) or query.files or without_values(sql) != sql:
            return None
        if any(not (table.is_function or self.tables.has(table)) for table in query.reads):
            return None  # It reads a source or an ephemeral model.
        self.tables.provide(query.reads)
        columns = self.session.describe(self.session.open(query)).columns
        return TableVersion(new_schema(columns), view=query, is_concealed=True)

    def write_schema(self, statement: Statement) -> None:
        schema = statement.target[-1]
        if self.resolver.is_attached(statement.target):
            self.run(statement.sql)
        elif statement.effect is Effect.CREATE:
            self.session.ensure_schema(MAIN, checked_namespace(schema))
            self.catalog.schemas.add(schema)
        elif statement.effect is Effect.DROP:
            if (held := self.resolver.in_schema(schema)) and not statement.cascades:
                raise DataError(f"The schema {schema} holds tables. Add CASCADE to drop them.")
            for name in held:
                self.tables.put(name, None)
        else:
            raise DataError("Headrace cannot rename a schema. Create its tables in the new one.")
