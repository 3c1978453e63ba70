"""An Excel workbook with a sheet for each table. It is always written whole."""

import base64
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import xlsxwriter
from xlsxwriter.exceptions import XlsxWriterException

from headrace.core.errors import DataError, ExportError
from headrace.core.names import TableName, quote
from headrace.engine import types
from headrace.export.staging import put_file, staging
from headrace.export.values import Conversion, as_double, as_text, explained, fetched
from headrace.export.writer import ExportContext, Receipt, Transfer, Writer, fitted, not_ours
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.schema import Column

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
_LONGEST_NAME, _LONGEST_ZIP_COMMENT = 31, 65_535
_FORBIDDEN_IN_NAME = re.compile(r"[\[\]:*?\\]|^'|'$|(?i:^history$)")
_MICROSECONDS_A_DAY = 86_400 * 10**6
#: Excel's number for 1 January 1970. It counts the days before March 1900 wrongly.
_EPOCH, _DATES = 25_569, "BETWEEN '1900-03-01' AND '9999-12-31 23:59:59'"
_TIMESTAMP_FORMAT = "yyyy-mm-dd hh:mm:ss"


class _Digits(float):
    """XlsxWriter formats a number with 16 digits, and a double may need 17."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self).removesuffix(".0")


@contextmanager
def opened(context: ExportContext) -> Iterator[Writer]:
    path = Path(str(context.destination))
    with staging(path) as scratch:
        receipts = _read_receipts(path) if path.exists() and path.stat().st_size else {}
        if receipts is None and not context.replace:
            raise not_ours(path)
        try:
            yield WorkbookWriter(context, scratch / "draft.xlsx", receipts or {})
        except XlsxWriterException as error:
            raise ExportError(f"Cannot write {path}: {error}") from error


class WorkbookWriter(Writer):
    keeps_tables = False

    def __init__(self, context: ExportContext, draft: Path, receipts: dict[str, Receipt]) -> None:
        self._context, self._draft, self._held = context, draft, receipts
        self._written: dict[str, Receipt] = {}
        options = {"constant_memory": True, "tmpdir": draft.parent, "use_zip64": True}
        self._book = xlsxwriter.Workbook(draft, options)

    def name_of(self, table: TableName) -> str:
        name = self._context.short_name(table)
        return fitted(name, 2 * _LONGEST_NAME, _FORBIDDEN_IN_NAME.sub("_", name), "utf-16-le")

    def receipts(self) -> dict[str, Receipt]:
        return self._held

    def exists(self, table: TableName) -> bool:
        return False  # The file as a whole is Headrace's, or may be replaced.

    def is_intact(self, receipt: Receipt) -> bool:
        return True

    def replace(self, transfer: Transfer) -> int:
        session, columns = self._context.session, transfer.rows.columns
        if len(columns) > _MOST_COLUMNS or session.count(transfer.rows.sql) > _MOST_ROWS:
            raise DataError(
                f"{transfer.table} is too large for a sheet, which holds {_MOST_ROWS:,} rows and "
                f"{_MOST_COLUMNS:,} columns. Export it to a database or a folder."
            )
        sheet, row = self._sheet_for(transfer), 0
        numbers, texts = list(map(_number, columns)), list(map(_text, columns))
        styles = [self._book.add_format({"num_format": each.type}) for each in numbers]
        values = [
            value
            for number, text in zip(numbers, texts, strict=True)
            for value in (number.value, f"CASE WHEN {number.value} IS NULL THEN {text.checked} END")
        ]
        with explained(session, transfer, texts):
            for batch in fetched(session, values, transfer.rows.sql):
                for cells in batch:
                    row += 1
                    _write_row(sheet, row, cells, styles)
        self._written[transfer.name] = transfer.receipt
        return row

    def drop(self, table: TableName) -> bool:
        return True

    def commit(self) -> None:
        self._book.close()
        # A program that saves the workbook drops the archive's comment, or changes its members.
        with zipfile.ZipFile(self._draft, "a") as archive:
            comments = (_comment(archive, receipts) for receipts in (self._written, {}))
            archive.comment = next(each for each in comments if len(each) <= _LONGEST_ZIP_COMMENT)
        put_file(self._draft, Path(str(self._context.destination)))

    def _sheet_for(self, transfer: Transfer) -> Any:
        """A new sheet with its header. The table's description is a note on the first cell."""
        sheet, bold = self._book.add_worksheet(transfer.name), self._book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for n, column in enumerate(transfer.rows.columns):
            sheet.set_column(n, n, max(len(column.name) + 2, 24 if "TIME" in column.type else 12))
            sheet.write_string(0, n, column.name, bold)
            if notes := list(filter(None, (None if n else transfer.description, column.doc))):
                sheet.write_comment(0, n, "\n\n".join(notes)[:_LONGEST_TEXT])
        return sheet


