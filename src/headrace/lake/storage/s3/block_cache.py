"""A disk cache of blocks of S3 files, shared by all of a user's processes."""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from headrace.lake.storage.locks import locked

BLOCK_SIZE = 2**18
#: To trim below the limit keeps trimming rare.
_TRIMMED_TO = 0.8
_TOTAL = "total"


class BlockCache:
    """Blocks are aligned to a file's end, so that a Parquet footer spans as few as possible.

    A block that has been evicted or fails its checksum is fetched again.
    """

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder, limit

    def read(
        self, key: str, size: int, start: int, end: int, fetch: Callable[[int, int], bytes]
    ) -> bytes:
        """A range of a file. Neighbouring blocks that are missing come in one `fetch`."""
        if start >= (end := min(end, size)):
            return b""
        ends = range(size, start, -BLOCK_SIZE)[(size - end) // BLOCK_SIZE :]
        spans = [(max(each - BLOCK_SIZE, 0), each) for each in reversed(ends)]
        found = {span: self._load(self._path(key, span)) for span in spans}
        pieces: list[bytes] = []
        for is_missing, group in groupby(spans, lambda span: not found[span]):
            run = list(group)
            if is_missing:
                pieces.append(content := fetch(first := run[0][0], run[-1][1]))
                self._save(
                    {self._path(key, (a, b)): content[a - first : b - first] for a, b in run}
                )
            else:
                pieces += [found[span] for span in run]
        return b"".join(pieces)[start - spans[0][0] : end - spans[0][0]]

    def add(self, key: str, path: Path) -> None:
        """Keep a file that was just written, as it is likely to be read next."""
        with path.open("rb") as file:

            def fetch(start: int, end: int) -> bytes:
                return os.pread(file.fileno(), end - start, start)

            if (size := path.stat().st_size) <= self._limit / 4:
                for end in range(size, 0, -64 * BLOCK_SIZE):
                    self.read(key, size, max(end - 64 * BLOCK_SIZE, 0), end, fetch)

    def drop(self, key: str) -> None:
        with suppress(OSError):
            for path in self._folder.glob(f"{key}.*"):
                path.unlink(missing_ok=True)

    def _path(self, key: str, span: tuple[int, int]) -> str:
        return f"{self._folder}/{key}.{span[0]}-{span[1]}"

    def _load(self, path: str) -> bytes:
        with suppress(OSError), open(path, "rb") as file:
            check, content = file.read(4), file.read()
            if content and check == zlib.crc32(content).to_bytes(4):
                os.utime(file.fileno())
                return content
        return b""

    def _save(self, blocks: dict[str, bytes]) -> None:
        with suppress(OSError):  # A full disk only makes reading slower.
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for path, content in blocks.items():
                with open(path, "wb") as file:
                    file.write(zlib.crc32(content).to_bytes(4))
                    file.write(content)
            self._count(sum(len(content) + 4 for content in blocks.values()))

    def _count(self, added: int) -> None:
        """Add to the cache's total size, and trim it if that is over the limit."""
        with locked(self._folder):
            try:
                total = int((self._folder / _TOTAL).read_bytes()) + added
            except (OSError, ValueError):
                total = self._limit + 1
            (self._folder / _TOTAL).write_text(str(total if total <= self._limit else self._trim()))

    def _trim(self) -> int:
        """Drop the least recently used, and return the size of the rest."""
        stats = {e.path: e.stat() for e in os.scandir(self._folder) if e.name != _TOTAL}
        total = sum(stat.st_size for stat in stats.values())
        for path in sorted(stats, key=lambda path: stats[path].st_mtime):
            if total <= self._limit * _TRIMMED_TO:
                break
            os.unlink(path)
            total -= stats[path].st_size
        return total
