"""Reading and writing the messages of PostgreSQL's protocol, version 3.0."""

import socket
import ssl
import struct
import time
from collections.abc import Iterable

from headrace.endpoint.errors import SqlError, State

MOST_MESSAGE_BYTES = 16 * 2**20
#: The same before the client has logged in.
_MOST_LOGIN_BYTES = 10_000
_SECONDS_TO_LOG_IN = 20
_BUFFER_BYTES = 2**16


class Disconnected(Exception):
    """The client has gone, or does not keep up."""


class Body:
    """The fields of a message, read in order."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._data) - self._at:
            raise SqlError(State.PROTOCOL_VIOLATION, "A message ends before its last field.")
        self._at += size
        return self._data[self._at - size : self._at]

    def rest(self) -> bytes:
        return self.take(len(self._data) - self._at)

    def int16(self) -> int:
        return int.from_bytes(self.take(2))

    def int32(self) -> int:
        return int.from_bytes(self.take(4), signed=True)

    def value(self) -> bytes | None:
        return None if (size := self.int32()) == -1 else self.take(size)

    def text(self) -> str:
        data = self.take(self._data.find(0, self._at) - self._at)
        self._at += 1
        try:
            return data.decode()
        except UnicodeDecodeError:
            message = "The text is not UTF-8. Set the client's encoding to UTF8."
            raise SqlError(State.BAD_VALUE, message) from None


class Wire:
    """One client's socket. What is sent is held back until `flush`, or until there is much."""

    def __init__(self, client: socket.socket, seconds_to_send: float) -> None:
        self.socket = client
        self._seconds_to_send = seconds_to_send
        self._pending = bytearray()
        self._login_deadline: float | None = time.monotonic() + _SECONDS_TO_LOG_IN

    def logged_in(self) -> None:
        self._login_deadline = None

    def encrypt(self, context: ssl.SSLContext) -> None:
        """Nothing is read ahead, so bytes sent before the handshake cannot pass as encrypted."""
        self.socket.settimeout(_SECONDS_TO_LOG_IN)
        try:
            self.socket = context.wrap_socket(self.socket, server_side=True)
        except OSError as error:
            raise Disconnected from error

    def receive(self) -> tuple[bytes, Body]:
        return self._read(1), self.receive_body()

    def receive_body(self) -> Body:
        size = int.from_bytes(self._read(4)) - 4
        most = _MOST_LOGIN_BYTES if self._login_deadline else MOST_MESSAGE_BYTES
        if not 0 <= size <= most:
            raise SqlError(State.TOO_LARGE, f"A message may have up to {most:,} bytes.")
        return Body(self._read(size))

    def send(self, kind: bytes, *fields: bytes | str) -> None:
        body = b"".join(map(_encoded, fields))
        self.write(kind + int32(len(body) + 4) + body)

    def send_error(self, error: SqlError, severity: str = "ERROR") -> None:
        fields = {"S": severity, "V": severity, "C": error.state, "M": error, "R": error.routine}
        self.send(b"E", *(f"{code}{value}" for code, value in fields.items() if value), "")

    def write(self, data: bytes | memoryview) -> None:
        self._pending += data
        if len(self._pending) > _BUFFER_BYTES:
            self.flush()

    def flush(self) -> None:
        try:
            self.socket.settimeout(self._seconds_to_send)
            self.socket.sendall(self._pending)
        except OSError as error:
            raise Disconnected from error
        self._pending.clear()

    def _read(self, size: int) -> bytes:
        data, deadline = bytearray(), self._login_deadline
        while len(data) < size:
            try:
                self.socket.settimeout(deadline and max(deadline - time.monotonic(), 0))
                part = self.socket.recv(min(size - len(data), _BUFFER_BYTES))
            except OSError as error:
                raise Disconnected from error
            if not part:
                raise Disconnected
            data += part
        return bytes(data)


def int32(number: int) -> bytes:
    return number.to_bytes(4, signed=True)


def counted_list(items: Iterable[bytes]) -> bytes:
    listed = list(items)
    return struct.pack("!H", len(listed)) + b"".join(listed)


def _encoded(field: bytes | str) -> bytes:
    return field if isinstance(field, bytes) else field.replace("\0", "").encode() + b"\0"
