"""DuckDB's share of a command, with nothing of Headrace. floors.py writes the job and times this.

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
_BATCH_SIZE = 10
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


def _in_order(models: dict[str, Model], work: Callable[[list[Model]], None], size: int) -> None:
    """Work on up to `size` models at a time, as soon as their inputs are done."""
    sorter = TopologicalSorter({name: model["reads"] for name, model in models.items()})
    sorter.prepare()
    running: dict[Future[None], tuple[str, ...]] = {}
    with ThreadPoolExecutor(_THREADS) as threads:
        while sorter.is_active():
            ready = sorter.get_ready()
            for names in (ready[start : start + size] for start in range(0, len(ready), size)):
                running[threads.submit(work, [models[name] for name in names])] = names
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                sorter.done(*running.pop(future))


def compile_all(models: dict[str, Model]) -> None:
    """Parse each query to learn its inputs, bind it, and make the table that its readers bind."""

    def compile_batch(batch: list[Model]) -> None:
        texts = json.dumps([model["sql"] for model in batch])
        _execute("SELECT json_serialize_sql(unnest(?::JSON::VARCHAR[]), skip_empty := true)", texts)
        _execute(" UNION ALL ".join(f"FROM (DESCRIBE {model['sql']}\n)" for model in batch))
        for model in batch:
            if model["is_read"]:
                _execute(f"CREATE TABLE {model['name']} ({model['columns']})")

    _execute("SET GLOBAL enable_optimizer = false; SET threads = 1; SET async_threads = 0")
    _in_order(models, compile_batch, _BATCH_SIZE)


def build_all(models: dict[str, Model]) -> None:
    """Write each table as Parquet, for its readers to scan."""

    def build(batch: list[Model]) -> None:
        [model] = batch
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
        _in_order(models, build, 1)


if __name__ == "__main__":
    command, job = sys.argv[1], json.loads(Path(sys.argv[2]).read_text())
    for namespace in job["namespaces"]:
        _database.execute(f"CREATE SCHEMA {namespace}")
    {"compile": compile_all, "build": build_all}[command](job["models"])
