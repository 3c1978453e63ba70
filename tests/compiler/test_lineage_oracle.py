"""Column lineage against plain DuckDB: change one input column, and see which outputs change.

`LINEAGE_QUERIES` sets the number of random queries, and `LINEAGE_SEED` chooses them.
"""

import os
import random
import re
from collections import Counter

import duckdb
import pyarrow as pa

from tests.support import tpch
from tests.support.projects import plain_duckdb
from tests.support.random_sql import ANYTHING, random_relation

#: More forms over k, a, b and f. None of them makes every column decide the rows.
FORMS = (
    "SELECT k, a, b, f FROM {0} s UNION ALL BY NAME SELECT f, {x} AS b, k, {y} AS a FROM {1} s",
    "SELECT k, a, b, f FROM {0} s UNION ALL SELECT b, k, a, f FROM {1} s",
    "SELECT k.abs() AS k, s.{x}.greatest(1) AS a, b, f FROM {0} s",
    "SELECT a AS k, k AS a, b, f FROM {0} s(b, k, a)",
    "SELECT k, (sum(a) OVER w)::INT AS a, b, f FROM {0} s WINDOW w AS (PARTITION BY {x})",
    "SELECT k, (count(*) FILTER ({y} > 1) OVER (ORDER BY {x}))::INT AS a, b, f FROM {0} s",
    "SELECT k, a, (SELECT max(t.a + s.{y}) FROM {1} t WHERE t.k = s.{x}) AS b, f FROM {0} s",
    "SELECT k, ({x} IN (SELECT {y} FROM {1} t))::INT AS a, b, f FROM {0} s",
    "SELECT k, EXISTS(FROM {1} t WHERE t.{x} = s.{y} + 2)::INT AS a, b, f FROM {0} s",
    "SELECT COLUMNS('k|a') + 1, COLUMNS(* EXCLUDE (k, a)) FROM {0} s",
    "SELECT k, coalesce(*COLUMNS(['a', 'b'])) AS a, COLUMNS(lambda c: c IN ('b', 'f')) FROM {0} s",
    "SELECT k, xa AS a, xb AS b, f FROM (SELECT k, f, -COLUMNS('^(a|b)$') AS 'x\\1' FROM {0} s)",
    "SELECT k, a, b, f FROM (SELECT * RENAME (a AS b, b AS a) FROM {0} s)",
    "SELECT s.* EXCLUDE (b, f), t.b, t.f FROM {0} s {join} JOIN {1} t USING (k)",
    "SELECT k, a, b_1 AS b, f FROM (FROM {0} s {join} JOIN {1} t USING (k))",
    "SELECT k, a, z AS b, f FROM {0} s NATURAL {join} JOIN (SELECT k, {x} z FROM {1} t) t",
    "SELECT #2 AS k, #1 AS a, b, f FROM {0} s",
    'SELECT k, "(a + 1)" AS a, b, f FROM (SELECT k, a + 1, b, f FROM {0} s)',
    "SELECT k, list_transform([{x}], lambda b: b + 1)[1] AS a, [k + a FOR k IN [b]][1] AS b, f FROM {0} s",
    "SELECT k, (json_object('v', {x})->'v')::INT AS a, b, f FROM {0} s",
    "SELECT k, u AS a, b, f FROM {0} s, unnest([{x}, 1]) n(u)",
    "SELECT k, v.a, b, f FROM {0} s, (VALUES (s.{x}), (0)) v(a)",
    "SELECT k, z AS a, b, f FROM {0} s, LATERAL (SELECT {x} + {y} AS z)",
    "SELECT k, n.*, b, f FROM (SELECT k, struct_pack(a := {x}) AS n, b, f FROM {0} s)",
    "SELECT k, unnest(struct_pack(a := {x})), b, f FROM {0} s",
    "SELECT k, v AS a, length(n)::INT AS b, f FROM (UNPIVOT {0} ON a, b INTO NAME n VALUE v)",
    'SELECT k, "0_x" AS a, "1_y" AS b, f FROM (PIVOT {0} ON b IN (0, 1) USING max(a) x, min(k) y GROUP BY k, f)',
    'SELECT k, "0" AS a, "1" AS b, f FROM {0} s PIVOT (max(a) FOR b IN (0, 1))',
    "SELECT k, max(a) AS a, grouping(k)::INT AS b, count(f)::DOUBLE AS f FROM {0} s GROUP BY ROLLUP (k)",
    "SELECT k, list(a ORDER BY b, a)[1] AS a, 1 AS b, 0::DOUBLE AS f FROM {0} s GROUP BY k",
    "WITH p(b, a, k) AS (FROM {0} s) SELECT k, a, b, f FROM p",
    "WITH RECURSIVE c AS (SELECT *, 0 AS n FROM {0} s UNION ALL SELECT a, b, k, f, n + 1 FROM c WHERE n < 2) "
    "SELECT k, a, b, f FROM c",
)


