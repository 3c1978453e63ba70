"""Running an incremental model, a snapshot or a custom materialization against its table."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.names import TableName, quote
from headrace.core.secrets.digests import KEY_VARIABLE
from headrace.core.volatility import Cause, Volatility
from headrace.engine.databases import MAIN
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.lake.format.objects import ArrowTable, TableVersion
from headrace.pipeline.code import PythonCode, Query, SqlCode
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.schema import by_name
from headrace.pipeline.updates import (
    Bounds,
    Cursor,
    CursorInput,
    Custom,
    History,
    Incremental,
    cursor_of,
)
from headrace.planner.history import HistoryPlan
from headrace.runner.outputs import Outputs
from headrace.runner.python_calls import PythonCaller
from headrace.write import ephemeral, writes
from headrace.write.contracts import shape
from headrace.write.keys import column_list, named_columns
from headrace.write.strategies.cursor_windows import (
    CursorSource,
    Window,
    WindowFinder,
    cursor_column,
    spanning,
)
from headrace.write.strategies.incremental import Increment, IncrementalWriter
from headrace.write.strategies.snapshot import record_history


class Batches(NamedTuple):
    """The windows of a model's microbatches, so that they can run on other machines."""

    windows: list[Window]
    volatility: tuple[Volatility, ...]
    #: The result of each, once they have run.
    tables: Sequence[TableVersion | ArrowTable] = ()


