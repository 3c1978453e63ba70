"""Rows out of DuckDB as Arrow, and Arrow IPC files."""

import mmap
import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from headrace.core.shared_columns import SharedColumns, assembled
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.rows import Rows, selected

#: DuckDB's row group, which is also the unit in which it shares an Arrow scan among threads.
_BATCH_ROWS = 122_880
_LARGE_BYTES = 2**24
_SECONDS_RESIDENT = 0.05


def map_file(path: Path, shared: SharedColumns | None = None) -> pa.Table:
    """Memory-map an Arrow IPC file as a table. Little of it stays in memory, however large.

    A stream would use as little, but DuckDB estimates a stream at one row when it orders joins.
    """
    return assembled(str(path), shared or {}, _mapped)


def _mapped(path: str) -> pa.Table:
    if os.path.getsize(path) < _LARGE_BYTES:
        return pa.ipc.open_file(pa.memory_map(path)).read_all()
    with open(path, "rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    threading.Thread(target=_release_pages, args=[weakref.ref(mapping)], daemon=True).start()
    return pa.ipc.open_file(pa.py_buffer(mapping)).read_all()


def _release_pages(reference: "weakref.ref[mmap.mmap]") -> None:
    """Keep dropping the mapped pages. One that is read again comes from the system's cache."""
    while mapping := reference():
        mapping.madvise(mmap.MADV_DONTNEED)
        del mapping
        time.sleep(_SECONDS_RESIDENT)


@contextmanager
def stream(connection: Connection, rows: Rows) -> Iterator[pa.RecordBatchReader]:
    """Stream rows in the Arrow types that Python models get. Timestamps with a zone are in UTC."""
    sql = selected(types.cast_list(rows.columns, types.exported), rows.sql)
    with connection.cursor(sql) as cursor:
        reader = cursor.sql(sql).to_arrow_reader(_BATCH_ROWS)
        schema = pa.schema(
            field.with_type(pa.timestamp(field.type.unit, "UTC"))
            if getattr(field.type, "tz", None)
            else field
            for field in reader.schema
        )
        with reader:
            yield reader if schema == reader.schema else reader.cast(schema)


def write_file(connection: Connection, rows: Rows, path: Path) -> int:
    """Write rows as an Arrow IPC file, and return their number."""
    written = 0
    with stream(connection, rows) as reader, pa.ipc.new_file(str(path), reader.schema) as file:
        for batch in reader:
            file.write_batch(batch)
            written += batch.num_rows
    return written


def copy_columns(source: Path, positions: list[int], target: Path) -> None:
    """Write some columns of an Arrow file as another, with the same batches."""
    table = map_file(source).select(positions)
    with pa.ipc.new_file(str(target), table.schema) as file:
        file.write_table(table)


def is_canonical(connection: Connection, rows: Rows, table: pa.Table) -> bool:
    """Whether an Arrow table already has the types that `stream` would give these rows."""
    with stream(connection, Rows(f"{rows.sql} LIMIT 0", rows.columns)) as reader:
        return bool(reader.schema.types == table.schema.types)
