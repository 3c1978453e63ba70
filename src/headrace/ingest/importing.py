"""Files into a table."""

import threading
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from headrace.core.errors import DataError, listed
from headrace.core.results import Event, Listener, Notice
from headrace.engine.errors import QueryError
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.ingest.files.local import UserFile, named
from headrace.ingest.files.unpacking import Unpacked, unpacked
from headrace.ingest.parts import Part
from headrace.ingest.progress import Meter
from headrace.ingest.readers.csv.reader import check_text_columns, read_csv
from headrace.ingest.readers.duckdb import open_table
from headrace.ingest.readers.json.reader import read_json
from headrace.ingest.readers.parquet.reader import read_parquet, same_kinds
from headrace.ingest.repeats import Repeats
from headrace.ingest.union import OUT_OF_MEMORY, Union
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.appends import with_imported
from headrace.model.csv_options import CsvOptions
from headrace.model.fingerprint import digest
from headrace.model.import_options import ImportOptions

if TYPE_CHECKING:
    from headrace.ingest.readers.iceberg.reader import IcebergTable


class Outcome(NamedTuple):
    table: TableVersion
    #: The content digest of each file whose rows were added.
    digests: list[str]
    #: The names of the files whose content was there already.
    skipped: list[str]


def import_files(
    session: Session,
    table: TableVersion | None,
    held: Collection[str],
    files: Sequence[UserFile],
    options: ImportOptions,
    listener: Listener,
) -> Outcome:
    """A table with the files' rows added, by column name, less the files whose digest it holds."""
    try:
        return _Import(session, options, listener).run(table, held, files)
    except (DataError, QueryError) as error:
        advice = "There is too little memory for a group of its rows. Raise --memory-limit."
        raise DataError(OUT_OF_MEMORY.sub(advice, str(error))) from error


class _Import:
    def __init__(self, session: Session, options: ImportOptions, listener: Listener) -> None:
        self._session, self._options, self._outer = session, options, listener
        self._turn = threading.Lock()
        self._attached: dict[Path, Rows] = {}
        self._iceberg: dict[Path, IcebergTable] = {}

    def _listener(self, event: Event) -> None:
        with self._turn:  # Progress comes from a thread of its own.
            self._outer(event)

    def _notify(self, message: str) -> None:
        self._listener(Notice(message))

    def run(
        self, table: TableVersion | None, held: Collection[str], given: Sequence[UserFile]
    ) -> Outcome:
        found = list(self._unpacked(given))
        _check_options(self._options, {source.file.format for source in found})
        sources, skipped = self._new_among(found, held)
        if table and not sources:
            return Outcome(table, [], skipped)
        partitioning = self._options.partitioning
        if table:
            partitioning = table.partitioning
        elif partitioning is None and (first := self._iceberg.get(sources[0].file.path)):
            partitioning = first.partitioning()
        digests = [source.digest for source in sources]
        try:
            traces = self._traces(table, held, [source.file for source in sources])
            union = self._read(table, [source.file for source in sources])
            table = union.table(self._session, partitioning or ())
            if self._options.schema_only:
                return Outcome(table, [], skipped)
            batch = digest(sorted(digests)) if self._options.plain_append else None
            table = union.written(self._session, table, batch, self._listener)
        finally:  # A change also explains any failure to read the file.
            for source in sources:
                source.verify()
        return Outcome(with_imported(self._session.lake.store, table, traces), digests, skipped)

    def _traces(
        self, table: TableVersion | None, held: Collection[str], files: list[UserFile]
    ) -> set[str]:
        """What the table is to remember of the files. Raises if one would repeat its rows."""
        repeats = Repeats(() if self._options.duplicates else held)
        for file in files:
            if iceberg := self._iceberg.get(file.path):
                repeats.iceberg(file, iceberg.uuid, iceberg.data_files)
            elif file.format == "duckdb":
                repeats.database(self._session, file, self._attached[file.path], table)
            elif file.format != "parquet":
                repeats.text(file)
        return repeats.traces.difference(held)

    def _unpacked(self, files: Sequence[UserFile]) -> Iterator[Unpacked]:
        meter = Meter(self._session, self._listener, "checking", files)
        for file in files:
            if file.format == "iceberg":
                yield self._open_iceberg(file)
            elif file.format == "duckdb":
                rows, content = open_table(self._session, file, self._options.from_table)
                self._attached[file.path] = rows
                yield Unpacked(file, content)
            else:
                yield from unpacked(self._session, file, meter, self._notify)
            meter.done([file])

    def _open_iceberg(self, file: UserFile) -> Unpacked:
        from headrace.ingest.readers.iceberg.reader import IcebergTable

        table = IcebergTable(file, self._notify)
        for path, other in self._iceberg.items():
            if other.uuid == table.uuid:
                raise DataError(f"{file.name}: It and {path} are versions of one table. Name one.")
        self._iceberg[file.path] = table
        return Unpacked(file, table.digest)

    def _new_among(
        self, found: list[Unpacked], held: Collection[str]
    ) -> tuple[list[Unpacked], list[str]]:
        if self._options.duplicates or self._options.schema_only:
            return found, []
        new: dict[str, Unpacked] = {}
        old, twins = [], []
        for source in found:
            if source.digest in held:
                old.append(source.file.name)
            elif (first := new.setdefault(source.digest, source)) is not source:
                twins.append((source.file.name, first.file.name))
        anyway = "--import-duplicate-files imports such files anyway."
        if old:
            self._notify(f"Skipped {listed(old)}, whose content is already in the table. {anyway}")
        if twins:
            pairs = listed(f"{name} (the same content as {first})" for name, first in twins)
            self._notify(f"Skipped {pairs}. {anyway}")
        return list(new.values()), old + [name for name, _ in twins]

    def _read(self, table: TableVersion | None, files: list[UserFile]) -> Union:
        """Files with types of their own come first, so that text is read as those."""
        session, csv = self._session, self._options.csv
        union = Union(table, self._options.adds_columns)
        meter = Meter(session, self._listener, "reading", files)

        def of(form: str) -> list[UserFile]:
            return [file for file in files if file.format == form]

        for file in of("iceberg"):
            copy = file._replace(path=session.scratch_path(".parquet"))
            self._iceberg[file.path].copy_to(copy.path, session.check_cancelled)
            union.add(read_parquet(session, [copy], union.types))
            meter.done([file])
        for file in of("duckdb"):
            union.add(Part(self._attached[file.path], [file]))
            meter.done([file])
        for group in same_kinds(of("parquet")):
            with union.blaming(group):
                union.add(read_parquet(session, group, union.types))
            meter.done(group)
        if group := of("json"):
            with union.blaming(group):
                if part := read_json(session, group, union.types, csv, meter, self._notify):
                    union.add(part)
        if group := of("csv"):
            with union.blaming(group), meter.querying(group):
                union.add(read_csv(session, group, union.types, csv, self._notify))
        if not union.columns:
            raise DataError(f"{named(files)}: It is empty, so nothing tells the table's columns.")
        check_text_columns(csv, files, union.columns)
        return union


def _check_options(options: ImportOptions, formats: set[str]) -> None:
    if options.from_table is not None and "duckdb" not in formats:
        raise DataError("--from-table was given, but no file is a DuckDB file.")
    csv = options.csv
    if "json" in formats:
        csv = replace(csv, encoding=None, text=(), decimal=None, date_order=None)
    unused = [n for n in csv.__struct_fields__ if getattr(csv, n) != getattr(CsvOptions(), n)]
    if unused and "csv" not in formats:
        raise DataError(f"--{unused[0].replace('_', '-')} is for CSV files, but no file is one.")
