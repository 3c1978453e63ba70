"""The rows of one data file of an Iceberg table, a batch at a time.

PyIceberg's own scan would hold the whole file in memory, and turns some NULL lists into empty ones.
"""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyiceberg.io.pyarrow import ArrowAccessor, ArrowProjectionVisitor, pyarrow_to_schema
from pyiceberg.manifest import DataFile, FileFormat
from pyiceberg.schema import visit_with_partner
from pyiceberg.table import FileScanTask, Table
from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
from pyiceberg.table.puffin import PuffinFile
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import ListType, MapType

from headrace.core.errors import DataError

_BATCH_ROWS = 2**15


def rows_of(table: Table, task: FileScanTask) -> Iterator[pa.RecordBatch]:
    """The file's rows in the table's current schema, without those that are deleted."""
    version, projection, end = table.format_version, None, 0
    deleted = _deleted_positions(table, task)
    for batch in _batches(table, task.file):
        if not projection:
            written = pyarrow_to_schema(batch.schema, table.name_mapping(), version < 3, version)
            projection = _Projection(
                written,
                projected_missing_fields=_partition_values(table, task.file),
                allow_timestamp_tz_mismatch=True,
                downcast_ns_timestamp_to_us=version < 3,
            )
        start, end = end, end + len(batch)
        if len(
            gone := deleted.filter(pc.and_(pc.greater_equal(deleted, start), pc.less(deleted, end)))
        ):
            batch = batch.filter(pc.invert(pc.is_in(pa.array(range(start, end)), gone)))
        if len(batch):
            rows = visit_with_partner(table.schema(), batch, projection, ArrowAccessor(written))
            yield pa.RecordBatch.from_struct_array(rows)


class _Projection(ArrowProjectionVisitor):
    """Puts back the NULLs that PyIceberg loses when it rebuilds a list or a map of structs."""

    def list(self, list_type: ListType, list_array: Any, value_array: Any) -> Any:
        return _with_nulls_of(list_array, super().list(list_type, list_array, value_array))

    def map(self, map_type: MapType, map_array: Any, key_result: Any, value_result: Any) -> Any:
        return _with_nulls_of(map_array, super().map(map_type, map_array, key_result, value_result))


def _with_nulls_of(original: pa.Array, rebuilt: pa.Array | None) -> pa.Array | None:
    if rebuilt is None or rebuilt.null_count == original.null_count:
        return rebuilt
    return rebuilt.take(pc.if_else(original.is_valid(), pa.array(range(len(original))), None))


def _batches(table: Table, file: DataFile) -> Iterator[pa.RecordBatch]:
    with table.io.new_input(file.file_path).open() as stream:
        if file.file_format == FileFormat.PARQUET:
            # In nanoseconds, the INT96 times of a table that came from Hive could overflow.
            yield from pq.ParquetFile(
                stream, pre_buffer=False, buffer_size=2**20, coerce_int96_timestamp_unit="us"
            ).iter_batches(_BATCH_ROWS)
        elif file.file_format == FileFormat.ORC:
            yield from ds.OrcFileFormat().make_fragment(stream).to_batches(batch_size=_BATCH_ROWS)
        else:
            raise DataError(
                f"{file.file_path} is neither Parquet nor ORC. Rewrite the table first."
            )


def _deleted_positions(table: Table, task: FileScanTask) -> pa.Array:
    path, pieces = task.file.file_path, list[pa.Array]()
    for file in task.delete_files:
        if file.file_format == FileFormat.PUFFIN:
            with table.io.new_input(file.file_path).open() as stream:
                vectors = deletion_vectors_from_puffin_file(PuffinFile(stream.read()))
            own = (each.to_vector() for each in vectors if each.referenced_data_file == path)
            pieces += [chunk.cast(pa.int64()) for vector in own for chunk in vector.chunks]
        else:
            for batch in _batches(table, file):
                pieces.append(batch["pos"].filter(pc.equal(batch["file_path"], path)))
    return pa.chunked_array(pieces, pa.int64()).combine_chunks()


def _partition_values(table: Table, file: DataFile) -> dict[int, Any]:
    """The file's partition values by field id. They fill columns that the file itself lacks."""
    return {
        field.source_id: file.partition[position]
        for position, field in enumerate(table.specs()[file.spec_id].fields)
        if isinstance(field.transform, IdentityTransform)
    }
