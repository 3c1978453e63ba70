"""Python is reused exactly as long as all that it really read stays the same."""

import os
import sqlite3
import sys
import time

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headrace.workers import pool

#: Workers that cannot watch system calls, as on macOS.
WITHOUT_KERNEL = pool._BOOTSTRAP.replace(
    "\nmain()", "\nsys.modules['headrace.workers.child.tracking.syscalls']._LIBC = None\nmain()"
)


def model(name, code):
    return f"@model()\ndef {name}():\n    {code}\n    return [{{'n': n}}]\n"


def settle(project):
    """Build until the shortcut for a build with nothing to do is in place."""
    time.sleep(0.05)
    return project.built() + project.built()


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A module outside the project, as an editable install is."""
    (folder := tmp_path / "editable").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return folder / "company.py"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.setattr(sys, "path", [*sys.path, str(folder)])
    return folder / "company.py"


def test_variables_that_a_library_reads(project, library, monkeypatch):
    library.write_text(
        "import os\nEARLY = os.getenv('RATE', '0')\n"
        "def scan(): return {k.lower(): v for k, v in os.environ.items()}.get('rate', '0')"
    )
    early = model("early", "from company import EARLY as n")
    scan = model("scan", "import company; n = company.scan()")
    project.write({"a.py": early + scan + model("pure", "n = 1")}).build()
    assert settle(project) == []
    monkeypatch.setenv("UNRELATED", "1")
    assert project.built() == ["scan"]
    monkeypatch.setenv("RATE", "hunter2")
    assert project.reasons()["early"] == "what it read changed: the environment variable RATE"
    assert project.built() == ["early", "scan"]
    assert project.rows("FROM early, scan") == [("hunter2", "hunter2")]
    assert settle(project) == []
    monkeypatch.delenv("RATE")
    project.build()
    assert project.rows("FROM early, scan") == [("0", "0")]


def write_inputs(folder, n):
    with duckdb.connect(folder / "d.one") as database:
        database.execute(f"CREATE OR REPLACE TABLE t AS SELECT {n} AS n")
    database = sqlite3.connect(folder / "d.two")
    database.executescript(f"DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT {n} AS n")
    database.close()
    pq.write_table(pa.table({"n": [n]}), folder / "d.three")
    (folder / "d.four").write_text(str(n))
    (folder / "parts").mkdir(exist_ok=True)
    (folder / f"parts/{n}.csv").write_text("n\n1\n")


READERS = {
    "duck": "import duckdb; return duckdb.connect('d.one', True).sql('from t').fetchall()[0][0]",
    "lite": "import sqlite3; return sqlite3.connect('d.two').execute('select n from t').fetchone()[0]",
    "arrow": "import pyarrow.parquet as p; return p.read_table('d.three')['n'][0].as_py()",
    "polar": "import polars; return polars.read_parquet('d.three')['n'][0]",
    "plain": "return int(open('d.four').read())",
    "listed": "import os; return len(os.listdir('parts'))",
    "globbed": "import duckdb; return len(duckdb.sql(\"from 'parts/*.csv'\"))",
    "present": "import os; return 1 + os.path.exists('parts/2.csv')",
}


@pytest.mark.parametrize("kernel", [True, False])
def test_files_that_a_library_reads(project, library, monkeypatch, kernel):
    if not kernel:
        monkeypatch.setattr(pool, "_BOOTSTRAP", WITHOUT_KERNEL)
    library.write_text("".join(f"def {name}():\n    {code}\n" for name, code in READERS.items()))
    write_inputs(project.root, 1)
    models = (model(name, f"import company; n = company.{name}()") for name in READERS)
    project.write({"a.py": "".join(models)}).build()
    project.write({"notes.md": "unrelated"})
    assert set(settle(project)) <= {"arrow", "duck", "globbed", "polar"}
    if kernel and os.uname().sysname == "Linux":
        assert project.built() == []
    write_inputs(project.root, 2)
    assert project.built() == sorted(READERS)
    assert project.rows(f"FROM {', '.join(READERS)}") == [(2,) * len(READERS)]


@pytest.mark.parametrize("where", ["library", "installed"])
def test_code_that_is_edited_at_the_same_version(project, request, where):
    path = request.getfixturevalue(where)
    path.write_text("n = 1")
    project.write({"a.py": model("a", f"from {path.stem} import n") + model("b", "n = 0")}).build()
    assert settle(project) == []
    path.write_text("n = 2")
    assert project.built() == ["a"]
    assert project.rows("FROM a") == [(2,)]


def test_every_kind_of_python_is_followed(project, library, monkeypatch):
    library.write_text("def rate(): return int(open('rate').read())")
    project.write(
        {
            "rate": "1",
            "macros/m.py": "import company\ndef rated(): return str(company.rate())",
            "by_macro.sql": "SELECT @rated() AS n",
            "functions/python/f.py": """
                import company
                from headrace.functions import udf
                @udf(arguments={"n": "INTEGER"}, returns="INTEGER")
                def main(n): return n * company.rate()
            """,
            "v.sql": 'MODEL (materialized view); SELECT __udf("f")(1) AS n',
            "by_function.sql": "FROM v",
            "plain.sql": "SELECT 1 AS n",
            "e.py": "@expectation()\ndef low(t=Model('plain')):\n"
            "    import company\n    assert company.rate() < 3\n    return True",
        }
    ).build()
    assert settle(project) == []
    project.write({"rate": "2"})
    assert project.built(select="by_function") == ["by_function"]
    assert "by_macro" in project.built()
    assert project.rows("FROM by_macro, by_function") == [(2, 2)]
    assert settle(project) == []
    assert "AssertionError" in project.write({"rate": "3"}).error()


def test_no_model_sees_what_another_did_to_a_library(project):
    code = (
        "import json, pandas; "
        "n = 1 + hasattr(json, 'x') + hasattr(pandas, 'x'); json.x = pandas.x = 1"
    )
    files = {"a.py": "".join(model(name, code) for name in "abc")}
    project.write({**files, "headrace.toml": 'name = "shop"\n[settings]\nconcurrency = 1'}).build()
    assert project.rows("FROM a, b, c") == [(1, 1, 1)]


SEEDED = {
    "generator": "n = np.random.default_rng(1).random()",
    "legacy": "n = np.random.RandomState(0).rand()",
    "shared": "np.random.seed(3); n = np.random.rand()",
    "standard": "import random; n = random.Random(1).sample(range(9), 2)",
    "standard_shared": "import random; random.seed(1); n = random.random()",
    "frame": "import pandas; n = len(pandas.DataFrame({'a': [1]}).sample(1, random_state=0))",
    "logged": "import logging; logging.warning('x'); n = 1",
}
UNSEEDED = {
    "no_generator": "n = np.random.default_rng().random()",
    "no_legacy": "n = np.random.RandomState().rand()",
    "no_shared": "n = np.random.rand()",
    "late_seed": "n = np.random.rand(); np.random.seed(3)",
    "no_standard": "import random; n = random.Random().random()",
    "no_standard_shared": "import random; n = random.random()",
    "hidden_id": "import company; n = company.label()",
    "hidden_clock": "import company; n = company.moment()",
    "hidden_day": "import company; n = company.day()",
}


def test_randomness_is_reused_only_with_a_seed_and_the_clock_never(project, library):
    library.write_text(
        "import datetime, uuid\nlabel = lambda: str(uuid.uuid4())\n"
        "moment = lambda: datetime.datetime.now()\nday = lambda: datetime.date.today()"
    )
    cases = SEEDED | UNSEEDED | {"twin": UNSEEDED["no_shared"]}
    models = (model(name, f"import numpy as np; {code}") for name, code in cases.items())
    project.write({"a.py": "".join(models)}).build()
    assert project.rows("SELECT twin.n <> no_shared.n FROM twin, no_shared") == [(True,)]
    assert project.built() == sorted([*UNSEEDED, "twin"])


def test_an_estimator_is_reused_with_a_seed(project, installed):
    """It takes `random_state` as scikit-learn's do, and seeds a generator for each of its parts."""
    installed.write_text(
        "import numpy as np\nfrom concurrent.futures import ThreadPoolExecutor\n"
        "def fit(random_state=None):\n"
        "    own = np.random.mtrand._rand if random_state is None else np.random.RandomState(random_state)\n"
        "    part = lambda seed: np.random.RandomState(seed).rand()\n"
        "    return sum(ThreadPoolExecutor(2).map(part, own.randint(99, size=3)))"
    )
    fit = "import company; n = company.fit({})"
    project.write({"a.py": model("a", fit.format("random_state=0")) + model("b", fit.format(""))})
    project.build()
    assert project.built() == ["b"]


