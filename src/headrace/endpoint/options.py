"""Starting the endpoint from the options of `headrace serve`."""

from pathlib import Path

from headrace.client import Client
from headrace.core.errors import HeadraceError
from headrace.core.listening import address_of, listen
from headrace.core.units import bytes_in, seconds_in
from headrace.endpoint.server import SqlServer, tls_context
from headrace.query.limits import QueryLimits
from headrace.query.memory_cap import cap_process_memory

_LEAST_MEMORY = 32 * 10**6
_MOST_SECONDS = 7 * 86_400


def sql_server(
    client: Client,
    host: str,
    token: str | None,
    *,
    sql_port: int,
    sql_timeout: str,
    sql_memory: str,
    sql_connections: int,
    sql_cert: Path | None,
    sql_key: Path | None,
) -> tuple[SqlServer, str]:
    """A server that has bound its port, and its address. Only a token may open it to others."""
    limits = QueryLimits(seconds_in(sql_timeout), bytes_in(sql_memory))
    if not 0 < limits.seconds <= _MOST_SECONDS:
        raise HeadraceError("--sql-timeout must be more than 0s, and at most 7d.")
    if limits.memory < _LEAST_MEMORY:
        raise HeadraceError("--sql-memory must be at least 32MB.")
    if sql_key and not sql_cert:
        raise HeadraceError("--sql-key needs its certificate. Add --sql-cert.")
    tls = tls_context(sql_cert, sql_key) if sql_cert else None
    listener = listen(host, sql_port, "--sql-port")
    cap_process_memory()
    server = SqlServer(client._workspace, listener, token, limits, sql_connections, tls)
    return server, f"postgresql://{address_of(host, listener)}/main"
