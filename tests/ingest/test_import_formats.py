"""The corners of CSV, Parquet and Iceberg in which a value could change or be refused."""

import gzip
import struct
import zlib
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.memory import InMemoryCatalog

import headrace


@pytest.mark.parametrize(
    "values",
    [
        "(1, ''), (2, NULL), (3, 'a')",
        "(1, ''), (2, 'a,\"b\"')",
        "(''), (NULL), ('a')",
        "('', ''), ('a', NULL)",
    ],
)
def test_empty_text_survives_an_export_and_an_import_or_a_seed(project, values):
    path, query = project.root / "seeds/seeded.csv", f"FROM (VALUES {values})"
    path.parent.mkdir()
    project.client.query_to_csv_file(path, query)
    project.client.import_files("imported", path)
    project.build()
    assert project.rows("FROM imported") == project.rows("FROM seeded") == project.rows(query)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('"n","s"\n"1",""\n"","a"\n', [(1, None), (None, "a")]),
        ('"n","s"\n"1",""\n"2",\n"","a"\n', [(1, ""), (2, None), (None, "a")]),
        ('"n","s"\n"1",""\n,\n', [(1, None)]),
        ('n,s\r\n1,""\n  \n2,\r\n3,"a\nb"', [(1, ""), (2, None), (3, "a\nb")]),
    ],
)
def test_a_quoted_empty_cell_is_text_unless_the_file_has_no_other_null(folder, text, rows):
    folder.load("t", text)
    assert folder.rows("FROM t") == rows


def test_each_file_decides_its_own_empty_cells(folder):
    folder.write({"a.csv": '"n","s"\n1,""\n', "b.csv": '"n","s"\n2,""\n3,\n'})
    folder.client.import_files("t", folder.root / "*.csv")
    assert folder.rows("FROM t ORDER BY n") == [(1, None), (2, ""), (3, None)]
    folder.client.import_files("u", folder.root / "b.csv", csv=headrace.CsvOptions(null=("",)))
    assert folder.rows("SELECT count(s) FROM u") == [(0,)]


def parquet(folder, table, change=lambda data: data, **options):
    path = folder.root / "t.parquet"
    pq.write_table(
        table, path, compression="none", use_dictionary=False, store_schema=False, **options
    )
    path.write_bytes(change(path.read_bytes()))
    folder.client.import_files("t", path)


def test_byte_stream_split_is_read_for_every_type(folder):
    rows = [(-1, 2**40, Decimal("-1.25"), b"abc"), (None,) * 4]
    kinds = (pa.int16(), pa.int64(), pa.decimal128(20, 2), pa.binary(3))
    table = pa.table(list(map(pa.array, zip(*rows, strict=True), kinds)), names=list("abcd"))
    parquet(folder, table, column_encoding="BYTE_STREAM_SPLIT")
    assert folder.rows("FROM t") == rows


def test_int96_is_read_as_spark_wrote_it(folder):
    """In its last millennia, Spark's sum of the epoch and the time wraps around."""
    far, day = 9_100_000_000_123_456_789, 86_400 * 10**6
    days, rest = divmod(2**64 - (far + 2_440_588 * day), day)
    times = pa.array([0, 253_402_214_400_000_001, None], pa.timestamp("us"))
    parquet(
        folder,
        pa.table({"t": times}),
        lambda data: data.replace(
            struct.pack("<qi", 0, 2_440_588), struct.pack("<qi", -rest * 1000, -days)
        ),
        use_deprecated_int96_timestamps=True,
    )
    assert folder.rows("SELECT epoch_us(t) FROM t") == [(far,), (times[1].value,), (None,)]


def test_int96_keeps_its_nanoseconds_within_lists_and_structs(folder):
    kind = pa.list_(pa.struct({"at": pa.timestamp("ns")}))
    table = pa.table({"t": pa.array([[{"at": 1001}]], kind)})
    parquet(folder, table, use_deprecated_int96_timestamps=True)
    assert folder.rows("SELECT epoch_ns(t[1].at) FROM t") == [(1001,)]


def test_a_map_with_no_values_is_a_list_of_its_keys(folder):
    def as_map(data):
        """In the footer's Thrift, the converted and the logical type go from LIST to MAP."""
        as_list = b"\x15\x06\x4c\x3c"
        assert data.count(as_list) == 1
        return data.replace(as_list, b"\x15\x02\x4c\x2c")

    kind = pa.list_(pa.field("key", pa.int32(), nullable=False))
    parquet(folder, pa.table({"m": pa.array([[1, 2], None], kind)}), as_map)
    assert folder.rows("FROM t") == [([1, 2],), (None,)]


ITEM = pa.struct({"n": pa.int32()})
NESTED = pa.table(
    {
        "id": [1, 2, 3, 4],
        "items": pa.array([None, [], [{"n": 1}, None], None], pa.list_(ITEM)),
        "named": pa.array([[], None, [("a", {"n": 2})], None], pa.map_(pa.string(), ITEM)),
        "deep": pa.array([[None, []], None, [[{"n": 3}]], None], pa.list_(pa.list_(ITEM))),
        "at": [datetime(2026, 1, 1)] * 4,
    }
)


@pytest.fixture
def iceberg(tmp_path):
    """The folder of a table of NESTED's first rows. A data file of its past has them all."""
    catalog = InMemoryCatalog("test", warehouse=(tmp_path / "warehouse").as_uri())
    catalog.create_namespace("n")
    table = catalog.create_table("n.t", NESTED.schema)
    table.append(NESTED)
    table.delete("true")
    with table.transaction() as change:  # PyIceberg's own writer would lose the NULLs too.
        pq.write_table(NESTED[:3], path := tmp_path / "warehouse/n/t/data/rows.parquet")
        change.add_files([str(path)])
    catalog.close()
    return tmp_path / "warehouse/n/t"


def imported(folder, path: Path):
    folder.client.import_files("t", path)
    return folder.client.query("FROM t ORDER BY id").to_pylist()


def test_iceberg_keeps_null_lists_and_maps_of_structs(folder, iceberg):
    assert imported(folder, iceberg) == NESTED[:3].to_pylist()


@pytest.mark.parametrize("ending", [".metadata.json.gz", ".gz.metadata.json"])
def test_iceberg_metadata_may_be_compressed(folder, iceberg, ending):
    for path in list(iceberg.glob("metadata/*.json")):
        packed = path.with_name(path.name.replace(".metadata.json", ending))
        packed.write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert imported(folder, iceberg) == NESTED[:3].to_pylist()
    with pytest.raises(headrace.HeadraceError, match="one table's folder"):
        folder.client.import_files("u", iceberg.parent)


def test_iceberg_manifests_may_be_in_snappy(folder, iceberg, monkeypatch):
    def write_block(encoder, data, _):
        block = pa.compress(data, "snappy", asbytes=True) + zlib.crc32(data).to_bytes(4, "big")
        fastavro.schemaless_writer(encoder, "bytes", block)

    monkeypatch.setitem(fastavro.write._write.BLOCK_WRITERS, "snappy", write_block)
    for path in iceberg.glob("metadata/*.avro"):
        with path.open("rb") as file:
            reader = fastavro.reader(file)
            records, header = list(reader), dict(reader.metadata)
        with path.open("wb") as file:
            fastavro.writer(file, reader.writer_schema, records, "snappy", metadata=header)
    assert imported(folder, iceberg) == NESTED[:3].to_pylist()
