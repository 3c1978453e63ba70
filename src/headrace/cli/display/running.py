"""Running a build or checks with a progress display, then showing the result."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

import click

from headrace.cli.invocation import Invocation


def show_run(
    invocation: Invocation,
    method: Literal["build", "test", "audit", "freshness", "check", "run_operation"],
    options: dict[str, Any],
) -> None:
    from headrace.cli.display.output import print_problems
    from headrace.cli.display.progress import PlainProgress
    from headrace.cli.display.summaries import checks_summary, run_problems, run_summary
    from headrace.core.results import BuildError, Listener

    display: AbstractContextManager[Listener] = nullcontext(PlainProgress())
    if sys.stderr.isatty():
        from headrace.cli.display.live import LiveProgress

        display = LiveProgress()
    with display as progress:
        try:
            result = getattr(invocation.in_project(progress), method)(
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
    if result.status == "failed":
        sys.exit(1)