def _write_row(sheet: Any, row: int, cells: tuple[Any, ...], styles: list[Any]) -> None:
    """Each column has two cells: its value as a number or a boolean, and otherwise as text."""
    for n, (number, text, style) in enumerate(zip(cells[::2], cells[1::2], styles, strict=True)):
        if text is not None:
            sheet.write_string(row, n, text)
        elif isinstance(number, bool):
            sheet.write_boolean(row, n, number)
        elif number is not None:
            sheet.write_number(row, n, _Digits(number), style)


def _number(column: Column) -> Conversion:
    """A column as numbers with a display format. NULL where Excel's would not be exact."""
    name, of = quote(column.name), types.parse(column.type)
    if of.kind == "BOOLEAN":
        return Conversion("General", name)
    if of.kind in types.FLOATS:
        is_normal = (
            f"isfinite({name}) AND ({name} = 0 OR abs({name}::DOUBLE) BETWEEN 3e-308 AND 1e308)"
        )
        return Conversion("General", f"CASE WHEN {is_normal} THEN {as_double(name, of)} END")
    if of.kind == "DECIMAL" or of.kind in types.INTEGERS:
        digits = f"length(trim(replace({name}::VARCHAR, '.', ''), '-0'))"
        value = f"CASE WHEN {digits} <= {types.DIGITS_OF_A_DOUBLE} THEN {as_double(name, of)} END"
        return Conversion(f"0.{'0' * min(of.scale, 30)}".rstrip("."), value)
    if of.kind in ("DATE", types.TIMESTAMPTZ, *types.TIMESTAMPS):
        micros = f"try(epoch_us({name}))"
        exact = f"make_timestamp({micros}) {_DATES} AND {micros} % 1000 = 0"
        exact += f" AND nanosecond({name}) % 1000 = 0" if of.kind == "TIMESTAMP_NS" else ""
        formats = {"DATE": "yyyy-mm-dd", types.TIMESTAMPTZ: f'{_TIMESTAMP_FORMAT} "UTC"'}
        value = f"CASE WHEN {exact} THEN {_EPOCH} + {micros}::DOUBLE / {_MICROSECONDS_A_DAY} END"
        return Conversion(formats.get(of.kind, _TIMESTAMP_FORMAT), value)
    if of.kind == "TIME":
        exact = f"epoch_us({name}) % 1000 = 0 AND hour({name}) < 24"
        value = f"CASE WHEN {exact} THEN epoch_us({name})::DOUBLE / {_MICROSECONDS_A_DAY} END"
        return Conversion("hh:mm:ss", value)
    return Conversion("General", "NULL")


def _text(column: Column) -> Conversion:
    text = as_text(column)
    # Excel counts a character beyond the basic plane as two.
    length = rf"length(regexp_replace({text}, '[\x{{10000}}-\x{{10FFFF}}]', '..', 'g'))"
    unfit = f"CASE WHEN strlen({text}) > {_LONGEST_TEXT} THEN {length} > {_LONGEST_TEXT} END"
    advice = f"A cell holds {_LONGEST_TEXT:,} characters. Shorten it, or export to a database."
    return Conversion("", text, unfit, advice)


def _members(archive: zipfile.ZipFile) -> str:
    return digest([(member.filename, member.CRC) for member in archive.infolist()])


def _comment(archive: zipfile.ZipFile, receipts: dict[str, Receipt]) -> bytes:
    return base64.b64encode(zlib.compress(msgspec.json.encode((_members(archive), receipts))))


def _read_receipts(path: Path) -> dict[str, Receipt] | None:
    """None unless the workbook is exactly as Headrace wrote it."""
    with suppress(zipfile.BadZipFile, zlib.error, ValueError), zipfile.ZipFile(path) as archive:
        content = zlib.decompress(base64.b64decode(archive.comment))
        members, receipts = msgspec.json.decode(content, type=tuple[str, dict[str, Receipt]])
        return receipts if members == _members(archive) else None
    return None
