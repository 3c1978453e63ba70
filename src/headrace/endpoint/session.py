"""One client's transaction, prepared statements and cursors, and the commands that change them."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from enum import Enum
from functools import partial

from headrace.core.names import fold, literal, quote
from headrace.endpoint import dialect
from headrace.endpoint.catalog import SCHEMA, PgCatalog
from headrace.endpoint.comparisons import with_exact_numbers
from headrace.endpoint.errors import SqlError, State
from headrace.endpoint.parameters import untyped_text, without_zone
from headrace.endpoint.portals import FetchPortal, Portal, PreparedStatement, QueryPortal
from headrace.endpoint.settings import Settings
from headrace.engine.errors import QueryError
from headrace.query.guard import GuardedSession

_MOST_STATEMENTS = 2000
_MOST_PREPARED_TEXT = 64 * 2**20
_MOST_PORTALS = 100
_NAME = r'("(?:[^"]|"")+"|\w++)'
_ARGUMENT = r"\s*+('(?:[^']|'')*+'|\$\d{1,5}|true|false)\s*+"
_SET_CONFIG = (
    rf"SELECT\s++(?:pg_catalog\.)?set_config\s*+\({_ARGUMENT},{_ARGUMENT},{_ARGUMENT}\)"
    rf"(?:\s*+AS\s++{_NAME})?"
)
_WRITES = (
    "INSERT|UPDATE|DELETE|MERGE|TRUNCATE|CREATE|ALTER|DROP|COMMENT|GRANT|REVOKE|VACUUM|ANALYZE"
)
_SHOW_TABLES = "SELECT table_schema, table_name FROM information_schema.tables ORDER BY ALL"


class Status(Enum):
    IDLE = b"I"
    IN_TRANSACTION = b"T"
    FAILED = b"E"


class ClientSession:
    def __init__(self, guarded: GuardedSession, ref: str, options: dict[str, str]) -> None:
        config = guarded.config
        self.settings = Settings(options, config.timezone, config.namespace)
        self.status = Status.IDLE
        self.statements: dict[str, PreparedStatement] = {}
        self._guarded, self._ref, self._user = guarded, ref, options.get("user", "")
        self._is_jdbc = options.keys() >= {
            "DateStyle",
            "TimeZone",
        }  # libpq spells them in lower case.
        self._portals: dict[str, Portal] = {}
        self._catalog: PgCatalog | None = None
        #: Whether the transaction has read, and so must stay on its commit.
        self._is_pinned = False

    def limited(self) -> AbstractContextManager[None]:
        return self._guarded.limited(self.settings.timeout)

    def prepare(self, name: str, statement: PreparedStatement) -> None:
        _check_room(self.statements, name, _MOST_STATEMENTS, "prepared statement")
        if name and sum(len(each.sql) for each in self.statements.values()) > _MOST_PREPARED_TEXT:
            raise SqlError(State.TOO_LARGE, "The prepared statements are too long. Close some.")
        statement.oids = dialect.parameter_types(statement.sql, statement.oids)
        self.statements[name] = statement

    def statement(self, name: str) -> PreparedStatement:
        if name not in self.statements:
            raise SqlError(State.NO_STATEMENT, f'There is no prepared statement "{name}".')
        return self.statements[name]

    def bind(self, name: str, statement: PreparedStatement, values: Sequence[object]) -> Portal:
        _check_room(self._portals, name, _MOST_PORTALS, "cursor")
        self.close_portal(name)
        self._portals[name] = portal = self.plan(statement, values)
        return portal

    def portal(self, name: str) -> Portal:
        if name not in self._portals:
            raise SqlError(State.NO_CURSOR, f'There is no cursor "{name}".')
        return self._portals[name]

    def close_portal(self, name: str) -> None:
        if portal := self._portals.pop(name, None):
            portal.close()

    def close(self) -> None:
        """Close all portals."""
        for name in list(self._portals):
            self.close_portal(name)

    def fail(self) -> None:
        if self.status is Status.IN_TRANSACTION:
            self.status = Status.FAILED

    def end_batch(self) -> None:
        if self.status is Status.IDLE:
            self.close()
            self.settings.end_transaction(keeps=True)

    def plan(self, statement: PreparedStatement, values: Sequence[object]) -> Portal:
        """What a statement will do. Nothing changes until the portal runs."""

        def matches(pattern: str) -> re.Match[str] | None:
            return re.fullmatch(pattern, statement.sql, re.IGNORECASE | re.DOTALL)

        if matches(r"(ROLLBACK|ABORT)(\s++(WORK|TRANSACTION))?\s++TO\b.*"):
            return Portal(partial(self._savepoint, "ROLLBACK"))
        if found := matches(
            r"(?:(COMMIT|END)|ROLLBACK|ABORT)(?:\s++\w++)??(?:\s++AND\s++(?:(CHAIN)|NO\s++CHAIN))?"
        ):
            return Portal(partial(self._end, bool(found[1]), bool(found[2])))
        if self.status is Status.FAILED:
            raise SqlError(State.FAILED_TRANSACTION, "The transaction has failed. Send ROLLBACK.")
        if not statement.sql:
            return Portal()
        if matches(r"(BEGIN|START\s++TRANSACTION)\b.*"):
            return Portal(self._begin)
        if found := matches(r"(SAVEPOINT|RELEASE)\s.+"):
            return Portal(partial(self._savepoint, found[1].upper()))
        if matches(r"SET\s++(SESSION\s++CHARACTERISTICS\s++AS\s++)?TRANSACTION\s.+"):
            return _command("SET")  # Reading one commit meets every level of isolation.
        if found := matches(
            r"SET\s++(?:SESSION\s++|(LOCAL)\s++)?(?:TIME\s++ZONE|\"?([\w.]+)\"?(?:\s*+=|\s++TO\b))\s*+(.+)"
        ):
            value = None if fold(found[3]) == "default" else dialect.unquoted(found[3])
            return _command("SET", self.settings.set, found[2] or "timezone", value, bool(found[1]))
        if found := matches(_SET_CONFIG):
            name, value, is_local = (dialect.text_of(found[n], values) for n in (1, 2, 3))
            portal = self._query(
                statement, f"SELECT {literal(value)} AS {found[4] or 'set_config'}", ()
            )
            portal.action = partial(self.settings.set, name, value, fold(is_local) in ("t", "true"))
            return portal
        if matches(r"RESET\s++ALL"):
            return _command("RESET", self.settings.reset)
        if found := matches(r"RESET\s++(\w+)"):
            return _command("RESET", self.settings.set, found[1], None)
        if matches(r"DISCARD\s++ALL"):
            return _command("DISCARD ALL", self._discard)
        if matches(r"DEALLOCATE\s++(PREPARE\s++)?ALL"):
            return _command("DEALLOCATE ALL", self.statements.clear)
        if found := matches(rf"DEALLOCATE\s++(?:PREPARE\s++)?{_NAME}"):
            return _command("DEALLOCATE", self.statements.pop, _name(found[1]), None)
        if found := matches(
            rf"DECLARE\s++{_NAME}[\sA-Z]{{0,80}}?\sCURSOR\s[\sA-Z]{{0,80}}?\bFOR\b\s*(.+)"
        ):
            query = PreparedStatement(found[2], statement.oids)
            return _command("DECLARE CURSOR", self._declare, _name(found[1]), query, values)
        if found := matches(
            r"(FETCH|MOVE)\s++(?:FORWARD\s++|NEXT\s++)?(?:(\d{1,18}|ALL)\s++)?(?:(?:FROM|IN)\s++)?"
            + _NAME
        ):
            return self._fetch(fold(found[1]), fold(found[2] or "1"), _name(found[3]))
        if matches(r"CLOSE\s++ALL"):
            return _command("CLOSE CURSOR ALL", self.close)
        if found := matches(rf"CLOSE\s++{_NAME}"):
            return _command("CLOSE CURSOR", self.close_portal, _name(found[1]))
        if matches(r"UNLISTEN\s.+"):
            return _command("UNLISTEN")
        if found := matches(r"SHOW\s++([\w\s]+)"):
            return self._query(statement, self._show(" ".join(fold(found[1]).split())), ())
        if matches(rf"({_WRITES})\b.*"):
            raise SqlError(
                State.READ_ONLY, "This server is read-only. Write with `headrace build`."
            )
        return self._query(statement, statement.sql, values)

    def _query(
        self, statement: PreparedStatement, sql: str, values: Sequence[object]
    ) -> QueryPortal:
        is_reading = any(isinstance(each, QueryPortal) for each in self._portals.values())
        if not (self._is_pinned or is_reading):
            self._guarded.refresh()
        self._is_pinned = self.status is Status.IN_TRANSACTION
        session = self._guarded.connection
        if not self._catalog or self._catalog.session is not session:
            self._catalog = PgCatalog(session, self._ref, self._user, self.settings)
        known, path = session.names.snapshot.namespaces, self.settings.search_path
        namespace = next((known[fold(n)] for n in path if fold(n) in known), None)
        namespace = namespace or self._guarded.config.namespace
        if self._is_jdbc:
            values = list(map(without_zone, values, statement.oids))
        set_path = f"SET search_path = {literal(f'memory.{quote(namespace)},memory.{SCHEMA}')}"
        catalog = self._catalog

        def portal(sql: str) -> QueryPortal:
            sql, bound = dialect.with_parameters(sql, statement.oids, values)
            sql = dialect.translated(sql, self._ref)
            catalog.provide(sql)
            sql = session.checked(sql, namespace, catalog.has)
            return QueryPortal(session, statement, sql, bound, set_path)

        def binds(sql: str) -> bool:
            with suppress(QueryError):
                return bool(portal(sql))
            return False

        texts = list(map(untyped_text, values, statement.oids))
        return portal(with_exact_numbers(sql, texts, binds))

    def _show(self, name: str) -> str:
        if name == "all":
            return "SELECT name, setting FROM pg_settings"
        if name in ("tables", "all tables"):
            return _SHOW_TABLES
        spelled = {"time zone": "timezone", "transaction isolation level": "transaction_isolation"}
        name = spelled.get(name, name)
        return f"SELECT {literal(self.settings.get(name))} AS {quote(name)}"

    def _begin(self) -> str:
        self.status = Status.IN_TRANSACTION
        return "BEGIN"

    def _end(self, commits: bool, chains: bool) -> str:
        tag = "COMMIT" if commits and self.status is not Status.FAILED else "ROLLBACK"
        self.status, self._is_pinned = Status.IN_TRANSACTION if chains else Status.IDLE, False
        self.close()
        self.settings.end_transaction(keeps=tag == "COMMIT")
        return tag

    def _savepoint(self, tag: str) -> str:
        """As nothing is written, there is nothing to undo but a failure."""
        self._check_in_transaction("A savepoint")
        self.status = Status.IN_TRANSACTION
        return tag

    def _declare(self, name: str, query: PreparedStatement, values: Sequence[object]) -> None:
        self._check_in_transaction("A cursor")
        _check_room(self._portals, name, _MOST_PORTALS, "cursor")
        self._portals[name] = self._query(query, query.sql, values)

    def _fetch(self, verb: str, count: str, name: str) -> Portal:
        if not isinstance(cursor := self.portal(name), QueryPortal):
            raise SqlError(State.NO_CURSOR, f'"{name}" has no rows to fetch.')
        return FetchPortal(cursor, None if count == "all" else int(count), verb == "move")

    def _discard(self) -> None:
        self.close()
        self.statements.clear()
        self.settings.reset()

    def _check_in_transaction(self, subject: str) -> None:
        if self.status is Status.IDLE:
            raise SqlError(State.NO_TRANSACTION, f"{subject} needs a transaction. Send BEGIN.")


def _command(tag: str, action: Callable[..., object] = str, *arguments: object) -> Portal:
    def run() -> str:
        action(*arguments)
        return tag

    return Portal(run)


def _name(written: str) -> str:
    return dialect.unquoted(written) if written.startswith('"') else fold(written)


def _check_room(
    held: "dict[str, PreparedStatement] | dict[str, Portal]", name: str, most: int, noun: str
) -> None:
    """The one with no name is replaced by the next, so there is always room for it."""
    if name and name in held:
        raise SqlError(State.DUPLICATE, f'There is a {noun} "{name}" already.')
    if name and len(held) >= most:
        raise SqlError(State.TOO_LARGE, f"A connection can have {most:,} {noun}s. Close some.")
