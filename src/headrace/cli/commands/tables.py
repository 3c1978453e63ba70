"""Commands on tables."""

from typing import TYPE_CHECKING

import click

from headrace.cli import completion
from headrace.cli.invocation import Invocation, command_body
from headrace.cli.options import at_ref, if_exists, on_branch

if TYPE_CHECKING:
    from headrace.pipeline.lake_info import TableInfo


@click.group()
def table() -> None:
    """List, describe, rename, drop, revert and compact tables.

    \b
    headrace table get orders
    """


@table.command("ls")
@at_ref
@click.option(
    "--namespace",
    metavar="NAME",
    shell_complete=completion.namespaces,
    help="Only those in this namespace.",
)
@command_body("--param")
def list_tables(invocation: Invocation, ref: str | None, namespace: str | None) -> None:
    """List the tables and views.

    \b
    headrace table ls --ref try_this
    """
    from headrace.cli.display.output import grid

    if not ref and invocation.shows_empty_list():
        return
    tables = list(invocation.client().get_tables(ref, filter_by_namespace=namespace))
    rows = (
        (t.fqn, t.kind, "" if t.rows is None else f"{t.rows:,}", t.owner or "imported")
        for t in tables
    )
    invocation.show(tables, lambda: grid(("name", "kind", "rows", "owner"), rows, right=[2]))


@table.command("get")
@click.argument("name", shell_complete=completion.tables)
@at_ref
@click.option("--schema", is_flag=True, help="Print a TableSchema class to paste.")
@command_body("--param")
def get_table(invocation: Invocation, name: str, ref: str | None, schema: bool) -> None:
    """Describe a table. With --json, this has its Iceberg metadata_location.

    \b
    headrace table get orders --json
    headrace table get orders --schema
    """
    from msgspec.structs import asdict

    if schema:
        source = invocation.client().get_table_schema(name, ref)
        invocation.show({"schema": source}, source.rstrip)
    else:
        info = invocation.client().get_table(name, ref)
        location = _location(info) if invocation.json else None
        invocation.show(asdict(info) | {"metadata_location": location}, lambda: _summary(info))


@table.command("rm")
@click.argument("name", shell_complete=completion.tables)
@on_branch
@if_exists
@command_body("--param")
def remove_table(invocation: Invocation, name: str, branch: str | None, if_exists: bool) -> None:
    """Drop a table in a new commit. Earlier commits keep it.

    \b
    headrace table rm raw.orders
    """
    tip = invocation.client().delete_table(name, branch, if_exists=if_exists)
    invocation.show(tip, lambda: f"{tip.name} is without {name}, at commit {tip.hash[:12]}.")


@table.command("rename")
@click.argument("name", shell_complete=completion.tables)
@click.argument("new_name")
@on_branch
@command_body("--param")
def rename_table(invocation: Invocation, name: str, new_name: str, branch: str | None) -> None:
    """Give a table another name in a new commit. No row is copied.

    For a model's table, `migrate_from` does this within a build, on every branch and lake.

    \b
    headrace table rename raw.orders shop_orders
    """
    tip = invocation.client().rename_table(name, new_name, branch)
    invocation.show(tip, lambda: f"{tip.name} has {name} as {new_name}, at commit {tip.hash[:12]}.")


@table.command("revert")
@click.argument("name", shell_complete=completion.tables)
@click.option(
    "--from",
    "--to",
    "--source-ref",
    "source",
    metavar="REF",
    shell_complete=completion.refs,
    required=True,
    help="Where the table is as wanted.",
)
@on_branch
@command_body("--param")
def revert_table(invocation: Invocation, name: str, source: str, branch: str | None) -> None:
    """Give one table the rows that it has at another ref. It makes a new commit.

    \b
    headrace table revert orders --from main~1
    """
    client = invocation.client()
    tip = client.revert_table(name, source_ref=source, into_branch=branch, replace=True)
    invocation.show(
        tip, lambda: f"{tip.name} has {name} as at {source}, at commit {tip.hash[:12]}."
    )


@table.command("compact")
@click.argument("name", shell_complete=completion.tables)
@on_branch
@command_body("--param")
def compact_table(invocation: Invocation, name: str, branch: str | None) -> None:
    """Join a table's small files. Its rows stay, and no model is built again.

    \b
    headrace table compact raw.events
    """
    done = invocation.client().compact_table(name, branch)
    text = f"Compacted {done.table} from {done.files_before:,} files to {done.files_after:,}."
    is_same = done.files_before == done.files_after
    invocation.show(done, lambda: f"{done.table} has nothing to compact." if is_same else text)


def _location(info: "TableInfo") -> str | None:
    from headrace.core.errors import HeadraceError

    try:
        return None if info.sql else info.metadata_location
    except HeadraceError as error:
        click.echo(f"warning: {error}", err=True)
        return None


def _summary(info: "TableInfo") -> str:
    from headrace.cli.display.output import grid
    from headrace.core.errors import counted
    from headrace.core.units import size_text

    size = f"{counted(info.rows or 0, 'row')} in {counted(info.files, 'file')}"
    size += f", {size_text(info.bytes)}"
    lines = [f"{info.fqn}: {info.kind if info.sql else size}", info.description]
    lines.append(f"Built by {info.owner}" if info.owner else "Imported")
    lines += [f"Partitioned by {', '.join(info.partitioned_by)}"] if info.partitioned_by else []
    columns = grid(("column", "type", "doc"), ((c.name, c.type, c.doc or "") for c in info.columns))
    return "\n\n".join(filter(None, ["\n".join(filter(None, lines)), columns, info.sql]))
