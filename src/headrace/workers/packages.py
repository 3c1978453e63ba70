"""Telling one build of an installed package from another of the same version."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from headrace.cache.project_cache import ProjectCache
from headrace.cache.stamps import stamp
from headrace.pipeline.fingerprint import digest

_UNUSED_FOLDERS = {"__pycache__", "tests", "include"}
_UNUSED_FILES = (".pyi", ".pxd", ".pyx", ".pxi", ".h", ".cc")
#: A native library is known by its size and this much of each end, where its build's id lies.
_BYTES_OF_EACH_END = 2**17


def paths_in(path: str) -> Iterator[str]:
    """A package's folders and the files that can matter when it runs, or a module's one file."""
    yield path
    with suppress(OSError):
        for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
            if entry.is_dir() and entry.name not in _UNUSED_FOLDERS:
                yield from paths_in(entry.path)
            elif entry.is_file() and not entry.name.endswith(_UNUSED_FILES):
                yield entry.path


def package_digest(path: str) -> str:
    """By content, so that it is equal on all machines. It is kept until a file's stamp changes."""
    paths = list(paths_in(path))
    cache, stamps = ProjectCache(Path(path)), digest(list(map(stamp, paths)))
    if (kept := cache.load("package", tuple[str, str])) and kept[0] == stamps:
        return kept[1]
    found = digest([(ascii(each.removeprefix(path)), _content(each)) for each in paths])
    cache.save("package", (stamps, found))
    return found


def _content(path: str) -> str | None:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if {"so", "dylib"}.isdisjoint(os.path.basename(path).split(".")):
                return hashlib.file_digest(file, "sha256").hexdigest()
            starts = (0, max(0, size - _BYTES_OF_EACH_END))
            ends = b"".join(os.pread(file.fileno(), _BYTES_OF_EACH_END, at) for at in starts)
            return f"{size} {hashlib.sha256(ends).hexdigest()}"
    except OSError:
        return None
