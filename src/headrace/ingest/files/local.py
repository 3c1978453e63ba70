"""The local data files that paths, folders and globs name."""

import glob
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Literal, NamedTuple
from urllib.parse import unquote

from headrace.core.errors import DataError, counted, listed

Format = Literal["parquet", "csv", "json", "duckdb", "iceberg", "zip"]

_COMPRESSIONS = (".gz", ".zst", ".bz2", ".xz")
_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".csv", ".tsv", ".txt"), "csv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".duckdb", ".ddb", ".db"), "duckdb"),
    ".zip": "zip",
}
ICEBERG_METADATA = (".metadata.json", ".metadata.json.gz")
_OTHER_TABLE_FORMATS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class UserFile(NamedTuple):
    #: What messages call it.
    name: str
    path: Path
    format: Format
    #: The columns in Hive-style folders, such as `year=2026`, below what the user named.
    folders: dict[str, str | None]


def named(files: Sequence[UserFile]) -> str:
    """Several files, for a message."""
    return files[0].name + (f" and {counted(len(files) - 1, 'other file')}" if files[1:] else "")


def find_files(patterns: Sequence[str], notify: Callable[[str], None]) -> list[UserFile]:
    """Each file once, however often it is named."""
    files: dict[Path, UserFile] = {}
    for pattern in patterns:
        base = given = Path(without_scheme(pattern)).expanduser()
        found = [given]
        if not given.exists():
            base = Path(*takewhile(lambda part: glob.escape(part) == part, given.parts))
            found = sorted(map(Path, glob.glob(str(given), recursive=True)))
        matches = [match for path in found for match in _files_in(path, notify)]
        if not matches:
            raise nothing_at(pattern)
        for path, form in matches:
            folders = {} if form == "iceberg" else folder_values(path.relative_to(base))
            files[path.resolve()] = UserFile(str(path), path, form, folders)
    return list(files.values())


def nothing_at(pattern: str) -> DataError:
    return DataError(f"{pattern}: No data file is there. Check the path.")


def without_scheme(location: str) -> str:
    """The path of a `file:` URL. Anything else stays as it is."""
    return re.sub("^file:/+", "/", location)


def metadata_files(folder: Path) -> list[Path]:
    """Those of the Iceberg table in a folder, if it holds one."""
    paths = (folder / "metadata").glob("*.metadata.json*")
    return sorted(path for path in paths if path.name.endswith(ICEBERG_METADATA))


def _files_in(path: Path, notify: Callable[[str], None]) -> Iterator[tuple[Path, Format]]:
    if path.name.endswith(ICEBERG_METADATA) or metadata_files(path):
        yield path, "iceberg"
    elif path.is_dir():
        inside = sorted(file.relative_to(path) for file in _under(path, set()))
        yield from ((path / file, form) for file, form in data_among(inside, str(path), notify))
    elif form := format_of(path):
        yield path, form
    else:
        raise DataError(
            f"{path}: Only Parquet, CSV, TSV, JSON and DuckDB files, zips and Iceberg tables can "
            f"be imported, and the name must say which it is: {listed(_FORMATS)}."
        )


def _under(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Its files, with those of linked folders."""
    if not seen or folder.is_symlink():
        seen.add(folder.resolve())
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        if folder.name.startswith((".", "_")):
            return
        raise DataError(f"{folder}: It cannot be read. {error.strerror}.") from error
    for path in paths:
        if not path.is_dir():
            yield path
        elif not path.is_symlink() or _is_apart(path.resolve(), seen):
            yield from _under(path, seen)


def _is_apart(target: Path, seen: set[Path]) -> bool:
    """Whether a link leads neither into the folders that are read, nor above them."""
    return not any(target.is_relative_to(each) or each.is_relative_to(target) for each in seen)


def data_among(
    files: Sequence[PurePath], holder: str, notify: Callable[[str], None]
) -> Iterator[tuple[PurePath, Format]]:
    """The data files of a folder or an archive, from their paths within it."""
    others = []
    for file in files:
        # The files of such a table include rows that it has deleted.
        if file.name.endswith(ICEBERG_METADATA) and file.parent.name in ("metadata", ""):
            raise DataError(
                f"{holder}: It holds the Iceberg metadata {file}. Name one table's folder, or "
                "one metadata file."
            )
        for marker in _OTHER_TABLE_FORMATS.keys() & file.parts:
            kind = _OTHER_TABLE_FORMATS[marker]
            raise DataError(f"{holder}: It holds a {kind} table. Export that as Parquet first.")
        # Writers keep markers and unfinished files under names such as _temporary.
        is_hidden = any(p[0] in "._" for p in file.parts if "=" not in p and p != "..")
        form = format_of(file)
        is_data = form and form != "duckdb" and ".txt" not in map(str.lower, file.suffixes[-2:])
        if form and is_data and not is_hidden:
            yield file, form
        elif not is_hidden or (is_data and not file.name.startswith(".")):
            others.append(file)
    if others:
        notify(f"{holder}: Left out {listed(others, 3)}, whose name is not that of a data file.")


def format_of(path: PurePath) -> Format | None:
    is_compressed = path.suffix.lower() in _COMPRESSIONS
    return _FORMATS.get((path.with_suffix("") if is_compressed else path).suffix.lower())


def folder_values(relative: PurePath) -> dict[str, str | None]:
    pairs = (part.partition("=") for part in relative.parts[:-1])
    return {
        key: None if value == _HIVE_NULL else unquote(value)
        for key, is_pair, value in pairs
        if is_pair and key
    }
