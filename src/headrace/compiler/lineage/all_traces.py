"""Every trace of a project at once, for a page that has no server to ask."""

from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from headrace.compiler.lineage.results import ColumnStop, column_stop
from headrace.compiler.lineage.tracing import WAYS, Kind, Position, Step, Tracer, starts
from headrace.core.names import TableName
from headrace.sql.lineage.relations import StopCause


class NumberedPosition(Struct, array_like=True, gc=False):
    id: str
    #: Empty for the node's rows.
    column: str
    is_upstream: bool
    kind: Kind
    #: The positions that one step leads to.
    onward: list[int]
    stops: list[ColumnStop]


class AllTraces(Struct):
    """A column's trace is all that can be reached from its starts. No file is named in it."""

    positions: list[NumberedPosition]
    #: By the node's id, and then by the column.
    starts: dict[str, dict[str, list[int]]]


def all_traces(tracer: Tracer, id_of: Callable[[TableName], str]) -> AllTraces:
    found = AllTraces([], defaultdict(lambda: defaultdict(list)))
    numbers: dict[Position, int] = {}

    def number(position: Position) -> int:
        if (index := numbers.setdefault(position, len(numbers))) == len(found.positions):
            point, is_upstream = position.point, position.way == "upstream"
            spelled = id_of(point.table), tracer.column_name(point)
            found.positions.append(NumberedPosition(*spelled, is_upstream, position.kind, [], []))
        return index

    for point in tracer.columns():
        own = found.starts[id_of(point.table)][tracer.column_name(point)]
        own += map(number, starts(point, WAYS))
    for each in tracer.walk(list(numbers)):
        at = found.positions[number(each.start)]
        if isinstance(each, Step):
            at.onward.append(number(each.reached))
            continue
        if each.end.cause is StopCause.FILE:
            each = replace(each, end=replace(each.end, detail="a file"))
        at.stops.append(column_stop(each, tracer, id_of))
    return found
