"""What the names in an expression mean, and so which columns it is made from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

from headrace.core.names import TableName, fold
from headrace.sql import aggregates, trees
from headrace.sql.lineage.relations import (
    NOTHING,
    Origins,
    Output,
    Relation,
    either,
    exactly,
    possibly,
    united,
)
from headrace.sql.trees import Tree
from headrace.sql.volatility import CLOCK_KEYWORDS

#: The classes of expressions that hold no others.
LEAVES = ("COLUMN_REF", "CONSTANT", "TYPE")
_TAKE_LAMBDAS = ("transform", "apply", "filter", "reduce")
_BUILT_IN_SCHEMAS = ("main", "system", "pg_catalog")


class Surroundings(Protocol):
    """What a query's text does not tell."""

    def mentions(self, word: str) -> bool:
        """Whether its text has this folded word. False spares a search of its tree."""

    def table(self, path: Sequence[str]) -> Relation:
        """A table or a file, by its name as written."""

    def file(self, call: Tree) -> Origins:
        """What stands for the files that a table function reads."""

    def function(self, call: Tree) -> TableName | None:
        """The function of the project or the lake that is called, unless it is DuckDB's own."""

    def result(self, function: TableName, arguments: Mapping[int | str, Origins]) -> Relation:
        """What such a function gives for arguments by position or by name."""

    def names(self, query: Tree) -> list[str] | None:
        """The names of a query's columns, if DuckDB can bind it."""

    def title(self, expression: Tree) -> str:
        """The name that DuckDB gives a column with no alias."""


@dataclass(frozen=True)
class LineageScope:
    """All that the expressions of one SELECT can name."""

    surroundings: Surroundings
    #: Traces a query that lies within a scope.
    trace: Callable[[Tree, "LineageScope"], Relation]
    #: Gives the columns of a `*` or a COLUMNS.
    expand: Callable[[Tree, "LineageScope"], list[Output]]
    ctes: Mapping[str, Relation] = field(default_factory=dict)
    #: The entries of the WITH clauses around it, outermost first.
    definitions: tuple[Tree, ...] = ()
    columns: tuple[Output, ...] = ()
    aliases: Mapping[str, Origins] = field(default_factory=dict)
    outer: "LineageScope | None" = None
    #: Whether a name that is both a column and an alias counts as both, as it may after grouping.
    is_late: bool = False
    #: Whether nothing can refer to its columns by name, as in a scalar subquery.
    is_nameless: bool = False

    def within(self, columns: Sequence[Output], aliases: Mapping[str, Origins]) -> "LineageScope":
        around = self.surroundings, self.trace, self.expand, self.ctes, self.definitions
        return LineageScope(*around, tuple(columns), aliases, self)

    def names(self, items: Sequence[Tree], source: Tree) -> list[str] | None:
        query = trees.select(items, source)
        for entry in reversed(self.definitions):
            query = trees.select([trees.STAR], trees.derived_table(query, "__inner"))
            query["cte_map"] = {"map": [entry]}
        return self.surroundings.names(query)

    def qualified(self, path: Sequence[str], among: Sequence[Output] | None = None) -> list[Output]:
        """The columns of the table that a folded, dotted name means."""
        last = tuple(path[-2:])
        columns = self.columns if among is None else among
        return [column for column in columns if column.qualifier[-len(last) :] == last]

    @cached_property
    def _by_key(self) -> dict[str | None, list[Output]]:
        found: dict[str | None, list[Output]] = {}
        for column in self.columns:
            found.setdefault(column.key, []).append(column)
        return found

    def _candidates(self, key: str) -> list[Output]:
        """The columns of this name, and the wildcards."""
        return self._by_key.get(key, []) + self._by_key.get(None, [])

    def lookup(self, path: Sequence[str]) -> Origins:
        """Where a wildcard may have the name too, neither meaning is sure."""
        keys, candidates, scope = [fold(name) for name in path], list[Origins](), self
        if (plain := self._plainly(keys)) is not None:
            return plain
        while True:
            sure, possible = scope._meanings(keys)
            candidates += [*possible, *sure]
            if sure or not scope.outer:
                return either(candidates) if candidates else NOTHING
            scope = scope.outer

    def _plainly(self, keys: list[str]) -> Origins | None:
        """The common case, which is `table.column`, without weighing other meanings."""
        for column in self._by_key.get(keys[1], ()) if len(keys) == 2 else ():
            if column.qualifier and column.qualifier[-1] == keys[0]:
                return column.origins
        return None

    def _meanings(self, keys: list[str]) -> tuple[list[Origins], list[Origins]]:
        """What a name surely means here, and what it means first if a wildcard has it."""
        for length in range(len(keys) - 1, 0, -1):
            table = self.qualified(keys[:length], self._candidates(keys[length]))
            if found := exactly(table, keys[length]) or possibly(table, keys[length]):
                return [either(found)], []
        shown = [column for column in self._candidates(keys[0]) if not column.is_merged]
        alias = self.aliases.get(keys[1] if keys[0] == "alias" and keys[1:] else keys[0])
        if found := exactly(shown, keys[0]):
            return [found[0] | alias if alias and self.is_late else found[0]], []
        if table := self.qualified(keys):
            return [united(column.whole() for column in table)], possibly(shown, keys[0])
        is_table = keys[1:] and self.outer and self.outer._has_table(keys[0])
        possible = [] if is_table or keys[0] in CLOCK_KEYWORDS else possibly(shown, keys[0])
        return [] if alias is None else [alias], possible

    def _has_table(self, key: str) -> bool:
        return bool(self.qualified([key]) or (self.outer and self.outer._has_table(key)))


