"""Put the nodes in an order in which they can run, and refuse what has none."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from msgspec.structs import replace

from headrace.compiler.context import CompileContext
from headrace.core.errors import Problem
from headrace.core.names import TableName
from headrace.pipeline.code import PythonCode
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.pipeline.policies import Materialization
from headrace.pipeline.updates import Incremental


def order(graph: Graph, context: CompileContext) -> Graph:
    nodes = dict(graph.nodes)
    while True:
        try:
            nodes = in_running_order(nodes)
            break
        except CycleError as error:
            context.problems.append(cycle_problem(error, nodes))
            nodes |= {table: replace(nodes[table], code=None) for table in error.args[1]}
    _check_views(nodes, context)
    return replace(graph, nodes=nodes)


def in_running_order(nodes: Mapping[TableName, Node]) -> dict[TableName, Node]:
    """By depth, and then by name. Raises a CycleError if there is no order."""
    keyed = {table.key: node for table, node in nodes.items()}  # Text is quicker to hash.
    sorter, keys = TopologicalSorter(inputs_by_key(keyed)), []
    try:
        sorter.prepare()
    except CycleError as error:
        raise CycleError(error.args[0], [keyed[key].table for key in error.args[1]]) from None
    while ready := sorter.get_ready():
        keys += sorted(ready)
        sorter.done(*ready)
    return {keyed[key].table: keyed[key] for key in keys}


def inputs_by_key(keyed: Mapping[str, Node]) -> dict[str, list[str]]:
    """For nodes by their tables' keys, those of them that each one reads."""
    return {key: [t.key for t in node.reads if t.key in keyed] for key, node in keyed.items()}


def cycle_problem(error: CycleError, nodes: Mapping[TableName, Node]) -> Problem:
    cycle = [nodes[table] for table in reversed(error.args[1])]
    first, place = cycle[0], cycle[0].reads[cycle[1].table]
    if len(cycle) == 2:
        advice = "To read a table of the lake with that name, rename the model."
        if isinstance(first.update, Incremental):
            advice = "To take only new rows, give the model a `cursor`."
        return Problem(
            f"Graph contains a cycle: {first.name} reads {first.table}, the table that it defines "
            f"at {first.place}. {advice}",
            place,
        )
    steps = (f"{a.name} reads {b.name} ({a.reads[b.table]})" for a, b in pairwise(cycle))
    return Problem(f"Graph contains a cycle: {', '.join(steps)}. Remove one of these.", place)


def _check_views(nodes: Mapping[TableName, Node], context: CompileContext) -> None:
    """A view is read long after the run, when an ephemeral Python result is gone."""
    ephemeral: dict[TableName, Node] = {}
    for node in nodes.values():
        through = next((table for table in node.reads if table in ephemeral), None)
        if node.writing is Materialization.NONE and isinstance(node.code, PythonCode):
            ephemeral[node.table] = node
        elif through and node.writing is Materialization.NONE:
            ephemeral[node.table] = ephemeral[through]
        elif through and node.writing is Materialization.VIEW:
            context.fail(
                f"The view {node.name} reads {ephemeral[through].name}, a Python model that is not "
                "stored. Store one of them as a table.",
                node.reads[through],
            )
