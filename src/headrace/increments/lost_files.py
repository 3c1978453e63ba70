"""Files that were removed or rewritten. Of their old rows, only what the path says is known.

That is enough where a column of the table comes of `filename` or of a `key=value` folder alone.
"""

import os
import re
from pathlib import PurePath

from headrace.core.names import fold, literal, quote
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.increments.inputs import SAMPLE_OPTIONS, SAMPLED_FILES, listed, spelled, whole_scan
from headrace.increments.state import State
from headrace.sql.reads import FileScan, SourceRead
from headrace.sql.reasons import RunWhole, WholeReason

#: The values of folders that DuckDB takes as they stand.
_PLAIN_VALUE = re.compile(r"(?!null$|__hive)[\w.-]+", re.IGNORECASE)


def has_lost_files(scan: FileScan, before: State, after: State) -> bool:
    return not listed(scan, before).stamps.items() <= listed(scan, after).stamps.items()


def changed_paths(session: Session, read: SourceRead, before: State, after: State) -> Rows:
    """For each file that came, went or changed, the columns that its path decides."""
    scan = read.source
    assert isinstance(scan, FileScan)
    options, old, new = dict(scan.options), listed(scan, before), listed(scan, after)
    # Types and formats are taken from the first files, so those must be the same.
    first = max(SAMPLED_FILES.get(scan.reader, 0), 1)
    found = spelled(session, scan)
    prefix = found[0].removesuffix(min(new.stamps, default="")) if found else ""
    if (
        scan.reader not in SAMPLED_FILES
        or not SAMPLE_OPTIONS.isdisjoint(options)
        or found != [prefix + name for name in new.stamps]
        or [*old.stamps.items()][:first] != [*new.stamps.items()][:first]
        or not all(map(os.path.basename, old.stamps))
    ):
        raise RunWhole(WholeReason.FILE_REPLACED, read.site)

    changed = sorted({prefix + name for name, _ in old.stamps.items() ^ new.stamps.items()})
    values: dict[str, list[str]] = {}
    if not any(option.startswith("hive") for option in options.keys() - {"hive_partitioning"}):
        is_on = "'f'" not in (given := options.get("hive_partitioning", "")) and given != "false"
        values = _folder_values(changed, found) if is_on and given != "0" else {}
    if options.get("filename") in ("true", "CAST('t' AS BOOLEAN)") and old.spelling == new.spelling:
        values["filename"] = changed
    elif "filename" in options:
        values = {}
    all_columns = session.describe(whole_scan(session, scan)).columns
    if not (columns := tuple(column for column in all_columns if fold(column.name) in values)):
        raise RunWhole(WholeReason.FILE_REPLACED, read.site)
    lists = (
        f"unnest([{', '.join(map(literal, values[fold(c.name)]))}])::{c.type} AS {quote(c.name)}"
        for c in columns
    )
    return Rows(f"SELECT {', '.join(lists)}", columns)


def _folder_values(changed: list[str], others: list[str]) -> dict[str, list[str]]:
    """The changed files' values for each key, if all files have the same keys and plain values."""
    folders = [
        [part.split("=", 1) for part in PurePath(path).parent.parts if "=" in part]
        for path in (*changed, *others)
    ]
    keys = [key for key, _ in folders[0]]
    if len({*map(fold, keys)}) < len(keys) or not all(
        [key for key, _ in each] == keys and all(_PLAIN_VALUE.fullmatch(text) for _, text in each)
        for each in folders
    ):
        return {}
    own = folders[: len(changed)]
    return {fold(key): [each[index][1] for each in own] for index, key in enumerate(keys)}
