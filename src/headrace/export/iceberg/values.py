"""Converting the catalog's text for a value into Iceberg's value, and that into bytes."""

import math
import re
import struct
from ctypes import c_float
from datetime import date
from decimal import Decimal
from typing import Any

from headrace.engine.types import TIMESTAMPTZ, Type
from headrace.write.partitions import signed_bytes

#: Dates and times are counts from 1970 or midnight, and a decimal is its digits with no point.
Value = bool | int | float | str | bytes

_PACKING = {
    "BOOLEAN": "<?",
    "FLOAT": "<f",
    "DOUBLE": "<d",
    **dict.fromkeys(("INTEGER", "DATE"), "<i"),
    **dict.fromkeys(("BIGINT", "TIME", "TIMESTAMP", TIMESTAMPTZ), "<q"),
    **dict.fromkeys(("TIMESTAMP_NS", "TIMESTAMPTZ_NS"), "<q"),
}
_MOMENT = re.compile(
    r"(?:(\d+)-(\d\d)-(\d\d)( \(BC\))? ?)?"
    r"(?:([01]\d|2[0-3]):(\d\d):(\d\d)(?:\.(\d+))?(?:([+-])(\d\d)(?::(\d\d))?(?::(\d\d))?)?)?"
)
_DECIMAL = re.compile(r"(-?\d*)(?:\.(\d+))?")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_DAYS_IN_400_YEARS = 146_097
_EPOCH = date(1970, 1, 1).toordinal()


def parsed(text: str, of: Type) -> Value:
    """Raises ValueError for what Iceberg's type lacks, such as an infinite date. A BLOB is hex."""
    match of.kind:
        case "VARCHAR":
            return text
        case "INTEGER" | "BIGINT":
            return int(text)
        case "DOUBLE":
            return float(text)
        case "FLOAT":
            return single(text)
        case "BOOLEAN":
            return _BOOLEANS[text]
        case "BLOB" | "UUID":
            return bytes.fromhex(text.replace("-", ""))
        case "DECIMAL":
            return _unscaled(text, of)
    return _moment(text, of)


def single(text: str) -> float:
    """The FLOAT nearest to a number."""
    number = float(text)
    # A double that lands halfway between two floats must round to the side that it came from.
    if math.isfinite(number) and struct.pack("<d", number).startswith(bytes(3)):
        exact, rounded = Decimal(text), Decimal(number)
        if exact != rounded:
            number = math.nextafter(number, math.inf if exact > rounded else -math.inf)
    return c_float(number).value


def serialized(value: Any, of: Type) -> bytes:
    """As appendix D of the specification lays out a single value."""
    if packing := _PACKING.get(of.kind):
        return struct.pack(packing, value)
    if of.kind == "DECIMAL":
        return signed_bytes(value)
    return value.encode() if isinstance(value, str) else bytes(value)


def as_bound(value: Value, of: Type, is_upper: bool) -> bytes:
    """Iceberg orders -0.0 before 0.0 and DuckDB does not, so a bound of zero takes in both."""
    if isinstance(value, float) and value == 0:
        value = 0.0 if is_upper else -0.0
    return serialized(value, of)


def is_nan(value: Value | None) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _unscaled(text: str, of: Type) -> int:
    found = _DECIMAL.fullmatch(text)
    if not found or len(found[2] or "") != of.scale:
        raise ValueError(text)
    number = int(text.replace(".", ""))
    if abs(number) >= 10**of.precision:
        raise ValueError(text)
    return number


def _moment(text: str, of: Type) -> int:
    if not (found := _MOMENT.fullmatch(text)):
        raise ValueError(text)
    year, month, day, bc, hours, minutes, seconds, fraction, sign, *offset = found.groups("")
    days = 0
    if year:  # Python's dates span only the years 1 to 9999, but the calendar repeats.
        cycles, rest = divmod((1 - int(year) if bc else int(year)) - 1, 400)
        days = date(rest + 1, int(month), int(day)).toordinal() - _EPOCH
        days += cycles * _DAYS_IN_400_YEARS
    if of.kind == "DATE":
        return days
    total = days * 86_400 + _seconds(hours, minutes, seconds)
    if sign:
        total += _seconds(*offset) * (1 if sign == "-" else -1)
    digits, per_second = (9, 10**9) if of.kind.endswith("_NS") else (6, 10**6)
    return total * per_second + int(fraction.ljust(digits, "0"))


def _seconds(hours: str, minutes: str, seconds: str) -> int:
    return int(hours or 0) * 3600 + int(minutes or 0) * 60 + int(seconds or 0)
