"""Exports to DuckDB and SQLite files, workbooks and folders."""

import csv
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing, contextmanager
from datetime import date, datetime, time

import duckdb
import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

import headrace
from tests.support.destinations import DuckdbFile, SqliteFile, build, sent
from tests.support.projects import plain_duckdb

DESCRIBED = "MODEL (materialized table, description 'All */ of it', columns (n (description 'A count')));\nSELECT 1 AS n"
FILES = ["out.duckdb", "out.sqlite", "out.xlsx", "out"]


def contents(path):
    files = [path] if path.is_file() else sorted(p for p in path.rglob("*") if p.is_file())
    return {file: file.read_bytes() for file in files}


@pytest.mark.parametrize("name", FILES)
def test_a_killed_export_leaves_the_old_tables_and_the_next_tidies_up(project, tmp_path, name):
    to = tmp_path / "shared" / name
    build(project, a="SELECT 1 AS n", b="SELECT 1 AS n")
    project.client.export("*", to)
    before = contents(to)
    build(project, a="SELECT 2 AS n", b="SELECT 2 AS n")
    script = f"""if True:
        import os, headrace
        from headrace.export.sync import Sync
        send = Sync._send
        Sync._send = lambda self, t: os._exit(9) if t.table.name == "b" else send(self, t)
        headrace.Client().export("*", {str(to)!r})"""
    assert subprocess.run([sys.executable, "-c", script], cwd=project.root).returncode == 9
    assert contents(to) == before
    assert len(project.client.export("*", to).changed) == 2
    assert list(to.parent.iterdir()) == [to]
    after = contents(to)
    assert not project.client.export("*", to).changed and contents(to) == after != before


@pytest.mark.parametrize("name", [*FILES[:3], "out/public/a.parquet"])
def test_another_s_file_is_replaced_only_when_asked(project, tmp_path, name):
    build(project, a="SELECT 1 AS n")
    (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_text("mine" * 200)
    file.chmod(0o640)
    to = tmp_path / name.partition("/")[0]
    with pytest.raises(headrace.ExportError, match="not made by Headrace"):
        project.client.export("a", to)
    assert file.read_text() == "mine" * 200
    project.client.export("a", to, replace=True)
    assert not file.read_bytes().startswith(b"mine") and file.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("to", "message"),
    [
        ("out.csv", "does not export to a .csv file"),
        ("s3://bucket/x", "cannot export to that"),
        (".", "holds the project"),
        ("", "cannot export"),
        (".headrace/catalog.sqlite", "within the lake"),
        ("postgresql://127.0.0.1:1/x?schema=y", "Remove schema="),
        ("a.sql/x.duckdb", "Cannot write"),
    ],
)
def test_a_bad_destination(project, monkeypatch, to, message):
    build(project, a="SELECT 1 AS n")
    monkeypatch.chdir(project.root)
    with pytest.raises(headrace.HeadraceError, match=message):
        project.client.export("a", to)


