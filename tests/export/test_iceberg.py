"""Iceberg metadata: held to the specification, and read by PyIceberg and Polars."""

import json
import math
import operator
import random
import re
import shutil
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import fastavro
import polars as pl
import pyarrow.parquet as pq
import pytest
from msgspec.structs import replace
from pyiceberg import expressions
from pyiceberg.table import StaticTable

from headrace.core.errors import LakeError
from headrace.core.names import TableName
from headrace.engine.session import Session
from headrace.export.iceberg.metadata import metadata_location
from headrace.lake.format.objects import DataFile, Statistics
from headrace.lake.lake import Lake
from headrace.lake.manifests import with_files
from headrace.lake.versioning import refs
from headrace.pipeline.code import Query, Routine
from headrace.pipeline.schema import Partition
from headrace.write import writes

NAME = TableName("shop", "t")


@pytest.fixture(autouse=True)
def polars_plans_with_pyiceberg(monkeypatch):
    monkeypatch.setenv("POLARS_ICEBERG_PLANNER", "pyiceberg")


@pytest.fixture
def session(tmp_path):
    """In a time zone whose offset once had seconds."""
    Lake.create(tmp_path / "lake")
    with (
        Lake.open(tmp_path / "lake") as lake,
        Session(lake, lambda _: None, tmp_path, "Asia/Kolkata", tmp_path) as session,
    ):
        yield session


def appended(session, *selects, by=()):
    version = None
    for sql in selects:
        version = writes.append(session, version, session.describe(sql), NAME, by)
    return version


def located(session, *selects, by=()):
    return metadata_location(session.lake, NAME, appended(session, *selects, by=by))


def local(location):
    return Path(location.removeprefix("file://"))


def avro(location):
    """A file's header, schema and records, with logical types left as they are stored."""
    with local(location).open("rb") as source, pytest.MonkeyPatch.context() as patch:
        for name in list(fastavro.read.LOGICAL_READERS):
            patch.delitem(fastavro.read.LOGICAL_READERS, name)
        reader = fastavro.reader(source)
        return reader.metadata, json.loads(reader.metadata["avro.schema"]), list(reader)


class Raw:
    """Metadata as it is on disk, read without an Iceberg library."""

    def __init__(self, location):
        self.json = json.loads(local(location).read_text())
        [self.snapshot] = self.json["snapshots"]
        self.spec = self.json["partition-specs"][0]["fields"]
        self.list_header, self.list_schema, self.listed = avro(self.snapshot["manifest-list"])
        self.manifests = [avro(listed["manifest_path"]) for listed in self.listed]
        self.entries = [entry for _, _, entries in self.manifests for entry in entries]
        self.files = [entry["data_file"] for entry in self.entries]

    def metric(self, name, number=1):
        return [{p["key"]: p["value"] for p in file[name]}.get(number) for file in self.files]

    def partition_fields(self):
        data_file = self.manifests[0][1]["fields"][-1]["type"]
        return next(f for f in data_file["fields"] if f["field-id"] == 102)["type"]["fields"]


def avro_ids(schema):
    """Each field's name by its id, and `?` after those that may be null."""
    if isinstance(schema, list):
        return avro_ids(schema[1])
    if isinstance(schema, str):
        return {}
    found = avro_ids(schema.get("items", ""))
    if "element-id" in schema:
        found[schema["element-id"]] = "element"
    for field in schema.get("fields", ()):
        mark = "?" if isinstance(field["type"], list) else ""
        found |= {field["field-id"]: field["name"] + mark} | avro_ids(field["type"])
    return found


def numbered(text):
    return {int(number): name for number, name in re.findall(r"(\d+) (\S+)", text)}


def int32(value):
    return struct.pack("<i", value)


def int64(value):
    return struct.pack("<q", value)


def double(value):
    return struct.pack("<d", value)


def by_pyiceberg(location):
    rows = StaticTable.from_metadata(location).scan().to_arrow().to_pylist()
    return sorted(rows, key=repr)


def by_polars(location):
    return sorted(pl.scan_iceberg(location).collect().to_arrow().to_pylist(), key=repr)


