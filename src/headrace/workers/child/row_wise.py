"""Calling a row-wise model so that it is known which input row each output row comes of.

A call on one row leaves no doubt. Where those calls have shown that the function passes on columns
that tell the rows apart, it gets many rows at a time, and these columns name each row's origin.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import pyarrow as pa

from headrace.workers.child.arrow import values
from headrace.workers.child.arrow.results import ResultFile
from headrace.workers.child.failures import BadResult
from headrace.workers.child.protocol import ORIGIN, Request

#: So many rows go singly before any go together.
_SINGLE_ROWS = 1000
#: Results wait in memory up to so many tables or bytes.
_MOST_PIECES, _MOST_BYTES = 5000, 2**26

_Call = Callable[[pa.Table], list[pa.Table]]


def answer(function: Callable[[dict[str, Any]], Any], request: Request) -> int:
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
    caller = _Caller(call, options["is_repeatable"])
    reader = values.stream(request["tables"][argument])
    empty = reader.schema.empty_table()
    try:
        for batch in reader:
            for piece, origins in caller.over(pa.Table.from_batches([batch])):
                results.add(piece, [done + origin for origin in origins])
            done += batch.num_rows
    except Exception:
        with suppress(BadResult):
            results.finish(needs_columns=False)
        raise
    if options["is_first"]:
        for piece in _without_rows(call, empty, may_fail=bool(done)):
            results.add(piece, [])
    return results.finish(needs_columns=options["is_first"])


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


class _Caller:
    def __init__(self, call: _Call, may_batch: bool) -> None:
        self._call, self._done = call, 0
        #: The columns that every output row so far had from its input row. None before the first.
        self._kept: list[str] | None = None if may_batch else []
        self._most_rows = 0

    def over(self, rows: pa.Table) -> Iterator[tuple[pa.Table, list[int]]]:
        """Each table that the function gives, with the position in `rows` of each row's origin."""
        start = 0
        while start < rows.num_rows:
            # Batches double, so one that proves useless costs no more than all before it.
            part = rows.slice(start, max(self._done, _SINGLE_ROWS))
            together = self._together(part) if self._done >= _SINGLE_ROWS else None
            for piece, origins in self._singly(part) if together is None else together:
                yield piece, [start + origin for origin in origins]
            start += part.num_rows
            self._done += part.num_rows

    def _singly(self, rows: pa.Table) -> Iterator[tuple[pa.Table, list[int]]]:
        for position in range(rows.num_rows):
            pieces = self._call(row := rows.slice(position, 1))
            self._most_rows = max(self._most_rows, sum(piece.num_rows for piece in pieces))
            for piece in pieces:
                if piece.num_rows and self._kept != []:
                    self._kept = [
                        name
                        for name in self._kept or _comparable(row)
                        if name in _comparable(piece)
                        and set(piece[name].to_pylist()) == {row[name][0].as_py()}
                    ]
                yield piece, [position] * piece.num_rows

    def _together(self, rows: pa.Table) -> list[tuple[pa.Table, list[int]]] | None:
        """None if the origins would be, or turn out to be, in any doubt."""
        for count in range(1, len(self._kept or ()) + 1):
            key = (self._kept or [])[:count]
            positions = {each: position for position, each in enumerate(_keys(rows, key))}
            if len(positions) == rows.num_rows:
                break
        else:
            return None
        pieces = [piece for piece in self._call(rows) if piece.num_rows]
        if all(set(key) <= set(_comparable(piece)) for piece in pieces):
            found = [[positions.get(each, -1) for each in _keys(piece, key)] for piece in pieces]
            origins = [origin for each in found for origin in each]
            least_step = 0 if self._most_rows > 1 else 1
            if -1 not in origins and all(b - a >= least_step for a, b in pairwise(origins)):
                return list(zip(pieces, found, strict=True))
        self._kept = []
        return None


def _comparable(table: pa.Table) -> list[str]:
    """The columns whose values Python compares exactly."""
    kinds = pa.types
    tests = (kinds.is_integer, kinds.is_string, kinds.is_large_string, kinds.is_string_view)
    return [
        field.name
        for field in table.schema
        if any(test(field.type) for test in (*tests, kinds.is_boolean, kinds.is_decimal))
    ]


def _keys(table: pa.Table, columns: list[str]) -> Iterator[tuple[object, ...]]:
    return zip(*(table[name].to_pylist() for name in columns), strict=True)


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

    def add(self, piece: pa.Table, origins: list[int]) -> None:
        if not origins:
            if len(piece.schema) >= len(self._empty):
                self._empty = piece.schema
            return
        piece = piece.replace_schema_metadata().append_column(ORIGIN, pa.array(origins, pa.int64()))
        self._waiting[piece.schema].append(piece)
        self._count += 1
        self._bytes += piece.nbytes
        if self._count >= _MOST_PIECES or self._bytes >= _MOST_BYTES:
            self._flush()

    def finish(self, needs_columns: bool) -> int:
        self._flush()
        if not self._file.rows and (self._empty.names or not needs_columns):
            self._file.add(
                self._empty.append(pa.field(ORIGIN, pa.int64())).empty_table().to_reader()
            )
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
