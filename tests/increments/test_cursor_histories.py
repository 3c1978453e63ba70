"""Random histories of a cursor model's input, against plain DuckDB over all rows that ever came.

For more of them: CURSOR_SEEDS=100:400 pytest tests/increments/test_cursor_histories.py
"""

import os
import random
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.projects import plain_duckdb

SEEDS = range(*map(int, os.environ.get("CURSOR_SEEDS", "0:8").split(":")))
#: Five days before summer time ends in Berlin, and just before a month does.
FIRST_DAY = datetime(2026, 10, 21)
ROW_WISE = [
    "SELECT d, id, v * {factor} AS v FROM raw",
    "SELECT d::DATE + 30 AS d, id, v * {factor} AS v FROM raw",
    "SELECT d, id, v * rate * {factor} AS v FROM raw JOIN rates USING (k)",
    "SELECT timezone('Asia/Tokyo', d::TIMESTAMPTZ) AS d, id, v + {factor} AS v FROM raw",
]
GROUPED = [
    "SELECT d::DATE AS d, k, sum(v * {factor}) AS v FROM raw WHERE v > 1 GROUP BY ALL",
    "SELECT date_trunc('month', d) AS d, count(*) * {factor} AS v FROM raw GROUP BY 1",
    "SELECT last_day(d) AS d, sum(v * rate) + {factor} AS v FROM raw JOIN rates USING (k) GROUP BY 1",
    "SELECT date_trunc('hour', d) AS d, sum(v) * {factor} AS v FROM raw GROUP BY 1",
    "SELECT d, id, sum(v * {factor}) OVER (ORDER BY d) AS v FROM raw",
    "SELECT d, id, count(*) OVER (PARTITION BY k) * {factor} AS v FROM raw",
    "SELECT max(d) AS d, k, sum(v) * {factor} AS v FROM raw GROUP BY k",
]
PYTHON = """
    import duckdb, headrace

    @headrace.model(materialized="incremental", incremental_strategy="{strategy}", cursor="d",
                    cursor_type="timestamp", cursor_inputs={{"raw": "d"}}, {key})
    def t(raw=headrace.Model("raw"), rates=headrace.Model("rates")):
        own = duckdb.connect()
        own.execute("SET TimeZone = '{zone}'")
        return own.sql("{sql}").to_arrow_table()
"""


