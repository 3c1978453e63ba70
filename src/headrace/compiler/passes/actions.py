"""Import the loaders, tasks, assets and checks, and link them to each other and to the SQL."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from msgspec.structs import replace

from headrace.compiler.context import CompileContext
from headrace.compiler.passes.declare import canonical_contract
from headrace.compiler.passes.expand import Expander
from headrace.core.errors import ModelError, Problem, ProjectError, duplicate, error_count
from headrace.core.names import TableName, fold
from headrace.core.secrets.masking import in_all_text
from headrace.pipeline.actions import Action, Load, action_key
from headrace.pipeline.code import Script
from headrace.pipeline.environment import Environment
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.secret_variables import token_masker
from headrace.project.declarations.actions import SQL_KINDS, read_action
from headrace.project.declarations.loaders import check_load, combined
from headrace.workers import environments
from headrace.workers.calls import call
from headrace.workers.child.protocol import Request

_DLT_LOADER = "from headrace.workers.child.dlt_sources import declared_source"


def link_actions(graph: Graph, context: CompileContext) -> Graph:
    faults_before, expander = error_count(context.problems), Expander(graph, context)
    actions: dict[TableName, Action] = {}
    for node in graph.nodes.values():
        if node.load and (node.load.feed or node.load.dlt):
            try:
                actions[action_key(node.name)] = _loader_of(node, node.load)
            except ProjectError as error:
                context.problems += error.at(node.place)
    for script, described in _described(context):
        try:
            action = read_action(described, script, context.config, context.problems)
            if first := actions.get(action.key):
                raise ProjectError(duplicate(action.name, first.place, action.place))
            actions[action.key] = action
            for name in described["unfilled"]:
                raise ProjectError(f'{action.name} takes "{name}", and no provider has that name.')
            action = replace(action, references=_references(action, described, expander))
            actions[action.key] = _with_source(action, graph, context)
        except ProjectError as error:
            context.problems += error.at(script.place)
    graph = replace(graph, actions=actions)
    context.lacks_actions = error_count(context.problems) > faults_before
    if context.lacks_actions or context.project.unreadable:
        return graph
    _warn_of_shared_names(graph, context)
    _check_tables(graph, context)
    for action in actions.values():
        for message in _faults(action, actions):
            context.fail(message, action.place)
    return replace(graph, actions=_ordered(actions, context))


def _loader_of(source: Node, load: Load) -> Action:
    """The loader that a source with `from`, or one under `dlt_sources`, stands for."""
    check_load(load)
    code = {source.place.path: _DLT_LOADER}
    script = Script("declared_source", source.place, code, "", (), internet_access=True)
    return Action(
        "loader",
        source.name,
        source.place,
        script if load.dlt else None,
        description=source.description,
        load=replace(load, contract=source.contract),
        source=source.table,
    )


def _described(context: CompileContext) -> Iterator[tuple[Script, dict[str, Any]]]:
    """Each action with its decorator's arguments. A worker imports a file once per environment."""
    groups: dict[tuple[str, Environment | None], dict[str, Script]] = defaultdict(dict)
    for script in context.project.actions:
        groups[script.place.path, script.environment][script.function] = script
    for scripts in groups.values():
        first = next(iter(scripts.values()))
        try:
            found = described_file(context, first, list(scripts))
        except (ModelError, ProjectError) as error:
            context.problems += error.at(first.place)
        else:
            mask = token_masker([first])
            for each in found:
                for key in each["options"].keys() & {"description", "meta"}:  # These are stored.
                    each["options"][key] = in_all_text(mask, each["options"][key])
                yield scripts[each["function"]], each


def described_file(context: CompileContext, script: Script, names: list[str]) -> list[Any]:
    """Import a file, and describe the actions of these names or else its hooks."""
    if not (names and context.tracker.rechecks_actions):
        context.tracker.is_volatile = True  # Importing runs code.
    environment, about = script.environment, {"providers": context.project.providers}
    environments.prepare({environment: script.place} if environment else {}, lambda _: None)
    request = Request(kind="describe", arguments=list(names), context=about)
    return list(call(context.pool, context.config.root, script, request, lambda _: None)["value"])


