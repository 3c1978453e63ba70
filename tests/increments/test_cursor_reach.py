"""A model whose periods depend on one another is its query over all rows that ever arrived."""

import pytest

from tests.support.tables import feed, table

OPTIONS = "incremental_strategy delete_insert, cursor d, cursor_type integer, cursor_inputs (raw d)"
HEADER = f"MODEL (materialized incremental, {OPTIONS});"
FUNCTION = """
    import duckdb
    from headrace import Model, model

    @model(materialized="incremental", incremental_strategy="delete_insert", cursor="d",
           cursor_type="integer", cursor_inputs={{"raw": "d"}})
    def t(raw=Model("raw"), areas=Model("areas")):
        return duckdb.connect().sql("{}").to_arrow_table()
"""
COUNTS = "SELECT max(d) AS d, area, count(*) AS n FROM raw JOIN areas USING (who) GROUP BY area"


def send(project, day, who, **areas):
    rows = ", ".join(map(str, areas.items()))
    project.write({"areas.sql": f"FROM (VALUES {rows}) areas(who, area)"})
    return feed(project, "d INT, who TEXT", (day, who))


@pytest.mark.parametrize(
    "files",
    [
        {"t.sql": f"{HEADER} {COUNTS}"},
        {"t.sql": f"{HEADER} {COUNTS} HAVING now() > '2020-01-01'"},
        {"m.py": FUNCTION.format(COUNTS)},
    ],
)
def test_a_changed_lookup_doubles_no_group(project, files):
    send(project.write(files), 1, "ann", ann="north", bob="west")
    send(project, 2, "bob", ann="north", bob="west")
    send(project, 3, "bob", ann="south", bob="west", cy="north")
    found = send(project, 4, "cy", ann="south", bob="west", cy="north")
    assert found == [(1, "south", 1), (3, "west", 2), (4, "north", 1)]
    assert send(project, 5, "cy", ann="west", bob="west", cy="west") == [(5, "west", 5)]


def test_a_function_with_independent_periods_keeps_those_that_aged_out(project):
    project.write({"m.py": FUNCTION.format("SELECT d, area FROM raw JOIN areas USING (who)")})
    for day, area in enumerate("abc", 1):
        found = send(project, day, "ann", ann=area)
    assert found[0] == (1, "a") and found[2] == (3, "c")


def test_a_lookup_that_forgets_a_period_stops_the_build(project):
    send(project.write({"t.sql": f"{HEADER} {COUNTS}"}), 1, "ann", ann="north")
    send(project, 2, "bob", ann="north", bob="west")
    error = project.write({"areas.sql": "SELECT 'bob' AS who, 'west' AS area"}).error()
    assert "no rows for 1," in error and "--start-cursor" in error
    project.build(start_cursor="1")
    assert table(project) == [(2, "west", 1)]


@pytest.mark.parametrize("is_python", [False, True])
def test_a_clock_doubles_no_group(project, is_python):
    sql = "SELECT max(d) AS d, who, count(*) AS n, now()::TEXT AS built FROM raw GROUP BY who"
    clocked = "import time\n        time.time()\n        return"
    code = FUNCTION.format(sql).replace("return", clocked)
    project.write(
        {"m.py": code, "areas.sql": "SELECT 1 AS n"} if is_python else {"t.sql": HEADER + sql}
    )
    days = enumerate(["bob", "ann", "cy", "ann"], 1)
    *_, before, last = [feed(project, "d INT, who TEXT", row) for row in days]
    assert [row[:3] for row in last] == [(1, "bob", 1), (3, "cy", 1), (4, "ann", 2)]
    assert last[0] == before[0]
