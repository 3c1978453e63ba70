"""Rows in COPY's binary format, which the server reads in a third of the time that text takes.

A row is its number of fields, and each field is its length and its bytes, all big-endian.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.core.names import quote
from headrace.engine import types
from headrace.export.values import Conversion
from headrace.pipeline.schema import Column

_HEADER, _TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
#: The length of a NULL is -1.
_NULL = b"\xff" * 4
#: PostgreSQL counts time from 2000, and Arrow from 1970.
_DAYS_TO_2000 = 10_957
_NEGATIVE = 0x4000
#: For PostgreSQL's types, the DuckDB type that Arrow hands over in the same width.
_SOURCES = {
    "boolean": "TINYINT",
    "smallint": "SMALLINT",
    "integer": "INTEGER",
    "bigint": "BIGINT",
    "real": "FLOAT",
    "double precision": "DOUBLE",
    "date": "DATE",
    "time without time zone": "TIME",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": types.TIMESTAMPTZ,
    "bytea": "BLOB",
}


def in_binary(column: Column, as_text: Conversion) -> Conversion | None:
    """The conversion that gives `encoded` its Arrow array. None if only text will do."""
    name, of = quote(column.name), types.parse(column.type)
    if as_text.type in ("text", "json"):
        return as_text
    if of.kind in ("DECIMAL", "HUGEINT"):
        return as_text._replace(value=name)
    if of.kind == "UUID":
        return as_text._replace(value=f"unhex(replace({name}::VARCHAR, '-', ''))")
    source = "HUGEINT" if of.kind == "UBIGINT" else _SOURCES.get(as_text.type)
    return as_text._replace(value=f"{name}::{source}") if source else None


def encoded(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes | memoryview]:
    yield _HEADER
    for batch in batches:
        parts = [_bytes(np.full(len(batch), batch.num_columns, ">i2"))]
        for array in batch.columns:
            parts += _field(array)
        nothing = _bytes(np.empty((len(batch), 0), "u1"))
        options = {"null_handling": "replace", "null_replacement": _NULL}
        yield joined(pc.binary_join_element_wise(*parts, nothing, **options))
    yield _TRAILER


def joined(array: pa.Array) -> memoryview:
    """The values of an array of text or bytes, which Arrow keeps end to end."""
    _, offsets, content = array.buffers()
    return memoryview(content)[: memoryview(offsets).cast("i")[len(array)]]


def _field(array: pa.Array) -> list[pa.Array]:
    """The parts of a field, of which just one is null for a NULL."""
    validity, content, *rest = array.buffers()
    kind, count = array.type, len(array)
    if rest:  # Text or bytes.
        lengths = np.diff(np.frombuffer(content, "i4", count + 1)).astype(">i4")
        values = pa.Array.from_buffers(pa.binary(), count, [None, content, *rest])
        return [_bytes(lengths, validity), values]
    if pa.types.is_decimal(kind):
        words = np.frombuffer(content, "i8", 2 * count).reshape(count, 2)
        numbers = _numeric(np.where(_is_valid(array)[:, None], words, 0), kind.scale)
    else:
        numbers = np.frombuffer(content, f"i{kind.byte_width}", count)  # A float's bits too.
        if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
            numbers = _since_2000(numbers, 1 if pa.types.is_date(kind) else 86_400 * 10**6)
    big_endian = numbers.dtype.newbyteorder(">")
    fields = np.empty(count, [("length", ">i4"), ("value", big_endian, numbers.shape[1:])])
    fields["length"], fields["value"] = fields.itemsize - 4, numbers
    return [_bytes(fields, validity)]


def _since_2000(times: Any, units_a_day: int) -> Any:
    """Both sides spell infinity with the extremes, but DuckDB's least is one higher."""
    most = np.iinfo(times.dtype).max
    shifted = np.where(times == most, times, times - _DAYS_TO_2000 * units_a_day)
    return np.where(times == -most, times - 1, shifted)


def _numeric(words: Any, scale: int) -> Any:
    """From 128-bit integers: a count of digits, weight, sign, scale, and digits in base 10,000."""
    low, high = words.T
    if (high == low >> 63).all():
        rest = np.abs(low).view("u8")
    else:
        rest = np.abs(high.astype(object) * 2**64 + low.view("u8").astype(object))
    padding = -scale % 4  # Digits are counted from the decimal point.
    digits = [rest % 10 ** (4 - padding) * 10**padding]
    rest = rest // 10 ** (4 - padding)
    while rest.any():
        digits.insert(0, rest % 10_000)
        rest = rest // 10_000
    weight = len(digits) - (scale + padding) // 4 - 1
    numbers = np.empty((len(words), 4 + len(digits)), "i2")
    for n, part in enumerate((len(digits), weight, (high < 0) * _NEGATIVE, scale, *digits)):
        numbers[:, n] = part
    return numbers


def _is_valid(array: pa.Array) -> Any:
    bits = np.frombuffer(array.is_valid().buffers()[1], "u1")
    return np.unpackbits(bits, count=len(array), bitorder="little")


def _bytes(values: Any, validity: pa.Buffer | None = None) -> pa.Array:
    """The bytes of each item of a NumPy array."""
    offsets = np.arange(len(values) + 1, dtype="i4") * (values.nbytes // len(values))
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(values.tobytes())]
    return pa.Array.from_buffers(pa.binary(), len(values), buffers)
