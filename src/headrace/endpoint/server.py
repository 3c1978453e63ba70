"""Accepting SQL clients and logging them in. Each has a thread and a session of its own."""

import secrets
import selectors
import socket
import ssl
import threading
import traceback
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from headrace.core.errors import HeadraceError
from headrace.endpoint.errors import SqlError, State, as_sql_error
from headrace.endpoint.protocol import Protocol
from headrace.endpoint.scram import Password
from headrace.endpoint.session import ClientSession
from headrace.endpoint.wire import Body, Disconnected, Wire, int32
from headrace.query.guard import GuardedSession, open_guarded
from headrace.query.limits import QueryLimits
from headrace.workspace.workspace import Workspace

_CANCEL_REQUEST, _TLS_REQUEST, _GSS_REQUEST = 80877102, 80877103, 80877104
#: Sockets beyond the limit on sessions, for clients that log in or cancel a query.
_SPARE_SOCKETS = 100


def tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    """Without `key`, the certificate's file must hold it too."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise HeadraceError(
            f"Cannot use the certificate {certificate}: {error.strerror}. It and its key must be "
            "PEM files that match, and the key must have no passphrase."
        ) from error
    return context


class SqlServer:
    """It serves from entering to leaving, on threads of its own. With `tls`, it requires TLS."""

    def __init__(
        self,
        workspace: Workspace,
        listener: socket.socket,
        token: str | None,
        limits: QueryLimits,
        connections: int,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._workspace, self._listener, self._limits, self._tls = workspace, listener, limits, tls
        self._password = Password(token) if token else None
        self._connections = connections
        self._seats = threading.Semaphore(connections)
        self._wires: set[Wire] = set()
        #: By the secret with which a client cancels its query.
        self._sessions: dict[bytes, GuardedSession] = {}
        self._stopping, self._stopper = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)

    def __enter__(self) -> None:
        self._acceptor.start()

    def __exit__(self, *_: object) -> None:
        self._stopper.close()
        self._acceptor.join()
        for wire in list(self._wires):
            with suppress(OSError):
                wire.socket.shutdown(socket.SHUT_RDWR)
        for session in list(self._sessions.values()):
            session.cancel()

    def _accept(self) -> None:
        self._listener.setblocking(False)
        with self._listener, self._stopping, selectors.DefaultSelector() as selector:
            for each in (self._listener, self._stopping):
                selector.register(each, selectors.EVENT_READ)
            while all(key.fileobj is self._listener for key, _ in selector.select()):
                with suppress(OSError):  # The client may have gone already.
                    client, _ = self._listener.accept()
                    if len(self._wires) >= self._connections + _SPARE_SOCKETS:
                        client.close()
                        continue
                    client.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                    self._wires.add(wire := Wire(client, self._limits.seconds))
                    threading.Thread(target=self._serve, args=[wire], daemon=True).start()

    def _serve(self, wire: Wire) -> None:
        with suppress(Disconnected):
            try:
                if (options := self._startup(wire)) is not None:
                    self._converse(wire, options)
            except HeadraceError as error:
                wire.send_error(as_sql_error(error), "FATAL")
            except Disconnected:
                raise
            except Exception as error:
                traceback.print_exc()
                message = f"Headrace itself failed ({type(error).__name__}). See its terminal."
                wire.send_error(SqlError(State.INTERNAL, message), "FATAL")
            wire.flush()
        wire.socket.close()
        self._wires.remove(wire)

    def _startup(self, wire: Wire) -> dict[str, str] | None:
        """The client's options, or None if it only came to cancel a query."""
        body = wire.receive_body()
        while (code := body.int32()) in (_TLS_REQUEST, _GSS_REQUEST):
            is_plain = not isinstance(wire.socket, ssl.SSLSocket)
            tls = self._tls if code == _TLS_REQUEST and is_plain else None
            wire.write(b"S" if tls else b"N")
            wire.flush()
            if tls:
                wire.encrypt(tls)
            body = wire.receive_body()
        if code == _CANCEL_REQUEST:
            if session := self._sessions.get(body.rest()):
                session.cancel()
            return None
        if self._tls and not isinstance(wire.socket, ssl.SSLSocket):
            raise SqlError(State.NOT_AUTHORIZED, "This server needs TLS. Set sslmode=require.")
        return _options(wire, code, body)

    def _converse(self, wire: Wire, options: dict[str, str]) -> None:
        if self._password:
            self._password.challenge(wire)
        wire.logged_in()
        wire.send(b"R", int32(0))
        if not self._seats.acquire(blocking=False):
            raise SqlError(
                State.TOO_MANY_CONNECTIONS,
                f"All {self._connections} connections are in use. See `serve --sql-connections`.",
            )
        with ExitStack() as stack:
            stack.callback(self._seats.release)
            ref = options.get("database") or options.get("user", "")
            try:
                guarded = stack.enter_context(open_guarded(self._workspace, ref, self._limits))
            except HeadraceError as error:
                message = f"{error} The database name is a branch, tag or commit, such as main."
                raise SqlError(State.NO_DATABASE, message) from error
            secret = int32(secrets.randbits(31)) + secrets.token_bytes(4)
            self._sessions[secret] = guarded
            stack.callback(self._sessions.pop, secret)
            session = stack.enter_context(closing(ClientSession(guarded, ref, options)))
            wire.send(b"K", secret)
            Protocol(wire, session).run()


def _options(wire: Wire, version: int, body: Body) -> dict[str, str]:
    major, minor = divmod(version, 2**16)
    if major != 3:
        raise SqlError(State.NOT_SUPPORTED, "This server speaks PostgreSQL's protocol 3.0.")
    options = {name: body.text() for name in iter(body.text, "")}
    extensions = [name for name in options if name.startswith("_pq_.")]
    if minor or extensions:
        wire.send(b"v", int32(3 * 2**16), int32(len(extensions)), *extensions)
    return options
