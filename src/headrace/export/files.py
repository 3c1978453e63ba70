"""Query results as files for other programs."""

from pathlib import Path
from typing import Literal

from headrace.core.errors import DataError
from headrace.core.names import literal, quote
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.rows import Rows, selected, subquery

Format = Literal["csv", "json", "jsonl", "parquet"]


def export(connection: Connection, rows: Rows, path: Path, format: Format) -> int:
    """Write rows to a file, and return their number. JSON is one array of objects."""
    if "\0" in str(path):  # DuckDB would write to the part before it.
        raise DataError(f"{str(path)!r} cannot be a path.")
    select, options = "*", f"FORMAT {format}"
    if format == "parquet":
        select = types.cast_list(rows.columns, types.in_parquet)
    elif format != "csv":
        options = f"FORMAT json, ARRAY {literal(format == 'json')}"
        select = ", ".join(
            f"{as_json(quote(column.name), types.parse(column.type))} AS {quote(column.name)}"
            for column in rows.columns
        )
    sql = subquery(selected(select, rows.sql))
    [(count,)] = connection.execute(f"COPY {sql} TO {literal(str(path))} ({options})")
    return int(count)


def as_json(value: str, of: types.Type) -> str:
    """The value with NaN and the infinities as strings, as JSON has no such numbers."""
    if of.kind in ("FLOAT", "DOUBLE"):
        number = f"to_json({value}::VARCHAR::DOUBLE)" if of.kind == "FLOAT" else f"to_json({value})"
        return f"CASE WHEN isfinite({value}) THEN {number} ELSE to_json({number}::VARCHAR) END"
    if "FLOAT" not in of.sql and "DOUBLE" not in of.sql:
        return value
    if of.kind in ("LIST", "MAP"):
        items = value if of.kind == "LIST" else f"map_values({value})"
        items = f"list_transform({items}, lambda item: {as_json('item', of.children[-1][1])})"
        return items if of.kind == "LIST" else f"map(map_keys({value}), {items})"
    if of.kind != "STRUCT":
        return value
    fields = (f"{quote(n)}: {as_json(f'({value}).{quote(n)}', t)}" for n, t in of.children)
    return f"CASE WHEN {value} IS NOT NULL THEN {{{', '.join(fields)}}} END"
