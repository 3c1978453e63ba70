"""Checked casts: each keeps every value exactly, or fails and names the value."""

from functools import cache

from headrace.core.names import fold, literal, quote
from headrace.engine.conversion.scalar_casts import WHOLE_LIMITS, Rounding, attempt
from headrace.engine.types import (
    DIGITS_OF_A_DOUBLE,
    FLOATS,
    INSTANTS,
    INTEGERS,
    NULL,
    TIMESTAMPS,
    Type,
    nested,
    parse,
    parts_of,
    with_parts,
)
from headrace.pipeline.schema import Column, field_type

_WIDER = {
    ("FLOAT", "DOUBLE"),
    *((coarse, "TIMESTAMP") for coarse in ("DATE", "TIMESTAMP_S", "TIMESTAMP_MS")),
    *(("BOOLEAN", integer) for integer in INTEGERS),
}


def spelled(sql_type: str) -> str:
    """A type's name for a message, as in `Int64 (BIGINT)`."""
    name = field_type(sql_type)
    return f"{name} ({sql_type})" if name else sql_type


def is_castable(found: str, wanted: str) -> bool:
    """Whether two types are of one family, so that Headrace may cast without being asked."""
    a, b = parse(found), parse(wanted)
    if found in (wanted, NULL):
        return True
    if a.children or b.children:
        ours, theirs = _by_name(a), _by_name(b)
        return (
            a.kind == b.kind
            and ours.keys() == theirs.keys()
            and all(is_castable(ours[name].sql, theirs[name].sql) for name in ours)
        )
    if b.kind in INTEGERS:
        return a.kind in INTEGERS or (a.kind == "DECIMAL" and not a.scale)
    if b.kind == "DECIMAL":
        return a.kind in INTEGERS or a.kind == "DECIMAL"
    if b.kind == "VARCHAR":
        return a.kind in ("ENUM", "JSON", "UUID")
    if b.kind == "DOUBLE" and a.kind == "DECIMAL":
        return True
    return any({a.kind, b.kind} <= set(family) for family in (FLOATS, TIMESTAMPS, INSTANTS))


def always_fits(found: str, wanted: str, rounding: Rounding = "nothing") -> bool:
    """Whether the types alone show that a cast keeps every value."""
    a, b = parse(found), parse(wanted)
    if found in (wanted, NULL) or wanted == "VARCHAR":
        return True
    if a.children or b.children:
        ours, theirs = _by_name(a), _by_name(b)
        return (
            a.kind == b.kind
            and (b.kind != "LIST" or wanted.endswith("[]"))
            and set() < ours.keys() <= theirs.keys()  # DuckDB casts no struct without fields.
            and all(always_fits(ours[name].sql, theirs[name].sql, rounding) for name in ours)
        )
    if a.kind in INTEGERS and b.kind in INTEGERS:
        return all(x <= y for x, y in zip(INTEGERS[a.kind], INTEGERS[b.kind], strict=True))
    if a.kind in (*INTEGERS, "DECIMAL") and b.kind == "DECIMAL":
        spare = b.precision - b.scale - a.whole_digits
        return spare >= 0 if a.scale <= b.scale else spare > 0 and rounding == "fractions"
    if a.kind in (*INTEGERS, "DECIMAL") and b.kind in FLOATS:
        is_short = b.kind == "DOUBLE" and a.precision <= DIGITS_OF_A_DOUBLE
        keeps_wholes = bool(10**a.whole_digits < WHOLE_LIMITS[b.kind])
        return keeps_wholes and (is_short or not a.scale or rounding != "nothing")
    return (found, wanted) in _WIDER


def _by_name(of: Type) -> dict[str, Type]:
    return {fold(name): child for name, child in of.children}


def cast_column(column: Column, wanted: str, rounding: Rounding = "nothing") -> str:
    """An expression that gives a column a type, and fails on a value that it would change."""
    value, subject = quote(column.name), f'Column "{column.name}"'
    if rounding == "fractions" and {column.type, wanted} <= INTEGERS.keys():
        # A source or view may be read with a filter, which skips files only through a plain cast.
        return f"CAST({value} AS {wanted})"  # It fails by itself on a value that is out of range.
    opening = f"{subject} must be {spelled(wanted)}, but is {spelled(column.type)} and holds "
    return _checked(value, parse(column.type), parse(wanted), rounding, opening)


