"""What each argument of a model or an expectation stands for."""

import ast

from msgspec.structs import replace

from headrace.core.errors import ProjectError
from headrace.core.names import TableName, fold
from headrace.core.sql_text import SqlText
from headrace.pipeline.code import Input, ParameterUse, Pin, SqlCode
from headrace.pipeline.schema import Contract, Field
from headrace.project.python.schemas import SchemaReader, annotated
from headrace.project.python.values import Evaluator, Expression, External


def read_argument(
    evaluator: Evaluator, argument: Expression, default: Expression | None, namespace: str
) -> Input | ParameterUse | None:
    """What an argument asks for, by its annotation or default. None for an ordinary one."""
    name, kind, candidates = argument.node.arg, None, list[Expression]()
    if argument.node.annotation:
        kind, candidates = annotated(evaluator, argument.child(argument.node.annotation))
    for candidate in [*candidates, *([default] if default else [])]:
        if call := evaluator.call_to("Model", candidate):
            table = _input(evaluator, name, call, namespace)
            return replace(table, streamed=bool(kind and _is_stream(evaluator, kind)))
        if call := evaluator.call_to("Parameter", candidate):
            written = evaluator.arguments(call, "Parameter")["param_name"]
            annotation = ast.unparse(kind.node) if kind else None
            return ParameterUse(name, _text(evaluator, written, "A name"), call.place, annotation)
    if default:
        return None
    raise argument.error(
        f'Nothing says what "{name}" is. Annotate it as Annotated[pyarrow.Table, '
        'headrace.Model("table")] or Annotated[int, headrace.Parameter("name")].'
    )


def arguments_of(function: Expression) -> list[tuple[Expression, Expression | None]]:
    """Each argument of a function, with its default."""
    signature: ast.arguments = function.node.args
    positional = [*signature.posonlyargs, *signature.args]
    defaults = [None] * (len(positional) - len(signature.defaults)) + signature.defaults
    pairs = zip(
        [*positional, *signature.kwonlyargs], [*defaults, *signature.kw_defaults], strict=True
    )
    return [
        (function.child(name), function.child(default) if default else None)
        for name, default in pairs
    ]


def parameter_uses(evaluator: Evaluator, function: Expression) -> tuple[ParameterUse, ...]:
    """The project parameters that a function takes. Its other arguments are ignored."""
    found = (
        read_argument(evaluator, argument, default or argument.child(ast.Constant(None)), "")
        for argument, default in arguments_of(function)
    )
    return tuple(each for each in found if isinstance(each, ParameterUse))


def _is_stream(evaluator: Evaluator, kind: Expression) -> bool:
    """Whether a type is PyArrow's batch reader, or an iterator of its batches."""

    def last_name(expression: Expression) -> str:
        target = evaluator.follow(expression)
        return target.name.rpartition(".")[2] if isinstance(target, External) else ""

    target = evaluator.follow(kind)
    if not isinstance(target, Expression) or not isinstance(target.node, ast.Subscript):
        return last_name(kind) == "RecordBatchReader"
    if last_name(target.child(target.node.value)) not in ("Iterator", "Iterable"):
        return False
    if last_name(target.child(target.node.slice)) != "RecordBatch":
        raise kind.error("A table comes in pieces only as Iterator[pyarrow.RecordBatch].")
    return True


def _input(evaluator: Evaluator, argument: str, call: Expression, namespace: str) -> Input:
    if any((keyword.arg or "").startswith("connector") for keyword in call.node.keywords):
        raise call.error(
            "Headrace has no connectors. Bring the table into the lake with `headrace import` or a "
            "loader, and remove the connector's arguments."
        )
    options = evaluator.arguments(call, "Model")
    try:
        table = TableName.parse(_text(evaluator, options["name"], "A table's name"), namespace)
    except ProjectError as error:
        raise ProjectError(*error.at(call.place)) from None
    projection = predicate = None
    if schema := options.get("projection_schema"):
        if "columns" in options:
            raise call.error("Give projection_schema or columns, not both.")
        projection = replace(SchemaReader(evaluator).contract(schema), others="drop")
    elif columns := options.get("columns"):
        names = evaluator.literal(columns, '"columns"')
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise columns.error('"columns" must be a list of names.')
        if names and "*" not in names:
            fields = {fold(name): Field(name, columns.place) for name in names}
            projection = Contract(tuple(fields.values()), "drop")
    if written := options.get("filter"):
        predicate = SqlCode(SqlText(_text(evaluator, written, "A filter"), written.place))
    pin = Pin(table, _text(evaluator, options["ref"], "A ref")) if "ref" in options else None
    return Input(argument, pin.alias if pin else table, call.place, projection, predicate, pin=pin)


def _text(evaluator: Evaluator, expression: Expression, what: str) -> str:
    value = evaluator.literal(expression, what)
    if not isinstance(value, str):
        raise expression.error(f"{what} must be a string, not {value!r}.")
    return value
