"""Reuse is never stale, and as little as possible runs."""

import os
import random
import shutil
import time

import pytest

from headrace.lake.lake import Lake
from headrace.planner import external_files
from headrace.sql import volatility
from tests.support.projects import Project, plain_duckdb

CHAIN = {
    "models/a.sql": "SELECT 'two\nlines' AS s,\n  1 AS n",
    "models/helpers.py": "FACTOR = 2\ndef scale(n):\n    return n * FACTOR\n",
    "models/b.py": """
        @model(materialization_strategy="NONE")
        def b(a=Model("a")):
            from helpers import scale
            return [{"n": scale(a["n"][0].as_py())}]

        @model()
        def other():
            return [{"n": 0}]
    """,
    "models/c.sql": "FROM b",
}


def test_only_what_changed_runs_and_the_plan_says_why(project):
    project.write(CHAIN)
    assert set(project.reasons().values()) == {"new"}
    assert not (project.root / ".headrace").exists()
    assert project.built() == ["a", "b", "c", "other"]
    assert project.built() == []
    project.edit("models/helpers.py", "2", "5")
    assert project.reasons() == {"b": "code changed", "c": "input changed: public.b"}
    assert project.built() == ["b", "c"]
    assert project.rows("FROM c") == [(5,)]
    project.edit("models/b.py", '"n": 0', '"n": 1')
    assert project.built() == ["other"]
    project.edit("models/helpers.py", "5", "2")
    assert project.built() == []
    assert project.rows("FROM c") == [(2,)]
    assert project.built(cache=False) == ["a", "b", "c", "other"]


def test_comments_line_ends_and_a_move_change_nothing(project, tmp_path):
    project.write({**CHAIN, "d.csv": "n\n1\n", "d.sql": "FROM 'd.csv'"}).build()
    project.edit("models/a.sql", "  1 AS", "/* one */ 1\n -- more\n AS")
    project.edit("models/b.py", "def other():", "def other():  # note")
    for path in [*project.root.glob("models/*"), project.root / "headrace.toml"]:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    moved = Project(shutil.copytree(project.root, tmp_path / "we[i]rd * it's=here"))
    shutil.rmtree(project.root)
    assert moved.built() == []
    assert moved.rows("FROM c") == [(2,)]
    assert moved.built(cache=False) == ["a", "b", "c", "d", "other"]


def test_a_new_description_is_published_without_a_run(project):
    project.write({"a.sql": "MODEL (description old); SELECT 1", "b.sql": "FROM a"}).build()
    project.edit("a.sql", "old", "new")
    assert project.built() == []
    assert project.client.get_table("a").description == "new"


@pytest.mark.parametrize("hashed_bytes", [0, external_files.MAX_HASHED_BYTES])
@pytest.mark.parametrize(
    "sql", ["FROM 'data/*.csv'", "FROM read_csv('data')", "FROM __source('s')"]
)
def test_files_outside_the_lake_are_tracked(project, monkeypatch, sql, hashed_bytes):
    monkeypatch.setattr(external_files, "MAX_HASHED_BYTES", hashed_bytes)
    source = "sources: [{name: s, expression: \"read_csv('data/**/*.csv')\"}]"
    project.write({"data/1.csv": "n\n1\n", "sources/s.yml": source, "a.sql": sql}).build()
    assert project.built() == []
    assert project.write({"data/1.csv": "n\n2\n"}).built() == ["a"]
    assert project.write({"data/2.csv": "n\n3\n"}).built() == ["a"]
    assert project.rows("FROM a ORDER BY 1") == [(2,), (3,)]


def test_a_file_that_changes_during_a_run_does_not_poison_reuse(project):
    project.write(
        {
            "d.csv": "n\n1\n",
            # It waits, as a file that is newer than a clock tick counts as still being written.
            "a.py": "@model()\ndef a():\n    import time\n    with open('d.csv', 'w') as f:\n        f.write('n\\n2\\n')\n    time.sleep(0.05)\n    return [{'x': 0}]",
            "b.sql": "SELECT n FROM a, 'd.csv'",
        }
    ).build()
    assert project.write({"d.csv": "n\n1\n"}).built() == ["b"]
    assert project.rows("FROM b") == [(1,)]


