"""The session for statements that write, whichever project format they come from."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from headrace.core.errors import DataError, Place
from headrace.core.names import (
    TableName,
    fold,
    quote,
)
from headrace.core.secrets.digests import keyed_digest
from headrace.core.sql_text import SqlText, spliced
from headrace.core.statements import (
    Effect,
    Statement,
    anchored,
    ignored,
    mentions,
    statements,
)
from headrace.engine.databases import MAIN
from headrace.engine.session import Session
from headrace.pipeline.code import SqlCode
from headrace.pipeline.env_vars import filled
from headrace.project.settings.duckdb_options import REFUSED
from headrace.runner.live.catalog import COPIES, InformationSchema
from headrace.runner.live.queries import compiled, is_repeatable
from headrace.runner.live.resolution import NameResolver
from headrace.runner.live.table_statements import NO_ROWS, Fetched, TableStatements
from headrace.runner.live.tables import LiveTables

#: Runs a statement on DuckDB's cursor, and takes its result.
_Send = Callable[[Any, str], None]
_OUTSIDE = (Effect.ATTACH, Effect.EXPORT, Effect.OTHER)
#: By the last word that names an unsupported statement.
_INSTEAD = {
    **dict.fromkeys(("use", "schema", "search_path"), "Name the schema with each table."),
    "exists": "A sequence lasts only for the run. Number rows on from max(id), or use uuid().",
    "drop": "Drop one at a time.",
}
_SHOW_TABLES = re.compile(r"show\s+tables\b|pragma\s+show_tables\b", re.IGNORECASE)


class StatementSession:
    """Implements `pipeline.deferred.Database`. One thread uses it, as temporary tables are its."""

    def __init__(
        self,
        session: Session,
        tables: LiveTables,
        namespace: str,
        database: str,
        notify: Callable[[str], None],
        is_dry_run: bool,
        redirected: Callable[[str], str],
    ) -> None:
        self._session, self._tables = session, tables
        self._notify, self._is_dry_run, self._redirected = notify, is_dry_run, redirected
        self._ignored: set[str] = set()
        self.catalog = InformationSchema(session, tables, database)
        self._resolver = resolver = NameResolver(tables, namespace)
        self.names = resolver.session_names
        self._writes = TableStatements(
            session, tables, resolver, self.catalog, self._run, self.compile
        )
        #: The tables and views that the run is to build.
        self.planned: set[TableName] = set()
        #: The id of the node or check that is running.
        self.step: str | None = None
        #: The step that made each temporary object, by its kind and name.
        self._makers: dict[tuple[str, str], str | None] = {}
        #: A digest of the statements so far that may change what queries give.
        self.settings: str | None = None
        #: Whether all statements so far would do the same again on the same commit.
        self.is_repeatable = True
        self._send: _Send | None = None

    def execute(self, sql: str, send: _Send | None = None) -> Fetched:
        """With `send`, that runs the last statement, and there is no answer."""
        answer = NO_ROWS
        script = list(statements(self._redirected(filled(SqlText(sql, Place("")))[0].text)))
        for statement in script:
            self._send = send if statement is script[-1] else None
            self.is_repeatable &= statement.effect not in _OUTSIDE and is_repeatable(statement.sql)
            answer = self._perform(statement)
        return answer

    @contextmanager
    def within(self, namespace: str) -> Iterator[None]:
        """Look bare names up in another namespace for a while."""
        before, self._resolver.namespace = self._resolver.namespace, namespace
        try:
            yield
        finally:
            self._resolver.namespace = before

    def read_into(self, work_table: str, relation: str) -> None:
        self._send = None
        self._run(f"CREATE TABLE {work_table} AS FROM {relation}")

    def relations(self, schema: str) -> dict[str, Literal["table", "view"]]:
        return {
            name.name: "view" if self._tables.is_view(name) else "table"
            for name in self._resolver.in_schema(schema)
        }

    def columns(self, relation: str) -> Sequence[tuple[str, str]]:
        first = next(mentions(relation := self._redirected(relation)), None)
        is_name = first and relation.strip() == relation[first.start : first.end]
        if first and is_name and (name := self._resolver.table(first.parts)):
            return self._tables.columns(name) if self._tables.has(name) else ()
        return [(row[0], row[1]) for row in self.execute(f"DESCRIBE FROM {relation}")[1]]

    def _perform(self, statement: Statement) -> Fetched:
        effect, kind = statement.effect, statement.kind
        if effect is Effect.READ:
            return self._run(statement.sql)
        self._session.keep_from_pool()
        if effect is Effect.UNSUPPORTED:
            advice = _INSTEAD.get(kind.split()[-1], "Take it out.")
            raise DataError(f"Headrace does not support this {kind.upper()}. {advice}")
        if effect in (Effect.NOTHING, Effect.IGNORED):
            self._ignore(kind)
        elif kind == "schema":
            self._writes.write_schema(statement)
        elif effect is Effect.DEFINE:
            self._define(statement)
        elif effect is Effect.SET:
            self._set(statement)
        elif effect is Effect.INSTALL:
            self._install(statement.sql)
        elif effect is Effect.ATTACH:
            before = self._databases()
            self._run(anchored(statement.sql, self._session.root))
            self.names.databases |= self._databases() - before
        else:
            return self._write(statement)
        return NO_ROWS

    def _write(self, statement: Statement) -> Fetched:
        """To a table of the lake, a temporary one, or a file or database outside."""
        target, effect = statement.target, statement.effect
        if target and (name := self._resolver.table(target, effect is Effect.CREATE)):
            return self._writes.write(statement, name)
        if effect is Effect.EXPORT or self._resolver.is_attached(target):
            if self._is_dry_run:
                return NO_ROWS
        elif effect in (Effect.DROP, Effect.RENAME):
            self.names.tables.discard(fold(target[-1]))
            self.names.tables.update(filter(None, [fold(statement.new_name)]))
        return self._run(anchored(statement.sql, self._session.root))

    def _install(self, sql: str) -> None:
        installed = "SELECT extension_name FROM duckdb_extensions() WHERE installed"
        named = set(re.findall(r"\w+", sql.lower()))
        if named.isdisjoint(name for (name,) in self._session.execute(installed)):
            self._run(sql)

    def _define(self, statement: Statement) -> None:
        kind, name = statement.kind, fold(statement.target[-1])
        is_table, hidden = kind in ("table", "view"), TableName("main", name)
        if is_table and (self._tables.has(hidden) or hidden in self.planned):
            raise DataError(f"The temporary {kind} {name} would hide {hidden}. Rename it.")
        if statement.is_temporary:
            # Each node's hooks are written as if they had a connection of their own.
            if self._makers.setdefault((kind, name), self.step) != self.step:
                self._session.execute(f"DROP {kind} IF EXISTS temp.{quote(name)}")
            self._makers[kind, name] = self.step
        elif statement.target[1:] and (own := self._resolver.table(statement.target)):
            self._session.ensure_schema(MAIN, own.namespace)
        self._run(statement.sql)
        (self.names.tables if is_table else self.names.others).add(name)

    def _set(self, statement: Statement) -> None:
        name = fold("".join(statement.target))
        if name != "timezone" and (advice := REFUSED.get(name)):
            raise DataError(f"A statement cannot set {name}. {advice}")
        self._run(statement.sql)
        self._session.has_other_functions |= statement.kind == "load"
        self.settings = keyed_digest(self.settings, statement.sql)

    def compile(self, text: SqlText) -> SqlCode:
        """A model's or a view's query, which may use all that statements have made."""
        text = text.edited(list(self.catalog.edits(text.text, self.names.databases)))
        return compiled(self._session, text, self._resolver.namespace, self.names)

    def _run(self, sql: str) -> Fetched:
        for name in self._resolver.mentioned(sql):
            self._tables.mount(name)
            self.is_repeatable &= self._tables.is_fingerprinted(name)
        sql = spliced(sql, self.catalog.edits(sql, self.names.databases))
        if lists := _SHOW_TABLES.match(sql):
            self.catalog.refresh()
        with (
            self._session.using(COPIES if lists else MAIN, self._resolver.namespace),
            self._session.cursor(sql) as cursor,
        ):
            if self._send:
                self._send(cursor, sql)
                return NO_ROWS
            cursor.execute(sql)
            return [column[0] for column in cursor.description or ()], cursor.fetchall()

    def _databases(self) -> set[str]:
        listing = self._session.execute("SELECT database_name FROM duckdb_databases()")
        return {fold(name) for (name,) in listing}

    def _ignore(self, kind: str) -> None:
        if kind and kind not in self._ignored:
            self._ignored.add(kind)
            self._notify(ignored(kind))
