"""The show command."""

from typing import Any

import click

from headrace.cli.display.running import run_progress
from headrace.cli.invocation import Invocation, command_body
from headrace.cli.options import at_ref


@click.command()
@click.argument("model", required=False)
@click.option("--select", "-s", "selected", metavar="MODEL", help="The model, as dbt names it.")
@click.option(
    "--limit", type=click.IntRange(0), default=10, metavar="N", help="How many rows. By default 10."
)
@click.option("--sql", is_flag=True, help="Print the SQL as DuckDB gets it.")
@click.option("--explain", is_flag=True, help="Run the SQL, and print its plan with timings.")
@at_ref
@click.option("--full-refresh", "-f", is_flag=True, help="As in a build with that option.")
@command_body()
def show(
    invocation: Invocation,
    model: str | None,
    selected: str | None,
    limit: int,
    sql: bool,
    explain: bool,
    **options: Any,
) -> None:
    """Print a model's first rows from the current code, and publish nothing.

    \b
    headrace show shop_revenue
    headrace show shop_revenue --sql
    """
    from headrace.cli.display.output import rows_grid

    if (model and selected) or not (name := model or selected):
        raise click.UsageError("Name one model, as in: headrace show orders")
    if sql and explain:
        raise click.UsageError("Give --sql or --explain, not both.")
    options["parameters"] = invocation.parameters
    with run_progress() as progress:
        client = invocation.in_project(progress)
        if sql or explain:
            text = (client.show_sql if sql else client.explain)(name, **options).rstrip()
            value: object = {"sql" if sql else "plan": text}
        else:
            value = rows = client.show(name, limit=limit, **options)
            more = "" if rows.complete else f"\nThere are more than {limit}. --limit shows more."
            text = rows_grid(rows) + more
    invocation.show(value, lambda: text)
