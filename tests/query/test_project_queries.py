"""Queries that use the project, EXPLAIN, and a connection for notebooks."""

import gc

import duckdb
import pyarrow as pa
import pytest
from click.testing import CliRunner

import headrace
from headrace.cli.app import app
from tests.support.terminal import invoke


@pytest.fixture
def shop(project):
    project.write(
        {
            "headrace.toml": 'name = "shop"\n[vars]\nregion = "it\'s"\n[parameters.least]\ntype = "int"\ndefault = 1\n',
            "macros/twice.sql": "MACRO (arguments (x INT));\n@x * 2",
            "sources/raw.yml": "sources:\n  - name: raw\n    expression: SELECT 1 AS n\n",
            "models/base.sql": 'FROM __source("raw")',
            "models/passing.sql": "MODEL (materialized none);\nSELECT n + 1 AS n FROM base",
            "models/seen.sql": "MODEL (materialized view);\nFROM passing",
        }
    ).build()
    return project


def test_a_query_reads_the_project_only_if_it_needs_to(shop, monkeypatch):
    sql = (
        "SELECT @twice(n), '@@region', $least FROM __ref('passing') JOIN __source('raw') r ON true"
    )
    assert shop.rows(sql.replace("(n)", "(r.n)"), parameters={"least": 5}, expand=True) == [
        (2, "it's", 5)
    ]
    monkeypatch.setenv("SHOP_TOKEN", "hidden")
    assert shop.rows("SELECT 'a@@b @@ENV:SHOP_TOKEN', @(-1)") == [("a@@b @@ENV:SHOP_TOKEN", 1)]
    shop.write({"macros/rounds.sql": "MACRO (arguments (x INT));\n@x"})
    assert shop.rows("SELECT @round(-2.2)") == shop.rows("SELECT @twice(@round(-1.2))") == [(2,)]
    typed = "@@region @@ENV:SHOP_TOKEN"  # As a stranger's text, which a program has quoted.
    assert shop.rows(f"SELECT '{typed}'") == [(typed,)]
    with pytest.raises(headrace.HeadraceError, match="__ref"):
        shop.rows(f"SELECT '{typed}' FROM __ref('base')")
    shop.write(
        {
            "models/a.sql": "MODEL (",
            "models/b.sql": "SELECT nope",
            "models/base.sql": "SELECT 7 AS n",
        }
    )
    shop.edit("models/passing.sql", "n + 1", "n + 2")
    assert shop.rows("FROM passing, seen, __ref('base')") == [(3, 2, 1)]
    assert list(shop.client.query_to_generator("FROM passing")) == [{"n": 3}]
    for sql, message in {
        "SELECT\n@twise(1)": 'query:2: .*Did you mean "twice"',
        "FROM __ref('a')": "models/a.sql:1",
        "FROM bsae": 'main has no table public.bsae. Did you mean "base"',
        "EXPLAIN ANALYZE DELETE FROM base": "Only a SELECT",
    }.items():
        with pytest.raises(headrace.HeadraceError, match=message):
            shop.rows(sql)


def test_unstored_python_is_computed_from_the_ref(shop):
    shop.write(
        {
            "models/base.sql": "SELECT 5 AS n",
            "models/over.sql": "MODEL (materialized none);\nSELECT -n AS n FROM scaled",
            "models/scaled.py": """
                @model(materialization_strategy="NONE")
                def scaled(rows: Annotated[pa.Table, Model("passing")]):
                    return [{"n": 10 * rows["n"][0].as_py()}]
            """,
        }
    ).build(select="base")
    assert shop.rows("FROM over, scaled", ref="main~1") == [(-20, 20)]


def test_the_command_takes_files_standard_input_and_explain(shop):
    shop.write({"q.sql": "\ufeff-- A report.\nSELECT $least AS n;\n"})
    for given in (["-f", "q.sql"], ["q.sql"]):
        assert (
            invoke(shop.root, "query", *given, "--param", "least=4", "--format", "csv") == "n\n4\n"
        )
    arguments = ["--project-dir", str(shop.root), "query", "--format", "csv"]
    assert CliRunner().invoke(app, arguments, input="FROM passing").output == "n\n2\n"
    assert "No such file" in invoke(shop.root, "query", "gone.sql", code=1)
    plan = invoke(shop.root, "query", "/* why */ explain analyze FROM passing")
    assert "Total Time" in plan and "\\n" not in plan
    [(_, text)] = shop.rows("EXPLAIN (FORMAT json) (FROM base)")
    assert "READ_PARQUET" in text


@pytest.mark.parametrize("new_lake", ["folder", "team"], indirect=True)
def test_a_connection_stays_on_its_commit_and_cannot_change_it(shop):
    connection = shop.client.connect()
    assert isinstance(connection, duckdb.DuckDBPyConnection)
    shop.write({"models/base.sql": "SELECT 5 AS n"}).build()
    mine = pa.table({"m": [9]})  # noqa: F841
    assert connection.sql("FROM base, public.seen, mine").fetchall() == [(1, 2, 9)]
    assert connection.sql("SHOW TABLES").fetchall() == [("base",), ("seen",)]
    with pytest.raises(duckdb.Error, match=r"^\w+ Error: "):
        connection.execute("DELETE FROM base")
    connection.execute("DROP VIEW base; CREATE TABLE own AS SELECT 1").close()
    relation = shop.client.connect("main~1").sql("FROM seen")
    gc.collect()
    assert (relation.fetchall(), shop.rows("FROM base")) == ([(2,)], [(5,)])
