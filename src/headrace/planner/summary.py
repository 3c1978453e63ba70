"""The `plan` command: a plan as users see it."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.errors import Problem
from headrace.core.results import Extent
from headrace.core.splits import Split
from headrace.pipeline.renames import Rename
from headrace.pipeline.request import RunRequest
from headrace.workspace.workspace import Workspace


class PlannedNode(Struct, frozen=True):
    id: str
    action: Literal["build", "reuse", "skip"]
    reason: str
    #: The kind of reason, for programs: a value of `planner.reasons.Why`. None for an action.
    why: str | None = None
    #: How a table model will be built, as far as that is known before its inputs are.
    extent: Extent | None = None
    #: With the executor "ray", how a model is split if its inputs are large, or why it cannot be.
    split: Split | None = None


class PlannedCheck(Struct, frozen=True):
    id: str
    action: Literal["run", "reuse"]


class PlanSummary(Struct, frozen=True):
    branch: str
    nodes: tuple[PlannedNode, ...]
    checks: tuple[PlannedCheck, ...]
    #: The project's tables that no model stores any more. `prune` drops them.
    orphans: tuple[str, ...]
    prune: bool
    problems: tuple[Problem, ...] = ()
    renames: tuple[Rename, ...] = ()


def summarize_plan(workspace: Workspace, request: RunRequest) -> PlanSummary:
    """Plan as a build would, but write nothing and prepare no Python environment."""
    from headrace.planner.branch_actions import why_withheld
    from headrace.planner.forecast import forecast
    from headrace.planner.planning import plan_project

    config = workspace.config(request, needs_project=True)
    branch = workspace.branch_name(config, request.branch)
    with workspace.lake(config) as lake:
        base = workspace.start_of(config, lake, request.branch)
        plan = plan_project(config, replace(request, branch=branch), lake, base)
        extents, splits = forecast(plan, request, lake, plan.start), {}
        if request.executor == "ray":
            from headrace.planner.split_forecast import forecast_splits

            splits = forecast_splits(plan, request, lake, plan.start)
    nodes = [
        PlannedNode(
            step.node.id,
            "build" if step.works else "reuse",
            str(step.reason),
            step.reason.why.value,
            extents.get(step.node.table),
            splits.get(step.node.table),
        )
        for step in plan.steps.values()
        if step.node.kind != "source"
    ]
    checks = [PlannedCheck(s.check.id, "run" if s.runs else "reuse") for s in plan.checks]
    first: list[PlannedNode] = []
    for action in plan.actions:
        if action.kind == "check":
            checks.append(PlannedCheck(action.id, "run"))
        else:
            (first if action.is_ingress else nodes).append(
                PlannedNode(action.id, "build", "always runs")
            )
    nodes += [
        PlannedNode(action.id, "skip", why_withheld(action))
        for action in plan.withheld
        if action.kind != "check"
    ]
    at_stake = (
        Problem(
            f"{each.table} starts anew ({each.cause}). Unless all of its rows come again, "
            f"the build is refused without --discard {each.table}",
            each.place,
            "warning",
        )
        for each in plan.restarts
    )
    return PlanSummary(
        branch,
        (*first, *nodes),
        tuple(checks),
        tuple(map(str, plan.orphans)),
        request.prune,
        (*plan.warnings, *at_stake),
        plan.renames.made,
    )
