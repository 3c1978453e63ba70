"""The serve command."""

import os
import threading
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from headrace.cli.invocation import Invocation, command_body

_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8420,
    metavar="N",
    help="The port, if not 8420. 0 takes any that is free.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Where to listen, if not on loopback. It needs a token in HEADRACE_SERVE_TOKEN.",
)
@click.option("--no-browser", is_flag=True, help="Do not open the page.")
@click.option(
    "--sql-port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="Also let BI tools and other PostgreSQL clients read the lake on this port.",
)
@click.option(
    "--sql-timeout", default="5m", metavar="SPAN", help="How long a query may run, if not 5m."
)
@click.option(
    "--sql-memory", default="2GB", metavar="SIZE", help="Each connection's memory, if not 2GB."
)
@click.option(
    "--sql-connections",
    type=click.IntRange(1),
    default=50,
    metavar="N",
    help="How many can be open at once, if not 50.",
)
@click.option("--sql-cert", type=_FILE, help="Require TLS of SQL clients, with this certificate.")
@click.option("--sql-key", type=_FILE, help="Its private key, if that is in a file of its own.")
@command_body("--json")
def serve(invocation: Invocation, port: int, host: str, no_browser: bool, **sql: Any) -> None:
    """Show the project and its lake in a browser. It also serves an Iceberg catalog.

    \b
    headrace serve
    headrace serve --port 9000 --no-browser
    headrace serve --sql-port 5433
    """
    import webbrowser

    from headrace.core.errors import HeadraceError
    from headrace.core.extras import missing_extra

    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise HeadraceError(missing_extra("web", "`serve`"))
    has_sql, source = sql["sql_port"] is not None, click.get_current_context().get_parameter_source
    if has_sql and not find_spec("psycopg"):
        raise HeadraceError(missing_extra("postgres", "`serve --sql-port`"))
    if not has_sql and any(source(name) is not ParameterSource.DEFAULT for name in sql):
        raise click.UsageError("The options that start with --sql need --sql-port.")
    if not host:
        raise click.UsageError("--host is empty.")
    from headrace.client import serving
    from headrace.web.server import TOKEN_VARIABLE, WebServer

    client = invocation.in_project()
    if not client.project_dir.is_dir():
        raise HeadraceError(f"{client.project_dir} is not a folder. Check --project-dir.")
    token = os.environ.pop(TOKEN_VARIABLE, None)  # The project's own code has no use for it.
    server = WebServer(client, invocation.parameters, host, port, token, serving.cancel_queries)
    lines = [f"Web view:         {server.url}", f"Iceberg catalog:  {server.url}/iceberg"]
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(server)  # It stops last, and so waits for SQL clients' queries too.
        if has_sql:  # The web server has checked that the host and the token go together.
            from headrace.endpoint.options import sql_server

            endpoint, url = sql_server(client, host, token, **sql)
            stack.enter_context(endpoint)
            lines.append(f"SQL:              {url}")
        else:  # The endpoint does so itself.
            serving.cap_memory()
        click.echo("\n".join(lines))
        click.echo("All are read-only. Press Ctrl-C to stop.", err=True)
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.wait()
