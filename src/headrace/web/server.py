"""The HTTP server of `headrace serve`."""

import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from headrace.client import Client
from headrace.core.errors import HeadraceError, NotFoundError
from headrace.core.listening import address_of, listen
from headrace.web.guard import RequestGuard, is_loopback
from headrace.web.iceberg import IcebergCatalog
from headrace.web.lake_api import LakeApi
from headrace.web.project_api import ProjectApi
from headrace.web.query_api import QueryApi
from headrace.web.responses import ICEBERG, error_response
from headrace.web.watch import is_watching

TOKEN_VARIABLE = "HEADRACE_SERVE_TOKEN"

_SECONDS_TO_NOTICE = 0.2
_SECONDS_TO_STOP = 2
_STATIC = Path(__file__).with_name("static")
_MEDIA = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class WebServer:
    """It binds its port when it is made, and serves on a thread from entering to leaving."""

    def __init__(
        self,
        client: Client,
        parameters: dict[str, str],
        host: str,
        port: int,
        token: str | None = None,
        interrupt: Callable[[], bool] = bool,
    ) -> None:
        """As it stops, it calls `interrupt` until that finds no more work to end."""
        local = is_loopback(host)
        if (token is not None or not local) and not re.fullmatch("[!-~]{16,}", token or ""):
            raise HeadraceError(
                ("" if local else f"Other machines could read the lake at {host}. ")
                + f"Set {TOKEN_VARIABLE} to a secret of 16 or more ASCII characters with no "
                "spaces, such as the output of `openssl rand -hex 16`."
            )
        self._project = ProjectApi(client, parameters)
        apis = self._project, LakeApi(client), QueryApi(client)
        app = Starlette(
            routes=[
                *_static_routes(),
                Mount("/api", routes=[route for api in apis for route in api.routes]),
                Mount(ICEBERG, routes=IcebergCatalog(client).routes),
            ],
            exception_handlers=dict.fromkeys((HeadraceError, HTTPException, Exception), _failed),
        )
        self._socket = listen(host, port, "--port")
        self.url = f"http://{address_of(host, self._socket)}"
        config = uvicorn.Config(
            RequestGuard(app, token),
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._ended = threading.Event()
        self._interrupt = interrupt

    def __enter__(self) -> Self:
        self._project.prepare()
        self._thread.start()
        return self

    def wait(self) -> None:
        """Until Ctrl-C. Python handles a signal that came just before a wait only after it."""
        while not self._ended.wait(_SECONDS_TO_NOTICE):
            pass

    def __exit__(self, *_: object) -> None:
        """Take no more requests, and give those under way and any compile a moment to end."""
        self._server.should_exit = True
        deadline = time.monotonic() + _SECONDS_TO_STOP
        while (self._interrupt() or self._is_busy()) and time.monotonic() < deadline:
            time.sleep(0.02)

    def _is_busy(self) -> bool:
        return self._thread.is_alive() or is_watching()

    def _serve(self) -> None:
        try:
            with self._socket:
                self._server.run([self._socket])
        finally:
            self._ended.set()


def _static_routes() -> list[Route]:
    """The page's files, served from memory so that they load quickly during a compile."""

    def route(url: str, path: Path) -> Route:
        content = path.read_bytes()

        async def send(_: Request) -> Response:
            return Response(content, media_type=_MEDIA[path.suffix])

        return Route(url, send)

    paths = (path for path in _STATIC.rglob("*") if path.suffix in _MEDIA)
    return [
        route("/", _STATIC / "index.html"),
        *(route(f"/static/{path.relative_to(_STATIC).as_posix()}", path) for path in paths),
    ]


async def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, HeadraceError):
        return error_response(404 if isinstance(error, NotFoundError) else 400, str(error))
    if isinstance(error, HTTPException):
        return error_response(404, f"This server has no {request.url.path}.")
    return error_response(
        500, f"Headrace itself failed ({type(error).__name__}). See its terminal."
    )
