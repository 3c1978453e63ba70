"""Calling a row-wise model so that it is known which input rows each output row comes of.

Nothing is inferred from values: an output row belongs to all rows of its call. So a call gets one
row, unless most of its time would go on starting.
"""

import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from headrace.workers.child.arrow import values
from headrace.workers.child.arrow.results import ResultFile
from headrace.workers.child.failures import BadResult
from headrace.workers.child.protocol import ORIGIN, Request

#: Rows go singly until there have been so many calls, or they have taken so many seconds.
_SINGLE_CALLS, _SINGLE_SECONDS = 1000, 1.0
#: Calls grow by this factor while that cuts the time for a row to this share, in so many tries.
_GROWTH, _SHARE, _TRIES = 4, 0.6, 3
_SPAN = pa.list_(pa.int64())
#: Results wait in memory up to so many tables or bytes.
_MOST_PIECES, _MOST_BYTES = 5000, 2**26

_Call = Callable[[pa.Table], list[pa.Table]]


def answer(
    function: Callable[[dict[str, Any]], Any], request: Request, volatility: Callable[[], object]
) -> int:
    """Write the function's rows with the column ORIGIN, and return their number.

    If the function fails, the file holds what the rows before gave.
    """
    options = request["row_wise"]
    argument, declared = options["argument"], request.get("columns", [])

    def call(rows: pa.Table) -> list[pa.Table]:
        given = rows
        if argument in request.get("streamed", ()):
            batch = pa.record_batch([c.combine_chunks() for c in rows.columns], schema=rows.schema)
            given = pa.RecordBatchReader.from_batches(rows.schema, [batch])
        return [each.read_all() for each in values.pieces(function({argument: given}), declared)]

    results, done = _Results(request["output"]), 0
    pace, ends = _Pace(lambda: options["is_repeatable"] and not volatility()), options["ends"]
    reader = values.stream(request["tables"][argument])
    empty = reader.schema.empty_table()
    try:
        for batch in reader:
            rest = pa.Table.from_batches([batch])
            while rest.num_rows:
                count = min(pace.rows, rest.num_rows, ends[bisect_right(ends, done)] - done)
                began = time.perf_counter()
                pieces = call(rest.slice(0, count))
                pace.note(count, time.perf_counter() - began)
                for piece in pieces:
                    results.add(piece, [done, done + count - 1])
                rest, done = rest.slice(count), done + count
    except Exception:
        with suppress(BadResult):
            results.finish(needs_columns=False)
        raise
    if options["is_first"]:
        for piece in _without_rows(call, empty, may_fail=bool(done)):
            results.add(piece, [])
    return results.finish(needs_columns=options["is_first"] and not options["is_shard"])


def _without_rows(call: _Call, empty: pa.Table, may_fail: bool) -> list[pa.Table]:
    """The function's columns. One that gives rows for none, as a total does, is not row-wise."""
    try:
        pieces = call(empty)
    except Exception:
        if not may_fail:
            raise
        return []
    if any(piece.num_rows for piece in pieces):
        raise BadResult(
            "It is declared row_wise=True, but gives rows for an input that has none. Remove "
            "row_wise, or make each output row from one input row alone."
        )
    return pieces


class _Pace:
    """How many rows a call gets: few, as all are called on again when one of them goes."""

    def __init__(self, is_repeatable: Callable[[], bool]) -> None:
        self._is_repeatable = is_repeatable
        self.rows, self._tries = 1, _TRIES
        self._calls, self._seconds = 0, 0.0
        #: The least time for a row in the calls of the last size.
        self._best = float("inf")

    def note(self, rows: int, seconds: float) -> None:
        self._calls += 1
        if self._calls == 1 or rows < self.rows or not self._tries:  # The first may fill caches.
            return
        if rows == 1:
            self._best, self._seconds = min(self._best, seconds), self._seconds + seconds
            if self._calls >= _SINGLE_CALLS or self._seconds >= _SINGLE_SECONDS:
                self.rows, self._tries = (_GROWTH, _TRIES) if self._is_repeatable() else (1, 0)
        elif seconds / rows < _SHARE * self._best:
            self.rows, self._best, self._tries = rows * _GROWTH, seconds / rows, _TRIES
        else:
            self._tries -= 1
            self.rows = rows if self._tries else rows // _GROWTH


class _Results:
    """Gathers small tables by their types, of which a few rows may show only some."""

    def __init__(self, path: str) -> None:
        self._file = ResultFile(path)
        self._waiting: defaultdict[pa.Schema, list[pa.Table]] = defaultdict(list)
        self._count = self._bytes = 0
        #: The type of each column, from its first value if it has had one.
        self._types: dict[str, pa.DataType] = {}
        self._has_values: set[str] = set()
        self._empty = pa.schema([])

    def add(self, piece: pa.Table, span: list[int]) -> None:
        if not piece.num_rows:
            if len(piece.schema) >= len(self._empty):
                self._empty = piece.schema
            return
        origins = pa.repeat(pa.scalar(span, _SPAN), piece.num_rows)
        piece = piece.replace_schema_metadata().append_column(ORIGIN, origins)
        self._waiting[piece.schema].append(piece)
        self._count += 1
        self._bytes += piece.nbytes
        if self._count >= _MOST_PIECES or self._bytes >= _MOST_BYTES:
            self._flush()

    def finish(self, needs_columns: bool) -> int:
        self._flush()
        if not self._file.rows and (self._empty.names or not needs_columns):
            self._file.add(self._empty.append(pa.field(ORIGIN, _SPAN)).empty_table().to_reader())
        self._file.finish()
        return self._file.rows

    def _flush(self) -> None:
        tables = [pa.concat_tables(each).combine_chunks() for each in self._waiting.values()]
        for table in tables:
            for name, column in zip(table.column_names, table.columns, strict=True):
                if name not in self._has_values:
                    self._types[name] = column.type
                if column.null_count < len(column):
                    self._has_values.add(name)
        for table in tables:
            self._file.add(self._filled(table).to_reader())
        self._waiting.clear()
        self._count = self._bytes = 0

    def _filled(self, table: pa.Table) -> pa.Table:
        """With every column. One that holds only NULL has whatever type its library guessed."""
        if len(set(table.column_names)) < table.num_columns:
            return table  # The file refuses it.
        columns = {
            name: table[name]
            if name in table.column_names and table[name].null_count < table.num_rows
            else pa.nulls(table.num_rows, kind)
            for name, kind in self._types.items()
        }
        return pa.table(columns)
