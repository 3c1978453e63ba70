"""Finding the data files that local paths, folders and globs name, and the format of each."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path, PurePath
from urllib.parse import unquote

from headrace.core.errors import DataError, listed
from headrace.ingest.databases import server_file, without_sqlite_scheme
from headrace.ingest.files.user_file import ZIP, UserFile
from headrace.ingest.readers import reader_classes

_COMPRESSIONS = (".gz", ".zst", ".bz2", ".xz")
ICEBERG_METADATA = (".metadata.json", ".metadata.json.gz")
_OTHER_TABLE_FORMATS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_OTHER_ADDRESS = re.compile(r"://|^\w+:[^/]*@|(?:^|[\s;])(?:password|pwd)\s*=", re.IGNORECASE)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class NoFiles(DataError):
    """A path or a glob names no data file."""


def find_files(
    patterns: Sequence[str], notify: Callable[[str], None], root: Path = Path()
) -> list[UserFile]:
    """Each file once, however often it is named. Relative paths are taken from `root`."""
    files: dict[Path, UserFile] = {}
    for pattern in patterns:
        if not pattern:  # As from a shell variable that is not set.
            raise DataError("A file's name is empty. For the current folder, write a dot.")
        if server := server_file(pattern):
            files[server.path] = server
            continue
        location = without_scheme(without_sqlite_scheme(pattern))
        given = Path(location).expanduser()
        base = root / given
        if _OTHER_ADDRESS.search(location) and not os.path.exists(base):
            raise DataError(  # It is not quoted, as it may hold a password.
                "Headrace cannot read that address. Name a path, a glob, or an address that starts "
                "with https://, s3://, postgresql://, mysql:// or sqlite://."
            )
        try:
            found = [base]
            if not base.exists():
                base = Path(root, *takewhile(lambda part: glob.escape(part) == part, given.parts))
                names = glob.glob(str(given), root_dir=root, recursive=True)
                # Excel keeps such a file beside each workbook that it has open.
                found = sorted(root / n for n in names if not Path(n).name.startswith("~$"))
            matches = [match for path in found for match in _files_in(path, notify)]
        except OSError as error:
            raise DataError(f"{error.filename or pattern}: {error.strerror}.") from error
        if not matches:
            raise nothing_at(pattern)
        for path, form in matches:
            folders = folder_values(path.relative_to(base))
            files[path.resolve()] = UserFile(str(path), path, form, folders)
    return list(files.values())


def nothing_at(pattern: str) -> NoFiles:
    return NoFiles(f"{pattern}: No data file is there. Check the path.")


def without_scheme(location: str) -> str:
    """The path of a `file:` URL. Anything else stays as it is."""
    return re.sub("^file:/+", "/", location)


def _files_in(path: Path, notify: Callable[[str], None]) -> Iterator[tuple[Path, str]]:
    if reader := next((each for each in reader_classes() if each.recognizes(path)), None):
        yield path, reader.format
    elif path.is_dir():
        inside = sorted(file.relative_to(path) for file in _under(path, set()))
        yield from ((path / file, form) for file, form in data_among(inside, str(path), notify))
    elif form := format_of(path):
        yield path, form
    else:
        titles = listed(sorted(reader.title for reader in reader_classes()))
        raise DataError(
            f"{path}: Only {titles} and zip files can be imported, and the name must say which it "
            f"is: {', '.join(_formats_by_suffix())}."
        )


def _under(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """All files below a folder. Links to folders are followed, but no folder is read twice."""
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
) -> Iterator[tuple[PurePath, str]]:
    """The data files of a folder or an archive, from their paths within it."""
    others = []
    passed_over = {suffix for reader in reader_classes() for suffix in reader.only_when_named}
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
        is_data = form and _suffix(file) not in passed_over
        if form and is_data and not is_hidden:
            yield file, form
        elif not is_hidden or (is_data and not file.name.startswith(".")):
            others.append(file)
    if others:
        notify(f"{holder}: Left out {listed(others, 3)}, whose name is not that of a data file.")


def format_of(path: PurePath) -> str | None:
    return _formats_by_suffix().get(_suffix(path))


@cache
def _formats_by_suffix() -> dict[str, str]:
    formats = {suffix: each.format for each in reader_classes() for suffix in each.suffixes}
    return formats | {".zip": ZIP}


def _suffix(path: PurePath) -> str:
    """In lower case, and ".csv" for "a.csv.gz"."""
    is_compressed = path.suffix.lower() in _COMPRESSIONS
    return (path.with_suffix("") if is_compressed else path).suffix.lower()


def folder_values(relative: PurePath) -> dict[str, str | None]:
    """The column values in the Hive-style folders of a path, such as `year=2026/a.csv`."""
    pairs = (part.partition("=") for part in relative.parts[:-1])
    return {
        key: None if value == _HIVE_NULL else unquote(value)
        for key, is_pair, value in pairs
        if is_pair and key
    }
