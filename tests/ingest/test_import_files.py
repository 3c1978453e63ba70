"""Imports of many files, and of the same file again."""

import gzip
import os

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace
from headrace.core.results import ImportProgress, Notice


def said(folder):
    return " ".join(event.message for event in folder.events if isinstance(event, Notice))


def append(folder, *names, **options):
    paths = [folder.root / name for name in names]
    return folder.client.import_files("t", paths, **{"mode": "append", **options})


@pytest.mark.parametrize("mode", ["create", "replace", "append"])
def test_content_that_the_table_has_is_skipped_and_said(folder, mode):
    folder.write(
        {
            "a.csv": "n\n1\n",
            "again.csv.gz": gzip.compress(b"n\n1\n"),
            "b.csv": "n\n2\n",
            "twin.csv": "n\n2\n",
        }
    )
    append(folder, "a.csv", mode=mode)
    before = folder.tip()
    done = append(folder, "again.csv.gz")
    assert (done.commit, done.rows, done.files, folder.tip()) == (None, 0, 0, before)
    assert "again.csv.gz, whose content is already" in said(folder)
    done = append(folder, "a.csv", "b.csv", "twin.csv")
    assert [os.path.basename(name) for name in done.skipped] == ["a.csv", "twin.csv"]
    assert folder.rows("FROM t") == [(1,), (2,)]
    append(folder, "a.csv", import_duplicate_files=True)
    assert folder.rows("FROM t") == [(1,), (2,), (1,)]


def test_a_replaced_table_forgets_its_files(folder):
    folder.write({"a.csv": "n\n1\n", "b.csv": "n\n2\n"})
    append(folder, "a.csv")
    append(folder, "a.csv", mode="replace")
    append(folder, "b.csv", mode="replace")
    append(folder, "a.csv")
    assert folder.rows("FROM t") == [(2,), (1,)]


def test_equal_files_in_other_hive_folders_are_other_rows(folder):
    folder.write(
        {
            f"in/year={year}/part.{kind}": text
            for year in (2025, 2026)
            for kind, text in [("csv", "n\n1\n"), ("json", '{"n": 2}')]
        }
    )
    append(folder, "in")
    assert folder.rows("FROM t ORDER BY ALL") == [(1, 2025), (1, 2026), (2, 2025), (2, 2026)]


def test_a_duckdb_table_is_known_by_its_rows(folder):
    for statement, rows in [
        ("CREATE TABLE a AS SELECT 1 n", 1),
        ("CREATE TABLE b AS SELECT 1 n", 0),
        ("UPDATE a SET n = 2", 1),
    ]:
        with duckdb.connect(folder.root / "x.duckdb") as connection:
            connection.execute(statement)
        assert append(folder, "x.duckdb", from_table="a").rows == rows


def test_appends_on_two_branches_merge(folder):
    folder.write({f"{n}.csv": f"n\n{n}\n" for n in (1, 2, 3)})
    append(folder, "1.csv")
    append(folder, "2.csv", branch="side")
    append(folder, "3.csv")
    folder.client.merge_branch("side", "main")
    assert append(folder, "*.csv").commit is None
    assert folder.rows("FROM t ORDER BY n") == [(1,), (2,), (3,)]


def test_a_file_that_changes_meanwhile_is_not_imported(folder):
    path = folder.write({"a.csv": "n\n1\n"}).root / "a.csv"

    def change(event):
        if isinstance(event, ImportProgress) and event.stage == "reading":
            path.write_text("n\n2\n")

    with pytest.raises(headrace.HeadraceError, match=r"a\.csv: It changed"):
        headrace.Client(folder.root, listener=change).import_files("t", path)
    assert folder.tables() == []


def test_each_stage_reports_its_files_and_bytes(folder):
    append(folder.write({"a.csv": "n\n1\n", "b.json": '{"n": 2}'}), "a.csv", "b.json")
    events = [event for event in folder.events if isinstance(event, ImportProgress)]
    for stage in ("checking", "reading", "writing"):
        steps = [(e.files_done, e.bytes_done) for e in events if e.stage == stage]
        assert steps == sorted(steps) and (steps[0], steps[-1]) == ((0, 0), (2, 12))
    assert {(event.files, event.bytes) for event in events} == {(2, 12)}


def test_many_files_with_their_own_line_ends_and_columns(folder):
    ends = ["\n", "\r\n"]
    files = {f"{n:03}.csv": f"n,s{ends[n % 2]}{n},x{ends[n % 2]}" for n in range(100)}
    files |= {"037.csv": "n,s\r\n37,x\n  \n", "100.csv": "\ufeffS;N;more\nx;100;1\n"}
    append(folder.write(files), "*.csv")
    assert folder.rows("SELECT n, s FROM t ORDER BY n") == [(n, "x") for n in range(101)]
    folder.write({"061.csv": "n,s\n1,x\n2,x,y\n3,x\n"})
    with pytest.raises(headrace.HeadraceError, match=r"061\.csv: Line 3 has more"):
        append(folder, "*.csv", mode="replace")


