"""Appending, overwriting and partitioning; who owns a table; dry runs."""

import pyarrow as pa
import pytest
from pyiceberg import transforms, types

import headrace
from tests.support.projects import Project
from tests.support.tables import data_files

APPEND = "-- headrace: materialization_strategy=APPEND\n"


def overwriting(project, partition, predicate, sql):
    header = f"materialization_strategy=OVERWRITE_PARTITIONS partitioned_by={partition}"
    return project.write(
        {"t.sql": f"-- headrace: {header}\n-- headrace: overwrite_filter={predicate}\n{sql}"}
    )


def test_append_reuses_its_rows_and_adds_them_on_every_run(project):
    project.write(
        {
            "m.py": "@model(materialization_strategy='APPEND')\ndef t():\n  print('ran')\n  return [{'n': 1}]",
            "total.sql": "SELECT count(*) FROM t",
        }
    )
    for count in (1, 2, 3):
        project.build()
        assert project.rows("FROM total") == [(count,)]
    assert project.printed() == ["ran"]
    assert len({file.path for file in data_files(project, "t")}) == 3


def test_an_append_that_failed_is_not_added_twice(project):
    project.write({"t.sql": APPEND + "SELECT 1", "bad.sql": "SELECT error('no') FROM t"}).failure()
    project.write({"bad.sql": None}).build()
    assert project.rows("FROM t") == [(1,)]


def test_an_append_evolves_the_schema(project):
    first = (
        "SELECT 1 AS id, 'a' AS City, 1.5::DECIMAL(4, 1) AS total, 0.5::FLOAT AS f, NULL AS later"
    )
    project.write({"t.sql": APPEND + first, "reader.sql": "SELECT id, f FROM t"}).build()
    [old] = data_files(project, "t")
    second = "SELECT 4000000000 AS id, 'b' AS city, [2] AS tax, 123456.5 AS total, 0.1::DOUBLE AS f, DATE '2026-01-01' AS later"
    project.write({"t.sql": APPEND + second}).build()
    project.write({"t.sql": APPEND + "SELECT 3::TINYINT AS id"}).build()
    assert project.types("t") == {
        "id": "BIGINT",
        "City": "VARCHAR",
        "total": "DECIMAL(7,1)",
        "f": "DOUBLE",
        "later": "DATE",
        "tax": "INTEGER[]",
    }
    assert project.text("FROM t") == [
        ("1", "a", "1.5", "0.5", None, None),
        ("4000000000", "b", "123456.5", "0.1", "2026-01-01", "[2]"),
        ("3", None, None, None, None, None),
    ]
    assert old in data_files(project, "t")
    assert project.rows("SELECT id FROM t WHERE tax IS NULL AND id < 4000000000") == [(1,), (3,)]
    [problem] = project.write({"t.sql": APPEND + "SELECT 'x' AS id"}).problems()
    assert '"id" of public.t is Int64' in problem


def test_overwrite_replaces_only_the_rows_its_filter_holds_for(project):
    project.write(
        {"t.sql": "-- headrace: partitioned_by=v\nSELECT unnest([10, 20, NULL]) AS v, 'old' AS s"}
    ).build()
    before = data_files(project, "t")
    project.client.set_parameter("v", 20)
    overwriting(project, "v", "v = $v", "SELECT $v AS v, 'new' AS s").build()
    assert project.rows("FROM t ORDER BY v") == [(10, "old"), (20, "new"), (None, "old")]
    assert len({f.path for f in before} & {f.path for f in data_files(project, "t")}) == 2
    assert project.built() == []
    project.build(parameters={"v": 10})
    project.build()
    assert project.rows("FROM t ORDER BY v") == [(10, "new"), (20, "new"), (None, "old")]
    overwriting(project, "v", "v = $v", "SELECT 1 AS v, 'x' AS s WHERE false").build()
    assert project.rows("SELECT v FROM t ORDER BY v") == [(10,), (None,)]


