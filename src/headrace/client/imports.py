"""The client's methods that import files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, Unpack

from msgspec import Struct

from headrace.client.base import ClientBase
from headrace.client.compatible import Service, refuse_others
from headrace.client.tables import table_info
from headrace.core.errors import ConflictError, DataError, Place, Problem, ProjectError
from headrace.core.names import TableName
from headrace.pipeline.csv_options import CsvOptions
from headrace.pipeline.imports import Imported, ImportMode, ImportRequest
from headrace.pipeline.lake_info import NamespaceLike, RefLike, TableInfo, TableLike
from headrace.pipeline.schema import Partition
from headrace.project.declarations.partitioning import read_partitioning
from headrace.project.syntax.options import Options, Reader
from headrace.runner.publish.merge_checks import QueryRowChecker
from headrace.workspace.workspace import PathLike

Files = PathLike | Sequence[PathLike]


class ImportState(Struct, frozen=True):
    job_id: str
    job_status: Literal["SUCCESS", "FAILED"]
    error: str | None = None
    #: What `import_files` gives.
    result: Imported | None = None


def import_files(
    self: ClientBase,
    table: TableLike,
    files: Files,
    *,
    mode: ImportMode = "create",
    branch: RefLike = None,
    csv: CsvOptions | None = None,
    from_table: str | None = None,
    sheet: str | None = None,
    partitioned_by: str | Sequence[str] | None = None,
    import_duplicate_files: bool = False,
    memory_limit: str | None = None,
) -> Imported:
    """Copy files, named by path, folder or glob, into a table in one commit.

    Args:
        files: Parquet, CSV, JSON or DuckDB files, or Iceberg tables.
        csv: How to read CSV files, where that cannot be told from their content.
        from_table: The table to read of a DuckDB file.
        sheet: The sheet to read of a workbook.
        partitioned_by: For a new table, such as "day(ordered_at), shop".
        import_duplicate_files: Also read files whose content the table has.
        memory_limit: For DuckDB, such as "2GB".
    """
    request = ImportRequest(
        _locations(files),
        mode,
        csv or CsvOptions(),
        from_table,
        _partitioning(partitioned_by),
        import_duplicate_files,
        memory_limit=memory_limit,
        sheet=sheet,
    )
    return _import(self, request, table, branch)[0]


def create_table(
    self: ClientBase,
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
    request = ImportRequest(
        _locations(search_uri),
        "replace" if replace else "create",
        partitioning=_partitioning(partitioned_by),
        schema_only=True,
        timeout=client_timeout,
    )
    return _import(self, request, table, branch, namespace)[1]


def import_data(
    self: ClientBase,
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
    """Append files to a table that has their columns. Bad data gives a FAILED state."""
    refuse_others(service)
    if continue_on_error or best_effort:
        argument = "continue_on_error" if continue_on_error else "best_effort"
        raise ProjectError(
            f"Headrace does not support {argument}=True, which would drop data. Correct the "
            "files, or add their columns with import_files(mode='append')."
        )
    with self._workspace.reading(namespace) as opened:
        opened.find_table(table, branch, opened.start_of(branch))
    request = ImportRequest(
        _locations(search_uri),
        "append",
        duplicates=import_duplicate_files,
        adds_columns=False,
        timeout=client_timeout,
    )
    job_id = os.urandom(8).hex()
    try:
        done, _ = _import(self, request, table, branch, namespace)
    except (DataError, ConflictError) as error:
        return ImportState(job_id, "FAILED", str(error))
    return ImportState(job_id, "SUCCESS", result=done)


def _import(
    self: ClientBase,
    request: ImportRequest,
    table: TableLike,
    branch: RefLike,
    namespace: NamespaceLike = None,
) -> tuple[Imported, TableInfo]:
    from headrace.ingest.importing import ImportTarget, run_import

    @contextmanager
    def opening() -> Iterator[ImportTarget]:
        with self._workspace.working(namespace) as opened:
            config, lake = opened.config, opened.lake
            where = opened.table(table), opened.branch(branch), opened.start_of_write(branch)
            yield ImportTarget(
                lake, *where, QueryRowChecker(lake, config), config.root, config.timezone
            )

    done, version = run_import(request, opening(), self._workspace.listener)
    return done, table_info(self, TableName.parse(done.table, ""), version)


def _locations(files: Files) -> tuple[str, ...]:
    named = [files] if isinstance(files, str | os.PathLike) else files
    return tuple(os.fspath(each) for each in named)


def _partitioning(spec: str | Sequence[str] | None) -> tuple[Partition, ...] | None:
    if spec is None:
        return None
    options, problems = Options(place := Place("partitioned_by")), list[Problem]()
    options.put("partitioned_by", spec if isinstance(spec, str) else list(spec), place)
    partitioning = read_partitioning(Reader(options, problems, "an import"))
    if problems:
        raise ProjectError(*(problem.message for problem in problems))
    return partitioning
