"""Where tables are exported to, what a project declares about that, and what an export did."""

import os
import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from headrace.core.addresses import PostgresAddress, server_in
from headrace.core.errors import Place, ProjectError

FolderFormat = Literal["parquet", "csv"]
DestinationKind = Literal["postgres", "duckdb", "sqlite", "workbook", "parquet", "csv"]

_BY_SUFFIX: dict[str, DestinationKind] = {
    ".duckdb": "duckdb",
    ".ddb": "duckdb",
    ".sqlite": "sqlite",
    ".sqlite3": "sqlite",
    ".xlsx": "workbook",
}
_CHOICES = (
    "Name a postgresql:// address, a .duckdb, .sqlite or .xlsx file, or a folder, such as out/."
)


class Destination(Struct, frozen=True):
    """It prints without its password."""

    kind: DestinationKind
    address: Path | PostgresAddress

    @classmethod
    def parse(cls, text: str, base: Path, format: FolderFormat | None = None) -> "Destination":
        """A relative path is taken from `base`. `format` is that of the files in a folder."""
        if format not in (None, "parquet", "csv"):
            raise ProjectError(f'"{format}" is not a format for a folder. Use parquet or csv.')
        if isinstance(server := server_in(text), PostgresAddress):
            destination = cls("postgres", server)
            if re.search("[?&]schema=", text):
                raise ProjectError("Remove schema= from the address. Namespaces become schemas.")
        elif not text or any(mark in text for mark in (":/", "password=", "\0")):
            # It is not quoted, as it may hold a password.
            raise ProjectError(f"Headrace cannot export to that. {_CHOICES}")
        else:
            path = Path(os.path.realpath(base / os.path.expanduser(text)))
            suffix = "" if text.endswith("/") or path.is_dir() else Path(text).suffix.lower()
            if suffix and suffix not in _BY_SUFFIX:
                raise ProjectError(f"Headrace does not export to a {suffix} file. {_CHOICES}")
            destination = cls(_BY_SUFFIX[suffix] if suffix else format or "parquet", path)
        if format not in (None, destination.kind):
            raise ProjectError(f"Only a folder has a format, and {destination} is not a folder.")
        return destination

    def __str__(self) -> str:
        return str(self.address)


class DeclaredExport(Struct, frozen=True):
    """An `[exports.NAME]` section of the project file."""

    name: str
    #: As written. Its `${...}` is filled in only to export, so other work needs no credentials.
    to: str
    select: tuple[str, ...]
    exclude: tuple[str, ...]
    format: FolderFormat | None
    place: Place

    @property
    def id(self) -> str:
        return f"export:{self.name}"

    @property
    def has_variables(self) -> bool:
        return "${" in self.to or "@@" in self.to


class ExportedTable(Struct, frozen=True):
    table: str
    #: What the destination calls it.
    name: str
    how: Literal["whole", "changes", "unchanged", "dropped"]
    #: The rows that were sent, and those that were deleted one by one.
    added: int = 0
    removed: int = 0


class Exported(Struct, frozen=True):
    destination: str
    commit: str
    tables: tuple[ExportedTable, ...]

    @property
    def changed(self) -> list[ExportedTable]:
        return [table for table in self.tables if table.how != "unchanged"]

    @property
    def rows(self) -> int:
        return sum(table.added + table.removed for table in self.tables)
