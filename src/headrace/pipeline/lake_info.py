"""Refs, namespaces and tables as users of the Python API see them."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct


class Ref(Struct, frozen=True):
    """A branch, tag or commit, pinned: reading from it reads the commit that it had then."""

    name: str
    hash: str
    type: Literal["branch", "tag", "commit"] = "branch"

    def __str__(self) -> str:
        return f"@{self.hash}"


class Namespace(Struct, frozen=True):
    name: str


class ColumnInfo(Struct, frozen=True):
    name: str
    type: str
    doc: str | None
    field_id: int

    @property
    def id(self) -> int:
        return self.field_id


class TableInfo(Struct, dict=True):
    namespace: str
    name: str
    kind: str
    #: None for a view.
    rows: int | None
    files: int
    bytes: int
    columns: tuple[ColumnInfo, ...]
    partitioned_by: tuple[str, ...]
    description: str | None
    #: The project that builds it. None if it was imported.
    owner: str | None
    #: A view's query.
    sql: str | None

    def located_by(self, locate: Callable[[], str]) -> "TableInfo":
        vars(self)["locate"] = locate
        return self

    @property
    def metadata_location(self) -> str:
        """An Iceberg metadata file for this version of the table, written when first asked for."""
        return str(vars(self)["locate"]())

    # Bauplan's names for the same things.

    @property
    def fqn(self) -> str:
        return f"{self.namespace}.{self.name}"

    @property
    def records(self) -> int | None:
        return self.rows

    @property
    def size(self) -> int:
        return self.bytes

    @property
    def fields(self) -> list[ColumnInfo]:
        return list(self.columns)

    @property
    def comment(self) -> str | None:
        return self.description


#: None is the current branch.
RefLike = str | Ref | None
NamespaceLike = str | Namespace | None
TableLike = str | TableInfo


def name_of(value: str | Ref | Namespace) -> str:
    return value if isinstance(value, str) else value.name
