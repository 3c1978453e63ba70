"""Random pipelines under random changes, against plain DuckDB over the whole input.

INCREMENT_SEEDS=100:600 runs other seeds, and more of them.
"""

import os
import random

import pytest

from headrace.increments.update import Method
from headrace.sql.reasons import WholeReason
from tests.support.random_sql import (
    ANYTHING,
    KEY_BY_KEY,
    ROW_BY_ROW,
    SUMS,
    TOTALS,
    random_relation,
    random_rows,
)

SEEDS = range(*map(int, os.environ.get("INCREMENT_SEEDS", "0:6").split(":")))
TABLES = ("p", "q", "r")
LOOKUP = """SELECT t.{y} AS k, count(*) AS n, sum(s.a) AS a, max(t.b) AS b
    FROM {0} s LEFT JOIN {1} t ON s.k = t.{x} GROUP BY 1"""


def change(rng, pipeline, name):
    kind = rng.choice(("append",) * 4 + ("delete", "update") * 2 + ("replace", "empty", "compact"))
    if kind in ("delete", "update"):
        pipeline.delete(
            name, f"{rng.choice('ka')} IS NOT DISTINCT FROM {rng.choice((0, 1, 2, 'NULL'))}"
        )
    if kind in ("append", "update"):
        pipeline.append(name, random_rows(rng, rng.randint(1, 3)))
    if kind in ("replace", "empty"):
        pipeline.replace(name, random_rows(rng, 6 if kind == "replace" else 0))
    if kind == "compact":
        pipeline.compact(name)


@pytest.mark.parametrize("seed", SEEDS)
def test_tables_hold_what_whole_runs_give(pipeline, seed, monkeypatch):
    if seed % 2:  # As if every change touched many keys.
        monkeypatch.setattr("headrace.increments.keys._MOST_LISTED", 0)
    rng = random.Random(seed)
    for name in TABLES:
        pipeline.replace(name, random_rows(rng, 8))
    pipeline.model("by_rows", "FROM " + random_relation(rng, ROW_BY_ROW, 2, TABLES))
    pipeline.model("by_keys", "FROM " + random_relation(rng, KEY_BY_KEY, 2, (*TABLES, "by_rows")))
    pipeline.model("sums", SUMS.format(rng.choice(("by_rows", "by_keys", "p"))))
    pipeline.model(
        "top", SUMS.format("q") + f" ORDER BY {rng.choice(('ALL', 'a DESC, k'))} LIMIT 3"
    )
    pipeline.model("totals", TOTALS)
    looked_up = random_relation(rng, ROW_BY_ROW, seed % 2, TABLES)
    columns = {"x": rng.choice("kab"), "y": rng.choice("kab")}
    pipeline.model("lookup", LOOKUP.format(rng.choice(TABLES), looked_up, **columns))
    pipeline.view("v", "FROM " + random_relation(rng, ANYTHING, 1, TABLES))
    for name in ("free", "freer"):
        pipeline.model(name, "FROM " + random_relation(rng, ANYTHING, 2, (*TABLES, "v", "by_keys")))
    pipeline.build()
    for _ in range(4):
        for name in rng.sample(TABLES, rng.randint(1, 2)):
            change(rng, pipeline, name)
        ways = pipeline.build()
        assert ways["by_rows"] in (Method.ROWS, Method.NOTHING)
        assert isinstance(ways["by_keys"], Method), pipeline.models["by_keys"].sql
        assert isinstance(ways["sums"], Method) and isinstance(ways["lookup"], Method)
        for name, way in ways.items():
            assert way not in (WholeReason.FAILED, WholeReason.ROWS_NOT_FOUND), (
                pipeline.models[name].sql,
                pipeline.outcomes[name].__cause__,
            )
