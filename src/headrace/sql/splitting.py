"""The ways in which a query's work can be split: by rows, into partial sums, or by keys.

Each method proves its way for the reads that it is given, or raises RunWhole. The SQL that it
returns names the reads, and `reads.showing` gives them their rows.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, partial

from headrace.core.names import fold
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.pipeline.schema import Columns
from headrace.sql import aggregates, rowwise, trees
from headrace.sql.expansion import Expansion
from headrace.sql.partial_sums import TOTALS, in_two_stages
from headrace.sql.probes import Probe, probe, source_probe
from headrace.sql.reads import SourceRead
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.sql.scopes import Binder, NameScope, compares_exactly, group_terms
from headrace.sql.shard_keys import ShardKey, shard_key
from headrace.sql.trees import Tree, refusal


class Combiner(StrEnum):
    """How two results of an aggregate are joined. Over no values, only a count is not NULL."""

    COUNT = "count"
    SUM = "sum"
    MIN = "min"
    MAX = "max"

    @property
    def function(self) -> str:
        """The aggregate that joins them."""
        return "sum" if self is Combiner.COUNT else self.value


_COMBINERS = {
    **dict.fromkeys(("count", "count_star"), Combiner.COUNT),
    **dict.fromkeys(("sum", "count_if", "countif"), Combiner.SUM),
    **dict.fromkeys(("min", "bool_and"), Combiner.MIN),
    **dict.fromkeys(("max", "bool_or"), Combiner.MAX),
}
_DIRECTIONS = {"ASCENDING": " ASC", "DESCENDING": " DESC"}


@dataclass(frozen=True)
class ByRows:
    """The result is a sum over the rows of each read."""

    #: For each read, the query for the rows that come of the rows which it is shown.
    parts: Mapping[SourceRead, str]


@dataclass(frozen=True)
class BySums:
    """As `ByRows`, but the parts are partial aggregates, to be grouped once more."""

    parts: Mapping[SourceRead, str]
    #: For each column, how its values combine. None for a column of the key.
    combiners: tuple[Combiner | None, ...]
    #: The reads on the padded side of a join. See `rowwise.contribution` for what they are shown.
    padded: frozenset[SourceRead] = frozenset()


@dataclass(frozen=True)
class ByKeys:
    """A change in a read touches only the rows with certain keys."""

    #: The positions of the key's columns in the result.
    key: tuple[int, ...]
    #: For each read, the query that is shown its changed rows and gives all keys that they touch.
    probes: Mapping[SourceRead, str]


@dataclass(frozen=True)
class FinalOrder:
    #: The terms of ORDER BY, with each column named by its position.
    order: str
    limit: int | None
    #: What to raise if the ending cannot be kept.
    cause: RunWhole

    def of(self, sql: str) -> str:
        return f"FROM ({sql}) ORDER BY {self.order}" + (
            f" LIMIT {self.limit}" if self.limit else ""
        )


class Splitter:
    def __init__(
        self, connection: Connection, expansion: Expansion, inputs: Mapping[SourceRead, Columns]
    ) -> None:
        self._connection, self._binder = connection, Binder(connection, inputs)
        self._expansion = expansion
        self._probes: dict[SourceRead, Probe] = {}
        for read, columns in inputs.items():
            if read.virtual_columns - {fold(column.name) for column in columns}:
                raise RunWhole(WholeReason.ROW_ORDER, read.site)
        if correlated := list(filter(self._binder.is_correlated, expansion.nested_ctes)):
            raise refusal(WholeReason.SUBQUERY, correlated)
        self._query = query = _unwrapped(expansion.tree)
        kinds = ("DISTINCT", "ORDER") if trees.distinct_on(query) else ("DISTINCT",)
        kept = [clause for kind in kinds if (clause := trees.modifier(query, kind))]
        self._tree: Tree = (
            query | {"modifiers": kept} if kept else trees.without(query, "modifiers")
        )

    @cached_property
    def sql(self) -> str:
        """The whole query, less its `ending`."""
        return self._sql(self._tree)

    @cached_property
    def columns(self) -> Columns:
        return self._binder.columns(self._tree)

    def ending(self) -> FinalOrder | None:
        """The final ORDER BY and LIMIT, which the other methods leave out."""
        if not (order := trees.modifier(self._query, "ORDER")):
            return None
        terms = ", ".join(map(self._order_term, order["orders"]))
        if not (limit := trees.modifier(self._query, "LIMIT")):
            return FinalOrder(terms, None, refusal(WholeReason.ORDER_BY, order))
        count, cause = trees.integer(limit.get("limit", {})), refusal(WholeReason.LIMIT, limit)
        if not count or "offset" in limit or limit.get("limit_type") != "ROW_COUNT":
            raise cause
        return FinalOrder(terms, count, cause)

    def by_rows(self, reads: Sequence[SourceRead]) -> ByRows:
        return ByRows({read: self._sql(rowwise.contribution(self._tree, read)) for read in reads})

    def by_sums(self, reads: Sequence[SourceRead], pads: bool = False) -> BySums:
        self._check_ends_in_aggregates()
        parts = {read: rowwise.with_contributing_source(self._tree, read, pads) for read in reads}
        combiners = self.combiners(reads[0])
        padded = frozenset(read for read, part in parts.items() if read.changes.is_in(part))
        return BySums({read: self._sql(part) for read, part in parts.items()}, combiners, padded)

    def partial_sums(self, read: SourceRead) -> str:
        """The query over the rows that come of one read's, if `combiners` accepts it."""
        return self._sql(rowwise.with_contributing_source(self._tree, read))

    def _check_ends_in_aggregates(self) -> None:
        tree = self._tree
        if (
            tree["type"] != "SELECT_NODE"
            or not aggregates.grouping(tree)
            or not {"having", "qualify", "modifiers"}.isdisjoint(tree)
            or len(tree["select_list"]) != len(self.columns)
            or aggregates.unnests(tree["select_list"])
        ):
            raise refusal(WholeReason.AGGREGATE, tree)

    def combiners(self, read: SourceRead, floats: bool = False) -> tuple[Combiner | None, ...]:
        """`BySums.combiners`, for results over different rows of the final FROM clause.

        With `floats`, they may be of floats, whose sum depends on the order of its terms.
        """
        self._check_ends_in_aggregates()
        tree, items = self._tree, self._tree["select_list"]
        fields = source_probe(tree["from_table"], read, self._binder).fields
        scope = NameScope.of(tree, fields, read)
        terms, meanings = group_terms(tree, items, scope), [*map(scope.meaning, items)]
        if not all(term in meanings for term in terms):
            raise refusal(WholeReason.AGGREGATE, tree.get("group_expressions"))
        combiners = []
        for item, meaning, column in zip(items, meanings, self.columns, strict=True):
            combiner = _combiner(item, column.type)
            is_fit = compares_exactly(column.type) or (
                floats and combiner and column.type in types.FLOATS
            )
            if not is_fit or not (combiner or meaning in terms):
                raise refusal(WholeReason.AGGREGATE, item)
            combiners.append(combiner)
        return tuple(combiners)

    def in_two_stages(self, read: SourceRead) -> tuple["Splitter", "Splitter"]:
        """For the aggregates over a read, and for the rest of the query, which reads `TOTALS`."""
        stages, inputs = in_two_stages(self._tree, read, self._binder), self._binder.inputs
        first, second = (replace(self._expansion, tree=tree) for tree in stages)
        sums = Splitter(self._connection, first, inputs)
        return sums, Splitter(self._connection, second, {**inputs, TOTALS: sums.columns})

    def by_shard_key(self, sizes: Mapping[SourceRead, int], in_sums: bool = False) -> ShardKey:
        return shard_key(self._tree, self._binder, sizes, in_sums)

    def by_keys(self, reads: Sequence[SourceRead]) -> ByKeys:
        probes = {read: self._probe(read) for read in reads}
        key = tuple(
            position
            for position, column in enumerate(self.columns)
            if compares_exactly(column.type)
            and all(each.fields[position].known for each in probes.values())
        )
        if not key:
            causes = [each.cause for each in probes.values() if each.cause]
            raise causes[-1] if causes else RunWhole(WholeReason.NO_KEY)
        return ByKeys(key, {read: self._sql(each.tree) for read, each in probes.items()})

    def by_paths(
        self, known: Mapping[SourceRead, Columns], among: Sequence[int] | None = None
    ) -> int:
        """The position of a column whose `origin` in each read needs only its known columns."""

        def is_decided(read: SourceRead, position: int) -> bool:
            origin = self.origin(read, position) and self._probe(read).fields[position].origin
            names = {
                fold(n["column_names"][-1]) for n in trees.walk(origin or []) if "column_names" in n
            }
            return bool(names) and names <= {fold(column.name) for column in known[read]}

        for position in range(len(self.columns)) if among is None else among:
            if compares_exactly(self.columns[position].type) and all(
                is_decided(read, position) for read in known
            ):
                return position
        raise RunWhole(WholeReason.FILE_REPLACED, next(iter(known)).site)

    def check(self, reads: Sequence[SourceRead]) -> None:
        """Raise RunWhole unless some way is proved for changes in these reads."""
        if not (ending := self.ending()) or not ending.limit:
            for way in (self.by_rows, partial(self.by_sums, pads=True)):
                with suppress(RunWhole):
                    way(reads)
                    return
        self.by_keys(reads)

    def origin(self, read: SourceRead, position: int) -> str | None:
        """An expression of a read's columns that says which rows of the result each row bears on.

        The result's rows with certain values in the column at `position` stay the same if the read
        is shown only the rows for which the expression has those values. Periods and shares of
        keys can so be pushed into inputs, into several at once.
        """
        try:
            origin = self._probe(read).fields[position].origin
        except RunWhole:
            return None
        return trees.render_expression(self._connection, origin) if origin else None

    def _probe(self, read: SourceRead) -> Probe:
        if read not in self._probes:
            self._probes[read] = probe(self._tree, read, self._binder)
        return self._probes[read]

    def _sql(self, tree: Tree) -> str:
        return trees.render(self._connection, tree)

    def _order_term(self, term: Tree) -> str:
        expression = term["expression"]
        nulls = term["null_order"].replace("_", " ") if "NULLS" in term["null_order"] else ""
        return f"{self._position(expression)}{_DIRECTIONS.get(term['type'], '')} {nulls}".strip()

    def _position(self, expression: Tree) -> str:
        if position := trees.integer(expression):
            return str(position)
        if trees.placeless(expression) == trees.STAR | {"columns": True}:
            return "ALL"
        names = [[fold(column.name)] for column in self.columns]
        path = [*map(fold, expression.get("column_names", ()))]
        if path in names and [f"{path[0]}_1"] not in names:  # DuckDB numbers a repeated name.
            return str(names.index(path) + 1)
        items = [trees.without(item, "alias") for item in self._tree.get("select_list", ())]
        if len(items) == len(names) and trees.placeless(expression) in trees.placeless(items):
            return str(trees.placeless(items).index(trees.placeless(expression)) + 1)
        raise refusal(WholeReason.ORDER_BY, expression)


def _unwrapped(query: Tree) -> Tree:
    """The query that a `SELECT * FROM final` stands for."""
    source = query.get("from_table", {})
    if (
        trees.selects_all(query)
        and source["type"] == "SUBQUERY"
        and "column_name_alias" not in source
    ):
        return _unwrapped(trees.inner_query(source))
    return query


def _combiner(item: Tree, kind: str) -> Combiner | None:
    if not aggregates.is_aggregate(item) or item["distinct"] or item["export_state"]:
        return None
    is_scalar = len(item.get("arguments", ())) < 2 and not types.parse(kind).children
    return _COMBINERS.get(aggregates.function_name(item)) if is_scalar else None
