"""Random projects under random histories, through the client, against plain DuckDB.

After each step every table, and every audit's verdict, is compared with a whole run over the whole
input. PROJECT_SEEDS=100:600 runs other seeds, and more of them.
"""

import os
import random
from collections import Counter

import pytest

from headrace.increments import audits
from headrace.increments.update import ALWAYS
from tests.support.projects import plain_duckdb
from tests.support.random_sql import (
    ANYTHING,
    KEY_BY_KEY,
    ROW_BY_ROW,
    SUMS,
    random_relation,
    random_rows,
)

SEEDS = range(*map(int, os.environ.get("PROJECT_SEEDS", "0:3").split(":")))
STEPS = int(os.environ.get("PROJECT_STEPS", "6"))
CHANGES = ("append", "append", "late", "duplicate", "update", "delete", "replace", "empty")
EVENTS = ("edit", "branch", "rollback", "compact", "gc", "fail")
#: These must run in part, unless the step gave them one of the reasons that it names.
PROVED = ("by_rows", "by_keys", "sums", "py")

PYTHON = """\
@model(materialization_strategy="REPLACE", row_wise=True)
def py(rows=Model("seen", filter="b > 0")):
    return rows.take(pa.array([i for i, a in enumerate(rows["a"].to_pylist()) for _ in range(a or 0)], "int64"))
"""
PYTHON_AS_SQL = (
    "SELECT * EXCLUDE (copy) FROM (SELECT *, unnest(range(a)) copy FROM seen WHERE b > 0)"
)
SOURCES = """
    sources:
      - name: files
        expression: FROM 'data/*.parquet'
      - name: checked
        table: p
        columns:
          - name: b
            audits:
              - relationships: {to: '__source("parents")', field: k, severity: warn}
          - name: k
            audits:
              - accepted_values: {values: [0, 1, 2, 3, 4], severity: warn}
      - name: parents
        table: q
"""
#: By a part of each audit's id, the rows that offend it.
OFFENDERS = {
    "relationships": "FROM p WHERE b NOT IN (SELECT k FROM q WHERE k NOTNULL)",
    "accepted_values": "FROM p WHERE k = 5",
    "unique": "SELECT k FROM rare WHERE k NOTNULL GROUP BY k HAVING count(*) > 1",
    "not_null": "FROM rare WHERE k ISNULL",
}
RARE = "columns (k (audits [unique (severity warn), not_null (severity warn)]))"


