"""Commands that run checks alone: test, audit, freshness and check."""

from typing import Any

import click

from headrace.cli.display.running import show_run
from headrace.cli.invocation import Invocation, command_body
from headrace.cli.options import no_cache, selection


@click.command()
@selection
@no_cache
@command_body()
def test(invocation: Invocation, **options: Any) -> None:
    """Run unit tests and scenarios.

    \b
    headrace test --select orders
    headrace test --select test:refunds_are_negative
    """
    show_run(invocation, "test", options)


@click.command()
@selection
@no_cache
@command_body()
def audit(invocation: Invocation, **options: Any) -> None:
    """Run audits and expectations on the tables as they stand.

    \b
    headrace audit --select tag:marts
    """
    show_run(invocation, "audit", options)


@click.command()
@selection
@command_body()
def freshness(invocation: Invocation, **options: Any) -> None:
    """Tell how old each source is, and fail if one is too old.

    \b
    headrace freshness
    """
    show_run(invocation, "freshness", options)


@click.command()
@selection
@command_body()
def check(invocation: Invocation, **options: Any) -> None:
    """Run Python checks on the last results of tasks and assets.

    \b
    headrace check --select export_is_complete
    """
    show_run(invocation, "check", options)
