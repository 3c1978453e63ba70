"""Compiling one unit test or scenario: its fixtures, its checks, and the real nodes between."""

import re
from graphlib import CycleError
from typing import get_args

from msgspec.structs import replace

from headrace.compiler.context import CompileContext
from headrace.compiler.ctes import Cte, Ctes
from headrace.compiler.model_ctes import cte_query, with_cte_tables
from headrace.compiler.passes.expand import Expander
from headrace.compiler.passes.order import in_running_order
from headrace.compiler.passes.parse import analyzed
from headrace.core.errors import Place, Problem, ProjectError, did_you_mean
from headrace.core.names import TableName, fold
from headrace.core.sql_text import SqlText, masked
from headrace.engine.rows import no_rows
from headrace.pipeline.checks import Audit, CompiledTest, SameRows, Test, TestMode
from headrace.pipeline.code import PythonCode, Query, SqlCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.policies import Materialization
from headrace.pipeline.schema import Column, Contract, Field

_RESULT = re.compile(r"__(macro|udf|table_fn)_(actual|expected)__")
_NAMED = re.compile(r"__(ref|source|seed|table_fn|macro|expected|assert|existing)__(.+)")
_EMPTY = re.compile(r"\b__empty_fixture\s*\(\s*\)", re.IGNORECASE)
_STRING = re.compile(r"\s*select\s+('+)\s*(?:as\s+\w+\s*)?", re.IGNORECASE)
_OWN = "__test"


def _writing(fixture: Query) -> Materialization:
    """Rows that are written out in the test are cheaper to evaluate again than to keep."""
    is_literal = not (fixture.reads or fixture.files or fixture.volatility or fixture.dynamic)
    return Materialization.VIEW if is_literal else Materialization.NONE


