"""What templates need of the run that they are rendered in. The runner provides it."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, Protocol
from uuid import uuid4

from msgspec import Struct, field


class TargetDatabase(Protocol):
    """The tables as they are at this point of the run."""

    def execute(self, sql: str) -> tuple[Sequence[str], Sequence[Sequence[Any]]]:
        """Run statements, which may write. Return the last one's column names and rows."""

    def relations(self, database: str, schema: str) -> dict[str, Literal["table", "view"]]:
        """What a schema holds, by name. Empty if there is no such schema."""

    def columns(self, relation: str) -> Sequence[tuple[str, str]]:
        """The names and DuckDB types of what this SQL names. Empty if it does not exist."""


class Run(Struct, frozen=True):
    database: TargetDatabase
    #: Takes what templates print, log and warn of.
    log: Callable[[str], None]
    #: The name of the dbt command that the run stands for.
    command: str = "build"
    full_refresh: bool = False
    #: The ids of the selected resources.
    selected: tuple[str, ...] = ()
    #: Called when a template reads what the next run will not share, such as the clock.
    note_volatile: Callable[[], None] = lambda: None
    invocation_id: str = field(default_factory=lambda: str(uuid4()))
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))


class NeedsRun(Exception):
    """A template that is rendered ahead of any run asked for something that only a run knows."""
