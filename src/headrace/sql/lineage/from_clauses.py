"""The columns and rows of a FROM clause: tables, joins, table functions and pivots."""

from collections.abc import Iterator, Sequence
from itertools import compress
from operator import not_

from msgspec.structs import replace

from headrace.core.names import fold
from headrace.sql import aggregates, trees
from headrace.sql.lineage.expressions import LineageScope, origins_of
from headrace.sql.lineage.relations import (
    NOTHING,
    End,
    Origins,
    Output,
    Relation,
    StopCause,
    doubted,
    either,
    spelled_out,
    united,
)
from headrace.sql.lineage.stars import outputs
from headrace.sql.trees import Tree
from headrace.sql.volatility import FILE_READERS, TABLE_READERS

_ONE_COLUMN = ("unnest", "range", "generate_series")


def from_clause(node: Tree, scope: LineageScope) -> Relation:
    joins = []
    while node["type"] == "JOIN":
        joins.append(node)
        node = node["left"]
    found = _table(node, scope)
    for join in reversed(joins):
        right = from_clause(join["right"], scope.within(found.columns, {}))
        found = _joined(join, found, right, scope)
    return found


def _table(node: Tree, scope: LineageScope) -> Relation:
    qualifier: Sequence[str] = ["unnamed_subquery"]
    match node["type"]:
        case "EMPTY":
            return Relation()
        case "BASE_TABLE":
            *prefix, name = qualifier = node["qualified_name"]["path"]
            is_bare = [fold(each) for each in prefix] in ([], ["recurring"])
            cte = scope.ctes.get(fold(name)) if is_bare else None
            found = cte or scope.surroundings.table(qualifier)
            if not cte and not found.rows and found.columns[0].name is None:  # A file.
                bare = trees.without(node, "alias", "column_name_alias")
                found = Relation(spelled_out(scope.names([trees.STAR], bare), found.whole()))
            own = found.columns[0].qualifier if found.columns and not cte else ()
            qualifier = own or [name]
        case "SUBQUERY":
            found = scope.trace(trees.inner_query(node), scope.within((), {}))
        case "EXPRESSION_LIST":
            cells = enumerate(zip(*node["values"], strict=True))
            found = Relation(tuple(Output(f"col{i}", origins_of(list(c), scope)) for i, c in cells))
        case "TABLE_FUNCTION":
            found, qualifier = _function(node, scope), [node["function"]["function_name"]]
        case "PIVOT":
            source = from_clause(node["source"], scope)
            turn = _unpivot if "unpivot_names" in node else _pivot
            found = turn(node, source, scope.within(source.columns, {}))
        case _:  # DESCRIBE, SUMMARIZE and SHOW.
            inner = scope.trace(node["query"], scope) if "query" in node else Relation()
            found = Relation(spelled_out(None, inner.whole()), inner.rows)
    alias = [node["alias"]] if "alias" in node else qualifier
    return found.aliased(alias, node.get("column_name_alias", ()))


def _joined(join: Tree, left: Relation, right: Relation, scope: LineageScope) -> Relation:
    both = scope.within((*left.columns, *right.columns), {})
    conditions = trees.without(join, "left", "right")
    rows = left.rows | right.rows | origins_of(conditions, both)
    keys = [fold(name) for name in join.get("using_columns", ())]
    if join["ref_type"] == "NATURAL":
        theirs = {column.key for column in right.columns}
        keys = [c.key for c in left.columns if c.key and c.key in theirs and not c.is_merged]
        if left.is_open or right.is_open:
            rows |= doubted(left.whole() | right.whole())
    merged = {}
    for key in keys:
        ours, others = (side.find(key) or NOTHING for side in (left, right))
        rows |= ours | others
        is_left = join["join_type"] == "LEFT" or join["ref_type"] == "ASOF"
        merged[key] = ours | others if join["join_type"] == "FULL" or not is_left else ours
        merged[key] = others if join["join_type"] == "RIGHT" else merged[key]
    if join["join_type"] in ("SEMI", "ANTI"):
        return Relation(left.columns, rows)
    columns = []
    for column in both.columns:
        if column.key in keys and not column.is_merged:
            if column.key in merged:
                columns.append(Output(column.name, merged.pop(column.key)))
            column = replace(column, is_merged=True)
        columns.append(column)
    return Relation((*columns, *(Output(key, origins) for key, origins in merged.items())), rows)


