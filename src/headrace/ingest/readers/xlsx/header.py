"""Where the table is in a sheet: below titles, under one or two header rows, above a total."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest

from headrace.core.errors import DataError
from headrace.core.names import fold
from headrace.ingest.readers.xlsx.sheet import MergedRange, Row, Sheet, as_text

_SAMPLE_ROWS = 200
_TOTAL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|gesamt|gesamtsumme):?", re.I)


def split_header(
    sheet: Sheet, skip: int | None, notify: Callable[[str], None]
) -> tuple[list[str], Iterator[Row]]:
    """The columns' names, empty where there is none, and the rows below, all of that width."""
    sample = list(islice(sheet.rows, (skip or 0) + _SAMPLE_ROWS))
    top = _header_index(sample) if skip is None else skip
    if top >= len(sample) or not sample[top]:
        raise DataError(f"Row {top + 1} is empty. A sheet needs a header that names its columns.")
    for title in filter(None, sample[:top]):
        notify(f'Left out "{" ".join(_texts(title)).strip()[:60]}" above the header. See --skip.')
    merged = [each for each in sheet.merged if each.top == top]
    names, end = _texts(sample[top]), top + 1
    if end < len(sample) and _continues(sample[top], sample[end], merged):
        names, end = _two_rows(names, _texts(sample[end]), merged), end + 1
    names += [""] * (max(map(len, sample[top:])) - len(names))
    rows = _data(chain(sample[end:], sheet.rows), end, len(names), sheet.merged)
    return names, _without_total(rows, notify)


def _texts(row: Row) -> list[str]:
    """A line break in a header only wraps it."""
    return [" ".join(as_text(value).split()) for value in row]


def _header_index(rows: list[Row]) -> int:
    """Below empty rows and titles. A title is narrow, and has two cells at most or stands apart."""
    filled = [sum(map(bool, _texts(row))) for row in rows]
    widest = max(filled, default=0)
    for index, (cells, below) in enumerate(zip(filled, [*filled[1:], 0], strict=False)):
        if cells and not (cells * 2 <= widest and (cells <= 2 or not below)):
            is_text = all(isinstance(value, str | None) for value in rows[index])
            if index and filled[index - 1] and not is_text:
                raise _unclear(index - 1)
            return index
    return 0


def _continues(upper: Row, lower: Row, merged: list[MergedRange]) -> bool:
    """Whether merged cells show that the header has a second row."""
    if any(each.bottom > each.top for each in merged):
        return True
    groups = [range(each.left, each.right + 1) for each in merged]
    if not any(any(lower[group.start + 1 : group.stop]) for group in groups):
        return False
    grouped = {index for group in groups for index in group}
    pairs = list(enumerate(zip_longest(upper, lower)))
    is_text = all(isinstance(value, str | None) for value in lower)
    if not is_text or any(a and b and index not in grouped for index, (a, b) in pairs):
        raise DataError(
            f"Row {merged[0].top + 1} has one merged cell above several columns. Give each column "
            f"a name, or pass --skip {merged[0].top + 1} if the next row has the names."
        )
    return True


def _two_rows(upper: list[str], lower: list[str], merged: list[MergedRange]) -> list[str]:
    """The lower names. Where those repeat, each follows the name of its group."""
    groups = dict(enumerate(upper))
    for each in merged:
        groups |= dict.fromkeys(range(each.left, each.right + 1), groups.get(each.left, ""))
    pairs = list(enumerate(zip_longest(upper, lower, fillvalue="")))
    names = [own or above for _, (above, own) in pairs]
    if len(set(map(fold, filter(None, names)))) == sum(map(bool, names)):
        return names
    return [f"{groups.get(i, '')} {own}".strip() if own else above for i, (above, own) in pairs]


def _unclear(index: int) -> DataError:
    return DataError(
        f"Nothing tells whether row {index + 1} is a title or the header. "
        f"Pass --skip {index + 1} for a title, or --skip {index}."
    )


def _data(rows: Iterable[Row], start: int, width: int, merged: list[MergedRange]) -> Iterator[Row]:
    """A cell that is merged over several rows gives its value to each of them."""
    starting = defaultdict(list)
    for each in merged:
        if each.bottom > each.top and each.left < width:
            starting[each.top].append(each)
    carried: dict[int, tuple[int, object]] = {}
    for index, row in enumerate(rows, start):
        if len(row) > width:
            raise DataError(
                f"Row {index + 1} has a value to the right of the table. Remove it, or give its "
                "column a name in the header."
            )
        row += [None] * (width - len(row))
        for each in starting.get(index, ()):
            carried[each.left] = each.bottom, row[each.left]
        for column, (bottom, value) in carried.items():
            if index <= bottom:
                row[column] = value
        yield row


def _without_total(rows: Iterable[Row], notify: Callable[[str], None]) -> Iterator[Row]:
    """A last row that is labelled as a total, and has a column's sum, would double that sum."""
    sums: defaultdict[int, float] = defaultdict(float)
    held: list[Row] = []
    for row in rows:
        first = next((value for value in row if value is not None), None)
        if first is not None:
            yield from held
            held = []
            numbers = [(i, value) for i, value in enumerate(row) if type(value) in (int, float)]
            is_labelled = isinstance(first, str) and _TOTAL.fullmatch(first.strip())
            if is_labelled and any(i in sums and math.isclose(n, sums[i]) for i, n in numbers):
                held = [row]
            for index, number in numbers:
                sums[index] += number
        if not held:
            yield row
    for row in held:
        notify(f'Left out the last row, "{" ".join(filter(None, _texts(row)))}": it is a total.')
