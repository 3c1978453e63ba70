"""The data files that paths, folders and globs name."""

import glob
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from headrace.graph.errors import DataError

_PARQUET = (".parquet", ".pq")
_CSV = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class UserFile(NamedTuple):
    path: Path
    #: The columns in Hive-style folders, such as `year=2026`, below what the user named.
    folders: dict[str, str | None]

    @property
    def is_csv(self) -> bool:
        return self.path.name.lower().endswith(_CSV)


def find_files(patterns: Sequence[str]) -> list[UserFile]:
    """Each file once, however often it is named."""
    files: dict[Path, UserFile] = {}
    for pattern in patterns:
        base = given = Path(pattern).expanduser()
        found = [given]
        if not given.exists():
            base = Path(*takewhile(lambda part: glob.escape(part) == part, given.parts))
            found = sorted(map(Path, glob.glob(str(given), recursive=True)))
        matches = [file for path in found for file in _files_in(path)]
        if not matches:
            raise DataError(f"{pattern}: No Parquet or CSV file is there. Check the path.")
        files |= {file.resolve(): UserFile(file, _folders(file, base)) for file in matches}
    if not files:
        raise DataError("Name at least one file to import.")
    return list(files.values())


def _files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        if not path.name.lower().endswith(_PARQUET + _CSV):
            raise DataError(f"{path}: Only .parquet, .csv and .tsv files can be imported.")
        yield path
        return
    for file in sorted(path.rglob("*")):
        # Writers keep markers and unfinished files under names such as _temporary.
        parts = [part for part in file.relative_to(path).parts if "=" not in part]
        is_data = (
            file.is_file() and file.suffix != ".txt" and file.name.lower().endswith(_PARQUET + _CSV)
        )
        if is_data and not any(part.startswith((".", "_")) for part in parts):
            yield file


def _folders(file: Path, base: Path) -> dict[str, str | None]:
    pairs = (part.partition("=") for part in file.relative_to(base).parts[:-1])
    return {
        key: None if value == _HIVE_NULL else unquote(value)
        for key, is_pair, value in pairs
        if is_pair
    }
