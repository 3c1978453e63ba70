"""The query command."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from headrace.cli.invocation import Invocation, command_body
from headrace.cli.options import at_ref

_FILE_FORMATS = ("csv", "json", "jsonl", "parquet")


@click.command()
@click.argument("sql", required=False)
@click.option(
    "--file",
    "-f",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Read the query from a file. With no query given, standard input is read.",
)
@at_ref
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", *_FILE_FORMATS]),
    help="By default table, or what the output file's name says.",
)
@click.option("--all-rows", is_flag=True, help="Do not cut a table short. Other formats never are.")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to a file.")
@command_body()
def query(
    invocation: Invocation,
    sql: str | None,
    file: str | None,
    ref: str | None,
    form: Any,
    all_rows: bool,
    output: Path | None,
) -> None:
    """Run a SELECT on the lake. It may use the project's macros and variables.

    \b
    headrace query "SELECT * FROM orders WHERE amount > 50"
    headrace query "FROM orders" --ref main~1 --output before.csv
    headrace query "FROM public__dev.orders EXCEPT FROM orders"
    headrace query --file report.sql --param minimum_amount=10
    """
    from headrace.cli.display.rows import TABLE_ROWS, print_query, rows_text
    from headrace.core.errors import counted

    if invocation.json and form not in (None, "json"):
        raise click.UsageError(f"--json and --format {form} contradict each other.")
    sql = _text(sql, file)
    suffix = output.suffix[1:].lower() if output else ""
    if not form and not invocation.json and suffix not in ("", "txt", *_FILE_FORMATS):
        raise click.UsageError(f"Headrace does not write .{suffix} files. Pass --format.")
    form = form or ("json" if invocation.json else suffix if suffix in _FILE_FORMATS else "table")
    client, parameters = invocation.client(), invocation.parameters
    if form == "table":
        whole = all_rows or output is not None
        limit = None if whole else TABLE_ROWS
        rows = client.query_to_text(sql, ref=ref, limit=limit, parameters=parameters, expand=True)
        with click.open_file(output or "-", "w", encoding="utf-8") as target:
            click.echo(rows_text(rows, whole, "--all-rows shows all."), target)
    elif output:
        written = client.query_to_file(
            output, sql, format=form, ref=ref, parameters=parameters, expand=True
        )
        click.echo(f"Wrote {counted(written, 'row')} to {output}", err=True)
    elif form == "parquet":
        raise click.UsageError("--format parquet needs --output FILE.")
    else:
        print_query(client, sql, form, ref, parameters)


def _text(sql: str | None, file: str | None) -> str:
    """The query, from the argument, a file or standard input."""
    if file and sql is not None:
        raise click.UsageError("Give a query or --file, not both.")
    if not file and sql is None and sys.stdin.isatty():
        raise click.UsageError("Give a query, or --file. `headrace shell` has a prompt.")
    is_path = sql and sql.endswith(".sql") and (os.path.isfile(sql) or " " not in sql)
    if sql is None or sql == "-" or is_path:
        path = file or sql or "-"
        with click.open_file(path, encoding="utf-8-sig", errors="surrogateescape") as given:
            return str(given.read())
    if sql.replace(".", "_").isidentifier():
        raise click.UsageError(f'That is no query. For a table, write: headrace query "FROM {sql}"')
    return sql
