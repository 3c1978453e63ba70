"""Tables into a function, and whatever it returns into an Arrow file."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from headrace.core.shared_columns import assembled
from headrace.workers.child.arrow import frames
from headrace.workers.child.arrow.results import ResultFile
from headrace.workers.child.arrow.rows import table_of
from headrace.workers.child.failures import BadResult
from headrace.workers.child.protocol import TableArgument


def read(argument: TableArgument) -> pa.Table:
    return _whole(argument, _mapped)


def _mapped(path: str) -> pa.Table:
    # Given a file and not a buffer, Arrow would start a thread to read its footer.
    return pa.ipc.open_file(pa.memory_map(path).read_buffer()).read_all()


def stream(argument: TableArgument) -> pa.RecordBatchReader:
    """Read and not mapped, so that a batch's memory is freed with it.

    A table with no rows is one empty batch, from which a function can still make its columns.
    """
    paths = (argument["path"], *argument.get("shared", ()))
    files = {path: pa.ipc.open_file(pa.OSFile(path)) for path in paths}
    schema = _whole(argument, lambda path: pa.Table.from_batches([], files[path].schema)).schema

    def batch(number: int) -> pa.RecordBatch:
        return _whole(argument, lambda path: files[path].get_batch(number))

    if count := files[argument["path"]].num_record_batches:
        return pa.RecordBatchReader.from_batches(schema, map(batch, range(count)))
    empty = pa.RecordBatch.from_arrays([pa.nulls(0, of) for of in schema.types], schema=schema)
    return pa.RecordBatchReader.from_batches(schema, [empty])


def _whole(argument: TableArgument, read: Callable[[str], Any]) -> Any:
    table = assembled(argument["path"], argument.get("shared", {}), read)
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
    file = ResultFile(path)
    for piece in pieces(result, declared):
        file.add(piece)
    file.finish()
    return file.rows


def pieces(result: object, declared: list[str]) -> Iterator[pa.RecordBatchReader]:
    """What a function returned, or each thing that it yields."""
    if isinstance(result, Iterator) and not isinstance(result, pa.RecordBatchReader):
        yield _reader([], declared)  # In case it yields nothing.
        for piece in result:
            yield _reader(piece, declared, "yield")
    else:
        yield _reader(result, declared)


def _reader(result: Any, declared: list[str], verb: str = "return") -> pa.RecordBatchReader:
    if _library(result) == "polars" and hasattr(result, "collect"):
        result = result.collect()
    try:
        result = _as_arrow(result, declared)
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
        raise BadResult(f"It {verb}ed {_described(result)} that is not a table: {reason}") from None
    raise BadResult(
        f"It {verb}ed {_described(result)}, not a table. {verb.title()} a PyArrow table, a pandas "
        "or Polars frame, a DuckDB relation or a list of dicts."
    )


def _as_arrow(result: Any, declared: list[str]) -> Any:
    """Convert what lacks Arrow's own protocol, or would lose something through it."""
    if isinstance(result, list) and all(isinstance(row, Mapping) for row in result):
        return table_of(result, declared)
    if _library(result) == "pandas" and hasattr(result, "columns"):
        return frames.from_pandas(result)
    if _library(result) == "polars":
        result = frames.from_polars(result)
    if type(result).__name__ == "DuckDBPyRelation":
        result = frames.from_duckdb(result)
    if hasattr(result, "__arrow_c_stream__") and hasattr(pa.RecordBatchReader, "from_stream"):
        return result
    # Versions of Polars, DuckDB and PyArrow from before that protocol.
    convert = getattr(result, "to_arrow", None) or getattr(result, "to_arrow_table", None)
    return convert() if convert else result


def _library(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def _described(value: object) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"
