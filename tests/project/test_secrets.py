"""Values from the environment, and secrets, are used and never kept."""

import hashlib
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

import headrace
from headrace.core.errors import Place
from headrace.core.sql_text import SqlText
from headrace.pipeline import env_vars
from headrace.pipeline.code import Query
from headrace.pipeline.placeholders import placeholder
from tests.support.projects import REPOSITORY, plain_duckdb
from tests.support.served import fetch, served

MARK = "mArKed"
VALUES = {
    name: f"{MARK}{name.lower()}4711" for name in ("PEPPER", "FOLDER", "SHOP_LOGIN", "API_TOKEN")
}
SECRET = f"{MARK}-secret-0815"

EVERY_PLACE = {
    "headrace.toml": """
        name = "shop"
        [vars]
        pepper = "${ENV:PEPPER}"
        [parameters]
        token = {type = "secret"}
    """,
    "sources/raw.yml": """
        sources:
          - name: raw
            description: Mixed with ${ENV:PEPPER} or @@ENV:PEPPER
            meta: {with: "${pepper}"}
            expression: SELECT n, md5('@@ENV:PEPPER') AS h FROM '../@@ENV:FOLDER/*.csv'
            columns:
              - name: h
                description: ${ENV:PEPPER}
                audits:
                  - differs: {other: "${ENV:PEPPER}"}
    """,
    "audits/generic/differs.sql": "AUDIT ();\nFROM @relation WHERE @column = @'other'",
    "macros/hashes.py": """
        import os
        def passed(text):
            return f"md5('{text}')"
        def own():
            return f"md5('{os.environ['SHOP_LOGIN']}')"
    """,
    "macros/mixed.sql": "MACRO (arguments (x VARCHAR));\nmd5(@x || '@@pepper')",
    "functions/sql/peppered.sql": "FUNCTION (arguments (x VARCHAR), returns VARCHAR);\nmd5(x || '@@ENV:PEPPER')",
    "models/shown.sql": """
        MODEL (materialized view, description "With ${ENV:PEPPER}", tags ["${pepper}"]);
        SELECT n, h, md5('@@pepper') AS v, @passed('@@ENV:PEPPER') AS p, @own() AS o,
            @mixed('') AS m, peppered('') AS f
        FROM __source("raw")
    """,
    "models/kept.sql": 'MODEL (materialized newest, config (word "${ENV:PEPPER}"));\nFROM shown',
    "materializations/newest.py": """
        import headrace
        def materialize(new, existing, word, token=headrace.Parameter("token")):
            print("materialization", word, token, len(token))
            return new
    """,
    "models/counted.py": """
        import os
        from headrace import *
        @model()
        def counted(rows=Model("shown", filter="h <> '@@ENV:PEPPER'"), token=Parameter("token")):
            print("model", token, os.environ["SHOP_LOGIN"], len(token))
            return rows
        @expectation()
        def holds(rows=Model("shown"), token=Parameter("token")):
            print("expectation", token, len(token))
            return True
    """,
    "python/nodes.py": """
        import os
        from headrace.assets import asset
        from headrace.checks import check
        from headrace.loaders import loader
        from headrace.tasks import task
        def told(ctx, kind):
            found = [ctx.secret("token"), os.environ["API_" + "TOKEN"]]
            ctx.log(f"{kind} {found} {ctx.vars} {os.getenv('SHOP_LOGIN')} {len(found[0])}")
            if os.path.exists("fail"):
                raise ValueError(found, ctx.vars, os.getenv("SHOP_LOGIN"))
            return {"found": found, found[0]: 1, "vars": ctx.vars}
        @task()
        def login(ctx):
            return ctx.result(told(ctx, "task"), told(ctx, "task"))
        @loader(depends_on=[login])
        def pulled(ctx):
            told(ctx, "loader")
            return [{"n": len(ctx.result_of(login).payload["found"][0])}]
        @asset(description=os.environ["SHOP_LOGIN"], meta={"as": os.environ["API_TOKEN"]})
        def sent(ctx):
            return ctx.result(metadata=told(ctx, "asset"))
        @check(depends_on=[sent])
        def arrived(ctx):
            return ctx.warn(str(told(ctx, "check")), told(ctx, "check"))
    """,
}


def md5(text):
    return hashlib.md5(text.encode()).hexdigest()


