"""Building an incremental model that has a cursor."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from headrace.core.errors import listed
from headrace.core.names import TableName
from headrace.core.results import Extent
from headrace.core.volatility import Cause, Volatility
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.increments.cursors.aging import Policy
from headrace.increments.cursors.history import HistoryTracker
from headrace.increments.cursors.inputs import CursorInputs
from headrace.increments.cursors.origins import Origins, find_origins
from headrace.increments.cursors.rewrite import Rewriter, Rewritten
from headrace.increments.cursors.schedule import Schedule
from headrace.increments.cursors.situation import Situation, Split
from headrace.increments.cursors.usage import read_by_python, read_by_sql, spelled_in
from headrace.increments.state import Baseline
from headrace.lake.format.objects import ArrowTable, Progress, TableVersion
from headrace.pipeline.code import PythonCode, SqlCode
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.schema import Columns
from headrace.pipeline.updates import CursorInput, Incremental, window_use
from headrace.planner.history import HistoryPlan
from headrace.runner.cursor_batches import WindowRuns
from headrace.runner.cursor_reach import PeriodReach
from headrace.runner.model_rows import ModelRows
from headrace.runner.outputs import Outputs
from headrace.write.strategies.cursor_windows import Window

if TYPE_CHECKING:
    from headrace.increments.cursors.batch_files import BatchFiles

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
        self._inputs = CursorInputs(
            self._session,
            self._node.name,
            outputs.tables,
            outputs.definition,
            baseline if baseline and baseline.table == self._table else None,
            outputs.changes,
        )
        self._split, self._origins = self._how_it_splits()
        self._trackers = {
            each.table: self._track(each.table, each) for each in spec.cursor.inputs if each.table
        }
        self._schedule = Schedule(self._session, self._situation())
        #: What a build of an existing table has redone.
        self.extent: Extent | None = None

    @property
    def windows(self) -> list[Window]:
        self._schedule.plan()
        return [window for window in self._schedule.windows if window]

    def files_by_batch(self) -> "list[BatchFiles]":
        """For each of `windows`. Empty if they need rows that only the table's history has."""
        from headrace.increments.cursors.batch_files import files_by_batch

        if any(each.has_aged or each.is_empty for each in self._trackers.values()):
            return []
        return files_by_batch(self._session, self._schedule, self._inputs.stored)

    def batch(self, window: Window) -> _Table:
        return self._runs.stored(window, self._node.partitioning)

    def run(self, made: Mapping[Window, _Table]) -> TableVersion:
        """`made` are the batches that have run elsewhere."""
        table, inherited = self._table, self._before.inherited
        if table and self._keeps_aged_periods():
            situation = self._schedule.situation._replace(keeps_aged=True)
            self._schedule = Schedule(self._session, situation)
        sets, is_indivisible = self._schedule.sets, self._is_indivisible
        self.extent = Extent("partial", 0, 0) if table else None
        self._schedule.plan()
        if done := self._with_files_of(made):
            self.extent, table = self._extent(table, done) if table else None, done.table
        elif self._schedule.windows:
            if not (rows := self._runs.gathered(self._schedule.windows, made)):
                self._on_line("A batch gave rows of another, so the model runs in one piece.")
                is_indivisible, rows = True, self._in_one_piece()
            is_volatile = self._is_volatile or bool(self._rows.volatility)
            rewriter = Rewriter(self._session, self._schedule, self._node.partitioning, is_volatile)
            if table:
                rows = self._traced(rows) if is_volatile else rows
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
        if schedule.has_future_periods:
            self._on_line("Rows beyond cursor_future_max_distance are left for a later build.")
            self._rows.volatility.append(Volatility(Cause.ROLLING_WINDOW))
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

    def _with_files_of(self, made: Mapping[Window, _Table]) -> Rewritten | None:
        """The table with the batches' files as they are, if their rows need no second look."""
        if not made or not (batches := self._runs.as_one_table(self._schedule.windows, made)):
            return None
        is_volatile = self._is_volatile or bool(self._rows.volatility)
        rewriter = Rewriter(self._session, self._schedule, self._node.partitioning, is_volatile)
        return rewriter.with_files(self._table, batches)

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
    def _runs(self) -> WindowRuns:
        return WindowRuns(self._session, self._schedule, self._rows)

    @property
    def _is_indivisible(self) -> bool:
        return self._before.is_indivisible and not self._history.changed

    def _how_it_splits(self) -> tuple[Split, Origins | None]:
        code, cursor = self._node.code, self._cursor
        if not cursor.inputs or (isinstance(code, SqlCode) and window_use(code.text.text)):
            return Split.WINDOW, None
        if not isinstance(code, SqlCode):
            is_batched = cursor.batch_size and not self._is_indivisible
            return Split.BATCHES if is_batched else Split.NONE, None
        names = [each.table for each in cursor.inputs if each.table]
        tables = self._outputs.tables
        origins = find_origins(self._session, code.compiled, cursor.column, names, tables)
        return Split.PROVED if origins else Split.NONE, origins

    def _track(self, name: TableName, each: CursorInput) -> HistoryTracker:
        spec, code, origins = self._spec, self._node.code, self._origins
        # Such a table has the rows that aged out, by their keys. Shown again, they would undo the
        # corrections that have come since.
        is_keyed = spec.unique_key and spec.strategy != "delete_insert"
        needs_aged = not (is_keyed and origins and origins.is_row_wise)

        def reads(columns: Columns) -> set[str] | None:
            if origins and not needs_aged:
                return spelled_in(origins.expressions.get(name, ()), columns)
            if isinstance(code, PythonCode):
                return read_by_python(code, name, columns)
            assert isinstance(code, SqlCode)
            return read_by_sql(self._session, code.compiled, name, columns)

        never_deletes = spec.strategy == "append" and not spec.unique_key
        policy = Policy(label(name), never_deletes, needs_aged, self._history.bounds)
        before = self._before.inputs.get(name.key)
        return self._inputs.track(self._cursor, each, before, policy, reads)

    def _situation(self) -> Situation:
        node, cursor, history = self._node, self._cursor, self._history
        inputs = {name: tracker.tracked for name, tracker in self._trackers.items()}
        return Situation(
            node.name,
            self._spec,
            cursor,
            self._table,
            inputs,
            self._split,
            self._origins,
            history.bounds,
            history.changed or bool(self._changed_lookups),
            None if self._spec.replay in (None, "full") else self._spec.replay,
            self._is_volatile,
        )

    @property
    def _reach(self) -> PeriodReach:
        earlier = {name: tracker.earlier_rows() for name, tracker in self._trackers.items()}
        return PeriodReach(self._session, self._schedule, self._rows, earlier)

    def _keeps_aged_periods(self) -> bool:
        """Whether a model that runs on all rows is spared its changed lookups in aged periods."""
        schedule, situation = self._schedule, self._schedule.situation
        if self._split is not Split.NONE or situation.replay:
            return False
        if not situation.is_outdated:
            return bool(self._before.kept_before)
        has_aged = any(each.aged for each in situation.inputs.values())
        if not has_aged or not (self._changed_lookups or self._before.kept_before):
            return False
        if isinstance(self._node.code, PythonCode) and self._reach.has_independent_periods():
            return True
        if self._changed_lookups and not (schedule.is_backfill or self._history.changed):
            self._reach.refuse_forgetful(self._changed_lookups)
        return False

    def _traced(self, rows: Rows) -> Rows:
        """Tell the schedule how far changed rows reach in a volatile model run on all rows."""
        if self._split is Split.NONE:
            rows = self._session.materialize(rows.sql)
            self._schedule.reached = self._reach.moved(
                rows, isinstance(self._node.code, PythonCode)
            )
        return rows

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
        return self._runs.given(self._schedule.windows[0])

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
