"""Reading an option that is a duration, such as `3d`, or a range of an integer cursor."""

import re

from headrace.core.units import interval
from headrace.project.syntax.options import Reader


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
