"""Skipping files by the catalog's statistics, without opening them.

A table is scanned in groups of files, each under a condition that all its rows meet. DuckDB drops
a group whose condition contradicts the query's filter.
"""

import math
import re
from collections.abc import Sequence

from headrace.core.names import fold, literal, quote
from headrace.engine import types
from headrace.lake.format.objects import DataFile, Schema
from headrace.pipeline.schema import Column, Partition

_FEWEST_FILES = 4
#: Each group costs a millisecond to plan.
_MOST_GROUPS = 32
_MOST_COLUMNS = 2
_INTEGER = r"-?\d+"
_TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?"
#: By type, a pattern for the bounds that are exact and sort as their values do. Long text may have
#: been truncated.
_BOUNDS = {
    **dict.fromkeys(("INTEGER", "BIGINT"), _INTEGER),
    "DATE": r"\d{4}-\d\d-\d\d",
    "TIMESTAMP": _TIME,
    types.TIMESTAMPTZ: _TIME + r"\+00",
    "VARCHAR": r"[ -\[\]-~]{0,100}",
}

#: A sort key: the bound as an integer (0 for other types), and as text.
_Bound = tuple[int, str]
_Range = tuple[_Bound, _Bound]


def grouped(
    schema: Schema, spec: Sequence[Partition], files: Sequence[DataFile]
) -> list[tuple[list[DataFile], str]]:
    """Groups of files, each with a condition that all its rows meet. Empty if none would help."""
    if len(files) < _FEWEST_FILES:
        return []
    size = math.ceil(len(files) / _MOST_GROUPS)
    sample = files[::size]
    overlaps = {f: _overlap(f, sample) for f in schema.fields if _is_worth_reading(f, spec, sample)}
    selective = sorted((f for f in overlaps if overlaps[f] <= 0.5), key=overlaps.__getitem__)
    if not selective:
        return []
    if files[0].partition:  # A partitioned table has no row order to keep.
        files = sorted(files, key=lambda file: _range(selective[0], [file]) or ())
    groups = [list(files[start : start + size]) for start in range(0, len(files), size)]
    return [(group, _condition(selective[:_MOST_COLUMNS], group)) for group in groups]


def _is_worth_reading(
    field: tuple[int, Column], spec: Sequence[Partition], files: Sequence[DataFile]
) -> bool:
    """Whether to put a column into the conditions, which makes every query read it.

    It must be cheap to read (a date, or constant within each file) or a partition column.
    """
    column = field[1]
    if column.type not in _BOUNDS or types.stored(column) != column.type:
        return False
    if column.type == "DATE" or fold(column.name) in {fold(each.column) for each in spec}:
        return True
    return all(low == high for low, high in filter(None, (_range(field, [f]) for f in files)))


def _range(field: tuple[int, Column], files: Sequence[DataFile]) -> _Range | None:
    """A column's lowest and highest value in these files. None if unknown, or if it has NULLs."""
    form, bounds = _BOUNDS[field[1].type], []
    for file in files:
        if not (found := file.statistics.get(str(field[0]))) or found.nulls:
            return None
        for text in (found.lower, found.upper):
            if text is None or not re.fullmatch(form, text):
                return None
            bounds.append((int(text) if form == _INTEGER else 0, text))
    return min(bounds), max(bounds)


def _overlap(field: tuple[int, Column], files: Sequence[DataFile]) -> float:
    """The share of the files that a filter for a typical value has to read."""
    ranges = [_range(field, [file]) for file in files]
    if not (lows := sorted(each[0] for each in ranges if each)):
        return 1.0
    value = lows[len(lows) // 2]
    return sum(not each or each[0] <= value <= each[1] for each in ranges) / len(ranges)


def _condition(fields: Sequence[tuple[int, Column]], files: Sequence[DataFile]) -> str:
    conditions = []
    for field in fields:
        if found := _range(field, files):
            low, high = (f"{literal(text)}::{field[1].type}" for _, text in found)
            conditions.append(f"{quote(field[1].name)} BETWEEN {low} AND {high}")
    return " AND ".join(conditions) or "true"
