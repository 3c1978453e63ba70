"""dbt's options, its compiled SQL, and Headrace's own settings and models in a dbt project."""

import shutil
import subprocess
import sys

import pytest

import headrace
from headrace.core.errors import ProjectError

TARGETS = """
    shop:
      target: "{{ env_var('STAGE', 'dev') }}"
      outputs:
        dev: {type: duckdb, path: dev.duckdb}
        ci: {type: duckdb, path: dev.duckdb, schema: ci}
        prod: {type: duckdb, path: prod.duckdb}
    """


@pytest.fixture
def settled(monkeypatch):
    """Files count as old enough to cache what was read from them."""
    monkeypatch.setattr("headrace.cache.dependencies.is_settled", lambda *_: True)


def test_the_command_takes_dbts_options(dbt, tmp_path):
    dbt.write({"../elsewhere/profiles.yml": TARGETS, "profiles.yml": None})
    dbt.write(
        {"selectors.yml": "selectors: [{name: few, definition: m}]", "models/n.sql": "from m"}
    )
    dbt.write({"models/m.sql": "select {{ var('ids') | sum }} n, '{{ target.name }}' t"})
    shared = ("--project-dir", "shop", "--profiles-dir", "elsewhere", "-t", "ci")
    options = ("--vars", "ids: [1, 2]", "--threads", "1", "-f", "--selector", "few")
    result = dbt.json("build", *shared, *options, cwd=tmp_path)
    assert [node["id"] for node in result["nodes"]] == ["model:m"]
    assert dbt.json("query", "from ci.m", *shared, cwd=tmp_path) == [{"n": 3, "t": "ci"}]


@pytest.mark.lake("folder")
def test_targets_share_a_lake_only_if_they_share_a_database(dbt, settled, monkeypatch):
    dbt.write({"profiles.yml": TARGETS, "models/m.sql": "select '{{ target.name }}'"})
    for stage in ("dev", "prod", "ci"):
        monkeypatch.setenv("STAGE", stage)
        dbt.build()
    assert dbt.rows("from main.m union all from m order by 1") == [("ci",), ("dev",)]
    prod = headrace.Client(dbt.root, target="prod")
    assert prod.query("from m").columns[0].to_pylist() == ["prod"]
    assert [table.namespace for table in prod.get_tables()] == ["main"]


def test_a_build_with_nothing_to_do_loads_neither_jinja_nor_yaml(dbt, settled):
    dbt.write({"models/m.sql": "select {{ 1 + 1 }}"})
    script = "import sys, headrace; headrace.Client().build(); print({'jinja2', 'yaml'} & {*sys.modules})"
    for _ in range(2):
        loaded = subprocess.check_output([sys.executable, "-c", script], cwd=dbt.root, text=True)
    assert loaded == "set()\n"


def test_an_edit_of_the_profile_is_seen(dbt, settled):
    dbt.write({"models/m.sql": "select 1"}).build()
    dbt.edit("profiles.yml", "type: duckdb", "type: duckdb, schema: other")
    dbt.build()
    assert dbt.tables() == ["main.m", "other.m"]


