"""Checked casts between types that are not nested: SQL for the cast, and SQL that verifies it."""

from typing import Literal, NamedTuple

from headrace.engine.types import FLOATS, INSTANTS, INTEGERS, TIMESTAMPS, TIMESTAMPTZ, Type, parse

#: Which rounding is allowed: none; only into a float type; or also to a decimal's scale.
Rounding = Literal["nothing", "floats", "fractions"]

#: Each float type holds every whole number up to this.
WHOLE_LIMITS = {"FLOAT": 2**24, "DOUBLE": 2**53}
#: The digits of a fraction of a second that each type keeps.
_SECOND_DIGITS = {
    **dict.fromkeys(("TIME", "TIME WITH TIME ZONE", "INTERVAL", "TIMESTAMP", TIMESTAMPTZ), 6),
    **dict.fromkeys(("TIME_NS", "TIMESTAMP_NS", "TIMESTAMPTZ_NS"), 9),
    "TIMESTAMP_MS": 3,
    "TIMESTAMP_S": 0,
}


class Attempt(NamedTuple):
    """A cast and its check, both as SQL expressions."""

    #: NULL if the cast fails.
    result: str
    #: True if the result equals the original value.
    is_kept: str = "true"


def attempt(value: str, found: Type, wanted: Type, rounding: Rounding) -> Attempt:
    cast = f"TRY_CAST({value} AS {wanted.sql})"
    if found.kind in ("VARCHAR", "ENUM"):
        return _from_text(f"{value}::VARCHAR", wanted, rounding)
    if found.kind == "JSON":
        return _from_text(f"({value} ->> '$')", wanted, rounding)
    if found.kind in FLOATS and wanted.kind in INTEGERS:
        # A float this large may be an integer that pandas has rounded, to put NaN beside it.
        is_sure = f" AND abs({value}) < {WHOLE_LIMITS[found.kind]}" if rounding == "floats" else ""
        return Attempt(cast, f"{value} = trunc({value}){is_sure}")
    if found.kind in FLOATS and wanted.kind == "DECIMAL":
        return _float_to_decimal(value, found, wanted, rounding)
    if found.kind == "DECIMAL" and wanted.kind in FLOATS:
        return _decimal_to_float(value, wanted, rounding)
    if found.kind == wanted.kind == "DECIMAL" and rounding == "fractions":
        return Attempt(cast)
    if (found.kind, wanted.kind) == ("DOUBLE", "FLOAT") and rounding != "nothing":
        is_small = f"abs({cast}) < {WHOLE_LIMITS['FLOAT']} AND {cast} <> 0"
        return Attempt(cast, f"({is_small}) OR {value} IN ({cast}, {cast}::VARCHAR::DOUBLE)")
    # DuckDB casts between these and nanoseconds only in two steps.
    is_coarse = {found.kind, wanted.kind} & {"TIMESTAMP_S", "TIMESTAMP_MS"}
    via = "TIMESTAMP" if is_coarse else None
    cast = _tried(value, via, wanted.sql)
    return Attempt(cast, f"{_tried(cast, via, found.sql)} = {value}")


def _tried(value: str, *steps: str | None) -> str:
    """TRY_CAST through each of these types in turn."""
    for step in filter(None, steps):
        value = f"TRY_CAST({value} AS {step})"
    return value


def _float_to_decimal(value: str, found: Type, wanted: Type, rounding: Rounding) -> Attempt:
    """A float with a fraction is taken as the shortest decimal that prints it, such as 0.1."""
    written = _from_text(f"{value}::VARCHAR", wanted, rounding)
    is_whole = f"{value} = trunc({value})"
    result = f"if({is_whole}, {_tried(value, 'HUGEINT', wanted.sql)}, {written.result})"
    if found.kind == "DOUBLE" and rounding == "fractions":  # Quicker, and right to 15 digits.
        result = f"if(abs({value}) < 1e{14 - wanted.scale}, {_tried(value, wanted.sql)}, {result})"
    is_kept = f"{is_whole} OR {written.is_kept}"
    if rounding == "floats":  # The error of a float's own arithmetic, as in 0.1 + 0.2.
        is_kept += f" OR abs({written.result}::DOUBLE - {value}) <= abs({value}) * 1e-14"
    return Attempt(result, "true" if rounding == "fractions" else is_kept)


