"""The server of `headrace serve`, on a thread and a free port of loopback."""

import json
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from headrace.web.server import WebServer

TOKEN = "a-token-only-for-tests"


class Reply(NamedTuple):
    status: int
    body: Any
    headers: Any


def fetch(url, method="GET", headers=None, **parameters):
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc)
    try:
        path = f"{parts.path or '/'}?{urlencode(parameters, doseq=True)}"
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        body = response.read()
    finally:
        connection.close()
    is_json = body and response.headers["content-type"] == "application/json"
    return Reply(response.status, json.loads(body) if is_json else body, response.headers)


@contextmanager
def served(client, token=None):
    server = WebServer(client, {}, "127.0.0.1", 0, token)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.url
    finally:
        server.stop()
        thread.join()