REWRITES = """
    @model()
    def middle(t=Model("first")):
        with open({!r}, "w") as file:
            file.write("n\\n22\\n")
        return t
"""
BY_PYTHON = "@model()\ndef {}({}):\n    return [{{'n': open('seeds/d.csv').read()}}]"


@pytest.mark.parametrize(
    ("first", "last", "written"),
    [
        ({"first.sql": "FROM 'seeds/d.csv'"}, "SELECT 1 FROM middle, 'seeds/d.csv'", "d.csv"),
        ({"first.sql": "FROM 'seeds/*.csv'"}, "SELECT 1 FROM middle, 'seeds/*.csv'", "e.csv"),
        ({"first.sql": "FROM 'seeds/*.csv'"}, "SELECT 1 FROM middle, 'seeds/?.csv'", "e.csv"),
        ({"first.sql": "FROM 'seeds/d.csv'"}, None, "d.csv"),
        ({"first.py": BY_PYTHON.format("first", "")}, None, "d.csv"),
        ({"first.sql": "FROM d"}, "SELECT 1 FROM middle, 'seeds/d.csv'", "d.csv"),
    ],
)
def test_one_commit_never_holds_two_versions_of_a_file(project, first, last, written):
    reader = (
        {"last.sql": last} if last else {"last.py": BY_PYTHON.format("last", "t=Model('middle')")}
    )
    rewrites = REWRITES.format(f"seeds/{written}")
    project.write({"seeds/d.csv": "n\n1\n", "middle.py": rewrites, **first, **reader})
    assert "Build again once it is no longer being written" in project.error()


