"""A materialization that the project defines in Python."""

import ast
from typing import Any

from msgspec.structs import astuple, replace

from headrace.core.errors import Place, ProjectError, did_you_mean
from headrace.core.volatility import Cause, Volatility
from headrace.pipeline.code import PythonCode
from headrace.pipeline.placeholders import RUN_ID
from headrace.pipeline.updates import (
    Custom,
)
from headrace.project.python.arguments import parameter_uses
from headrace.project.python.values import Evaluator, Expression
from headrace.project.read_context import ReadContext
from headrace.project.settings.variables import plain
from headrace.project.syntax.options import Reader


def read_custom(reading: ReadContext, reader: Reader, name: str) -> Custom:
    folder = reading.config.root / "materializations"
    names = sorted(file.stem for file in folder.glob("*.py"))
    if name not in names:
        known = ["table", "view", "none", "incremental", "snapshot", *names]
        hint = did_you_mean(
            name, known, f"Use one of {', '.join(known)}, or add materializations/{name}.py."
        )
        if name == "ephemeral":
            hint = ' A model that is not stored has "materialized none".'
        raise ProjectError(
            f'There is no materialization "{name}".{hint}', place=reader.place("materialized")
        )
    module = reading.modules.get(f"materializations/{name}.py")
    function = module.bindings.get("materialize", [None])[-1]
    config: dict[str, Any] = plain(reader.section("config").options)
    if not isinstance(function, ast.FunctionDef):
        place = module.place(function) if isinstance(function, ast.AST) else Place(module.path)
        raise ProjectError(
            "A materialization is `def materialize(new, existing, **config)`, which gets Arrow "
            "tables and returns the table's new contents, or `def materialize(ctx)`.",
            place=place,
        )
    script = reading.script("materialize", module.place(function))
    if not _takes_tables(function):  # Its statements may read anything, so it always runs.
        code = replace(PythonCode(*astuple(script)), volatility=(Volatility(Cause.STATEMENT),))
        return Custom(name, code, config, reader.take("full_refresh", bool), writes=True)
    if RUN_ID in str(config):
        reader.fail("config", "CTX:run.id needs a materialization that takes a ctx.")
    uses = parameter_uses(Evaluator(reading.modules, module.path), Expression(module, function))
    for use in uses:
        if (given := reading.config.parameters.get(use.name)) and given.type != "secret":
            message = f'A materialization takes only secrets. Pass "{use.name}" in its `config`.'
            raise ProjectError(message, place=use.place)
    code = replace(PythonCode(*astuple(script)), parameters=uses)
    return Custom(name, code, config, reader.take("full_refresh", bool))


def _takes_tables(function: ast.FunctionDef) -> bool:
    names = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
    return names[:2] == ["new", "existing"]
