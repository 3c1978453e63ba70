"""What the user's cache holds never changes an answer."""

import os
import random
import shutil
import subprocess
import sys
import time

import pytest

import headrace
from headrace.compiler import recompile
from headrace.compiler.passes import bind
from headrace.core.results import NodeResult
from headrace.runner.no_change import NoChangeShortcut
from headrace.runner.report import Report
from headrace.workspace.command_cache import CommandCache
from tests.support.projects import Project

FILES = {
    "headrace.toml": 'name = "shop"\n[vars]\nfloor = 1\n[parameters.top]\ntype = "int"\ndefault = 9\n',
    "data/n.csv": "n,m\n1,2\n2,3\n",
    "seeds/codes.csv": "n,code\n1,a\n2,b\n",
    "macros/twice.sql": "MACRO (arguments (x INT));\n@x * 2",
    "functions/half.sql": "FUNCTION (arguments (x DOUBLE), returns DOUBLE);\nx / 2",
    "models/a.sql": "MODEL (columns (n (audits [not_null, unique])));\nSELECT n, m FROM 'data/n.csv'",
    "models/b.sql": 'SELECT n, m + 1 AS m FROM __ref("a") WHERE n < $top',
    "models/c.sql": "-- headrace: materialized=view\nSELECT b.n, m, code FROM b JOIN codes USING (n)",
    "models/d.sql": "SELECT n, @twice(m) AS m, half(m) AS h, '@@ENV:SHOP' AS s FROM c WHERE n >= @@floor",
    "models/e.sql": "SELECT n, m, k FROM b, raw",
}
#: Each edit is undone by its next turn.
EDITS = [
    ("models/b.sql", "m + 1", "m + 2"),
    ("models/b.sql", "SELECT n,", "SELECT n::DOUBLE AS n,"),
    ("models/b.sql", " AS m", " AS gone"),
    ("models/b.sql", '__ref("a")', "(SELECT n, n AS m FROM codes)"),
    ("models/b.sql", "WHERE", "WHERE WHERE"),
    ("models/c.sql", "=view", "=none"),
    ("models/c.sql", " JOIN ", " LEFT JOIN "),
    ("models/e.sql", "FROM b", "FROM a"),
    ("models/e.sql", "SELECT n,", "MODEL (tags [x]);\nSELECT n,"),
    ("models/a.sql", "not_null, unique", "not_null"),
    ("data/n.csv", "2,3", "2,4"),
    ("data/n.csv", "1,2", "1,2.5"),
    ("seeds/codes.csv", "1,a", "1,c"),
    ("macros/twice.sql", "* 2", "* 3"),
    ("functions/half.sql", "/ 2", "/ 4"),
    ("headrace.toml", "floor = 1", "floor = 2"),
    ("headrace.toml", "default = 9", "default = 2"),
]


def settle():
    """Let file times become old enough to be trusted."""
    time.sleep(0.025)


def outcome(project, cache):
    try:
        compiled = project.client.compile(cache=cache)
    except headrace.HeadraceError as error:
        return error.problems
    return compiled.dag, compiled.problems, compiled.unbound


def tables(project, cache):
    try:
        result = project.build(cache=cache, prune=True)
    except headrace.BuildError as error:
        return error.result.errors
    rows = {name: sorted(project.text(f"FROM {name}")) for name in project.tables()}
    return rows, [(check.id, check.status) for check in result.checks]


def change(rng, twins, monkeypatch):
    kind, (path, old, new) = rng.random(), rng.choice(EDITS)
    name, text = rng.choice(["root.sql", "models/x/deep.sql"]), f"SELECT {rng.random()} AS r FROM b"
    if kind < 0.08:
        monkeypatch.setenv("SHOP", str(rng.random()))
    for project in twins:
        if 0.08 <= kind < 0.2:
            project.write({name: None if (project.root / name).exists() else text})
        elif 0.2 <= kind < 0.26:
            project.load("raw", "k\n1\n" if kind < 0.23 else "k\nx\n", mode="replace")
        elif kind >= 0.26:
            file = project.root / path
            before = file.stat()
            project.edit(
                path,
                *(
                    (new, old)
                    if new in file.read_text() and (old in new or old not in file.read_text())
                    else (old, new)
                ),
            )
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))  # As `cp -p` would.
    return kind >= 0.26 and (path, new, old)


