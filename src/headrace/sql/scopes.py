"""What the names in a SELECT mean. DuckDB itself is asked for every list of columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from headrace.core.names import fold
from headrace.engine import types
from headrace.engine.connection import Connection
from headrace.engine.errors import QueryError
from headrace.engine.rows import no_rows
from headrace.pipeline.schema import Columns
from headrace.sql import aggregates, trees
from headrace.sql.reads import SourceRead, showing
from headrace.sql.reasons import WholeReason
from headrace.sql.trees import Tree, refusal

_EXACT_KINDS = ("BOOLEAN", "DECIMAL", "VARCHAR", "BLOB", "UUID", "DATE", "TIME", "ENUM", "JSON")


def compares_exactly(kind: str) -> bool:
    """Whether equal values of a type are the same value. 0.0 equals -0.0, and 30 days a month."""
    of = types.parse(kind)
    if of.children:
        return all(compares_exactly(child.sql) for _, child in of.children)
    is_number = of.kind.endswith(("INT", "INTEGER"))
    return is_number or of.kind in (*_EXACT_KINDS, types.NULL) or of.kind.startswith("TIMESTAMP")


@dataclass(frozen=True)
class Binder:
    """Finds the columns of a part of an expanded query, over empty inputs."""

    connection: Connection
    inputs: Mapping[SourceRead, Columns]
    #: The FROM clauses that the part may refer to, innermost first.
    outer: tuple[Tree, ...] = ()
    _bound: dict[str, Columns] = field(default_factory=dict)

    def within(self, source: Tree) -> "Binder":
        return self if source["type"] == "EMPTY" else replace(self, outer=(source, *self.outer))

    def columns(self, query: Tree) -> Columns:
        for source in self.outer:
            pair = {"left": source, "right": trees.derived_table(query, "__inner")}
            join = {"type": "JOIN", "join_type": "INNER", "ref_type": "CROSS", **pair}
            query = trees.select([trees.STAR | {"relation_name": "__inner"}], join)
        if (key := repr(query)) not in self._bound:
            names = {node.get("table_name") for node in trees.walk(query)}
            empty = {r: no_rows(columns) for r, columns in self.inputs.items() if r.name in names}
            sql = showing(trees.render(self.connection, query), empty)
            self._bound[key] = self.connection.describe(sql).columns
        return self._bound[key]

    def is_correlated(self, query: Tree) -> bool:
        try:
            replace(self, outer=()).columns(query)
        except QueryError:
            return True
        return False


@dataclass(frozen=True)
class ProbeField:
    """A column of a FROM clause or of a result, as a probe gives it (see `probes`)."""

    table: str
    name: str
    type: str
    #: Whether the probe has the true value.
    known: bool = True
    #: The value as an expression of the changed row's own columns, if it is one.
    origin: Tree | None = field(default=None, compare=False)
    #: Whether USING has merged it, so that its bare name means another field.
    merged: bool = False

    @property
    def label(self) -> str:
        return f"{len(self.table)} {self.table}.{self.name}"

    def unknown(self) -> "ProbeField":
        return replace(self, known=False, origin=None)


def coalesced(*pair: ProbeField) -> str:
    """The name of the field that stands for COALESCE of the two keys of a full join."""
    return repr(sorted(each.label for each in pair))


@dataclass(frozen=True)
class NameScope:
    """The fields and the aliases that the expressions of one SELECT or join can name."""

    fields: Sequence[ProbeField]
    read: SourceRead
    aliases: Mapping[str, Tree | None] = field(default_factory=dict)

    @classmethod
    def of(cls, select: Tree, fields: Sequence[ProbeField], read: SourceRead) -> "NameScope":
        aliases: dict[str, Tree | None] = {}
        for item in select["select_list"]:
            named = [(item["alias"], item)] if "alias" in item else []
            named += [(each["key"], each["value"]) for each in item.get("replace_list", ())]
            named += [(each["value"], item) for each in item.get("rename_list", ())]
            for name, expression in named:
                aliases[fold(name)] = None if fold(name) in aliases else expression
        return cls(fields, read, aliases)

    def candidates(self, path: Sequence[str]) -> list[ProbeField]:
        """The fields that a dotted name may be, or be a part of."""
        names = [fold(name) for name in path]
        qualified = [f for f in self.fields if [f.table, f.name] == names[:2]]
        return qualified or [f for f in self.fields if f.name == names[0] and not f.merged]

    def field(self, expression: Tree) -> ProbeField | None:
        """The field that an expression is, if it is surely nothing else."""
        path = [fold(name) for name in expression.get("column_names", ())]
        if expression.get("type") == "OPERATOR_COALESCE":
            pair = [self.field(child) for child in expression["children"]]
            path = [coalesced(*filter(None, pair))] if all(pair) else []
        found = self.candidates(path) if path else []
        is_whole = len(found) == 1 and path in ([found[0].name], [found[0].table, found[0].name])
        return found[0] if is_whole else None

    def is_known(self, node: Tree) -> bool:
        """Whether an expression has its true value in a probe's row."""
        if aggregates.is_window(node) or node.get("type") == "GROUPING_FUNCTION":
            return False
        own = trees.walk(node, subqueries=False)
        if self.read.is_in(node) or any(
            aggregates.is_aggregate(each) or aggregates.is_window(each) for each in own
        ):
            return False
        return self._names_are_known(node)

    def _names_are_known(self, node: Tree) -> bool:
        """A name in a subquery or a lambda is doubted even if it means something nearer."""
        if found := self.field(node):
            return found.known
        if node.get("class") in ("STAR", "POSITIONAL_REFERENCE"):
            return all(each.known for each in self.fields)
        path = node.get("column_names")
        if "function_name" in node:
            path = node.get("qualified_name", {}).get("path", ())[:-1]
        if path and not self._is_path_known(path):
            return False
        return all(map(self._names_are_known, trees.children(node)))

    def _is_path_known(self, path: Sequence[str]) -> bool:
        if found := self.candidates(path):
            return all(each.known for each in found)
        name = fold(path[-1] if fold(path[0]) == "alias" else path[0])
        if name in self.aliases:
            expression = self.aliases[name]
            if not expression or not self._without_alias(name).is_known(expression):
                return False
        table = "" if name.startswith("unnamed_") else name  # DuckDB's own for one with no alias.
        return all(each.known for each in self.fields if each.table == table)

    def _without_alias(self, name: str) -> "NameScope":
        return replace(self, aliases=trees.without(dict(self.aliases), name))

    def meaning(self, expression: Tree) -> Any:
        """Equal for expressions that are the same, however their columns are spelled."""

        def resolved(node: Tree) -> Any:
            if found := self.field(node):
                return {"field": found.label}
            path = node.get("column_names", ())
            is_free = len(path) == 1 and not self.candidates(path)
            if is_free and (aliased := self.aliases.get(fold(path[0]))):
                return self._without_alias(fold(path[0])).meaning(aliased)
            return None

        return trees.placeless(trees.rewritten(trees.without(expression, "alias"), resolved))

    def is_ambiguous(self, expression: Tree) -> bool:
        """Whether it has a name that is both a column and the alias of something else."""
        for node in trees.walk(expression):
            name, *rest = node.get("column_names", [""])
            if not rest and fold(name) in self.aliases and self.candidates([name]):
                aliased = self.aliases[fold(name)]
                if not aliased or self.meaning(aliased) != self.meaning(node):
                    return True
        return False

    def origin(self, expression: Tree) -> Tree | None:
        """An expression in terms of the changed row's own columns, if it needs no others."""
        failed = []

        def resolved(node: Tree) -> Tree | None:
            found = self.field(node)
            if found and found.origin:
                return found.origin
            is_opaque = node.get("class") in ("COLUMN_REF", "LAMBDA", "SUBQUERY", "STAR")
            if is_opaque or "index" in node or "schema" in node:
                failed.append(node)
            return None

        origin: Tree = trees.rewritten(trees.without(expression, "alias"), resolved)
        return None if failed or aggregates.unnests(expression) else origin


