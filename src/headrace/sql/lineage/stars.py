"""The columns that an item of a select list gives: one, or many for `*`, COLUMNS and UNNEST."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from headrace.core.names import fold
from headrace.sql import aggregates, trees
from headrace.sql.lineage.expressions import LEAVES, LineageScope, origins_of
from headrace.sql.lineage.relations import Output, Relation, spelled_out
from headrace.sql.trees import Tree


def outputs(
    item: Tree, scope: LineageScope, source: Tree, skips_aggregates: bool = False
) -> list[Output]:
    """`source` is the FROM clause, with which DuckDB can tell the fields of a struct."""
    if item["class"] == "COLUMN_REF":
        path = item["column_names"]
        return [Output(item.get("alias", path[-1]), scope.lookup(path))]
    may_spread = (
        item["class"] == "STAR" or _is_pattern(item) or scope.surroundings.mentions("columns")
    )
    stars = _spreading_stars(item) if may_spread else []
    if not stars:
        origins = origins_of(item, scope, skips_aggregates=skips_aggregates)
        if aggregates.function_name(item) in ("unnest", "unlist"):
            names = scope.names([item], source) or [_name(item, scope)]
            return [Output(name, origins) for name in names]
        return [Output(_name(item, scope), origins)]
    star = stars[0]
    if item is not star and not star.get("columns"):  # `* LIKE 'a%'`
        return _matching(trees.without(item, "alias"), expanded(star, scope), scope)
    columns = expanded(star, scope, source)
    if "alias" in item:
        pattern = trees.STAR | {key: star[key] for key in ("columns", "expr") if key in star}
        names = _names_over(pattern | {"alias": item["alias"]}, columns, scope)
        if len(names) == len(columns):
            columns = [Output(n, c.origins) for n, c in zip(names, columns, strict=True)]
    if item is star:
        return columns

    def applied(column: Output) -> Output:
        spread = {id(each): column.origins for each in stars}
        return replace(column, origins=origins_of(item, scope, spread, skips_aggregates))

    return list(map(applied, columns))


def _spreading_stars(item: Tree) -> list[Tree]:
    """The stars that make a column of each that they match. `*COLUMNS` makes only arguments."""
    found, pending = [], [item]
    while pending:
        node = pending.pop()
        if node.get("class") == "STAR":
            found += [node] if node.get("columns") or node is item or _is_pattern(item) else []
        elif node.get("class") not in LEAVES and node.get("type") != "OPERATOR_UNPACK":
            pending += trees.children(trees.without(node, "subquery"))
    return found


def _is_pattern(item: Tree) -> bool:
    call = item["children"][0] if item["type"] == "OPERATOR_NOT" else item
    name = aggregates.function_name(call)
    return "~" in name or "like_escape" in name or name == "regexp_full_match"


def _name(item: Tree, scope: LineageScope) -> str:
    if "alias" in item:
        return str(item["alias"])
    if item["class"] == "POSITIONAL_REFERENCE" and item["index"] <= len(scope.columns):
        return scope.columns[item["index"] - 1].name or ""
    return "" if scope.outer and scope.outer.is_nameless else scope.surroundings.title(item)


def expanded(star: Tree, scope: LineageScope, source: Tree | None = None) -> list[Output]:
    """The columns of a `*` or a COLUMNS, after its EXCLUDE, REPLACE and RENAME."""
    if "expr" in star:
        inner = next((n for n in trees.walk(star["expr"]) if n.get("class") == "STAR"), None)
        if inner is star["expr"]:
            return expanded(inner, scope, source)
        return _matching(trees.without(star, "alias"), expanded(trees.STAR, scope), scope)
    table = fold(star.get("relation_name", ""))
    columns = scope.qualified([table]) if table else scope.columns
    if table and not columns:  # The fields of a struct.
        names = scope.names([star], source) if source else None
        return list(spelled_out(names, scope.lookup([table])))
    is_plain = not any(key.endswith("_list") for key in star)
    if is_plain and not any(column.is_merged for column in columns):
        return list(columns)
    return list(_edited(star, columns, scope))


def _edited(star: Tree, columns: Sequence[Output], scope: LineageScope) -> Iterator[Output]:
    excluded = {("", fold(name)) for name in star.get("exclude_list", ())}
    excluded |= {_spelling(each) for each in star.get("qualified_exclude_list", ())}
    replaced = {fold(each["key"]): each["value"] for each in star.get("replace_list", ())}
    renamed = {_spelling(each["key"]): each["value"] for each in star.get("rename_list", ())}
    # Where one side of a USING is excluded, the other shows in place of the merged column.
    split = {c.key for c in columns if c.is_merged and (*c.qualifier[-1:], c.key) in excluded}
    done = set[str | None]()
    for column in columns:
        table, key = "".join(column.qualifier[-1:]), column.key
        if key is None:
            gone = {name for each, name in (*excluded, *renamed) if each in ("", table)}
            yield replace(column, lacks=column.lacks | gone | replaced.keys())
            continue
        is_hidden = not table if key in split else column.is_merged
        if (is_hidden and "relation_name" not in star) or {("", key), (table, key)} & excluded:
            continue
        name = renamed.get((table, key)) or renamed.get(("", key)) or column.name
        if key not in replaced:
            yield Output(name, column.origins, column.qualifier)
        elif key not in done:
            yield Output(name, origins_of(replaced[key], scope))
        done.add(key)
    if Relation(tuple(columns)).is_open:
        yield from (Output(k, origins_of(v, scope)) for k, v in replaced.items() if k not in done)
        for (table, key), name in renamed.items():
            if key not in done:
                yield Output(name, scope.lookup([table, key] if table else [key]))


def _spelling(name: Tree) -> tuple[str, str]:
    return fold(name.get("table", "")), fold(name["column"])


def _matching(pattern: Tree, columns: Sequence[Output], scope: LineageScope) -> list[Output]:
    """DuckDB chooses among the names. Which of a wildcard's it would choose is not known."""

    def bare(node: Tree) -> Tree | None:
        is_edited = node.get("class") == "STAR" and "expr" not in node
        return trees.STAR if is_edited and not pattern.get("columns") else None

    chosen = [fold(name) for name in _names_over(trees.rewritten(pattern, bare), columns, scope)]
    found = [column for column in columns if column.key in chosen]
    if pattern.get("expr", {}).get("function_name") == "list_value":
        found.sort(key=lambda column: chosen.index(column.key or ""))
    return [*found, *(column for column in columns if column.name is None)]


def _names_over(item: Tree, columns: Sequence[Output], scope: LineageScope) -> list[str]:
    """The names that an item gives over a table that has these columns."""
    null = {"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": {"kind": "NULL_LITERAL"}}
    names = {column.key: column.name for column in columns if column.name}
    table = trees.derived_table(trees.select([null | {"alias": n} for n in names.values()]), "t")
    return scope.surroundings.names(trees.select([item], table)) or []
