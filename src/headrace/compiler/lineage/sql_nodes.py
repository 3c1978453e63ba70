"""One query of a project, traced with what the graph and DuckDB know of its inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from headrace.core.names import TableName, fold
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.databases import MAIN
from headrace.engine.errors import QueryError
from headrace.engine.rows import no_rows
from headrace.pipeline.code import Query, SqlCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.schema import Column
from headrace.sql import trees
from headrace.sql.lineage.queries import trace_query
from headrace.sql.lineage.relations import (
    End,
    Origins,
    Output,
    Point,
    Relation,
    StopCause,
    spelled_out,
    united,
)
from headrace.sql.pivots import as_listed_pivots
from headrace.sql.references import decode_tree, knows_its_files, parse_trees
from headrace.sql.trees import Tree


@dataclass(frozen=True)
class QueryTracer:
    connection: Connection
    graph: Graph
    query: Query
    #: A table as its readers see it.
    as_input: Callable[[TableName], Relation]
    #: Its tree as JSON, if it has been parsed with others.
    tree: str | None = None

    def traced(self, arguments: Sequence[Output] = ()) -> Relation:
        parsed = decode_tree(self.tree or trees_of(self.connection, [self.query])[0])
        try:
            if not parsed["error"]:
                return trace_query(parsed["statements"][0]["node"], self, arguments)
        except RecursionError:  # Hundreds of subqueries lie within each other.
            pass
        return opaque(StopCause.UNREADABLE, self.query.reads)

    def mentions(self, word: str) -> bool:
        return word in self._folded

    @cached_property
    def _folded(self) -> str:
        return fold(self.query.sql)

    @cached_property
    def _functions(self) -> set[TableName]:
        return {each for each in self.query.reads if each.is_function}

    def table(self, path: Sequence[str]) -> Relation:
        *qualifiers, name = path
        if not qualifiers and not {".", "/"}.isdisjoint(name):
            return Relation(spelled_out(None, self._file(name)))
        return self.as_input(
            TableName(qualifiers[-1] if qualifiers else self.query.namespace, name)
        )

    def file(self, call: Tree) -> Origins:
        first = call["arguments"][0]["expression"] if call.get("arguments") else {}
        return self._file(first.get("literal", {}).get("text"))

    def _file(self, pattern: str | None) -> Origins:
        """A web address may hold a secret, as may a path from the environment."""
        is_plain = not self.query.environment and pattern in {f.pattern for f in self.query.files}
        return frozenset({End(StopCause.FILE, pattern if pattern and is_plain else "a file")})

    def function(self, call: Tree) -> TableName | None:
        if not self._functions:
            return None
        namespaces = filter(None, (call.get("schema"), self.query.namespace))
        spellings = (TableName(each, call["function_name"]).as_function() for each in namespaces)
        return next((each for each in spellings if each in self._functions), None)

    def result(self, function: TableName, arguments: Mapping[int | str, Origins]) -> Relation:
        node = self.graph.nodes.get(function)
        if not node or not node.routine or not isinstance(node.code, SqlCode):
            unknown = united(arguments.values()) | {End(StopCause.FUNCTION, str(function))}
            return Relation(spelled_out(None, unknown), unknown)
        if node.routine.python:
            return Relation()
        given = [
            Output(each.name, united(arguments.get(k, frozenset()) for k in (i, fold(each.name))))
            for i, each in enumerate(node.routine.arguments)
        ]
        inner = QueryTracer(self.connection, self.graph, node.code.compiled, self.as_input)
        body = inner.traced(given)
        if not node.routine.is_table:
            return body
        returns = (Output(each.name, body.named(each.name)) for each in node.routine.returns)
        return replace(body, columns=tuple(returns))

    def names(self, query: Tree) -> list[str] | None:
        used = {fold(node.get("table_name", "")) for node in trees.walk(query)}
        reads_files = any(node.get("type") == "TABLE_FUNCTION" for node in trees.walk(query))
        if (reads_files or used != {""}) and not knows_its_files(self.query):
            return None  # It could take a download to find out.
        try:
            for table in (each for each in self.query.reads if fold(each.name) in used):
                if columns := self.graph.schemas.get(table):
                    typed = tuple(Column(c.name, c.type or types.NULL) for c in columns)
                    self.connection.ensure_schema(MAIN, table.namespace)
                    view = f"CREATE VIEW IF NOT EXISTS {MAIN}.{table.sql} AS {no_rows(typed)}"
                    self.connection.execute(view)
            with self.connection.using(MAIN, self.query.namespace):
                rows = self.connection.describe(trees.render(self.connection, query))
        except QueryError:
            return None
        return [column.name for column in rows.columns]

    def title(self, expression: Tree) -> str:
        if self.query.environment:  # The name would spell out a variable's value.
            return ""
        try:
            return trees.render_expression(self.connection, expression)
        except QueryError:  # It is too deep for DuckDB to read back.
            return ""


def trees_of(connection: Connection, queries: Sequence[Query]) -> list[str]:
    texts = [as_listed_pivots(each.sql) if each.dynamic else each.sql for each in queries]
    return parse_trees(connection, texts)


def opaque(cause: StopCause, inputs: Sequence[TableName], detail: str = "") -> Relation:
    """The result of code that may use any column of its inputs in any way."""
    ends = frozenset({End(cause, detail), *(End(cause, detail, Point(each)) for each in inputs)})
    return Relation(spelled_out(None, ends), frozenset(map(Point, inputs)) | ends)