def spy(monkeypatch, owner, name):
    """What a function has returned."""
    real, results = getattr(owner, name), []

    def noting(*arguments, **options):
        results.append(real(*arguments, **options))
        return results[-1]

    monkeypatch.setattr(owner, name, noting)
    return results


@pytest.mark.parametrize("seed", range(3))
def test_after_any_edit_cached_answers_equal_fresh_ones(tmp_path, monkeypatch, seed):
    monkeypatch.setenv("SHOP", "north")
    rng, twins = random.Random(seed), [Project(tmp_path / side / "shop") for side in "ab"]
    for project in twins:
        project.write(FILES).load("raw", "k\n1\n")
    cached, fresh = twins
    assert len(tables(cached, True)[0]) == len(tables(fresh, False)[0]) == 7
    repeated = spy(monkeypatch, NoChangeShortcut, "take")
    recalled = spy(monkeypatch, CommandCache, "recall")
    fitted = spy(monkeypatch, recompile, "keep_signatures")
    bound = spy(monkeypatch, bind, "_bound")
    for _ in range(14):
        undo = change(rng, twins, monkeypatch)
        settle()
        compiled = outcome(cached, True)
        assert compiled == outcome(cached, True) == outcome(fresh, False)
        if rng.random() < 0.5:
            built = tables(cached, True)
            assert built == tables(cached, True) == tables(fresh, False)
            assert outcome(cached, True) == outcome(fresh, False)
        if undo and not isinstance(compiled[0], dict):
            for project in twins:
                project.edit(*undo)
    assert any(repeated) and any(each and not each[1] for each in recalled)
    for edit, is_alone in [("SELECT 1 AS x", False), ("SELECT 2 AS x", True)]:
        bound.clear()
        cached.write({"models/x/last.sql": edit})
        settle()
        compiled = outcome(cached, True)
        assert any(fitted[-1:]) if is_alone else len(bound) < 7
        assert compiled == outcome(cached, False)


def turn_link(root):
    (root / "models/z.sql").unlink()
    (root / "models/z.sql").symlink_to("../spare/z.sql")


def swap_folders(root):
    (root / "models/deep").rename(root / "old")
    (root / "spare/deep").rename(root / "models/deep")


@pytest.mark.parametrize(
    ("meddle", "expected"),
    [
        (lambda root: (root / "data/2/n.csv").unlink(), (1, 1, 1)),
        (lambda root: (root / "spare/3").rename(root / "data/3"), (6, 1, 1)),
        (swap_folders, (3, 2, 1)),
        (turn_link, (3, 1, 2)),
    ],
)
def test_changes_during_a_build_that_leave_old_times_are_seen(project, meddle, expected):
    project.write({f"{d}/n.csv": f"n\n{d[-1]}\n" for d in ("data/1", "data/2", "spare/3")})
    project.write({"models/deep/y.sql": "SELECT 1 AS y", "spare/deep/y.sql": "SELECT 2 AS y"})
    project.write({"spare/first.sql": "SELECT 1 AS z", "spare/z.sql": "SELECT 2 AS z"})
    project.write({"models/x.sql": "SELECT sum(n) AS x FROM 'data/*/n.csv'"})
    project.write({"models/last.sql": "FROM x, y, z"})
    (project.root / "models/z.sql").symlink_to("../spare/first.sql")
    settle()

    def listener(event):
        if isinstance(event, NodeResult) and event.id == "model:last":
            meddle(project.root)

    headrace.Client(project.root, listener=listener).build()
    project.build()
    assert project.rows("FROM last") == [expected]


