"""Parquet files that DuckDB cannot read, written again by PyArrow with the same values."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from headrace.core.errors import DataError
from headrace.engine.session import Session
from headrace.ingest.files.user_file import UserFile

_BATCH_ROWS = 2**15
_NANOSECONDS_A_DAY = 86_400 * 10**9
#: Where PyArrow puts a negative Julian day, which it takes for an unsigned one.
_WRAPPED_SECONDS = (2**31 - 2_440_588) * 86_400


def has_split_bytes(metadata: pq.FileMetaData) -> bool:
    """Whether it has BYTE_STREAM_SPLIT on other than floats, which DuckDB reads only in part."""
    schema = metadata.schema
    leaves = [
        i
        for i in range(len(schema))
        if schema.column(i).physical_type in ("FIXED_LEN_BYTE_ARRAY", "INT32", "INT64")
    ]
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return any("BYTE_STREAM_SPLIT" in group.column(i).encodings for group in groups for i in leaves)


def transcoded(session: Session, file: UserFile) -> UserFile:
    copy = session.scratch_path(".parquet")
    try:
        _transcode(session, file.path, copy)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"It cannot be read as Parquet. {error}") from error
    return file._replace(path=copy)


def _transcode(session: Session, path: Path, copy: Path) -> None:
    def opened(unit: str) -> pq.ParquetFile:
        return pq.ParquetFile(
            path, pre_buffer=False, buffer_size=2**20, coerce_int96_timestamp_unit=unit
        )

    source = opened("us")
    schema, leaves = (
        source.schema_arrow,
        [source.schema.column(i) for i in range(len(source.schema))],
    )
    for leaf in leaves:
        if leaf.logical_type.type == "INTERVAL":  # PyArrow would give its bytes.
            raise DataError(
                f'Column "{leaf.path}" is an interval. Write the file in plain encoding.'
            )
        if leaf.logical_type.type == "ENUM" and leaf.path in schema.names:
            schema = schema.set(schema.get_field_index(leaf.path), pa.field(leaf.path, pa.string()))
    times = [leaf.path for leaf in leaves if leaf.physical_type == "INT96"]
    if nested := [name for name in times if name not in schema.names]:
        raise DataError(f'Column "{nested[0]}" has INT96 times. Write them as TIMESTAMP_MICROS.')
    others = [
        opened(unit).iter_batches(_BATCH_ROWS, columns=times) for unit in ("s", "ns") if times
    ]
    with pq.ParquetWriter(copy, schema) as writer:
        for batch, *in_units in zip(source.iter_batches(_BATCH_ROWS), *others, strict=True):
            for name in times:
                exact = _microseconds(name, *(each[name].cast(pa.int64()) for each in in_units))
                batch = batch.set_column(schema.get_field_index(name), name, exact)
            writer.write_batch(batch.cast(schema))
            session.check_cancelled()


def _microseconds(column: str, seconds: pa.Array, nanoseconds: pa.Array) -> pa.Array:
    """INT96 times from two readings: one that is coarse, and one that overflows."""

    def exact(coarse: int, fine: int) -> int:
        total = coarse * 10**9 + (fine - coarse * 10**9) % 2**64
        if coarse >= _WRAPPED_SECONDS:
            # Spark's own arithmetic overflows in the last millennia that it holds. The day and the
            # time of day are then negative, and Spark overflows again to read them.
            total -= 2**32 * _NANOSECONDS_A_DAY + (2**64 if total % 1000 else 0)
            total += 2**64 * 1000 if total < -(2**63) * 1000 else 0
        if total % 1000 or abs(total) >= 2**63 * 1000:
            raise DataError(
                f'Column "{column}" has times that microseconds cannot keep, in a file that '
                "cannot be read in nanoseconds. Write it with TIMESTAMP_NANOS."
            )
        return total // 1000

    pairs = zip(seconds.to_pylist(), nanoseconds.to_pylist(), strict=True)
    return pa.array([None if s is None else exact(s, n) for s, n in pairs], pa.timestamp("us"))
