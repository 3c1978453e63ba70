"""Manifests and the manifest list, as Avro. Equal input gives equal bytes."""

import io
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import fastavro

from headrace.export.iceberg import avro
from headrace.export.iceberg.specs import PartitionField
from headrace.export.iceberg.values import as_bound, is_nan
from headrace.lake.format.objects import DataFile
from headrace.pipeline.fingerprint import digest, encode

#: An exported table has one snapshot, which adds every file.
SEQUENCE_NUMBER = 1
_ADDED = 1
_DATA = 0

Record = dict[str, Any]


class IcebergSnapshot(NamedTuple):
    id: int
    format: int
    schema: dict[str, Any]
    spec: Sequence[PartitionField]


def manifest(snapshot: IcebergSnapshot, files: Iterable[tuple[DataFile, str, Record]]) -> bytes:
    """A manifest of data files, each given with its location and its metrics."""
    partition = list(zip(avro.partition_names(snapshot.spec), snapshot.spec, strict=True))
    entries = (
        {
            "status": _ADDED,
            "snapshot_id": snapshot.id,
            "sequence_number": SEQUENCE_NUMBER,
            "file_sequence_number": SEQUENCE_NUMBER,
            "data_file": {
                "content": _DATA,
                "file_path": location,
                "file_format": "PARQUET",
                "partition": {
                    name: avro.datum(field.values[file.path], field.type)
                    for name, field in partition
                },
                "record_count": file.rows,
                "file_size_in_bytes": file.size,
                # Naming the union's branch spares fastavro a second pass to find it.
                **{name: ("array", pairs) for name, pairs in metrics.items()},
            },
        }
        for file, location, metrics in files
    )
    header = {
        "schema": encode(snapshot.schema).decode(),
        "schema-id": "0",
        "partition-spec": encode([field.json for field in snapshot.spec]).decode(),
        "partition-spec-id": "0",
        "content": "data",
    }
    return _container(snapshot, avro.manifest_entry(snapshot.spec), entries, header)


def listing(
    snapshot: IcebergSnapshot, location: str, size: int, files: Sequence[DataFile]
) -> Record:
    """What the manifest list says of a manifest of these files."""
    return {
        "manifest_path": location,
        "manifest_length": size,
        "partition_spec_id": 0,
        "content": _DATA,
        "sequence_number": SEQUENCE_NUMBER,
        "min_sequence_number": SEQUENCE_NUMBER,
        "added_snapshot_id": snapshot.id,
        "added_files_count": len(files),
        "existing_files_count": 0,
        "deleted_files_count": 0,
        "added_rows_count": sum(file.rows for file in files),
        "existing_rows_count": 0,
        "deleted_rows_count": 0,
        "partitions": [_summary(field, files) for field in snapshot.spec],
    }


def manifest_list(snapshot: IcebergSnapshot, listings: Sequence[Record]) -> bytes:
    records, rows = [], 0
    for record in listings:
        records.append(record | {"first_row_id": rows})
        rows += record["added_rows_count"]
    header = {"snapshot-id": str(snapshot.id), "sequence-number": str(SEQUENCE_NUMBER)}
    return _container(snapshot, avro.manifest_file(snapshot.format), records, header)


def _summary(field: PartitionField, files: Sequence[DataFile]) -> Record:
    values = [field.values[file.path] for file in files]
    ordered = [value for value in values if value is not None and not is_nan(value)]
    return {
        "contains_null": None in values,
        "contains_nan": any(map(is_nan, values)),
        "lower_bound": as_bound(min(ordered), field.type, False) if ordered else None,
        "upper_bound": as_bound(max(ordered), field.type, True) if ordered else None,
    }


def _container(
    snapshot: IcebergSnapshot, schema: Record, records: Iterable[Record], header: dict[str, str]
) -> bytes:
    # With no random marker and no compression, racing writers agree on each manifest's length.
    output = io.BytesIO()
    fastavro.writer(
        output,
        schema,
        records,
        metadata=header | {"format-version": str(snapshot.format)},
        sync_marker=bytes.fromhex(digest(snapshot.id)),
    )
    return output.getvalue()
