"""Writing what a loader function returned: rows, or what a dlt source gave."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.discards import DiscardGuard
from headrace.core.errors import DataError
from headrace.core.names import quote
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.ingest.scans import scan_of
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.irreplaceable_rows import DLT_STATE, STRATEGY, is_written_at_will
from headrace.pipeline.actions import Load, Strategy
from headrace.write.lost_rows import lost_rows
from headrace.write.strategies.load import load_rows
from headrace.write.unions import unite_files


class Extracted(Struct, frozen=True):
    """What a dlt source gave, and how its hints say to write that."""

    paths: list[str]
    state: str
    json_columns: list[str]
    #: None for a kind of merge that Headrace lacks.
    strategy: Strategy | None
    unique_key: tuple[str, ...] = ()
    cursor_column: str | None = None
    deleted_column: str | None = None
    #: The old rows that agree with a new one in these columns are removed.
    merge_key: tuple[str, ...] = ()


def with_rows(
    session: Session, table: TableVersion | None, paths: list[str], load: Load
) -> TableVersion:
    _check_replacing(table, load)
    for path in paths:
        unite_files(session, Path(path))
    scans = [session.scan_arrow(Path(path)) for path in paths]
    table = load_rows(session, table, list(map(session.describe, scans)), load)
    for scan, path in zip(scans, paths, strict=True):
        session.release_arrow(scan)
        Path(path).unlink()
    return table


def with_extracted(
    session: Session, table: TableVersion | None, extracted: Extracted, load: Load, reload: bool
) -> TableVersion:
    """A `write_strategy` of the source or the loader wins over dlt's hints."""
    is_hinted = not load.strategy
    if is_hinted:
        if not extracted.strategy:
            raise DataError(
                "Headrace follows a dlt merge only by its keys, with the latest row winning. "
                "Give the loader a write_strategy of its own. For scd2, use a snapshot model."
            )
        load = replace(
            load,
            strategy=extracted.strategy,
            unique_key=extracted.unique_key,
            cursor_column=extracted.cursor_column,
            deleted_column=extracted.deleted_column,
            restarts=reload and extracted.strategy == "append",
        )
        _check_replacing(table, load)
    # They differ in each load, so unchanged rows would rebuild their readers. SQLBuild has them.
    left_out = () if load.dlt else ("_dlt_id", "_dlt_load_id")
    parts = [_scanned(session, path, extracted.json_columns, left_out) for path in extracted.paths]
    replaced = None
    if is_hinted and extracted.merge_key and parts:
        key = ", ".join(map(quote, extracted.merge_key))
        replaced = session.describe(" UNION ".join(f"SELECT {key} FROM ({p.sql})" for p in parts))
    new = load_rows(session, table, parts, load, replaced)
    if table and is_hinted and load.restarts:
        cause = f"{load.table} starts anew (--reload), and not all rows came again."
        _refuse(load, lost_rows(session, table, new, ()), cause)
    return replace(new, properties=new.properties | {DLT_STATE: extracted.state})


def _scanned(
    session: Session, path: str, json_columns: list[str], left_out: tuple[str, ...]
) -> Rows:
    rows = session.describe(f"FROM {scan_of('parquet', [Path(path)])}")
    values = (
        f"{quote(c.name)}{'::JSON' * (c.name in json_columns)} AS {quote(c.name)}"
        for c in rows.columns
        if c.name not in left_out
    )
    return session.describe(f"SELECT {', '.join(values)} {rows.sql}")


def _check_replacing(table: TableVersion | None, load: Load) -> None:
    """A plan cannot see this coming where dlt's hints or statements chose the strategy."""
    has_grown = table and is_written_at_will(table) and table.properties[STRATEGY] != "table"
    if table and has_grown and load.replaces:
        _refuse(load, table.rows, f"{load.table} holds history, and its loader now replaces it.")


def _refuse(load: Load, rows: int | None, cause: str) -> None:
    if not load.may_discard and (refusals := DiscardGuard().check(load.table, rows, cause)):
        raise DataError(*refusals)