class World:
    """`ever` has every row that counts, and `shown` the ids of those that the input holds."""

    def __init__(self, project, seed):
        self.project, self.random = project, (pick := random.Random(seed))
        self.strategy = pick.choice(["delete_insert", "delete_insert", "append", "merge"])
        self.sql = pick.choice(ROW_WISE + GROUPED * (self.strategy == "delete_insert"))
        self.kind = ("table", "view", "file", "model")[seed % 4]
        self.zone = pick.choice(["UTC", "Europe/Berlin"])
        self.type = pick.choice(["DATE", "TIMESTAMP", "TIMESTAMPTZ"])
        self.options = pick.choice(
            ["", "cursor_grain day, lookback 1d,", "incremental_mode microbatch, batch_size 2d,"]
        )
        self.is_export, self.is_python = pick.random() < 0.35, pick.random() < 0.15
        self.is_keyed = self.strategy == "merge" or (self.strategy == "append" and seed % 3 == 0)
        self.ever, self.shown, self.ids, self.today, self.factor, self.rate = {}, set(), 0, 0, 1, 1
        self.oracle = plain_duckdb()
        self.oracle.execute(f"SET TimeZone = '{self.zone}'")
        self.log = [str(vars(self))]

    def add(self, day, count=1):
        for _ in range(count):
            self.ids += 1
            at = day if day is None else FIRST_DAY + timedelta(day, 1800 * self.random.randrange(8))
            self.ever[self.ids] = {"d": at, "id": self.ids, "k": self.ids % 3, "v": self.ids % 5}
            self.shown.add(self.ids)

    def day_of(self, key):
        return (at := self.ever[key]["d"]) and (at - FIRST_DAY).days

    def some_row(self):
        """Not of the input's first day, where a row that leaves may have aged out."""
        lowest = min(day for day in map(self.day_of, self.shown) if day is not None)
        keys = [key for key in sorted(self.shown) if self.day_of(key) != lowest]
        return self.random.choice(keys) if keys else None

    def next_day(self):
        self.today += 1
        if self.is_export:
            self.shown.clear()
        self.add(self.today, 5)

    def late(self):
        if self.is_export:
            self.next_day()
        self.add(self.random.randrange(self.today))

    def resend(self):
        day = self.random.randrange(1, self.today + 1)
        self.shown = {key for key in self.ever if self.day_of(key) == day}
        self.ever[min(self.shown)]["v"] += 10

    def correct(self):
        self.ever[self.random.choice(sorted(self.shown))]["v"] += 10

    def delete(self):
        if key := self.some_row():
            self.shown.remove(key)
            if self.strategy == "delete_insert":
                del self.ever[key]

    def age(self):
        self.next_day()
        days = {key: self.day_of(key) for key in self.shown}
        self.shown = {key for key, day in days.items() if day is None or day >= self.today - 1}

    def far_future(self):
        self.add(27_000)

    def undated(self):
        self.add(None)

    def edit(self):
        self.factor += 1

    def lookup(self):
        self.rate += 1

    def step(self):
        steps = [self.next_day, self.late, self.correct, self.edit, self.lookup, self.empty]
        steps += [self.resend] * 2 if self.is_export else [self.delete, self.age] * 2
        steps += [] if self.is_export else [self.far_future, self.undated]
        step = self.random.choice(steps)
        self.log.append(step.__name__)
        step()
        self.build(self.shown)
        if step in (self.edit, self.lookup) and self.ever.keys() - self.shown:
            self.check(only=self.shown)
            self.project.build(start_cursor="2000-01-01")  # Periods that aged out are kept so far.
            if self.strategy != "delete_insert":
                return False
        self.check()
        return True

    def empty(self):
        self.build([])
        self.check()

    def rows(self, keys):
        columns = [("d", pa.timestamp("us")), *((name, pa.int32()) for name in ("id", "k", "v"))]
        given = pa.Table.from_pylist([self.ever[key] for key in sorted(keys)], pa.schema(columns))
        self.oracle.register("given", given)
        d = "timezone('UTC', d)" if self.type == "TIMESTAMPTZ" else f"d::{self.type}"
        return self.oracle.sql(f"SELECT * REPLACE ({d} AS d) FROM given").to_arrow_table()

    def build(self, keys):
        project, sql = self.project, self.sql.format(factor=self.factor)
        pq.write_table(self.rows(keys), path := project.root / "export.parquet")
        key = "unique_key [id]," if self.is_keyed else ""
        files = {
            "headrace.toml": f'name = "shop"\ntimezone = "{self.zone}"',
            "rates.sql": self.rates(),
            "t.sql": f"MODEL (materialized incremental, incremental_strategy {self.strategy}, {key}"
            f"{self.options} cursor d, cursor_type timestamp, cursor_inputs (raw d));\n{sql}",
        }
        if self.is_python:
            key = 'unique_key=["id"]' if key else ""
            del files["t.sql"]
            files["t.py"] = PYTHON.format(strategy=self.strategy, key=key, zone=self.zone, sql=sql)
        files |= {
            "table": {},
            "view": {"raw.sql": "MODEL (materialized view); FROM landed WHERE id > 0"},
            "file": {"raw.sql": "MODEL (materialized none); FROM 'export.parquet'"},
            "model": {"raw.sql": "FROM 'export.parquet'"},
        }[self.kind]
        project.write(files)
        if self.kind in ("table", "view"):
            name = "raw" if self.kind == "table" else "landed"
            project.client.import_files(name, [str(path)], mode="replace")
        project.build()

    def rates(self):
        return f"SELECT k::INT AS k, (k + {self.rate})::INT AS rate FROM range(3) r(k)"

    def check(self, only=None):
        """With `only`, just the rows that come of those ids."""
        self.oracle.register("raw", self.rows(self.ever))
        self.oracle.execute(f"CREATE OR REPLACE VIEW rates AS {self.rates()}")
        if only and " id," not in self.sql:
            return
        where = f"WHERE id IN {tuple(only)}" if only else ""
        texts = "SELECT COLUMNS(*)::VARCHAR FROM ({}) {} ORDER BY ALL"
        expected = self.oracle.sql(texts.format(self.sql.format(factor=self.factor), where))
        assert self.project.rows(texts.format("FROM t", where)) == expected.fetchall(), self.log


@pytest.mark.parametrize("seed", SEEDS)
def test_the_table_is_the_query_over_all_rows_that_ever_came(project, seed):
    world = World(project, seed)
    world.next_day()
    world.build(world.shown)
    for _ in range(7):
        if not world.step():
            break
