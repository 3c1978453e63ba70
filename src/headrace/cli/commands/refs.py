"""Commands on branches and tags."""

import click

from headrace.cli import completion
from headrace.cli.invocation import Invocation, command_body
from headrace.cli.options import discard, if_exists, if_not_exists

_from = click.option(
    "--from",
    "--from-ref",
    "start",
    metavar="REF",
    shell_complete=completion.refs,
    help="Where, if not at the current branch.",
)


@click.group()
def branch() -> None:
    """List, create, rename, protect and remove branches.

    \b
    headrace branch create try_this
    """


@branch.command("ls")
@command_body("--param")
def list_branches(invocation: Invocation) -> None:
    """List the branches. A star marks the current one.

    \b
    headrace branch ls
    """
    from headrace.cli.display.output import grid

    if invocation.shows_empty_list():
        return
    client = invocation.client()
    found, current = list(client.get_branches()), client.current_branch
    marks = dict.fromkeys(client.get_protected_branches(), " (protected)")
    rows = (
        ("*" if b.name == current else "", b.name + marks.get(b.name, ""), b.hash[:12])
        for b in found
    )
    value = [
        {"name": b.name, "hash": b.hash, "current": b.name == current, "protected": b.name in marks}
        for b in found
    ]
    invocation.show(value, lambda: grid(("", "branch", "commit"), rows))


@branch.command("create")
@click.argument("name")
@_from
@if_not_exists
@command_body("--param")
def create_branch(
    invocation: Invocation, name: str, start: str | None, if_not_exists: bool
) -> None:
    """Create a branch. It copies no data.

    \b
    headrace branch create before_the_fix --from main~2
    """
    made = invocation.client().create_branch(name, start, if_not_exists=if_not_exists)
    invocation.show(made, lambda: f"Branch {name} is at commit {made.hash[:12]}.")


@branch.command("rename")
@click.argument("name", shell_complete=completion.branches)
@click.argument("new_name")
@command_body("--param")
def rename_branch(invocation: Invocation, name: str, new_name: str) -> None:
    """Rename a branch.

    \b
    headrace branch rename try_this new_prices
    """
    renamed = invocation.client().rename_branch(name, new_name)
    invocation.show(renamed, lambda: f"Renamed {name} to {new_name}.")


@branch.command("rm")
@click.argument("name", shell_complete=completion.branches)
@if_exists
@discard
@command_body("--param")
def remove_branch(
    invocation: Invocation, name: str, if_exists: bool, discard: tuple[str, ...]
) -> None:
    """Remove a branch.

    \b
    headrace branch rm try_this
    """
    client = invocation.client()
    was = client.get_branch(name).hash if client.has_branch(name) else None
    client.delete_branch(name, if_exists=if_exists, discard=discard)
    _show_removal(invocation, "branch", name, was)


@branch.command("protect")
@click.argument("name", shell_complete=completion.branches)
@command_body("--param")
def protect_branch(invocation: Invocation, name: str) -> None:
    """Let a branch take only merges, of commits whose builds passed.

    \b
    headrace branch protect main
    """
    tip = invocation.client().protect_branch(name)
    invocation.show(tip, lambda: f"{name} now takes only merges, of commits whose builds passed.")


@branch.command("unprotect")
@click.argument("name", shell_complete=completion.branches)
@command_body("--param")
def unprotect_branch(invocation: Invocation, name: str) -> None:
    """Let a protected branch take any change again.

    \b
    headrace branch unprotect main
    """
    tip = invocation.client().unprotect_branch(name)
    invocation.show(tip, lambda: f"{name} is not protected.")


@click.command()
@click.argument("name", shell_complete=completion.branches)
@click.option("--create", "-b", is_flag=True, help="Create the branch first.")
@_from
@command_body("--param")
def checkout(invocation: Invocation, name: str, create: bool, start: str | None) -> None:
    """Make a branch the current one in this working copy.

    \b
    headrace checkout -b try_this
    headrace checkout main
    """
    from headrace.core.errors import NotFoundError

    if start and not create:
        raise click.UsageError("--from needs -b.")
    client = invocation.client()
    try:
        tip = client.checkout(name, create=create, from_ref=start)
    except NotFoundError as error:
        if create or client.awaits_lake():
            raise
        raise NotFoundError(f"{error} `checkout -b` creates a branch.") from error
    invocation.show(tip, lambda: f"On branch {name}, at commit {tip.hash[:12]}.")


@click.group()
def tag() -> None:
    """List, create and remove tags.

    \b
    headrace tag create end_of_q2
    """


@tag.command("ls")
@command_body("--param")
def list_tags(invocation: Invocation) -> None:
    """List the tags.

    \b
    headrace tag ls
    """
    from headrace.cli.display.output import grid

    if invocation.shows_empty_list():
        return
    found = list(invocation.client().get_tags())
    invocation.show(found, lambda: grid(("tag", "commit"), ((t.name, t.hash[:12]) for t in found)))


@tag.command("create")
@click.argument("name")
@_from
@if_not_exists
@command_body("--param")
def create_tag(invocation: Invocation, name: str, start: str | None, if_not_exists: bool) -> None:
    """Name a commit. `gc` never drops its tables.

    \b
    headrace tag create end_of_q2 --from main
    """
    made = invocation.client().create_tag(name, start, if_not_exists=if_not_exists)
    invocation.show(made, lambda: f"Tag {name} is at commit {made.hash[:12]}.")


@tag.command("rm")
@click.argument("name", shell_complete=completion.tags)
@if_exists
@discard
@command_body("--param")
def remove_tag(
    invocation: Invocation, name: str, if_exists: bool, discard: tuple[str, ...]
) -> None:
    """Remove a tag.

    \b
    headrace tag rm end_of_q2
    """
    client = invocation.client()
    was = client.get_tag(name).hash if client.has_tag(name) else None
    client.delete_tag(name, if_exists=if_exists, discard=discard)
    _show_removal(invocation, "tag", name, was)


def _show_removal(invocation: Invocation, kind: str, name: str, was: str | None) -> None:
    text = f"There is no {kind} {name}."
    if was:
        text = f"Removed {name}. To undo: headrace {kind} create {name} --from @{was[:12]}"
    invocation.show({"name": name, "hash": was}, lambda: text)
