"""Whether each node is fresh, stale or failed on a branch, from the plan and the last runs."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from headrace.core.errors import Problem, ProjectError
from headrace.core.names import fold
from headrace.core.results import CheckResult, NodeResult
from headrace.lake.format.records import RunRecord, RunReport
from headrace.lake.lake import Lake
from headrace.lake.run_records import all_runs
from headrace.lake.store import Store
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.request import RunRequest
from headrace.planner.overview import Overview
from headrace.planner.reasons import Why
from headrace.project.settings.config import Config
from headrace.workspace.workspace import Workspace

if TYPE_CHECKING:
    from headrace.planner.plan import Plan, Step

_RUNS_CONSULTED = 50


class NodeState(Struct, frozen=True, omit_defaults=True):
    #: `always` is for what is never reused: loaders, tasks, assets and some models.
    state: Literal["fresh", "stale", "unbuilt", "failed", "always"]
    #: What `plan` says of it: the reason, and whether a build would run it or reuse a result.
    reason: str = ""
    action: Literal["build", "reuse"] | None = None
    #: The last run that worked on it.
    run_id: str | None = None
    error: str | None = None


class CheckState(Struct, frozen=True, omit_defaults=True):
    status: str
    message: str | None = None
    run_id: str | None = None
    time: str | None = None
    #: Whether the next build runs it again.
    due: bool = False
    #: Whether its run recorded the rows that failed it.
    has_rows: bool = False


class States(Struct, frozen=True):
    """By id. What has no known state, such as a source that no check failed on, is left out."""

    nodes: dict[str, NodeState] = {}
    checks: dict[str, CheckState] = {}
    #: Why there is no plan, if there is none. Only the checks' last results are known then.
    problems: tuple[Problem, ...] = ()


class _Last(NamedTuple):
    run: RunRecord
    result: NodeResult | CheckResult
    definitions: dict[str, str]


def find_states(workspace: Workspace, request: RunRequest, overview: Overview) -> States:
    config = workspace.config(request, needs_project=True)
    branch = workspace.branch_name(config, request.branch)
    with workspace.lake(config) as lake:
        last = _last_results(lake.store, config, branch) if lake else {}
        base = workspace.start_of(config, lake, request.branch)
        try:
            plan = _plan(config, replace(request, branch=branch), lake, base, overview)
        except ProjectError as error:
            return States({}, _check_states(overview, last, {}), error.problems)
        stored = {e.name.key.removesuffix("()") for e in base.entries()} if base else set()
    steps = {step.node.id: step for step in plan.steps.values() if step.node.kind != "source"}
    nodes = {
        key: state
        for key, node in overview.nodes.items()
        if (state := _planned_state(node, steps.get(key), last.get(key), stored))
    }
    runs = {action.id: True for action in plan.actions} | {s.check.id: s.runs for s in plan.checks}
    checks = _check_states(overview, last, runs)
    return States(nodes | _failures(overview, plan, last, nodes, checks), checks)


def _plan(
    config: Config,
    request: RunRequest,
    lake: Lake | None,
    base: Snapshot | None,
    overview: Overview,
) -> "Plan":
    """Loaders always run, so in a plan with them every model downstream would look stale."""
    from headrace.planner.planning import plan_project

    if any(node["kind"] == "loader" for node in overview.nodes.values()):
        with suppress(ProjectError):  # One may never have run.
            return plan_project(config, replace(request, load=False), lake, base)
    return plan_project(config, request, lake, base)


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
                    last[result.id] = _Last(run, result, report.definitions)
    return last


def _planned_state(
    node: dict[str, Any], step: "Step | None", last: _Last | None, stored: set[str]
) -> NodeState | None:
    run_id = last.run.id if last and last.result.status == "built" else None
    if node["kind"] in ("loader", "task", "asset"):
        return NodeState("always", run_id=run_id)
    if not step:
        return None
    if (why := step.reason.why) is Why.UNCHANGED:
        return NodeState("fresh", run_id=run_id)
    state = NodeState("stale", str(step.reason), "build" if step.works else "reuse", run_id)
    if node.get("materialization_type") == "ephemeral":
        exists = why is not Why.NEW
    else:
        exists = fold(node["target"]["qualified_name"]) in stored
    if not exists:
        return replace(state, state="unbuilt")
    return replace(state, state="always") if why in (Why.VOLATILE, Why.DEFERRED) else state


def _check_states(
    overview: Overview, last: dict[str, _Last], runs: dict[str, bool]
) -> dict[str, CheckState]:
    """`runs` says whether the plan runs each check. One that it need not run has passed."""
    states = {}
    for key in (check["id"] for check in overview.dag["checks"]):
        found = last.get(key)
        if runs.get(key) is False and not (found and found.result.status == "passed"):
            states[key] = CheckState("passed")  # On these very inputs, in some other run.
        elif found and isinstance(result := found.result, CheckResult):
            run, due = found.run, runs.get(key, False)
            has_rows = bool(result.rows)
            states[key] = CheckState(
                result.status, result.message, run.id, run.started, due, has_rows
            )
    return states


def _failures(
    overview: Overview,
    plan: "Plan",
    last: dict[str, _Last],
    nodes: dict[str, NodeState],
    checks: dict[str, CheckState],
) -> dict[str, NodeState]:
    """The nodes that failed, or a check of which did, with the code that the project still has."""
    from headrace.planner.definitions import Definitions

    subjects = {
        check["id"]: check["checked_asset_ids"][: 1 if "attached_target_name" in check else None]
        for check in overview.dag["checks"]
        if check["id"] in checks and checks[check["id"]].status == "failed"
    }
    subjects |= {
        key: [key]
        for key, state in ((key, nodes.get(key)) for key in overview.nodes)
        if not state or not (state.state == "fresh" or state.action == "reuse")
    }
    definitions, failures = Definitions(plan), {}
    for key, (run, result, recorded) in last.items():
        if result.status == "failed" and definitions.are_as(recorded, key):
            error = result.error if isinstance(result, NodeResult) else result.message
            for each in subjects.get(key, ()):
                planned = nodes.get(each, NodeState("failed"))
                failures[each] = replace(planned, state="failed", run_id=run.id, error=error)
    return failures
