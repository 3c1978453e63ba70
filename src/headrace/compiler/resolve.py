"""Find the tables that each piece of code reads, and see that they exist."""

from functools import cached_property

from msgspec.structs import replace

from headrace.compiler.context import Context
from headrace.compiler.fragments import rewritten
from headrace.engine.analysis import analyze
from headrace.engine.connection import subquery
from headrace.engine.errors import QueryError
from headrace.graph.code import SqlCode
from headrace.graph.errors import Place, Problem
from headrace.graph.names import RESERVED_NAMESPACES, TableName, fold, similar_table
from headrace.graph.nodes import Check, Graph, Node
from headrace.graph.sqltext import masked


def resolve(graph: Graph, context: Context) -> Graph:
    def analyzed(code: SqlCode, subject: TableName | None) -> SqlCode | None:
        try:
            return _predicate(code, subject, context) if subject else _query(code, context)
        except QueryError as error:
            context.problems.append(error.problem(code.text))
            return None

    graph = rewritten(graph, context, analyzed)
    tables = _Tables(graph, context)
    readers: list[Node | Check] = [*graph.nodes.values(), *graph.checks]
    for reader in readers:
        for table, place in reader.reads.items():
            if table not in graph.nodes:
                tables.check(reader.id, table, place)
    return graph


def _query(code: SqlCode, context: Context) -> SqlCode:
    analysis = analyze(context.session, code.text.text, context.config.namespace)
    query = analysis.query
    reads = {table: code.text.place(analysis.reads[table]) for table in query.reads}
    return replace(code, query=query, reads=reads)


def _predicate(code: SqlCode, subject: TableName, context: Context) -> SqlCode:
    """Its query is the subject's rows for which it holds."""
    text, depth = code.text.text, 0
    bare = masked(text)
    for character in bare:
        depth += (character == "(") - (character == ")")
        if depth < 0 or character == ";":
            break
    if depth or ";" in bare or not bare.strip() or bare.split()[0].lower() in ("select", "where"):
        raise QueryError("A filter must be one predicate, such as `amount > 0 AND paid`.")
    sql = f"FROM {subject.sql} WHERE {subquery(text)}"
    try:
        analysis = analyze(context.session, sql, context.config.namespace)
    except QueryError as error:
        raise QueryError(f"A filter must be one predicate: {error}") from error
    if set(analysis.reads) != {subject} or analysis.files:
        raise QueryError("A filter cannot read other tables or files. Join them in a SQL model.")
    return replace(code, query=analysis.query)


class _Tables:
    """Checks the names that no node writes against the lake."""

    def __init__(self, graph: Graph, context: Context) -> None:
        self._graph, self._context = graph, context

    def check(self, reader: str, table: TableName, place: Place) -> None:
        context = self._context
        version = context.in_lake(table)
        if fold(table.name) in context.project.unreadable:
            return
        if not version:
            context.lacking[reader].append(Problem(self._missing(table), place))
        elif version.owner == context.owner:
            context.fail(
                f"No model builds {table} any more, so its rows are stale. Restore the model, "
                f"or read another table.{self._near(table, self._models)}",
                place,
            )
        elif not (version.view and version.view.dynamic):
            context.schemas[table] = version.columns

    def _missing(self, table: TableName) -> str:
        message = f"No model builds {table}, and the lake has no such table."
        for node in self._graph.nodes.values():
            if (
                node.kind == "source"
                and fold(node.name) == fold(table.name)
                and node.origin != table
            ):
                return f'{message} SQL reads the source of that name as __source("{node.name}").'
        if fold(table.namespace) in RESERVED_NAMESPACES:
            return f"A model cannot read {table}: it describes one session, and not the lake."
        advice = f" Import it: headrace import {table} FILE"
        return message + (self._near(table, [*self._models, *self._in_lake]) or advice)

    def _near(self, table: TableName, names: list[TableName]) -> str:
        return similar_table(table, names, self._context.config.namespace)

    @cached_property
    def _models(self) -> list[TableName]:
        return [table for table, node in self._graph.nodes.items() if node.kind == "model"]

    @cached_property
    def _in_lake(self) -> list[TableName]:
        snapshot = self._context.snapshot
        return [entry.name for entry in snapshot.entries()] if snapshot else []
