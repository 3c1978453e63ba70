"""SQLBuild's databases, attached files, `${CTX:}`, limits, and keys that have no effect."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from headrace import Client

PROJECT = """
name = "shop"
adapter = "duckdb"
default_target = "dev"
[connections.local]
database = "shop.duckdb"
attach = [{path = "crm.duckdb", alias = "crm", read_only = true}]
[targets.dev]
database = "shop"
schema = "core"
clone = {allow_as_clone_origin = true}
[targets.prod]
database = "live"
schema = "core"
[settings]
table_promotion_mode = "immediate"
column_contract_mode = "explicit"
[rules]
select = ["SQBRSQL"]
[janitor]
enabled = true
"""
ENDLESS = "SELECT sum(hash(n)) AS n FROM range(100_000_000_000_000) t(n)"


def test_other_databases_get_namespaces_of_their_own(folder):
    preserving = '[targets.own]\ndatabase = "preserve"\nschema = "preserve"'
    folder.write(
        {
            "sqlbuild_project.toml": PROJECT + preserving,
            "rules/layers.py": "from sqlbuild.rules import rule",
            "models/a.sql": "MODEL (critical true, columns (gone (type INT))); SELECT 1 AS n",
            "models/b.sql": """
                MODEL (database other, schema x, alias "${CTX:model.name}_${CTX:run.target}",
                  description "${CTX:destination.qualified} ${CTX:model.schema} ${CTX:run.id}");
                FROM __ref("a")
            """,
        }
    ).build()
    folder.edit("sqlbuild_project.toml", 'target = "dev"', 'target = "prod"')
    folder.build()
    Client(folder.root, target="own").build()
    assert set(folder.tables()) == {
        *("core.a", "live__core.a", "public.a"),
        *("core.b_dev", "live__core.b_prod", "other__x.b_own"),
    }
    described = folder.client.get_table("core.b_dev").description
    assert described == "core.b_dev other__x ${CTX:run.id}"


def test_a_targets_schema_overrides_all_others_and_their_history_follows(folder):
    targets = '[targets.prod]\nschema = "preserve"\n[targets.dev]\nschema = "dev"'
    prod = Client(folder.root, target="prod")
    folder.write(
        {
            "sqlbuild_project.toml": f'name = "p"\ndefault_target = "dev"\n[defaults]\nschema = "base"\n{targets}',
            "seeds/s.csv": "n\n1",
            "functions/sql/f.sql": "FUNCTION (arguments (x INT), returns INT); x",
            "models/log.sql": """
                MODEL (schema marts, materialized incremental, incremental_strategy append);
                SELECT __udf("f")(n) AS n FROM __seed("s")
            """,
            "models/v.sql": 'MODEL (schema marts, materialized view); FROM __ref("log")',
        }
    )
    prod.build()
    folder.write({"seeds/s.csv": "n\n2"})
    prod.build()
    in_prod = {"base.s", "marts.log", "marts.v"}
    assert set(folder.tables()) == in_prod
    Client(folder.root, defer_to="prod").build(select=["v"])
    assert folder.rows("FROM dev.v ORDER BY n") == [(1,), (2,)]
    folder.build()
    in_dev = {"dev.s", "dev.log", "dev.v"}
    assert set(folder.tables()) == in_prod | in_dev and folder.rows("FROM dev.v") == [(2,)]
    folder.edit("sqlbuild_project.toml", '"preserve"', '"live"')
    folder.edit("sqlbuild_project.toml", '[defaults]\nschema = "base"', "[defaults]")
    folder.write({"seeds/s.csv": "n\n3"})
    prod.build()
    assert set(folder.tables()) == {"base.s", "live.s", "live.log", "live.v", *in_dev}
    assert folder.rows("FROM live.v ORDER BY n") == [(1,), (2,), (3,)]
    assert prod.build().published == ()


@pytest.mark.parametrize("maker", ["prod", "no target", "another project", "an import"])
def test_a_target_never_moves_a_table_that_it_did_not_build(folder, maker):
    header = "schema marts, materialized incremental, incremental_strategy append"
    folder.write({"models/log.sql": f"MODEL ({header}); SELECT 1 AS n"})
    settings = {
        "prod": 'name = "p"\n[targets.prod]\nschema = "preserve"',
        "no target": 'name = "p"',
        "another project": 'name = "q"\n[targets.dev]\nschema = "preserve"',
    }
    if maker in settings:
        folder.write({"sqlbuild_project.toml": settings[maker]}).build()
    folder.write({"sqlbuild_project.toml": 'name = "p"\n[targets.dev]\nschema = "dev"'})
    if maker not in settings:
        folder.load("marts.log", "n\n1\n")
    folder.edit("models/log.sql", "SELECT 1", "SELECT 2")
    assert folder.build(prune=True).dropped == ()
    assert (folder.rows("FROM marts.log"), folder.rows("FROM dev.log")) == ([(1,)], [(2,)])


def test_attached_and_ingestr_tables_are_loaded_and_follow_their_files(folder):
    folder.write(
        {
            "sqlbuild_project.toml": PROJECT,
            "sources/all.yml": """
                sources:
                  - {name: people, database: crm, schema: main}
                  - name: orders
                    ingestr: {source_uri: "sqlite:///till.db", source_table: sales,
                              strategy: merge, primary_key: id}
            """,
            "models/m.sql": """
                SELECT (SELECT sum(people.n) FROM crm.people) + (SELECT sum(n) FROM crm.more.towns)
                  + (SELECT sum(n) FROM __source("people")) + sum(id) FROM __source("orders")
            """,
        }
    )
    with duckdb.connect(folder.root / "crm.duckdb") as crm:
        crm.execute("CREATE TABLE people AS SELECT 1 AS n; CREATE SCHEMA more")
        crm.execute("CREATE TABLE more.towns AS SELECT 10 AS n")
    with closing(sqlite3.connect(folder.root / "till.db")) as till:
        till.executescript("CREATE TABLE sales (id INTEGER); INSERT INTO sales VALUES (100)")
    folder.build()
    assert folder.rows("FROM core.m") == [(112,)]
    with duckdb.connect(folder.root / "crm.duckdb") as crm:
        crm.execute("UPDATE more.towns SET n = 20")
    folder.build()
    assert folder.rows("FROM core.m") == [(122,)]
    folder.edit("sources/all.yml", "sqlite:///till.db", "stripe://key")
    assert "ingestr's stripe://" in folder.problems()[0]


def test_a_model_or_a_test_that_overruns_stops_the_run(project):
    project.write({"models/m.sql": f'MODEL (max_duration "0.1s"); {ENDLESS}', "a.sql": "SELECT 1"})
    assert "models/m.sql:1: The run was stopped, as m was not done" in project.error()
    assert not project.tables()
    project.write(
        {
            "headrace.toml": 'name = "shop"\n[settings]\ntest_timeout = "0.1s"',
            "models/m.sql": 'MODEL (max_duration "1h"); SELECT 1 AS n',
            "tests/unit/t.sql": f"WITH __expected__m AS ({ENDLESS})",
        }
    )
    assert "within its timeout of 0.1 s" in project.error()


def test_a_target_limits_the_size_and_the_time_of_a_build(project):
    limits = '[targets.dev.execution_limits]\nmax_models = 1\nremediation = "Ask first."\n'
    project.write({"headrace.toml": f'{limits}max_duration = "0.1s"', "a.sql": ENDLESS})
    assert "time limit" in project.error()
    project.write({"b.sql": "SELECT 1"})
    assert "2 models, and max_models is 1. Ask first." in project.error()


def test_an_option_can_choose_by_the_environment(project, monkeypatch):
    schema = "${coalesce(ENV:SHOP_SCHEMA, unset, if(eq(CTX:run.target, 'dev'), 'a,b', 'other'))}"
    project.write(
        {"headrace.toml": "[targets.dev]", "m.sql": f'MODEL (schema "{schema}"); SELECT 1'}
    )
    project.build()
    assert project.built() == []
    monkeypatch.setenv("SHOP_SCHEMA", "mine")
    project.build()
    assert set(project.tables()) == {"a,b.m", "mine.m"}


def test_a_cursor_far_in_the_future_is_refused(project):
    header = """MODEL (materialized incremental, incremental_strategy delete_insert, cursor day,
        cursor_type timestamp, cursor_future_max_distance 2d, batch_concurrency 4); FROM days"""
    project.write({"m.sql": header, "days.sql": "SELECT DATE '2020-01-01' AS day"}).build()
    project.edit("days.sql", "2020", "2920")
    assert "cursor_future_max_distance failed" in project.error()


@pytest.mark.parametrize(
    "query",
    [
        "FROM days",
        "FROM days QUALIFY count(*) OVER () > 0",
        "FROM days WHERE day >= __cursor_start() AND day < __cursor_end()",
    ],
)
def test_capped_rows_wait_until_the_clock_comes_close(project, query):
    soon = datetime.now(UTC).date() + timedelta(30)
    header = """MODEL (materialized incremental, incremental_strategy delete_insert, cursor day,
        cursor_type timestamp, cursor_grain day, cursor_future_max_distance 2d,
        cursor_future_action cap);"""
    days = f"SELECT unnest(['2020-01-01', '{soon}', '2920-01-01'])::DATE AS day"
    project.write({"m.sql": header + query, "days.sql": days}).build()
    assert project.rows("SELECT year(day) FROM m") == [(2020,)]
    assert project.built() == ["m"] and "left for a later build" in str(project.printed())
    project.edit("m.sql", "2d", "40d")
    project.build()
    assert project.rows("SELECT max(day), count(*) FROM m") == [(soon, 2)]
