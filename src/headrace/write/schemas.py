"""Schema evolution: field ids, added columns and widened types."""

from collections.abc import Iterable, Iterator
from itertools import count

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.names import fold, quote
from headrace.engine import types
from headrace.engine.conversion.casts import cast_column, spelled
from headrace.engine.conversion.widening import keeps_files, widened
from headrace.engine.rows import Rows, selected
from headrace.lake.format.objects import Schema
from headrace.pipeline.schema import Column, Columns, Contract, by_name


def new_schema(columns: Columns) -> Schema:
    return with_columns(Schema((), (), 0), by_name(columns).values())


def documented(schema: Schema, contract: Contract | None) -> Schema:
    """The schema with the contract's descriptions of its columns, and no others."""
    docs = {fold(f.name): f.doc for f in (contract.fields if contract else ()) if f.doc is not None}
    if not docs and all(column.doc is None for column in schema.columns):
        return schema
    columns = (replace(column, doc=docs.get(fold(column.name))) for column in schema.columns)
    return replace(schema, columns=tuple(columns))


def evolved(
    schema: Schema, incoming: Columns, subject: object, for_fractions: bool = False
) -> Schema:
    """The schema with new columns and nested fields added at the end, and types widened."""
    columns = by_name(schema.columns)
    for column in incoming:
        old = columns.get(key := fold(column.name))
        if old is None or (old.type == types.NULL != column.type):
            columns[key] = column
        elif kind := widened(old.type, column.type, for_fractions):
            columns[key] = replace(old, type=kind)
        else:
            raise DataError(
                f'Column "{old.name}" of {subject} is {spelled(old.type)}, but the new rows have '
                f"{spelled(column.type)}. Cast it, or replace the table."
            )
    return with_columns(schema, columns.values())


def with_columns(schema: Schema, columns: Iterable[Column]) -> Schema:
    """The schema with these columns in place of its own.

    A field keeps its id if its files can be read as its new type. No id is ever used again.
    """
    before = {fold(column.name): (n, types.parse(column.type)) for n, column in schema.fields}
    columns, unused = tuple(columns), count(schema.last_id + 1)
    numbered = []
    for column in columns:
        of, known = types.parse(column.type), {}
        number, old = before.get(fold(column.name), (0, None))
        if old and keeps_files(old, of):
            known = dict(zip(_paths(old), schema.ids_from(number), strict=False))
        numbered.append(tuple(known.get(path) or next(unused) for path in _paths(of)))
    scattered = (ids for ids in numbered if ids != tuple(range(ids[0], ids[0] + len(ids))))
    return Schema(columns, tuple(ids[0] for ids in numbered), next(unused) - 1, tuple(scattered))


def needs_rewrite(old: Schema, new: Schema) -> bool:
    """Whether a column got a new field id, so that its values in old files would be lost."""
    later = {fold(column.name): number for number, column in new.fields}
    held = ((number, column) for number, column in old.fields if column.type != types.NULL)
    return any(later.get(fold(column.name), number) != number for number, column in held)


def aligned(rows: Rows, schema: Schema) -> Rows:
    """The rows cast to a schema's columns, matched by name. Missing columns are NULL."""
    found = by_name(rows.columns)

    def value(column: Column) -> str:
        source = found.get(fold(column.name))
        return cast_column(source, column.type) if source else f"NULL::{column.type}"

    select = ", ".join(f"{value(column)} AS {quote(column.name)}" for column in schema.columns)
    return Rows(selected(select, rows.sql), schema.columns)


def field_ids(schema: Schema) -> str:
    """The FIELD_IDS option of DuckDB's COPY."""

    def ids(name: str, of: types.Type, numbers: Iterator[int]) -> str:
        own = next(numbers)
        nested = ", ".join(ids(child, kind, numbers) for child, kind in of.children)
        return f"{quote(name)}: " + (
            f"{{__duckdb_field_id: {own}, {nested}}}" if nested else f"{own}"
        )

    listed = (ids(c.name, types.parse(c.type), schema.ids_from(n)) for n, c in schema.fields)
    return f"{{{', '.join(listed)}}}"


def _paths(of: types.Type) -> list[tuple[str, ...]]:
    """The path of a column and of each field nested in it, parents first."""
    return [(), *((name, *path) for name, child in of.children for path in _paths(child))]
