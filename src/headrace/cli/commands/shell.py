"""The shell command."""

import sys

import click

from headrace.cli.invocation import Invocation, command_body
from headrace.cli.options import at_ref


@click.command()
@at_ref
@command_body()
def shell(invocation: Invocation, ref: str | None) -> None:
    """Query the lake at a prompt, with history and completion.

    \b
    headrace shell
    headrace shell --ref main~1
    """
    from headrace.cli.shell.interpreter import Interpreter

    interpreter = Interpreter(invocation, ref)
    if sys.stdin.isatty():
        from headrace.cli.shell.prompt import converse

        converse(interpreter)
    else:
        interpreter.perform(sys.stdin.read())
