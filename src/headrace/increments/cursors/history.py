"""What changed in an input that carries the cursor, and which of its rows merely aged out.

A row that has left the input was either deleted, and must leave the table, or has aged out, and
still counts. Rows that aged out are stored with the table, so every period can be computed again.
"""

import dataclasses
from typing import NamedTuple

from msgspec.structs import replace

from headrace.core.names import literal, quote
from headrace.engine.rows import Rows, no_rows, subquery
from headrace.engine.session import Session
from headrace.increments.changes import Batch, RowChange, difference, held, names, union
from headrace.increments.cursors.columns import renamed
from headrace.lake.format.objects import InputHistory, TableVersion
from headrace.lake.manifests import files_beyond
from headrace.pipeline.schema import Column, Columns, by_name, names_and_types
from headrace.write import writes
from headrace.write.change import change_rows, rows_where
from headrace.write.file_sizes import crowded
from headrace.write.keys import has_key_in
from headrace.write.schemas import aligned, new_schema

_COPY = "__headrace_copy"


@dataclasses.dataclass(frozen=True)
class Tracked:
    """An input in this build. Each field but the first two is a SELECT of its columns."""

    columns: Columns
    cursor: Column
    #: The rows that it holds.
    live: str
    #: The rows that have aged out of it, if any have.
    aged: str | None
    #: The rows that are new or deleted. A corrected row is there in both its forms.
    changed: Batch
    #: Whether it was replaced by rows for the same periods.
    is_restated: bool = False
    #: Whether it has other columns than before, or is new to the model.
    is_reshaped: bool = False

    @property
    def rows(self) -> str:
        """All that the model's table is made of."""
        return union([self.live, self.aged], self.columns) if self.aged else self.live

    def without_aged(self) -> "Tracked":
        return dataclasses.replace(self, aged=None)


class Patched(NamedTuple):
    """The copy of an input that has no table, brought up to date, and how it changed."""

    table: TableVersion
    change: RowChange

    @property
    def columns(self) -> Columns:
        return self.table.columns


