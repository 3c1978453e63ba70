"""A cursor model's inputs in one build: those that carry the cursor, and lookups."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.engine.rows import Rows
from headrace.engine.session import Session
from headrace.increments.cursors.aging import Policy
from headrace.increments.cursors.columns import united
from headrace.increments.cursors.history import HistoryTracker, Patched
from headrace.increments.cursors.masks import Mask, mask_of, without_digest
from headrace.increments.inputs import Changes
from headrace.increments.state import Baseline, size_of, sources
from headrace.lake.format.objects import ArrowTable, InputHistory, TableVersion
from headrace.pipeline.code import Query
from headrace.pipeline.fingerprint import digest
from headrace.pipeline.nodes import label
from headrace.pipeline.schema import Columns, names_and_types
from headrace.pipeline.updates import Cursor, CursorInput
from headrace.sql.reasons import RunWhole
from headrace.write.schemas import aligned, new_schema
from headrace.write.strategies.cursor_windows import cursor_column


class CursorInputs(NamedTuple):
    session: Session
    subject: str
    tables: Mapping[TableName, TableVersion | ArrowTable]
    definitions: Callable[[TableName], Query | None]
    #: What the model was last built from, if that is known.
    baseline: Baseline | None
    known: Changes

    def track(
        self,
        cursor: Cursor,
        each: CursorInput,
        before: InputHistory | None,
        policy: Policy,
        reads: Callable[[Columns], Collection[str] | None],
    ) -> HistoryTracker:
        """`reads` tells which of the input's columns the model needs of rows that have left it."""
        session, name = self.session, each.table
        assert name

        def mask(columns: Columns) -> Mask:
            column = cursor_column(cursor, label(name), columns, each.column)
            return mask_of(columns, column, read, before)

        def tracker(now: TableVersion | Patched | Rows, columns: Columns) -> HistoryTracker:
            return HistoryTracker(session, self.subject, now, mask(columns), before, policy)

        stored = self.stored(name)
        rows = session.scan(stored) if stored else session.describe(f"FROM {session.mount(name)}")
        old = without_digest(before.seen.columns) if before else rows.columns
        read = reads(rows.columns)
        if names_and_types(old) != names_and_types(rows.columns):
            columns = united(session, old, rows)
            if names_and_types(columns) != names_and_types(rows.columns):
                read = reads(columns)
                wider = tracker(aligned(rows, new_schema(columns)), columns)
                if wider.has_aged or wider.is_empty:
                    return wider
            return tracker(stored or rows, rows.columns)
        now = stored or (before and self._patched(name, before, mask(rows.columns))) or rows
        if isinstance(now, Patched) and not policy.needs_aged:
            now = now._replace(live=rows.sql)
        return tracker(now, rows.columns)

    def digest_lookups(
        self, names: Iterable[TableName], before: Mapping[str, tuple[str, str]]
    ) -> dict[str, tuple[str, str]]:
        """`Progress.lookups`. An input that is built again with the same rows has not changed."""
        pending, found = list(names), {}
        for name in pending:
            table = self.tables[name]
            if name.is_function:  # Its code is in the fingerprint, but not the tables it reads.
                view = table.view if isinstance(table, TableVersion) else None
                pending += [each for each in (view.reads if view else ()) if each not in pending]
                continue
            content = stored.content if (stored := self.stored(name)) else ""
            known = before.get(name.key)
            if not known or not content or known[0] != content:
                [(count, total)] = self.session.execute(
                    "SELECT count(*), sum(md5_number_lower(row(*COLUMNS(*))::VARCHAR)) "
                    f"FROM {self.session.mount(name)}"
                )
                known = content, digest(names_and_types(table.columns), count, str(total))
            found[name.key] = known
        return found

    def stored(self, name: TableName) -> TableVersion | None:
        """The table with rows that a name stands for, also if it is a source that only names it."""
        table = self.tables[name]
        if not isinstance(table, TableVersion):
            return None
        if not (view := table.view):
            return None if self.definitions(name) else table
        is_alias = [view.sql] == [f"FROM {each.sql}" for each in view.reads] and not view.selects
        return self.stored(view.reads[0]) if is_alias and not view.inlined else None

    def _patched(self, name: TableName, before: InputHistory, mask: Mask) -> Patched | None:
        """The copy of a view, updated as a plain table is: from what changed under it."""
        baseline, query = self.baseline, self.definitions(name)
        if not baseline or not baseline.has_same_code or not query or before.is_emptied:
            return None
        if mask.left_out != mask.left_out_before or len(mask.stored) != len(before.seen.columns):
            return None
        if mask.has_digest:
            query = replace(query, selects=(*query.selects, mask.select))
        keys = sources(query, self.definitions)
        old, new = (
            {key: state[key] for key in keys if key in state}
            for state in (baseline.before, baseline.after)
        )
        if sum(map(size_of, new.values())) < baseline.least_size:
            return None
        from headrace.increments.update import Build, update

        with suppress(RunWhole):
            build = Build(self.subject, query, self.definitions, before.seen, old, new)
            done = update(self.session, build, self.known)
            return Patched(done.table, done.change, self.session.scan(done.table).sql)
        return None
