"""The sockets on which `headrace serve` listens."""

import errno
import socket

from headrace.core.errors import HeadraceError


def listen(host: str, port: int, option: str) -> socket.socket:
    """`option` is the one that names the port, for errors."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise HeadraceError(
                f"Port {port} is taken. Name another with {option}, or pass {option} 0 for any."
            ) from error
        raise HeadraceError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and {option}."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(host: str, listener: socket.socket) -> str:
    """The host and port by which this machine reaches a listener, as they stand in a URL."""
    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
