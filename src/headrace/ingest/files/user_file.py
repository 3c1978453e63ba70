"""A file to import."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from headrace.core.errors import counted

#: The format of an archive, whose members have formats of their own.
ZIP = "zip"


class UserFile(NamedTuple):
    #: What messages call it: the user's path or address.
    name: str
    #: Where to read it. This may be a downloaded or unpacked copy.
    path: Path
    #: The `format` of its reader, or ZIP.
    format: str
    #: Column values from Hive-style folders, such as `year=2026`, below the path that was named.
    folders: dict[str, str | None]


class DigestedFile(NamedTuple):
    file: UserFile
    #: Identifies its content, so that the same rows are not imported twice.
    digest: str
    #: Raises if the file has changed since the digest was taken.
    verify: Callable[[], None] = lambda: None


def named(files: Sequence[UserFile]) -> str:
    """Several files in a message, as in "a.csv and 2 other files"."""
    return files[0].name + (f" and {counted(len(files) - 1, 'other file')}" if files[1:] else "")


def is_web_address(location: str) -> bool:
    return location.lower().startswith(("https://", "http://"))
