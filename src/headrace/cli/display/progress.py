"""A run's events as plain lines on standard error."""

from contextlib import suppress

import click

from headrace.cli.display.output import short_name
from headrace.core.errors import counted
from headrace.core.results import CheckResult, Event, Extent, NodeResult, Notice, Paused, Printed
from headrace.core.splits import Split

COLOURS = {"built": "green", "failed": "red", "warned": "yellow", "skipped": "yellow"}


def line_for(event: Event) -> str | None:
    """The log line for an event. Reused nodes and passed checks get none."""
    match event:
        case Notice():
            return event.message
        case Printed():
            return f"{click.style(f'[{short_name(event.id)}]', fg='cyan')} {event.line}"
        case NodeResult(status="built"):
            kind = "view" if event.id.startswith("model:") else event.id.partition(":")[0]
            rows = kind if event.rows is None else counted(event.rows, "row")
            line = _line(event, f"{rows}, {event.seconds:.2f} s, {event.reason}")
            return line + extent_words(event.extent, event.split)
        case NodeResult(status="skipped"):
            return _line(event, event.reason)
        case NodeResult(status="failed") | CheckResult(status="failed" | "warned"):
            return _line(event, "")
    return None


def extent_words(extent: Extent | None, split: Split | None) -> str:
    """The end of a model's line. That a new table is built whole needs no saying."""
    words = [str(extent)] if extent and extent.why != "new" else []
    words += [str(split)] if split and split.is_worth_saying else []
    return f" {'; '.join(words)}" if words else ""


def _line(result: NodeResult | CheckResult, detail: str) -> str:
    status = click.style(result.status.ljust(7), fg=COLOURS[result.status])
    return f"{status} {short_name(result.id)}" + (
        click.style(f" ({detail})", dim=True) if detail else ""
    )


class PlainProgress:
    def __call__(self, event: Event) -> None:
        if isinstance(event, Paused):
            from headrace.cli.display.debugger import prompt

            prompt(event)
        elif line := line_for(event):
            with suppress(BrokenPipeError):  # A closed pipe must not fail a run.
                click.echo(line, err=True)
