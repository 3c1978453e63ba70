"""Scenarios that export a hundred times the bench's size in rows to PostgreSQL.

If DLT_PYTHON names a Python with `dlt[postgres,parquet]` and `adbc-driver-postgresql`, dlt does the
same job in each of its quick set-ups. CPU times leave the server out.
"""

import os
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from timing import Bench, Results, Timing, timed

from headrace import Client

_ROUNDS = 3
_ROWS = """
MODEL (materialized table);
SELECT n AS id, (hash(n) % 50000)::INTEGER AS customer,
    (hash(n, 1) % 1000000 / 100)::DECIMAL(12, 2) AS amount, hash(n, 2) % 100000 / 7 AS score,
    n % 3 = 0 AS paid, DATE '2020-01-01' + (n % 2000)::INTEGER AS day,
    TIMESTAMPTZ '2020-01-01 00:00:00+00' + to_microseconds(n * 61000003) AS changed,
    if(n % 1000 < {changed}, 'void', ['new', 'sent', 'done'][n % 3 + 1]) AS status,
    if(n % 10 = 0, NULL, 'Note "' || md5(n::VARCHAR) || '", kept') AS note
FROM range({rows}) AS t(n)
"""
_DLT = """
import sys, dlt, pyarrow as pa, pyarrow.parquet as pq
file, address, format = sys.argv[1:]
batches = (pa.table(batch) for batch in pq.ParquetFile(file).iter_batches(100_000))
pipeline = dlt.pipeline("bench", destination=dlt.destinations.postgres(address), dataset_name="dlt")
pipeline.run(batches, table_name="orders", write_disposition="replace", loader_file_format=format)
"""
_DLT_SETTINGS = {"RUNTIME__DLTHUB_TELEMETRY": "false", "DATA_WRITER__DISABLE_COMPRESSION": "true"}
#: With several files, dlt loads them in parallel.
_DLT_FILES = {"one file": {}, "several files": {"DATA_WRITER__FILE_MAX_ITEMS": "100000"}}
_DIGEST = "SELECT count(*), sum(hashtext(orders::text)) FROM {}.orders"


def export(bench: Bench) -> Results:
    sys.path.append(str(Path(__file__).parents[1]))
    from tests.support.servers import postgres

    (root := bench.root / "export").mkdir()
    (root / "headrace.toml").write_text('name = "export"')
    client, rows = Client(root), 100 * bench.size
    timings: defaultdict[str, list[Timing]] = defaultdict(list)

    def build(changed: int) -> None:
        (root / "orders.sql").write_text(_ROWS.format(rows=rows, changed=changed))
        client.build()

    def run(title: str, *command: object, **variables: str) -> None:
        options = {"cwd": root, "env": os.environ | variables, "stdout": subprocess.DEVNULL}
        server.execute("CHECKPOINT")
        timings[title].append(timed(partial(subprocess.run, command, check=True, **options)))

    with contextmanager(postgres.__wrapped__)() as server:
        ours = (
            Path(sys.executable).with_name("headrace"),
            "export",
            "orders",
            "--to",
            server.url(),
        )
        for turn in range(_ROUNDS):
            build(changed=0)
            run(f"{rows:,} rows", *ours)
            expected = server.execute(_DIGEST.format("public"))
            client.query_to_parquet_file(file := root / "orders.parquet", "FROM orders")
            for format in ("csv", "parquet") if "DLT_PYTHON" in os.environ else ():
                for files, settings in _DLT_FILES.items():
                    state = {"DLT_DATA_DIR": str(bench.root / f"dlt {turn} {format} {files}")}
                    command = (os.environ["DLT_PYTHON"], "-c", _DLT, file, server.url(), format)
                    run(f"dlt, {format}, {files}", *command, **_DLT_SETTINGS, **settings, **state)
                    assert server.execute(_DIGEST.format("dlt")) == expected, "dlt's rows differ"
                    server.execute("DROP SCHEMA dlt CASCADE")
            build(changed=1)
            run("again, with 0.1% changed", *ours)
            run("again, unchanged", *ours)
            server.execute("DROP TABLE orders")
    yield from timings.items()


SCENARIOS = (export,)
