"""The lineage command."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from headrace.cli.invocation import Invocation, command_body

if TYPE_CHECKING:
    from headrace.compiler.lineage.results import Trace


@click.command()
@click.argument("name")
@click.option(
    "--direction",
    type=click.Choice(["upstream", "downstream", "both"]),
    default="both",
    help="Which way to follow it, if not both.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["tree", "json", "mermaid"]),
    default="tree",
    help="By default tree.",
)
@click.option("--no-rows", is_flag=True, help="Leave out what decides rows, which is quicker.")
@command_body()
def lineage(invocation: Invocation, name: str, direction: Any, form: str, no_rows: bool) -> None:
    """Show what a model or a column comes from and goes into.

    For a column, what decides its rows is shown apart from what its values are made of.

    \b
    headrace lineage orders
    headrace lineage orders.amount --direction upstream --format mermaid
    """
    if invocation.json and form == "mermaid":
        raise click.UsageError("--json and --format mermaid contradict each other.")
    trace = invocation.in_project().lineage(
        name, direction=direction, rows=not no_rows, parameters=invocation.parameters
    )
    if form == "json":
        invocation.given["--json"] = True
    if form == "mermaid":
        for node, reason in trace.unknown.items():
            click.echo(f"warning: The columns of {node} cannot be followed: {reason}", err=True)
    invocation.show(trace, lambda: "\n".join((_mermaid if form == "mermaid" else _trees)(trace)))


def _trees(trace: "Trace") -> Iterator[str]:
    yield trace.name
    for title, way, kind, links in (
        ("upstream", "upstream", "value", trace.upstream),
        ("downstream", "downstream", "value", trace.downstream),
        ("its rows are decided by", "upstream", "rows", trace.upstream_rows),
        ("it decides the rows of", "downstream", "rows", trace.downstream_rows),
    ):
        children, notes = defaultdict(list), defaultdict(list)
        for link in links:
            near, far = (
                (link.target, link.source) if way == "upstream" else (link.source, link.target)
            )
            children[near].append(far)
        for stop in (each for each in trace.stops if (each.direction, each.kind) == (way, kind)):
            place = f" at {stop.name}" if stop.name != stop.after else ""
            notes[stop.after].append(
                f"({'stops' if stop.is_gap else 'ends'}{place}: {stop.reason})"
            )
        reached = {name for names in children.values() for name in names}
        if roots := sorted({*children, *notes} - reached, key=lambda name: name != trace.name):
            yield f"{title}:"
            yield from _tree(trace.name, roots, children, notes)


def _tree(
    start: str, roots: list[str], children: dict[str, list[str]], notes: dict[str, list[str]]
) -> Iterator[str]:
    """Each name's branches are drawn once. Those of the start stand without its name."""
    pending, seen = [(name, int(name != start)) for name in reversed(roots)], set()
    while pending:
        name, depth = pending.pop()
        is_repeat = name in seen and (children[name] or notes[name])
        if depth:
            yield "  " * depth + name + (" (see above)" if is_repeat else "")
        if name not in seen:
            seen.add(name)
            yield from ("  " * (depth + 1) + note for note in notes[name])
            pending += [(child, depth + 1) for child in reversed(children[name])]


def _mermaid(trace: "Trace") -> Iterator[str]:
    """Links that decide rows are dotted, and a stop is a rounded box."""
    links = [(each, "-->") for each in (*trace.upstream, *trace.downstream)]
    links += [(each, "-.->") for each in (*trace.upstream_rows, *trace.downstream_rows)]
    ends = (name for link, _ in links for name in (link.source, link.target))
    names = dict.fromkeys([trace.name, *ends, *(stop.after for stop in trace.stops)])
    ids = {name: f"n{number}" for number, name in enumerate(names)}
    yield "flowchart LR"
    yield from (f'  {key}["{_escaped(name)}"]' for name, key in ids.items())
    yield from (f"  {ids[link.source]} {arrow} {ids[link.target]}" for link, arrow in links)
    notes = ((f"{stop.name}: {stop.reason}", stop.after, stop.direction) for stop in trace.stops)
    for number, (text, after, direction) in enumerate(dict.fromkeys(notes)):
        box = f's{number}(["{_escaped(text)}"])'
        pair = (box, ids[after]) if direction == "upstream" else (ids[after], box)
        yield "  " + " -.- ".join(pair)


def _escaped(text: str) -> str:
    return "".join(c if c.isalnum() or c in "_. " else f"#{ord(c)};" for c in text)
