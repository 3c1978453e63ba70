"""A lake's files in a folder, which can move."""

import os
import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO, Any

from headrace.lake.locks import held_folder
from headrace.lake.storage import Area, Storage, StoredFile, is_unstored, new_name

_SYNCS_AT_ONCE = 16


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_all(paths: list[Path]) -> None:
    """Several at once, so that the disk can serve them with one flush."""
    if len(paths) == 1:
        sync(paths[0])
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as threads:
        list(threads.map(sync, paths))


class Folder:
    """A `Storage`. A name may also be a `source` of the `lender`, and is then read there."""

    def __init__(self, root: Path, lender: Storage | None = None) -> None:
        self.root = root
        self._lender = lender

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
        """Whoever reaches the lake reaches this folder."""

    def exists(self, name: str) -> bool:
        return (self.root / name).exists()

    def open(self, name: str) -> AbstractContextManager[IO[bytes]]:
        return (self.root / name).open("rb")

    def write(self, name: str, content: IO[bytes]) -> None:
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
        folder, names = self.root / area, []
        folder.mkdir(exist_ok=True)
        for file in files:
            names.append(new_name(area, file))
            # On another machine's disk, it must get that one's time and permissions.
            shutil.move(file, self.root / names[-1], shutil.copyfile)
        _sync_all([self.root / name for name in names])
        sync(folder)
        return names

    def holds(self, name: str, size: int) -> bool:
        if "://" in name:
            return True
        path = f"{self.root}/{name}" if not os.path.isabs(name) else name
        if is_unstored(name):
            with suppress(OSError):
                os.utime(path)
        try:
            return os.stat(path).st_size == size
        except FileNotFoundError:
            return False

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
