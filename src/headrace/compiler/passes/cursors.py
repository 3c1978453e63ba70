"""Tie each incremental model's cursor to its inputs."""

from msgspec.structs import replace

from headrace.compiler.context import CompileContext
from headrace.core.errors import ProjectError, did_you_mean, listed
from headrace.core.names import TableName, fold
from headrace.pipeline.code import SqlCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.updates import Cursor, CursorInput, Incremental, cursor_of, window_use


def link_cursors(graph: Graph, context: CompileContext) -> Graph:
    nodes = dict(graph.nodes)
    for table, node in nodes.items():
        try:
            nodes[table] = _linked(node, graph)
        except ProjectError as error:
            context.problems += error.at(node.place)
            nodes[table] = replace(node, code=None)
    return replace(graph, nodes=nodes)


def _linked(node: Node, graph: Graph) -> Node:
    cursor = cursor_of(node.update)
    if cursor and node.code and isinstance(node.update, Incremental):
        inputs = tuple(_found(each, node, graph) for each in _declared(cursor, node))
        if not cursor.rolling and not any(each.bounds for each in inputs):
            raise ProjectError("cursor_inputs needs an input with the role watermark.")
        return replace(node, update=replace(node.update, cursor=replace(cursor, inputs=inputs)))
    text = node.code.text if isinstance(node.code, SqlCode) else None
    if text and (use := window_use(text.text)):
        message = f"__cursor_{use[1]}() needs an incremental model with a cursor."
        raise ProjectError(message, place=text.place(use.start()))
    return node


def _declared(cursor: Cursor, node: Node) -> tuple[CursorInput, ...]:
    """By default, a lone input carries the cursor in a column of the same name."""
    tables = [table for table in node.reads if not table.is_function]
    if cursor.inputs or (cursor.rolling and len(tables) != 1):
        return cursor.inputs
    if not tables:
        raise ProjectError("A cursor needs an input to follow. Read a model, a source or a table.")
    if tables[1:]:
        raise ProjectError(
            f"This model reads {listed(map(label, tables))}. Say which carry the cursor, as in "
            f"cursor_inputs ({label(tables[0]).rpartition('.')[2]} {cursor.column})."
        )
    return (CursorInput(label(tables[0]), cursor.column),)


def _found(each: CursorInput, node: Node, graph: Graph) -> CursorInput:
    names: dict[str, TableName] = {}
    for table in node.reads:
        provider = graph.nodes.get(table)
        names |= {
            fold(name): table for name in (label(table), provider.name if provider else table.name)
        }
    if not (found := names.get(fold(each.name))):
        hint = did_you_mean(each.name, names, f"It reads {listed(map(label, node.reads))}.")
        raise ProjectError(f'cursor_inputs: This model does not read "{each.name}".{hint}')
    upstream = cursor_of(graph.nodes[found].update) if found in graph.nodes else None
    is_its_cursor = upstream and fold(upstream.column) == fold(each.column)
    return replace(each, table=found, grain=upstream.grain if upstream and is_its_cursor else None)
