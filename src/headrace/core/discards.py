"""Refusing to drop rows that only the lake holds, unless `--discard` names their table."""

import shlex
from collections.abc import Sequence

from msgspec import Struct

from headrace.core.errors import Place, Problem, counted
from headrace.core.names import TableName, fold


class DiscardRefusal(Problem, frozen=True):
    """A problem that the user can resolve by passing `--discard` with this table."""

    table: str = ""


class DiscardGuard(Struct, frozen=True):
    """The tables whose irreplaceable rows the user has agreed to lose."""

    #: The values of `--discard`. `*` stands for every table.
    discard: Sequence[str] = ()
    #: The namespace of the names that have none.
    namespace: str = ""

    def allows(self, table: TableName) -> bool:
        spellings = {"*", fold(str(table))}
        if fold(table.namespace) == fold(self.namespace):
            spellings.add(fold(table.name))
        return any(fold(name) in spellings for name in self.discard)

    def check(
        self, table: TableName, rows: int | None, cause: str, place: Place | None = None
    ) -> list[DiscardRefusal]:
        """A refusal to drop `rows` rows of a table. Empty if there are none, or it is allowed."""
        if not rows or self.allows(table):
            return []
        message = (
            f"{cause} That would drop {counted(rows, 'row')} of {table} that only the lake holds. "
            f"To confirm, add --discard {shlex.quote(str(table))}"
        )
        return [DiscardRefusal(message, place, table=str(table))]
