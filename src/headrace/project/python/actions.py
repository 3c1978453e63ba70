"""Finding the functions that are actions or factories, without running their files."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from headrace.core.errors import duplicate
from headrace.pipeline.code import Script
from headrace.project.declarations.python_environment import read_environment
from headrace.project.python.modules import Function
from headrace.project.python.values import Evaluator, Expression
from headrace.project.read_context import ReadContext
from headrace.project.syntax.options import Reader
from headrace.sdk.actions import DECORATORS


def is_action(evaluator: Evaluator, function: Expression) -> bool:
    for written in map(function.child, function.node.decorator_list):
        is_bare = evaluator.sdk_name(written) in DECORATORS
        if is_bare or any(evaluator.call_to(name, written) for name in DECORATORS):
            return True
    return False


def action_scripts(reading: ReadContext, path: str) -> list[Script]:
    """The rest of what they declare is learnt by importing them."""
    module, evaluator = reading.modules.get(path), Evaluator(reading.modules, path)
    scripts: dict[str, Script] = {}
    for node in _outermost(module.tree):
        function = Expression(module, node)
        if not is_action(evaluator, function):
            continue
        if first := scripts.get(node.name):
            raise function.error(duplicate(node.name, first.place, function.place))
        if node not in module.tree.body:
            raise function.error("Define this at the top level of its file, or in a @factory.")
        environment = reading.config.environment
        for written in map(function.child, node.decorator_list):
            if call := evaluator.call_to("python", written):
                options = Reader(evaluator.options(call, "python"), reading.problems, "python()")
                environment = read_environment(options, "version", environment)
        scripts[node.name] = Script(
            node.name, function.place, {}, "", (), environment=environment, internet_access=True
        )
    sources = reading.reaches(path).of("*").sources if scripts else {}
    return [replace(script, sources=sources) for script in scripts.values()]


def _outermost(node: ast.AST) -> Iterator[Function]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield child
        elif isinstance(child, ast.stmt):
            yield from _outermost(child)
