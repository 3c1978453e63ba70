"""Compressed files, archives, DuckDB files and Iceberg tables into the lake."""

import bz2
import gzip
import io
import lzma
import shutil
import subprocess
import sys
import zipfile
from datetime import date

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace
from headrace.core.results import Notice

COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def said(folder):
    return " ".join(event.message for event in folder.events if isinstance(event, Notice))


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_a_compressed_file_is_read_whole_or_not_at_all(folder, ending):
    compress = COMPRESSORS[ending]
    files = {
        f"a.tsv.{ending}": compress(b"n\ts\n") + compress(b"1\tx\n"),
        f"b.jsonl.{ending}": compress(b'{"n": 2}'),
    }
    folder.write(files).client.import_files("t", folder.root)
    assert folder.rows("FROM t ORDER BY n") == [(1, "x"), (2, None)]
    folder.write({f"c.csv.{ending}": compress("\n".join(map(str, range(9999))).encode())[:-30]})
    with pytest.raises(headrace.HeadraceError, match=rf"c\.csv\.{ending}: It cannot be read"):
        folder.client.import_files("u", folder.root)


def test_a_zip_is_read_as_a_folder(folder):
    files = {
        "y=1/a.csv": "n\n1\n",
        "../y=2/hidden.csv.md": "",
        "y=2/b.json.gz": gzip.compress(b'{"n": 2}'),
        "__MACOSX/._a.csv": "\0",
        "notes.pdf": "",
    }
    folder.write({"all.zip": zipped(files)}).client.import_files("t", folder.root / "all.zip")
    assert folder.rows("SELECT n, y FROM t ORDER BY n") == [(1, 1), (2, 2)]
    assert "notes.pdf" in said(folder)
    folder.write({"all.zip": zipped({"bad.csv": "a,b\n1\n2,3\n"})})
    with pytest.raises(headrace.HeadraceError, match=r"all\.zip/bad\.csv: Line 2"):
        folder.client.import_files("u", folder.root / "all.zip")


@pytest.fixture
def database(folder):
    path = folder.root / "it's.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute(
            f"CREATE TABLE \"my t\" AS SELECT {2**70}::HUGEINT h, 'a'::ENUM('a', 'b') e, INTERVAL '-1 microsecond' i"
        )
    return path


def test_a_duckdb_table_keeps_its_types_and_its_file(folder, database):
    before = database.read_bytes()
    folder.client.import_files("t", database)
    assert folder.types("t") == {"h": "HUGEINT", "e": "ENUM('a', 'b')", "i": "INTERVAL"}
    assert folder.text("FROM t") == [(str(2**70), "a", "-00:00:00.000001")]
    assert database.read_bytes() == before


def test_one_of_several_duckdb_tables_is_chosen_by_name(folder, database):
    with duckdb.connect(database) as connection:
        connection.execute("CREATE SCHEMA raw; CREATE TABLE raw.orders AS SELECT 1 n")
    for name, cause in [
        (None, "my t, raw.orders. Pass --from-table"),
        ("raw.order", "Did you mean"),
    ]:
        with pytest.raises(headrace.HeadraceError, match=cause):
            folder.client.import_files("t", database, from_table=name)
    folder.client.import_files("t", database, from_table="Orders")
    assert folder.rows("FROM t") == [(1,)]
    with pytest.raises(headrace.HeadraceError, match="no file is a DuckDB or SQLite file"):
        folder.load("u", "n\n1\n", from_table="orders")


def test_a_locked_duckdb_file_says_so(folder, database):
    code = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, database], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(headrace.HeadraceError, match="locked"):
            folder.client.import_files("t", database)
        holder.communicate(b"\n")


@pytest.fixture
def iceberg(tmp_path):
    """Two appends, a delete, a renamed column and one dropped and added again."""
    from pyiceberg.catalog.memory import InMemoryCatalog
    from pyiceberg.transforms import IdentityTransform
    from pyiceberg.types import StringType

    rows = pa.table(
        {"id": [1, 2, 3], "shop": ["a", "a", "b"], "note": ["x"] * 3, "day": [date(2026, 1, 1)] * 3}
    )
    catalog = InMemoryCatalog("test", warehouse=(tmp_path / "warehouse").as_uri())
    catalog.create_namespace("n")
    table = catalog.create_table("n.sales", rows.schema)
    table.append(rows[:2])
    table.update_spec().add_field("shop", IdentityTransform(), "by_shop").commit()
    table.append(rows[2:])
    table.delete("id = 2")
    table.update_schema().rename_column("shop", "store").delete_column("note").commit()
    table.update_schema().add_column("note", StringType()).commit()
    yield table
    catalog.close()


ICEBERG_ROWS = [("1", "a", "2026-01-01", None), ("3", "b", "2026-01-01", None)]


def test_an_iceberg_table_gives_its_current_rows(folder, iceberg):
    folder.client.import_files("t", iceberg.metadata_location)
    assert folder.client.import_files("t", iceberg.location(), mode="append").commit is None
    assert list(folder.types("t")) == ["id", "store", "day", "note"]
    assert folder.text("FROM t ORDER BY id") == ICEBERG_ROWS
    assert folder.client.get_table("t").partitioned_by == ("store",)


def test_an_iceberg_folder_is_read_as_a_table_wherever_it_lies(folder, iceberg, tmp_path):
    moved = shutil.move(tmp_path / "warehouse", tmp_path / "moved #1")
    folder.client.import_files("t", moved / "n/sales")
    assert folder.text("FROM t ORDER BY id") == ICEBERG_ROWS
    for pattern, cause in [
        (moved, "one table's folder"),
        (moved / "n/sales/metadata/*.json", "versions of one table"),
    ]:
        with pytest.raises(headrace.HeadraceError, match=cause):
            folder.client.import_files("u", pattern)
    for file in moved.rglob("*.parquet"):
        file.unlink()
    with pytest.raises(headrace.HeadraceError, match="cannot be read as Iceberg"):
        folder.client.import_files("u", moved / "n/sales")


def test_iceberg_position_deletes_are_applied(folder, iceberg, tmp_path):
    from pyiceberg.manifest import DataFile, DataFileContent, FileFormat

    [task] = iceberg.scan("id = 3").plan_files()
    path = tmp_path / "deletes.parquet"
    pq.write_table(pa.table({"file_path": [task.file.file_path], "pos": [0]}), path)
    deletes = DataFile.from_args(
        content=DataFileContent.POSITION_DELETES,
        file_path=str(path),
        file_format=FileFormat.PARQUET,
        partition=task.file.partition,
        record_count=1,
        file_size_in_bytes=path.stat().st_size,
    )
    deletes.spec_id = task.file.spec_id
    with iceberg.transaction() as change, change.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(deletes)
    folder.client.import_files("t", tmp_path / "warehouse/n/sales")
    assert folder.text("FROM t") == ICEBERG_ROWS[:1]
