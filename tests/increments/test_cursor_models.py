"""A cursor model's table is its query over all rows that ever arrived, as last corrected."""

from datetime import date

import pytest
from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.lake.versioning.snapshot import Snapshot
from tests.support.tables import feed, table

DAYS = "cursor d, cursor_type timestamp"
SUMS = "SELECT d::DATE AS d, sum(v)::INT AS total FROM raw GROUP BY 1"
BATCHED = "incremental_mode microbatch, batch_size 1d"


def model(project, sql="FROM raw", options="", strategy="delete_insert"):
    header = ", ".join(filter(None, [f"incremental_strategy {strategy}", DAYS, options]))
    return project.write({"t.sql": f"MODEL (materialized incremental, {header});\n{sql}"})


def send(project, *rows, name="raw", **options):
    """Replace an input with rows of a day in March and a value. Returns `t` in that form."""
    rows = [(f"2026-03-{int(day):02} {round(day % 1 * 24):02}:00:00", v) for day, v in rows]
    found = feed(project, "d TIMESTAMP, v INT", *rows, name=name, **options)
    return [(d.day, *rest) for d, *rest in found]


def extent(project):
    return next(str(node.extent) for node in project.build().nodes if node.id == "model:t")


@pytest.fixture
def as_released(monkeypatch):
    """Call it, and tables are read as format 1 has them: with no record of their inputs."""

    def forget(forgets=True):
        def get(self, name):
            version = plain(self, name)
            is_old = forgets and version and name == TableName("public", "t")
            return replace(version, progress=None, basis=None) if is_old else version

        monkeypatch.setattr(Snapshot, "get", get)

    plain = Snapshot.get
    return forget


@pytest.mark.parametrize("options", ["", BATCHED])
def test_a_replaced_export_erases_no_day_nor_does_a_backfill(project, options):
    model(project, SUMS, options)
    send(project, (1, 1), (1.5, 2))
    send(project, (2, 4), (2.5, 8))
    assert send(project, (1.75, 16), (3, 1), (3.5, 1)) == [(1, 19), (2, 12), (3, 2)]
    project.build(start_cursor="2026-03-01", end_cursor="2026-03-09")
    assert send(project, (2, 5), (2.5, 8)) == [(1, 19), (2, 13), (3, 2)]


def test_a_day_that_has_half_aged_out_is_still_summed_whole_after_gc(project):
    send(model(project, SUMS), (1, 1), (2, 2), (2.5, 4), (3, 8))
    send(project, (2.5, 4), (3, 8))
    project.client.gc(older_than="0s")
    assert send(project, (2.5, 4), (2.75, 16), (3, 8)) == [(1, 1), (2, 22), (3, 8)]


def test_a_late_row_below_the_window_does_not_make_aging_a_deletion(project):
    send(model(project), (3, 1), (4, 2), (5, 3))
    assert send(project, (1, 9), (4, 2), (5, 3)) == [(1, 9), (3, 1), (4, 2), (5, 3)]


def test_the_build_says_which_periods_it_redid_and_why(project):
    send(model(project, SUMS), (1, 1), (2, 1), (5, 1), (6, 1))
    project.edit("raw.sql", "01 00:00:00', '1'", "01 00:00:00', '7'")
    project.edit("raw.sql", "03-06", "03-07")
    assert project.reasons()["t"].endswith("the periods that changed are redone")
    assert extent(project) == (
        "redid 2026-03-01, 2026-03-06 to 2026-03-07 (2 rows added, 2 removed): "
        "rows of public.raw changed"
    )


def test_only_the_changed_periods_are_computed(project):
    send(model(project, "SELECT *, uuid()::TEXT AS run FROM raw"), (1, 1), (3, 1), (9, 1))
    before = table(project)
    send(project, (1, 2), (3, 1), (9, 1))
    assert table(project)[1] == before[1] and table(project)[0][1] == 2


@pytest.mark.parametrize("strategy", ["delete_insert", "append", "merge, unique_key [d]"])
def test_a_renamed_column_is_whole(project, strategy):
    send(model(project, SUMS, strategy=strategy), (1, 10))
    send(project, (2, 20))
    project.edit("t.sql", "total", "revenue")
    assert send(project, (3, 30)) == [(1, 10), (2, 20), (3, 30)]
    assert project.rows("SELECT sum(revenue) FROM t") == [(60,)]


@pytest.mark.parametrize(("replay", "old"), [("", 2), ("replay_on_change forward", 1)])
def test_new_code_redoes_what_the_input_holds_unless_told_to_go_forward(project, replay, old):
    model(project, "SELECT d, v * 1 AS v FROM raw", replay)
    send(project, (1, 1), (2, 1), (3, 1))
    project.edit("t.sql", "v * 1", "v * 2")
    assert send(project, (2, 1), (3, 1)) == [(1, 1), (2, old), (3, 2)]


