"""Rows out of DuckDB as Arrow, and Arrow IPC files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from headrace.engine import types
from headrace.engine.connection import Connection, Rows, selected

#: DuckDB's row group, which is also the unit in which it shares an Arrow scan among threads.
_BATCH_ROWS = 122_880


def map_file(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


@contextmanager
def stream(connection: Connection, rows: Rows) -> Iterator[pa.RecordBatchReader]:
    """Rows in the Arrow types that Python always gets for their columns. Instants are in UTC."""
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


def is_canonical(connection: Connection, rows: Rows, path: Path) -> bool:
    """Whether a file of these rows has the very types that `stream` would give them."""
    with stream(connection, Rows(f"{rows.sql} LIMIT 0", rows.columns)) as reader:
        return bool(reader.schema.types == pa.ipc.open_file(pa.memory_map(str(path))).schema.types)
