"""How a `ctx` asks the run. Tables and values travel as Arrow files, which the receiver deletes."""

import os
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

import pyarrow as pa

from headrace.sdk.connection import Ask, ContextError, Parameters, Registered
from headrace.workers.child.arrow import values
from headrace.workers.child.protocol import Answer, TableArgument


def asker(exchange: Callable[[list[Any]], Answer], stem: str) -> Ask:
    """`stem` is the start of the files' names."""
    paths = (f"{stem}-asked-{number}.arrow" for number in count())

    def sent(argument: Any) -> Any:
        if isinstance(argument, Registered):
            values.write(argument.rows, path := next(paths), [])
            return path
        if not isinstance(argument, Parameters):
            return argument
        if not any(map(len, argument)):
            return len(argument)
        table = _as_table(argument)
        with pa.ipc.new_file(path := next(paths), table.schema) as file:
            file.write_table(table)
        return path

    def ask(*question: Any) -> Any:
        answer = exchange(list(map(sent, question)))
        if "error" in answer:
            raise ContextError(answer["error"])
        if "table" not in answer:
            return answer["value"]
        table = values.read(TableArgument(path=answer["table"], date64=[]))
        os.unlink(answer["table"])
        return table

    return ask


def _as_table(runs: Parameters) -> pa.Table:
    """A row for each run. DuckDB names the parameters of a list "1", "2" and so on."""
    rows = [
        each if isinstance(each, Mapping) else {str(i): v for i, v in enumerate(each, 1)}
        for each in runs
    ]
    if any(row.keys() != rows[0].keys() for row in rows):
        raise ContextError("Each run of executemany needs the same parameters.")
    return pa.Table.from_pylist(rows)
