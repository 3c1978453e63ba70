"""Check what is declared about tables against their columns, wherever those are known."""

from headrace.compiler.context import CompileContext
from headrace.compiler.passes.bind import bound_query
from headrace.core.errors import DataError, Problem
from headrace.core.names import TableName
from headrace.engine.errors import QueryError
from headrace.engine.filters import check_predicate
from headrace.pipeline.checks import Audit, Check, Expectation, Freshness
from headrace.pipeline.code import Input, ParameterUse, PythonCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.schema import has_column, no_such_column
from headrace.pipeline.updates import Cursor, Custom, Incremental
from headrace.project.settings.parameters import no_such_parameter
from headrace.write.contracts import shape
from headrace.write.keys import named_columns
from headrace.write.partitions import check_overwrite_filter, partition_values
from headrace.write.strategies.cursor_windows import cursor_column

#: The types of parameter that an argument with each annotation can take.
_ACCEPTS = {"str": ("str", "secret"), "int": ("int",), "float": ("float", "int"), "bool": ("bool",)}


def check_contracts(graph: Graph, context: CompileContext) -> Graph:
    for node in graph.nodes.values():
        if isinstance(node.code, PythonCode):
            _check_function(node.id, node.code, context)
        if isinstance(node.update, Custom):
            _check_function(node.id, node.update.script, context)
        if node.partitioning and context.is_typed(node.table):
            _check_partitioning(node, context)
        if isinstance(node.update, Incremental):
            try:
                _check_incremental(node, node.update, context)
            except DataError as error:
                context.problems += error.at(node.place)
    for check in graph.checks:
        _check_check(check, context)
    for name, parameter in context.config.parameters.items():
        if parameter.required and name not in context.project.parameters:
            for node in graph.nodes.values():
                context.lacking[node.id].append(Problem(parameter.lacks_value(), parameter.place))
    return graph


def _check_check(check: Check, context: CompileContext) -> None:
    if isinstance(check, Expectation):
        _check_function(check.id, check.code, context)
        return
    if isinstance(check, Audit) and check.table and check.column:
        columns = context.schemas.get(check.table)
        if columns and not has_column(columns, check.column):
            context.fail(no_such_column(label(check.table), check.column, columns), check.place)
            return
    if isinstance(check, Audit | Freshness) and check.code:
        bound_query(check.id, check.code, context)


def _check_incremental(node: Node, spec: Incremental, context: CompileContext) -> None:
    if columns := context.schemas.get(node.table):
        named_columns(node.name, columns, spec.unique_key, "unique_key")
        named_columns(node.name, columns, spec.kept_columns, "merge_exclude_columns")
    if cursor := spec.cursor:
        _check_cursor(cursor, node.table, cursor.column, context)
        for each in cursor.inputs:
            if each.table:
                _check_cursor(cursor, each.table, each.column, context)


def _check_cursor(cursor: Cursor, table: TableName, name: str, context: CompileContext) -> None:
    if context.is_typed(table):
        cursor_column(cursor, label(table), context.schemas[table], name)


def _check_function(reader: str, code: PythonCode, context: CompileContext) -> None:
    for each in code.inputs:
        _check_input(each, context)
    for use in code.parameters:
        _check_parameter(reader, use, context)


def _check_input(each: Input, context: CompileContext) -> None:
    if not (columns := context.schemas.get(each.table)):
        return
    try:
        shape(label(each.table), columns, each.projection)
    except DataError as error:
        context.problems += (
            Problem(f"{problem.message} (Declared at {problem.place}.)", each.place)
            if problem.place and problem.place.path != each.place.path
            else problem
            for problem in error.at(each.place)
        )
    if each.filter and context.is_typed(each.table):
        text = each.filter.text
        try:
            check_predicate(context.session, context.session.mount(each.table), text.text)
        except QueryError as error:
            context.problems.append(error.problem(text, inputs={label(each.table): columns}))
        except DataError as error:
            context.problems += error.at(text.start)


def _check_parameter(reader: str, use: ParameterUse, context: CompileContext) -> None:
    declared = context.config.parameters
    if not (parameter := declared.get(use.name)):
        context.fail(no_such_parameter(use.name, declared), use.place)
    elif parameter.type not in _ACCEPTS.get(use.annotation or "", (parameter.type,)):
        context.fail(
            f'Parameter "{use.name}" is of type {parameter.type} ({parameter.place}), but '
            f'"{use.argument}" is annotated {use.annotation}. Make them agree.',
            use.place,
        )
    elif use.name not in context.project.parameters:
        context.lacking[reader].append(Problem(parameter.lacks_value(), use.place))


def _check_partitioning(node: Node, context: CompileContext) -> None:
    columns, predicate = context.schemas[node.table], node.overwrite_filter
    place = node.place
    try:
        partition_values(node.name, columns, node.partitioning)
        if predicate:
            place = predicate.text.start
            check_overwrite_filter(context.session, columns, node.partitioning, predicate.text.text)
    except QueryError as error:
        assert predicate
        context.problems.append(error.problem(predicate.text, inputs={node.name: columns}))
    except DataError as error:
        context.problems += error.at(place)
