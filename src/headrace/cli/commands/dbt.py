"""Commands for a dbt project: deps and move-in."""

import os
from typing import TYPE_CHECKING, Any

import click

from headrace.cli.invocation import Invocation, command_body
from headrace.cli.options import discard, new_branch

if TYPE_CHECKING:
    from headrace.runner.move_in import MovedIn


@click.command()
@command_body("--lake", "--param")
def deps(invocation: Invocation) -> None:
    """Install a dbt project's packages, from git or a folder.

    \b
    headrace deps
    """
    installed = invocation.client().deps()
    lines = [
        f"Installed {each.name}" + (f" at {each.revision[:12]}" if each.revision else "")
        for each in installed
    ]
    invocation.show(installed, lambda: "\n".join(lines) or "There is no package to install.")


@click.command("move-in")
@click.argument("file", required=False, type=click.Path(readable=False))
@new_branch
@discard
@click.option("--memory-limit", metavar="SIZE", help="For DuckDB, such as 2GB.")
@command_body("--param")
def move_in(invocation: Invocation, file: str | None, **options: Any) -> None:
    """Take over the tables of dbt's DuckDB file, with their history.

    \b
    headrace move-in
    headrace move-in backups/shop.duckdb
    """
    path = file and os.path.abspath(file)
    done = invocation.in_project().move_in(path, **options)
    invocation.show(done, lambda: _summary(done))


def _summary(done: "MovedIn") -> str:
    from headrace.core.errors import counted

    lines = [f"copied  {each.table} ({counted(each.rows, 'row')})" for each in done.tables]
    lines += [f"left    {name}: {reason}" for name, reason in done.left.items()]
    if not done.commit:
        return "\n".join([*lines, f"Nothing to move into {done.branch}."])
    moved = f"{counted(len(done.tables), 'table')} into {done.branch} as commit {done.commit[:12]}"
    return "\n".join([*lines, f"Moved {moved}. Next: headrace build"])
