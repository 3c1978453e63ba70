"""Rows that only the lake holds go only when their table is named."""

import shlex

import pytest

import headrace
from tests.support.samples import feed, managed

INCREMENTAL = "MODEL (materialized incremental, incremental_strategy merge, unique_key [n]);"
SNAPSHOT = (
    "MODEL (materialized snapshot, unique_key [n], snapshot_strategy check, check_columns [*]);"
)
APPEND = "-- headrace: materialization_strategy=APPEND\n"
BY_DAY = "write_strategy: delete_insert, cursor_column: day"


def two_days(project, header):
    """`t` has 1 and 2, and its input only 2."""
    for n in (1, 2):
        project.write({"raw.sql": f"SELECT {n} AS n", "t.sql": f"{header} FROM raw"}).build()
    return project


def values(project, sql="SELECT n FROM t"):
    return sorted(value for (value,) in project.rows(sql))


@pytest.mark.parametrize("header", [INCREMENTAL, SNAPSHOT, APPEND])
def test_pruning_history_needs_the_tables_name(project, header):
    two_days(project, header).write({"t.sql": None})
    assert "2 rows of public.t" in project.error(prune=True, discard="raw")
    with pytest.raises(headrace.ProjectError, match=r"--discard public\.t"):
        project.client.plan(prune=True)
    assert project.build(prune=True, discard=["t"]).dropped == ("public.t",)


@pytest.mark.parametrize("edited", ["", "MODEL (materialized view);"])
@pytest.mark.parametrize("header", [INCREMENTAL, SNAPSHOT, APPEND])
def test_an_edited_header_does_not_replace_history(project, header, edited):
    two_days(project, header).write({"t.sql": f"{edited} FROM raw"})
    assert "2 rows of public.t" in project.error()
    project.build(discard="public.t")
    assert values(project) == [2]


def test_the_printed_command_confirms_and_shows_no_secret(project):
    project.client.set_parameter("token", type="secret")
    two_days(project, INCREMENTAL)
    refused = project.run("build", "-s", "t", "--full-refresh", "--param", "token=hunter2", code=1)
    assert "1 row of public.t" in refused.stderr and "hunter2" not in refused.stderr
    project.run(*shlex.split(refused.stderr.partition("To confirm: headrace")[2]))
    assert values(project) == [2]


def test_a_replay_is_refused_only_if_rows_do_not_come_again(project):
    two_days(project, INCREMENTAL.replace("]", "], replay_on_change full"))
    project.edit("t.sql", "FROM raw", "SELECT n, 0 AS v FROM raw")
    assert "--discard public.t" in str(project.client.plan().problems[0])
    assert "1 row of public.t" in project.error()
    project.write({"raw.sql": "SELECT unnest([1, 2]) AS n"}).build()
    assert project.rows("FROM t ORDER BY n") == [(1, 0), (2, 0)]


def test_a_full_refresh_starts_an_append_model_anew(project):
    project.write({"t.sql": f"{APPEND}SELECT unnest([1, 2]) AS n, 'old' AS v"}).build()
    project.build()
    project.build(full_refresh=True)
    assert values(project) == [1, 2]
    project.edit("t.sql", "old", "corrected")
    project.build(full_refresh=True)
    assert project.rows("FROM t ORDER BY n") == [(1, "corrected"), (2, "corrected")]
    project.edit("t.sql", "[1, 2]", "[2, 3]")
    assert "1 row of public.t" in project.error(full_refresh=True)


def test_a_reload_starts_an_append_loader_anew(project):
    feed(managed(project, "write_strategy: append, cursor_column: day"), (1, 1), (2, 2)).build()
    feed(project, (1, 1), (5, 2)).build(reload=True)
    assert values(project, "SELECT id FROM m") == [1, 5]
    assert project.printed() == ["cursor None"] * 2
    assert "1 row of public.raw" in feed(project, (5, 2)).error(reload=True)
    project.build(reload=True, discard="raw")
    assert values(project, "SELECT id FROM m") == [5]


