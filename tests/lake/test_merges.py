"""Merging branches, table by table."""

import pytest

import headrace
from tests.support.samples import APPENDING
from tests.support.tables import add, conflict, numbers, on_both_lakes


@pytest.fixture
def forked(project):
    """`t` holds 1, on main and on dev."""
    add(project, 1)
    project.client.create_branch("dev")
    return project


def test_a_branch_moves_forward_unless_a_message_asks_for_a_commit(forked):
    client = forked.client
    tip = add(forked, 2, branch="dev").commit
    client.create_branch("other")
    done = client.merge("dev")
    assert (done.how, done.commit, done.tables) == ("fast-forward", tip, ("public.t",))
    assert client.merge("dev").how == client.merge("dev~1").how == "up to date"
    assert client.merge("dev", "other", message="Release").how == "three-way"
    commit = next(client.get_commits("other"))
    assert (commit.message, commit.parents[1], numbers(forked, "other")) == ("Release", tip, [1, 2])


@on_both_lakes
def test_tables_and_namespaces_merge_one_by_one(forked):
    client = forked.client
    add(forked, 2, table="u")
    client.delete_table("t", "dev")
    client.delete_namespace("public", "dev")
    add(forked, 3, table="raw.v", branch="dev")
    client.create_namespace("empty", "dev")
    assert client.merge("dev").tables == ("public.t", "raw.v")
    assert forked.tables() == ["public.u", "raw.v"]
    assert [each.name for each in client.get_namespaces()] == ["empty", "public", "raw"]


def test_a_conflict_names_the_table_and_the_way_out(forked):
    for branch, n in (("main", 2), ("dev", 3)):
        add(forked, n, branch=branch, mode="replace")
        add(forked, n, branch=branch, table="u", mode="create")
    message = forked.run("merge", "dev", code=1).stderr
    assert "public.t: changed on both sides" in message and "--take public.t" in message
    assert "public.u: created on both sides" in conflict(forked, take="T")
    forked.client.merge("dev", take=["*"], keep="public.u")
    assert (numbers(forked), numbers(forked, table="u")) == ([3], [2])


@pytest.mark.parametrize("option", ["take", "keep"])
@pytest.mark.parametrize("diverges", [False, True])
def test_a_choice_for_a_table_that_is_not_in_conflict_is_refused(forked, option, diverges):
    add(forked, 2, branch="dev")
    before = add(forked, 3).commit if diverges else forked.tip()
    with pytest.raises(headrace.LakeError, match="t is not in conflict"):
        forked.client.merge("dev", **{option: ["t"]})
    assert forked.tip() == before


def test_appends_combine_again_and_again_in_both_directions(forked):
    for n, (source, target) in enumerate([("dev", "main"), ("dev", "main"), ("main", "dev")], 1):
        add(forked, 2 * n)
        add(forked, 2 * n + 1, branch="dev")
        forked.client.merge(source, target)
        assert numbers(forked, target) == list(range(1, 2 * n + 2))


@pytest.mark.parametrize("later", [(), ("main",), ("dev",), ("main", "dev")])
def test_branches_that_merged_each_other_hold_each_row_once(forked, later):
    ours, theirs = add(forked, 2).commit, add(forked, 3, branch="dev").commit
    forked.client.merge(f"@{theirs}", "main")
    forked.client.merge(f"@{ours}", "dev")
    for n, branch in enumerate(later, 4):
        add(forked, n, branch=branch)
    forked.client.gc(older_than="0", grace="0")
    forked.client.merge("dev")
    assert numbers(forked) == list(range(1, 4 + len(later)))


def test_branches_that_settled_a_conflict_differently_still_conflict(forked):
    ours, theirs = (
        add(forked, n, branch=b, mode="replace").commit for n, b in ((2, "main"), (3, "dev"))
    )
    forked.client.merge(f"@{theirs}", "main", keep="t")
    forked.client.merge(f"@{ours}", "dev", keep="t")
    assert "public.t" in conflict(forked)


def test_the_same_rows_on_both_sides_are_not_doubled(forked):
    add(forked, 2)
    add(forked, 2, branch="dev")
    forked.client.create_branch("equal", "dev")
    add(forked, 3, branch="dev")
    assert "the same rows" in conflict(forked)
    forked.client.merge("equal")
    assert numbers(forked) == [1, 2]


@pytest.mark.parametrize("undo", ["rollback", "revert", "drop"])
def test_an_append_does_not_bring_back_what_the_other_side_removed(project, undo):
    client = project.client
    add(project, 1)
    add(project, 2)
    add(project, 3, branch="dev")
    if undo == "rollback":
        client.rollback()
    elif undo == "revert":
        client.revert_table("t", source_ref="main~1", replace=True)
    else:
        client.delete_table("t")
    add(project, 4)
    assert "changed on both sides" in conflict(project)