def test_the_files_have_what_the_specification_requires(session):
    version = appended(
        session, "SELECT * FROM (VALUES (1), (1), (7), (NULL)) t(n)", by=[Partition("N")]
    )
    raw = Raw(metadata_location(session.lake, NAME, replace(version, description="Counts")))
    snapshot, [listed], [(header, schema, _)] = (
        raw.snapshot["snapshot-id"],
        raw.listed,
        raw.manifests,
    )
    assert 0 < snapshot < 2**63 and UUID(raw.json["table-uuid"])
    assert raw.json["last-updated-ms"] == raw.snapshot["timestamp-ms"] > 1.7e12
    expected = {
        "format-version": 2,
        "last-sequence-number": 1,
        "last-column-id": 1,
        "current-schema-id": 0,
        "default-spec-id": 0,
        "last-partition-id": 1000,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "default-sort-order-id": 0,
        "current-snapshot-id": snapshot,
        "refs": {"main": {"snapshot-id": snapshot, "type": "branch"}},
        "properties": {"gc.enabled": "false", "comment": "Counts"},
    }
    assert {key: raw.json[key] for key in expected} == expected
    assert raw.spec == [{"source-id": 1, "field-id": 1000, "name": "n", "transform": "identity"}]
    sizes = [local(file["file_path"]).stat().st_size for file in raw.files]
    assert sizes == [file["file_size_in_bytes"] for file in raw.files]
    assert all(file["file_path"].startswith("file:///") for file in raw.files)
    totals = {"total-records": "4", "total-data-files": "3", "total-files-size": str(sum(sizes))}
    assert raw.snapshot["summary"].items() >= {"operation": "append", **totals}.items()

    assert json.loads(header["schema"]) == raw.json["schemas"][0]
    assert json.loads(header["partition-spec"]) == raw.spec
    keys = ("schema-id", "partition-spec-id", "format-version", "content")
    assert [header[key] for key in keys] == ["0", "0", "2", "data"]
    assert avro_ids(schema) == numbered("""
        0 status 1 snapshot_id? 3 sequence_number? 4 file_sequence_number? 2 data_file 134 content
        100 file_path 101 file_format 102 partition 1000 n? 103 record_count 104 file_size_in_bytes
        108 column_sizes? 117 key 118 value 109 value_counts? 119 key 120 value
        110 null_value_counts? 121 key 122 value 137 nan_value_counts? 138 key 139 value
        125 lower_bounds? 126 key 127 value 128 upper_bounds? 129 key 130 value 131 key_metadata?
        132 split_offsets? 133 element 135 equality_ids? 136 element 140 sort_order_id?
    """)
    assert avro_ids(raw.list_schema) == numbered("""
        500 manifest_path 501 manifest_length 502 partition_spec_id 517 content 515 sequence_number
        516 min_sequence_number 503 added_snapshot_id 504 added_files_count 505 existing_files_count
        506 deleted_files_count 512 added_rows_count 513 existing_rows_count 514 deleted_rows_count
        507 partitions? 508 element 509 contains_null 518 contains_nan? 510 lower_bound?
        511 upper_bound? 519 key_metadata?
    """)
    assert {tuple(entry.values())[:4] for entry in raw.entries} == {(1, snapshot, 1, 1)}
    assert listed["manifest_length"] == local(listed["manifest_path"]).stat().st_size
    assert list(listed.values())[2:13] == [0, 0, 1, 1, snapshot, 3, 0, 0, 4, 0, 0]
    assert [list(s.values()) for s in listed["partitions"]] == [[True, False, int32(1), int32(7)]]
    counts = zip(
        raw.files, raw.metric("value_counts"), raw.metric("null_value_counts"), strict=True
    )
    found = {file["partition"]["n"]: (values, nulls) for file, values, nulls in counts}
    assert found == {1: (2, 0), 7: (1, 0), None: (1, 1)}


