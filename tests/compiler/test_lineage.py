from textwrap import dedent

import pytest


@pytest.fixture
def shop(project):
    return project.write(
        {
            "seeds/orders.csv": "id,price,quantity\n1,2,3\n",
            "models/lines.sql": "WITH o AS (FROM orders) SELECT id, price * quantity AS total FROM o",
            "models/ranked.py": """
            from typing import Annotated
            import pyarrow as pa
            from headrace import Int64, Model, TableField, TableSchema, model

            class Ranked(TableSchema):
                amount: Annotated[Int64, TableField(lineage="lines['total']")]

            @model()
            def ranked(lines=Model("lines")) -> Annotated[pa.Table, Ranked]:
                return lines.select(["total"]).rename_columns(["amount"])
        """,
            "models/best.sql": "SELECT max(amount) AS top FROM ranked",
        }
    )


def pairs(links):
    return {(link.source, link.target) for link in links}


def test_a_column_is_followed_through_sql_and_declared_lineage(shop):
    trace = shop.client.lineage("lines.total")
    assert pairs(trace.upstream) == {
        ("orders.price", "lines.total"),
        ("orders.quantity", "lines.total"),
    }
    assert pairs(trace.downstream) == {
        ("lines.total", "ranked.amount"),
        ("ranked.amount", "best.top"),
    }


def test_lineage_is_a_tree_json_or_mermaid(shop):
    tree = shop.run("lineage", "ranked").stdout
    assert tree == "ranked\nupstream:\n  lines\n    orders\ndownstream:\n  best\n"
    assert shop.json("lineage", "ranked")["downstream"] == [{"source": "ranked", "target": "best"}]
    chart = shop.run("lineage", "ranked", "--direction", "downstream", "--format", "mermaid").stdout
    assert chart == 'flowchart LR\n  n0["ranked"]\n  n1["best"]\n  n0 --> n1\n'


def test_a_chart_says_once_where_a_column_ends(project):
    project.write({"rows.csv": "n\n1\n", "a.sql": "FROM 'rows.csv'", "b.sql": "FROM a WHERE n > 0"})
    assert project.run("lineage", "b.n", "--format", "mermaid").stdout.count("rows.csv") == 1


def test_an_unknown_name_gets_a_suggestion(shop):
    assert '"total"' in shop.run("lineage", "lines.totl", code=1).stderr
    assert '"lines"' in shop.run("lineage", "line", code=1).stderr


def test_two_formats_contradict_each_other(shop):
    done = shop.run("lineage", "lines", "--json", "--format", "mermaid", code=2)
    assert "contradict" in done.stderr


def sources(project, name):
    """The columns that it is made from, and those that decide its rows, one step upstream."""
    trace, node = project.client.lineage(name, direction="upstream"), name.partition(".")[0]
    values = (link.source for link in trace.upstream if link.target == name)
    rows = (link.source for link in trace.upstream_rows if link.target == node)
    return " ".join(values), " ".join(each for each in rows if "." in each)


def stops(project, name, direction):
    found = project.client.lineage(name, direction=direction).stops
    return {(stop.name, stop.reason) for stop in found if stop.kind == "value"}


#: A query, the sources of its column x, and the columns that decide its rows.
EXACT = [
    ("SELECT k AS x, v FROM t UNION ALL BY NAME SELECT w AS v, k AS x FROM u", "t.k u.k", ""),
    ("SELECT name.upper() AS x FROM t", "t.name", ""),
    ("SELECT second AS x FROM t AS r(first, second)", "t.v", ""),
    ("SELECT sum(v) OVER w AS x FROM t WINDOW w AS (PARTITION BY k)", "t.k t.v", ""),
    ("SELECT (SELECT max(w) + v FROM u WHERE u.k = t.k) AS x FROM t", "t.k t.v u.k u.w", ""),
    ("SELECT v AS x FROM t WHERE EXISTS (SELECT w FROM u WHERE u.k = t.k)", "t.v", "t.k u.k"),
    ("WITH unused AS (FROM u WHERE w > 1) SELECT v AS x FROM (FROM t) ORDER BY k", "t.v", "t.k"),
    ("SELECT k AS x FROM t LEFT JOIN u USING (k)", "t.k", "t.k u.k"),
    ("SELECT k AS x FROM t EXCEPT SELECT w FROM u", "t.k", "t.k u.w"),
    ("SELECT name, sum(v) AS x FROM t GROUP BY ALL", "t.v", "t.name"),
    ("SELECT v AS k, k AS x FROM t ORDER BY k", "t.k", "t.v"),
    ("SELECT list_transform([v], lambda k: k + 1) AS x FROM t", "t.v", ""),
    ("SELECT u AS x FROM u", "u.k u.w", ""),
    ("SELECT COLUMNS('^w') AS x FROM u", "u.w", ""),
    ("SELECT k AS x FROM (FROM t, u) WHERE k_1 > 0", "t.k", "u.k"),
    ("SELECT x FROM (PIVOT t ON name USING sum(v) GROUP BY k)", "t.name t.v", "t.k"),
    ("SELECT bin AS x FROM histogram(t, v)", "t.v", "t.v"),
    ("SELECT " + "abs(" * 300 + "k" + ")" * 300 + ", v AS x FROM t", "t.v", ""),
    ("SELECT n AS x FROM t, above(t.v)", "u.w", "t.v u.k"),
    ("SELECT scaled(v) AS x FROM t", "t.v u.w", ""),
    ("SELECT v AS x FROM t" + " UNION ALL SELECT w FROM u" * 400, "t.v u.w", ""),
]
TABLES = {"seeds/t.csv": "k,v,name\n1,2,x\n", "seeds/u.csv": "k,w\n1,3\n"}


