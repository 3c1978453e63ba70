"""The progress of an import or a `lake verify`, shown once it has taken a few seconds."""

import sys
import time
from contextlib import suppress
from typing import Self

import click

from headrace.cli.display.progress import PlainProgress
from headrace.core.errors import counted
from headrace.core.results import Event, FileProgress, ImportProgress

_QUIET_SECONDS = 2.0
_SECONDS_PER_FRAME = 0.1
_SECONDS_PER_LINE = 2.0
_CLEAR_LINE = "\r\x1b[K"


class FileProgressDisplay(PlainProgress):
    """A terminal gets one line that changes, and a log a line now and then."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._due = time.monotonic() + _QUIET_SECONDS

    def __call__(self, event: Event) -> None:
        if not isinstance(event, FileProgress):
            self._clear()
            super().__call__(event)
        elif (now := time.monotonic()) >= self._due:
            self._due = now + (_SECONDS_PER_FRAME if self._is_terminal else _SECONDS_PER_LINE)
            self._clear()
            self._write(_line(event) + ("" if self._is_terminal else "\n"))

    def _clear(self) -> None:
        if self._is_terminal:
            self._write(_CLEAR_LINE)

    def _write(self, text: str) -> None:
        with suppress(BrokenPipeError):
            click.echo(text, nl=False, err=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()


def _line(event: FileProgress) -> str:
    stage = event.stage if isinstance(event, ImportProgress) else "verifying"
    return (
        f"{stage.capitalize()}: {event.files_done:,} of {counted(event.files, 'file')}, "
        f"{event.bytes_done / 1e6:,.1f} of {event.bytes / 1e6:,.1f} MB"
    )