@pytest.mark.parametrize(
    "cell", ["y" * 9_000_000, '"' + "yyyyyyyy\n" * 1_000_000 + '"'], ids=["plain", "quoted"]
)
def test_a_long_last_row_is_read(folder, cell):
    folder.load("t", "a,b\n" + "1,z\n" * 300_000 + f"2,{cell}\n")
    assert folder.rows("SELECT count(*), max(len(b)) FROM t") == [(300_001, 9_000_000)]


@pytest.mark.parametrize("last", ["d.parquet", "d.json", "d.csv"])
def test_a_conflict_names_the_two_files_at_fault(folder, last):
    pq.write_table(pa.table({"other": [1]}), folder.root / "a.parquet")
    pq.write_table(pa.table({"n": [1]}), folder.root / "b.parquet")
    pq.write_table(pa.table({"n": ["x"]}), folder.root / "d.parquet")
    folder.write(
        {"c.csv": "n\n2\n", "d.csv": "n\nx\n", "c.json": '{"k": 1}', "d.json": '{"n": "x"}'}
    )
    with pytest.raises(headrace.HeadraceError, match=rf"^\S*/{last}: .*\"n\".* in \S*/b\.parquet"):
        append(folder, "a.parquet", "b.parquet", "c.csv", "c.json", last)


def test_a_new_column_takes_the_finest_type_of_its_files(folder):
    for name, unit in [("a", "ms"), ("b", "ns")]:
        pq.write_table(
            pa.table({"at": pa.array([1], pa.timestamp(unit))}), folder.root / f"{name}.parquet"
        )
    append(folder, "*.parquet")
    assert folder.rows('SELECT epoch_ns("at") FROM t') == [(1_000_000,), (1,)]


def test_a_folder_says_what_it_leaves_out(folder):
    append(
        folder.write(
            {"in/a.csv": "n\n1\n", "in/b.xlsx": "", "in/_c.csv": "n\n2\n", "in/_SUCCESS": ""}
        ),
        "in",
    )
    assert folder.rows("FROM t") == [(1,)] and "Left out _c.csv, b.xlsx, whose" in said(folder)
    with pytest.raises(headrace.HeadraceError, match="Delta"):
        append(folder.write({"in/_delta_log/0.json": "{}"}), "in")


def test_each_file_is_read_in_its_own_locale(folder):
    folder.write(
        {
            "a.csv": "price,weight,code,gap,id\n1.5,1.234,7,,9007199254740993\n",
            "b.csv": "price;weight;code;gap;id\n2,5;1.234;007;3;0,5\n",
        }
    )
    append(folder, "*.csv")
    assert folder.rows("FROM t") == [
        (1.5, 1.234, "7", None, "9007199254740993"),
        (2.5, 1234.0, "007", 3, "0,5"),
    ]
    assert '"code" stays text' in said(folder)


@pytest.mark.parametrize(
    ("other", "kind"), [("v,w\n2026-01-31,x\n", "dates"), ("v;w\ntrue;x\n", "booleans")]
)
def test_csv_files_that_disagree_on_a_type_are_both_named(folder, other, kind):
    folder.write({"a.csv": "v,w\n1,2\n,3\n", "b.csv": other})
    with pytest.raises(headrace.HeadraceError, match=rf"numbers in \S*a.csv, but {kind} in \S*b.c"):
        append(folder, "*.csv")
    append(folder, "*.csv", csv=headrace.CsvOptions(text=("v",)))
    assert folder.types("t") == {"v": "VARCHAR", "w": "VARCHAR"}
    assert f"numbers in {folder.root}/a.csv, but not in {folder.root}/b.csv" in said(folder)


def test_linked_folders_are_read_once(folder):
    folder.write({"in/y=1/a.csv": "n\n1\n", "elsewhere/b.csv": "n\n2\n"})
    for name, target in {"y=2": "../elsewhere", "latest": "y=1", "up": ".."}.items():
        (folder.root / "in" / name).symlink_to(target)
    append(folder, "in")
    assert folder.rows("SELECT n, y FROM t ORDER BY n") == [(1, 1), (2, 2)]


def test_parquet_columns_that_differ_only_in_case_are_not_renamed(folder):
    pq.write_table(pa.table({"a": [1], "A": [2]}), folder.root / "a.parquet")
    with pytest.raises(headrace.HeadraceError, match='"a" twice'):
        append(folder, "a.parquet")
