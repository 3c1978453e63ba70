"""`show`: a model's rows, SQL and plan from the current code."""

import json

import pytest

import headrace
from tests.support.terminal import invoke

FILES = {
    "headrace.toml": 'name = "shop"\n[vars]\nfloor = 1\n',
    "data/raw.csv": "n\n1\n2\n3\n",
    "sources/raw.yml": "sources:\n  - name: raw\n    expression: FROM 'data/raw.csv'\n",
    "macros/twice.sql": "MACRO (arguments (x INT));\n@x * 2",
    "models/base.sql": 'SELECT n FROM __source("raw") WHERE n >= @@floor',
    "models/passing.sql": "MODEL (materialized none);\nSELECT @twice(n) AS n FROM base",
    "models/total.sql": 'MODEL (columns (n (type DOUBLE)));\nSELECT sum(n) AS n FROM __ref("passing")',
}


def shown(project, model, **options):
    return list(project.client.show(model, **options).rows)


def test_it_follows_edits_upstream_and_publishes_nothing(project):
    project.write(FILES)
    assert shown(project, "total") == [("12.0",)]
    assert (project.tip(), list(project.client.get_runs())) == (None, [])
    assert project.built() == ["total"]
    tip = project.tip()
    assert shown(project, "models/total.sql") == [("12.0",)]
    project.edit("models/base.sql", ">=", ">")
    assert shown(project, "public.TOTAL") == [("10.0",)]
    assert shown(project, "passing") == [("4",), ("6",)]
    rows = json.loads(invoke(project.root, "show", "raw", "--limit", "2", "--json"))
    assert (rows["rows"], rows["complete"]) == ([["1"], ["2"]], False)
    assert (
        invoke(project.root, "show", "-s", "passing", "--sql") == "SELECT (n * 2) AS n FROM base\n"
    )
    plan = invoke(project.root, "show", "total", "--explain")
    assert "Total Time" in plan and "2 rows" in plan
    assert (project.tip(), project.rows("FROM total")) == (tip, [(12.0,)])


def test_only_faults_in_what_it_reads_stop_it(project):
    broken = {
        "models/a.sql": "SELECT nope FROM base",
        "models/b.sql": "MODEL (",
        "models/c.py": "def (",
    }
    project.write(
        FILES
        | broken
        | {"models/d.sql": "FROM b", "models/e.sql": "SELECT\n'x'::INT + n FROM base"}
    )
    assert shown(project, "total") == [("12.0",)]
    for model, message in {
        "a": 'models/a.sql:1: .* no column "nope"',
        "b": "models/b.sql:1: ",
        "d": "models/b.sql:1: ",
        "e": "models/e.sql:2: .*'x'",
        "totl": 'Did you mean "total"',
    }.items():
        with pytest.raises(headrace.HeadraceError, match=message):
            project.client.show(model)


def test_it_stops_at_the_limit_and_hides_values_from_the_environment(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2hunter2")
    sql = "SELECT range AS n, '@@ENV:SHOP_TOKEN' AS token FROM range(10000000000000)"
    project.write({"models/endless.sql": sql})
    [(first, token)] = shown(project, "endless", limit=1)
    assert first == "0" and "hunter2" not in token
    assert project.client.show_sql("endless") == sql


def test_models_with_history_show_their_code_and_keep_their_rows(project):
    incremental = "MODEL (materialized incremental, incremental_strategy {});\n"
    cursor = "delete_insert, cursor n, cursor_type integer"
    project.write(
        {
            "models/base.sql": "SELECT 1 AS n",
            "models/log.sql": incremental.format("append") + "FROM base",
            "models/windowed.sql": incremental.format(cursor)
            + "FROM base WHERE n >= __cursor_start()",
            "models/scaled.py": """
                @model(materialization_strategy="APPEND")
                def scaled(rows: Annotated[pa.Table, Model("log")]):
                    return [{"n": 10 * n} for n in sorted(rows["n"].to_pylist())]
            """,
        }
    ).build()
    project.edit("models/base.sql", "1", "2")
    assert shown(project, "log") == shown(project, "windowed") == [("2",)]
    assert shown(project, "scaled") == [("10",), ("20",)]
    assert "Total Time" in project.client.explain("windowed")
    with pytest.raises(headrace.ProjectError, match="not written in SQL"):
        project.client.show_sql("scaled")
    project.build()
    assert project.rows("FROM log ORDER BY n") == [(1,), (2,)]
    assert project.rows("FROM scaled ORDER BY n") == [(10,), (10,), (20,)]


def test_it_sees_the_history_of_a_renamed_input_and_inputs_at_other_refs(project):
    header = "MODEL (materialized incremental, incremental_strategy append{});\n"
    project.write({"models/log.sql": header.format("") + "SELECT 1 AS n"}).build()
    project.client.create_tag("first", "main")
    project.write(
        {
            "models/log.sql": None,
            "models/journal.sql": header.format(", migrate_from log") + "SELECT 2 AS n",
            "models/total.sql": "SELECT sum(n) AS n FROM journal",
            "models/then.py": """
                @model()
                def then(rows: Annotated[pa.Table, Model("log", ref="first")]):
                    return rows
            """,
        }
    )
    assert (shown(project, "total"), shown(project, "then")) == ([("3",)], [("1",)])
    assert project.tables() == ["public.log"]


def test_strict_compiling_fails_on_warnings(project):
    project.write({"models/a.sql": "FROM raw.unknown"})
    assert invoke(project.root, "compile").startswith("warning: models/a.sql:1")
    assert invoke(project.root, "compile", "--strict", code=1).startswith("models/a.sql:1")
    project.load("raw.unknown", "n\n1\n")
    assert project.client.compile(strict=True).problems == ()


def test_a_plan_hides_values_from_the_environment(project, monkeypatch):
    monkeypatch.setenv("PLAN_FEED", "feed-7c1d9e.csv")
    project.write({"feed-7c1d9e.csv": "n\n1\n", "a.sql": "FROM read_csv('@@ENV:PLAN_FEED')"})
    plan = project.client.explain("a")
    assert "@@ENV:PLAN_FEED" in plan and "7c1d9e" not in plan
