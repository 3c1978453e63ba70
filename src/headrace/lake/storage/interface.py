"""What a lake needs from the place where its files lie. The catalog names them by relative path."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, Protocol, TypeVar

#: `data` holds tables, and `cache` unstored results.
Area = Literal["data", "cache"]
#: The scheme of the paths that DuckDB reads through `Storage.file_system`.
PROTOCOL = "headrace"
FILE_NAME = r"hr-[0-9a-f]{32}\.\w+"
_OWN = rf"(data|cache|shared)/{FILE_NAME}|iceberg/[0-9a-f]+-[0-9a-f]{{16}}/[^/]+"
_FILES_AT_ONCE = 8

_File = TypeVar("_File")


class StoredFile(NamedTuple):
    name: str
    size: int
    #: When it was written or, in the cache, last used. In seconds since 1970.
    time: float


def new_name(area: Area, file: Path) -> str:
    return f"{area}/hr-{os.urandom(16).hex()}{file.suffix}"


def is_own(name: str) -> bool:
    """Whether a lake would give a file this name."""
    return bool(re.fullmatch(_OWN, name))


def is_unstored(name: str) -> bool:
    return name.startswith("cache/")


def in_parallel(transfer: Callable[[_File], None], files: Iterable[_File]) -> None:
    """After the first error, no more are begun."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_FILES_AT_ONCE) as threads:
        list(threads.map(transfer, files))


class Storage(Protocol):
    """Files that never change. Every method is safe to call from any thread."""

    def scratch(self) -> AbstractContextManager[Path]:
        """A folder of this machine for work in progress."""

    def keep(self, files: Iterable[Path], area: Area) -> list[str]:
        """Take finished files out of scratch space for good, and return their names.

        Those in `cache` may stay on this machine until they are shared.
        """

    def share(self, names: Iterable[str]) -> None:
        """Make kept files readable on every machine that reaches the lake."""

    def holds(self, name: str, size: int) -> bool:
        """Whether a file that the catalog names is there. Asking counts as a use of it."""

    def size(self, name: str) -> int | None:
        """As the place itself reports it. None if the file is missing."""

    def is_sealed(self, name: str, size: int) -> bool:
        """Whether a file is there with no sign of a change since `keep` or `seal`. It is cheap."""

    def seal(self, name: str, is_whole: bool = True) -> None:
        """Note for `is_sealed` what a check of the file has found, if that can be noted."""

    def fetch(self, name: str) -> Path:
        """A whole file of `cache`, on this machine."""

    def source(self, name: str, size: int) -> str:
        """The path by which DuckDB reads a file. One with `://` needs `file_system`."""

    def file_system(self) -> Any:
        """The fsspec file system behind such paths."""

    def location(self, name: str) -> str:
        """The absolute path or URL by which other programs find a file."""

    def exists(self, name: str) -> bool:
        """Whether `write` has stored a file."""

    def open(self, name: str) -> AbstractContextManager[IO[bytes]]: ...

    def write(self, name: str, content: IO[bytes]) -> None:
        """Store a file durably, whole or not at all, and close `content`."""

    def create(self, name: str, content: bytes) -> None:
        """Store a small file unless there is one. Of writers that race, the first one's stays."""

    def listing(self, area: str) -> list[StoredFile]:
        """The lake's own files in one of its top folders."""

    def remove(self, names: Iterable[str]) -> None: ...
