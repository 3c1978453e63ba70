"""The web view's API for the lake: tables, commits, diffs and runs. No request carries SQL."""

from datetime import UTC, datetime
from itertools import islice

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from headrace.client import Client, serving
from headrace.core.errors import NotFoundError
from headrace.core.names import TableName
from headrace.web.responses import (
    QUERY_SECONDS,
    SAMPLE_ROWS,
    json_response,
    number,
    required,
    rows_response,
)

_PAGE = 50
_PROFILE_SECONDS = 60


class LakeApi:
    def __init__(self, client: Client) -> None:
        self._client = client
        handlers = (
            self.tables,
            self.table,
            self.rows,
            self.profile,
            self.revisions,
            self.commits,
            self.diff,
            self.runs,
            self.run,
            self.offenders,
        )
        self.routes = [Route(f"/{handler.__name__}", handler) for handler in handlers]

    def tables(self, request: Request) -> Response:
        tables = self._client.get_tables(required(request, "ref"))
        return json_response([{"name": t.fqn, "kind": t.kind, "rows": t.rows} for t in tables])

    def table(self, request: Request) -> Response:
        table = self._client.get_table(required(request, "table"), required(request, "ref"))
        return json_response(replace(table, sql=None))  # A view of format 1 has `@@ENV:` filled in.

    def rows(self, request: Request) -> Response:
        ref = required(request, "ref")
        table = self._client.get_table(required(request, "table"), ref)
        sample = self._client.query_to_text(
            f"FROM {TableName(table.namespace, table.name).sql}",
            limit=SAMPLE_ROWS,
            ref=ref,
            client_timeout=QUERY_SECONDS,
        )
        return rows_response(sample, table.rows)

    def profile(self, request: Request) -> Response:
        table, ref = required(request, "table"), required(request, "ref")
        return json_response(serving.table_profile(self._client, table, ref, _PROFILE_SECONDS))

    def revisions(self, request: Request) -> Response:
        table, ref = required(request, "table"), required(request, "ref")
        node = request.query_params.get("node")
        return json_response(serving.table_history(self._client, table, ref, node, _PAGE))

    def commits(self, request: Request) -> Response:
        limit = number(request, "limit", _PAGE)
        commits = list(islice(self._client.get_commits(required(request, "ref")), limit + 1))
        return json_response({"commits": commits[:limit], "more": len(commits) > limit})

    def diff(self, request: Request) -> Response:
        """The tables that differ between two refs or, with `rows`, the rows of one of them."""
        table = request.query_params.get("table")
        found = self._client.diff(
            required(request, "before"),
            request.query_params.get("after"),
            tables=[table] if table else (),
            rows=bool(request.query_params.get("rows")),
            key=request.query_params.getlist("key"),
            paired=not request.query_params.get("whole"),
            samples=SAMPLE_ROWS,
        )
        return json_response(found)

    def runs(self, request: Request) -> Response:
        limit = number(request, "limit", _PAGE)
        runs = self._client.get_runs(limit=limit + 1)
        return json_response({"runs": runs[:limit], "more": len(runs) > limit})

    def run(self, request: Request) -> Response:
        """A run and its log, without the first `skip` entries, which the page already has."""
        details = self._client.get_run(required(request, "id"))
        journal = self._client.get_run_logs(details.run.id)
        age = datetime.now(UTC) - datetime.fromisoformat(details.run.started)
        return json_response(
            {
                "run": details.run,
                "nodes": details.nodes,
                "extents": {node.id: str(node.extent) for node in details.nodes if node.extent},
                "checks": [(check.id, check.status, bool(check.rows)) for check in details.checks],
                "problems": details.problems,
                "journal": journal[number(request, "skip", 0) :],
                "age": age.total_seconds(),
            }
        )

    def offenders(self, request: Request) -> Response:
        """The rows that failed an audit, as its run recorded them."""
        key = required(request, "id")
        for check in self._client.get_run(required(request, "run")).checks:
            if check.id == key and check.rows:
                return rows_response(check.rows)
        raise NotFoundError(f'That run recorded no rows for "{key}".')
