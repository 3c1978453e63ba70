"""PostgreSQL's name and type for each column, and its values as the text that COPY reads."""

from collections.abc import Sequence

from headrace.core.names import quote
from headrace.engine import types
from headrace.export.values import Conversion, as_text, scalar_text
from headrace.export.writer import fitted
from headrace.pipeline.schema import Column

LONGEST_NAME = 63
_SYSTEM_COLUMNS = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}
#: As `format_type` spells them. All other types that are not nested become text.
_TYPES = {
    **dict.fromkeys(("TINYINT", "UTINYINT", "SMALLINT"), "smallint"),
    **dict.fromkeys(("USMALLINT", "INTEGER", types.NULL), "integer"),
    **dict.fromkeys(("UINTEGER", "BIGINT"), "bigint"),
    **dict.fromkeys(("UBIGINT", "HUGEINT", "UHUGEINT", "BIGNUM"), "numeric"),
    **dict.fromkeys(types.TIMESTAMPS, "timestamp without time zone"),
    **dict.fromkeys(types.INSTANTS, "timestamp with time zone"),
    **dict.fromkeys(("TIME", "TIME_NS"), "time without time zone"),
    **{
        kind: kind.lower() for kind in ("BOOLEAN", "DATE", "INTERVAL", "UUID", "JSON", types.TIMETZ)
    },
    "FLOAT": "real",
    "DOUBLE": "double precision",
    "BLOB": "bytea",
    "BIT": "bit varying",
}
#: The types whose text may hold anything, and so is quoted.
_QUOTED = ("text", "json")
_EARLIEST = "4714-11-24 (BC)"


def column_name(column: Column) -> str:
    is_taken = column.name in _SYSTEM_COLUMNS
    return fitted(f"{column.name}_" if is_taken else column.name, LONGEST_NAME)


def converted(column: Column) -> Conversion:
    """A list of plain values becomes an array, and any other nested value JSON."""
    name, of = quote(column.name), types.parse(column.type)
    if not of.children:
        return _scalar(name, of)
    if of.kind != "LIST" or of.children[0][1].children:
        return Conversion("json", as_text(column))
    item = _scalar("__item", of.children[0][1])
    escaped = rf"""'"' || replace(replace({item.value}, '\', '\\'), '"', '\"') || '"'"""
    items = f"list_transform({name}, lambda __item: coalesce({escaped}, 'NULL'))"
    unfit = item.unfit and f"len(list_filter({name}, lambda __item: {item.unfit})) > 0"
    value = f"'{{' || array_to_string({items}, ',') || '}}'"
    return Conversion(f"{item.type}[]", value, unfit, item.advice)


def csv_line(conversions: Sequence[Conversion]) -> str:
    """An expression for a row as a line of CSV, in which NULL is an empty field without quotes."""
    fields = (
        f"""'"' || replace({each.checked}, '"', '""') || '"'"""
        if each.type in _QUOTED or each.type.endswith("[]")
        else each.checked
        for each in conversions
    )
    return f"concat({''', ',', '''.join(fields)}, chr(10))"


def _scalar(value: str, of: types.Type) -> Conversion:
    kind, text = _TYPES.get(of.kind, "text"), scalar_text(value, of)
    if of.kind == "DECIMAL":
        return Conversion(f"numeric({of.precision},{of.scale})", text)
    if of.kind == "BLOB":
        return Conversion(kind, rf"'\x' || hex({value})")
    if kind == "text":
        advice = "PostgreSQL's text cannot hold a NUL. Remove it, or cast the column to BLOB."
        return Conversion(kind, text, f"contains({text}, chr(0))", advice)
    if of.kind.endswith("_NS"):
        advice = (
            "PostgreSQL keeps microseconds. Cast the column to a type that does, or to VARCHAR."
        )
        return Conversion(kind, text, rf"regexp_matches({text}, '\.\d{{7}}')", advice)
    if kind.startswith(("date", "timestamp")):
        earliest = f"CAST('{_EARLIEST}{'' if kind == 'date' else ' 00:00:00+00'}' AS {of.sql})"
        advice = "PostgreSQL's calendar starts in 4714 BC. Cast the column to VARCHAR."
        return Conversion(kind, text, f"{value} < {earliest} AND isfinite({value})", advice)
    return Conversion(kind, text)