@pytest.mark.parametrize(
    ("sql", "sign"),
    [
        ("SELECT NOW()", "clock"),
        ("SELECT current_timestamp", "clock"),
        ("SELECT 1 WHERE localtimestamp > '2020-01-01'", "clock"),
        ("SELECT ago(INTERVAL 1 DAY)", "clock"),
        ("SELECT age(DATE '2020-01-01')", "clock"),
        ("SELECT list_transform([1], lambda x: x + random())", "randomness"),
        ("FROM range(9) USING SAMPLE 3", "sample"),
        ("FROM range(9) TABLESAMPLE 50%", "sample"),
        ("FROM read_text('headrace' || '.toml')", "computed path"),
        ("FROM range(9) USING SAMPLE reservoir(3 ROWS) REPEATABLE (1)", None),
        ("SELECT 'now()' AS now, year(TIMESTAMPTZ '2020-01-01') -- random()", None),
    ],
)
@pytest.mark.parametrize("writing", ["table", "view", "none"])
def test_signs_in_sql(project, sql, sign, writing):
    project.write({"a.sql": f"MODEL (materialized {writing});{sql}", "b.sql": "FROM a"}).build()
    assert sign in project.reasons()["a"] if sign else not project.reasons()
    assert project.built() == (["a", "b"] if sign else [])


def test_duckdbs_unstable_functions_are_all_known():
    unstable = (
        plain_duckdb()
        .sql(
            "SELECT function_name FROM duckdb_functions() WHERE stability IS NOT NULL "
            "GROUP BY 1 HAVING bool_and(stability <> 'CONSISTENT')"
        )
        .fetchall()
    )
    macros = (
        plain_duckdb()
        .sql(
            "SELECT function_name FROM duckdb_functions() "
            "WHERE regexp_matches(macro_definition, 'now\\(|current_(time|date)|random\\(|uuid')"
        )
        .fetchall()
    )
    alike_in_every_session = {
        "error",
        "in_search_path",
        "current_database",
        "current_schema",
        "current_schemas",
    }
    assert {name for (name,) in unstable + macros} - set(
        volatility.VOLATILE
    ) <= alike_in_every_session


@pytest.mark.parametrize(
    ("code", "sign"),
    [
        ("import time; n = time.time()", "clock"),
        ("from datetime import datetime as d; n = d.now()", "clock"),
        ("import pandas; n = pandas.Timestamp('today')", "clock"),
        ("import duckdb; n = duckdb.sql('select current_date').fetchall()[0][0]", "clock"),
        ("from random import choice as c; n = c([1, 2])", "randomness"),
        ("import numpy as np; n = np.random.rand()", "randomness"),
        ("import polars; n = polars.Series([1]).sample(1)[0]", "sample"),
        ("import polars; n = polars.Series([1]).sample(1, seed=None)[0]", "sample"),
        ("import pathlib; n = str(pathlib.Path.cwd())", "process environment"),
        ("import os; n = os.stat('d.csv').st_mtime", "times of files"),
        ("import warnings; warnings.warn('old'); n = {'today': 1}['today']", None),
        (
            "import pandas; n = int(pandas.DataFrame({'open': [1]}).eval('open + 1').sum() + pandas.DataFrame({'open': [1]}).open[0])",
            None,
        ),
        ("import os; n = os.environ.get('X')", None),
        ("n = open('headrace.toml').read()", None),
        ("import pathlib; n = pathlib.Path('headrace.toml').read_text()", None),
        ("import pyarrow.csv as c; n = c.read_csv('d' + '.c' + 'sv').num_rows", None),
        ("import duckdb; n = len(duckdb.sql(\"from 'd.csv'\"))", None),
        ("import linecache; n = linecache.getline('headrace.toml', 1)", None),
        ("import sys; sys.path.append('lib'); from extra import n", None),
        ("import time, os; time.sleep(0); n = os.path.basename('a/b')", None),
        ("import pandas, polars, duckdb; n = len(pandas.DataFrame({'a': [1]}))", None),
    ],
)
def test_signs_in_python(project, code, sign):
    model = f"@model()\ndef a():\n    {code}\n    return [{{'n': n}}]\n@model()\ndef pure(): return [{{'n': 1}}]"
    project.write({"a.py": model, "d.csv": "n\n1\n", "lib/extra.py": "n = 1"}).build()
    assert sign in project.reasons()["a"] if sign else not project.reasons()
    assert project.built() == (["a"] if sign else [])


@pytest.mark.parametrize(
    "statement",
    [
        "from lib.util import f",
        "from lib import f",
        "from lib.util import *",
        "import lib.util; f = lib.util.f",
        "from lib import util as u; f = u.f",
        "from .near import f",
    ],
)
def test_every_form_of_import_is_followed(project, statement):
    project.write(
        {
            "lib/__init__.py": "from .util import f",
            "lib/util.py": "def g(): return 1\ndef f(): return g()",
            "models/near.py": "from lib import f",
            "models/a.py": f"import headrace\n{statement}\n@headrace.model()\ndef a(): return [{{'n': f()}}]",
        }
    ).build()
    assert project.built() == []
    project.edit("lib/util.py", "1", "2")
    project.build()
    assert project.rows("FROM a") == [(2,)]


