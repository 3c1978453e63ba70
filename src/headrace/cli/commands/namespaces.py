"""Commands on namespaces."""

import click

from headrace.cli import completion
from headrace.cli.invocation import Invocation, command_body
from headrace.cli.options import at_ref, if_exists, if_not_exists, on_branch


@click.group()
def namespace() -> None:
    """List, create and remove namespaces.

    \b
    headrace namespace ls
    """


@namespace.command("ls")
@at_ref
@command_body("--param")
def list_namespaces(invocation: Invocation, ref: str | None) -> None:
    """List the namespaces.

    \b
    headrace namespace ls --ref main~1
    """
    if not ref and invocation.shows_empty_list():
        return
    found = list(invocation.client().get_namespaces(ref))
    invocation.show(found, lambda: "\n".join(each.name for each in found))


@namespace.command("create")
@click.argument("name")
@on_branch
@if_not_exists
@command_body("--param")
def create_namespace(
    invocation: Invocation, name: str, branch: str | None, if_not_exists: bool
) -> None:
    """Create an empty namespace. Writing a table creates its own.

    \b
    headrace namespace create marts
    """
    made = invocation.client().create_namespace(name, branch, if_not_exists=if_not_exists)
    invocation.show(made, lambda: f"The namespace {name} is there.")


@namespace.command("rm")
@click.argument("name", shell_complete=completion.namespaces)
@on_branch
@if_exists
@command_body("--param")
def remove_namespace(
    invocation: Invocation, name: str, branch: str | None, if_exists: bool
) -> None:
    """Remove an empty namespace.

    \b
    headrace namespace rm scratch
    """
    tip = invocation.client().delete_namespace(name, branch, if_exists=if_exists)
    invocation.show(tip, lambda: f"{tip.name} is without {name}, at commit {tip.hash[:12]}.")
