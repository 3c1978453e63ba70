"""Building an incremental model that has a cursor."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from headrace.core.errors import listed
from headrace.core.results import Extent
from headrace.core.volatility import Cause, Volatility
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.increments.cursors.inputs import Inputs
from headrace.increments.cursors.origins import Origins, find_origins
from headrace.increments.cursors.rewrite import Rewriter, Rewritten
from headrace.increments.cursors.schedule import Schedule
from headrace.increments.cursors.situation import Situation, Split
from headrace.increments.state import Baseline
from headrace.lake.format.objects import ArrowTable, Progress, TableVersion
from headrace.pipeline.code import SqlCode
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.updates import Incremental, window_use
from headrace.planner.history import HistoryPlan
from headrace.runner.model_rows import ModelRows
from headrace.runner.outputs import Outputs
from headrace.write import ephemeral
from headrace.write.strategies.cursor_windows import Window, cursor_column

_Table = TableVersion | ArrowTable


class Setting(NamedTuple):
    node: Node
    history: HistoryPlan
    session: Session
    outputs: Outputs
    rows: ModelRows
    on_line: Callable[[str], None]


class CursorModel:
    def __init__(
        self, setting: Setting, spec: Incremental, is_volatile: bool, baseline: Baseline | None
    ) -> None:
        assert spec.cursor
        self._node, self._history, self._session, self._outputs, self._rows, self._on_line = setting
        self._spec, self._cursor, self._is_volatile = spec, spec.cursor, is_volatile
        self._table, outputs = self._history.table, self._outputs
        self._before = (self._table and self._table.progress) or Progress()
        self._inputs = Inputs(
            self._session,
            self._node.name,
            outputs.tables,
            outputs.definition,
            baseline if baseline and baseline.table == self._table else None,
            outputs.changes,
        )
        never_deletes = spec.strategy == "append" and not spec.unique_key
        self._trackers = {
            each.table: self._inputs.track(
                spec.cursor, each, self._before.inputs.get(each.table.key), never_deletes
            )
            for each in spec.cursor.inputs
            if each.table
        }
        self._schedule = Schedule(self._session, self._situation())
        #: What a build of an existing table has redone.
        self.extent: Extent | None = None

    @property
    def windows(self) -> list[Window]:
        self._schedule.plan()
        return [window for window in self._schedule.windows if window]

    def batch(self, window: Window) -> _Table:
        return ephemeral.keep(self._session, self._given(window), self._node.name)

    def run(self, made: Mapping[Window, _Table]) -> TableVersion:
        """`made` are the batches that have run elsewhere."""
        table, inherited = self._table, self._before.inherited
        sets, is_indivisible = self._schedule.sets, self._is_indivisible
        self.extent = Extent("partial", 0, 0) if table else None
        self._schedule.plan()
        if self._schedule.windows:
            if not (rows := self._gathered(self._schedule.windows, made)):
                self._on_line("A batch gave rows of another, so the model runs in one piece.")
                is_indivisible, rows = True, self._in_one_piece()
            is_volatile = self._is_volatile or bool(self._rows.volatility)
            rewriter = Rewriter(self._session, self._schedule, self._node.partitioning, is_volatile)
            if table:
                done = rewriter.apply(table, rows)
                self.extent, table = self._extent(table, done), done.table
                inherited = sets.store(done.inherited, self._node.name)
            else:
                table = rewriter.first(rows)
        assert table
        schedule = self._schedule
        for note in schedule.notes:
            self._on_line(note)
        if schedule.has_batches_left:
            self._rows.volatility.append(Volatility(Cause.BATCHES_LEFT))
        progress = Progress(
            {name.key: tracker.history() for name, tracker in self._trackers.items()},
            table.content,
            self._lookups,
            schedule.mapping,
            sets.store(schedule.pending, self._node.name),
            inherited,
            schedule.kept_before,
            is_indivisible,
        )
        return replace(table, progress=progress)

    @cached_property
    def _lookups(self) -> dict[str, tuple[str, str]]:
        names = [name for name in self._node.reads if name not in self._trackers]
        return self._inputs.digest_lookups(names, self._before.lookups)

    @cached_property
    def _changed_lookups(self) -> list[str]:
        before = self._before.lookups
        return [
            name
            for name, (_, rows) in (self._lookups.items() if before else ())
            if name in before and before[name][1] != rows
        ]

    @property
    def _is_indivisible(self) -> bool:
        return self._before.is_indivisible and not self._history.changed

    def _situation(self) -> Situation:
        node, code, cursor, history = self._node, self._node.code, self._cursor, self._history
        origins: Origins | None = None
        if not cursor.inputs or (isinstance(code, SqlCode) and window_use(code.text.text)):
            split = Split.WINDOW
        elif isinstance(code, SqlCode):
            origins = find_origins(
                self._session, code.compiled, cursor.column, self._trackers, self._outputs.tables
            )
            split = Split.PROVED if origins else Split.NONE
        else:
            split = Split.BATCHES if cursor.batch_size and not self._is_indivisible else Split.NONE
        inputs = {name: tracker.tracked for name, tracker in self._trackers.items()}
        is_keyed = self._spec.unique_key and self._spec.strategy != "delete_insert"
        if is_keyed and origins and origins.is_row_wise:
            # The table has the rows that aged out, by their keys. Shown again, they would undo
            # the corrections that have come since.
            inputs = {name: each.without_aged() for name, each in inputs.items()}
        return Situation(
            node.name,
            self._spec,
            cursor,
            self._table,
            inputs,
            split,
            origins,
            history.bounds,
            history.changed or bool(self._changed_lookups),
            None if self._spec.replay in (None, "full") else self._spec.replay,
            self._is_volatile,
            bool(self._changed_lookups),
        )

    def _in_one_piece(self) -> Rows:
        situation = self._schedule.situation
        if situation.split is Split.BATCHES:
            situation = situation._replace(split=Split.NONE)
        else:
            cursor = replace(situation.cursor, batch_size=None)
            situation = situation._replace(cursor=cursor, is_outdated=True)
        self._schedule = Schedule(self._session, situation)
        self._schedule.plan()
        window = self._schedule.windows[0]
        self._schedule.windows = [window and window._replace(is_first=True)]
        return self._given(self._schedule.windows[0])

    def _gathered(
        self, windows: Sequence[Window | None], made: Mapping[Window, _Table]
    ) -> Rows | None:
        """The rows of all batches. None if the batches cut the model's periods apart."""
        session, gathered = self._session, None
        for window in windows:
            if not window:
                return self._given(None)
            rows = session.scan(made[window]) if window in made else self._given(window)
            if self._schedule.situation.split is not Split.PROVED:
                rows = session.materialize(rows.sql)
                self._rows.release()
                if self._strays(rows, window):
                    return None
            rows = self._where(rows, window.holds(self._value(rows)))
            gathered = self._joined(gathered, rows) if windows[1:] else rows
        return gathered

    def _strays(self, rows: Rows, window: Window) -> bool:
        """Whether a model that is taken at its word gave rows for periods it was not shown."""
        test = f"{window.holds(self._value(rows))} IS NOT TRUE"
        if self._schedule.situation.split is Split.WINDOW:  # It may read beyond its window.
            if self._cursor.grain or not any(each.filters for each in self._cursor.inputs):
                return False
            test += f" AND {self._value(rows)} < {window.start}"
        return self._has_rows(self._where(rows, test))

    def _joined(self, before: Rows | None, batch: Rows) -> Rows:
        """The rows so far and a batch in one work table. Python may give each batch other types."""
        session = self._session
        if before and before.columns == batch.columns:
            session.execute(f"INSERT INTO {before.sql.removeprefix('FROM ')} {batch.sql}")
        elif not before or not self._has_rows(before):
            return session.materialize(batch.sql)
        elif self._has_rows(batch):
            return session.materialize(f"{before.sql} UNION ALL BY NAME ({batch.sql})")
        return before

    def _given(self, window: Window | None) -> Rows:
        """What the model gives when each input shows the rows that bear on a window."""
        schedule, shown = self._schedule, {}
        is_proved = schedule.situation.split is Split.PROVED
        # One view serves every batch, as it takes its bounds from the cursor.
        moving = window and window._replace(start="__cursor_start()", end="__cursor_end()")
        if window:
            self._session.set_cursor(window.start, window.end)
        for each in self._cursor.inputs:
            assert each.table
            rows = schedule.situation.inputs[each.table].rows
            values = schedule.expressions(each.table) if each.filters or is_proved else []
            if moving and values:
                rows = f"FROM {subquery(rows)} WHERE {' OR '.join(map(moving.holds, values))}"
            shown[each.table] = rows
        return self._rows.given(shown)

    def _extent(self, before: TableVersion, done: Rewritten) -> Extent:
        if not done.redone:
            return Extent("partial", 0, 0)
        removed = done.added + (before.rows or 0) - (done.table.rows or 0)
        reason = listed(self._causes())
        if self._schedule.situation.split is Split.NONE:
            reason += "; the model ran on all rows"
        periods = self._schedule.sets.words(done.redone)
        return Extent("partial", done.added, removed, reason=reason, periods=periods)

    def _causes(self) -> list[str]:
        situation = self._schedule.situation
        causes = {
            "a backfill asked for it": self._schedule.is_backfill,
            "the model changed": self._history.changed,
            "it had no record of its inputs": situation.is_adopted,
            **{f"{name} changed": True for name in self._changed_lookups},
            **{
                f"rows of {label(name)} changed": each.changed.count or each.is_reshaped
                for name, each in situation.inputs.items()
                if not situation.is_adopted
            },
            "an earlier build left it for later": self._before.pending,
        }
        return [cause for cause, holds in causes.items() if holds] or ["it is recent"]

    def _value(self, rows: Rows) -> str:
        column = cursor_column(self._cursor, self._node.name, rows.columns, self._cursor.column)
        return self._schedule.axis.value(column)

    def _where(self, rows: Rows, test: str) -> Rows:
        return rows._replace(sql=f"FROM {subquery(rows.sql)} WHERE {test}")

    def _has_rows(self, rows: Rows) -> bool:
        return bool(self._session.execute(f"SELECT 1 FROM {subquery(rows.sql)} LIMIT 1"))
