"""Sending the project's folder to the Ray nodes that do not have it mounted."""

import glob
import io
import os
import socket
import tarfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from headrace.cache.stamps import Stamp, stamps_of
from headrace.core.errors import ClusterError, DataError, listed
from headrace.core.volatility import Cause, Volatility
from headrace.lake.storage.locks import held_folder
from headrace.pipeline.fingerprint import digest
from headrace.planner.external_files import Listing, content_digest, list_files
from headrace.project.formats import settings_files
from headrace.workers.reads import ABSENT, Observation

MAX_BYTES = 256 * 10**6
_CACHES = ("__pycache__", "node_modules")
#: A folder with one of these is an environment, a cache or a lake.
_MARKER_FILES = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "catalog.sqlite", "headrace-lake.json")
_MAY_READ_FILES = {Cause.FILES, Cause.NATIVE_FILES, Cause.PROGRAM, Cause.DYNAMIC_CODE}


@contextmanager
def marker_in(root: Path) -> Iterator[Path | None]:
    """A new path in the folder, by which a machine can tell it from a copy at the same place."""
    with ExitStack() as stack:
        try:
            (root / "target").mkdir(exist_ok=True)
            marker = stack.enter_context(held_folder(root / "target/ray" / os.urandom(8).hex()))
        except OSError:
            marker = None
        yield marker


class ProjectArchive(NamedTuple):
    archive: bytes
    #: Why only the files that SQL and seeds read have their contents. None if all do.
    incomplete: str | None


def pack(root: Path, read: Iterable[Listing]) -> ProjectArchive:
    """The folder without its settings, lakes, hidden files, virtual environments and caches.

    If that is too large, all files but those in `read` are sent empty. Code that looks for one
    before it opens it then goes on to open it, which is noticed.
    """
    settings = settings_files()  # They may hold passwords, and a task has no use for them.
    paths = list(_contents(root, {root.resolve()}, ("target", *settings)))
    whole = set(paths)
    if incomplete := _excess(root, paths):
        whole &= {root / name for each in read if each.is_within(root) for name in each.sizes}
        if still := _excess(root, sorted(whole)):
            raise ClusterError(still)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
        for path in paths:
            name = str(path.relative_to(root))
            if path in whole or path.is_dir():
                archive.add(path, name, recursive=False)
            else:
                archive.addfile(tarfile.TarInfo(name))
    return ProjectArchive(buffer.getvalue(), incomplete)


def unpack(packed: ProjectArchive, root: Path) -> None:
    root.mkdir(parents=True, exist_ok=True)
    with tarfile.open(fileobj=io.BytesIO(packed.archive)) as archive:
        # Python before 3.11.4 has no filters, and so no argument for one.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(root)


def may_read_files(volatility: Iterable[Volatility]) -> bool:
    """Whether Python that is volatile in these ways could tell that files are missing."""
    return any(each.cause in _MAY_READ_FILES for each in volatility)


def has_read_files(observed: Iterable[Observation]) -> bool:
    """Whether Python opened one of the project's files, and so could tell that it was empty."""
    reads = (each.read for each in observed if each.state != ABSENT)
    return any(read.kind == "file" and not os.path.isabs(read.name) for read in reads)


class Selection(Listing, frozen=True):
    """Some of the files that a pattern matched. What happens to the others is of no concern."""

    def current_stamps(self) -> tuple[tuple[str, Stamp], ...]:
        found = (stamps_of(str(self.root), glob.escape(name)) for name, _ in self.stamps)
        return tuple(each for stamps in found for each in stamps.items())

    def under(self, root: Path) -> "Selection":
        """The files of these names in another folder, or on another machine."""
        stamps = replace(self, root=root).current_stamps()
        contents = tuple(content_digest(root / name) for name, _ in stamps if self.contents)
        return Selection(root, self.pattern, stamps, digest(contents or stamps), contents)


def selection(listing: Listing, names: Collection[str]) -> Selection:
    chosen = [index for index, (name, _) in enumerate(listing.stamps) if name in names]
    stamps = tuple(listing.stamps[index] for index in chosen)
    contents = tuple(listing.contents[index] for index in chosen if listing.contents)
    return Selection(listing.root, listing.pattern, stamps, digest(contents or stamps), contents)


def listed_here(root: Path, copy: Path, planned: Listing) -> Listing:
    """The files that the driver listed, as this machine has them. Raises if they are others."""
    is_own = planned.is_within(root)
    if is_own and copy == root:
        return planned
    here = copy if planned.root == root else planned.root
    found = (
        planned.under(here) if isinstance(planned, Selection) else list_files(here, planned.pattern)
    )
    # Large files are known by their inodes and times, which the folder's copy does not keep.
    is_sent_large = is_own and not planned.contents
    if found.sizes != planned.sizes or not (is_sent_large or found.digest == planned.digest):
        raise DataError(
            f"{planned.pattern} does not match the same files on the Ray node "
            f"{socket.gethostname()}. Nodes are sent only the project's folder, less hidden files "
            "and target/. Move the files there, or import them."
        )
    return found


def _excess(root: Path, paths: Iterable[Path]) -> str | None:
    sizes = {path.relative_to(root): path.stat().st_size for path in paths if path.is_file()}
    if (total := sum(sizes.values())) <= MAX_BYTES:
        return None
    largest = sorted(sizes, key=lambda name: -sizes[name])[:3]
    return (
        "A Ray node lacks the project's files, which are too large to send: "
        f"{total / 1e6:,.0f} MB, and the limit is {MAX_BYTES / 1e6:,.0f} MB. Move the largest "
        f"into the lake ({listed(largest)}), or mount the folder on every node."
    )


def _contents(folder: Path, above: set[Path], besides: Collection[str] = ()) -> Iterator[Path]:
    """Files and folders. Links are followed, unless they lead back up."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name in (*_CACHES, *besides):
            continue
        if not os.access(path, os.R_OK):
            continue
        if path.is_file():
            yield path
        elif (
            path.is_dir()
            and (real := path.resolve()) not in above
            and not any((path / marker).exists() for marker in _MARKER_FILES)
        ):
            yield path
            yield from _contents(path, {*above, real})
