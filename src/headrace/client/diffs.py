"""Comparing two refs."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace.client.queries import Queries
from headrace.client.values import Ref, RefLike, checked_limit, names_in
from headrace.core.errors import LakeError
from headrace.core.names import TableName
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.virtual_names import Meanings, at_commit, no_such_table
from headrace.model.differences import Difference, RowChanges, TableChange, column_changes

if TYPE_CHECKING:
    from headrace.engine.session import Session


class Diffs(Queries):
    def diff(
        self,
        before: str | Ref,
        after: RefLike = None,
        *,
        tables: str | Sequence[str] = (),
        rows: bool = False,
        key: str | Sequence[str] = (),
        samples: int = 10,
    ) -> Difference:
        """The tables that `after` has added, dropped or changed, and their changes of schema.

        Args:
            before: Any ref.
            after: By default, the current branch.
            tables: Only these. A view that is named is compared even if its SQL is the same.
            rows: Compare rows too, reading only the files that the sides do not share.
            key: The columns that pair rows. By default a model's `unique_key`, or else none.
            samples: How many of the differing rows to show, of each kind.
        """
        tables, key = names_in(tables), names_in(key)
        checked_limit(samples)
        if key and not rows:
            raise LakeError("--key pairs rows, so it needs --rows.")
        with self._reading() as visit:
            old, new = visit.snapshot(before), visit.snapshot(after)
            changes = {}
            for name in [visit.table(table) for table in tables] or old.differences(new):
                a, b = old.get(name), new.get(name)
                if not a and not b:
                    raise no_such_table(name, new, visit.ref(after), visit.namespace)
                if not (a and b) or a.content != b.content or (tables and rows and b.view):
                    changes[name] = _change(name, a, b)
            both = [n for n, c in changes.items() if c.status == "changed" and not n.is_function]
            if rows and both:
                meanings = Meanings(new, visit.ref(after))
                with self._session(visit.config, visit.lake, meanings) as session:
                    for name in both:
                        work = partial(_rows, session, name, old, new, key, samples)
                        changes[name] = replace(changes[name], rows=session.interruptibly(work))
        return Difference(old.id, new.id, tuple(changes.values()))


def _change(name: TableName, old: TableVersion | None, new: TableVersion | None) -> TableChange:
    either = new or old
    assert either
    return TableChange(
        str(name),
        "changed" if old and new else "added" if new else "dropped",
        either.kind,
        old.rows if old else None,
        new.rows if new else None,
        column_changes(old.columns, new.columns) if old and new else (),
    )


def _rows(
    session: "Session",
    name: TableName,
    old: Snapshot,
    new: Snapshot,
    key: Sequence[str],
    samples: int,
) -> RowChanges | None:
    from headrace.checks.row_diffs import Rules, row_changes, unshared_rows
    from headrace.project.settings.variables import resolved_option

    a, b = old.get(name), new.get(name)
    assert a and b
    if a.view or b.view:
        mounted = (session.mount(at_commit(name, side.id)) for side in (old, new))
        before, after = (session.describe(f"FROM {each}") for each in mounted)
    else:
        before, after = unshared_rows(session, a, b)
    rules = Rules(
        key or b.properties.get("unique_key", ()),
        bool(key),
        b.properties.get("row_diff_exclude_columns", ()),
        resolved_option(b.properties.get("row_diff_tolerances", {})),
        samples,
    )
    return row_changes(session, name, before, after, rules)
