"""Sharing a table out by ranges of a key in which its files are already ordered."""

from bisect import bisect_right
from itertools import pairwise

from msgspec.structs import replace

from headrace.core.names import quote
from headrace.engine.types import INTEGERS, stored
from headrace.increments.shards.inputs import DataFiles, evenly

#: Files that lie across a boundary are read twice. No shard may grow by more than this.
_MOST_GROWTH = 1.5


def by_ranges(
    table: DataFiles, origin: str, value: str, count: int
) -> list[tuple[str, DataFiles]] | None:
    """Conditions on `value` that each row meets one of, with the files that hold those rows.

    None unless `origin` is a column of whole numbers, of which few files share any range.
    """
    fields = [
        (n, c) for n, c in table.schema.fields if quote(c.name) == origin and c.type in INTEGERS
    ]
    if not fields or stored(fields[0][1]) not in ("INTEGER", "BIGINT"):
        return None
    spans = {}
    for file in table.files:
        known = file.statistics.get(str(fields[0][0]))
        if not known or known.lower is None or known.upper is None:
            return None
        spans[file.path] = int(known.lower), int(known.upper), known.nulls
    ordered = sorted(table.files, key=lambda file: spans[file.path])
    runs = evenly(ordered, [file.size for file in ordered], count)
    starts = sorted({spans[run[0].path][0] for run in runs[1:]})
    groups: list[list[int]] = [[] for _ in range(len(starts) + 1)]
    for index, file in enumerate(table.files):
        low, high, nulls = spans[file.path]
        reached = range(bisect_right(starts, low), bisect_right(starts, high) + 1)
        for place in {*reached, *([0] if nulls else [])}:
            groups[place].append(index)
    shards = [replace(table, files=tuple(table.files[i] for i in group)) for group in groups]
    if not starts or max(shard.size for shard in shards) > _MOST_GROWTH * table.size / count:
        return None
    conditions = [
        f"({value} < {starts[0]} OR {value} IS NULL)",
        *(f"{value} >= {start} AND {value} < {end}" for start, end in pairwise(starts)),
        f"{value} >= {starts[-1]}",
    ]
    return list(zip(conditions, shards, strict=True))
