"""The interface that each catalog database implements."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from headrace.core.errors import LakeError

#: An older lake is read as it is, and gets this number with its first write.
FORMAT_VERSION = 2
#: Sorts after every character of a key.
LAST = "\U0010ffff"
#: The kind and key of the record of where the data files are. Without it, they are beside the
#: catalog.
LOCATION_RECORD = ("site", "")

#: Bodies by kind and key. None removes a record.
Records = Mapping[tuple[str, str], bytes | None]


class Move(NamedTuple):
    """A compare-and-swap of a ref. An `old` of None creates it, and a `new` of None deletes it."""

    ref: str
    old: str | None
    new: str | None


class Record(NamedTuple):
    key: str
    body: bytes
    #: In seconds since 1970.
    written: float


def check_format(found: int, address: object) -> None:
    if found < 1:
        raise LakeError(f"The catalog at {address} is not that of a lake. Restore it from a copy.")
    if found > FORMAT_VERSION:
        raise LakeError(
            f"The lake at {address} has format {found}, and this Headrace reads format "
            f"{FORMAT_VERSION}. Upgrade Headrace."
        )


class Catalog(Protocol):
    """Immutable objects, refs that move by compare-and-swap, and replaceable records.

    Every method is atomic, durable when it returns, and safe to call from any thread.
    """

    def identity(self) -> str:
        """An id that differs between this catalog and any copy or restored backup of it."""

    def clock_lead(self) -> float:
        """By how many seconds the database's clock is ahead of this machine's."""

    def objects(self, ids: Collection[str]) -> dict[str, bytes]:
        """The bodies of these objects, by id. Missing ones are left out."""

    def object_times(self, prefix: str = "") -> dict[str, float]:
        """When each object whose id has this prefix was last written."""

    def records(self, kind: str, keys: Collection[str]) -> dict[str, bytes]:
        """The bodies of these records, by key. Missing ones are left out."""

    def scan(self, kind: str, prefix: str = "") -> list[Record]:
        """The records whose keys have this prefix, in order of key."""

    def refs(self) -> dict[str, str]: ...

    def ref(self, name: str) -> str | None: ...

    def write(
        self, objects: Mapping[str, bytes], records: Records, moves: Sequence[Move] = ()
    ) -> bool:
        """Write and move all of these, or return False if a ref is not at its `old` commit."""

    def forget(self, ids: Collection[str], records: Records, before: float) -> None:
        """For `gc`: change records, and delete these objects unless written since `before`."""

    def gate(self, exclusive: bool = False) -> AbstractContextManager[None]:
        """The lock between writers, which share it, and `gc`. Queries never take it."""

    def lease(self, name: str) -> AbstractContextManager[None]:
        """Tell `gc` that work is in progress, until the block or the process ends."""

    def leases(self) -> dict[str, float]:
        """When each lease that is held began."""

    def close(self) -> None: ...
