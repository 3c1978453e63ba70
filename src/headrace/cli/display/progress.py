"""A run's events on standard error: plain lines, and on a terminal a live display under them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from headrace.cli.display.output import short_name
from headrace.core.errors import counted
from headrace.core.results import CheckResult, Event, Listener, NodeResult, Notice, Printed

COLOURS = {"built": "green", "failed": "red", "warned": "yellow", "skipped": "yellow"}


def line_for(event: Event) -> str | None:
    """What to log of an event. What is reused or passes is only counted, in the summary."""
    match event:
        case Notice():
            return event.message
        case Printed():
            return f"{click.style(f'[{short_name(event.id)}]', fg='cyan')} {event.line}"
        case NodeResult(status="built"):
            kind = "view" if event.id.startswith("model:") else event.id.partition(":")[0]
            rows = kind if event.rows is None else counted(event.rows, "row")
            return _line(event, f"{rows}, {event.seconds:.2f} s, {event.reason}")
        case NodeResult(status="skipped"):
            return _line(event, event.reason)
        case NodeResult(status="failed") | CheckResult(status="failed" | "warned"):
            return _line(event, "")
    return None


def _line(result: NodeResult | CheckResult, detail: str) -> str:
    status = click.style(result.status.ljust(7), fg=COLOURS[result.status])
    return f"{status} {short_name(result.id)}" + (
        click.style(f" ({detail})", dim=True) if detail else ""
    )


class PlainProgress:
    def __call__(self, event: Event) -> None:
        if line := line_for(event):
            with suppress(BrokenPipeError):  # That nobody is listening must not fail a run.
                click.echo(line, err=True)


@contextmanager
def run_progress() -> Iterator[Listener]:
    if not sys.stderr.isatty():
        yield PlainProgress()
        return
    from headrace.cli.display.live import LiveProgress

    with LiveProgress() as progress:
        yield progress
