"""The functions that `${...}` may call: `coalesce`, `if`, `eq` and `ne`."""

import re
from collections.abc import Callable

from headrace.core.errors import ProjectError
from headrace.core.sql_text import closing, masked, split_list
from headrace.pipeline.placeholders import with_values
from headrace.project.syntax.documents import MAX_NESTING

_CALL = re.compile(r"(\w+)\s*\(")
_WORDS = {"true": "true", "false": "false", "null": ""}
_FALSE = ("", "0", "false")


def evaluated(expression: str, lookup: Callable[[str], str], is_set: Callable[[str], bool]) -> str:
    """Its text. Only `coalesce` passes over a variable that is not set."""

    def value(text: str, depth: int, may_be_unset: bool = False) -> str:
        code, call = masked(text), _CALL.match(text)
        if re.fullmatch(r"''+|\"\"+", code):
            return text[1:-1].replace(text[0] * 2, text[0])
        if not call or closing(code, call.end() - 1) != len(text) - 1:
            if text in _WORDS:
                return _WORDS[text]
            return "" if may_be_unset and not is_set(text) else lookup(text)
        if depth > MAX_NESTING:
            raise ProjectError(f"This nests over {MAX_NESTING} deep.")
        match call[1], split_list(text[call.end() : -1]):
            case "coalesce", [*others, last]:
                found = (value(each, depth + 1, may_be_unset=True) for each in others)
                return next(filter(with_values, found), "") or value(last, depth + 1, may_be_unset)
            case "if", [test, then, otherwise]:
                holds = with_values(value(test, depth + 1)).lower() not in _FALSE
                return value(then if holds else otherwise, depth + 1)
            case (("eq" | "ne") as function, [_, _] as sides):
                left, right = (with_values(value(each, depth + 1)) for each in sides)
                return str((left == right) == (function == "eq")).lower()
        raise ProjectError(
            f'"{text}" is none of coalesce(a, ...), if(test, a, b), eq(a, b) and ne(a, b).'
        )

    return value(expression, 0)
