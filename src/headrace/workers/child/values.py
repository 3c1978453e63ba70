"""Tables into a function, and whatever it returns into an Arrow file."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from headrace.workers.child.protocol import TableArgument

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
            result = _from_rows(result, declared)
        elif _library(result) == "pandas" and hasattr(result, "columns"):
            # A named index holds data, as after groupby. An unnamed one only numbers the rows.
            named = [name for name in result.index.names if name not in (None, *result.columns)]
            frame = result.reset_index(named) if named else result
            result = pa.Table.from_pandas(frame, preserve_index=False)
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


def _from_rows(rows: list[Mapping[str, object]], declared: list[str]) -> pa.Table:
    columns = {}
    for name in {name: None for row in rows for name in row} or declared:
        try:
            columns[name] = pa.array([row.get(name) for row in rows])
        except (pa.ArrowException, OverflowError) as error:
            raise BadResult(f'The values of "{name}" do not make one column: {error}') from None
    return pa.table(columns)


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


def _portable(column: str, of: pa.DataType) -> pa.DataType:
    """A type that DuckDB reads without rounding, and that an IPC file holds across batches."""
    kinds = pa.types
    if kinds.is_dictionary(of):
        return _portable(column, of.value_type)
    if kinds.is_struct(of):
        return pa.struct((field.name, _portable(column, field.type)) for field in of)
    if kinds.is_map(of):
        return pa.map_(_portable(column, of.key_type), _portable(column, of.item_type))
    if kinds.is_list(of) or kinds.is_large_list(of) or kinds.is_fixed_size_list(of):
        element = _portable(column, of.value_type)
        return of if element == of.value_type else pa.large_list(element)
    if kinds.is_decimal(of):
        digits = max(of.precision - min(of.scale, 0), of.scale)
        return pa.decimal128(min(digits, _MAX_DECIMAL_DIGITS), max(of.scale, 0))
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
        if pa.types.is_dictionary(array.type):  # Decoding cannot take from view layouts.
            array = array.dictionary.cast(_wide(field.type)).take(array.indices)
        return array.cast(field.type)
    except pa.ArrowException as error:
        raise BadResult(f'Column "{field.name}" cannot be kept exactly: {error}') from None


def _wide(of: pa.DataType) -> pa.DataType:
    return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(str(of), of)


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
