"""The files at a source's address, and telling which are unchanged without opening them."""

import glob
import os
import time
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path, PurePath
from typing import NamedTuple

from headrace.cache.stamps import is_settled, stamp
from headrace.core.results import Listener
from headrace.engine.session import Session
from headrace.ingest.files.local import find_files, without_scheme
from headrace.ingest.files.user_file import UserFile, is_web_address
from headrace.ingest.progress import Reporter
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.placeholders import PLACEHOLDER, with_names, with_values

#: S3 keeps times in whole seconds, and by a clock that is not ours.
_S3_SETTLED_SECONDS = 60


class Listed(NamedTuple):
    #: Its path, starting as the project file spells it, so the same on every machine.
    name: str
    #: The end of `name` that a glob matched, or that lies within a folder.
    matched: str
    #: If this is as it was, so is the file. None if only reading can tell.
    stamp: str | None
    fetch: Callable[[], UserFile]


def list_files(
    session: Session, address: str, reporter: Reporter, last_stamps: dict[str, str]
) -> list[Listed]:
    """`address` has placeholders for environment variables, whose values reach no name."""
    location = with_values(address)
    if is_web_address(location):
        file = _on_the_web(session, location, reporter, last_stamps)
        last = file.name.rpartition("/")[2]
        name = f"{with_names(address)}/{last}" if PLACEHOLDER.fullmatch(address) else file.name
        return [file._replace(name=name, matched=last)]
    is_s3 = location.startswith("s3://")
    start, found = start_of(address), []
    for matched, version, fetch in (_on_s3 if is_s3 else _local)(session, location, reporter):
        is_named = start == matched or start.endswith(f"/{matched}")
        name = start if is_named else f"{start}/{matched}" if start else matched
        found.append(Listed(name, matched, version, fetch))
    return sorted(found, key=lambda each: each.name)


def start_of(address: str) -> str:
    """How the names of the files at an address start."""
    return _fixed_part(with_names(address)).removeprefix("./").rstrip("/")


def _fixed_part(pattern: str) -> str:
    return "/".join(takewhile(lambda part: not glob.has_magic(part), pattern.split("/")))


_Found = Iterator[tuple[str, str | None, Callable[[], UserFile]]]


def _local(session: Session, location: str, reporter: Reporter) -> _Found:
    now = time.time_ns()
    base = session.root / os.path.expanduser(_fixed_part(without_scheme(location)))
    for file in find_files([location], reporter.notify, session.root):
        status = stamp(str(file.path))
        # A folder's stamp says nothing of its files, nor a database's of its log.
        is_telling = status and is_settled(status, now) and file.format not in ("duckdb", "iceberg")
        matched = file.path.name if file.path == base else str(file.path.relative_to(base))
        yield matched, digest(str(file.path), status) if is_telling else None, _given(file)


def _on_s3(session: Session, location: str, reporter: Reporter) -> _Found:
    from headrace.ingest.files import s3

    endpoint = session.lake.location.endpoint if session.lake.location else None
    folder, base = _new_folder(session), _fixed_part(location).rstrip("/")
    files = s3.list_files([location], endpoint, folder, reporter.notify)
    is_one = files[0].name == base  # Which needs no permission to list.
    stored = {} if is_one else s3.stored_under(base, endpoint)
    for file in files:
        found = stored.get(file.name)
        is_telling = found and found.time < time.time() - _S3_SETTLED_SECONDS
        matched = PurePath(base).name if is_one else file.name.removeprefix(f"{base}/")

        def fetch(file: UserFile = file) -> UserFile:
            s3.download(file, endpoint)
            return file

        yield matched, digest(file.name, list(found)) if found and is_telling else None, fetch


def _on_the_web(
    session: Session, url: str, listener: Listener, last_stamps: dict[str, str]
) -> Listed:
    from headrace.core.secrets.digests import keyed_digest
    from headrace.ingest.files.web import NotModified, download

    folder, of_url = _new_folder(session), f"{keyed_digest(url)} "
    name, last = next(((n, s) for n, s in last_stamps.items() if s.startswith(of_url)), ("", ""))
    try:
        file, etag = download(url, folder, listener, last.removeprefix(of_url))
    except NotModified:
        return Listed(name, name, last, lambda: download(url, folder, listener).file)
    return Listed(file.name, file.name, etag and of_url + etag, _given(file))


def _given(file: UserFile) -> Callable[[], UserFile]:
    return lambda: file


def _new_folder(session: Session) -> Path:
    (folder := session.scratch_path()).mkdir()
    return folder
