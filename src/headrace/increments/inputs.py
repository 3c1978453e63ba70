"""What a read showed when a table was last built, what it shows now, and the change between."""

import glob
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from headrace.core.names import fold, literal, quote
from headrace.engine.rows import selected
from headrace.engine.session import Session
from headrace.increments.changes import RowChange, difference, names
from headrace.increments.state import Files, Glob, State, size_of
from headrace.lake.format.objects import TableVersion
from headrace.lake.manifests import files_beyond
from headrace.pipeline.code import FileRead, Query
from headrace.pipeline.schema import Columns, names_and_types
from headrace.sql.reads import FileScan, SourceRead
from headrace.sql.reasons import RunWhole, WholeReason

_FILE = "__headrace_source"
#: For each reader that can be shown some of its files, how many it reads to guess at formats.
SAMPLED_FILES = {
    **dict.fromkeys(("read_parquet", "parquet_scan"), 0),
    **dict.fromkeys(("read_csv", "read_csv_auto"), 10),
    **dict.fromkeys(("read_json", "read_json_auto", "read_ndjson", "read_ndjson_auto"), 32),
}
SAMPLE_OPTIONS = {"files_to_sniff", "maximum_sample_files", "union_by_name"}


#: Changes that are known already, by the `content` of the old version and of the new.
Changes = dict[tuple[str, str], RowChange]


@dataclass(frozen=True)
class InputSides:
    columns: Columns
    old: str
    new: str
    #: Finds the change. None if it is known without reading that there is none.
    change: Callable[[], RowChange] | None = None
    #: The number of old rows, if some may have been removed.
    rows: int | None = None


def size_of_change(
    session: Session, old: TableVersion | Files, new: TableVersion | Files, known: Changes
) -> float:
    """About how many bytes must be read to have the change, from the catalog alone."""
    if isinstance(old, Files):
        assert isinstance(new, Files)
        return sum(size for _, (size, _) in old.stamps.items() ^ new.stamps.items())
    assert isinstance(new, TableVersion)
    if old.content == new.content:
        return 0
    if change := known.get((old.content, new.content)):
        return change.count * size_of(new) / (new.rows or 1)
    pairs = ((old.manifests, new.manifests), (new.manifests, old.manifests))
    return sum(file.size for pair in pairs for file in files_beyond(session.lake.store, *pair))


def table_input(
    session: Session, read: SourceRead, old: TableVersion, new: TableVersion, known: Changes
) -> InputSides:
    """Data files never change, so the change is in those that only one version has."""
    if old.content == new.content:
        sql = session.scan(new).sql
        return InputSides(new.columns, sql, sql)
    if not session.lake.is_whole(old):
        raise RunWhole(WholeReason.OLD_ROWS_GONE, read.site)
    columns, select = new.columns, None
    if names_and_types(old.columns) != names_and_types(columns):
        was, columns = (
            tuple(c for c in side.columns if fold(c.name) in read.mentioned) for side in (old, new)
        )
        if read.sees_all or not columns or names_and_types(was) != names_and_types(columns):
            raise RunWhole(WholeReason.COLUMNS_CHANGED, read.site)
        select = names(columns)

    def beyond(own: TableVersion, other: TableVersion) -> list[str]:
        files = files_beyond(session.lake.store, own.manifests, other.manifests)
        session.lake.integrity.check_fully(files, read.source)
        return [selected(select, session.scan_files(own.schema, files))] if files else []

    def change() -> RowChange:
        if select:  # It is of some columns only, and so of no use to other readers.
            return difference(session, columns, beyond(old, new), beyond(new, old))
        if (key := (old.content, new.content)) not in known:
            known[key] = difference(session, columns, beyond(old, new), beyond(new, old))
        return known[key]

    before, after = (selected(select, session.scan(side).sql) for side in (old, new))
    return InputSides(columns, before, after, change, old.rows)


