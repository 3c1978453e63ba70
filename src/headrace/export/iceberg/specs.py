"""A table's partitioning as an Iceberg partition spec, with each file's typed values."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from headrace.core.names import fold
from headrace.engine import types
from headrace.export.iceberg.schemas import stored_type
from headrace.export.iceberg.values import Value, parsed
from headrace.lake.format.objects import DataFile, TableVersion
from headrace.pipeline.schema import Partition

FIRST_ID = 1000

_RESULTS = {"day": "DATE", **dict.fromkeys(("year", "month", "hour", "bucket"), "INTEGER")}
#: As partition values, PyIceberg rounds doubles to floats and so loses rows, and refuses
#: nanoseconds. Each file has one value of such a column, so its bounds prune as well.
#: By a UUID, readers would skip the wrong files: Java orders them as signed numbers and the others
#: as bytes, and PyIceberg finds none equal to a filter's.
_LEFT_OUT = {"DOUBLE", "TIMESTAMP_NS", "TIMESTAMPTZ_NS", "UUID"}
_ESCAPED_BYTE = re.compile(r"\\x(..)")


class PartitionField(NamedTuple):
    id: int
    name: str
    source: int
    transform: str
    type: types.Type
    #: By the path of each data file.
    values: dict[str, Value | None]

    @property
    def json(self) -> dict[str, Any]:
        return {
            "source-id": self.source,
            "field-id": self.id,
            "name": self.name,
            "transform": self.transform,
        }


def partition_spec(version: TableVersion, files: Sequence[DataFile]) -> list[PartitionField]:
    """The partition fields, less any transform for which some file has no value in Iceberg."""
    columns = {fold(column.name): (number, column) for number, column in version.schema.fields}
    spec: list[PartitionField] = []
    for index, partition in enumerate(version.partitioning):
        if fold(partition.column) not in columns:
            continue
        source, column = columns[fold(partition.column)]
        transform = partition.transform + (f"[{partition.size}]" if partition.size else "")
        if any((field.source, field.transform) == (source, transform) for field in spec):
            continue
        result = _RESULTS.get(partition.transform)
        of = types.parse(result) if result else stored_type(column)
        if of.kind in _LEFT_OUT:
            continue
        try:
            values = {file.path: _value(file, index, partition, source, of) for file in files}
        except ValueError:
            continue
        name = column.name
        if partition.transform != "identity":
            taken = {*columns, *(fold(field.name) for field in spec)}
            name = unused(f"{name}_{partition.transform}", taken)
        spec.append(PartitionField(FIRST_ID + len(spec), name, source, transform, of, values))
    return spec


def unused(name: str, taken: Collection[str]) -> str:
    return unused(f"{name}_", taken) if fold(name) in taken else name


def _value(
    file: DataFile, index: int, partition: Partition, source: int, of: types.Type
) -> Value | None:
    text, statistics = file.partition[index], file.statistics.get(str(source))
    if text is None:
        if statistics and statistics.nulls != file.rows:
            raise ValueError("an infinite date has no year, and yet is not NULL")
        return None
    if partition.transform in _RESULTS:
        return int(text)
    if of.kind == "BLOB":
        return _ESCAPED_BYTE.sub(lambda byte: chr(int(byte[1], 16)), text).encode("latin-1")
    return parsed(text, of)
