"""Finding references, binding, and the DAG artifact."""

import json
import shutil

import pytest

from tests.support.projects import Project, plain_duckdb

TABLES = {
    "east.parts": "SELECT * FROM (VALUES (1, 'a', 10), (2, 'b', 20)) v(id, kind, n)",
    "west.parts": "SELECT * FROM (VALUES (2, 'b', 5), (3, 'c', 7)) v(id, kind, n)",
    "public.t": "SELECT * FROM (VALUES (1, 'x', 1), (2, 'y', 2)) v(id, tag, m)",
}


@pytest.mark.parametrize(
    ("sql", "reads"),
    [
        (
            "WITH parts AS (FROM east.parts), b AS (FROM west.parts) FROM parts UNION ALL FROM b",
            "east west",
        ),
        ("WITH t AS (FROM t WHERE id = 1) FROM t", "t"),
        ("WITH a AS (FROM t), t AS (SELECT 1) FROM a", "t"),
        ("FROM (WITH t AS (SELECT 9 AS id) FROM t) a, t", "t"),
        ("WITH T AS (SELECT 9 AS id) SELECT (SELECT max(id) FROM t)", ""),
        (
            "WITH RECURSIVE t(id) AS (SELECT id FROM t UNION SELECT id + 1 FROM t WHERE id < 4) FROM t",
            "t",
        ),
        ("WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 3) FROM r", ""),
        ("FROM t SELECT id, (SELECT max(n) FROM east.parts) AS top", "east t"),
        ("FROM t WHERE EXISTS (FROM west.parts p WHERE p.id = t.id) OR id IN (SELECT 1)", "t west"),
        ("SELECT COLUMNS('id|n') FROM east.parts JOIN t USING (id)", "east t"),
        ("FROM x: t, LATERAL (FROM west.parts WHERE id = x.id)", "t west"),
        ('FROM "T" POSITIONAL JOIN EAST."parts"', "east t"),
        ("FROM unnest((SELECT list(id) FROM t))", "t"),
        ("FROM query_table('t')", "t"),
        ("PIVOT east.parts ON kind USING sum(n) GROUP BY id", "east"),
        ("PIVOT east.parts ON kind IN ('a') USING sum(n)", "east"),
        (
            "PIVOT east.parts ON kind IN (SELECT kind FROM west.parts) USING sum(n) AS s",
            "east west",
        ),
        ("PIVOT east.parts JOIN t USING (id) ON tag USING max(m)", "east t"),
        (
            "WITH p AS (PIVOT t ON tag USING sum(m)) SELECT x, n FROM p JOIN east.parts USING (id)",
            "east t",
        ),
        (
            "FROM t PIVOT (sum(m) FOR tag IN ('x')) a JOIN (PIVOT west.parts ON kind) b ON a.id = b.id",
            "t west",
        ),
        ("UNPIVOT t ON id, m", "t"),
        ("SELECT column_name FROM (DESCRIBE t)", "t"),
        ("SELECT " + " + ".join(["id"] * 400) + " AS s FROM t", "t"),
    ],
)
def test_references_in_every_form_of_from(project, sql, reads):
    plain = plain_duckdb()
    plain.execute("CREATE SCHEMA east; CREATE SCHEMA west; CREATE SCHEMA public; USE public")
    for name, body in TABLES.items():
        plain.execute(f"CREATE TABLE {name} AS {body}")
        project.write({f"{name.replace('.', '_')}.sql": f"-- headrace: name={name}\n{body}"})
    project.write({"m.sql": sql, "v.sql": f"-- headrace: materialized=view\n{sql}"}).build()
    found = {start for start, end in project.edges() if end == "model:m"}
    assert found == {f"model:{n}" if n == "t" else f"model:{n}.parts" for n in reads.split()}
    expected = sorted(plain.execute(f"SELECT COLUMNS(*)::VARCHAR FROM ({sql})").fetchall(), key=str)
    assert (
        sorted(project.text("FROM m"), key=str)
        == sorted(project.text("FROM v"), key=str)
        == expected
    )


