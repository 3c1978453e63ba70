"""The reader of JSON files. DuckDB's own rounds long numbers and drops repeated keys."""

from collections.abc import Iterator, Mapping, Sequence

from headrace.ingest.duplicates import OverlapCheck
from headrace.ingest.files.user_file import UserFile
from headrace.ingest.progress import Meter
from headrace.ingest.reader import FileRows, FormatReader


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
        from headrace.ingest.readers.json.rows import typed_rows
        from headrace.ingest.readers.json.staging import JsonColumns, stage_lines, stage_objects

        session, options, staged = self.session, self.request.csv, None
        if not options.encoding:
            staged = stage_lines(session, files, JsonColumns(known, options), meter)
        if not staged:
            columns, encoding = JsonColumns(known, options), options.encoding or "utf-8"
            staged = stage_objects(session, files, columns, encoding, meter, self.notify)
        if staged:
            yield typed_rows(session, staged, files, known, options)


READER = JsonReader
