"""Where a JSON column gets its type: the simplest that keeps every one of its values exactly."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from headrace.core.names import fold, quote
from headrace.engine import types
from headrace.engine.types import INTEGERS

_KINDS = {
    **dict.fromkeys((int, float, Decimal), "numbers"),
    bool: "booleans",
    str: "text",
    list: "arrays",
    dict: "objects",
}
#: Objects with more keys than this are maps and not records, so they stay JSON.
_MAX_FIELDS = 256
_MAX_DEPTH = 16
_DIGITS = 38
_SCALE = 18
_ENCODER = msgspec.json.Encoder(decimal_format="number")


class JsonType(NamedTuple):
    """A type in SQL and in Arrow, with the function that converts a parsed value for Arrow."""

    sql: str
    arrow: pa.DataType
    convert: Callable[[Any], Any] | None = None
    #: Whether Arrow's own parser, given the type, takes only such values and gives the same.
    is_plain: bool = False

    def of(self, value: Any) -> Any:
        return self.convert(value) if self.convert and value is not None else value


def is_name(key: str) -> bool:
    """Whether SQL can spell a key."""
    return bool(re.fullmatch(r"[^\0\ud800-\udfff]+", key))


def _as_json(value: Any) -> str:
    try:
        return _ENCODER.encode(value).decode()
    except ValueError:  # It refuses NaN and Infinity, which DuckDB's JSON takes.
        return _ENCODER.encode(_spelled_out(value)).decode()


def _spelled_out(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _spelled_out(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_spelled_out, value))
    return msgspec.Raw(str(value)) if isinstance(value, Decimal) else value


JSON = JsonType("JSON", pa.string(), _as_json)
TEXT = JsonType("VARCHAR", pa.string(), lambda v: v if isinstance(v, str) else _as_json(v))


def no_values(sql: str) -> JsonType:
    """The type for values that are all null."""
    return JsonType(sql, pa.null(), is_plain=True)


class ValueProfile:
    """The kinds and range of the values seen so far in a column, a field or an array's elements."""

    def __init__(self, depth: int = 0) -> None:
        #: The first file that held each kind of value.
        self.kinds: dict[str, str] = {}
        self.is_mixed_in_a_file = False
        self._last_files: dict[str, str] = {}
        self._depth = depth
        self._children: dict[str, ValueProfile] = {}
        self._is_opaque = depth >= _MAX_DEPTH
        self._low = self._high = 0
        self._has_fractions = False
        self._fits_double = self._fits_decimal = self._is_whole = True

    def add(self, values: Sequence[Any], file: str) -> None:
        found = set(map(type, values))
        for kind in filter(found.__contains__, _KINDS):
            self.kinds.setdefault(_KINDS[kind], file)
            self._last_files[_KINDS[kind]] = file
            if len(self.kinds) == 1 and kind not in (str, bool):
                self._note(
                    [v for v in values if type(v) is kind] if found != {kind} else values, file
                )
        self.is_mixed_in_a_file |= list(self._last_files.values()).count(file) > 1

    def _note(self, values: Sequence[Any], file: str) -> None:
        kind = type(values[0])
        if kind is int:
            self._low, self._high = min(self._low, min(values)), max(self._high, max(values))
        elif kind in (float, Decimal):
            self._has_fractions = True
            self._is_whole = (
                self._is_whole
                and kind is float
                and all(v.is_integer() and abs(v) <= 2**53 for v in values)
            )
            self._fits_double &= kind is float or not any(v.is_finite() for v in values)
            odd = values if kind is Decimal else (v for v in values if not 0.01 <= abs(v) < 1e19)
            self._fits_decimal = self._fits_decimal and all(map(_is_decimal, odd))
        elif self._is_opaque:
            return
        elif kind is list:
            self._child("").add(list(chain.from_iterable(values)), file)
        else:
            keys = dict.fromkeys(chain(self._children, chain.from_iterable(values)))
            is_odd = len(set(map(fold, keys))) < len(keys) or not all(map(is_name, keys))
            self._is_opaque = is_odd or len(keys) > _MAX_FIELDS
            for key in () if self._is_opaque else keys:
                self._child(key).add([value.get(key) for value in values], file)

    def _child(self, key: str) -> "ValueProfile":
        if key not in self._children:
            self._children[key] = ValueProfile(self._depth + 1)
        return self._children[key]

    def best_type(self, known: types.Type | None) -> JsonType:
        """The type for these values. The table's own type, `known`, is preferred where they fit."""
        if not self.kinds:
            return no_values(known.sql if known else JSON.sql)
        if len(self.kinds) != 1 or (known and known.kind == "JSON"):
            return JSON
        [kind] = self.kinds
        if kind == "numbers":
            return self._number(known)
        if kind == "text":
            return JsonType("VARCHAR", pa.string(), is_plain=True)
        if kind == "booleans":
            return JsonType("BOOLEAN", pa.bool_(), is_plain=True)
        if self._is_opaque:
            return JSON
        inner = dict(known.children) if known else {}
        if kind == "objects":
            return self._struct(inner if known and known.kind == "STRUCT" else {})
        element = self._children[""].best_type(inner.get("element"))
        convert = element.convert and (lambda values: list(map(element.of, values)))
        return JsonType(f"{element.sql}[]", pa.list_(element.arrow), convert, element.is_plain)

    def _number(self, known: types.Type | None) -> JsonType:
        largest, wanted = max(-self._low, self._high), known.kind if known else None
        if self._has_fractions and self._is_whole and wanted in INTEGERS and largest < 2**63:
            return JsonType("BIGINT", pa.int64(), int)
        if not self._has_fractions and (wanted not in ("FLOAT", "DOUBLE") or largest > 2**53):
            if self._low >= -(2**63) and self._high < 2**63:
                return JsonType("BIGINT", pa.int64(), is_plain=True)
            return JsonType("HUGEINT", pa.decimal128(_DIGITS)) if largest < 10**_DIGITS else JSON
        if (
            self._fits_double
            and largest <= 2**53
            and not (wanted == "DECIMAL" and self._fits_decimal)
        ):
            return JsonType("DOUBLE", pa.float64(), float, is_plain=True)
        if self._fits_decimal and largest < 10 ** (_DIGITS - _SCALE):
            exact = pa.decimal128(_DIGITS, _SCALE)
            return JsonType(f"DECIMAL({_DIGITS},{_SCALE})", exact, lambda v: Decimal(str(v)))
        return JSON

    def _struct(self, known: dict[str, types.Type]) -> JsonType:
        own = {fold(key): key for key in self._children}
        fields = {}
        for name, kind in known.items():
            key = own.get(fold(name), name)
            fields[key] = self._children.get(key, ValueProfile()).best_type(kind)
        fields |= {
            k: profile.best_type(None) for k, profile in self._children.items() if k not in fields
        }
        if not fields:
            return JSON
        sql = ", ".join(f"{quote(key)} {field.sql}" for key, field in fields.items())
        return JsonType(
            f"STRUCT({sql})",
            pa.struct([(key, field.arrow) for key, field in fields.items()]),
            lambda value: {key: fields[key].of(inner) for key, inner in value.items()},
            all(field.is_plain for field in fields.values()),
        )


def _is_decimal(value: float | Decimal) -> bool:
    exact = Decimal(str(value))
    places = exact.as_tuple().exponent
    return isinstance(places, int) and places >= -_SCALE and exact.adjusted() < _DIGITS - _SCALE