def test_nested_fields_have_the_ids_of_the_data_files(session):
    version = appended(session, "SELECT MAP {'k': [{'a': 1, 'b c': 2::TINYINT}]} AS m, 'x' AS s")
    columns = (version.columns[0], replace(version.columns[1], doc="A letter"))
    version = replace(version, schema=replace(version.schema, columns=columns))
    location = metadata_location(session.lake, NAME, version)
    raw = Raw(location)
    fields = [
        {"id": 5, "name": "a", "required": False, "type": "int"},
        {"id": 6, "name": "b c", "required": False, "type": "int"},
    ]
    items = {"type": "struct", "fields": fields}
    value = {"type": "list", "element-id": 4, "element-required": False, "element": items}
    mapping = {"type": "map", "key-id": 2, "key": "string", "value-id": 3, "value": value}
    assert raw.json["schemas"][0]["fields"] == [
        {"id": 1, "name": "m", "required": False, "type": mapping | {"value-required": False}},
        {"id": 7, "name": "s", "required": False, "type": "string", "doc": "A letter"},
    ]
    assert raw.json["last-column-id"] == 7
    tree = str(pq.ParquetFile(local(raw.files[0]["file_path"])).schema)
    assert re.findall(r"field_id=(-?\d+) (.+?)(?: \((Map|List)\))?(?: \(.*)?(?:;| \{)", tree)[
        1:
    ] == [
        *(("1", "m", "Map"), ("-1", "key_value", ""), ("2", "key", "")),
        *(("3", "value", "List"), ("-1", "list", ""), ("4", "element", "")),
        *(("5", "a", ""), ("6", "b c", ""), ("7", "s", "")),
    ]
    rows = [{"m": [("k", [{"a": 1, "b c": 2}])], "s": "x"}]
    assert by_pyiceberg(location) == by_polars(location) == rows


ID = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
FIXED = "FIXED_LEN_BYTE_ARRAY"
#: A value, its Iceberg type, its Parquet type, and its bytes as a bound.
TYPES = [
    ("true", "boolean", "BOOLEAN None", b"\1"),
    ("-3::TINYINT", "int", "INT32 Int", int32(-3)),
    ("65535::USMALLINT", "int", "INT32 Int", int32(65535)),
    ("4294967295::UINTEGER", "long", "INT64 Int", int64(2**32 - 1)),
    ("255::UBIGINT", "decimal(38, 0)", f"{FIXED} Decimal", b"\0\xff"),
    ("-128::HUGEINT", "decimal(38, 0)", f"{FIXED} Decimal", b"\x80"),
    ("0.1::FLOAT", "float", "FLOAT None", struct.pack("<f", 0.1)),
    ("'7.038531e-26'::FLOAT", "float", "FLOAT None", int32(0x15AE43FD)),
    ("14.2::DECIMAL(9, 2)", "decimal(9, 2)", "INT32 Decimal", b"\x05\x8c"),
    ("-0.01::DECIMAL(2, 2)", "decimal(2, 2)", "INT32 Decimal", b"\xff"),
    ("0::DECIMAL(18, 3)", "decimal(18, 3)", "INT64 Decimal", b"\0"),
    ("1::DECIMAL(19, 1)", "decimal(38, 1)", f"{FIXED} Decimal", b"\x0a"),
    ("1::DECIMAL(36, 1)", "decimal(36, 1)", f"{FIXED} Decimal", b"\x0a"),
    ("DATE '1969-12-31'", "date", "INT32 Date", int32(-1)),
    ("TIME '00:00:01.5'", "time", "INT64 Time(isAdjustedToUTC=false, timeUnit=micro", int64(1_500_000)),
    ("TIMESTAMP '1969-12-31 23:59:59.25'", "timestamp", "INT64 Timestamp(isAdjustedToUTC=false, timeUnit=micro", int64(-750_000)),
    ("TIMESTAMP_S '1970-01-01 00:00:02'", "timestamp", "INT64 Timestamp(isAdjustedToUTC=false, timeUnit=micro", int64(2_000_000)),
    ("TIMESTAMPTZ '1800-01-01 00:00:00+00'", "timestamptz", "INT64 Timestamp(isAdjustedToUTC=true, timeUnit=micro", int64(-5364662400 * 10**6)),
    ("'größe'", "string", "BYTE_ARRAY String", "größe".encode()),
    ("INTERVAL 2 DAY", "string", "BYTE_ARRAY String", b"2 days"),
    ("'b'::ENUM('b', 'a')", "string", "BYTE_ARRAY String", b"b"),
    ("'[1]'::JSON", "string", "BYTE_ARRAY String", b"[1]"),
    (r"'\x00\x5Cx41''\xFF'::BLOB", "binary", "BYTE_ARRAY None", b"\0\\x41'\xff"),
    (f"UUID '{ID}'", "uuid", f"{FIXED} UUID", UUID(ID).bytes),
    ("NULL", "int", "INT32 Int", None),
]  # fmt: skip


