"""Type 2 snapshots."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import headrace
from tests.support.projects import Project
from tests.support.tables import data_files, feed, hour, table

BY_TIME = "timestamp, updated_at ts"
BY_CHECK = "check, check_columns [v]"
PICTURES = st.lists(
    st.dictionaries(st.sampled_from([1, 2, None]), st.sampled_from([0, 1, None]), min_size=1),
    min_size=4,
    max_size=5,
    unique_by=str,
)


def snapshot(project, options, key="id"):
    header = f"MODEL (materialized snapshot, unique_key [{key}], snapshot_strategy {options});"
    return project.write({"t.sql": f"{header}\nFROM raw"})


def reference(pictures, deletes):
    """Each version as key, value, and the numbers of the pictures that began and ended it."""
    ended, current = [], {}
    for number, picture in enumerate(pictures):
        for key, (value, since) in list(current.items()):
            if picture[key] != value if key in picture else deletes:
                ended.append((key, value, since, number))
                del current[key]
        current = {key: (value, number) for key, value in picture.items()} | current
    return ended + [(key, value, since, None) for key, (value, since) in current.items()]


@pytest.mark.parametrize("deletes", [False, True])
@pytest.mark.parametrize("strategy", [BY_TIME, BY_CHECK])
@pytest.mark.parametrize("history", ["", ", observed_at seen, historical_input snapshot"])
@settings(max_examples=2)
@given(pictures=PICTURES, keeps_old=st.booleans())
def test_any_pictures_end_as_the_reference(
    tmp_path_factory, strategy, deletes, history, pictures, keeps_old
):
    project = Project(tmp_path_factory.mktemp("random") / "shop")
    project.write({"headrace.toml": 'name = "shop"'})
    snapshot(project, f"{strategy}{history}, invalidate_hard_deletes {str(deletes).lower()}")
    rows = []
    for number, picture in enumerate(pictures):
        expected = reference(pictures[: number + 1], deletes)
        since = {key: start for key, _, start, end in expected if end is None}
        rows = rows if history and (keeps_old or number == 2) else []
        rows += [(key, v, hour(since[key]), hour(number)) for key, v in picture.items()]
        if not history or number != 1:
            found = feed(project, "id INT, v INT, ts TIMESTAMP, seen TIMESTAMP", *rows)
    if history or (strategy == BY_TIME and not deletes):
        timed = [(k, v, hour(start), end and hour(end)) for k, v, start, end in expected]
        assert Counter((*row[:2], *row[4:]) for row in found) == Counter(timed)
    assert Counter((*row[:3], row[5] is None) for row in found) == Counter(
        (key, v, hour(start), end is None) for key, v, start, end in expected
    )
    overlaps = "lag(coalesce(valid_to, 'infinity')) OVER (PARTITION BY id ORDER BY ts) > valid_from"
    assert not project.rows(f"FROM t QUALIFY {overlaps} OR valid_to < valid_from")


def test_changes_are_recorded_once_and_older_ones_ignored(project):
    snapshot(project, f"{BY_TIME}, observed_at ts, historical_input changes")
    feed(project, "id INT, ts TIMESTAMP", (1, hour(1)), (1, hour(3)))
    found = feed(project, "id INT, ts TIMESTAMP", *((1, hour(h)) for h in (2, 3, 4)))
    assert [row[2:] for row in found] == [(hour(1), hour(3)), (hour(3), hour(4)), (hour(4), None)]


def test_odd_names_and_new_columns(project):
    options = 'check, check_columns [*], valid_from_column "a.b", valid_to_column "group"'
    feed(snapshot(project, options, '"net weight"'), '"net weight" INT, Größe INT', (1, 2))
    found = feed(project, '"net weight" INT, new INT, größe INT', (1, 3, 2))
    assert list(project.types("t")) == ["net weight", "Größe", "a.b", "group", "new"]
    assert [(row[3], row[4]) for row in found] == [(found[1][2], None), (None, 3)]


def test_a_picture_without_changes_rewrites_nothing(project):
    feed(snapshot(project, BY_CHECK), "id INT, v INT, other INT", (1, 1, 1))
    files = data_files(project, "t")
    assert project.built() == []
    feed(project, "id INT, v INT, other INT", (1, 1, 2), cache=False)
    assert data_files(project, "t") == files


def test_an_empty_picture_closes_every_key(project):
    feed(snapshot(project, f"{BY_CHECK}, invalidate_hard_deletes true"), "id INT, v INT", (1, 1))
    project.write({"raw.sql": "SELECT 1 AS id, 1 AS v LIMIT 0"}).build()
    assert project.rows("SELECT valid_to > valid_from FROM t") == [(True,)]


def test_history_is_discarded_only_as_the_policy_allows(project):
    for v in (1, 2):
        feed(snapshot(project, BY_CHECK), "id INT, v INT", (1, v))
    with pytest.raises(headrace.HeadraceError, match="discard the history"):
        project.build(full_refresh=True, allow_snapshot_full_refresh=True)
    snapshot(project, f"{BY_CHECK}, snapshot_full_refresh require_confirmation")
    with pytest.raises(headrace.HeadraceError, match="--allow-snapshot-full-refresh"):
        project.build(full_refresh=True)
    project.build(full_refresh=True, allow_snapshot_full_refresh=True)
    assert len(table(project)) == 1


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT 9 AS id, DATE '2024-01-01' AS ts FROM range(2)", "key (id)"),
        ("SELECT 9 AS id, NULL::DATE AS ts", '"ts" is NULL'),
        ("SELECT 9 AS id, 1 AS ts", "Cast it to TIMESTAMP"),
        ("SELECT 9 AS id", 'no column "ts"'),
        ("SELECT 9 AS id, DATE '2024-01-01' AS ts, 1 AS valid_to", "adds itself"),
    ],
)
def test_rows_that_have_no_place_in_history_are_refused(project, sql, message):
    assert message in snapshot(project, BY_TIME).write({"raw.sql": sql}).error()


@pytest.mark.parametrize(
    "header",
    ["materialized table", "materialized incremental, incremental_strategy merge, unique_key [id]"],
)
def test_an_edit_alone_does_not_discard_a_snapshots_history(project, header):
    options = "materialized snapshot, unique_key [id], snapshot_strategy check, check_columns [v]"
    project.write({"s.sql": f"MODEL ({options}); SELECT 1 id, 1 v"}).build()
    project.edit("s.sql", options, header)
    assert "holds a snapshot's history" in project.error()
    project.build(full_refresh=True, allow_snapshot_full_refresh=True)
    assert project.rows("FROM s") == [(1, 1)]
