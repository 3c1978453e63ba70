"""What the lake keeps of an input's rows: the columns that the model reads, and a digest."""

from collections.abc import Collection
from typing import NamedTuple

from headrace.core.names import fold, quote
from headrace.engine import types
from headrace.engine.rows import selected
from headrace.increments.cursors.columns import renamed
from headrace.lake.format.objects import InputHistory
from headrace.pipeline.schema import Column, Columns, by_name

#: It tells apart rows that differ only in columns that are left out.
DIGEST = Column("__headrace_digest", "BIGINT")


class Mask(NamedTuple):
    """A column that is left out keeps its name and type, and is NULL."""

    columns: Columns
    cursor: Column
    #: Folded names.
    left_out: frozenset[str]
    #: Those that were left out of the earlier rows.
    left_out_before: frozenset[str]
    has_digest: bool

    @property
    def stored(self) -> Columns:
        return (*self.columns, DIGEST) if self.has_digest else self.columns

    @property
    def select(self) -> str:
        """The select list from the input's columns to the stored ones."""
        kept = blanked(self.columns, self.left_out)
        return f"{kept}, {self._digest()} AS {DIGEST.name}" if self.has_digest else kept

    def apply(self, rows: str) -> str:
        return selected(self.select, rows) if self.has_digest else rows

    def _digest(self) -> str:
        """It stays the same if columns are renamed, reordered, or added with no value."""
        texts = [
            f"timezone('UTC', {name})::VARCHAR" if c.type in types.INSTANTS else f"{name}::VARCHAR"
            for c in self.columns
            if c != self.cursor and (name := quote(c.name))
        ]
        ordered = f"list_sort([{', '.join(texts)}]::VARCHAR[], 'ASC')"
        return f"(md5_number_lower(list_aggregate({ordered}, 'string_agg', chr(31))) >> 1)::BIGINT"


def mask_of(
    columns: Columns, cursor: Column, read: Collection[str] | None, before: InputHistory | None
) -> Mask:
    """A column that has been kept stays so, or an edit of the model would lose its history.

    `read` are folded names, or None for all.
    """
    old = without_digest(before.seen.columns) if before else ()
    was = {
        fold(now.name): bool(before and fold(then.name) in before.left_out)
        for then, now in zip(old, renamed(old, columns), strict=True)
    }
    left_out = frozenset(
        key
        for key, column in by_name(columns).items()
        if read is not None and key not in read and column != cursor and was.get(key, True)
    )
    had_digest = bool(before and before.aged and is_masked(before.aged.columns))
    earlier = frozenset(key for key in by_name(columns) if was.get(key))
    return Mask(columns, cursor, left_out, earlier, bool(left_out or earlier) or had_digest)


def blanked(columns: Columns, keys: Collection[str]) -> str:
    """A select list in which the columns with some folded names are NULL."""
    return ", ".join(
        f"NULL::{column.type} AS {quote(column.name)}" if key in keys else quote(column.name)
        for key, column in by_name(columns).items()
    )


def is_masked(columns: Columns) -> bool:
    return DIGEST.name in by_name(columns)


def without_digest(columns: Columns) -> Columns:
    return tuple(column for column in columns if column.name != DIGEST.name)
