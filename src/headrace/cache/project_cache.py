"""One project's place in the user's cache."""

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
from headrace.model.fingerprint import digest

T = TypeVar("T")

_SECONDS_UNTIL_FORGOTTEN = 30 * 86_400


class Shelf:
    """What is damaged, or was put there under other installed packages, counts as absent."""

    def __init__(self, project: Path) -> None:
        self._project = digest(ascii(project))
        installed = [stamp(path) for path in (headrace.__file__, *sys.path[1:])]
        self._mark = digest(sys.version, headrace.__version__, installed).encode()

    @property
    def _folder(self) -> Path:
        """A RuntimeError for a user who has no home folder."""
        return user_cache() / "projects" / self._project

    def load(self, name: str, shape: type[T]) -> T | None:
        try:
            content = memoryview((self._folder / name).read_bytes())
            body = content[len(self._seal(b"")) :]
            is_whole = content[: -len(body)] == self._seal(body)
            return (
                msgspec.msgpack.decode(body, type=shape, dec_hook=from_pair) if is_whole else None
            )
        except (OSError, RuntimeError, msgspec.DecodeError):
            return None

    def save(self, name: str, value: object) -> None:
        """A cache that cannot be written only costs time."""
        with suppress(OSError, RuntimeError, UnicodeError, OverflowError):
            body, draft = (
                msgspec.msgpack.encode(value, enc_hook=as_pair),
                self._folder / f".{os.urandom(8).hex()}",
            )
            if not self._folder.exists():
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._forget_others()
            try:
                with draft.open("wb") as file:
                    file.writelines((self._seal(body), body))
                draft.replace(self._folder / name)
            finally:
                draft.unlink(missing_ok=True)

    def _seal(self, body: bytes | memoryview) -> bytes:
        return self._mark + zlib.crc32(body).to_bytes(4)

    def _forget_others(self) -> None:
        from shutil import rmtree

        for folder in self._folder.parent.iterdir():
            if folder.stat().st_mtime < time.time() - _SECONDS_UNTIL_FORGOTTEN:
                rmtree(folder, ignore_errors=True)