def cast_value(value: str, found: str | None, wanted: str, subject: str) -> str:
    """A checked cast of any expression, which is evaluated only once.

    If its type is unknown, `found` is None. The SQL then tests `typeof`, and DuckDB optimizes the
    check away when the type always fits.
    """
    plain, opening = f"CAST({value} AS {wanted})", f"{subject} must be {wanted}, but holds "
    if wanted == "JSON" or (found and always_fits(found, wanted, "fractions")):
        return plain
    of = parse(wanted)
    given = "__value" if found else "__value::VARCHAR"
    checked = _checked(given, parse(found or "VARCHAR"), of, "fractions", opening)
    if found:
        return _once(value, checked)
    fits = f"contains({literal(_fitting(wanted))}, '|' || typeof({value}) || '|')"
    if of.kind in ("DECIMAL", "DOUBLE"):  # Most numbers need not be read as text.
        is_small = f"abs(TRY_CAST(__value AS DOUBLE)) < 1e{DIGITS_OF_A_DOUBLE - 1 - of.scale}"
        checked = f"if({is_small}, CAST(__value AS {wanted}), {checked})"
    elif not of.children:  # So that a constant stays one, and a filter on it can skip files.
        fits += f" OR {_once(value, is_plainly_kept(given, wanted))}"
    return f"if({fits}, {plain}, {_once(value, checked)})"


def is_plainly_kept(text: str, wanted: str) -> str:
    """A SQL condition: whether DuckDB's own cast of a text to a type keeps its value."""
    plain = f"TRY_CAST({text} AS {wanted})"
    kept = _checked(text, parse("VARCHAR"), parse(wanted), "floats", None)
    return f"if({plain} IS NULL, false, {plain} IS NOT DISTINCT FROM {kept})"


def _once(value: str, expression: str) -> str:
    """Bind `value` to `__value` in an expression, so that it is evaluated once."""
    return f"list_transform([{value}], lambda __value: {expression})[1]"


@cache
def _fitting(wanted: str) -> str:
    """The types that can be cast to this one with no check, as `|A|B|`."""
    usual = [wanted, NULL, *INTEGERS, *FLOATS, *TIMESTAMPS]
    if parse(wanted).kind in ("DECIMAL", *FLOATS):
        usual += (f"DECIMAL({p},{s})" for p in range(1, 39) for s in range(p + 1))
    return f"|{'|'.join(each for each in usual if always_fits(each, wanted, 'fractions'))}|"


def _checked(value: str, found: Type, wanted: Type, rounding: Rounding, opening: str | None) -> str:
    """SQL for a checked cast, which recurses into nested types.

    For a value that would change, it raises an error that starts with `opening`, or gives NULL if
    there is no `opening`.
    """
    if found.sql == wanted.sql:
        return value
    if always_fits(found.sql, wanted.sql, rounding):
        return f"CAST({value} AS {wanted.sql})"
    advice = ", which that type cannot keep exactly. Cast or round it first, or change the type."

    def failure(shown: str) -> str:
        message = f"{literal(opening or '')} || {shown}::VARCHAR || {literal(advice)}"
        return f"error({message})" if opening else "NULL"

    if not wanted.children:
        result, is_kept = attempt(value, found, wanted, rounding)
        is_null = f"({value} ->> '$') IS NULL" if found.kind == "JSON" else f"{value} IS NULL"
        kept = f"CASE WHEN {is_kept} THEN {result} END"
        return f"coalesce({kept}, CASE WHEN NOT {is_null} THEN {failure(value)} END)"
    if found.kind != wanted.kind:  # First split it into parts of text, which rounds nothing.
        text = "JSON" if found.kind == "JSON" else "VARCHAR"
        parts = [(name, "VARCHAR" if name == "key" else text) for name, _ in wanted.children]
        found = parse(nested(wanted.kind, parts))
        value = f"CAST({value} AS {found.sql})"
    given = {fold(name): (part, of) for name, part, of in parts_of(value, found)}
    casts = [
        _checked(*given.pop(fold(name), ("NULL", parse(NULL))), child, rounding, opening)
        for name, child in wanted.children
    ]
    result = f"CAST({with_parts(value, found, casts)} AS {wanted.sql})"
    for lost, _ in given.values():
        result = f"CASE WHEN {lost} IS NULL THEN {result} ELSE {failure(value)} END"
    return result
