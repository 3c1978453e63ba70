"""After an edit, a build plans only what the edit can reach, and ends as a whole plan would."""

import random
import time

import pytest

import headrace
from headrace.core.results import NodeResult
from headrace.runner.staging import Staging
from tests.support.projects import Project, plain_duckdb

KINDS = (
    *["materialized table"] * 3,
    "materialized view",
    "materialized none",
    "materialized incremental, incremental_strategy merge, unique_key [id]",
)
PAIRS = "FROM (VALUES (1, 1), (2, 5), (3, 9)) t(id, n)"
SETTINGS = 'name = "shop"\n[exports.out]\nto = "out/"\nselect = ["pairs"]'
LOADER = """
from headrace.loaders import loader

@loader(write_strategy="table")
def rates(ctx):
    return [{"id": i, "n": int(open("n.txt").read())} for i in (1, 2, 3)]
"""


@pytest.fixture
def scopes(monkeypatch):
    """The names of the models of each narrowed plan that is carried out."""
    real, found = Staging._build, []

    def noting(staging, start):
        if staging.plan.is_narrowed:
            nodes = (step.node for step in staging.plan.steps.values())
            found.append(sorted(node.name for node in nodes if node.kind == "model"))
        real(staging, start)

    monkeypatch.setattr(Staging, "_build", noting)
    return found


def built(project, files=None):
    project.write(files or {})
    time.sleep(0.025)  # Until the files' times can be trusted.
    return project.built()


def random_query(rng, inputs):
    one, other = rng.choice(inputs), rng.choice(inputs)
    value = rng.choice(["a.n", "a.n + b.n", "greatest(a.n, b.n)", "nullif(a.n, 5)", "b.n % 4"])
    return f"SELECT a.id, ({value} + {rng.randrange(2)})::INT AS n FROM {one} a JOIN {other} b USING (id)"


def outcome(project):
    try:
        result = project.build()
    except headrace.BuildError as error:
        result = error.result
    nodes = {
        (n.id, n.status, n.rows, n.extent, n.id != "export:out" and n.reason) for n in result.nodes
    }
    checks = {(check.id, check.status) for check in result.checks}
    return result.status, result.published, result.problems, nodes, checks


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_end_as_with_a_whole_plan(tmp_path, monkeypatch, scopes, seed):
    rng, names = random.Random(seed), [f"m{i}" for i in range(8)]
    inputs = {name: ["pairs", "more", *names[:i]] for i, name in enumerate(names)}
    kinds = {name: rng.choice(KINDS) for name in names}
    audits = {name: rng.choice(["unique", "not_null"]) for name in names}
    queries = dict.fromkeys(names, "FROM pairs")
    narrow, whole = twins = [Project(tmp_path / side / "shop") for side in "ab"]

    def write(name):
        header = f"MODEL ({kinds[name]}, columns (n (audits [{audits[name]}])));\n"
        for project in twins:
            project.write({f"models/{name}.sql": header + queries[name]})

    for project in twins:
        project.write({"headrace.toml": SETTINGS, "models/pairs.sql": PAIRS})
        project.write({"data.csv": "id,n\n1,2\n2,6\n3,7\n", "more.sql": "FROM 'data.csv'"})
    for name in names:
        write(name)
    good, statuses = dict(queries), []
    for turn in range(16):
        for name in rng.sample(names, rng.choice([1, 1, 2])) if turn else ():
            queries[name] = random_query(rng, inputs[name])
            write(name)
        time.sleep(0.025)
        ended = outcome(narrow)
        with monkeypatch.context() as patch:
            patch.setenv("XDG_CACHE_HOME", str(tmp_path / f"cache {turn}"))
            assert ended == outcome(whole)
        statuses.append(ended[0])
        if ended[0] == "success":
            good = dict(queries)
            assert not narrow.reasons()
        for name in names:
            if queries[name] != good[name]:
                queries[name] = good[name]
                write(name)
    assert len(scopes) >= 12 and {"success", "failed"} <= set(statuses)
    oracle = plain_duckdb()
    for name, query in {"pairs": PAIRS, "more": "FROM 'data.csv'", **good}.items():
        oracle.execute(
            f"CREATE TABLE {name} AS {query.replace('data.csv', f'{narrow.root}/data.csv')}"
        )
        if kinds.get(name) != "materialized none":
            assert sorted(narrow.rows(f"FROM {name}")) == sorted(oracle.table(name).fetchall())