class TestCompiler:
    """Compiles one test. Raises an empty ProjectError if the cause is already reported."""

    def __init__(
        self, test: Test, graph: Graph, context: CompileContext, expander: Expander
    ) -> None:
        self._test, self._graph, self._context, self._expander = test, graph, context, expander
        self._fixtures: dict[TableName, Node] = {}
        self._existing: list[Node] = []
        self._checks: list[Audit | SameRows] = []
        self._macros: dict[str, str] = {}
        self._mocked: list[str] = []
        self._modes: set[str] = set()

    def build(self) -> Test | None:
        test = self._test
        if not (code := self._expander.expanded(test.code, {})):
            raise ProjectError()
        sql, cte_reads = with_cte_tables(code.text, _OWN)
        ctes = Ctes(sql, "A test is `WITH name AS (...), ...`, and at most `SELECT 1`.")
        if not (parts := self._enabled(ctes)):
            message = f"Test {test.name} is left out, as it expects only disabled models."
            self._context.problems.append(Problem(message, test.place, "warning"))
            return None
        for cte in parts:
            try:
                self._add(ctes, cte, sql.place(cte.start))
            except ProjectError as error:
                raise ProjectError(*error.at(sql.place(cte.start))) from None
        owners = [self._add_cte(table, *read) for table, read in cte_reads.items()]
        mode = self._mode()
        for check in self._checks:
            if (
                isinstance(check, SameRows)
                and check.actual in self._graph.nodes.keys() & self._fixtures
            ):
                message = f"This test mocks {check.name}, so it would compare two fixtures."
                raise ProjectError(f"{message} Mock what the model reads.", place=check.place)
        nodes, borrowed = self._upstream(borrows=mode != "model" and not self._mocked)
        readers = (*self._checks, *self._fixtures.values())
        read = [*owners, *(table for each in readers for table in each.reads)]
        subjects = [
            t for t in dict.fromkeys(read) if t in self._graph.nodes and t not in self._fixtures
        ]
        compiled = CompiledTest(
            nodes,
            tuple(self._checks),
            tuple(self._existing),
            borrowed,
            tuple(subjects),
            tuple(self._mocked),
            tuple(
                t for t in dict.fromkeys((*nodes, *borrowed, *owners)) if t not in self._fixtures
            ),
        )
        return replace(test, mode=mode if test.kind == "sql_test" else None, compiled=compiled)

    def _enabled(self, ctes: Ctes) -> list[Cte]:
        """The CTEs, without those that expect a disabled model. Empty if all expectations do."""
        expected = {
            cte: fold(named[2])
            for cte in ctes.all
            if (named := _NAMED.fullmatch(cte.name)) and named[1] == "expected"
        }
        off = [cte for cte, name in expected.items() if name in self._context.project.disabled]
        return (
            [] if off and len(off) == len(expected) else [cte for cte in ctes.all if cte not in off]
        )

    def _with_empties(self, sql: SqlText, named: re.Match[str] | None) -> SqlText:
        """Replace `__empty_fixture()` by no rows, with the columns of the table that is mocked."""
        if not (uses := list(_EMPTY.finditer(masked(sql.text)))):
            return sql
        role = named[1] if named else ""
        call = role if role in ("source", "seed", "table_fn") else "ref"
        table = self._mocked_table(call, named[2]) if named and role != "assert" else None
        if not (columns := self._known_columns(table)[0] if table else []):
            raise ProjectError(
                "__empty_fixture() needs a table whose columns are known or declared."
            )
        empty = no_rows(tuple(Column(name, kind or "INTEGER") for name, kind in columns))
        return sql.edited((*use.span(), f"({empty})") for use in uses)

    def _known_columns(self, table: TableName) -> tuple[list[tuple[str, str | None]], bool]:
        """A table's column names and types, and whether that list is complete."""
        if columns := self._context.schemas.get(table):
            return [(column.name, column.type or None) for column in columns], True
        real = self._graph.nodes.get(table)
        return [
            (f.name, f.type) for f in (real.contract.fields if real and real.contract else ())
        ], False

    def _add(self, ctes: Ctes, cte: Cte, place: Place) -> None:
        result, named = _RESULT.fullmatch(fold(cte.name)), _NAMED.fullmatch(cte.name)
        if not result and not named:
            if cte.name.startswith("__"):
                known = ("ref", "source", "seed", "expected", "existing", "assert")
                hint = did_you_mean(cte.name.split("__")[1], known)
                raise ProjectError(f'"{cte.name}" is no kind of fixture or check.{hint}')
            return
        if named and named[1] == "macro":
            names = {name.partition(".")[2] for name in self._context.project.macros.names()}
            if fold(named[2]) not in map(fold, names):
                raise ProjectError(
                    f'There is no macro "{named[2]}".{did_you_mean(named[2], names)}'
                )
            self._macros[fold(named[2])] = self._macro_text(ctes.body(cte))
            return
        if not (
            code := analyzed(
                SqlCode(self._with_empties(ctes.query(cte), named)), None, self._context
            )
        ):
            raise ProjectError()
        table = TableName(_OWN, cte.name)
        own = Node("model", cte.name, table, place, code, _writing(code.compiled), is_fixture=True)
        if result:
            self._modes.add(result[1])
            self._fixtures[own.table] = own
            if result[2] == "expected":
                self._compare(
                    f"The {result[1]}'s result", TableName(_OWN, f"__{result[1]}_actual__"), own
                )
        elif named:
            self._add_named(named[1], named[2], own, code)

    def _add_cte(self, table: TableName, model: str, cte: str, place: Place) -> TableName:
        """Add a node for one CTE of a model, and give that model's table."""
        try:
            node = self._real(self._expander.find("ref", model))
            code = analyzed(cte_query(node, cte), None, self._context)
        except ProjectError as error:
            raise ProjectError(*error.at(place)) from None
        if not code:
            raise ProjectError()
        self._fixtures[table] = Node("model", table.name, table, place, code, is_fixture=True)
        return node.table

    def _add_named(self, role: str, name: str, own: Node, code: SqlCode) -> None:
        if role == "assert":
            self._checks.append(Audit(name, own.place, code=code, id=f"assert:{name}"))
        elif role == "expected":
            self._modes.add("model")
            self._fixtures[own.table] = own
            self._compare(name, self._expander.find("ref", name).table, own)
        elif role == "existing":
            model = self._expander.find("ref", name)
            if not model.update and not model.writing.accumulates:
                raise ProjectError(f"{name} keeps no history, so it has no existing rows.")
            stand_in = self._stand_in(model.table, own)
            self._existing.append(
                replace(stand_in, writing=Materialization.TABLE, partitioning=model.partitioning)
            )
        elif role == "table_fn":
            function = self._expander.find(role, name)
            self._mocked.append(name)
            query = replace(code.compiled, routine=function.routine)
            self._fixtures[function.table] = replace(function, code=replace(code, query=query))
        else:
            table = self._mocked_table(role, name)
            self._mocked.append(name)
            self._fixtures[table] = self._stand_in(table, own)

    def _mocked_table(self, call: str, name: str) -> TableName:
        """The table that a fixture mocks: a node's, or the lake's as `orders` or `raw__orders`."""
        try:
            return self._expander.find(call, name).table
        except ProjectError:
            read = (table for node in self._graph.nodes.values() for table in node.reads)
            for table in (table for table in read if table not in self._graph.nodes):
                if fold(name) in (fold(table.name), table.key.replace(".", "__")):
                    return table
            raise

    def _stand_in(self, table: TableName, own: Node) -> Node:
        """A fixture with the real table's types, and NULL in the columns that it leaves out."""
        typed, is_whole = self._known_columns(table)
        fields = tuple(Field(name, own.place, kind) for name, kind in typed)
        contract = Contract(fields, "refuse" if is_whole else "keep", "unrounded", fills=True)
        return replace(own, table=table, contract=contract if fields else None)

    def _compare(self, subject: str, actual: TableName, expected: Node) -> None:
        test = self._test
        comparison = SameRows(
            subject, expected.place, actual, expected.table, test.tolerance, test.all_columns
        )
        self._checks.append(replace(comparison, id=f"expected:{subject}"))

    def _macro_text(self, body: str) -> str:
        if not (string := _STRING.fullmatch(masked(body))):
            raise ProjectError("A macro's mock selects one string: SELECT 'the SQL to put in'.")
        return body[string.start(1) + 1 : string.end(1) - 1].replace("''", "'")

    def _mode(self) -> TestMode:
        modes = self._modes | ({self._test.mode} if self._test.mode else set())
        if len(modes) > 1:
            raise ProjectError(
                f"This test mixes the modes {' and '.join(sorted(modes))}. Split it."
            )
        mode = next((each for each in get_args(TestMode) if each in modes), "model")
        pair = [TableName(_OWN, f"__{mode}_{side}__") for side in ("actual", "expected")]
        if mode != "model" and not all(table in self._fixtures for table in pair):
            raise ProjectError(f"A test of this mode needs {pair[0].name} and {pair[1].name}.")
        if not self._checks:
            raise ProjectError(
                "This test checks nothing. Add __expected__<model> or __assert__<label>."
            )
        return mode  # type: ignore[return-value]

    def _upstream(self, borrows: bool) -> tuple[dict[TableName, Node], dict[TableName, Place]]:
        """What the checks need, back to the fixtures. A function's test may read real tables."""
        nodes: dict[TableName, Node] = {}
        borrowed: dict[TableName, Place] = {}
        pending = [table for check in self._checks for table in check.reads]
        while pending:
            table = pending.pop()
            node = self._fixtures.get(table) or self._graph.nodes.get(table)
            is_real = table not in self._fixtures
            if table in nodes:
                continue
            if is_real and borrows and (not node or node.writing.holds_rows):
                borrowed[table] = self._test.place
            elif not node or (is_real and node.kind == "source" and not borrows):
                name = label(table).rpartition(".")[2]
                raise ProjectError(
                    f"This test reaches {label(table)}. Give it rows: __source__{name} AS (...)"
                )
            else:
                nodes[table] = self._real(node) if is_real else node
                pending += nodes[table].reads
        try:
            return in_running_order(nodes), borrowed
        except CycleError:
            raise ProjectError("A fixture reads a model that is built from it.") from None

    def _real(self, node: Node) -> Node:
        project = self._context.project
        if not node.code:
            raise ProjectError()
        if isinstance(node.code, PythonCode):
            unset = (use for use in node.code.parameters if use.name not in project.parameters)
            declared = project.config.parameters
            self._context.lacking[self._test.id] += [
                Problem(declared[u.name].lacks_value(), u.place)
                for u in unset
                if u.name in declared
            ]
        node = node.without_statements()
        if not self._macros or not isinstance(node.code, SqlCode):
            return node
        written = next(each.code for each in project.nodes if each.table == node.table)
        assert isinstance(written, SqlCode)
        code = self._expander.expanded(written, self._macros)
        if not (code := code and analyzed(code, None, self._context)):
            raise ProjectError()
        return replace(node, code=replace(code, query=replace(code.compiled, routine=node.routine)))
