"""Where cells and rows begin and end in CSV text, by the rules that DuckDB reads with.

Python's `csv` module cannot serve: its limit on the size of a cell is one for the whole process.
"""

import re
from collections.abc import Iterator

from headrace.core.errors import DataError
from headrace.pipeline.csv_options import CsvOptions


class Dialect:
    """A delimiter, a quote and an escape."""

    def __init__(self, delimiter: str, options: CsvOptions) -> None:
        if len(delimiter) != 1:
            raise DataError(f"The delimiter must be one character, not {delimiter!r}.")
        self.delimiter, self.quote = delimiter, options.quote
        comma, mark = re.escape(delimiter), re.escape(options.quote)
        escape = re.escape(options.escape or options.quote)
        self._escaped = f"{mark}{mark}" + ("" if escape == mark else f"|{escape}(?s:.)")
        # A quote opens a value only at the start of a cell, or after one space there.
        space = "" if delimiter == " " else " ?"
        run, rest = f"[^{mark}{escape}]*+", rf"[^{comma}\r\n]*+"
        quoted = f"(?>{run}(?:(?:{self._escaped}){run})*)"
        self._any_cell = re.compile(
            rf"(?:({space}){mark}({quoted}){mark}?)?({rest})({comma}|\r\n?|\n|\Z)"
        )
        cell = f"(?>{space}{mark}{quoted}{mark}{' *' * bool(space)}|(?!{space}{mark}){rest})"
        #: One row whose quotes are all closed. Group 1 is the row without its line end.
        self._row = re.compile(rf"((?>{cell}(?:{comma}{cell})*))(?:\r\n?|\n|\Z)")
        self._has_escape = escape != mark
        other = rf"[^{comma}{mark}\r\n]"
        #: A quote that is not at a cell's edge, in text whose quoted parts are each one quote.
        self._stray_quote = re.compile(f"{mark}(?:{other}|(?<={other}{mark}))")

    def rows(self, text: str) -> tuple[list[str], str]:
        """The rows without their line ends, and the text from the first with a fault in quoting."""
        parts = text.split(self.quote)
        unquoted = self.quote.join(parts[::2] + [""] * (1 - len(parts) % 2))
        if self._has_escape or "\0" in text or self._stray_quote.search(unquoted):
            return self._rows_one_by_one(text)
        # Every other part lies within quotes, so the rest has the line ends of rows, and no others.
        for line_end in ("\r\n", "\r", "\n"):
            unquoted = unquoted.replace(line_end, "\0")
        parts[::2] = unquoted.split(self.quote)[: (len(parts) + 1) // 2]
        *rows, rest = self.quote.join(parts).split("\0")
        return ([*rows, rest], "") if rest and len(parts) % 2 else (rows, rest)

    def _rows_one_by_one(self, text: str) -> tuple[list[str], str]:
        rows, at = [], 0
        while at < len(text) and (match := self._row.match(text, at)):
            rows.append(match[1])
            at = match.end()
        return rows, text[at:]

    def split(self, text: str) -> Iterator[tuple[list[str], int]]:
        """The cells of each row, and where the row ends. Faults in quoting are read past."""
        cells: list[str] = []
        for match in self._any_cell.finditer(text):
            space, quoted, rest, end = match.groups("")
            if not (cells or match[0]):
                return
            if cells or match[0] != end or end == self.delimiter:  # An empty line has no cell.
                cells.append(space + re.sub(self._escaped, lambda m: m[0][1], quoted) + rest)
            if end != self.delimiter:
                yield cells, match.end()
                cells = []
