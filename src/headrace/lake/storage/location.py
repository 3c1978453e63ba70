"""Data files that are kept apart from the catalog, on S3 or in a shared folder.

A copied or restored catalog points at the same files as the original, and its `gc` would remove
files that the other needs. So the location holds a *claim*: a file that names the one catalog which
may write and remove there.
"""

import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from io import BytesIO
from pathlib import Path
from typing import IO

import msgspec

from headrace.core.addresses import user_cache
from headrace.core.errors import LakeError, NotFoundError
from headrace.lake.format.records import Claim, DataLocation
from headrace.lake.storage.folder import Folder
from headrace.lake.storage.interface import Area, Storage, StoredFile, is_own

CLAIM = "headrace-lake.json"


def read_claim(storage: Storage) -> Claim | None:
    try:
        with storage.open(CLAIM) as file:
            return msgspec.json.decode(file.read(), type=Claim)
    except (NotFoundError, FileNotFoundError, msgspec.DecodeError):
        return None


def write_claim(storage: Storage, claim: Claim) -> None:
    storage.write(CLAIM, BytesIO(msgspec.json.encode(claim)))


def offer_claim(storage: Storage, claim: Claim) -> Claim | None:
    """Write a claim unless there is one, and return the one that stands."""
    storage.create(CLAIM, msgspec.json.encode(claim))
    return read_claim(storage)


def unguarded(
    location: DataLocation, guard: Callable[[], None] = lambda: None, local: Path | None = None
) -> Storage:
    """Open the storage at a location with no check of the claim. `local` is its work folder."""
    assert location.data
    local = local or user_cache() / "lakes" / location.id
    if not location.data.startswith("s3://"):
        return SharedFolder(Path(location.data), local, guard)
    from headrace.lake.storage.s3.storage import S3Storage

    return S3Storage(location.data, location.endpoint, local, guard)


def guarded(
    location: DataLocation, identity: Callable[[], str], local: Path | None = None
) -> Storage:
    """Open the storage at a location. It checks the claim before its first write or removal."""
    lock, is_checked = threading.Lock(), False

    def guard() -> None:
        nonlocal is_checked
        with lock:
            if not is_checked:
                _check_claim(location, read_claim(storage), Claim(location.id, identity()))
                is_checked = True

    storage = unguarded(location, guard, local)
    return storage


def _check_claim(location: DataLocation, found: Claim | None, own: Claim) -> None:
    if found == Claim(location.id):
        write_claim(unguarded(location), own)
    elif not found or found.lake != location.id:
        raise LakeError(
            f"{location.data} is not marked as this lake's: its {CLAIM} is missing, or is "
            "another's. Check that the location is reachable here, or restore that file."
        )
    elif found != own:
        raise LakeError(
            f"{location.data} belongs to the catalog that this one was copied or restored from. If "
            "that one is gone for good, run `headrace lake claim`. Else use `headrace lake copy`."
        )


class SharedFolder(Folder):
    """A folder that several machines mount. Scratch space is local, as locks may not work there."""

    def __init__(self, root: Path, local: Path, guard: Callable[[], None]) -> None:
        super().__init__(root)
        self._local, self._guard = local, guard

    def scratch(self) -> AbstractContextManager[Path]:
        self._local.mkdir(mode=0o700, parents=True, exist_ok=True)
        return Folder(self._local).scratch()

    def keep(self, files: Iterable[Path], area: Area) -> list[str]:
        self._guard()
        return super().keep(files, area)

    def write(self, name: str, content: IO[bytes]) -> None:
        self._guard()
        super().write(name, content)

    def listing(self, area: str) -> list[StoredFile]:
        return [file for file in super().listing(area) if is_own(file.name)]

    def remove(self, names: Iterable[str]) -> None:
        if names := list(names):
            self._guard()
            super().remove(names)
