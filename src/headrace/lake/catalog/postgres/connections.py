"""Opening connections to PostgreSQL, and a small pool of idle ones."""

import atexit
import os
import re
import threading
from collections import defaultdict
from functools import partial
from typing import Any
from urllib.parse import unquote

from headrace.core.addresses import PostgresAddress
from headrace.core.errors import LakeError
from headrace.core.extras import needing
from headrace.core.names import quote
from headrace.lake.catalog.postgres import poolers

with needing("postgres", "A lake on PostgreSQL"):
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

DatabaseError = psycopg.Error

_SCHEMA_OPTION = re.compile(r"(?<=[?&])schema=([^&]*)&?")
#: PostgreSQL truncates longer names, so two lakes could end up in one schema.
_LONGEST_NAME = 63
_MOST_IDLE = 4
#: With these keepalives and those below, each side notices within a minute that the other is gone.
_DEFAULTS = {
    "application_name": "headrace",
    "client_encoding": "UTF8",
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
#: A role's time limits are lifted: a build waits for `gc`, and a lease lasts as long as its run.
_SETTINGS = """
SET statement_timeout = 0; SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0;
SELECT set_config(name, '0', false)
FROM (VALUES ('idle_session_timeout'), ('transaction_timeout')) AS newer (name)
WHERE current_setting(name, true) IS NOT NULL;
SET default_transaction_isolation = 'read committed';
SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off'
"""


class PostgresConnection(psycopg.Connection[tuple[Any, ...]]):
    #: The id of the server's process, which holds this connection's locks.
    process: int


#: Keyed by process id and URL, as a forked child must not use its parent's connections.
_idle: defaultdict[tuple[int, str], list[PostgresConnection]] = defaultdict(list)
_lock = threading.Lock()


def schema_of(server: PostgresAddress) -> str:
    named = _SCHEMA_OPTION.search(server.url)
    schema = unquote(named[1]) if named else "headrace"
    if not 0 < len(schema.encode()) <= _LONGEST_NAME:
        raise LakeError(f"The schema in {server} needs a name of 1 to {_LONGEST_NAME} bytes.")
    return schema


def options_of(server: PostgresAddress) -> dict[str, Any]:
    """libpq's options for an address, over Headrace's defaults."""
    try:
        given = conninfo_to_dict(_SCHEMA_OPTION.sub("", server.url).rstrip("?&"))
    except (DatabaseError, ValueError):  # Its message may quote the password.
        raise LakeError(
            f"{server} is not a PostgreSQL address. Write postgresql://USER@HOST:PORT/DATABASE, "
            "with only schema and libpq's options after a ?, and with % as %25."
        ) from None
    timeout = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 10)}
    return _DEFAULTS | timeout | given


def connect(server: PostgresAddress) -> PostgresConnection:
    """Open an autocommit connection. Refuses a pooler that shares sessions between clients."""
    options = options_of(server)
    new = partial(PostgresConnection.connect, autocommit=True, prepare_threshold=None, **options)
    connection = new()
    try:
        connection.process = poolers.server_process(connection)
        is_direct = connection.process == connection.info.backend_pid  # A pooler invents an id.
        if not is_direct and poolers.is_shared(connection, connection.process, new):
            raise poolers.shared_sessions(server)
        connection.execute(_SETTINGS)
    except BaseException:
        connection.close()
        raise
    return connection


def take_idle(server: PostgresAddress) -> PostgresConnection | None:
    """A connection from the pool, if any. The server may have closed it since."""
    with _lock:
        idle = _idle[os.getpid(), server.url]
        return idle.pop() if idle else None


def give_back(server: PostgresAddress, connection: PostgresConnection) -> None:
    """Return a connection to the pool. It must hold no lock."""
    with _lock:
        idle = _idle[os.getpid(), server.url]
        is_ready = connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        if is_ready and len(idle) < _MOST_IDLE:
            idle.append(connection)
        else:
            connection.close()


def cause_of(error: DatabaseError) -> str:
    text = error.diag.message_primary or str(error).partition("\n")[0]
    return text.rpartition("failed: ")[2].removeprefix("FATAL:").strip().rstrip(".")


def grants_for(
    error: DatabaseError, server: PostgresAddress, connection: PostgresConnection
) -> str:
    """The advice to add to an error about missing privileges. Empty for other errors."""
    if not isinstance(error, psycopg.errors.InsufficientPrivilege):
        return ""
    schema, role = quote(schema_of(server)), quote(connection.info.user)
    return (
        f" To use a lake, the role needs `GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT SELECT, "
        f"INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {role}`. To make one, it "
        "needs CREATE on the schema, or on the database if there is no schema yet."
    )


@atexit.register
def _close_idle() -> None:
    for (process, _), idle in _idle.items():
        while idle and process == os.getpid():
            idle.pop().close()
