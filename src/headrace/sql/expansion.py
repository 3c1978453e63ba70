"""A query as one tree, with its CTEs, views and sources written out at each use.

The leaves are `SourceRead`s. Each stands in the tree under a name of its own, so that whoever runs
the query can show other rows at each: the two sides of a self join are two reads.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from headrace.core.names import TableName, fold
from headrace.engine.connection import Connection
from headrace.pipeline.code import Query
from headrace.sql import aggregates, trees
from headrace.sql import volatility as functions
from headrace.sql.reads import FileScan, SourceRead, columns_used
from headrace.sql.reasons import RunWhole, Site, WholeReason
from headrace.sql.trees import Tree, refusal

#: The query behind a view, a source, an unstored model or a function. None for a table with rows.
Definitions = Callable[[TableName], Query | None]

#: CTEs that each use the last one twice would double the tree with every step.
_MOST_EXPANSIONS = 400
_FUNCTIONS = """
    SELECT DISTINCT function_name, function_type, stability, macro_definition
    FROM duckdb_functions() WHERE function_name <> 'error'
"""
_READER_BY_SUFFIX = {
    ".parquet": "read_parquet",
    **dict.fromkeys((".csv", ".tsv"), "read_csv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "read_json"),
}


@dataclass(frozen=True)
class Expansion:
    tree: Tree
    #: Those in `tree`.
    reads: tuple[SourceRead, ...]
    #: The project's functions that it calls.
    functions: tuple[TableName, ...]
    #: CTEs from inside subqueries. They mean the same at each use only if they are not correlated.
    nested_ctes: tuple[Tree, ...]
    #: The reads under a LIMIT 0, whose rows do not matter.
    for_columns: tuple[SourceRead, ...]


def expand(connection: Connection, query: Query, definitions: Definitions) -> Expansion:
    """Raises RunWhole if the query's rows depend on more than which rows its inputs hold."""
    expander = _Expander(connection)
    tree = expander.query(query, None, definitions)
    if connection.has_other_functions:
        _refuse_other_functions(connection, tree, expander.functions)
    # All that follows relies on DuckDB writing a tree out as SQL that means the same.
    again = trees.parse(connection, trees.render(connection, tree))
    if _operations(again) != _operations(tree):
        raise RunWhole(WholeReason.UNSUPPORTED)
    reads = tuple(expander.reads)
    for_columns = only_for_columns(tree, reads)
    return Expansion(tree, reads, tuple(expander.functions), tuple(expander.nested), for_columns)


def only_for_columns(tree: Tree, reads: Iterable[SourceRead]) -> tuple[SourceRead, ...]:
    """The reads that lie under a LIMIT 0."""
    empty = list(filter(_has_no_rows, trees.walk(tree)))
    return tuple(read for read in reads if read.is_in(empty))


def _refuse_other_functions(connection: Connection, tree: Tree, own: Iterable[TableName]) -> None:
    """An extension's aggregate or macro would pass for a function of one row."""
    calls = {aggregates.function_name(node): node for node in trees.walk(tree)}
    known = {*aggregates.AGGREGATES, *aggregates.UNNESTING, *(fold(f.name[:-2]) for f in own)}
    for name, kind, stability, body in connection.execute(_FUNCTIONS):
        called = set(re.findall(r'(\w+)"?\(', fold(body or "")))
        sees_more = kind == "aggregate" or "SELECT " in (body or "") or called & known
        is_volatile = stability not in (None, "CONSISTENT") or called & functions.VOLATILE.keys()
        if (name := fold(name)) in calls and name not in known and (sees_more or is_volatile):
            raise refusal(WholeReason.FUNCTION if sees_more else WholeReason.VOLATILE, calls[name])


@dataclass(frozen=True)
class _Context:
    """What names mean at some place in a query."""

    query: Query
    definitions: Definitions
    #: Each CTE with the context of its definition. None inside the recursive one of that name.
    ctes: "Mapping[str, tuple[Tree, _Context] | None]"
    select: Tree | None = None

    def knowing(self, name: str, cte: "tuple[Tree, _Context] | None") -> "_Context":
        return _Context(self.query, self.definitions, {**self.ctes, fold(name): cte}, self.select)


