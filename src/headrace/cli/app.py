"""The `headrace` command."""

import signal
import sys
from importlib import import_module
from typing import Any

import click

import headrace
from headrace.cli import suggestions
from headrace.cli.invocation import Invocation, shared_options
from headrace.core.secrets.credentials import without_passwords

#: The sections of the help, with the commands that each module holds. Only the module of the
#: command that is called is loaded.
_SECTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "Build": {
        "pipeline": ("init", "compile", "dag", "plan", "build", "run"),
        "operations": ("run-operation",),
    },
    "Write models": {"show": ("show",), "shell": ("shell",)},
    "Check": {"checks": ("test", "audit", "freshness", "check")},
    "Look": {
        "query": ("query",),
        "serve": ("serve",),
        "docs": ("docs",),
        "lineage": ("lineage",),
        "runs": ("runs",),
    },
    "Tables": {
        "imports": ("import",),
        "exports": ("export",),
        "tables": ("table",),
        "namespaces": ("namespace",),
    },
    "Branches and history": {
        "refs": ("branch", "checkout", "tag"),
        "diff": ("diff",),
        "history": ("log", "merge", "rollback", "gc"),
    },
    "Set up": {"parameters": ("parameter",), "lakes": ("lake",), "dbt": ("deps", "move-in")},
}
_MODULES = {module: names for section in _SECTIONS.values() for module, names in section.items()}
_HOMES = {command: module for module, commands in _MODULES.items() for command in commands}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in [_HOMES[cmd_name]] if cmd_name in _HOMES else _MODULES:  # To suggest one.
            for value in vars(import_module(f"headrace.cli.commands.{module}")).values():
                if isinstance(value, click.Command) and value.name in _MODULES[module]:
                    self.add_command(value)
        return self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        suggestions.explain_command(ctx, args[0])
        name, command, rest = super().resolve_command(ctx, args)
        return name, command, suggestions.spread_selectors(command, rest) if command else rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if (safe := without_passwords(said := error.format_message())) != said:
                raise click.UsageError(safe, error.ctx) from None
            suggestions.explain_usage(error)
            raise

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _HOMES))
        for title, modules in _SECTIONS.items():
            rows = [
                (name.ljust(width), command.get_short_help_str(limit=200))
                for names in modules.values()
                for name in names
                if (command := self.get_command(ctx, name))
            ]
            with formatter.section(title):
                formatter.write_dl(rows)


@click.group(
    cls=_Commands,
    epilog="`headrace COMMAND --help` gives a command's options and examples.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(headrace.__version__, prog_name="headrace")
@shared_options()
def app() -> None:
    """Build tables from typed SQL and Python on a lake versioned like git.

    \b
    headrace init shop && cd shop
    headrace build
    headrace query "FROM shop_ranking"
    """


def run() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):  # They end a run as cleanly as Ctrl-C does.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="headrace", obj=Invocation())
