"""The reader of Parquet files."""

from collections.abc import Iterator, Mapping, Sequence

from headrace.ingest.files.user_file import UserFile
from headrace.ingest.progress import Meter
from headrace.ingest.reader import FileRows, FormatReader


class ParquetReader(FormatReader):
    format, title, order = "parquet", "Parquet", 30
    suffixes = (".parquet", ".pq")

    def read(
        self, files: Sequence[UserFile], known: Mapping[str, str], meter: Meter
    ) -> Iterator[FileRows]:
        from headrace.ingest.readers.parquet.rows import by_schema, read_parquet

        for group in by_schema(files):
            yield read_parquet(self.session, group, known)
            meter.done(group)


READER = ParquetReader
