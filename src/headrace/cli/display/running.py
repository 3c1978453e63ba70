"""Running a build or checks with a progress display, then showing the result."""

import sys
from contextlib import AbstractContextManager, chdir, nullcontext, suppress
from typing import TYPE_CHECKING, Any, Literal

import click

from headrace.cli.invocation import Invocation

if TYPE_CHECKING:
    from headrace.core.results import Listener, RunResult

_Method = Literal["build", "test", "audit", "freshness", "check", "run_operation"]


def run_progress() -> "AbstractContextManager[Listener]":
    """A live display on a terminal, and plain lines elsewhere."""
    from headrace.cli.display.progress import PlainProgress

    if not sys.stderr.isatty():
        return nullcontext(PlainProgress())
    from headrace.cli.display.live import LiveProgress

    return LiveProgress()


def show_run(invocation: Invocation, method: _Method, options: dict[str, Any]) -> None:
    if _shown_run(invocation, method, options).status == "failed":
        sys.exit(1)


def show_builds(invocation: Invocation, options: dict[str, Any]) -> None:
    """Build now and after every save. Only Ctrl-C ends it."""
    from headrace.cli.display.output import printable
    from headrace.core.errors import listed
    from headrace.core.results import INTERRUPTED

    options = options | {"on_failure": False}  # Whoever saved the mistake is looking at it.
    with suppress(KeyboardInterrupt):
        for changed in invocation.client().watch(parameters=invocation.parameters):
            if changed:
                click.secho(f"\nChanged: {printable(listed(changed, 5))}", bold=True, err=True)
            with chdir("."):  # Paths in the options count from here, on every build.
                if INTERRUPTED in _shown_run(invocation, "build", options).problems:
                    sys.exit(1)
            click.secho("Watching for changes. Ctrl-C ends it.", dim=True, err=True)


def _shown_run(invocation: Invocation, method: _Method, options: dict[str, Any]) -> "RunResult":
    from headrace.cli.display.output import print_problems
    from headrace.cli.display.summaries import checks_summary, run_problems, run_summary
    from headrace.core.results import BuildError

    with run_progress() as progress:
        try:
            result: RunResult = getattr(invocation.in_project(progress), method)(
                parameters=invocation.parameters, **options
            )
        except BuildError as error:
            result = error.result
    for message in run_problems(result):
        click.echo(message, err=True)
    print_problems(result.problems)
    invocation.print_confirmation(result.problems)
    summary = run_summary if method in ("build", "run_operation") else checks_summary
    invocation.show(result, lambda: summary(result))
    return result
