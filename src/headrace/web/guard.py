"""Middleware that refuses unauthorized requests and writes, and adds security headers."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headrace.web.responses import ICEBERG, QUERY_PATH, error_response

_HOST = re.compile(r"(?:\[(?P<six>[^]]+)\]|(?P<name>[^:]+))(?::[0-9]+)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    """Whether a host is this machine. DNS is not trusted: a name can point anywhere."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class RequestGuard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        """Without a token, it relies on the Host header to keep out other sites' pages."""
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers, path = Headers(scope=scope), scope["path"]
        host = _HOST.fullmatch(headers.get("host", ""))
        if not self._token and not (host and is_loopback(host["six"] or host["name"])):
            return error_response(
                403, "Without HEADRACE_SERVE_TOKEN, this server answers only to localhost."
            )
        # The page's own files hold no data, and must load so that it can ask for the token.
        if path != "/" and not path.startswith("/static/"):
            if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
                return error_response(403, "Other sites may not call this server.")
            if not self._is_authorized(headers):
                response = error_response(401, "Send the server's token as a bearer token.")
                response.headers["WWW-Authenticate"] = "Bearer"
                return response
        if scope["method"] in ("GET", "HEAD"):
            return None
        if (scope["method"], path) == ("POST", QUERY_PATH):
            # Before it sends JSON for another site's page, a browser asks, and is refused below.
            is_json = headers.get("content-type") == "application/json"
            return None if is_json else error_response(403, "Only the page may send SQL, as JSON.")
        # 403 is the only status that the Iceberg specification allows for every write.
        status = 403 if path.startswith(ICEBERG) else 405
        response = error_response(status, "This server is read-only. Write with `headrace build`.")
        response.headers["Allow"] = "GET, HEAD"
        return response

    def _is_authorized(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        return not self._token or (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token.encode())
        )
