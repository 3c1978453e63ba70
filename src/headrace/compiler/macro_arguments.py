"""Parsing the arguments of a macro's call."""

import ast
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from headrace.core.errors import ProjectError, counted, did_you_mean
from headrace.core.sql_text import masked, split_list
from headrace.pipeline.placeholders import with_names, with_values
from headrace.project.declarations.macros import MacroParameter, SqlMacro
from headrace.project.settings.config import Rendering
from headrace.workers.child.protocol import PAIRS, REFERENCE, Request

_LITERAL = re.compile(
    r"[\s(]*(-?[\d.]+|true|false|null|(\w+\s+)?'+(\s+\w+)?|\$\w+)[\s)]*", re.IGNORECASE
)
_SIMPLE = re.compile(r"""[\w.]+|'+|[\w."]*"+""")
_KINDS = {"__ref": "model", "__source": "source", "__seed": "seed"}


class SqlArguments(NamedTuple):
    #: The SQL for each parameter.
    values: dict[str, str]
    #: For each relation, the caller's columns for each slot that the call maps.
    slots: dict[str, dict[str, list[str]]]
    #: What `__cte` names the macro's last CTE.
    cte: str | None


def sql_arguments(
    macro: SqlMacro, given: list[str], default: Callable[[str], str], rendering: Rendering
) -> SqlArguments:
    """`default` expands the default of a parameter."""
    names = [parameter.name for parameter in macro.parameters]
    written: dict[str, str] = {}
    for index, argument in enumerate(given):
        named = re.fullmatch(r"(\w+(?:\.\w+)?)\s*:=\s*(.*)", argument, re.DOTALL)
        if not named and index >= len(names):
            raise ProjectError(
                f"Macro {macro.name} takes {counted(len(names), 'argument')}, not {len(given)}."
            )
        name, text = (named[1], named[2]) if named else (names[index], argument)
        if name != "__cte" and name.partition(".")[0] not in names:
            raise ProjectError(no_such_parameter(macro, name))
        if name in written:
            raise ProjectError(f'Macro {macro.name} is given "{name}" twice.')
        written[name] = text
    if (cte := written.get("__cte")) and not (macro.form == "with" and cte.isidentifier()):
        raise ProjectError("__cte takes a plain name, and only in the call of a macro of CTEs.")
    values = {
        p.name: _argument(macro, p, written.get(p.name) or default(p.default or ""), rendering)
        for p in macro.parameters
    }
    return SqlArguments(values, {p.name: _slots(macro, p, written) for p in macro.parameters}, cte)


def _slots(
    macro: SqlMacro, relation: MacroParameter, written: dict[str, str]
) -> dict[str, list[str]]:
    prefix = f"{relation.name}."
    given = {key[len(prefix) :]: text for key, text in written.items() if key.startswith(prefix)}
    slots = {}
    for slot in dict.fromkeys([*given, *(name for name, many in relation.slots.items() if many)]):
        if slot not in relation.slots:
            hint = did_you_mean(slot, relation.slots)
            raise ProjectError(f'Macro {macro.name} has no slot "{prefix}{slot}".{hint}')
        text, is_group = given.get(slot, ""), relation.slots[slot]
        slots[slot] = columns = split_list(text[1:-1]) if text.startswith("(") else [text]
        are_names = columns and all(re.fullmatch(r'\w+|"+', masked(each)) for each in columns)
        if not are_names or is_group != text.startswith("("):
            example = "(a, b)" if is_group else "a"
            raise ProjectError(f"Macro {macro.name} needs columns: {prefix}{slot} := {example}.")
    return slots


def no_such_parameter(macro: SqlMacro, name: str) -> str:
    hint = did_you_mean(name, (parameter.name for parameter in macro.parameters))
    return f'Macro {macro.name} has no parameter "{name}".{hint}'


def _argument(macro: SqlMacro, parameter: MacroParameter, text: str, rendering: Rendering) -> str:
    if not text:
        raise ProjectError(f'Macro {macro.name} needs "{parameter.name}".')
    code, shown = with_values(masked(text)), with_names(text)
    if parameter.kind == "constant" and not _LITERAL.fullmatch(masked(code)):
        raise ProjectError(
            f'"{parameter.name}" of macro {macro.name} is CONST. Pass a literal, not {shown}.'
        )
    if parameter.kind == "list":
        function = "list_value" if rendering == "array" else ""
        return f"{function}({text[1:-1]})" if text[0] in "[{" else text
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
