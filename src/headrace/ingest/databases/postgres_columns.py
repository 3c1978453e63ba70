"""PostgreSQL's types as the lake's. Values arrive in the text format of COPY."""

from collections.abc import Sequence
from typing import NamedTuple

from headrace.core.names import literal, quote
from headrace.engine import types
from headrace.ingest.databases.columns import (
    TEXT,
    UTC_CLOCK,
    UTC_INSTANT,
    TypeMapping,
    cast_to,
    decimal_type,
    filled,
)

#: DuckDB would read "0044-03-15 BC" as a year of our era.
_ERA = r"if(suffix({}, 'BC'), regexp_replace({}, '^(\S+)(.*) BC', '\1 (BC)\2'), {})"
_FLOAT = (
    "if(isnan({}), 'NaN', replace(regexp_replace({}::VARCHAR, '\\.0$', ''), 'inf', 'Infinity'))"
)
_PART = "TRY_CAST(split_part({}, ' ', %d) AS BIGINT)"
_PLAIN = {
    "bool": cast_to("BOOLEAN", "left({}::VARCHAR, 1)"),
    "int2": cast_to("SMALLINT"),
    "int4": cast_to("INTEGER"),
    "int8": cast_to("BIGINT"),
    "oid": cast_to("BIGINT"),
    "float4": cast_to("FLOAT", _FLOAT),
    "float8": cast_to("DOUBLE", _FLOAT),
    "uuid": cast_to("UUID"),
    "json": cast_to("JSON"),
    "jsonb": cast_to("JSON"),
    "time": cast_to("TIME"),
    "timetz": cast_to(types.TIMETZ),
    "bytea": TypeMapping("BLOB", "unhex(substr({}, 3))", r"'\x' || lower(hex({}))"),
    "date": TypeMapping("DATE", f"TRY_CAST({_ERA} AS DATE)"),
    "timestamp": TypeMapping("TIMESTAMP", f"TRY_CAST({_ERA} AS TIMESTAMP)"),
    "timestamptz": TypeMapping(
        types.TIMESTAMPTZ,
        f"if(suffix({{}}, 'infinity'), {{}}::TIMESTAMPTZ, {filled(UTC_INSTANT, _ERA)})",
        f"if(isfinite({{}}), {UTC_CLOCK}::VARCHAR || '+00', {{}}::VARCHAR)",
    ),
    # As months, days and microseconds, since the two spell signs differently.
    "interval": TypeMapping(
        "INTERVAL",
        f"to_months({_PART % 1}::INTEGER) + to_days({_PART % 2}::INTEGER) "
        f"+ to_microseconds({_PART % 3})",
        "(year({}) * 12 + month({})) || ' ' || day({}) || ' ' "
        "|| ((hour({}) * 60 + minute({})) * 60000000 + microsecond({}))",
        "CASE WHEN NOT isfinite({}) THEN {}::text ELSE "
        "(extract(year FROM {}) * 12 + extract(month FROM {}))::int8 || ' ' "
        "|| extract(day FROM {}) || ' ' "
        "|| ((extract(hour FROM {}) * 60 + extract(minute FROM {}))::int8 * 60000000 "
        "+ extract(microseconds FROM {})::int8) END",
    ),
}
#: What COPY writes after a backslash. PostgreSQL's text never holds the character 0.
_ESCAPES = {"\\": 0, "b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13}


class PostgresColumn(NamedTuple):
    name: str
    #: The name of its built-in type, or its elements', behind any domains. Empty for other types.
    kind: str
    modifier: int
    is_array: bool

    @property
    def declared_decimal(self) -> str | None:
        if self.kind != "numeric" or self.modifier < 0:
            return None
        precision, scale = divmod(self.modifier - 4, 2**16)
        return f"DECIMAL({precision},{scale})" if scale <= precision <= 38 else None

    @property
    def is_unsized(self) -> bool:
        return self.kind in ("numeric", "money") and not self.declared_decimal


def measures(column: PostgresColumn) -> list[str]:
    """Aggregates for what only a column's values tell: dimensions of arrays, digits of decimals."""
    name, found = quote(column.name), []
    if column.is_array:
        found += [
            f"min(array_ndims({name}))",
            f"max(array_ndims({name}))",
            f"bool_or(array_dims({name}) !~ '^(\\[1:\\d+\\])+$')",
        ]
    if column.is_unsized and column.is_array:
        within = f"FROM unnest({name}::numeric[]) AS each (n) WHERE scale(n) IS NOT NULL"
        found += [f"max((SELECT max({of}(n)) {within}))" for of in ("abs", "scale")]
    elif column.is_unsized:
        number = f"{name}::numeric"
        found += [
            f"max(abs({number})) FILTER (WHERE scale({number}) IS NOT NULL)",
            f"max(scale({number}))",
        ]
    return found


def conversion_of(column: PostgresColumn, measured: Sequence[object]) -> TypeMapping | None:
    """Given the results of `measures`. None if no type but text holds all the values."""
    element = _PLAIN.get(column.kind, TEXT)
    if kind := column.declared_decimal:
        element = cast_to(kind)
    elif column.is_unsized:
        largest, scale = (str(each or 0) for each in measured[-2:])
        whole_digits = 0 if "E-" in largest else len(largest.partition(".")[0].lstrip("0"))
        if not (kind := decimal_type(whole_digits, int(scale))):
            return None
        numeric = kind.replace("DECIMAL", "numeric")
        element = cast_to(kind, send=f"{{}}::numeric{'[]' * column.is_array}")
        if not column.is_array:  # Padded, so that both sides spell a value alike.
            padded = f"{{}}::numeric::{numeric}"
            element = element._replace(
                send=f"CASE WHEN scale({{}}::numeric) IS NULL THEN {{}}::numeric ELSE {padded} END"
            )
    if not column.is_array:
        return element
    fewest, most, is_shifted = measured[:3]
    if fewest != most or is_shifted:
        return None
    return _array(TEXT if column.kind == "interval" else element, int(str(most or 1)))


def _array(element: TypeMapping, dimensions: int) -> TypeMapping:
    """An array is sent as JSON, with the text of each element."""

    def each(template: str, of: str) -> str:
        for depth in range(dimensions):
            template = f"list_transform({{}}, lambda e{depth}: {filled(template, f'e{depth}')})"
        return filled(template, of)

    structure = "[" * dimensions + '"VARCHAR"' + "]" * dimensions
    texts = f"from_json({{}}, {literal(structure)})"
    flat = "flatten(" * (dimensions - 1) + "{}" + ")" * (dimensions - 1)
    values = each(element.parse, texts)
    has_all = f"list_count({filled(flat, values)}) = list_count({filled(flat, texts)})"
    spell = "{}::VARCHAR" if element.type == "BOOLEAN" else element.spell
    return TypeMapping(
        element.type + "[]" * dimensions,
        f"CASE WHEN {has_all} THEN {values} END",
        f"to_json({each(f'CASE WHEN {{}} IS NOT NULL THEN {spell} END', '{}')})::VARCHAR",
        f"to_json({element.send}::text[])",
    )


def unescaped(value: str) -> str:
    """DuckDB's SQL for the text that COPY wrote as `value`."""
    plain = value
    for letter, code in _ESCAPES.items():
        plain = f"replace({plain}, '\\{letter}', chr({code}))"
    return f"if(contains({value}, '\\'), replace({plain}, chr(0), '\\'), {value})"
