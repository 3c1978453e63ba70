"""An import from start to end: find the files, skip those already imported, read them, commit."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict, replace

from headrace.core.errors import DataError, ExistsError, LakeError, listed
from headrace.core.names import TableName, fold
from headrace.core.results import Listener
from headrace.core.signals import uninterrupted
from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.ingest.duplicates import OverlapCheck, without_duplicates
from headrace.ingest.files.local import find_files
from headrace.ingest.files.unpacking import unpacked
from headrace.ingest.files.user_file import ZIP, DigestedFile, UserFile, named
from headrace.ingest.progress import Meter, Reporter
from headrace.ingest.readers import reader_classes
from headrace.ingest.readers.csv.reader import check_text_columns
from headrace.ingest.union import OUT_OF_MEMORY, FileUnion
from headrace.lake.format.objects import TableVersion
from headrace.lake.lake import Lake
from headrace.lake.versioning.appends import imported, with_imported
from headrace.lake.versioning.commits import CommitMetadata
from headrace.lake.versioning.conflicts import RowChecker
from headrace.lake.versioning.merge import publish
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.imports import Imported, ImportRequest


class ImportTarget(NamedTuple):
    """The table to import into, in a lake that is open for writing."""

    lake: Lake
    table: TableName
    branch: str
    #: The commit that the import starts from.
    base: Snapshot
    #: Decides whether the import can be combined with commits that reach the branch meanwhile.
    checker: RowChecker
    root: Path
    timezone: str


def run_import(
    request: ImportRequest, opening: AbstractContextManager[ImportTarget], listener: Listener
) -> tuple[Imported, TableVersion]:
    """Import files in one commit. `opening` is entered late, so a mistyped path makes no lake."""
    reporter = Reporter(listener)
    urls = [each for each in request.locations if each.startswith("s3://")]
    if not request.locations:
        raise DataError("Name at least one file to import.")
    files = find_files([each for each in request.locations if each not in urls], reporter.notify)
    with opening as target, target.lake.storage.scratch() as scratch:
        lake, name, base = target.lake, target.table, target.base
        before = _version_to_extend(name, base.get(name), request)
        if urls:
            from headrace.ingest.files.s3 import fetch_files

            endpoint = lake.location.endpoint if lake.location else None
            files += fetch_files(urls, endpoint, scratch, reporter.notify)
        session = Session(
            lake, base.get, target.root, target.timezone, scratch, request.memory_limit
        )
        with session.recycled() as session, session.time_limit(request.timeout):
            importer = _Importer(session, request, reporter)
            after, count, skipped = session.interruptibly(partial(importer.add, before, files))
        commit = None
        if count or not before:
            changes = {name: replace(after, fingerprint=None)}
            note = CommitMetadata(f"{'Create' if request.schema_only else 'Import'} {name}")
            with uninterrupted():
                commit = publish(target.branch, base, changes, note, target.checker).id
    rows = (after.rows or 0) - ((before and before.rows) or 0)
    return Imported(str(name), target.branch, commit, count, rows, after.columns, skipped), after


def _version_to_extend(
    name: TableName, existing: TableVersion | None, request: ImportRequest
) -> TableVersion | None:
    """The version that the rows are appended to, or None to start an empty table."""
    if request.mode not in ("create", "append", "replace"):
        raise LakeError(f'"{request.mode}" is not a mode. Use create, append or replace.')
    if not existing or request.mode == "replace":
        return None
    if request.mode == "create":
        way = "replace=True" if request.schema_only else "--mode append or --mode replace"
        raise ExistsError(f"{name} already exists. Pass {way}.")
    if existing.owner:
        raise LakeError(
            f"{name} is built by {existing.owner}, whose next build could drop these rows. "
            "Import into another table, and read that in the model."
        )
    own = listed(existing.partitioning)
    if request.partitioning is not None and fold(listed(request.partitioning)) != fold(own):
        raise LakeError(
            f"{name} is {f'partitioned by {own}' if own else 'not partitioned'}, and an append "
            "keeps that. Leave out --partitioned-by, or pass --mode replace."
        )
    return existing


class _Importer:
    """Takes files through the readers of their formats, and writes their rows."""

    def __init__(self, session: Session, request: ImportRequest, reporter: Reporter) -> None:
        self._session, self._request, self._reporter = session, request, reporter
        self._readers = {
            reader.format: reader(session, request, reporter.notify) for reader in reader_classes()
        }

    def add(
        self, table: TableVersion | None, files: Sequence[UserFile]
    ) -> tuple[TableVersion, int, tuple[str, ...]]:
        """The table with the files' rows, how many files gave rows, and the names of the rest."""
        request = self._request
        held = imported(self._session.lake.store, table) if table else set()
        try:
            new, skipped = list(self._digested(files)), tuple[str, ...]()
            _check_options_apply(request, {each.file.format for each in new})
            if not (request.duplicates or request.schema_only):
                new, skipped = without_duplicates(new, held, self._reporter.notify)
            try:
                table = self._appended(table, held, new) if new or not table else table
            finally:  # If a file changed meanwhile, that is also why it could not be read.
                for each in new:
                    each.verify()
        except (DataError, QueryError) as error:
            advice = "There is too little memory for a group of its rows. Raise --memory-limit."
            raise DataError(OUT_OF_MEMORY.sub(advice, str(error))) from error
        return table, 0 if request.schema_only else len(new), skipped

    def _digested(self, files: Sequence[UserFile]) -> Iterator[DigestedFile]:
        meter = Meter(self._session, self._reporter, "checking", files)
        for file in files:
            if file.format != ZIP and (content := self._readers[file.format].open(file)):
                yield DigestedFile(file, content)
            else:
                yield from unpacked(self._session, file, meter, self._reporter.notify)
            meter.done([file])

    def _appended(
        self, table: TableVersion | None, held: set[str], new: Sequence[DigestedFile]
    ) -> TableVersion:
        session, request = self._session, self._request
        files, digests = [each.file for each in new], [each.digest for each in new]
        partitioning = table.partitioning if table else request.partitioning
        if partitioning is None:
            partitioning = self._readers[files[0].format].partitioning(files[0])
        overlap = OverlapCheck(session, table, () if request.duplicates else held)
        for file in files:
            self._readers[file.format].check_overlap(file, overlap)
        union = self._read(table, files)
        table = union.table(session, partitioning)
        if request.schema_only:
            return table
        # Rows with a batch id are a plain append, which a merge can combine with other appends.
        batch = digest(sorted(digests)) if request.mode == "append" else None
        table = union.written(session, table, batch, self._reporter)
        return with_imported(session.lake.store, table, {*digests, *overlap.records} - held)

    def _read(self, table: TableVersion | None, files: list[UserFile]) -> FileUnion:
        union = FileUnion(table, self._request.adds_columns)
        meter = Meter(self._session, self._reporter, "reading", files)
        for name, reader in self._readers.items():
            if own := [file for file in files if file.format == name]:
                union.read(reader, own, meter)
        if not union.columns:
            raise DataError(f"{named(files)}: It is empty, so nothing tells the table's columns.")
        check_text_columns(self._request.csv, files, union.columns)
        return union


def _check_options_apply(request: ImportRequest, formats: Collection[str]) -> None:
    """An option that none of the files' formats obeys is an error, and never ignored."""
    given, defaults = (asdict(each) | asdict(each.csv) for each in (request, ImportRequest(())))
    for option, value in given.items():
        readers = [reader for reader in reader_classes() if option in reader.options]
        if readers and value != defaults[option] and not any(r.format in formats for r in readers):
            kinds = " or ".join(sorted(reader.title for reader in readers))
            flag = f"--{option.replace('_', '-')}"
            raise DataError(f"{flag} is for {kinds} files, and no file is a {kinds} file.")
