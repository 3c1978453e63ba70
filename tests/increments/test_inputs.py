import pytest
from msgspec.structs import replace

from headrace.core.names import TableName
from headrace.increments.update import Thresholds
from headrace.pipeline.code import Query, Routine
from headrace.pipeline.schema import Column
from headrace.sql.expansion import expand
from headrace.sql.reasons import RunWhole
from headrace.sql.splitting import Splitter


def numbers(start, stop):
    return f"SELECT i AS id, i % 3 AS k FROM range({start}, {stop}) r(i)"


def write(pipeline, name, sql):
    (pipeline.root / name).parent.mkdir(parents=True, exist_ok=True)
    pipeline.plain.execute(f"COPY ({sql}) TO '{pipeline.root / name}'")


@pytest.mark.parametrize(
    ("suffix", "source"),
    [
        ("parquet", "'data/*.parquet'"),
        ("parquet", "read_parquet(['data/*.parquet'], filename = true, file_row_number := true)"),
        ("csv", "read_csv('data/*.csv', filename = 'from', types = {'k': 'INT'}, nullstr = '')"),
        ("json", "read_json('data/*.json')"),
    ],
)
def test_new_files_are_read_and_lost_ones_known_only_by_their_paths(pipeline, suffix, source):
    write(pipeline, f"data/1.{suffix}", numbers(0, 5))
    pipeline.view("raw", f"FROM {source}")
    pipeline.model("m", "FROM raw")
    pipeline.model("n", "SELECT k, median(id) AS id FROM raw GROUP BY k")
    pipeline.build()
    write(pipeline, f"data/2.{suffix}", numbers(5, 7))
    assert pipeline.build() == {"m": "rows", "n": "keys"}
    assert pipeline.outcomes["m"].change.added.count == 2
    write(pipeline, f"data/2.{suffix}", numbers(5, 90))
    assert pipeline.build()["m"] == ("keys" if "filename = true" in source else "file_replaced")
    (pipeline.root / f"data/1.{suffix}").unlink()
    assert pipeline.build()["m"] == "file_replaced"


def test_old_files_are_not_read_again(pipeline):
    for day in (1, 2):
        write(pipeline, f"data/{day}.parquet", numbers(0, 5))
    pipeline.model("m", "FROM 'data/*.parquet'")
    pipeline.build()
    write(pipeline, "data/3.parquet", numbers(5, 7))
    state = pipeline.state(pipeline.models["m"])
    pipeline.state = lambda _: state
    (pipeline.root / "data/2.parquet").write_text("unreadable")
    assert pipeline.build(check=False) == {"m": "rows"}


def test_folders_give_columns_to_new_files(pipeline):
    write(pipeline, "data/day=1/a.parquet", numbers(0, 2))
    pipeline.model("m", "FROM 'data/*/*.parquet'")
    pipeline.build()
    write(pipeline, "data/day=2/a.parquet", numbers(2, 4))
    assert pipeline.build() == {"m": "rows"}
    write(pipeline, "data/day=x/a.parquet", numbers(4, 6))
    assert pipeline.build() == {"m": "files_read_differently"}


@pytest.mark.parametrize(
    ("old", "name", "new", "way"),
    [
        ("a\nx\n007\n", "2.csv", "a\n008\n", "rows"),
        ("a\n7\n", "2.csv", "a\n7.5\n", "files_read_differently"),
        ("a\n01/02/2026\n", "0.csv", "a\n01/25/2026\n", "files_read_differently"),
    ],
)
def test_a_new_file_may_change_how_text_is_read(pipeline, old, name, new, way):
    (pipeline.root / "1.csv").write_text(old)
    pipeline.model("m", "SELECT a::VARCHAR AS a FROM '*.csv'")
    pipeline.build()
    (pipeline.root / name).write_text(new)
    assert pipeline.build() == {"m": way}


def test_a_position_among_files_is_no_value_of_a_row(pipeline):
    write(pipeline, "2.parquet", numbers(0, 2))
    pipeline.model("m", "SELECT id, file_index FROM '*.parquet'")
    pipeline.build()
    write(pipeline, "1.parquet", numbers(2, 4))
    assert pipeline.build() == {"m": "row_order"}


def test_compaction_and_an_equal_replacement_change_nothing(pipeline):
    pipeline.replace("t", numbers(0, 5))
    pipeline.append("t", numbers(5, 9))
    pipeline.model("m", "SELECT id, rank() OVER (ORDER BY id) AS n FROM t")
    pipeline.build()
    files = pipeline.files("m")
    pipeline.compact("t")
    assert pipeline.build() == {"m": "nothing"}
    pipeline.replace("t", numbers(0, 9))
    assert pipeline.build() == {"m": "nothing"}
    assert pipeline.files("m") == files


