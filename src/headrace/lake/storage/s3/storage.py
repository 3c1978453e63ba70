"""A lake's files under a prefix of an S3 bucket."""

import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import IO, Any

from headrace.core.addresses import user_cache
from headrace.core.errors import LakeError, ProjectError
from headrace.core.secrets import credentials
from headrace.core.units import bytes_in
from headrace.lake.storage.folder import Folder, sync
from headrace.lake.storage.interface import (
    PROTOCOL,
    Area,
    StoredFile,
    in_parallel,
    is_ephemeral_file,
    is_own,
    new_name,
)
from headrace.lake.storage.s3.block_cache import BlockCache
from headrace.lake.storage.s3.bucket import Bucket, split_url

_READ_CACHE_SIZE = "10GB"
_KEYS = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AWS_SECURITY_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN"),
)


class S3Storage:
    """A `Storage`. Ephemeral results stay in `local` until `share` uploads them to `shared/`.

    `guard` is called before each change, and raises unless this catalog has claimed the location.
    """

    def __init__(
        self, url: str, endpoint: str | None, local: Path, guard: Callable[[], None]
    ) -> None:
        credentials.protect(_KEYS)
        bucket, prefix = split_url(url)
        self._bucket, self._prefix = Bucket(bucket, endpoint), prefix and f"{prefix}/"
        self._local, self._guard = Folder(local), guard
        try:
            limit = bytes_in(os.environ.get("HEADRACE_READ_CACHE_SIZE") or _READ_CACHE_SIZE)
        except ProjectError as error:
            raise LakeError(f"HEADRACE_READ_CACHE_SIZE: {error}") from None
        self._blocks = BlockCache(user_cache() / "blocks", limit)
        self._shared: set[str] = set()

    def scratch(self) -> AbstractContextManager[Path]:
        self._local.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self._local.scratch()

    def keep(self, files: Iterable[Path], area: Area) -> list[str]:
        if area == "cache":
            return self._local.keep(files, area)
        named = {new_name(area, file): file for file in files}

        def upload(name: str) -> None:
            self.write(name, named[name].open("rb"))
            self._blocks.add(os.path.basename(name), named[name])
            named[name].unlink()

        in_parallel(upload, named)
        return list(named)

    def await_syncs(self) -> None:
        self._local.await_syncs()

    def share(self, names: Iterable[str]) -> None:
        self.await_syncs()

        def upload(name: str) -> None:
            # A file that is not here was written on another machine, which must share it.
            if self._local.exists(name):
                self.write(name, self._local.fetch(name).open("rb"))
                self._shared.add(name)

        in_parallel(upload, {name for name in names if is_ephemeral_file(name)} - self._shared)

    def holds(self, name: str, size: int) -> bool:
        """A table's file is assumed present: `gc` removes none that the catalog still lists."""
        if not is_ephemeral_file(name) or self._local.holds(name, size):
            return True
        return self._bucket.size(self._key(name)) == size

    def size(self, name: str) -> int | None:
        here = self._local.size(name)
        return self._bucket.size(self._key(name)) if here is None else here

    def is_sealed(self, name: str, size: int) -> bool:
        """Objects count as sealed: S3 checks its own bytes, and reading a missing one fails."""
        is_here = is_ephemeral_file(name) and self._local.exists(name)
        return (self._local.is_sealed if is_here else self.holds)(name, size)

    def seal(self, name: str, is_whole: bool = True) -> None:
        self._local.seal(name, is_whole)
        if not is_whole:  # Or cached blocks would stay damaged after the file is restored.
            self._blocks.drop(os.path.basename(name))

    def fetch(self, name: str) -> Path:
        if not (path := self._local.fetch(name)).exists():
            with self.scratch() as scratch:
                self._bucket.download(self._key(name), whole := scratch / path.name)
                sync(whole)
                path.parent.mkdir(exist_ok=True)
                whole.replace(path)
            self._shared.add(name)
        return path

    def source(self, name: str, size: int) -> str:
        return str(self.fetch(name)) if is_ephemeral_file(name) else f"{PROTOCOL}://{size}/{name}"

    def file_system(self) -> Any:
        from headrace.lake.storage.s3.file_system import RangeFileSystem

        return RangeFileSystem(self._read)

    def location(self, name: str) -> str:
        return self._bucket.url(self._key(name))

    def exists(self, name: str) -> bool:
        return self._bucket.size(self._key(name)) is not None

    def open(self, name: str) -> AbstractContextManager[IO[bytes]]:
        return self._bucket.open(self._key(name))

    def write(self, name: str, content: IO[bytes]) -> None:
        with content:
            self._guard()
            self._bucket.write(self._key(name), content)

    def create(self, name: str, content: bytes) -> None:
        self._guard()
        self._bucket.create(self._key(name), content)

    def listing(self, area: str) -> list[StoredFile]:
        if area == "cache":
            return self._local.listing(area)
        found = self._bucket.listing(self._key(f"{area}/"))
        named = (file._replace(name=file.name.removeprefix(self._prefix)) for file in found)
        return [file for file in named if is_own(file.name)]

    def remove(self, names: Iterable[str]) -> None:
        """For an ephemeral result, this removes the local file. `gc` removes the shared copy."""
        names = list(names)
        self._local.remove(filter(is_ephemeral_file, names))
        if keys := [self._key(name) for name in names if not is_ephemeral_file(name)]:
            self._guard()
            self._bucket.remove(keys)

    def _key(self, name: str) -> str:
        return self._prefix + (
            name.replace("cache/", "shared/") if is_ephemeral_file(name) else name
        )

    def _read(self, name: str, size: int, start: int, end: int) -> bytes:
        fetch = partial(self._bucket.read, self._key(name))
        return self._blocks.read(os.path.basename(name), size, start, end, fetch)
