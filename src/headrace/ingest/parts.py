"""What each reader gives: rows from some of the files."""

import glob
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from headrace.core.errors import DataError
from headrace.core.names import fold, literal, quote
from headrace.engine.rows import Rows
from headrace.ingest.files.local import UserFile


class Part(NamedTuple):
    rows: Rows
    files: Sequence[UserFile]
    #: The name of a file that gives a column its type, where not every file does.
    typed_by: Callable[[str], str] | None = None

    def source(self, column: str) -> str:
        return self.typed_by(column) if self.typed_by else self.files[0].name


class Misfit(DataError):
    """A value is not of the type that its column already has."""

    def __init__(self, column: str, wanted: str, example: str, where: str = "true") -> None:
        self.column, self.wanted, self.example = column, wanted, example
        #: A predicate for such rows.
        self.where = where
        #: The name of the file that holds it, where the reader knows.
        self.file: str | None = None
        super().__init__(self.against("the table"))

    def against(self, origin: str) -> str:
        return (
            f'Column "{self.column}" is {self.wanted} in {origin}, but holds {self.example} here. '
            "Correct the value, or change the column's type."
        )


def scan_of(reader: str, paths: Iterable[Path], *options: str) -> str:
    """A call of DuckDB's reader on exactly these files, whatever their names and folders."""
    listed = ", ".join(literal(glob.escape(str(path.absolute()))) for path in paths)
    return f"read_{reader}([{listed}], {', '.join(['hive_partitioning = false', *options])})"


def by_file(values: Sequence[str | None]) -> str:
    """SQL for each row's own value, in a scan of as many files as there are values."""
    texts = ["NULL" if value is None else literal(value) for value in values]
    chosen = texts[0] if len(set(texts)) == 1 else f"[{', '.join(texts)}][file_index::BIGINT + 1]"
    return f"({chosen})::VARCHAR"


def folder_columns(files: Sequence[UserFile], own: Iterable[str]) -> dict[str, str]:
    """A select item for each column that only the names of the files' folders hold."""
    taken = set(map(fold, own))
    return {
        name: f"{by_file([file.folders[name] for file in files])} AS {quote(name)}"
        for name in files[0].folders
        if fold(name) not in taken
    }
