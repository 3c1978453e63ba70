"""Finding and downloading the data files that S3 keys, prefixes and globs name."""

import glob
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePath

from headrace.core.errors import DataError, LakeError
from headrace.ingest.files.local import (
    ICEBERG_METADATA,
    data_among,
    folder_values,
    format_of,
    nothing_at,
)
from headrace.ingest.files.user_file import UserFile
from headrace.lake.storage.interface import StoredFile, in_parallel
from headrace.lake.storage.s3.bucket import Bucket, split_url


def fetch_files(
    patterns: Sequence[str], endpoint: str | None, folder: Path, notify: Callable[[str], None]
) -> list[UserFile]:
    files = list_files(patterns, endpoint, folder, notify)
    in_parallel(partial(download, endpoint=endpoint), files)
    return files


def list_files(
    patterns: Sequence[str], endpoint: str | None, folder: Path, notify: Callable[[str], None]
) -> list[UserFile]:
    """Each file once, however often it is named. Its path is where `download` will put it."""
    files: dict[str, UserFile] = {}
    for pattern in patterns:
        name, wanted = split_url(pattern)
        bucket = Bucket(name, endpoint)
        if not (matches := list(_matches(bucket, wanted.rstrip("/"), notify))):
            raise nothing_at(pattern)
        for key, form, below in matches:
            if (url := bucket.url(key)) not in files:
                # A key may hold `..`, so only its last part makes a path.
                path = folder / f"s3-{len(files)}" / below.name
                files[url] = UserFile(url, path, form, folder_values(below))
    return list(files.values())


def download(file: UserFile, endpoint: str | None) -> None:
    name, key = split_url(file.name)
    file.path.parent.mkdir()
    Bucket(name, endpoint).download(key, file.path)


def stored_under(url: str, endpoint: str | None) -> dict[str, StoredFile]:
    """The size and time of each object under a prefix, by its address."""
    name, prefix = split_url(url)
    bucket = Bucket(name, endpoint)
    return {bucket.url(each.name): each for each in bucket.listing(prefix)}


def _matches(
    bucket: Bucket, wanted: str, notify: Callable[[str], None]
) -> Iterator[tuple[str, str, PurePath]]:
    """Keys, each with its path below the part of the pattern that is no glob."""
    parts = wanted.split("/") if wanted else []
    base = list(takewhile(lambda part: glob.escape(part) == part, parts))
    start = "".join(takewhile(lambda letter: letter not in "*?[", wanted))
    # Try it as one key first, which needs no permission to list. Listing reports any failure.
    with suppress(LakeError):
        if wanted and bucket.size(wanted) is not None:
            yield wanted, _format(bucket.url(wanted)), PurePath(parts[-1])
            return
    keys = [file.name for file in bucket.listing(start) if not file.name.endswith("/")]
    inside: dict[str, dict[PurePath, str]] = {}
    for key in keys:
        names = key.split("/")
        # What matches is the key itself, or one of its folders.
        depth = next((n for n in range(len(names) + 1) if _fits(names[:n], parts)), None)
        if depth == len(names):
            yield key, _format(bucket.url(key)), PurePath(*names[len(base) :])
        elif depth is not None:
            holder = inside.setdefault("/".join(names[:depth]), {})
            if holder.setdefault(PurePath(*names[depth:]), key) != key:
                raise DataError(f"{bucket.url(key)}: Another key has the same path. Name one.")
    for prefix, files in inside.items():
        for file, form in data_among(list(files), bucket.url(prefix), notify):
            yield files[file], form, PurePath(*files[file].split("/")[len(base) :])


def _fits(names: Sequence[str], parts: Sequence[str]) -> bool:
    if not parts:
        return not names
    if parts[0] == "**":
        return any(_fits(names[n:], parts[1:]) for n in range(len(names) + 1))
    is_seen = bool(names) and (not names[0].startswith(".") or parts[0].startswith("."))
    return is_seen and fnmatchcase(names[0], parts[0]) and _fits(names[1:], parts[1:])


def _format(url: str) -> str:
    if url.endswith(ICEBERG_METADATA):
        raise DataError(f"{url}: An Iceberg table can be imported only from a local folder.")
    if not (form := format_of(PurePath(url))):
        raise DataError(f"{url}: Its name is not that of a data file. Narrow the pattern.")
    return form
