"""PostgreSQL and an S3 server on loopback, started once a session, and a proxy to come between."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest

import headrace

PASSWORD = "pg/hush@7f3a9"
ESCAPED_PASSWORD = "pg%2Fhush%407f3a9"
KEY_ID, SECRET_KEY = "AKIAHEADRACETEST0000", "s3-hush-41c7e0b25d"


def missing(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, probe, stop=signal.SIGTERM, **options):
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=log, stderr=log, **options) as process,
    ):
        try:
            while process.poll() is None:
                with suppress(Exception):
                    probe().close()
                    break
                time.sleep(0.05)
            log.seek(0)
            assert process.poll() is None, log.read()
            yield
        finally:
            process.send_signal(stop)


class Postgres:
    def __init__(self, port):
        self.port = port

    def url(self, port=None):
        login = f"tester:{ESCAPED_PASSWORD}@127.0.0.1:{port or self.port}"
        return f"postgresql://{login}/postgres?sslmode=disable&gssencmode=disable"

    def address(self, port=None):
        """For a new lake."""
        return f"{self.url(port)}&schema=lake_{os.urandom(4).hex()}"

    def execute(self, sql):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.description and cursor.fetchall()


@contextmanager
def server_folder():
    """A new folder, and the options that run a server in it. None of them will run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="headrace-pg-") as folder:
        if user:
            shutil.chown(folder, user)
        yield folder, {"user": user, "cwd": folder}


@pytest.fixture(scope="session")
def postgres():
    found = [shutil.which("initdb"), *glob.glob("/usr/lib/postgresql/*/bin/initdb")]
    if not any(found) or not find_spec("psycopg"):
        missing("Needs PostgreSQL's initdb (apt-get install postgresql), and psycopg.")
    import psycopg

    programs, server = Path(next(filter(None, found))).resolve().parent, Postgres(free_port())
    with server_folder() as (folder, options):
        Path(folder, "password").write_text(PASSWORD)
        setup = "-D data -U tester -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [programs / "initdb", *setup.split()], check=True, stdout=subprocess.DEVNULL, **options
        )
        flags = f"-D data -F -h 127.0.0.1 -p {server.port} -c unix_socket_directories="
        command = [programs / "postgres", *flags.split()]
        with serving(command, lambda: psycopg.connect(server.url()), signal.SIGINT, **options):
            yield server


@contextmanager
def pgbouncer(postgres, settings):
    """The port of a pool in front of the server."""
    if not (program := shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")):
        missing("Needs PgBouncer (apt-get install pgbouncer).")
    port = free_port()
    with server_folder() as (folder, options):
        Path(folder, "users").write_text(f'"tester" "{PASSWORD}"\n')
        Path(folder, "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = plain\nauth_file = users\n{settings}\n"
        )
        probe = partial(socket.create_connection, ("127.0.0.1", port))
        with serving([program, "pool.ini"], probe, signal.SIGKILL, **options):
            yield port


@pytest.fixture(scope="session")
def s3_port():
    if not all(map(find_spec, ("moto", "flask", "flask_cors", "boto3"))):
        missing("Needs moto's S3 server: pip install 'moto[s3]' flask flask-cors.")
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with serving(command, lambda: socket.create_connection(("127.0.0.1", port))):
        yield port


class S3:
    """A new bucket. Lakes reach it at `endpoint`, through `proxy`."""

    def __init__(self, port, proxy):
        import boto3

        self.proxy, self.endpoint = proxy, f"http://127.0.0.1:{proxy.port}"
        self.bucket = f"b{os.urandom(4).hex()}"
        self.url = f"s3://{self.bucket}/lake"
        self.client = boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}")
        self.client.create_bucket(Bucket=self.bucket)

    def put(self, key, content=b"x"):
        self.client.put_object(Bucket=self.bucket, Key=key, Body=content)

    def keys(self, prefix=""):
        listed = self.client.list_objects_v2(Bucket=self.bucket, Prefix=prefix)
        return {each["Key"] for each in listed.get("Contents", ())}

    def requests(self):
        """The first lines of those since the last call."""
        verbs = (b"GET /", b"PUT /", b"HEAD /", b"POST /", b"DELETE /")
        sent, self.proxy.sent = self.proxy.sent, []
        return [each.partition(b"\r")[0].decode() for each in sent if each.startswith(verbs)]


def aws_variables(s3_port):
    settings = {
        "ACCESS_KEY_ID": KEY_ID,
        "SECRET_ACCESS_KEY": SECRET_KEY,
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "ENDPOINT_URL": f"http://127.0.0.1:{s3_port}",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    }
    return {f"AWS_{name}": value for name, value in settings.items()}


@pytest.fixture
def s3(s3_port, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in aws_variables(s3_port).items():
        monkeypatch.setenv(name, value)
    with Proxy(s3_port) as proxy:
        yield S3(s3_port, proxy)


@pytest.fixture
def new_team_lake(postgres, s3, tmp_path, monkeypatch):
    """Makes a lake on PostgreSQL and S3, which new clients and commands then use."""

    def make():
        monkeypatch.setenv("HEADRACE_LAKE", postgres.address())
        headrace.Client(tmp_path).init_lake(f"{s3.url}-{os.urandom(4).hex()}")

    return make


class Proxy:
    """Passes TCP on to a port of loopback, and counts and breaks what passes.

    `meddle` sees each piece that a client sends. It gives None to pass it on, "before" to cut the
    connection in its place, "after" to cut once the server has answered, or bytes to answer with.
    """

    def __init__(self, target):
        self.meddle = lambda piece: None
        self.is_down = False
        self.sent, self.connections, self.round_trips, self.bytes_back = [], 0, 0, 0
        self._target, self._sockets = target, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for each in list(self._sockets):
            _shut(each)

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                if self.is_down:
                    client.close()
                    continue
                self.connections += 1
                server, state = socket.create_connection(("127.0.0.1", self._target)), {}
                for each in (client, server):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._sockets.append(each)
                for pump in (self._up, self._down):
                    threading.Thread(target=pump, args=(client, server, state), daemon=True).start()

    def _up(self, client, server, state):
        with suppress(OSError):
            while piece := client.recv(2**20):
                self.sent.append(piece[:200])
                self.round_trips += not state.get("waits")
                state["waits"], verdict = True, self.meddle(piece)
                if isinstance(verdict, bytes):
                    client.sendall(verdict)
                if verdict not in (None, "after"):
                    break
                state["cuts"] = state.get("cuts") or verdict
                server.sendall(piece)
        _shut(client, server)

    def _down(self, client, server, state):
        with suppress(OSError):
            while (piece := server.recv(2**20)) and not state.get("cuts"):
                state["waits"] = False
                self.bytes_back += len(piece)
                client.sendall(piece)
        _shut(client, server)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in (self._listener, *self._sockets):
            _shut(each)
            each.close()


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
