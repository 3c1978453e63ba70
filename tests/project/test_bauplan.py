"""Bauplan's layout: which files count, and what their names and headers mean."""

import subprocess

import pytest

from headrace.cache.dependencies import ReadTracker
from headrace.pipeline.request import RunRequest
from headrace.project.formats.bauplan import FORMAT

STORED = "-- bauplan: materialization_strategy=REPLACE\n"


def including(project, *patterns):
    listed = "".join(f"  - '{pattern}'\n" for pattern in patterns)
    return project.write(
        {"bauplan_project.yaml": f"project:\n  id: 1\n  name: p\ninclude_paths:\n{listed}"}
    )


def models(project):
    return sorted(node["name"] for node in project.client.dag()["nodes"])


@pytest.mark.parametrize("sdk", ["bauplan", "bauplan_sdk_types", "headrace"])
def test_a_reference_resolves_to_the_lake_to_python_or_to_sql(bauplan, sdk):
    bauplan.load("input_table", "col,motion\n1,false\n2,true\n")
    bauplan.write(
        {
            "from_sql.sql": "SELECT col + 10 AS col FROM bauplan.leaf_table",
            "models.py": f"""
                from typing import Annotated
                import {sdk}

                class Out({sdk}.TableSchema):
                    col: {sdk}.Int64

                @{sdk}.model(name="bauplan.leaf_table")
                def leaf(
                    data: Annotated[
                        pyarrow.Table,
                        {sdk}.Model("input_table", projection_schema=Out, filter="motion='false'"),
                    ],
                ) -> Annotated[pyarrow.Table, Out]:
                    return data

                @{sdk}.model(materialization_strategy="REPLACE")
                def last(
                    a: Annotated[pyarrow.Table, {sdk}.Model(name="leaf_table")],
                    b: Annotated[pyarrow.Table, {sdk}.Model("bauplan.from_sql")],
                ) -> Annotated[pyarrow.Table, Out]:
                    return a.to_pylist() + b.to_pylist()
            """,
        }
    )
    assert bauplan.built() == ["from_sql", "last", "leaf_table"]
    assert bauplan.tables() == ["bauplan.input_table", "bauplan.last"]
    assert bauplan.rows("FROM last") == [(1,), (11,)]
    assert bauplan.built() == []


def test_only_the_root_is_searched_unless_paths_are_included(bauplan):
    bauplan.write(
        dict.fromkeys(["a.sql", "views/b.sql", "views/deep/c.sql", "models/d.sql"], "SELECT 1")
    )
    assert models(bauplan) == ["a"]
    assert models(including(bauplan, "views/*.sql", "./*.sql")) == ["a", "b"]
    assert models(including(bauplan, "views/**/*.sql")) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("views/*", "end in .sql"),
        ("/etc/*.sql", "absolute"),
        ("../common/*.sql", '".."'),
        ("a/../*.sql", '".."'),
    ],
)
def test_a_pattern_that_breaks_a_rule_is_an_error(bauplan, pattern, message):
    [problem] = including(bauplan, "fine/*.sql", pattern).problems()
    assert problem.startswith("bauplan_project.yaml:6:") and message in problem


@pytest.mark.parametrize("repository", [None, ".", ".."])
def test_files_that_git_ignores_are_left_out(bauplan, repository):
    if repository:
        subprocess.run(["git", "init", "-q", bauplan.root / repository], check=True)
    files = ["views/a.sql", "views/draft_b.sql", "views/draft_kept.sql", "views/old/c.sql"]
    including(bauplan, "views/**/*.sql").write(dict.fromkeys(files, "SELECT 1"))
    bauplan.write({".gitignore": "draft_*\nold/\n", "views/.gitignore": "!draft_kept.sql\n"})
    assert models(bauplan) == ["a", "draft_kept"]


@pytest.mark.parametrize("link", ["views/x.sql", "linked"])
def test_a_symlink_out_of_the_project_is_refused(bauplan, tmp_path, link):
    including(bauplan, "views/*.sql", "linked/*.sql").write(
        {"../out/x.sql": "SELECT 1", "views/a.sql": "SELECT 1", "lib/b.sql": "SELECT 1"}
    )
    (bauplan.root / "views/b.sql").symlink_to("../lib/b.sql")
    assert models(bauplan) == ["a", "b"]
    (bauplan.root / link).symlink_to(tmp_path / ("out" if link == "linked" else "out/x.sql"))
    [problem] = bauplan.problems()
    assert "symlink to outside" in problem


@pytest.mark.parametrize(
    "header",
    [
        "-- bauplan: name=custom  -- why\n-- bauplan: materialization_strategy=REPLACE\n-- bauplan: partitioned_by=a,day(d)",
        '--bauplan:name = \'custom\'\n-- note\n\n-- bauplan: materialization-strategy = "REPLACE"\n-- bauplan: partitioned-by = ["a", "DAY(d)"]',
        "-- headrace: name=custom, materialization_strategy=replace partitioned_by=(a, day(d)) cache_strategy=DEFAULT internet_access=False",
    ],
)
def test_headers(bauplan, header):
    bauplan.write({"file.sql": f"{header}\nSELECT 1 AS a, DATE '2026-01-01' AS d"}).build()
    assert bauplan.client.get_table("custom").partitioned_by == ("a", "day(d)")