def test_every_problem_is_reported_at_once_with_its_line_and_a_suggestion(project):
    project.write(
        {
            "models/orders.sql": "SELECT 1 AS id, 2.5 AS amount, 'é' AS note",
            "models/a.sql": "MODEL (\n  materialized table\n);\nSELECT 'éééééé',\n  amout\nFROM __ref(\n'orders')",
            "models/b.sql": 'SELECT 1\nFROM __ref("ordrs")',
            "models/c.sql": "SELECT id,\n  note + 1 FROM orders",
            "models/d.sql": "FROM e",
            "models/e.sql": "\nFROM d",
            "models/f.sql": "SELECT 1 AS a,\nFROM WHERE",
            "models/g.sql": "FROM a",
            "models/h.sql": "MODEL (columns (\nidd (audits [unique])));\nFROM orders",
            "models/i.sql": "SELECT o.id FROM orders o\nJOIN orders p ON o.id = p.idd",
        }
    )
    a, b, c, cycle, f, h, i = project.problems()
    assert a == 'models/a.sql:5: public.orders has no column "amout". Did you mean "amount"?'
    assert b == 'models/b.sql:2: The project has no model "ordrs". Did you mean "orders"?'
    assert c.startswith("models/c.sql:2: No function matches") and "explicit type casts" in c
    assert "cycle" in cycle and "models/d.sql:1" in cycle and "models/e.sql:2" in cycle
    assert f.startswith("models/f.sql:2: syntax error")
    assert h.startswith('models/h.sql:2: h has no column "idd". Did you mean "id"?')
    assert i.startswith("models/i.sql:2:") and 'Did you mean "id"?' in i


def test_a_missing_table_or_file_warns_in_compile_and_stops_a_build(project):
    project.write({"orders.sql": "SELECT 1", "a.sql": "\nFROM ordres", "b.sql": "FROM 'gone.csv'"})
    table, file = project.client.compile().problems
    assert table.severity == file.severity == "warning"
    assert str(table).startswith("a.sql:2:") and 'Did you mean "orders"?' in str(table)
    assert project.failure().errors == [str(table), str(file)]
    assert not (project.root / ".headrace").exists()
    assert project.built(select="orders") == ["orders"]


def test_readers_of_an_unknown_schema_are_bound_when_it_is_known(project):
    project.write(
        {"a.py": "@model()\ndef a(): return [{'amount': 1}]", "b.sql": "SELECT 1,\n amout FROM a"}
    )
    assert project.client.compile().unbound == ("model:b",)
    assert (
        'b.sql:2: b failed: public.a has no column "amout". Did you mean "amount"?'
        in project.error()
    )


def test_a_bare_name_is_in_the_default_namespace_only(project):
    project.write({"a.sql": "MODEL (schema marts); SELECT 1", "b.sql": "FROM a"})
    assert 'Did you mean "marts.a"?' in project.error()


def test_a_view_may_not_read_an_unstored_python_model(project):
    project.write(
        {
            "a.py": "@model(materialization_strategy='NONE')\ndef a(): return [{'n': 1}]",
            "b.sql": "-- headrace: materialized=none\nFROM a",
            "c.sql": "-- headrace: materialized=view\nFROM b",
        }
    )
    [problem] = project.problems()
    assert problem.startswith("c.sql:2: The view c reads a, a Python model")


def test_artifact(project, tmp_path):
    project.load("raw.orders", "id\n1\n")
    project.write(
        {
            "models/a.sql": "MODEL (description 'A', tags [x], columns (id (audits [unique, unique])));\nFROM raw.orders",
            "models/b.py": "@model(materialization_strategy='NONE')\ndef b(t=Model('a')): return t",
        }
    )
    dag = project.client.dag()
    source, a, b = dag["nodes"]
    assert a == {
        "id": "model:a",
        "kind": "model",
        "name": "a",
        "asset_key": ["public", "a"],
        "target": {"database": None, "schema": "public", "name": "a", "qualified_name": "public.a"},
        "path": "models/a.sql",
        "description": "A",
        "columns": [{"name": "id", "type": "BIGINT"}],
        "tags": ["x"],
        "materialization_type": "table",
        "language": "sql",
    }
    assert (source["id"], source["asset_key"]) == ("source:orders", ["raw", "orders"])
    assert (b["language"], b["materialization_type"]) == ("python", "ephemeral")
    assert [c["id"] for c in dag["checks"]] == [
        "audit:unique:model:a:id",
        "audit:unique:model:a:id:2",
    ]
    copy = Project(shutil.copytree(project.root, tmp_path / "elsewhere"))
    assert json.dumps(copy.client.dag()) == json.dumps(dag)
    assert project.client.compile(sql_analysis=False).dag["edges"] == dag["edges"]


def test_a_deep_chain_of_unstored_models(project):
    files = {
        f"m{i}.sql": f"-- headrace: materialized=none\nSELECT n + 1 AS n FROM m{i - 1}"
        for i in range(1, 1100)
    }
    project.write({"m0.sql": "SELECT 0 AS n", **files})
    assert len(project.client.plan(select="+m1099").nodes) == 1100
