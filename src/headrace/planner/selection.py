"""Selectors: which nodes a command is about."""

from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

from headrace.core.errors import ProjectError, did_you_mean
from headrace.core.names import TableName, fold
from headrace.pipeline.actions import Action
from headrace.pipeline.checks import Test
from headrace.pipeline.graph import Graph
from headrace.pipeline.request import RunRequest
from headrace.pipeline.selection import Selection
from headrace.pipeline.selectors import Selectable, Selector, closure

Edges = dict[TableName, list[TableName]]


def selection_for(graph: Graph, request: RunRequest) -> Selection:
    include, exclude = request.select, request.exclude
    if request.command == "test":
        return Selection(checks={test.id: True for test in select_tests(graph, include, exclude)})
    excluded = select(graph, exclude, ()) if exclude else set()
    return Selection(select(graph, include, exclude), excluded)


def select(graph: Graph, include: Sequence[str], exclude: Sequence[str]) -> set[TableName]:
    """The tables of the selected nodes, and the keys of the selected actions."""
    items = {
        t: Selectable(n.kind, n.name, str(t), n.tags, n.place.path) for t, n in graph.nodes.items()
    }
    items |= {
        k: Selectable(a.kind, a.name, "", a.tags, a.place.path) for k, a in graph.actions.items()
    }
    # `+task` selects the SQL that a task reads, but `model+` does not select tasks that read it.
    return Selector(
        items, _parents(graph, reads=True), _reversed(_parents(graph, reads=False))
    ).select(include, exclude)


def select_tests(graph: Graph, include: Sequence[str], exclude: Sequence[str]) -> list[Test]:
    """The tests that `test:NAME` names or that have a selected tag, and those of selected nodes."""
    tests = [check for check in graph.checks if isinstance(check, Test)]

    def ids(selectors: Sequence[str]) -> set[str]:
        found: set[str] = set()
        for word in " ".join(selectors).split():
            found |= set.intersection(*(_tests_of(term, tests, graph) for term in word.split(",")))
        return found

    wanted = (ids(include) if include else {test.id for test in tests}) - ids(exclude)
    return [test for test in tests if test.id in wanted]


def _tests_of(term: str, tests: list[Test], graph: Graph) -> set[str]:
    kind, _, pattern = term.partition(":")
    glob = fold(pattern).replace("[", "[[]")  # The name of a test's case has brackets.
    if kind == "test":
        if named := {test.id for test in tests if fnmatchcase(fold(test.name), glob)}:
            return named
        hint = did_you_mean(pattern, (test.name for test in tests))
        raise ProjectError(f'The selector "{term}" matches nothing.{hint}')
    tagged = {
        test.id
        for test in (tests if kind == "tag" else ())
        if any(fnmatchcase(fold(tag), glob) for tag in test.tags)
    }
    try:
        tables = select(graph, [term], ())
    except ProjectError:
        if not tagged:
            raise
        return tagged
    return tagged | {test.id for test in tests if tables.intersection(test.compiled.covers)}


def select_actions(
    graph: Graph, selected: set[TableName], excluded: set[TableName]
) -> list[Action]:
    """Those selected and the loaders of selected sources, with what they need and their checks."""
    parents = {
        key: [each for each in action.after if each not in excluded]
        for key, action in graph.actions.items()
    }
    keys = closure(
        {key for key, action in graph.actions.items() if selected & {key, action.source}}
        - excluded,
        parents,
    )
    checks = {
        key
        for key, action in graph.actions.items()
        if action.kind == "check" and keys.intersection(action.after)
    }
    return [
        action for key, action in graph.actions.items() if key in keys or key in checks - excluded
    ]


def held_back(graph: Graph, loaders: Sequence[Action]) -> set[TableName]:
    """Everything downstream of some loaders, including the tasks that read it."""
    return closure({loader.key for loader in loaders}, _reversed(_parents(graph, reads=True)))


def upstream_of(graph: Graph, tables: set[TableName]) -> set[TableName]:
    return closure(tables, _parents(graph, reads=False))


def _parents(graph: Graph, reads: bool) -> Edges:
    """With `reads`, the SQL that an action references counts too."""
    parents = {t: [r for r in n.reads if r in graph.nodes] for t, n in graph.nodes.items()}
    for key, action in graph.actions.items():
        parents[key] = [*action.after, *(action.reads if reads else ())]
        if action.source:
            parents[action.source].append(key)
    return parents


def _reversed(parents: Edges) -> Edges:
    children: Edges = defaultdict(list)
    for child, each in parents.items():
        for parent in each:
            children[parent].append(child)
    return children
