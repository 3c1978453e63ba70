"""Where the table is in a CSV file: its delimiter, its header and its width."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from headrace.core.errors import DataError
from headrace.core.names import fold
from headrace.ingest.files.text import HAS_NUL, MAX_ROW_BYTES, open_text
from headrace.ingest.readers.csv.dialect import Dialect
from headrace.pipeline.csv_options import CsvOptions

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
    #: The number of characters before the first row of data.
    data_start: int
    #: Whether quotes are escaped, or a row above the data has one that is not around a whole cell.
    has_odd_quotes: bool
    #: Whether it quotes values that need no quotes, so that `""` may be how it writes a NULL.
    quotes_freely: bool = False


def find_layout(path: Path, options: CsvOptions) -> Layout:
    """Judged on the start of the file, by trying each delimiter."""
    with open_text(path, "utf-8-sig") as file:
        sample = file.read(_SAMPLE_CHARACTERS) + file.readline(MAX_ROW_BYTES)
    if "\0" in sample:
        raise DataError(HAS_NUL)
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
    return layout._replace(quotes_freely=bool(needless))


def _layout(sample: str, delimiter: str, options: CsvOptions) -> tuple[tuple[int, ...], Layout]:
    """A score of how well a delimiter fits, and the layout that it gives."""
    skip = options.skip
    split = list(islice(Dialect(delimiter, options).split(sample), _SAMPLE_ROWS + (skip or 0)))
    rows = [cells for cells, _ in split]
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
    start = split[skip][1] if header else 0
    edge, mark = re.escape(f"{delimiter}\r\n"), re.escape(options.quote)
    above = re.sub(f"(?<![^{edge}]){mark}[^{mark}\r\n]*{mark}(?![^{edge}])", "", sample[:start])
    is_odd = options.quote in above or options.escape not in (None, options.quote)
    names = tuple(map(_name, header))
    return score, Layout(delimiter, titles, skip + 1, names, padded, start, is_odd)


def _header_index(rows: list[list[str]], filled: list[int], width: int) -> int:
    """The header's row, below any blank rows and titles. A title is a row with one cell."""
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