def test_a_function_that_is_named_only_in_a_string_is_followed(project):
    model = "@model()\ndef a():\n  import pandas\n  return pandas.DataFrame({'n': [1, 2]}).query('n > @least()')"
    project.write({"a.py": model + "\ndef least(): return 1"}).build()
    project.edit("a.py", "return 1", "return 0")
    assert project.build().nodes[0].rows == 2


def test_signs_are_followed_through_the_projects_modules(project):
    model = "from common import *\n@model()\ndef a(): return [{'n': time.time()}]"
    project.write({"common.py": "import time\nfrom headrace import model", "a.py": model})
    assert "clock" in project.reasons()["a"]


def test_a_file_that_a_parameter_names_is_followed(project):
    project.client.set_parameter("path", "d.csv")
    model = "@model()\ndef a(p=Parameter('path')):\n import pyarrow.csv as c\n return c.read_csv(p)"
    project.write({"a.py": model, "d.csv": "n\n1\n"}).build()
    assert project.write({"d.csv": "n\n2\n"}).built() == ["a"]


def test_the_time_zone_applies_to_sql_and_python_and_is_fingerprinted(project, monkeypatch):
    monkeypatch.setenv("TZ", "America/Chicago")
    project.write(
        {
            "a.sql": "SELECT hour(to_timestamp(0)) AS h",
            "b.py": "@model()\ndef b():\n    from datetime import datetime\n    return [{'h': datetime.fromtimestamp(0).hour}]",
        }
    ).build()
    assert project.rows("FROM a, b") == [(0, 0)]
    project.write({"headrace.toml": 'name = "shop"\ntimezone = "Asia/Tokyo"'}).build()
    assert project.rows("FROM a, b") == [(9, 9)]


def test_a_result_whose_files_are_gone_is_made_again_when_needed(project):
    project.write(CHAIN).build()
    shutil.rmtree(project.root / ".headrace/cache")
    assert project.built() == []
    project.write({"models/c.sql": "SELECT n + 1 FROM b"})
    assert project.built() == ["b", "c"]
    shutil.rmtree(project.root / ".headrace/data")
    assert project.built() == ["a", "b", "c", "other"]


def test_the_cache_drops_the_least_recently_used_but_not_what_a_run_may_use(tmp_path):
    Lake.create(tmp_path)
    (tmp_path / "cache").mkdir()
    with Lake.open(tmp_path) as lake, lake.leased("run"):
        for name, age in {"old": 3, "newer": 2, "in_use": 0, "also_in_use": 0}.items():
            (path := tmp_path / "cache" / name).write_bytes(b"x" * 10)
            os.utime(path, (0, time.time() - age * 3600))
        lake.trim_cache(30)
        assert sorted(os.listdir(tmp_path / "cache")) == ["also_in_use", "in_use", "newer"]
        lake.trim_cache(0)
        assert sorted(os.listdir(tmp_path / "cache")) == ["also_in_use", "in_use"]
        lake.trim_cache(0, besides="run")
        assert not os.listdir(tmp_path / "cache")


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_and_selections_end_as_a_plain_computation_does(project, seed):
    rng = random.Random(seed)
    models = {}

    def redefine(i):
        names = ["raw", *(f"m{j}" for j in range(i))]
        add, inputs = models[f"m{i}"] = rng.randrange(3), rng.choices(names, k=2)
        total = " + ".join([str(add), *(f"(FROM {name})" for name in inputs)])
        writing = rng.choice(["table", "view", "none"])
        project.write({f"m{i}.sql": f"MODEL (materialized {writing}); SELECT {total} AS n"})

    def value(name):
        return raw if name == "raw" else models[name][0] + sum(map(value, models[name][1]))

    project.load("raw", f"n\n{(raw := 1)}\n")
    for i in range(6):
        redefine(i)
    for _ in range(12):
        if rng.random() < 0.3:
            project.load("raw", f"n\n{(raw := rng.randrange(3))}\n", mode="replace")
        redefine(rng.randrange(6))
        project.build(select=f"+m{rng.randrange(6)}", branch=rng.choice(["main", "side"]))
        project.build(prune=True)
        for table in project.tables():
            assert project.rows(f"FROM {table}") == [(value(table[7:]),)]
        assert project.built() == []
