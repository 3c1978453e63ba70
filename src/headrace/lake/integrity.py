"""Checking files before they are used, at a cost that fits the use."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from headrace.core.errors import DataError
from headrace.lake.storage.checksums import ALTERED, Described, checksum_of, fault_of
from headrace.lake.storage.folder import Folder
from headrace.lake.storage.interface import FILE_NAME, Storage, in_parallel, is_unstored

#: To read a table of this size costs a few milliseconds, so its seals are not relied on.
_SMALL_TABLE_SIZE = 16 * 2**20
#: Beyond this, to list a bucket takes fewer requests than to ask for each file.
_MANY_FILES = 100
#: The bytes of its inputs that any model checks, and those for each second that it ran: on each
#: core from a folder, and in all from a bucket. A core checks ten times as many in a second.
_ALWAYS_CHECKED, _FOLDER_RATE, _BUCKET_RATE = 64 * 2**20, 100 * 2**20, 50 * 2**20


class Integrity:
    """It remembers what it has found, so each file is read at most once."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._is_local = storage, isinstance(storage, Folder)
        #: The paths of files that match their checksums, and of those that have the right size.
        self._verified: set[str] = set()
        self._present: set[str] = set()
        #: Those that match as DuckDB gets them, which for a bucket is through the read cache.
        self._read_whole: set[str] = set()
        #: The files that were found fit to read, by the last part of their paths.
        self._readable: dict[str, Described] = {}
        #: Readers leave the files of format 1 as they are.
        self.seals_old_files = False

    def note_written(self, paths: Iterable[str]) -> None:
        self._verified.update(paths)

    def is_whole(self, files: Iterable[Described]) -> bool:
        """Whether files are there and unchanged. Sealed ones are not read."""
        return not any(map(self._fault, files))

    def check_readable(self, files: Sequence[Described], subject: object = "A table") -> None:
        """Raise unless a table's files are fit to be read. It asks nothing of a bucket."""
        new = {name: f for f in files if (name := os.path.basename(f.path)) not in self._readable}
        for file in new.values():
            self._refuse(file, self._fault(file), subject)
        if new and self._is_local and _are_small(files):
            self.check_fully(files, subject)
        self._readable |= new

    def check_kept(self, files: Sequence[Described], subject: object) -> None:
        """Raise unless a table's files are fit to be part of its next version."""
        self.check_readable(files, subject)
        if _are_small(files):
            self.check_fully(files, subject)
        elif not self._is_local:
            unseen = [file for file in files if file.path not in self._present]
            listed = self._storage.listing("data") if len(unseen) > _MANY_FILES else ()
            sizes = {each.name: each.size for each in listed}
            self._check([f for f in unseen if sizes.get(f.path) != f.size], subject, reads=False)
            self._present.update(file.path for file in unseen)

    def check_fully(self, files: Iterable[Described], subject: object) -> None:
        """Raise unless files match their checksums, whatever their seals say.

        Rows that move to new files need this, as their new checksum would hide any damage.
        """
        self._check(files := list(files), subject, reads=True)
        self._verified.update(file.path for file in files)

    def check_inputs(self, tables: Mapping[str, Sequence[Described]], seconds: float) -> None:
        """Raise unless the tables that a model has just read match their checksums.

        A table is left out if the model was too quick to have read much of it.
        """
        if self._is_local:
            limit = _ALWAYS_CHECKED + seconds * _FOLDER_RATE * (os.cpu_count() or 1)
        else:
            limit = _SMALL_TABLE_SIZE + seconds * _BUCKET_RATE
        for name, files in tables.items():
            pending = {
                file.path: file
                for file in files
                if file.checksum and "://" not in file.path
                if file.path not in self._verified and file.path not in self._read_whole
            }
            if pending and sum(file.size for file in pending.values()) <= limit:
                in_parallel(partial(self._check_as_read, name), pending.values())

    def _check_as_read(self, subject: str, file: Described) -> None:
        storage = self._storage
        if self._is_local:
            self.check_fully([file], subject)
            return
        content = storage.file_system().open(storage.source(file.path, file.size))
        if checksum_of(content) != file.checksum:
            storage.seal(file.path, False)
            self._refuse(file, ALTERED, subject)
        self._read_whole.add(file.path)

    def check_scanned(self, sql: str, subject: object) -> None:
        """Check fully the files that a SELECT names itself, as one does that rewrites a table."""
        named = map(self._readable.get, re.findall(FILE_NAME, sql))
        self.check_fully(filter(None, named), subject)

    def _check(self, files: Iterable[Described], subject: object, reads: bool) -> None:
        # A URL names a file that a test borrows from another lake.
        pending = {f.path: f for f in files if f.path not in self._verified and "://" not in f.path}

        def check(path: str) -> None:
            self._refuse(pending[path], fault_of(self._storage, pending[path], reads), subject)

        if self._is_local:
            for path in pending:
                check(path)
        elif pending:
            in_parallel(check, pending)

    def _fault(self, file: Described) -> str | None:
        storage, path = self._storage, file.path
        if is_unstored(path):
            storage.holds(path, file.size)  # The cache keeps what was used last.
        if storage.is_sealed(path, file.size):
            return None
        if fault := fault_of(storage, file):
            return fault
        self._verified.add(path)
        if file.checksum or self.seals_old_files:
            storage.seal(path)
        return None

    def _refuse(self, file: Described, fault: str | None, subject: object) -> None:
        if fault:
            raise DataError(
                f"{subject} is damaged: its file {self._storage.location(file.path)} {fault}. "
                "Restore the file, or run `headrace lake verify` for the way back."
            )


def _are_small(files: Iterable[Described]) -> bool:
    return sum(file.size for file in files) <= _SMALL_TABLE_SIZE