def file_input(session: Session, read: SourceRead, before: State, after: State) -> InputSides:
    """Files that were only added to.

    Some files are read by filtering a scan of all, since a reader takes its types and its dialect
    from the first files that it is given.
    """
    scan = read.source
    assert isinstance(scan, FileScan)
    patterns, options = _patterns(session, scan), dict(scan.options)
    whole = _call(scan.reader, patterns, options)
    columns = session.describe(whole).columns
    old, new = (listed(scan, state) for state in (before, after))
    if old.stamps == new.stamps and ("filename" not in options or old.spelling == new.spelling):
        return InputSides(columns, whole, whole)
    if not old.stamps.items() <= new.stamps.items():
        raise RunWhole(WholeReason.FILE_REPLACED, read.site)

    found = spelled(session, scan)
    was = {located(session, scan, name) for name in old.stamps}
    came = {located(session, scan, name) for name in new.stamps.keys() - old.stamps.keys()}
    absolute = {path: os.path.abspath(path) for path in found}
    kept = [path for path in found if absolute[path] in was]
    added = [path for path in found if absolute[path] not in was]
    if (
        scan.reader not in SAMPLED_FILES
        or not kept
        or not added
        or set(absolute.values()) != was | came
        or ("filename" in options and old.spelling != new.spelling)
        or not _reads_alike(session, scan, columns, kept, found)
    ):
        raise RunWhole(WholeReason.FILES_READ_DIFFERENTLY, read.site)

    return InputSides(
        columns,
        scan_of(session, scan, columns, added, "NOT IN"),
        whole,
        lambda: difference(session, columns, [], [scan_of(session, scan, columns, added)]),
    )


def scan_of(
    session: Session, scan: FileScan, columns: Columns, paths: list[str], test: str = "IN"
) -> str:
    """The rows of some of a scan's files, as they are read among all."""
    options = dict(scan.options)
    path = options.get("filename", literal(_FILE))
    tagged = _call(scan.reader, _patterns(session, scan), options | {"filename": path})
    column = quote(path[1:-1].replace("''", "'")) if path.startswith("'") else "filename"
    chosen = ", ".join(map(literal, paths))
    return f"SELECT {names(columns)} {tagged} WHERE {column} {test} ({chosen})"


def whole_scan(session: Session, scan: FileScan) -> str:
    return _call(scan.reader, _patterns(session, scan), dict(scan.options))


def spelled(session: Session, scan: FileScan) -> list[str]:
    """The paths that a scan reads, as DuckDB spells and orders them."""
    return [path for (path,) in session.execute(f"FROM glob([{_patterns(session, scan)}])")]


def located(session: Session, scan: FileScan, name: str) -> str:
    """The absolute path of a file that a listing of the scan names."""
    root = session.lake.project_folder(scan.folder) if scan.folder else session.root
    return os.path.normpath(os.path.join(root, name))


def _patterns(session: Session, scan: FileScan) -> str:
    return ", ".join(_anchored(session, each, scan.folder) for each in scan.patterns)


def _reads_alike(
    session: Session, scan: FileScan, columns: Columns, kept: list[str], found: list[str]
) -> bool:
    """Whether the old files give the same rows among the new ones as they did alone."""
    options, sampled = dict(scan.options), SAMPLED_FILES[scan.reader]
    escaped = ", ".join(literal(glob.escape(path)) for path in kept)
    if session.describe(_call(scan.reader, escaped, options)).columns != columns:
        return False
    if not sampled or (kept[:sampled] == found[:sampled] and SAMPLE_OPTIONS.isdisjoint(options)):
        return True
    # The guesses were made from other files. Is 01/02/2026 still in January?
    has_dates = any("DATE" in column.type or "TIMESTAMP" in column.type for column in columns)
    return kept[0] == found[0] and not has_dates


def listed(scan: FileScan, state: State) -> Files:
    stamps: dict[str, tuple[int, str]] = {}
    spelling = ""
    for pattern in scan.patterns:
        files = state[Glob(pattern, scan.folder)]
        assert isinstance(files, Files)
        stamps |= files.stamps
        spelling += files.spelling
    return Files(stamps, spelling)


def _anchored(session: Session, pattern: str, folder: str | None) -> str:
    """A pattern as SQL, spelled as the session spells it in a whole run."""
    text = literal(pattern)
    return session.anchored(
        Query(text, "", files=(FileRead(pattern, 0, len(text)),), folder=folder)
    )


def _call(reader: str, paths: str, options: Mapping[str, str]) -> str:
    named = "".join(f", {quote(name)} = {value}" for name, value in options.items())
    return f"FROM {reader}([{paths}]{named})"
