"""Whether each node is fresh, stale or failed on a branch, from the plan and the last runs."""

from contextlib import suppress
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.errors import Problem, ProjectError
from headrace.core.names import fold
from headrace.core.results import CheckResult, NodeResult
from headrace.lake.format.records import RunRecord, RunReport
from headrace.lake.run_records import all_runs
from headrace.lake.store import Store
from headrace.pipeline.request import RunRequest
from headrace.planner.overview import Overview
from headrace.planner.reasons import Why
from headrace.planner.summary import PlannedNode, PlanSummary, summarize_plan
from headrace.project.settings.config import Config
from headrace.workspace.workspace import Workspace

_RUNS_CONSULTED = 50


class NodeState(Struct, frozen=True, omit_defaults=True):
    #: `always` is for what is never reused: loaders, tasks, assets and some models.
    state: Literal["fresh", "stale", "unbuilt", "failed", "always"]
    reason: str = ""
    #: The last run that worked on it.
    run_id: str | None = None


class CheckState(Struct, frozen=True, omit_defaults=True):
    status: str
    message: str | None = None
    run_id: str | None = None
    time: str | None = None
    #: Whether the next build runs it again.
    due: bool = False


class States(Struct, frozen=True):
    """By id. What has no known state, such as a source that no check failed on, is left out."""

    nodes: dict[str, NodeState] = {}
    checks: dict[str, CheckState] = {}
    #: Why there is no plan, if there is none. Only failures are known then.
    problems: tuple[Problem, ...] = ()


class _Last(NamedTuple):
    run: RunRecord
    result: NodeResult | CheckResult


def find_states(workspace: Workspace, request: RunRequest, overview: Overview) -> States:
    problems: tuple[Problem, ...] = ()
    try:
        plan = _plan_without_loaders(workspace, request, overview)
    except ProjectError as error:
        plan, problems = PlanSummary("", (), (), (), False), error.problems
    config = workspace.config(request)
    branch = workspace.branch_name(config, request.branch)
    with workspace.lake(config) as lake:
        last = _last_results(lake.store, config, branch) if lake else {}
        snapshot = workspace.start_of(config, lake, request.branch)
        stored = {e.name.key.removesuffix("()") for e in snapshot.entries()} if snapshot else set()
    planned = {node.id: node for node in plan.nodes}
    nodes = {
        key: state
        for key, node in overview.nodes.items()
        if (state := _node_state(node, planned.get(key), last.get(key), stored))
    }
    actions = {check.id: check.action for check in plan.checks}
    checks = {}
    for check in overview.dag["checks"]:
        if not (found := _check_state(actions.get(check["id"]), last.get(check["id"]))):
            continue
        checks[check["id"]] = found
        if found.status == "failed":
            about = check["checked_asset_ids"]
            for key in about[:1] if "attached_target_name" in check else about:
                nodes[key] = NodeState("failed", found.message or check["name"], found.run_id)
    return States(nodes, checks, problems)


def _plan_without_loaders(
    workspace: Workspace, request: RunRequest, overview: Overview
) -> PlanSummary:
    """Loaders always run, so in a plan with them every model downstream would look stale."""
    if any(node["kind"] == "loader" for node in overview.nodes.values()):
        with suppress(ProjectError):  # One may never have run.
            return summarize_plan(workspace, replace(request, load=False))
    return summarize_plan(workspace, request)


def _last_results(store: Store, config: Config, branch: str) -> dict[str, _Last]:
    """By id, the last result that was not a skip, nor a reuse unless that ended a failure."""
    last, here = dict[str, _Last](), (config.name, config.target, branch)
    runs = [run for run in all_runs(store) if (run.project, run.target, run.branch) == here]
    for run in reversed(runs[:_RUNS_CONSULTED]):
        if report := store.recall("report", run.id, RunReport):
            results: list[NodeResult | CheckResult] = [*report.result.nodes, *report.result.checks]
            for result in results:
                before = last.get(result.id)
                had_failed = before and before.result.status == "failed"
                if result.status != "skipped" and (result.status != "reused" or had_failed):
                    last[result.id] = _Last(run, result)
    return last


def _node_state(
    node: dict[str, Any], planned: PlannedNode | None, last: _Last | None, stored: set[str]
) -> NodeState | None:
    run_id = last.run.id if last else None
    if planned and planned.why == Why.UNCHANGED:
        return NodeState("fresh", run_id=run_id if last and last.result.status == "built" else None)
    if last and isinstance(last.result, NodeResult) and last.result.status == "failed":
        return NodeState("failed", last.result.error or "", run_id)
    if node["kind"] in ("loader", "task", "asset"):
        return NodeState("always", run_id=run_id)
    if not planned:
        return None
    if node.get("materialization_type") == "ephemeral":
        exists = planned.why != Why.NEW
    else:
        exists = fold(node["target"]["qualified_name"]) in stored
    if not exists:
        return NodeState("unbuilt", run_id=run_id)
    is_reusable = planned.why not in (Why.VOLATILE, Why.DEFERRED)
    return NodeState("stale" if is_reusable else "always", planned.reason, run_id)


def _check_state(action: str | None, last: _Last | None) -> CheckState | None:
    if action == "reuse" and not (last and last.result.status == "passed"):
        return CheckState("passed")  # On these very inputs, in some other run.
    if last and isinstance(result := last.result, CheckResult):
        due = action == "run"
        return CheckState(result.status, result.message, last.run.id, last.run.started, due)
    return None
