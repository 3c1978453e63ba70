"""What a run's changes would do to the rest of the lake, found before they are published."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from headrace.core.discards import DiscardGuard
from headrace.core.errors import HeadraceError, Problem, listed
from headrace.core.names import TableName
from headrace.engine.session import Session
from headrace.lake.format.objects import TableVersion
from headrace.lake.versioning.commits import Changes
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.policies import Materialization
from headrace.pipeline.schema import names_and_types
from headrace.pipeline.selectors import closure
from headrace.planner.plan import Plan
from headrace.write.lost_rows import lost_rows

Tables = Callable[[TableName], TableVersion | None]
OpenSession = Callable[[Tables], AbstractContextManager[Session]]


def losses(
    plan: Plan, base: Snapshot, changes: Changes, open_session: OpenSession
) -> Iterator[Problem]:
    """A refusal for each table that started anew and did not get all of its rows back."""
    for restart in plan.restarts:
        old, new = (plan.start or base).get(restart.table), changes.get(restart.table)
        if old and new and old.rows and old.content != new.content:
            with open_session(base.get) as session:
                rows = lost_rows(session, old, new, restart.key)
            cause = f"{restart.table} starts anew ({restart.cause}), and not all rows came again."
            yield from DiscardGuard().check(restart.table, rows, cause, restart.place)


def broken_views(
    plan: Plan, base: Snapshot, changes: Changes, open_session: OpenSession
) -> Iterator[Problem]:
    """An error for each view or function of the project that would no longer bind.

    Another project's view gets only a warning, so that it cannot block this project's builds.
    """
    reshaped = {table for table, new in changes.items() if _is_reshaped(base.get(table), new)}
    if not reshaped:
        return

    def after(table: TableName) -> TableVersion | None:
        return changes[table] if table in changes else base.get(table)

    readers: dict[TableName, list[TableName]] = {}
    for table in base.versions(base.entries()).keys() | changes.keys():
        if (version := after(table)) and version.view:
            for read in version.view.reads:
                readers.setdefault(read, []).append(table)
    exposed = closure(reshaped, readers) - changes.keys() - plan.steps.keys()
    if not exposed:
        return
    changed = listed(sorted(map(str, reshaped)), 3)
    with open_session(after) as now, open_session(base.get) as before:
        for table in sorted(exposed, key=str):
            if not (fault := _fault(now, table)) or _fault(before, table):
                continue
            message = f"With the change to {changed}, {table} no longer binds."
            node = plan.graph.nodes.get(table)
            if node and node.writing is not Materialization.NONE:
                advice = f"Build it too: add --select {node.name}"
                yield Problem(f"{message} {advice}\n{fault}", node.place)
            else:
                advice = "Build it again in its project, or drop it."
                yield Problem(f"{message} {advice}\n{fault}", severity="warning")


def _is_reshaped(old: TableVersion | None, new: TableVersion | None) -> bool:
    if not old or not new:
        return old is not None
    signatures = [each.view and each.view.routine for each in (old, new)]
    return signatures[0] != signatures[1] or names_and_types(old.columns) != names_and_types(
        new.columns
    )


def _fault(session: Session, table: TableName) -> str | None:
    try:
        name = session.mount(table)
        if not table.is_function:
            session.describe(f"FROM {name}")
    except HeadraceError as error:
        return str(error)
    return None
