"""Following a node or a column through the graph, upstream and downstream."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from headrace.compiler.lineage.nodes import NodeLineage
from headrace.core.errors import ProjectError, did_you_mean
from headrace.core.names import TableName, fold
from headrace.engine.connection import Connection
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import label
from headrace.pipeline.schema import Column, by_name, no_such_column
from headrace.sql.lineage.relations import End, Origins, Point, StopCause, find

Way = Literal["upstream", "downstream"]
WAYS: tuple[Way, ...] = ("upstream", "downstream")
#: "value" is a step along which values flow. "rows" is one that decides rows, or lies beyond one.
Kind = Literal["value", "rows"]


class Step(Struct, frozen=True):
    source: Point
    target: Point
    way: Way
    kind: Kind


class DeadEnd(Struct, frozen=True):
    """Where a trace cannot go on, and from where it got there."""

    at: Point
    after: Point
    end: End
    way: Way
    kind: Kind


_Next = Point | tuple[Point, End]
_UNNAMED = End(StopCause.UNNAMED)


class Tracer:
    """It keeps what it has read of each node, so a second trace is quick."""

    def __init__(self, graph: Graph, root: Path) -> None:
        self._graph, self._root, self._nodes = graph, root, NodeLineage(graph)
        self._uses: dict[TableName, dict[Point, list[_Next]]] = {}
        #: By their starts, the number of steps of the traces that ran out of time.
        self.unfinished: dict[tuple[Point, ...], int] = {}
        self._actions = defaultdict(list)
        for action in graph.actions.values():
            for table in action.reads:
                self._actions[table].append(action)

    def find(self, name: str) -> Point:
        with self._connection() as connection:
            tables = [*self._nodes.readers(connection), *self._graph.nodes]
            named = {fold(s): t for t in tables for s in (t.name, label(t))}
            named |= {fold(node.name): table for table, node in self._graph.nodes.items()}
            if fold(name) in named:
                return Point(named[fold(name)])
            for dot in (i for i in reversed(range(len(name))) if name[i] == "."):
                if table := named.get(fold(name[:dot])):
                    column = name[dot + 1 :]
                    if (known := self._known(table, connection)) and fold(column) not in known:
                        raise ProjectError(no_such_column(name[:dot], column, [*known.values()]))
                    return Point(table, fold(column))
        raise ProjectError(
            f'The project has no "{name}".{did_you_mean(name.partition(".")[0], named)}'
        )

    def may_have(self, table: TableName, key: str) -> bool:
        with self._connection() as connection:
            known = self._known(table, connection)
        return not known or key in known

    def _known(self, table: TableName, connection: Connection) -> dict[str, Column]:
        """Its columns, if all of them are known."""
        if columns := self._graph.schemas.get(table):
            return by_name(columns)
        found = self._nodes.of(table, connection)
        return {} if found.is_open else by_name([Column(c.name or "", "") for c in found.columns])

    def node_name(self, table: TableName) -> str:
        owner = self._graph.nodes.get(table) or self._graph.actions.get(table)
        return owner.name if owner else label(table)

    def column_name(self, point: Point) -> str:
        """As its table spells it. Empty for a table's rows."""
        return self._nodes.spelling(point) if point.column else ""

    def title(self, point: Point) -> str:
        return ".".join(filter(None, (self.node_name(point.table), self.column_name(point))))

    def node_steps(self, start: TableName, way: Way) -> Iterator[Step]:
        neighbours = defaultdict(list)
        with self._connection() as connection:
            for reader, node in self._graph.nodes.items():
                for table in self._nodes.inputs(node, connection):
                    near, far = (reader, table) if way == "upstream" else (table, reader)
                    neighbours[near].append(far)
        seen, pending = {start}, [start]
        while pending:
            for other in neighbours[table := pending.pop()]:
                yield _step(Point(table), Point(other), way, "value")
                pending += {other} - seen
                seen.add(other)

    def steps(
        self, start: Point, ways: Sequence[Way], rows: bool = True
    ) -> Iterator[Step | DeadEnd]:
        """All that a column's values flow through, nearest first, and then what decides rows."""
        with self._connection() as connection:
            turns: dict[Way, list[Point]] = {way: [] for way in ways}
            for way in ways:
                yield from self._walk([start], way, "value", turns[way], connection)
            for way in ways if rows else ():
                own = [Point(start.table)] if way == "upstream" else []
                yield from self._walk([*own, *turns[way]], way, "rows", [], connection)

    def all_steps(self) -> Iterator[Step | DeadEnd]:
        """Each single step of the project. Its kind is its own, as no trace has led to it."""
        with self._connection() as connection:
            tables = dict.fromkeys([*self._graph.nodes, *self._nodes.readers(connection)])
            pending = [Point(table) for table in tables if not table.is_function]
            for table in [point.table for point in pending]:
                columns = (
                    self._graph.schemas.get(table) or self._nodes.of(table, connection).columns
                )
                pending += [Point(table, fold(each.name)) for each in columns if each.name]
            seen = set(pending)
            while pending:
                point = pending.pop()
                for way in WAYS:
                    for each in self._one_step(point, way, "value", connection):
                        yield each
                        found = {each.source, each.target} if isinstance(each, Step) else set()
                        pending += found - seen
                        seen |= found

    def _walk(
        self, starts: list[Point], way: Way, kind: Kind, turns: list[Point], connection: Connection
    ) -> Iterator[Step | DeadEnd]:
        """Values do not flow through a table's rows, so their walk leaves those in `turns`."""
        seen, pending = set(starts), deque(dict.fromkeys(starts))
        while pending:
            for each in self._one_step(pending.popleft(), way, kind, connection):
                yield each
                if isinstance(each, Step):
                    other = each.source if way == "upstream" else each.target
                    if other not in seen:
                        seen.add(other)
                        (pending if each.kind == kind else turns).append(other)

    def _one_step(
        self, point: Point, way: Way, kind: Kind, connection: Connection
    ) -> Iterator[Step | DeadEnd]:
        for other in (self._before if way == "upstream" else self._after)(point, connection):
            at = other if isinstance(other, Point) else other[0]
            own: Kind = "rows" if None in (point.column, at.column) else kind
            if not isinstance(other, Point):
                yield DeadEnd(at, point, other[1], way, own)
            elif other.table != point.table:
                yield _step(point, other, way, own)

    def _before(self, point: Point, connection: Connection) -> Iterator[_Next]:
        found = self._nodes.of(point.table, connection)
        origins = found.rows if point.column is None else find(found.columns, point.column)
        for origin in {End(StopCause.NOT_SELECTED)} if origins is None else origins:
            yield origin if isinstance(origin, Point) else (point, origin)

    def _after(self, point: Point, connection: Connection) -> Iterator[_Next]:
        for action in self._actions.get(point.table, ()) if point.column else ():
            yield Point(action.key, ""), End(StopCause.ACTION, action.kind)
        for reader in self._nodes.readers(connection).get(point.table, ()):
            uses = self._uses_in(reader, connection)
            yield from uses.get(point, ())
            if point.column is None:
                continue
            yield from uses.get(Point(point.table, ""), ())
            if self._is_handed_on(point, reader, connection):
                yield Point(reader, point.column)

    def _is_handed_on(self, point: Point, reader: TableName, connection: Connection) -> bool:
        """Whether a `*` gives the reader a column that its input is not known to have."""
        theirs = self._nodes.of(reader, connection).columns
        if not any(c.passes == point.table and point.column not in c.lacks for c in theirs):
            return False
        ours = self._nodes.of(point.table, connection).columns
        return not any(each.key == point.column for each in (*ours, *theirs))

    def _uses_in(self, reader: TableName, connection: Connection) -> dict[Point, list[_Next]]:
        """What each origin goes into. The column "" stands for any of a table's."""
        if reader not in self._uses:
            found, uses = self._nodes.of(reader, connection), defaultdict[Point, list[_Next]](list)
            targets: list[tuple[str | None, Origins]] = [(None, found.rows)]
            for key, origins in (*targets, *((c.key or "", c.origins) for c in found.columns)):
                target = Point(reader, key)
                for origin in origins:
                    if isinstance(origin, Point):
                        uses[origin].append(target if key != "" else (target, _UNNAMED))
                    elif hidden := origin.hides:
                        uses[Point(hidden.table, hidden.column or "")].append((target, origin))
            self._uses[reader] = uses
        return self._uses[reader]

    def _connection(self) -> Connection:
        return Connection(self._root).recycled()


def _step(point: Point, other: Point, way: Way, kind: Kind) -> Step:
    return Step(other, point, way, kind) if way == "upstream" else Step(point, other, way, kind)
