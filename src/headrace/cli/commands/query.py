"""The query command."""

import shutil
import sys
from pathlib import Path
from typing import Any

import click

from headrace.cli.invocation import Invocation, command_body
from headrace.cli.options import at_ref

_TABLE_ROWS = 40
_FILE_FORMATS = ("csv", "json", "jsonl", "parquet")


@click.command()
@click.argument("sql")
@at_ref
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", *_FILE_FORMATS]),
    help="By default table, or what the output file's name says.",
)
@click.option("--all-rows", is_flag=True, help="Do not cut a table short. Other formats never are.")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to a file.")
@command_body("--param")
def query(
    invocation: Invocation,
    sql: str,
    ref: str | None,
    form: Any,
    all_rows: bool,
    output: Path | None,
) -> None:
    """Run a SELECT on the lake.

    \b
    headrace query "SELECT * FROM orders WHERE amount > 50"
    headrace query "FROM orders" --ref main~1 --output before.csv
    headrace query "FROM public__dev.orders EXCEPT FROM orders"
    """
    from tempfile import TemporaryDirectory

    from headrace.cli.display.output import rows_grid
    from headrace.core.errors import counted

    if invocation.json and form not in (None, "json"):
        raise click.UsageError(f"--json and --format {form} contradict each other.")
    if sql.replace(".", "_").isidentifier():
        raise click.UsageError(f'That is no query. For a table, write: headrace query "FROM {sql}"')
    suffix = output.suffix[1:].lower() if output else ""
    if not form and not invocation.json and suffix not in ("", "txt", *_FILE_FORMATS):
        raise click.UsageError(f"Headrace does not write .{suffix} files. Pass --format.")
    form = form or ("json" if invocation.json else suffix if suffix in _FILE_FORMATS else "table")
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
        written = client.query_to_file(output, sql, format=form, ref=ref)
        click.echo(f"Wrote {counted(written, 'row')} to {output}", err=True)
    elif form == "parquet":
        raise click.UsageError("--format parquet needs --output FILE.")
    else:
        with TemporaryDirectory() as folder:  # So a query that fails midway prints nothing.
            client.query_to_file(path := Path(folder, "rows"), sql, format=form, ref=ref)
            with path.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
