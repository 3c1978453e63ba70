"""From a request to a plan: compile, select, decide what is reused, and refuse to lose rows."""

from collections.abc import Callable, Collection, Mapping, Sequence

from msgspec.structs import replace

from headrace.cache.dependencies import ReadTracker
from headrace.compiler.checked import checked, owner_of
from headrace.compiler.pinned_inputs import with_pinned_inputs
from headrace.core.errors import ProjectError
from headrace.lake.lake import Lake
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.actions import Action
from headrace.pipeline.checks import Check, Freshness
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.request import RunRequest
from headrace.pipeline.selection import Selection
from headrace.planner import branch_actions, discards, ownership
from headrace.planner.edits import narrowed
from headrace.planner.plan import Plan, make_plan
from headrace.planner.rename_hints import rename_hints
from headrace.planner.renames import Renames, find_renames, missing_origins
from headrace.planner.scope import Scope, data_checks, gather, gather_checks
from headrace.planner.selection import held_back, select_actions, selection_for
from headrace.planner.staleness import stale_inputs
from headrace.project.loading import load_project
from headrace.project.project import Project
from headrace.project.settings.config import Config
from headrace.workers import environments
from headrace.workspace.project_identity import doubtful_orphans, identified, strays


def plan_project(
    config: Config,
    request: RunRequest,
    lake: Lake | None,
    base: Snapshot | None,
    prepare: Callable[[str], None] | None = None,
    tracker: ReadTracker | None = None,
    old_headers: Mapping[str, str] | None = None,
) -> Plan:
    """The first plan of a run. Raises if it would drop rows that the request does not discard.

    With `prepare`, the Python environments are built too, and it is told of each.

    `old_headers` says that only these SQL models have changed since a build that left nothing to
    run. If they still have these headers, the plan may be narrowed to what they reach.
    """
    project = load_project(identified(config, lake), request.parameters, tracker)
    if prepare and project.write_artifacts:
        project.write_artifacts()
    request = replace(request, namespace=config.namespace)
    base = with_pinned_inputs(project, base, tracker)
    edited = None
    if old_headers is not None and old_headers.items() <= project.headers.items():
        edited = list(old_headers)

    def renaming(nodes: Sequence[Node]) -> Plan:
        renames = find_renames(project.nodes, nodes, base, owner_of(project.config), request.guard)
        start = base and renames.applied(base)
        return _plan(project, request, lake, start, None, renames, prepare, tracker, edited)

    plan = renaming(project.nodes if request.command == "build" else ())
    # Only a compiled project tells what is selected. Renames of the rest wait for their build.
    due = plan.renames.within(plan.written | plan.standing.keys())
    if len(due) < len(plan.renames.declared):
        awaited = {each.migration.origin for each in plan.renames.declared if each.migration}
        if plan.renames.changes or plan.renames.refusals:
            plan = renaming(due)
        plan = replace(plan, orphans=[table for table in plan.orphans if table not in awaited])
    if config.requires_origins and (missing := list(missing_origins(due, plan.start))):
        raise ProjectError(*missing)
    if not (lake and plan.start and request.command == "build"):
        return plan
    guarded = _guarded(plan, request, lake, plan.start)
    hints = list(rename_hints(plan, plan.start))
    return replace(guarded, warnings=[*plan.warnings, *hints], hints=hints)


def _guarded(plan: Plan, request: RunRequest, lake: Lake, base: Snapshot) -> Plan:
    """With the tables that start anew. Raises if it would drop rows that are not discarded."""
    refusals = [*plan.renames.refusals, *discards.refusals(plan, base, request)]
    if request.prune:
        own = {table for table, node in plan.graph.nodes.items() if node.kind != "source"}
        doubtful = doubtful_orphans(plan.project.config, lake, base, plan.orphans, own)
        refusals += discards.unproven(doubtful, request.guard)
    if refusals:
        raise ProjectError(*refusals)
    restarts = (*plan.restarts, *discards.restarts(plan, base, request.guard))
    return replace(plan, restarts=list(dict.fromkeys(restarts)))


def plan_after_loaders(
    first: Plan,
    request: RunRequest,
    lake: Lake,
    loaded: Snapshot,
    blocked: Sequence[Action],
    edited: Collection[str] | None,
) -> Plan:
    """The second plan, on what the loaders wrote. It leaves out all that follows the `blocked`.

    With `edited`, it may be narrowed to what those files reach.
    """
    request = replace(request, namespace=first.project.config.namespace)
    plan = _plan(first.project, request, lake, loaded, blocked, first.renames, edited=edited)
    orphans = [table for table in plan.orphans if table in first.orphans]
    plan = replace(
        plan,
        adopted=first.adopted,
        restarts=first.restarts,
        orphans=orphans,
        start=first.start,
        warnings=[*plan.warnings, *first.hints],
    )
    has_new_steps = first.is_narrowed or not first.steps
    return _guarded(plan, request, lake, first.start) if first.start and has_new_steps else plan


