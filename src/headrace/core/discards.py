"""The one guard of rows that only the lake holds: they go only if `--discard` names their table."""

import shlex
from collections.abc import Sequence

from msgspec import Struct

from headrace.core.errors import Place, Problem, counted
from headrace.core.names import TableName, fold


class Refusal(Problem, frozen=True):
    """A problem that `--discard` with this table settles."""

    table: str = ""


class Guard(Struct, frozen=True):
    #: What `--discard` was given. `*` stands for every table.
    discard: Sequence[str] = ()
    #: What a bare name means.
    namespace: str = ""

    def allows(self, table: TableName) -> bool:
        spellings = {"*", fold(str(table))}
        if fold(table.namespace) == fold(self.namespace):
            spellings.add(fold(table.name))
        return any(fold(name) in spellings for name in self.discard)

    def check(
        self, table: TableName, rows: int | None, cause: str, place: Place | None = None
    ) -> list[Refusal]:
        """The refusal to drop so many rows of a table, unless there are none or it was named."""
        if not rows or self.allows(table):
            return []
        message = (
            f"{cause} That would drop {counted(rows, 'row')} of {table} that only the lake holds. "
            f"To confirm, add --discard {shlex.quote(str(table))}"
        )
        return [Refusal(message, place, table=str(table))]
