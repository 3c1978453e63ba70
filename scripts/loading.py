"""Scenarios that load a hundred times the bench's size in rows from PostgreSQL.

If DLT_PYTHON names a Python with `dlt[sql_database,parquet]`, `psycopg2` and `connectorx`, dlt
copies the same table to Parquet with each of its quick back ends. CPU times leave the server out.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
from timing import COMMAND, Bench, Results, Timing, timed

from headrace import Client

_ROUNDS = 3
_TABLE = """
CREATE TABLE orders AS SELECT n::bigint AS id, abs(hashint4(n)) % 50000 AS customer,
    (abs(hashint4(-n)) % 1000000 / 100.0)::numeric(12, 2) AS amount, n / 7::float8 AS score,
    n % 3 = 0 AS paid, date '2020-01-01' + n % 2000 AS day,
    timestamptz '2020-01-01 00:00+00' + n * interval '61.000003 s' AS changed,
    (ARRAY['new', 'sent', 'done'])[n % 3 + 1] AS status,
    CASE WHEN n % 10 > 0 THEN 'Note "' || md5(n::text) || '", kept' END AS note
FROM generate_series(1, {rows}) AS n;
ALTER TABLE orders ADD PRIMARY KEY (id)
"""
#: Each touches one row in a thousand. Those all over the table make the lake rewrite every file.
_CHANGES = {
    "0.1% changed, all over": """
        UPDATE orders SET status = 'void' || {turn} WHERE id % 1250 = 1;
        DELETE FROM orders WHERE id % 5000 = 2 + {turn}""",
    "0.1% changed, the newest": """
        UPDATE orders SET status = 'late' || {turn}
        WHERE id > (SELECT max(id) FROM orders) - {rows} / 1000""",
    "0.1% new": """
        INSERT INTO orders SELECT id + (SELECT max(id) FROM orders), customer, amount, score, paid,
            day, changed, status, note FROM orders WHERE id <= {rows} / 1000""",
    "unchanged": "SELECT",
}
_SOURCE = """
sources:
  - {name: orders, from: "${ENV:APP_DB}", from_table: orders,
     write_strategy: merge, unique_key: [id], cursor_column: changed}
"""
_DLT = """
import os, sys, dlt
from dlt.sources.sql_database import sql_table
backend, folder = sys.argv[1:]
address = os.environ["APP_DB"].partition("?")[0] + "?sslmode=disable"
options = {"backend_kwargs": {"conn": address}} if backend == "connectorx" else {}
table = sql_table(address.replace("://", "+psycopg2://"), "orders", backend=backend,
    chunk_size=100_000, reflection_level="full_with_precision", **options)
dlt.pipeline("bench", destination=dlt.destinations.filesystem(folder), dataset_name="app").run(
    table, write_disposition="replace", loader_file_format="parquet")
"""
_DIGEST = """
SELECT count(*), sum(hash(id::BIGINT, customer::BIGINT, amount::DECIMAL(18, 2), score, paid, day,
    epoch_us(changed), status, note))::VARCHAR FROM {}
"""


def load(bench: Bench) -> Results:
    timings: dict[str, list[Timing]] = {}
    with _application(rows := 100 * bench.size) as server:

        def run(title: str, root: Path, *command: object) -> None:
            timings.setdefault(title, []).append(timed(partial(_run, server, root, *command)))

        for turn in range(_ROUNDS):
            root = _project(bench.root / f"load {turn}")
            run(f"{rows:,} rows", root, COMMAND, "build")
            expected = Client(root).query(_DIGEST.format("orders")).to_pylist()[0]
            for backend in ("pyarrow", "connectorx") if "DLT_PYTHON" in os.environ else ():
                (folder := root / backend).mkdir()
                run(
                    f"dlt, {backend}", folder, os.environ["DLT_PYTHON"], "-c", _DLT, backend, folder
                )
                [found] = duckdb.sql(_DIGEST.format(f"'{folder}/app/orders/*.parquet'")).fetchall()
                assert found == tuple(expected.values()), "dlt's rows differ"
            for title, change in _CHANGES.items():
                server.execute(change.format(rows=rows, turn=turn))
                server.execute("VACUUM orders")
                run(f"again, {title}", root, COMMAND, "build")
    yield from timings.items()


def load_memory(bench: Bench) -> Results:
    for rows in (100 * bench.size, 1000 * bench.size):
        with _application(rows) as server:
            root, peaks = _project(bench.root / f"load memory {rows}"), []
            for title in ("rows", "rows again"):
                timing = timed(partial(_run, server, root, COMMAND, "build", peaks=peaks))
                yield f"{rows:,} {title}, in at most {peaks[-1]:,} MB", [timing]
                server.execute(_CHANGES["0.1% changed, all over"].format(turn=0))


@contextmanager
def _application(rows: int) -> Iterator[Any]:
    sys.path.append(str(Path(__file__).parents[1]))
    from tests.support.servers import postgres

    with contextmanager(postgres.__wrapped__)() as server:
        server.execute(_TABLE.format(rows=rows))
        server.execute("VACUUM ANALYZE orders")
        yield server


def _project(root: Path) -> Path:
    (root / "sources").mkdir(parents=True)
    (root / "headrace.toml").write_text('name = "load"')
    (root / "sources/app.yml").write_text(_SOURCE)
    return root


def _run(server: Any, root: Path, *command: Any, peaks: list[int] | None = None) -> None:
    """Run a command, and add the most megabytes that it held to `peaks`."""
    settings = {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": str(root / "state")}
    variables = os.environ | settings | {"APP_DB": server.url()}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=root, env=variables, **pipes) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert not status, output
    if peaks is not None:
        peaks.append(usage.ru_maxrss // 1024)


SCENARIOS = (load, load_memory)
