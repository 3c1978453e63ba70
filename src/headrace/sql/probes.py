"""Finding which rows of a result a change in one read can touch.

A *probe* of a query is run with the changed rows, added and removed alike, in place of the read.
It has the query's columns, of which some are *known*, and it keeps one promise:

    For each row that the change adds to the result or removes from it,
    the probe gives a row with the same values in the known columns.

It may give more rows than that. Each function here takes the promise from a part of the query to
the part around it, by dropping every condition that could lose a row and by marking as unknown
every column that could be wrong. The known columns of the whole query are its key.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from headrace.core.names import fold
from headrace.sql import aggregates, trees
from headrace.sql.conditions import coalesced_keys, equated, known_conditions, merge_using
from headrace.sql.reads import SourceRead
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.sql.rowwise import branch_of, is_union_all, side_of, subquery_with
from headrace.sql.scopes import (
    Binder,
    NameScope,
    ProbeField,
    compares_exactly,
    group_terms,
    select_items,
    term_meaning,
)
from headrace.sql.trees import Tree, refusal

_OTHER = {"left": "right", "right": "left"}


class Probe(NamedTuple):
    tree: Tree
    fields: Sequence[ProbeField]
    #: The outermost construct that made columns unknown.
    cause: RunWhole | None = None


def probe(query: Tree, read: SourceRead, binder: Binder) -> Probe:
    """Raises RunWhole if the promise cannot be kept at a fair price."""
    if read.is_in(query["cte_map"]):
        raise refusal(WholeReason.RECURSION, query["cte_map"])
    if read.is_in(query.get("modifiers")):
        raise refusal(WholeReason.SUBQUERY, query["modifiers"])
    is_select = query["type"] == "SELECT_NODE"
    tree, fields, cause = (_select if is_select else _set_operation)(query, read, binder)
    if limit := trees.modifier(query, "LIMIT"):
        fields, cause = _unknown(fields), refusal(WholeReason.LIMIT, limit)
    elif (order := trees.modifier(query, "ORDER")) and not trees.distinct_on(query):
        raise refusal(WholeReason.ORDER_BY, order)  # It may be meant to reach the table.
    return Probe(trees.without(tree, "modifiers"), fields, cause)


def _set_operation(operation: Tree, read: SourceRead, binder: Binder) -> Probe:
    """Whichever it is, only a row that changed in a branch can change in the result."""
    index = branch_of(operation, read)
    branch = probe(operation["children"][index], read, binder)
    named = {each.name: each for each in branch.fields}
    fields = []
    for position, column in enumerate(binder.columns(operation)):
        own = ProbeField("", fold(column.name), column.type)
        by_name = operation["setop_type"] == "UNION_BY_NAME"
        source = named.get(own.name, own) if by_name else branch.fields[position]
        known = source.known and (is_union_all(operation) or compares_exactly(own.type))
        origin = source.origin if known and source.type == own.type else None
        fields.append(replace(own, known=known, origin=origin))
    return Probe(trees.only_branch(operation, index, branch.tree), fields, branch.cause)


def _select(select: Tree, read: SourceRead, binder: Binder) -> Probe:
    source, fields, cause = source_probe(select["from_table"], read, binder)
    scope = NameScope.of(select, fields, read)
    conditions = known_conditions(select.get("where_clause"), scope)
    scope = replace(scope, fields=equated(fields, scope, conditions))
    if not read.is_in(source):
        conditions.append(_affected(select, scope, binder.within(source)))
        cause = refusal(WholeReason.SUBQUERY, subquery_with(select, read))
    tree = trees.without(select, "having", "qualify")
    tree |= {"from_table": source, "where_clause": trees.conjunction(conditions)}
    if aggregates.grouping(select):  # Without GROUP BY, it would give a row for no rows.
        tree["having"] = trees.parse(binder.connection, "SELECT count(*) > 0")["select_list"][0]

    items = select_items(select, scope, binder)
    partitions = _partitions(select, items, scope)
    for call in aggregates.unnests(select["select_list"]):
        if partitions or not scope.is_known(call):  # The probe's list could be empty.
            raise refusal(WholeReason.UNNEST, call)
    must_compare = bool(partitions or trees.modifier(select, "DISTINCT"))
    outputs = []
    for item, column in zip(items, binder.columns(select), strict=True):
        known = item is not None and scope.is_known(item)
        known &= not must_compare or compares_exactly(column.type)
        known &= all(item and scope.meaning(item) in terms for terms, _ in partitions)
        origin = scope.origin(item) if item and known else None
        outputs.append(ProbeField("", fold(column.name), column.type, known, origin))
    return Probe(tree, outputs, partitions[-1][1] if partitions else cause)


def _partitions(
    select: Tree, items: Sequence[Tree | None], scope: NameScope
) -> list[tuple[list[Any], RunWhole]]:
    """For each clause that lets rows affect one another, what those rows have in common."""
    found = []
    if cause := aggregates.grouping(select):
        found.append((group_terms(select, items, scope), refusal(WholeReason.AGGREGATE, cause)))
    for window in aggregates.windows(select):
        terms = [each for each in window.get("partitions", ()) if not scope.is_ambiguous(each)]
        found.append(([*map(scope.meaning, terms)], refusal(WholeReason.WINDOW, window)))
    if targets := trees.distinct_on(select):
        terms = [term_meaning(t, items, scope) for t in targets if not scope.is_ambiguous(t)]
        found.append((terms, refusal(WholeReason.DISTINCT, targets)))
    return found


def _affected(select: Tree, scope: NameScope, binder: Binder) -> Tree:
    """A condition that holds for each row whose subquery may now give another answer."""
    read, where = scope.read, select.get("where_clause")
    node = subquery_with(select, read)
    assert node
    is_per_row = read.is_in(select["select_list"]) and not aggregates.grouping(select)
    query = trees.inner_query(node)
    if not (is_per_row or read.is_in(where)) or not read.is_in(query):
        raise refusal(WholeReason.SUBQUERY, node)
    inner = probe(query, read, binder)
    condition = trees.with_inner_query(trees.without(node, "alias"), inner.tree)
    if node["subquery_type"] == "ANY" and all(each.known for each in inner.fields):
        if any(each is node for each in trees.conjuncts(where)):
            return condition
        # Elsewhere, as in NOT IN, a comparison that gives NULL counts too.
        return trees.coalesce(condition, trees.constant("BOOLEAN", "true"))
    if not binder.is_correlated(inner.tree):  # It would hold for every row.
        raise refusal(WholeReason.SUBQUERY, node)
    exists = {"subquery_type": "EXISTS", "comparison_type": "INVALID"}
    return trees.without(condition, "child") | exists


def source_probe(source: Tree, read: SourceRead, binder: Binder) -> Probe:
    """The probe of a FROM clause. One that does not hold the read is its own."""
    if source["type"] == "EMPTY":
        return Probe(source, [])
    if source["type"] == "JOIN":
        return _join(source, read, binder)
    alias = fold(source.get("alias") or source.get("function", {}).get("function_name", ""))
    columns = binder.columns(trees.select([trees.STAR], source))
    fields = [ProbeField(alias, fold(column.name), column.type) for column in columns]
    if not read.is_in(source):
        return Probe(source, fields)
    if source["type"] == "BASE_TABLE":
        origins = (trees.column(column.name) for column in binder.inputs[read])
        return Probe(source, [replace(f, origin=o) for f, o in zip(fields, origins, strict=True)])
    if source["type"] != "SUBQUERY":
        raise refusal(
            WholeReason.PIVOT if source["type"] == "PIVOT" else WholeReason.SUBQUERY, source
        )
    inner = probe(trees.inner_query(source), read, binder)
    fields = [
        replace(given, table=alias, name=own.name)
        for own, given in zip(fields, inner.fields, strict=True)
    ]
    return Probe(trees.with_inner_query(source, inner.tree), fields, inner.cause)


def _join(join: Tree, read: SourceRead, binder: Binder) -> Probe:
    left = source_probe(join["left"], read, binder)
    is_lateral = binder.is_correlated(trees.select([trees.STAR], join["right"]))
    right = source_probe(join["right"], read, binder.within(join["left"]) if is_lateral else binder)
    tree = join | {"left": left.tree, "right": right.tree}
    kind = join["join_type"]
    sides = {"left": list(left.fields), "right": list(right.fields)}
    using = merge_using(join, sides)
    is_filter = kind in ("SEMI", "ANTI")
    if not read.is_in(join):
        return Probe(join, left.fields if is_filter else [*using, *sides["left"], *sides["right"]])

    side = side_of(join, read)
    scope = NameScope([*using, *sides["left"], *sides["right"]], read)
    conditions = known_conditions(join.get("condition"), scope, kind == side.upper())
    is_relaxed = len(conditions) < len(trees.conjuncts(join.get("condition")))
    is_as_of = join["ref_type"] == "ASOF"
    if (
        (is_lateral and not all(each.known for each in left.fields))
        or (is_relaxed and (kind == "FULL" or is_as_of))
        or (is_as_of and side == "right" and using)
        or not all(each.known for each in using)
        or kind not in ("INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")
    ):
        raise left.cause or right.cause or refusal(WholeReason.JOIN, join)
    if is_relaxed:
        tree["condition"] = trees.conjunction(conditions)
    cause = left.cause or right.cause
    if is_filter:  # A left row is affected if it changed, or if it matches a right row that did.
        is_loose = is_relaxed or side == "right"
        if is_relaxed and side == "left":
            return left
        fields = _matched(left.fields, using, scope, conditions) if side == "right" else left.fields
        return Probe(tree | {"join_type": "SEMI"} if is_loose else tree, fields, cause)

    keeps_changed = kind in ("FULL", side.upper())
    changed, other = sides[side], sides[_OTHER[side]]
    if keeps_changed and is_relaxed:  # Which rows it matches is not known, so none is looked for.
        tree["condition"], other = trees.constant("BOOLEAN", "false"), _unknown(other)
    elif not keeps_changed:
        other = equated(other, scope, conditions)
    if kind in ("FULL", _OTHER[side].upper()) or (is_as_of and side == "right"):
        # A row of the other side that matches a changed row also gains or loses its padded row.
        using += coalesced_keys(scope, conditions, changed) if kind == "FULL" else []
        changed, cause = _unknown(changed), refusal(WholeReason.JOIN, join)
        tree["join_type"] = side.upper() if keeps_changed else "INNER"
        tree["ref_type"] = "REGULAR" if is_as_of else join["ref_type"]
    return Probe(tree, [*using, *changed, *other], cause)


def _matched(
    left: Sequence[ProbeField], using: Sequence[ProbeField], scope: NameScope, on: Sequence[Tree]
) -> list[ProbeField]:
    """The left fields of a semi or anti join, each with the origin of the right one it equals."""
    merged = {each.name: each.origin for each in using}
    return [
        each if each.merged else replace(each, origin=each.origin or merged.get(each.name))
        for each in equated(left, scope, on)
    ]


def _unknown(fields: Sequence[ProbeField]) -> list[ProbeField]:
    return [each.unknown() for each in fields]
