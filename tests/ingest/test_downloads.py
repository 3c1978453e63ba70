"""Files at https addresses, from a server on loopback with a certificate of its own."""

import gzip
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from headrace import HeadraceError
from headrace.core.results import ImportProgress
from headrace.ingest.files import web

BODY, TOKEN = b"id\n1\n2\n", "s3cr3t"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        answers = self.server.answers
        status, headers, body = answers.pop(0) if answers[1:] else answers[0]
        if headers.get("ETag", 0) == self.headers["If-None-Match"]:
            status, body = 304, b""
        self.server.statuses.append(status)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(web, "_PAUSES", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.socket = context.wrap_socket(served.socket, server_side=True)
        served.requests, served.statuses = [], []
        served.url = f"https://me:{TOKEN}@127.0.0.1:{served.server_port}/{TOKEN}/t.csv?k={TOKEN}"
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("t.csv", [(503, {}, b""), (200, {"Content-Length": 99}, BODY[:5]), (200, {}, BODY)]),
        ("t.csv", [(200, {"Content-Encoding": "gzip"}, gzip.compress(BODY))]),
        ("export", [(200, {"Content-Type": "text/csv; charset=utf-8"}, BODY)]),
        ("export", [(302, {"Location": "/a.b.csv.gz"}, b""), (200, {}, gzip.compress(BODY))]),
        ("export", [(200, {"Content-Disposition": 'attachment; filename="../x.csv"'}, BODY)]),
    ],
)
def test_an_import_downloads(project, server, name, answers):
    server.answers = answers
    project.client.import_files("t", server.url.replace("t.csv", name))
    assert project.rows("FROM t") == [(1,), (2,)]
    assert server.requests[-1]["Authorization"] == "Basic bWU6czNjcjN0"
    assert any(isinstance(e, ImportProgress) and e.stage == "downloading" for e in project.events)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((200, {"Content-Length": 99}, BODY), "cut short"),
        ((200, {"Transfer-Encoding": "chunked"}, b"5\r\nid\n1\n\r\n"), "cut short"),
        ((403, {}, TOKEN.encode()), "403 Forbidden"),
        ((200, {"Content-Type": "text/html"}, b"<html>"), "web page"),
        ((302, {"Location": "http://127.0.0.1:PORT/t.csv"}, b""), "plain http://"),
        ((200, {}, b"a,b\n1,2\n3,4\n5,6,7\n"), "more cells"),
        (None, "certificate is not trusted"),
    ],
)
def test_a_failure_names_its_cause_and_no_token(project, server, monkeypatch, answer, message):
    if answer:
        headers = {k: str(v).replace("PORT", str(server.server_port)) for k, v in answer[1].items()}
        server.answers = [(answer[0], headers, answer[2])]
    else:
        monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(HeadraceError, match=message) as caught:
        project.client.import_files("t", server.url)
    assert TOKEN not in str(caught.value) and "/.../t.csv" in str(caught.value)


def test_sqlbuilds_rest_api_source(sqlbuild, server, monkeypatch, tmp_path):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("API_TOKEN", TOKEN)
    declared = f"""
        dlt_sources:
          - type: rest_api
            config:
              client:
                base_url: https://127.0.0.1:{server.server_port}/
                headers: {{Authorization: "Bearer ${{ENV:API_TOKEN}}"}}
                paginator: single_page
            resources:
              - {{name: issues, write_disposition: replace, endpoint: {{path: issues, params: {{state: all}}}}}}
    """
    server.answers = [(200, {}, b'[{"id": 1, "user": {"login": "a"}, "labels": ["x"]}]')]
    sqlbuild.write({"sources/s.yml": declared}).build()
    assert sqlbuild.rows("SELECT id, user__login, labels FROM issues") == [(1, "a", '["x"]')]
    assert server.requests[-1]["Authorization"] == f"Bearer {TOKEN}"
    server.answers = [(403, {}, b"")]
    assert "403" in (error := sqlbuild.error()) and "ending package" not in error


def test_a_source_asks_only_for_a_changed_file_and_can_outlast_an_outage(project, server):
    entry = f"{{name: raw, from: '{server.url}', write_strategy: append, on_error: keep}}"
    project.write({"sources/s.yml": f"sources: [{entry}]"})
    server.answers = [(404, {}, b"")]
    assert "404" in project.error()
    server.answers = [(200, {"ETag": '"1"'}, BODY)]
    project.build()
    project.build()
    assert server.statuses == [404, 200, 304]
    server.answers = [(200, {"ETag": '"2"'}, b"id\n3\n")]
    project.build()
    server.answers = [(500, {}, b"")]
    [warning] = project.build().problems
    assert "500" in warning.message and project.rows("SELECT id FROM raw") == [(3,)]
    stored = [p for p in (project.root / ".headrace").rglob("*") if p.is_file()]
    assert not any(TOKEN.encode() in path.read_bytes() for path in stored)
