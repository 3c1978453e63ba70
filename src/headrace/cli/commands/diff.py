"""The diff command."""

from collections.abc import Iterator
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

from headrace.cli import completion
from headrace.cli.invocation import Invocation, command_body

if TYPE_CHECKING:
    from headrace.pipeline.differences import RowChanges, TableChange


@click.command()
@click.argument("before", metavar="A", shell_complete=completion.refs)
@click.argument("after", metavar="[B]", shell_complete=completion.refs, required=False)
@click.option(
    "--table",
    "tables",
    multiple=True,
    metavar="NAME",
    shell_complete=completion.tables,
    help="Only this table.",
)
@click.option("--rows", is_flag=True, help="Compare rows too.")
@click.option("--key", multiple=True, metavar="COLUMN", help="Pair rows by these columns.")
@click.option(
    "--no-key",
    "paired",
    flag_value=False,
    default=True,
    help="Compare whole rows, even of a table that has a key.",
)
@click.option(
    "--limit",
    "samples",
    type=click.IntRange(0),
    default=10,
    show_default=True,
    metavar="N",
    help="The differing rows to show.",
)
@click.option(
    "--format",
    type=click.Choice(["text", "markdown"]),
    default="text",
    help="markdown is a report for a pull request, with rows, checks and what lies downstream.",
)
@command_body("--param")
def diff(
    invocation: Invocation, before: str, after: str | None, format: str, rows: bool, **options: Any
) -> None:
    """Show what B, or else the current branch, has changed from A.

    A...B compares B with the commit where the two parted.

    \b
    headrace diff main try_this
    headrace diff main~1 main --rows --table orders --key order_id
    headrace diff main...try_this --format markdown
    """
    if format == "markdown":
        report = invocation.client().diff_report(before, after, **options)
        invocation.show(report, lambda: report.markdown)
        return
    found = invocation.client().diff(before, after, rows=rows, **options)
    lines = (line for change in found.tables for line in _lines(change))
    invocation.show(found, lambda: "\n".join(lines) or "No table differs.")


def _lines(change: "TableChange") -> Iterator[str]:
    from headrace.cli.display.output import printable
    from headrace.core.errors import counted

    counts = [n for n in (change.rows_before, change.rows_after) if n is not None]
    texts = [f"{n:,}" for n in counts[:-1]] + [counted(n, "row") for n in counts[-1:]]
    size = " -> ".join(texts) or change.kind
    status = "renamed" if change.renamed_from else change.status
    yield f"{status:<8} {_from_to(change.renamed_from, change.table)} ({size})"
    for column in change.columns:
        mark = "+" if not column.before else "-" if not column.after else "~"
        name, types = (
            _from_to(column.renamed_from, column.name),
            _from_to(column.before, column.after),
        )
        yield printable(f"  {mark} column {name} {types}")
    if change.inputs:
        yield printable(f"  It reads what changed: {', '.join(change.inputs)}")
    yield from (printable(f"  {line.expandtabs(4)}") for line in change.sql)
    if change.error:
        yield indent(f"Its rows could not be compared: {change.error}", "  ")
    if change.rows:
        yield indent("\n".join(_row_lines(change.rows)), "  ")


def _from_to(before: str | None, after: str | None) -> str:
    return " -> ".join(filter(None, dict.fromkeys((before, after))))


def _row_lines(rows: "RowChanges") -> Iterator[str]:
    from headrace.cli.display.output import printable, rows_grid

    tally = f"Rows: {rows.added:,} added, {rows.removed:,} removed"
    yield printable(
        f"{tally}, {rows.changed:,} changed, by {', '.join(rows.key)}" if rows.key else tally
    )
    for title, names in (("Left out", rows.excluded), ("Within a tolerance", rows.tolerated)):
        if names:
            yield printable(f"{title}: {', '.join(names)}")
    columns = ", ".join(f"{name} in {count:,}" for name, count in rows.changed_columns.items())
    for title, sample in (
        ("Added", rows.added_rows),
        ("Removed", rows.removed_rows),
        (printable(f"Changed ({columns})"), rows.changed_cells),
    ):
        if sample and sample.rows:
            yield f"{title}{'' if sample.complete else f', the first {len(sample.rows)}'}:"
            yield indent(rows_grid(sample, whole_cells=True), "  ")
