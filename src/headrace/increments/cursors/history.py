"""What changed in an input that carries the cursor, and the record of it that the table keeps.

Rows that aged out are stored with the table, so every period can be computed again.
"""

import dataclasses
from typing import NamedTuple

from msgspec.structs import replace

from headrace.engine.rows import Rows, no_rows, selected, subquery
from headrace.engine.session import Session
from headrace.increments.changes import Batch, RowChange, difference, held, names, union
from headrace.increments.cursors.aging import Aging, Policy
from headrace.increments.cursors.columns import renamed
from headrace.increments.cursors.masks import Mask, blanked, is_masked, without_digest
from headrace.increments.cursors.spans import Spans
from headrace.lake.format.objects import InputHistory, TableVersion
from headrace.lake.manifests import files_beyond
from headrace.pipeline.schema import Column, Columns, by_name, names_and_types
from headrace.write import writes
from headrace.write.change import change_rows, rows_where
from headrace.write.file_sizes import crowded
from headrace.write.keys import has_key_in
from headrace.write.schemas import aligned, new_schema


@dataclasses.dataclass(frozen=True)
class Tracked:
    """An input in this build. `live`, `aged` and `changed` are SELECTs of its columns."""

    columns: Columns
    cursor: Column
    #: The rows that it holds.
    live: str
    #: The rows that have aged out of it, if any have and the model needs them.
    aged: str | None
    #: The rows that are new or deleted. A corrected row is there in both its forms.
    changed: Batch
    #: Whether it was replaced by rows for the same periods.
    is_restated: bool = False
    #: Whether it has other columns than before, or is new to the model.
    is_reshaped: bool = False
    #: The columns that the model has begun to read, and that were left out of the aged rows.
    lacking: tuple[str, ...] = ()

    @property
    def rows(self) -> str:
        """All that the model's table is made of."""
        return union([self.live, self.aged], self.columns) if self.aged else self.live


class Patched(NamedTuple):
    """The copy of an input that has no table, brought up to date, and how it changed."""

    table: TableVersion
    change: RowChange
    #: A SELECT of the input's rows, with every column that the model reads.
    live: str