class Updater:
    """One model's update. `volatility` gathers why it may not be repeatable."""

    def __init__(
        self,
        node: Node,
        history: HistoryPlan,
        session: Session,
        outputs: Outputs,
        functions: PythonCaller,
        on_line: Callable[[str], None],
    ) -> None:
        self._node, self._history, self._session = node, history, session
        self._outputs, self._functions, self._on_line = outputs, functions, on_line
        self._sources: dict[CursorInput, CursorSource] = {}
        self._views: dict[Window, str] = {}
        self._made: dict[Window | None, TableVersion | ArrowTable] = {}
        self._returned: dict[str, Path] = {}
        self.volatility: list[Volatility] = []

    def find_batches(self) -> Batches:
        windows = self._windows(self._resolve_cursor())
        return Batches(windows, tuple(self.volatility))

    def run_batch(self, window: Window) -> TableVersion | ArrowTable:
        """One batch's rows, for `run` to gather. Rows outside the window stay if it checks them."""
        needs_all = self._may_reach_back(self._resolve_cursor(), window)
        rows = self._given(window) if needs_all else self._rows(window)
        return ephemeral.keep(self._session, rows, self._node.name)

    def run(self, is_volatile: bool, batches: Batches | None = None) -> TableVersion:
        """With `batches`, the windows are settled, and those that have run do not run again."""
        node, session, table = self._node, self._session, self._history.table
        update = node.update
        if table:
            session.lake.check_history(table, node.table)
        if table and self._history.has_had_rows:
            self._rows(None)  # Python must run for what it reads to be recorded.
            self._on_line("Only installed software has changed, so its rows are not added again.")
            return table
        if isinstance(update, History):
            rows = session.materialize(self._rows(None).sql)
            return record_history(session, table, rows, update, node.name, node.partitioning)
        if isinstance(update, Custom):
            if table:
                session.lake.integrity.check_fully(session.lake.files(table), node.table)
            existing = session.scan(table) if table else None
            new = self._rows(None)
            if table and self._may_repeat(table):
                return self._unchanged(table, new) or self._refuse_to_guess()
            rows, volatility = self._functions.materialize(update, new, existing, self._on_line)
            self.volatility += volatility
            return writes.create(session, rows, node.name, node.partitioning)
        assert update
        return self._incremental(update, is_volatile, batches)

    def _incremental(
        self, spec: Incremental, is_volatile: bool, batches: Batches | None
    ) -> TableVersion:
        history, cursor = self._history, spec.cursor
        table, windows = history.table, []
        if batches:
            self._resolve_cursor()
            windows, self._made = (
                batches.windows,
                dict(zip(batches.windows, batches.tables, strict=False)),
            )
            self.volatility += batches.volatility
        elif cursor:
            windows = self._windows(self._resolve_cursor())
        if table and cursor and not windows:
            self._on_line("Its cursor is past the window's end, so nothing was redone.")
            return table
        rows = (self._batches(spec, windows) if windows[1:] else None) or self._rows(
            spanning(windows) if windows else None
        )
        writer = IncrementalWriter(self._session, spec, self._node.name, self._node.partitioning)
        if not table:
            return writer.first(rows)
        if self._may_repeat(table) and self._unchanged(table, rows):
            return table
        increment = Increment(
            self._session.materialize(rows.sql),
            spanning(windows) if windows else None,
            redoes=bool(
                history.replay or history.bounds != Bounds() or (cursor and cursor.batch_size)
            ),
            changed=history.changed,
            volatile=is_volatile or bool(self.volatility),
        )
        return writer.apply(table, increment)

    def _may_repeat(self, table: TableVersion) -> bool:
        return self._history.may_repeat and not self._outputs.has_new_rows_for(self._node, table)

    def _unchanged(self, table: TableVersion, new: Rows) -> TableVersion | None:
        """The table, if it holds all of these rows already."""
        old = self._session.scan(table)
        if not by_name(new.columns).keys() <= by_name(old.columns).keys():
            return None
        known = f"SELECT {column_list(new.columns)} FROM {subquery(old.sql)}"
        if self._has_rows(new._replace(sql=f"FROM {subquery(new.sql)} EXCEPT ALL {known}")):
            return None
        self._on_line("It has these rows already, from another release or digest key.")
        return table

    def _refuse_to_guess(self) -> NoReturn:
        raise DataError(
            "It draws on environment variables and was last built under another digest key, so "
            "Headrace cannot tell whether it has had these rows. If they are new, build it with "
            f"--no-cache. Give every machine the same {KEY_VARIABLE} to spare this."
        )

    def _resolve_cursor(self) -> Cursor:
        """Find the cursor column of each input, and return the model's cursor."""
        cursor, session = cursor_of(self._node.update), self._session
        assert cursor
        for each in cursor.inputs:
            assert each.table
            columns = self._outputs.tables[each.table].columns
            column = cursor_column(cursor, label(each.table), columns, each.column)
            self._sources[each] = CursorSource(session.mount(each.table), column)
        return cursor

    def _windows(self, cursor: Cursor) -> list[Window]:
        history, session, own = self._history, self._session, None
        if table := history.table:
            column = cursor_column(cursor, self._node.name, table.columns, cursor.column)
            own = CursorSource(subquery(session.scan(table).sql), column)
        finder = WindowFinder(session, cursor, self._sources, own.column if own else None)
        windows = finder.find(own, history.bounds, history.replay)
        if not cursor.batch_limit or len(windows) <= cursor.batch_limit[0]:
            return windows
        limit, action = cursor.batch_limit
        excess = f"The window holds {len(windows)} batches, and the limit is {limit}."
        if action == "error":
            raise DataError(f"{excess} Raise the limit, or narrow the window.")
        self._on_line(excess)
        if action == "cap_from_start":
            # Always past what the table has, or no run would get further.
            kept = windows[: max(limit, finder.first_with_new_rows(windows, own) + 1 if own else 0)]
            self.volatility += [Volatility(Cause.BATCHES_LEFT)] if kept != windows else []
            return kept
        return windows[-limit:] if action == "cap_from_end" else windows

    def _batches(self, spec: Incremental, windows: list[Window]) -> Rows | None:
        """The rows of all batches. In a merge, a key's later batch wins.

        None if the batches cut the model's periods apart, so that it must run in one piece.
        """
        assert spec.cursor
        session, gathered = self._session, None
        for number, window in enumerate(windows):
            rows = self._given(window)
            batch = session.materialize(f"SELECT *, {number} AS __batch FROM {subquery(rows.sql)}")
            self._release()
            if number and self._reaches_back(spec.cursor, batch, window):
                self._on_line(
                    "A batch gave rows of an earlier one, so all are run as one. "
                    "Set cursor_grain to the period that the model groups by."
                )
                return None
            gathered = self._gathered(gathered, self._within(batch, window))
        assert gathered
        if spec.strategy != "merge":
            return session.describe(f"SELECT * EXCLUDE (__batch) {gathered.sql}")
        columns = named_columns(self._node.name, gathered.columns, spec.unique_key, "unique_key")
        key = f"PARTITION BY {column_list(columns)}"
        kept = ", ".join(
            f"first({name}) OVER ({key} ORDER BY __batch) AS {name}"
            for name in map(quote, spec.kept_columns)
        )
        return session.describe(
            f"SELECT * EXCLUDE (__batch) {f'REPLACE ({kept})' if kept else ''} {gathered.sql} "
            f"QUALIFY __batch = max(__batch) OVER ({key})"
        )

    def _reaches_back(self, cursor: Cursor, batch: Rows, window: Window) -> bool:
        """Whether a model that states no grain has dated rows before the batch's start."""
        if not self._may_reach_back(cursor, window):
            return False
        earlier = Window(window.start, window.start, is_first=True)
        return self._has_rows(self._within(batch, earlier))

    def _may_reach_back(self, cursor: Cursor, window: Window) -> bool:
        return not cursor.grain and bool(self._predicates(window))

    def _gathered(self, before: Rows | None, batch: Rows) -> Rows:
        """The rows so far and a batch in one work table. Python may give each batch other types."""
        session = self._session
        if not before or not self._has_rows(before):
            return session.materialize(batch.sql)
        if before.columns == batch.columns:
            session.execute(f"INSERT INTO {before.sql.removeprefix('FROM ')} {batch.sql}")
        elif self._has_rows(batch):
            return session.materialize(f"{before.sql} UNION ALL BY NAME ({batch.sql})")
        return before

    def _has_rows(self, rows: Rows) -> bool:
        return bool(self._session.execute(f"SELECT 1 FROM {subquery(rows.sql)} LIMIT 1"))

    def _rows(self, window: Window | None) -> Rows:
        rows = self._given(window)
        return self._within(rows, window) if window else rows

    def _given(self, window: Window | None) -> Rows:
        """What the model gives for the rows that its inputs have in a window."""
        node, code = self._node, self._node.code
        if window in self._made:
            return self._session.scan(self._made[window])
        if isinstance(code, PythonCode):
            given = self._python(code, window)
        else:
            assert isinstance(code, SqlCode)
            given = self._sql(code.compiled, window)
        return shape(node.name, given.columns, node.contract).of(given.sql)

    def _within(self, rows: Rows, window: Window) -> Rows:
        cursor = cursor_of(self._node.update)
        assert cursor
        column = cursor_column(cursor, self._node.name, rows.columns, cursor.column)
        return rows._replace(sql=f"FROM {subquery(rows.sql)} WHERE {window.holds(column)}")

    def _sql(self, query: Query, window: Window | None) -> Rows:
        session = self._session
        if not window:
            sql = session.open(query)
            return session.materialize(sql) if query.dynamic else session.describe(sql)
        session.set_cursor(window.start, window.end)
        # One view serves every batch, as it takes its bounds from the cursor.
        moving = window._replace(start="__cursor_start()", end="__cursor_end()")
        if moving not in self._views or query.dynamic:
            narrowed = tuple(
                (table, Query(f"FROM {MAIN}.{table.sql} WHERE {predicate}", query.namespace))
                for table, predicate in self._predicates(moving).items()
            )
            self._views[moving] = session.definitions.view(replace(query, inlined=narrowed))
        return session.describe(f"FROM {self._views[moving]}")

    def _python(self, code: PythonCode, window: Window | None) -> Rows:
        session, node, table = self._session, self._node, self._history.table
        path = session.scratch_path(".arrow")
        known = node.contract.fields if node.contract else table.columns if table else ()
        within = self._predicates(window) if window else {}
        cursor = cursor_of(node.update)
        names = [c.name for c in known] or ([cursor.column] if cursor else [])
        reply = self._functions.call(code, self._on_line, path, names, within)
        self.volatility += reply["volatility"]
        self._returned[scan := session.scan_arrow(path)] = path
        return session.describe(scan)

    def _release(self) -> None:
        """Delete the Arrow files of the batches so far, whose rows are now in a work table."""
        while self._returned:
            scan, path = self._returned.popitem()
            self._session.release_arrow(scan)
            path.unlink()

    def _predicates(self, window: Window) -> dict[TableName, str]:
        return {
            each.table: window.holds(source.column)
            for each, source in self._sources.items()
            if each.filters and each.table
        }
