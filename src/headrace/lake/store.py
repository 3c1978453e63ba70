"""Reading and writing a catalog's objects and records as typed values.

An object never changes, and its id is the SHA-256 of its JSON. A record has a kind and a key, and
can be replaced.
"""

import hashlib
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from headrace.core.errors import LakeError
from headrace.lake.catalog.interface import Catalog, Move
from headrace.lake.format.decoding import decode
from headrace.lake.format.records import RecordKind
from headrace.pipeline.fingerprint import encode

T = TypeVar("T")
#: By kind and key. None removes a record.
RecordValues = Mapping[tuple[RecordKind, str], object]


def object_id(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()


class Store:
    """Caches what it reads, and buffers writes in memory until `flush`."""

    def __init__(self, catalog: Catalog, await_files: Callable[[], None] = lambda: None) -> None:
        """`await_files` returns once every file that a buffered value names is durable."""
        self.catalog, self._await_files = catalog, await_files
        self._known: dict[str, Any] = {}
        self._recalled: dict[tuple[str, str], bytes | None] = {}
        self._objects: dict[str, bytes] = {}
        self._records: dict[tuple[str, str], bytes | None] = {}
        self._buffers = threading.Lock()
        self._flushing = threading.Lock()

    def add(self, value: object) -> str:
        """Buffer an object, and return its id."""
        body = encode(value)
        key = object_id(body)
        with self._buffers:  # Even one that exists is written, which tells `gc` of its use.
            self._known.setdefault(key, value)
            self._objects[key] = body
        return key

    def get(self, key: str, kind: type[T]) -> T:
        found: T = self._known[key] if key in self._known else self.get_all([key], kind)[0]
        return found

    def get_all(self, keys: Sequence[str], kind: type[T]) -> list[T]:
        if unknown := {key for key in keys if key not in self._known}:
            self._known |= self.load(unknown, kind)
        return [self._known[key] for key in keys]

    def load(self, keys: Collection[str], kind: type[T]) -> dict[str, T]:
        """Read objects without keeping them in memory."""
        bodies = self.catalog.objects(keys)
        for key in keys:
            if key not in bodies or object_id(bodies[key]) != key:
                raise LakeError(
                    f"The catalog is damaged: object {key} is missing or altered. "
                    "`headrace lake verify` shows what is hit, and the way back."
                )
        return {key: decode(body, kind) for key, body in bodies.items()}

    def has(self, key: str) -> bool:
        return key in self._known or bool(self.catalog.object_times(key))

    def record(self, kind: RecordKind, key: str, value: object) -> None:
        """Buffer a record's new value. None removes the record."""
        body = None if value is None else encode(value)
        with self._buffers:
            self._records[kind, key] = body
            self._recalled.pop((kind, key), None)

    def recall(self, kind: RecordKind, key: str, shape: type[T]) -> T | None:
        """Read a record from the catalog. Writes that are not yet flushed are not seen."""
        if (kind, key) in self._recalled:
            body = self._recalled[kind, key]
        else:
            body = self.catalog.records(kind, [key]).get(key)
        return None if body is None else decode(body, shape)

    def prefetch(self, kind: RecordKind, keys: Iterable[str]) -> None:
        """Read many records in one call, so that `recall` needs none for them."""
        if wanted := {key for key in keys if (kind, key) not in self._recalled}:
            found = self.catalog.records(kind, wanted)
            self._recalled |= {(kind, key): found.get(key) for key in wanted}

    def recall_all(self, kind: RecordKind, shape: type[T], prefix: str = "") -> dict[str, T]:
        return {key: decode(body, shape) for key, body, _ in self.catalog.scan(kind, prefix)}

    def flush(self, *moves: Move, along: RecordValues | None = None) -> bool:
        """Write the buffers and move refs, in one transaction.

        Returns False, and writes nothing, if another writer has moved one of the refs. The records
        `along` are never buffered, so they are written with these moves or not at all.
        """
        tied: dict[tuple[str, str], bytes | None] = {
            key: None if value is None else encode(value) for key, value in (along or {}).items()
        }
        with self._flushing:
            with self._buffers:
                objects, records = dict(self._objects), self._records | tied
            self._await_files()
            if (objects or records or moves) and not self.catalog.write(objects, records, moves):
                return False
            with self._buffers:
                self._objects = {k: v for k, v in self._objects.items() if k not in objects}
                self._records = {
                    k: v for k, v in self._records.items() if records.get(k, ...) is not v
                }
        return True
