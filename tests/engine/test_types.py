"""Values keep through every change of type, and nested fields evolve as columns do."""

import re
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.table import StaticTable

import headrace

CHANGED = pytest.mark.parametrize(
    ("declared", "sql", "python", "shown"),
    [
        ("INTEGER", "2.5", "2.5", "2.5"),
        ("DATE", "TIMESTAMP '2026-01-02 13:30:00'", "datetime(2026, 1, 2, 13, 30)", "13:30"),
        ("DOUBLE", "9007199254740993", "2**53 + 1", "9007199254740993"),
        ("INTEGER[]", "[1, 2.5]", "[1, 2.5]", "2.5"),
    ],
)
IMPORTS = """
import duckdb, headrace, pandas as pd, polars as pl, pyarrow as pa
from datetime import date, datetime, timedelta
from decimal import Decimal
from headrace.functions import udf
from headrace.loaders import loader
"""


def model(*results):
    yields = "".join(f"    yield {result}\n" for result in results)
    header = '@headrace.model(materialization_strategy="REPLACE")'
    return {"models/m.py": f"{IMPORTS}\n{header}\ndef m():\n{yields}"}


def loaded(*parts, columns="[]"):
    return {
        "loaders/raw.py": f"{IMPORTS}\n@loader\ndef raw(ctx):\n    yield from [{', '.join(parts)}]",
        "sources/raw.yml": f"""
            sources:
              - name: raw
                managed: true
                write_strategy: append
                columns: {columns}
            """,
    }


@CHANGED
@pytest.mark.parametrize(
    "place", ["table", "view", "source", "loader", "argument", "result", "rows", "udf", "fixture"]
)
def test_a_declared_type_changes_no_value(project, place, declared, sql, python, shown):
    typed = f'columns (v (type "{declared}"))'
    columns = f'[{{name: v, type: "{declared}"}}]'
    source = {
        "sources/s.yml": f'sources: [{{name: s, expression: "SELECT {sql} v", columns: {columns}}}]',
        "models/m.sql": 'FROM __source("s")',
    }
    calls = {"models/m.sql": 'SELECT __udf("f")() AS v'}
    files = {
        "table": {"models/m.sql": f"MODEL ({typed}); SELECT {sql} AS v"},
        "view": {"models/m.sql": f"MODEL (materialized view, {typed}); SELECT {sql} AS v"},
        "source": source,
        "loader": loaded(f"{{'v': {python}}}", columns=columns),
        "argument": {
            "functions/sql/f.sql": f"FUNCTION (arguments (v {declared}), returns TEXT); v",
            "models/m.sql": f'SELECT __udf("f")({sql}) AS v',
        },
        "result": {"functions/sql/f.sql": f'FUNCTION (returns "{declared}"); {sql}', **calls},
        "rows": {
            "functions/sql/f.sql": f"FUNCTION (returns table (v {declared})); SELECT {sql} v",
            "models/m.sql": 'FROM __table_fn("f")()',
        },
        "udf": {
            "functions/python/f.py": f"{IMPORTS}\n@udf(arguments={{}}, returns='{declared}')\n"
            f"def f(): return {python}",
            **calls,
        },
        "fixture": {
            "models/s.sql": f"SELECT NULL::{declared} AS v",
            "models/m.sql": 'FROM __ref("s")',
            "tests/unit/t.sql": f"TEST (); WITH __ref__s AS (SELECT {sql} AS v), "
            '__assert__none AS (FROM __ref("m") WHERE v IS NULL) SELECT 1',
        },
    }
    with pytest.raises(headrace.HeadraceError) as caught:
        project.write(files[place]).build()
    if (place, declared) != ("argument", "INTEGER"):  # That call is refused at compile time.
        assert shown in str(caught.value) and "Cast or round it" in str(caught.value)


def test_an_integer_out_of_range_is_named_with_its_column(project):
    project.load("t", "wide\n1\n5000000000\n")
    error = project.write({"models/m.sql": "MODEL (columns (wide (type INTEGER))); FROM t"}).error()
    assert "5000000000" in error and "wide" in error


def test_a_declared_scale_or_float_rounds_a_fraction(project):
    header = "MODEL (columns (a (type DECIMAL(4,2)), b (type FLOAT), c (type INTEGER)));"
    project.write({"models/m.sql": f"{header} SELECT 2 / 3 AS a, 1 / 3 AS b, 4 / 2 AS c"}).build()
    assert project.rows("FROM m") == [(Decimal("0.67"), pytest.approx(1 / 3), 2)]