@pytest.mark.parametrize(
    ("old", "new"), [("0.0::DOUBLE", "'-0.0'::DOUBLE"), ("[to_days(30)]", "[to_months(1)]")]
)
def test_values_that_compare_equal_still_change(pipeline, old, new):
    pipeline.replace("t", f"SELECT {old} AS v FROM range(2)")
    pipeline.model("m", "FROM t")
    pipeline.build()
    pipeline.replace("t", f"SELECT {old} AS v UNION ALL SELECT {new}")
    assert pipeline.build() == {"m": "rows"}
    assert pipeline.outcomes["m"].change.count == 2


@pytest.mark.parametrize(
    "value",
    [
        "'it''s' || chr(10 * i::INT) || '\\'",
        "TIMESTAMPTZ '2026-10-25 00:30:00+00' + to_hours(i)",
        "['-infinity', '0044-03-15 (BC)', 'infinity'][i + 1]::DATE",
        "(i - 1)::HUGEINT * 99999999999999999999",
        "['z', 'a', 'm'][i + 1]::ENUM('z', 'a', 'm')",
        "{'a': [i, NULL]}",
        "(i / 8)::DECIMAL(24, 3)",
        "md5(i::VARCHAR)::UUID",
        "NULL",
    ],
)
def test_keys_of_any_type(pipeline, value):
    rows = f"SELECT i, {value} AS k FROM range(3) r(i)"
    pipeline.replace("t", rows)
    pipeline.model("m", "SELECT k, min(i) AS i FROM t GROUP BY k")
    pipeline.build()
    pipeline.append("t", rows)
    assert pipeline.build() == {"m": "sums"}
    pipeline.delete("t", "i <> 1")
    assert pipeline.build() == {"m": "keys"}


def test_a_new_column_matters_only_to_those_who_see_it(pipeline):
    pipeline.replace("t", numbers(0, 5))
    pipeline.model("named", "SELECT id FROM t")
    pipeline.model("as_row", "SELECT t::VARCHAR AS row FROM t")
    pipeline.model("starred", "SELECT concat(*COLUMNS(*)) AS row FROM t")
    pipeline.build()
    pipeline.plain.execute("ALTER TABLE t ADD COLUMN more INT")
    pipeline.append("t", "SELECT 5::BIGINT AS id, 1 AS more")
    assert pipeline.build() == {
        "named": "rows",
        "as_row": "columns_changed",
        "starred": "columns_changed",
    }


def test_an_old_version_whose_files_are_gone(pipeline):
    pipeline.replace("t", numbers(0, 5))
    pipeline.model("m", "FROM t")
    pipeline.build()
    [old] = pipeline.files("t")
    pipeline.replace("t", numbers(1, 6))
    pipeline.lake.storage.fetch(old.path).unlink()
    assert pipeline.build() == {"m": "old_rows_gone"}


def test_only_files_with_a_changed_row_are_rewritten(pipeline):
    pipeline.replace("t", numbers(0, 5))
    pipeline.model("m", "FROM t")
    pipeline.build()
    [first] = pipeline.files("m")
    pipeline.append("t", numbers(5, 9))
    pipeline.build()
    pipeline.delete("t", "id = 7")
    pipeline.build()
    assert pipeline.files("m")[0] == first
    assert [file.rows for file in pipeline.files("m")] == [5, 3]


def test_small_files_are_joined_and_readers_see_only_new_rows(pipeline):
    pipeline.replace("t", numbers(0, 1))
    pipeline.model("m", "FROM t")
    pipeline.model("n", "SELECT count(*) AS n FROM m")
    pipeline.build()
    for day in range(1, 9):
        pipeline.append("t", numbers(day, day + 1))
        assert pipeline.build() == {"m": "rows", "n": "sums"}
        assert len(pipeline.files("m")) <= 4


@pytest.mark.parametrize(
    ("aggregate", "removed", "way"),
    [
        ("sum(v)", "v = 2", "sums"),
        ("sum(v)", "v > 0", "keys"),
        ("count(v), count(*)", "v > 0", "sums"),
        ("count(*)", "true", "keys"),
        ("min(v), max(v)", "v = 2", "sums"),
        ("min(v), max(v)", "v = 3", "keys"),
    ],
)
def test_removed_rows_are_subtracted_where_that_is_sure(pipeline, aggregate, removed, way):
    pipeline.replace("t", "SELECT 1 AS k, unnest([1, 2, 3, NULL]) AS v")
    pipeline.model("m", f"SELECT k, {aggregate} FROM t GROUP BY k")
    pipeline.build()
    pipeline.delete("t", removed)
    assert pipeline.build() == {"m": way}


