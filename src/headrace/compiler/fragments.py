"""Rewriting every piece of SQL in a graph: queries, audits and filters."""

from collections.abc import Callable

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.pipeline.checks import Audit, Check, Expectation, Freshness
from headrace.pipeline.code import PythonCode, SqlCode
from headrace.pipeline.deferred import DeferredCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node

#: Takes SQL and, if that is a predicate, the table it is about. Gives None if the SQL is broken.
Rewrite = Callable[[SqlCode, TableName | None], SqlCode | None]


def rewritten(graph: Graph, rewrite: Rewrite) -> Graph:
    def of_sql(code: SqlCode) -> SqlCode | None:
        return code if isinstance(code, DeferredCode) else rewrite(code, None)

    def of_python(code: PythonCode) -> PythonCode | None:
        filters = [each.filter and rewrite(each.filter, each.table) for each in code.inputs]
        pairs = list(zip(code.inputs, filters, strict=True))
        if any(each.filter and not new for each, new in pairs):
            return None
        return replace(code, inputs=tuple(replace(each, filter=new) for each, new in pairs))

    def of_node(node: Node) -> Node:
        code = node.code
        if isinstance(code, PythonCode):
            code = of_python(code)
        elif isinstance(code, SqlCode):
            code = of_sql(code)
        predicate = node.overwrite_filter and rewrite(node.overwrite_filter, node.table)
        return replace(node, code=code, overwrite_filter=predicate)

    def of_check(check: Check) -> Check | None:
        if isinstance(check, Audit | Freshness) and check.code:
            sql = of_sql(check.code)
            return replace(check, code=sql) if sql else None
        if not isinstance(check, Expectation):
            return check
        code = of_python(check.code)
        return replace(check, code=code) if code else None

    nodes = map(of_node, graph.nodes.values())
    checks = tuple(filter(None, map(of_check, graph.checks)))
    return replace(graph, nodes={node.table: node for node in nodes}, checks=checks)