class History:
    """A project, and the same inputs and queries in plain DuckDB."""

    def __init__(self, project, seed):
        self.project, self.client, self.rng = project, project.client, random.Random(seed)
        self.plain = plain_duckdb().execute("SET threads = 1")
        self.branch, self.files, self.queries, self.built = "main", 0, {}, []
        self.offenders = dict(OFFENDERS)
        self.ways = Counter()
        #: The reasons to run whole that the steps since the last build have given.
        self.excused = {"new"}
        (project.root / "data").mkdir()
        for name in "pq":
            self.put(name, random_rows(self.rng, 8), "replace")
        self.add_file()
        self.declare(has_python=seed % 4 == 0)

    def declare(self, has_python):
        project, rng = self.project, self.rng
        project.write({"sources/raw.yml": SOURCES})
        project.write({"models/r.sql": 'MODEL (materialized view); FROM __source("files")'})
        self.model("seen", self.query(ROW_BY_ROW, 1, "pqr"), rng.choice(("none", "view")))
        if has_python:
            project.write({"models/py.py": PYTHON})
            self.queries["py"] = ("TABLE", PYTHON_AS_SQL)
        inputs = ("p", "q", "seen", "py" if has_python else "r")
        self.model("by_rows", self.query(ROW_BY_ROW, 1, inputs))
        self.model("by_keys", self.query(KEY_BY_KEY, rng.randint(1, 2), (*inputs, "by_rows")))
        self.model("sums", SUMS.format(rng.choice(("by_rows", "by_keys"))))
        self.model("rare", "SELECT k, b FROM q WHERE a = 0", rng.choice(("table", "view")), RARE)
        self.model("free", self.query(ANYTHING, 2, (*inputs, "by_keys")))
        odd = self.query(ANYTHING, 1, ("p", "q", "r", "by_keys")) + " odd WHERE k = 1 AND a = 1"
        self.offenders["odd"] = odd
        project.write(
            {
                "audits/singular/odd.sql": f"AUDIT (severity warn); {odd}",
                "audits/singular/stop.sql": "AUDIT (); FROM q WHERE k = 99",
            }
        )

    def query(self, forms, depth, tables):
        return "FROM " + random_relation(self.rng, forms, depth, tables)

    def model(self, name, sql, kind="table", options=""):
        self.queries[name] = ("TABLE" if kind == "table" else "VIEW", sql)
        header = ", ".join(filter(None, (f"materialized {kind}", options)))
        self.project.write({f"models/{name}.sql": f"MODEL ({header}); {sql}"})

    def put(self, name, sql, mode):
        path = self.project.root.parent / "rows.parquet"
        self.plain.execute(f"COPY ({sql}) TO '{path}'")
        how = f"INSERT INTO {name}" if mode == "append" else f"CREATE OR REPLACE TABLE {name} AS"
        self.plain.execute(f"{how} FROM '{path}'")
        self.client.import_files(
            name, path, mode=mode, branch=self.branch, import_duplicate_files=True
        )

    def add_file(self, name=None):
        self.files += 1
        path = self.project.root / "data" / (name or f"{self.files:04}.parquet")
        self.plain.execute(f"COPY ({random_rows(self.rng, 3)}) TO '{path}'")
        self.plain.execute(f"CREATE OR REPLACE TABLE r AS FROM '{path.parent}/*.parquet'")

    def change(self):
        rng = self.rng
        name, kind = rng.choice("ppqqr"), rng.choice(CHANGES)
        some = f"{rng.choice('ka')} IS NOT DISTINCT FROM {rng.choice((0, 1, 2, 5, 'NULL'))}"
        if name == "r" and kind in ("update", "replace"):
            self.add_file(rng.choice(sorted(os.listdir(self.project.root / "data"))))
            self.excused.add("file_replaced")
        elif name == "r":
            self.add_file(f"0000{self.files}.parquet" if kind == "late" else None)
        elif kind in ("append", "late"):
            self.put(name, random_rows(rng, rng.randint(1, 3)), "append")
        elif kind == "duplicate":
            self.put(name, f"FROM {name} ORDER BY ALL LIMIT 2", "append")
        elif kind == "update":
            self.put(name, f"SELECT * REPLACE (if({some}, 2 - b, b) AS b) FROM {name}", "replace")
        elif kind == "delete":
            self.put(name, f"FROM {name} WHERE NOT ({some})", "replace")
        else:
            self.put(name, random_rows(rng, 6 if kind == "replace" else 0), "replace")

    def step(self):
        if self.rng.random() < 0.3:
            getattr(self, f"on_{self.rng.choice(EVENTS)}")()
        for _ in range(self.rng.randint(1, 2)):
            self.change()
        self.build()

    def on_edit(self):
        self.model("by_rows", self.query(ROW_BY_ROW, 1, ("p", "q", "seen")))
        self.excused.add("code_changed")

    def on_branch(self):
        """Starts a branch, or merges the one that was started."""
        if self.branch == "main":
            self.client.create_branch(branch := f"b{self.rng.getrandbits(32)}", from_ref="main")
        else:
            self.client.merge(self.branch, into=(branch := "main"))
        self.branch = branch

    def on_rollback(self):
        commit, tables = self.rng.choice(self.built[-4:])
        self.client.rollback(f"@{commit}", self.branch)
        for name, rows in tables.items():
            self.plain.register("saved", rows)
            self.plain.execute(f"CREATE OR REPLACE TABLE {name} AS FROM saved")
        self.excused |= {"code_changed", "file_replaced"}  # The project's files stay as they are.

    def on_compact(self):
        self.client.compact_table(self.rng.choice(("p", "q", "by_rows", "by_keys")), self.branch)

    def on_gc(self):
        """Between a change and its build, it may take the rows that the change removed."""
        if self.rng.random() < 0.5:
            self.change()
            self.excused.add("old_rows_gone")
        self.client.gc(older_than="0s", grace="0s")
        self.built.clear()

    def on_fail(self):
        self.put("q", "SELECT 99 AS k, 0 AS a, 0 AS b, 0::DOUBLE AS f", "append")
        assert "Audit stop failed" in self.project.error(branch=self.branch)
        self.put("q", "FROM q WHERE k IS DISTINCT FROM 99", "replace")

    def build(self):
        result = self.project.build(branch=self.branch)
        self.compare_tables()
        for check in result.checks:
            for sql in (sql for name, sql in self.offenders.items() if name in check.id):
                is_offended = bool(self.plain.execute(sql).fetchall())
                assert check.status == ("warned" if is_offended else "passed"), (check, sql)
                self.ways[f"audit {check.status}"] += 1
        for node in (node for node in result.nodes if node.extent):
            name, why = node.id.partition(":")[2], node.extent.why
            assert why not in ("failed", "rows_not_found"), (node, self.queries[name])
            assert name not in PROVED or not why or why in self.excused, (node, self.queries[name])
            self.ways[why or "in part"] += 1
        self.excused = set()
        tables = {name: self.plain.sql(f"FROM {name}").to_arrow_table() for name in "pq"}
        self.built.append((result.commit, tables))

    def compare_tables(self):
        """As text, in which NaN equals itself and -0.0 is not 0.0."""
        for name, (kind, sql) in self.queries.items():
            self.plain.execute(f"CREATE OR REPLACE {kind} {name} AS FROM ({sql})")
        texts = " UNION ALL ".join(
            f"SELECT '{name}', replace(t::VARCHAR, '-nan', 'nan') FROM {name} t"
            for name, (kind, _) in self.queries.items()
            if kind == "TABLE"
        )
        found = Counter(self.project.rows(texts, ref=self.branch))
        expected = Counter(self.plain.execute(texts).fetchall())
        wrong = {name: self.queries[name] for name, _ in (found - expected) + (expected - found)}
        assert found == expected, wrong


@pytest.mark.parametrize("seed", SEEDS)
def test_every_build_gives_what_a_whole_run_gives(project, seed, monkeypatch, record_property):
    monkeypatch.setattr("headrace.increments.update.Thresholds", lambda: ALWAYS)
    monkeypatch.setattr(audits, "THRESHOLDS", ALWAYS)
    monkeypatch.setattr("headrace.runner.audit_baselines.LEAST_SIZE", 0)
    history = History(project, seed)
    history.build()
    for _ in range(STEPS):
        history.step()
    record_property("ways", dict(history.ways))
    assert history.ways["in part"] and history.ways["audit passed"]
