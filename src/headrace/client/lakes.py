"""Making and moving whole lakes."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.client.location import secure
from headrace.client.workspace import PathLike, Workspace, file_errors
from headrace.core.addresses import Address, address_in
from headrace.lake.lake import Lake

if TYPE_CHECKING:
    from headrace.lake.maintenance.copy import Copied
    from headrace.lake.maintenance.verify import Verified


class Lakes(Workspace):
    def awaits_lake(self) -> bool:
        """Whether this is a project that names no lake, and has not made its own yet."""
        config = self._config()
        return bool(config.file) and not (self._named_lake or config.lake or self._has_lake(config))

    def lake_address(self) -> str:
        """Where this client's lake is, or will be made, without any password."""
        return str(self._lake_address(self._config()))

    def verify_lake(self) -> "Verified":
        """Check every object of the catalog, and every file that a branch's or tag's history names.

        Damage is no error: the result's `whole` is then False. The listener gets the progress.
        """
        from headrace.lake.maintenance.verify import verify

        with self._reading() as visit:
            return verify(visit.lake, self._listener)

    def init_lake(self, data: PathLike | None = None, *, endpoint: str | None = None) -> str:
        """Make this client's lake, and return its address without any password.

        Args:
            data: Where its files go: `s3://bucket/prefix` or a folder. By default, the lake's own.
            endpoint: The URL of an S3-compatible store.
        """
        from headrace.lake.maintenance.create import found

        address = self._lake_address(self._config())
        with file_errors():
            found(address, _text(data), endpoint)
            _secure(address)
        return str(address)

    def copy_lake(
        self, destination: PathLike, data: PathLike | None = None, *, endpoint: str | None = None
    ) -> "Copied":
        """Copy this client's lake to a new one. If that is interrupted, call it again.

        `data` and `endpoint` are the copy's, as for `init_lake`.
        """
        from headrace.lake.maintenance.copy import copy

        address = address_in(destination, Path.cwd())
        with self._reading() as visit:
            copied = copy(visit.lake, address, _text(data), endpoint)
            _secure(address)
        return copied

    def get_lake_endpoint(self) -> str | None:
        """The URL of the S3-compatible store that the lake was made with, if any."""
        with self._reading() as visit:
            return visit.lake.site.endpoint if visit.lake.site else None

    def claim_lake(self) -> str:
        """Give this catalog its data again, after it was restored from a backup."""
        from headrace.lake.maintenance.create import claim

        with self._reading() as visit:
            claim(visit.lake)
            return str(visit.lake.address)


def _secure(address: Address) -> None:
    with Lake.open(address) as lake:
        secure(lake)


def _text(location: PathLike | None) -> str | None:
    return None if location is None else os.fspath(location)
