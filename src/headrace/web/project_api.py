"""What the page asks about the project."""

from contextlib import suppress
from functools import lru_cache, partial

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from headrace.client import Client
from headrace.client.overview import Overview
from headrace.core.errors import HeadraceError, NotFoundError, error_count
from headrace.model.fingerprint import digest
from headrace.web.answers import QUERY_SECONDS, SAMPLE_ROWS, answer, required, rows_answer
from headrace.web.watch import Picture, Watch

_BRANCHES_KEPT = 4
#: A longer trace is answered in part, and the page asks again.
_TRACE_SECONDS = 0.7


class ProjectApi:
    def __init__(self, client: Client, parameters: dict[str, str]) -> None:
        self._client = client
        self._watch = lru_cache(_BRANCHES_KEPT)(partial(Watch, client, parameters))
        handlers = (self.status, self.graph, self.node, self.select, self.lineage, self.sample)
        self.routes = [Route(f"/{handler.__name__}", handler) for handler in handlers]

    def prepare(self) -> None:
        """Start compiling, ahead of the first request."""
        self._watch(self._current_branch()).picture()

    def status(self, request: Request) -> Response:
        """What the page asks every second, to learn whether to ask for more."""
        branches, tags, runs, trouble = [], [], [], None
        try:
            branches, tags = list(self._client.get_branches()), list(self._client.get_tags())
            runs = self._client.get_runs(limit=100)
        except HeadraceError as error:
            trouble = str(error)
        branch = request.query_params.get("branch", "")
        if branch not in [each.name for each in branches]:
            branch = self._current_branch()
        picture = self._watch(branch).picture()
        project = picture.overview.dag["project_name"] if picture.overview else None
        return answer(
            {
                "name": project or self._client.project_dir.name,
                "has_project": picture.has_project,
                "settled": picture.is_settled,
                "branch": branch,
                "branches": branches,
                "tags": tags,
                "lake_error": trouble,
                "running": sum(run.status == "running" for run in runs),
                "versions": {
                    "project": picture.version,
                    "refs": digest(branches, tags, trouble),
                    "runs": digest([(run.id, run.status) for run in runs], trouble),
                },
            }
        )

    def graph(self, request: Request) -> Response:
        picture = self._picture(request)
        has_edges = picture.overview and picture.overview.has_edges
        return answer(
            {
                "graph": msgspec.Raw(picture.graph),
                "states": {key: each.state for key, each in picture.states.nodes.items()},
                "problems": picture.states.problems or picture.problems,
                "outdated": bool(has_edges and error_count(picture.problems)),
                "settled": picture.is_settled,
            }
        )

    def node(self, request: Request) -> Response:
        overview, key = self._overview(request, needs_edges=False), required(request, "id")
        states = self._picture(request).states
        checks = [
            check | {"last": states.checks.get(check["id"])}
            for check in overview.dag["checks"]
            if key in check["checked_asset_ids"]
        ]
        more = {"code": overview.code(key), "checks": checks, "state": states.nodes.get(key)}
        return answer(overview.node(key) | more | {"compiled": overview.has_edges})

    def select(self, request: Request) -> Response:
        return answer(self._overview(request).select(required(request, "selector")))

    def lineage(self, request: Request) -> Response:
        key, column = required(request, "id"), required(request, "column")
        return answer(self._overview(request).trace(key, column, _TRACE_SECONDS))

    def sample(self, request: Request) -> Response:
        """Of a node that the lake does not hold, or of what fails an audit."""
        sample = self._client.sample(
            self._overview(request),
            required(request, "id"),
            ref=required(request, "ref"),
            limit=SAMPLE_ROWS,
            client_timeout=QUERY_SECONDS,
        )
        return rows_answer(sample)

    def _current_branch(self) -> str:
        with suppress(HeadraceError):  # The project file is broken, which the picture tells.
            return self._client.current_branch
        return "main"

    def _picture(self, request: Request) -> Picture:
        return self._watch(request.query_params.get("branch") or self._current_branch()).picture()

    def _overview(self, request: Request, needs_edges: bool = True) -> Overview:
        overview = self._picture(request).overview
        if not overview or (needs_edges and not overview.has_edges):
            raise NotFoundError("The project has not compiled yet.")
        return overview
