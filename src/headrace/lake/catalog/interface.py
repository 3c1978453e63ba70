"""The little that a lake needs from a database."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from headrace.core.errors import LakeError

#: An older lake is read as it is, and gets this number with its first write.
FORMAT_VERSION = 2
#: Sorts after every character of a key.
LAST = "\U0010ffff"
#: The record of where the data lies. A lake without one holds it in its own folder.
SITE = ("site", "")

#: Bodies by kind and key. None removes a record.
Records = Mapping[tuple[str, str], bytes | None]


class Move(NamedTuple):
    """A change of a ref. None stands for its absence."""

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
        """What tells this catalog from a copy of it."""

    def clock_lead(self) -> float:
        """By how many seconds the clock behind its times is ahead of this machine's."""

    def objects(self, ids: Collection[str]) -> dict[str, bytes]:
        """Those of the objects that exist."""

    def object_times(self, prefix: str = "") -> dict[str, float]:
        """When each object whose id starts so was last written."""

    def records(self, kind: str, keys: Collection[str]) -> dict[str, bytes]:
        """Those of the records that exist."""

    def scan(self, kind: str, prefix: str = "") -> list[Record]:
        """In order of key."""

    def refs(self) -> dict[str, str]: ...

    def ref(self, name: str) -> str | None: ...

    def write(
        self, objects: Mapping[str, bytes], records: Records, moves: Sequence[Move] = ()
    ) -> bool:
        """Do all of it, or nothing if a ref is not where its move starts."""

    def forget(self, ids: Collection[str], records: Records, before: float) -> None:
        """Change records, and remove those of the objects that were last written before a time."""

    def gate(self, exclusive: bool = False) -> AbstractContextManager[None]:
        """Writers share it while they move refs, and `gc` holds it alone. Readers never take it."""

    def lease(self, name: str) -> AbstractContextManager[None]:
        """Mark work as going on. The mark ends with the process."""

    def leases(self) -> dict[str, float]:
        """When each lease that is held began."""

    def close(self) -> None: ...
