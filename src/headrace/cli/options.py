"""Options that several commands share."""

from collections.abc import Callable

import click

from headrace.cli import completion
from headrace.cli.invocation import Command, client_option

Option = Callable[[Command], Command]


def _together(*options: Option) -> Option:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


at_ref = click.option(
    "--ref",
    "--branch",
    "ref",
    metavar="REF",
    shell_complete=completion.refs,
    help="A branch, a tag, @hash, branch~N, branch@DATE or run:ID, if not the current branch.",
)
on_branch = click.option(
    "--branch",
    metavar="NAME",
    shell_complete=completion.branches,
    help="The branch, if not the current one.",
)


def _new_branch(*aliases: str) -> Option:
    return click.option(
        "--branch",
        *aliases,
        "branch",
        metavar="NAME",
        shell_complete=completion.branches,
        help="The branch, if not the current one. A new one starts from that.",
    )


new_branch = _new_branch("--virtual-env")
discard = click.option(
    "--discard",
    multiple=True,
    metavar="TABLE",
    help="Let this table lose rows that only the lake holds.",
)
if_exists = click.option("--if-exists", is_flag=True, help="Succeed if it does not exist.")
if_not_exists = click.option("--if-not-exists", is_flag=True, help="Succeed if it exists.")
no_cache = click.option(
    "--no-cache", "cache", flag_value=False, default=True, help="Reuse nothing."
)


def _add_named_selector(context: click.Context, _: click.Parameter, name: str | None) -> None:
    context.meta["selector"] = () if name is None else (f"selector:{name}",)


_selectors = _together(
    click.option(
        "--selector",
        metavar="NAME",
        is_eager=True,
        expose_value=False,
        callback=_add_named_selector,
        help="Only what this selector of dbt's selectors.yml names.",
    ),
    click.option(
        "--select",
        "-s",
        multiple=True,
        callback=lambda context, _, given: (*given, *context.meta.get("selector", ())),
        metavar="SELECTOR",
        help="Only these, one or several: orders +orders orders+ tag:daily.",
    ),
    click.option("--exclude", multiple=True, metavar="SELECTOR", help="Not these."),
    client_option(
        "--indirect-selection",
        type=click.Choice(["eager", "cautious", "buildable", "empty"]),
        help="Which of dbt's tests come with the selected models.",
    ),
    client_option("--threads", type=click.IntRange(1), metavar="N", help="How many run at once."),
    client_option("--defer-to", metavar="TARGET", help="Read unselected models from this target."),
    client_option(
        "--defer-sources-to", metavar="TARGET", help="Read managed sources from this target."
    ),
)

selection = _together(_selectors, new_branch)

run_options = _together(
    _selectors,
    _new_branch(),
    click.option(
        "--virtual-env",
        metavar="NAME",
        shell_complete=completion.branches,
        help="As --branch, but run tasks and assets there too.",
    ),
    click.option("--namespace", metavar="NAME", help="What bare table names mean."),
    no_cache,
    click.option(
        "--adopt", multiple=True, metavar="MODEL", help="Take over the lake's table of this name."
    ),
    click.option("--prune", is_flag=True, help="Drop the project's tables that no model stores."),
    discard,
    click.option("--reload", is_flag=True, help="Start append loaders anew; set ctx.is_reload."),
    click.option("--load/--no-load", default=None, help="Whether to run loaders."),
    click.option(
        "--no-python",
        "python",
        flag_value=False,
        default=True,
        help="Run no task, asset or check after the commit.",
    ),
    click.option(
        "--full-refresh", "-f", is_flag=True, help="Build incremental and APPEND models anew."
    ),
    click.option(
        "--allow-snapshot-full-refresh", is_flag=True, help="Confirm that for snapshots which ask."
    ),
    click.option(
        "--start-cursor",
        "--start-cursor-ts",
        "--start-cursor-int",
        metavar="VALUE",
        help="Backfill from this time or number.",
    ),
    click.option(
        "--end-cursor",
        "--end-cursor-ts",
        "--end-cursor-int",
        metavar="VALUE",
        help="Backfill up to this one, which is left out.",
    ),
)