@contextmanager
def dashboard(path, read_only, statement="SELECT 1"):
    """Another process with a DuckDB file open. Calling the result reads `a` there."""
    script = f"""if True:
        import duckdb, sys
        db = duckdb.connect({path!r}, read_only={read_only})
        print(db.execute({statement!r}).fetchall(), flush=True)
        for _ in sys.stdin: print(db.execute("FROM public.a").fetchall(), flush=True)"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        process.stdout.readline()
        yield lambda: process.stdin.write("\n") and process.stdout.readline().strip()


def test_a_dashboard_may_have_a_duckdb_file_open(project, tmp_path):
    file = DuckdbFile(tmp_path)
    build(project, a="SELECT 1 AS n")
    project.client.export("a", file.to)
    build(project, a="SELECT 2 AS n")
    with dashboard(file.to, read_only=True) as read:
        project.client.export("a", file.to)
        assert read() == "[(1,)]"
    assert file.rows("a") == [(2,)]


def test_what_another_program_is_writing_to_a_duckdb_file_is_not_lost(project, tmp_path):
    file = DuckdbFile(tmp_path)
    build(project, a="SELECT 1 AS n")
    with (
        dashboard(file.to, False, "CREATE TABLE main.mine AS SELECT 7"),
        pytest.raises(headrace.ExportError, match="open for writing"),
    ):
        project.client.export("a", file.to)
    project.client.export("a", file.to)
    build(project, a="SELECT 2 AS n")
    with dashboard(file.to, False), pytest.raises(headrace.ExportError, match="open for writing"):
        project.client.export("a", file.to)
    assert file.rows("a, main.mine") == [(1, 7)]


def test_a_duckdb_file_is_not_replaced_under_a_connection_that_could_write(project, tmp_path):
    file = DuckdbFile(tmp_path)
    build(project, a="SELECT 1 AS n")
    project.client.export("a", file.to)
    build(project, a="SELECT 2 AS n")
    with dashboard(file.to, False), pytest.raises(headrace.ExportError, match="open for writing"):
        project.client.export("a", file.to)
    with duckdb.connect(file.to) as notebook:
        with pytest.raises(headrace.ExportError, match="open for writing"):
            project.client.export("a", file.to)
        notebook.execute("CREATE TABLE main.later AS SELECT 7")
    project.client.export("a", file.to)
    assert file.rows("a, main.later") == [(2, 7)]


def test_duckdb_keeps_types_and_descriptions(project, tmp_path):
    file = DuckdbFile(tmp_path)
    row = "SELECT 1::HUGEINT AS h, 'b'::ENUM('a', 'b') AS e, {x: [1.5]} AS s, MAP {1: 'a'} AS m, INTERVAL 1 MONTH AS i"
    build(project, a=DESCRIBED, b=row, c="SELECT (1, 'a') AS pair")
    project.client.export("*", file.to)
    assert {name: kind for name, kind, *_ in file.sql("DESCRIBE b")} == project.types("b")
    assert file.rows("b") == plain_duckdb().execute(row).fetchall()
    comments = "SELECT t.comment, c.comment FROM duckdb_tables() t JOIN duckdb_columns() c USING (table_name) WHERE table_name = 'a'"
    assert file.sql(comments) == [("All */ of it", "A count")]


def test_sqlite_values_names_and_an_open_reader(project, tmp_path):
    file = SqliteFile(tmp_path)
    project.load("raw.a", "n\n5\n")
    row = "SELECT 12.30::DECIMAL(38,2) AS d, '007' AS s, DATE '2026-01-02' AS day, true AS b, [1, NULL] AS l, 'x'::BLOB AS x, 0.1::FLOAT AS f"
    build(project, a=DESCRIBED, b=row)
    project.client.export("*", file.to)
    assert file.rows('b, "raw.a"') == [(12.3, "007", "2026-01-02", 1, "[1,null]", b"x", 0.1, 5)]
    assert "A count" in file.sql("SELECT sql FROM sqlite_master WHERE name = 'a'")[0][0]
    with closing(sqlite3.connect(file.to, isolation_level=None)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM b").fetchall()
        build(project, a="SELECT 2 AS n")
        project.client.export("*", file.to)
        assert reader.execute("SELECT * FROM a").fetchall() == [(1,)]
    assert file.rows("a") == [(2,)]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("out.sqlite", "'nan'::DOUBLE"),
        ("out.sqlite", "18446744073709551615::UBIGINT"),
        ("out.sqlite", "12345678901234567.89"),
        ("out.xlsx", "repeat('😀', 16384)"),
    ],
)
def test_a_value_that_does_not_fit_names_its_column_and_row(project, tmp_path, name, value):
    build(project, t=f"SELECT n, CASE WHEN n = 2 THEN {value} END AS odd FROM range(5) t(n)")
    with pytest.raises(headrace.DataError, match=r'Column "odd" of public.t has .* in row 3\.'):
        project.client.export("t", tmp_path / name)
    assert list(tmp_path.glob("*out*")) == []


CELLS = [
    ("'=1+1'", "=1+1"),
    ("'00123'", "00123"),
    ("'<r>a & b</r>'", "<r>a & b</r>"),
    ("' a' || chr(10)", " a\n"),
    ("0.1::DOUBLE + 0.2::DOUBLE", 0.30000000000000004),
    ("12.30", 12.3),
    ("9007199254740993", "9007199254740993"),
    ("'inf'::DOUBLE", "inf"),
    ("false", False),
    ("NULL::INT", ""),
    ("DATE '2026-01-02'", date(2026, 1, 2)),
    ("DATE '1899-01-02'", "1899-01-02"),
    ("'infinity'::DATE", "infinity"),
    ("TIME '03:04:05'", time(3, 4, 5)),
    ("TIMESTAMP '2026-01-02 03:04:05.678'", datetime(2026, 1, 2, 3, 4, 5, 678000)),
    ("TIMESTAMP '2026-01-02 03:04:05.678901'", "2026-01-02 03:04:05.678901"),
    ("TIMESTAMPTZ '2026-01-02 03:04:05+01'", datetime(2026, 1, 2, 2, 4, 5)),
    ("{a: [1]}", '{"a":[1]}'),
]


def test_a_workbook_s_cells_are_exact(project, tmp_path):
    build(
        project,
        a=DESCRIBED,
        t="SELECT " + ", ".join(f"{v} AS c{n}" for n, (v, _) in enumerate(CELLS)),
    )
    names = [f"raw.{'x' * 40}1", f"raw.{'x' * 40}2", "a?b", "History"]
    for name in names:
        project.load(name, "n\n1\n")
    project.client.export(["a", "t", *names], to := tmp_path / "out.xlsx")
    book = CalamineWorkbook.from_path(to)
    assert book.get_sheet_by_name("t", load_merged_cells=False).to_python()[1] == [
        cell for _, cell in CELLS
    ]
    assert len(set(book.sheet_names)) == 6
    with zipfile.ZipFile(to) as archive:
        assert b"A count" in archive.read("xl/comments1.xml")


def test_a_workbook_that_was_edited_or_would_overflow_stays(project, tmp_path):
    build(project, a="SELECT 1 AS n", big="SELECT 1 AS n FROM range(1048576)")
    project.client.export("a", to := tmp_path / "out.xlsx")
    with pytest.raises(headrace.DataError, match="too large for a sheet"):
        project.client.export("*", to)
    with zipfile.ZipFile(to, "a") as archive:
        archive.writestr("xl/worksheets/mine.xml", "")
    with pytest.raises(headrace.ExportError, match="saved over"):
        project.client.export("a", to)


def test_a_folder_keeps_other_files_and_unchanged_tables(project, tmp_path):
    (to := tmp_path / "out").mkdir()
    (to / "notes.txt").write_text("mine")
    build(project, a=DESCRIBED, b="SELECT 1 AS n")
    project.client.export("*", to)
    inode = (to / "public/a.parquet").stat().st_ino
    build(project, b="""SELECT * FROM (VALUES ('', 1), (NULL, 2), ('a,"b"', 3)) t(s, n)""")
    assert sent(project.client.export("*", to)) == {"a": ("unchanged", 0, 0), "b": ("whole", 3, 0)}
    project.client.export("b", to, format="csv")
    assert (to / "public/a.parquet").stat().st_ino == inode
    assert (to / "notes.txt").read_text() == "mine"
    assert pq.read_metadata(to / "public/a.parquet").metadata[b"description.n"] == b"A count"
    assert pq.read_table(to / "public/b.parquet")["s"].to_pylist() == ["", None, 'a,"b"']
    lines = (to / "public/b.csv").read_text().splitlines()
    assert lines[:3] == ["s,n", '"",1', ",2"] and list(csv.reader(lines))[3] == ['a,"b"', "3"]
    (to / "public/b.csv").write_text("corrected by hand")
    with pytest.raises(headrace.ExportError, match="saved over"):
        project.client.export("b", to, format="csv")