def test_chance_in_a_librarys_native_code(project, library):
    calls = {
        "sampled": "polars.Series([1, 2]).sample(1)[0]",
        "shuffled": "polars.Series([1, 2]).shuffle()[0]",
        "drawn": "compute.random(1)[0].as_py()",
        "today": "str(pandas.to_datetime('today'))",
        "seeded_sample": "polars.DataFrame({'a': [1, 2]}).sample(1, seed=1)['a'][0]",
        "seeded_shuffle": "polars.Series([1, 2]).shuffle(1)[0]",
        "seeded_draw": "compute.random(1, initializer=1)[0].as_py()",
        "seeded_day": "str(pandas.to_datetime('2020-01-01'))",
    }
    functions = "".join(f"def call_{name}(): return {code}\n" for name, code in calls.items())
    library.write_text(f"import pandas, polars\nfrom pyarrow import compute\n{functions}")
    models = (model(name, f"import company; n = company.call_{name}()") for name in calls)
    project.write({"a.py": "".join(models)}).build()
    assert project.built() == ["drawn", "sampled", "shuffled", "today"]


def test_a_link_that_points_elsewhere(project, library):
    library.write_text("import os\ndef release(): return os.readlink('current')")
    project.write({"a.py": model("a", "import company; n = company.release()")})
    for name in ("one", "two"):
        (project.root / name).mkdir()
        (project.root / "current").unlink(missing_ok=True)
        (project.root / "current").symlink_to(name)
        project.build()
        assert project.rows("FROM a") == [(name,)]
        assert settle(project) == []


def test_what_a_materialization_reads_is_followed(project):
    code = "def materialize(new, existing):\n    return [{'n': open('rate').read()}]\n"
    files = {"materializations/rated.py": code, "m.sql": "MODEL (materialized rated); SELECT 1 n"}
    project.write({**files, "rate": "1"}).build()
    assert settle(project) == []
    assert project.write({"rate": "2"}).built() == ["m"]
    assert project.rows("FROM m") == [("2",)]


@pytest.mark.parametrize("strategy", ["NONE", "REPLACE"])
def test_another_user_does_not_append_what_python_read_again(project, monkeypatch, strategy):
    day = model("day", "n = open('day').read()")
    project.write(
        {
            "day.py": day.replace("()", f"(materialization_strategy='{strategy}')", 1),
            "between.sql": "FROM day",
            "log.sql": "MODEL (materialized incremental, incremental_strategy append); FROM between",
        }
    )
    for user, text in [("ann", "mon"), ("bob", "mon"), ("ann", "tue"), ("bob", "tue")]:
        monkeypatch.setenv("HEADRACE_DIGEST_KEY", user)
        project.write({"day": text}).build()
    assert sorted(project.rows("FROM log")) == [("mon",), ("tue",)]


def test_gc_keeps_the_reads_of_current_code_alone(project):
    unstored = model("b", "n = open('n').read()").replace(
        "()", "(materialization_strategy='NONE')", 1
    )
    project.write({"n": "1", "b.py": unstored, "c.sql": "FROM b"})
    for edit in range(3):
        project.write({"a.py": model("a", f"n = open('n').read() * {edit}")}).build()
    project.client.gc(older_than="0s", grace="0s")
    catalog = sqlite3.connect(next(project.root.rglob("catalog.sqlite")))
    assert catalog.execute("SELECT count(*) FROM records WHERE kind = 'reads'").fetchall() == [(2,)]
    catalog.close()
    assert project.write({"d.sql": "SELECT 1 AS n"}).built() == ["d"]
