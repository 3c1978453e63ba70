"""The command that runs a dbt project's macro."""

from typing import Any

import click

from headrace.cli.display.running import show_run
from headrace.cli.invocation import Invocation, command_body


@click.command("run-operation")
@click.argument("macro")
@click.option("--args", "arguments", metavar="YAML", help="The macro's arguments, by name.")
@click.option("--dry-run", is_flag=True, help="Run it, but publish nothing.")
@command_body()
def run_operation(invocation: Invocation, **options: Any) -> None:
    """Run a dbt project's macro, and publish what it changes.

    \b
    headrace run-operation forget_customer --args '{id: 42}'
    """
    show_run(invocation, "run_operation", options)
