"""Preparing a file or a folder beside its destination, and putting it in place in one step."""

import ctypes
import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from headrace.core.errors import ExportError
from headrace.export.writer import fitted
from headrace.lake.storage.folder import sync
from headrace.lake.storage.locks import locked

_AT_FDCWD, _SWAP = -100, 2
_LONGEST_NAME = 200


@contextmanager
def staging(destination: Path) -> Iterator[Path]:
    """An empty hidden folder beside the destination. Other exports to it wait meanwhile."""
    folder = destination.with_name(f".{fitted(destination.name, _LONGEST_NAME)}.exporting")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with locked(destination.parent):
            shutil.rmtree(folder, ignore_errors=True)  # A killed export leaves it behind.
            folder.mkdir(mode=0o700)
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        raise ExportError(f"Cannot write {destination}: {error.strerror or error}.") from error


def put_file(draft: Path, destination: Path) -> None:
    """Replace a file. A program that has the old one open goes on reading that."""
    keep_access(destination, draft)
    sync(draft)
    draft.replace(destination)
    sync(destination.parent)


def put_folder(draft: Path, destination: Path) -> None:
    """Replace a folder. The old one is then at `draft`."""
    if not destination.exists():
        draft.rename(destination)
    elif failure := _exchange(os.fsencode(draft), os.fsencode(destination)):
        if failure in (errno.EBUSY, errno.EXDEV):
            raise ExportError(
                f"{destination} cannot be replaced in one step, as it is a mount point. "
                "Export to a folder inside it."
            )
        # The file system, such as NFS, has no exchange. For a moment there is then no folder.
        aside = destination.rename(draft.with_name("old"))
        try:
            draft.rename(destination)
        except BaseException:
            aside.rename(destination)
            raise
        aside.rename(draft)
    sync(destination.parent)


def keep_access(old: Path, new: Path) -> None:
    """Give a replacement the permissions, and if possible the owner, of what it replaces."""
    with suppress(FileNotFoundError):
        status = old.stat()
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(PermissionError):
                os.chown(new, owner, group)
        times = new.stat()
        shutil.copystat(old, new)  # Access lists too.
        os.utime(new, ns=(times.st_atime_ns, times.st_mtime_ns))


def _exchange(one: bytes, other: bytes) -> int:
    """Swap two paths atomically, by Linux's call or that of macOS. Returns the error number."""
    system = ctypes.CDLL(None, use_errno=True)
    if hasattr(system, "renameat2"):
        failed = system.renameat2(_AT_FDCWD, one, _AT_FDCWD, other, _SWAP)
    elif hasattr(system, "renamex_np"):
        failed = system.renamex_np(one, other, _SWAP)
    else:
        return errno.ENOSYS
    return ctypes.get_errno() if failed else 0
