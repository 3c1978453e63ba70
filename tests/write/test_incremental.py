"""Incremental models and custom materializations."""

from collections import Counter
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.projects import Project
from tests.support.runs import meanwhile
from tests.support.tables import data_files, feed, hour, table

BY_NUMBER = "cursor n, cursor_type integer"
BY_TIME = "cursor ts, cursor_type timestamp"
BATCHED = "incremental_mode microbatch, batch_size"
MERGE = "merge, unique_key [id]"


def model(project, options, sql="FROM raw"):
    header = f"MODEL (materialized incremental, incremental_strategy {options});"
    return project.write({"t.sql": f"{header}\n{sql}"})


def numbers(project, *values, **options):
    return [n for n, *_ in feed(project, "n INT", *([v] for v in values), **options)]


ARRIVALS = st.lists(
    st.lists(
        st.tuples(st.sampled_from([1, 2, 3, None]), st.integers(-2, 4), st.integers(0, 1)),
        min_size=1,
        max_size=4,
    ),
    min_size=3,
    max_size=4,
    unique_by=str,
)


@pytest.mark.parametrize("strategy", ["append", "delete_insert", "merge"])
@pytest.mark.parametrize(
    ("cursor", "lateness"),
    [
        ("", 2),
        (BY_NUMBER, 0),
        (f"{BY_NUMBER}, lookback 2, {BATCHED} 3", 2),
        (f"{BY_TIME}, lookback 14h", 2),
        (f"{BY_TIME}, cursor_grain day, {BATCHED} 1d", 0),
    ],
)
@settings(max_examples=2)
@given(arrivals=ARRIVALS)
def test_any_arrivals_end_as_the_reference(tmp_path_factory, strategy, cursor, lateness, arrivals):
    project = Project(tmp_path_factory.mktemp("random") / "shop")
    is_keyed = strategy == "merge" or (strategy == "delete_insert" and not cursor)
    options = [strategy, cursor, "unique_key [id]" if is_keyed else ""]
    model(project.write({"headrace.toml": 'name = "shop"'}), ", ".join(filter(None, options)))
    expected, highest = [], 0
    for run, arrival in enumerate(arrivals):
        new = [(key, highest + max(step, -lateness), v) for key, step, v in arrival]
        new = [(key, n, hour(7 * n), v if cursor else run) for key, n, v in new]
        if strategy == "merge":
            new = list({row[0]: row for row in new}.values())
        keys = {row[0] for row in new} if is_keyed else ()
        expected = [row for row in expected if row[0] not in keys] + new
        highest = max(row[1] for row in expected)
        source = expected if cursor else new
        found = feed(project, "id INT, n INT, ts TIMESTAMP, v INT", *source)
        assert Counter(found) == Counter(expected)


def test_null_is_a_key_and_odd_names_work(project):
    model(project, 'merge, unique_key ["net weight", "a.b"], cursor "group", cursor_type integer')
    columns = '"net weight" TEXT, "a.b" INT, "group" INT, größe INT'
    feed(project, columns, ("north", None, 1, 3))
    assert feed(project, columns, ("north", None, 2, 8)) == [("north", None, 2, 8)]


def test_a_repeated_merge_key_is_named_on_any_run(project):
    model(project, MERGE)
    for _ in range(2):
        error = project.write({"raw.sql": "FROM (VALUES (9, 1), (9, 2)) v(id, n)"}).error()
        assert "key (id)" in error and "9" in error
        assert feed(project, "id INT, n INT", (9, 0)) == [(9, 0)]


@pytest.mark.parametrize("batches", ["", f", {BY_NUMBER}, {BATCHED} 1"])
def test_a_merge_keeps_excluded_columns(project, batches):
    model(project, f"{MERGE}, merge_exclude_columns [born]{batches}")
    feed(project, "id INT, n INT, born INT", (1, 1, None))
    found = feed(project, "id INT, n INT, born INT", (1, 2, 5), (2, 3, 6))
    assert found == [(1, 2, None), (2, 3, 6)]


