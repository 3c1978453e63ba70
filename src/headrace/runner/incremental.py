"""Running an incremental model, a snapshot or a custom materialization against its table."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.results import Extent
from headrace.core.secrets.digests import KEY_VARIABLE
from headrace.core.volatility import Volatility
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.increments.state import Baseline
from headrace.lake.format.objects import ArrowTable, InputHistory, Progress, TableVersion
from headrace.pipeline.code import SqlCode
from headrace.pipeline.nodes import Node
from headrace.pipeline.schema import by_name
from headrace.pipeline.scripted import Scripted
from headrace.pipeline.updates import Custom, History, Incremental
from headrace.planner.history import HistoryPlan
from headrace.runner.model_rows import ModelRows
from headrace.runner.outputs import Outputs
from headrace.runner.python_calls import PythonCaller
from headrace.write import writes
from headrace.write.keys import column_list
from headrace.write.strategies.cursor_windows import Window
from headrace.write.strategies.incremental import (
    IncrementalWriter,
    unseen_rows,
)
from headrace.write.strategies.scripted import run_script
from headrace.write.strategies.snapshot import record_history

if TYPE_CHECKING:
    from headrace.increments.cursors.batch_files import BatchFiles
    from headrace.runner.cursor_models import CursorModel


class Batches(NamedTuple):
    """The windows of a model's microbatches, so that they can run on other machines."""

    windows: list[Window]
    volatility: tuple[Volatility, ...]
    #: The result of each, once they have run.
    tables: Sequence[TableVersion | ArrowTable] = ()
    #: What each reads of the inputs, if that is all that it needs of them.
    files: "Sequence[BatchFiles]" = ()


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
        self._rows = ModelRows(node, history.table, session, functions, on_line)
        self.volatility = self._rows.volatility
        #: What a model with a cursor has redone.
        self.extent: Extent | None = None

    def find_batches(self, is_volatile: bool) -> Batches:
        model = self._cursor_model(is_volatile)
        return Batches(model.windows, (), files=model.files_by_batch())

    def run_batch(self, window: Window) -> TableVersion | ArrowTable:
        """One batch's rows, for `run` to gather."""
        return self._cursor_model(False).batch(window)

    def run(
        self, is_volatile: bool, baseline: Baseline | None, batches: Batches | None
    ) -> TableVersion:
        """With `batches`, those that have run do not run again."""
        node, session, table = self._node, self._session, self._history.table
        update = node.update
        if table:
            session.lake.check_history(table, node.table)
        if table and self._history.has_had_rows:
            self._rows.given()  # Python must run for what it reads to be recorded.
            self._on_line("Only installed software has changed, so its rows are not added again.")
            return table
        if isinstance(update, Scripted):
            return run_script(session, table, self._rows.given(), update, node.name)
        if isinstance(update, History):
            rows = session.materialize(self._rows.given().sql)
            return record_history(session, table, rows, update, node.name, node.partitioning)
        if isinstance(update, Custom):
            if table:
                session.lake.integrity.check_fully(session.lake.files(table), node.table)
            existing = session.scan(table) if table else None
            new = self._rows.given()
            if table and self._may_repeat(table):
                return self._unchanged(table, new) or self._refuse_to_guess()
            rows, volatility = self._functions.materialize(update, new, existing, self._on_line)
            self.volatility += volatility
            with session.copying():
                return writes.create(session, rows, node.name, node.partitioning)
        assert update
        if not update.cursor:
            return self._without_cursor(update, baseline)
        made = dict(zip(batches.windows, batches.tables, strict=False)) if batches else {}
        self.volatility += batches.volatility if batches else ()
        model = self._cursor_model(is_volatile, baseline)
        table, self.extent = model.run(made), model.extent
        return table

    def _cursor_model(self, is_volatile: bool, baseline: Baseline | None = None) -> "CursorModel":
        from headrace.runner.cursor_models import CursorModel, Setting

        node = self._node
        assert isinstance(node.update, Incremental)
        setting = Setting(
            node, self._history, self._session, self._outputs, self._rows, self._on_line
        )
        return CursorModel(setting, node.update, is_volatile, baseline)

    def _without_cursor(self, spec: Incremental, baseline: Baseline | None) -> TableVersion:
        session, table, rows = self._session, self._history.table, self._rows.given()
        writer = IncrementalWriter(session, spec, self._node.name, self._node.partitioning)
        if spec.strategy == "append" and not spec.unique_key and not spec.is_plain:
            return self._with_new_rows(writer, rows, baseline)
        if not table:
            return writer.first(rows)
        if self._may_repeat(table) and self._unchanged(table, rows):
            return table
        return writer.apply(table, session.materialize(rows.sql))

    def _with_new_rows(
        self, writer: IncrementalWriter, rows: Rows, baseline: Baseline | None
    ) -> TableVersion:
        """Append the rows that the model did not give the last time, or that new input gave."""
        session, table = self._session, self._history.table
        if not table:
            return writer.first(rows)
        rows = session.materialize(rows.sql)
        before = table.progress.inputs.get("") if table.progress else None
        seen = before.seen if before else table.bare
        session.lake.check_history(seen, self._node.table)
        old, given = session.scan(seen), by_name(rows.columns)
        shared = [column for key, column in by_name(old.columns).items() if key in given]
        is_rewritten = self._history.changed and bool(self._node.reads)
        new = unseen_rows(session, old, rows, shared, only_stable=is_rewritten)
        new = session.materialize(new.sql)
        count, total = session.count(new.sql), session.count(rows.sql)
        may_be_new = count < total and baseline and baseline.table == table
        added = self._of_new_input(rows, new, baseline) if may_be_new and baseline else new
        after = writer.apply(table, added)
        has_only_grown = total == count + (seen.rows or 0)
        if has_only_grown and added is new and not before and not is_rewritten:
            return after  # The table itself is the last result.
        if has_only_grown and old.columns == rows.columns and not is_rewritten:
            seen = writes.append(session, seen, new, self._node.name, seen.partitioning)
        elif total:
            seen = writes.create(session, rows, self._node.name)
        return replace(after, progress=Progress({"": InputHistory(seen)}))

    def _of_new_input(self, rows: Rows, unseen: Rows, baseline: Baseline) -> Rows:
        """The `unseen` rows, and the others that are known to come of new input rows."""
        from headrace.increments.replacement import has_only_new_rows, lookalikes

        session, code = self._session, self._node.code
        if has_only_new_rows(session, baseline):
            return rows
        if isinstance(code, SqlCode):
            more = lookalikes(session, baseline, code.compiled, self._outputs.definition, unseen)
            if more:
                return session.materialize(f"({unseen.sql}) UNION ALL ({more})")
        return unseen

    def _may_repeat(self, table: TableVersion) -> bool:
        return self._history.may_repeat and not self._outputs.has_new_rows_for(self._node, table)

    def _unchanged(self, table: TableVersion, new: Rows) -> TableVersion | None:
        """The table, if it holds all of these rows already."""
        old = self._session.scan(table)
        if not by_name(new.columns).keys() <= by_name(old.columns).keys():
            return None
        known = f"SELECT {column_list(new.columns)} FROM {subquery(old.sql)}"
        if self._session.count(f"FROM {subquery(new.sql)} EXCEPT ALL {known}"):
            return None
        self._on_line("It has these rows already, from another release or digest key.")
        return table

    def _refuse_to_guess(self) -> NoReturn:
        raise DataError(
            "It draws on environment variables and was last built under another digest key, so "
            "Headrace cannot tell whether it has had these rows. If they are new, build it with "
            f"--no-cache. Give every machine the same {KEY_VARIABLE} to spare this."
        )
