"""The scenario of benchmark.py that reads through `headrace serve --sql-port`."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from subprocess import PIPE

import duckdb
import psycopg
from timing import Bench, Results, Timing, timed

_REPEATS = 100
_MIXED = """
    SELECT n AS id, n % 10 AS kind, (n / 7)::DECIMAL(12,2) AS amount, n / 3 AS share,
        'name ' || n AS name, TIMESTAMP '2026-01-01' + to_seconds(n) AS seen
    FROM range({}) t(n)
"""
_SMALL = "SELECT kind, count(*), sum(amount) FROM small WHERE id < {} GROUP BY kind ORDER BY kind"


def endpoint(bench: Bench) -> Results:
    """It needs Linux, which tells the server's processor time and memory."""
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
                    small(each, -1)
                    calls = [partial(small, each, n) for n in range(_REPEATS)]
                    yield f"a small query, {title}", _timed_with(server.pid, calls)
                for name in ("large", "larger"):
                    timings = _timed_with(server.pid, [partial(_read_all, db, name)])
                    yield f"{sizes[name]:,} rows; server's peak {_peak(server.pid)}", timings
        finally:
            server.terminate()


def _read_all(db: psycopg.Connection, table: str) -> None:
    for _ in db.cursor().stream(f"FROM {table}", size=10_000):
        pass


def _timed_with(pid: int, calls: Sequence[Callable[[], object]]) -> list[Timing]:
    """Each call gets an equal share of the server's processor time, which is counted coarsely."""
    before = _cpu(pid)
    timings = list(map(timed, calls))
    share = (_cpu(pid) - before) / len(calls)
    return [Timing(each.wall, each.cpu + share) for each in timings]


def _cpu(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _peak(pid: int) -> str:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return f"{int(kilobytes) // 1000} MB"
