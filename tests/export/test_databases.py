"""What holds for every database that tables are exported to."""

import random
from collections import Counter

import pytest

import headrace
from headrace.core.results import Notice
from tests.support.destinations import build, sent

NUMBERS = "SELECT n::INT AS n, 'row ' || n AS label FROM range({}) t(n)"


def test_only_changed_tables_and_rows_are_sent(project, database):
    build(project, a=NUMBERS.format(100), b=NUMBERS.format(2))
    first = project.client.export(["a", "b"], database.to)
    assert sent(first) == {"a": ("whole", 100, 0), "b": ("whole", 2, 0)}
    build(project, a=NUMBERS.format("3, 102"))
    second = project.client.export("*", database.to)
    assert sent(second) == {"a": ("changes", 2, 3), "b": ("unchanged", 0, 0)}
    assert database.rows("a") == sorted(project.rows("FROM a"), key=repr)


def test_random_changes_leave_the_rows_of_the_lake(project, database):
    draw, ways = random.Random(7), Counter()
    values = (["1", "2", "NULL"], ["'a'", "'A'", "''", "NULL"], ["0.5", "1e300", "NULL"])
    rows = []
    for _ in range(10):
        rows = [row for row in rows if draw.random() < 0.8]
        rows += [f"({', '.join(map(draw.choice, values))})" for _ in range(draw.randint(1, 9))]
        build(
            project,
            t=f"SELECT k::INT AS k, s::VARCHAR AS s, x::DOUBLE AS x FROM (VALUES {', '.join(rows)}) v(k, s, x)",
        )
        ways[project.client.export("t", database.to).tables[0].how] += 1
        assert database.rows("t") == sorted(project.rows("FROM t"), key=repr)
    assert ways == {"whole": 1, "changes": 9}


def test_a_view_of_the_lake_becomes_a_table_that_follows_its_input(project, database):
    build(
        project,
        a=NUMBERS.format(10),
        v="MODEL (materialized view); SELECT n FROM a WHERE n % 2 = 0",
    )
    project.client.export("v", database.to)
    assert sent(project.client.export("v", database.to)) == {"v": ("unchanged", 0, 0)}
    build(project, a=NUMBERS.format("1, 11"))
    assert sent(project.client.export("v", database.to)) == {"v": ("changes", 1, 1)}
    assert database.rows("v") == [(10,), (2,), (4,), (6,), (8,)]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE a SET label = 'mine' WHERE n = 1",
        "DELETE FROM a WHERE n = 1",
        "ALTER TABLE a ADD COLUMN x INT",
        "DROP TABLE a",
    ],
)
def test_a_table_that_someone_altered_is_restored(project, database, statement):
    build(project, a=NUMBERS.format(5))
    project.client.export("a", database.to)
    database.sql(statement)
    assert sent(project.client.export("a", database.to)) == {"a": ("whole", 5, 0)}
    assert database.rows("a") == project.rows("FROM a")
    notices = [event.message for event in project.events if isinstance(event, Notice)]
    assert any("was changed there" in text for text in notices) == ("DROP" not in statement)


@pytest.mark.parametrize("exported_before", [False, True])
def test_another_s_table_is_replaced_only_when_asked(project, database, exported_before):
    build(project, a=NUMBERS.format(1), b=NUMBERS.format(1))
    if exported_before:
        project.client.export("b", database.to)
        database.sql("DROP TABLE b")
    database.sql("CREATE TABLE b AS SELECT 7 AS mine")
    with pytest.raises(headrace.ExportError, match=r"b in .* was not made by Headrace.*--replace"):
        project.client.export(["a", "b"], database.to)
    assert database.rows("b") == [(7,)]
    project.client.export(["a", "b"], database.to, replace=True)
    assert database.rows("b") == [(0, "row 0")]
    assert not project.client.export(["a", "b"], database.to).changed


def test_views_and_indexes_survive_new_columns_or_stop_the_export(project, database):
    build(project, a=NUMBERS.format(1), b="SELECT 1 AS n")
    project.client.export("*", database.to)
    database.sql('CREATE VIEW v AS SELECT "n" FROM a')
    database.sql("CREATE VIEW w AS SELECT n + 1 AS m FROM v")
    database.sql("CREATE INDEX by_n ON a (n)")
    build(project, a="SELECT 5000000000 AS n, true AS flag")
    project.client.export("*", database.to)
    assert database.rows("w") == [(5000000001,)]
    build(project, a="SELECT 1 AS other", b="SELECT 2 AS n")
    with pytest.raises(headrace.HeadraceError, match=r"\bn\b"):
        project.client.export("*", database.to)
    database.sql("DROP INDEX by_n")
    with pytest.raises(headrace.ExportError, match=r"The view \S*[vw] .* does not fit"):
        project.client.export("*", database.to)
    assert (database.rows("w"), database.rows("b")) == ([(5000000001,)], [(1,)])


def test_names_stay_text(project, database):
    name = 'a "b" %s\'; --'
    project.load(name, '"x%s ""y""",select,rowid,xmin\n1,2,3,4\n5,6,7,8\n')
    project.client.export(name, database.to)
    project.load(name, '"x%s ""y""",select,rowid,xmin\n1,2,3,4\n', mode="replace")
    project.client.export(name, database.to)
    assert database.rows('"' + name.replace('"', '""') + '"') == [(1, 2, 3, 4)]


def test_a_table_is_sent_whole_once_its_old_rows_are_gone(project, database):
    project.load("t", "n\n1\n2\n3\n")
    project.client.export("t", database.to)
    project.load("t", "n\n1\n2\n4\n", mode="replace")
    project.client.gc(older_than="0s", grace="0s")
    project.client.export("t", database.to)
    assert database.rows("t") == [(1,), (2,), (4,)]


def test_an_earlier_ref_and_an_empty_table(project, database):
    build(project, a=NUMBERS.format(0))
    build(project, a=NUMBERS.format(3))
    project.client.export("a", database.to)
    project.client.export("a", database.to, ref="main~1")
    assert database.rows("a") == []
