"""Checking and describing the project, without running it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from headrace.client.arguments import Values, as_request
from headrace.client.base import ClientBase
from headrace.compiler.summary import Compiled, compile_cached, compile_graph
from headrace.core.errors import ProjectError
from headrace.pipeline.lake_info import RefLike
from headrace.planner import overview as project_overview
from headrace.planner.overview import Overview
from headrace.planner.states import CheckState, States, find_states

if TYPE_CHECKING:
    from headrace.compiler.lineage.results import Direction, Trace

#: For the web view, which keeps these between requests.
__all__ = ["CheckState", "Overview", "States"]


def compile(
    self: ClientBase,
    *,
    parameters: Values = None,
    branch: RefLike = None,
    sql_analysis: bool = True,
    cache: bool = True,
    strict: bool = False,
) -> Compiled:
    """Check the project without running anything. Raises a ProjectError with every error.

    With `strict`, warnings are errors.
    """
    request = as_request(self, parameters=parameters, branch=branch, cache=cache)
    compiled = compile_cached(self._workspace, request, sql_analysis)
    if strict and compiled.problems:
        raise ProjectError(*(replace(each, severity="error") for each in compiled.problems))
    return compiled


def dag(self: ClientBase, *, parameters: Values = None) -> dict[str, Any]:
    """The nodes, edges and checks, as the DAG artifact."""
    return compile(self, parameters=parameters).dag


def lineage(
    self: ClientBase,
    name: str,
    *,
    direction: "Direction" = "both",
    rows: bool = True,
    parameters: Values = None,
    branch: RefLike = None,
) -> "Trace":
    """What a node, or a `node.column`, comes from and goes into."""
    from headrace.compiler.lineage.results import trace

    if direction not in ("upstream", "downstream", "both"):
        raise ProjectError(f'"{direction}" is not a direction. Use upstream, downstream or both.')
    request = as_request(self, parameters=parameters, branch=branch)
    graph = compile_graph(self._workspace, request)
    return trace(graph, self._workspace.config(request).root, name, direction, rows)


def overview(self: ClientBase, *, parameters: Values = None, branch: RefLike = None) -> Overview:
    """As `compile`, for a program that goes on to ask for code, selections and lineage."""
    [whole] = overviews(self, parameters=parameters, branch=branch, drafts=False)
    return whole


def overviews(
    self: ClientBase, *, parameters: Values = None, branch: RefLike = None, drafts: bool = True
) -> Iterator[Overview]:
    """Each as soon as it is known: the nodes alone, then with edges, then with columns."""
    request = as_request(self, parameters=parameters, branch=branch)
    return project_overview.overviews(self._workspace, request, drafts)


def get_states(
    self: ClientBase, overview: Overview, *, parameters: Values = None, branch: RefLike = None
) -> States:
    """Which of an overview's nodes are fresh, stale or failed, and how its checks ended."""
    request = as_request(self, parameters=parameters, branch=branch)
    return find_states(self._workspace, request, overview)


def project_stamp(self: ClientBase) -> str | None:
    """Text that changes when a file of the project does. None if there is no project."""
    from headrace.workspace.project_stamp import project_stamp

    return project_stamp(self._workspace)