def test_a_new_cursor_expression_or_zone_leaves_no_old_period(project):
    send(model(project, SUMS), (1, 1))
    send(project, (2, 2))
    project.edit("t.sql", "d::DATE", "timezone('UTC', d)::DATE + 10")
    assert send(project, (2, 2)) == [(11, 1), (12, 2)]
    project.write({"headrace.toml": 'name = "shop"\ntimezone = "America/Chicago"'})
    assert send(project, (2, 2)) == [(10, 1), (11, 2)]


def test_a_sqlbuild_project_keeps_its_defaults(project):
    project.write({"headrace.toml": None, "sqlbuild_project.toml": 'name = "shop"'})
    header = f"MODEL (materialized incremental, incremental_strategy delete_insert, {DAYS});"
    raw = "SELECT DATE '2026-03-01' + n::INT AS d FROM range(2) r(n)"
    for v in (1, 2):
        project.write({"models/raw.sql": raw, "models/t.sql": f"{header} SELECT d, {v} v FROM raw"})
        project.build()
    assert [v for _, v in table(project)] == [1, 2]


@pytest.mark.parametrize("batches", ["", ", incremental_mode microbatch, batch_size 1h"])
def test_the_hour_that_repeats_in_october(project, batches):
    project.write({"headrace.toml": 'name = "shop"\ntimezone = "Europe/Berlin"'})
    model(project, options=f"cursor_grain hour, lookback 1h{batches}")
    times = [[f"2026-10-25 0{n // 2}:{n % 2 * 3}5:00+00"] for n in range(5)]
    for count in range(1, 6):
        assert len(feed(project, "d TIMESTAMPTZ", *times[:count])) == count


def test_an_input_with_no_new_rows_holds_no_other_back(project):
    model(project, "FROM raw UNION ALL FROM other", "cursor_inputs (raw d, other d)")
    project.write({"other.sql": "SELECT TIMESTAMP '2026-03-01' AS d, 0 AS v"})
    send(project, (1, 1))
    assert send(project, (1, 1), (2, 2)) == [(1, 0), (1, 1), (2, 2)]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("VARCHAR", ["2026-03-01T10:00:00+02:00", "2026-03-01 09:00:00", "2026-03-01"]),
        ("TIMESTAMP_NS", [f"2026-03-01 00:00:00.00000000{n}" for n in (2, 3, 1)]),
        ("DATE", ["2026-03-01", "infinity", "-infinity"]),
    ],
)
@pytest.mark.parametrize("options", ["", BATCHED])
def test_odd_cursors(project, kind, values, options):
    model(project, options=options)
    for count in (1, 2, 3):
        rows = ", ".join(f"('{value}'::{kind}, {n})" for n, value in enumerate(values[:count]))
        project.write({"raw.sql": f"FROM (VALUES {rows}) r(d, v)"}).build()
        assert project.rows("SELECT v FROM t ORDER BY v") == [(n,) for n in range(count)]


@pytest.mark.parametrize("strategy", ["merge", "delete_insert"])
def test_a_key_that_is_an_interval(project, strategy):
    header = f"MODEL (materialized incremental, incremental_strategy {strategy}, unique_key [k]);"
    project.write({"t.sql": f"{header} FROM raw"})
    spans = ["1 month", "40 days", "36 hours", "1 day", "2 years", "1 microsecond"]
    for v, keys in enumerate((spans, spans[:2], spans[2:4], spans[4:], ["30 days"])):
        rows = ", ".join(f"(INTERVAL '{key}', {v})" for key in keys)
        project.write({"raw.sql": f"FROM (VALUES {rows}) r(k, v)"}).build()
    assert project.rows("SELECT v FROM t ORDER BY v") == [(v,) for v in (1, 2, 2, 3, 3, 4)]


def test_an_append_without_a_cursor_adds_each_row_once(project):
    header = "MODEL (materialized incremental, incremental_strategy append{});"
    project.write({"t.sql": f"{header.format('')} SELECT n, 0 AS v FROM raw"})
    feed(project, "n INT", [1])
    feed(project, "n INT", [1], [1], [2])
    project.edit("t.sql", "0 AS v", "5 AS v")
    assert feed(project, "n INT", [1], [1], [2], [3]) == [(1, 0), (1, 0), (2, 0), (3, 5)]
    assert len(feed(project, "n INT", [3], [4])) == 5
    project.write({"t.sql": f"{header.format(', unique_key [n]')} SELECT n, 9 AS v FROM raw"})
    assert feed(project, "n INT", [4], [6])[-2:] == [(4, 5), (6, 9)]


def test_an_export_that_changes_its_columns_takes_no_value_away(project):
    model(project)
    feed(project, "d DATE, v DOUBLE, note TEXT", ("2026-03-01", 1.5, "a"))
    feed(project, "d DATE, v INT", ("2026-03-02", 2))
    found = feed(project, "d DATE, v TEXT, note TEXT", ("2026-03-03", None, "c"))
    assert [row[1:] for row in found] == [(1.5, "a"), (2, None), (None, "c")]


