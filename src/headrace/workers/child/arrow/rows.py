"""Python's values as columns. PyArrow would guess a type and round those that do not fit."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import pyarrow as pa

#: pandas' own marks for a missing value.
_MISSING = ("NaTType", "NAType")


def table_of(rows: Sequence[Mapping[str, object]], declared: list[str]) -> pa.Table:
    """Raises ValueError for a column that cannot be kept exactly."""
    names = {name: None for row in rows for name in row} or declared
    arrays = [column_of(name, [row.get(name) for row in rows]) for name in names]
    return pa.Table.from_arrays(arrays, list(map(str, names)))


def column_of(name: str, values: Any) -> pa.Array:
    try:
        return array_of(values)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f'The values of "{name}" do not make one column: {error}') from None


def array_of(values: Any) -> pa.Array:
    """Of a list, or a series of NumPy, pandas or Polars. In pandas, NaN is a missing value."""
    is_pandas = hasattr(values, "isna")
    if is_pandas and values.dtype == "category" and values.dtype.categories.dtype == object:
        values = values.astype(object)
    if not isinstance(values, list | tuple) and str(getattr(values, "dtype", "")) != "object":
        return pa.array(values)
    if not is_pandas and any(kind.__name__ in _MISSING for kind in set(map(type, values))):
        values = [None if type(value).__name__ in _MISSING else value for value in values]
    array = pa.array(values, from_pandas=is_pandas)
    # Text and whole numbers are never the result of a guess, and are most of the values.
    if array.type in (pa.string(), pa.int64(), pa.bool_(), pa.null()):
        return array
    kinds: dict[str, str] = {}
    has_nanoseconds = False
    for path, value in _leaves("", list(values)):
        if is_pandas and (type(value).__name__ in _MISSING or value != value):
            continue
        if (kind := _kind(value)) != kinds.setdefault(path, kind):
            raise ValueError(f"it mixes {kinds[path]} with {kind}")
        if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
            if path != "[]" or not isinstance(value, datetime):
                raise ValueError("nanoseconds cannot be kept here")
            has_nanoseconds = True
    if has_nanoseconds:
        return pa.array(values, pa.timestamp("ns", array.type.tz), from_pandas=is_pandas)
    return array


def _leaves(path: str, value: Any) -> Iterator[tuple[str, object]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(f"{path}.{key}", item)
    elif isinstance(value, list | tuple | set) or bool(getattr(value, "ndim", False)):
        for item in value:
            yield from _leaves(f"{path}[]", item)
    elif value is not None:
        yield path, value


def _kind(value: object) -> str:
    if isinstance(value, time) and value.tzinfo:
        raise ValueError("a time of day cannot keep its zone")
    if isinstance(value, datetime):
        return "times with a zone" if value.tzinfo else "times with no zone"
    if isinstance(value, date):
        return "dates"
    if isinstance(value, timedelta):
        return "durations"
    if isinstance(value, time):
        return "times of day"
    if isinstance(value, bool):
        return "booleans"
    return "text" if isinstance(value, str) else "other values"
