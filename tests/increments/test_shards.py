"""Queries that are split into tasks, against plain DuckDB. The tasks run here, one by one.

SHARD_SEEDS=100:600 runs other seeds, and more of them.
"""

import os
import pickle
import random
from collections import Counter

import pytest

from headrace.engine.errors import QueryError
from headrace.increments.shards import strategy
from headrace.increments.shards.inputs import DataFiles
from headrace.increments.shards.stages import ShardedQuery
from headrace.increments.shards.strategy import Capacity
from headrace.increments.shards.tasks import IntoTable, run_shard
from headrace.lake.format.objects import TableVersion
from headrace.sql.reasons import RunWhole, WholeReason
from headrace.write import writes
from headrace.write.schemas import new_schema
from tests.increments.conftest import name_of
from tests.support.random_sql import (
    ANYTHING,
    KEY_BY_KEY,
    ROW_BY_ROW,
    SUMS,
    random_relation,
    random_rows,
)

SEEDS = range(*map(int, os.environ.get("SHARD_SEEDS", "0:4").split(":")))
TABLES = ("p", "q", "r")
#: With the first, tasks read the smaller inputs whole. The second has no memory for that.
ROOMY, CRAMPED = Capacity(2, 2**30), Capacity(4, 4000)
ENDINGS = (
    "FROM {0}",
    SUMS,
    SUMS + " ORDER BY a DESC, k LIMIT 3",
    "SELECT count(*), sum(a), max(b), bool_or(k > 3) FROM {0}",
    "SELECT a, b + 1 FROM {0}",
    "SELECT k, a, b FROM {0} ORDER BY ALL LIMIT 5",
    "SELECT b, count(DISTINCT a), median(k) FROM {0} GROUP BY b HAVING count(*) > 1",
    "SELECT a, avg(k), sum(b) * 2 AS twice FROM {0} GROUP BY a HAVING min(b) < 2",
)


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(strategy, "LEAST_BYTES", 1)


def split(pipeline, sql, capacity, fails_at=None):
    """Build a table in tasks, and hold it to DuckDB's answer. Gives its way and its tasks."""
    query, seen = pipeline.query(sql), []
    tables = pipeline.tables | {
        name: TableVersion(new_schema(columns_of(pipeline, view)), view=view)
        for name, view in pipeline.views.items()
    }
    with pipeline.session() as driver, pipeline.session() as node:

        def run(tasks):
            for task in pickle.loads(pickle.dumps(tasks)):
                if len(seen) == fails_at:
                    raise QueryError("It failed.")
                seen.append(task)
                yield run_shard(node, task)

        files = pipeline.state(query)
        try:
            sharded = ShardedQuery(driver, query, pipeline.views.get, tables, files, capacity)
        except RunWhole as whole:
            return whole.reason, []
        before = stored(pipeline)
        written = sharded.run("made", IntoTable((), sharded.columns), run)
        assert stored(pipeline) - before == {file.path for file in written}
        empty = TableVersion(new_schema(sharded.columns))
        pipeline.tables[name_of("made")] = writes.with_written(pipeline.lake.store, empty, written)
        pipeline.check(driver, "made", sql, sharded.split)
    assert [c.name for c in sharded.columns] == pipeline.plain.table("made").columns
    assert sharded.split.tasks == len(seen)
    return sharded.split.way, seen


def columns_of(pipeline, query):
    with pipeline.session() as session:
        return session.describe(session.open(query)).columns


def stored(pipeline):
    return {file.name for file in pipeline.lake.storage.listing("data")}


def fill(pipeline, name, parts):
    first, *others = parts
    pipeline.replace(name, first)
    for rows in others:
        pipeline.append(name, rows)


