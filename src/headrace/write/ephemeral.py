"""Ephemeral results: cached for the models that read them, but never published."""

from pathlib import Path

from headrace.engine import types
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.lake.format.objects import ArrowTable, TableVersion
from headrace.lake.storage.checksums import SEAL_ONLY, file_checksum
from headrace.lake.storage.folder import Folder
from headrace.write import writes

_MAX_CHECKSUMMED = 16 * 2**20


def keep(session: Session, rows: Rows, subject: object) -> TableVersion | ArrowTable:
    """Run a SELECT into an Arrow file, or into data files if Arrow would change a type."""
    if not all(map(types.survives_arrow, rows.columns)):
        return writes.create(session, rows, subject, area="cache")
    from headrace.engine.arrow import write_file

    path = session.scratch_path(".arrow")
    return _cached(session, path, rows, write_file(session, rows, path))


def keep_file(
    session: Session, rows: Rows, subject: object, path: Path, count: int
) -> TableVersion | ArrowTable:
    """Like `keep`, for rows read from an Arrow file. It caches that very file if it can."""
    from headrace.engine.arrow import is_canonical

    if all(map(types.survives_arrow, rows.columns)) and is_canonical(session, rows, path):
        return _cached(session, path, rows, count)
    return keep(session, rows, subject)


def _cached(session: Session, path: Path, rows: Rows, count: int) -> ArrowTable:
    size, storage = path.stat().st_size, session.lake.storage
    [name] = storage.keep([path], "cache")
    session.lake.integrity.note_written([name])
    # Seals do not survive a bucket, nor a file system with coarse times.
    if size > _MAX_CHECKSUMMED and isinstance(storage, Folder) and storage.is_sealed(name, size):
        return ArrowTable(name, rows.columns, count, size, SEAL_ONLY)
    return ArrowTable(name, rows.columns, count, size, file_checksum(storage.fetch(name)))
