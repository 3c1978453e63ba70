"""The columns and rows of a query: SELECTs, set operations and WITH clauses."""

from collections.abc import Sequence
from dataclasses import replace

from headrace.core.names import fold
from headrace.sql import aggregates, trees
from headrace.sql.lineage.expressions import LineageScope, Surroundings, origins_of
from headrace.sql.lineage.from_clauses import from_clause
from headrace.sql.lineage.relations import (
    NOTHING,
    Origins,
    Output,
    Relation,
    doubted,
    united,
)
from headrace.sql.lineage.stars import expanded, outputs
from headrace.sql.trees import Tree


def trace_query(
    query: Tree, surroundings: Surroundings, arguments: Sequence[Output] = ()
) -> Relation:
    """`arguments` are those of the function whose body it is."""
    scope = LineageScope(surroundings, _query, expanded, columns=tuple(arguments))
    return _query(query, scope).aliased(())


def _query(node: Tree, scope: LineageScope) -> Relation:
    for entry in node.get("cte_map", {}).get("map", ()):
        cte = _query(entry["value"]["query_node"], replace(scope, is_nameless=False))
        ctes = {
            **scope.ctes,
            fold(entry["key"]): cte.aliased((), entry["value"].get("aliases", ())),
        }
        scope = replace(scope, ctes=ctes, definitions=(*scope.definitions, entry))
    if node["type"] == "SELECT_NODE":
        return _select(node, scope)
    found = (_recursive if node["type"] == "RECURSIVE_CTE_NODE" else _set_operation)(node, scope)
    return _modified(node, found, scope.within(found.columns, {}))


def _select(node: Tree, outer: LineageScope) -> Relation:
    source = from_clause(node["from_table"], outer)
    aliases: dict[str, Origins] = {}
    scope, columns, rows = outer.within(source.columns, aliases), list[Output](), [source.rows]
    groups_by_all = aggregates.groups_by_all(node)
    for item in node["select_list"]:
        if groups_by_all:
            keys = outputs(item, scope, node["from_table"], skips_aggregates=True)
            rows += [key.whole() for key in keys]
        given = outputs(item, scope, node["from_table"])
        columns += given
        if "alias" in item or item["class"] == "STAR":
            aliases |= {column.key: column.origins for column in given if column.key}
    result, late = Relation(tuple(columns)), replace(scope, is_late=True)
    for term in node.get("group_expressions", ()):
        position = trees.integer(term)
        rows.append(result.at(position - 1) if position else origins_of(term, scope))
    rows += [
        origins_of([node.get("where_clause", {}), *_unnested(node, scope)], scope),
        origins_of([node.get("having", {}), node.get("qualify", {})], late),
    ]
    return _modified(node, Relation(result.columns, united(rows)), late)


def _unnested(select: Tree, scope: LineageScope) -> list[Tree]:
    may_unnest = any(map(scope.surroundings.mentions, aggregates.UNNESTING))
    return aggregates.unnests(select["select_list"]) if may_unnest else []


def _modified(node: Tree, result: Relation, scope: LineageScope) -> Relation:
    """After DISTINCT, ORDER BY and LIMIT, whose terms name the result's columns first."""
    rows = [result.rows]
    for modifier in node.get("modifiers", ()):
        orders = [each["expression"] for each in modifier.get("orders", ())]
        if terms := orders or modifier.get("distinct_on_targets"):
            rows += [_term(term, result, scope) for term in terms]
        elif modifier["type"] == "DISTINCT_MODIFIER":
            rows.append(result.whole())
        else:
            rows.append(origins_of(modifier, scope))
    return Relation(result.columns, united(rows))


def _term(term: Tree, result: Relation, scope: LineageScope) -> Origins:
    term = term["child"] if term["class"] == "COLLATE" else term
    if position := trees.integer(term) or term.get("index"):
        return result.at(position - 1)
    if term["class"] == "STAR" and "expr" not in term:  # ORDER BY ALL
        return result.whole()
    name, *rest = term.get("column_names", [""])
    own = [column.origins for column in result.columns if name and column.key == fold(name)]
    if own and not rest:
        return united(own)
    # After a set operation, a term may also repeat an expression of one of its branches.
    is_foreign = not scope.is_late and term["class"] != "STAR"
    return result.whole() if is_foreign else origins_of(term, scope)


def _set_operation(node: Tree, scope: LineageScope) -> Relation:
    chain = [node]
    while _is_plain_operation(first := chain[-1]["children"][0]):
        chain.append(first)
    scope = replace(scope, is_nameless=False)
    found = _query(first, scope)
    for operation in reversed(chain):
        for branch in operation["children"][1:]:
            is_distinct = not operation.get("setop_all")
            found = combined(operation["setop_type"], is_distinct, found, _query(branch, scope))
    return found


def _is_plain_operation(node: Tree) -> bool:
    """Whether it is a link in a chain, which may be too long to be read by recursion."""
    has_more = node.get("modifiers") or node.get("cte_map", {}).get("map")
    return node["type"] == "SET_OPERATION_NODE" and not has_more


def combined(kind: str, is_distinct: bool, left: Relation, right: Relation) -> Relation:
    rows = left.rows | right.rows
    if is_distinct or not kind.startswith("UNION"):
        rows |= left.whole() | right.whole()
    if kind == "EXCEPT":
        return Relation(left.columns, rows)
    if kind == "UNION_BY_NAME":
        return Relation(_by_name(left.aliased(()), right.aliased(())), rows)
    columns, is_aligned = [], True
    for index, column in enumerate(left.columns):
        is_aligned = is_aligned and column.name is not None
        other = right.at(index) if is_aligned else doubted(right.whole())
        columns.append(Output(column.name, column.origins | other, passes=column.passes))
    return Relation(tuple(columns), rows)


def _by_name(*sides: Relation) -> tuple[Output, ...]:
    names: dict[str, str | None] = {}
    for column in (each for side in sides for each in side.columns):
        if column.key is not None:
            names.setdefault(column.key, column.name)
    named = (
        Output(name, united(side.find(key) or NOTHING for side in sides))
        for key, name in names.items()
    )
    return (*named, *(each for side in sides for each in side.columns if each.name is None))


def _recursive(node: Tree, scope: LineageScope) -> Relation:
    """The recursive part is applied until it adds no origin."""
    found, before = _query(node["left"], scope).aliased((), node.get("aliases", ())), None
    while found != before:
        inner = replace(scope, ctes={**scope.ctes, fold(node["cte_name"]): found})
        step = _query(node["right"], inner)
        before, found = found, combined("UNION", not node.get("union_all"), found, step)
    keys = origins_of(node.get("key_targets"), scope.within(found.columns, {}))
    return Relation(found.columns, found.rows | keys)