@pytest.mark.parametrize("seed", SEEDS)
def test_split_queries_give_the_rows_of_whole_ones(pipeline, seed, monkeypatch):
    if seed % 2:  # As if there were very many tasks.
        monkeypatch.setattr("headrace.increments.shards.stages._FEW_FILES", 0)
    rng = random.Random(seed)
    fill(pipeline, "p", [random_rows(rng, 4) for _ in range(rng.randint(2, 5))])
    ordered = [
        f"SELECT * REPLACE (k % 2 + {n} AS k) FROM ({random_rows(rng, 3)})" for n in range(6)
    ]
    fill(pipeline, "q", ordered[:: rng.choice((1, 2))])
    for number in range(3):
        pipeline.plain.sql(random_rows(rng, 4)).write_parquet(f"{pipeline.root}/{number}.parquet")
    pipeline.view("r", "FROM '*.parquet'")
    for forms in (ROW_BY_ROW, KEY_BY_KEY, ANYTHING) * 3:
        ending = rng.choice(ENDINGS)
        sql = ending.format(random_relation(rng, forms, rng.randint(1, 2), TABLES))
        way, _ = split(pipeline, sql, rng.choice((ROOMY, CRAMPED, CRAMPED)))
        if (
            forms is not ANYTHING
            and ending in ENDINGS[:3]
            and way is not WholeReason.COSTLY_EXCHANGE
        ):
            assert not isinstance(way, WholeReason), sql


@pytest.fixture
def shop(pipeline):
    lines = (
        "SELECT (n * 7 % 40)::INT AS id, n % 3 AS kind, n::VARCHAR AS note FROM range({}, {}) t(n)"
    )
    fill(pipeline, "lines", [lines.format(n, n + 90) for n in range(0, 360, 90)])
    orders = "SELECT n::INT AS id, n % 5 AS shop FROM range({}, {}) t(n)"
    fill(pipeline, "orders", [orders.format(n, n + 9) for n in range(0, 36, 9)])
    return pipeline


JOINED = "FROM lines JOIN orders USING (id)"


@pytest.mark.parametrize(
    ("sql", "capacity", "way"),
    [
        (f"SELECT note, shop {JOINED}", ROOMY, "rows"),
        (f"SELECT note, shop {JOINED}", CRAMPED, "keys"),
        (f"SELECT shop, count(note) {JOINED} GROUP BY 1", ROOMY, "sums"),
        (f"SELECT shop, count(note) {JOINED} GROUP BY 1", CRAMPED, "keys"),
        ("SELECT id, median(shop) FROM orders GROUP BY id", Capacity(2, 2**30), "ranges"),
        ("SELECT id FROM lines UNION ALL SELECT id FROM orders UNION ALL SELECT 7", ROOMY, "rows"),
        ("SELECT kind, median(id) FROM lines GROUP BY 1", ROOMY, WholeReason.COSTLY_EXCHANGE),
        ("FROM orders WHERE id IN (SELECT id FROM lines WHERE note > '8')", CRAMPED, "keys"),
        ("FROM orders o WHERE NOT EXISTS (FROM lines WHERE kind = o.shop)", CRAMPED, "keys"),
        (
            "FROM orders WHERE id NOT IN (SELECT kind FROM lines WHERE id > 0)",
            CRAMPED,
            WholeReason.SUBQUERY,
        ),
        ("SELECT note FROM lines l JOIN orders o ON l.kind = o.id", CRAMPED, "keys"),
        ("SELECT note, shop FROM lines l FULL JOIN orders o ON l.id = o.id", CRAMPED, "keys"),
        ("SELECT lag(note) OVER (PARTITION BY id ORDER BY note) FROM lines", CRAMPED, "keys"),
        ("SELECT median(id) FROM lines", CRAMPED, WholeReason.AGGREGATE),
        ("SELECT rank() OVER (ORDER BY id) FROM lines", CRAMPED, WholeReason.WINDOW),
        ("FROM lines ORDER BY id", CRAMPED, WholeReason.ORDER_BY),
        ("SELECT id, random() FROM lines", CRAMPED, WholeReason.VOLATILE),
    ],
)
def test_the_way_follows_from_the_query_and_the_cluster(shop, sql, capacity, way):
    assert split(shop, sql, capacity)[0] == way


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT avg(id * 1.37), 5, avg(id) FILTER (kind > 9) FROM lines",
        "SELECT id % 17, avg(id * -0.0137), avg(kind * 1.01), sum(kind * 1.01) FROM lines GROUP BY 1",
        "SELECT kind, avg(id / 4), sum(id / 4), max(if(id = 7 + kind, 'nan', id / 4)) FROM lines GROUP BY 1",
        "SELECT sum(id) AS id FROM lines GROUP BY kind HAVING id > 2300",
        "SELECT id % 4 AS k, k + 1, sum(kind) AS t, t / count(*) FROM lines GROUP BY k HAVING k > 0",
        "SELECT kind, sum(id) / sum(sum(id)) OVER () FROM lines GROUP BY kind",
        "SELECT count(*) + 1 FROM lines WHERE id < 0 HAVING count(*) < 3",
        "WITH t AS (SELECT id, count(note) AS n FROM lines GROUP BY ALL) FROM t JOIN orders USING (id)",
        "SELECT median(n) FROM (SELECT id, sum(kind) AS n FROM lines GROUP BY id)",
    ],
)
def test_what_follows_the_sums_is_done_with_their_totals(shop, sql):
    way, tasks = split(shop, sql, ROOMY)
    sent = Counter(f.path for task in tasks for shard in task.shown.values() for f in shard.files)
    assert way == "sums" and {sent[file.path] for file in shop.files("lines")} == {1}


