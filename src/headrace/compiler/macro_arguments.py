"""Parsing the arguments of a macro's call."""

import ast
import re
from typing import Any

from headrace.core.errors import ProjectError, counted, did_you_mean
from headrace.core.sql_text import masked
from headrace.pipeline.env_vars import with_names, with_values
from headrace.project.declarations.macros import MacroParameter, SqlMacro
from headrace.workers.child.protocol import PAIRS, REFERENCE, Request

_LITERAL = re.compile(
    r"[\s(]*(-?[\d.]+|true|false|null|(\w+\s+)?'+(\s+\w+)?|\$\w+)[\s)]*", re.IGNORECASE
)
_SIMPLE = re.compile(r"""[\w.]+|'+|[\w."]*"+""")
_KINDS = {"__ref": "model", "__source": "source", "__seed": "seed"}


def sql_arguments(macro: SqlMacro, given: list[str]) -> dict[str, str]:
    """The SQL for each of a macro's parameters."""
    names = [parameter.name for parameter in macro.parameters]
    written: dict[str, str] = {}
    for index, argument in enumerate(given):
        named = re.fullmatch(r"(\w+)\s*:=\s*(.*)", argument, re.DOTALL)
        if not named and index >= len(names):
            raise ProjectError(
                f"Macro {macro.name} takes {counted(len(names), 'argument')}, not {len(given)}."
            )
        name, text = (named[1], named[2]) if named else (names[index], argument)
        if name not in names:
            raise ProjectError(no_such_parameter(macro, name))
        if name in written:
            raise ProjectError(f'Macro {macro.name} is given "{name}" twice.')
        written[name] = text
    return {p.name: _argument(macro, p, written.get(p.name, p.default)) for p in macro.parameters}


def no_such_parameter(macro: SqlMacro, name: str) -> str:
    hint = did_you_mean(name, (parameter.name for parameter in macro.parameters))
    return f'Macro {macro.name} has no parameter "{name}".{hint}'


def _argument(macro: SqlMacro, parameter: MacroParameter, text: str | None) -> str:
    if not text:
        raise ProjectError(f'Macro {macro.name} needs "{parameter.name}".')
    code, shown = with_values(masked(text)), with_names(text)
    if parameter.kind == "constant" and not _LITERAL.fullmatch(masked(code)):
        raise ProjectError(
            f'"{parameter.name}" of macro {macro.name} is CONST. Pass a literal, not {shown}.'
        )
    if parameter.kind == "list":
        return f"({text[1:-1]})" if text[0] in "[{" else text
    return text if parameter.kind == "relation" or _SIMPLE.fullmatch(masked(code)) else f"({text})"


def python_request(function: str, arguments: str) -> Request:
    """The request for a worker to call a Python macro. `arguments` includes the brackets."""
    try:
        parsed = ast.parse(f"f{arguments}", mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        parsed = None
    if not isinstance(parsed, ast.Call):
        raise ProjectError(f'The arguments of macro {function} are not Python. Quote SQL: "a + b".')
    return Request(
        kind="macro",
        arguments=[_encoded(argument) for argument in parsed.args],
        values={keyword.arg or "": _encoded(keyword.value) for keyword in parsed.keywords},
    )


def _encoded(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_encoded(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {PAIRS: [[_encoded(k), _encoded(v)] for k, v in zip(keys, values, strict=True)]}
        case ast.Call(func=ast.Name(id=kind), args=[ast.Constant(value=str(name))]) if (
            kind in _KINDS
        ):
            return {REFERENCE: [_KINDS[kind], name]}
    written = ast.unparse(node) if node else "**"
    raise ProjectError(
        f'A Python macro takes literals, and {written} is not one. Quote it: "{written}".'
    )
