"""Storage in a folder.

A file that is known to be intact is *sealed*: the last digits of its modification time are set to a
value derived from its name. Any program that writes to the file changes that time, so one `stat`
tells whether it must be checksummed again.
"""

import os
import threading
import zlib
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from headrace.core.errors import LakeError
from headrace.lake.storage.interface import Area, Storage, StoredFile, is_ephemeral_file, new_name
from headrace.lake.storage.locks import held_folder

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_SYNCS_AT_ONCE = 16
#: A seal is the part of the modification time below 10 ms, in steps of 100 ns.
_SEAL_SPAN, _SEAL_STEP = 10**7, 100


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@cache
def _sync_threads() -> "ThreadPoolExecutor":
    """Files are synced in parallel, so that the disk can serve them with one flush."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_SYNCS_AT_ONCE)


os.register_at_fork(after_in_child=_sync_threads.cache_clear)  # A child inherits no threads.


def _sync_if_kept(path: Path) -> None:
    with suppress(FileNotFoundError):  # It only passed rows on, and has been removed.
        sync(path)


def _seal_of(name: str) -> int:
    """The nanoseconds that a sealed file of this name has in its modification time."""
    return zlib.crc32(os.path.basename(name).encode()) * _SEAL_STEP % _SEAL_SPAN


class Folder:
    """A `Storage`. A test's temporary lake also reads the files of the real one, its `lender`."""

    def __init__(self, root: Path, lender: Storage | None = None) -> None:
        self.root = root
        self._lender = lender
        self._syncs: set[Future[None]] = set()
        self._touching = threading.Lock()

    def fetch(self, name: str) -> Path:
        return self.root / name

    def source(self, name: str, size: int) -> str:
        return name if "://" in name else os.path.join(self.root, name)

    def file_system(self) -> Any:
        assert self._lender, "only borrowed files lie elsewhere"
        return self._lender.file_system()

    def location(self, name: str) -> str:
        return str((self.root / name).absolute())

    def share(self, names: Iterable[str]) -> None:
        """Every machine that can open the lake can read this folder."""
        self.await_syncs()

    def await_syncs(self) -> None:
        for each in self._syncs.copy():
            if error := each.exception():  # It stays, as a second sync could hide the loss.
                raise LakeError(f"New files in {self.root} could not be saved to disk: {error}")
            self._syncs.discard(each)

    def exists(self, name: str) -> bool:
        return (self.root / name).exists()

    def open(self, name: str) -> AbstractContextManager[IO[bytes]]:
        return (self.root / name).open("rb")

    def write(self, name: str, content: IO[bytes]) -> None:
        import shutil

        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f".{os.urandom(8).hex()}")
        try:
            with content, unfinished.open("wb") as file:
                shutil.copyfileobj(content, file)
            sync(unfinished)
            unfinished.replace(path)
            sync(path.parent)
        finally:
            unfinished.unlink(missing_ok=True)

    def create(self, name: str, content: bytes) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            file = path.open("xb")
        except FileExistsError:
            return
        try:
            with file:
                file.write(content)
            sync(path)
            sync(path.parent)
        except BaseException:
            path.unlink()
            raise

    def keep(self, files: Iterable[Path], area: Area) -> list[str]:
        import shutil

        folder, names = self.root / area, []
        folder.mkdir(exist_ok=True)
        for file in files:
            names.append(new_name(area, file))
            # Across file systems, copy no metadata: the target sets times and permissions.
            shutil.move(file, self.root / names[-1], shutil.copyfile)
            self.seal(names[-1])
        if not self._lender:  # A test's lake is removed when the test ends.
            paths = [*(self.root / name for name in names), folder]
            self._syncs.update([_sync_threads().submit(_sync_if_kept, path) for path in paths])
        return names

    def holds(self, name: str, size: int) -> bool:
        if "://" in name:
            return True
        if is_ephemeral_file(name):
            with self._touching:  # Another thread would find it unsealed, and leave it so.
                was_sealed = self.is_sealed(name, size)
                with suppress(OSError):
                    os.utime(self.root / name)
                self.seal(name, was_sealed)
        return self.size(name) == size

    def size(self, name: str) -> int | None:
        return found.st_size if (found := self._stat(name)) else None

    def is_sealed(self, name: str, size: int) -> bool:
        if not (found := self._stat(name)):
            return "://" in name
        return (found.st_size, found.st_mtime_ns % _SEAL_SPAN) == (size, _seal_of(name))

    def seal(self, name: str, is_whole: bool = True) -> None:
        if found := self._stat(name):
            wanted = _seal_of(name) + (0 if is_whole else _SEAL_STEP)
            changed = found.st_mtime_ns - (found.st_mtime_ns - wanted) % _SEAL_SPAN
            with suppress(OSError):  # Without a seal, a file is only checked more often.
                os.utime(self.root / name, ns=(found.st_atime_ns, changed))

    def _stat(self, name: str) -> os.stat_result | None:
        try:
            return os.stat(name if name.startswith("/") else f"{self.root}/{name}")
        except FileNotFoundError:
            return None

    def listing(self, area: str) -> list[StoredFile]:
        found = []
        for parent, _, names in os.walk(self.root / area):
            prefix = os.path.relpath(parent, self.root)
            for name in names:
                with suppress(FileNotFoundError):
                    stat = os.stat(f"{parent}/{name}")
                    found.append(StoredFile(f"{prefix}/{name}", stat.st_size, stat.st_mtime))
        return found

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            (path := self.root / name).unlink(missing_ok=True)
            if name.count("/") > 1:
                with suppress(OSError):
                    path.parent.rmdir()

    def scratch(self) -> AbstractContextManager[Path]:
        return held_folder(self.root / "tmp" / os.urandom(8).hex())