def test_a_loaders_history_outlives_its_strategy_and_its_file(project):
    feed(managed(project, "write_strategy: append"), (1,)).build()
    assert "1 row of public.raw" in feed(managed(project), (2,)).error()
    project.build(discard="raw")
    feed(project, (3,)).build()
    project.write({"sources/s.yml": None, "loaders/raw.py": None, "models/m.sql": "SELECT 1"})
    assert "--discard public.raw" in project.error(prune=True)


def days(numbers, v="old"):
    return [(day, day, v) for day in numbers]


@pytest.mark.parametrize(
    ("had", "load", "left"),
    [
        (101, days(set(range(101)) - {50}), set(range(101)) - {50}),
        (101, days(set(range(101)) - {7, 50}, "new"), set(range(101)) - {7, 50}),
        (3, days([0, 2]), [0, 2]),
        (3, days([5, 9]), [0, 1, 2, 5, 9]),
    ],
)
def test_a_span_that_is_sent_again_is_replaced(project, had, load, left):
    feed(managed(project, BY_DAY), *days(range(had))).build()
    feed(project, *load).build()
    assert values(project, "SELECT day FROM raw") == sorted(left)
    assert set(load) <= set(project.rows("FROM raw"))


@pytest.mark.parametrize(
    ("sent", "gap"),
    [([3, 101], 97), ([99, 101], 1), ([0, *range(4, 102)], 3), ([0, 2, 4], 2), ([5, 7], 1)],
)
def test_a_load_that_could_mean_either_is_refused(project, sent, gap):
    feed(managed(project, BY_DAY), *days(range(101))).build()
    assert f"drop {gap} row" in feed(project, *days(sent, "new")).error()
    managed(project, f"{BY_DAY}, unique_key: day").build()
    assert values(project, "SELECT day FROM raw") == sorted({*range(101), *sent})
    assert values(project, "SELECT day FROM raw WHERE v = 'new'") == sent


def test_a_refused_load_prints_the_command_that_replaces_its_span(project):
    feed(managed(project, BY_DAY), *days(range(10))).build()
    refused = feed(project, *days([1, 9])).run("build", code=1)
    assert "set unique_key to day" in refused.stdout + refused.stderr
    project.run(*shlex.split(refused.stderr.partition("To confirm: headrace")[2].splitlines()[0]))
    assert values(project, "SELECT day FROM raw") == [0, 1, 9]


def test_a_branch_goes_unasked_unless_it_alone_has_rows(project):
    client = two_days(project, INCREMENTAL).client
    project.load("kept", "n\n1\n")
    project.write({"raw.sql": "SELECT 3 AS n"}).build(branch="trial")
    assert client.delete_branch("trial")
    project.load("kept", "n\n2\n3\n", mode="append", branch="dev")
    client.create_tag("copy", "dev")
    assert client.delete_branch("dev")
    with pytest.raises(headrace.LakeError, match=r"2 rows of public\.kept"):
        client.delete_tag("copy")
    assert client.delete_tag("copy", discard="kept")
    for n in (3, 4):
        project.write({"raw.sql": f"SELECT {n} AS n"}).build(branch="long")
    with pytest.raises(headrace.LakeError, match=r"--discard public\.t"):
        client.delete_branch("long")
    client.merge_branch("long")
    assert client.delete_branch("long")


def test_a_later_loader_sees_what_an_earlier_one_reloaded(project):
    code = """
        from headrace.loaders import loader

        @loader(write_strategy="append")
        def first(ctx):
            if ctx.is_reload:
                assert not ctx.query(f"FROM {ctx.destination}").fetchall()
            return [{"n": 1}]

        @loader(depends_on=first)
        def raw(ctx):
            return ctx.query(f"FROM {ctx.loader(first).destination}").arrow()
    """
    managed(project, code=code).build()
    project.build(reload=True)
    assert project.rows("FROM raw") == [(1,)]