@pytest.mark.parametrize("join", ["JOIN", "LEFT JOIN", "RIGHT JOIN", "ANTI JOIN"])
def test_a_key_may_be_too_large_for_the_other_side(shop, join):
    wide = "SELECT id + kind * 5000000000 AS wide FROM lines"
    assert split(shop, f"FROM ({wide}) {join} orders ON wide = id", CRAMPED)[0] == "keys"


@pytest.mark.parametrize("join", ["JOIN", "LEFT JOIN", "FULL JOIN", "SEMI JOIN", "ANTI JOIN"])
@pytest.mark.parametrize("on", ["USING (id)", "ON l.id = o.id AND kind <> shop"])
def test_no_task_of_a_large_join_gets_a_whole_input(shop, join, on):
    _, tasks = split(shop, f"SELECT note FROM lines l {join} orders o {on}", CRAMPED)
    shards = [shard for task in tasks for shard in task.shown.values()]
    assert all(isinstance(shard, DataFiles) for shard in shards)
    sent = Counter(file.path for shard in shards for file in shard.files)
    assert max(shard.rows for shard in shards) <= 120
    assert {sent[file.path] for name in ("lines", "orders") for file in shop.files(name)} == {1}


def test_a_final_order_reaches_the_table(shop):
    split(shop, "SELECT id, count(*) FROM lines GROUP BY 1 ORDER BY id DESC", CRAMPED)
    assert [int(id) for id, _ in shop.rows] == [*range(40)][::-1]


def test_a_key_may_fail_on_rows_that_the_query_leaves_out(shop):
    shop.append("lines", "SELECT 1 AS id, 9 AS kind, 'none' AS note")
    sql = "SELECT note::INT % 7 AS k, median(id) FROM lines WHERE kind < 9 GROUP BY 1"
    assert split(shop, sql, CRAMPED)[0] == "keys"


@pytest.mark.parametrize("fails_at", [2, 9])
def test_a_failure_leaves_no_file(shop, fails_at):
    before = stored(shop)
    with pytest.raises(QueryError):
        split(shop, f"SELECT note, shop {JOINED}", CRAMPED, fails_at)
    assert stored(shop) == before


def test_files_outside_the_lake_are_read_as_among_all(pipeline):
    root, plain = pipeline.root, pipeline.plain
    plain.execute(f"COPY (FROM range(9000) t(n)) TO '{root}/big[1].parquet' (ROW_GROUP_SIZE 2048)")
    way, tasks = split(pipeline, "SELECT n + 1 FROM read_parquet('big*', filename = true)", CRAMPED)
    assert way == "rows" and len(tasks) > 2
    for day, text in enumerate(["x\n1.5\n", "x,y\n2,a\n", "x\n3\n"]):
        (root / f"day={day}").mkdir()
        (root / f"day={day}/a.csv").write_text(text)
    scan = "read_csv(['*/a.csv', 'day=1/*'], union_by_name = true)"
    assert split(pipeline, f"FROM {scan}", Capacity(3, 2**30))[0] == "rows"
    assert split(pipeline, "FROM 'day=0/a.csv'", ROOMY)[0] is WholeReason.ONE_FILE
