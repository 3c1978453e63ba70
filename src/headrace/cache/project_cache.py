"""One project's folder in the user's cache."""

import mmap
import os
import sys
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

import headrace
from headrace.cache.stamps import stamp
from headrace.core.addresses import user_cache
from headrace.core.volatility import as_pair, from_pair
from headrace.pipeline.fingerprint import digest

T = TypeVar("T")

_SECONDS_UNTIL_FORGOTTEN = 30 * 86_400


class ProjectCache:
    """An entry that is damaged, or was saved with other packages installed, counts as absent."""

    def __init__(self, project: Path) -> None:
        self._project = digest(ascii(project))
        installed = [stamp(path) for path in (headrace.__file__, *sys.path[1:])]
        self._installation = digest(sys.version, headrace.__version__, installed).encode()

    @property
    def _folder(self) -> Path:
        """Raises RuntimeError if the user has no home folder."""
        return user_cache() / "projects" / self._project

    def load(self, name: str, shape: type[T]) -> T | None:
        try:
            # Mapping spares a copy, and is safe as `save` replaces an entry and never edits it.
            with (self._folder / name).open("rb") as file:
                content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            body = content[len(self._header(b"")) :]
            is_whole = content[: -len(body)] == self._header(body)
            return (
                msgspec.msgpack.decode(body, type=shape, dec_hook=from_pair) if is_whole else None
            )
        except (OSError, RuntimeError, ValueError, msgspec.DecodeError):
            return None

    def save(self, name: str, value: object) -> None:
        """Failures are ignored: a cache that cannot be written only costs time."""
        with suppress(OSError, RuntimeError, UnicodeError, OverflowError):
            body, draft = (
                msgspec.msgpack.encode(value, enc_hook=as_pair),
                self._folder / f".{os.urandom(8).hex()}",
            )
            self._make_folder()
            try:
                with draft.open("wb") as file:
                    file.writelines((self._header(body), body))
                draft.replace(self._folder / name)
            finally:
                draft.unlink(missing_ok=True)

    def subfolder(self, name: str) -> Path | None:
        """A place for files in a form of their own. None if the cache cannot be written."""
        with suppress(OSError, RuntimeError):
            self._make_folder()
            return self._folder / name
        return None

    def _make_folder(self) -> None:
        if not self._folder.exists():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._remove_unused_projects()

    def _header(self, body: bytes | memoryview) -> bytes:
        return self._installation + zlib.crc32(body).to_bytes(4)

    def _remove_unused_projects(self) -> None:
        from shutil import rmtree

        for folder in self._folder.parent.iterdir():
            if folder.stat().st_mtime < time.time() - _SECONDS_UNTIL_FORGOTTEN:
                rmtree(folder, ignore_errors=True)