def _function(node: Tree, scope: LineageScope) -> Relation:
    call, surroundings = node["function"], scope.surroundings
    name, given = aggregates.function_name(call), call.get("arguments", ())
    arguments = {
        fold(each["name"]) if "name" in each else index: origins_of(each, scope)
        for index, each in enumerate(given)
    }
    used = united(arguments.values())
    if function := surroundings.function(call):
        found = surroundings.result(function, arguments)
    elif name in TABLE_READERS:
        found = _named_tables(given[0]["expression"], scope)
        if name != "query_table":  # A histogram of one column.
            counted = origins_of(given[1:2], scope.within(found.columns, {})) or found.whole()
            found = Relation(spelled_out(None, counted), found.rows | counted)
    elif name in FILE_READERS:
        names = scope.names([trees.STAR], {"type": "TABLE_FUNCTION", "function": call})
        found = Relation(spelled_out(names, used | surroundings.file(call)), used)
    else:
        origins = used or frozenset({End(StopCause.TABLE_FUNCTION, name)})
        names = scope.names([trees.STAR], {"type": "TABLE_FUNCTION", "function": call})
        if (name in _ONE_COLUMN and len(given) == 1) or name in _ONE_COLUMN[1:]:
            names = [name if "column_name_alias" in node else node.get("alias", name)]
        found = Relation(spelled_out(names, origins), used)
    if node.get("with_ordinality") == "WITH_ORDINALITY":
        return Relation((*found.columns, Output("ordinality", used)), found.rows)
    return found


def _named_tables(argument: Tree, scope: LineageScope) -> Relation:
    """What `query_table` reads. The columns of several tables may be united by name or position."""
    paths = [
        each.get("column_names") or each["literal"]["text"].split(".")
        for each in trees.walk(argument)
        if each.get("class") in ("COLUMN_REF", "CONSTANT")
    ]
    tables = [_table(trees.table(p[-1]) | {"qualified_name": {"path": p}}, scope) for p in paths]
    if len(tables) == 1:
        return tables[0]
    possible = doubted(united(table.whole() for table in tables))
    return Relation(spelled_out(None, possible), united(table.rows for table in tables))


def _pivot(node: Tree, source: Relation, scope: LineageScope) -> Relation:
    keys = [each for pivot in node["pivots"] for each in pivot["pivot_expressions"]]
    values = node.get("aggregates", [])
    if "groups" in node:
        groups = [Output(name, scope.lookup([name])) for name in node["groups"]]
    else:
        used = {
            fold(n["column_names"][-1]) for n in trees.walk(keys + values) if "column_names" in n
        }
        groups = list(_others(source, used))
    chosen = origins_of(keys, scope)
    cells = [chosen | origins_of(each, scope) for each in values] or [chosen]
    names = scope.names([trees.STAR], trees.without(node, "alias", "column_name_alias"))
    if names:
        new = [Output(n, cells[i % len(cells)]) for i, n in enumerate(names[len(groups) :])]
    else:
        # A PIVOT without IN has its keys among its values: see `as_listed_pivots`.
        folding = [any(map(aggregates.is_aggregate, trees.walk(each))) for each in values]
        folded = list(compress(cells, folding))
        plain = united(compress(cells, map(not_, folding)))
        new = [Output(None, chosen | plain | either(folded or [NOTHING]))]
    return Relation((*groups, *new), source.rows | Relation(tuple(groups)).whole())


def _unpivot(node: Tree, source: Relation, scope: LineageScope) -> Relation:
    [pivot], names = node["pivots"], node["unpivot_names"]
    values: list[Origins] = [NOTHING] * len(names)
    used = set[str | None]()
    for entry in pivot["entries"]:
        item = trees.without(entry["star_expr"], "alias")
        is_row = aggregates.function_name(item) == "row"
        parts = [each["expression"] for each in item["arguments"]] if is_row else [item]
        for index, part in enumerate(parts):
            columns = outputs(part, scope, node["source"])
            values[index % len(names)] |= Relation(tuple(columns)).whole()
            used |= {column.key for column in columns}
            used |= {fold(n["column_names"][-1]) for n in trees.walk(part) if "column_names" in n}
    labels = [Output(name) for name in pivot["unpivot_names"]]
    columns = [*_others(source, set(filter(None, used))), *labels, *map(Output, names, values)]
    dropping = NOTHING if node.get("include_nulls") else united(values)
    return Relation(tuple(columns), source.rows | dropping)


def _others(source: Relation, used: set[str]) -> Iterator[Output]:
    for column in source.columns:
        if column.key not in used and not column.is_merged:
            yield replace(column, lacks=column.lacks | used)