def _decimal_to_float(value: str, wanted: Type, rounding: Rounding) -> Attempt:
    written = _from_text(f"{value}::VARCHAR", wanted, rounding)
    if rounding == "nothing":
        return written
    is_small = f"abs({value}::DOUBLE) < {WHOLE_LIMITS[wanted.kind] - 1}"
    result = f"if({is_small}, {_tried(value, 'DOUBLE', wanted.sql)}, {written.result})"
    return Attempt(result, f"CASE WHEN {is_small} THEN true ELSE {written.is_kept} END")


def _from_text(text: str, wanted: Type, rounding: Rounding) -> Attempt:
    """Check what DuckDB's casts from text lose silently: digits, times of day and zones."""
    cast, kind = _tried(text, wanted.sql), wanted.kind
    if kind in FLOATS:
        return Attempt(cast, _is_float(text, cast, kind, rounding))
    if kind in (*INTEGERS, "BIGNUM") or (kind == "DECIMAL" and rounding != "fractions"):
        is_plain = f"{cast}::VARCHAR = {text}"
        return Attempt(cast, f"if({is_plain}, true, {_places(text)} <= {wanted.scale})")
    if kind == "DATE":
        return Attempt(cast, rf"NOT regexp_matches({text}, '\d[ T]+[0:.]*[1-9]')")
    if kind not in _SECOND_DIGITS:
        return Attempt(cast)
    is_kept = rf"NOT regexp_matches({text}, '\.\d{{{_SECOND_DIGITS[kind]}}}0*[1-9]')"
    has_zone = rf"regexp_matches({text}, ':[\d.]+ *[-+A-Za-z]')"
    is_simple = f"{text} LIKE '____-__-_____:__:__'"  # No room for a fraction or a zone.
    is_kept, has_zone = f"if({is_simple}, true, {is_kept})", f"if({is_simple}, false, {has_zone})"
    if kind in TIMESTAMPS:  # A time with a zone is given in the session's.
        instant = parse("TIMESTAMPTZ_NS" if kind == "TIMESTAMP_NS" else TIMESTAMPTZ)
        local = attempt(_tried(f"trim({text})", instant.sql), instant, wanted, rounding)
        is_kept += f" AND if({has_zone}, {local.is_kept}, true)"
        return Attempt(f"if({has_zone}, {local.result}, {cast})", is_kept)
    if kind not in (*INSTANTS, "INTERVAL"):
        is_kept += rf" AND NOT regexp_matches({text}, '^\s*\d+[-/]')"
    return Attempt(cast, is_kept + (f" AND NOT {has_zone}" if kind in ("TIME", "TIME_NS") else ""))


def _is_float(text: str, cast: str, kind: str, rounding: Rounding) -> str:
    """SQL: whether a float equals the number in a text, or prints with the same digits."""
    is_small = f"WHEN abs({cast}) < {WHOLE_LIMITS[kind]} AND {cast} <> 0 THEN true"
    return (
        f"CASE {'' if rounding == 'nothing' else is_small} "
        f"WHEN {_digits(text)} = {_digits(f'{cast}::VARCHAR')} THEN true "
        f"ELSE {cast} <> 0 AND {_places(text)} <= 0 "
        f"AND {_tried(cast, 'HUGEINT')} = {_tried(text, 'HUGEINT')} END"
    )


def _digits(number: str) -> str:
    """The significant digits of a number's text."""
    return rf"trim(regexp_replace({number}, '[eE].*|\D', '', 'g'), '0')"


def _places(number: str) -> str:
    """How many decimal places a number's text needs. It is negative for 1200."""
    digits = rf"length(rtrim(regexp_replace({number}, '[eE].*|\D', '', 'g'), '0'))"
    whole = rf"length(regexp_replace({number}, '[.eE].*|\D', '', 'g'))"
    exponent = _tried(rf"regexp_extract({number}, '[eE]([-+]?\d+)', 1)", "BIGINT")
    return f"{digits} - {whole} - coalesce({exponent}, 0)"
