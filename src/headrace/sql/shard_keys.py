"""Finding a key by which several of a query's inputs can be shared out together.

The key belongs to one FROM clause on the way from the query's result down to its largest read.
`probes` shows which rows of each read bear on the clause's rows with a given key, and `rowwise`
that all above the clause takes those rows one by one. So the key need not reach the result.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from headrace.core.names import quote
from headrace.engine import types
from headrace.engine.errors import QueryError
from headrace.sql import aggregates, rowwise, trees
from headrace.sql.probes import probe, source_probe
from headrace.sql.reads import SourceRead
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.sql.scopes import Binder, NameScope, ProbeField, compares_exactly
from headrace.sql.semi_joins import with_semi_joins
from headrace.sql.trees import Tree


@dataclass(frozen=True)
class ShardKey:
    #: The key's columns as SQL, in the terms of the FROM clause that has them.
    columns: tuple[str, ...]
    #: For each read that can be shared out, the same values as expressions of its own columns.
    origins: Mapping[SourceRead, tuple[str, ...]]
    #: Gives the query for the keys that meet a condition on `columns`.
    where: Callable[[str], str]


def shard_key(
    query: Tree, binder: Binder, sizes: Mapping[SourceRead, int], in_sums: bool = False
) -> ShardKey:
    """The key that shares out the largest read, and most bytes of the others. Raises RunWhole.

    With `in_sums`, the query is one that `Splitter.combiners` accepts, and gives partial sums.
    """
    root = query if in_sums else trees.select([trees.STAR], trees.derived_table(query, "result"))
    try:
        return _best_key(root, binder, sizes, in_sums)
    except RunWhole:
        if not in_sums and (widened := _with_unselected_keys(query, binder)):
            with suppress(RunWhole):
                return _best_key(widened, binder, sizes, in_sums)
        raise


def _with_unselected_keys(query: Tree, binder: Binder) -> Tree | None:
    """The query's rows, from a SELECT that also gives what it groups, partitions or joins by."""
    is_distinct = trees.modifier(query, "DISTINCT") and not trees.distinct_on(query)
    if query["type"] != "SELECT_NODE" or is_distinct or aggregates.groups_by_all(query):
        return None
    terms = [*query.get("group_expressions", ()), *trees.distinct_on(query)]
    terms += [term for window in aggregates.windows(query) for term in window.get("partitions", ())]
    if query["from_table"].get("join_type") == "FULL" and not aggregates.grouping(query):
        tests = trees.conjuncts(query["from_table"].get("condition"))
        terms += [
            trees.coalesce(t["left"], t["right"]) for t in tests if t["type"] == "COMPARE_EQUAL"
        ]
    if not (keys := [term | {"alias": f"__key_{n}"} for n, term in enumerate(terms)]):
        return None
    names = ", ".join(key["alias"] for key in keys)
    items = trees.parse(binder.connection, f"SELECT * EXCLUDE ({names})")["select_list"]
    inner = query | {"select_list": [*query["select_list"], *keys]}
    return trees.select(items, trees.derived_table(inner, "result"))


def _best_key(
    root: Tree, binder: Binder, sizes: Mapping[SourceRead, int], in_sums: bool
) -> ShardKey:
    largest = max(sizes, key=sizes.__getitem__)
    keys, causes = [], []
    for select in selects_over(root, largest):
        if not _goes_row_by_row(root, select, largest, in_sums):
            break
        try:
            with suppress(QueryError):  # Its WHERE names an alias, or a table beside it.
                keys.append(_key_of(root, select, binder, sizes))
        except RunWhole as cause:
            causes.append(cause)
    if not keys:
        raise causes[0] if causes else RunWhole(WholeReason.NO_KEY)
    # Of equal ones the innermost, as only some of its columns may reach the others.
    return max(reversed(keys), key=lambda key: sum(sizes[read] for read in key.origins))


