"""A compiled project that is kept, for programs that ask many questions about it."""

from collections.abc import Iterator

from headrace.client.arguments import Values, as_request
from headrace.client.base import ClientBase
from headrace.pipeline.lake_info import RefLike
from headrace.planner import overview as project_overview
from headrace.planner.overview import Overview
from headrace.planner.states import CheckState, States, find_states

#: For the web view, which keeps these between requests.
__all__ = ["CheckState", "Overview", "States"]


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
