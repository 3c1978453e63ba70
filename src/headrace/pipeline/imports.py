"""What a user asks of an import, and what it reports."""

from typing import Literal

from msgspec import Struct

from headrace.pipeline.csv_options import CsvOptions
from headrace.pipeline.schema import Columns, Partition

ImportMode = Literal["create", "append", "replace"]


class ImportRequest(Struct, frozen=True):
    #: Paths, folders, globs and s3:// addresses.
    locations: tuple[str, ...]
    mode: ImportMode = "create"
    csv: CsvOptions = CsvOptions()
    #: Which table of a database file to read.
    from_table: str | None = None
    #: For a new table. By default it has none, unless it is copied from an Iceberg table.
    partitioning: tuple[Partition, ...] | None = None
    #: Whether to read a file even if the table already has its content.
    duplicates: bool = False
    #: Whether to take only the files' columns, and no rows.
    schema_only: bool = False
    #: Whether to add a column that the table lacks. If not, such a column is an error.
    adds_columns: bool = True
    #: In seconds.
    timeout: float | None = None
    #: For DuckDB, such as "2GB".
    memory_limit: str | None = None
    #: Which sheet of a workbook to read.
    sheet: str | None = None


class Imported(Struct, frozen=True):
    """The result of an import."""

    table: str
    branch: str
    #: None if every file was skipped.
    commit: str | None
    #: How many files were read.
    files: int
    #: How many rows were added.
    rows: int
    columns: Columns
    #: The files that were not read, as the table already had their content.
    skipped: tuple[str, ...] = ()