def test_every_type_as_a_column_a_bound_and_a_partition(session):
    select = ", ".join(f"{value} AS c{i}" for i, (value, *_) in enumerate(TYPES))
    location = located(
        session, f"SELECT {select}", by=[Partition(f"c{i}") for i in range(len(TYPES))]
    )
    raw = Raw(location)
    parquet = pq.ParquetFile(local(raw.files[0]["file_path"])).schema
    sources = (field["source-id"] for field in raw.json["partition-specs"][0]["fields"])
    summaries = dict(zip(sources, raw.listed[0]["partitions"], strict=True))
    for i, (value, name, physical, single) in enumerate(TYPES):
        column, summary = parquet.column(i), summaries.get(i + 1, {})
        assert raw.json["schemas"][0]["fields"][i]["type"] == name, value
        assert f"{column.physical_type} {column.logical_type}".startswith(physical), value
        assert column.physical_type != FIXED or column.length == 16
        single = None if name == "uuid" else single
        assert summary.get("lower_bound") == summary.get("upper_bound") == single, value
        bounds = raw.metric("lower_bounds", i + 1) + raw.metric("upper_bounds", i + 1)
        assert bounds == [single] * 2, value
    partition = raw.files[0]["partition"]
    assert (partition["c8"], partition["c9"], partition["c13"]) == (b"\0\0\x05\x8c", b"\xff", -1)
    [ours], [theirs] = by_pyiceberg(location), by_polars(location)
    assert (ours.pop("c23"), theirs.pop("c23")) == (UUID(ID), UUID(ID).bytes)
    assert ours == theirs and ours["c17"] == datetime(1800, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("values", "lower", "upper"),
    [
        ("[0.0]::DOUBLE[]", double(-0.0), double(0.0)),
        ("['-0.0']::DOUBLE[]", double(-0.0), double(0.0)),
        ("['nan', '2', 'inf']::DOUBLE[]", double(2), double(math.inf)),
        ("['nan']::DOUBLE[]", None, None),
        ("['-inf', '0.1']::DOUBLE[]", double(-math.inf), double(0.1)),
        ("['0001-12-31 (BC)', '10000-01-01']::DATE[]", int32(-719163), int32(2932897)),
        ("['-infinity', '1970-01-02']::DATE[]", None, int32(1)),
        ("['0001-12-31 (BC) 00:00:01', 'infinity']::TIMESTAMP[]", int64((1 - 719163 * 86400) * 10**6), None),
        ("['00:00:00', '24:00:00']::TIME[]", int64(0), None),
        ("['', 'z', 'é']", b"", "é".encode()),
        ("[repeat('a', 300)]", b"a" * 48, b"a" * 47 + b"b"),
        ("['a' || repeat('é', 60)]", ("a" + "é" * 47).encode(), b"b"),
        ("[repeat('é', 60)]", ("é" * 48).encode(), None),
        (r"[repeat('\xFF', 60)::BLOB]", b"\xff" * 48, None),
    ],
    ids=range(14),
)  # fmt: skip
def test_a_bound_is_right_or_absent(session, values, lower, upper):
    raw = Raw(located(session, f"SELECT unnest({values}) AS x"))
    assert raw.metric("lower_bounds") + raw.metric("upper_bounds") == [lower, upper]
    assert raw.metric("nan_value_counts") == [values.count("nan") if "DOUBLE" in values else None]


def test_partitions_before_the_year_1(session):
    sql = "SELECT TIMESTAMPTZ '0001-12-31 (BC) 00:00:00+00' AS t, DATE '0001-12-31 (BC)' AS d"
    by = [Partition("t"), Partition("d"), Partition("t", "year"), Partition("d", "month")]
    [file] = Raw(located(session, sql, by=by)).files
    assert list(file["partition"].values()) == [-719163 * 86400 * 10**6, -719163, -1970, -23629]


