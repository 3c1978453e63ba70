"""A scenario that imports text files, beside plain DuckDB turning the same files into Parquet."""

import sys
from functools import partial
from pathlib import Path

import duckdb
from timing import COMMAND, Bench, Results, run, timed

_ROUNDS = 3
_ROWS = """
SELECT range AS id, hash(range) % 50000 AS customer,
    (hash(range, 1) % 1000000 / 100)::DECIMAL(12, 2) AS amount, range / 7 AS score,
    range % 3 = 0 AS paid, DATE '2020-01-01' + (range % 2000)::INT AS day,
    TIMESTAMP '2020-01-01' + to_seconds(range * 61) AS changed,
    ['new', 'sent', 'done'][range % 3 + 1] AS status,
    CASE WHEN range % 10 > 0 THEN 'Note "' || md5(range::TEXT) || '", kept' END AS note
FROM range({rows})
"""
_PLAIN = """import duckdb; duckdb.sql("COPY (FROM '{file}') TO 'plain.parquet'")"""


def imports(bench: Bench) -> Results:
    for suffix, most in (("csv", 300 * bench.size), ("jsonl", 200 * bench.size)):
        for rows in (most // 10, most):
            file = bench.root / f"rows.{suffix}"
            duckdb.sql(f"COPY ({_ROWS.format(rows=rows)}) TO '{file}'")
            for tool, command in {
                "import": [COMMAND, "import", "t", file, "--mode", "replace", "--lake", "imports"],
                "bare_import.py": [
                    sys.executable,
                    Path(__file__).with_name("bare_import.py"),
                    file,
                ],
                "plain DuckDB": [sys.executable, "-c", _PLAIN.format(file=file)],
            }.items():
                title = f"{tool}, {file.stat().st_size / 1e6:,.0f} MB of .{suffix}"
                yield title, [timed(partial(run, bench.root, *command)) for _ in range(_ROUNDS)]
            file.unlink()
