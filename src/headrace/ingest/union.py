"""Uniting the rows of files by column name, with one type for each column, and writing them."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from headrace.core.errors import DataError, LakeError
from headrace.core.names import TableName, fold
from headrace.core.results import Listener
from headrace.engine import types
from headrace.engine.conversion.casts import spelled
from headrace.engine.conversion.widening import common, widened
from headrace.engine.errors import QueryError
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.ingest.files.user_file import UserFile, named
from headrace.ingest.progress import Meter
from headrace.ingest.reader import FileRows, FormatReader, TypeMismatch, WrongGuess
from headrace.lake.format.objects import TableVersion
from headrace.lake.manifests import files_beyond
from headrace.pipeline.schema import Columns, Partition, by_name
from headrace.write import writes
from headrace.write.partitions import partition_values
from headrace.write.schemas import evolved, new_schema

OUT_OF_MEMORY = re.compile(r"(?:failed to|could not) (?:pin|allocate) .*used\).*")


class FileUnion:
    """Decides each column's type before any row is written, and knows which file it came from."""

    def __init__(self, table: TableVersion | None, adds_columns: bool) -> None:
        self._adds_columns = adds_columns
        self._base = table or TableVersion(new_schema(()))
        self._columns = by_name(self._base.columns)
        self._types = {key: c.type for key, c in self._columns.items() if c.type != types.NULL}
        self._stored = set(self._types)
        self._origins: dict[str, FileRows] = {}
        self.parts: list[FileRows] = []

    @property
    def columns(self) -> Columns:
        return tuple(self._columns.values())

    def read(
        self, reader: FormatReader, files: Sequence[UserFile], meter: Meter, guesses: bool
    ) -> None:
        """Add files of one format. A value of the wrong type is an error that names both files."""
        try:
            for part in (reader.guess if guesses else reader.read)(files, self._types, meter):
                self._add(part)
        except TypeMismatch as mismatch:
            message = mismatch.against(self._origin(mismatch.column))
            raise DataError(f"{mismatch.file or named(files)}: {message}") from mismatch

    def _add(self, part: FileRows) -> None:
        for new in part.rows.columns:
            old = self._columns.get(key := fold(new.name))
            if old is None and not self._adds_columns:
                raise DataError(
                    f'{part.file_with(new.name)}: The table has no column "{new.name}". Remove it, '
                    "or add it with import_files(mode='append')."
                )
            unite = widened if key in self._stored else common
            if not (kind := unite(old.type, new.type) if old else new.type):
                raise DataError(
                    f'{part.file_with(new.name)}: Column "{new.name}" is {spelled(new.type)} here, '
                    f"but {spelled(self._columns[key].type)} in {self._origin(new.name)}. Give it "
                    "one type, or import the file into another table."
                )
            if old is None or kind != old.type:
                try:
                    types.stored(new)
                except DataError as error:
                    raise DataError(f"{part.file_with(new.name)}: {error}") from error
                self._columns[key] = replace(old or new, type=kind)
                self._origins[key] = part
                if kind != types.NULL:
                    self._types[key] = kind
        self.parts.append(part)

    def _origin(self, column: str) -> str:
        part = self._origins.get(fold(column))
        return part.file_with(column) if part else "the table"

    def table(self, session: Session, partitioning: Sequence[Partition]) -> TableVersion:
        """The table with every column, and no new row yet."""
        schema = evolved(self._base.schema, self.columns, "the table")
        partition_values("The table", schema.columns, partitioning)
        table = replace(self._base, partitioning=tuple(partitioning))
        return writes.with_schema(session, table, schema, "the table")

    def written(
        self,
        session: Session,
        name: TableName,
        table: TableVersion,
        batch: str | None,
        listener: Listener,
    ) -> TableVersion:
        files = [file for part in self.parts for file in part.files]
        meter = Meter(session, listener, "writing", files)
        for part in self.parts:
            try:
                with meter.querying(part.files), session.copying(meter.size_of(part.files)):
                    table = _proved(session, name, table, part, batch)
            except (DataError, QueryError) as error:
                message = str(error)
                if column := re.search(r'Column "(.+?)" must be', message):
                    message += f" The column has its type from {self._origin(column[1])}."
                raise DataError(f"{named(part.files)}: {message}") from error
        return table


def _proved(
    session: Session, name: TableName, table: TableVersion, part: FileRows, batch: str | None
) -> TableVersion:
    """Append a part's rows while its proofs run. If one fails, their files are removed again."""
    with ThreadPoolExecutor(1) as thread:
        holds = thread.submit(lambda: all(proof() for proof in part.proofs))
        longer = _appended(session, name, table, part.rows, batch)
    if holds.exception() or not holds.result():
        written = files_beyond(session.lake.store, longer.manifests, table.manifests)
        with suppress(LakeError, OSError):  # If it may not, `gc` will.
            session.lake.storage.remove(file.path for file in written)
        raise holds.exception() or WrongGuess()
    return longer


def _appended(
    session: Session, name: TableName, table: TableVersion, rows: Rows, batch: str | None
) -> TableVersion:
    """Each thread holds row groups of its own, so one alone is tried if memory runs out."""
    append = partial(writes.append, session, table, rows, name, table.partitioning, batch)
    try:
        return append()
    except QueryError as error:
        if not OUT_OF_MEMORY.search(error.message):
            raise
    session.alter("SET threads = 1")
    return append()
