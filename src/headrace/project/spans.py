"""Lengths of time, such as `3d` and `1mo`."""

import re

from headrace.project.syntax.options import Reader

_UNITS = {
    "s": "second",
    "m": "minute",
    "h": "hour",
    "d": "day",
    "w": "week",
    "mo": "month",
    "y": "year",
}
_SPAN = re.compile(r"(\d{1,9}) *(mo|[smhdwy])")


def interval(text: object) -> str | None:
    """A span as a SQL INTERVAL. Parts add up, as in `1d12h`."""
    parts = _SPAN.findall(str(text).lower())
    if not parts or _SPAN.sub("", str(text).lower()).strip():
        return None
    return f"INTERVAL '{' '.join(f'{int(count)} {_UNITS[unit]}' for count, unit in parts)}'"


def read_span(reader: Reader, key: str, whole: bool = False) -> str | None:
    """As SQL: an INTERVAL or, with `whole`, a number."""
    if (value := reader.raw(key)) is None:
        return None
    if whole and re.fullmatch(r"\d{1,18}", str(value)):
        return str(int(value))
    if not whole and (found := interval(value)):
        return found
    wanted = "a whole number" if whole else "a span of time, such as 30m, 6h, 3d or 1mo"
    reader.fail(key, f'"{key}" must be {wanted}, not {value!r}.')
    return None
