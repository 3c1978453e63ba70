"""Opening CSV and JSON files as text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from headrace.core.errors import DataError

MAX_ROW_BYTES = 64 * 2**20
HAS_NUL = "It holds NUL bytes. If it is UTF-16, pass --encoding utf-16."


@contextmanager
def open_text(path: Path, encoding: str, newline: str | None = "") -> Iterator[io.TextIOWrapper]:
    """As `Path.open`, but a wrong encoding is a DataError that names the option to pass."""
    try:
        file = path.open(encoding=encoding, newline=newline)
    except LookupError:
        raise DataError(f'"{encoding}" is not the name of an encoding.') from None
    try:
        with file:
            yield file
    except UnicodeError:
        if encoding not in ("utf-8", "utf-8-sig"):
            raise DataError(f"It is not {encoding}.") from None
        raise DataError(
            "It is not UTF-8 text. Name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
