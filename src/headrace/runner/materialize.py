"""Running one node's code, and storing its rows as its materialization says."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

from msgspec.structs import replace

from headrace.core.errors import DataError, listed
from headrace.core.names import TableName, quote
from headrace.core.volatility import Volatility
from headrace.engine.errors import QueryError
from headrace.engine.rows import Rows, subquery
from headrace.engine.session import Session
from headrace.increments.state import Baseline
from headrace.lake.format.objects import ArrowTable, Result, TableVersion
from headrace.pipeline.code import PythonCode, Query, SeedCode, SqlCode
from headrace.pipeline.fingerprint import Fingerprint
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.policies import Materialization
from headrace.pipeline.schema import Columns, by_name, names_and_types
from headrace.planner.plan import Step
from headrace.runner.materialized import Materialized
from headrace.runner.outputs import Outputs
from headrace.runner.partial import update_in_part
from headrace.runner.python_calls import PythonCaller
from headrace.sql.reasons import RunWhole
from headrace.write import ephemeral, writes
from headrace.write.contracts import Projection, shape
from headrace.write.schemas import new_schema
from headrace.write.strategies.cursor_windows import Window

if TYPE_CHECKING:
    from headrace.runner.incremental import Batches, Updater


class Materializer:
    def __init__(
        self,
        graph: Graph,
        previous: Callable[[TableName], TableVersion | None],
        session: Session,
        outputs: Outputs,
        functions: PythonCaller,
    ) -> None:
        """`previous` gives a table as it was before the run."""
        self._graph, self._previous, self._session = graph, previous, session
        self._outputs, self._functions = outputs, functions

    def run(
        self,
        step: Step,
        on_line: Callable[[str], None],
        baseline: Baseline | None = None,
        batches: "Batches | None" = None,
    ) -> Materialized:
        if step.node.row_wise:
            from headrace.runner.row_wise import RowWiseRun

            with self._checking_inputs(step.node):
                return RowWiseRun(
                    step, self._session, self._outputs, self._functions, on_line
                ).run()
        if not step.node.update:
            return self._plain(step.node, baseline, on_line)
        with self._updater(step, on_line) as updater:
            table = updater.run(bool(step.spec.own.volatility), baseline, batches)
            return Materialized(Result(table), updater.volatility, extent=updater.extent)

    def as_view(self, node: Node) -> Materialized:
        """An ephemeral SQL model as a query for its readers to evaluate, in place of its rows."""
        view = replace(node, writing=Materialization.VIEW)
        return Materialized(*self._from_scratch(view, lambda _: None))

    def _plain(
        self, node: Node, baseline: Baseline | None, on_line: Callable[[str], None]
    ) -> Materialized:
        whole = None
        if baseline:
            try:
                result, extent = update_in_part(self._session, self._outputs, node, baseline)
                return Materialized(result, [], extent=extent)
            except RunWhole as verdict:
                whole = RunWhole(verdict.reason, verdict.site)  # Without its traceback.
        with self._checking_inputs(node):
            return Materialized(*self._from_scratch(node, on_line), extent=whole)

    def find_batches(self, step: Step, on_line: Callable[[str], None]) -> "Batches":
        with self._updater(step, on_line) as updater:
            return updater.find_batches(bool(step.spec.own.volatility))

    def run_batch(self, step: Step, window: Window, on_line: Callable[[str], None]) -> Materialized:
        with self._updater(step, on_line) as updater:
            return Materialized(Result(updater.run_batch(window)), updater.volatility)

    @contextmanager
    def _updater(self, step: Step, on_line: Callable[[str], None]) -> Iterator["Updater"]:
        from headrace.runner.incremental import Updater

        try:
            with self._checking_inputs(step.node):
                yield Updater(
                    step.node, step.history, self._session, self._outputs, self._functions, on_line
                )
        except QueryError as error:
            self._fail(step.node, error, None)

    @contextmanager
    def _checking_inputs(self, node: Node) -> Iterator[None]:
        """Rows made from a damaged file would get a good checksum of their own."""
        began, lake = time.perf_counter(), self._session.lake
        yield
        if not node.inline:
            tables = self._outputs.stored_under(node).items()
            files = {label(name): lake.files(table) for name, table in tables}
            lake.integrity.check_inputs(files, time.perf_counter() - began)

    def _from_scratch(
        self, node: Node, on_line: Callable[[str], None]
    ) -> tuple[Result, list[Volatility]]:
        session, code, sql = self._session, node.code, None
        try:
            if isinstance(code, PythonCode):
                return self._python(node, code, on_line)
            if isinstance(code, SeedCode):
                from headrace.ingest.seeds import read_seed

                rows = read_seed(session, code, node.contract, on_line)
                rows = shape(node.name, rows.columns, node.contract).of(rows.sql)
                with session.copying(0):
                    return Result(self._keep(node, rows)), []
            assert code
            query = code.compiled
            if query.routine:
                view = (
                    query if node.table in self._outputs.standing else self._self_contained(query)
                )
                return Result(TableVersion(new_schema(query.routine.returns), view=view)), []
            if node.table in self._outputs.standing:  # The lake's own view, over today's inputs.
                columns = session.view_columns(query, self._outputs.tables)
                return Result(TableVersion(new_schema(columns), view=query)), []
            sql = session.open(query)
            return self._sql(node, query, sql), []
        except QueryError as error:
            self._fail(node, error, sql)

    def _fail(self, node: Node, error: QueryError, sql: str | None) -> NoReturn:
        """Raise the error at its line of the node's SQL, if it has any."""
        if not isinstance(node.code, SqlCode):
            raise error
        inputs = {label(table): self._outputs.tables[table].columns for table in node.reads}
        raise DataError(error.problem(node.code.text, sql, inputs)) from error

    def accumulate(self, node: Node, new: Result, fingerprint: Fingerprint) -> TableVersion:
        """The table with a result's rows added, or put in place of those its filter names."""
        session, rows = self._session, self._session.scan(new.table)
        table = self._previous(node.table)
        table = None if table and table.view else table
        with session.copying(new.table.size if isinstance(new.table, ArrowTable) else 0):
            if not node.overwrite_filter:
                batch = fingerprint.key or os.urandom(16).hex()
                return writes.append(session, table, rows, node.table, node.partitioning, batch)
            predicate = node.overwrite_filter.text.text
            return writes.overwrite(session, table, rows, node.table, node.partitioning, predicate)

    def _sql(self, node: Node, query: Query, sql: str) -> Result:
        rows = self._bound(node, query, sql)
        fit = shape(node.name, rows.columns, node.contract)
        selects = tuple(filter(None, (fit.select, _without_collations(query, fit.columns))))
        if not node.inline:
            return Result(self._keep(node, fit.of(rows.sql)), selects)
        query = replace(query, selects=selects)
        if node.kind == "model":
            query = self._self_contained(query)
            # Cast every value now, or a bad one would fail only when the view is read.
            if fit.depends_on_values or node.is_fixture:
                self._session.execute(
                    f"SELECT count(COLUMNS(*)) FROM {subquery(fit.of(rows.sql).sql)}"
                )
        return Result(TableVersion(new_schema(fit.columns), view=query), selects)

    def _bound(self, node: Node, query: Query, sql: str) -> Rows:
        """The compiler's columns, unless the inputs have turned out otherwise than it thought."""
        if query.dynamic:
            return self._session.materialize(sql)
        graph, tables = self._graph, self._outputs.tables
        known = None if query.files else graph.bound.get(node.table)
        if known and all(
            names_and_types(tables[t].columns) == names_and_types(graph.schemas.get(t, ()))
            for t in node.reads
        ):
            return Rows(sql, known)
        return self._session.describe(sql)

    def _python(
        self, node: Node, code: PythonCode, on_line: Callable[[str], None]
    ) -> tuple[Result, list[Volatility]]:
        session = self._session
        table = self._previous(node.table) if node.writing.accumulates else None
        known = node.contract.fields if node.contract else table.columns if table else ()
        declared = [column.name for column in known]
        with self._functions.result(code, on_line, declared) as (files, volatility):
            returned = session.describe(session.scan_arrow(files.path, files.shared))
            fit = _fitted(node, returned.columns, on_line)
            rows = fit.of(returned.sql)
            if fit.select or node.writing is Materialization.TABLE:
                with session.copying(files.size):
                    kept = self._keep(node, rows)
            else:
                kept = ephemeral.keep_files(session, rows, node.name, files)
            session.release_arrow(returned.sql)
            return Result(kept), volatility

    def _keep(self, node: Node, rows: Rows) -> TableVersion | ArrowTable:
        if node.writing is Materialization.TABLE:
            return writes.create(self._session, rows, node.name, node.partitioning)
        return ephemeral.keep(self._session, rows, node.name)

    def _self_contained(self, view: Query) -> Query:
        """The view with the sources and ephemeral models under it, so that it outlives the run."""
        queries = self._outputs.queries
        under: set[TableName] = set()
        reads: dict[TableName, None] = {}
        pending = list(view.reads)
        while pending:
            table = pending.pop()
            if table not in queries:
                reads[table] = None
            elif table not in under:
                under.add(table)
                pending += queries[table].reads
        inlined = tuple(
            (table, queries[table]) for table in self._graph.nodes if under and table in under
        )
        return replace(view, reads=tuple(reads), inlined=inlined)


def _without_collations(query: Query, columns: Columns) -> str | None:
    """A stored table has none, and a view must compare as the table would."""
    texts = [quote(column.name) for column in columns if column.type == "VARCHAR"]
    if not texts or "collate" not in query.sql.lower():
        return None
    return f"* REPLACE ({', '.join(f'decode(encode({text})) AS {text}' for text in texts)})"


def _fitted(node: Node, columns: Columns, on_line: Callable[[str], None]) -> Projection:
    """Under a lenient contract, other columns than those declared are kept as they are."""
    contract = node.contract
    if contract and contract.others == "warn":
        declared, given = by_name(contract.fields), by_name(columns)
        faults = [f'lacks "{f.name}"' for key, f in declared.items() if key not in given]
        faults += [f'also has "{c.name}"' for key, c in given.items() if key not in declared]
        if faults:
            on_line(f"warning: Against its `columns`, {node.name} {listed(faults)}.")
            contract = None
    return shape(node.name, columns, contract)
