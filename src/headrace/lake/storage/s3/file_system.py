"""An fsspec file system through which DuckDB reads ranges of a lake's remote files.

A path holds the file's size, so that opening one asks the store nothing.
"""

import threading
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from headrace.core.extras import needing
from headrace.lake.storage.interface import PROTOCOL

with needing("s3", "Data on S3"):
    from fsspec import AbstractFileSystem

#: Takes a file's name and size, a start and an end, and returns those bytes.
Reader = Callable[[str, int, int, int], bytes]


class RangeFileSystem(AbstractFileSystem):  # type: ignore[misc]
    protocol = PROTOCOL
    cachable = False

    def __init__(self, read: Reader) -> None:
        super().__init__()
        self._read = read

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "size": _parts(path)[1], "type": "file"}

    def glob(self, path: str, *_: Any, **__: Any) -> list[str]:
        return [path]

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def open(self, path: str, *_: Any, **__: Any) -> "_RangeFile":
        return _RangeFile(self._read, *_parts(path))


class _RangeFile(threading.local):
    """Each thread has its own position, as DuckDB seeks and reads in two calls."""

    def __init__(self, read: Reader, name: str, size: int) -> None:
        self._read, self._name, self._size, self._position = read, name, size, 0

    def seek(self, position: int) -> None:
        self._position = position

    def tell(self) -> int:
        return self._position

    def read(self, count: int) -> bytes:
        content = self._read(self._name, self._size, self._position, self._position + count)
        self._position += len(content)
        return content

    def close(self) -> None:
        pass


def _parts(path: str) -> tuple[str, int]:
    size, _, name = path.removeprefix(f"{PROTOCOL}://").partition("/")
    return name, int(size)