@pytest.mark.parametrize("compacted", ["main", "dev"])
def test_compaction_alone_is_no_change(project, compacted):
    add(project, 1)
    add(project, 2)
    project.client.create_branch("dev")
    project.client.compact_table("t", compacted)
    add(project, 3, branch="dev" if compacted == "main" else "main")
    project.client.merge("dev")
    assert numbers(project) == [1, 2, 3]


def test_appends_on_both_sides_of_a_compaction_are_a_conflict_that_says_so(forked):
    add(forked, 2)
    forked.client.compact_table("t")
    add(forked, 3, branch="dev")
    assert "compacted" in conflict(forked)


def test_one_side_may_add_and_widen_columns(project):
    project.write({"t.sql": APPENDING + "SELECT 1::INT n"}).build()
    project.write({"t.sql": APPENDING + "SELECT 2::INT n"}).build(branch="dev")
    project.write({"t.sql": APPENDING + "SELECT 'x' a, 1e10::BIGINT n"}).build(branch="wide")
    project.write({"t.sql": APPENDING + "SELECT 4::INT n, 'y' b"}).build(branch="other")
    project.client.merge("dev")
    project.client.merge("wide")
    assert project.rows("FROM t ORDER BY n") == [(1, None), (2, None), (10**10, "x")]
    assert "other columns" in conflict(project, "other")


@pytest.mark.parametrize("column", ["'x' AS other", "1.5::FLOAT AS n"])
def test_a_table_made_anew_does_not_take_rows_meant_for_the_empty_one(project, column):
    project.write({"t.sql": APPENDING + "SELECT 0.1::DOUBLE n LIMIT 0"}).build()
    project.write({"t.sql": APPENDING + "SELECT 0.1::DOUBLE n"}).build(branch="dev")
    project.client.delete_table("t")
    project.write({"t.sql": f"{APPENDING}SELECT {column}"}).build()
    assert "other columns" in conflict(project)


def test_incremental_models_that_add_one_key_on_both_sides_conflict(project):
    header = "MODEL (materialized incremental, incremental_strategy merge, unique_key [n]);"
    add(project, 1, table="raw")
    project.write({"t.sql": f"{header}\nFROM raw"}).build()
    project.client.create_branch("dev")
    for branch, n in (("main", 2), ("dev", 3)):
        project.load("raw", f"n\n{n}\n31\n", mode="append", branch=branch)
        project.build(branch=branch)
    assert "public.t: changed on both sides" in conflict(project)


PIPELINE = {
    "seeds/rates.csv": "rate\n2\n",
    "functions/sql/twice.sql": "FUNCTION (arguments (x BIGINT), returns BIGINT);\nx * 2",
    "hidden.sql": "MODEL (materialized none); SELECT twice(n) n FROM t",
    "seen.sql": "MODEL (materialized view); FROM hidden",
    "total.sql": "MODEL (audits [not_null (column n)]); SELECT sum(n * rate) n FROM seen, rates",
    "kept.sql": "MODEL (materialized incremental, incremental_strategy merge, unique_key [n]); FROM total",
    "apart.sql": "SELECT 1 n",
}


def test_a_new_branch_reuses_everything_and_so_does_main_after_the_merge(project):
    add(project, 1)
    project.write(PIPELINE).build()
    assert project.built(branch="dev") == [] and project.client.get_stale_models() == []
    project.edit("total.sql", "n * rate", "n + rate")
    assert project.built(branch="dev") == ["kept", "total"]
    add(project, 5, table="unrelated")
    done = project.client.merge("dev")
    assert (done.how, done.stale) == ("three-way", ())
    project.client.gc(older_than="0", grace="0")
    assert project.built() == [] and project.tip() == done.commit


def test_a_merge_reports_the_models_that_it_left_stale(project):
    add(project, 1)
    project.write(PIPELINE).build()
    add(project, 2, branch="dev")
    assert "public.kept, public.total" in project.run("merge", "dev").stdout
    assert {"kept", "total"} <= set(project.built()) and project.client.get_stale_models() == []
    project.client.compact_table("t")
    assert project.client.get_stale_models() == project.built() == []


def test_the_tables_of_a_failed_run_are_never_merged(project):
    project.write({"a.sql": "SELECT 1 n", "b.sql": "SELECT error('no') FROM a"})
    run = f"run:{project.failure().run_id}"
    client = project.client
    assert project.rows("FROM a", ref=run) == [(1,)]
    for ref in (run, next(client.get_commits(run)).ref):
        for take in (
            client.merge,
            client.rollback,
            lambda ref: client.create_branch("dev", ref),
            lambda ref: client.create_tag("v1", ref),
            lambda ref: client.revert_table("a", source_ref=ref),
        ):
            with pytest.raises(headrace.LakeError, match="can only be queried"):
                take(ref)
