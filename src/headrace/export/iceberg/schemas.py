"""A schema in Iceberg's JSON, with the field ids that the data files carry."""

from collections.abc import Iterator
from typing import Any

from headrace.engine import types
from headrace.lake.format.objects import Schema
from headrace.pipeline.schema import Column

_NAMES = {
    "BOOLEAN": "boolean",
    "INTEGER": "int",
    "BIGINT": "long",
    "FLOAT": "float",
    "DOUBLE": "double",
    "DATE": "date",
    "TIME": "time",
    "TIMESTAMP": "timestamp",
    types.TIMESTAMPTZ: "timestamptz",
    "TIMESTAMP_NS": "timestamp_ns",
    "TIMESTAMPTZ_NS": "timestamptz_ns",
    "VARCHAR": "string",
    "UUID": "uuid",
    "BLOB": "binary",
}


def stored_type(column: Column) -> types.Type:
    return types.parse(types.stored(column))


def flat_types(schema: Schema) -> dict[int, types.Type]:
    """The stored type of each column that is not nested, by field id."""
    return {n: of for n, column in schema.fields if not (of := stored_type(column)).children}


def format_version(schema: Schema) -> int:
    """2, which more engines read, unless nanoseconds need 3."""

    def has_nanoseconds(of: types.Type) -> bool:
        return of.kind.endswith("_NS") or any(has_nanoseconds(child) for _, child in of.children)

    return 3 if any(has_nanoseconds(stored_type(column)) for column in schema.columns) else 2


def schema_json(schema: Schema) -> dict[str, Any]:
    fields = [
        _field(column.name, stored_type(column), schema.ids_from(number))
        | ({"doc": column.doc} if column.doc else {})
        for number, column in schema.fields
    ]
    return {"type": "struct", "schema-id": 0, "fields": fields}


def _field(name: str, of: types.Type, ids: Iterator[int]) -> dict[str, Any]:
    return {"id": next(ids), "name": name, "required": False, "type": _type(of, ids)}


def _type(of: types.Type, ids: Iterator[int]) -> str | dict[str, Any]:
    if of.kind == "DECIMAL":
        return f"decimal({of.precision}, {of.scale})"
    if not of.children:
        return _NAMES[of.kind]
    fields = [_field(name, child, ids) for name, child in of.children]
    if of.kind not in ("LIST", "MAP"):
        return {"type": "struct", "fields": fields}
    nested: dict[str, Any] = {"type": of.kind.lower(), f"{fields[-1]['name']}-required": False}
    for field in fields:
        nested |= {f"{field['name']}-id": field["id"], field["name"]: field["type"]}
    return nested
