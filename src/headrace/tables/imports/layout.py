"""Where the table is in a CSV file: its delimiter, its header and its width."""

import csv
import gzip
import io
from collections import Counter
from pathlib import Path
from typing import IO, Any, NamedTuple

from headrace.graph.csv import CsvOptions
from headrace.graph.errors import DataError
from headrace.graph.names import fold

MAX_ROW_BYTES = 64 * 2**20
_DELIMITERS = (",", ";", "\t", "|")
_SAMPLE_CHARACTERS = 2**20
_SAMPLE_ROWS = 200


class Layout(NamedTuple):
    delimiter: str
    #: The rows above the header that are not blank, as text.
    titles: list[str]
    #: The number of rows before the first of data.
    skip: int
    #: One for each cell of a row. Empty where the header has no name.
    names: list[str]
    #: Whether a space follows each delimiter, as in `a, b, c`.
    padded: bool


def open_text(path: Path, encoding: str, newline: str | None = "") -> IO[str]:
    if path.suffix == ".gz":
        return gzip.open(path, "rt", encoding=encoding, newline=newline)
    return path.open(encoding=encoding, newline=newline)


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
        raise DataError("It holds NUL bytes. If it is UTF-16, pass --encoding utf-16.")
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    delimiters = [options.delimiter] if options.delimiter else _DELIMITERS
    layouts = [_layout(sample, delimiter, options) for delimiter in delimiters]
    layout = max(layouts, key=lambda pair: pair[0])[1]
    if not any(layout.names):
        raise DataError("It is empty. A CSV file needs a header that names its columns.")
    repeated = [n for n, times in Counter(map(fold, layout.names)).items() if n and times > 1]
    if repeated:
        raise DataError(f'Its header names the column "{repeated[0]}" twice. Rename one of them.')
    return layout


def _layout(sample: str, delimiter: str, options: CsvOptions) -> tuple[tuple[int, ...], Layout]:
    """The layout that a delimiter gives, after a score of how well it fits."""
    skip = options.skip
    reader = csv.reader(io.StringIO(sample, newline=""), **dialect(delimiter, options))
    rows = [row for _, row in zip(range(_SAMPLE_ROWS + (skip or 0)), reader, strict=False)]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widths = Counter(len(row) for row, cells in zip(rows, filled, strict=True) if cells)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    if skip is None:
        skip = _header_index(rows, filled, width)
    header = rows[skip] if skip < len(rows) else []
    titles = [delimiter.join(row).strip(delimiter) for row in rows[:skip] if any(row)]
    padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    agreeing = sum(len(row) == len(header) for row in rows[skip:])
    score = (len(header) > 1, agreeing, len(header))
    return score, Layout(delimiter, titles, skip + 1, [_name(cell) for cell in header], padded)


def _header_index(rows: list[list[str]], filled: list[int], width: int) -> int:
    """Past blank rows and titles: rows of one cell, above a header of several names."""
    first = next((index for index, cells in enumerate(filled) if cells), 0)
    index = next((i for i in range(first, len(rows)) if filled[i] > 1), first)
    if index == first or len(rows[index]) != width or not rows[first][0].strip():
        return first
    if _has_numbers(rows[index]):
        return first
    # A header of one column, above values that happen to hold the delimiter, looks much the same.
    stands_apart = index > first + 1 or len(rows[first]) > 1 or rows[first][0].startswith("sep=")
    has_data = any(map(_has_numbers, rows[index + 1 :])) or (width > 2 and rows[index + 1 :])
    if stands_apart or has_data:
        return index
    if rows[index + 1 :] and all(len(row) == width for row in rows[index:] if row):
        raise DataError(
            f'Nothing tells whether "{rows[first][0][:40]}" is a title or the name of its one '
            "column. Pass --skip 1 for a title, or --skip 0."
        )
    return first


def _has_numbers(row: list[str]) -> bool:
    return any(cell.strip()[:1].isdigit() for cell in row)


def _name(cell: str) -> str:
    name = cell.strip()
    return name[1:-1] if len(name) > 1 and name[0] == name[-1] == '"' else name
