"""Opening and making a lake."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Self

from headrace.core.addresses import Address
from headrace.core.errors import LakeError, NotFoundError
from headrace.lake.catalog.interface import SITE, Catalog, Move
from headrace.lake.catalog.sqlite import SqliteCatalog, check_writable
from headrace.lake.format.objects import ArrowTable, DataFile, TableVersion
from headrace.lake.integrity import Integrity
from headrace.lake.manifests import files_of
from headrace.lake.storage.folder import Folder, sync
from headrace.lake.storage.interface import Storage
from headrace.lake.storage.locks import locked
from headrace.lake.store import Store, decode
from headrace.lake.versioning import tree
from headrace.lake.versioning.commits import Note, new_commit
from headrace.lake.versioning.refs import MAIN, ref_key

if TYPE_CHECKING:
    from headrace.lake.storage.location import Site

_CATALOG = "catalog.sqlite"
_UNFINISHED = "catalog.new"
#: File systems stamp files with a coarser clock than ours.
_CLOCK_SLACK = 2.0
#: Another machine's may be wrong too. S3 refuses requests beyond this difference.
_REMOTE_CLOCK_SLACK = 900.0
#: Before a project's name, where a relative path would be.
_BY_NAME = "/project/"


class Lake:
    """A catalog and the storage of the files that it names."""

    def __init__(self, catalog: Catalog, address: Address, storage: Storage | None = None) -> None:
        self.store = Store(catalog)
        #: What `open` takes. It can be pickled, for another process.
        self.address = address
        #: The name and folder of the project that it is opened for, whose files views may read.
        self.project: tuple[str, Path] | None = None
        self.site: Site | None = None
        if recorded := catalog.records(SITE[0], [SITE[1]]).get(SITE[1]):
            from headrace.lake.storage import location

            self.site = decode(recorded, location.Site)
            storage = location.guarded(self.site, catalog.identity) if self.site.data else storage
        self.storage: Storage = storage or Folder(Path(str(address)))
        self.integrity = Integrity(self.storage)

    @classmethod
    def exists(cls, address: Address) -> bool:
        if isinstance(address, Path):
            return (address / _CATALOG).exists()
        if catalog := _catalog_at(address):
            catalog.close()
        return bool(catalog)

    @classmethod
    def find(cls, address: Address) -> Self | None:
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
        return establish(root, start)

    @classmethod
    def throwaway(cls, root: Path, lender: Storage | None = None) -> Self:
        """A lake whose catalog is in memory, for work that nothing is to remember."""
        root.mkdir()
        start(catalog := SqliteCatalog.create(root / _CATALOG, mode="memory"))
        return cls(catalog, root, Folder(root, lender))

    def files(self, version: TableVersion) -> list[DataFile]:
        return files_of(self.store, version.manifests)

    def result_files(self, table: TableVersion | ArrowTable) -> Sequence[DataFile | ArrowTable]:
        return [table] if isinstance(table, ArrowTable) else self.files(table)

    def is_whole(self, table: TableVersion | ArrowTable) -> bool:
        """Whether a result's files are there and unchanged. Sealed ones are not read."""
        return self.integrity.is_whole(self.result_files(table))

    def check_history(self, table: TableVersion, subject: object) -> None:
        """Raise unless a table is fit to be built upon."""
        self.integrity.check_kept(self.files(table), subject)

    def check_writable(self) -> None:
        if isinstance(self.address, Path):
            check_writable(self.address / _CATALOG)

    def share(self, table: TableVersion | ArrowTable) -> None:
        """Make a result's files readable on other machines, even if it is unstored."""
        self.storage.share(file.path for file in self.result_files(table))

    @property
    def anchor(self) -> Path | None:
        """The folder from which views name their projects, so that all can move together."""
        home = self.address if isinstance(self.address, Path) else None
        if self.site and self.site.anchor:
            return Path(os.path.normpath((home or Path()) / self.site.anchor))
        return home

    def refer_to(self, project: Path) -> str:
        """How a view names the folder of its project's files."""
        if isinstance(self.address, Path):
            return os.path.relpath(project, self.anchor)
        assert self.project, "a server has no folder to count from"
        return _BY_NAME + self.project[0]

    def outside(self, reference: str) -> Path:
        """The folder that `refer_to` named."""
        if (name := reference.removeprefix(_BY_NAME)) != reference:
            if not self.project or self.project[0] != name:
                raise LakeError(
                    f"A view reads files of the project {name}. Read it from that project's "
                    "folder, or make it a table."
                )
            return self.project[1]
        folder = Path(os.path.normpath((self.anchor or Path()) / reference))
        if self.site and self.site.anchor and not folder.is_dir():
            raise LakeError(
                f"A view from before this lake was copied reads files in {folder}, which is not "
                "here. Build the view again with --no-cache."
            )
        return folder

    @contextmanager
    def leased(self, name: str) -> Iterator[None]:
        """Keep `gc` from all that is read or written meanwhile."""
        with ExitStack() as stack:
            with self.store.catalog.gate():
                stack.enter_context(self.store.catalog.lease(name))
            self.integrity.seals_old_files = True
            yield

    def busy_since(self, besides: str | None = None) -> float:
        """When the oldest work that is still going on began. Infinite if there is none."""
        began = (time for name, time in self.store.catalog.leases().items() if name != besides)
        slack = _REMOTE_CLOCK_SLACK if self.site and self.site.data else _CLOCK_SLACK
        return min(began, default=math.inf) - slack

    def trim_cache(self, limit: int, besides: str | None = None) -> None:
        """Drop the unstored results beyond a size, least recently used first."""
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


def start(catalog: Catalog) -> None:
    """Give a new catalog its empty `main`."""
    store = Store(catalog)
    first = new_commit(store, tree.updated(store, None, {}), (), (), Note("Create the lake"))
    store.flush(Move(ref_key("branch", MAIN), None, first.id))


def check_unused(root: Path) -> None:
    if root.exists() and any(not p.name.startswith((".", _UNFINISHED)) for p in root.iterdir()):
        raise LakeError(f"{root} holds files but no lake. Name a new or empty folder.")


def establish(root: Path, fill: Callable[[Catalog], None], is_reserved: bool = False) -> bool:
    """Put a whole catalog in a folder that is empty or reserved for it. False if it has one."""
    root.mkdir(parents=True, exist_ok=True)
    with locked(root):
        if Lake.exists(root):
            return False
        for leftover in root.glob(f"{_UNFINISHED}*"):
            leftover.unlink()
        if not is_reserved:
            check_unused(root)
        if not any(root.glob(".*")):
            (root / ".gitignore").write_text("*\n")
        with closing(SqliteCatalog.create(root / _UNFINISHED)) as catalog:
            fill(catalog)
        (root / _UNFINISHED).rename(root / _CATALOG)
        sync(root)
        sync(root.parent)
    return True


def _catalog_at(address: Address) -> Catalog | None:
    if isinstance(address, Path):
        return SqliteCatalog.open(address / _CATALOG) if Lake.exists(address) else None
    from headrace.lake.catalog.postgres.catalog import PostgresCatalog

    return PostgresCatalog.open(address)
