"""Templates that only call `ref`, `source` and `config` with literals, which need no Jinja.

Most models are such, and compiling a template costs far more than reading these calls.
"""

import ast
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from headrace.project.formats.dbt.jinja.templates import is_template

_CALL = re.compile(r"\{\{\s*((?:ref|source|config)\s*\([^\\]*?\))\s*\}\}")
_CONSTANTS = {"true": True, "false": False, "none": None}


class LiteralCall(NamedTuple):
    function: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    #: How many line breaks it spans.
    breaks: int

    def value(self, names: Mapping[str, Any]) -> Any:
        return names[self.function](*self.args, **self.kwargs)

    def text(self, value: Any) -> str:
        """Line breaks are kept, so that the SQL's lines are the file's."""
        return str(value) + "\n" * self.breaks


def split_literal_calls(text: str) -> list[str | LiteralCall] | None:
    """The text and the calls in their order, or None if there is any other Jinja."""
    pieces: list[str | LiteralCall] = []
    position = 0
    for match in _CALL.finditer(text):
        before = text[position : match.start()]
        call = _literal_call(match[1], match[0].count("\n"))
        if call is None or is_template(before) or before.endswith("{"):
            return None
        pieces += before, call
        position = match.end()
    return None if is_template(text[position:]) else [*pieces, text[position:]]


@lru_cache(maxsize=2**14)
def _literal_call(text: str, breaks: int) -> LiteralCall | None:
    try:
        match ast.parse(text, mode="eval").body:
            case ast.Call(ast.Name(name), args, keywords) if all(k.arg for k in keywords):
                kwargs = {str(each.arg): _value(each.value) for each in keywords}
                return LiteralCall(name, tuple(map(_value, args)), kwargs, breaks)
    except (SyntaxError, ValueError, TypeError, RecursionError):
        pass
    return None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.List(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
    raise ValueError
