"""The decorated functions of a file, as models and expectations."""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from headrace import sdk
from headrace.core.errors import Problem, ProjectError, did_you_mean, duplicate, error_count
from headrace.pipeline.checks import Check, Expectation
from headrace.pipeline.code import Input, ParameterUse, PythonCode
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Severity
from headrace.pipeline.schema import Contract
from headrace.project.declarations.models import declare_model
from headrace.project.declarations.python_environment import read_environment
from headrace.project.python.actions import action_scripts, is_action
from headrace.project.python.arguments import arguments_of, read_argument
from headrace.project.python.audit_factories import is_audit_factory
from headrace.project.python.modules import Function
from headrace.project.python.schemas import SchemaReader, annotated, without_none
from headrace.project.python.values import Evaluator, Expression
from headrace.project.read_context import ReadContext
from headrace.project.syntax.options import Options, Reader

_MENTIONS_SDK = re.compile("|".join(("headrace", *sdk.ALIASES)).encode())
_DBT_MODEL = (
    "This is a dbt model. Name the function after its table, put @headrace.model() on it, and "
    'take each input as an argument: Annotated[pyarrow.Table, headrace.Model("orders")].'
)
_DECORATORS = ("model", "expectation", "python", "resources", "extras")
#: The module from which each decorator of top-level functions is imported.
_MODULES = dict.fromkeys(_DECORATORS, "headrace") | {
    "task": "headrace.tasks",
    "asset": "headrace.assets",
    "check": "headrace.checks",
    "loader": "headrace.loaders",
    "factory": "headrace.factories",
    "audit_factory": "headrace.audits",
}


def read_functions(reading: ReadContext, path: str) -> list[Node | Check]:
    try:
        module = reading.modules.get(path)
    except ProjectError:
        if path.startswith("models/") or _MENTIONS_SDK.search(
            (reading.config.root / path).read_bytes()
        ):
            raise
        return []  # A script that merely lies in the root may be in any state.
    reader, problems = _FunctionReader(reading, path), reading.problems
    declared: list[Node | Check] = []
    reading.actions += action_scripts(reading, path)
    for node in ast.walk(module.tree):
        if not isinstance(node, Function) or is_action(reader.evaluator, Expression(module, node)):
            continue
        function, faults_before = Expression(module, node), error_count(problems)
        if is_audit_factory(reader.evaluator, function):
            continue
        decorators = reader.decorators(function)
        options = decorators.get("model", decorators.get("expectation"))
        if options is None:
            if decorators and error_count(problems) == faults_before:
                message = f"@{next(iter(decorators))} needs @model() or @expectation() beside it."
                problems.append(Problem(message, function.place))
            elif node.name == "model" and [a.arg for a in node.args.args] == ["dbt", "session"]:
                problems.append(Problem(_DBT_MODEL, function.place))
            continue
        code = reader.code(function, options, decorators)
        contract = reader.output_contract(function) if "model" in decorators else None
        if "resources" in decorators:
            _read_timeout(Reader(decorators["resources"], problems, "resources()"), decorators)
        code = code if error_count(problems) == faults_before else None
        if "model" in decorators:
            if doc := ast.get_docstring(node):
                options.put("description", doc, function.place)
            found = declare_model(reading, options, node.name, function.place, code, contract)
            is_advice = reading.config.lenient_columns and isinstance(options.get("columns"), list)
            declared += map(_with_lenient_columns, found) if is_advice and not contract else found
        elif code:
            severity = Reader(options, problems, "An expectation").take("severity", Severity)
            severity = severity or reading.config.expectation_severity
            declared.append(Expectation(node.name, function.place, code, severity=severity))
    return declared


def _read_timeout(resources: Reader, decorators: dict[str, Options]) -> None:
    """It is a model's `max_duration`, in seconds."""
    if (seconds := resources.take("timeout", int)) is None:
        return
    if "model" in decorators:
        decorators["model"].put("max_duration", f"{seconds}s", resources.place("timeout"))
    else:
        resources.warn("timeout", "Only a model has a time limit, so this one has no effect.")


def _with_lenient_columns(node: Node | Check) -> Node | Check:
    """A model that runs in pieces keeps its exact list, which makes the pieces fit together."""
    if not isinstance(node, Node) or node.update or node.row_wise:
        return node
    if not node.contract or node.contract.others != "refuse":
        return node
    return replace(node, contract=replace(node.contract, others="warn"))


