"""Storage changes no value."""

import errno

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headrace.lake.storage import folder as folders
from tests.support.projects import plain_duckdb

VALUES = [
    "(SELECT sum(x) FROM (VALUES (9007199254740992), (1)) v(x))",
    "(-128)::TINYINT",
    "255::UTINYINT",
    "4294967295::UINTEGER",
    "18446744073709551615::UBIGINT",
    "md5_number('a')",
    "'123456789012345678901234567890123456789012'::BIGNUM",
    "'0101'::BIT",
    "'nan'::DOUBLE",
    "-0.0::DOUBLE",
    "0.1::FLOAT",
    "1.10::DECIMAL(38, 20)",
    "'00000000-0000-0000-0000-000000000001'::UUID",
    "INTERVAL '-13 months 3 days -2000000 hours 1 microsecond'",
    "TIME '24:00:00'",
    "'10:00:00.000001+09:30'::TIMETZ",
    "'10:00:00.123456789'::TIME_NS",
    "'2020-01-01'::TIMESTAMP_S",
    "'2020-01-01 00:00:00.123'::TIMESTAMP_MS",
    "'1960-01-01 00:00:00.123456789'::TIMESTAMP_NS",
    "'2020-01-01 00:00:00.123456789+09'::TIMESTAMPTZ_NS",
    "'infinity'::TIMESTAMP",
    "'-infinity'::DATE",
    "'b'::ENUM('b', 'a')",
    "[1, 2]::INT[2]",
    "MAP {1::HUGEINT: INTERVAL (-1) DAY}",
    "{'a b': [9007199254740993::HUGEINT, NULL], 'c': NULL}",
    "(1, 'a')",
    "NULL",
    "[]",
    "'{\"a\":  1}'::JSON",
    "'\\x00\\xFF'::BLOB",
    "'a' || chr(0) || 'é'",
    "true",
]


def test_a_model_is_the_same_stored_viewed_and_handed_over(project):
    """Each value is a model of its own, as one odd column changes how a whole result is kept."""
    for i, value in enumerate(VALUES):
        for writing in ("table", "view", "none"):
            project.write(
                {f"{writing}{i}.sql": f"MODEL (materialized {writing}); SELECT {value} AS x"}
            )
        reads = (f"SELECT typeof(x), x::VARCHAR FROM {w}{i}" for w in ("table", "view", "none"))
        project.write({f"all{i}.sql": " UNION ALL ".join(reads)})
    project.build()
    plain = plain_duckdb()
    for i, value in enumerate(VALUES):
        expected = plain.sql(f"SELECT typeof(x), x::VARCHAR FROM (SELECT {value} AS x)").fetchall()
        assert project.rows(f"FROM all{i}") == expected * 3, value


def test_python_gets_the_same_table_however_its_input_was_kept(project):
    select = ", ".join(
        f"{value} AS c{i}" for i, value in enumerate(VALUES) if "100000000" not in value
    )
    for writing in ("table", "view", "none"):
        project.write({f"as_{writing}.sql": f"MODEL (materialized {writing}); SELECT {select}"})
    project.write(
        {
            "m.py": """
                @model()
                def same(a=Model("as_table"), b=Model("as_view"), c=Model("as_none")):
                    assert a.schema == b.schema == c.schema and repr(a) == repr(b) == repr(c)
                    return a.select(["c0", "c5", "c14"])
            """
        }
    ).build()
    assert project.text("FROM same") == project.text("SELECT c0, c5, c14 FROM as_table")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("1::VARIANT", "cannot keep exactly"),
        ("170141183460469231731687303715884105727", "DECIMAL(38,0)"),
    ],
)
def test_what_cannot_be_kept_is_an_error(project, value, expected):
    assert expected in project.write({"a.sql": f"SELECT {value} AS x"}).error()


@pytest.mark.parametrize("strategy", ["REPLACE", "NONE"])
def test_instants_from_python_lose_no_digit(project, strategy):
    project.write(
        {
            "m.py": f"""
                @model(materialization_strategy="{strategy}")
                def a():
                    ticks = pa.array([1700000000123456789])
                    return pa.table({{
                        "naive": ticks.cast(pa.timestamp("ns")),
                        "zoned": ticks.cast(pa.timestamp("ns", "Asia/Tokyo")),
                    }})
                @model()
                def b(a=Model("a")):
                    assert a.schema.types == [pa.timestamp("ns"), pa.timestamp("ns", "UTC")]
                    return a
            """
        }
    ).build()
    assert project.rows("SELECT epoch_ns(naive), epoch_ns(zoned) FROM b") == [
        (1700000000123456789,) * 2
    ]


