"""The server's side of SCRAM-SHA-256 (RFC 5802 and 7677), in which no password is sent."""

import hashlib
import hmac
import re
import secrets
from base64 import b64encode

from headrace.endpoint.errors import SqlError, State
from headrace.endpoint.wire import Body, Wire, int32

_MECHANISM = "SCRAM-SHA-256"
_ITERATIONS = 4096
_ASK, _CONTINUE, _FINAL = map(int32, (10, 11, 12))
_FIRST = re.compile(rb"(?P<header>[ny],,)(?P<bare>n=[^,]*,r=(?P<nonce>[!-+\--~]+)(?:,.*)?)")


class Password:
    def __init__(self, password: str) -> None:
        """It must be ASCII, which needs no normalizing."""
        self._salt = secrets.token_bytes(16)
        salted = hashlib.pbkdf2_hmac("sha256", password.encode(), self._salt, _ITERATIONS)
        self._client_key = _sign(salted, b"Client Key")
        self._server_key = _sign(salted, b"Server Key")

    def challenge(self, wire: Wire) -> None:
        """Raise an error unless the client proves that it knows the password."""
        answer = _ask(wire, _ASK, _MECHANISM, "")
        if answer.text() != _MECHANISM or not (first := _FIRST.fullmatch(answer.value() or b"")):
            raise SqlError(State.NOT_AUTHORIZED, f"Log in with {_MECHANISM}.")
        nonce = first["nonce"] + secrets.token_hex(18).encode()
        offer = b"r=%s,s=%s,i=%d" % (nonce, b64encode(self._salt), _ITERATIONS)
        given = _ask(wire, _CONTINUE, offer).rest()
        final = b"c=%s,r=%s" % (b64encode(first["header"]), nonce)
        exchange = b",".join((first["bare"], offer, final))
        signature = _sign(hashlib.sha256(self._client_key).digest(), exchange)
        proof = bytes(a ^ b for a, b in zip(self._client_key, signature, strict=True))
        if not hmac.compare_digest(given, final + b",p=" + b64encode(proof)):
            raise SqlError(
                State.BAD_PASSWORD,
                "The password is wrong. Use the server's HEADRACE_SERVE_TOKEN, with any user name.",
            )
        wire.send(b"R", _FINAL, b"v=" + b64encode(_sign(self._server_key, exchange)))


def _ask(wire: Wire, *fields: bytes | str) -> Body:
    wire.send(b"R", *fields)
    wire.flush()
    kind, body = wire.receive()
    if kind != b"p":
        raise SqlError(State.NOT_AUTHORIZED, "This server needs a password.")
    return body


def _sign(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha256")