class _FunctionReader:
    """Notes each fault and goes on, so that one function can report several."""

    def __init__(self, reading: ReadContext, path: str) -> None:
        self._reading, self._config, self._problems = reading, reading.config, reading.problems
        self.evaluator = Evaluator(reading.modules, path)
        self._schemas = SchemaReader(self.evaluator)

    def decorators(self, function: Expression) -> dict[str, Options]:
        """The options of each of the SDK's decorators on a function."""
        found = {}
        for written in map(function.child, function.node.decorator_list):
            decorator = written
            with suppress(ProjectError):  # It may be an alias: `stored = headrace.model(...)`.
                target = self.evaluator.follow(written)
                decorator = target if isinstance(target, Expression) else written
            is_call = isinstance(decorator.node, ast.Call)
            callee = decorator.child(decorator.node.func) if is_call else decorator
            if function.node in function.module.tree.body:
                self._check_imported(callee)
            if not (name := self.evaluator.sdk_name(callee)):
                continue
            found[name] = Options(written.place)
            with self._noting_faults():
                if name == "udf":
                    raise written.error("A @udf belongs in a file of its name under functions/.")
                if name not in _DECORATORS:
                    hint = did_you_mean(name, _DECORATORS, "It has model, expectation and python.")
                    raise written.error(f"Headrace does not support the decorator {name}.{hint}")
                if not is_call:
                    raise written.error(f"Call the decorator: @{ast.unparse(written.node)}()")
                if name != "extras":
                    found[name] = self.evaluator.options(decorator, name)
        if found:
            with self._noting_faults():
                _check_definition(function, found)
        return found

    def code(
        self, function: Expression, options: Options, decorators: dict[str, Options]
    ) -> PythonCode | None:
        arguments = []
        for argument, default in arguments_of(function):
            with self._noting_faults():
                arguments.append(
                    read_argument(self.evaluator, argument, default, self._config.namespace)
                )
        environment = self._config.environment
        if (python := decorators.get("python")) is not None:
            environment = read_environment(
                Reader(python, self._problems, "python()"), "version", environment
            )
        with self._noting_faults():
            return PythonCode(
                function.node.name,
                function.place,
                *self._reading.reaches(function.module.path).of(function.node.name),
                environment,
                bool(Reader(options, self._problems, "A function").take("internet_access", bool)),
                tuple(each for each in arguments if isinstance(each, Input)),
                tuple(each for each in arguments if isinstance(each, ParameterUse)),
            )
        return None

    def output_contract(self, function: Expression) -> Contract | None:
        with self._noting_faults():
            if function.node.returns:
                written, _ = without_none(self.evaluator, function.child(function.node.returns))
                kind, extras = annotated(self.evaluator, written)
                is_schema = self._schemas.is_schema(self.evaluator.follow(kind))
                if extras or is_schema or self.evaluator.is_undefined(kind):
                    return self._schemas.contract(extras[0] if extras else kind)
        return None

    def _check_imported(self, callee: Expression) -> None:
        """A file is not run to be read, so the NameError that Python would raise never comes."""
        first, _, last = ast.unparse(callee.node).rpartition(".")
        name = first or last
        is_bound = name in callee.module.bindings or "*" in callee.module.bindings
        if last in _MODULES and name in (last, "headrace", *sdk.ALIASES) and not is_bound:
            advice = f"import {first}" if first else f"from {_MODULES[last]} import {last}"
            self._problems.append(
                Problem(f'"{name}" is not imported. Add `{advice}`.', callee.place)
            )

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except ProjectError as error:
            self._problems += error.problems


def _check_definition(function: Expression, decorators: dict[str, Options]) -> None:
    node, module = function.node, function.module
    if "model" in decorators and "expectation" in decorators:
        raise function.error("A function is a model or an expectation, not both.")
    if node not in module.tree.body:
        raise function.error("Define this at the top level of its file, where Headrace finds it.")
    if isinstance(node, ast.AsyncFunctionDef):
        raise function.error("Headrace does not support async functions. Remove `async`.")
    last = module.bindings[node.name][-1]
    if isinstance(last, Function) and last is not node:
        raise ProjectError(
            duplicate(node.name, function.place, module.place(last)),
            place=module.place(last),
        )