@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [("INTEGER[]", "[2]", "[1.5]"), ("TIME_NS", "10:00:00", "10:00:00+02")],
)
def test_a_seed_changes_no_value(project, declared, good, bad):
    entry = f'seeds: [{{name: s, columns: [{{name: v, type: "{declared}"}}]}}]'
    project.write({"seeds/s.yml": entry, "seeds/s.csv": f"v,w\n{good},1\n"}).build()
    assert project.text("SELECT v FROM s") == [(good,)]
    with pytest.raises(headrace.HeadraceError, match=re.escape(f'holds "{bad}"')):
        project.write({"seeds/s.csv": f"v,w\n{bad},1\n"}).build()


@pytest.mark.parametrize(
    ("given", "start"),
    [
        ("'2020-01-01 10:00:00+02'", "2020-01-01 08:00:00"),
        ("TIMESTAMP_NS '2020-01-01 10:00:00.000000001'", "2020-01-01 10:00:00.000000001"),
    ],
)
def test_a_snapshot_keeps_the_time_of_a_change(project, given, start):
    header = (
        "MODEL (materialized snapshot, unique_key [id], snapshot_strategy timestamp, "
        "updated_at changed, invalidate_hard_deletes true);"
    )
    project.write({"models/m.sql": f"{header} SELECT 1 AS id, {given} AS changed"}).build()
    assert project.text("SELECT valid_from FROM m") == [(start,)]


def test_checked_functions_nest(project):
    project.write(
        {
            "functions/sql/up.sql": "FUNCTION (arguments (x DECIMAL(9,2)), returns DECIMAL(9,2));"
            "x * 1.5",
            "functions/sql/days.sql": "FUNCTION (arguments (d DATE), returns table (day DATE));"
            "SELECT range AS day FROM range(d, d + 2, INTERVAL 1 DAY)",
            "models/m.sql": 'SELECT __udf("up")(__udf("up")(__udf("up")(day(day)))) AS v '
            """FROM __table_fn("days")('2026-01-01')""",
        }
    ).build()
    assert project.rows("FROM m ORDER BY v") == [(Decimal("3.38"),), (Decimal("6.75"),)]


@pytest.mark.parametrize("days", [200_000, -200_000, 100_000_000])
def test_a_duration_of_centuries(project, days):
    value = f"timedelta(days={days})"
    project.write(model(f"[{{'v': {value}, 's': [{{'d': {value}}}]}}]")).build()
    expected = pa.MonthDayNano([0, days, 0])
    assert project.rows("FROM m") == [(expected, [{"d": expected}])]
    assert project.rows(f"SELECT to_hours({days} * 24::BIGINT)") == [(expected,)]


@pytest.mark.parametrize(
    ("result", "said"),
    [
        ("pd.DataFrame({'year': [7, 7]}).groupby('year').agg({'year': 'count'})", "both named"),
        ("pd.DataFrame({'v': [date(2026, 1, 1), datetime(2026, 1, 1, 9)]})", "mixes dates"),
        ("pd.DataFrame({'v': [[date(2026, 1, 1)], [datetime(2026, 1, 1, 9)]]})", "mixes dates"),
        ("pd.DataFrame({'v': [datetime(2026, 1, 1), pd.Timestamp(0, tz='UTC')]})", "zone"),
        (
            "pd.DataFrame({'v': pd.Categorical([date(2026, 1, 1), datetime(2026, 1, 1, 9)])})",
            "mixes dates",
        ),
        ("pd.DataFrame([[1, 2]], columns=[1, '1'])", 'two columns named "1"'),
        ("[{'v': timedelta(days=1)}, {'v': 5}]", "mixes durations"),
        ("pl.DataFrame({'v': pl.Series([object()], dtype=pl.Object)})", "Python objects"),
        ("duckdb.sql('SELECT [to_hours(3000000)] AS v')", "centuries"),
    ],
)
def test_a_frame_that_would_change_is_refused(project, result, said):
    assert said in project.write(model(result)).error()


