"""Warnings of a rename that is not declared, or that does not find what it names."""

from collections.abc import Iterator

from headrace.core.errors import Problem, counted
from headrace.core.names import TableName, fold, similar_table
from headrace.lake.format import fingerprint_parts as part
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.irreplaceable_rows import holds_history
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.nodes import Node
from headrace.pipeline.schema import Column, Columns, by_name
from headrace.planner.plan import Plan

#: A table that has this share of its columns in common with a new model resembles it. Up to half
#: of those may have been renamed.
_ALIKE = 0.75


def rename_hints(plan: Plan, start: Snapshot) -> Iterator[Problem]:
    """`start` is the commit after the run's renames."""
    written = plan.written
    orphans = {t: v for t in plan.orphans if (v := start.get(t)) and holds_history(v)}
    for node in plan.graph.nodes.values():
        table = node.stored_table
        if not table or table not in written:
            continue
        current = start.get(table)
        keeps_rows = node.update or node.writing.accumulates or node.load
        if node.migration:
            yield from _unmoved(node, current, orphans)
        elif keeps_rows and not current:
            yield from _tables(node, orphans, plan)
        if keeps_rows and current:
            yield from _columns(node, current, plan)


def _unmoved(
    node: Node, current: TableVersion | None, orphans: dict[TableName, TableVersion]
) -> Iterator[Problem]:
    assert node.migration and node.stored_table
    old, new = node.migration.origin, node.stored_table
    if current and old in orphans:
        message = (
            f"{old} was written after {new} took its place, and {new} lacks what it got since. To "
            f"migrate again, run `headrace table rm {new}`. Otherwise drop {old}."
        )
    elif not current and orphans:
        hint = similar_table(old, orphans, new.namespace)
        message = f"There is no {old} to migrate from, so {node.name} starts with no history.{hint}"
    else:
        return
    yield Problem(message, node.migration.place, "warning")


def _tables(node: Node, orphans: dict[TableName, TableVersion], plan: Plan) -> Iterator[Problem]:
    assert node.stored_table
    for old, version in orphans.items():
        if _resembles(node, version, plan):
            name = old.name if fold(old.namespace) == fold(node.stored_table.namespace) else old
            message = (
                f"{node.name} starts with no history, and looks like {old}, which holds "
                f"{counted(version.rows or 0, 'row')} and is no longer written. If you renamed it, "
                f"give it the option `migrate_from {name}`."
            )
            yield Problem(message, node.place, "warning")


def _resembles(node: Node, version: TableVersion, plan: Plan) -> bool:
    """With no columns to go by, as for Python or a loader, any table of its kind does."""
    before = version.fingerprint
    if node.load:
        return not before
    if before and before.parts.get(part.CODE) == plan.steps[node.table].spec.own.parts[part.CODE]:
        return True
    if not (columns := plan.graph.schemas.get(node.table)):
        history = plan.steps[node.table].spec.own.parts.get(part.HISTORY)
        return bool(before and before.parts.get(part.HISTORY) == history)
    shared = len(by_name(version.columns).keys() & by_name(columns).keys())
    renamed = len(_replaced(version.columns, columns))
    return shared >= renamed and shared + renamed >= _ALIKE * max(
        len(version.columns), len(columns)
    )


def _replaced(before: Columns, after: Columns) -> list[tuple[Column, Column]]:
    """Each column that is gone, with the new one of its type that stands in its place."""
    old, new = by_name(before), by_name(after)
    return [
        (was, now)
        for was, now in zip(before, after, strict=False)
        if fold(was.name) not in new and fold(now.name) not in old and was.type == now.type
    ]


def _columns(node: Node, table: TableVersion, plan: Plan) -> Iterator[Problem]:
    columns = plan.graph.bound.get(node.table)
    if node.load or not columns or not holds_history(table):
        return
    for was, now in _replaced(table.columns, columns):
        message = (
            f'{node.name} gives "{now.name}" in place of "{was.name}". If you renamed it, give '
            f"the column the option `renamed_from {was.name}`, so that older rows keep their "
            "values."
        )
        yield Problem(message, node.place, "warning")
