"""A rename, as a plan or a build reports it."""

from msgspec import Struct


class Rename(Struct, frozen=True):
    """For a column, `old` and `new` are names within `table`."""

    table: str
    old: str
    new: str
    is_column: bool = False

    def __str__(self) -> str:
        names = f"{self.old} to {self.new}"
        return f"column {names} in {self.table}" if self.is_column else names
