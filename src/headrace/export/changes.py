"""Whether a table's rows differ from those that a destination holds, and by which rows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from headrace.core.errors import LakeError
from headrace.engine.errors import QueryError
from headrace.engine.rows import no_rows
from headrace.engine.session import Session
from headrace.export.writer import Receipt, Transfer
from headrace.increments.changes import Batch, RowChange, difference
from headrace.lake.format.objects import TableVersion
from headrace.lake.manifests import files_beyond
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.env_vars import variables_in
from headrace.pipeline.fingerprint import digest

#: Deleting this many rows one by one is always cheap enough.
_FEW_ROWS = 10_000
_MEGABYTES, _MEGABYTES_A_CORE = 384, 96


def content_of(version: TableVersion, snapshot: Snapshot, session: Session) -> str | None:
    """A digest of a table's or a view's rows. None if more than the commit decides them."""
    if not version.view:
        return version.content
    [(timezone,)] = session.execute("SELECT current_setting('TimeZone')")
    contents: dict[str, str] = {}
    pending = [version.view]
    while pending:
        view = pending.pop()
        for query in (view, *dict(view.inlined).values()):
            is_python = query.routine and query.routine.python
            if query.volatility or query.files or is_python or variables_in(query):
                return None
        for name in view.reads:
            if not (read := snapshot.get(name)):  # It is on another branch.
                return None
            if name.key not in contents and read.view:
                pending.append(read.view)
            contents[name.key] = read.content
    return digest(version.content, contents, timezone)


def change_since(transfer: Transfer, snapshot: Snapshot, session: Session) -> RowChange | None:
    """The rows to delete and add. None if they are unknown, or the whole table is less to send."""
    old, new, columns = transfer.previous, transfer.receipt, transfer.rows.columns
    if not old or not old.content or not new.content or old.layout != new.layout:
        return None
    if old.content == new.content:
        return RowChange(*[Batch(no_rows(columns), 0)] * 2)
    version = snapshot.store.get(new.version, TableVersion)
    # The old rows may be gone, or another lake's. Very wide ones may not fit in the memory.
    with suppress(LakeError, QueryError), _little_memory(session):
        if sides := _differing_rows(old, transfer, version, session):
            change = difference(session, columns, *sides)
            rows = session.count(transfer.rows.sql) if version.rows is None else version.rows
            if change.added.count < rows and change.removed.count <= max(rows, _FEW_ROWS):
                return change
    return None


@contextmanager
def _little_memory(session: Session) -> Iterator[None]:
    """Make a comparison of large tables spill to disk, long before it has most of the memory."""
    [(limit,)] = session.execute("SELECT current_setting('memory_limit')")
    megabytes = _MEGABYTES + _MEGABYTES_A_CORE * (os.cpu_count() or 1)
    session.alter(f"SET GLOBAL memory_limit = '{megabytes}MB'")
    try:
        yield
    finally:
        session.execute(f"SET GLOBAL memory_limit = '{limit}'")


def _differing_rows(
    held: Receipt, transfer: Transfer, new: TableVersion, session: Session
) -> tuple[list[str], list[str]] | None:
    """SELECTs of the old and the new rows, less the data files that both versions have."""
    store = session.lake.store
    old = store.get(held.version, TableVersion)
    if old.view:
        if content_of(old, Snapshot(store, held.commit), session) != held.content:
            return None
        return [f"FROM {session.definitions.view(old.view, held.commit)}"], [transfer.rows.sql]
    if not session.lake.is_whole(old):
        return None
    if new.view or old.schema.layout != new.schema.layout:
        return [session.scan(old).sql], [transfer.rows.sql]

    def beyond(own: TableVersion, other: TableVersion) -> list[str]:
        files = files_beyond(store, own.manifests, other.manifests)
        return [session.scan_files(own.schema, files)] if files else []

    return beyond(old, new), beyond(new, old)
