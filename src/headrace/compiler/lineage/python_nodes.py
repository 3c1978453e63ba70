"""What a Python model's schema class declares of its lineage, and what it leaves unsaid."""

from collections.abc import Iterator

from headrace.core.names import fold
from headrace.pipeline.code import PythonCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.schema import Field, by_name
from headrace.sql.lineage.relations import End, Origins, Output, Point, Relation, StopCause


def python_relation(node: Node, code: PythonCode) -> Relation:
    given = [
        Point(each.table, key)
        for each in code.inputs
        for key in (by_name(each.projection.fields) if each.projection else [None])
    ]

    def unsaid(cause: StopCause, detail: str = "") -> Origins:
        return frozenset([End(cause, detail, point) for point in given] or [End(cause, detail)])

    fields = node.contract.fields if node.contract else ()
    columns = [Output(field.name, unsaid(StopCause.UNDECLARED, field.name)) for field in fields]
    if not node.contract or node.contract.others == "keep":
        subject = "its other columns" if fields else "its columns"
        columns.append(Output(None, unsaid(StopCause.UNDECLARED, subject)))
    rows = frozenset(map(Point, code.reads))
    return Relation(tuple(columns), rows | unsaid(StopCause.PYTHON_ROWS) if rows else rows)


def declared(field: Field, node: Node, graph: Graph) -> Iterator[Point]:
    """Where a declared `lineage` points: a schema class means the input that uses it."""
    assert field.lineage
    origin, key = field.lineage, fold(field.lineage.column)
    if not origin.field:
        tables = (
            t for t in (*node.reads, *graph.schemas) if fold(origin.origin) in (t.key, fold(t.name))
        )
        yield from (Point(table, key) for table in list(tables)[:1])
        return
    inputs = node.code.inputs if isinstance(node.code, PythonCode) else ()
    contracts = [(each.table, each.projection) for each in inputs]
    contracts += [(t, graph.nodes[t].contract) for t in node.reads if t in graph.nodes]
    exact = [t for t, c in contracts if c and origin.field.place in (f.place for f in c.fields)]
    having = [t for t in node.reads if key in by_name(graph.schemas.get(t, ()))]
    yield from (Point(table, key) for table in exact or having)
