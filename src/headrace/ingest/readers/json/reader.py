"""JSON files as rows. DuckDB's reader rounds long numbers and drops repeated keys."""

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from headrace.core.errors import DataError
from headrace.core.names import fold, quote
from headrace.engine import types
from headrace.engine.rows import selected
from headrace.engine.types import INTEGERS
from headrace.ingest.duplicates import OverlapCheck
from headrace.ingest.files.user_file import UserFile, named
from headrace.ingest.progress import Meter
from headrace.ingest.reader import FileRows, FormatReader, TypeMismatch
from headrace.ingest.readers.csv.column_types import typed
from headrace.ingest.readers.json.staging import JsonColumns, Staged, stage_lines, stage_objects
from headrace.pipeline.csv_options import CsvOptions

#: Text is never read as one of these, since JSON has its own way to write them.
_OWN_TO_JSON = {*INTEGERS, "FLOAT", "DOUBLE", "BOOLEAN", "JSON", "LIST", "STRUCT", "MAP"}


class JsonReader(FormatReader):
    format, title, order = "json", "JSON", 80
    suffixes = (".json", ".jsonl", ".ndjson")
    options = ("encoding", "text", "decimal", "date_order")

    def check_overlap(self, file: UserFile, check: OverlapCheck) -> None:
        check.by_prefix(file)

    def read(
        self, files: Sequence[UserFile], known: Mapping[str, str], meter: Meter
    ) -> Iterator[FileRows]:
        """A row for each object and a column for each key."""
        session, options, staged = self.session, self.request.csv, None
        if not options.encoding:
            staged = stage_lines(session, files, JsonColumns(known, options), meter)
        if not staged:
            columns, encoding = JsonColumns(known, options), options.encoding or "utf-8"
            staged = stage_objects(session, files, columns, encoding, meter, self.notify)
        if staged:
            yield self._typed(staged, files, known)

    def _typed(
        self, staged: Staged, files: Sequence[UserFile], known: Mapping[str, str]
    ) -> FileRows:
        (columns, targets, scan), session, options = staged, self.session, self.request.csv
        select = ", ".join(
            f"{'NULL' if target.arrow == pa.null() else f'c{i}'}::{target.sql} "
            f"AS {quote(columns.names[key])}"
            for i, (key, target) in enumerate(targets.items())
        )
        rows = session.describe(selected(select, scan))

        def file_with(name: str) -> str:
            return next(iter(columns.profiles[fold(name)].kinds.values()), files[0].name)

        # Text becomes dates and the like only where the table or a folder's name asks for it.
        kept = tuple(
            key
            for key, target in targets.items()
            if target.sql != "VARCHAR"
            or key in columns.as_text
            or (
                key in columns.in_files and types.parse(known.get(key, "JSON")).kind in _OWN_TO_JSON
            )
        )
        reading = CsvOptions(text=kept, decimal=options.decimal, date_order=options.date_order)
        try:
            return FileRows(
                typed(session, rows, known, reading, ",", lambda _: None), files, file_with
            )
        except TypeMismatch:
            raise
        except DataError as error:
            raise DataError(f"{named(files)}: {error}") from error


READER = JsonReader
