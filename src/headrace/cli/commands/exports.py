"""The export command."""

from typing import TYPE_CHECKING, Any

import click

from headrace.cli import completion
from headrace.cli.invocation import Invocation, command_body
from headrace.cli.options import at_ref

if TYPE_CHECKING:
    from headrace.pipeline.exports import Exported, ExportedTable


@click.command()
@click.argument("tables", nargs=-1, metavar="[TABLE]...", shell_complete=completion.tables)
@click.option(
    "--to",
    metavar="DESTINATION",
    type=click.Path(readable=False),
    help="postgresql://..., a .duckdb, .sqlite or .xlsx file, or a folder.",
)
@at_ref
@click.option(
    "--select", "-s", multiple=True, metavar="SELECTOR", help="As TABLE: marts.* +orders tag:daily."
)
@click.option("--exclude", multiple=True, metavar="SELECTOR", help="Not these.")
@click.option(
    "--format", type=click.Choice(["parquet", "csv"]), help="Of a folder's files, if not Parquet."
)
@click.option("--replace", is_flag=True, help="Also overwrite what Headrace did not make.")
@command_body("--param")
def export(
    invocation: Invocation,
    tables: tuple[str, ...],
    select: tuple[str, ...],
    to: str | None,
    replace: bool,
    **options: Any,
) -> None:
    """Write tables to a database, a workbook or a folder.

    A TABLE may be a selector. With no table and no --to, it runs the project's [exports.NAME].

    \b
    headrace export shop_revenue shop_ranking --to dashboard.duckdb
    headrace export 'tag:dashboard' --to postgresql://loader@db/reports
    headrace export 'marts.*' --to out/ --format csv --ref v1
    """
    tables += select
    if not tables and to is None and not any(options.values()):
        results = invocation.in_project().run_exports(replace=replace)
        invocation.show(results, lambda: "\n".join(map(_summary, results)))
    elif not tables or to is None:
        raise click.UsageError("Name tables and a destination: export orders --to shop.duckdb")
    else:
        done = invocation.client().export(tables, to, replace=replace, **options)
        invocation.show(done, lambda: _summary(done))


def _summary(done: "Exported") -> str:
    from headrace.cli.display.output import grid
    from headrace.core.errors import counted

    commit = f"commit {done.commit[:12]}"
    if not done.changed:
        return f"{done.destination} is up to date with {commit}."
    rows = [(table.table, table.name, _sent(table)) for table in done.tables]
    total = f"Exported {counted(len(done.changed), 'table')} of {commit} to {done.destination}."
    return f"{grid(('table', 'as', 'sent'), rows)}\n{total}"


def _sent(table: "ExportedTable") -> str:
    from headrace.core.errors import counted

    if table.how == "changes":
        return f"{counted(table.added, 'row')} added, {table.removed:,} removed"
    return counted(table.added, "row") if table.how == "whole" else table.how
