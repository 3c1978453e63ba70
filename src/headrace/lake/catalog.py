"""The little that a lake needs from a database."""

from collections.abc import Collection, Mapping
from typing import Protocol

FORMAT_VERSION = 1


class Catalog(Protocol):
    """Immutable objects, refs that move by compare-and-swap, and replaceable records.

    Every method is atomic, durable when it returns, and safe to call from any thread.
    """

    def objects(self, ids: Collection[str]) -> dict[str, bytes]:
        """Those of the objects that exist."""

    def object_ids(self, prefix: str) -> list[str]: ...

    def records(self, kind: str, keys: Collection[str]) -> dict[str, bytes]:
        """Those of the records that exist."""

    def write(self, objects: Mapping[str, bytes], records: Mapping[tuple[str, str], bytes]) -> None:
        """Add objects, and add or replace records by (kind, key)."""

    def refs(self) -> dict[str, str]: ...

    def ref(self, name: str) -> str | None: ...

    def swap(self, name: str, expected: str | None, new: str) -> bool:
        """Point a ref at `new` if it points at `expected`, where None means that it is absent."""

    def close(self) -> None: ...
