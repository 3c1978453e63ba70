"""Refuse declared renames that contradict each other."""

from headrace.compiler.context import CompileContext
from headrace.core.names import TableName, fold
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node


def check_renames(graph: Graph, context: CompileContext) -> Graph:
    heirs: dict[TableName, Node] = {}
    for node in graph.nodes.values():
        migration = node.migration
        if migration and (first := heirs.setdefault(migration.origin, node)) is not node:
            message = f"{first.name} ({first.place}) migrates from {migration.origin} too."
            context.fail(f"{message} Keep one.", migration.place)
        if node.renamed_columns:
            _check_columns(node, context)
    return graph


def _check_columns(node: Node, context: CompileContext) -> None:
    """A swap could not be told from its own result, in the rows that readers have kept."""
    fields = [f for f in (node.contract.fields if node.contract else ()) if f.renamed_from]
    new, taken = {fold(field.name) for field in fields}, set[str]()
    for field in fields:
        old = fold(field.renamed_from or "")
        if old == fold(field.name):
            fault = "cannot be renamed from itself. Give its former name."
        elif old in taken:
            fault = f'is the second to be renamed from "{field.renamed_from}". Keep one.'
        elif old in new:
            fault = (
                f'is renamed from "{field.renamed_from}", which another column is renamed to. '
                "Rename one column in each build, through a free name if they swap."
            )
        else:
            taken.add(old)
            continue
        context.fail(f'Column "{field.name}" {fault}', field.place)
