"""Targets, variables, defaults, deferral and selectors."""

import pytest

import headrace


def test_variables_come_from_project_target_local_file_and_command(project):
    project.write(
        {
            "headrace.toml": """
            name = "shop"
            [vars]
            a = 1
            b = 1
            c = 1
            d = 1
            [targets.dev]
            schema = "dev"
            vars = { b = 2, c = 2, d = 2 }
        """,
            "headrace_local.toml": "[vars]\nc = 3\nd = 3\n",
            "models/m.sql": "SELECT @@a a, @@b b, @@c c, @@d d",
        }
    )
    project.run("build", "--vars", '{"d": 4}')
    assert project.rows("FROM dev.m") == [(1, 2, 3, 4)]
    assert project.reasons() == {"m": "code changed"}
    assert "JSON object" in project.run("build", "--vars", "d=4", code=2).stderr


def test_a_variable_in_a_string_stays_text(project, monkeypatch):
    monkeypatch.setenv("SHOP_OWNER", "O'Hara")
    project.write({"models/m.sql": "SELECT '@@ENV:SHOP_OWNER' AS who -- @@unset"}).build()
    assert project.rows("FROM m") == [("O'Hara",)]


def test_a_secret_from_the_environment_is_not_reported(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tok-4f9a8b7c")
    project.write({"models/m.sql": "SELECT '@@ENV:SHOP_TOKEN'::INTEGER AS n"})
    assert "***" in project.error() and "4f9a" not in project.error()


def test_the_header_wins_over_the_closest_path_default_and_tags_add_up(project):
    project.write(
        {
            "headrace.toml": """
            name = "shop"
            [defaults]
            materialized = "table"
            tags = ["all"]
            [path_defaults.staging]
            materialized = "view"
            tags = ["early"]
            schema = "stage"
        """,
            "models/staging/a.sql": "SELECT 1 n",
            "models/staging/b.sql": "MODEL (materialized table, alias bee, tags [own]); SELECT 1 n",
            "models/c.sql": 'FROM __ref("b")',
            "models/off.sql": "MODEL (enabled false); FROM nowhere",
        }
    ).build()
    nodes = {
        n["name"]: (n["materialization_type"], set(n["tags"]))
        for n in project.client.dag()["nodes"]
    }
    assert nodes == {
        "a": ("view", {"all", "early"}),
        "b": ("table", {"all", "early", "own"}),
        "c": ("table", {"all"}),
    }
    assert project.tables() == ["public.c", "stage.a", "stage.bee"]


@pytest.mark.parametrize("read", ['__ref("off")', "off"])
def test_reading_a_disabled_model_says_so(project, read):
    project.write(
        {"models/off.sql": "MODEL (enabled false); SELECT 1", "models/m.sql": f"FROM {read}"}
    )
    [problem] = project.problems()
    assert problem.startswith("models/m.sql:1") and "disabled" in problem


@pytest.mark.parametrize("kind", ["table", "view"])
def test_defer_to_reads_unselected_models_from_another_target(sqlbuild, kind):
    sqlbuild.write(
        {
            "models/a.sql": "SELECT 1 n",
            "models/b.sql": f'MODEL (materialized {kind}); SELECT n + 1 n FROM __ref("a")',
        }
    )
    sqlbuild.run("build", "--target", "prod")
    assert "has not been built" in sqlbuild.error(select="b")
    sqlbuild.run("build", "--select", "b", "--defer-to", "prod")
    assert sqlbuild.rows("FROM dev.b") == [(2,)]
    assert "dev.a" not in sqlbuild.tables()


def test_defer_sources_to_moves_only_managed_sources(sqlbuild):
    for table, value in (("prod.fed", 1), ("dev.fed", 2), ("prod.own", 3), ("dev.own", 4)):
        sqlbuild.load(table, f"n\n{value}\n")
    sqlbuild.write(
        {
            "sources/s.yml": "sources:\n  - {name: fed, managed: true}\n  - {name: own}\n",
            "models/m.sql": 'SELECT f.n f, o.n o FROM __source("fed") f, __source("own") o',
        }
    )
    headrace.Client(sqlbuild.root, defer_sources_to="prod").build()
    assert sqlbuild.rows("FROM m") == [(1, 4)]


def test_a_selection_over_a_stale_table_says_so(project):
    project.write({"a.sql": "SELECT 1 n", "b.sql": "FROM a", "c.sql": "FROM b"}).build()
    assert not project.build(select="c").problems
    project.write({"a.sql": "SELECT 2 n"})
    for result in (project.client.plan(select="c"), project.build(select="c")):
        [warning] = result.problems
        assert "b is not selected, and may be stale (input changed" in warning.message


def test_kinds_select_seeds_and_functions_and_a_model_brings_its_functions(project):
    project.write(
        {
            "seeds/s.csv": "n\n1\n",
            "functions/sql/f.sql": "FUNCTION (arguments (x INTEGER), returns INTEGER); x + 1",
            "models/m.sql": 'SELECT __udf("f")(1) n',
        }
    )

    def planned(selector):
        return {node.id for node in project.client.plan(select=selector).nodes}

    assert planned("seed:*") == {"seed:s"}
    assert planned("function:f") == {"function:f"}
    assert planned("m") == {"function:f", "model:m"}


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"headrace.toml": "name = 's'\n[dbt]"}, "dbt"),
        ({"adapters/p.py": "x = 1"}, "adapters"),
    ],
)
def test_what_is_not_supported_is_named(project, files, named):
    problem = project.write(files).problems()[0]
    assert named in problem and "not support" in problem


@pytest.mark.parametrize(
    "files",
    [
        {
            "models/m.sql": "MODEL (materialized incremental, incremental_strategy delete_insert, "
            "unique_key [n], cursor n, cursor_type integer); FROM raw"
        },
        {
            "sources/s.yml": "sources:\n  - {name: s, table: raw, freshness: {lag_tolerance: 1h}}",
            "models/m.sql": 'FROM __source("s")',
        },
        {
            "audits/generic/unique.sql": "AUDIT (); FROM @relation WHERE @column < 0",
            "models/m.sql": "MODEL (columns (n (audits [unique]))); FROM raw",
        },
    ],
)
def test_a_declaration_with_a_warning_still_builds(project, files):
    project.load("raw", "n\n1\n")
    assert [problem.severity for problem in project.write(files).build().problems] == ["warning"]
    assert project.rows("FROM m") == [(1,)]