def test_partitions_of_nan_and_zero(session):
    sql = "SELECT unnest(['nan', '-0.0', '0.0']::FLOAT[]) AS x"
    raw = Raw(located(session, sql, by=[Partition("x")]))
    assert sorted(str(file["partition"]["x"]) for file in raw.files) == ["-0.0", "0.0", "nan"]
    assert list(raw.listed[0]["partitions"][0].values()) == [False, True, b"\0\0\0\x80", bytes(4)]


def test_widened_columns_keep_the_values_that_were_written(session):
    location = located(
        session,
        "SELECT 0.1::FLOAT AS f, 1 AS n, 1.5::DECIMAL(2, 1) AS d, NULL AS z, 3::UTINYINT AS u",
        "SELECT 0.1::DOUBLE AS f, 2::BIGINT AS n, 2.5::DECIMAL(20, 1) AS d, 'z' AS z, 4::UINTEGER AS u",
        "SELECT 1 AS added",
        by=[Partition("f"), Partition("n", "bucket", 4), Partition("d"), Partition("z")],
    )
    raw, [single] = Raw(location), struct.unpack("<f", struct.pack("<f", 0.1))
    assert [file["partition"]["d"] for file in raw.files] == [
        (15).to_bytes(16),
        (25).to_bytes(16),
        None,
    ]
    assert raw.metric("lower_bounds") == [double(0.1), double(0.1), None]
    assert raw.metric("upper_bounds") == [double(single), double(single), None]
    for row in by_polars(location)[:2]:
        assert pl.scan_iceberg(location).filter(f=row["f"]).collect().to_dicts() == [row]
    assert pl.scan_iceberg(location).filter(pl.col("added").is_null()).collect().height == 2
    assert raw.metric("lower_bounds", 2) == [int64(1), int64(2), None]
    assert [field["id"] for field in raw.json["schemas"][0]["fields"]] == [1, 2, 3, 6, 5, 7]
    expected = [
        (0.1, 2, Decimal("2.5"), "z", 4, None),
        (single, 1, Decimal("1.5"), None, 3, None),
        (None, None, None, None, None, 1),
    ]
    for rows in (by_pyiceberg(location), by_polars(location)):
        assert [tuple(row.values()) for row in rows] == expected


def test_odd_names_are_valid_and_distinct_in_avro(session):
    names = ["net weight", "a.b", "größe", "1st", "a_x2Eb", 'q"', "1st_bucket"]
    select = ", ".join(
        f'{i} AS "{name.replace(chr(34), chr(34) * 2)}"' for i, name in enumerate(names)
    )
    by = [*map(Partition, names[:6]), Partition("a.b"), Partition("1st", "bucket", 2), Partition("1st", "bucket", 3)]  # fmt: skip
    location = located(session, f"SELECT {select}", by=by)
    raw = Raw(location)
    assert [field["name"] for field in raw.spec] == [*names[:6], "1st_bucket_", "1st_bucket__"]
    assert [field["name"] for field in raw.partition_fields()] == [
        *("net_x20weight", "a_x2Eb", "gr_xF6_xDFe", "_1st", "a_x2Eb_", "q_x22"),
        *("_1st_bucket_", "_1st_bucket__"),
    ]
    assert [raw.metric("lower_bounds", i + 1) for i in range(7)] == [[int32(i)] for i in range(7)]
    assert by_pyiceberg(location) == by_polars(location) == [{n: i for i, n in enumerate(names)}]
    table = StaticTable.from_metadata(location)
    assert [len(table.scan(expressions.EqualTo("größe", n)).plan_files()) for n in (2, 3)] == [1, 0]


@pytest.mark.parametrize(
    ("value", "partition"),
    [
        ("'infinity'::DATE", Partition("x")),
        ("'infinity'::TIMESTAMP", Partition("x", "year")),
        ("-99::DECIMAL(2, 0)", Partition("x", "truncate", 1000)),
    ],
)
def test_a_transform_with_no_iceberg_value_is_left_out(session, value, partition):
    raw = Raw(located(session, f"SELECT {value} AS x, 5 AS n", by=[partition, Partition("n")]))
    assert [(field["field-id"], field["name"]) for field in raw.spec] == [(1000, "n")]
    assert raw.files[0]["partition"] == {"n": 5}


