"""Warnings for a partial build that reads tables which a whole build would change."""

from headrace.core.errors import Problem, ProjectError
from headrace.core.names import TableName
from headrace.lake.lake import Lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.request import RunRequest
from headrace.pipeline.selection import Selection
from headrace.planner.plan import Plan, make_plan
from headrace.planner.reasons import Why
from headrace.planner.scope import gather
from headrace.planner.selection import upstream_of


def stale_inputs(plan: Plan, lake: Lake | None, snapshot: Snapshot | None) -> list[Problem]:
    project, graph = plan.project, plan.graph
    read = {table for step in plan.steps.values() for table in step.node.reads}
    if not (unselected := read & plan.standing.keys() & graph.nodes.keys()):
        return []
    try:
        scope = gather(graph, snapshot, project.config, Selection(upstream_of(graph, unselected)))
        steps = make_plan(project, graph, scope, lake, snapshot, plan.owner, RunRequest()).steps
    except ProjectError:  # What they are built from is not here, so there is nothing to compare.
        return []
    # Nothing is known against deferred code, nor against what would run only because of that.
    trusted: set[TableName] = set()
    for table, step in steps.items():
        follows = step.reason.why is Why.INPUT and not trusted.isdisjoint(step.node.reads)
        others = (steps[t] for t in step.node.reads if t in steps and t not in trusted)
        if step.reason.why is Why.DEFERRED or follows:
            trusted.update([] if any(each.works for each in others) else [table])
    return [
        Problem(
            f"{step.node.name} is not selected, and may be stale ({step.reason}). "
            f"Add --select +{step.node.name}",
            step.node.place,
            severity="warning",
        )
        for table, step in steps.items()
        if table in unselected and table not in trusted and step.reason.why is not Why.UNCHANGED
    ]