def test_a_filter_finer_than_the_partitions_keeps_the_rest_of_each(project):
    days = "SELECT DATE '2026-01-30' + range::INT AS d, 'old' AS s FROM range(4)"
    overwriting(project, "month(d)", "d IS NOT NULL", days).build()
    overwriting(
        project, "month(d)", "d = '2026-01-31'", "SELECT DATE '2026-01-31' AS d, 'new' AS s"
    ).build()
    assert project.rows("SELECT s FROM t ORDER BY d") == [("old",), ("new",), ("old",), ("old",)]


@pytest.mark.parametrize(
    ("partition", "predicate", "expected"),
    [
        ("v", "v = 1", "2 rows outside its overwrite_filter"),
        ("v", "s = 'a'", "t.sql:2: overwrite_filter may use only the columns in partitioned_by: v"),
        ("v", "w = 1", 't.sql:2: t has no column "w"'),
        ("w", "v = 1", 'partitioned_by: t has no column "w"'),
        ("day(v)", "v = 1", "Cannot partition by day(v)"),
        ("week(v)", "v = 1", "not a partition transform"),
        ("bucket(v)", "v = 1", "bucket(8, column)"),
    ],
)
def test_a_wrong_overwrite_writes_nothing(project, partition, predicate, expected):
    assert (
        expected
        in overwriting(
            project, partition, predicate, "SELECT unnest([1, 2, NULL]) AS v, 'a' AS s"
        ).error()
    )


@pytest.mark.parametrize("column", ["net weight", "group", "a.b", "größe"])
def test_partition_values_stay_distinct(project, column):
    values = ["NULL", None, "", "a/b", "007", "../x", "x" * 500]
    model = f"@model(partitioned_by={column!r})\ndef t(): return pa.table({{{column!r}: {values}}})"
    project.write({"m.py": model}).build()
    assert {value for (value,) in project.rows("FROM t")} == set(values)
    assert {file.partition for file in data_files(project, "t")} == {(value,) for value in values}


COLUMNS = {
    "i": ("[34, -1, 0]", types.IntegerType()),
    "s": ("['iceberg', 'größe', '']", types.StringType()),
    "m": ("[14.20, -1.28, 0.05]::DECIMAL(9, 2)[]", types.DecimalType(9, 2)),
    "d": ("['2017-11-16', '1969-12-31']::DATE[]", types.DateType()),
    "ts": ("['2017-11-16 22:31:08', '1969-12-31 23:59:59.5']::TIMESTAMP[]", types.TimestampType()),
    "tz": ("['2017-12-31 22:31:08+00']::TIMESTAMPTZ[]", types.TimestamptzType()),
}


@pytest.mark.parametrize(
    ("written", "transform", "columns"),
    [
        ("BUCKET(1000, x)", transforms.BucketTransform(1000), "i s m d ts tz"),
        ("truncate(x, 3)", transforms.TruncateTransform(3), "i s m"),
        ("Year(x)", transforms.YearTransform(), "d ts tz"),
        ("month(x)", transforms.MonthTransform(), "d ts tz"),
        ("days(x)", transforms.DayTransform(), "d ts tz"),
        ("hour(x)", transforms.HourTransform(), "ts tz"),
        ("identity(x)", transforms.IdentityTransform(), "i s"),
    ],
)
def test_transforms_agree_with_pyiceberg(project, written, transform, columns):
    project.write({"headrace.toml": 'timezone = "Asia/Tokyo"'})
    for name in columns.split():
        sql = f"SELECT unnest({COLUMNS[name][0]}) AS x UNION ALL SELECT NULL"
        project.write({f"{name}.sql": f"-- headrace: partitioned_by={written}\n{sql}"})
    project.build()
    for name in columns.split():
        values = project.client.query(f"FROM {name} WHERE x IS NOT NULL")["x"]
        if pa.types.is_temporal(values.type):
            values = values.cast(pa.int32() if name == "d" else pa.int64())
        apply = transform.transform(COLUMNS[name][1])
        expected = {(str(apply(value)),) for value in values.to_pylist()} | {(None,)}
        assert {file.partition for file in data_files(project, name)} == expected


def test_new_partitioning_keeps_an_appended_tables_rows(project):
    project.write({"t.sql": APPEND + "SELECT unnest([1, 2]) AS n"}).build()
    project.write({"t.sql": APPEND + "-- headrace: partitioned_by=n\nSELECT 3 AS n"}).build()
    assert sorted(file.partition for file in data_files(project, "t")) == [("1",), ("2",), ("3",)]


