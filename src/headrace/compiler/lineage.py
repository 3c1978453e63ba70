"""Lineage: which nodes, or which columns, one comes from and goes into."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Literal

from msgspec import Struct

from headrace.core.errors import ProjectError, did_you_mean
from headrace.core.names import TableName, fold, quote
from headrace.pipeline.code import PythonCode, SqlCode
from headrace.pipeline.deferred import DeferredCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node, label
from headrace.pipeline.schema import Field, by_name, no_such_column

Direction = Literal["upstream", "downstream", "both"]

#: A table, and a folded column name or None for all of it.
_Point = tuple[TableName, str | None]


class Link(Struct, frozen=True, order=True):
    source: str
    target: str


class Trace(Struct, frozen=True):
    """The lineage of one node or column. Each name is a node's, or `node.column`."""

    name: str
    upstream: tuple[Link, ...]
    downstream: tuple[Link, ...]
    #: The nodes on the way whose columns cannot be followed, each with the reason.
    unknown: dict[str, str]


def trace(graph: Graph, name: str, direction: Direction) -> Trace:
    tracer = Tracer(graph)
    start = tracer.find(name)
    upstream = tracer.links(start, forward=False) if direction != "downstream" else ()
    downstream = tracer.links(start, forward=True) if direction != "upstream" else ()
    return Trace(tracer.title(start), upstream, downstream, tracer.unknown)


class Tracer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._readers: dict[TableName, list[Node]] = defaultdict(list)
        for node in graph.nodes.values():
            for table in node.reads:
                self._readers[table].append(node)
        self._origins = cache(self._column_origins)
        self.unknown: dict[str, str] = {}

    def find(self, name: str) -> _Point:
        tables = [*self._readers, *self._graph.nodes]
        named = {fold(s): t for t in tables for s in (t.name, label(t))}
        named |= {fold(node.name): table for table, node in self._graph.nodes.items()}
        if fold(name) in named:
            return named[fold(name)], None
        for dot in (i for i in reversed(range(len(name))) if name[i] == "."):
            if table := named.get(fold(name[:dot])):
                columns, column = self._graph.schemas.get(table), name[dot + 1 :]
                if columns and fold(column) not in by_name(columns):
                    raise ProjectError(no_such_column(name[:dot], column, columns))
                return table, fold(column)
        raise ProjectError(
            f'The project has no "{name}".{did_you_mean(name.partition(".")[0], named)}'
        )

    def title(self, point: _Point) -> str:
        table, key = point
        name = node.name if (node := self._graph.nodes.get(table)) else label(table)
        column = by_name(self._graph.schemas.get(table, ())).get(key or "")
        return f"{name}.{column.name if column else key}" if key else name

    def links(self, start: _Point, forward: bool) -> tuple[Link, ...]:
        return tuple(sorted({Link(*map(self.title, pair)) for pair in self.steps(start, forward)}))

    def steps(self, start: _Point, forward: bool) -> Iterator[tuple[_Point, _Point]]:
        """Each source and its target, the nearest first. A model's SQL is read once, on the way."""
        seen, pending = {start}, deque([start])
        while pending:
            point = pending.popleft()
            for other in self._after(point) if forward else self._before(point):
                yield (point, other) if forward else (other, point)
                pending += {other} - seen
                seen.add(other)

    def _before(self, point: _Point) -> list[_Point]:
        table, key = point
        if not (node := self._graph.nodes.get(table)):
            return []
        return (
            sorted(self._origins(table).get(key, ()), key=str)
            if key
            else [(t, None) for t in node.reads]
        )

    def _after(self, point: _Point) -> Iterator[_Point]:
        for reader in self._readers.get(point[0], ()):
            if not point[1]:
                yield reader.table, None
                continue
            yield from (
                (reader.table, key)
                for key, found in self._origins(reader.table).items()
                if point in found
            )

    def _column_origins(self, table: TableName) -> Mapping[str, set[_Point]]:
        node = self._graph.nodes[table]
        fields = node.contract.fields if node.contract else ()
        declared = {fold(f.name): set(self._declared(f, node)) for f in fields if f.lineage}
        if isinstance(node.code, PythonCode) and not declared and node.reads:
            self.unknown[node.name] = "it is Python, and declares no lineage"
        if isinstance(node.code, DeferredCode):
            self.unknown[node.name] = "its SQL is rendered within the run"
            return declared
        if not isinstance(node.code, SqlCode) or node.routine or not node.reads:
            return declared
        return _from_sql(node, node.code, self._graph, self.unknown) | declared

    def _declared(self, field: Field, node: Node) -> Iterator[_Point]:
        """Where a declared `lineage` points: a schema class means the input that uses it."""
        assert field.lineage
        origin, key = field.lineage, fold(field.lineage.column)
        if not origin.field:
            tables = (
                t
                for t in (*node.reads, *self._graph.schemas)
                if fold(origin.origin) in (t.key, fold(t.name))
            )
            yield from ((table, key) for table in list(tables)[:1])
            return
        inputs = node.code.inputs if isinstance(node.code, PythonCode) else ()
        contracts = [(each.table, each.projection) for each in inputs]
        contracts += [
            (t, self._graph.nodes[t].contract) for t in node.reads if t in self._graph.nodes
        ]
        exact = [t for t, c in contracts if c and origin.field.place in (f.place for f in c.fields)]
        having = [t for t in node.reads if key in by_name(self._graph.schemas.get(t, ()))]
        yield from ((table, key) for table in exact or having)


def _from_sql(
    node: Node, code: SqlCode, graph: Graph, unknown: dict[str, str]
) -> dict[str, set[_Point]]:
    from headrace.sql.column_lineage import Tables, column_origins

    query = code.compiled
    schema: Tables = defaultdict(dict)
    for table in (table for table in node.reads if not table.is_function):
        if columns := graph.schemas.get(table):
            typed = {quote(column.name): "UNKNOWN" for column in columns}
            schema[quote(table.namespace)][quote(table.name)] = typed
    if (origins := column_origins(query.sql, query.namespace, dict(schema))) is None:
        unknown[node.name] = "its SQL is beyond what column lineage can read"
        return {}
    named = {fold(name) for name in origins}
    if any(
        t.is_function and (n := graph.nodes.get(t)) and n.routine and n.routine.is_table
        for t in node.reads
    ):
        unknown[node.name] = "some come through a table function"
    elif by_name(graph.bound.get(node.table, ())).keys() - named:
        unknown[node.name] = "some have no name of their own in its SQL"
    elif "*" in origins:
        unknown[node.name] = "the columns of its input are not known before it runs"
    return {
        fold(name): {
            (table, fold(column))
            for namespace, table_name, column in found
            if (table := TableName(namespace, table_name)) in node.reads
        }
        for name, found in origins.items()
    }
