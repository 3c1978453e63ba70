"""Files that queries read from outside the lake."""

import hashlib
import os
from pathlib import Path

from msgspec import Struct

from headrace.cache.stamps import Stamp, stamps_of
from headrace.pipeline.fingerprint import digest
from headrace.workers import reads

#: Up to this many bytes of a pattern are hashed, so that a copy or a checkout changes nothing.
#: Beyond it, a file is known by its size, its inode and the times of its last changes.
MAX_HASHED_BYTES = reads.MAX_HASHED_BYTES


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
        """Each file's size, and a text that changes whenever the file does."""
        texts = self.contents or ("{1} {2} {3}".format(*stamp) for _, stamp in self.stamps)
        pairs = zip(self.stamps, texts, strict=True)
        return {name: (stamp[0], text) for (name, stamp), text in pairs}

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
        if not stamps or not all((root / name).is_file() for name, *_ in stamps):
            found = None
        elif sum(size for _, (size, *_) in stamps) > MAX_HASHED_BYTES:
            found = digest(stamps)
        else:
            hashed = [(name, content_digest(root / name)) for name, *_ in stamps]
            found, contents = digest(hashed), tuple(content for _, content in hashed)
    except OSError:
        found = None
    return Listing(root, pattern, stamps, found, contents)


def _stamps(root: Path, pattern: str) -> tuple[tuple[str, Stamp], ...]:
    return tuple(stamps_of(str(root), pattern).items())


def content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
