"""Finding the columns of a result that are those of an input, and need not be written again."""

from collections.abc import Hashable, Iterable

import pyarrow as pa

from headrace.core.shared_columns import LEAST_SHARED_BYTES, SharedColumns
from headrace.workers.child.arrow.results import BATCH_ROWS, portable
from headrace.workers.child.protocol import TableArgument


class InputColumns:
    """Knows columns by their memory, which is mapped read-only: the same bytes, the same values.

    It keeps them mapped, so that nothing else can get their addresses.
    """

    def __init__(self, inputs: Iterable[tuple[TableArgument, pa.Table]]) -> None:
        self._places: dict[Hashable, tuple[str, int]] = {}
        self._mapped: list[pa.ChunkedArray] = []
        for argument, table in inputs:
            if table.get_total_buffer_size() >= LEAST_SHARED_BYTES:
                self._add(argument, table)

    def _add(self, argument: TableArgument, table: pa.Table) -> None:
        elsewhere = {
            here: (path, there)
            for path, positions in argument.get("shared", {}).items()
            for here, there in positions
        }
        for position, column in enumerate(table.columns):
            if _can_be_shared(column):
                place = elsewhere.get(position, (argument["path"], position))
                self._places[_identities(column)] = place
                self._mapped.append(column)

    def split(self, result: object) -> tuple[object, SharedColumns]:
        """The result with stand-ins for its untouched columns, and where those lie."""
        shared: SharedColumns = {}
        if not (self._places and isinstance(result, pa.Table)):
            return result, shared
        # As it will be written, so a column is found only if its file has the same batches.
        table = pa.Table.from_batches(result.to_batches(), result.schema)
        columns = table.columns
        for position, (name, column) in enumerate(zip(table.schema.names, columns, strict=True)):
            place = _is_plain(column.type) and self._places.get(_identities(column))
            if place and portable(name, column.type) == column.type:
                shared.setdefault(place[0], []).append((position, place[1]))
                columns[position] = pa.chunked_array([pa.nulls(len(c)) for c in column.chunks])
        return pa.Table.from_arrays(columns, table.schema.names) if shared else result, shared


def _can_be_shared(column: pa.ChunkedArray) -> bool:
    """Whether it is all in its file, in batches that a result can have."""
    buffers = (buffer for chunk in column.chunks for buffer in chunk.buffers())
    return (
        not any(buffer and buffer.is_mutable for buffer in buffers)
        and all(0 < len(chunk) <= BATCH_ROWS for chunk in column.chunks)
        and _is_plain(column.type)
    )


def _is_plain(of: pa.DataType) -> bool:
    """Whether `_identity` sees all of an array of this type."""
    if pa.types.is_union(of) or pa.types.is_dictionary(of) or isinstance(of, pa.BaseExtensionType):
        return False
    return all(_is_plain(of.field(number).type) for number in range(of.num_fields))


def _identities(column: pa.ChunkedArray) -> Hashable:
    return tuple(map(_identity, column.chunks))


def _identity(array: pa.Array) -> Hashable:
    """All that decides an array's values. Those within a list or a struct have their own offset."""
    if pa.types.is_struct(array.type):
        inner = [array.field(number) for number in range(array.type.num_fields)]
    else:
        inner = [array.values] if hasattr(array, "values") else []
    buffers = tuple((each.address, each.size) if each else None for each in array.buffers())
    return array.type, array.offset, len(array), array.null_count, buffers, *map(_identity, inner)
