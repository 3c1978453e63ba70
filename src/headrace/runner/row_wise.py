"""Running a row-wise Python model: its function is called on the rows that it has not seen."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from headrace.core.errors import DataError, ModelError
from headrace.core.results import Extent
from headrace.core.volatility import Volatility
from headrace.engine.arrow import write_file
from headrace.engine.errors import QueryError
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.increments.changes import names
from headrace.increments.ledgers import CallResult, Posted, post, united_ledgers
from headrace.increments.patches import patch_by_rows, write_patch
from headrace.increments.state import Ledgers
from headrace.lake.format.objects import ArrowTable, Ledger, Result, TableVersion
from headrace.pipeline.code import PythonCode
from headrace.pipeline.fingerprint import digest
from headrace.planner.plan import Step
from headrace.runner.materialized import Materialized
from headrace.runner.outputs import Outputs
from headrace.runner.python_calls import PythonCaller
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.workers.child.protocol import ORIGIN, RowWise, TableArgument
from headrace.write import ephemeral, writes
from headrace.write.contracts import shape
from headrace.write.unions import unite_files


class RowWiseRun:
    def __init__(
        self,
        step: Step,
        session: Session,
        outputs: Outputs,
        functions: PythonCaller,
        on_line: Callable[[str], None],
    ) -> None:
        assert isinstance(step.node.code, PythonCode)
        self._step, self._node, self._code = step, step.node, step.node.code
        self._session, self._outputs, self._functions = session, outputs, functions
        self._on_line = on_line
        self._volatility: list[Volatility] = []
        self._failure: ModelError | None = None
        self._is_shard = False

    def run(self, shard: Rows | None = None) -> Materialized:
        """With `shard`, on those rows of the input, and into files that others can be joined to."""
        self._is_shard = bool(shard)
        rows, ledgers = shard or self.input(), self._step.ledgers
        columns = digest([(column.name, column.type, column.date64) for column in rows.columns])
        found = (ledgers.own, ledgers.spare) if ledgers else (None, None)
        own, spare = (each.entries if each and each.columns == columns else None for each in found)
        posted = post(self._session, rows, own, spare, self._call, self._node.name)
        table: TableVersion | ArrowTable
        table, extent = posted.entries, Extent("partial")
        if not self._failure:
            table, extent = self._table(posted, ledgers if own else None)
        content = table.content if isinstance(table, TableVersion) else ""
        whole = RunWhole(WholeReason.COLUMNS_CHANGED) if ledgers else None
        return Materialized(
            Result(table),
            self._volatility,
            extent=extent if own or spare else whole,
            ledger=Ledger("", columns, posted.entries, content),
            failure=self._failure.problems if self._failure else (),
        )

    def unite(self, entries: Sequence[TableVersion], columns: str) -> Materialized:
        """The table and the ledger, from the ledgers of shards whose types differ."""
        self._is_shard = True
        posted = united_ledgers(self._session, entries, self._node.name)
        table, _ = self._table(posted, None)
        assert isinstance(table, TableVersion)
        ledger = Ledger("", columns, posted.entries, table.content)
        return Materialized(Result(table), [], ledger=ledger)

    def input(self) -> Rows:
        first = self._code.inputs[0]
        try:
            return self._functions.rows_of(first)
        except (DataError, QueryError) as error:
            raise DataError(*error.at(first.place)) from error

    def _table(
        self, posted: Posted, ledgers: Ledgers | None
    ) -> tuple[TableVersion | ArrowTable, Extent]:
        """Only the change is written, if the table is still as the old ledger left it."""
        session, node, change = self._session, self._node, posted.change
        old = ledgers and ledgers.table
        table: TableVersion | ArrowTable
        if self._is_shard and not posted.rows.columns:  # Other shards may have given rows.
            table = posted.entries
        elif self._is_shard and not node.writing.holds_rows:
            table = writes.create(session, posted.rows, node.name, area="cache")
        elif not node.writing.holds_rows:
            table = ephemeral.keep(session, posted.rows, node.name)
        elif (
            change
            and ledgers
            and old
            and old.content == ledgers.own.content
            and session.lake.is_whole(old)
        ):
            table = write_patch(session, old, patch_by_rows(session, old, change), None, node.name)
            self._outputs.changes[old.content, table.content] = change
        else:
            with session.copying():
                table = writes.create(session, posted.rows, node.name, node.partitioning)
            change = None
        if change:
            return table, Extent("partial", change.added.count, change.removed.count)
        return table, Extent("partial", table.rows, old.rows if old else 0)

    def _call(self, rows: Rows, ends: list[int], is_first: bool) -> CallResult:
        session, node, code = self._session, self._node, self._code
        given, output = session.scratch_path(".arrow"), session.scratch_path(".arrow")
        write_file(session, rows, given)
        argument = TableArgument(path=str(given), date64=[c.name for c in rows.columns if c.date64])
        options = RowWise(
            argument=code.inputs[0].argument,
            ends=ends,
            is_repeatable=not self._step.spec.own.volatility,
            is_first=is_first,
            is_shard=self._is_shard,
        )
        declared = [field.name for field in node.contract.fields] if node.contract else []
        try:
            reply = self._functions.call(
                code, self._on_line, output, declared, row_wise=(argument, options)
            )
        except ModelError as error:
            with suppress(DataError, QueryError, OSError, pa.ArrowInvalid):
                unite_files(session, output)
                if session.count((answered := self._returned(output)).sql):
                    self._failure = error
                    return CallResult(answered, is_complete=False)
            raise
        finally:
            given.unlink()
        self._volatility += reply["volatility"]
        return CallResult(
            self._returned(output, bool(reply["value"]) or is_first), is_complete=True
        )

    def _returned(self, path: Path, has_columns: bool = True) -> Rows:
        """The rows in the worker's file, after their origins and as the contract wants them."""
        session, node = self._session, self._node
        returned = session.describe(session.scan_arrow(path))
        [origin] = (column for column in returned.columns if column.name == ORIGIN)
        if not has_columns or (self._is_shard and returned.columns == (origin,)):
            return Rows(f"SELECT {ORIGIN} {returned.sql}", (origin,))
        fit = shape(node.name, tuple(c for c in returned.columns if c != origin), node.contract)
        select = fit.select or names(fit.columns)
        return Rows(f"SELECT {ORIGIN}, {select} FROM ({returned.sql})", (origin, *fit.columns))
