"""How old a source is."""

from typing import Literal

from headrace.core.errors import DataError
from headrace.core.names import TableName, literal
from headrace.engine.connection import Connection
from headrace.engine.rows import subquery
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.checks import Freshness
from headrace.pipeline.updates import span_words

Status = Literal["passed", "warned", "failed"]


def last_change(snapshot: Snapshot, table: TableName) -> str:
    """A SELECT of the time of the commit that gave a table its rows."""
    version = snapshot.get(table)
    assert version
    while (
        (parent := snapshot.parent())
        and (before := parent.get(table))
        and before.content == version.content
    ):
        snapshot = parent
    return f"SELECT {literal(snapshot.commit.time)}::TIMESTAMPTZ"


def age_of(connection: Connection, check: Freshness, newest: str) -> tuple[Status, str]:
    """Check the time that `newest` selects against the limits, in the project's time zone."""
    found = connection.execute(f"SELECT COLUMNS(*)::VARCHAR FROM {subquery(newest)} LIMIT 2")
    if len(found) > 1 or (found and len(found[0]) > 1):
        raise DataError("A freshness query must give one value.")
    if not found or (value := found[0][0]) is None:
        status: Status = (
            "failed" if check.error_after else "warned" if check.warn_after else "passed"
        )
        return status, f"{check.name} has no rows."
    said = f"{check.name} is at {value}"
    for limit in filter(None, (check.error_after, check.warn_after)):
        if connection.execute(f"SELECT ?::TIMESTAMPTZ < now() - {limit}", value)[0][0]:
            status = "failed" if limit == check.error_after else "warned"
            return status, f"{said}, which is past its {span_words(limit)} limit."
    return "passed", f"{said}."