def test_nanoseconds_make_format_3(session):
    moment = "'1970-01-02 00:00:00.000000001+00'"
    sql = f"SELECT {moment}::TIMESTAMP_NS AS t, {moment}::TIMESTAMPTZ_NS AS z FROM range(2)"
    location = located(session, sql, by=[Partition("t"), Partition("z", "day")])
    raw, nanoseconds = Raw(location), 86400 * 10**9 + 1
    assert [f["type"] for f in raw.json["schemas"][0]["fields"]] == [
        "timestamp_ns",
        "timestamptz_ns",
    ]
    assert (raw.json["format-version"], raw.json["next-row-id"]) == (3, 2)
    assert (raw.snapshot["first-row-id"], raw.snapshot["added-rows"]) == (0, 2)
    assert avro_ids(raw.list_schema)[520] == "first_row_id?" and raw.listed[0]["first_row_id"] == 0
    assert raw.manifests[0][0]["format-version"] == raw.list_header["format-version"] == "3"
    assert raw.metric("upper_bounds") == raw.metric("lower_bounds", 2) == [int64(nanoseconds)]
    assert raw.files[0]["partition"] == {"z_day": 1}
    read = StaticTable.from_metadata(location).scan().to_arrow()
    assert [column.cast("int64").to_pylist() for column in read] == [[nanoseconds] * 2] * 2
    assert pl.scan_iceberg(location).collect().cast(pl.Int64).rows() == [(nanoseconds,) * 2] * 2


MOMENTS = [(1800, 1, 1), (1969, 12, 31, 23, 59, 59, 999999), (1970, 1, 1), (2024, 2, 29, 20), (2024, 3, 1, 1)]  # fmt: skip
TIMED = ("identity", "bucket", "year", "month", "day")
CUT = ("identity", "bucket", "truncate")
SAMPLES = {
    "BOOLEAN": ([True, False], ("identity",)),
    "INTEGER": ([-(2**31) + 9, -11, -1, 0, 1, 10, 2**31 - 2], CUT),
    "BIGINT": ([-(2**62), -5, 0, 34, 2**40], CUT),
    "FLOAT": ([-2.5, 0.0, 0.25, 3.0], ("identity",)),
    "DOUBLE": ([-1e300, -0.1, 0.0, 0.1, 5e-324, 1e300], ("identity",)),
    "DECIMAL(9,2)": ([Decimal(n) for n in ("-14.20", "-1.28", "0.00", "0.05", "1.28")], CUT),
    "DECIMAL(24,3)": ([Decimal(n) for n in ("-0.001", "0.128", "12345678901234567890.123")], CUT),
    "VARCHAR": (
        ["", "NULL", "e\u0301x", "ice", "iceberg", "😀😀😀😀😀a", "z" * 300, "é" * 200],
        CUT,
    ),
    "BLOB": ([b"", b"\0\1", b"\\x41", b"abcdef", b"\xff" * 60], CUT),
    "DATE": ([date(*moment[:3]) for moment in MOMENTS], TIMED),
    "TIME": ([time(0), time(0, 0, 0, 1), time(22, 31, 8)], ("identity", "bucket")),
    "TIMESTAMP": ([datetime(*moment) for moment in MOMENTS], (*TIMED, "hour")),
    "TIMESTAMPTZ": ([datetime(*moment, tzinfo=UTC) for moment in MOMENTS], (*TIMED, "hour")),
}
FILTERS = {
    operator.eq: expressions.EqualTo,
    operator.ne: expressions.NotEqualTo,
    operator.lt: expressions.LessThan,
    operator.le: expressions.LessThanOrEqual,
    operator.gt: expressions.GreaterThan,
    operator.ge: expressions.GreaterThanOrEqual,
}


def sql_value(value, kind):
    if isinstance(value, bytes):
        return f"unhex('{value.hex()}')"
    return f"NULL::{kind}" if value is None else f"'{value}'::{kind}"


