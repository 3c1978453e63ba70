"""Hints for those who type a command or an option of dbt or git."""

import click

_COMMANDS = {
    "seed": "`headrace build` loads seeds. For only those: headrace build --select 'seed:*'",
    "snapshot": "`headrace build` runs snapshots, as it does models.",
    "source": "`headrace freshness` tells how old each source is.",
    "retry": "`headrace build` reuses what a failed run built.",
    "clone": "`headrace branch create NAME` gives a copy of every table, and copies no data.",
    "clean": "`headrace gc` removes the files that nothing needs.",
    "status": "`headrace plan` says what a build would run, and on which branch.",
    "switch": "`headrace checkout NAME` changes the current branch.",
    "commit": "Each `headrace build` and `headrace import` makes its own commit.",
    "help": "Write `headrace --help`, or `headrace COMMAND --help`.",
    "version": "Write `headrace --version`.",
    **dict.fromkeys(("parse", "debug"), "`headrace compile` checks the project."),
    **dict.fromkeys(
        ("ls", "list"),
        "`headrace table ls` lists the tables, and `headrace plan` what a build would run.",
    ),
}
_OPTIONS = {
    "--resource-type": "Write --select resource_type:KIND.",
    "--exclude-resource-type": "Write --exclude resource_type:KIND.",
    "--event-time-start": "Write --start-cursor.",
    "--event-time-end": "Write --end-cursor.",
    "--profile": "Set DBT_PROFILE.",
    "--defer": "Write --defer-to TARGET.",
    "--state": "The lake holds the state: a build runs only what changed.",
    **dict.fromkeys(("-m", "--models"), "Write --select."),
}
_SELECTING = ("--select", "-s", "--exclude")


def explain_command(context: click.Context, name: str) -> None:
    """Raise if `name` is another tool's command."""
    if name in _COMMANDS and not context.resilient_parsing:
        context.fail(f"No such command '{name}'. {_COMMANDS[name]}")


def explain_usage(error: click.UsageError) -> None:
    """Raise the error again with the next step, if one is known."""
    if error.ctx and (advice := _advice(error, error.ctx.command)):
        raise click.UsageError(f"{error.message.rstrip('.')}. {advice}", error.ctx)


def _advice(error: click.UsageError, command: click.Command) -> str | None:
    if isinstance(error, click.NoSuchOption):
        if command.name == "compile" and error.option_name in _SELECTING:
            return "`compile` checks the whole project. `plan` takes selectors."
        return _OPTIONS.get(error.option_name) if _takes_selectors(command) else None
    if _takes_selectors(command) and error.message.startswith("Got unexpected extra"):
        return "Name models after --select."
    is_nested = error.ctx and error.ctx.parent
    if (
        isinstance(command, click.Group)
        and is_nested
        and error.message.startswith("No such command")
    ):
        return f"Write one of {', '.join(command.commands)}."
    return None


def spread_selectors(command: click.Command, arguments: list[str]) -> list[str]:
    """Read `--select a b` as `--select a --select b`."""
    if not _takes_selectors(command):
        return arguments
    spread: list[str] = []
    for word in arguments:
        if len(spread) > 1 and spread[-2] in _SELECTING and not word.startswith("-"):
            spread.append(spread[-2])
        spread.append(word)
    return spread


def _takes_selectors(command: click.Command) -> bool:
    return any(parameter.name == "select" for parameter in command.params)