class HistoryTracker:
    """Compares an input with its history. `history` then gives the one to store."""

    def __init__(
        self,
        session: Session,
        subject: str,
        now: TableVersion | Patched | Rows,
        mask: Mask,
        before: InputHistory | None,
        policy: Policy,
    ) -> None:
        self._session, self._subject = session, subject
        self._now = now.table if isinstance(now, Patched) else now
        self._patch = now if isinstance(now, Patched) else None
        self._mask, self._before, self._policy = mask, before, policy
        self._columns = mask.stored
        self._spans = Spans(session, mask.stored, mask.cursor)
        self._none = Batch(no_rows(self._columns), 0)
        #: From the rows last seen to the input's, and from the aged rows to what they are now.
        self._change = self._aging = RowChange(self._none, self._none)
        self._is_reshaped = (
            not before
            or not self._has_layout(without_digest(before.seen.columns), mask.columns)
            or mask.left_out != mask.left_out_before
        )
        self.is_empty = False
        #: The rows that it holds and those that have aged out, as they are stored.
        self._live = self._none.sql
        self._aged: str | None = None
        self.tracked = self._track()

    @property
    def has_aged(self) -> bool:
        return bool(self._aged)

    def history(self) -> InputHistory:
        before, now = self._before, self._now
        if before and self.is_empty:
            return replace(before, is_emptied=True)
        if isinstance(now, TableVersion):
            seen = now.bare
        else:
            seen = self._updated(before.seen if before else None, self._change, self._live)
        was_aged = before.aged if before else None
        aged = self._aged and self._updated(was_aged, self._aging, self._aged)
        left_out = tuple(sorted(self._mask.left_out))
        return InputHistory(seen, aged if aged and aged.rows else None, left_out=left_out)

    def earlier_rows(self) -> str:
        """All rows that the table was made of before this build."""
        tables = (self._before.seen, self._before.aged) if self._before else ()
        rows = union(map(self._scan, filter(None, tables)), self._columns)
        return selected(names(self._mask.columns), rows)

    def _track(self) -> Tracked:
        session, before, now, mask = self._session, self._before, self._now, self._mask
        if isinstance(now, Rows):  # It is read several times, and must be the same each time.
            live = held(session, now.sql).sql if before else now.sql
            self._live = mask.apply(live)
        else:
            live = self._patch.live if self._patch else session.scan(now).sql
            self._live = self._scan(now)
        if not before:
            return Tracked(mask.columns, mask.cursor, live, None, self._none, is_reshaped=True)
        for table in filter(None, (before.seen, before.aged)):
            session.lake.check_history(table, f"the history of {self._subject}")
        seen, needs_aged = self._scan(before.seen), self._policy.needs_aged
        self._aged = self._scan(before.aged) if before.aged else None
        live, changed, is_restated = selected(names(mask.columns), live), self._none, False
        self.is_empty = not session.execute(f"SELECT 1 FROM {subquery(live)} LIMIT 1")
        if not self.is_empty:
            self._change = (
                self._patch.change if self._patch else self._compared(before.seen, seen, live)
            )
        if self._change.count:
            aging = Aging(self._spans, self._policy, seen, self._live, self._change)
            is_replaced = self._change.removed.count == before.seen.rows
            changed, self._aging, is_restated = aging.verdict(self._aged, is_replaced)
            self._aged = self._spans.after(self._aged, self._aging)
        aged = selected(names(mask.columns), self._aged) if self._aged and needs_aged else None
        if self.is_empty and needs_aged:  # An empty input removes nothing.
            live = selected(names(mask.columns), seen)
        lacking = tuple(sorted(mask.left_out_before - mask.left_out)) if needs_aged else ()
        if lacking and not (self.is_empty or (aged and session.count(aged))):
            lacking = ()
        # With no rows to show it, an empty input may have made the model miss an edit.
        is_reshaped = self._is_reshaped or (before.is_emptied and not needs_aged)
        return Tracked(
            mask.columns,
            mask.cursor,
            live,
            aged,
            changed,
            is_restated,
            is_reshaped and not self.is_empty,
            lacking,
        )

    def _compared(self, old: TableVersion, seen: str, live: str) -> RowChange:
        session, now = self._session, self._now
        if self._is_reshaped:
            return difference(session, self._columns, [seen], [self._as_before(old, live)])
        if not isinstance(now, TableVersion):
            return difference(session, self._columns, [seen], [self._live])
        if now.content == old.content:
            return self._change

        def beyond(own: TableVersion, other: TableVersion) -> list[str]:
            files = files_beyond(session.lake.store, own.manifests, other.manifests)
            rows = Rows(session.scan_files(own.schema, files), own.columns) if files else None
            return [self._masked(rows)] if rows else []

        return difference(session, self._columns, beyond(old, now), beyond(now, old))

    def _as_before(self, old: TableVersion, live: str) -> str:
        """Rows without what the old ones lack: one that only gained a column is the same row."""
        mask = self._mask
        had = by_name(renamed(without_digest(old.columns), mask.columns))
        shared = selected(blanked(mask.columns, by_name(mask.columns).keys() - had), live)
        if is_masked(old.columns):
            mask = mask._replace(left_out=mask.left_out | mask.left_out_before)
        return mask.apply(shared)

    def _updated(self, table: TableVersion | None, change: RowChange, rows: str) -> TableVersion:
        """A table of `rows`, which are those of an earlier table after a change."""
        session, subject = self._session, self._subject
        if not table or self._is_reshaped or not self._has_layout(table.columns, self._columns):
            return writes.create(session, Rows(rows, self._columns), subject)
        if not change.count:
            return table
        added, removal = [change.added.sql], None
        if change.removed.count:
            added.append(self._spans.spared(session.scan(table).sql, change))
            touched = has_key_in(session, [self._mask.cursor], change.removed.sql)
            removal = rows_where(session, table, touched, subject)
        add, small = union(added, self._columns), crowded(session.lake.files(table))
        return change_rows(session, table, subject, remove=removal, add=add, rewrite=small)

    def _scan(self, table: TableVersion) -> str:
        return self._masked(self._session.scan(table))

    def _masked(self, rows: Rows) -> str:
        """Rows of any version of the input or of its copy, as they would be stored today."""
        mask, old, sql = self._mask, without_digest(rows.columns), rows.sql
        has_digest = is_masked(rows.columns)
        wanted = self._columns if has_digest else mask.columns
        if not self._has_layout(rows.columns, wanted):
            columns = (*renamed(old, mask.columns), *rows.columns[len(old) :])
            sql = aligned(Rows(union([sql], columns), columns), new_schema(wanted)).sql
        return sql if has_digest else mask.apply(sql)

    def _has_layout(self, columns: Columns, others: Columns) -> bool:
        return names_and_types(columns) == names_and_types(others)
