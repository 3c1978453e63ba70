"""Reading workbooks. A sheet is written out as clean CSV, and gets its types as CSV does."""

import csv
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from headrace.core.errors import DataError
from headrace.core.extras import needing
from headrace.core.names import fold
from headrace.ingest.files.user_file import UserFile
from headrace.ingest.progress import Meter
from headrace.ingest.reader import FileRows, FormatReader
from headrace.ingest.readers.csv.reader import read_csv


class WorkbookReader(FormatReader):
    format, title, order = "xlsx", "Excel", 80
    suffixes = only_when_named = (".xlsx", ".xlsm")
    options = ("sheet", "skip", "decimal", "date_order", "null", "text", "null_in")

    def read(
        self, files: Sequence[UserFile], known: Mapping[str, str], meter: Meter
    ) -> Iterator[FileRows]:
        with_point: set[str] = set()
        copies = []
        for file in files:
            try:
                copies.append(self._as_csv(file, with_point, meter))
            except DataError as error:
                raise DataError(f"{file.name}: {error}") from error
            meter.done([file])
        options = replace(
            self.request.csv, delimiter=",", skip=0, encoding=None, quote='"', escape=None
        )
        options = replace(options, padded=False)
        rows = read_csv(self.session, copies, known, options, self.notify, with_point)
        yield rows._replace(files=files)

    def _as_csv(self, file: UserFile, with_point: set[str], meter: Meter) -> UserFile:
        """Adds to `with_point` the columns that have fractions stored as numbers."""
        with needing("excel", "Reading a workbook"):
            from headrace.ingest.readers.xlsx.header import split_header
            from headrace.ingest.readers.xlsx.sheet import as_text, open_sheet

        options, path = self.request.csv, self.session.scratch_path(".csv")
        nulls = {*options.null, *(text for each in options.null_in.values() for text in each)}
        with (
            open_sheet(file.path, self.request.sheet, nulls, meter.within) as sheet,
            path.open("w", encoding="utf-8", errors="replace", newline="") as out,
        ):
            names, rows = split_header(
                sheet, options.skip, lambda message: self.notify(f"{file.name}: {message}")
            )
            writer = csv.writer(out)
            writer.writerow(names)
            fractions: set[int] = set()
            for row in rows:
                fractions.update(index for index, value in enumerate(row) if type(value) is float)
                writer.writerow(map(as_text, row))
        with_point.update(fold(names[index] or f"column{index}") for index in fractions)
        return file._replace(path=path)


READER = WorkbookReader
