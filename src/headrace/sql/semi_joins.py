"""Reading a WHERE's EXISTS and IN as the semi and anti joins that they are, to see their keys."""

from typing import Any

from headrace.sql import aggregates, trees
from headrace.sql.trees import Tree

_SUBQUERY, _VALUE = "__among", "__value"


def with_semi_joins(tree: Any) -> Any:
    """A tree with the same rows, unless a name has become ambiguous. It then does not bind."""
    return trees.rewritten(tree, _select)


def _select(select: Tree) -> Tree | None:
    if select.get("type") != "SELECT_NODE" or select["from_table"]["type"] == "EMPTY":
        return None
    source, others = with_semi_joins(select["from_table"]), []
    for number, condition in enumerate(trees.conjuncts(select.get("where_clause"))):
        if join := _as_join(condition, f"{_SUBQUERY}{number}"):
            source = {"type": "JOIN", "ref_type": "REGULAR", "left": source, **join}
        else:
            others.append(condition)
    return select | {"from_table": source, "where_clause": trees.conjunction(others)}


def _as_join(condition: Tree, alias: str) -> Tree | None:
    """NOT IN is none: a NULL in the subquery bears on every row."""
    is_negated = condition["type"] == "OPERATOR_NOT"
    test = condition["children"][0] if is_negated else condition
    if test["class"] != "SUBQUERY":
        return None
    query = trees.inner_query(test)
    if test["subquery_type"] == "EXISTS" and _only_filters(query):
        right, on = with_semi_joins(query["from_table"]), query["where_clause"]
        return {"join_type": "ANTI" if is_negated else "SEMI", "right": right, "condition": on}
    is_in = (test["subquery_type"], test["comparison_type"]) == ("ANY", "COMPARE_EQUAL")
    if is_negated or not is_in or test["child"]["class"] != "COLUMN_REF":
        return None
    right = trees.derived_table(with_semi_joins(query), alias) | {"column_name_alias": [_VALUE]}
    sides = {"left": test["child"], "right": trees.column(alias, _VALUE)}
    on = {"class": "COMPARISON", "type": "COMPARE_EQUAL", **sides}
    return {"join_type": "SEMI", "right": right, "condition": on}


def _only_filters(query: Tree) -> bool:
    """Whether a query has a row exactly if its FROM has one that meets its WHERE."""
    if query["type"] != "SELECT_NODE" or "where_clause" not in query:
        return False
    items = query["select_list"]
    has_more = query["cte_map"].get("map") or not {"qualify", "modifiers"}.isdisjoint(query)
    changes_rows = aggregates.grouping(query) or aggregates.unnests(items)
    has_names = any(
        key in item for item in items for key in ("alias", "replace_list", "rename_list")
    )
    return query["from_table"]["type"] != "EMPTY" and not (has_more or changes_rows or has_names)
