"""The docs command."""

from pathlib import Path

import click

from headrace.cli.invocation import Invocation, command_body


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
@command_body()
def docs(invocation: Invocation, folder: str) -> None:
    """Write the graph, descriptions and lineage as a static site, with no rows.

    \b
    headrace docs site
    """
    from headrace.core.errors import counted
    from headrace.web.site import write_site

    if folder in ("generate", "serve"):  # As dbt's users would write.
        raise click.UsageError(
            "Name a folder, as in `headrace docs site`, or run `headrace serve`."
        )
    overview = invocation.in_project().overview(parameters=invocation.parameters)
    page, nodes = write_site(overview, Path(folder)), len(overview.nodes)
    invocation.show(
        {"page": page, "nodes": nodes}, lambda: f"Wrote {counted(nodes, 'node')} to {page}."
    )
