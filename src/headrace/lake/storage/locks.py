"""Locks on folders, which end with the process that holds them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def locked(folder: Path, shared: bool = False) -> Iterator[None]:
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield


def is_held(folder: Path) -> bool:
    try:
        with _opened(folder) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


@contextmanager
def held_folder(folder: Path) -> Iterator[Path]:
    """A locked temporary folder. Making one removes the siblings that killed processes left."""
    folder.parent.mkdir(exist_ok=True)
    with ExitStack() as stack:
        with locked(folder.parent):
            _remove_unheld(folder.parent)
            folder.mkdir()
            stack.enter_context(locked(folder))
        stack.callback(_remove, folder)
        yield folder


def _remove_unheld(parent: Path) -> None:
    for other in parent.iterdir():
        if not is_held(other):
            _remove(other)


def _remove(folder: Path) -> None:
    from shutil import rmtree

    rmtree(folder, ignore_errors=True)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
