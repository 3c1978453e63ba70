"""Finding the functions that are audit factories, without running their files."""

import ast

from headrace.core.errors import ProjectError
from headrace.project.python.values import Evaluator, Expression
from headrace.project.read_context import ReadContext

_DECORATOR = "audits.audit_factory"


def find_audit_factories(reading: ReadContext, path: str) -> None:
    try:
        module, evaluator = reading.modules.get(path), Evaluator(reading.modules, path)
    except ProjectError:
        return  # It is reported when the file is read for its models.
    for node in module.tree.body:
        function = Expression(module, node)
        if isinstance(node, ast.FunctionDef) and is_audit_factory(evaluator, function):
            reading.audit_factories.add(reading.script(node.name, function.place))


def is_audit_factory(evaluator: Evaluator, function: Expression) -> bool:
    return any(
        evaluator.sdk_name(written) == _DECORATOR or evaluator.call_to(_DECORATOR, written)
        for written in map(function.child, function.node.decorator_list)
    )
