"""Models whose project format writes the SQL that joins their new rows to the old."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from headrace.pipeline.schema import Columns


class Select(Protocol):
    @property
    def sql(self) -> str: ...

    @property
    def columns(self) -> Columns: ...


class Change(NamedTuple):
    """Statements over a work table, which then takes the place of the rows that it began with."""

    #: The table's columns from now on, which the work table has too.
    columns: Columns
    #: A predicate for the old rows that the work table begins with. None leaves it empty.
    reach: str | None
    statements: Sequence[str]


class Scripted(Struct, frozen=True, kw_only=True):
    """A subclass's fields are part of its model's fingerprint."""

    #: What tells a row from the others, for counting those that a full refresh would lose.
    unique_key: tuple[str, ...] = ()
    full_refresh: bool | None = None

    @property
    def kind(self) -> str:
        return "incremental"

    @property
    def deciding(self) -> Sequence[str]:
        """The expressions over the new rows that decide which rows the table gets."""
        return self.unique_key

    def first(self, new: Select) -> str:
        """A SELECT of the rows that a new table begins with."""
        return new.sql

    def change(self, old: Select, new: Select, work: str, keep: Callable[[str], Select]) -> Change:
        """`work` names the work table, and `keep` stores the result of a SELECT for the run."""
        raise NotImplementedError
