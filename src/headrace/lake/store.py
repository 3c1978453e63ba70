"""Typed objects and records over a catalog."""

import hashlib
import threading
from collections.abc import Sequence
from typing import Any, Literal, TypeVar

import msgspec

from headrace.graph.errors import LakeError
from headrace.graph.fingerprint import encode
from headrace.lake.catalog import Catalog

T = TypeVar("T")

#: `result` and `passed` are by fingerprint, `latest` by owner and node, `run` by run id, and
#: `outcomes` by owner, branch and action.
RecordKind = Literal["result", "passed", "latest", "run", "outcomes"]


class Store:
    """Objects are named by the SHA-256 of their JSON. Writes wait in memory for `flush`."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._known: dict[str, Any] = {}
        self._objects: dict[str, bytes] = {}
        self._records: dict[tuple[str, str], bytes] = {}
        self._buffers = threading.Lock()
        self._flushing = threading.Lock()

    def add(self, value: object) -> str:
        body = encode(value)
        key = hashlib.sha256(body).hexdigest()
        with self._buffers:
            if key not in self._known:
                self._known[key] = value
                self._objects[key] = body
        return key

    def get(self, key: str, kind: type[T]) -> T:
        return self.get_all([key], kind)[0]

    def get_all(self, keys: Sequence[str], kind: type[T]) -> list[T]:
        if unknown := {key for key in keys if key not in self._known}:
            bodies = self.catalog.objects(unknown)
            for key in unknown:
                if key not in bodies or hashlib.sha256(bodies[key]).hexdigest() != key:
                    raise LakeError(f"The catalog is damaged: object {key} is missing or altered.")
                self._known[key] = msgspec.json.decode(bodies[key], type=kind)
        return [self._known[key] for key in keys]

    def record(self, kind: RecordKind, key: str, value: object) -> None:
        body = encode(value)
        with self._buffers:
            self._records[kind, key] = body

    def recall(self, kind: RecordKind, key: str, shape: type[T]) -> T | None:
        body = self.catalog.records(kind, [key]).get(key)
        return None if body is None else msgspec.json.decode(body, type=shape)

    def flush(self) -> None:
        """Write what waits in one transaction, so that no record outlives the objects it names."""
        with self._flushing:
            with self._buffers:
                objects, records = dict(self._objects), dict(self._records)
            if objects or records:
                self.catalog.write(objects, records)
            with self._buffers:
                self._objects = {k: v for k, v in self._objects.items() if k not in objects}
                self._records = {k: v for k, v in self._records.items() if records.get(k) is not v}