def _references(
    action: Action, described: dict[str, Any], expander: Expander
) -> dict[str, TableName]:
    wanted = [(kind, name) for kind, name in described["depends_on"] if kind in SQL_KINDS]
    if wanted and action.kind == "check":
        raise ProjectError(
            f'A check cannot reference SQL, as {action.name} does "{wanted[0][1]}". '
            "Validate SQL with an audit."
        )
    return references_of(wanted, expander)


def references_of(wanted: Iterable[tuple[str, str]], expander: Expander) -> dict[str, TableName]:
    """The tables of `model("name")` and its like, by kind and folded name."""
    return {
        f"{kind}:{fold(name)}": expander.find(
            "ref" if kind == "model" else kind, name, in_python=True
        ).table
        for kind, name in wanted
    }


def _with_source(action: Action, graph: Graph, context: CompileContext) -> Action:
    if not action.load:
        return action
    load = replace(action.load, contract=canonical_contract(action.load.contract, context))
    sources = (node for node in graph.nodes.values() if node.kind == "source")
    source = next((node for node in sources if fold(node.name) == fold(action.name)), None)
    if source and source.code and not source.load:
        raise ProjectError(
            f"The source {source.name} ({source.place}) needs `managed: true` to have a loader."
        )
    if source and source.load:
        load = combined(replace(source.load, contract=source.contract), load)
    check_load(load)
    return replace(action, load=load, source=source.table if source else None)


def _check_tables(graph: Graph, context: CompileContext) -> None:
    loaders = graph.loaders
    for action in graph.actions.values():
        table = action.load.table if action.load else None
        if table and (other := graph.nodes.get(table) or loaders[table]) is not action:
            context.fail(
                f"{action.name} and {other.name} ({other.place}) both write {table}.", action.place
            )
    filled = {action.source for action in loaders.values()}
    for table, node in graph.nodes.items():
        if node.load and node.load.strategy and table not in filled:
            context.fail(
                f'The managed source "{node.name}" has no @loader of that name.', node.place
            )


def _warn_of_shared_names(graph: Graph, context: CompileContext) -> None:
    for node in graph.nodes.values() if graph.actions else ():
        action = graph.actions.get(action_key(node.name))
        if action and not action.load and node.kind in ("model", "seed"):
            message = (
                f"The {action.kind} {action.name} is named like a {node.kind} ({node.place}), "
                f"so `--select {node.name}` runs both. Rename one."
            )
            context.problems.append(Problem(message, action.place, "warning"))


def _faults(action: Action, actions: dict[TableName, Action]) -> Iterator[str]:
    if action.kind == "check" and not action.after:
        yield f'The check {action.name} needs "depends_on": the tasks or assets that it is about.'
    for key in action.after:
        if not (other := actions.get(key)):
            yield f'{action.name} depends on "{key.name}", which is not under python/.'
        elif other.kind == "check":
            yield f"{action.name} depends on the check {other.name}. Depend on what that checks."
        elif action.kind == "check" and other.source:
            yield f"A check cannot be about {other.name}, which fills a source. Use an audit."


def _ordered(actions: dict[TableName, Action], context: CompileContext) -> dict[TableName, Action]:
    """In running order, with loaders and all that they need marked to run first."""
    sorter = TopologicalSorter({key: action.after for key, action in actions.items()})
    try:
        ordered = {key: actions[key] for key in sorter.static_order() if key in actions}
    except CycleError as error:
        cycle = [actions[key] for key in error.args[1]]
        context.fail(
            f"Graph contains a cycle: {', '.join(each.name for each in cycle)}.", cycle[0].place
        )
        return actions
    needed: set[TableName] = set()
    for key, action in reversed(ordered.items()):
        if action.load or key in needed:
            ordered[key] = replace(action, is_ingress=True)
            needed.update(action.after)
            if action.references:
                context.fail(
                    f"{action.name} is a loader, or one needs it, so it runs before the SQL and "
                    "cannot reference any. To build a table from tables, write a Python @model.",
                    action.place,
                )
    for key, action in ordered.items():  # A check of only those runs before the commit too.
        if action.kind == "check" and all(
            each in ordered and ordered[each].is_ingress for each in action.after
        ):
            ordered[key] = replace(action, is_ingress=True)
    return ordered