def test_compiled_sql_is_where_dbt_has_it_and_holds_no_secret(dbt, settled, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2hunter2")
    dbt.settings("target-path: out").write(
        {
            "models/a/m.sql": "select {{ 1 + 1 }} id, length('{{ env_var('API_TOKEN') }}') n",
            "models/late.sql": "select {{ run_query('select 7')[0][0] if execute }} n",
            "models/p.yml": "models: [{name: m, columns: [{name: id, tests: [unique, {not_null: {name: ../up}}]}]}]",
        }
    )
    folder = dbt.root / "out/compiled/shop/models"
    dbt.client.plan()
    assert not folder.exists()
    for _ in range(2):
        dbt.client.compile()
        assert (folder / "a/m.sql").read_text() == "select 2 id, length('⟦ENV:API_TOKEN⟧') n"
        assert {path.name for path in (folder / "p.yml").iterdir()} == {
            "unique_m_id.sql",
            ".._up.sql",
        }
        shutil.rmtree(dbt.root / "out")
    dbt.build()
    assert (folder / "late.sql").read_text() == "select 7 n"


@pytest.mark.parametrize(
    ("test", "rows", "status"),
    [
        ("unique", "(1), (null), (null)", "passed"),
        ("unique", "(1), (1)", "failed"),
        ("{unique: {config: {where: id > 1}}}", "(1), (1)", "passed"),
        ("{not_null: {config: {severity: warn}}}", "(1), (null)", "warned"),
        ("{not_null: {column_name: 'nullif(id, 1)'}}", "(1)", "failed"),
    ],
)
def test_the_commonest_tests_keep_their_meaning(dbt, test, rows, status):
    dbt.write({"models/m.sql": f"from (values {rows}) t(id)"})
    dbt.write({"models/p.yml": f"models: [{{name: m, columns: [{{name: ID, tests: [{test}]}}]}}]"})
    [check] = (dbt.failure() if status == "failed" else dbt.build()).checks
    assert check.status == status


@pytest.mark.lake("folder")
def test_headrace_toml_gives_a_dbt_project_headraces_settings(dbt):
    settings = """
        format = "dbt"
        lake = "../lakes/${target}"
        timezone = "Asia/Tokyo"
        [exports.files]
        to = "out/"
        select = ["tag:shared"]
        """
    model = "{{ config(tags='shared') }}select hour(to_timestamp(0)) h"
    dbt.write({"headrace.toml": settings, "models/m.sql": model}).build()
    assert dbt.rows("from m") == [(9,)]
    assert (dbt.root / "../lakes/dev").is_dir() and any((dbt.root / "out").iterdir())
    dbt.client.set_parameter("least", 1)
    assert "least" in (dbt.root / "headrace.toml").read_text()
    dbt.write({"headrace.toml": 'format = "dbt"\n[targets.prod]\nschema = "x"'})
    with pytest.raises(ProjectError, match=r"Set that in profiles\.yml"):
        dbt.client.compile()
    dbt.write({"headrace.toml": "", "models/p.yml": "version: 2"})
    assert 'add the line format = "dbt"' in str(dbt.failure().problems)


def test_headraces_own_models_read_dbts_and_are_read_by_them(dbt, settled):
    dbt.write(
        {
            "models/first.sql": "{{ config(schema='raw') }}select 2 n",
            "models/own/second.sql": '-- Doubled.\nMODEL (tags [own]);\nSELECT n * 2 AS n FROM __ref("first")',
            "models/own/ranks.py": "@model(materialization_strategy='REPLACE')\ndef third(rows=Model('second')):\n    return rows",
            "models/fourth.sql": "select n + 1 n from {{ ref('third') }}",
            "models/p.yml": "models: [{name: second, columns: [{name: n, tests: [not_null]}]}]",
            ".dbtignore": "models/own/",
        }
    )
    assert dbt.built(select="+third") == ["first", "second", "third"]
    assert len(dbt.build(select="own.second+").checks) == 1
    assert dbt.rows("from fourth") == [(5,)]
    dbt.edit("models/own/second.sql", "n * 2 AS n", "NULL::INT AS n")
    assert "not_null" in dbt.error()
    dbt.edit("models/own/second.sql", "NULL::INT", "{{ var('x') }}")
    assert "no Jinja" in dbt.error()


def test_a_table_model_is_updated_in_part(dbt):
    lines = "".join(f"{n},{n % 50}\n" for n in range(5000))
    dbt.load("raw.sales", f"id,shop\n{lines}")
    dbt.settings("models: {+materialized: table}").write(
        {
            "models/s.yml": "sources: [{name: raw, tables: [{name: sales}]}]",
            "models/stg.sql": "{{ config(materialized='view') }}from {{ source('raw', 'sales') }}",
            "models/counts.sql": "select shop, count(*) n from {{ ref('stg') }} group by shop",
        }
    )
    dbt.build()
    dbt.load("raw.sales", "id,shop\n5000,7\n", mode="append")
    [counts] = [node for node in dbt.build().nodes if node.id == "model:counts"]
    assert (counts.extent.mode, counts.extent.added) == ("partial", 1)
    assert dbt.rows("select sum(n), max(n) from counts") == [(5001, 101)]
