"""The session for statements that write, whichever project format they come from."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from headrace.core.errors import DataError, Place
from headrace.core.names import (
    RESERVED_NAMESPACES,
    TableName,
    checked_namespace,
    fold,
    quote,
)
from headrace.core.secrets.digests import keyed_digest
from headrace.core.secrets.masking import without_values
from headrace.core.sql_text import SqlText, masked, spliced
from headrace.core.statements import (
    Effect,
    Name,
    Statement,
    anchored,
    ignored,
    mentions,
    statements,
)
from headrace.engine.databases import MAIN
from headrace.engine.rows import subquery
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.code import SqlCode
from headrace.pipeline.env_vars import filled
from headrace.project.settings.duckdb_options import REFUSED
from headrace.runner.live.catalog import COPIES, InformationSchema
from headrace.runner.live.queries import SessionNames, compiled, is_repeatable, needs_session
from headrace.runner.live.tables import LiveTables
from headrace.write.schemas import new_schema

_Answer = tuple[Sequence[str], Sequence[Sequence[Any]]]
_NO_ANSWER: _Answer = (), ()
#: Runs a statement on DuckDB's cursor, and takes its result.
_Send = Callable[[Any, str], None]
_OUTSIDE = (Effect.ATTACH, Effect.EXPORT, Effect.OTHER)
#: By the last word that names an unsupported statement.
_INSTEAD = {
    **dict.fromkeys(("use", "schema", "search_path"), "Name the schema with each table."),
    "exists": "A sequence lasts only for the run. Number rows on from max(id), or use uuid().",
    "drop": "Drop one at a time.",
}
_NAME_AS_STRING = re.compile(r"\(\s*'([\w.\"]+)'")
_VIEW_BODY = re.compile(r"\s*(?P<columns>\([^()]*\))?\s*as\b", re.IGNORECASE)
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
        self._session, self._tables, self._namespace = session, tables, namespace
        self._notify, self._is_dry_run, self._redirected = notify, is_dry_run, redirected
        self._ignored: set[str] = set()
        self.catalog = InformationSchema(session, tables, database)
        self.names = SessionNames()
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

    def execute(self, sql: str, send: _Send | None = None) -> _Answer:
        """With `send`, that runs the last statement, and there is no answer."""
        answer = _NO_ANSWER
        script = list(statements(self._redirected(filled(SqlText(sql, Place("")))[0].text)))
        for statement in script:
            self._send = send if statement is script[-1] else None
            self.is_repeatable &= statement.effect not in _OUTSIDE and is_repeatable(statement.sql)
            answer = self._perform(statement)
        return answer

    @contextmanager
    def within(self, namespace: str) -> Iterator[None]:
        """Look bare names up in another namespace for a while."""
        before, self._namespace = self._namespace, namespace
        try:
            yield
        finally:
            self._namespace = before

    def read_into(self, work_table: str, relation: str) -> None:
        self._send = None
        self._run(f"CREATE TABLE {work_table} AS FROM {relation}")

    def relations(self, schema: str) -> dict[str, Literal["table", "view"]]:
        return {
            name.name: "view" if self._tables.is_view(name) else "table"
            for name in self._in_schema(schema)
        }

    def columns(self, relation: str) -> Sequence[tuple[str, str]]:
        first = next(mentions(relation := self._redirected(relation)), None)
        is_name = first and relation.strip() == relation[first.start : first.end]
        if first and is_name and (name := self._table(first.parts)):
            return self._tables.columns(name) if self._tables.has(name) else ()
        return [(row[0], row[1]) for row in self.execute(f"DESCRIBE FROM {relation}")[1]]

    def _perform(self, statement: Statement) -> _Answer:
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
            self._schema(statement)
        elif effect is Effect.DEFINE:
            self._define(statement)
        elif effect is Effect.SET:
            self._set(statement)
        elif effect is Effect.INSTALL:
            installed = "SELECT extension_name FROM duckdb_extensions() WHERE installed"
            named = set(re.findall(r"\w+", statement.sql.lower()))
            if named.isdisjoint(name for (name,) in self._session.execute(installed)):
                self._run(statement.sql)
        elif effect is Effect.ATTACH:
            before = self._databases()
            self._run(anchored(statement.sql, self._session.root))
            self.names.databases |= self._databases() - before
        elif statement.target and (name := self._table(statement.target, effect is Effect.CREATE)):
            return self._write(statement, name)
        elif not (self._is_dry_run and self._writes_outside(statement)):
            if effect in (Effect.DROP, Effect.RENAME) and not self._writes_outside(statement):
                self.names.tables.discard(fold(statement.target[-1]))
                self.names.tables.update(filter(None, [fold(statement.new_name)]))
            return self._run(anchored(statement.sql, self._session.root))
        return _NO_ANSWER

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
        elif statement.target[1:] and (own := self._table(statement.target)):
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

    def _write(self, statement: Statement, name: TableName) -> _Answer:
        tables, effect = self._tables, statement.effect
        if effect is Effect.CREATE:
            return self._create(statement, name)
        if not tables.has(name):
            if statement.is_lenient:
                return _NO_ANSWER
            raise DataError(f"There is no table {name}.")
        if effect in (Effect.INSERT, Effect.CHANGE):
            tables.load(name)
            tables.note_change(name, only_inserts=effect is Effect.INSERT)
            return self._run(statement.sql)
        if effect is Effect.RENAME:
            new = TableName.parse(statement.new_name, name.namespace)
            if tables.has(new):
                raise DataError(f"{name} cannot be renamed: {new} exists already.")
            tables.save([name])
            tables.put(new, tables.version(name))
        tables.put(name, None)
        return _NO_ANSWER

    def _create(self, statement: Statement, name: TableName) -> _Answer:
        tables, sql = self._tables, statement.sql
        name = TableName.parse(name.name, name.namespace)
        if tables.has(name) and not statement.replaces:
            if statement.is_lenient:
                return _NO_ANSWER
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
                return _NO_ANSWER
            rest = f" AS {query}"
        with tables.creating(name, is_read=name in self._mentioned(rest)):
            return self._run(f"CREATE OR REPLACE TABLE {MAIN}.{name.sql} {rest}")

    def _view(self, sql: str) -> TableVersion | None:
        """None if only this session could read it, or if it holds a secret."""
        query = self.compile(SqlText(sql, Place(""))).compiled
        if needs_session(query) or query.files or without_values(sql) != sql:
            return None
        if any(not (table.is_function or self._tables.has(table)) for table in query.reads):
            return None  # It reads a source or an ephemeral model.
        self._tables.provide(query.reads)
        columns = self._session.describe(self._session.open(query)).columns
        return TableVersion(new_schema(columns), view=query, is_concealed=True)

    def compile(self, text: SqlText) -> SqlCode:
        """A model's or a view's query, which may use all that statements have made."""
        text = text.edited(list(self.catalog.edits(text.text, self.names.databases)))
        return compiled(self._session, text, self._namespace, self.names)

    def _schema(self, statement: Statement) -> None:
        schema = statement.target[-1]
        if fold(statement.target[0]) in self.names.databases and statement.target[1:]:
            self._run(statement.sql)
        elif statement.effect is Effect.CREATE:
            self._session.ensure_schema(MAIN, checked_namespace(schema))
            self.catalog.schemas.add(schema)
        elif statement.effect is Effect.DROP:
            if (held := self._in_schema(schema)) and not statement.cascades:
                raise DataError(f"The schema {schema} holds tables. Add CASCADE to drop them.")
            for name in held:
                self._tables.put(name, None)
        else:
            raise DataError("Headrace cannot rename a schema. Create its tables in the new one.")

    def _run(self, sql: str) -> _Answer:
        for name in self._mentioned(sql):
            self._tables.mount(name)
            self.is_repeatable &= self._tables.is_fingerprinted(name)
        sql = spliced(sql, self.catalog.edits(sql, self.names.databases))
        if lists := _SHOW_TABLES.match(sql):
            self.catalog.refresh()
        with (
            self._session.using(COPIES if lists else MAIN, self._namespace),
            self._session.cursor(sql) as cursor,
        ):
            if self._send:
                self._send(cursor, sql)
                return _NO_ANSWER
            cursor.execute(sql)
            return [column[0] for column in cursor.description or ()], cursor.fetchall()

    def _mentioned(self, sql: str) -> Iterator[TableName]:
        """Every table that the SQL may read, and perhaps some that only share a column's name."""
        for text in (sql, *_NAME_AS_STRING.findall(sql)):
            for parts in dict.fromkeys(mention.parts for mention in mentions(text)):
                if (name := self._table(parts)) and self._tables.has(name):
                    yield name

    def _table(self, parts: Name, is_new: bool = False) -> TableName | None:
        """The lake's table that a name would mean. None if it is the session's own."""
        first = fold(parts[0])
        if len(parts) == 1:
            is_temporary = first in self.names.tables and not is_new
            return None if is_temporary else TableName(self._namespace, parts[0])
        if first == MAIN and len(parts) == 3:
            return TableName(*parts[1:])
        if len(parts) > 2 or first in self.names.databases or first in RESERVED_NAMESPACES:
            return None
        return TableName(*parts)

    def _in_schema(self, schema: str) -> list[TableName]:
        return [n for n in self._tables.listing() if fold(n.namespace) == fold(schema)]

    def _writes_outside(self, statement: Statement) -> bool:
        is_attached = statement.target[1:] and fold(statement.target[0]) in self.names.databases
        return statement.effect is Effect.EXPORT or bool(is_attached)

    def _databases(self) -> set[str]:
        listing = self._session.execute("SELECT database_name FROM duckdb_databases()")
        return {fold(name) for (name,) in listing}

    def _ignore(self, kind: str) -> None:
        if kind and kind not in self._ignored:
            self._ignored.add(kind)
            self._notify(ignored(kind))
