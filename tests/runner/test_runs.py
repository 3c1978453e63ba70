"""All or nothing: failures, audits, interrupts, other writers."""

import os
import signal
import subprocess
import time

import pytest

import headrace
from tests.support.projects import COMMAND, Project
from tests.support.runs import is_alive, meanwhile


def statuses(result):
    return {node.id[6:]: node.status for node in result.nodes}


def test_a_run_is_one_commit(project):
    result = project.write({"a.sql": "SELECT 1 AS n", "b.sql": "FROM a"}).build()
    newest, first = project.client.get_commits()
    assert (newest.hash, newest.run_id) == (result.commit, result.run_id)
    assert (newest.tables, newest.parents) == (("public.a", "public.b"), (first.hash,))
    assert project.build().commit == result.commit


def test_a_failure_publishes_nothing_and_the_next_run_resumes(project):
    project.write(
        {"a.sql": "SELECT '1' AS n", "b.sql": "SELECT\nn::INT AS n FROM a", "c.sql": "FROM b"}
    )
    project.build()
    project.write({"a.sql": "SELECT 'x' AS n", "d.sql": "SELECT 4"})
    result = project.failure()
    assert statuses(result) == {"a": "built", "b": "failed", "c": "skipped", "d": "built"}
    assert result.commit is None and result.errors[0].startswith(
        "b.sql:2: b failed: Could not convert"
    )
    assert project.rows("FROM a") == [("1",)]
    assert project.rows("FROM a", ref=f"run:{result.run_id}") == [("x",)]
    project.edit("b.sql", "n::INT", "try_cast(n AS INT)")
    assert statuses(project.build()) == {"a": "reused", "b": "built", "c": "built", "d": "reused"}
    assert project.rows("FROM a, c, d") == [("x", None, 4)]


@pytest.mark.parametrize("writing", ["table", "view", "none"])
@pytest.mark.parametrize("column", ["id", "net weight", "group", "a.b", "größe"])
def test_audits(project, writing, column):
    header = (
        f'MODEL (materialized {writing}, columns (\n"{column}" (audits [not_null, unique])));\n'
    )
    project.write(
        {"a.sql": header + f'SELECT unnest([1, 1, 2, NULL, NULL]) AS "{column}"', "b.sql": "FROM a"}
    )
    result = project.failure()
    nulls, repeats = result.errors
    assert nulls.startswith("a.sql:2: Audit not_null failed") and "NULL in 2 rows" in nulls
    assert "repeats 1 value" in repeats and f"{column}=1, occurrences=2" in repeats
    assert statuses(result)["b"] == "skipped"
    assert project.failure().errors == result.errors
    project.edit("a.sql", "1, 2, NULL, NULL", "2")
    assert [check.status for check in project.build().checks] == ["passed", "passed"]


@pytest.mark.parametrize(("extra", "passes"), [("NULL", True), ("-7", False), ("2 ** 60", True)])
def test_unique_on_many_rows(project, extra, passes):
    sql = f"SELECT range - 9 AS id FROM range(200000) UNION ALL SELECT ({extra})::BIGINT"
    project.write({"a.sql": f"MODEL (columns (id (audits [unique (severity warn)])));{sql}"})
    assert project.build().checks[0].status == ("passed" if passes else "warned")


def test_a_new_audit_runs_on_a_reused_table(project):
    project.write({"a.sql": "SELECT NULL::INT AS n"}).build()
    result = project.write(
        {"a.sql": "MODEL (columns (n (audits [not_null])));SELECT NULL::INT AS n"}
    ).failure()
    assert statuses(result) == {"a": "reused"}


