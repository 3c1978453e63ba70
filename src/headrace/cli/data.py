"""Commands on the lake: import, query, table and log."""

import shutil
import sys
from pathlib import Path
from typing import Any

import click

from headrace.cli.invocation import Invocation, command_body

_TABLE_ROWS = 40
_ref = click.option(
    "--ref",
    "--branch",
    "ref",
    default="main",
    metavar="REF",
    help="A branch, @hash, branch~N or run:ID.",
)


@click.command("import")
@click.argument("table")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--mode",
    type=click.Choice(["create", "append", "replace"]),
    default="create",
    show_default=True,
)
@click.option(
    "--branch", default="main", metavar="NAME", help="The branch. A new one starts from main."
)
@click.option("--delimiter", metavar="CHAR", help="CSV: if not one of , ; | and tab.")
@click.option("--encoding", metavar="NAME", help="CSV: if not UTF-8, such as cp1252.")
@click.option(
    "--skip", type=click.IntRange(0), metavar="N", help="CSV: the lines above the header."
)
@click.option("--decimal", type=click.Choice([".", ","]), help="CSV: the decimal mark.")
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"]), help="CSV: how to read 01/02/2026."
)
@click.option(
    "--null", multiple=True, metavar="TEXT", help="CSV: what stands for NULL, such as NA."
)
@click.option("--text", multiple=True, metavar="COLUMN", help="CSV: a column to keep as text.")
@command_body("--param")
def import_(
    invocation: Invocation, table: str, files: tuple[str, ...], mode: Any, branch: str, **csv: Any
) -> None:
    """Copy Parquet and CSV files into a table.

    \b
    headrace import raw.orders exports/orders_*.csv
    """
    from headrace.client import CsvOptions
    from headrace.graph.errors import counted

    done = invocation.client().import_files(
        table, files, mode=mode, branch=branch, csv=CsvOptions(**csv)
    )
    what = f"{counted(done.rows, 'row')} from {counted(done.files, 'file')}"
    invocation.show(
        done, lambda: f"Imported {what} into {done.table} on {branch} as commit {done.commit[:12]}."
    )


@click.command()
@click.argument("sql")
@_ref
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "csv", "parquet"]),
    help="By default table, or what the output file's name says.",
)
@click.option("--all-rows", is_flag=True, help="Do not cut a table short. Other formats never are.")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to a file.")
@command_body("--param")
def query(
    invocation: Invocation, sql: str, ref: str, form: Any, all_rows: bool, output: Path | None
) -> None:
    """Run a SELECT on the lake.

    \b
    headrace query "SELECT * FROM orders WHERE amount > 50"
    headrace query "FROM orders" --ref main~1 --output before.csv
    """
    from tempfile import TemporaryDirectory

    from headrace.cli.output import rows_grid
    from headrace.graph.errors import counted

    if invocation.json and form not in (None, "json"):
        raise click.UsageError(f"--json and --format {form} contradict each other.")
    suffix = output.suffix[1:].lower() if output else ""
    if not form and not invocation.json and suffix not in ("", "txt", "csv", "json", "parquet"):
        raise click.UsageError(f"Headrace does not write .{suffix} files. Pass --format.")
    form = form or (
        "json" if invocation.json else suffix if suffix in ("csv", "json", "parquet") else "table"
    )
    client = invocation.client()
    if form == "table":
        whole = all_rows or output is not None
        rows = client.query_to_text(sql, ref=ref, limit=None if whole else _TABLE_ROWS)
        note = (
            ""
            if rows.complete
            else f"\nOnly the first {_TABLE_ROWS} rows are shown. --all-rows shows all."
        )
        with click.open_file(output or "-", "w", encoding="utf-8") as file:
            click.echo(rows_grid(rows, whole) + note, file)
    elif output:
        written = client.query_to_file(sql, output, format=form, ref=ref)
        click.echo(f"Wrote {counted(written, 'row')} to {output}", err=True)
    elif form == "parquet":
        raise click.UsageError("--format parquet needs --output FILE.")
    else:
        with TemporaryDirectory() as folder:  # So a query that fails midway prints nothing.
            client.query_to_file(sql, path := Path(folder, "rows"), format=form, ref=ref)
            with path.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)


@click.group()
def table() -> None:
    """List and describe tables."""


@table.command("ls")
@_ref
@command_body("--param")
def list_tables(invocation: Invocation, ref: str) -> None:
    """List the tables and views.

    \b
    headrace table ls --ref try_this
    """
    from headrace.cli.output import grid

    tables = invocation.client().get_tables(ref=ref)
    rows = (
        (
            f"{t.namespace}.{t.name}",
            t.kind,
            "" if t.rows is None else f"{t.rows:,}",
            t.owner or "imported",
        )
        for t in tables
    )
    invocation.show(tables, lambda: grid(("name", "kind", "rows", "owner"), rows, right=[2]))


@table.command("get")
@click.argument("name")
@_ref
@click.option("--schema", is_flag=True, help="Print a TableSchema class to paste.")
@command_body("--param")
def get_table(invocation: Invocation, name: str, ref: str, schema: bool) -> None:
    """Describe a table.

    \b
    headrace table get orders --schema
    """
    from headrace.cli.summaries import table_summary

    if schema:
        source = invocation.client().get_table_schema(name, ref=ref)
        invocation.show({"schema": source}, source.rstrip)
    else:
        info = invocation.client().get_table(name, ref=ref)
        invocation.show(info, lambda: table_summary(info))


@click.command()
@click.argument("start", required=False, metavar="[REF]")
@_ref
@click.option("--limit", "-n", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@command_body("--param")
def log(invocation: Invocation, start: str | None, ref: str, limit: int | None) -> None:
    """List the commits, newest first.

    \b
    headrace log -n 5
    """
    from headrace.cli.output import grid
    from headrace.graph.errors import listed

    if start and ref not in ("main", start):
        raise click.UsageError("Name one ref.")
    commits = invocation.client().get_commits(ref=start or ref, limit=limit)
    rows = (
        (c.hash[:12], c.time[:19].replace("T", " "), c.author, c.message, listed(c.tables, 3))
        for c in commits
    )
    invocation.show(
        commits, lambda: grid(("commit", "time (UTC)", "author", "message", "tables"), rows)
    )


COMMANDS = (import_, query, table, log)
