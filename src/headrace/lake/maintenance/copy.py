"""Copying a lake, with its history, to any other kind of catalog and storage."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from msgspec import Struct

from headrace.core.addresses import Address
from headrace.core.errors import DataError, LakeError
from headrace.lake.catalog.interface import Catalog, Move
from headrace.lake.format.decoding import decode
from headrace.lake.format.objects import ArrowTable, Result
from headrace.lake.format.records import RecordKind
from headrace.lake.lake import Lake
from headrace.lake.maintenance.create import CopySource, create_lake
from headrace.lake.maintenance.gc import reachable
from headrace.lake.storage.interface import Storage, in_parallel, is_ephemeral_file

_ROWS_AT_ONCE = 1_000


class Copied(Struct, frozen=True):
    lake: str
    #: The number of branches and tags.
    refs: int
    files: int
    bytes: int


def copy(source: Lake, address: Address, data: str | None, endpoint: str | None) -> Copied:
    """Copy the lake as it is at one moment. Writers can go on meanwhile, and only `gc` waits."""
    with source.store.catalog.gate():
        copier = _Copier(source)
        anchor = None
        if source.anchor:
            is_local = isinstance(address, Path)
            anchor = (
                os.path.relpath(source.anchor, str(address)) if is_local else str(source.anchor)
            )
        create_lake(address, data, endpoint, CopySource(source.address, anchor, copier.copy_files))
    return Copied(str(address), len(copier.refs), len(copier.sizes), sum(copier.sizes.values()))


class _Copier:
    def __init__(self, source: Lake) -> None:
        self._catalog, self._storage = source.store.catalog, source.storage
        # Refs, then records, then objects: all that the earlier ones refer to then exists.
        self.refs = self._catalog.refs()
        self._records = [
            ((kind, key), body)
            for kind in get_args(RecordKind)
            for key, body, _ in self._catalog.scan(kind)
        ]
        self._objects, files = reachable(source)
        stored = [file for file in files.values() if not is_ephemeral_file(file.path)]
        try:
            source.integrity.check_fully(stored, "The lake")
        except DataError as error:
            raise LakeError(*error.problems) from None
        self.sizes = {file.path: file.size for file in stored}

    def copy_files(self, target: Storage) -> Callable[[Catalog], None]:
        def transfer(name: str) -> None:
            with self._storage.open(name) as content:
                target.write(name, content)
            target.seal(name)

        there = {file.name: file.size for file in target.listing("data")}
        in_parallel(transfer, [name for name in self.sizes if there.get(name) != self.sizes[name]])
        return self._fill

    def _fill(self, target: Catalog) -> None:
        ids = list(self._objects)
        for start in range(0, len(ids), _ROWS_AT_ONCE):
            target.write(self._catalog.objects(ids[start : start + _ROWS_AT_ONCE]), {})
        records = [
            (k, body) for k, body in self._records if k[0] != "result" or self._is_copied(body)
        ]
        for start in range(0, len(records), _ROWS_AT_ONCE):
            target.write({}, dict(records[start : start + _ROWS_AT_ONCE]))
        target.write({}, {}, [Move(ref, None, commit) for ref, commit in self.refs.items()])

    def _is_copied(self, result: bytes) -> bool:
        """Whether the files of a reusable result are part of the copy."""
        table = decode(result, Result).table
        return not isinstance(table, ArrowTable) and all(
            manifest.id in self._objects for manifest in table.all_manifests
        )