@pytest.mark.parametrize("path", ["d/x[1].csv", "d\\*.csv", "file:ROOT/d/x*.csv"])
def test_files_that_only_duckdb_finds_are_read_again(project, path):
    project.write({"models/a.sql": f"FROM '{path.replace('ROOT', str(project.root))}'"})
    for column in "ab":
        project.write({"d/x[1].csv": f"{column}\n1\n"})
        settle()
        assert project.client.dag()["nodes"][0]["columns"][0]["name"] == column


def test_no_home_folder_and_odd_file_names_only_cost_time(project, monkeypatch):
    project.write({"models/a.sql": "SELECT 1 AS n", os.fsdecode(b"models/caf\xe9.txt"): ""})
    settle()
    assert project.built() == ["a"]
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert project.client.compile().counts["model"] == 1 and project.built() == []


def test_a_query_sees_nothing_of_the_one_before(project):
    project.load("t", "n\n1\n")
    project.rows("FROM enable_logging(storage = 'memory')")
    project.rows("SELECT 'hush'")
    assert project.rows("SELECT count(*) FROM duckdb_logs()") == [(0,)]
    project.rows("FROM t")
    assert project.rows("SHOW DATABASES") == [("memory",)]


def loads(project, *command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "headrace", *command],
        cwd=project.root,
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_only_what_changed_is_looked_at(project):
    project.write({"models/a.sql": "SELECT 1 AS n", "models/b.sql": "SELECT n FROM a"})
    assert "duckdb" in loads(project, "build")
    assert "duckdb" not in loads(project, "build")
    assert [run.counts for run in project.client.get_runs()] == [{"reused": 2}, {"built": 2}]
    loads(project, "compile")
    assert "duckdb" not in loads(project, "compile")
    project.write({"models/b.sql": "SELECT n + 1 AS n FROM a"})
    assert "headrace.project.loading" not in loads(project, "compile")
    assert project.built() == ["b"]


def test_an_idle_build_notices_modules_macros_and_lost_files(project):
    model = "@model()\ndef p():\n    import factor\n    return [{'n': factor.N}]\n"
    macro = "import os\ndef place():\n    return repr(os.environ['PLACE'])\n"
    project.write({"models/p.py": model, "factor.py": "N = 1\n"})
    for files, expected in [
        ({}, 1),
        ({"models/factor.py": "N = 2\n"}, 2),
        ({"models/factor.py": "N = 3\n"}, 3),
    ]:
        project.write(files)
        settle()
        assert (project.built(), project.built(), project.rows("FROM p")) == (
            ["p"],
            [],
            [(expected,)],
        )
    shutil.rmtree(project.root / ".headrace/data")
    assert project.built() == ["p"]
    project.write({"macros/place.py": macro, "models/q.sql": "SELECT @place() AS s"})
    for place in "ab":
        project.run("build", env=os.environ | {"PLACE": place})
        assert project.rows("FROM q") == [(place,)]


def test_the_cache_keeps_no_variable_and_may_be_damaged(project, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TOKEN", "hush-hush")
    project.write({"models/a.sql": "SELECT length('@@ENV:TOKEN') AS n"})
    settle()
    project.build()
    dag = project.client.dag()
    files = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert len(files) == 5
    for path in files:
        assert b"hush" not in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(b"BIGINT", b"DOUBLE")[:-1] + b"x")
    assert project.client.dag() == dag and project.built() == []


def test_a_renamed_cte_breaks_the_test_that_reads_it(project):
    test = """TEST ();
WITH __assert__one AS (FROM __cte("a", "base") WHERE n <> 1) SELECT 1"""
    model = "WITH base AS (SELECT 1 AS n) FROM base"
    project.write({"models/a.sql": model, "tests/unit/t.sql": test})
    settle()
    project.client.compile()
    project.write({"models/a.sql": model.replace("base", "other")})
    with pytest.raises(headrace.HeadraceError, match='no CTE "base"'):
        project.client.compile()


