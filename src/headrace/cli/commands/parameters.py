"""Commands on the project file's parameters."""

from typing import Any

import click

from headrace.cli import completion
from headrace.cli.invocation import Invocation, command_body

_NOT_HERE = ("--lake", "--param")


@click.group()
def parameter() -> None:
    """List and change the project's parameters.

    \b
    headrace parameter set minimum_amount 10
    """


@parameter.command("ls")
@command_body(*_NOT_HERE)
def list_parameters(invocation: Invocation) -> None:
    """List the parameters with their defaults.

    \b
    headrace parameter ls
    """
    from headrace.cli.display.output import grid

    declared = invocation.client().get_parameters()
    rows = (
        (p.name, p.type, "" if p.default is None else p.default, p.description or "")
        for p in declared
    )
    invocation.show(declared, lambda: grid(("name", "type", "default", "description"), rows))


@parameter.command("set", context_settings={"ignore_unknown_options": True})  # For -3.
@click.argument("name", shell_complete=completion.parameters)
@click.argument("value", required=False)
@click.option(
    "--type",
    type=click.Choice(["str", "int", "float", "bool", "secret"]),
    help="For a new one, str by default.",
)
@click.option("--description", metavar="TEXT", help="What it is for.")
@command_body(*_NOT_HERE)
def set_parameter(invocation: Invocation, name: str, value: str | None, **options: Any) -> None:
    """Declare a parameter, or change its default.

    \b
    headrace parameter set minimum_amount 10 --type float
    headrace parameter set api_key --type secret
    """
    if name.startswith("-") or (value or "").startswith("--"):
        raise click.UsageError("Write `parameter set NAME VALUE`, with --type or --description.")
    changed = invocation.client().set_parameter(name, value, **options)
    default = "" if changed.default is None else f", default {changed.default}"
    invocation.show(changed, lambda: f"Set {name} ({changed.type}{default}).")


@parameter.command("rm")
@click.argument("name", shell_complete=completion.parameters)
@command_body(*_NOT_HERE)
def remove_parameter(invocation: Invocation, name: str) -> None:
    """Remove a parameter.

    \b
    headrace parameter rm minimum_amount
    """
    invocation.client().delete_parameter(name)
    invocation.show({"removed": name}, lambda: f"Removed {name}.")
