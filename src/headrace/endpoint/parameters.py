"""The values that a client binds to `$1`, `$2` and so on."""

import re
import struct

import psycopg
from psycopg.adapt import Transformer
from psycopg.postgres import types as known
from psycopg.pq import Format

from headrace.endpoint.errors import SqlError, State

TEXT_ARRAY = known["text"].array_oid

#: DuckDB's name for the types whose text it reads as PostgreSQL writes it. Text has no entry, so
#: that it takes the type of what it is compared with, as a quoted literal does.
_CASTS = {
    known[name].oid: kind
    for name, kind in {
        **{name: name for name in ("bool", "int2", "int4", "int8", "float4", "float8", "uuid")},
        **{name: name for name in ("date", "time", "timetz", "timestamp", "timestamptz")},
        "interval": "INTERVAL",
        "oid": "BIGINT",
        "json": "JSON",
        "jsonb": "JSON",
    }.items()
}
_LOADED = {known[name].oid for name in ("numeric", "bytea")}
_AS_TEXT = {0, *(known[name].oid for name in ("text", "varchar", "bpchar", "name", "json"))}
_ZONED_DATE = re.compile(r"\d{4}-\d\d-\d\d [-+][\d:]+")
_JSONB, _INTERVAL = known["jsonb"].oid, known["interval"].oid
_INFINITIES = {
    (known[name].oid, number.to_bytes(size, signed=True)): word
    for name, size in (("date", 4), ("timestamp", 8), ("timestamptz", 8))
    for number, word in (
        (2 ** (8 * size - 1) - 1, "infinity"),
        (-(2 ** (8 * size - 1)), "-infinity"),
    )
}


def typed(placeholder: str, oid: int) -> str:
    """SQL that gives a parameter the type that the client declared."""
    if kind := _CASTS.get(oid):
        return f"CAST({placeholder} AS {kind})"
    element = known.get(oid)
    if element and (kind := _CASTS.get(element.oid)):
        return f"CAST({placeholder} AS {kind}[])"
    return placeholder


def untyped_text(value: object, oid: int) -> object:
    """The value if it was sent as text, and so takes its type from the query. Otherwise None."""
    return value if oid in _AS_TEXT else None


def without_zone(value: object, oid: int) -> object:
    """JDBC sends a date with no type, and with a zone that PostgreSQL ignores."""
    is_date = not oid and isinstance(value, str) and _ZONED_DATE.fullmatch(value)
    return str(value).partition(" ")[0] if is_date else value


def decoded(data: bytes | None, oid: int, is_binary: bool) -> object:
    """A value that DuckDB can bind."""
    if data is None:
        return None
    kind = known.get(oid)
    try:
        if oid in _AS_TEXT or not (is_binary or oid in _LOADED or (kind and kind.array_oid == oid)):
            return data.decode()
        if oid == _JSONB:
            return data[1:].decode()
        if oid == _INTERVAL:  # Python's timedelta has no months.
            return "{} microseconds {} days {} months".format(*struct.unpack("!qii", data))
        loader = Transformer().get_loader(oid, Format(is_binary))
        value = _INFINITIES.get((oid, data)) or loader.load(data)
    except (psycopg.Error, ValueError, ArithmeticError, struct.error) as error:
        message = f"A parameter is not a valid {kind.name if kind else 'text'}: {error}"
        raise SqlError(State.BAD_VALUE, message) from error
    return str(value) if isinstance(value, float) else value  # DuckDB would bind NaN as NULL.
