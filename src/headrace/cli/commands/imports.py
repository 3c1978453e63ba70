"""The import command."""

import os
from typing import TYPE_CHECKING, Any

import click

from headrace.cli import completion
from headrace.cli.invocation import Invocation, command_body
from headrace.cli.options import new_branch

if TYPE_CHECKING:
    from headrace.pipeline.imports import Imported


@click.command("import")
@click.argument("table", shell_complete=completion.tables)
@click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=click.Path(readable=False)
)
@click.option(
    "--mode",
    type=click.Choice(["create", "append", "replace"]),
    default="create",
    show_default=True,
    help="Make a new table, add to one, or replace one.",
)
@new_branch
@click.option("--partitioned-by", metavar="SPEC", help="For a new table, such as 'day(ts), shop'.")
@click.option(
    "--import-duplicate-files", is_flag=True, help="Also read files whose content the table has."
)
@click.option("--memory-limit", metavar="SIZE", help="For DuckDB, such as 2GB.")
@click.option("--from-table", metavar="NAME", help="A database: the table or view to read.")
@click.option("--delimiter", metavar="CHAR", help="CSV: if not one of , ; | and tab.")
@click.option("--sheet", metavar="NAME", help="Excel: the sheet, if the workbook has several.")
@click.option("--encoding", metavar="NAME", help="CSV, JSON: if not UTF-8, such as cp1252.")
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
@click.option("--text", multiple=True, metavar="COLUMN", help="A column to keep as text.")
@command_body("--param")
def import_(invocation: Invocation, table: str, files: tuple[str, ...], **options: Any) -> None:
    """Copy files or a database's table into a table.

    Files may be Parquet, CSV, JSON, Excel, DuckDB or an Iceberg table. A database may be
    PostgreSQL, MySQL or SQLite.

    \b
    headrace import raw.orders exports/orders_*.csv
    headrace import raw.users shop.duckdb --from-table users
    headrace import raw.users postgresql://reader@db/shop --from-table users
    """
    from headrace.cli.display.file_progress import FileProgressDisplay
    from headrace.client import CsvOptions

    # `import *.csv` would name the table after the first file, and leave that file's rows out.
    if "." in table and os.path.isfile(table):
        raise click.UsageError(
            f"{table} is a file. Name the table first, as in: headrace import raw.orders {table}"
        )
    csv = CsvOptions(**{k: options.pop(k) for k in CsvOptions.__struct_fields__ if k in options})
    with FileProgressDisplay() as display:
        done = invocation.client(display).import_files(table, files, csv=csv, **options)
    invocation.show(done, lambda: _summary(done, options["from_table"]))


def _summary(done: "Imported", from_table: str | None) -> str:
    from headrace.core.errors import counted

    where = f"{done.table} on {done.branch}"
    skipped = f" Skipped {counted(len(done.skipped), 'duplicate file')}." if done.skipped else ""
    if not done.commit:
        return f"Nothing to import into {where}.{skipped}"
    origin = from_table if from_table and done.files == 1 else counted(done.files, "file")
    what = f"{counted(done.rows, 'row')} from {origin}"
    return f"Imported {what} into {where} as commit {done.commit[:12]}.{skipped}"
