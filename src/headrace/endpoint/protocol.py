"""The simple and the extended query protocol, for a client that has logged in."""

import struct
from collections.abc import Callable, Sequence

from headrace.core.errors import HeadraceError
from headrace.endpoint.dialect import split_statements
from headrace.endpoint.errors import SqlError, State, as_sql_error
from headrace.endpoint.parameters import decoded
from headrace.endpoint.portals import Portal, PreparedStatement
from headrace.endpoint.session import ClientSession
from headrace.endpoint.types import TEXT
from headrace.endpoint.wire import Body, Wire, counted_list, int32

_QUERY, _SYNC, _TERMINATE = b"Q", b"S", b"X"
_STATEMENT = b"S"


class Protocol:
    def __init__(self, wire: Wire, session: ClientSession) -> None:
        self._wire, self._session = wire, session
        self._reported: dict[str, str] = {}
        self._handlers: dict[bytes, Callable[[Body], None]] = {
            _QUERY: self._query,
            _SYNC: lambda _: None,
            b"P": self._parse,
            b"B": self._bind,
            b"D": self._describe,
            b"E": self._execute,
            b"C": self._close,
            b"H": lambda _: wire.flush(),
        }

    def run(self) -> None:
        """Answer messages until the client leaves."""
        self._ready()
        is_skipping = False  # After an error, the rest of a batch is dropped.
        while (message := self._wire.receive())[0] != _TERMINATE:
            kind, body = message
            if kind not in self._handlers:
                raise SqlError(State.PROTOCOL_VIOLATION, f"There is no message of type {kind!r}.")
            if is_skipping and kind != _SYNC:
                continue
            try:
                self._handlers[kind](body)
            except HeadraceError as error:
                self._wire.send_error(as_sql_error(error))
                self._wire.flush()
                self._session.fail()
                is_skipping = True
            if kind in (_QUERY, _SYNC):
                is_skipping = False
                self._ready()

    def _ready(self) -> None:
        self._session.end_batch()
        for name, value in self._session.settings.reported().items():
            if self._reported.get(name) != value:
                self._wire.send(b"S", name, value)
                self._reported[name] = value
        self._wire.send(b"Z", self._session.status.value)
        self._wire.flush()

    def _query(self, body: Body) -> None:
        for sql in split_statements(body.text()) or [""]:
            with self._session.limited():
                portal = self._session.bind("", PreparedStatement(sql), [])
                if portal.fields:
                    self._send_fields(portal)
                self._run(portal, 0)

    def _parse(self, body: Body) -> None:
        name, (sql, *others) = body.text(), split_statements(body.text()) or [""]
        if others:
            raise SqlError(State.SYNTAX, "A prepared statement can hold only one command.")
        self._session.prepare(
            name, PreparedStatement(sql, [body.int32() for _ in range(body.int16())])
        )
        self._wire.send(b"1")

    def _bind(self, body: Body) -> None:
        name, statement = body.text(), self._session.statement(body.text())
        formats = _formats(body)
        given = [body.value() for _ in range(body.int16())]
        if len(given) != len(statement.oids):
            message = f"The statement takes {len(statement.oids)} parameters, not {len(given)}."
            raise SqlError(State.PROTOCOL_VIOLATION, message)
        values = list(map(decoded, given, statement.oids, _for_each(formats, len(given))))
        with self._session.limited():
            portal = self._session.bind(name, statement, values)
        if portal.fields:
            portal.binary = _for_each(_formats(body), len(portal.fields))
        self._wire.send(b"2")

    def _describe(self, body: Body) -> None:
        kind, name = body.take(1), body.text()
        if kind == _STATEMENT:
            statement = self._session.statement(name)
            with self._session.limited():
                portal = self._session.plan(statement, [None] * len(statement.oids))
            self._wire.send(b"t", counted_list(int32(oid or TEXT.oid) for oid in statement.oids))
        else:
            portal = self._session.portal(name)
        self._send_fields(portal)

    def _execute(self, body: Body) -> None:
        with self._session.limited():
            self._run(self._session.portal(body.text()), max(body.int32(), 0))

    def _close(self, body: Body) -> None:
        kind, name = body.take(1), body.text()
        if kind == _STATEMENT:
            self._session.statements.pop(name, None)
        else:
            self._session.close_portal(name)
        self._wire.send(b"3")

    def _send_fields(self, portal: Portal) -> None:
        portal.note_described()
        if not portal.fields:
            self._wire.send(b"n")
            return
        described = (
            name.replace("\0", "").encode()
            + struct.pack("!xihihih", 0, 0, kind.oid, kind.size, kind.modifier, is_binary)
            for (name, kind), is_binary in zip(portal.fields, portal.binary, strict=True)
        )
        self._wire.send(b"T", counted_list(described))

    def _run(self, portal: Portal, most_rows: int) -> None:
        match portal.run(self._wire.write, most_rows):
            case None:
                self._wire.send(b"s")
            case "":
                self._wire.send(b"I")
            case tag:
                self._wire.send(b"C", tag)


def _formats(body: Body) -> list[bool]:
    """Whether each value is in binary."""
    return [bool(body.int16()) for _ in range(body.int16())]


def _for_each(formats: Sequence[bool], count: int) -> list[bool]:
    """No format means text, and a single one holds for all values."""
    if len(formats) <= 1:
        return [any(formats)] * count
    if len(formats) != count:
        raise SqlError(State.PROTOCOL_VIOLATION, f"{len(formats)} formats came for {count} values.")
    return list(formats)
