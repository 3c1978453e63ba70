"""Iceberg's partition transforms, as SQL."""

import struct
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from headrace.core.errors import DataError, listed
from headrace.core.names import fold, quote
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.errors import QueryError
from headrace.engine.filters import check_predicate
from headrace.engine.rows import no_rows, subquery
from headrace.pipeline.schema import Column, Columns, Partition, by_name, no_such_column

_TIMESTAMPS = {"TIMESTAMP", "TIMESTAMP_NS", *types.INSTANTS}
_TRUNCATABLE = {"INTEGER", "BIGINT", "DECIMAL", "VARCHAR", "BLOB"}
#: The stored types that each transform takes. Identity takes any that is not nested.
_APPLIES_TO = {
    **dict.fromkeys(("year", "month", "day"), _TIMESTAMPS | {"DATE"}),
    "hour": _TIMESTAMPS,
    "truncate": _TRUNCATABLE,
    "bucket": _TRUNCATABLE | _TIMESTAMPS | {"DATE", "TIME", "UUID"},
}
_BUCKET_HASH = "headrace_bucket_hash"


def partition_values(subject: object, columns: Columns, spec: Sequence[Partition]) -> list[str]:
    """The SQL expression of each partition transform, over rows in their stored types."""
    found = by_name(columns)
    values = []
    for partition in spec:
        if not (column := found.get(fold(partition.column))):
            raise DataError(f"partitioned_by: {no_such_column(subject, partition.column, columns)}")
        values.append(_transformed(partition, column))
    return values


def check_overwrite_filter(
    connection: Connection, columns: Columns, spec: Sequence[Partition], predicate: str
) -> None:
    """Raise unless the predicate is a condition on partition columns alone."""
    check_predicate(connection, subquery(no_rows(columns)), predicate)
    used = {fold(partition.column) for partition in spec}
    allowed = tuple(column for column in columns if fold(column.name) in used)
    try:
        check_predicate(connection, subquery(no_rows(allowed)), predicate)
    except QueryError:
        raise DataError(
            "overwrite_filter may use only the columns in partitioned_by: "
            f"{listed(column.name for column in allowed)}."
        ) from None


def _transformed(partition: Partition, column: Column) -> str:
    of, value = types.parse(types.stored(column)), quote(column.name)
    transform, size = partition.transform, partition.size
    if of.children or of.kind not in _APPLIES_TO.get(transform, {of.kind}):
        raise DataError(
            f'Cannot partition by {partition}: "{column.name}" is {column.type}. '
            "Choose another column or transform."
        )
    if transform == "identity":
        return value
    if transform == "truncate":
        return _truncated(value, of, size or 1)
    if transform == "bucket":
        return f"({_BUCKET_HASH}({_hashed(value, of)}) & 2147483647) % {size}"
    moment = f"make_timestamp({_microseconds(value, of)})"  # Iceberg counts in UTC.
    return {
        "year": f"year({moment}) - 1970",
        "month": f"(year({moment}) - 1970) * 12 + month({moment}) - 1",
        "day": f"{moment}::DATE - DATE '1970-01-01'",
        "hour": f"({moment}::DATE - DATE '1970-01-01') * 24 + hour({moment})",
    }[transform]


def _microseconds(value: str, of: types.Type) -> str:
    if not of.kind.endswith("_NS"):
        return f"epoch_us({value})"
    nanoseconds = f"epoch_ns({value})"
    return f"({nanoseconds} - ({nanoseconds} % 1000 + 1000) % 1000) // 1000"


def _truncated(value: str, of: types.Type, width: int) -> str:
    if of.kind in ("VARCHAR", "BLOB"):
        return f"array_slice({value}, 1, {width})"
    step = f"{Decimal(width).scaleb(-of.scale):f}"
    return f"{value} - ({value} % {step} + {step}) % {step}"


def _hashed(value: str, of: types.Type) -> str:
    """SQL that spells the value for `_bucket_hash`: x and hex, l and a long, or d and digits."""
    if of.kind in ("VARCHAR", "BLOB"):
        return f"'x' || hex({value})"
    if of.kind == "UUID":
        return f"'x' || replace({value}::VARCHAR, '-', '')"
    if of.kind == "DECIMAL":
        return f"'d' || replace({value}::VARCHAR, '.', '')"
    if of.kind == "DATE":
        return f"'l' || ({value} - DATE '1970-01-01')"
    return f"'l' || ({value if of.kind in _TRUNCATABLE else _microseconds(value, of)})"


def _bucket_hash(tagged: str) -> int:
    """Murmur3 of a value's bytes, as appendix B of Iceberg's specification lays them out."""
    import mmh3

    kind, text = tagged[0], tagged[1:]
    if kind == "x":
        return mmh3.hash(bytes.fromhex(text))
    number = int(text)
    if kind == "l":
        return mmh3.hash(struct.pack("<q", number))
    return mmh3.hash(signed_bytes(number))


def signed_bytes(number: int) -> bytes:
    """A decimal's digits as Iceberg lays them out: the shortest big-endian two's complement."""
    length = (number if number >= 0 else ~number).bit_length() // 8 + 1
    return number.to_bytes(length, "big", signed=True)


def _bucket_hashes(values: Any) -> Any:
    """`_bucket_hash` over an Arrow array, hashing each distinct value once."""
    import pyarrow as pa

    encoded = values.combine_chunks().dictionary_encode()
    hashes = map(_bucket_hash, encoded.dictionary.to_pylist())
    return pa.array(hashes, pa.int32()).take(encoded.indices)


def register_functions(connection: Connection, spec: Sequence[Partition]) -> None:
    """Define the SQL functions that these partition transforms call."""
    if any(partition.transform == "bucket" for partition in spec):
        connection.define_function(_BUCKET_HASH, _bucket_hashes, ["VARCHAR"], "INTEGER")