def test_a_final_order_is_kept(pipeline):
    pipeline.replace("t", numbers(0, 4))
    pipeline.model("m", "SELECT k, sum(id) AS total FROM t GROUP BY k ORDER BY total DESC")
    pipeline.build()
    pipeline.append("t", numbers(4, 5))
    assert pipeline.build() == {"m": "sums"}
    assert pipeline.rows == [("1", "5"), ("0", "3"), ("2", "2")]


def test_running_whole_is_quicker(pipeline):
    pipeline.replace("t", numbers(0, 5000))
    pipeline.model("m", "FROM t")
    pipeline.build()
    for rows, thresholds, way in [
        (1, Thresholds(always_compared=0), "rows"),
        (9000, Thresholds(always_compared=0), "large_change"),
        (90_000, Thresholds(), "rows"),
    ]:
        pipeline.append("t", numbers(0, rows))
        assert pipeline.build(thresholds) == {"m": way}


def test_rows_that_meet_only_between_two_steps_fail_no_build(pipeline):
    pipeline.replace("b", "SELECT 'x' AS v")
    pipeline.replace("a", "SELECT false AS is_cast")
    pipeline.model("m", "SELECT CASE WHEN a.is_cast THEN b.v::INT END AS v FROM a, b")
    pipeline.build()
    pipeline.replace("a", "SELECT true AS is_cast")
    pipeline.replace("b", "SELECT '1' AS v")
    assert pipeline.build() == {"m": "failed"}


def test_a_view_with_its_own_sources_and_a_contract(pipeline):
    pipeline.replace("t", numbers(0, 5))
    pipeline.view("v", "SELECT id::INT AS id FROM t WHERE k > 0")
    source = TableName("elsewhere", "kept")
    inner = Query("SELECT id FROM main.t WHERE k > 0", "elsewhere", (TableName("main", "t"),))
    pipeline.views[TableName("main", "v")] = Query(
        "FROM kept",
        "elsewhere",
        inner.reads,
        selects=("id::INT AS id",),
        inlined=((source, inner),),
    )
    pipeline.model("m", "SELECT id, count(*) AS n FROM v GROUP BY id")
    pipeline.build()
    pipeline.delete("t", "id = 1")
    assert pipeline.build() == {"m": "keys"}


@pytest.mark.parametrize(
    ("body", "way"),
    [("x + 1", "rows"), ("(SELECT max(id) FROM t) + x", "function"), ("max(x)", "function")],
)
def test_a_function_of_the_project_must_see_only_its_arguments(pipeline, body, way):
    pipeline.replace("t", numbers(0, 5))
    pipeline.plain.execute(f"CREATE MACRO f(x) AS {body}")
    routine = Routine((Column("x", "BIGINT"),), (Column("f", "BIGINT"),))
    function = replace(pipeline.query(f"SELECT {body}"), routine=routine)
    pipeline.views[TableName("main", "f").as_function()] = function
    pipeline.model("m", "SELECT f(id) AS id FROM t")
    pipeline.build()
    pipeline.append("t", numbers(5, 7))
    assert pipeline.build() == {"m": way}


@pytest.mark.parametrize(
    ("sql", "origins"),
    [
        ("SELECT last_day(d) AS day, count(*) FROM a GROUP BY 1", ["last_day(d)"]),
        ("SELECT day + 30 FROM (SELECT d AS day FROM a)", ["(d + 30)"]),
        ("SELECT a.d FROM a LEFT JOIN b ON a.d = b.d", ["d", "d"]),
        ("SELECT a.d FROM a JOIN b USING (k)", ["d", None]),
        ("SELECT d FROM a FULL JOIN b USING (d)", ["d", "d"]),
        ("SELECT d, count(*) OVER (ORDER BY d) FROM a", [None]),
        ("SELECT max(d), k FROM a GROUP BY k", [None]),
        ("SELECT d FROM a ASOF JOIN b USING (k, d)", [None, None]),
    ],
)
def test_which_input_rows_a_period_comes_from(pipeline, sql, origins):
    columns = (Column("d", "DATE"), Column("k", "INTEGER"))
    with pipeline.session() as session:
        expansion = expand(session, Query(sql, "main"), lambda _: None)
        splitter = Splitter(session, expansion, dict.fromkeys(expansion.reads, columns))
        assert [splitter.origin(read, 0) for read in expansion.reads] == origins


def test_an_aggregate_that_is_not_duckdbs_own_runs_whole(pipeline):
    pipeline.replace("t", numbers(0, 3))
    with pipeline.session() as session:
        session.alter("CREATE MACRO total(x) AS sum(x)")
        session.has_other_functions = True
        expand(session, pipeline.query("SELECT abs(id), nullif(k, 1) FROM t"), pipeline.views.get)
        with pytest.raises(RunWhole, match="FUNCTION"):
            expand(session, pipeline.query("SELECT total(id) FROM t"), pipeline.views.get)