def test_included_files_are_looked_for_again(project, monkeypatch):
    repeated = spy(monkeypatch, NoChangeShortcut, "take")
    project.write({"headrace.toml": 'name = "shop"\ninclude_paths = ["views/*.sql"]'})
    for files, expected in [
        ({"views/a.sql": "SELECT 1 AS n", "views/b.sql": "SELECT 1 AS n"}, ["a", "b"]),
        ({"views/c.sql": "SELECT 1 AS n", ".gitignore": "d.sql"}, ["c"]),
        ({"views/d.sql": "SELECT 1 AS n", "views/a.sql": "SELECT 2 AS n"}, ["a"]),
        ({".gitignore": ""}, ["d"]),
    ]:
        project.write(files)
        settle()
        repeated.clear()
        assert (project.built(), project.built(), bool(repeated[-1])) == (expected, [], True)


ACTIONS = """
import os
from headrace.loaders import loader
from headrace.refs import model
from headrace.tasks import task

@loader(write_strategy="table", description=os.environ["NOTE"])
def rates(ctx):
    return [{"n": int(open("n.txt").read())}]

@task(depends_on=model("twice"))
def tell(ctx):
    [(n,)] = ctx.query(f"FROM {ctx.relation(model('twice'))}").fetchall()
    print(n, file=open("told.txt", "a"))
"""


def test_loaders_and_tasks_run_while_the_models_are_spared(project, monkeypatch):
    model = 'MODEL (columns (n (audits [not_null])));\nSELECT nullif(2 * n, 0) AS n FROM __source("rates")'
    source = "sources: [{name: rates, managed: true}]"
    project.write({"python/a.py": ACTIONS, "models/twice.sql": model, "sources/s.yml": source})
    repeated = spy(monkeypatch, Report, "repeat")
    for files, note, status, is_spared in [
        ({"n.txt": "1"}, "a", "built", False),
        ({}, "a", "reused", True),
        ({"n.txt": "2"}, "a", "built", False),
        ({}, "a", "reused", True),
        ({}, "b", "reused", False),
        ({"models/twice.sql": model.replace("2 *", "3 *")}, "b", "built", False),
        ({}, "b", "reused", True),
    ]:
        monkeypatch.setenv("NOTE", note)
        project.write(files)
        settle()
        repeated.clear()
        result = project.build()
        assert {node.id: node.status for node in result.nodes} == {
            "loader:rates": "built",
            "model:twice": status,
            "task:tell": "built",
        }
        assert ([c.status for c in result.checks], bool(repeated)) == (["passed"], is_spared)
    assert (project.root / "told.txt").read_text().split() == list("2244466")
    for text, statuses in [("0", ["failed"]), ("x", ["skipped"])]:
        project.write({"n.txt": text})
        with pytest.raises(headrace.BuildError) as failure:
            project.build()
        assert [check.status for check in failure.value.result.checks] == statuses
    assert project.rows("FROM twice") == [(6,)]


DOWNLOADING = """
import os
from headrace.loaders import loader

@loader(write_strategy="table")
def rates(ctx):
    if os.path.exists("outside/new.csv"):
        os.replace("outside/new.csv", "prices.csv")
    return [{"n": 1}]
"""


def test_a_file_that_a_loader_writes_reaches_the_models_of_that_build(project):
    model = "SELECT n * price FROM __source(\"rates\"), read_csv('prices.csv')"
    source = "sources: [{name: rates, managed: true}]"
    project.write({"python/a.py": DOWNLOADING, "models/cost.sql": model, "sources/s.yml": source})
    project.write({"prices.csv": "price\n1", "outside/readme.txt": ""})
    for price in (2, 3):
        for _ in range(2):
            settle()
            project.build()
        project.write({"outside/new.csv": f"price\n{price}"}).build()
        assert project.rows("FROM cost") == [(price,)]


def test_a_recalled_compile_keeps_its_dag_when_the_project_moves_on(project):
    project.write({"models/a.sql": "SELECT 1 AS n"})
    settle()
    project.client.compile()
    recalled = project.client.compile()
    project.write({"models/b.sql": "FROM a"})
    settle()
    assert project.client.compile().counts["nodes"] == 2
    assert [node["name"] for node in recalled.dag["nodes"]] == ["a"]