def test_what_an_earlier_build_read_still_counts_after_a_narrowed_one(project, scopes, monkeypatch):
    python = "@model()\ndef p():\n    import os\n    return [{'s': os.environ['S'] + open('p.txt').read()}]"
    project.write({"models/p.py": python, "p.txt": "a", "n.csv": "n\n1\n"})
    monkeypatch.setenv("S", "a")
    assert built(project, {"models/n.sql": "FROM 'n.csv'", "models/x.sql": "SELECT 0 AS x"})
    changes = [
        (lambda: project.write({"n.csv": "n\n2\n"}), "n"),
        (lambda: project.write({"p.txt": "b"}), "p"),
        (lambda: monkeypatch.setenv("S", "b"), "p"),
        (
            lambda: [file.unlink() for file in project.root.glob(".headrace/data/**/*.parquet")],
            "n p x",
        ),
    ]
    for turn, (change, expected) in enumerate(changes, 1):
        assert built(project, {"models/x.sql": f"SELECT {turn} AS x"}) == ["x"]
        assert scopes == [["x"]] * turn
        change()
        assert built(project) == expected.split()


def test_an_edit_reaches_through_a_view_of_another_project(project, scopes, tmp_path):
    built(project, {"models/x.sql": "SELECT 1 AS n"})
    other = Project(tmp_path / "other").write({"headrace.toml": 'name = "other"'})
    other.write({"models/v.sql": "MODEL (materialized view);\nFROM x"})
    headrace.Client(other.root, lake=project.client.lake_address()).build()
    built(project, {"models/y.sql": "FROM v", "models/z.sql": "SELECT 1 AS n"})
    assert built(project, {"models/x.sql": "SELECT 2 AS n"}) == ["x", "y"]
    assert scopes == [["x", "y"]] and project.rows("FROM y") == [(2,)]


@pytest.mark.parametrize(
    "check",
    [
        {
            "models/y.sql": 'MODEL (columns (n (audits [relationships (to __ref("x"), field n)])));\nSELECT 1 AS n'
        },
        {"tests/unit/t.sql": "TEST ();\nWITH __expected__x AS (SELECT 1 AS n) SELECT 1"},
        {"audits/singular/a.sql": 'AUDIT ();\nFROM __ref("x") EXCEPT FROM __ref("z")'},
    ],
)
def test_checks_that_read_an_edited_model_run(project, scopes, check):
    built(project, {"models/x.sql": "SELECT 1 AS n", "models/z.sql": "SELECT 1 AS n", **check})
    project.write({"models/x.sql": "SELECT 2 AS n"})
    assert [each.status for each in project.failure().checks] == ["failed"]
    assert scopes == [["x"]]


@pytest.mark.parametrize(
    "reader",
    [
        {"models/y.py": "@model()\ndef y():\n    return [{'s': open('models/x.sql').read()}]"},
        {
            "macros/text.py": "def text():\n    return repr(open('models/x.sql').read())",
            "models/y.sql": "SELECT @text() AS s",
        },
        {"models/y.sql": "SELECT content AS s FROM read_text('models/x.sql')"},
    ],
)
def test_what_reads_the_file_of_a_model_runs_again(project, reader):
    built(project, {"models/x.sql": "SELECT 1 AS n", **reader})
    assert built(project, {"models/x.sql": "SELECT 2 AS n"}) == ["x", "y"]
    assert project.rows("FROM y") == [("SELECT 2 AS n",)]


