"""Running a cursor model in the windows of its schedule."""

from collections.abc import Mapping, Sequence

from headrace.engine import types
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.increments.cursors.schedule import Schedule
from headrace.increments.cursors.situation import Split
from headrace.lake.format.objects import ArrowTable, TableVersion
from headrace.lake.storage.interface import is_ephemeral_file
from headrace.pipeline.schema import Partition, names_and_types
from headrace.runner.model_rows import ModelRows
from headrace.write import ephemeral, writes
from headrace.write.change import change_rows
from headrace.write.schemas import new_schema
from headrace.write.strategies.cursor_windows import Window, cursor_column

_Table = TableVersion | ArrowTable

#: Fewer rows are written once more, which makes fewer files and keeps those that did not change.
LEAST_ROWS_KEPT = 10**6


class WindowRuns:
    def __init__(self, session: Session, schedule: Schedule, rows: ModelRows) -> None:
        self._session, self._schedule, self._rows = session, schedule, rows
        self._cursor = schedule.situation.cursor

    def gathered(
        self, windows: Sequence[Window | None], made: Mapping[Window, _Table]
    ) -> Rows | None:
        """The rows of all batches. None if the batches cut the model's periods apart."""
        session, gathered = self._session, None
        for window in windows:
            if not window:
                return self.given(None)
            rows = session.scan(made[window]) if window in made else self.given(window)
            if self._schedule.situation.split is not Split.PROVED:
                rows = session.materialize(rows.sql)
                self._rows.release()
                if self._strays(rows, window):
                    return None
            rows = self._where(rows, window.holds(self.value(rows)))
            gathered = self._joined(gathered, rows) if windows[1:] else rows
        return gathered

    def stored(self, window: Window, partitioning: Sequence[Partition]) -> _Table:
        """A batch that runs on its own, in files that the table can take over if it is sound."""
        session, situation = self._session, self._schedule.situation
        rows = self.given(window)
        if situation.split is Split.PROVED:
            return self._written(rows, window, partitioning)
        rows = session.materialize(rows.sql)
        self._rows.release()
        try:
            if self._has_rows(rows) and not self._strays(rows, window):
                return self._written(rows, window, partitioning)
            return ephemeral.keep(session, rows, situation.name)
        finally:
            session.execute(f"DROP TABLE {rows.sql.removeprefix('FROM ')}")

    def _written(self, rows: Rows, window: Window, partitioning: Sequence[Partition]) -> _Table:
        session, situation = self._session, self._schedule.situation
        if any(column.type == types.NULL for column in rows.columns):  # Others may know its type.
            return ephemeral.keep(session, rows, situation.name)
        schema, table = new_schema(rows.columns), situation.table
        if table and names_and_types(table.columns) == names_and_types(rows.columns):
            schema = table.schema
        empty = TableVersion(schema, partitioning=tuple(partitioning))
        own = self._where(rows, window.holds(self.value(rows)))
        return change_rows(session, empty, situation.name, add=own.sql)

    def as_one_table(
        self, windows: Sequence[Window | None], made: Mapping[Window, _Table]
    ) -> TableVersion | None:
        """The files of batches that were `stored`. None if they are small, unlike or unsound."""
        if list(windows) != list(made) or sum(t.rows or 0 for t in made.values()) < LEAST_ROWS_KEPT:
            return None
        filled = [table for table in made.values() if table.rows]
        tables = [table for table in filled if isinstance(table, TableVersion)]
        if len(tables) < len(filled) or len({table.schema for table in tables}) != 1:
            return None
        files = (file for table in tables for file in self._session.lake.files(table))
        if any(is_ephemeral_file(file.path) for file in files):
            return None
        return writes.concatenated(self._session.lake.store, tables)

    def _strays(self, rows: Rows, window: Window) -> bool:
        """Whether a model that is taken at its word gave rows for periods it was not shown."""
        test = f"{window.holds(self.value(rows))} IS NOT TRUE"
        if self._schedule.situation.split is Split.WINDOW:  # It may read beyond its window.
            if self._cursor.grain or not any(each.filters for each in self._cursor.inputs):
                return False
            test += f" AND {self.value(rows)} < {window.start}"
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

    def given(self, window: Window | None) -> Rows:
        """What the model gives when each input shows the rows that bear on a window."""
        schedule, shown = self._schedule, {}
        # One view serves every batch, as it takes its bounds from the cursor.
        moving = window and window._replace(start="__cursor_start()", end="__cursor_end()")
        if window:
            self._session.set_cursor(window.start, window.end)
        for each in self._cursor.inputs:
            assert each.table
            rows = schedule.situation.inputs[each.table].rows
            if moving and (values := schedule.filtered_by(each)):
                rows = f"FROM {subquery(rows)} WHERE {' OR '.join(map(moving.holds, values))}"
            shown[each.table] = rows
        return self._rows.given(shown)

    def value(self, rows: Rows) -> str:
        column = cursor_column(
            self._cursor, self._schedule.situation.name, rows.columns, self._cursor.column
        )
        return self._schedule.axis.value(column)

    def _where(self, rows: Rows, test: str) -> Rows:
        return rows._replace(sql=f"FROM {subquery(rows.sql)} WHERE {test}")

    def _has_rows(self, rows: Rows) -> bool:
        return bool(self._session.execute(f"SELECT 1 FROM {subquery(rows.sql)} LIMIT 1"))
