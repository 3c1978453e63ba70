"""The web view's API for the lake: tables, commits, diffs and runs. No request carries SQL."""

from datetime import UTC, datetime
from itertools import islice

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from headrace.client import Client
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


class LakeApi:
    def __init__(self, client: Client) -> None:
        self._client = client
        handlers = (
            self.tables,
            self.table,
            self.rows,
            self.commits,
            self.diff,
            self.runs,
            self.run,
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

    def commits(self, request: Request) -> Response:
        limit = number(request, "limit", _PAGE)
        commits = list(islice(self._client.get_commits(required(request, "ref")), limit + 1))
        return json_response({"commits": commits[:limit], "more": len(commits) > limit})

    def diff(self, request: Request) -> Response:
        """The tables that differ between two refs or, with `table`, the rows that differ in one."""
        table = request.query_params.get("table")
        return json_response(
            self._client.diff(
                required(request, "before"),
                required(request, "after"),
                tables=[table] if table else (),
                rows=bool(table),
                key=request.query_params.getlist("key"),
                samples=SAMPLE_ROWS,
            )
        )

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
                "checks": details.checks,
                "problems": details.problems,
                "journal": journal[number(request, "skip", 0) :],
                "age": age.total_seconds(),
            }
        )