@pytest.mark.parametrize("writing", ["table", "none"])
def test_an_empty_result_keeps_its_schema(project, writing):
    project.write(
        {
            "a.sql": f"MODEL (materialized {writing}); SELECT 1 AS n, ['x'] AS s WHERE false",
            "b.py": "@model()\ndef b(a=Model('a')): return a",
            "c.sql": "FROM b",
        }
    ).build()
    assert project.types("c") == {"n": "INTEGER", "s": "VARCHAR[]"}
    assert project.client.query("FROM c").shape == (0, 2)


@pytest.mark.parametrize("table", ["imported", "direct"])
def test_filters_on_nan_give_what_a_duckdb_table_gives(project, table):
    pq.write_table(pa.table({"x": [4.0, float("nan"), None]}), project.root / "x.parquet")
    project.client.import_files("imported", project.root / "x.parquet")
    project.write({"direct.sql": "MODEL (materialized view); FROM 'x.parquet'"}).build()
    found = [project.text(f"FROM {table} WHERE x {test}") for test in ("<> 4", "> 4", "<= 4")]
    assert found == [[("nan",)], [("nan",)], [("4.0",)]]


def test_data_files_carry_iceberg_field_ids(project):
    project.write(
        {"a.sql": "SELECT 1 AS a, {'x': [1]} AS \"b.c\", MAP {'k': 1} AS m, 2 AS a"}
    ).build()
    [file] = (project.root / ".headrace/data").iterdir()
    found = plain_duckdb().sql(
        f"SELECT name, field_id FROM parquet_schema('{file}') WHERE field_id > 0"
    )
    names = ["a", "b.c", "x", "element", "m", "key", "value", "a_1"]
    assert found.fetchall() == list(zip(names, range(1, 9), strict=True))
    assert [c.field_id for c in project.client.get_table("a").columns] == [1, 2, 5, 8]


@pytest.mark.parametrize(
    ("result", "text"),
    [
        ("[{'x': pandas.Timestamp(1)}]", "1970-01-01 00:00:00.000000001"),
        ("pandas.DataFrame({'n': [1]}, index=pandas.to_datetime([0]))", "1970-01-01 00:00:00"),
        ("polars.DataFrame({'x': [['a']]}, {'x': polars.List(polars.Categorical)})", "[a]"),
    ],
)
def test_what_a_conversion_would_lose_is_kept(project, result, text):
    project.write(
        {"m.py": f"@model()\ndef a():\n  import pandas, polars\n  return {result}"}
    ).build()
    assert project.text("FROM a")[0][0] == text


def test_a_collation_ends_with_its_model(project):
    sql = "SELECT unnest(['a', 'A']) COLLATE nocase AS k"
    project.write({"t.sql": sql, "v.sql": f"MODEL (materialized view); {sql}"}).build()
    assert project.rows("FROM t WHERE k = 'a'") == project.rows("FROM v WHERE k = 'a'") == [("a",)]


def test_a_final_order_by_is_kept_across_files(project):
    pairs = "FROM range(600) a(x) JOIN range(1000) b(y) ON y % 2 = x % 2"
    header = "MODEL (columns (n (type INTEGER)));"
    project.write({"a.sql": f"{header} SELECT x * 1000 + y AS n {pairs} ORDER BY n DESC"}).build()
    found = project.client.query("FROM a")["n"].to_pylist()
    assert len(found) == 300_000 and found == sorted(found, reverse=True)


@pytest.mark.lake("folder")
def test_the_catalog_names_no_file_that_could_not_be_synced(project, monkeypatch):
    project.write({"a.sql": "SELECT 1 AS n"}).build()
    before = project.tip()

    def failing(path):
        raise OSError(errno.EIO, "Input/output error", str(path))

    with monkeypatch.context() as patch:
        patch.setattr(folders, "sync", failing)
        assert "Input/output error" in project.write({"a.sql": "SELECT 2 AS n"}).error()
    assert project.tip() == before and project.reasons().keys() == {"a"}
    assert project.built() == ["a"]
