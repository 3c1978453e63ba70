"""Importing one table of a SQLite file, or of a PostgreSQL or MySQL server."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

from headrace.core.addresses import server_in
from headrace.core.names import fold
from headrace.engine.rows import Rows
from headrace.ingest import databases
from headrace.ingest.duplicates import OverlapCheck
from headrace.ingest.files.user_file import UserFile
from headrace.ingest.progress import Meter
from headrace.ingest.reader import FileRows, FormatReader
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.schema import names_and_types


class DatabaseReader(FormatReader):
    format, title, order = databases.FORMAT, "SQLite", 20
    suffixes = only_when_named = databases.SQLITE_SUFFIXES
    options = ("from_table", "text")

    @classmethod
    def recognizes(cls, path: Path) -> bool:
        return databases.is_sqlite_file(path)

    @cached_property
    def _tables(self) -> dict[str, Rows]:
        return {}

    def open(self, file: UserFile) -> str:
        from headrace.ingest.databases.database import Reading
        from headrace.ingest.databases.sqlite import Sqlite

        session, request = self.session, self.request
        servers = {str(each): each for each in map(server_in, request.locations) if each}
        server = servers.get(file.name)
        database = databases.connect(server) if server else Sqlite(file.name, file.path)
        reading = Reading(session, self.notify, set(map(fold, request.csv.text)))
        with closing(database), database.working(session):
            table = database.describe(request.from_table, reading)
            fetched = database.fetch(table, reading, "0 = 1" if request.schema_only else "")
        self._tables[file.name] = fetched.rows
        return digest(table.name, names_and_types(fetched.rows.columns), fetched.checksum)

    def check_overlap(self, file: UserFile, check: OverlapCheck) -> None:
        check.by_rows(file, self._tables[file.name])

    def read(
        self, files: Sequence[UserFile], known: Mapping[str, str], meter: Meter
    ) -> Iterator[FileRows]:
        for file in files:
            yield FileRows(self._tables[file.name], [file])
            meter.done([file])


READER = DatabaseReader
