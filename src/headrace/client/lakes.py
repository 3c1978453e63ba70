"""Making and moving whole lakes."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.client.base import ClientBase
from headrace.core.addresses import Address, address_in
from headrace.lake.lake import Lake
from headrace.workspace.lake_location import protect_lake
from headrace.workspace.workspace import PathLike, file_errors

if TYPE_CHECKING:
    from headrace.lake.maintenance.copy import Copied
    from headrace.lake.maintenance.verify import Verified


def awaits_lake(self: ClientBase) -> bool:
    """Whether this is a project that names no lake, and has not made its own yet."""
    config = self._workspace.config()
    return bool(config.file) and not (
        self._workspace.named_lake or config.lake or self._workspace.has_lake(config)
    )


def lake_address(self: ClientBase) -> str:
    """Where this client's lake is, or will be made, without any password."""
    return str(self._workspace.lake_address(self._workspace.config()))


def verify_lake(self: ClientBase) -> "Verified":
    """Check every object of the catalog, and every file that a branch's or tag's history names.

    Damage is no error: the result's `whole` is then False. The listener gets the progress.
    """
    from headrace.lake.maintenance.verify import verify

    with self._workspace.reading() as opened:
        return verify(opened.lake, self._workspace.listener)


def init_lake(
    self: ClientBase, data: PathLike | None = None, *, endpoint: str | None = None
) -> str:
    """Make this client's lake, and return its address without any password.

    Args:
        data: Where its files go: `s3://bucket/prefix` or a folder. By default, the lake's own.
        endpoint: The URL of an S3-compatible store.
    """
    from headrace.lake.maintenance.create import create_lake

    address = self._workspace.lake_address(self._workspace.config())
    with file_errors():
        create_lake(address, _text(data), endpoint)
        _protect(address)
    return str(address)


def copy_lake(
    self: ClientBase,
    destination: PathLike,
    data: PathLike | None = None,
    *,
    endpoint: str | None = None,
) -> "Copied":
    """Copy this client's lake to a new one. If that is interrupted, call it again.

    `data` and `endpoint` are the copy's, as for `init_lake`.
    """
    from headrace.lake.maintenance.copy import copy

    address = address_in(destination, Path.cwd())
    with self._workspace.reading() as opened:
        copied = copy(opened.lake, address, _text(data), endpoint)
        _protect(address)
    return copied


def get_lake_endpoint(self: ClientBase) -> str | None:
    """The URL of the S3-compatible store that the lake was made with, if any."""
    with self._workspace.reading() as opened:
        return opened.lake.location.endpoint if opened.lake.location else None


def claim_lake(self: ClientBase) -> str:
    """Attach a catalog that was restored from a backup to the lake's data files again."""
    from headrace.lake.maintenance.create import claim

    with self._workspace.reading() as opened:
        claim(opened.lake)
        return str(opened.lake.address)


def _protect(address: Address) -> None:
    with Lake.open(address) as lake:
        protect_lake(lake)


def _text(location: PathLike | None) -> str | None:
    return None if location is None else os.fspath(location)
