"""Have DuckDB bind each query against empty tables, and learn every node's columns."""

from msgspec.structs import replace

from headrace.compiler.context import Context
from headrace.compiler.order import layers
from headrace.engine import types
from headrace.engine.errors import QueryError
from headrace.engine.pivots import is_lone_pivot
from headrace.graph.code import SqlCode
from headrace.graph.errors import DataError
from headrace.graph.nodes import Graph, Node, label
from headrace.graph.schema import Column, Columns
from headrace.tables.contracts import shape
from headrace.tables.schemas import evolved


def bind(graph: Graph, context: Context) -> Graph:
    bound = {}
    for layer in layers(graph.nodes):
        found = context.each(lambda node: _bound(node, context), layer)
        for node, columns in zip(layer, found, strict=True):
            if columns:
                bound[node.table] = columns
            try:
                if schema := _schema(node, columns, context):
                    context.schemas[node.table] = schema
            except DataError as error:
                context.problems += error.at(node.place)
    return replace(graph, bound=bound)


def _bound(node: Node, context: Context) -> Columns | None:
    """What a node's query gives. None if it has none, or that is not known before it runs."""
    if not isinstance(node.code, SqlCode) or not all(map(context.is_typed, node.reads)):
        return None
    session, query = context.session, node.code.compiled
    sql = session.open(query)
    try:
        columns = session.describe(sql).columns
    except QueryError as error:
        inputs = {label(table): context.schemas[table] for table in node.reads}
        problem = error.problem(node.code.text, sql, inputs)
        if error.lacks_file:
            context.lacking[node.id].append(problem)
        # Over empty tables, a PIVOT lacks the columns that it will make. So may what follows it.
        elif not query.dynamic or error.lacks_function or is_lone_pivot(sql):
            context.problems.append(problem)
        return None
    return None if query.dynamic else columns


def _schema(node: Node, bound: Columns | None, context: Context) -> Columns | None:
    """The columns that the node's readers will see."""
    if bound:
        columns = shape(node.name, bound, node.contract).columns
    elif node.contract and node.contract.others == "refuse":
        columns = tuple(Column(f.name, f.type or "", date64=f.date64) for f in node.contract.fields)
    else:
        return None
    typed = tuple(column for column in columns if column.type)
    if not node.inline:
        for column in typed:
            types.stored(column)
    table = context.in_lake(node.table) if node.writing.accumulates else None
    if not table or table.view:
        return columns
    whole = evolved(table.schema, typed, node.table).columns
    return whole if typed == columns else None
