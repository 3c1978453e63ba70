"""The files of a lake. The catalog names them by relative path, so the folder can move."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

#: Unstored results beyond this are dropped, least recently used first.
CACHE_BYTES = 10 * 2**30
#: A result used this lately may belong to a run in progress.
_CACHE_GRACE_SECONDS = 3600


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """Hold a lock that ends with the process. Without `wait`, raise BlockingIOError if taken."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


class Folder:
    """`data/` holds tables, `cache/` unstored results and `tmp/` work in progress."""

    PARTS = ("data", "cache", "tmp")

    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, name: str) -> Path:
        return self.root / name

    def name(self, path: Path) -> str:
        return str(path.relative_to(self.root))

    def outside(self, relative: str) -> Path:
        """A folder that is named by its path from here, so that the two can move together."""
        return Path(os.path.normpath(self.root / relative))

    def keep(self, file: Path, part: str) -> str:
        """Move a finished file into `data` or `cache` for good, and return its name."""
        target = self.root / part / f"{os.urandom(16).hex()}{file.suffix}"
        target.parent.mkdir(exist_ok=True)
        sync(file)
        file.rename(target)
        sync(target.parent)
        return self.name(target)

    def holds(self, name: str, size: int) -> bool:
        try:
            return os.stat(self.root / name).st_size == size
        except FileNotFoundError:
            return False

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder that is removed afterwards, or by the next writer if this process is killed."""
        parent = self.root / "tmp"
        parent.mkdir(exist_ok=True)
        folder = parent / os.urandom(8).hex()
        with ExitStack() as stack:
            with locked(parent):
                for other in parent.iterdir():
                    with suppress(OSError), locked(other, wait=False):
                        shutil.rmtree(other)
                folder.mkdir()
                stack.enter_context(locked(folder))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            yield folder

    def mark_used(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.utime(self.root / name)

    def trim_cache(self, limit: int = CACHE_BYTES) -> None:
        stats = []
        for file in self.root.glob("cache/*"):
            with suppress(FileNotFoundError):
                stats.append((file.stat(), file))
        total = 0
        for stat, file in sorted(stats, key=lambda pair: -pair[0].st_mtime):
            total += stat.st_size
            if total > limit and time.time() - stat.st_mtime > _CACHE_GRACE_SECONDS:
                file.unlink(missing_ok=True)
