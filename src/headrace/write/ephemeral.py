"""Ephemeral results: cached for the models that read them, but never published."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from headrace.core.shared_columns import SharedColumns
from headrace.engine import types
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.lake.format.objects import ArrowFile, ArrowTable, TableVersion
from headrace.lake.storage.checksums import SEAL_ONLY, file_checksum
from headrace.lake.storage.folder import Folder
from headrace.write import writes

_MAX_CHECKSUMMED = 16 * 2**20


class ArrowResult(NamedTuple):
    """What Python returned: a file, and the columns that it left in the files of its inputs."""

    path: Path
    shared: SharedColumns
    #: The inputs' files that are in the cache.
    cached: Collection[ArrowFile]
    #: Those in scratch space that nothing else will read.
    spare: Collection[Path | None]

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in (self.path, *map(Path, self.shared)))


def keep(session: Session, rows: Rows, subject: object) -> TableVersion | ArrowTable:
    """Run a SELECT into an Arrow file, or into data files if Arrow would change a type."""
    if not all(map(types.survives_arrow, rows.columns)):
        return writes.create(session, rows, subject, area="cache")
    from headrace.engine.arrow import write_file

    path = session.scratch_path(".arrow")
    count = write_file(session, rows, path)
    file = _cached(session, path)
    return ArrowTable(file.path, rows.columns, count, file.size, file.checksum)


def keep_files(
    session: Session, rows: Rows, subject: object, result: ArrowResult
) -> TableVersion | ArrowTable:
    """Like `keep`, for rows read from Arrow files. It caches those very files if it can."""
    from headrace.engine.arrow import is_canonical, map_file

    table = map_file(result.path, result.shared)
    if not (all(map(types.survives_arrow, rows.columns)) and is_canonical(session, rows, table)):
        return keep(session, rows, subject)
    shared = tuple(_shared(session, Path(path), result) for path in result.shared)
    file = _cached(session, result.path)
    size = sum(each.size for each in (file, *shared))
    return ArrowTable(file.path, rows.columns, table.num_rows, size, file.checksum, shared)


def _shared(session: Session, path: Path, result: ArrowResult) -> ArrowFile:
    """An input's file as part of a result, or a copy of the columns that the result has of it.

    A result takes at most twice its own size, and a column that it dropped never enters the cache.
    """
    from headrace.engine.arrow import copy_columns, map_file

    positions, table = result.shared[str(path)], map_file(path)
    used = sorted({there for _, there in positions})
    file = next((each for each in result.cached if Path(each.path).name == path.name), None)
    if file and 2 * table.select(used).get_total_buffer_size() >= table.get_total_buffer_size():
        session.lake.storage.holds(file.path, file.size)  # Or it would be evicted first.
    elif path in result.spare and len(used) == table.num_columns:
        file = _cached(session, path)
    else:
        copy_columns(path, used, copy := session.scratch_path(".arrow"))
        file = _cached(session, copy)
        positions = [(here, used.index(there)) for here, there in positions]
    return replace(file, positions=tuple((here, there) for here, there in positions))


def _cached(session: Session, path: Path) -> ArrowFile:
    size, storage = path.stat().st_size, session.lake.storage
    [name] = storage.keep([path], "cache")
    session.lake.integrity.note_written([name])
    # Seals do not survive a bucket, nor a file system with coarse times.
    if size > _MAX_CHECKSUMMED and isinstance(storage, Folder) and storage.is_sealed(name, size):
        return ArrowFile(name, size, SEAL_ONLY)
    return ArrowFile(name, size, file_checksum(storage.fetch(name)))
