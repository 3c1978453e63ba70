"""The serve command."""

import os
import threading
from contextlib import suppress
from importlib.util import find_spec

import click

from headrace.cli.invocation import Invocation, command_body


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
@command_body("--json")
def serve(invocation: Invocation, port: int, host: str, no_browser: bool) -> None:
    """Show the project and its lake in a browser. It also serves an Iceberg catalog.

    \b
    headrace serve
    headrace serve --port 9000 --no-browser
    """
    import webbrowser

    from headrace.core.errors import HeadraceError
    from headrace.core.extras import missing_extra

    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise HeadraceError(missing_extra("web", "`serve`"))
    if not host:
        raise click.UsageError("--host is empty.")
    from headrace.web.server import TOKEN_VARIABLE, WebServer

    client = invocation.in_project()
    if not client.project_dir.is_dir():
        raise HeadraceError(f"{client.project_dir} is not a folder. Check --project-dir.")
    token = os.environ.pop(TOKEN_VARIABLE, None)  # The project's own code has no use for it.
    server = WebServer(client, invocation.parameters, host, port, token)
    with suppress(KeyboardInterrupt):
        click.echo(f"Web view:         {server.url}\nIceberg catalog:  {server.url}/iceberg")
        click.echo("Both are read-only. Press Ctrl-C to stop.", err=True)
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.run()
    # A normal exit would wait for a running query, or crash on a thread inside DuckDB.
    os._exit(0)
