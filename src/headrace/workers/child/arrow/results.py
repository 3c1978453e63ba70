"""A function's batches as Arrow files, in types that change no value."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from headrace.workers.child.failures import BadResult

BATCH_ROWS = 122_880
_MAX_DECIMAL_DIGITS = 38


class ResultFile:
    """Takes tables that have the same columns.

    When their types change it goes on in a new file, `path.1` and so on, for the run to unite.
    """

    def __init__(self, path: str) -> None:
        self._path, self._number = path, 0
        self._schema = pa.schema([])
        self._writer: Any = None
        self.rows = 0

    def add(self, reader: pa.RecordBatchReader) -> None:
        schema = pa.schema((f.name, portable(f.name, f.type)) for f in reader.schema)
        if schema.names and not self.rows and schema != self._schema:
            self._start(schema)
        for batch in reader:
            if batch.num_rows:  # An empty frame has whatever types its library guessed.
                if schema != self._schema:
                    self._start(schema)
                self._write(batch)

    def finish(self) -> None:
        _check_names(self._schema.names)
        self._writer.close()

    def _start(self, schema: pa.Schema) -> None:
        _check_names(schema.names)
        if self.rows and sorted(schema.names) != sorted(self._schema.names):
            raise BadResult(
                f"It yielded the columns {', '.join(self._schema.names)}, and later "
                f"{', '.join(schema.names)}. Give every batch the same ones."
            )
        if self._writer:
            self._writer.close()
        self._number += bool(self.rows)
        path = f"{self._path}.{self._number}" if self._number else self._path
        self._schema, self._writer = schema, pa.ipc.new_file(path, schema)

    def _write(self, batch: pa.RecordBatch) -> None:
        for start in range(0, batch.num_rows, BATCH_ROWS):
            part = batch.slice(start, BATCH_ROWS)
            arrays = [_exact(field, part.column(field.name)) for field in self._schema]
            self._writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=self._schema))
        self.rows += batch.num_rows


def _check_names(names: list[str]) -> None:
    if not names:
        raise BadResult("It returned no columns. Return or yield an empty table that has them.")
    seen = set()
    for name in names:
        if not name:
            raise BadResult("It returned a column with no name. Give it one.")
        if (folded := name.encode().lower()) in seen:
            raise BadResult(f'It returned two columns named "{name}". Rename one of them.')
        seen.add(folded)


def portable(column: str, of: pa.DataType, encoded: bool = False) -> pa.DataType:
    """A type that DuckDB reads without rounding, and that an IPC file holds across batches.

    With `encoded`, the step before it: Arrow cannot decode a dictionary of views directly.
    """
    kinds, inner = pa.types, partial(portable, column, encoded=encoded)
    if kinds.is_dictionary(of):
        plain = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
        values = plain.get(str(of.value_type)) or inner(of.value_type)
        return pa.dictionary(of.index_type, values) if encoded else values
    if kinds.is_struct(of):
        if of.num_fields:  # Other rows may give `{}` its fields.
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
        return array.cast(portable(field.name, array.type, encoded=True)).cast(field.type)
    except pa.ArrowException as error:
        raise BadResult(f'Column "{field.name}" cannot be kept exactly: {error}') from None


def _nanoseconds(array: pa.Array) -> Iterator[int]:
    if pa.types.is_interval(array.type):
        yield from (value.nanoseconds for value in array.to_pylist() if value)
    elif pa.types.is_nested(array.type):
        for child in array.flatten() if pa.types.is_struct(array.type) else [array.values]:
            yield from _nanoseconds(child)
