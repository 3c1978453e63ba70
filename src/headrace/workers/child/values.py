"""Tables into a function, and whatever it returns into an Arrow file."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from headrace.workers.child.protocol import TableArgument
from headrace.workers.child.rows import table_of

_BATCH_ROWS = 122_880
_MAX_DECIMAL_DIGITS = 38


class BadResult(Exception):
    """The function returned something that cannot be used."""


def read(argument: TableArgument) -> pa.Table:
    table = pa.ipc.open_file(pa.memory_map(argument["path"])).read_all()
    for name in argument["date64"]:
        index = table.schema.get_field_index(name)
        table = table.set_column(index, name, table[name].cast(pa.date64()))
    return table


def verdict(result: object) -> bool:
    if isinstance(result, pa.BooleanScalar) and result.is_valid:
        return bool(result.as_py())
    if isinstance(result, bool) or (
        _library(result) == "numpy" and "bool" in type(result).__name__
    ):
        return bool(result)
    raise BadResult(f"It returned {_described(result)}, not a boolean. Return True or False.")


def write(result: object, path: str, declared: list[str]) -> int:
    """Write a result as an IPC file, a batch at a time, and return its number of rows."""
    reader = _reader(result, declared)
    _check_names(reader.schema.names)
    schema = pa.schema((field.name, _portable(field.name, field.type)) for field in reader.schema)
    rows = 0
    with pa.ipc.new_file(path, schema) as file:
        for batch in reader:
            for start in range(0, batch.num_rows, _BATCH_ROWS):
                columns = batch.slice(start, _BATCH_ROWS).columns
                exact = [_exact(field, array) for field, array in zip(schema, columns, strict=True)]
                file.write_batch(pa.RecordBatch.from_arrays(exact, schema=schema))
            rows += batch.num_rows
    return rows


def _reader(result: Any, declared: list[str]) -> pa.RecordBatchReader:
    if _library(result) == "polars" and hasattr(result, "collect"):
        result = result.collect()
    try:
        if isinstance(result, list) and all(isinstance(row, Mapping) for row in result):
            result = table_of(result, declared)
        elif _library(result) == "pandas" and hasattr(result, "columns"):
            # An index holds data, as after groupby, unless it only numbers the rows.
            index = result.index
            numbers_rows = index.names == [None] and (index.dtype.kind in "iu" or index.empty)
            is_repeated = set(index.names) <= set(result.columns)
            frame = result if numbers_rows or is_repeated else result.reset_index()
            result = pa.Table.from_pandas(frame, preserve_index=False)
        elif not hasattr(result, "__arrow_c_stream__") or not hasattr(
            pa.RecordBatchReader, "from_stream"
        ):
            # Versions of Polars, DuckDB and PyArrow from before Arrow's own protocol.
            convert = getattr(result, "to_arrow", None) or getattr(result, "to_arrow_table", None)
            result = convert() if convert else result
        if isinstance(result, pa.RecordBatch):
            result = pa.Table.from_batches([result])
        if isinstance(result, pa.Table):
            return result.to_reader()
        if isinstance(result, pa.RecordBatchReader):
            return result
        if hasattr(result, "__arrow_c_stream__"):
            return pa.RecordBatchReader.from_stream(result)
        if hasattr(result, "__arrow_c_array__"):
            return pa.Table.from_batches([pa.record_batch(result)]).to_reader()
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        reason = "; ".join(map(str, error.args))
        raise BadResult(f"It returned {_described(result)} that is not a table: {reason}") from None
    raise BadResult(
        f"It returned {_described(result)}, not a table. Return a PyArrow table, a pandas or "
        "Polars frame, a DuckDB relation or a list of dicts."
    )


def _check_names(names: list[str]) -> None:
    if not names:
        raise BadResult("It returned no columns. Return an empty table that has its columns.")
    seen = set()
    for name in names:
        if not name:
            raise BadResult("It returned a column with no name. Give it one.")
        if (folded := name.encode().lower()) in seen:
            raise BadResult(f'It returned two columns named "{name}". Rename one of them.')
        seen.add(folded)


def _portable(column: str, of: pa.DataType, encoded: bool = False) -> pa.DataType:
    """A type that DuckDB reads without rounding, and that an IPC file holds across batches.

    With `encoded`, the step before it: Arrow cannot decode a dictionary of views directly.
    """
    kinds, inner = pa.types, partial(_portable, column, encoded=encoded)
    if kinds.is_dictionary(of):
        plain = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
        values = plain.get(str(of.value_type)) or inner(of.value_type)
        return pa.dictionary(of.index_type, values) if encoded else values
    if kinds.is_struct(of):
        _check_names([field.name for field in of])
        return pa.struct((field.name, inner(field.type)) for field in of)
    if kinds.is_map(of):
        return pa.map_(inner(of.key_type), inner(of.item_type))
    if kinds.is_list(of) or kinds.is_large_list(of) or kinds.is_fixed_size_list(of):
        element = inner(of.value_type)
        return of if element == of.value_type else pa.large_list(element)
    if kinds.is_decimal(of):
        digits = min(max(of.precision - min(of.scale, 0), of.scale), _MAX_DECIMAL_DIGITS)
        return pa.decimal128(digits, min(max(of.scale, 0), digits))
    if isinstance(of, pa.ExtensionType):
        raise BadResult(
            f'Column "{column}" has type {of.extension_name}. Convert it to a plain type.'
        )
    if kinds.is_duration(of):
        return pa.duration("us")
    return {pa.date64(): pa.date32(), pa.float16(): pa.float32()}.get(of, of)


def _exact(field: pa.Field, array: pa.Array) -> pa.Array:
    try:
        if "month_day_nano" in str(field.type) and any(
            nanos % 1000 for nanos in _nanoseconds(array)
        ):
            raise pa.ArrowInvalid("an interval holds microseconds at the finest")
        if array.type == field.type:
            return array
        return array.cast(_portable(field.name, array.type, encoded=True)).cast(field.type)
    except pa.ArrowException as error:
        raise BadResult(f'Column "{field.name}" cannot be kept exactly: {error}') from None


def _nanoseconds(array: pa.Array) -> Iterator[int]:
    if pa.types.is_interval(array.type):
        yield from (value.nanoseconds for value in array.to_pylist() if value)
    elif pa.types.is_nested(array.type):
        for child in array.flatten() if pa.types.is_struct(array.type) else [array.values]:
            yield from _nanoseconds(child)


def _library(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def _described(value: object) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"
