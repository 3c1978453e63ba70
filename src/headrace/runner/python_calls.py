"""Calling a Python model or expectation in a worker, with its tables as Arrow files."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.names import Scalar, TableName
from headrace.core.volatility import Volatility
from headrace.engine.errors import QueryError
from headrace.engine.filters import check_predicate
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.lake.format.objects import ArrowTable
from headrace.pipeline.code import Input, PythonCode, Query
from headrace.pipeline.nodes import label
from headrace.pipeline.updates import Custom
from headrace.planner.fingerprints import input_key
from headrace.runner.outputs import Outputs
from headrace.workers.calls import Returned, call
from headrace.workers.child.protocol import Request, RowWise, TableArgument
from headrace.workers.environments import interpreter
from headrace.workers.pool import WorkerPool
from headrace.write.contracts import shape
from headrace.write.ephemeral import ArrowResult
from headrace.write.unions import unite_files


class PythonCaller:
    def __init__(
        self,
        parameters: Mapping[str, Scalar],
        session: Session,
        outputs: Outputs,
        pool: WorkerPool,
        planned: Iterable[PythonCode],
    ) -> None:
        self._parameters = parameters
        self._session, self._outputs, self._pool = session, outputs, pool
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._arguments: dict[str, TableArgument] = {}
        self._written: dict[str, Path] = {}
        self._uses: Counter[str] = Counter()
        for code in planned:
            self._uses.update(map(input_key, code.inputs))
            pool.warm(interpreter(code.environment))

    def call(
        self,
        code: PythonCode,
        on_line: Callable[[str], None],
        output: Path | None = None,
        columns: Iterable[str] = (),
        within: Mapping[TableName, str] | None = None,
        row_wise: tuple[TableArgument, RowWise] | None = None,
        shares: bool = False,
    ) -> Returned:
        """Raises ModelError, at the user's line, if the function fails.

        `within` is for a model that keeps history: a SELECT for each input that shows other rows.
        `row_wise` has the rows that stand in for the first input, and how to call it on them.
        """
        narrowed = within or {}
        keys = [input_key(each) + narrowed.get(each.table, "") for each in code.inputs]
        own = [key for each, key in zip(code.inputs, keys, strict=True) if each.table in narrowed]
        for key in own:
            with self._locks[key]:
                self._uses[key] += 1
        try:
            request = Request(
                kind="model" if output else "expectation",
                tables={
                    each.argument: self._argument(each, key, narrowed.get(each.table))
                    for each, key in zip(code.inputs, keys, strict=True)
                    if not row_wise or each is not code.inputs[0]
                },
                streamed=[each.argument for each in code.inputs if each.streamed],
                values=self._values(code),
                output=str(output),
                columns=list(columns),
                shares=shares,
            )
            if row_wise:
                request["tables"][code.inputs[0].argument], request["row_wise"] = row_wise
            reply = call(self._pool, self._session.root, code, request, on_line)
            if output:
                unite_files(self._session, output)
            return reply
        finally:
            for key in keys if within is None else own:
                self._release(key)

    @contextmanager
    def result(
        self, code: PythonCode, on_line: Callable[[str], None], columns: Iterable[str]
    ) -> Iterator[tuple[ArrowResult, list[Volatility]]]:
        """Call a model. Its result may have columns in its inputs' files, which stay meanwhile."""
        path, keys = self._session.scratch_path(".arrow"), list(map(input_key, code.inputs))
        try:
            reply = self.call(code, on_line, path, columns, within={}, shares=True)
            tables = (self._outputs.tables[each.table] for each in code.inputs)
            cached = [file for t in tables if isinstance(t, ArrowTable) for file in t.files]
            spare = [self._written.get(key) for key in keys if self._uses[key] == keys.count(key)]
            yield ArrowResult(path, reply["value"], cached, spare), reply["volatility"]
        finally:
            path.unlink(missing_ok=True)
            for key in keys:
                self._release(key)

    def materialize(
        self, custom: Custom, new: Rows, existing: Rows | None, on_line: Callable[[str], None]
    ) -> tuple[Rows, list[Volatility]]:
        """Call a custom materialization with the new rows and the existing ones."""
        from headrace.engine.arrow import write_file

        session, tables = self._session, {}
        for name, rows in (("new", new), ("existing", existing)):
            if rows:
                write_file(session, rows, path := session.scratch_path(".arrow"))
                tables[name] = TableArgument(path=str(path), date64=[])
        output = session.scratch_path(".arrow")
        values = custom.config | self._values(custom.script)
        values |= {} if existing else {"existing": None}
        columns = [column.name for column in new.columns]
        request = Request(
            kind="model", tables=tables, values=values, output=str(output), columns=columns
        )
        reply = call(self._pool, self._session.root, custom.script, request, on_line)
        unite_files(session, output)
        return session.describe(session.scan_arrow(output)), reply["volatility"]

    def _values(self, code: PythonCode) -> dict[str, object]:
        """The values of the parameters that a function takes, by argument name."""
        values: dict[str, object] = {}
        for use in code.parameters:
            value = self._parameters[use.name]
            values[use.argument] = float(value) if use.annotation == "float" else value
        return values

    def _argument(self, each: Input, key: str, shown: str | None) -> TableArgument:
        """An input as an Arrow file, shared by functions that take the same rows and columns."""
        with self._locks[key]:
            if key not in self._arguments:
                try:
                    self._arguments[key] = self._write_input(each, key, shown)
                except (DataError, QueryError) as error:
                    raise DataError(*error.at(each.place)) from error
            return self._arguments[key]

    def _write_input(self, each: Input, key: str, shown: str | None) -> TableArgument:
        from headrace.engine.arrow import write_file

        session, table = self._session, self._outputs.tables[each.table]
        fit = shape(label(each.table), table.columns, each.projection, refuse_nulls=True)
        if isinstance(table, ArrowTable) and not fit.select and not each.filter and not shown:
            path, shared = session.lake.fetch(table)
        else:
            rows, shared = self.rows_of(each, shown), {}
            path = self._written[key] = session.scratch_path(".arrow")
            write_file(session, rows, path)
        date64 = [column.name for column in fit.columns if column.date64]
        return TableArgument(path=str(path), shared=shared, date64=date64)

    def rows_of(self, each: Input, shown: str | None = None) -> Rows:
        """An input's rows after its filter and its projection."""
        session, table = self._session, self._outputs.tables[each.table]
        fit = shape(label(each.table), table.columns, each.projection, refuse_nulls=True)
        sql = shown or f"FROM {session.mount(each.table)}"
        if each.filter:
            check_predicate(session, session.mount(each.table), each.filter.text.text)
            query = each.filter.compiled
            view = shown and session.definitions.view(showing(query, {each.table: shown}))
            sql = f"FROM {view}" if view else session.open(query)
        return fit.of(sql)

    def _release(self, key: str) -> None:
        with self._locks[key]:
            self._uses[key] -= 1
            if not self._uses[key] and key in self._written:
                self._arguments.pop(key, None)
                self._written.pop(key).unlink(missing_ok=True)


def showing(query: Query, shown: Mapping[TableName, str]) -> Query:
    """A query in which some tables show the rows of a SELECT."""
    inlined = tuple((table, Query(sql, query.namespace)) for table, sql in shown.items())
    return replace(query, inlined=inlined)
