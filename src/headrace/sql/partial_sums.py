"""Taking a query apart into plain counts, sums, minima and maxima, and all that it does with them.

    SELECT shop, avg(price) FROM sales GROUP BY shop HAVING count(*) > 9

becomes `SELECT shop, sum(price), count(price), count(*) FROM sales GROUP BY 1`, which tasks can
compute over shards of the sales, and a SELECT that divides and filters the totals.
"""

from typing import Any, NamedTuple

from headrace.core.names import TableName
from headrace.engine.types import FLOATS
from headrace.sql import aggregates, trees
from headrace.sql.probes import source_probe
from headrace.sql.reads import SourceRead
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.sql.scopes import Binder, NameScope, group_terms, select_items
from headrace.sql.shard_keys import selects_over
from headrace.sql.trees import Tree, refusal

#: Stands for the rows of `TwoStages.sums`.
TOTALS = SourceRead("__totals", TableName("", ""), frozenset(), True, None)

#: What may look at the FROM clause in ways that are not followed here.
_OPAQUE = ("SUBQUERY", "STAR", "LAMBDA", "POSITIONAL_REFERENCE")
_QUOTIENT = "{sum} / nullif({count}, 0)"
#: DuckDB's own last step of `avg`, which divides with more digits than a double has.
_AVERAGE = """finalize(to_aggregate_state(
    {{'count': {count}::UBIGINT, 'value': coalesce(replace({sum}::VARCHAR, '.', '')::HUGEINT, 0)}},
    'avg', [typeof({sum})]
))"""


class TwoStages(NamedTuple):
    #: A SELECT of group terms and aggregates, and nothing else.
    sums: Tree
    #: The whole query, with `TOTALS` in their place.
    rest: Tree


def in_two_stages(query: Tree, read: SourceRead, binder: Binder) -> TwoStages:
    """Cut at the first SELECT that groups the rows of a read. Raises RunWhole."""
    if not (grouping := list(filter(aggregates.grouping, selects_over(query, read)))):
        raise RunWhole(WholeReason.NO_KEY)
    select = grouping[-1]
    sums, rest = _Stages(select, read, binder).apart()
    return TwoStages(sums, trees.replaced(query, select, rest))


class _Stages:
    def __init__(self, select: Tree, read: SourceRead, binder: Binder) -> None:
        self._select, self._binder = select, binder
        fields = source_probe(select["from_table"], read, binder).fields
        self._scope = scope = NameScope.of(select, fields, read)
        items = select_items(select, scope, binder)
        self._terms = group_terms(select, items, scope)
        if not all(items) or not all(self._terms):
            raise refusal(WholeReason.AGGREGATE, select)
        self._items = list(filter(None, items))
        #: The select list of the sums: the group terms, and then each aggregate that is needed.
        self._parts = [self._spelled(term) for term in self._terms]
        late = [select.get(clause) for clause in ("having", "qualify", "modifiers")]
        calls = filter(aggregates.is_aggregate, trees.walk([self._items, late]))
        self._calls = [scope.meaning(call) for call in calls]

    def apart(self) -> TwoStages:
        select, columns = self._select, self._binder.columns(self._select)
        items = [
            self._over_totals(item) | {"alias": column.name}
            for item, column in zip(self._items, columns, strict=True)
        ]
        rest = trees.select(items, trees.table(TOTALS.name))
        clauses = {"having": "where_clause", "qualify": "qualify", "modifiers": "modifiers"}
        rest |= {
            new: self._over_totals(select[old]) for old, new in clauses.items() if old in select
        }

        sums = trees.without(select, *clauses)
        sums["select_list"] = [part | {"alias": _name(n)} for n, part in enumerate(self._parts)]
        if self._terms and not aggregates.groups_by_all(select):
            places = range(1, len(self._terms) + 1)
            sums["group_expressions"] = [trees.constant("INTEGER", str(each)) for each in places]
        return TwoStages(sums, rest)

    def _spelled(self, term: Any) -> Tree:
        """A group term as an expression, where GROUP BY may have only a position or an alias."""
        written = [*self._items, *self._select.get("group_expressions", ())]
        return next(each for each in written if self._scope.meaning(each) == term)

    def _over_totals(self, tree: Any) -> Any:
        """A name that is left as it is can only be an alias. Any other fails to bind."""

        def total(node: Tree) -> Tree | None:
            if node.get("class") in (None, "CONSTANT"):
                return None
            if aggregates.is_aggregate(node):
                is_average = aggregates.function_name(node) in ("avg", "mean")
                return self._average(node) if is_average else trees.column(self._part(node))
            if (meaning := self._scope.meaning(node)) in self._terms:
                if not self._is_item(node) and self._scope.is_ambiguous(node):
                    raise refusal(WholeReason.AGGREGATE, node)
                return trees.column(_name(self._terms.index(meaning)))
            if node["class"] in _OPAQUE:
                raise refusal(WholeReason.AGGREGATE, node)
            return None

        return trees.rewritten(tree, total)

    def _is_item(self, node: Tree) -> bool:
        """In the select list, a column goes before an alias. Later clauses differ in that."""
        return any(node is each for each in trees.walk(self._items))

    def _average(self, call: Tree) -> Tree:
        """Computed as DuckDB would, so that the last digit agrees.

        It takes the quotient of sum and count for floats, if there are no groups, and if the query
        has one of the two anyway.
        """
        total, count = (_renamed(call, name) for name in ("sum", "count"))
        is_shared = any(self._scope.meaning(each) in self._calls for each in (total, count))
        [column] = self._binder.columns(trees.select([total], self._select["from_table"]))
        is_rewritten = "filter" not in call and (is_shared or not self._terms)
        form = _QUOTIENT if is_rewritten or column.type in FLOATS else _AVERAGE
        sql = form.format(sum=self._part(total), count=self._part(count))
        average: Tree = trees.parse(self._binder.connection, f"SELECT {sql}")["select_list"][0]
        return average

    def _part(self, call: Tree) -> str:
        """The name of the column of the sums that has an aggregate."""
        known, meaning = [*map(self._scope.meaning, self._parts)], self._scope.meaning(call)
        if meaning in known:
            return _name(known.index(meaning))
        self._parts.append(call)
        return _name(len(known))


def _name(position: int) -> str:
    return f"__part_{position}"


def _renamed(call: Tree, name: str) -> Tree:
    return call | {"function_name": name, "qualified_name": {"path": [name]}}
