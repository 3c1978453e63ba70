"""The interface that each kind of destination implements, and the values that pass through it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from typing import ClassVar

from msgspec import Struct

from headrace.core.errors import ExportError
from headrace.core.names import TableName
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.increments.changes import RowChange
from headrace.pipeline.exports import Destination
from headrace.pipeline.fingerprint import digest

_MODULES = {"parquet": "folder", "csv": "folder"}
_DIGEST_LENGTH = 8


class Receipt(Struct, frozen=True):
    """What Headrace last wrote to a table. The destination stores it together with the rows."""

    table: TableName
    commit: str
    #: The id of its `TableVersion`.
    version: str
    #: Digests of its rows, of its columns' names and types, and of its descriptions. A view
    #: whose rows can change without a commit has no `content`.
    content: str | None
    layout: str
    descriptions: str
    #: The declared export that keeps it up to date.
    export: str | None = None
    #: What a writer compares to notice that someone else has changed the table.
    signature: str = ""


class Transfer(Struct, frozen=True):
    """A table on its way to a destination."""

    #: As `Writer.name_of` gives it.
    name: str
    #: Its columns carry their descriptions.
    rows: Rows
    description: str | None
    receipt: Receipt
    #: The receipt at the destination, unless the table there is new or was altered.
    previous: Receipt | None

    @property
    def table(self) -> TableName:
        return self.receipt.table

    @property
    def has_new_descriptions(self) -> bool:
        return not self.previous or self.previous.descriptions != self.receipt.descriptions


class ExportContext(Struct, frozen=True):
    destination: Destination
    session: Session
    #: The project's default namespace, which destinations without schemas leave out of names.
    namespace: str
    #: Whether the user allowed replacing what Headrace did not make.
    replace: bool
    notify: Callable[[str], None]

    def short_name(self, table: TableName) -> str:
        return table.name if table == TableName(self.namespace, table.name) else str(table)


class Writer(ABC):
    """One transaction on a destination. Readers there see nothing of it before `commit`."""

    #: Whether it has `patch`.
    takes_changes: ClassVar[bool] = False
    #: False if the destination holds only the tables that this transaction writes.
    keeps_tables: ClassVar[bool] = True
    #: Whether a table that someone altered is known to be Headrace's still, and so is rewritten.
    restores: ClassVar[bool] = True

    @abstractmethod
    def name_of(self, table: TableName) -> str:
        """What the destination calls a table."""

    @abstractmethod
    def receipts(self) -> dict[str, Receipt]:
        """Those of the tables here that Headrace made, by their names here."""

    @abstractmethod
    def exists(self, table: TableName) -> bool:
        """Whether the table's name is taken, by anyone."""

    @abstractmethod
    def is_intact(self, receipt: Receipt) -> bool:
        """Whether a table is still as Headrace left it."""

    def reshape(self, transfers: Sequence[Transfer]) -> None:  # noqa: B027
        """Prepare the existing tables whose columns may differ, before `replace` fills them."""

    @abstractmethod
    def replace(self, transfer: Transfer) -> int:
        """Write a table whole, and return its number of rows."""

    def patch(self, transfer: Transfer, change: RowChange) -> bool:
        """Delete and add rows. If that cannot be done, return False, and `replace` follows."""
        return False

    @abstractmethod
    def drop(self, table: TableName) -> bool:
        """Remove a table, unless something at the destination reads it."""

    @abstractmethod
    def commit(self) -> None: ...


def open_writer(context: ExportContext) -> AbstractContextManager[Writer]:
    """Wait for other exports to the destination, and begin. Without a commit, nothing changes."""
    kind = context.destination.kind
    module = import_module(f"headrace.export.writers.{_MODULES.get(kind, kind)}")
    writer: AbstractContextManager[Writer] = module.opened(context)
    return writer


def fitted(name: str, longest: int, usable: str | None = None, encoding: str = "utf-8") -> str:
    """A name within `longest` bytes. `usable` is the name without what the destination forbids.

    A name that has to change ends in a digest of the original, so that it stays unlike others.
    """
    encoded = (name if usable is None else usable).encode(encoding)
    if usable in (None, name) and len(encoded) <= longest:
        return name
    suffix = f"_{digest(name)[:_DIGEST_LENGTH]}"
    return encoded[: longest - len(suffix.encode(encoding))].decode(encoding, "ignore") + suffix


def not_ours(subject: object) -> ExportError:
    return ExportError(
        f"{subject} was not made by Headrace, or was saved over since. Export to another place, "
        "or run `headrace export` with --replace to overwrite it."
    )


def breaks_view(view: str, cause: str) -> ExportError:
    return ExportError(
        f"The view {view} at the destination does not fit the new columns: {cause}. "
        "Change or drop that view, and export again."
    )
