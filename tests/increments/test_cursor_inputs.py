"""What the lake keeps of a cursor model's input, and how it reads one that was replaced."""

import pytest

from headrace.increments.cursors.inputs import CursorInputs
from tests.support.projects import plain_duckdb

HEADER = "MODEL (materialized incremental, cursor d, cursor_type timestamp, incremental_strategy"
SUMS = "SELECT d, sum(v)::INT AS v FROM raw GROUP BY d"


def model(project, sql, options="delete_insert"):
    raw = "MODEL (materialized none); FROM 'export.csv'"
    return project.write({"t.sql": f"{HEADER} {options});\n{sql}", "raw.sql": raw})


def export(project, *rows):
    """Each row is a day in March, a value and a person."""
    lines = [f"2026-03-{day:02},{v},{who}@example.com" for day, v, who in rows]
    return project.write({"export.csv": "\n".join(["d,v,email", *lines, ""])})


def send(project, *rows, **options):
    export(project, *rows).build(**options)
    return [(d.day, *rest) for d, *rest in project.rows("FROM t ORDER BY ALL")]


def has_addresses(project):
    files = [str(path) for path in (project.root / ".headrace").rglob("*.parquet")]
    rows = plain_duckdb().read_parquet(files, union_by_name=True).fetchall()
    return "@example.com" in str(rows)


@pytest.mark.parametrize(
    "sql",
    [
        SUMS,
        "SELECT * EXCLUDE (email) FROM raw",
        "WITH all_rows AS (SELECT * FROM raw) SELECT d, v FROM all_rows",
    ],
)
def test_a_column_that_the_model_drops_never_reaches_the_lake(project, sql):
    send(model(project, sql), (1, 1, "ann"), (1, 2, "bob"), (1, 4, "cy"))
    send(project, (2, 8, "ann"))
    send(project, (1, 1, "dee"), (3, 16, "ann"))  # But for its address, the late row is Ann's.
    assert project.rows("SELECT sum(v) FROM t") == [(32,)]
    assert not has_addresses(project)


def test_a_function_keeps_only_the_columns_that_it_declares(project):
    code = """
        @model(materialized="incremental", incremental_strategy="delete_insert", cursor="d",
               cursor_type="timestamp")
        def t(raw=Model("raw", columns=["d"], filter="v > 1")):
            return raw
    """
    model(project, "").write({"t.sql": None, "m.py": code})
    send(project, (1, 1, "ann"), (1, 2, "bob"))
    assert send(project, (2, 2, "ann")) == [(1,), (2,)]
    assert not has_addresses(project)


def test_a_column_that_is_read_without_being_named_is_kept(project):
    model(project, "SELECT d, count(*) FROM (SELECT DISTINCT * FROM raw) GROUP BY d")
    send(project, (1, 1, "ann"), (1, 1, "bob"), (1, 1, "cy"))
    send(project, (2, 1, "ann"))
    assert send(project, (1, 1, "dee"), (3, 1, "ann")) == [(1, 4), (2, 1), (3, 1)]


def test_a_column_that_was_left_out_can_be_read_later(project):
    send(model(project, "SELECT d, v FROM raw"), (1, 1, "ann"))
    send(project, (2, 2, "bob"))
    model(project, "SELECT d, v, email[1] AS who FROM raw")
    assert send(project, (2, 2, "bob"), (3, 3, "cy")) == [(1, 1, None), (2, 2, "b"), (3, 3, "c")]
    found = send(project, (1, 1, "ann"), (2, 2, "bob"), (3, 3, "cy"))
    assert found == [(1, 1, "a"), (2, 2, "b"), (3, 3, "c")]


def test_a_new_filter_on_a_column_that_was_left_out_takes_no_old_row(project):
    send(model(project, SUMS), (1, 1, "ann"), (1, 2, "bob"), (1, 4, "cy"))
    send(project, (2, 8, "bob"))
    project.edit("t.sql", "GROUP", "WHERE email <> '' GROUP")
    assert send(project, (2, 8, "bob")) == [(1, 7), (2, 8)]
    assert "for 2026-03-01 " in export(project, (1, 16, "dee"), (3, 1, "ann")).error()


def test_a_running_total_stops_at_a_column_that_was_left_out(project):
    send(model(project, "SELECT d, sum(v) OVER (ORDER BY d) AS v FROM raw"), (1, 1, "ann"))
    send(project, (2, 2, "bob"))
    project.edit("t.sql", "FROM raw", "FROM raw WHERE email <> ''")
    assert "now reads email of public.raw" in project.error()
    assert send(project, (1, 1, "ann"), (2, 2, "bob")) == [(1, 1), (2, 3)]


