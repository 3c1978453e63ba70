"""A table version as an Iceberg table with one snapshot."""

import time
from collections.abc import Callable, Iterator
from uuid import UUID

from headrace.lake.format.objects import DataFile, TableVersion
from headrace.lake.lake import Lake
from headrace.pipeline.fingerprint import digest, encode

_FILES_A_MANIFEST = 1000


def file_names(folder: str, version: TableVersion) -> list[str]:
    """The manifests, then the manifest list, then the metadata file."""
    starts = range(0, sum(manifest.files for manifest in version.manifests), _FILES_A_MANIFEST)
    manifests = [f"{folder}/manifest-{number}.avro" for number in range(len(starts))]
    return [*manifests, f"{folder}/snapshot.avro", f"{folder}/v1.metadata.json"]


def contents(
    lake: Lake, version: TableVersion, identity: str, folder: str, uri: Callable[[str], str]
) -> Iterator[bytes]:
    """The bytes of each of `file_names`. Only the time in the last differs between calls."""
    # These load DuckDB and fastavro, which finding metadata that is already there does not need.
    from headrace.export.iceberg import entries, manifests, schemas, specs

    files, flat = lake.files(version), schemas.flat_types(version.schema)
    layout = version.schema.layout
    spec = specs.partition_spec(version, files)
    snapshot = manifests.IcebergSnapshot(
        id=int(digest(folder), 16) >> 65,
        format=schemas.format_version(version.schema),
        schema=schemas.schema_json(version.schema),
        spec=spec,
    )
    *names, manifest_list, _ = file_names(folder, version)
    listed = []
    for number, name in enumerate(names):
        piece = files[number * _FILES_A_MANIFEST : (number + 1) * _FILES_A_MANIFEST]
        records = ((f, uri(f.path), entries.metrics(f, flat, layout)) for f in piece)
        content = manifests.manifest(snapshot, records)
        listed.append(manifests.listing(snapshot, uri(name), len(content), piece))
        yield content
    yield manifests.manifest_list(snapshot, listed)

    now, rows = time.time_ns() // 10**6, version.rows
    has_row_ids = snapshot.format >= 3
    yield encode(
        {
            "format-version": snapshot.format,
            "table-uuid": UUID(identity, version=4),
            "location": uri(folder),
            "last-sequence-number": manifests.SEQUENCE_NUMBER,
            "last-updated-ms": now,
            "last-column-id": version.schema.last_id,
            "schemas": [snapshot.schema],
            "current-schema-id": 0,
            "partition-specs": [{"spec-id": 0, "fields": [field.json for field in spec]}],
            "default-spec-id": 0,
            "last-partition-id": specs.FIRST_ID + len(spec) - 1,
            "sort-orders": [{"order-id": 0, "fields": []}],
            "default-sort-order-id": 0,
            "properties": {
                # The data files are the lake's, so no other engine's clean-up may delete them.
                "gc.enabled": "false",
                **({"comment": version.description} if version.description else {}),
            },
            "current-snapshot-id": snapshot.id,
            "refs": {"main": {"snapshot-id": snapshot.id, "type": "branch"}},
            "snapshots": [
                {
                    "snapshot-id": snapshot.id,
                    "sequence-number": manifests.SEQUENCE_NUMBER,
                    "timestamp-ms": now,
                    "manifest-list": uri(manifest_list),
                    "summary": _summary(files),
                    "schema-id": 0,
                    **({"first-row-id": 0, "added-rows": rows} if has_row_ids else {}),
                }
            ],
            "snapshot-log": [{"snapshot-id": snapshot.id, "timestamp-ms": now}],
            "metadata-log": [],
            **({"next-row-id": rows} if has_row_ids else {}),
        }
    )


def _summary(files: list[DataFile]) -> dict[str, str]:
    totals = {
        "data-files": len(files),
        "records": sum(file.rows for file in files),
        "files-size": sum(file.size for file in files),
    }
    return {
        "operation": "append",
        **{f"{kind}-{what}": str(n) for kind in ("added", "total") for what, n in totals.items()},
        **{
            f"total-{what}": "0"
            for what in ("delete-files", "position-deletes", "equality-deletes")
        },
    }
