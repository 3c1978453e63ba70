"""What a manifest says of one data file. A bound that might be wrong is left out."""

from collections.abc import Mapping
from typing import Any

from headrace.engine import types
from headrace.export.iceberg.values import Value, as_bound, is_nan, parsed, single
from headrace.lake.format.objects import DataFile

#: Characters or bytes. This is well short of where DuckDB cuts its own bounds.
_BOUND_LENGTH = 48
_LAST_ASCII = 127


def metrics(
    file: DataFile, columns: Mapping[int, types.Type], layout: str
) -> dict[str, list[dict[str, Any]]]:
    """Counts and bounds by field id, in the pairs that stand for a map in Avro."""
    is_older = file.layout != layout
    values, nulls, nans = [], [], []
    lowers: list[dict[str, Any]] = []
    uppers: list[dict[str, Any]] = []
    for key, of in columns.items():
        if not (statistics := file.statistics.get(str(key))):
            continue
        values.append({"key": key, "value": file.rows})
        nulls.append({"key": key, "value": statistics.nulls})
        if of.kind in ("FLOAT", "DOUBLE"):
            nans.append({"key": key, "value": statistics.nans})
        if (lower := _bound(statistics.lower, of, False, is_older)) is not None:
            lowers.append({"key": key, "value": as_bound(lower, of, False)})
        if (upper := _bound(statistics.upper, of, True, is_older)) is not None:
            uppers.append({"key": key, "value": as_bound(upper, of, True)})
    return {
        "value_counts": values,
        "null_value_counts": nulls,
        "nan_value_counts": nans,
        "lower_bounds": lowers,
        "upper_bounds": uppers,
    }


def _bound(text: str | None, of: types.Type, is_upper: bool, is_older: bool) -> Value | None:
    # Iceberg's Java library orders UUIDs as signed numbers, and the others as bytes.
    if text is None or of.kind == "UUID":
        return None
    try:
        value = parsed(text, of)
    except ValueError:
        return None
    if isinstance(value, str | bytes) and len(value) > _BOUND_LENGTH:
        return _above(value[:_BOUND_LENGTH]) if is_upper else value[:_BOUND_LENGTH]
    if of.kind == "DOUBLE" and is_older:
        # The column may have been FLOAT in this file, and a FLOAT's 0.1 is not a DOUBLE's.
        value = (max if is_upper else min)(float(value), single(text))
    return None if is_nan(value) else value


def _above(prefix: str | bytes) -> str | bytes | None:
    """A value greater than all that start with the prefix. Raising only ASCII keeps text valid."""
    data = prefix.encode() if isinstance(prefix, str) else prefix
    for end in reversed(range(len(data))):
        if data[end] < _LAST_ASCII:
            return data[:end] + bytes([data[end] + 1])
    return None
