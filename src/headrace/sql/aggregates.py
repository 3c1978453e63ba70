"""The functions that see more than one row or give more than one, built-in macros included.

A test holds these lists against `duckdb_functions()`.
"""

from typing import Any

from headrace.core.names import fold
from headrace.sql.trees import Tree, walk

#: Their result depends on the order of their rows, unless they have an ORDER BY.
ORDER_DEPENDENT = {
    *("any_value", "arbitrary", "first", "last", "list", "array_agg", "mode", "lttb"),
    *("string_agg", "group_concat", "listagg", "approx_quantile", "approx_top_k"),
    *("reservoir_quantile", "json_group_array", "json_group_object", "json_group_structure"),
    *("variant_group_array", "variant_group_object", "combine_aggr"),
}
AGGREGATES = {
    *ORDER_DEPENDENT,
    *("count", "count_star", "count_if", "countif", "approx_count_distinct", "min", "max"),
    *("sum", "sum_no_overflow", "fsum", "kahan_sum", "sumkahan", "product", "avg", "favg", "mean"),
    *("decimal_average", "weighted_avg", "wavg", "geomean", "geometric_mean", "median", "mad"),
    *("arg_max", "arg_max_null", "arg_max_nulls_last", "argmax", "max_by", "bool_and", "bool_or"),
    *("arg_min", "arg_min_null", "arg_min_nulls_last", "argmin", "min_by", "bit_and", "bit_or"),
    *("bit_xor", "bitstring_agg", "histogram", "histogram_exact", "entropy", "corr", "covar_pop"),
    *("covar_samp", "kurtosis", "kurtosis_pop", "skewness", "sem", "stddev", "stddev_pop"),
    *("stddev_samp", "var_pop", "var_samp", "variance", "quantile", "quantile_cont"),
    *("quantile_disc", "regr_avgx", "regr_avgy", "regr_count", "regr_intercept", "regr_r2"),
    *("regr_slope", "regr_sxx", "regr_sxy", "regr_syy", "percentile_cont", "percentile_disc"),
}
UNNESTING = {"unnest", "unlist", "generate_subscripts", "regexp_split_to_table"}


def function_name(node: Tree) -> str:
    return fold(node.get("function_name", ""))


def is_aggregate(node: Tree) -> bool:
    return node.get("class") == "FUNCTION" and function_name(node) in AGGREGATES


def is_window(node: Tree) -> bool:
    return node.get("class") == "WINDOW"


def unnests(tree: Any) -> list[Tree]:
    return [node for node in walk(tree, subqueries=False) if function_name(node) in UNNESTING]


def windows(select: Tree) -> list[Tree]:
    return list(filter(is_window, walk(_late_clauses(select), subqueries=False)))


def grouping(select: Tree) -> list[Tree]:
    """What makes a SELECT group its rows. Nothing if it does not."""
    own = list(walk(_late_clauses(select), subqueries=False))
    found = [*filter(is_aggregate, own), *select.get("group_expressions", ())]
    if "having" in select or "group_sets" in select or groups_by_all(select):
        return [*found, select]
    # In `SELECT (SELECT max(t.x)) FROM t`, the aggregate belongs to the outer query.
    if not any(node.get("class") in ("COLUMN_REF", "STAR") for node in own):
        found += filter(is_aggregate, walk(select["select_list"]))
    return found


def groups_by_all(select: Tree) -> bool:
    return bool(select["aggregate_handling"] == "FORCE_AGGREGATES")


def depends_on_row_order(node: Tree) -> bool:
    """Whether an aggregate or a window takes its rows in whatever order they come."""
    name = function_name(node)
    if is_aggregate(node):
        return name in ORDER_DEPENDENT and not node["order_bys"].get("orders")
    if not is_window(node) or node.get("orders"):
        return False
    is_whole = not any(node[edge].endswith("_ROWS") for edge in ("start", "end"))
    is_symmetric = name in AGGREGATES - ORDER_DEPENDENT
    return not (is_whole and (is_symmetric or node.get("arg_orders")))


def _late_clauses(select: Tree) -> list[Any]:
    return [select.get(clause) for clause in ("select_list", "having", "qualify", "modifiers")]
