"""Checking data files for damage before they are used.

To checksum every file on every read would be slow, so the check depends on the risk: a read mostly
trusts a file's seal (see `storage/folder.py`), while rows that are copied into new files are always
checksummed.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from headrace.core.errors import DataError
from headrace.lake.storage.checksums import ALTERED, SEAL_ONLY, CatalogFile, checksum_of, fault_of
from headrace.lake.storage.folder import Folder
from headrace.lake.storage.interface import FILE_NAME, Storage, in_parallel, is_ephemeral_file

#: A local table up to this size is always checksummed, which takes a few milliseconds.
_SMALL_TABLE_SIZE = 16 * 2**20
#: Beyond this, to list a bucket takes fewer requests than to ask for each file.
_MANY_FILES = 100
#: A model's budget for checksumming an input: a fixed number of bytes, plus a rate for each second
#: that it ran (per core for a folder, in total for S3). A core checks ten times the folder rate.
_ALWAYS_CHECKED, _FOLDER_RATE, _BUCKET_RATE = 64 * 2**20, 100 * 2**20, 50 * 2**20


class Integrity:
    """Checks a lake's files, and remembers the results so that no file is read twice."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._is_local = storage, isinstance(storage, Folder)
        #: The paths of files that match their checksums, and of those that have the right size.
        self._verified: set[str] = set()
        self._present: set[str] = set()
        #: The paths of S3 files that match their checksums when read through the block cache.
        self._verified_in_cache: set[str] = set()
        #: The files that passed `check_readable`, by base name.
        self._readable: dict[str, CatalogFile] = {}
        #: Whether to seal files of format 1, which have no checksum. Only writers do.
        self.seals_old_files = False

    def note_written(self, paths: Iterable[str]) -> None:
        """Trust files that this process has just written."""
        self._verified.update(paths)

    def is_whole(self, files: Iterable[CatalogFile]) -> bool:
        """Whether files are there and unchanged. Sealed ones are not read."""
        return not any(self._has_lost_its_seal(file) or self._fault(file) for file in files)

    def _has_lost_its_seal(self, file: CatalogFile) -> bool:
        return file.checksum == SEAL_ONLY and not self._storage.is_sealed(file.path, file.size)

    def check_readable(self, files: Sequence[CatalogFile], subject: object = "A table") -> None:
        """The cheap check before a query reads a table. It sends no request to S3."""
        new = {name: f for f in files if (name := os.path.basename(f.path)) not in self._readable}
        for file in new.values():
            self._refuse(file, self._fault(file), subject)
        if new and self._is_local and _are_small(files):
            self.check_fully(files, subject)
        self._readable |= new

    def check_kept(self, files: Sequence[CatalogFile], subject: object) -> None:
        """The check before a write carries files over into a table's next version."""
        self.check_readable(files, subject)
        if _are_small(files):
            self.check_fully(files, subject)
        elif not self._is_local:
            unseen = [file for file in files if file.path not in self._present]
            listed = self._storage.listing("data") if len(unseen) > _MANY_FILES else ()
            sizes = {each.name: each.size for each in listed}
            self._check([f for f in unseen if sizes.get(f.path) != f.size], subject, reads=False)
            self._present.update(file.path for file in unseen)

    def check_fully(self, files: Iterable[CatalogFile], subject: object) -> None:
        """Raise unless files match their checksums, whatever their seals say.

        Rows that move to new files need this, as their new checksum would hide any damage.
        """
        self._check(files := list(files), subject, reads=True)
        self._verified.update(file.path for file in files)

    def check_inputs(self, tables: Mapping[str, Sequence[CatalogFile]], seconds: float) -> None:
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
                if file.path not in self._verified and file.path not in self._verified_in_cache
            }
            if pending and sum(file.size for file in pending.values()) <= limit:
                in_parallel(partial(self._check_as_read, name), pending.values())

    def _check_as_read(self, subject: str, file: CatalogFile) -> None:
        storage = self._storage
        if self._is_local or is_ephemeral_file(file.path):
            self.check_fully([file], subject)
            return
        content = storage.file_system().open(storage.source(file.path, file.size))
        if checksum_of(content) != file.checksum:
            storage.seal(file.path, False)
            self._refuse(file, ALTERED, subject)
        self._verified_in_cache.add(file.path)

    def check_scanned(self, sql: str, subject: object) -> None:
        """Checksum the data files whose paths appear in a SELECT, as when it rewrites a table."""
        named = map(self._readable.get, re.findall(FILE_NAME, sql))
        self.check_fully(filter(None, named), subject)

    def _check(self, files: Iterable[CatalogFile], subject: object, reads: bool) -> None:
        # A URL names a file that a test borrows from another lake.
        pending = {f.path: f for f in files if f.path not in self._verified and "://" not in f.path}

        def check(path: str) -> None:
            self._refuse(pending[path], fault_of(self._storage, pending[path], reads), subject)

        if self._is_local:
            for path in pending:
                check(path)
        elif pending:
            in_parallel(check, pending)

    def _fault(self, file: CatalogFile) -> str | None:
        """What is wrong with a file, if anything. One without a seal is checksummed and sealed."""
        storage, path = self._storage, file.path
        if is_ephemeral_file(path):
            storage.holds(path, file.size)  # Counts as a use, which delays eviction.
        if storage.is_sealed(path, file.size):
            return None
        if fault := fault_of(storage, file):
            return fault
        self._verified.add(path)
        if file.checksum or self.seals_old_files:
            storage.seal(path)
        return None

    def _refuse(self, file: CatalogFile, fault: str | None, subject: object) -> None:
        if fault:
            raise DataError(
                f"{subject} is damaged: its file {self._storage.location(file.path)} {fault}. "
                "Restore the file, or run `headrace lake verify` for the way back."
            )


def _are_small(files: Iterable[CatalogFile]) -> bool:
    return sum(file.size for file in files) <= _SMALL_TABLE_SIZE