def test_two_definitions_of_a_name_are_both_named(bauplan):
    bauplan.write({"models.py": "@model()\ndef my_model(): ...", "my_model.sql": "SELECT 1"})
    [problem] = bauplan.problems()
    assert "Duplicate definition of 'my_model' in models.py:6 and my_model.sql:1" in problem
    bauplan.write({"models.py": "@model()\ndef a(): ...\n@model()\ndef a(): ..."})
    [problem] = bauplan.problems()
    assert "Duplicate definition of 'a' in models.py:6 and models.py:8" in problem


@pytest.mark.parametrize("header", ["", STORED])
def test_a_model_named_as_a_table_of_the_lake_is_a_conflict(bauplan, header):
    bauplan.load("titanic", "n\n1\n")
    assert (
        "Graph contains a cycle" in bauplan.write({"titanic.sql": header + "FROM titanic"}).error()
    )
    error = bauplan.write({"titanic.sql": header + "SELECT 2 AS n"}).error()
    assert all(
        part in error
        for part in ("titanic.sql:1", "bauplan.titanic was imported", "--adopt titanic")
    )
    bauplan.build(adopt="titanic")
    assert bauplan.rows("FROM titanic") == [(2 if header else 1,)]
    assert bauplan.built() == []


def test_the_project_file_names_a_python_and_secrets_in_a_vault(bauplan, monkeypatch):
    settings = "project: {id: 1}\nparameters: {key: {type: vault, default: 'awsssm:///x'}}\n"
    code = """
        import bauplan
        @bauplan.extras("ai")
        @bauplan.resources(cpus=0.5, memory="1G", timeout=600)
        @bauplan.model(materialization_strategy="REPLACE")
        def m(key=bauplan.Parameter("key")):
            return [{"length": len(key)}]
    """
    bauplan.write({"bauplan_project.yaml": settings, "m.py": code})
    assert "set HEADRACE_SECRET_KEY" in bauplan.error()
    assert "does not read" in bauplan.error(parameters={"key": "awsssm:///y"})
    monkeypatch.setenv("HEADRACE_SECRET_KEY", "sesame")
    bauplan.build()
    assert bauplan.rows("FROM m") == [(6,)]
    bauplan.edit("m.py", "600", "0")
    assert "above zero" in bauplan.error()
    bauplan.write({"bauplan_project.yaml": settings + "defaults:\n  python: {version: 3.10}"})
    config = FORMAT.read_config(bauplan.root, "bauplan_project.yaml", RunRequest(), ReadTracker())
    assert config.environment.python == "3.10" and not config.defaults


def test_a_list_of_columns_warns_where_a_schema_class_refuses(bauplan):
    code = """@model(columns=["b", "a"], materialization_strategy="REPLACE")
def m(): return [{"a": 1, "b": 2}]"""
    bauplan.write({"m.py": code}).build()
    assert list(bauplan.types("m")) == ["b", "a"] and not bauplan.printed()
    bauplan.edit("m.py", '"b": 2', '"c": 3')
    bauplan.build()
    assert bauplan.rows("SELECT a, c FROM m") == [(1, 3)]
    assert 'lacks "b"' in bauplan.printed()[0] and 'has "c"' in bauplan.printed()[0]
    typed = "class S(TableSchema):\n    a: Any\n@model()\ndef m() -> S: return [{'a': 1, 'c': 3}]"
    assert "not declared" in bauplan.write({"m.py": typed}).error()


def test_expectations_stop_a_run_unless_they_are_to_warn(bauplan):
    code = """@expectation()
def asserts(t=Model("t")): assert False
@expectation()
def denies(t=Model("t")): return False"""
    bauplan.write({"t.sql": STORED + "SELECT 1 AS n", "e.py": code}).failure(strict=False)
    bauplan.write({"bauplan_local.toml": 'expectation_severity = "warn"'})
    assert [check.status for check in bauplan.build().checks] == ["warned", "warned"]
    bauplan.edit("e.py", "()\ndef denies", "(severity='error')\ndef denies")
    assert "denies returned False" in bauplan.error()


def test_an_input_is_read_at_its_ref_and_follows_it(bauplan):
    bauplan.load("t", "n\n1\n")
    bauplan.load("t", "n\n2\n-1\n", mode="replace", branch="me.dev")
    code = """@model(materialization_strategy="REPLACE")
def m(here=Model("t"), there=Model("t", ref="me.dev", filter="n > 0")):
    return [{"here": here["n"].to_pylist(), "there": there["n"].to_pylist()}]"""
    assert not bauplan.write({"m.py": code}).client.compile().problems
    assert (bauplan.built(), bauplan.built()) == (["m"], [])
    bauplan.load("t", "n\n3\n", mode="append", branch="me.dev")
    bauplan.build()
    assert bauplan.rows("FROM m") == [([1], [2, 3])]
    assert bauplan.tables() == ["bauplan.m", "bauplan.t"]
    bauplan.edit("m.py", "me.dev", "gone")
    assert bauplan.error().startswith("m.py:6:") and "gone" in bauplan.error()
    bauplan.edit("m.py", "ref=", "connector=")
    assert "no connectors" in bauplan.error()
