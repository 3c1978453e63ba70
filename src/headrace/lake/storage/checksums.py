"""Checksums of data files, and comparing a file with what the catalog says of it."""

import zlib
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from headrace.core.errors import NotFoundError
from headrace.lake.storage.interface import Storage, is_ephemeral_file

MISSING, RESIZED, ALTERED = "is missing", "has the wrong size", "does not match its checksum"
#: In place of a checksum, for a large cache file: once its seal is broken, it is made again.
SEAL_ONLY = ""
_CHUNK_SIZE = 2**20


class CatalogFile(Protocol):
    """A file as the catalog describes it. One of format 1 has no checksum."""

    @property
    def path(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def checksum(self) -> str | None: ...


class FileSummary(NamedTuple):
    """A `CatalogFile` without statistics, which takes little memory."""

    path: str
    size: int
    checksum: str | None


def checksum_of(content: IO[bytes]) -> str:
    """CRC-32, which finds every flipped bit, and lets other threads run meanwhile."""
    value = 0
    while chunk := content.read(_CHUNK_SIZE):
        value = zlib.crc32(chunk, value)
    return f"{value:08x}"


def file_checksum(path: Path) -> str:
    with path.open("rb") as content:
        return checksum_of(content)


def fault_of(storage: Storage, file: CatalogFile, reads: bool = True) -> str | None:
    """What is wrong with a file, or None. With `reads` off, only its size is checked."""
    if (size := storage.size(file.path)) != file.size:
        return MISSING if size is None else RESIZED
    if not (reads and file.checksum):
        return None
    path = file.path
    try:
        with (
            storage.fetch(path).open("rb")
            if is_ephemeral_file(path)
            else storage.open(path) as content
        ):
            if checksum_of(content) == file.checksum:
                return None
    except (FileNotFoundError, NotFoundError):
        return MISSING
    storage.seal(path, False)
    return ALTERED
