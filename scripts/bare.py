"""DuckDB's share of a first build, with nothing of Headrace. floors.py writes the job.

It reads no project, runs no audit, and keeps no cache, checksum or commit.
"""

import json
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import duckdb

_THREADS = (os.cpu_count() or 1) + 1
#: So many are taken to be small, and get the settings that Headrace gives small queries.
_MANY_MODELS = 100
_PARQUET = "FORMAT parquet, WRITE_BLOOM_FILTER false, RETURN_STATS"

Model = dict[str, Any]
_database, _local = duckdb.connect(), threading.local()


def _execute(sql: str, *values: object) -> list[tuple[Any, ...]]:
    if not hasattr(_local, "cursor"):
        _local.cursor = _database.cursor()
        _local.cursor.execute(f"USE {job['namespace']}")
    return _local.cursor.execute(sql, values or None).fetchall()


def _in_order(models: dict[str, Model], work: Callable[[Model], None]) -> None:
    """Work on each model as soon as its inputs are done."""
    sorter = TopologicalSorter({name: model["reads"] for name, model in models.items()})
    sorter.prepare()
    running: dict[Future[None], str] = {}
    with ThreadPoolExecutor(_THREADS) as threads:
        while sorter.is_active():
            for name in sorter.get_ready():
                running[threads.submit(work, models[name])] = name
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                sorter.done(running.pop(future))


def build_all(models: dict[str, Model]) -> None:
    """Write each table as Parquet, for its readers to scan."""

    def build(model: Model) -> None:
        name, sql = model["name"], model["sql"]
        if model["is_stored"]:
            file = f"{folder}/{os.urandom(8).hex()}.parquet"
            limit = "" if are_small else ", DICTIONARY_SIZE_LIMIT 4096"
            _execute(f"COPY ({sql}\n) TO '{file}' ({_PARQUET}{limit})")
            sql = f"FROM '{file}'"
        _execute(f"CREATE VIEW {name} WITH (DEFER_BINDING) AS {sql}")

    if are_small := len(models) >= _MANY_MODELS:
        _execute(f"SET async_threads = 0; SET external_threads = {os.cpu_count()}")
    with tempfile.TemporaryDirectory(dir=".") as folder:
        _in_order(models, build)


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[1]).read_text())
    for namespace in job["namespaces"]:
        _database.execute(f"CREATE SCHEMA {namespace}")
    build_all(job["models"])
