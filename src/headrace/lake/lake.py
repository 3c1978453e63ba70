"""An open lake: its catalog, its storage, and the checks on its files."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Self

from headrace.core.addresses import Address
from headrace.core.errors import LakeError, NotFoundError
from headrace.core.shared_columns import SharedColumns
from headrace.lake.bootstrap import CATALOG_FILE, create_catalog, write_first_commit
from headrace.lake.catalog.interface import LOCATION_RECORD, Catalog
from headrace.lake.catalog.sqlite import SqliteCatalog, check_writable
from headrace.lake.format.decoding import decode
from headrace.lake.format.objects import ArrowFile, ArrowTable, DataFile, TableVersion
from headrace.lake.format.records import DataLocation
from headrace.lake.integrity import Integrity
from headrace.lake.manifests import files_of
from headrace.lake.storage.folder import Folder
from headrace.lake.storage.interface import Storage
from headrace.lake.store import Store

#: Seconds by which a file's time may lag, as file systems use a coarse clock.
_CLOCK_SLACK = 2.0
#: The same for another machine's clock. S3 refuses requests from a clock that is further off.
_REMOTE_CLOCK_SLACK = 900.0
#: A stored view refers to its project by a relative path, or by this prefix and the project's name.
_BY_NAME = "/project/"


class Lake:
    """A catalog, and the storage that holds the data files which it lists."""

    def __init__(self, catalog: Catalog, address: Address, storage: Storage | None = None) -> None:
        #: Another process can open the same lake from this, as it can be pickled.
        self.address = address
        #: The name and folder of the current project. Stored views may read files in it.
        self.project: tuple[str, Path] | None = None
        self.location: DataLocation | None = None
        if recorded := catalog.records(LOCATION_RECORD[0], [LOCATION_RECORD[1]]).get(
            LOCATION_RECORD[1]
        ):
            from headrace.lake.storage import location

            self.location = decode(recorded, DataLocation)
            storage = (
                location.guarded(self.location, catalog.identity) if self.location.data else storage
            )
        self.storage: Storage = storage or Folder(Path(str(address)))
        self.store = Store(catalog, self.storage.await_syncs)
        self.integrity = Integrity(self.storage)

    @classmethod
    def exists(cls, address: Address) -> bool:
        if isinstance(address, Path):
            return (address / CATALOG_FILE).exists()
        if catalog := _catalog_at(address):
            catalog.close()
        return bool(catalog)

    @classmethod
    def find(cls, address: Address) -> Self | None:
        """Open a lake, or return None if there is none at the address."""
        if not (catalog := _catalog_at(address)):
            return None
        try:
            return cls(catalog, address)
        except BaseException:
            catalog.close()
            raise

    @classmethod
    def open(cls, address: Address) -> Self:
        if not (lake := cls.find(address)):
            raise no_lake(address)
        return lake

    @staticmethod
    def create(root: Path) -> bool:
        """Make a lake with an empty `main`. False if another process made it first."""
        return create_catalog(root, write_first_commit)

    @classmethod
    def temporary(cls, root: Path, lender: Storage | None = None) -> Self:
        """A temporary lake with its catalog in memory, as for unit tests.

        It can also read the files of `lender`, the storage of a real lake.
        """
        root.mkdir()
        write_first_commit(catalog := SqliteCatalog.create(root / CATALOG_FILE, mode="memory"))
        return cls(catalog, root, Folder(root, lender))

    def files(self, version: TableVersion) -> list[DataFile]:
        return files_of(self.store, version.manifests)

    def result_files(self, table: TableVersion | ArrowTable) -> Sequence[DataFile | ArrowFile]:
        return table.files if isinstance(table, ArrowTable) else self.files(table)

    def all_files(self, table: TableVersion | ArrowTable) -> Sequence[DataFile | ArrowFile]:
        """With those of the input rows that an incremental model keeps."""
        if isinstance(table, ArrowTable):
            return table.files
        return files_of(self.store, table.all_manifests)

    def fetch(self, table: ArrowTable) -> tuple[Path, SharedColumns]:
        """Where a cached result's own file and its other columns lie on this machine."""
        shared = {str(self.storage.fetch(each.path)): list(each.positions) for each in table.shared}
        return self.storage.fetch(table.path), shared

    def is_whole(self, table: TableVersion | ArrowTable) -> bool:
        """Whether a table's files are all present and unchanged. Sealed files are not read."""
        return self.integrity.is_whole(self.result_files(table))

    def check_history(self, table: TableVersion, subject: object) -> None:
        """Raise if a table is damaged, before a write that keeps its files."""
        self.integrity.check_kept(self.files(table), subject)

    def check_writable(self) -> None:
        if isinstance(self.address, Path):
            check_writable(self.address / CATALOG_FILE)

    def share(self, table: TableVersion | ArrowTable) -> None:
        """Make a result's files readable on other machines, even if it is ephemeral."""
        self.storage.share(file.path for file in self.all_files(table))

    @property
    def anchor(self) -> Path | None:
        """The folder to which views' project paths are relative, so lake and project can move."""
        home = self.address if isinstance(self.address, Path) else None
        if self.location and self.location.anchor:
            return Path(os.path.normpath((home or Path()) / self.location.anchor))
        return home

    def project_reference(self, project: Path) -> str:
        """The reference to a project's folder that is stored with a view which reads its files."""
        if isinstance(self.address, Path):
            return os.path.relpath(project, self.anchor)
        assert self.project, "a server has no folder to count from"
        return _BY_NAME + self.project[0]

    def project_folder(self, reference: str) -> Path:
        """The project folder for a reference that `project_reference` made."""
        if (name := reference.removeprefix(_BY_NAME)) != reference:
            if not self.project or self.project[0] != name:
                raise LakeError(
                    f"A view reads files of the project {name}. Read it from that project's "
                    "folder, or make it a table."
                )
            return self.project[1]
        folder = Path(os.path.normpath((self.anchor or Path()) / reference))
        if self.location and self.location.anchor and not folder.is_dir():
            raise LakeError(
                f"A view from before this lake was copied reads files in {folder}, which is not "
                "here. Build the view again with --no-cache."
            )
        return folder

    @contextmanager
    def leased(self, name: str) -> Iterator[None]:
        """Hold a lease, so that `gc` removes nothing that is read or written meanwhile."""
        with ExitStack() as stack:
            with self.store.catalog.gate():
                stack.enter_context(self.store.catalog.lease(name))
            self.integrity.seals_old_files = True
            yield

    def busy_since(self, besides: str | None = None) -> float:
        """When the oldest lease began, less some slack for clocks. Infinite if none is held."""
        began = (time for name, time in self.store.catalog.leases().items() if name != besides)
        slack = _REMOTE_CLOCK_SLACK if self.location and self.location.data else _CLOCK_SLACK
        return min(began, default=math.inf) - slack

    def trim_cache(self, limit: int, besides: str | None = None) -> None:
        """Remove cached ephemeral results, least recently used first, down to `limit` bytes."""
        files = sorted(self.storage.listing("cache"), key=lambda file: -file.time)
        totals = accumulate(file.size for file in files)
        if excess := [file for file, total in zip(files, totals, strict=True) if total > limit]:
            busy = self.busy_since(besides)
            self.storage.remove(file.name for file in excess if file.time < busy)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.catalog.close()


def no_lake(address: Address) -> LakeError:
    maker = (
        "`headrace build` or `headrace import`"
        if isinstance(address, Path)
        else "`headrace lake init --data LOCATION`"
    )
    return NotFoundError(
        f"There is no lake at {address}. {maker} makes one, and --lake names another."
    )


def _catalog_at(address: Address) -> Catalog | None:
    if isinstance(address, Path):
        return SqliteCatalog.open(address / CATALOG_FILE) if Lake.exists(address) else None
    from headrace.lake.catalog.postgres.catalog import PostgresCatalog

    return PostgresCatalog.open(address)