def leaks(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if MARK.encode() in path.read_bytes()]


@pytest.fixture
def marked(project, monkeypatch, tmp_path):
    for name, value in (VALUES | {"HEADRACE_SECRET_TOKEN": SECRET}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return project.write({f"../{VALUES['FOLDER']}/a.csv": "n\n1\n"})


def web_answers(project):
    with served(project.client) as url:
        while not fetch(f"{url}/api/status").body["settled"]:
            pass
        asked = [("graph", {}), ("runs", {}), ("commits", {})]
        asked += [("run", {"id": run.id}) for run in project.client.get_runs()]
        asked += [(what, {"table": t}) for t in project.tables() for what in ("table", "rows")]
        for node in project.client.dag()["nodes"]:
            asked += [
                (what, {"id": node["id"], "column": "v"}) for what in ("node", "lineage", "sample")
            ]
        replies = [fetch(f"{url}/api/{what}", ref="main", **more) for what, more in asked]
    assert sum(reply.status == 200 for reply in replies) > len(replies) / 2
    return [reply.body for reply in replies]


def test_a_marked_value_in_every_place_is_found_nowhere(marked, tmp_path):
    project = marked.write(EVERY_PLACE)
    runs = [project.run("build"), project.run("compile"), project.run("plan")]
    project.client.compile().write_dag()
    pepper = md5(VALUES["PEPPER"])
    assert project.rows("FROM kept") == [
        (1, pepper, pepper, pepper, md5(VALUES["SHOP_LOGIN"]), pepper, pepper)
    ]
    assert project.rows("FROM __loader__pulled") == [(len(SECRET),)]
    for kind in ("task", "loader", "asset", "check", "model", "expectation", "materialization"):
        lines = [line for line in runs[0].stderr.splitlines() if f"] {kind} " in line]
        assert "***" in lines[0] and lines[0].endswith(f" {len(SECRET)}")
    runs += [project.run("table", "get", "shown"), project.run("lineage", "shown.v")]
    said = web_answers(project)
    runs.append(project.write({"fail": ""}).run("build", "--json", code=1))
    broken = {
        "fail": None,
        "models/cast.sql": "SELECT '@@pepper'::INT AS n",
        "audits/singular/shows.sql": "AUDIT ();\nSELECT '@@ENV:PEPPER' AS word",
    }
    said.append(project.write(broken).failure())
    sample = project.client.sample(project.client.overview(), "audit:shows", limit=1)
    assert sample.rows == (("@@ENV:PEPPER",),)
    with pytest.raises(headrace.HeadraceError) as caught:
        project.write({"models/cast.sql": 'SELECT "@@pepper"'}).client.compile()
    said += [caught.value, *(done.stdout + done.stderr for done in runs)]
    said += [project.client.get_run_logs(run.id) for run in project.client.get_runs()]
    assert MARK not in str(said)
    assert leaks(tmp_path) == []


def test_a_path_from_the_environment_is_not_cached_and_still_watched(marked, tmp_path):
    marked.write({"m.sql": "FROM '../@@ENV:FOLDER/*.csv'"})
    assert (marked.built(), marked.built(), marked.built()) == (["m"], [], [])
    assert marked.write({f"../{VALUES['FOLDER']}/b.csv": "n\n2\n"}).built() == ["m"]
    assert leaks(tmp_path) == []


def test_a_view_reads_the_environment_of_its_reader(project, monkeypatch):
    monkeypatch.setenv("WORD", "first")
    monkeypatch.setenv("MOST", "1")
    view = "MODEL (materialized view);\nSELECT '@@ENV:WORD' AS w FROM range(5) LIMIT @@ENV:MOST"
    project.write({"v.sql": view, "t.sql": "FROM v"}).build()
    monkeypatch.setenv("WORD", "it's'); --")
    monkeypatch.setenv("MOST", "2")
    assert project.rows("FROM v") == [("it's'); --",)] * 2
    assert project.built(select="t") == ["t"] and project.rows("FROM t") == project.rows("FROM v")
    monkeypatch.delenv("WORD")
    with pytest.raises(headrace.HeadraceError, match="variable WORD, which is not set"):
        project.rows("FROM v")


def test_a_table_that_the_environment_names_stays_the_one_that_was_built_on(project, monkeypatch):
    monkeypatch.setenv("AREA", "north")
    project.load("north.orders", "n\n1\n")
    project.write({"v.sql": "MODEL (materialized view);\nFROM @@ENV:AREA.orders"}).build()
    monkeypatch.delenv("AREA")
    assert project.rows("FROM v") == [(1,)]


def test_a_column_is_not_named_by_a_value(marked):
    [problem] = marked.write({"m.sql": "SELECT md5('@@ENV:PEPPER')"}).problems()
    assert "Name it with AS" in problem and MARK not in problem


@pytest.mark.parametrize("read", ["os.environ[name.upper()]", "dict(os.environ)[name.upper()]"])
def test_a_macro_that_works_out_a_variables_name_stores_no_value(project, monkeypatch, read):
    monkeypatch.setenv("SHOP_TOKEN", "first-of-its-kind")
    macro = f"import os\n\ndef setting(name):\n    return repr({read})\n"
    view = "MODEL (materialized view);\nSELECT @setting('shop_token') AS n"
    project.write({"macros/m.py": macro, "v.sql": view}).build()
    monkeypatch.setenv("SHOP_TOKEN", "that-of-the-reader")
    assert project.rows("FROM v") == [("that-of-the-reader",)]


def test_a_macro_computes_with_the_value(marked):
    macro = "def size(text):\n    return f\"{len(text)} + length('{text}')\"\n"
    view = "MODEL (materialized view);\nSELECT @size('@@ENV:PEPPER') AS n"
    marked.write({"macros/m.py": macro, "v.sql": view}).build()
    assert marked.rows("FROM v") == [(2 * len(VALUES["PEPPER"]),)] and not leaks(marked.root)


@given(st.text("a'\"\\$-/*\n @é", max_size=8), st.sampled_from(["'{}'", "e'{}'", "$x${}$x$"]))
def test_any_value_stays_text_through_storage(value, literal):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANY_VALUE", "other")
        written = "SELECT " + ", ".join([literal.format(placeholder("ANY_VALUE"))] * 2)
        sql, uses = env_vars.filled(SqlText(written, Place("m.sql")))
        stored = env_vars.concealed(Query(sql.text, "public", environment=uses))
        patch.setenv("ANY_VALUE", value)
        assert plain_duckdb().sql(env_vars.resolved(stored).sql).fetchall() == [(value, value)]


def test_no_digest_of_a_value_is_the_same_for_two_users(project, monkeypatch, tmp_path):
    """So none can be made from a guess without the key."""
    files = {
        "m.sql": "SELECT length('@@ENV:PIN') AS n",
        "c.sql": 'MODEL (materialized same, config (pin "${ENV:PIN}"));\nSELECT 1 AS n',
        "materializations/same.py": "def materialize(new, existing, pin):\n    return new\n",
    }
    project.write(files)

    def digests(user, pin):
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / user))
        monkeypatch.setenv("PIN", pin)
        lake = tmp_path / f"{user}-{pin}"
        headrace.Client(project.root, lake=lake).build()
        with closing(sqlite3.connect(lake / "catalog.sqlite")) as catalog:
            text = str(
                catalog.execute(
                    "SELECT body FROM objects UNION ALL SELECT key FROM records"
                ).fetchall()
            )
        return set(re.findall("[0-9a-f]{32,}", text))

    assert digests("ann", "4711") & digests("bob", "4711") <= digests("eve", "1234")


