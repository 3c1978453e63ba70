"""A trace by name, for the command and the client, and by id, for the web view."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Literal

from msgspec import Struct

from headrace.compiler.lineage.tracing import WAYS, DeadEnd, Kind, Step, Tracer, Way, starts
from headrace.core.names import TableName
from headrace.pipeline.graph import Graph
from headrace.sql.lineage.relations import Point

Direction = Literal["upstream", "downstream", "both"]


class Link(Struct, frozen=True, order=True):
    source: str
    target: str


class Stop(Struct, frozen=True, order=True):
    """Where a trace cannot go on."""

    direction: Way
    kind: Kind
    node: str
    #: The node or its column, and the last name before it that the links reach.
    name: str
    after: str
    reason: str
    #: Whether links may be missing here. Otherwise it is a natural end, such as a file.
    is_gap: bool


class Trace(Struct, frozen=True):
    """The lineage of one node or column. Each name is a node's, or `node.column`."""

    name: str
    #: For a column, the links along which values flow.
    upstream: tuple[Link, ...]
    downstream: tuple[Link, ...]
    #: The nodes at which some of those links may be missing, each with the reason.
    unknown: dict[str, str]
    #: The links that decide rows, and all beyond them. A node's name stands for its rows.
    upstream_rows: tuple[Link, ...] = ()
    downstream_rows: tuple[Link, ...] = ()
    stops: tuple[Stop, ...] = ()


def trace(graph: Graph, root: Path, name: str, direction: Direction, rows: bool) -> Trace:
    tracer, ways = Tracer(graph, root), WAYS if direction == "both" else (direction,)
    start, title = tracer.find(name), cache(tracer.title)
    found = list(tracer.walk(starts(start, ways), rows)) if start.column else []
    found = [each for each in found if rows or each.kind == "value"]
    found += [s for way in ways if not start.column for s in tracer.node_steps(start.table, way)]
    steps = [each for each in found if isinstance(each, Step)]

    def links(way: Way, kind: Kind) -> tuple[Link, ...]:
        chosen = (each for each in steps if each.start.way == way and each.kind == kind)
        return tuple(sorted({Link(*map(title, each.ends)) for each in chosen}))

    ends = [each for each in found if isinstance(each, DeadEnd)]
    stops = {
        Stop(
            each.start.way,
            each.kind,
            tracer.node_name(each.at.table),
            title(each.at),
            title(each.start.point),
            each.end.reason,
            each.end.is_gap,
        )
        for each in ends
    }
    return Trace(
        title(start),
        links("upstream", "value"),
        links("downstream", "value"),
        _gaps(ends, tracer),
        links("upstream", "rows"),
        links("downstream", "rows"),
        tuple(sorted(stops)),
    )


class ColumnLink(Struct, frozen=True, order=True):
    """An empty column stands for the node's rows."""

    from_id: str
    from_column: str
    to_id: str
    to_column: str
    kind: Kind


class ColumnStop(Struct, frozen=True, order=True):
    id: str
    column: str
    direction: Way
    kind: Kind
    reason: str
    is_gap: bool
    #: The last column before it that the links reach.
    after_id: str
    after_column: str


class ColumnTrace(Struct, frozen=True):
    links: tuple[ColumnLink, ...]
    stops: tuple[ColumnStop, ...]
    #: By name, the nodes at which links of values may be missing, each with the reason.
    unknown: dict[str, str]
    complete: bool


def column_trace(
    tracer: Tracer,
    tables: Sequence[TableName],
    column: str,
    id_of: Callable[[TableName], str],
    seconds: float,
) -> ColumnTrace:
    """`tables` share one id, as a source and the lake's table that it stands for do."""
    points = tuple(tracer.point(table, column) for table in tables)
    steps = tracer.walk([each for point in points for each in starts(point, WAYS)])
    # Going over the last call's steps again takes none of this call's time.
    found = list(islice(steps, tracer.unfinished.pop(points, 0)))
    deadline = time.monotonic() + seconds
    for each in steps:
        found.append(each)
        if time.monotonic() > deadline:
            tracer.unfinished[points] = len(found)
            return _by_id(tracer, found, id_of, complete=False)
    return _by_id(tracer, found, id_of)


def _by_id(
    tracer: Tracer,
    found: Collection[Step | DeadEnd],
    id_of: Callable[[TableName], str],
    complete: bool = True,
) -> ColumnTrace:
    @cache
    def spelled(point: Point) -> tuple[str, str]:
        return id_of(point.table), tracer.column_name(point)

    steps = ((*each.ends, each.kind) for each in found if isinstance(each, Step))
    links = {ColumnLink(*spelled(source), *spelled(target), kind) for source, target, kind in steps}
    ends = [each for each in found if isinstance(each, DeadEnd)]
    stops = {column_stop(each, tracer, id_of) for each in ends}
    shown = sorted(link for link in links if link.from_id != link.to_id)
    return ColumnTrace(tuple(shown), tuple(sorted(stops)), _gaps(ends, tracer), complete)


def column_stop(stop: DeadEnd, tracer: Tracer, id_of: Callable[[TableName], str]) -> ColumnStop:
    at, after = ((id_of(p.table), tracer.column_name(p)) for p in (stop.at, stop.start.point))
    return ColumnStop(*at, stop.start.way, stop.kind, stop.end.reason, stop.end.is_gap, *after)


def _gaps(ends: Iterable[DeadEnd], tracer: Tracer) -> dict[str, str]:
    reasons: dict[str, set[str]] = {}
    for each in ends:
        if each.end.is_gap and each.kind == "value":
            reasons.setdefault(tracer.node_name(each.at.table), set()).add(each.end.reason)
    return {name: "; ".join(sorted(reasons[name])) for name in sorted(reasons)}