def test_exactly_the_columns_that_matter_are_named_in_both_directions(project):
    project.write(TABLES | {f"models/m{n}.sql": case[0] for n, case in enumerate(EXACT)})
    project.write(
        {
            "functions/sql/above.sql": "FUNCTION (arguments (low BIGINT), returns table (n BIGINT));"
            "SELECT w AS n FROM u WHERE k > low",
            "functions/sql/scaled.sql": "FUNCTION (arguments (n BIGINT), returns BIGINT);"
            "n * (SELECT max(w) FROM u)",
        }
    )
    overview = project.client.overview()
    for number, (sql, *expected) in enumerate(EXACT):
        key = f"model:m{number}"
        links = [link for link in overview.trace(key, "x").links if link.from_column]
        found = [
            " ".join(f"{k.from_id[5:]}.{k.from_column}" for k in links if k.kind == kind)
            for kind in ("value", "rows")
        ]
        assert found == expected, sql
        for link in links:
            assert link in overview.trace(link.from_id, link.from_column).links


def test_what_decides_rows_is_shown_apart(project):
    project.write(TABLES)
    project.write(
        {
            "models/paid.sql": "SELECT k, v FROM t WHERE name = 'paid'",
            "models/totals.sql": "SELECT k, sum(v) AS total FROM paid GROUP BY k",
        }
    )
    assert project.run("lineage", "paid.v").stdout == dedent("""\
        paid.v
        upstream:
          t.v
            (ends: it is read from seeds/t.csv)
        downstream:
          totals.total
        its rows are decided by:
          paid
            t
            t.name
              (ends: it is read from seeds/t.csv)
        """)
    trace = project.client.lineage("t.name")
    assert not trace.downstream
    assert pairs(trace.downstream_rows) == {("t.name", "paid"), ("paid", "totals")}
    assert "rows" not in project.run("lineage", "paid.v", "--no-rows").stdout
    assert "-.->" in project.run("lineage", "t.name", "--format", "mermaid").stdout


def test_a_snapshots_times_come_from_its_time_column_or_the_clock(project):
    header = "MODEL (materialized snapshot, unique_key [k], snapshot_strategy "
    project.write(
        {
            "seeds/t.csv": "k,v,changed\n1,2,2024-01-01\n",
            "models/timed.sql": header + "timestamp, updated_at changed); FROM t",
            "models/checked.sql": header + "check, check_columns [v]); FROM t",
        }
    )
    assert sources(project, "timed.valid_from") == ("t.changed", "t.changed t.k")
    assert sources(project, "checked.valid_to") == ("", "t.k t.v")
    assert stops(project, "checked.valid_to", "upstream") == {
        ("checked.valid_to", "it is set to the time of a build")
    }


def test_a_trace_says_where_python_stops_it(shop):
    shop.edit("models/ranked.py", "\n\n@model", "\n    rank: Int64\n\n@model")
    shop.write(
        {
            "models/free.py": "@model()\ndef free(rows=Model('lines')):\n    return rows",
            "models/copy.sql": "FROM free",
            "models/sums.sql": "SELECT sum(n) AS total FROM copy",
            "models/mixed.sql": "SELECT n FROM free, copy",
        }
    )
    partly = ("ranked.rank", "it is Python, and declares no lineage for rank")
    assert stops(shop, "ranked.rank", "upstream") == {partly}
    reason = "it is Python, and declares no lineage for its columns"
    assert stops(shop, "lines.id", "downstream") == {partly, ("free", reason)}
    assert stops(shop, "sums.total", "upstream") == {("free.n", reason)}
    assert ("copy.n", "sums.total") in pairs(shop.client.lineage("free.n").downstream)
    assert f"(stops at free: {reason})" in shop.run("lineage", "lines.id").stdout
    for name in ("mixed.n", "free.n"):  # Either input may have it, so neither is named.
        trace = shop.client.lineage(name)
        assert "mixed" in trace.unknown and "mixed" not in str(trace.upstream + trace.downstream)


def test_a_trace_says_where_rows_enter_the_project(project):
    project.load("imported", "n\n1\n")
    project.write(
        {
            "sources/s.yml": "sources: [{name: rates, managed: true}, {name: tills, from: a.csv}]",
            "loaders/rates.py": "from headrace.loaders import loader\n"
            "@loader\ndef rates(ctx):\n    yield {'rate': 1}",
            "a.csv": "cash\n1\n",
            "models/m.sql": """SELECT r.rate, t.cash, n, i, f.cash AS filed FROM __source("rates") r,
                __source("tills") t, imported, range(3) numbers(i), 'a.csv' f""",
        }
    )
    for column, reason in {
        "rate": "the loader rates fills it",
        "cash": "it is loaded from outside the lake",
        "n": "it is a table of the lake, which no model builds",
        "i": "it comes from the table function range",
        "filed": "it is read from a.csv",
    }.items():
        assert [why for _, why in stops(project, f"m.{column}", "upstream")] == [reason]
