"""What a source's `from:` address must be able to do: say how its table has to change."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.actions import Load


class Change(NamedTuple):
    #: New and changed rows, in parts that are united by column name. With none, nothing is added.
    rows: Sequence[Rows] = ()
    #: The `unique_key` columns of the rows to delete. They go before `rows` are written.
    deleted: Rows | None = None


class Database(ABC):
    """One connection, which sees all tables at one moment until it is closed.

    A run opens one for each address, and asks for one table at a time, from any thread.
    """

    @abstractmethod
    def changes(
        self,
        session: Session,
        load: Load,
        table: TableVersion | None,
        notify: Callable[[str], None],
    ) -> Change:
        """How `table` differs from the database's table `load.feed.table`.

        If `table` is None, that is every row, in at least one part. The rows must not depend on
        the connection any more: they lie in the session, or in files at `session.scratch_path()`.
        """

    @abstractmethod
    def close(self) -> None:
        """End the transaction and the connection."""


def open_database(address: str, root: Path) -> Database | None:
    """Connect, if the address is a database's. A relative path is taken from `root`."""
    return None
