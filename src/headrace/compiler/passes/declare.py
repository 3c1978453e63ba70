"""Give every node and check a unique id, and every declared type DuckDB's spelling."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from headrace.compiler.context import CompileContext
from headrace.core.errors import ProjectError, duplicate
from headrace.core.names import TableName, fold
from headrace.engine.types import canonical
from headrace.pipeline.checks import Audit, Check, Expectation, Freshness, Test
from headrace.pipeline.code import PythonCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.schema import Columns, Contract, Field


def declare(_: Graph, context: CompileContext) -> Graph:
    nodes: dict[TableName, Node] = {}
    first_of: dict[object, Node] = {}
    for node in context.project.nodes:
        first = first_of.setdefault(fold(node.name) if node.kind == "source" else node.table, node)
        if first is node:
            nodes[node.table] = _with_canonical_types(node, context)
        else:
            context.fail(duplicate(node.name, first.place, node.place), node.place)
    _refuse_built_in_names([node for node in nodes.values() if node.routine], context)
    shared = Counter(fold(node.id) for node in nodes.values())
    for table, node in nodes.items():
        if shared[fold(node.id)] > 1:
            nodes[table] = replace(node, name=label(table))
    checks = [
        replace(check, code=_typed_inputs(check.code, context))
        if isinstance(check, Expectation)
        else check
        for check in context.project.checks
        if not isinstance(check, Audit | Freshness) or not check.table or check.table in nodes
    ]
    return Graph(nodes, tuple(_with_ids([*checks, *_implied_audits(nodes, checks)], nodes)))


def _refuse_built_in_names(functions: list[Node], context: CompileContext) -> None:
    """Every query of the namespace would call the project's function in place of DuckDB's."""
    listing = "SELECT function_name FROM duckdb_functions() WHERE internal"
    taken = set(context.session.execute(listing)) if functions else ()
    for node in functions:
        if (fold(node.name),) in taken:
            context.fail(f'DuckDB has a function "{node.name}". Rename this file.', node.place)


def _implied_audits(nodes: dict[TableName, Node], checks: list[Check]) -> Iterator[Audit]:
    """A field that is not nullable is held to that as by a `not_null` audit."""
    audited = {
        (check.table, fold(check.column or ""))
        for check in checks
        if isinstance(check, Audit) and (check.name, check.severity) == ("not_null", "error")
    }
    for node in nodes.values():
        for field in node.contract.fields if node.contract else ():
            if field.nullable is False and (node.table, fold(field.name)) not in audited:
                yield Audit("not_null", field.place, node.table, field.name)


def _with_ids(checks: list[Check], nodes: dict[TableName, Node]) -> Iterator[Check]:
    times: Counter[str] = Counter()
    for check in checks:
        name = _id(check, nodes)
        times[name] += 1
        yield replace(check, id=name if times[name] == 1 else f"{name}:{times[name]}")


def _id(check: Check, nodes: dict[TableName, Node]) -> str:
    if isinstance(check, Audit):
        parts = (
            "audit",
            check.title or check.name,
            nodes[check.table].id if check.table else None,
            check.column,
        )
        return ":".join(filter(None, parts))
    return f"{check.kind if isinstance(check, Test) else type(check).__name__.lower()}:{check.name}"


def _with_canonical_types(node: Node, context: CompileContext) -> Node:
    if node.routine:
        return _typed_function(node, context)
    code = _typed_inputs(node.code, context) if isinstance(node.code, PythonCode) else node.code
    return replace(node, code=code, contract=canonical_contract(node.contract, context))


def _typed_function(node: Node, context: CompileContext) -> Node:
    def typed(columns: Columns) -> Columns:
        return tuple(
            replace(column, type=column.type and canonical(column.type)) for column in columns
        )

    assert node.routine
    try:
        routine = replace(
            node.routine,
            arguments=typed(node.routine.arguments),
            returns=typed(node.routine.returns),
        )
    except ProjectError as error:
        context.problems += error.at(node.place)
        return replace(node, code=None)
    context.add_function(node.table, routine)
    return replace(node, routine=routine)


def _typed_inputs(code: PythonCode, context: CompileContext) -> PythonCode:
    inputs = (replace(i, projection=canonical_contract(i.projection, context)) for i in code.inputs)
    return replace(code, inputs=tuple(inputs))


def canonical_contract(contract: Contract | None, context: CompileContext) -> Contract | None:
    def typed(field: Field) -> Field:
        try:
            return replace(field, type=field.type and canonical(field.type))
        except ProjectError as error:
            context.problems += error.at(field.place)
            return replace(field, type=None)

    return contract and replace(contract, fields=tuple(map(typed, contract.fields)))