def _plan(
    project: Project,
    request: RunRequest,
    lake: Lake | None,
    base: Snapshot | None,
    blocked: Sequence[Action] | None,
    renames: Renames,
    prepare: Callable[[str], None] | None = None,
    tracker: ReadTracker | None = None,
    edited: Collection[str] | None = None,
) -> Plan:
    """`blocked` is None until the loaders have run."""
    config, builds, is_first = project.config, request.command == "build", blocked is None
    loads = request.publishes and (config.auto_load if request.load is None else request.load)
    options = {"before_loading": loads and is_first, "cache": request.cache}
    try:
        graph = checked(project, base, "error", tracker, **options)
    except ProjectError as error:
        builds_all = builds and not request.has_selectors
        if builds_all or not project.set_aside:
            raise
        project = project.set_aside(project, error.problems)
        graph = checked(project, base, "error", tracker, **options)
    graph = replace(graph, actions={k: _as_asked(a, request) for k, a in graph.actions.items()})
    held = held_back(graph, blocked) if blocked else set()
    selection = (project.select or selection_for)(graph, request)
    covers_project = selection.covers(graph)
    graph = replace(graph, problems=(*graph.problems, *selection.warnings))
    actions = [each for each in _actions(graph, request, selection, loads) if each.key not in held]
    withheld = []
    if builds and request.branch and not request.is_environment:
        withheld = branch_actions.withheld(actions, request.branch, request.select)
    actions = [action for action in actions if action not in withheld]
    filled = {action.source for action in actions if action.source}
    actions = [action for action in actions if is_first or not action.is_ingress]
    if builds:  # A source that is loaded is audited.
        selection = replace(selection, tables=(selection.tables | filled) - held)
        scope = gather(graph, base, config, selection, actions)
    else:
        scope = gather_checks(graph, base, config, _checks(graph, request, selection))
    owner, adopted, unclaimed = owner_of(config), [], strays(config, lake)
    if builds and is_first:
        adopted = ownership.adopted(
            scope, actions, base, owner, request.adopt, unclaimed, renames.origins
        )
    if prepare:
        environments.prepare(scope.environments, prepare)

    def planned(scope: Scope) -> Plan:
        return make_plan(project, graph, scope, lake, base, owner, request, renames.origins)

    plan = None
    if base and edited is not None and (covers_project or not edited):
        plan = replace(planned(narrowed(scope, edited, base)), is_narrowed=True, edited=edited)
    # Only a run with all of a file's readers can tell that they have read one version of it.
    if not plan or plan.may_read_files:
        plan = planned(scope)
    stale = stale_inputs(plan, lake, base) if builds and not plan.is_narrowed else ()
    return replace(
        plan,
        adopted=adopted,
        strays=unclaimed,
        orphans=ownership.orphans(graph, base, owner),
        warnings=[*graph.problems, *stale],
        actions=actions,
        environments=list(scope.environments),
        withheld=withheld,
        renames=renames,
        start=base,
        hooks=project.hooks.for_request(request),
        covers_project=covers_project,
    )


def _as_asked(action: Action, request: RunRequest) -> Action:
    """A loader, told whether it starts anew and whether it may drop rows."""
    if not (load := action.load):
        return action
    restarts = request.reload and load.strategy == "append"
    load = replace(load, restarts=restarts, may_discard=request.guard.allows(load.table))
    return replace(action, load=load)


def _actions(graph: Graph, request: RunRequest, selection: Selection, loads: bool) -> list[Action]:
    if not graph.actions or request.command not in ("build", "check"):
        return []
    selected, excluded = selection.tables, selection.excluded
    if request.command == "check":
        checks = (a for a in graph.actions.values() if a.kind == "check" and a.key not in excluded)
        return [
            replace(check, is_ingress=False)
            for check in checks
            if selected & {check.key, *check.after}
        ]
    actions = select_actions(graph, selected, excluded)
    follows_up = request.python and request.publishes
    return [action for action in actions if (loads if action.is_ingress else follows_up)]


def _checks(graph: Graph, request: RunRequest, selection: Selection) -> Sequence[Check]:
    selected, everything = selection.tables, not request.has_selectors
    if request.command in ("check", "operation"):
        return []
    if request.command == "test":
        return [c for c in graph.checks if selection.has(c, False) and not isinstance(c, Freshness)]
    if request.command == "freshness":
        sources = (check for check in graph.checks if isinstance(check, Freshness))
        return [c for c in sources if selection.has(c, c.table in selected)]
    return [
        check
        for check in data_checks(graph)
        if selection.has(check, everything or not selected.isdisjoint(check.reads))
    ]
