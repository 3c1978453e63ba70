"""Calling a function that takes tables, in the way that its kind wants."""

import inspect
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from headrace.workers.child import row_wise
from headrace.workers.child.arrow import values
from headrace.workers.child.arrow.rows import array_of
from headrace.workers.child.arrow.untouched import InputColumns
from headrace.workers.child.failures import BadResult
from headrace.workers.child.protocol import Request


def answer(
    function: Callable[..., Any], request: Request, volatility: Callable[[], object]
) -> object:
    """`volatility` gives what the function has used so far that may differ in another call."""
    if request["kind"] == "udf":
        batch = values.read(request["tables"]["batch"])
        return values.write(_udf(function, batch, request["vectorized"]), request["output"], [])
    given, streamed = request.get("tables", {}), request.get("streamed", ())
    whole = {name: values.read(table) for name, table in given.items() if name not in streamed}
    parameters = inspect.signature(function).parameters.values()

    def call(tables: dict[str, Any]) -> Any:
        streams = {name: values.stream(given[name]) for name in streamed if name not in tables}
        arguments = {**whole, **streams, **tables, **request.get("values", {})}
        leading = [
            arguments.pop(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_ONLY
        ]
        return function(*leading, **arguments)

    if "row_wise" in request:
        return row_wise.answer(call, request, volatility)
    if request["kind"] == "expectation":
        return values.verdict(call({}))
    inputs = InputColumns((given[name], whole[name]) for name in whole if request.get("shares"))
    result, shared = inputs.split(call({}))
    values.write(result, request["output"], request.get("columns", []))
    return shared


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
