import os
import signal
import subprocess
import sys

import psycopg
import pytest

from tests.support.projects import COMMAND
from tests.support.served import TOKEN

SERVE = ["serve", "--no-browser", "--port", "0"]


def test_serve(shop, connect):
    command = [
        "sh",
        "-c",
        'ulimit -S -d 3000000 && exec "$@"',
        "sh",
        *COMMAND,
        *SERVE,
        "--sql-port",
        "0",
    ]
    environment = os.environ | {"HEADRACE_SERVE_TOKEN": TOKEN}
    with subprocess.Popen(
        command, cwd=shop.root, env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = next(line for line in server.stdout if line.startswith("SQL:"))
            db = connect(
                url.rpartition(":")[2].partition("/")[0],
                password=TOKEN,
                require_auth="scram-sha-256",
            )
            if sys.platform == "linux":
                with pytest.raises(psycopg.errors.OutOfMemory):
                    db.execute("SELECT len(range(1_000_000_000))")
            assert db.execute("SELECT count(*) FROM orders").fetchone() == (5,)
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--sql-port 0 --host 0.0.0.0", 1, "Set HEADRACE_SERVE_TOKEN"),
        ("--sql-port 0 --sql-cert headrace.toml", 1, "must be PEM files"),
        ("--sql-port 0 --sql-timeout 0", 1, "more than 0s"),
        ("--sql-memory 1GB", 2, "need --sql-port"),
    ],
)
def test_bad_options(project, options, code, message):
    assert message in project.run(*SERVE, *options.split(), code=code, timeout=60).stderr