@pytest.mark.parametrize("sql", ["SELECT '@@ENV:DAY' AS day", "FROM today"])
def test_another_user_adds_no_row_twice_and_replays_nothing(project, monkeypatch, tmp_path, sql):
    header = "MODEL (materialized incremental, incremental_strategy append, replay_on_change full);"
    project.write({"today.sql": "SELECT '@@ENV:DAY' AS day", "log.sql": f"{header}\n{sql}"})
    (tmp_path / "unwritable").touch()
    for user, day in [("ann", "mon"), ("bob", "mon"), ("unwritable", "tue"), ("ann", "tue")]:
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / user))
        monkeypatch.setenv("DAY", day)
        project.build()
    assert sorted(project.rows("FROM log")) == [("mon",), ("tue",)]


def test_another_user_appends_a_new_row_that_is_like_an_old_one(project, monkeypatch):
    header = "MODEL (materialized incremental, incremental_strategy append);"
    monkeypatch.setenv("SHOP", "north")
    project.load("sold", "item\ntea\njam\n")
    project.write({"log.sql": f"{header}\nSELECT item, '@@ENV:SHOP' AS shop FROM sold"}).build()
    project.load("sold", "item\ntea\ntea\n", mode="replace")
    for key in ("the key of another user", "that of a third"):
        monkeypatch.setenv("HEADRACE_DIGEST_KEY", key)
        project.build()
        assert sorted(project.rows("SELECT item FROM log")) == [("jam",), ("tea",), ("tea",)]


