"""The scenario of benchmark.py that reads through `headrace serve --sql-port`."""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from subprocess import PIPE

import duckdb
import psycopg
from timing import Bench, Results, timed

_REPEATS = 100
_MIXED = """
    SELECT n AS id, n % 10 AS kind, (n / 7)::DECIMAL(12,2) AS amount, n / 3 AS share,
        'name ' || n AS name, TIMESTAMP '2026-01-01' + to_seconds(n) AS seen
    FROM range({}) t(n)
"""
_SMALL = "SELECT kind, count(*), sum(amount) FROM small WHERE id < {} GROUP BY kind ORDER BY kind"


def endpoint(bench: Bench) -> Results:
    """The server is another process, so only the wall time says what it costs."""
    (root := bench.root / "endpoint").mkdir()
    (root / "headrace.toml").write_text('name = "endpoint"')
    sizes = {"small": 10_000, "large": 100 * bench.size, "larger": 1000 * bench.size}
    for name, rows in sizes.items():
        (root / f"{name}.sql").write_text(_MIXED.format(rows))
    command = Path(sys.executable).with_name("headrace")
    subprocess.run([command, "build"], cwd=root, check=True, capture_output=True)

    plain = duckdb.connect()
    plain.execute(f"COPY ({_MIXED.format(sizes['small'])}) TO '{root}/small.parquet'")
    plain.execute(f"CREATE VIEW small AS FROM '{root}/small.parquet'")
    serve = [command, "serve", "--no-browser", "--port", "0", "--sql-port", "0"]
    with subprocess.Popen(serve, cwd=root, stdout=PIPE, stderr=PIPE, text=True) as server:
        try:
            url = next(line for line in server.stdout if line.startswith("SQL:")).split()[1]
            with psycopg.connect(url, autocommit=True) as db:

                def small(connection: psycopg.Connection, n: int) -> object:
                    return connection.execute(_SMALL.format(5000 + n)).fetchall()

                for title, each in (("DuckDB alone", plain), ("through the endpoint", db)):
                    timings = [timed(partial(small, each, n)) for n in range(_REPEATS)]
                    yield f"a small query, {title}", timings
                for name in ("large", "larger"):
                    timing = timed(partial(_read_all, db, name))
                    yield f"{sizes[name]:,} rows; server's peak {_peak(server.pid)}", [timing]
        finally:
            server.terminate()


def _read_all(db: psycopg.Connection, table: str) -> None:
    for _ in db.cursor().stream(f"FROM {table}", size=10_000):
        pass


def _peak(pid: int) -> str:
    """The most memory that a process has had, where Linux tells it."""
    status = Path(f"/proc/{pid}/status")
    found = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text())
    return f"{int(found[1]) // 1000} MB" if found else "unknown"
