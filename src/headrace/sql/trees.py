"""Reading and building DuckDB's parse trees, which are JSON. Nothing here changes a tree."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from headrace.engine.connection import Connection
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.sql.references import parse_trees

Tree = dict[str, Any]

STAR: Tree = {"class": "STAR", "type": "STAR", "columns": False}
_PLACES = ("site", "query_location", "query_location_length")


def parse(connection: Connection, sql: str) -> Tree:
    parsed = msgspec.json.decode(parse_trees(connection, [sql])[0])
    if parsed["error"]:
        raise RunWhole(WholeReason.UNSUPPORTED)
    node: Tree = parsed["statements"][0]["node"]
    return node


def render(connection: Connection, node: Tree) -> str:
    text = msgspec.json.encode({"error": False, "statements": [{"node": node}]}).decode()
    return str(connection.execute("SELECT json_deserialize_sql(?)", text)[0][0])


def render_expression(connection: Connection, expression: Tree) -> str:
    return render(connection, select([without(expression, "alias")])).removeprefix("SELECT ")


def children(tree: Any) -> Iterator[Tree]:
    for child in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(child, dict):
            yield child
        elif isinstance(child, list):
            yield from children(child)


def walk(tree: Any, subqueries: bool = True) -> Iterator[Tree]:
    """Every node of a tree or of a list of trees, parents first."""
    pending = list(children([tree]))[::-1]
    while pending:
        yield (node := pending.pop())
        pending += list(children(node if subqueries else without(node, "subquery")))[::-1]


def rewritten(tree: Any, rewrite: Callable[[Tree], Any]) -> Any:
    """A copy with each outermost node replaced for which `rewrite` gives something."""
    if isinstance(tree, list):
        return [rewritten(item, rewrite) for item in tree]
    if not isinstance(tree, dict):
        return tree
    return rewrite(tree) or {key: rewritten(value, rewrite) for key, value in tree.items()}


def replaced(tree: Tree, old: Tree, new: Tree) -> Tree:
    """A copy with another node in place of that very one."""
    changed: Tree = rewritten(tree, lambda node: new if node is old else None)
    return changed


def without(node: Tree, *keys: str) -> Tree:
    return {key: value for key, value in node.items() if key not in keys}


def placeless(tree: Any) -> Any:
    """Equal for trees that differ only in where they were written."""
    return rewritten(tree, lambda n: {k: placeless(v) for k, v in n.items() if k not in _PLACES})


def refusal(reason: WholeReason, cause: Any) -> RunWhole:
    """The verdict that points at a construct, or at the first of several."""
    return RunWhole(reason, next((node["site"] for node in walk(cause) if "site" in node), None))


def modifier(node: Tree, kind: str) -> Tree | None:
    """A query's DISTINCT, ORDER or LIMIT clause."""
    return next((each for each in node.get("modifiers", ()) if each["type"].startswith(kind)), None)


def distinct_on(node: Tree) -> list[Tree]:
    return list((modifier(node, "DISTINCT") or {}).get("distinct_on_targets", ()))


def integer(expression: Tree) -> int | None:
    literal = expression.get("literal", {})
    return int(literal["text"]) if literal.get("kind") == "INTEGER" else None


def conjuncts(condition: Tree | None) -> list[Tree]:
    if condition and condition["type"] == "CONJUNCTION_AND":
        return [each for child in condition["children"] for each in conjuncts(child)]
    return [condition] if condition else []


def conjunction(conditions: Sequence[Tree]) -> Tree:
    children = [constant("BOOLEAN", "true"), *conditions]
    if not conditions:
        return children[0]
    return {"class": "CONJUNCTION", "type": "CONJUNCTION_AND", "children": children}


def constant(kind: str, text: str) -> Tree:
    return {"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": {"kind": kind, "text": text}}


def column(*path: str) -> Tree:
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": list(path)}


def coalesce(*values: Tree) -> Tree:
    return {"class": "OPERATOR", "type": "OPERATOR_COALESCE", "children": list(values)}


def try_cast(value: Tree, kind: str) -> Tree:
    """To a type whose name has no arguments."""
    name = {"class": "TYPE", "type": "TYPE", "type_name": kind, "qualified_name": {"path": [kind]}}
    return {
        "class": "CAST",
        "type": "OPERATOR_CAST",
        "child": value,
        "try_cast": True,
        "type_expr": name,
    }


def select(items: Sequence[Tree], source: Tree | None = None) -> Tree:
    return {
        "type": "SELECT_NODE",
        "cte_map": {},
        "select_list": list(items),
        "from_table": source or {"type": "EMPTY"},
        "aggregate_handling": "STANDARD_HANDLING",
    }


def selects_all(query: Tree) -> bool:
    """Whether a query is `SELECT * FROM` something, and no more."""
    return bool(placeless(query | {"from_table": None}) == select([STAR]) | {"from_table": None})


def table(name: str) -> Tree:
    return {"type": "BASE_TABLE", "table_name": name, "qualified_name": {"path": [name]}}


def derived_table(node: Tree, alias: str) -> Tree:
    return {"type": "SUBQUERY", "alias": alias, "subquery": {"node": node}}


def inner_query(node: Tree) -> Tree:
    """The query of a derived table or of a subquery expression."""
    query: Tree = node["subquery"]["node"]
    return query


def with_inner_query(node: Tree, query: Tree) -> Tree:
    return node | {"subquery": {"node": query}}


def only_branch(operation: Tree, index: int, branch: Tree) -> Tree:
    """A set operation as a UNION ALL of one branch. The others stay, empty, for their types."""
    nothing = {"type": "LIMIT_MODIFIER", "limit": constant("INTEGER", "0")}
    branches = [each | {"modifiers": [nothing]} for each in operation["children"]]
    branches[index] = branch
    kind = "UNION_BY_NAME" if operation["setop_type"] == "UNION_BY_NAME" else "UNION"
    return operation | {"setop_type": kind, "setop_all": True, "children": branches}
