"""The cells of one sheet, a row at a time, with openpyxl."""

import re
import warnings
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHARED_STRINGS
from openpyxl.xml.functions import iterparse

from headrace.core.errors import DataError, did_you_mean, listed
from headrace.core.names import fold

Row = list[Any]

_CHUNK_BYTES, _OVERLAP_BYTES = 2**22, 2**15
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
#: A formula with no stored result. One whose result is empty text has the type "str".
_UNCALCULATED = re.compile(
    rb"""<c\b(?![^>]*\bt=["']str)([^>]*)><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v\s*/>|<v></v>)?</c>"""
)
#: What openpyxl lets through from a file that is damaged, or is no workbook.
_BROKEN = (
    BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    SyntaxError,
)


class MergedRange(NamedTuple):
    """A range of merged cells. Rows and columns count from 0, and both ends are in it."""

    left: int
    top: int
    right: int
    bottom: int


class Sheet(NamedTuple):
    #: From the first row and column, without the empty cells at a row's end.
    rows: Iterator[Row]
    merged: list[MergedRange]


class _Workbook(ExcelReader):  # type: ignore[misc]
    def read_strings(self) -> None:
        """As stored. openpyxl half undoes escapes, so the text `_x000D_` would become a break."""
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName.removeprefix("/")) as source:
                for _, node in iterparse(source):
                    if node.tag.endswith("}si"):
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()


@contextmanager
def open_sheet(
    path: Path, wanted: str | None, nulls: Collection[str], on_position: Callable[[int], None]
) -> Iterator[Sheet]:
    """An error value such as #DIV/0! is refused, unless it is among `nulls`."""
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = _Workbook(file, read_only=True, data_only=True, keep_links=False)
            book.read()
            sheet = _chosen(book.wb.worksheets, wanted)

            def rows() -> Iterator[Row]:
                for number, cells in enumerate(sheet.iter_rows()):
                    if number % 1000 == 0:
                        on_position(file.tell())
                    row = [_value(cell, nulls) for cell in cells]
                    while row and row[-1] is None:
                        row.pop()
                    yield row

            merged = _merged_ranges(sheet)
            yield Sheet(rows(), merged)
    except _BROKEN as error:
        raise DataError(
            f"It cannot be read as a workbook ({error}). If it has a password or is in the old "
            ".xls format, save it as a plain .xlsx file."
        ) from error


def _chosen(sheets: list[Any], wanted: str | None) -> Any:
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state too few, and the rest would be left out.
    if wanted is not None:
        names = [sheet.title for sheet in sheets]
        if not (found := [sheet for sheet in sheets if fold(sheet.title) == fold(wanted)]):
            hint = did_you_mean(wanted, names, f"Its sheets are {listed(names, 30)}.")
            raise DataError(f'It has no sheet "{wanted}".{hint}')
        return found[0]
    filled = [sheet for sheet in sheets if any(v is not None for r in sheet.values for v in r)]
    filled = [sheet for sheet in filled if sheet.sheet_state == "visible"] or filled
    if not filled:
        raise DataError("It is empty. A sheet needs a header that names its columns.")
    if filled[1:]:
        titles = listed((sheet.title for sheet in filled), 30)
        raise DataError(f"It has several sheets: {titles}. Pass --sheet NAME.")
    return filled[0]


def _merged_ranges(sheet: Any) -> list[MergedRange]:
    """Also refuses formulas with no result. While it streams, openpyxl reports neither."""
    ranges, text = set[bytes](), b""
    with sheet._get_source() as source:
        while chunk := source.read(_CHUNK_BYTES):
            text = text[-_OVERLAP_BYTES:] + chunk
            ranges.update(_MERGED.findall(text) if b"mergeCell" in text else ())
            if b"<f" in text and (formula := _UNCALCULATED.search(text)):
                cell = re.search(r"[A-Z]+\d+", formula[1].decode())
                raise DataError(
                    f"{f'Cell {cell[0]}' if cell else 'A cell'} has a formula that was never "
                    "calculated. Open the workbook in a spreadsheet program, and save it."
                )
    return [
        MergedRange(*(n - 1 for n in range_boundaries(each.decode()))) for each in sorted(ranges)
    ]


def _value(cell: Any, nulls: Collection[str]) -> Any:
    value = cell.value
    if isinstance(value, str):
        if cell.data_type == "e" and value not in nulls:
            raise DataError(
                f"Cell {cell.coordinate} holds the error {value}. Correct it, or pass "
                f"--null '{value}' to read it as NULL."
            )
        return (unescape(value) if "_x" in value else value) or None
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if type(value) is int and re.fullmatch("00+", code := cell.number_format):
        return str(value).zfill(len(code))  # A code such as 00123, kept as a formatted number.
    if type(value) is datetime and value.time() == time() and "h" not in cell.number_format.lower():
        return value.date()
    return value


def as_text(value: Any) -> str:
    """A cell's value as a CSV file would spell it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' * (value < timedelta())}{hours:02}{str(rest).removeprefix('0')}"
    return "" if value is None else str(value)
