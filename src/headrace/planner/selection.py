"""Selectors: which nodes a command is about."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from headrace.graph.errors import ProjectError, did_you_mean
from headrace.graph.names import TableName, fold
from headrace.graph.nodes import Graph, Node

_TERM = re.compile(r"(\+?)(.+?)(\+?)")
_KINDS = ("tag", "path", "model", "source")


def select(graph: Graph, include: Sequence[str], exclude: Sequence[str]) -> set[TableName]:
    """Spaces unite, commas intersect, and exclusion comes last. No selector means all."""
    selector = _Selector(graph)
    return (selector.union(include) if include else set(graph.nodes)) - selector.union(exclude)


class _Selector:
    def __init__(self, graph: Graph) -> None:
        self._nodes = graph.nodes
        self._parents = {
            t: [r for r in n.reads if r in graph.nodes] for t, n in graph.nodes.items()
        }
        self._children: dict[TableName, list[TableName]] = defaultdict(list)
        for table, parents in self._parents.items():
            for parent in parents:
                self._children[parent].append(table)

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
        if kind and kind not in _KINDS:
            raise ProjectError(
                f'"{kind}:" is not a selector. Use a name, tag:, path:, model: or source:.'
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


def _spellings(node: Node, kind: str) -> Iterable[str]:
    if kind == "tag":
        return node.tags
    if kind == "path":
        parts = node.place.path.split("/")
        return ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]
    if kind not in ("", node.kind):
        return ()
    return (node.name, str(node.table)) if node.kind == "model" else (node.name,)


def _closure(start: set[TableName], edges: Mapping[TableName, list[TableName]]) -> set[TableName]:
    found, pending = set(start), list(start)
    while pending:
        new = set(edges.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found