class _Expander:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._expansions = 0
        self.reads: list[SourceRead] = []
        self.functions: dict[TableName, None] = {}
        self.nested: list[Tree] = []

    def query(self, query: Query, name: TableName | None, definitions: Definitions) -> Tree:
        if query.volatility or query.dynamic:
            raise RunWhole(WholeReason.PIVOT if query.dynamic else WholeReason.VOLATILE)
        carried = dict(query.inlined)
        context = _Context(query, lambda table: carried.get(table) or definitions(table), {})
        tree: Tree = self._visit(self._parse(query.sql, name), context)
        for select in query.selects:
            outer = trees.parse(self._connection, f"SELECT {select}")
            tree = outer | {"from_table": trees.derived_table(tree, "selected")}
        return tree

    def _parse(self, sql: str, name: TableName | None) -> Tree:
        tree, text = trees.parse(self._connection, sql), sql.encode()
        for node in trees.walk(tree):
            if (location := node.get("query_location", len(text))) < len(text):
                node["site"] = Site(len(text[:location].decode()), name)
        return tree

    def _visit(self, tree: Any, context: _Context) -> Any:
        return trees.rewritten(tree, lambda node: self._node(node, context))

    def _node(self, node: Tree, context: _Context) -> Tree | None:
        if reason := _obstacle(node):
            raise refusal(reason, node)
        if "cte_map" in node:
            for cte in node["cte_map"].get("map", ()):
                context = context.knowing(cte["key"], (cte, context))
            inner = _Context(context.query, context.definitions, context.ctes, node)
            clauses = trees.without(node, "cte_map")
            return {key: self._visit(each, inner) for key, each in clauses.items()} | {
                "cte_map": {}
            }
        if node.get("type") == "BASE_TABLE":
            return self._table(node, context)
        if node.get("type") == "TABLE_FUNCTION":
            return self._table_function(node, context)
        if node.get("class") == "FUNCTION" and (function := self._function(node, context)):
            call = node | {"arguments": self._visit(node.get("arguments", []), context)}
            path = [function.namespace, node["function_name"]]
            return call | {"schema": function.namespace, "qualified_name": {"path": path}}
        return None

    def _table(self, node: Tree, context: _Context) -> Tree:
        *qualifiers, name = node["qualified_name"]["path"]
        self._expansions += 1
        if self._expansions > _MOST_EXPANSIONS:
            raise RunWhole(WholeReason.TOO_COMPLEX)
        if not qualifiers and fold(name) in context.ctes:
            cte = context.ctes[fold(name)]
            return self._cte(node, *cte) if cte else node
        if not qualifiers and not {".", "/"}.isdisjoint(name):
            path = PurePath(name.removesuffix(".gz").removesuffix(".zst"))
            if not (reader := _READER_BY_SUFFIX.get(fold(path.suffix))):
                raise refusal(WholeReason.UNSUPPORTED, node)
            scan = FileScan(reader, (name,), (), context.query.folder)
            return self._read(node, scan, path.name.partition(".")[0], context)
        table = TableName(qualifiers[0] if qualifiers else context.query.namespace, name)
        if view := context.definitions(table):
            body = self.query(view, table, context.definitions)
            return _in_place_of(node, trees.derived_table(body, name))
        return self._read(node, table, name, context)

    def _cte(self, use: Tree, cte: Tree, context: _Context) -> Tree:
        name, body = cte["key"], cte["value"]["query_node"]
        if body["type"] == "RECURSIVE_CTE_NODE":
            if body.get("key_targets") or fold(name) in context.ctes:
                raise refusal(WholeReason.RECURSION, use)
            left = self._visit(body["left"], context)
            body = self._visit(trees.without(body, "left"), context.knowing(name, None))
            value = cte["value"] | {"query_node": body | {"left": left}}
            body = trees.select([trees.STAR], trees.table(name))
            body |= {"cte_map": {"map": [cte | {"value": value}]}}
        else:
            body = self._visit(body, context)
            if aliases := cte["value"].get("aliases"):
                renamed = trees.derived_table(body, name) | {"column_name_alias": aliases}
                body = trees.select([trees.STAR], renamed)
        if context.select:
            self.nested.append(body)
        return _in_place_of(use, trees.derived_table(body, name))

    def _table_function(self, node: Tree, context: _Context) -> Tree | None:
        call = node["function"]
        name = aggregates.function_name(call)
        if self._function(call, context) or name in functions.PURE_TABLE_FUNCTIONS - {"summary"}:
            return None
        if name not in functions.FILE_READERS:
            raise refusal(WholeReason.FUNCTION, node)
        if node["with_ordinality"] == "WITH_ORDINALITY":
            raise refusal(WholeReason.ROW_ORDER, node)
        paths, *named = call["arguments"]
        patterns = tuple(each["literal"]["text"] for each in trees.walk(paths) if "literal" in each)
        scan = FileScan(name, patterns, tuple(map(self._option, named)), context.query.folder)
        return self._read(node, scan, name, context)

    def _option(self, argument: Tree) -> tuple[str, str]:
        name, value = argument.get("name"), argument["expression"]
        if any("subquery" in node for node in trees.walk(value)):
            raise refusal(WholeReason.SUBQUERY, value)
        if not name and value["type"] == "COMPARE_EQUAL":
            name, value = value["left"]["column_names"][0], value["right"]
        if not name:
            raise refusal(WholeReason.UNSUPPORTED, value)
        return fold(name), trees.render_expression(self._connection, value)

    def _read(
        self, node: Tree, source: TableName | FileScan, alias: str, context: _Context
    ) -> Tree:
        mentioned, sees_all = columns_used(context.select or {}, node.get("alias", alias))
        read = SourceRead(
            f"__read_{len(self.reads)}", source, mentioned, sees_all, node.get("site")
        )
        self.reads.append(read)
        return _in_place_of(node, trees.table(read.name) | {"alias": alias})

    def _function(self, call: Tree, context: _Context) -> TableName | None:
        """The project's function that is called, if it is one. It must see only its arguments."""
        for namespace in filter(None, (call.get("schema"), context.query.namespace)):
            name = TableName(namespace, call["function_name"]).as_function()
            if context.definitions(name):
                is_dot_call = call.get("schema", namespace) != namespace
                if is_dot_call or not self._is_pure(name, context.definitions):
                    raise refusal(WholeReason.FUNCTION, call)
                self.functions[name] = None
                return name
        return None

    def _is_pure(self, function: TableName, definitions: Definitions) -> bool:
        body = definitions(function)
        if not body or not body.routine or body.volatility or body.files or body.inlined:
            return False
        if body.routine.python:
            return not body.routine.python.volatility and not body.routine.python.internet_access
        tree = trees.parse(self._connection, body.sql)
        if any(map(_obstacle, trees.walk(tree))):
            return False
        # A scalar function's expression becomes a part of the SELECT that calls it.
        sees_more = any(map(aggregates.is_aggregate, trees.walk(tree))) or aggregates.windows(tree)
        if not body.routine.is_table and (sees_more or aggregates.unnests(tree)):
            return False
        return all(self._is_pure(each, definitions) for each in body.reads)


