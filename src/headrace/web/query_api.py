"""The query page's API, which is all that takes SQL. `guard.py` lets only the page call it."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from headrace.client import Client, serving
from headrace.core.errors import HeadraceError
from headrace.web.responses import json_response, required

T = TypeVar("T")

_ROWS = 1000
_SECONDS = 60
_AT_ONCE = 4
_MOST_BYTES = 2**20


class _Asked(msgspec.Struct):
    ref: str
    sql: str
    download: bool = False


class QueryApi:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self.routes = [Route("/query", self.query, methods=["POST"]), Route("/names", self.names)]

    def names(self, request: Request) -> Response:
        """What the page completes."""
        namespace, tables = serving.column_names(self._client, required(request, "ref"))
        return json_response({"namespace": namespace, "tables": tables})

    async def query(self, request: Request) -> Response:
        asked, began = await _asked(request), time.monotonic()
        query = serving.typed_query(self._client, asked.ref, asked.sql, _SECONDS)
        if asked.download:
            text = await self._run(request, query.csv, query.cancel)
            return Response(text, media_type="text/csv")
        rows, commit = await self._run(request, partial(query.first_rows, _ROWS), query.cancel)
        about = {"commit": commit, "seconds": time.monotonic() - began}
        return json_response(msgspec.structs.asdict(rows.shown()) | about)

    async def _run(self, request: Request, work: Callable[[], T], cancel: Callable[[], None]) -> T:
        """Do the work on a thread, and cancel it if the page stops waiting."""

        async def cancel_when_left() -> None:
            await request.receive()  # After the body, the only message is the disconnect.
            cancel()

        watcher = asyncio.create_task(cancel_when_left())
        try:
            async with self._turns:
                return await run_in_threadpool(work)
        finally:
            watcher.cancel()


async def _asked(request: Request) -> _Asked:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > _MOST_BYTES:
            raise HeadraceError("A query can have 1 MB of text.")
    try:
        return msgspec.json.decode(body, type=_Asked)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise HeadraceError(f"The request is not a query: {error}") from None