@pytest.mark.parametrize(
    ("kind", "transform"),
    [(kind, t) for kind, (_, transforms) in SAMPLES.items() for t in (None, *transforms)],
)
def test_filters_prune_files_and_lose_no_rows(session, kind, transform):
    chance, pool = random.Random(f"{kind} {transform}"), SAMPLES[kind][0]
    values = [*pool, None, *chance.choices(pool, k=2), None]
    chance.shuffle(values)
    rows = [f"({i}, {sql_value(value, kind)})" for i, value in enumerate(values)]
    selects = [f"FROM (VALUES {', '.join(part)}) t(id, x)" for part in (rows[:1], rows[1:])]
    size = chance.randint(2, 4) if transform in ("bucket", "truncate") else None
    location = located(session, *selects, by=[Partition("x", transform, size)] if transform else [])
    table, raw = StaticTable.from_metadata(location), Raw(location)
    assert len(raw.spec) == (transform is not None and kind != "DOUBLE")
    ids = {
        f["file_path"]: pq.read_table(local(f["file_path"]))["id"].to_pylist() for f in raw.files
    }

    def planned(condition):
        return {i for task in table.scan(condition).plan_files() for i in ids[task.file.file_path]}

    def matching(compare, wanted):
        return {i for i, value in enumerate(values) if value is not None and compare(value, wanted)}

    pruned = False
    for compare, wanted in [(c, v) for v in pool for c in (operator.eq, chance.choice([*FILTERS]))]:
        kept = planned(FILTERS[compare]("x", wanted))
        assert kept >= matching(compare, wanted), (compare, wanted)
        pruned |= len(kept) < len(values)
        if transform == "identity" and compare is operator.eq:
            assert kept == matching(compare, wanted)
    assert pruned
    nulls = {i for i, value in enumerate(values) if value is None}
    assert planned(expressions.IsNull("x")) >= nulls
    assert planned(expressions.NotNull("x")) >= set(range(len(values))) - nulls
    for compare in (operator.eq, chance.choice([*FILTERS])):
        wanted = chance.choice(pool)
        found = pl.scan_iceberg(location).filter(compare(pl.col("x"), wanted)).collect()
        assert set(found["id"]) == matching(compare, wanted), (compare, wanted)


def location_in(project, table="t"):
    [name] = [
        TableName(*full.split(".")) for full in project.tables() if full.endswith(f".{table}")
    ]
    with Lake.open(project.root / ".headrace") as lake:
        return metadata_location(lake, name, refs.resolve(lake.store, "main").get(name))


@pytest.mark.parametrize(
    "header",
    [
        "-- headrace: materialization_strategy=APPEND\n-- headrace: partitioned_by=month(seen), id",
        "-- headrace: materialization_strategy=OVERWRITE_PARTITIONS\n"
        "-- headrace: partitioned_by=bucket(2, id)\n-- headrace: overwrite_filter=id >= {start}",
        "MODEL (materialized incremental, incremental_strategy merge, unique_key [id], "
        "on_schema_change sync_all_columns);",
        "MODEL (materialized snapshot, unique_key [id], snapshot_strategy timestamp, updated_at seen);",
    ],
    ids=["append", "overwrite", "merge", "snapshot"],
)
def test_readers_get_the_rows_of_a_query_after_each_build(project, header):
    steps = [
        "i::INT AS id, (i / 10)::FLOAT AS f, 'old' AS note, [i] AS items",
        "i AS id, i / 10 AS f, [i, NULL] AS items, {'a': i} AS added",
        "i AS id, i / 5 AS f, [i] AS items, {'a': i} AS added, 'new' AS note",
    ]
    seen = []
    for start, select in enumerate(steps):
        sql = f"SELECT {select}, TIMESTAMP '2024-0{start + 1}-01' AS seen FROM range({start}, {start + 3}) t(i)"
        project.write({"t.sql": f"{header.format(start=start)}\n{sql}"}).build()
        rows = sorted(project.client.query("FROM t").to_pylist(), key=repr)
        seen.append((location_in(project), rows))
    assert len(rows) > 3
    for location, rows in seen:
        assert by_pyiceberg(location) == by_polars(location) == rows


def test_an_empty_table_has_its_columns(session):
    location = located(session, "SELECT 1 AS n WHERE false", by=[Partition("n")])
    assert Raw(location).listed == by_pyiceberg(location) == []
    assert pl.scan_iceberg(location).collect().schema == {"n": pl.Int32}


