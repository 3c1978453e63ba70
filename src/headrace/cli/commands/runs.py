"""Commands on the records of runs."""

from collections.abc import Iterator
from textwrap import indent
from typing import TYPE_CHECKING

import click

from headrace.cli import completion
from headrace.cli.invocation import Invocation, command_body

if TYPE_CHECKING:
    from headrace.client.run_records import RunDetails

_run_id = click.argument("run_id", default="last", metavar="[ID]", shell_complete=completion.runs)


@click.group()
def runs() -> None:
    """Show what ran, why, and what it printed.

    \b
    headrace runs ls
    """


@runs.command("ls")
@click.option(
    "--branch",
    metavar="NAME",
    shell_complete=completion.branches,
    help="Only those on this branch.",
)
@click.option("--limit", "-n", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@command_body("--param")
def list_runs(invocation: Invocation, branch: str | None, limit: int | None) -> None:
    """List the runs, newest first.

    \b
    headrace runs ls -n 5
    """
    from headrace.cli.display.output import grid, moment

    if invocation.shows_empty_list():
        return
    found = invocation.client().get_runs(branch=branch, limit=limit)
    rows = (
        (
            *(r.id, r.status, r.command, r.branch, r.author, moment(r.started)),
            "" if r.seconds is None else f"{r.seconds:.2f}",
            ", ".join(f"{count} {status}" for status, count in sorted(r.counts.items())),
        )
        for r in found
    )
    header = ("run", "status", "command", "branch", "author", "started (UTC)", "seconds", "nodes")
    invocation.show(found, lambda: grid(header, rows, right=[6]))


@runs.command("get")
@_run_id
@click.option("--code", is_flag=True, help="Print the code of each node that ran.")
@command_body("--param")
def get_run(invocation: Invocation, run_id: str, code: bool) -> None:
    """Describe a run: by default, the last.

    \b
    headrace runs get --code
    """
    from msgspec.structs import asdict

    details = invocation.client().get_run(run_id)
    value = asdict(details.run) | asdict(details)
    del value["run"]
    invocation.show(value, lambda: "\n".join(_lines(details, code)))


@runs.command("logs")
@_run_id
@command_body("--param")
def logs(invocation: Invocation, run_id: str) -> None:
    """Print a run's log: by default, the last one's.

    \b
    headrace runs logs
    """
    from msgspec.structs import asdict

    from headrace.cli.display.output import short_name

    entries = invocation.client().get_run_logs(run_id)
    lines = (
        f"{e.seconds:8.3f}  [{short_name(e.id)}] "
        + (e.text if e.event == "printed" else ": ".join(filter(None, (e.event, e.text))))
        for e in entries
    )
    invocation.show(list(map(asdict, entries)), lambda: "\n".join(lines) or "Nothing ran.")


def _lines(details: "RunDetails", with_code: bool) -> Iterator[str]:
    from headrace.cli.display.output import grid, moment, short_name

    run = details.run
    took = "" if run.seconds is None else f", {run.seconds:.2f} s"
    yield f"Run {run.id}: {run.status}{took}"
    target = f" (target {run.target})" if run.target else ""
    yield f"{run.command} of {run.project}{target} on {run.branch}"
    yield f"By {run.author} at {moment(run.started)} UTC"
    if run.commit:
        yield f"Commit {run.commit[:12]}"
    yield from (f"Parameter {name} = {value}" for name, value in run.parameters.items())
    nodes = (
        (
            short_name(n.id),
            n.status,
            "" if n.rows is None else f"{n.rows:,}",
            f"{n.seconds:.2f}",
            n.reason,
        )
        for n in details.nodes
    )
    if details.nodes:
        yield "\n" + grid(("node", "status", "rows", "seconds", "why"), nodes, right=[2, 3])
    if details.checks:
        yield "\n" + grid(
            ("check", "status"), ((short_name(c.id), c.status) for c in details.checks)
        )
    messages = [
        *(n.error for n in details.nodes),
        *(c.message for c in details.checks if c.status != "skipped"),
    ]
    yield from (f"\n{message}" for message in (*messages, *details.problems) if message)
    for key, code in details.code.items() if with_code else ():
        yield f"\n{key}\n{indent(code.rstrip(), '  ')}"
