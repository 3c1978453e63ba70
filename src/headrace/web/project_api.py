"""The web view's API for the project: its graph, nodes, lineage and samples."""

from contextlib import suppress
from functools import lru_cache, partial

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from headrace.client import Client
from headrace.client.inspecting import Overview
from headrace.core.errors import HeadraceError, NotFoundError, error_count
from headrace.pipeline.fingerprint import digest
from headrace.web.responses import (
    QUERY_SECONDS,
    SAMPLE_ROWS,
    json_response,
    required,
    rows_response,
)
from headrace.web.watch import ProjectView, ProjectWatcher

_BRANCHES_KEPT = 4
#: A longer trace is answered in part, and the page asks again.
_TRACE_SECONDS = 0.7


class ProjectApi:
    def __init__(self, client: Client, parameters: dict[str, str]) -> None:
        self._client = client
        self._watcher = lru_cache(_BRANCHES_KEPT)(partial(ProjectWatcher, client, parameters))
        handlers = (self.status, self.graph, self.node, self.select, self.lineage, self.sample)
        self.routes = [Route(f"/{handler.__name__}", handler) for handler in handlers]

    def prepare(self) -> None:
        """Start compiling, ahead of the first request."""
        self._watcher(self._current_branch()).view()

    def status(self, request: Request) -> Response:
        """The page polls this every second, and fetches the parts whose versions have changed."""
        branches, tags, runs, trouble = [], [], [], None
        try:
            branches, tags = list(self._client.get_branches()), list(self._client.get_tags())
            runs = self._client.get_runs(limit=100)
        except HeadraceError as error:
            trouble = str(error)
        asked = request.query_params.get("branch")
        branch = asked if asked in [each.name for each in branches] else self._current_branch()
        view = self._watcher(branch).view()
        project = view.overview.dag["project_name"] if view.overview else None
        return json_response(
            {
                "name": project or self._client.project_dir.name,
                "has_project": view.has_project,
                "settled": view.is_settled,
                "branch": branch,
                "gone": asked if asked != branch else None,
                "branches": branches,
                "tags": tags,
                "lake_error": trouble,
                "running": sum(run.status == "running" for run in runs),
                "versions": {
                    "project": view.version,
                    "refs": digest(branches, tags, trouble),
                    "runs": digest([(run.id, run.status) for run in runs], trouble),
                },
            }
        )

    def graph(self, request: Request) -> Response:
        view = self._view(request)
        has_edges = view.overview and view.overview.has_edges
        return json_response(
            {
                "graph": msgspec.Raw(view.graph),
                "states": {key: each.state for key, each in view.states.nodes.items()},
                "problems": view.states.problems or view.problems,
                "outdated": bool(has_edges and error_count(view.problems)),
                "settled": view.is_settled,
            }
        )

    def node(self, request: Request) -> Response:
        overview, key = self._overview(request, needs_edges=False), required(request, "id")
        states = self._view(request).states
        checks = [
            check | {"last": states.checks.get(check["id"])}
            for check in overview.dag["checks"]
            if key in check["checked_asset_ids"]
        ]
        more = {"code": overview.code(key), "checks": checks, "state": states.nodes.get(key)}
        return json_response(overview.node(key) | more | {"compiled": overview.has_edges})

    def select(self, request: Request) -> Response:
        return json_response(self._overview(request).select(required(request, "selector")))

    def lineage(self, request: Request) -> Response:
        key, column = required(request, "id"), required(request, "column")
        return json_response(self._overview(request).trace(key, column, _TRACE_SECONDS))

    def sample(self, request: Request) -> Response:
        """The first rows of a node that is not stored."""
        sample = self._client.sample(
            self._overview(request),
            required(request, "id"),
            ref=required(request, "ref"),
            limit=SAMPLE_ROWS,
            client_timeout=QUERY_SECONDS,
        )
        return rows_response(sample)

    def _current_branch(self) -> str:
        with suppress(HeadraceError):  # The project file is broken, which the view tells.
            return self._client.current_branch
        return "main"

    def _view(self, request: Request) -> ProjectView:
        return self._watcher(request.query_params.get("branch") or self._current_branch()).view()

    def _overview(self, request: Request, needs_edges: bool = True) -> Overview:
        overview = self._view(request).overview
        if not overview or (needs_edges and not overview.has_edges):
            raise NotFoundError("The project has not compiled yet.")
        return overview
