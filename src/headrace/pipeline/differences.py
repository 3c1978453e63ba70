"""How the tables of two commits differ."""

from typing import Literal

from msgspec import Struct

from headrace.core.results import Preview
from headrace.pipeline.schema import Columns, by_name


class ColumnChange(Struct, frozen=True):
    """A column's type on each side. None where it is absent."""

    name: str
    before: str | None
    after: str | None
    renamed_from: str | None = None


class RowChanges(Struct):
    """Without a key, a changed row counts as one removed and one added."""

    key: tuple[str, ...]
    added: int
    removed: int
    added_rows: Preview
    removed_rows: Preview
    changed: int = 0
    #: The number of changed rows in which each column differs.
    changed_columns: dict[str, int] = {}
    #: The key, the column, and its value before and after.
    changed_cells: Preview | None = None
    #: The columns that the model's options leave out, and those that they let differ a little.
    excluded: tuple[str, ...] = ()
    tolerated: tuple[str, ...] = ()

    @property
    def differ(self) -> bool:
        return bool(self.added or self.removed or self.changed)


class TableChange(Struct, frozen=True):
    table: str
    status: Literal["added", "dropped", "changed"]
    kind: str
    #: None where it is absent, or a view.
    rows_before: int | None
    rows_after: int | None
    columns: tuple[ColumnChange, ...] = ()
    rows: RowChanges | None = None
    #: For a view or a function, how its SQL changed, as the lines of a unified diff.
    sql: tuple[str, ...] = ()
    #: For a view or a function, those of its inputs that differ.
    inputs: tuple[str, ...] = ()
    #: Why the rows of a view could not be compared.
    error: str | None = None
    #: Its name on the older side, if that was another.
    renamed_from: str | None = None


class Difference(Struct, frozen=True):
    #: The hashes of the two commits.
    before: str
    after: str
    tables: tuple[TableChange, ...]


def column_changes(before: Columns, after: Columns) -> tuple[ColumnChange, ...]:
    old, new = ({key: c.type for key, c in by_name(side).items()} for side in (before, after))
    return tuple(
        ColumnChange(column.name, old.get(key), new.get(key))
        for key, column in (by_name(before) | by_name(after)).items()
        if old.get(key) != new.get(key)
    )
