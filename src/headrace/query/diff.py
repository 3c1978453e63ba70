"""The tables, columns and rows in which two refs differ."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.virtual_names import NameResolver, at_commit, no_such_table
from headrace.pipeline.differences import Difference, RowChanges, TableChange, column_changes
from headrace.pipeline.lake_info import RefLike
from headrace.workspace.workspace import Workspace

if TYPE_CHECKING:
    from headrace.engine.session import Session


def compare(
    workspace: Workspace,
    before: RefLike,
    after: RefLike,
    tables: Sequence[str],
    row_key: Sequence[str] | None,
    samples: int,
) -> Difference:
    """`row_key` pairs rows: if it is empty, each model's own key does. None compares no rows."""
    rows = row_key is not None
    with workspace.reading() as opened:
        old, new = opened.snapshot(before), opened.snapshot(after)
        changes = {}
        for name in [opened.table(table) for table in tables] or old.differences(new):
            a, b = old.get(name), new.get(name)
            if not a and not b:
                raise no_such_table(name, new, opened.ref(after), opened.namespace)
            if not (a and b) or a.content != b.content or (tables and rows and b.view):
                changes[name] = _change(name, a, b)
        both = [n for n, c in changes.items() if c.status == "changed" and not n.is_function]
        if rows and both:
            from headrace.query.session import QuerySession

            config, names = opened.config, NameResolver(new, opened.ref(after))
            with (
                QuerySession(workspace, config, opened.lake, names, config.namespace) as queries,
                queries.connect() as session,
            ):
                for name in both:
                    work = partial(_rows, session, name, old, new, row_key or (), samples)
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
    from headrace.checks.row_diffs import DiffOptions, row_changes, unshared_rows
    from headrace.project.settings.variables import resolved_option

    a, b = old.get(name), new.get(name)
    assert a and b
    if a.view or b.view:
        mounted = (session.mount(at_commit(name, side.id)) for side in (old, new))
        before, after = (session.describe(f"FROM {each}") for each in mounted)
    else:
        before, after = unshared_rows(session, a, b)
    rules = DiffOptions(
        key or b.properties.get("unique_key", ()),
        bool(key),
        b.properties.get("row_diff_exclude_columns", ()),
        resolved_option(b.properties.get("row_diff_tolerances", {})),
        samples,
    )
    return row_changes(session, name, before, after, rules)