def selects_over(select: Tree, read: SourceRead) -> Iterator[Tree]:
    """The SELECTs whose FROM clauses hold a read, from the outside in."""
    while select["type"] == "SELECT_NODE" and not select["cte_map"].get("map"):
        yield select
        source = select["from_table"]
        while source["type"] == "JOIN":
            source = source["left" if read.is_in(source["left"]) else "right"]
        if source["type"] != "SUBQUERY" or not read.is_in(source):
            return
        select = trees.inner_query(source)


def _goes_row_by_row(root: Tree, select: Tree, read: SourceRead, in_sums: bool) -> bool:
    """Whether each row of a SELECT's FROM clause gives its own rows of the result, or sums."""
    rows = replace(read, name="__rows")
    tree = trees.replaced(root, select, select | {"from_table": trees.table(rows.name)})
    try:
        (rowwise.with_contributing_source if in_sums else rowwise.contribution)(tree, rows)
    except RunWhole:
        return False
    return True


def _key_of(root: Tree, select: Tree, binder: Binder, sizes: Mapping[SourceRead, int]) -> ShardKey:
    connection, largest = binder.connection, max(sizes, key=sizes.__getitem__)
    fields = _key_fields(select["from_table"], largest, binder)
    columns = [_reference(each) for each in fields]
    rows = trees.select(columns or [trees.STAR], select["from_table"])
    rows |= {"where_clause": trees.conjunction(trees.conjuncts(select.get("where_clause")))}
    if not largest.is_in(rows):
        raise trees.refusal(WholeReason.SUBQUERY, rowwise.subquery_with(select, largest))
    if not binder.is_correlated(joined := with_semi_joins(rows)):  # It binds on its own.
        rows = joined

    own = probe(rows, largest, binder)
    origins = {largest: [each.origin for each in own.fields[: len(fields)]]}
    for read in (each for each in sizes if each != largest and each.is_in(rows)):
        with suppress(RunWhole):
            origins[read] = [each.origin for each in probe(rows, read, binder).fields]
    covered = {
        position: [read for read in origins if origins[read][position]]
        for position, origin in enumerate(origins[largest])
        if any("column_names" in node for node in trees.walk(origin or []))  # Not a constant.
    }
    if not covered:
        raise own.cause or RunWhole(WholeReason.NO_KEY)
    reads = max(covered.values(), key=lambda reads: sum(map(sizes.__getitem__, reads)))
    # All columns that serve these reads, so that one with few values does not make few shards.
    positions = [position for position in covered if covered[position] == reads]

    def origin(read: SourceRead, position: int) -> str:
        """A row on which it fails is one that the query leaves out, or fails on itself."""
        tree = origins[read][position] or {}
        sql = trees.render_expression(connection, tree)
        if tree["class"] == "COLUMN_REF":
            return quote(tree["column_names"][-1])
        return f"try(({sql})::{fields[position].type})"

    def where(condition: str) -> str:
        [test] = trees.parse(connection, f"SELECT {condition}")["select_list"]
        tests = trees.conjunction([*trees.conjuncts(select.get("where_clause")), test])
        narrowed = select | {"where_clause": tests}
        return trees.render(connection, trees.replaced(root, select, narrowed))

    return ShardKey(
        tuple(trees.render_expression(connection, columns[each]) for each in positions),
        {read: tuple(origin(read, each) for each in positions) for read in reads},
        where,
    )


def _key_fields(source: Tree, read: SourceRead, binder: Binder) -> list[ProbeField]:
    """The fields of a FROM clause that can be named, and whose equal values hash alike."""
    absent = replace(read, name="__absent")
    scope = NameScope(source_probe(source, absent, binder).fields, absent)
    return [
        each
        for each in scope.fields
        if compares_exactly(each.type) and not types.parse(each.type).children
        if scope.field(_reference(each)) is each
    ]


def _reference(field: ProbeField) -> Tree:
    return trees.column(*filter(None, (field.table, field.name)))
