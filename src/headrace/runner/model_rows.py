"""Running the code of a model that keeps history, on its inputs or on rows in their place."""

from collections.abc import Callable, Mapping
from pathlib import Path

from headrace.core.names import TableName
from headrace.core.volatility import Volatility
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.pipeline.code import PythonCode, Query, SqlCode
from headrace.pipeline.nodes import Node
from headrace.pipeline.updates import cursor_of
from headrace.runner.python_calls import PythonCaller, showing
from headrace.write.contracts import shape


class ModelRows:
    """`volatility` gathers why the rows may not be repeatable."""

    def __init__(
        self,
        node: Node,
        table: TableVersion | None,
        session: Session,
        functions: PythonCaller,
        on_line: Callable[[str], None],
    ) -> None:
        self._node, self._table, self._session = node, table, session
        self._functions, self._on_line = functions, on_line
        self._views: dict[Query, str] = {}
        self._returned: dict[str, Path] = {}
        self.volatility: list[Volatility] = []

    def given(self, shown: Mapping[TableName, str] | None = None) -> Rows:
        """The model's rows. `shown` has a SELECT for each input that is to show other rows."""
        node, code = self._node, self._node.code
        if isinstance(code, PythonCode):
            rows = self._python(code, shown)
        else:
            assert isinstance(code, SqlCode)
            rows = self._sql(code.compiled, shown)
        return shape(node.name, rows.columns, node.contract).of(rows.sql)

    def release(self) -> None:
        """Delete the Arrow files that Python has returned, once their rows are in a work table."""
        while self._returned:
            scan, path = self._returned.popitem()
            self._session.release_arrow(scan)
            path.unlink()

    def _sql(self, query: Query, shown: Mapping[TableName, str] | None) -> Rows:
        session = self._session
        if shown is None:
            sql = session.open(query)
            return session.materialize(sql) if query.dynamic else session.describe(sql)
        query = showing(query, shown)
        if query not in self._views or query.dynamic:
            self._views[query] = session.definitions.view(query)
        return session.describe(f"FROM {self._views[query]}")

    def _python(self, code: PythonCode, shown: Mapping[TableName, str] | None) -> Rows:
        session, node, table = self._session, self._node, self._table
        path = session.scratch_path(".arrow")
        known = node.contract.fields if node.contract else table.columns if table else ()
        cursor = cursor_of(node.update)
        names = [c.name for c in known] or ([cursor.column] if cursor else [])
        reply = self._functions.call(code, self._on_line, path, names, shown or {})
        self.volatility += reply["volatility"]
        self._returned[scan := session.scan_arrow(path)] = path
        return session.describe(scan)
