"""Queries that go row by row: each row of a read gives its own rows of the result."""

from headrace.sql import aggregates, trees
from headrace.sql.reads import SourceRead
from headrace.sql.reasons import WholeReason
from headrace.sql.trees import Tree, refusal

#: The kinds of join in which each row of that side gives its own rows of the result.
_ROW_BY_ROW = {"left": ("INNER", "LEFT", "SEMI", "ANTI"), "right": ("INNER", "RIGHT")}
_MODIFIERS = {
    "LIMIT": WholeReason.LIMIT,
    "DISTINCT": WholeReason.DISTINCT,
    "ORDER": WholeReason.ORDER_BY,
}


def contribution(node: Tree, read: SourceRead, pads: bool = False) -> Tree:
    """The query for the rows that come of one read's rows. RunWhole if there is no such thing.

    With `pads`, the read may be on the padded side of a LEFT JOIN. The query then gives what comes
    of the left rows that match `read.changes`: once for all old rows, and once for all new ones.
    """
    for kind, reason in _MODIFIERS.items():
        if clause := trees.modifier(node, kind):
            raise refusal(reason, [clause, node])
    if node["type"] == "SET_OPERATION_NODE":
        if not is_union_all(node):
            raise refusal(WholeReason.DISTINCT, node)
        index = branch_of(node, read)
        return trees.only_branch(node, index, contribution(node["children"][index], read, pads))
    if cause := aggregates.grouping(node):
        raise refusal(WholeReason.AGGREGATE, cause)
    return with_contributing_source(node, read, pads)


def with_contributing_source(select: Tree, read: SourceRead, pads: bool = False) -> Tree:
    """A SELECT, which may group, over the rows of its FROM that come of one read's rows."""
    if cause := aggregates.windows(select):
        raise refusal(WholeReason.WINDOW, cause)
    if read.is_in(select["cte_map"]):
        raise refusal(WholeReason.RECURSION, select["cte_map"])
    if not read.is_in(select["from_table"]):
        raise refusal(WholeReason.SUBQUERY, subquery_with(select, read))
    return select | {"from_table": _source(select["from_table"], read, pads)}


def is_union_all(operation: Tree) -> bool:
    return bool(operation["setop_type"].startswith("UNION") and operation["setop_all"])


def branch_of(operation: Tree, read: SourceRead) -> int:
    return next(i for i, branch in enumerate(operation["children"]) if read.is_in(branch))


def subquery_with(tree: Tree, read: SourceRead) -> Tree | None:
    """The outermost subquery expression that holds a read."""
    nodes = trees.walk(tree, subqueries=False)
    return next((n for n in nodes if n.get("class") == "SUBQUERY" and read.is_in(n)), None)


def side_of(join: Tree, read: SourceRead) -> str:
    """The side of a join that holds a read, if the join is one whose meaning is known here."""
    side = next((side for side in ("left", "right") if read.is_in(join[side])), None)
    is_plain = join["ref_type"] in ("REGULAR", "NATURAL", "CROSS")
    is_as_of = join["ref_type"] == "ASOF" and join["join_type"] in ("INNER", "LEFT")
    if not side or not (is_plain or is_as_of):
        raise refusal(WholeReason.JOIN, join)
    return side


def _source(source: Tree, read: SourceRead, pads: bool) -> Tree:
    match source["type"]:
        case "BASE_TABLE":
            return source
        case "SUBQUERY":
            return trees.with_inner_query(
                source, contribution(trees.inner_query(source), read, pads)
            )
        case "JOIN":
            side = side_of(source, read)
            how = (side, source["join_type"], source["ref_type"])
            if pads and how == ("right", "LEFT", "REGULAR"):
                changed = _renamed(_source(source["right"], read, False), read, read.changes)
                return source | {"left": source | {"join_type": "SEMI", "right": changed}}
            picks_nearest = source["ref_type"] == "ASOF" and side == "right"
            if picks_nearest or source["join_type"] not in _ROW_BY_ROW[side]:
                raise refusal(WholeReason.JOIN, source)
            return source | {side: _source(source[side], read, pads)}
        case "PIVOT" if "unpivot_names" in source and read.is_in(source["source"]):
            return source | {"source": _source(source["source"], read, pads)}
    raise refusal(WholeReason.PIVOT if source["type"] == "PIVOT" else WholeReason.SUBQUERY, source)


def _renamed(tree: Tree, old: SourceRead, new: SourceRead) -> Tree:
    def rename(node: Tree) -> Tree | None:
        return node | trees.table(new.name) if node.get("table_name") == old.name else None

    renamed: Tree = trees.rewritten(tree, rename)
    return renamed
