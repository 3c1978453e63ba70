"""An append with neither key nor cursor adds a new row that looks like an old one, and only that."""

import pytest

from tests.support.tables import feed, table

HEADER = "MODEL (materialized incremental, incremental_strategy append);"


def test_a_rolling_model(project):
    project.write({"t.sql": f"{HEADER} SELECT v FROM raw"})
    for rows, expected in [
        ([(1, 5, "a"), (2, 6, "a")], [5, 6]),
        ([(2, 6, "a"), (3, 5, "a")], [5, 5, 6]),
        ([(2, 6, "corrected"), (3, 5, "a")], [5, 5, 6]),
        ([(2, 6, "b"), (3, 5, "b")], [5, 5, 6]),
        ([(4, 6, "b"), (5, 5, "b")], [5, 5, 5, 6, 6]),
    ]:
        assert [v for (v,) in feed(project, "id INT, v INT, note TEXT", *rows)] == expected


@pytest.mark.parametrize("kept", [{}, {"in/0.csv": "id,v\n0,9\n"}])
def test_a_new_file_counts_and_a_renamed_one_does_not(project, kept):
    sql = f"{HEADER} SELECT v FROM read_csv('in/*.csv')"
    project.write({"t.sql": sql, "in/1.csv": "id,v\n1,5\n", **kept}).build()
    project.write({"in/1.csv": None, "in/2.csv": "id,v\n2,5\n"}).build()
    assert table(project).count((5,)) == 2
    project.write({"in/2.csv": None, "in/3.csv": "id,v\n2,5\n"}).build()
    assert len(table(project)) == 2 + len(kept)
