"""The terminal's side of `breakpoint()` in a model."""

import os
import select
from concurrent.futures import InvalidStateError
from contextlib import suppress

import click

from headrace.core.results import Paused

_STDIN = 0
_SECONDS_PER_LOOK = 0.2


def prompt(event: Paused) -> None:
    """Read one command. A pipe that has none ready is not waited for, as nobody may be there."""
    is_terminal, line = os.isatty(_STDIN), b""
    if is_terminal:
        click.echo(event.output, nl=False, err=True)
    with suppress(OSError):
        # Polling lets Ctrl-C end the wait. Reading by the byte leaves later commands in the pipe.
        while not line.endswith(b"\n") and not event.command.done():
            if select.select([_STDIN], [], [], _SECONDS_PER_LOOK)[0]:
                if not (byte := os.read(_STDIN, 1)):
                    break
                line += byte
            elif not is_terminal:
                break
    command = line.decode(errors="replace").rstrip("\r\n")
    if line and not is_terminal:
        click.echo(event.output + command, err=True)
    if line:
        with suppress(InvalidStateError):  # The run was stopped meanwhile.
            event.command.set_result(command)
