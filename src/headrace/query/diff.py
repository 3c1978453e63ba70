"""The tables, columns and rows in which two refs differ."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import unified_diff
from typing import TYPE_CHECKING

from msgspec.structs import replace

from headrace.core.errors import HeadraceError, LakeError
from headrace.core.names import TableName, fold
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.recorded_checks import unique_columns
from headrace.lake.versioning.snapshot import Snapshot
from headrace.lake.versioning.virtual_names import NameResolver, at_commit, no_such_table
from headrace.pipeline.code import Query
from headrace.pipeline.differences import Difference, RowChanges, TableChange, column_changes
from headrace.pipeline.lake_info import RefLike
from headrace.pipeline.nodes import label
from headrace.pipeline.schema import by_name
from headrace.query.diff_renames import Counterparts
from headrace.workspace.workspace import Workspace

if TYPE_CHECKING:
    from headrace.engine.session import Session

_NOT_SHOWN = "-- Not shown: Headrace 0.1 stored this SQL with any values from the environment."


def compare(
    workspace: Workspace,
    before: RefLike,
    after: RefLike,
    tables: Sequence[str],
    row_key: Sequence[str] | None,
    samples: int,
    paired: bool = True,
) -> Difference:
    """`row_key` pairs rows: if it is empty, each model's own key does. None compares no rows."""
    if row_key and not paired:
        raise LakeError("Give --key or --no-key, and not both.")
    with workspace.reading() as opened:
        old, after = opened.sides(before, after)
        new = opened.snapshot(after)
        named = [opened.table(table) for table in tables]
        for name in named:
            if not old.entry(name) and not new.entry(name):
                raise no_such_table(name, new, opened.ref(after), opened.namespace)
        own, inputs = _differing(old, new)
        pairs = Counterparts(old, new, own)
        names = map(pairs.new_name, named or own | inputs.keys())
        changes = {
            name: pairs.with_renames(name, _change(name, was, now, inputs.get(name, ())))
            for name in (names if named else sorted(names, key=lambda name: name.key))
            for was, now in [(pairs.old_version(name), new.get(name))]
            if name in own or name in inputs or (row_key is not None and now and now.view)
        }
        with_rows = [name for name, change in changes.items() if _has_rows_to_show(change)]
        if row_key is not None and with_rows:
            from concurrent.futures import ThreadPoolExecutor

            from headrace.query.session import QuerySession

            config, resolver = opened.config, NameResolver(new, opened.ref(after))
            with (
                QuerySession(workspace, config, opened.lake, resolver, config.namespace) as queries,
                queries.connect() as session,
            ):
                unique, key = unique_columns(old, new), row_key if paired else None

                def compared(name: TableName) -> TableChange:
                    try:
                        rows = _rows(session, name, pairs, key, unique[name], samples)
                    except HeadraceError as error:
                        if named or row_key or changes[name].kind != "view":
                            raise
                        return replace(changes[name], error=str(error))
                    return replace(changes[name], rows=rows)

                def compare_all() -> list[TableChange]:
                    with ThreadPoolExecutor(config.threads) as threads:
                        return list(threads.map(compared, with_rows))

                found = session.interruptibly(compare_all)
            for name, change in zip(with_rows, found, strict=True):
                changes[name] = change
                if not named and name not in own and change.rows and not change.rows.differ:
                    del changes[name]
    return Difference(old.id, new.id, tuple(changes.values()))


def _has_rows_to_show(change: TableChange) -> bool:
    """A new view is not run."""
    if change.status == "added":
        return change.rows_after is not None
    return change.status == "changed" and change.kind != "function"


def _differing(
    old: Snapshot, new: Snapshot
) -> tuple[set[TableName], dict[TableName, list[TableName]]]:
    """What differs in itself, and for each view or function, those of its inputs that differ.

    A view stores no rows, so they can differ while it stays the same.
    """
    own = {
        name
        for name, (a, b) in old.differences(new).items()
        if _content(old.version(a)) != _content(new.version(b))
    }
    readers: defaultdict[TableName, list[TableName]] = defaultdict(list)
    for name, version in new.versions(new.entries() if own else ()).items():
        for read in version.view.reads if version.view else ():
            readers[read].append(name)
    inputs: dict[TableName, list[TableName]] = {}
    pending = list(own)
    while pending:
        for reader in readers[read := pending.pop()]:
            if reader not in own and reader not in inputs:
                pending.append(reader)
            inputs.setdefault(reader, []).append(read)
    return own, inputs


def _content(version: TableVersion | None) -> str | None:
    return version.content if version else None


def _change(
    name: TableName, old: TableVersion | None, new: TableVersion | None, inputs: Sequence[TableName]
) -> TableChange:
    if not (old and new):
        either = new or old
        assert either
        rows = (None, either.rows) if new else (either.rows, None)
        return TableChange(str(name), "added" if new else "dropped", either.kind, *rows)
    return TableChange(
        str(name),
        "changed",
        new.kind,
        old.rows,
        new.rows,
        column_changes(old.columns, new.columns),
        sql=_sql_changes(old, new),
        inputs=tuple(sorted(map(str, inputs))),
    )


def _sql_changes(old: TableVersion, new: TableVersion) -> tuple[str, ...]:
    """The lines of a unified diff."""
    if not (old.view and new.view):
        return ()
    before, after = _sql_lines(old.view), _sql_lines(new.view)
    if before == after:
        return ()
    if not (old.is_concealed or new.is_concealed):
        return (f" {_NOT_SHOWN}",)
    before = before if old.is_concealed else [_NOT_SHOWN]
    after = after if new.is_concealed else [_NOT_SHOWN]
    return tuple(unified_diff(before, after, lineterm=""))[2:]  # Two lines would name files.


def _sql_lines(view: Query) -> list[str]:
    """A view's SQL, after that of the sources and ephemeral models which it carries."""
    if view.routine and (script := view.routine.python):
        return script.sources[script.place.path].splitlines()
    carried = (f"-- {label(name)}\n{query.sql.strip()}\n" for name, query in view.inlined)
    return "\n".join([*carried, view.sql.strip()]).splitlines()


def _rows(
    session: "Session",
    name: TableName,
    pairs: Counterparts,
    key: Sequence[str] | None,
    audited: set[str],
    samples: int,
) -> RowChanges | None:
    """Rows are paired by `key`, else by the model's own, else by a column `audited` as unique.

    With None, they are not paired.
    """
    from headrace.checks.row_diffs import DiffOptions, row_changes, unshared_rows
    from headrace.engine.previews import preview
    from headrace.project.settings.variables import resolved_option

    a, b = pairs.old_version(name), pairs.new.get(name)
    assert b
    if not a:
        first = preview(session, session.scan(b), samples)
        return RowChanges((), b.rows or 0, 0, first, replace(first, rows=(), complete=True))
    if a.view or b.view:
        sides = at_commit(pairs.old_name(name), pairs.old.id), at_commit(name, pairs.new.id)
        before, after = (session.describe(f"FROM {session.mount(side)}") for side in sides)
    else:
        before, after = unshared_rows(session, a, b)
    excluded = b.properties.get("row_diff_exclude_columns", ())
    unique = (audited & by_name(a.columns).keys()) - set(map(fold, excluded))
    first_unique = [column.name for column in b.columns if fold(column.name) in unique][:1]
    rules = DiffOptions(
        () if key is None else key or b.properties.get("unique_key") or first_unique,
        bool(key),
        excluded,
        resolved_option(b.properties.get("row_diff_tolerances", {})),
        samples,
    )
    return row_changes(session, name, before, after, rules)
