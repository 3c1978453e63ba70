"""Each of DuckDB's types as one of PostgreSQL's, in text and in binary."""

import struct
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

from psycopg.postgres import types as known

from headrace.engine import types

#: PostgreSQL counts from the year 2000, and DuckDB from 1970.
_EPOCH_MICROSECONDS = 10_957 * 86_400 * 10**6
_AS_TEXT = "{0}::VARCHAR"


class PgType(NamedTuple):
    """`text` and `binary` are SQL with `{0}` for the value. `pack` finishes what `binary` gives."""

    name: str
    size: int = -1
    text: str = _AS_TEXT
    binary: str = _AS_TEXT
    pack: Callable[[Any], bytes] = str.encode
    #: The precision and scale of a numeric, as PostgreSQL encodes them.
    modifier: int = -1
    is_array: bool = False

    @property
    def oid(self) -> int:
        return known[self.name].array_oid if self.is_array else known[self.name].oid


def _fixed(name: str, layout: str, binary: str = "{0}", text: str = _AS_TEXT) -> PgType:
    packer = struct.Struct(f"!{layout}")
    pack = packer.pack if len(layout) == 1 else lambda parts: packer.pack(*parts)
    return PgType(name, packer.size, text, binary, pack)


def _float(name: str, layout: str) -> PgType:
    text = "if(isnan({0}), 'NaN', replace({0}::VARCHAR, 'inf', 'Infinity'))"
    return _fixed(name, layout, text=text)


def _moment(name: str, layout: str, finite: str) -> PgType:
    most = 2 ** (8 * struct.calcsize(layout) - 1) - 1
    binary = (
        f"CASE {{0}} WHEN 'infinity' THEN {most} WHEN '-infinity' THEN {-most} - 1 "
        f"ELSE {finite} END"
    )
    return _fixed(name, layout, binary, r"regexp_replace({0}::VARCHAR, ' \(BC\)(.*)', '\1 BC')")


def _whole_microseconds(kind: PgType) -> PgType:
    """For a type with nanoseconds. Text has room for them, but the binary format has none."""
    refusal = "error('The binary format has no nanoseconds. Cast the column, or ask for text.')"
    has_nanoseconds = r"regexp_matches({0}::VARCHAR, '\.\d{{7}}')"
    return kind._replace(
        binary=f"CASE WHEN {has_nanoseconds} THEN {refusal} ELSE {kind.binary} END"
    )


def _numeric(text: str) -> bytes:
    """Digits in base 10,000, after their count, the first one's power, the sign and the scale."""
    whole, _, fraction = text.lstrip("-").partition(".")
    before, after = -(-len(whole) // 4), -(-len(fraction) // 4)
    padded = whole.zfill(4 * before) + fraction.ljust(4 * after, "0")
    digits = [int(padded[start : start + 4]) for start in range(0, len(padded), 4)]
    sign = 0x4000 if text.startswith("-") else 0
    return struct.pack(
        f"!hhHH{len(digits)}H", len(digits), before - 1, sign, len(fraction), *digits
    )


def _bits(text: str) -> bytes:
    size = -(-len(text) // 8)
    return len(text).to_bytes(4) + int(text.ljust(8 * size, "0"), 2).to_bytes(size)


def _array(element: PgType, values: list[Any]) -> bytes:
    bounds = struct.pack("!ii", len(values), 1) if values else b""
    parts = [struct.pack("!iii", bool(values), None in values, element.oid), bounds]
    for value in values:
        data = b"" if value is None else element.pack(value)
        parts += [struct.pack("!i", -1 if value is None else len(data)), data]
    return b"".join(parts)


def _parts(*parts: str) -> str:
    return f"if({{0}} IS NULL, NULL, [{', '.join(parts)}])"


TEXT = PgType("text")
_JSON = PgType("json", text="to_json({0})::VARCHAR", binary="to_json({0})::VARCHAR")
_NUMERIC = PgType("numeric", pack=_numeric)
_CLOCK = "hour({0}) * 3600000000 + minute({0}) * 60000000 + microsecond({0})"
_TIME = _fixed("time", "q", _CLOCK)
_TIMESTAMP = _moment("timestamp", "q", f"epoch_us({{0}}) - {_EPOCH_MICROSECONDS}")
_TIMESTAMPTZ = _TIMESTAMP._replace(name="timestamptz")
_SCALARS = {
    "BOOLEAN": _fixed("bool", "?", text="left({0}::VARCHAR, 1)"),
    **dict.fromkeys(("TINYINT", "UTINYINT", "SMALLINT"), _fixed("int2", "h")),
    **dict.fromkeys(("USMALLINT", "INTEGER"), _fixed("int4", "i")),
    **dict.fromkeys(("UINTEGER", "BIGINT"), _fixed("int8", "q")),
    **dict.fromkeys(("UBIGINT", "HUGEINT", "UHUGEINT", "BIGNUM"), _NUMERIC),
    "FLOAT": _float("float4", "f"),
    "DOUBLE": _float("float8", "d"),
    "BLOB": PgType("bytea", -1, r"'\x' || lower(hex({0}))", "{0}", bytes),
    "BIT": PgType("varbit", pack=_bits),
    "UUID": PgType("uuid", 16, pack=lambda text: bytes.fromhex(text.replace("-", ""))),
    "JSON": PgType("json"),
    "DATE": _moment("date", "i", "{0} - DATE '2000-01-01'"),
    "TIME": _TIME,
    "TIME_NS": _whole_microseconds(_TIME),
    types.TIMETZ: _fixed("timetz", "qi", _parts(_CLOCK, "-date_part('timezone', {0})")),
    **dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP"), _TIMESTAMP),
    "TIMESTAMP_NS": _whole_microseconds(_TIMESTAMP),
    types.TIMESTAMPTZ: _TIMESTAMPTZ,
    "TIMESTAMPTZ_NS": _whole_microseconds(_TIMESTAMPTZ),
    "INTERVAL": _fixed(
        "interval",
        "qii",
        _parts(_CLOCK, "day({0})", "year({0}) * 12 + month({0})"),
        "replace({0}::VARCHAR, 'month', 'mon')",
    ),
}


@lru_cache(maxsize=1024)
def pg_type(sql: str) -> PgType:
    """A list of plain values is an array, any other nested value is JSON, and the rest is text."""
    of = types.parse(sql)
    if of.kind == "DECIMAL":
        return _NUMERIC._replace(modifier=(of.precision << 16 | of.scale) + 4)
    if not of.children:
        return _SCALARS.get(of.kind, TEXT)
    if of.kind != "LIST" or of.children[0][1].children:
        return _JSON
    element = pg_type(of.children[0][1].sql)
    text, binary = (
        each.format("e").replace("{", "{{").replace("}", "}}")
        for each in (element.text, element.binary)
    )
    quoted = rf"""coalesce('"' || regexp_replace({text}, '["\\]', '\\\0', 'g') || '"', 'NULL')"""
    if element.name in ("bool", "int2", "int4", "int8", "float4", "float8", "numeric"):
        quoted = f"coalesce({text}, 'NULL')"
    return element._replace(
        size=-1,
        text=f"'{{{{' || array_to_string(list_transform({{0}}, lambda e: {quoted}), ',') || '}}}}'",
        binary=f"list_transform({{0}}, lambda e: {binary})",
        pack=partial(_array, element),
        is_array=True,
    )
