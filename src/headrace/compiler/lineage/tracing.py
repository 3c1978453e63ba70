"""Following a node or a column through the graph, upstream and downstream."""

from collections import defaultdict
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
from headrace.sql.lineage.relations import End, Origins, Output, Point, Relation, StopCause

Way = Literal["upstream", "downstream"]
WAYS: tuple[Way, ...] = ("upstream", "downstream")
#: "value" is a step along which values flow. "rows" is one that decides rows, or lies beyond one.
Kind = Literal["value", "rows"]
_KINDS: tuple[Kind, ...] = ("value", "rows")


class Position(Struct, frozen=True, cache_hash=True):
    """Where a trace is, which way it is going, and whether it is still following values."""

    point: Point
    way: Way
    kind: Kind


class Step(Struct, frozen=True):
    start: Position
    reached: Position

    @property
    def kind(self) -> Kind:
        return self.reached.kind

    @property
    def ends(self) -> tuple[Point, Point]:
        """Its source and its target."""
        near, far = self.start.point, self.reached.point
        return (far, near) if self.start.way == "upstream" else (near, far)


class DeadEnd(Struct, frozen=True):
    """Where a trace cannot go on, and from where it got there."""

    start: Position
    at: Point
    end: End
    kind: Kind


def starts(column: Point, ways: Sequence[Way]) -> list[Position]:
    """Where a column's trace begins. What decides its own table's rows matters to it too."""
    rows = [Position(Point(column.table), way, "rows") for way in ways if way == "upstream"]
    return [*(Position(column, way, "value") for way in ways), *rows]


_Next = Point | tuple[Point, End]
_UNNAMED = End(StopCause.UNNAMED)
_ANY_COLUMN = ""


class _Uses:
    """What a table goes into."""

    def __init__(self) -> None:
        #: None stands for its rows.
        self.by_column: dict[str | None, list[_Next]] = defaultdict(list)
        #: The readers whose `*` also takes any columns that it is not known to have.
        self.wildcards: list[tuple[TableName, Output]] = []
        #: Whether all of its readers have been read.
        self.is_complete = False


class Tracer:
    """It keeps what it has read of each node, so a second trace is quick."""

    def __init__(self, graph: Graph, root: Path) -> None:
        self._graph, self._root, self._nodes = graph, root, NodeLineage(graph)
        self._uses = defaultdict[TableName, _Uses](_Uses)
        self._noted: set[TableName] = set()
        self._asked: dict[str, str] = {}
        #: By their starts, the number of steps of the traces that ran out of time.
        self.unfinished: dict[tuple[Point, ...], int] = {}
        for action in graph.actions.values():
            for table in action.reads:
                use = Point(action.key, ""), End(StopCause.ACTION, action.kind)
                self._uses[table].by_column[_ANY_COLUMN].append(use)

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
                    return self.point(table, column)
        raise ProjectError(
            f'The project has no "{name}".{did_you_mean(name.partition(".")[0], named)}'
        )

    def point(self, table: TableName, column: str) -> Point:
        self._asked[fold(column)] = column
        return Point(table, fold(column))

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
        """As its table spells it, or else as it was asked for. Empty for a table's rows."""
        if not point.column:
            return ""
        return self._nodes.spelling(point) or self._asked.get(point.column, point.column)

    def title(self, point: Point) -> str:
        return ".".join(filter(None, (self.node_name(point.table), self.column_name(point))))

    def columns(self) -> list[Point]:
        """Each column of the project that has a known name."""
        with self._connection() as connection:
            tables = dict.fromkeys([*self._graph.nodes, *self._nodes.readers(connection)])
            self._nodes.parse_ahead(tables, connection)
            return [
                Point(table, fold(each.name))
                for table in tables
                if not table.is_function
                for each in self._graph.schemas.get(table)
                or self._nodes.of(table, connection).columns
                if each.name
            ]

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
                yield Step(*(Position(Point(each), way, "value") for each in (table, other)))
                pending += {other} - seen
                seen.add(other)

    def walk(self, begun: Sequence[Position], rows: bool = True) -> Iterator[Step | DeadEnd]:
        """All that values flow through, nearest first, and then what decides rows."""
        pending = {kind: [each for each in begun if each.kind == kind] for kind in _KINDS}
        seen = set(begun)
        with self._connection() as connection:
            for kind in _KINDS if rows else _KINDS[:1]:
                while nearest := pending[kind]:
                    pending[kind] = []
                    self._nodes.parse_ahead(self._needed(nearest, connection), connection)
                    for each in (s for at in nearest for s in self._steps_from(at, connection)):
                        yield each
                        if isinstance(each, Step) and each.reached not in seen:
                            seen.add(each.reached)
                            pending[each.kind].append(each.reached)

    def _needed(self, positions: list[Position], connection: Connection) -> Iterator[TableName]:
        """The nodes whose code tells the steps from these positions."""
        for table, way in {(each.point.table, each.way) for each in positions}:
            is_own = way == "upstream"
            yield from [table] if is_own else self._nodes.readers(connection).get(table, ())

    def _steps_from(self, start: Position, connection: Connection) -> Iterator[Step | DeadEnd]:
        point, way = start.point, start.way
        for other in (self._before if way == "upstream" else self._after)(point, connection):
            at = other if isinstance(other, Point) else other[0]
            kind: Kind = "rows" if at.column is None else start.kind
            if not isinstance(other, Point):
                yield DeadEnd(start, at, other[1], kind)
            elif other.table != point.table:
                yield Step(start, Position(other, way, kind))

    def _before(self, point: Point, connection: Connection) -> Iterator[_Next]:
        found = self._nodes.of(point.table, connection)
        origins = found.rows if point.column is None else found.find(point.column)
        for origin in {End(StopCause.NOT_SELECTED)} if origins is None else origins:
            yield origin if isinstance(origin, Point) else (point, origin)

    def _after(self, point: Point, connection: Connection) -> Iterator[_Next]:
        uses = self._uses_of(point.table, connection)
        yield from uses.by_column.get(point.column, ())
        if point.column is None:
            return
        yield from uses.by_column.get(_ANY_COLUMN, ())
        for reader, wildcard in uses.wildcards:
            if point.column not in wildcard.lacks and not any(
                each.key == point.column
                for table in (point.table, reader)
                for each in self._nodes.of(table, connection).columns
            ):
                yield Point(reader, point.column)

    def _uses_of(self, table: TableName, connection: Connection) -> _Uses:
        if not (uses := self._uses[table]).is_complete:
            for reader in self._nodes.readers(connection).get(table, ()):
                self._note_uses(reader, self._nodes.of(reader, connection))
            uses.is_complete = True
        return uses

    def _note_uses(self, reader: TableName, found: Relation) -> None:
        if reader in self._noted:
            return
        self._noted.add(reader)
        targets: list[tuple[str | None, Origins]] = [(None, found.rows)]
        for key, origins in (*targets, *((c.key or "", c.origins) for c in found.columns)):
            target = Point(reader, key)
            for origin in origins:
                if isinstance(origin, Point):
                    use = target if key != "" else (target, _UNNAMED)
                    self._uses[origin.table].by_column[origin.column].append(use)
                elif hidden := origin.hides:
                    column = hidden.column or _ANY_COLUMN
                    self._uses[hidden.table].by_column[column].append((target, origin))
        for each in found.columns:
            if each.passes:
                self._uses[each.passes].wildcards.append((reader, each))

    def _connection(self) -> Connection:
        return Connection(self._root).recycled()