def _obstacle(node: Tree) -> WholeReason | None:
    """What rules out an update in part wherever it stands, even over inputs that are unchanged."""
    if "sample" in node:
        return WholeReason.SAMPLE
    if node.get("class") == "COLLATE" or "collation" in node:
        return WholeReason.COLLATION
    if "at_clause" in node or node.get("type") == "SHOW_REF":
        return WholeReason.UNSUPPORTED
    if aggregates.depends_on_row_order(node) or node.get("ref_type") == "POSITIONAL":
        return WholeReason.ROW_ORDER
    picks = trees.modifier(node, "LIMIT") or trees.distinct_on(node)
    is_arbitrary = picks and not trees.modifier(node, "ORDER") and not _has_no_rows(node)
    return WholeReason.ROW_ORDER if is_arbitrary else None


def _has_no_rows(node: Tree) -> bool:
    limit = trees.modifier(node, "LIMIT")
    return bool(limit and trees.integer(limit.get("limit", {})) == 0)


def _in_place_of(old: Tree, new: Tree) -> Tree:
    return new | {key: old[key] for key in ("alias", "column_name_alias", "site") if key in old}


def _operations(tree: Tree) -> list[str]:
    """The operations, names and constants of a tree, whatever their nesting."""
    telling = ("function_name", "column_names", "literal", "join_type", "setop_type", "setop_all")
    return sorted(str(node[key]) for node in trees.walk(tree) for key in telling if key in node)
