"""Files into the lake."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Literal, Unpack

from msgspec import Struct
from msgspec.structs import replace

from headrace.client.compatible import Service, refuse_others
from headrace.client.tables import Tables, found_table
from headrace.client.values import NamespaceLike, RefLike, TableInfo, TableLike
from headrace.client.workspace import PathLike, file_errors
from headrace.core.errors import (
    ConflictError,
    DataError,
    ExistsError,
    LakeError,
    Place,
    Problem,
    ProjectError,
    listed,
)
from headrace.core.names import TableName, fold
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.appends import imported, with_imported
from headrace.lake.versioning.commits import Note
from headrace.lake.versioning.merge import publish
from headrace.model.csv_options import CsvOptions
from headrace.model.import_options import ImportOptions
from headrace.model.schema import Columns, Partition
from headrace.project.declarations.partitioning import read_partitioning
from headrace.project.syntax.options import Options, Reader
from headrace.runner.publish.merge_checks import RowReferee

ImportMode = Literal["create", "append", "replace"]
Files = PathLike | Sequence[PathLike]


class Imported(Struct, frozen=True):
    table: str
    branch: str
    #: None if every file was skipped.
    commit: str | None
    #: The number that were read.
    files: int
    #: The number that those held.
    rows: int
    columns: Columns
    #: The files whose content was there already.
    skipped: tuple[str, ...] = ()


class ImportState(Struct, frozen=True):
    job_id: str
    job_status: Literal["SUCCESS", "FAILED"]
    error: str | None = None
    #: What `import_files` gives.
    result: Imported | None = None


class Imports(Tables):
    def import_files(
        self,
        table: TableLike,
        files: Files,
        *,
        mode: ImportMode = "create",
        branch: RefLike = None,
        csv: CsvOptions | None = None,
        from_table: str | None = None,
        partitioned_by: str | Sequence[str] | None = None,
        import_duplicate_files: bool = False,
        memory_limit: str | None = None,
    ) -> Imported:
        """Copy files, named by path, folder or glob, into a table in one commit.

        Args:
            files: Parquet, CSV, JSON or DuckDB files, or Iceberg tables.
            csv: What a CSV file itself leaves open.
            from_table: The table to read of a DuckDB file.
            partitioned_by: For a new table, such as "day(ordered_at), shop".
            import_duplicate_files: Also read files whose content the table has.
            memory_limit: For DuckDB, such as "2GB".
        """
        options = ImportOptions(
            csv or CsvOptions(), from_table, _partitioning(partitioned_by), import_duplicate_files
        )
        return self._import(table, files, mode, branch, options, memory_limit=memory_limit)[0]

    def create_table(
        self,
        table: TableLike,
        search_uri: Files,
        *,
        branch: RefLike = None,
        namespace: NamespaceLike = None,
        partitioned_by: str | Sequence[str] | None = None,
        replace: bool | None = None,
        client_timeout: float | None = None,
        **service: Unpack[Service],
    ) -> TableInfo:
        """Make an empty table with the columns of the files."""
        refuse_others(service)
        options = ImportOptions(partitioning=_partitioning(partitioned_by), schema_only=True)
        mode: ImportMode = "replace" if replace else "create"
        return self._import(table, search_uri, mode, branch, options, namespace, client_timeout)[1]

    def import_data(
        self,
        table: TableLike,
        search_uri: Files,
        *,
        branch: RefLike = None,
        namespace: NamespaceLike = None,
        continue_on_error: bool = False,
        import_duplicate_files: bool = False,
        best_effort: bool = False,
        client_timeout: float | None = None,
        **service: Unpack[Service],
    ) -> ImportState:
        """Append files to a table that has their columns. A failure is told by the state."""
        refuse_others(service)
        if continue_on_error or best_effort:
            argument = "continue_on_error" if continue_on_error else "best_effort"
            raise ProjectError(
                f"Headrace does not support {argument}=True, which would drop data. Correct the "
                "files, or add their columns with import_files(mode='append')."
            )
        with self._reading(namespace) as visit:
            found_table(visit, table, branch, visit.start_of(branch))
        options = ImportOptions(duplicates=import_duplicate_files, adds_columns=False)
        job_id = os.urandom(8).hex()
        try:
            done, _ = self._import(
                table, search_uri, "append", branch, options, namespace, client_timeout
            )
        except (DataError, ConflictError) as error:
            return ImportState(job_id, "FAILED", str(error))
        return ImportState(job_id, "SUCCESS", result=done)

    def _import(
        self,
        table: TableLike,
        files: Files,
        mode: ImportMode,
        branch: RefLike,
        options: ImportOptions,
        namespace: NamespaceLike = None,
        timeout: float | None = None,
        memory_limit: str | None = None,
    ) -> tuple[Imported, TableInfo]:
        from headrace.engine.session import Session
        from headrace.ingest.files.local import find_files
        from headrace.ingest.importing import import_files
        from headrace.runner.signals import uninterrupted

        named = [files] if isinstance(files, str | os.PathLike) else files
        patterns = [os.fspath(each) for each in named]
        if not patterns:
            raise DataError("Name at least one file to import.")
        if "" in patterns:  # As from a variable that is not set. It would mean the current folder.
            raise DataError("A file's name is empty. For the current folder, write a dot.")
        urls = [pattern for pattern in patterns if pattern.startswith("s3://")]
        with file_errors(DataError):
            found = find_files([each for each in patterns if each not in urls], self._notify)
        options = replace(options, plain_append=mode == "append")
        with self._working(namespace) as visit, visit.lake.storage.scratch() as scratch:
            config, lake, name = visit.config, visit.lake, visit.table(table)
            branch, base = visit.branch(branch), visit.start_of(branch)
            kept = _kept(name, base.get(name), mode, options)
            if urls:
                from headrace.ingest.files.s3 import fetch_files

                endpoint = lake.site.endpoint if lake.site else None
                found += fetch_files(urls, endpoint, scratch, self._notify)
            held = imported(lake.store, kept) if kept else set()
            with (
                Session(
                    lake, base.get, config.root, config.timezone, scratch, memory_limit
                ).recycled() as session,
                session.time_limit(timeout),
            ):
                version, digests, skipped = session.interruptibly(
                    partial(import_files, session, kept, held, found, options, self._listener)
                )
            commit = None
            if digests or not kept:
                version = with_imported(lake.store, version, set(digests) - held)
                changes = {name: replace(version, fingerprint=None)}
                note = Note(f"{'Create' if options.schema_only else 'Import'} {name}")
                with uninterrupted():
                    commit = publish(branch, base, changes, note, RowReferee(lake, config)).id
        rows = (version.rows or 0) - ((kept and kept.rows) or 0)
        done = Imported(
            str(name), branch, commit, len(digests), rows, version.columns, tuple(skipped)
        )
        return done, self._info(name, version)


def _partitioning(spec: str | Sequence[str] | None) -> tuple[Partition, ...] | None:
    if spec is None:
        return None
    options, problems = Options(place := Place("partitioned_by")), list[Problem]()
    options.put("partitioned_by", spec if isinstance(spec, str) else list(spec), place)
    partitioning = read_partitioning(Reader(options, problems, "an import"))
    if problems:
        raise ProjectError(*(problem.message for problem in problems))
    return partitioning


def _kept(
    name: TableName, existing: TableVersion | None, mode: ImportMode, options: ImportOptions
) -> TableVersion | None:
    """The version that the files' rows are added to."""
    if mode not in ("create", "append", "replace"):
        raise LakeError(f'"{mode}" is not a mode. Use create, append or replace.')
    if not existing or mode == "replace":
        return None
    if mode == "create":
        way = "replace=True" if options.schema_only else "--mode append or --mode replace"
        raise ExistsError(f"{name} already exists. Pass {way}.")
    if existing.owner:
        raise LakeError(
            f"{name} is built by {existing.owner}, whose next build could drop these rows. "
            "Import into another table, and read that in the model."
        )
    own = listed(existing.partitioning)
    if options.partitioning is not None and fold(listed(options.partitioning)) != fold(own):
        raise LakeError(
            f"{name} is {f'partitioned by {own}' if own else 'not partitioned'}, and an append "
            "keeps that. Leave out --partitioned-by, or pass --mode replace."
        )
    return existing