class Tracker:
    """Compares an input with its history. `history` then gives the one to store."""

    def __init__(
        self,
        session: Session,
        subject: str,
        now: TableVersion | Patched | Rows,
        cursor: Column,
        before: InputHistory | None,
        never_deletes: bool,
    ) -> None:
        """With `never_deletes`, a row that left counts as deleted only if it was corrected."""
        self._session, self._subject = session, subject
        self._now = now.table if isinstance(now, Patched) else now
        self._known = now.change if isinstance(now, Patched) else None
        self._cursor, self._before, self._never_deletes = cursor, before, never_deletes
        self._columns = now.columns
        name = quote(cursor.name)
        self._value = f"{name}::TIMESTAMPTZ" if cursor.type == "VARCHAR" else name
        is_time = cursor.type.startswith(("DATE", "TIMESTAMP", "VARCHAR"))
        self._day = f"{self._value}::DATE" if is_time else name
        self._none = Batch(no_rows(self._columns), 0)
        #: From the rows last seen to the input's, and from the aged rows to what they are now.
        self._change = self._aging = RowChange(self._none, self._none)
        self._is_reshaped = not before or names_and_types(before.seen.columns) != names_and_types(
            self._columns
        )
        self.is_empty = False
        self.tracked = self._track()

    def history(self) -> InputHistory:
        before, now = self._before, self._now
        if before and self.is_empty:
            return replace(before, is_emptied=True)
        if isinstance(now, TableVersion):
            seen = now.bare
        elif before and not self._is_reshaped:
            seen = self._patched(before.seen, self._change)
        else:
            seen = self._stored(self.tracked.live)
        aged = before.aged if before else None
        if aged and not self._is_reshaped:
            aged = self._patched(aged, self._aging)
        elif self.tracked.aged:
            aged = self._stored(self.tracked.aged)
        return InputHistory(seen, aged if aged and aged.rows else None)

    def _track(self) -> Tracked:
        session, before, now = self._session, self._before, self._now
        live = session.scan(now).sql if isinstance(now, TableVersion) else now.sql
        if before and isinstance(
            now, Rows
        ):  # It is read several times, and must be the same each time.
            live = held(session, live).sql
        if not before:
            return Tracked(self._columns, self._cursor, live, None, self._none, is_reshaped=True)
        for table in filter(None, (before.seen, before.aged)):
            session.lake.check_history(table, f"the history of {self._subject}")
        seen = self._scan(before.seen)
        aged = self._scan(before.aged) if before.aged else None
        if not session.execute(f"SELECT 1 FROM {subquery(live)} LIMIT 1"):
            self.is_empty = True  # An empty input removes nothing.
            return Tracked(self._columns, self._cursor, seen, aged, self._none)
        self._change = self._known or self._compared(before.seen, seen, live)
        changed, is_restated = self._none, False
        if self._change.count:
            is_replaced = self._change.removed.count == before.seen.rows
            changed, is_restated = self._sorted_out(seen, live, aged, is_replaced)
            aged = self._after(aged, self._aging)
        return Tracked(
            self._columns, self._cursor, live, aged, changed, is_restated, self._is_reshaped
        )

    def _compared(self, old: TableVersion, seen: str, live: str) -> RowChange:
        session, now = self._session, self._now
        if self._is_reshaped:
            return self._compared_by_shared_columns(old, seen, live)
        if not isinstance(now, TableVersion):
            return difference(session, self._columns, [seen], [live])
        if now.content == old.content:
            return self._change

        def beyond(own: TableVersion, other: TableVersion) -> list[str]:
            files = files_beyond(session.lake.store, own.manifests, other.manifests)
            return [session.scan_files(own.schema, files)] if files else []

        return difference(session, self._columns, beyond(old, now), beyond(now, old))

    def _compared_by_shared_columns(self, old: TableVersion, seen: str, live: str) -> RowChange:
        """A row that only gained a column is the same row."""
        had = by_name(renamed(old.columns, self._columns))
        values = (
            quote(column.name) if key in had else f"NULL::{column.type}"
            for key, column in by_name(self._columns).items()
        )
        shared = f"SELECT {', '.join(values)} FROM {subquery(live)}"
        return difference(self._session, self._columns, [seen], [shared])

    def _sorted_out(
        self, seen: str, live: str, aged: str | None, is_replaced: bool
    ) -> tuple[Batch, bool]:
        """Decide which of the rows that are not in the input still count."""
        session, columns = self._session, self._columns
        left, came = self._change.removed, self._change.added
        near = self._none
        if aged and came.count:
            near = held(session, self._on_days_of(came.sql, aged))
        returning = RowChange(self._none, came)
        if near.count:
            returning = difference(session, columns, [near.sql], [came.sql])
        absent, new = returning.removed, returning.added
        # If some aged rows are sent again, those of the same cursor values that are not are gone.
        was_resent = absent.count < near.count
        superseded = self._shares(self._value, came.sql) if was_resent else "false"
        if was_resent and not is_replaced:  # An earlier export shares the last one's late rows.
            is_replaced = self._holds(
                f"{self._extreme('max', live)} < {self._extreme('max', seen)}"
            )
        is_restated = is_replaced and self._restates(seen, live, near.sql)
        if is_restated:
            deleted = superseded = f"{self._value} IS NULL OR {self._within(live)}"
        else:
            deleted = "false" if is_replaced else self._deleted(seen, live)
        tests = ((left, deleted), (absent, superseded))
        gone = [self._where(rows.sql, test) for rows, test in tests if rows.count]
        lost = held(session, union(gone, columns)) if gone else self._none
        if lost.count and self._never_deletes:
            lost = held(session, self._corrected(lost.sql, new.sql))
        if left.count or near.count:
            self._aging = difference(session, columns, [near.sql, lost.sql], [absent.sql, left.sql])
        return Batch(union([lost.sql, new.sql], columns), lost.count + new.count), is_restated

    def _on_days_of(self, others: str, rows: str) -> str:
        """The rows on the days of some others. A lower bound spares the files of earlier days."""
        [(first, has_null)] = self._session.execute(
            f"SELECT min({self._day})::VARCHAR, bool_or({self._value} IS NULL) FROM ({others})"
        )
        test = self._shares(self._day, others)
        if not has_null and self._cursor.type != "VARCHAR":
            test += f" AND {self._value} >= {literal(first)}::{self._cursor.type}"
        return self._where(rows, test)

    def _deleted(self, seen: str, live: str) -> str:
        """The test for a row that left an input which kept others: rows age out from below."""
        value, came = self._value, self._change.added.sql
        if not self._change.removed.count:
            return "false"
        lowest = self._extreme("min", live)
        deleted = f"{value} IS NULL OR {value} >= {lowest}"
        if not self._holds(f"{self._extreme('min', came)} < {self._extreme('min', seen)}"):
            return deleted
        # A late row lies below all others, which must not make those above it look deleted.
        remaining = self._extreme("min", self._where(live, self._shares(value, seen)))
        others = names(tuple(column for column in self._columns if column != self._cursor))
        has_moved = self._shares(f"row({others})::VARCHAR", came) if others else "false"
        return f"{value} IS NULL OR {value} >= {remaining} OR ({value} >= {lowest} AND {has_moved})"

    def _restates(self, seen: str, live: str, near: str) -> bool:
        """Whether a replaced input corrects its span, or is the next export with some late rows."""
        low, high, last = (
            self._extreme("min", live),
            self._extreme("max", live),
            self._extreme("max", seen),
        )
        if self._never_deletes and self._holds(f"{low} >= {last} AND {high} > {last}"):
            return False
        covered = held(
            self._session, self._where(union([seen, near], self._columns), self._within(live))
        )
        if not covered.count:
            return self._holds(f"{low} IS NULL AND {last} IS NULL")
        matching = self._session.count(self._where(live, self._within(covered.sql)))
        return matching * 2 > covered.count or self._holds(f"{low} = {high}")

    def _corrected(self, lost: str, new: str) -> str:
        """Those of some rows for which a new row with the same cursor value has come."""
        cursor = quote(self._cursor.name)
        numbered = f"SELECT *, row_number() OVER (PARTITION BY {cursor} ORDER BY row(*COLUMNS(*)))"
        return (
            f"SELECT {names(self._columns)} FROM ({numbered} AS {_COPY} FROM ({lost})) was "
            f"SEMI JOIN ({numbered} AS {_COPY} FROM ({new})) new "
            f"ON was.{_COPY} = new.{_COPY} AND was.{cursor} IS NOT DISTINCT FROM new.{cursor}"
        )

    def _after(self, aged: str | None, change: RowChange) -> str | None:
        parts = [change.added.sql] if change.added.count else []
        if aged and change.removed.count:
            touched = self._shares(quote(self._cursor.name), change.removed.sql)
            parts += [self._where(aged, f"NOT {touched}"), self._spared(aged, change)]
        elif aged:
            parts.append(aged)
        return union(parts, self._columns) if parts else None

    def _spared(self, rows: str, change: RowChange) -> str:
        """The rows that stay, of those that share a cursor value with a removed one."""
        touched = self._where(rows, self._shares(quote(self._cursor.name), change.removed.sql))
        return difference(self._session, self._columns, [change.removed.sql], [touched]).added.sql

    def _patched(self, table: TableVersion, change: RowChange) -> TableVersion:
        session, subject = self._session, self._subject
        if not change.count:
            return table
        rows, removal = [change.added.sql], None
        if change.removed.count:
            rows.append(self._spared(session.scan(table).sql, change))
            touched = has_key_in(session, [self._cursor], change.removed.sql)
            removal = rows_where(session, table, touched, subject)
        add, small = union(rows, self._columns), crowded(session.lake.files(table))
        return change_rows(session, table, subject, remove=removal, add=add, rewrite=small)

    def _stored(self, sql: str) -> TableVersion:
        return writes.create(self._session, Rows(sql, self._columns), self._subject)

    def _scan(self, table: TableVersion) -> str:
        """Earlier rows under today's columns."""
        sql = self._session.scan(table).sql
        if names_and_types(table.columns) == names_and_types(self._columns):
            return sql
        columns = renamed(table.columns, self._columns)
        return aligned(Rows(union([sql], columns), columns), new_schema(self._columns)).sql

    def _where(self, rows: str, test: str) -> str:
        return f"FROM {subquery(rows)} WHERE {test}"

    def _shares(self, expression: str, rows: str) -> str:
        """Whether an expression has a value, NULL included, that it has in some other rows."""
        values = f"SELECT {expression} AS __value FROM {subquery(rows)}"
        return f"EXISTS (FROM ({values}) WHERE __value IS NOT DISTINCT FROM {expression})"

    def _within(self, rows: str) -> str:
        low, high = self._extreme("min", rows), self._extreme("max", rows)
        return f"{self._value} BETWEEN {low} AND {high}"

    def _extreme(self, function: str, rows: str) -> str:
        return f"(SELECT {function}({self._value}) FROM {subquery(rows)})"

    def _holds(self, condition: str) -> bool:
        return bool(self._session.execute(f"SELECT {condition}")[0][0])
