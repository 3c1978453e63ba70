"""Compiling for a few nodes, while the project's other files may be broken."""

from collections.abc import Iterable

from msgspec.structs import replace

from headrace.compiler.checked import lacking, masked_graph, owner_of
from headrace.compiler.compile import compile_project
from headrace.core.errors import Problem, ProjectError, error_count
from headrace.core.names import fold
from headrace.lake.versioning.snapshot import Snapshot
from headrace.pipeline.graph import Graph
from headrace.pipeline.nodes import Node
from headrace.project.project import Project


def compiled_with_errors(project: Project, snapshot: Snapshot | None) -> Graph:
    """The graph without checks. Call `require_sound` on the nodes that are to be used."""
    unchecked = replace(project, checks=())
    return masked_graph(compile_project(unchecked, snapshot, owner_of(project.config)), project)


def require_sound(project: Project, graph: Graph, nodes: Iterable[Node]) -> None:
    """Raise the errors that may bear on these nodes. One in another model's file cannot."""
    if not error_count(graph.problems):
        return
    nodes = list(nodes)
    paths = {node.place.path for node in nodes}

    def may_bear(problem: Problem) -> bool:
        place = problem.place
        return not place or place.path in paths or not place.path.endswith((".sql", ".py"))

    if error_count(found := list(filter(may_bear, graph.problems))):
        raise ProjectError(*found)
    read = {fold(table.name) for node in nodes for table in node.reads}
    if not all(node.code for node in nodes) or read & project.unreadable:
        raise ProjectError(*graph.problems, *lacking(graph, "warning"))