def origins_of(
    tree: Tree | Sequence[Tree] | None,
    scope: LineageScope,
    spread: Mapping[int, Origins] | None = None,
    skips_aggregates: bool = False,
) -> Origins:
    """The columns that expressions use. `spread` has the one that a COLUMNS means, by its id."""
    found: list[Origins] = []
    pending = [(each, frozenset[str]()) for each in trees.children([tree])]
    while pending:
        node, parameters = pending.pop()
        kind = node.get("class")
        if kind in LEAVES:
            if kind == "COLUMN_REF" and fold(node["column_names"][0]) not in parameters:
                found.append(scope.lookup(node["column_names"]))
            continue
        inner = list(trees.children(node))
        if kind == "POSITIONAL_REFERENCE":
            found.append(Relation(scope.columns).at(node["index"] - 1))
        elif kind == "STAR":
            found.append(spread[id(node)] if spread and id(node) in spread else _all(node, scope))
            continue
        elif kind == "SUBQUERY":
            found.append(_subquery(node, scope))
            inner = [node["child"]] if "child" in node else []
        elif kind == "LAMBDA" and node["syntax_type"] != "SINGLE_ARROW":
            pending.append(_lambda_body(node, parameters))
            continue
        elif skips_aggregates and (aggregates.is_aggregate(node) or aggregates.is_window(node)):
            continue
        elif kind in ("FUNCTION", "WINDOW"):
            found += _call(node, scope, parameters)
            name = aggregates.function_name(node)
            if name.endswith(_TAKE_LAMBDAS) and not name.startswith("json"):
                # Anywhere else, an arrow reads JSON.
                lambdas = [e for e in inner if e.get("expression", {}).get("class") == "LAMBDA"]
                pending += [_lambda_body(each["expression"], parameters) for each in lambdas]
                inner = [each for each in inner if each not in lambdas]
        pending += [(each, parameters) for each in inner]
    return united(found)


def _all(star: Tree, scope: LineageScope) -> Origins:
    return Relation(tuple(scope.expand(star, scope))).whole()


def _lambda_body(node: Tree, parameters: frozenset[str]) -> tuple[Tree, frozenset[str]]:
    own = {fold(each["column_names"][0]) for each in trees.walk(node["lhs"]) if _is_name(each)}
    return node["expr"], parameters | own


def _is_name(node: Tree) -> bool:
    return node.get("class") == "COLUMN_REF"


def _subquery(node: Tree, scope: LineageScope) -> Origins:
    result = scope.trace(trees.inner_query(node), replace(scope, is_nameless=True))
    return result.rows if node["subquery_type"].endswith("EXISTS") else result.rows | result.whole()


def _call(node: Tree, scope: LineageScope, parameters: frozenset[str]) -> Iterator[Origins]:
    """What a call uses besides its arguments: `name` in `name.upper()`, and a function's tables."""
    receiver = node.get("qualified_name", {}).get("path", ())[:-1]
    if function := scope.surroundings.function(node):
        result = scope.surroundings.result(function, {})
        yield result.rows | result.whole()
        if receiver and fold(receiver[-1]) == fold(function.namespace):
            return
    if receiver and fold(receiver[0]) not in parameters:
        is_schema = fold(receiver[-1]) in _BUILT_IN_SCHEMAS
        if not is_schema or exactly(scope.columns, fold(receiver[-1])):
            yield scope.lookup(receiver)
