"""A reverse proxy on loopback that adds TLS and a path prefix, and passes its own Host on."""

import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

PREFIX = "/tools/lake"


@contextmanager
def behind_tls(url, folder):
    class Forward(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(f"{PREFIX}/"):
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = dict(self.headers) | {"Host": "lake.example"}
            with suppress(OSError), closing(HTTPConnection(urlsplit(url).netloc)) as behind:
                behind.request(self.command, self.path.removeprefix(PREFIX), body, headers)
                answer = behind.getresponse()
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.read())

        do_POST = do_GET

    pem, context = folder / "proxy.pem", ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=proxy"
    subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context.load_cert_chain(pem)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        server.handle_error = lambda *_: None  # A browser drops its first try at a new certificate.
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}{PREFIX}/"
        finally:
            server.shutdown()