def test_a_new_header_or_a_hook_gets_a_whole_plan(project, scopes):
    built(project, {"models/x.sql": "SELECT 1 AS n", "models/y.sql": "SELECT count(*) AS n FROM x"})
    header = 'MODEL (post_hooks [inline_sql("CREATE OR REPLACE TABLE noted AS FROM x")]);\n'
    for n in (1, 2, 3):
        built(project, {"models/x.sql": f"{header}SELECT {n} AS n"})
    assert not scopes and project.rows("FROM noted") == [(3,)]


def test_the_plan_widens_when_a_loader_brings_new_rows(project, scopes):
    project.write(
        {"python/a.py": LOADER, "sources/s.yml": "sources: [{name: rates, managed: true}]"}
    )
    project.write({"models/y.sql": 'FROM __source("rates")', "n.txt": "1"})
    built(project, {"models/x.sql": "SELECT 1 AS n"})
    assert "y" not in built(project, {"models/x.sql": "SELECT 2 AS n"})
    assert scopes == [["x"]] and project.rows("FROM x") == [(2,)]
    assert {"x", "y"} <= set(built(project, {"models/x.sql": "SELECT 3 AS n", "n.txt": "2"}))
    assert project.rows("SELECT DISTINCT x.n, y.n FROM x, y") == [(3, 2)]


def test_a_merge_runs_an_audit_through_the_edited_query_of_an_ephemeral_model(project, scopes):
    header = "MODEL (materialized none, columns (n (audits [unique])));\n"
    project.load("t", "n\n1\n")
    built(project, {"models/x.sql": f"{header}SELECT DISTINCT n FROM t", "models/y.sql": "FROM x"})
    project.client.create_branch("more")
    project.load("t", "n\n1\n1\n", mode="replace", branch="more")
    built(project, {"models/x.sql": f"{header}SELECT n FROM t"})
    assert scopes == [["x", "y"]]
    with pytest.raises(headrace.HeadraceError, match="unique"):
        project.client.merge("more")


def test_a_model_in_the_root_is_narrowed_to_and_a_new_one_is_found(project, scopes):
    built(project, {"x.sql": "SELECT 1 AS n", "y.sql": "SELECT 1 AS n"})
    assert built(project, {"x.sql": "SELECT 2 AS n", "notes.txt": ""}) == ["x"]
    assert built(project, {"x.sql": "SELECT 3 AS n", "z.sql": "FROM y"}) == ["x", "z"]
    assert scopes == [["x"]]


def test_a_build_with_no_change_reports_its_exports(project):
    built(project, {"headrace.toml": SETTINGS, "models/pairs.sql": PAIRS})
    repeated = [(node.id, node.rows) for node in project.build().nodes]
    assert repeated == [("model:pairs", 3), ("export:out", None)]


def test_a_model_that_is_not_edited_counts_among_the_readers_of_a_file(project):
    files = {"d.csv": "n\n1\n", "a.sql": "FROM 'd.csv'", "b.sql": "SELECT d.n FROM x, 'd.csv' d"}
    built(project, {**files, "x.sql": "SELECT 1 AS x"})

    def listener(event):
        if isinstance(event, NodeResult) and event.id == "model:x":
            project.write({"d.csv": "n\n2\n"})
            time.sleep(0.025)

    project.write({"x.sql": "SELECT 2 AS x"})
    with pytest.raises(headrace.BuildError, match=r"d\.csv changed"):
        headrace.Client(project.root, listener=listener).build()


def test_a_failure_is_forgotten_once_the_model_above_is_mended(project, scopes):
    def state():
        return project.client.get_states(project.client.overview()).nodes["model:y"].state

    built(project, {"models/x.sql": "SELECT 'a' AS s", "models/y.sql": "FROM x"})
    project.write({"models/y.sql": "SELECT s::INT AS n FROM x"}).failure()
    assert scopes == [["y"]] and state() == "failed"
    project.write({"models/x.sql": "SELECT '1' AS s"})
    assert state() == "stale"
