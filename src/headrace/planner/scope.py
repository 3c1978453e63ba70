"""What a selection involves: its nodes, the unstored ones they need, and their checks."""

from graphlib import CycleError

from msgspec import Struct

from headrace.compiler.order import cycle_problem, layers
from headrace.graph.code import Environment, PythonCode, SqlCode
from headrace.graph.errors import Place, Problem, ProjectError
from headrace.graph.names import TableName
from headrace.graph.nodes import Check, Expectation, Graph, Node, Writing
from headrace.graph.sqltext import SqlText
from headrace.lake.objects import TableVersion
from headrace.lake.snapshot import Snapshot


class Scope(Struct, frozen=True):
    #: In running order. A view that is read as it stands is here as a source.
    nodes: dict[TableName, Node]
    checks: tuple[Check, ...]
    #: The lake's tables and views that are read as they stand.
    standing: dict[TableName, TableVersion]

    @property
    def environments(self) -> dict[Environment, Place]:
        codes = [node.code for node in self.nodes.values()]
        codes += [check.code for check in self.checks if isinstance(check, Expectation)]
        return {
            c.environment: c.place for c in codes if isinstance(c, PythonCode) and c.environment
        }


def gather(graph: Graph, snapshot: Snapshot | None, selected: set[TableName]) -> Scope:
    """Raises if something that the selection needs is not there."""
    gatherer = _Gatherer(graph, snapshot, selected)
    everything = len(selected) == len(graph.nodes)
    audited = {table for check in graph.checks for table in check.reads}
    for table, node in graph.nodes.items():
        if table in selected and (node.kind == "model" or table in audited):
            gatherer.add(node)
    checks = []
    for check in graph.checks:
        own = [table for table in check.reads if table in graph.nodes]
        involved = gatherer.nodes if own else gatherer.standing
        if everything or any(table in involved for table in own or check.reads):
            checks.append(check)
            gatherer.add(check)
    if gatherer.problems:
        raise ProjectError(*dict.fromkeys(gatherer.problems))
    try:
        nodes = {node.table: node for layer in layers(gatherer.nodes) for node in layer}
    except CycleError as error:  # Through a view that another project published.
        raise ProjectError(cycle_problem(error, gatherer.nodes)) from None
    return Scope(nodes, tuple(checks), gatherer.standing)


class _Gatherer:
    def __init__(self, graph: Graph, snapshot: Snapshot | None, selected: set[TableName]) -> None:
        self._graph, self._snapshot, self._selected = graph, snapshot, selected
        self.nodes: dict[TableName, Node] = {}
        self.standing: dict[TableName, TableVersion] = {}
        self.problems: list[Problem] = []

    def add(self, first: Node | Check) -> None:
        pending = [first]
        while pending:
            reader = pending.pop()
            if isinstance(reader, Node):
                if reader.table in self.nodes:
                    continue
                self.nodes[reader.table] = reader
            self.problems += self._graph.lacking.get(reader.id, ())
            for table, place in reader.reads.items():
                if provider := self._provider(reader, table, place):
                    pending.append(provider)

    def _provider(self, reader: Node | Check, table: TableName, place: Place) -> Node | None:
        node = self._graph.nodes.get(table)
        if node and (table in self._selected or node.writing is Writing.NONE):
            return node
        version = self._snapshot and self._snapshot.get(table)
        if not version:
            message = f"The view {reader.name} reads {table}, which the lake lacks."
            if node:
                message = f"{node.name} has not been built yet. Add --select +{node.name}"
            if node or reader.id not in self._graph.lacking:
                self.problems.append(Problem(message, place))
            return None
        self.standing[table] = version
        if not version.view:
            return None
        code = SqlCode(SqlText("", place), version.view, dict.fromkeys(version.view.reads, place))
        return Node("source", str(table), table, place, code)
