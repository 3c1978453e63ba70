"""Files that queries read from outside the lake."""

import hashlib
import os
import time
from pathlib import Path

from msgspec import Struct

from headrace.cache.project_cache import ProjectCache
from headrace.cache.stamps import Stamp, is_settled, stamps_of
from headrace.pipeline.fingerprint import digest
from headrace.workers import reads

#: Up to this many bytes of a pattern are hashed, so that a copy or a checkout changes nothing.
#: Beyond it, a file is known by its size, its inode and the times of its last changes.
MAX_HASHED_BYTES = reads.MAX_HASHED_BYTES
#: To open a file takes as long as to hash the first, and to read the cache as long as the second.
_BYTES_TO_OPEN, _BYTES_WORTH_CACHING = 2**15, 2**20


class Listing(Struct, frozen=True):
    """The files that a pattern matched at one moment."""

    root: Path
    pattern: str
    stamps: tuple[tuple[str, Stamp], ...]
    #: None if there is no such file, or one is a pipe or cannot be read.
    digest: str | None
    #: A digest of each file's bytes, if they are few enough.
    contents: tuple[str, ...] = ()

    @property
    def versions(self) -> dict[str, tuple[int, str]]:
        """Each file's size, and "inode and times/digest of the bytes", the latter if known."""
        return {
            name: (size, f"{inode} {modified} {changed}/{content[:32]}")
            for (name, (size, inode, modified, changed)), content in zip(
                self.stamps, self.contents or [""] * len(self.stamps), strict=True
            )
        }

    @property
    def sizes(self) -> dict[str, int]:
        return {name: stamp[0] for name, stamp in self.stamps}

    def is_within(self, folder: Path) -> bool:
        """Whether the pattern counts from this folder, and stays in it."""
        path = Path(os.path.normpath(os.path.expanduser(self.pattern)))
        return self.root == folder and not path.is_absolute() and ".." not in path.parts

    def current_stamps(self) -> tuple[tuple[str, Stamp], ...]:
        return _stamps(self.root, self.pattern)

    def has_changed(self) -> bool:
        return self.current_stamps() != self.stamps


def list_files(root: Path, pattern: str) -> Listing:
    stamps, contents = _stamps(root, pattern), tuple[str, ...]()
    try:
        if not stamps or not all(os.path.isfile(os.path.join(root, name)) for name, _ in stamps):
            found = None
        elif sum(size for _, (size, *_) in stamps) > MAX_HASHED_BYTES:
            found = digest(stamps)
        else:
            contents = _contents(root, pattern, stamps)
            found = digest([(name, each) for (name, _), each in zip(stamps, contents, strict=True)])
    except OSError:
        found = None
    return Listing(root, pattern, stamps, found, contents)


def _contents(root: Path, pattern: str, stamps: tuple[tuple[str, Stamp], ...]) -> tuple[str, ...]:
    """Of many or large files, only those are read that have changed since they last were."""
    if sum(max(stamp[0], _BYTES_TO_OPEN) for _, stamp in stamps) < _BYTES_WORTH_CACHING:
        return tuple(content_digest(root / name) for name, _ in stamps)
    cache, entry, began = ProjectCache(root), f"digests-{digest(ascii(pattern))}", time.time_ns()
    known = cache.load(entry, dict[Stamp, str]) or {}
    found = tuple(known.get(stamp) or content_digest(root / name) for name, stamp in stamps)
    pairs = zip(stamps, found, strict=True)
    settled = {stamp: each for (_, stamp), each in pairs if is_settled(stamp, began)}
    if settled != known:
        cache.save(entry, settled)
    return found


def _stamps(root: Path, pattern: str) -> tuple[tuple[str, Stamp], ...]:
    return tuple(stamps_of(str(root), pattern).items())


def content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
