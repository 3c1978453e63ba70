"""Check each declared `lineage` against the field that it names, and take over that field's doc."""

from msgspec.structs import replace

from headrace.compiler.context import CompileContext
from headrace.core.errors import ProjectError, did_you_mean, error_count
from headrace.core.names import TableName, fold
from headrace.engine.conversion.casts import is_castable, spelled
from headrace.pipeline.checks import Expectation
from headrace.pipeline.code import PythonCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.schema import Field, by_name, no_such_column


def follow_lineage(graph: Graph, context: CompileContext) -> Graph:
    nodes = dict(graph.nodes)
    for table, node in nodes.items():
        if node.contract and any(field.lineage for field in node.contract.fields):
            fields = tuple(_traced(field, graph, context) for field in node.contract.fields)
            nodes[table] = replace(node, contract=replace(node.contract, fields=fields))
    functions = [node.code for node in nodes.values() if isinstance(node.code, PythonCode)]
    functions += [check.code for check in graph.checks if isinstance(check, Expectation)]
    for projection in (each.projection for code in functions for each in code.inputs):
        for field in projection.fields if projection else ():
            _traced(field, graph, context)
    return replace(graph, nodes=nodes)


def _traced(field: Field, graph: Graph, context: CompileContext) -> Field:
    """The field, with the nearest description that it or a field upstream has."""
    chain = [field]
    try:
        while (origin := _origin(chain[-1], graph, context)) and origin not in chain:
            _check_types(chain[-1], origin)
            chain.append(origin)
    except ProjectError as error:
        context.problems += error.at(chain[-1].place)
    return replace(field, doc=next((each.doc for each in chain if each.doc), None))


def _origin(field: Field, graph: Graph, context: CompileContext) -> Field | None:
    """The field one step upstream, if there is one and it is known."""
    lineage = field.lineage
    if not lineage or lineage.field:
        return lineage.field if lineage else None
    table = TableName.parse(lineage.origin, context.config.namespace)
    node, version = graph.nodes.get(table), context.in_lake(table)
    if not node and not version:
        read = {name for reader in graph.readers for name in reader.reads}
        if table in read or error_count(context.problems):
            return None  # The missing table or broken file is already reported.
        hint = did_you_mean(table.name, (name.name for name in read), "Name a table upstream.")
        raise ProjectError(
            f"lineage: No model builds {table}, and the lake has no such table.{hint}"
        )
    key = fold(lineage.column)
    declared = by_name(node.contract.fields).get(key) if node and node.contract else None
    columns = context.schemas.get(table) if node else version and version.columns
    if not columns:
        return declared
    if not (column := by_name(columns).get(key)):
        raise ProjectError(f"lineage: {no_such_column(table, lineage.column, columns)}")
    found = declared or Field(column.name, field.place, doc=column.doc)
    return replace(found, type=column.type or None)


def _check_types(field: Field, origin: Field) -> None:
    if field.type and origin.type and not is_castable(origin.type, field.type):
        assert field.lineage
        raise ProjectError(
            f'lineage: "{field.name}" is {spelled(field.type)}, but "{origin.name}" of '
            f"{field.lineage.origin} is {spelled(origin.type)}. Make them agree, or remove the "
            "lineage."
        )