def test_a_materialization_is_not_run_again_on_a_guess(project, monkeypatch):
    code = "def materialize(new, existing):\n    return [{'runs': len(existing or []) + 1}]\n"
    model = "MODEL (materialized tally);\nSELECT '@@ENV:DAY' AS day"
    monkeypatch.setenv("DAY", "mon")
    project.write({"materializations/tally.py": code, "m.sql": model}).build()
    monkeypatch.setenv("HEADRACE_DIGEST_KEY", "the key of another user")
    assert "--no-cache" in project.error()
    assert project.built(cache=False) == ["m"] and project.built() == []


def test_a_stored_result_gives_a_later_run_the_secret_of_that_day(marked, monkeypatch):
    nodes = """
        from headrace.tasks import task
        @task()
        def login(ctx):
            return "Bearer " + ctx.secret("token")
        @task()
        def later(ctx):
            print(ctx.result_of(login).payload == "Bearer the-next-one")
        @task()
        def mistyped(ctx):
            ctx.secret("tokn")
    """
    marked.write({"headrace.toml": EVERY_PLACE["headrace.toml"], "python/nodes.py": nodes})
    marked.build(select="login")
    monkeypatch.setenv("HEADRACE_SECRET_TOKEN", "the-next-one")
    marked.build(select="later")
    assert marked.printed() == ["True"]
    with pytest.raises(headrace.BuildError, match=r'no secret "tokn"\. Did you mean "token"'):
        marked.build(select="mistyped")


@pytest.mark.parametrize("written", ["@@ENV:WHERE", "${ENV:WHERE}"])
def test_the_lake_can_come_from_the_environment(folder, monkeypatch, tmp_path, written):
    monkeypatch.delenv("HEADRACE_LAKE", raising=False)
    monkeypatch.setenv("WHERE", str(tmp_path / "elsewhere"))
    folder.write({"headrace.toml": f'lake = "{written}"', "m.sql": "SELECT 1 AS n"}).build()
    assert (tmp_path / "elsewhere/catalog.sqlite").exists() and not (folder.root / written).exists()


def test_a_function_that_fails_in_a_query_shows_no_token(project, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "471108")
    function = """
        import os
        from headrace import udf
        @udf(arguments={"x": "INT"}, returns="INT")
        def f(x):
            print(os.environ["SHOP_PASSWORD"])
            raise ValueError(os.environ["SHOP_PASSWORD"])
    """
    project.write({"functions/python/f.py": function}).build()
    said = project.run("query", "SELECT f(1)", code=1).stderr
    assert "ValueError: ***" in said and "471108" not in said


def test_a_diff_shows_no_sql_that_format_1_stored(marked):
    shutil.unpack_archive(
        REPOSITORY / "tests/fixtures/project_format_1_environment.zip", marked.root
    )
    marked.write({"shown.sql": "MODEL (materialized view);\nSELECT 'plain' AS h"})
    marked.build(branch="plain", select="shown")
    for sides in (("main", "plain"), ("plain", "main")):
        said = str(marked.client.diff(*sides)) + marked.client.diff_report(*sides).markdown
        assert "'plain' AS h" in said and "Not shown" in said and MARK not in said


def test_a_rebuild_and_gc_remove_what_format_1_kept_in_clear(marked):
    """The archive is a project and its lake after two builds by the last release of format 1."""
    shutil.unpack_archive(
        REPOSITORY / "tests/fixtures/project_format_1_environment.zip", marked.root
    )
    assert leaks(marked.root) and marked.rows("FROM shown") == [(md5(VALUES["PEPPER"]),)]
    marked.build()
    assert marked.rows("SELECT n FROM log ORDER BY n") == [(1,), (2,)]
    marked.run("gc", "--older-than", "0s", "--grace", "0s")
    assert leaks(marked.root) == []
