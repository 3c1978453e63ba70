"""From a request to a plan. It loads the compiler, so only a command that plans imports it."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from headrace.client.compiling import checked, owner_of
from headrace.client.owners import doubtful_orphans, strays
from headrace.client.request import Request
from headrace.client.values import names_in
from headrace.core.discards import Guard
from headrace.core.errors import ProjectError
from headrace.lake.lake import Lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.model.actions import Action
from headrace.model.checks import Check, Freshness
from headrace.model.graph import Graph
from headrace.planner import branch_actions, discards, ownership
from headrace.planner.history import Wishes
from headrace.planner.plan import Plan, make_plan
from headrace.planner.scope import data_checks, gather, gather_checks
from headrace.planner.selection import held_back, select, select_actions, select_tests
from headrace.planner.staleness import stale_inputs
from headrace.project.project import Project
from headrace.workers import environments


def plan_request(
    project: Project,
    request: Request,
    lake: Lake | None,
    base: Snapshot | None,
    blocked: Sequence[Action] | None = None,
    *,
    prepare: Callable[[str], None] | None = None,
) -> Plan:
    """
    Args:
        blocked: Given once the loaders have run: those that said to go no further.
        prepare: With it, the environments are built, and it is told of each.
    """
    config, builds, is_first = project.config, request.purpose == "build", blocked is None
    loads = builds and (config.auto_load if request.load is None else request.load)
    graph = checked(project, base, "error", before_loading=loads and is_first, cache=request.cache)
    owner, guard = owner_of(config), Guard(names_in(request.discard), config.namespace)
    asked = {key: _as_asked(action, request, guard) for key, action in graph.actions.items()}
    graph = replace(graph, actions=asked)
    held = held_back(graph, blocked) if blocked else set()
    actions = [action for action in _actions(graph, request, loads) if action.key not in held]
    withheld = []
    if request.branch:
        withheld = branch_actions.withheld(actions, request.branch, names_in(request.select))
    actions = [action for action in actions if action not in withheld]
    filled = {action.source for action in actions if action.source}
    actions = [action for action in actions if is_first or not action.is_ingress]
    if builds:  # A source that is loaded is audited.
        selected = select(graph, names_in(request.select), names_in(request.exclude)) | filled
        scope = gather(graph, base, config, selected - held, actions)
    else:
        scope = gather_checks(graph, base, config, _checks(graph, request))
    adopted, unclaimed = [], strays(config, lake)
    if builds and is_first:
        adopt = names_in(request.adopt)
        adopted = ownership.adopted(scope, actions, base, owner, adopt, unclaimed)
    if prepare:
        environments.prepare(scope.environments, prepare)
    wishes = Wishes(
        request.cache,
        request.full_refresh,
        request.allow_snapshot_full_refresh,
        request.bounds,
        guard,
    )
    plan = make_plan(project, graph, scope, lake, base, owner, wishes)
    warnings = [*graph.problems, *(stale_inputs(plan, lake, base) if builds else ())]
    plan = replace(
        plan,
        adopted=adopted,
        strays=unclaimed,
        orphans=ownership.orphans(graph, base, owner),
        warnings=warnings,
        actions=actions,
        environments=list(scope.environments),
        withheld=withheld,
    )
    if not (base and builds and is_first):
        return plan
    refusals = list(discards.refusals(plan, base, wishes, request.prune))
    if request.prune and lake:
        refusals += discards.unproven(doubtful_orphans(plan, lake, base), guard)
    if refusals:
        raise ProjectError(*refusals)
    return replace(plan, restarts=discards.restarts(plan, base, guard))


def _as_asked(action: Action, request: Request, guard: Guard) -> Action:
    if not (load := action.load):
        return action
    restarts = request.reload and load.strategy == "append"
    load = replace(load, restarts=restarts, may_discard=guard.allows(load.table))
    return replace(action, load=load)


def _actions(graph: Graph, request: Request, loads: bool) -> list[Action]:
    if not graph.actions or request.purpose not in ("build", "check"):
        return []
    include, exclude = names_in(request.select), names_in(request.exclude)
    excluded = select(graph, exclude, ()) if exclude else set()
    selected = select(graph, include, exclude)
    if request.purpose == "check":
        checks = (a for a in graph.actions.values() if a.kind == "check" and a.key not in excluded)
        return [
            replace(check, is_ingress=False)
            for check in checks
            if selected & {check.key, *check.after}
        ]
    actions = select_actions(graph, selected, excluded)
    return [action for action in actions if (loads if action.is_ingress else request.python)]


def _checks(graph: Graph, request: Request) -> Sequence[Check]:
    include, exclude = names_in(request.select), names_in(request.exclude)
    if request.purpose == "check":
        return []
    if request.purpose == "test":
        return select_tests(graph, include, exclude)
    selected = select(graph, include, exclude)
    if request.purpose == "freshness":
        return [c for c in graph.checks if isinstance(c, Freshness) and c.table in selected]
    return [
        c for c in data_checks(graph) if not (include or exclude) or selected.intersection(c.reads)
    ]
