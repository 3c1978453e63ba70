"""The server of `headrace serve`, on a thread and a free port of loopback."""

import json
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from headrace.web.server import WebServer

TOKEN = "a-token-only-for-tests"
ENDLESS = "SELECT max(hash(range)) FROM range(1e15::BIGINT)"


class Reply(NamedTuple):
    status: int
    body: Any
    headers: Any


def fetch(url, method="GET", headers=None, body=None, **parameters):
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc)
    try:
        path = f"{parts.path or '/'}?{urlencode(parameters, doseq=True)}"
        connection.request(method, path, body, headers=headers or {})
        response = connection.getresponse()
        body = response.read()
    finally:
        connection.close()
    is_json = body and response.headers["content-type"] == "application/json"
    return Reply(response.status, json.loads(body) if is_json else body, response.headers)


def ask(url, sql, headers=None, ref="main", **more):
    """Send SQL as the query page does."""
    headers = {"Content-Type": "application/json"} | (headers or {})
    return fetch(f"{url}/api/query", "POST", headers, json.dumps({"ref": ref, "sql": sql, **more}))


@contextmanager
def served(client, token=None, port=0):
    with WebServer(client, {}, "127.0.0.1", port, token) as server:
        yield server.url
