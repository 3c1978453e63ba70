"""Calling a function that takes tables, in the way that its kind wants."""

import inspect
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from headrace.workers.child.arrow import values
from headrace.workers.child.arrow.rows import array_of
from headrace.workers.child.failures import BadResult
from headrace.workers.child.protocol import Request


def answer(function: Callable[..., Any], request: Request) -> object:
    tables = {
        name: values.stream(table) if name in request.get("streamed", ()) else values.read(table)
        for name, table in request.get("tables", {}).items()
    }
    if request["kind"] == "udf":
        return values.write(
            _udf(function, tables["batch"], request["vectorized"]), request["output"], []
        )
    arguments = {**tables, **request.get("values", {})}
    parameters = inspect.signature(function).parameters.values()
    leading = [arguments.pop(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_ONLY]
    result = function(*leading, **arguments)
    if request["kind"] == "expectation":
        return values.verdict(result)
    return values.write(result, request["output"], request.get("columns", []))


def _udf(function: Callable[..., Any], batch: pa.Table, vectorized: bool) -> pa.Table:
    """The batch's first column is only there to give it its length."""
    if vectorized:
        result = function(*(column.combine_chunks() for column in batch.columns[1:]))
    else:
        rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
        result = [function(*row[1:]) for row in rows]
    try:
        if not isinstance(result, pa.Array | pa.ChunkedArray):
            result = array_of(result)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise BadResult(f"Its results do not make one column: {error}") from None
    if len(result) != batch.num_rows:
        raise BadResult(f"It returned {len(result)} values for {batch.num_rows} rows.")
    return pa.table({"value": result})
