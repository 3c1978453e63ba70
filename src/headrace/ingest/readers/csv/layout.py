"""Where the table is in a CSV file: its delimiter, its header and its width."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from headrace.core.errors import DataError
from headrace.core.names import fold
from headrace.model.csv_options import CsvOptions

MAX_ROW_BYTES = 64 * 2**20
#: Each of DuckDB's threads holds a few buffers of the longest row that it must expect.
_USUAL_ROW_BYTES = 2**22
_BLOCK_BYTES = 2**20
NOT_UTF8 = "It is not UTF-8 text. Name its encoding, as in --encoding cp1252 or --encoding utf-16."
HAS_NUL = "It holds NUL bytes. If it is UTF-16, pass --encoding utf-16."
_DELIMITERS = (",", ";", "\t", "|")
_SAMPLE_CHARACTERS = 2**20
_SAMPLE_ROWS = 200


class Layout(NamedTuple):
    delimiter: str
    #: The rows above the header that are not blank, as text.
    titles: tuple[str, ...]
    #: The number of rows before the first of data.
    skip: int
    #: One for each cell of a row. Empty where the header has no name.
    names: tuple[str, ...]
    #: Whether a space follows each delimiter, as in `a, b, c`.
    padded: bool
    #: The longest row to expect.
    row_bytes: int = _USUAL_ROW_BYTES
    #: Whether DuckDB can be left to skip to the data. Otherwise it may skip that too.
    is_plain: bool = True
    #: Whether it quotes values that need no quotes, so that `""` may be how it writes a NULL.
    quotes_freely: bool = False


def open_text(path: Path, encoding: str, newline: str | None = "") -> io.TextIOWrapper:
    try:
        return path.open(encoding=encoding, newline=newline)
    except LookupError:
        raise DataError(f'"{encoding}" is not the name of an encoding.') from None


@contextmanager
def decoding(options: CsvOptions) -> Iterator[None]:
    """Bytes that are not text name the option that settles it."""
    try:
        yield
    except UnicodeError:
        is_named = options.encoding not in (None, "utf-8")
        raise DataError(f"It is not {options.encoding}." if is_named else NOT_UTF8) from None


def dialect(delimiter: str, options: CsvOptions) -> dict[str, Any]:
    """The options as Python's `csv` takes them."""
    if len(delimiter) != 1:
        raise DataError(f"The delimiter must be one character, not {delimiter!r}.")
    escaping = {"escapechar": options.escape, "doublequote": False} if options.escape else {}
    return {"delimiter": delimiter, "quotechar": options.quote, **escaping}


def find_layout(path: Path, options: CsvOptions) -> Layout:
    with open_text(path, "utf-8-sig") as file:
        sample = file.read(_SAMPLE_CHARACTERS) + file.readline(MAX_ROW_BYTES)
    if "\0" in sample:
        raise DataError(HAS_NUL)
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    delimiters = [options.delimiter] if options.delimiter else _DELIMITERS
    layouts = [_layout(sample, delimiter, options) for delimiter in delimiters]
    layout = max(layouts, key=lambda pair: pair[0])[1]
    if not any(layout.names):
        raise DataError("It is empty. A CSV file needs a header that names its columns.")
    repeated = [n for n, times in Counter(map(fold, layout.names)).items() if n and times > 1]
    if repeated:
        raise DataError(f'Its header names the column "{repeated[0]}" twice. Rename one of them.')
    edge, mark = re.escape(f"{layout.delimiter}\r\n"), re.escape(options.quote)
    needless = re.search(rf"(?<![^{edge}]){mark}[\w.:-][\w .:-]*{mark}(?![^{edge}])", sample)
    return layout._replace(
        row_bytes=_row_bytes(path),
        is_plain=_is_plain(sample, layout, options),
        quotes_freely=bool(needless),
    )


def _is_plain(sample: str, layout: Layout, options: CsvOptions) -> bool:
    """Whether each row above the data is one line with sound quotes, and ends as the data's do."""
    lines = io.StringIO(sample, newline="").readlines()
    reader = csv.reader(lines, strict=True, **dialect(layout.delimiter, options))
    ends = set()
    try:
        for number, row in enumerate(islice(reader, layout.skip + _SAMPLE_ROWS), 1):
            if number <= layout.skip and (
                reader.line_num != number or any(options.quote in cell for cell in row)
            ):
                return False
            line = lines[reader.line_num - 1]
            ends.add(line[len(line.rstrip("\r\n")) :])
    except csv.Error:
        return reader.line_num > layout.skip and len(ends) < 2
    return len(ends - {""}) < 2


def _row_bytes(path: Path) -> int:
    """Measured here, since DuckDB drops a last row that is far longer than it expects."""
    longest = unbroken = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
            longest = max(longest, unbroken)
    if longest > MAX_ROW_BYTES:
        raise DataError(f"It has a row of over {MAX_ROW_BYTES // 2**20} MB.")
    return MAX_ROW_BYTES if longest > _BLOCK_BYTES else _USUAL_ROW_BYTES


def _layout(sample: str, delimiter: str, options: CsvOptions) -> tuple[tuple[int, ...], Layout]:
    """The layout that a delimiter gives, after a score of how well it fits."""
    skip = options.skip
    reader = csv.reader(io.StringIO(sample, newline=""), **dialect(delimiter, options))
    rows = list(islice(reader, _SAMPLE_ROWS + (skip or 0)))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widths = Counter(len(row) for row, cells in zip(rows, filled, strict=True) if cells)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    if skip is None:
        skip = _header_index(rows, filled, width)
    header = rows[skip] if skip < len(rows) else []
    titles = tuple(delimiter.join(row).strip(delimiter) for row in rows[:skip] if any(row))
    padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    agreeing = sum(len(row) == len(header) for row in rows[skip:])
    score = (len(header) > 1, agreeing, len(header))
    return score, Layout(delimiter, titles, skip + 1, tuple(map(_name, header)), padded)


def _header_index(rows: list[list[str]], filled: list[int], width: int) -> int:
    """Past blank rows and titles: rows of one cell, above a header of several names."""
    first = next((index for index, cells in enumerate(filled) if cells), 0)
    index = next((i for i in range(first, len(rows)) if filled[i] > 1), first)
    if index == first or len(rows[index]) != width or not rows[first][0].strip():
        return first
    if _has_numbers(rows[index]):
        if len(rows[first]) > 2:  # As above a header of years.
            raise _title_or_name(rows[first][0], index)
        return first
    # A header of one column, above values that happen to hold the delimiter, looks much the same.
    stands_apart = index > first + 1 or len(rows[first]) > 1 or rows[first][0].startswith("sep=")
    has_data = any(map(_has_numbers, rows[index + 1 :])) or (width > 2 and rows[index + 1 :])
    if stands_apart or has_data:
        return index
    if rows[index + 1 :] and all(len(row) == width for row in rows[index:] if row):
        raise _title_or_name(rows[first][0], index)
    return first


def _title_or_name(text: str, lines: int) -> DataError:
    return DataError(
        f'Nothing tells whether "{text[:40]}" is a title or the name of a column. '
        f"Pass --skip {lines} for a title, or --skip 0."
    )


def _has_numbers(row: list[str]) -> bool:
    return any(cell.strip()[:1].isdigit() for cell in row)


def _name(cell: str) -> str:
    name = cell.strip()
    return name[1:-1] if len(name) > 1 and name[0] == name[-1] == '"' else name