def test_a_column_that_an_edit_stops_reading_keeps_its_history(project):
    send(model(project, SUMS), (1, 5, "ann"))
    send(model(project, "SELECT d, count(*) AS n FROM raw GROUP BY d"), (2, 6, "bob"))
    assert send(model(project, SUMS), (3, 7, "cy")) == [(1, 5), (2, 6), (3, 7)]


@pytest.mark.parametrize("keeps", [True, False])
def test_late_rows_that_may_be_a_correction_stop_the_build(project, keeps):
    first = [(1, 1, "ann"), (1, 2, "bob"), (1, 4, "cy")]
    second = [(1, 8, "dee"), (1, 16, "eve"), (2, 1, "ann")]
    send(model(project, SUMS), *first)
    error = export(project, *second).error()
    assert "3 of its earlier ones" in error and "--start-cursor 2026-03-01" in error
    if keeps:
        send(project, *first, *second)
    else:
        send(project, *second, start_cursor="2026-03-01")
    assert send(project, (3, 1, "ann")) == [(1, 31 if keeps else 24), (2, 1), (3, 1)]


def test_a_window_whose_rows_all_changed_replaces_its_span(project):
    send(model(project, SUMS), (1, 1, "ann"), (2, 2, "ann"), (3, 3, "ann"))
    found = send(project, (2, 20, "ann"), (3, 30, "ann"), (4, 40, "ann"))
    assert found == [(1, 1), (2, 20), (3, 30), (4, 40)]


def test_the_projects_duckdb_settings_change_no_batch(project):
    settings = "settings = { integer_division = true }"
    project.write({"headrace.toml": f'name = "shop"\n[duckdb]\n{settings}'})
    model(project, SUMS, "delete_insert, incremental_mode microbatch, batch_size 1d")
    assert len(send(project, (1, 1, "ann"), (3, 1, "ann"), (5, 1, "ann"))) == 3
    assert send(project, (1, 2, "ann"), (3, 1, "ann"), (5, 2, "ann")) == [(1, 2), (3, 1), (5, 2)]


@pytest.mark.parametrize("strategy", ["merge", "append"])
def test_a_row_by_row_model_with_a_key_keeps_no_value_of_its_input(project, strategy):
    model(project, "SELECT d, v, md5(email) AS who FROM raw", f"{strategy}, unique_key [who]")
    send(project, (1, 1, "ann"))
    send(project, (2, 2, "bob"), (2, 3, "cy"))
    found = send(project, (2, 9, "bob"), (2, 3, "cy"))
    assert [row[:2] for row in found] == [(1, 1), (2, 3), (2, 9)]
    assert not has_addresses(project)


def test_a_lookup_that_grows_leaves_no_count_stale(project):
    sql = "SELECT max(d) AS d, email[1] AS who, count(*) FROM raw JOIN known USING (v) GROUP BY who"
    model(project, sql, "delete_insert, cursor_inputs (raw d)")
    for day, who in enumerate(["ann", "bob", "cy", "ann"], 1):
        project.write({"known.sql": f"FROM range({day + 1}) known(v)"})
        found = send(project, (day, 1, who))
    assert found == [(2, "b", 1), (3, "c", 1), (4, "a", 2)]


def test_a_view_that_is_updated_in_part_is_masked_alike(project, monkeypatch):
    patched, plain = [], CursorInputs._patched
    monkeypatch.setattr(
        CursorInputs, "_patched", lambda *a: patched.append(plain(*a)) or patched[-1]
    )
    view = "MODEL (materialized view); SELECT d, v, v || '@example.com' AS email FROM landed"
    model(project, SUMS).write({"raw.sql": view})
    project.load("landed", "d,v\n" + "".join(f"2026-03-01,{v}\n" for v in range(2000)))
    project.build()
    project.load("landed", "d,v\n2026-03-01,1000\n", mode="append", import_duplicate_files=True)
    project.build()
    assert project.rows("SELECT v FROM t") == [(2_000_000,)]
    assert patched[-1] and not has_addresses(project)


def test_an_append_with_no_key_takes_the_same_row_of_a_new_export(project):
    header = "MODEL (materialized incremental, incremental_strategy append);"
    project.write({"t.sql": f"{header} SELECT v FROM raw"})
    for count, rows in enumerate(["1,5", "2,5", "2,5\n3,6"], 1):
        project.load("raw", f"id,v\n{rows}\n", mode="replace")
        project.build()
        assert project.rows("SELECT count(*) FROM t") == [(count,)]
