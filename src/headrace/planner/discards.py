"""Finding the rows that a plan would lose for good, which takes `--discard` to confirm."""

import shlex
from collections.abc import Iterator

from headrace.core.discards import DiscardGuard, DiscardRefusal
from headrace.core.names import TableName
from headrace.lake.format.fingerprint_parts import HISTORY, SNAPSHOT
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.irreplaceable_rows import (
    has_accumulated,
    holds_history,
    is_written_at_will,
)
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.policies import Materialization
from headrace.pipeline.request import RunRequest
from headrace.pipeline.scripted import Scripted
from headrace.pipeline.updates import History, Incremental
from headrace.planner.plan import Plan, Restart, Step


def refusals(plan: Plan, base: Snapshot, request: RunRequest) -> Iterator[DiscardRefusal]:
    """A refusal for each table whose history the build is certain to drop.

    `--adopt` names its table already, so one that is taken over needs no second confirmation.
    """
    guard, confirmed = request.guard, request.full_refresh and request.allow_snapshot_full_refresh
    for table in plan.orphans if request.prune else ():
        if (version := base.get(table)) and holds_history(version):
            cause = f"No model stores {table} any more, so --prune would remove it."
            yield from guard.check(table, version.rows, cause)
    for step, version in _steps_over_history(plan, base):
        node = step.node
        if _breaks_snapshot(step, version):
            cause = (
                f"{node.table} holds a snapshot's history, and {node.name} is no snapshot by that "
                "key any more. If the key's column was renamed, give it `renamed_from`. Otherwise "
                "undo the change, rename the model, or start anew."
            )
            yield from guard.check(node.table, 0 if confirmed else version.rows, cause, node.place)
        elif node.writing in (Materialization.TABLE, Materialization.VIEW):
            cause = (
                f"{node.table} holds history, and {node.name} is now a plain {node.writing}. "
                "Restore how it was materialized, rename it, or let it replace the table."
            )
            yield from guard.check(node.table, version.rows, cause, node.place)
    for action in plan.actions:
        load = action.load
        if load and load.replaces and not _is_adopted(plan, base, load.table):
            version = base.get(load.table)
            # Only its run tells how dlt or statements write it, and it is checked then.
            is_open = version and not load.strategy and is_written_at_will(version)
            if version and not is_open and has_accumulated(base, load.table):
                cause = (
                    f"{load.table} holds history, and {action.name} now has write_strategy table. "
                    "Restore its strategy, or let it replace the table."
                )
                yield from guard.check(load.table, version.rows, cause, action.place)


def unproven(orphans: set[TableName], guard: DiscardGuard) -> Iterator[DiscardRefusal]:
    """A refusal for each table that `--prune` would remove, but that may be another project's."""
    for table in sorted(orphans, key=str):
        if not guard.allows(table):
            message = (
                f"--prune would remove {table}, which may belong to another unnamed project in a "
                "folder of this name. If so, build each of them once without --prune. Otherwise "
                f"confirm with --discard {shlex.quote(str(table))}"
            )
            yield DiscardRefusal(message, table=str(table))


def restarts(plan: Plan, base: Snapshot, guard: DiscardGuard) -> list[Restart]:
    """The tables that start anew, where only the new rows can tell whether any are lost.

    A snapshot has a policy of its own, which `plan_history` applies.
    """
    found = []
    for step, version in _steps_over_history(plan, base):
        node, update = step.node, step.node.update
        is_snapshot = isinstance(update, History) or _breaks_snapshot(step, version)
        if step.history.restarts and not is_snapshot and not _always_restarts(step, version):
            key: tuple[str, ...] = ()
            if isinstance(update, Incremental):
                key = update.unique_key or ((update.cursor.column,) if update.cursor else ())
            elif isinstance(update, Scripted):
                key = update.unique_key
            found.append(Restart(node.table, key, step.history.redo, node.place))
    for action in plan.actions:
        if (load := action.load) and load.restarts and base.entry(load.table):
            key = load.unique_key or ((load.cursor_column,) if load.cursor_column else ())
            found.append(Restart(load.table, key, "--reload", action.place))
    return [each for each in found if not guard.allows(each.table)]


def _steps_over_history(plan: Plan, base: Snapshot) -> Iterator[tuple[Step, TableVersion]]:
    for table, step in plan.steps.items():
        if step.node.writing is not Materialization.NONE and not _is_adopted(plan, base, table):
            version = base.get(table)
            if version and holds_history(version):
                yield step, version


def _is_adopted(plan: Plan, base: Snapshot, table: TableName) -> bool:
    """Whether `--adopt` named it. The tables in `plan.strays` are taken over without that."""
    entry = base.entry(table) if table in plan.adopted else None
    return bool(entry and entry.version not in plan.strays)


def _breaks_snapshot(step: Step, version: TableVersion) -> bool:
    key = version.fingerprint.parts.get(SNAPSHOT) if version.fingerprint else None
    return key not in (None, step.spec.own.parts.get(SNAPSHOT))


def _always_restarts(step: Step, version: TableVersion) -> bool:
    """Whether `full_refresh true` wrote the table too, which then has no history."""
    update, before = step.node.update, version.fingerprint
    if not (update and update.full_refresh and before):
        return False
    return before.parts[HISTORY] == step.spec.own.parts[HISTORY]


def emptied(plan: Plan) -> list[TableName]:
    """The `APPEND` models' tables that start anew."""
    steps = plan.steps.items()
    return [table for table, step in steps if step.writes and step.history.restarts]
