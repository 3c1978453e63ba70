"""The Avro schemas of manifests and manifest lists, with the specification's field ids."""

import re
from collections.abc import Sequence
from typing import Any

from headrace.core.names import fold
from headrace.engine.types import TIMESTAMPTZ, Type
from headrace.export.iceberg.specs import PartitionField, unused
from headrace.export.iceberg.values import Value

Avro = dict[str, Any]


_TYPES: dict[str, str | Avro] = {
    "BOOLEAN": "boolean",
    "INTEGER": "int",
    "BIGINT": "long",
    "FLOAT": "float",
    "VARCHAR": "string",
    "BLOB": "bytes",
    "DATE": {"type": "int", "logicalType": "date"},
    "TIME": {"type": "long", "logicalType": "time-micros"},
    "TIMESTAMP": {"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": False},
    TIMESTAMPTZ: {"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": True},
}


def manifest_entry(spec: Sequence[PartitionField]) -> Avro:
    partition = [
        _optional(field.id, name, _partition_type(field))
        | ({"iceberg-field-name": field.name} if name != field.name else {})
        for name, field in zip(partition_names(spec), spec, strict=True)
    ]
    data_file = _record(
        "r2",
        _required(134, "content", "int"),
        _required(100, "file_path", "string"),
        _required(101, "file_format", "string"),
        _required(102, "partition", _record("r102", *partition)),
        _required(103, "record_count", "long"),
        _required(104, "file_size_in_bytes", "long"),
        _optional(108, "column_sizes", _map(117, 118, "long")),
        _optional(109, "value_counts", _map(119, 120, "long")),
        _optional(110, "null_value_counts", _map(121, 122, "long")),
        _optional(137, "nan_value_counts", _map(138, 139, "long")),
        _optional(125, "lower_bounds", _map(126, 127, "bytes")),
        _optional(128, "upper_bounds", _map(129, 130, "bytes")),
        _optional(131, "key_metadata", "bytes"),
        _optional(132, "split_offsets", _list(133, "long")),
        _optional(135, "equality_ids", _list(136, "int")),
        _optional(140, "sort_order_id", "int"),
    )
    return _record(
        "manifest_entry",
        _required(0, "status", "int"),
        _optional(1, "snapshot_id", "long"),
        _optional(3, "sequence_number", "long"),
        _optional(4, "file_sequence_number", "long"),
        _required(2, "data_file", data_file),
    )


def manifest_file(format_version: int) -> Avro:
    summary = _record(
        "r508",
        _required(509, "contains_null", "boolean"),
        _optional(518, "contains_nan", "boolean"),
        _optional(510, "lower_bound", "bytes"),
        _optional(511, "upper_bound", "bytes"),
    )
    return _record(
        "manifest_file",
        _required(500, "manifest_path", "string"),
        _required(501, "manifest_length", "long"),
        _required(502, "partition_spec_id", "int"),
        _required(517, "content", "int"),
        _required(515, "sequence_number", "long"),
        _required(516, "min_sequence_number", "long"),
        _required(503, "added_snapshot_id", "long"),
        _required(504, "added_files_count", "int"),
        _required(505, "existing_files_count", "int"),
        _required(506, "deleted_files_count", "int"),
        _required(512, "added_rows_count", "long"),
        _required(513, "existing_rows_count", "long"),
        _required(514, "deleted_rows_count", "long"),
        _optional(507, "partitions", _list(508, summary)),
        _optional(519, "key_metadata", "bytes"),
        *([_optional(520, "first_row_id", "long")] if format_version >= 3 else []),
    )


def partition_names(spec: Sequence[PartitionField]) -> list[str]:
    """Distinct names of ASCII letters, digits and `_`, with no digit first, as Avro demands."""
    names: list[str] = []
    for field in spec:
        name = re.sub(r"\W", lambda odd: f"_x{ord(odd[0]):X}", field.name, flags=re.ASCII)
        names.append(unused(f"_{name}" if name[0].isdigit() else name, set(map(fold, names))))
    return names


def datum(value: Value | None, of: Type) -> Value | None:
    """A partition value as its Avro type takes it."""
    if of.kind == "DECIMAL" and isinstance(value, int):
        return value.to_bytes(_decimal_size(of), "big", signed=True)
    return value


def _partition_type(field: PartitionField) -> str | Avro:
    of = field.type
    if of.kind == "DECIMAL":
        fixed = {"type": "fixed", "name": f"f{field.id}", "logicalType": "decimal"}
        return fixed | {"size": _decimal_size(of), "precision": of.precision, "scale": of.scale}
    return _TYPES[of.kind]


def _decimal_size(of: Type) -> int:
    return int(10**of.precision - 1).bit_length() // 8 + 1


def _record(name: str, *fields: Avro) -> Avro:
    return {"type": "record", "name": name, "fields": list(fields)}


def _required(number: int, name: str, of: str | Avro) -> Avro:
    return {"name": name, "type": of, "field-id": number}


def _optional(number: int, name: str, of: str | Avro) -> Avro:
    return {"name": name, "type": ["null", of], "default": None, "field-id": number}


def _list(element: int, of: str | Avro) -> Avro:
    return {"type": "array", "items": of, "element-id": element}


def _map(key: int, value: int, of: str) -> Avro:
    pair = _record(f"k{key}_v{value}", _required(key, "key", "int"), _required(value, "value", of))
    return {"type": "array", "logicalType": "map", "items": pair}