def test_cache_strategy_none_runs_every_time(project):
    project.write({"t.sql": "-- headrace: cache_strategy=NONE\nSELECT 1"}).build()
    assert project.built() == ["t"]


def test_a_table_of_another_project_or_target_is_not_overwritten(project, tmp_path):
    project.write({"t.sql": "SELECT 1"}).build()
    other = Project(tmp_path / "other").write(
        {"headrace.toml": 'lake = "../shop/.headrace"', "T.sql": "SELECT 2"}
    )
    assert "belongs to project shop" in other.error()
    assert 'no model "x"' in other.error(adopt="x")
    other.build(adopt="public.t")
    assert "belongs to project other" in project.error()
    with pytest.raises(headrace.HeadraceError, match="is built by project other"):
        project.load("t", "n\n1\n", mode="append")


def test_tables_that_no_model_stores_are_listed_and_pruned(project):
    project.load("imported", "n\n1\n")
    project.write({"a.sql": "SELECT 1", "b.sql": "FROM a", "c.sql": "SELECT 1"}).build()
    assert "No model builds public.a any more" in project.write({"a.sql": None}).error()
    project.write({"b.sql": None})
    assert project.client.plan().orphans == ("public.a", "public.b")
    project.build()
    assert len(project.tables()) == 4
    project.build(prune=True, select="c")
    assert project.tables() == ["public.c", "public.imported"]


def test_namespace_moves_bare_names_and_prunes_only_its_own(project):
    project.write({"a.sql": "SELECT 1", "b.sql": "-- headrace: name=fixed.b\nFROM a"}).build()
    project.build(namespace="trial", prune=True)
    project.build(prune=True)
    assert project.tables() == ["fixed.b", "public.a", "trial.a"]


def test_a_dry_run_shows_rows_and_publishes_nothing(project):
    project.write({"a.sql": "SELECT range + 700 AS n FROM range(100)", "b.sql": APPEND + "FROM a"})
    done = project.run("build", "--dry-run", "--branch", "new")
    assert "704" in done.stdout and "705" not in done.stdout and "Dry run" in done.stdout
    assert project.tables() == [] and "no branch" in project.run("log", "new", code=1).stderr
    project.build()
    assert project.rows("SELECT count(*) FROM b") == [(100,)]


def test_an_empty_list_overwrites_with_nothing(project):
    options = "materialization_strategy='OVERWRITE_PARTITIONS', partitioned_by='day(d)', overwrite_filter='d IS NOT NULL'"
    model = f"@model({options})\ndef t():\n  from datetime import date\n  return [{{'d': date(2026, 1, 1)}}]"
    project.write({"m.py": model}).build()
    project.edit("m.py", "return [", "return [] and [")
    project.build()
    assert (project.rows("FROM t"), project.types("t")) == ([], {"d": "DATE"})


def test_a_chain_of_300_views_is_built_and_read(project):
    header = "MODEL (materialized view);\n"
    chain = {f"models/v{n + 1}.sql": f"{header}SELECT n + 1 AS n FROM v{n}" for n in range(300)}
    project.write(chain | {"models/v0.sql": "SELECT 0 AS n"}).build()
    assert project.rows("FROM v300") == [(300,)]


def test_one_of_many_partitions_is_read_and_overwritten(project):
    model = """
        -- headrace: materialization_strategy=OVERWRITE_PARTITIONS
        -- headrace: partitioned_by=part
        -- headrace: overwrite_filter=part IS DISTINCT FROM -1
        FROM (SELECT 1 AS n, nullif(range, 0) AS part FROM range(210)) WHERE part IS DISTINCT FROM -1
    """
    project.write({"models/t.sql": model}).build()
    project.edit("models/t.sql", "part IS DISTINCT FROM -1", "part = 77")
    project.edit("models/t.sql", "1 AS n", "2 AS n")
    project.build()
    assert project.rows("SELECT n FROM t WHERE part = 77 OR part IS NULL ORDER BY 1") == [
        (1,),
        (2,),
    ]
    assert project.rows("SELECT count(*), sum(n) FROM t") == [(210, 211)]
