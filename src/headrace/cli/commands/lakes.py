"""Commands on whole lakes: lake path, verify, init, copy and claim."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from headrace.cli.invocation import Invocation, command_body, shared_options

if TYPE_CHECKING:
    from headrace.lake.maintenance.verify import DamagedTable, Verified

_FAULTS_SHOWN = 5
_data = click.option(
    "--data", metavar="LOCATION", help="Where its files go: s3://BUCKET/PREFIX or a folder."
)
_endpoint = click.option("--endpoint", metavar="URL", help="The address of an S3-compatible store.")


@click.group()
@shared_options("--param")
def lake() -> None:
    """Find or verify a lake, make one for a team, or move one.

    \b
    headrace lake copy .headrace ../backup
    """


@lake.command("path")
@command_body("--param")
def lake_path(invocation: Invocation) -> None:
    """Print where the lake is, or will be made.

    \b
    headrace lake path
    """
    address = invocation.client().lake_address()
    invocation.show({"lake": address}, lambda: address)


@lake.command("verify")
@command_body("--param")
def verify_lake(invocation: Invocation) -> None:
    """Check every object and data file. On damage, show the way back and exit with 1.

    \b
    headrace lake verify
    """
    from headrace.cli.display.file_progress import FileProgressDisplay

    with FileProgressDisplay() as display:
        found = invocation.client(display).verify_lake()
    invocation.show(found, lambda: "\n".join(_findings(found)))
    if not found.whole:
        sys.exit(1)


@lake.command("init")
@click.argument("address", required=False)
@_data
@_endpoint
@command_body("--param")
def init_lake(
    invocation: Invocation, address: str | None, data: str | None, endpoint: str | None
) -> None:
    """Make a lake, and record where its data lives.

    \b
    headrace lake init postgresql://db.example.com/lakes --data s3://shop/lake
    """
    if address is not None:
        _name_lake(invocation, address)
    made = invocation.client().init_lake(data, endpoint=endpoint)
    invocation.show({"lake": made}, lambda: f"Created a lake at {made}")


@lake.command("copy")
@click.argument("source")
@click.argument("destination")
@_data
@_endpoint
@command_body("--param")
def copy_lake(
    invocation: Invocation, source: str, destination: str, data: str | None, endpoint: str | None
) -> None:
    """Copy a lake with all its history. If that is interrupted, run it again.

    \b
    headrace lake copy .headrace postgresql://db.example.com/lakes --data s3://shop/lake
    """
    from headrace.core.errors import counted
    from headrace.core.units import size_text

    _name_lake(invocation, source)
    done = invocation.client().copy_lake(destination, data, endpoint=endpoint)
    files = f"{counted(done.files, 'file')} ({size_text(done.bytes)})"
    invocation.show(done, lambda: f"Copied {counted(done.refs, 'ref')} and {files} to {done.lake}")


@lake.command("claim")
@command_body("--param")
def claim_lake(invocation: Invocation) -> None:
    """Give a restored catalog its data again. The one it came from can then only read.

    \b
    headrace lake claim --lake postgresql://db.example.com/restored
    """
    claimed = invocation.client().claim_lake()
    invocation.show({"lake": claimed}, lambda: f"Only {claimed} can now change its data.")


def _findings(found: "Verified") -> Iterator[str]:
    from headrace.core.errors import counted
    from headrace.core.units import size_text

    for table in found.tables:
        where = f"on {table.ref}" if table.ref else "in earlier commits"
        yield f"{table.table} is damaged {where}:"
        yield from _some(table.faults)
        yield from (f"  {line}" for line in _way_back(table))
    if found.catalog:
        yield "The catalog is damaged. Restore it from a copy, if a table that you need is hit:"
        yield from _some(found.catalog)
    if found.without_checksum:
        older = counted(found.without_checksum, "file")
        yield f"Only the size was checked of {older} from before there were checksums."
    checked = f"{counted(found.objects, 'object')} and {counted(found.files, 'file')}"
    verdict = "The lake is whole." if found.whole else "The lake is damaged."
    yield f"Checked {checked} ({size_text(found.bytes)}). {verdict}"
    if found.tables:
        yield "Best restore the files from a copy, which loses no rows."


def _some(faults: tuple[str, ...]) -> Iterator[str]:
    yield from (f"  {fault}" for fault in faults[:_FAULTS_SHOWN])
    if rest := faults[_FAULTS_SHOWN:]:
        yield f"  and {len(rest):,} more"


def _way_back(table: "DamagedTable") -> Iterator[str]:
    if not table.ref:
        yield "No current table needs these. `headrace gc --older-than SPAN` drops old commits."
    elif table.last_whole:
        yield f"Its last whole version is in commit {table.last_whole[:12]}."
    else:
        yield "No earlier version is whole."
    if table.command:
        purpose = "To go back to it" if table.last_whole else "To drop it and make it anew"
        yield f"{purpose}: {table.command}"


def _name_lake(invocation: Invocation, address: str) -> None:
    if not address or invocation.given.setdefault("--lake", address) != address:
        raise click.UsageError("Name one lake.")
