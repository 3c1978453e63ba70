"""The command line inside the test's own process, which is much quicker than starting it."""

import contextlib

import click
from click.testing import CliRunner

from headrace.cli.app import app


def commands(command=app, words=()):
    """Each command and subcommand, with the words that call it."""
    yield words, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*words, name))


def parse(arguments):
    """The words of the command that the arguments call. Raises if it does not take them."""
    context, words = app.make_context("headrace", list(arguments)), []
    rest = app.make_parser(context).parse_args(list(arguments))[1]
    while isinstance(context.command, click.Group) and rest:
        name, command, rest = context.command.resolve_command(context, rest)
        context = command.make_context(name, list(rest), parent=context)
        words.append(name)
    return tuple(words)


def invoke(folder, *arguments, code=0):
    """What the command prints, on both streams."""
    with contextlib.chdir(folder):
        done = CliRunner().invoke(app, arguments, prog_name="headrace", catch_exceptions=False)
    assert code in (None, done.exit_code), f"headrace {' '.join(arguments)}\n{done.output}"
    assert "itself failed" not in done.output
    return done.output
