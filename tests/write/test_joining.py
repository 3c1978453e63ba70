"""Small files are joined as they pile up, and appends on two branches still merge."""

import pytest

import headrace
from headrace.write import joining


@pytest.fixture(autouse=True)
def few_files(monkeypatch):
    monkeypatch.setattr(joining, "_MOST_SMALL_FILES", 3)


def append(project, numbers, branch="main"):
    for n in numbers:
        project.load("t", f"n\n{n}\n", mode="append", branch=branch)


def test_files_stay_few_and_readers_see_only_the_new_rows(project):
    project.write({"models/m.sql": "MODEL (materialized table);\nFROM t"})
    for n in range(12):
        append(project, [n])
        extent = project.build().nodes[0].extent
        assert not n or (extent.added, extent.removed) == (1, 0)
    assert all(project.rows(f"FROM {t} ORDER BY n") == [(n,) for n in range(12)] for t in "tm")
    assert all(project.client.compact_table(name).files_before <= 5 for name in "tm")


@pytest.mark.parametrize(("ours", "theirs"), [(9, 1), (1, 9), (4, 4), (10, 10)])
def test_appends_merge_though_files_were_joined(project, ours, theirs):
    append(project, range(3))
    project.client.create_branch("dev")
    append(project, range(100, 100 + ours))
    append(project, range(200, 200 + theirs), "dev")
    project.client.merge("dev", into="main")
    expected = [*range(3), *range(100, 100 + ours), *range(200, 200 + theirs)]
    assert project.rows("FROM t ORDER BY n") == [(n,) for n in expected]


def test_branches_that_go_on_appending_merge_again_and_keep_few_files(project):
    append(project, range(5))
    project.client.create_branch("dev")
    for start, (source, target) in [(5, ("main", "dev")), (17, ("dev", "main"))]:
        append(project, range(start, start + 6))
        append(project, range(start + 6, start + 12), "dev")
        project.client.merge(source, into=target)
    assert project.rows("FROM t ORDER BY n") == [(n,) for n in range(29)]
    assert project.client.compact_table("t").files_before < 15


def test_the_same_rows_on_both_sides_conflict_though_joined(project):
    append(project, [0])
    project.client.create_branch("dev")
    append(project, range(1, 9))
    append(project, [1], "dev")
    with pytest.raises(headrace.HeadraceError, match="same rows"):
        project.client.merge("dev", into="main")
