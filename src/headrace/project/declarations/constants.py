"""Constants: named values, checked as they are read and written into SQL as literals."""

import json
import math
from decimal import Decimal, InvalidOperation
from typing import Any, Literal

from msgspec import Struct

from headrace.core.errors import ProjectError
from headrace.core.names import literal
from headrace.project.settings.config import Rendering
from headrace.project.settings.variables import spelling
from headrace.project.syntax.blocks import Braced
from headrace.project.syntax.options import Reader

_KINDS = {
    bool: "boolean",
    int: "integer",
    Decimal: "decimal",
    float: "float",
    str: "string",
    Braced: "set",
    list: "list",
    dict: "object",
    type(None): "null",
}
_Kind = Literal["string", "integer", "boolean", "float", "decimal", "list", "set", "object", "null"]
_MOST_DIGITS = 38


class Constant(Struct, frozen=True):
    #: A scalar, a Decimal, a list, a `Braced` set in its fixed order, or a dict.
    value: Any
    sql: str

    @property
    def python(self) -> str:
        """As an argument of a Python macro."""
        return f"{self.value:f}" if isinstance(self.value, Decimal) else repr(self.value)


def tagged(value: Any) -> tuple[str, Any]:
    """A constant's value with the kind of each part, which JSON alone would lose."""
    if isinstance(value, dict):
        return "object", {key: tagged(item) for key, item in value.items()}
    if isinstance(value, list):
        return _kind(value), [tagged(item) for item in value]
    return _kind(value), str(value) if isinstance(value, Decimal) else value


def read_constant(options: Reader, rendering: Rendering) -> Constant:
    """From `value`, `type` and `render_as`. `rendering` is the project's choice for lists."""
    if "value" not in options.options:
        raise ProjectError('A constant needs "value".')
    value, kind = options.raw("value"), options.take("type", _Kind)
    value = _decimal(value) if kind == "decimal" else _checked(value)
    if kind and _kind(value) != kind:
        raise ProjectError(f"This constant is of type {_kind(value)}, not {kind}.")
    if (own := options.take("render_as", Rendering)) and not isinstance(value, list):
        raise ProjectError('Only a list or a set has "render_as".')
    options.finish()
    if kind == "decimal" and "e" in str(spelling(options.raw("value"))).lower():
        return Constant(value, _signed(str(value)))  # As in SQL, an exponent makes it a DOUBLE.
    return Constant(value, _sql(value, own or rendering))


def _kind(value: object) -> str:
    return next(name for kind, name in _KINDS.items() if isinstance(value, kind))


def _decimal(value: object) -> Decimal:
    try:
        number = Decimal(spelling(value) or "")
    except InvalidOperation:
        number = Decimal("NaN")
    _, digits, exponent = number.as_tuple()
    if isinstance(exponent, str) or max(len(digits) + max(exponent, 0), -exponent) > _MOST_DIGITS:
        raise ProjectError(f"{value!r} is not a decimal of at most {_MOST_DIGITS} digits.")
    return number


def _checked(value: Any) -> Any:
    """The value in plain types, with the items of sets and the keys of objects sorted."""
    if isinstance(value, dict):
        return {key: _checked(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return _collection([_checked(item) for item in value], isinstance(value, Braced))
    if isinstance(value, tuple):
        raise ProjectError("constant(...) stands only for the whole value of a constant.")
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise ProjectError(f"{value} does not fit 64 bits. Quote it, and add `type decimal`.")
    if isinstance(value, float) and not math.isfinite(value):
        raise ProjectError("This number is too large.")
    return float(value) if isinstance(value, float) else value


def _collection(items: list[Any], is_set: bool) -> list[Any]:
    kinds = sorted({_kind(item) for item in items} - {"null"})
    if not kinds:
        raise ProjectError("A list or a set needs a value other than null.")
    if (
        kinds[1:]
        and kinds != ["float", "integer"]
        and not (is_set and kinds == ["boolean", "integer"])
    ):
        raise ProjectError(f"A list or a set has one type, but this has {' and '.join(kinds)}.")
    if not is_set:
        return items
    keyed = {(_kind(item), json.dumps(item, ensure_ascii=False)): item for item in items}
    if len(keyed) < len(items):
        raise ProjectError("This set has a value twice. Keep one.")
    return Braced(keyed[key] for key in sorted(keyed))


def _sql(value: Any, rendering: Rendering) -> str:
    if isinstance(value, dict):
        return f"json({literal(json.dumps(value, separators=(',', ':')))})"
    if isinstance(value, list):
        items = ", ".join(_sql(item, "array") for item in value)
        return f"list_value({items})" if rendering == "array" else f"({items})"
    if isinstance(value, float | Decimal):  # As DuckDB reads 0.75 when it is written in SQL.
        return _signed(f"{value:f}" if isinstance(value, Decimal) else repr(value))
    return "NULL" if value is None else literal(value)


def _signed(number: str) -> str:
    return f"({number})" if number.startswith("-") else number
