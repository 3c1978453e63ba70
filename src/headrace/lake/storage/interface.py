"""The interface that each store of data files implements. A file's name is its relative path."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, Protocol, TypeVar

#: `data` holds the files of tables, and `cache` the results of ephemeral models.
Area = Literal["data", "cache"]
#: The scheme of the paths that DuckDB reads through `Storage.file_system`.
PROTOCOL = "headrace"
FILE_NAME = r"hr-[0-9a-f]{32}\.\w+"
_OWN = rf"(data|cache|shared)/{FILE_NAME}|iceberg/[0-9a-f]+-[0-9a-f]{{16}}/[^/]+"
_FILES_AT_ONCE = 8

_File = TypeVar("_File")
_Result = TypeVar("_Result")


class StoredFile(NamedTuple):
    name: str
    size: int
    #: When it was written or, in the cache, last used. In seconds since 1970.
    time: float


def new_name(area: Area, file: Path) -> str:
    return f"{area}/hr-{os.urandom(16).hex()}{file.suffix}"


def is_own(name: str) -> bool:
    """Whether a name has the form that a lake gives its files. `gc` must leave others alone."""
    return bool(re.fullmatch(_OWN, name))


def is_ephemeral_file(name: str) -> bool:
    """Whether a file holds the cached result of an ephemeral model, and is part of no table."""
    return name.startswith("cache/")


def in_parallel(work: Callable[[_File], _Result], files: Iterable[_File]) -> list[_Result]:
    """Call a function on each file, on several threads. After an error, no more calls begin."""
    if len(files := list(files)) < 2:
        return list(map(work, files))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_FILES_AT_ONCE) as threads:
        return list(threads.map(work, files))


class Storage(Protocol):
    """Files that never change. Every method is safe to call from any thread."""

    def scratch(self) -> AbstractContextManager[Path]:
        """A temporary local folder for files that are being written."""

    def keep(self, files: Iterable[Path], area: Area) -> list[str]:
        """Move finished files from scratch space into the lake, and return their names.

        They can be read at once, but may not be durable until `await_syncs` or `share` returns.
        Files in `cache` may stay on this machine until `share` is called.
        """

    def await_syncs(self) -> None:
        """Wait until all kept files are durable. Raises LakeError if one could not be made so."""

    def share(self, names: Iterable[str]) -> None:
        """Make kept files readable on every machine that reaches the lake."""

    def holds(self, name: str, size: int) -> bool:
        """Whether a file is present with this size. Asking delays its eviction from the cache."""

    def size(self, name: str) -> int | None:
        """The file's actual size. None if it is missing."""

    def is_sealed(self, name: str, size: int) -> bool:
        """A cheap test that a file is present and has not changed since `keep` or `seal`."""

    def seal(self, name: str, is_whole: bool = True) -> None:
        """Remember for `is_sealed` whether a file matched its checksum, if the storage can."""

    def fetch(self, name: str) -> Path:
        """The local path of a file in `cache`, downloaded first if need be."""

    def source(self, name: str, size: int) -> str:
        """The path by which DuckDB reads a file. One with `://` needs `file_system`."""

    def file_system(self) -> Any:
        """The fsspec file system that serves the `://` paths which `source` returns."""

    def location(self, name: str) -> str:
        """The absolute path or URL by which other programs find a file."""

    def exists(self, name: str) -> bool:
        """Whether `write` has stored a file."""

    def open(self, name: str) -> AbstractContextManager[IO[bytes]]: ...

    def write(self, name: str, content: IO[bytes]) -> None:
        """Store a file durably, whole or not at all, and close `content`."""

    def create(self, name: str, content: bytes) -> None:
        """Store a small file unless it exists. If writers race, the first one wins."""

    def listing(self, area: str) -> list[StoredFile]:
        """The lake's own files in one of its top folders."""

    def remove(self, names: Iterable[str]) -> None: ...
