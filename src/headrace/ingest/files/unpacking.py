"""Decompressing files and unpacking zips, while taking a digest of each file's content."""

import bz2
import gzip
import hashlib
import lzma
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path, PurePosixPath
from typing import IO, Any

from headrace.core.errors import DataError
from headrace.engine.session import Session
from headrace.ingest.files.local import data_among, folder_values
from headrace.ingest.files.user_file import ZIP, DigestedFile, UserFile
from headrace.ingest.progress import Meter
from headrace.pipeline.fingerprint import digest


def _open_zstd(file: IO[bytes]) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(file, "zstd")


_OPENERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
}
_BROKEN = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_CHUNK_BYTES = 2**20
#: Some file systems keep times no finer than this, so a newer file can change and keep its times.
_TICK_SECONDS = 2


def unpacked(
    session: Session, file: UserFile, meter: Meter, notify: Callable[[str], None]
) -> Iterator[DigestedFile]:
    """The file itself, or a plain copy of what it holds if it is compressed or an archive."""
    try:
        if file.format != ZIP and file.path.suffix.lower() not in _OPENERS:
            yield _in_place(file, meter)
            return
        with file.path.open("rb") as raw:
            yield from _copied(session, file, raw, lambda: meter.within(raw.tell()), notify)
    except _BROKEN as error:
        cause = getattr(error, "strerror", None) or error
        raise DataError(f"{file.name}: It cannot be read. {str(cause).rstrip('.')}.") from error


def _copied(
    session: Session,
    file: UserFile,
    raw: IO[bytes],
    tick: Callable[[], None],
    notify: Callable[[str], None],
) -> Iterator[DigestedFile]:
    opener = _OPENERS.get(PurePosixPath(file.name).suffix.lower(), nullcontext)
    if file.format != ZIP:
        copy = session.scratch_path(f".{file.format}")
        with opener(raw) as source, copy.open("wb") as out:
            content = _hashed(source, tick, out)
        yield DigestedFile(file._replace(path=copy), _with_folders(content, file))
        return
    with zipfile.ZipFile(raw) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        entries.sort(key=lambda entry: entry.filename)
        names = [PurePosixPath(entry.filename) for entry in entries]
        formats = dict(data_among(names, file.name, notify))
        if not formats:
            raise DataError(f"{file.name}: It holds no data file.")
        for name, entry in zip(names, entries, strict=True):
            if not (form := formats.get(name)):
                continue
            folders = file.folders | folder_values(name)
            member = UserFile(f"{file.name}/{name}", file.path, form, folders)
            try:
                if form == ZIP:
                    raise NotImplementedError("It is a zip in a zip")
                source = archive.open(entry)
            except RuntimeError as error:  # A password, or a method that Python lacks.
                cause = "It has a password" if entry.flag_bits & 1 else error
                raise DataError(f"{member.name}: {cause}. Unpack it first.") from error
            with source:
                yield from _copied(session, member, source, tick, notify)


def _in_place(file: UserFile, meter: Meter) -> DigestedFile:
    def read() -> str:
        with file.path.open("rb") as raw:
            return _hashed(raw, lambda: meter.within(raw.tell()))

    status = _file_status(file.path)
    is_fresh = time.time() - file.path.stat().st_ctime < _TICK_SECONDS
    content = read()

    def verify() -> None:
        if _file_status(file.path) != status or (is_fresh and read() != content):
            raise DataError(
                f"{file.name}: It changed while it was read, so nothing was imported. "
                "Try again when it is complete."
            )

    return DigestedFile(file, _with_folders(content, file), verify)


def _file_status(path: Path) -> tuple[int, ...]:
    try:
        found = path.stat()
    except FileNotFoundError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _hashed(source: IO[bytes], tick: Callable[[], None], copy: IO[bytes] | None = None) -> str:
    content = hashlib.sha256()
    while chunk := source.read(_CHUNK_BYTES):
        content.update(chunk)
        if copy:
            copy.write(chunk)
        tick()
    return content.hexdigest()


def _with_folders(content: str, file: UserFile) -> str:
    """The same bytes under `year=2025` and `year=2026` are different rows."""
    return digest(content, sorted(file.folders.items())) if file.folders else content