def select_items(select: Tree, scope: NameScope, binder: Binder) -> list[Tree | None]:
    """An expression for each column of a SELECT. None where it cannot be told."""
    items: list[Tree | None] = []
    for item in select["select_list"]:
        has_star = any(node.get("class") == "STAR" for node in trees.walk(item, subqueries=False))
        if not has_star:
            items.append(item)
            continue
        columns = binder.columns(trees.select([item], select["from_table"]))
        is_bare = item["class"] == "STAR" and "alias" not in item
        items += [_starred(item, fold(each.name), scope) if is_bare else None for each in columns]
    if len(items) != len(binder.columns(select)):  # UNNEST has spread a struct.
        raise refusal(WholeReason.UNNEST, aggregates.unnests(select["select_list"]))
    return items


def _starred(star: Tree, name: str, scope: NameScope) -> Tree | None:
    for each in star.get("replace_list", ()):
        if fold(each["key"]) == name:
            replacement: Tree = each["value"]
            return replacement
    # DuckDB numbers a repeated name, and `k_1` may then not be the column of that name.
    stem, _, number = name.rpartition("_")
    is_numbered = number.isdigit() and len(scope.candidates([stem])) > 1
    if is_numbered or name in {fold(each["value"]) for each in star.get("rename_list", ())}:
        return None
    reference = trees.column(*filter(None, [star.get("relation_name"), name]))
    return reference if scope.field(reference) else None


def term_meaning(term: Tree, items: Sequence[Tree | None], scope: NameScope) -> Any:
    """The meaning of a term of GROUP BY or DISTINCT ON, which may be a column's position."""
    if position := trees.integer(term):
        item = items[position - 1]
        return item and scope.meaning(item)
    return None if term["class"] == "POSITIONAL_REFERENCE" else scope.meaning(term)


def group_terms(select: Tree, items: Sequence[Tree | None], scope: NameScope) -> list[Any]:
    """The meaning of each expression that a SELECT groups by. None where it cannot be told."""
    terms = select.get("group_expressions", [])
    if len(select.get("group_sets", ())) > 1:
        raise refusal(WholeReason.AGGREGATE, terms)
    if not aggregates.groups_by_all(select):
        return [term_meaning(term, items, scope) for term in terms]
    meanings = [item and scope.meaning(item) for item in items]
    # An aggregate in a subquery may be the outer query's, or not.
    aggregated = (any(map(aggregates.is_aggregate, trees.walk(each))) for each in meanings)
    return [each for each, is_out in zip(meanings, aggregated, strict=True) if not is_out]
