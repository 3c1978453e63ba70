"""Selectors: which nodes a command is about."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from headrace.graph.actions import Action
from headrace.graph.checks import Test
from headrace.graph.errors import ProjectError, did_you_mean
from headrace.graph.graph import Graph
from headrace.graph.names import TableName, fold
from headrace.graph.nodes import Node

_TERM = re.compile(r"(\+?)(.+?)(\+?)")
_KINDS = ("tag", "path", "model", "source", "seed", "function", "loader", "task", "asset", "check")


def select(graph: Graph, include: Sequence[str], exclude: Sequence[str]) -> set[TableName]:
    """Spaces unite, commas intersect, and exclusion comes last. No selector means all."""
    selector = _Selector(graph)
    return (
        selector.union(include) if include else {*graph.nodes, *graph.actions}
    ) - selector.union(exclude)


def select_tests(graph: Graph, include: Sequence[str], exclude: Sequence[str]) -> list[Test]:
    """The tests that `test:NAME` names or that have a selected tag, and those of selected nodes."""
    tests = [check for check in graph.checks if isinstance(check, Test)]

    def matched(word: str) -> set[str]:
        kind, _, pattern = word.partition(":")
        spellings = {
            t.id: t.tags if kind == "tag" else [t.name] for t in tests if kind in ("tag", "test")
        }
        found = {
            key
            for key, names in spellings.items()
            if any(fnmatchcase(fold(n), fold(pattern).replace("[", "[[]")) for n in names)
        }
        if kind == "test" and not found:
            hint = did_you_mean(pattern, (test.name for test in tests))
            raise ProjectError(f'The selector "{word}" matches nothing.{hint}')
        try:
            tables = set() if kind == "test" else select(graph, [word], ())
        except ProjectError:
            if not found:
                raise
            return found
        return found | {test.id for test in tests if tables.intersection(test.trial.covers)}

    wanted, unwanted = (
        {
            key
            for word in " ".join(words).split()
            for key in set.intersection(*map(matched, word.split(",")))
        }
        for words in (include, exclude)
    )
    return [
        test for test in tests if (test.id in wanted or not include) and test.id not in unwanted
    ]


def select_actions(
    graph: Graph, selected: set[TableName], excluded: set[TableName]
) -> list[Action]:
    """Those selected and the loaders of selected sources, with what they need and their checks."""
    parents = {
        key: [each for each in action.after if each not in excluded]
        for key, action in graph.actions.items()
    }
    keys = _closure(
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
    """All that follows from some loaders, down to the tasks that only read it."""
    children: dict[TableName, list[TableName]] = defaultdict(list)
    for table, node in graph.nodes.items():
        for parent in node.reads:
            children[parent].append(table)
    for key, action in graph.actions.items():
        for parent in (*action.after, *action.reads):
            children[parent].append(key)
        children[key] += [action.source] if action.source else []
    return _closure({loader.key for loader in loaders}, children)


def upstream_of(graph: Graph, tables: set[TableName]) -> set[TableName]:
    return _closure(
        tables, {t: [r for r in n.reads if r in graph.nodes] for t, n in graph.nodes.items()}
    )


class _Selector:
    def __init__(self, graph: Graph) -> None:
        self._nodes: dict[TableName, Node | Action] = {**graph.nodes, **graph.actions}
        self._parents = {
            t: [r for r in n.reads if r in graph.nodes] for t, n in graph.nodes.items()
        }
        for key, action in graph.actions.items():
            self._parents[key] = list(action.after)
            if action.source:
                self._parents[action.source].append(key)
        self._children: dict[TableName, list[TableName]] = defaultdict(list)
        for table, parents in self._parents.items():
            for parent in parents:
                self._children[parent].append(table)
        for key, action in graph.actions.items():  # One way: no SQL selector pulls in its readers.
            self._parents[key] += action.reads

    def union(self, selectors: Sequence[str]) -> set[TableName]:
        found: set[TableName] = set()
        for selector in selectors:
            for word in selector.split() or [selector]:
                found |= set.intersection(*map(self._term, word.split(",")))
        return found

    def _term(self, term: str) -> set[TableName]:
        if not (match := _TERM.fullmatch(term)):
            raise ProjectError("A selector is empty. Name a model, as in --select orders+")
        start, between, end = match[2].partition("~")
        found = self._named(start)
        if between:
            found = _closure(found, self._children) & _closure(self._named(end), self._parents)
        upstream = _closure(found, self._parents) if match[1] else found
        return upstream | (_closure(found, self._children) if match[3] else found)

    def _named(self, word: str) -> set[TableName]:
        kind, _, pattern = (
            word.partition(":") if ":" in word else ("path" if "/" in word else "", "", word)
        )
        if kind == "test":
            raise ProjectError("Only `headrace test` takes test: selectors. Name the test's model.")
        if kind and kind not in _KINDS:
            raise ProjectError(
                f'"{kind}:" is not a selector. Use a name, or one of {", ".join(_KINDS)}.'
            )
        pattern = fold(pattern.removeprefix("./").rstrip("/"))
        names = {table: _spellings(node, kind) for table, node in self._nodes.items()}
        found = {
            t
            for t, spellings in names.items()
            if any(fnmatchcase(fold(s), pattern) for s in spellings)
        }
        if not found:
            hint = did_you_mean(pattern, (s for each in names.values() for s in each))
            raise ProjectError(f'The selector "{word}" matches nothing.{hint}')
        return found


def _spellings(node: Node | Action, kind: str) -> Iterable[str]:
    if kind == "tag":
        return node.tags
    if kind == "path":
        parts = node.place.path.split("/")
        return ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]
    if kind not in ("", node.kind):
        return ()
    return (
        (node.name, str(node.table))
        if isinstance(node, Node) and node.kind in ("model", "seed")
        else (node.name,)
    )


def _closure(start: set[TableName], edges: Mapping[TableName, list[TableName]]) -> set[TableName]:
    found, pending = set(start), list(start)
    while pending:
        new = set(edges.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found
