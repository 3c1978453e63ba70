"""Checking and describing the project, without running it."""

from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from headrace.client.arguments import Values, as_request
from headrace.client.base import ClientBase
from headrace.compiler.compile_cache import compile_cached
from headrace.compiler.compiled import Compiled
from headrace.core.errors import ProjectError
from headrace.pipeline.lake_info import RefLike

if TYPE_CHECKING:
    from headrace.compiler.lineage.results import Direction, Trace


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
    from headrace.compiler.summary import compile_graph

    if direction not in ("upstream", "downstream", "both"):
        raise ProjectError(f'"{direction}" is not a direction. Use upstream, downstream or both.')
    request = as_request(self, parameters=parameters, branch=branch)
    graph = compile_graph(self._workspace, request)
    return trace(graph, self._workspace.config(request).root, name, direction, rows)