def test_two_writers_of_one_absent_key_leave_one_row(project):
    feed(model(project, MERGE), "id INT", [1])
    project.write({"raw.sql": "SELECT 31 AS id"})
    meanwhile(project, lambda: Project(project.root).build(cache=False)).build()
    assert table(project) == [(1,), (31,)]


def test_columns_are_matched_by_name_in_any_case(project):
    feed(model(project, MERGE), "id INT, UnitCost INT, total INT", (1, 2, 3))
    found = feed(project, "ID INT, unitcost INT, tax INT, total INT", (2, 4, 5, 6))
    assert found == [(1, 2, 3, None), (2, 4, 6, 5)]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("append_new_columns", [(1, 2, 3, None), (2, None, 4, 5)]),
        ("sync_all_columns", [(1, 3, None), (2, 4, 5)]),
        ("ignore", [(1, 2, 3), (2, None, 4)]),
    ],
)
def test_on_schema_change(project, policy, expected):
    model(project, f"{MERGE}, on_schema_change {policy}").write({"reader.sql": "FROM t"})
    feed(project, "id INT, old INT, n INT", (1, 2, 3))
    assert feed(project, "id INT, n BIGINT, new INT", (2, 4, 5)) == expected
    assert project.rows("FROM reader ORDER BY ALL") == expected


def test_a_schema_change_can_be_refused_and_never_rounds(project):
    feed(model(project, f"{MERGE}, on_schema_change fail"), "id INT, n INT", (1, 1))
    assert '"n" was INTEGER' in project.write({"raw.sql": "SELECT 2 id, 1.5 n"}).error()
    assert "Cast it" in model(project, MERGE).error()
    model(project, f"{MERGE}, on_schema_change sync_all_columns")
    assert feed(project, "id INT, n DOUBLE", (2, 1.5)) == [(1, 1.0), (2, 1.5)]


def test_a_column_of_bare_nulls_takes_any_type(project):
    feed(model(project, MERGE), "id INT, day DATE", (1, "2024-01-01"))
    model(project, MERGE, "SELECT 2 AS id, NULL AS day, NULL AS later").build()
    model(project, MERGE, "SELECT 3 AS id, NULL AS day, 'x' AS later").build()
    assert table(project) == [(1, date(2024, 1, 1), None), (2, None, None), (3, None, "x")]


