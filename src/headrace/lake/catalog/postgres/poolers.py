"""Finding out whether a connection pool, such as PgBouncer, shares sessions between clients.

One in transaction or statement mode does. Advisory locks and settings belong to a session, so
they would then stay behind with other clients.
"""

import selectors
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from headrace.core.addresses import PostgresAddress
from headrace.core.errors import LakeError

if TYPE_CHECKING:
    from psycopg import Connection

_PROCESS = b"SELECT pg_backend_pid()"
#: A full pool in session mode keeps a further client waiting.
_SECONDS_TO_WAIT = 1.0


def shared_sessions(server: PostgresAddress) -> LakeError:
    """The error for such a pool."""
    return LakeError(
        f"Cannot use the catalog {server}: a pool in transaction or statement mode shares its "
        "sessions, which breaks the lake's locks. Connect directly, or set pool_mode = session."
    )


def server_process(connection: "Connection[Any]") -> int:
    [(process,)] = connection.execute(_PROCESS).fetchall()
    return int(process)


def is_shared(
    connection: "Connection[Any]", process: int, connect: Callable[[], "Connection[Any]"]
) -> bool:
    """Whether the server process that just answered is not this connection's alone.

    A pool that hands out the session used last gives it to a second client. One that takes its
    sessions in turn gives this client another. Nothing is left behind in either.
    """
    from psycopg import OperationalError

    with suppress(OperationalError), closing(connect()) as second:
        if _process_if_served(second) == process:
            return True
    return any(server_process(connection) != process for _ in range(2))


def _process_if_served(connection: "Connection[Any]") -> int | None:
    """The id of the server process, or None if the pool keeps this connection waiting."""
    connection.pgconn.send_query(_PROCESS)
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        while connection.pgconn.is_busy():
            if not selector.select(_SECONDS_TO_WAIT):
                return None
            connection.pgconn.consume_input()
    result = connection.pgconn.get_result()
    return int(result.get_value(0, 0) or 0) if result and result.ntuples else None
