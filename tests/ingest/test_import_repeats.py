"""An append never brings again the rows of a source that has grown since it was imported."""

import duckdb
import pyarrow as pa
import pytest
from pyiceberg.catalog.memory import InMemoryCatalog

import headrace


def refuses_then_adds(folder, source):
    with pytest.raises(headrace.HeadraceError, match="would be there twice"):
        folder.client.import_files("t", source, mode="append")
    folder.client.import_files("t", source, mode="append", import_duplicate_files=True)
    assert folder.rows("FROM t ORDER BY n") == [(1,), (1,), (2,)]


@pytest.mark.parametrize(
    ("name", "old", "more"),
    [("a.csv", "n\n1\n", "2\n"), ("a.csv", "n\n1", "\n2"), ("a.jsonl", '{"n": 1}\n', '{"n": 2}')],
)
def test_a_file_that_has_grown(folder, name, old, more):
    folder.write({name: old}).client.import_files("t", folder.root / name)
    refuses_then_adds(folder.write({name: old + more}), folder.root / name)


def test_a_file_that_only_starts_alike_is_new(folder):
    for text in ("n\n1", "n\n", "n\n12", "n\n3\n4"):
        folder.load("t", text, mode="append")
    assert folder.rows("FROM t ORDER BY n") == [(1,), (3,), (4,), (12,)]


def test_a_duckdb_table_that_has_grown(folder):
    with duckdb.connect(path := folder.root / "shop.duckdb") as database:
        database.execute("CREATE TABLE t AS SELECT 1 n")
    folder.client.import_files("t", path)
    with duckdb.connect(path) as database:
        database.execute("INSERT INTO t VALUES (2)")
    refuses_then_adds(folder, path)


def test_an_iceberg_table_that_has_grown(folder, tmp_path):
    with InMemoryCatalog("test", warehouse=(tmp_path / "warehouse").as_uri()) as catalog:
        catalog.create_namespace("n")
        table = catalog.create_table("n.t", pa.schema({"n": pa.int64()}))
        table.append(pa.table({"n": [1]}))
        folder.client.import_files("t", table.location())
        table.append(pa.table({"n": [2]}))
        refuses_then_adds(folder, table.location())


def test_a_known_name_with_only_other_rows_is_added_with_a_notice(folder):
    folder.write({"today.csv": "id,n\n1,5\n"}).client.import_files("t", folder.root / "today.csv")
    events = []
    client = headrace.Client(folder.root, listener=events.append)
    folder.write({"today.csv": "id,n\n1,6\n"})
    client.import_files("t", folder.root / "today.csv", mode="append")
    assert folder.rows("FROM t ORDER BY n") == [(1, 5), (1, 6)]
    assert "other rows from an earlier" in str(events)
