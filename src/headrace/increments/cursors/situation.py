"""What is known of a cursor model when its build begins."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple, get_args

from headrace.core.names import TableName, quote
from headrace.engine.rows import subquery
from headrace.engine.session import Session
from headrace.increments.cursors.history import Tracked
from headrace.increments.cursors.origins import Origins
from headrace.lake.format.objects import Progress, TableVersion
from headrace.pipeline.request import Bounds
from headrace.pipeline.schema import Column
from headrace.pipeline.updates import Cursor, Grain, Incremental
from headrace.write.strategies.cursor_windows import Axis, cursor_column


class Split(Enum):
    """Why a model may be shown only a window of its inputs."""

    #: Its query proves which input rows each cursor value comes of.
    PROVED = auto()
    #: It is Python that asks for batches.
    BATCHES = auto()
    #: It makes rows for the window that it is given, as SQL that reads `__cursor_start()` does.
    WINDOW = auto()
    #: It may not be. It runs on all rows, and what differs from the table is written.
    NONE = auto()


class Situation(NamedTuple):
    """All that a schedule is worked out from."""

    name: str
    spec: Incremental
    cursor: Cursor
    table: TableVersion | None
    inputs: Mapping[TableName, Tracked]
    split: Split
    origins: Origins | None
    #: The window of a backfill.
    bounds: Bounds
    #: Whether the code, or an input with no cursor, has changed.
    is_outdated: bool
    #: How much is redone for that: None for all, "forward" for the last period, or a span of time.
    replay: str | None
    is_volatile: bool
    #: Whether a model that runs on all rows is known to give each period from its own rows, so
    #: that those which have aged out can be kept from its changed lookups.
    keeps_aged: bool = False

    @property
    def progress(self) -> Progress:
        return (self.table and self.table.progress) or Progress()

    @property
    def own_cursor(self) -> Column | None:
        columns = self.table.columns if self.table else None
        return (
            cursor_column(self.cursor, self.name, columns, self.cursor.column) if columns else None
        )

    @property
    def is_adopted(self) -> bool:
        """Whether the table has rows of which it is not known what they were made from."""
        has_other_inputs = self.progress.inputs.keys() != {name.key for name in self.inputs}
        return bool(
            self.table and (has_other_inputs or self.progress.content != self.table.content)
        )


def axis_of(session: Session, situation: Situation) -> Axis:
    cursor = situation.cursor
    own = situation.origins.column if situation.origins else situation.own_cursor
    kinds = {each.cursor.type for each in situation.inputs.values()}
    kinds |= {own.type} if own else set()
    # A batch must hold whole periods of every input, or a join across them would lose rows.
    grains: list[Grain] = [
        cursor.grain or "second",
        *(x.grain or "second" for x in cursor.inputs),
    ]
    is_declared = situation.split in (Split.BATCHES, Split.WINDOW)
    if "DATE" in kinds or (
        is_declared and cursor.type == "timestamp" and _joins_days(session, situation)
    ):
        grains.append("day")
    return Axis(session, cursor, kinds, max(grains, key=get_args(Grain).index))


def _joins_days(session: Session, situation: Situation) -> bool:
    """Whether one of several inputs has only midnights."""
    inputs = list(situation.inputs.values())
    for each in inputs if inputs[1:] else ():
        value = f"{quote(each.cursor.name)}::TIMESTAMP"
        [(is_daily,)] = session.execute(
            f"SELECT bool_and({value} = date_trunc('day', {value})) FROM {subquery(each.live)}"
        )
        if is_daily:
            return True
    return False
