"""The first contents of a new lake: its catalog file, and the first commit of `main`."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from headrace.core.errors import LakeError
from headrace.lake.catalog.interface import Catalog
from headrace.lake.catalog.sqlite import SqliteCatalog
from headrace.lake.storage.folder import sync
from headrace.lake.storage.locks import locked
from headrace.lake.store import Store
from headrace.lake.versioning import branches, tree
from headrace.lake.versioning.commits import CommitMetadata, new_commit
from headrace.lake.versioning.ref_names import MAIN

CATALOG_FILE = "catalog.sqlite"
_UNFINISHED = "catalog.new"


def write_first_commit(catalog: Catalog) -> None:
    """Give a new catalog its empty `main`."""
    store = Store(catalog)
    first = new_commit(
        store, tree.updated(store, None, {}), (), (), CommitMetadata("Create the lake")
    )
    branches.create("branch", MAIN, first)


def check_unused(root: Path) -> None:
    """Refuse to make a lake in a folder that holds other files."""
    if root.exists() and any(not p.name.startswith((".", _UNFINISHED)) for p in root.iterdir()):
        raise LakeError(f"{root} holds files but no lake. Name a new or empty folder.")


def create_catalog(root: Path, fill: Callable[[Catalog], None], is_reserved: bool = False) -> bool:
    """Create a folder's SQLite catalog atomically. Returns False if it has one already.

    The folder must be empty, unless the caller has reserved it and put the data files there.
    """
    root.mkdir(parents=True, exist_ok=True)
    with locked(root):
        if (root / CATALOG_FILE).exists():
            return False
        for leftover in root.glob(f"{_UNFINISHED}*"):
            leftover.unlink()
        if not is_reserved:
            check_unused(root)
        if not any(root.glob(".*")):
            (root / ".gitignore").write_text("*\n")
        with closing(SqliteCatalog.create(root / _UNFINISHED)) as catalog:
            fill(catalog)
        (root / _UNFINISHED).rename(root / CATALOG_FILE)
        sync(root)
        sync(root.parent)
    return True
