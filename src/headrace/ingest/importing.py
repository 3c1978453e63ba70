"""An import from start to end: find the files, skip those already imported, read them, commit."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from headrace.core.errors import DataError, ExistsError, LakeError, listed
from headrace.core.names import TableName, fold
from headrace.core.results import Listener
from headrace.core.signals import uninterrupted
from headrace.engine.errors import QueryError
from headrace.engine.session import Session
from headrace.ingest.duplicates import OverlapCheck, without_duplicates
from headrace.ingest.file_reading import FileReading, check_options_apply
from headrace.ingest.files.local import find_files
from headrace.ingest.files.user_file import DigestedFile, UserFile, is_web_address
from headrace.ingest.progress import Reporter
from headrace.ingest.union import OUT_OF_MEMORY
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
    web = list(dict.fromkeys(filter(is_web_address, request.locations)))
    paths = [each for each in request.locations if each not in urls + web]
    files = find_files(paths, reporter.notify)
    with opening as target, target.lake.storage.scratch() as scratch:
        lake, name, base = target.lake, target.table, target.base
        before = _version_to_extend(name, base.get(name), request)
        if urls:
            from headrace.ingest.files.s3 import fetch_files

            endpoint = lake.location.endpoint if lake.location else None
            files += fetch_files(urls, endpoint, scratch, reporter.notify)
        for url in web:
            from headrace.ingest.files.web import download

            files.append(download(url, scratch, reporter).file)
        session = Session(
            lake, base.get, target.root, target.timezone, scratch, request.memory_limit
        )
        with session.recycled() as session, session.time_limit(request.timeout):
            importer = _Importer(session, request, reporter)
            after, count, skipped = session.interruptibly(
                partial(importer.add, name, before, files)
            )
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


class _Importer(FileReading):
    """Reads files, and writes the rows of those that the table lacks."""

    def add(
        self, name: TableName, table: TableVersion | None, files: Sequence[UserFile]
    ) -> tuple[TableVersion, int, tuple[str, ...]]:
        """The table with the files' rows, how many files gave rows, and the names of the rest."""
        request = self._request
        held = imported(self._session.lake.store, table) if table else set()
        try:
            new, skipped = list(self.digested(files)), tuple[str, ...]()
            check_options_apply(request, {each.file.format for each in new})
            if not (request.duplicates or request.schema_only):
                new, skipped = without_duplicates(new, held, self._reporter.notify)
            try:
                table = self._appended(name, table, held, new) if new or not table else table
            finally:  # If a file changed meanwhile, that is also why it could not be read.
                for each in new:
                    each.verify()
        except (DataError, QueryError) as error:
            advice = "There is too little memory for a group of its rows. Raise --memory-limit."
            raise DataError(OUT_OF_MEMORY.sub(advice, str(error))) from error
        return table, 0 if request.schema_only else len(new), skipped

    def _appended(
        self,
        name: TableName,
        table: TableVersion | None,
        held: set[str],
        new: Sequence[DigestedFile],
    ) -> TableVersion:
        """A guess is proved as its rows are written. If that fails, a full reading tells why."""
        can_guess = all(self._readers[each.file.format].can_guess for each in new)
        if can_guess and not self._request.schema_only:
            with suppress(DataError, QueryError), self._reporter.tentatively():
                return self._written(name, table, held, new, guesses=True)
        return self._written(name, table, held, new, guesses=False)

    def _written(
        self,
        name: TableName,
        table: TableVersion | None,
        held: set[str],
        new: Sequence[DigestedFile],
        guesses: bool,
    ) -> TableVersion:
        session, request = self._session, self._request
        files, digests = [each.file for each in new], [each.digest for each in new]
        partitioning = table.partitioning if table else request.partitioning
        if partitioning is None:
            partitioning = self._readers[files[0].format].partitioning(files[0])
        overlap = OverlapCheck(session, table, () if request.duplicates else held)
        for file in files:
            self._readers[file.format].check_overlap(file, overlap)
        union = self.read(table, files, guesses)
        overlap.by_name(new, [(p.files, p.rows) for p in union.parts], self._reporter.notify)
        table = union.table(session, partitioning)
        if request.schema_only:
            return table
        # Rows with a batch id are a plain append, which a merge can combine with other appends.
        batch = digest(sorted(digests)) if request.mode == "append" else None
        table = union.written(session, name, table, batch, self._reporter)
        return with_imported(session.lake.store, table, {*digests, *overlap.records} - held)
