"""SQL that scans a list of files, for the readers that DuckDB does the work of."""

import glob
from collections.abc import Iterable, Sequence
from pathlib import Path

from headrace.core.names import fold, literal, quote
from headrace.ingest.files.user_file import UserFile


def scan_of(reader: str, paths: Iterable[Path], *options: str) -> str:
    """A call of DuckDB's reader on exactly these files, whatever their names and folders."""
    listed = ", ".join(map(path_in_scan, paths))
    return f"read_{reader}([{listed}], {', '.join(['hive_partitioning = false', *options])})"


def path_in_scan(path: Path) -> str:
    return literal(glob.escape(str(path.absolute())))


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
