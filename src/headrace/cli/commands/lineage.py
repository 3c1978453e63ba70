"""The lineage command."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import click

from headrace.cli.invocation import Invocation, command_body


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
@command_body()
def lineage(invocation: Invocation, name: str, direction: Any, form: str) -> None:
    """Show what a model or a column comes from and goes into.

    \b
    headrace lineage orders
    headrace lineage orders.amount --direction upstream --format mermaid
    """
    if invocation.json and form == "mermaid":
        raise click.UsageError("--json and --format mermaid contradict each other.")
    trace = invocation.in_project().lineage(
        name, direction=direction, parameters=invocation.parameters
    )
    for node, reason in trace.unknown.items():
        click.echo(f"warning: The columns of {node} cannot be followed: {reason}", err=True)
    if form == "json":
        invocation.given["--json"] = True
    lines = [trace.name]
    for title, pairs in (
        ("upstream", [(link.target, link.source) for link in trace.upstream]),
        ("downstream", [(link.source, link.target) for link in trace.downstream]),
    ):
        lines += [f"{title}:", *_tree(trace.name, pairs)] if pairs else []
    links = [(link.source, link.target) for link in (*trace.upstream, *trace.downstream)]
    invocation.show(
        trace, lambda: "\n".join(_mermaid(trace.name, links) if form == "mermaid" else lines)
    )


def _tree(root: str, pairs: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Each name's branches are drawn once."""
    children = defaultdict(list)
    for parent, child in pairs:
        children[parent].append(child)
    pending, seen = [(child, 1) for child in reversed(children[root])], set()
    while pending:
        name, depth = pending.pop()
        yield "  " * depth + name + (" (see above)" if name in seen and children[name] else "")
        if name not in seen:
            seen.add(name)
            pending += [(child, depth + 1) for child in reversed(children[name])]


def _mermaid(root: str, links: list[tuple[str, str]]) -> Iterator[str]:
    names = dict.fromkeys([root, *(name for link in links for name in link)])
    ids = {name: f"n{number}" for number, name in enumerate(names)}
    yield "flowchart LR"
    for name, key in ids.items():
        text = "".join(c if c.isalnum() or c in "_. " else f"#{ord(c)};" for c in name)
        yield f'  {key}["{text}"]'
    yield from (f"  {ids[source]} --> {ids[target]}" for source, target in links)
