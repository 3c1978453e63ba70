"""Where each node's columns and rows come from, one step upstream. Each node is read once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial, reduce

from msgspec.structs import replace

from headrace.compiler.lineage.python_nodes import declared, python_relation
from headrace.compiler.lineage.sql_nodes import QueryTracer, opaque, trees_of
from headrace.compiler.lineage.updates import as_updated
from headrace.core.errors import HeadraceError
from headrace.core.names import TableName, fold
from headrace.engine.connection import Connection
from headrace.pipeline.code import PythonCode, Query, SeedCode, SqlCode
from headrace.pipeline.deferred import DeferredCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.sql.lineage.queries import combined
from headrace.sql.lineage.relations import (
    End,
    Output,
    Point,
    Relation,
    StopCause,
    spelled_out,
    united,
)
from headrace.sql.references import analyze

_ANY = Relation((Output(None),))


class NodeLineage:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._relations: dict[TableName, Relation] = {}
        self._inputs: dict[TableName, Relation] = {}
        self._previews: dict[TableName, list[Query]] = {}
        self._readers: dict[TableName, list[TableName]] | None = None
        self._trees: dict[str, str] = {}
        self._spellings: dict[TableName, dict[str, str]] = {}

    def readers(self, connection: Connection) -> Mapping[TableName, Sequence[TableName]]:
        if self._readers is None:
            readers = defaultdict(list)
            for table, node in self._graph.nodes.items():
                for read in self._reads(node, connection) if not node.routine else ():
                    readers[read].append(table)
            self._readers = dict(readers)
        return self._readers

    def inputs(self, node: Node, connection: Connection) -> set[TableName]:
        queries = self._queries(node, connection)
        return {*node.reads, *(table for query in queries for table in query.reads)} - {node.table}

    def spelling(self, point: Point) -> str | None:
        """A column's name as its table has it, if that is known before a build."""
        if not (spellings := self._spellings.get(point.table)):
            traced = self._relations.get(point.table, _ANY).columns
            names = [each.name for each in self._graph.schemas.get(point.table, ())]
            names = names or [each.name for each in traced if each.name]
            spellings = self._spellings[point.table] = {fold(name): name for name in names}
        return spellings.get(point.column or "")

    def _reads(self, node: Node, connection: Connection) -> set[TableName]:
        """Its inputs, those of the functions that it calls, and those that it only declares."""
        found = self.inputs(node, connection)
        for function in [self._graph.nodes.get(table) for table in found if table.is_function]:
            found |= self._reads(function, connection) if function else set()
        fields = (f for f in (node.contract.fields if node.contract else ()) if f.lineage)
        found |= {point.table for f in fields for point in declared(f, node, self._graph)}
        return found - {node.table}

    def parse_ahead(self, tables: Iterable[TableName], connection: Connection) -> None:
        """DuckDB parses many queries at once in half the time."""
        nodes = (self._graph.nodes.get(t) for t in set(tables) if t not in self._relations)
        queries = [each for node in nodes if node for each in self._queries(node, connection)]
        if queries := [each for each in queries if each.sql not in self._trees]:
            parsed = trees_of(connection, queries)
            self._trees.update(zip((each.sql for each in queries), parsed, strict=True))

    def of(self, table: TableName, connection: Connection) -> Relation:
        """An input that the compiler could not bind is traced first, for its columns' names."""
        if known := self._relations.get(table):
            return known
        graph, pending, begun = self._graph, [table], set[TableName]()
        while pending:
            node = graph.nodes.get(last := pending[-1])
            if node and last not in self._relations and last not in begun:
                begun.add(last)
                inputs = self._reads(node, connection) - begun
                pending += [t for t in inputs if t not in graph.schemas and not t.is_function]
            elif pending.pop() not in self._relations:
                self._relations[last] = self._node(node, connection) if node else self._lake(last)
        return self._relations[table]

    def _as_input(self, table: TableName) -> Relation:
        if table not in self._inputs:
            traced = dict.fromkeys(each.name for each in self._relations.get(table, _ANY).columns)
            names = [each.name for each in self._graph.schemas.get(table, ())] or traced
            columns = tuple(
                Output(None, passes=table)
                if name is None
                else Output(name, frozenset({Point(table, fold(name))}))
                for name in names
            )
            relation = Relation(columns, frozenset({Point(table)}))
            self._inputs[table] = relation.aliased((table.namespace, table.name))
        return self._inputs[table]

    @cached_property
    def _loaded(self) -> dict[TableName, End]:
        return {
            table: End(StopCause.LOADER, action.name) if action.script else End(StopCause.FEED)
            for table, action in self._graph.loaders.items()
        }

    def _lake(self, table: TableName) -> Relation:
        end = self._loaded.get(table, End(StopCause.LAKE))
        return Relation(spelled_out(None, frozenset({end})))

    def _queries(self, node: Node, connection: Connection) -> list[Query]:
        """Its SQL. Deferred code may have none yet, or one query for each way that it runs."""
        code = node.code
        if not isinstance(code, DeferredCode):
            return [code.query] if isinstance(code, SqlCode) and code.query else []
        if node.table not in self._previews:
            found, is_function = [], self._graph.nodes.__contains__
            with suppress(HeadraceError):
                found = [
                    analyze(connection, each.sql, each.namespace, is_function).query
                    for each in (code.preview() if code.preview else ())
                ]
            self._previews[node.table] = found
        return self._previews[node.table]

    def _node(self, node: Node, connection: Connection) -> Relation:
        found = self._code(node, connection)
        return self._as_published(node, as_updated(node.update, found, connection))

    def _code(self, node: Node, connection: Connection) -> Relation:
        code, graph = node.code, self._graph
        tracer = partial(QueryTracer, connection, graph, as_input=self._as_input)
        if isinstance(code, SeedCode):
            return Relation(spelled_out(None, frozenset({End(StopCause.FILE, code.path)})))
        if isinstance(code, PythonCode):
            found = python_relation(node, code)
            filters = (tracer(e.filter.compiled).traced().rows for e in code.inputs if e.filter)
            return replace(found, rows=found.rows | united(filters))
        if not (queries := self._queries(node, connection)):
            return opaque(StopCause.DEFERRED, list(node.reads))
        parsed = [(query, self._trees.pop(query.sql, None)) for query in queries]

        def traced(own: Relation) -> Relation:
            def as_input(table: TableName) -> Relation:
                return own if table == node.table else self._as_input(table)

            each = (tracer(query, as_input=as_input, tree=tree).traced() for query, tree in parsed)
            return reduce(partial(combined, "UNION_BY_NAME", False), each)

        found = traced(Relation(_ANY.columns, frozenset({Point(node.table)})))
        if any(node.table in query.reads for query in queries):
            found = _through_own_table(node.table, found, traced)
        bound = graph.bound.get(node.table, ())
        if len(bound) == len(found.columns) and not found.is_open:
            return found.aliased((), [column.name for column in bound])
        return found

    def _as_published(self, node: Node, found: Relation) -> Relation:
        """With the columns that its readers see, and the lineage that its contract declares."""
        contract, lacking = node.contract, frozenset({End(StopCause.NOT_SELECTED)})
        fields = contract.fields if contract else ()
        stated = {
            fold(field.name): points
            for field in fields
            if field.lineage and (points := frozenset(declared(field, node, self._graph)))
        }
        known = [column.name for column in self._graph.schemas.get(node.table, ())]
        if not known and contract and contract.others != "keep":
            known = [field.name for field in fields]
        names = known or [*(c.name for c in found.columns if c.name), *(f.name for f in fields)]

        def columns() -> Iterator[Output]:
            for key, name in {fold(name): name for name in names}.items():
                origins = stated.get(key) or found.find(key)
                yield Output(name, lacking if origins is None else origins)
            yield from (each for each in found.columns if each.name is None and not known)

        return Relation(tuple(columns()), found.rows)


def _through_own_table(
    table: TableName, first: Relation, traced: Callable[[Relation], Relation]
) -> Relation:
    """SQL that reads its own table, as dbt's `this`, reads what its earlier runs put there.

    So it is traced over its own result, until that adds no origin.
    """
    own = [Output(c.name) if c.name else c for c in first.columns if c.name or c.whole()]
    while True:
        rows = frozenset({Point(table)})
        found = traced(Relation(tuple(own), rows).aliased((table.namespace, table.name)))
        grown = [Output(c.name, c.origins | found.named(c.name)) if c.name else c for c in own]
        if grown == own:
            return found
        own = grown