def test_independent_nodes_run_at_the_same_time(project):
    body = """
        @model()
        def {me}():
            import os, time
            open("{me}.here", "w").close()
            for _ in range(600):
                if os.path.exists("{other}.here"):
                    return [{{"met": True}}]
                time.sleep(0.05)
    """
    project.write(
        {"a.py": body.format(me="a", other="b"), "b.py": body.format(me="b", other="a")}
    ).build()
    assert project.rows("FROM a, b") == [(True, True)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_branch_and_no_process(project, number):
    project.write({"a.sql": "SELECT 1 AS n"}).build()
    before = project.tip()
    project.write(
        {
            "a.sql": "SELECT 2 AS n",
            "slow.sql": "SELECT max(hash(range + n)) FROM a, range(100000000000)",
            "b.py": """
                @model()
                def b(a=Model("a")):
                    import os, subprocess
                    print("pids", os.getpid(), subprocess.Popen(["sleep", "600"]).pid)
                    sum(range(10**14))  # It never lets go of the GIL.
            """,
        }
    )
    with subprocess.Popen(
        [*COMMAND, "build"], cwd=project.root, stderr=subprocess.PIPE, text=True
    ) as build:
        line = next(line for line in build.stderr if "pids" in line)
        assert line.startswith("[b] pids")
        assert project.rows("FROM a") == [(1,)]
        while number == signal.SIGKILL and "a" in project.reasons():
            time.sleep(0.05)  # Results are recorded twice a second, and a kill loses the last.
        build.send_signal(number)
        rest = build.communicate(timeout=60)[1]
    if number != signal.SIGKILL:
        assert (build.returncode, rest) == (1, "error: Interrupted.\n")
    deadline = time.monotonic() + 30
    while any(map(is_alive, line.split()[2:])):
        assert number == signal.SIGKILL and time.monotonic() < deadline
    assert project.tip() == before
    project.write({"slow.sql": None, "b.py": None})
    assert project.built() == []
    assert project.rows("FROM a") == [(2,)]
    assert not os.listdir(project.root / ".headrace/tmp")


def test_a_branch_that_moved_keeps_both_changes(project):
    project.write({"a.sql": "SELECT 1"}).build()
    project.write({"a.sql": "SELECT 2"})
    meanwhile(project, lambda: project.load("other", "n\n5\n")).build()
    assert project.rows("FROM a, other") == [(2, 5)]


def test_two_writers_of_one_table_conflict(project):
    project.write({"a.sql": "SELECT 1"})
    with pytest.raises(headrace.BuildError, match=r"Another writer changed public\.a"):
        meanwhile(project, lambda: project.load("a", "n\n5\n")).build()
    assert project.rows("FROM a") == [(5,)]


def test_branches_are_isolated_and_share_results(project):
    project.write(
        {
            "a.sql": "SELECT 1 AS n",
            "b.sql": "SELECT 1 AS n",
            "v.sql": "MODEL (materialized view); FROM b",
        }
    )
    first = project.build().commit
    project.write({"b.sql": "SELECT 2 AS n"})
    assert project.built(branch="feature/x") == ["b", "v"]
    assert project.rows("FROM v") == [(1,)]
    assert project.rows("FROM v", ref="feature/x") == [(2,)]
    assert project.built() == []
    assert project.rows("FROM v") == [(2,)]
    for ref in ("main~1", f"@{first[:8]}", f"main@{first}"):
        assert project.rows("FROM v", ref=ref) == [(1,)]


def test_views_keep_their_meaning_outside_the_project(project):
    project.load("orders", "n\n1\n")
    project.load("marts.orders", "n\n99\n")
    project.write(
        {
            "sources/s.yml": "sources: [{name: ten, expression: SELECT 10 AS ten}]",
            "hidden.sql": "MODEL (materialized none, columns (n (type TEXT)));\nSELECT n * ten AS n FROM orders, __source('ten')",
            "v.sql": "MODEL (materialized view, schema marts);\nSELECT h.n, o.n AS m FROM hidden h, orders o",
        }
    ).build()
    project.load("orders", "n\n2\n", mode="replace")
    outside = headrace.Client(project.root.parent, lake=project.root / ".headrace")
    assert outside.query("FROM marts.v").to_pylist() == [{"n": "20", "m": 2}]
    assert "public.hidden" not in project.tables()


def test_a_reader_of_another_projects_view_follows_its_inputs(project, tmp_path):
    project.load("raw", "n\n1\n")
    project.write({"v.sql": "MODEL (materialized view); FROM raw"}).build()
    other = Project(tmp_path / "other")
    other.write({"headrace.toml": 'lake = "../shop/.headrace"', "m.sql": "FROM v"}).build()
    assert other.built() == []
    project.load("raw", "n\n1.5\n", mode="replace")
    assert other.built() == ["m"]
    assert other.rows("FROM m") == [(1.5,)]


@pytest.mark.parametrize(
    ("select", "exclude", "expected"),
    [
        ("b", (), "b"),
        ("b+", (), "b c"),
        ("+b", (), "a b"),
        ("a~c", "b", "a c"),
        ("tag:x d", (), "b d"),
        ("models/sub,+b", (), "a"),
        ((), "[abc]", "d"),
    ],
)
def test_selectors(project, select, exclude, expected):
    project.write(
        {
            "models/sub/a.sql": "SELECT 1",
            "b.sql": "MODEL (tags [x]); FROM a",
            "c.sql": "FROM b",
            "models/sub/d.sql": "SELECT 1",
        }
    ).build()
    assert project.built(select=select, exclude=exclude, cache=False) == expected.split()


def test_an_unselected_table_is_read_as_it_stands(project):
    project.write({"a.sql": "SELECT 1.5::DOUBLE AS n", "b.sql": "FROM a"})
    assert "a has not been built yet" in project.error(select="b")
    project.build(select="a")
    project.write({"a.sql": "SELECT 7 AS n"}).build(select="b")
    assert project.rows("FROM b") == [(1.5,)]
    assert "matches nothing" in project.error(select="zz")


def test_many_small_queries_are_all_built_and_checked(project):
    header = "MODEL (columns (n (audits [unique])));\n"
    models = {
        f"models/m{i}.sql": f"{header}SELECT n + {i} AS n FROM m{i // 2}" for i in range(1, 200)
    }
    result = project.write(models | {"models/m0.sql": "FROM range(3) t(n)"}).build()
    assert [len(result.published), len(result.checks)] == [200, 199]
    assert project.rows("SELECT min(n) FROM m199") == [(199 + 99 + 49 + 24 + 12 + 6 + 3 + 1,)]