@pytest.mark.parametrize("folder", ["my lake", "100%20 #1?", "größe[1]*"])
def test_a_moved_lake_gets_metadata_for_its_new_place(session, tmp_path, folder):
    version = appended(session, "SELECT 1 AS n")
    before = Path(metadata_location(session.lake, NAME, version))
    assert before.parent.parent == tmp_path / "lake/iceberg"
    assert before.parent.name.startswith(f"{version.content}-")
    session.lake.store.flush()
    shutil.copytree(tmp_path / "lake", tmp_path / folder)
    shutil.rmtree(tmp_path / "lake/data")
    with Lake.open(tmp_path / folder) as lake:
        location = metadata_location(lake, NAME, version)
    assert by_pyiceberg(location) == by_polars(location) == [{"n": 1}]


def test_whatever_the_metadata_says_is_in_its_key(session):
    version = appended(session, "SELECT 1 AS n WHERE false")
    columns = (replace(version.columns[0], doc="A number"),)
    versions = [
        version,
        replace(version, description="Numbers"),
        replace(version, partitioning=(Partition("n"),)),
        replace(version, schema=replace(version.schema, columns=columns)),
        replace(version, schema=replace(version.schema, last_id=9)),
    ]
    locations = {metadata_location(session.lake, NAME, version) for version in versions}
    assert len(locations) == len(versions)
    assert len({Raw(location).json["table-uuid"] for location in locations}) == 1


def test_a_second_call_writes_nothing_and_loads_no_writer(project):
    project.write({"t.sql": "SELECT 1 AS n"}).build()
    location = Path(location_in(project))
    before = location.stat().st_ino
    code = f"""if True:
        import pathlib, sys
        from headrace.core.names import TableName
        from headrace.lake.versioning import refs
        from headrace.lake.lake import Lake
        from headrace.export.iceberg.metadata import metadata_location
        lake = Lake.open(pathlib.Path({str(project.root / ".headrace")!r}))
        name = TableName.parse({project.tables()[0]!r}, "")
        print(metadata_location(lake, name, refs.resolve(lake.store, "main").get(name)))
        print(*{{"pyiceberg", "fastavro", "duckdb", "pyarrow"}} & set(sys.modules))
    """
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == [str(location)] and location.stat().st_ino == before


def test_racing_callers_and_missing_files_end_in_whole_metadata(session):
    version = appended(session, "FROM range(3)", by=[Partition("range")])

    def read(_):
        return len(Raw(metadata_location(session.lake, NAME, version)).files)

    with ThreadPoolExecutor(4) as pool:
        [location] = set(
            pool.map(lambda _: metadata_location(session.lake, NAME, version), range(8))
        )
    files = {path: path.read_bytes() for path in Path(location).parent.iterdir()}
    assert len(files) == 3
    for path in files:
        path.unlink()
        assert read(None) == 3
    assert all(path.read_bytes() == was for path, was in files.items() if path.suffix == ".avro")


def test_many_files_are_split_among_manifests(session):
    empty = appended(session, "SELECT 1 AS n WHERE false", by=[Partition("n")])
    files = [
        DataFile(
            f"data/{n}.parquet", 2, 9, empty.schema.layout, {"1": Statistics(0, 0, n, n)}, (n,)
        )
        for n in map(str, range(2001))
    ]
    version = replace(empty, manifests=with_files(session.lake.store, (), files))
    location = metadata_location(session.lake, NAME, version)
    listed = Raw(location).listed
    assert [manifest["added_files_count"] for manifest in listed] == [1000, 1000, 1]
    assert [m["partitions"][0]["upper_bound"] for m in listed] == [*map(int32, (999, 1999, 2000))]
    [task] = StaticTable.from_metadata(location).scan("n = 1000").plan_files()
    assert task.file.file_path.endswith("/data/1000.parquet")


@pytest.mark.parametrize(("routine", "kind"), [(None, "view"), (Routine((), ()), "function")])
def test_only_a_table_has_metadata(session, routine, kind):
    view = Query("SELECT 1", "shop", routine=routine)
    version = replace(appended(session, "SELECT 1 WHERE false"), view=view)
    with pytest.raises(LakeError, match=f"is a {kind}, and only a table"):
        metadata_location(session.lake, NAME, version)
