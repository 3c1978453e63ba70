"""Files that queries read from outside the lake."""

import glob
import hashlib
import os
from pathlib import Path
from stat import S_ISDIR

from msgspec import Struct

from headrace.graph.fingerprint import digest

#: Up to this many bytes of a pattern are hashed, so that a copy or a checkout changes nothing.
#: Beyond it, a file is known by its size, its inode and the times of its last changes.
MAX_HASHED_BYTES = 64 * 2**20

_Stamp = tuple[str, int, int, int, int]


class Listing(Struct, frozen=True):
    """The files that a pattern matched at one moment."""

    root: Path
    pattern: str
    stamps: tuple[_Stamp, ...]
    #: None if there is no such file, or one is a pipe or cannot be read.
    digest: str | None

    def has_changed(self) -> bool:
        return _stamps(self.root, self.pattern) != self.stamps


def list_files(root: Path, pattern: str) -> Listing:
    stamps = _stamps(root, pattern)
    try:
        if not stamps or not all((root / name).is_file() for name, *_ in stamps):
            found = None
        elif sum(size for _, size, *_ in stamps) > MAX_HASHED_BYTES:
            found = digest(stamps)
        else:
            found = digest([(name, _content(root / name)) for name, *_ in stamps])
    except OSError:
        found = None
    return Listing(root, pattern, stamps, found)


def _stamps(root: Path, pattern: str) -> tuple[_Stamp, ...]:
    def matches(of: str) -> list[str]:
        return glob.glob(of, root_dir=root, recursive=True, include_hidden=True)

    names = set(matches(os.path.expanduser(pattern)))
    for folder in [name for name in names if (root / name).is_dir()]:  # DuckDB reads all in it.
        names.update(matches(os.path.join(glob.escape(folder), "**")))
    stamps = []
    for name in sorted(names):
        try:
            stat = os.stat(root / name)
        except OSError:
            continue
        if not S_ISDIR(stat.st_mode):
            stamps.append((name, stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns))
    return tuple(stamps)


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