def test_another_input_in_its_place_erases_nothing(project):
    send(model(project), (1, 1))
    assert send(model(project, "FROM fresh"), (2, 2), name="fresh") == [(1, 1), (2, 2)]


def test_a_batched_function_that_gives_other_periods_runs_in_one_piece(project):
    code = """
        @model(materialized="incremental", incremental_strategy="delete_insert", cursor="d",
               cursor_type="timestamp", incremental_mode="microbatch", batch_size="1d")
        def t(raw=Model("raw")):
            return [{"d": raw["d"][0].as_py().replace(day=1), "v": sum(raw["v"].to_pylist())}]
    """
    send(project.write({"m.py": code}), (1, 1), (2, 2))
    assert send(project, (1, 5), (2, 2)) == [(1, 7)]


def test_sql_that_reads_its_window_gets_late_rows(project):
    sql = "SELECT __cursor_start() AS d, sum(v)::INT AS v FROM raw HAVING count(*) > 0"
    send(model(project, sql, f"cursor_grain day, {BATCHED}"), (1, 1), (3, 1))
    assert send(project, (1, 1), (1.5, 2), (3, 1), (4, 1)) == [(1, 3), (3, 1), (4, 1)]


@pytest.mark.parametrize("strategy", ["delete_insert", "append"])
def test_a_table_with_no_record_of_its_inputs_loses_and_doubles_nothing(
    project, as_released, strategy
):
    send(model(project, strategy=strategy), (1, 1), (2, 1), (3, 1), (4, 1))
    as_released()
    expected = [(1, 1), (2, 1), (3, 9), (4, 1), (5, 1)]
    assert send(project, (2, 1), (3, 9), (4, 1), (5, 1)) == expected
    as_released(False)
    project.build(start_cursor="2026-03-01")
    assert send(project, (6, 1)) == [*expected, (6, 1)]


def test_a_sum_whose_rows_are_not_known_stops_the_build(project, as_released):
    send(model(project, SUMS), (1, 1), (2, 2), (2.5, 4), (3, 8))
    as_released()
    assert send(project, (2.5, 4), (3, 8), (4, 1)) == [(1, 1), (2, 6), (3, 8), (4, 1)]
    as_released(False)
    project.edit("raw.sql", "'4'", "'5'")
    error = project.error()
    assert "for 2026-03-02 " in error and "--start-cursor" in error
    project.build(start_cursor="2026-03-02", end_cursor="2026-03-03")
    assert table(project)[:2] == [(date(2026, 3, 1), 1), (date(2026, 3, 2), 5)]
    project.edit("t.sql", "total", "revenue")
    assert '"revenue" in place of "total"' in project.error()


def test_a_loaded_source_on_a_branch_and_after_a_merge(project):
    loader = """
        from pathlib import Path
        from headrace.loaders import loader

        @loader
        def raw(ctx):
            text = (Path(__file__).parents[1] / "ids.txt").read_text()
            return [{"n": int(n)} for n in text.split()]
    """
    header = "materialized incremental, incremental_strategy append, cursor n, cursor_type integer"
    project.write(
        {
            "loaders/raw.py": loader,
            "sources/s.yml": "sources: [{name: raw, managed: true}]",
            "t.sql": f"MODEL ({header}); FROM __source('raw')",
            "ids.txt": "1 2",
        }
    ).build()
    project.write({"ids.txt": "4 5"}).build(branch="trial")
    project.client.merge("trial")
    project.write({"ids.txt": "3 5 6"}).build()
    assert table(project) == [(n,) for n in range(1, 7)]


def test_a_rolling_window_with_no_input(project):
    sql = "SELECT range AS d FROM range(__cursor_start()::TIMESTAMP, __cursor_end()::TIMESTAMP, "
    start = date.today().replace(day=1, month=1, year=date.today().year - 1)
    options = f"cursor_grain year, cursor_start '{start}', incremental_mode microbatch, "
    options += "batch_size 1y, microbatch_strategy rolling_window"
    model(project, f"{sql} INTERVAL 1 YEAR)", options)
    for _ in range(2):
        project.build()
        assert [d.year - start.year for (d,) in table(project)][:2] == [0, 1]


def test_a_day_sent_again_with_its_late_row_erases_no_later_day(project):
    send(model(project, SUMS), (1, 1), (1.25, 2))
    send(project, (1.5, 4), (2, 8), (2.5, 16))
    assert send(project, (1, 1), (1.25, 3), (1.5, 4)) == [(1, 8), (2, 24)]


def test_the_build_after_a_backfill_says_so(project):
    send(model(project), (1, 1), (2, 1))
    project.build(start_cursor="2026-03-02")
    assert project.reasons(full_refresh=True)["t"] == "its last build was a backfill; full refresh"