@pytest.mark.parametrize(
    ("result", "rows"),
    [
        ("pd.DataFrame({'k': [7], 'v': [1]}).set_index('k', drop=False)", [(7, 1)]),
        (
            "pd.DataFrame({'a': [1], 'b': [2]}).set_index(['a', 'b'], drop=False)[['b']]",
            [(1, 2)],
        ),
        (
            "pd.DataFrame({'v': [date(2026, 1, 1), pd.NaT, float('nan')]})",
            [(date(2026, 1, 1),), (None,), (None,)],
        ),
        ("[{'v': timedelta(0)}, {'v': pd.NaT}]", [(pa.MonthDayNano([0, 0, 0]),), (None,)]),
        ("duckdb.sql(\"SELECT '10:00:00+02'::TIMETZ AS v\")", [("10:00:00+02",)]),
    ],
)
def test_a_frame_keeps_its_values(project, result, rows):
    project.write(model(result)).build()
    assert project.rows("FROM m") == rows


BATCHES = [
    [{"s": {"a": 1, "tags": []}, "items": [{"x": 1}], "last": 1}],
    [{"s": {"b": "two", "a": 2, "tags": []}, "items": [{"y": 2}, None], "last": 2}],
    [{"s": {"tags": ["t"]}, "items": [{"y": 4, "x": 3}], "last": 3}],
]
UNITED = [
    {"s": {"a": 1, "tags": [], "b": None}, "items": [{"x": 1, "y": None}], "last": 1},
    {"s": {"a": 2, "tags": [], "b": "two"}, "items": [{"x": None, "y": 2}, None], "last": 2},
    {"s": {"a": None, "tags": ["t"], "b": None}, "items": [{"x": 3, "y": 4}], "last": 3},
]


def iceberg_table(project, table):
    return StaticTable.from_metadata(project.client.get_iceberg_metadata(table)[0])


def files_of(project, table):
    return [task.file.file_path for task in iceberg_table(project, table).scan().plan_files()]


def as_iceberg(project, table):
    rows = iceberg_table(project, table).scan().to_arrow().to_pylist()
    return sorted(rows, key=lambda row: row["last"])


@pytest.mark.parametrize("way", ["batches", "parts", "loads", "files", "imports"])
def test_nested_fields_are_united_by_name(project, tmp_path, way):
    paths = [tmp_path / f"{number}.parquet" for number in range(3)]
    for path, batch in zip(paths, BATCHES, strict=True):
        pq.write_table(pa.Table.from_pylist(batch), path)
    table = "m" if way == "batches" else "raw"
    if way == "batches":
        project.write(model(*BATCHES)).build()
    elif way == "parts":
        project.write(loaded(*map(str, BATCHES))).build()
    elif way == "files":
        project.client.import_files(table, tmp_path / "*.parquet")
    for path, batch in zip(paths, BATCHES, strict=True):
        if way == "loads":
            project.write(loaded(str(batch))).build()
        elif way == "imports":
            project.client.import_files(table, path, mode="append")
    assert project.client.query(f"FROM {table} ORDER BY last").to_pylist() == UNITED
    assert as_iceberg(project, table) == UNITED


def test_a_struct_may_lack_every_field(project):
    project.write(loaded("[{'s': {}}]", "[{'s': {'a': 1}}]")).build()
    project.write(loaded("[{'s': {}}, {'s': None}]")).build()
    assert project.rows("FROM raw") == [({"a": None},), ({"a": 1},), ({"a": None},), (None,)]


def test_a_loader_refuses_an_integer_that_pandas_rounded(project):
    frame, columns = "pd.DataFrame({'id': [2**53 + 1, None]})", "[{name: id, type: BIGINT}]"
    assert "9007199254740992.0" in project.write(loaded(frame, columns=columns)).error()


def test_a_struct_gains_fields_without_a_rewrite(project):
    header = "MODEL (materialized incremental, incremental_strategy append);"
    before = "SELECT MAP {'k': {'a': 1}} AS m, [{'x': 1}] AS l, 1 AS last"
    after = "SELECT MAP {'k': {'b': 'b', 'a': 5000000000}} m, [{'y': 2, 'x': 3}] l, 2 AS last"
    project.write({"models/t.sql": f"{header} {before}"}).build()
    [first] = files_of(project, "t")
    project.write({"models/t.sql": f"{header} {after}"}).build()
    assert first in files_of(project, "t")
    rows = [
        {"m": [("k", {"a": 1, "b": None})], "l": [{"x": 1, "y": None}], "last": 1},
        {"m": [("k", {"a": 5000000000, "b": "b"})], "l": [{"x": 3, "y": 2}], "last": 2},
    ]
    assert project.client.query("FROM t ORDER BY last").to_pylist() == rows
    assert as_iceberg(project, "t") == rows
    assert project.rows("SELECT last FROM t WHERE l[1].y IS NULL") == [(1,)]