@pytest.mark.parametrize(
    ("options", "day"),
    [
        ("cursor_grain day", "date_trunc('day', ts)"),
        (f"{BATCHED} 1d", "date_trunc('day', ts)"),
        (f"{BATCHED} 6h", "ts::DATE"),
        (f"{BATCHED} 6h", "date_trunc('day', ts)"),
    ],
)
def test_an_unfinished_day_is_written_and_redone(project, options, day):
    sql = f"SELECT {day} AS ts, count(*) AS n FROM raw GROUP BY 1"
    model(project, f"delete_insert, {BY_TIME}, {options}", sql)
    for hours, counts in (([10, 20, 25, 40], [2, 2]), ([10, 20, 25, 40, 47, 50, 70], [2, 3, 2])):
        assert [n for _, n in feed(project, "ts TIMESTAMP", *([hour(h)] for h in hours))] == counts


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP"])
def test_six_hour_batches_join_a_daily_input(project, kind):
    sql = "SELECT ts, rate FROM raw JOIN rates ON day = ts::DATE"
    inputs = "cursor_inputs (raw ts, rates day)"
    model(project, f"delete_insert, {BY_TIME}, cursor_grain hour, {inputs}, {BATCHED} 6h", sql)
    project.write(
        {
            "rates.sql": f"SELECT (DATE '2024-06-30' + n::INT)::{kind} AS day, n AS rate "
            "FROM range(2) r(n)"
        }
    )
    for hours in ([1, 13], [1, 13, 22, 31, 47]):
        found = feed(project, "ts TIMESTAMP", *([hour(h)] for h in hours))
        assert found == [(hour(h), h // 24) for h in hours]


@pytest.mark.parametrize("kind", ["TIMESTAMP", "TIMESTAMPTZ"])
def test_monthly_batches_take_each_row_once_in_any_zone(project, kind, monkeypatch):
    monkeypatch.setenv("TZ", "America/Chicago")
    model(project, f"append, {BY_TIME}, cursor_grain month, {BATCHED} 1mo")
    project.write({"raw.sql": f"SELECT unnest(['{hour(22)}', '{hour(26)}'])::{kind} AS ts"})
    for zone in ("America/Chicago", "UTC", "Asia/Tokyo"):
        project.write({"headrace.toml": f'name = "shop"\ntimezone = "{zone}"'})
        project.build(select="t" if project.tip() else (), cache=False)
        assert project.rows("SELECT count(*), count(DISTINCT ts) FROM t") == [(2, 2)]


@pytest.mark.parametrize("strategy", ["append", "delete_insert"])
def test_rows_without_a_cursor_are_kept_once(project, strategy):
    model(project, f"{strategy}, {BY_NUMBER}")
    for values in ([None], [None, None], [1, None, None], [1, 2, None, None, None]):
        assert numbers(project, *values) == values


def test_an_integer_cursor_over_decimals_skips_nothing(project):
    feed(model(project, f"append, {BY_NUMBER}"), "n DECIMAL", [1.6])
    assert len(feed(project, "n DECIMAL", [1.6], [1.7])) == 2


def test_an_append_keeps_what_its_input_has_dropped(project):
    feed(model(project, f"append, {BY_NUMBER}"), "n INT, id INT", (1, 1))
    assert feed(project, "n INT, id INT", (1, 2), (2, 3)) == [(1, 1), (1, 2), (2, 3)]


def test_an_append_that_stamps_its_rows_neither_loses_nor_doubles_them(project):
    model(project, f"append, {BY_NUMBER}", "SELECT *, uuid()::TEXT AS stamp FROM raw")
    [first] = feed(project, "n INT, id INT", (1, 5))
    for _ in range(2):
        found = feed(project, "n INT, id INT", (1, 4), (1, 5), (1, 6))
        assert [row[1] for row in found] == [4, 5, 6] and first in found


def test_an_append_doubles_nothing_after_its_code_changed(project):
    options, rows = f"append, {BY_NUMBER}, lookback 2", [(1, 1), (5, 2), (5, 3), (6, 4), (7, 5)]
    feed(model(project, options, "SELECT *, 0 AS v FROM raw"), "n INT, id INT", *rows[:2])
    model(project, options, "SELECT *, 1 AS v, 2 AS w FROM raw")
    for count in (3, 4, 5):
        assert [row[:2] for row in feed(project, "n INT, id INT", *rows[:count])] == rows[:count]
    assert table(project)[0] == (1, 1, 1, 2)


@pytest.mark.parametrize("strategy", ["append", "delete_insert", "merge, unique_key [n]"])
def test_a_backfill_takes_its_window_alone_and_the_next_build_the_rest(project, strategy):
    numbers(model(project, f"{strategy}, {BY_NUMBER}"), 2, 9)
    assert numbers(project, 1, 2, 3, 4, 9, start_cursor=2, end_cursor=4) == [2, 3, 9]
    assert numbers(project, 1, 2, 3, 4, 9, 10) == [1, 2, 3, 4, 9, 10]
    assert '"soon" is not a whole number' in project.error(start_cursor="soon")
    assert "before its end" in project.error(start_cursor=4, end_cursor=2)


def test_a_backfill_never_merges_an_older_row_over_a_newer(project):
    latest = "FROM raw QUALIFY n = max(n) OVER (PARTITION BY id)"
    feed(model(project, f"{MERGE}, {BY_NUMBER}", latest), "id INT, n INT", (1, 1), (1, 5))
    found = feed(project, "id INT, n INT", (1, 1), (1, 5), (2, 1), start_cursor=0, end_cursor=3)
    assert found == [(1, 5), (2, 1)]


@pytest.mark.parametrize(("mode", "expected"), [("all", [1, 2]), ("any", [1, 2, 3])])
def test_the_window_waits_for_all_inputs_or_for_any(project, mode, expected):
    options = f"append, {BY_NUMBER}, cursor_inputs (raw n, slow n), cursor_watermark_mode {mode}"
    model(project, options, "FROM raw LEFT JOIN slow USING (n)")
    assert numbers(project.write({"slow.sql": "SELECT 2 AS n"}), 1, 2, 3) == expected
    assert numbers(project.write({"slow.sql": "SELECT 3 AS n"}), 1, 2, 3) == [1, 2, 3]


def test_the_header_bounds_the_cursor_and_sql_sees_the_window(project):
    sql = "SELECT n, __cursor_start(), __cursor_end() FROM raw"
    model(project, f"append, {BY_NUMBER}, cursor_start 2, cursor_end 4", sql)
    assert feed(project, "n INT", [1], [2], [3], [4]) == [(2, 2, 4), (3, 2, 4)]


def test_batch_limits(project):
    def limited(action):
        limit = f"microbatch_limit (max_batches 2, action {action})"
        return model(project, f"append, {BY_NUMBER}, {BATCHED} 1, {limit}")

    assert numbers(limited("cap_from_start"), 1, 2, 3, 8) == [1, 2]
    assert numbers(project, 1, 2, 3, 8) == [1, 2, 3, 8]
    assert "4 batches, and the limit is 2" in limited("error").error(full_refresh=True)
    assert numbers(limited("warn"), 1, 2, 3, full_refresh=True, discard="t") == [1, 2, 3]
    assert numbers(limited("cap_from_end"), 1, 2, 3, full_refresh=True, discard="t") == [2, 3]


@pytest.mark.parametrize(
    ("replay", "remark", "values"),
    [
        ("forward", "history is not replayed", [1, 1, 2]),
        ("bounded-1d", "the last 1 day of history are replayed", [1, 2, 2]),
        ("full", "all history is replayed", [2, 2, 2]),
    ],
)
def test_replay_on_change(project, replay, remark, values):
    options = f"delete_insert, {BY_TIME}, cursor_grain day, replay_on_change {replay}"
    model(project, options, "SELECT ts, 1 AS v FROM raw")
    feed(project, "ts TIMESTAMP", [hour(1)], [hour(25)], [hour(49)])
    project.edit("t.sql", "1 AS v", "2 AS v")
    assert project.reasons() == {"t": f"code changed; {remark}"}
    project.build()
    assert [v for _, v in table(project)] == values


def test_a_full_refresh_starts_anew_unless_the_header_forbids_it(project):
    numbers(model(project, "append"), 1)
    assert numbers(project, 2) == [1, 2]
    assert project.reasons(full_refresh=True) == {"t": "full refresh"}
    assert numbers(project, 2, full_refresh=True, discard="t") == [2]
    assert numbers(model(project, "append, full_refresh false"), 3, full_refresh=True) == [2, 3]


def test_the_same_input_is_never_appended_again(project):
    numbers(model(project, "append"), 1)
    tip = project.tip()
    assert project.built() == [] and project.tip() == tip
    assert numbers(project, 1, cache=False) == [1]
    assert numbers(project, 1) == [1]
    assert numbers(model(project, "append, on_schema_change fail"), 1) == [1]
    assert numbers(project.write({"headrace.toml": 'name="shop"\ntimezone="Asia/Tokyo"'}), 2) == [
        1,
        2,
    ]


@pytest.mark.parametrize("options", ["append", f"append, {BY_NUMBER}"])
def test_a_failed_run_neither_loses_nor_doubles_rows(project, options):
    numbers(model(project, options), 1)
    project.write({"raw.sql": "SELECT 2 AS n", "late.sql": "SELECT error('no ' || n) FROM t"})
    project.failure()
    project.write({"late.sql": None}).build()
    assert table(project) == [(1,), (2,)]


def test_only_touched_files_are_rewritten(project):
    feed(model(project, MERGE), "id INT, v INT", (1, 0), (2, 0))
    [untouched] = data_files(project, "t")
    feed(project, "id INT, v INT", (3, 0), (4, 0))
    assert feed(project, "id INT, v INT", (1, 0), (4, 1)) == [(1, 0), (2, 0), (3, 0), (4, 1)]
    assert untouched in data_files(project, "t")


def test_it_reads_sources_views_and_functions(project):
    sql = "SELECT n, __udf('twice')(n), seen FROM __source('feed') JOIN v USING (n)"
    model(project, f"append, {BY_NUMBER}, cursor_inputs (feed n), {BATCHED} 1", sql).write(
        {
            "sources/s.yml": "sources: [{name: feed, expression: FROM public.raw}]",
            "v.sql": "MODEL (materialized view); SELECT n, count(*) OVER () AS seen FROM raw",
            "functions/sql/twice.sql": "FUNCTION (arguments (x BIGINT), returns BIGINT);\nx * 2",
        }
    )
    project.load("raw", "n\n1\n2\n")
    project.build()
    project.load("raw", "n\n3\n", mode="append")
    project.build()
    assert table(project) == [(1, 2, 3), (2, 4, 3), (3, 6, 3)]


def test_python_models_get_each_batch_and_may_vary_its_types(project):
    code = """
        @model(materialized="incremental", incremental_strategy="delete_insert", cursor="n",
               cursor_type="integer", incremental_mode="microbatch", batch_size=1)
        def t(raw=Model("raw")):
            print(raw["n"].to_pylist())
            return [{"n": n, "v": {1: None, 2: 1}.get(n, n / 2)} for n in raw["n"].to_pylist()]
    """
    project.write({"m.py": code})
    assert feed(project, "n INT", [1], [2], [5]) == [(1, None), (2, 1), (5, 2.5)]
    assert feed(project, "n INT", [1], [2], [5], [7])[2:] == [(5, 2.5), (7, 3.5)]
    assert project.printed() == ["[1]", "[2]", "[5]", "[7]"]


def test_a_custom_materialization_gets_new_and_existing_rows(project):
    code = """
        import pyarrow as pa
        def materialize(new, existing, keep):
            assert new["n"][0].as_py() < 9, "too large"
            return new if existing is None else pa.concat_tables([existing, new])[-keep:]
    """
    header = "MODEL (materialized recent, config (keep 2));"
    project.write({"materializations/recent.py": code, "t.sql": f"{header} FROM raw"})
    assert [numbers(project, n) for n in (1, 2, 3, 3)] == [[1], [1, 2], [2, 3], [2, 3]]
    assert numbers(project, 3, cache=False) == [2, 3]
    assert numbers(project, 3, full_refresh=True, discard="t") == [3]
    assert "recent.py:3" in project.write({"raw.sql": "SELECT 9 AS n"}).error()
    project.write({"materializations/recent.py": "def materialise(new): ..."})
    assert "materialize(new, existing" in project.problems()[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("merge", "needs unique_key"),
        ("delete_insert", "needs a cursor or unique_key"),
        ("merge, unique_key [idd]", 'Did you mean "id"'),
        (f"{MERGE}, merge_exclude_columns [nn]", "merge_exclude_columns"),
        ("append, cursor gone, cursor_type integer", 'no column "gone"'),
        ("append, cursor n, cursor_type timestamp", "Change cursor_type"),
        (f"append, {BY_NUMBER}, cursor_inputs (rwa n)", 'does not read "rwa"'),
        (f"append, {BY_NUMBER}, cursor_inputs (raw m)", 'no column "m"'),
        (f"append, {BY_NUMBER}, lookback 3d", "whole number"),
        (f"append, {BY_NUMBER}, {BATCHED} 0", "above zero"),
        ("append, lookback 3d", "with a cursor"),
        ("append, replay_on_change soon", "bounded-14d"),
    ],
)
def test_mistakes_are_found_when_compiling(project, options, message):
    [problem] = model(project, options).write({"raw.sql": "SELECT 1 AS id, 2 AS n"}).problems()
    assert problem.startswith("t.sql:1") and message in problem