def load(database, table, columns):
    database.register("given", pa.table(columns))
    database.execute(f"CREATE OR REPLACE TABLE {table} AS FROM given")


def results(database, sql):
    """The values of each column, in no order."""
    rows = database.execute(f"FROM ({sql})").fetchall()
    names = [each[0] for each in database.description]
    rounded = [[round(v, 6) + 0 if isinstance(v, float) else v for v in row] for row in rows]
    return {name: Counter(repr(row[i]) for row in rounded) for i, name in enumerate(names)}


def changes(database, tables, queries, rng, tries):
    """The pairs of an input column and an output column that changed with it."""
    before, found = {name: results(database, sql) for name, sql in queries.items()}, set()
    assert sum(any(each.values()) for each in before.values()) > 0.8 * len(queries)
    for table, columns in tables.items():
        readers = {name: sql for name, sql in queries.items() if re.search(rf"\b{table}\b", sql)}
        for column, values in list(columns.items()) * tries:
            others = pa.array(rng.choices(values, k=len(values)), pa.array(values).type)
            load(database, table, columns | {column: others})
            for name, sql in readers.items():
                changed = (k for k, v in results(database, sql).items() if v != before[name][k])
                found |= {(table, column, name, each) for each in changed}
        load(database, table, columns)
    return found


def check(project, tables, queries, rng, tries):
    """Every change must be foretold. Gives the share of each kind of link that a change bore out."""
    database = plain_duckdb().execute("SET threads = 1")
    for table, columns in tables.items():
        load(database, table, columns)
        database.execute(f"COPY {table} TO '{project.root / table}.parquet'")
        project.write({f"models/{table}.sql": f"FROM '{table}.parquet'"})
    queries = {name: sql for name, sql in queries.items() if runs(database, sql)}
    project.write({f"models/{name}.sql": sql for name, sql in queries.items()})
    overview, named = project.client.overview(), {"value": set(), "rows": set()}
    for table, column in ((t, c) for t, columns in tables.items() for c in columns):
        trace = overview.trace(f"model:{table}", column)
        assert not [stop for stop in trace.stops if stop.is_gap]
        for link in (each for each in trace.links if each.from_column):
            named[link.kind].add((table, column, link.to_id.removeprefix("model:"), link.to_column))
    seen = changes(database, tables, queries, rng, tries)
    missed = sorted(e for e in seen - named["value"] if (*e[:3], "") not in named["rows"])
    assert not missed, (len(missed), missed[0], queries[missed[0][2]])
    shown = seen | {(*each[:3], "") for each in seen}
    shares = {kind: len(links & shown) / len(links) for kind, links in named.items()}
    return len(queries), shares


def runs(database, sql):
    """DuckDB refuses a few of the random queries, such as some lateral ones."""
    try:
        return bool(results(database, sql))
    except duckdb.Error:
        return False


def test_random_queries(project):
    rng = random.Random(int(os.environ.get("LINEAGE_SEED", "1")))
    count = int(os.environ.get("LINEAGE_QUERIES", "30"))

    def numbers():
        return rng.choices([0, 1, 2, 3, 4, None], k=9)

    tables = {
        table: {
            "k": numbers(),
            "a": numbers(),
            "b": numbers(),
            "f": rng.choices([0.5, 2.0, 7.0], k=9),
        }
        for table in "pqr"
    }
    forms = [random_relation(rng, [form], 1, "pqr") for form in FORMS]
    forms += [random_relation(rng, FORMS * 2 + ANYTHING, 2 + n % 2, "pqr") for n in range(count)]
    # Of rows that are equally near, an ASOF join takes any.
    queries = {f"m{n}": f"FROM {sql}" for n, sql in enumerate(forms) if "ASOF" not in sql}
    ran, shares = check(project, tables, queries, rng, tries=2)
    assert ran > 0.9 * len(queries) and shares["value"] > 0.8 and shares["rows"] > 0.7


def test_tpch(project):
    rng = random.Random(2)  # With these rows, every query finds some.
    queries = {f"q{number}": sql for number, sql in enumerate(tpch.QUERIES, 1)}
    ran, shares = check(project, tpch.tpch_tables(rng), queries, rng, tries=1)
    assert ran == 22 and shares["value"] > 0.8 and shares["rows"] > 0.8
