"""Sources whose `from` names files."""

import random
import shutil
import time
import zipfile

import duckdb
import pytest

import headrace
from headrace.ingest.file_feed import listing
from headrace.ingest.files import unpacking
from headrace.lake.storage.s3.bucket import Bucket


def declare(project, options="", address="drop/*.csv"):
    entry = f'{{name: raw, from: "{address}", {options}}}'
    return project.write({"sources/raw.yml": f"sources:\n  - {entry}\n"})


def send(project, **files):
    for name, rows in files.items():
        lines = rows and "".join(f"{key},{value}\n" for key, value in rows)
        project.write({f"drop/{name}.csv": None if rows is None else f"id,v\n{lines or ''}"})
    return project


def rows(project, **options):
    return project.rows("SELECT id, v FROM raw ORDER BY ALL", **options)


def test_only_new_and_changed_files_are_opened(project, monkeypatch):
    declare(project).write({"models/total.sql": 'SELECT sum(v) AS v FROM __source("raw")'})
    send(project, a=[(1, 10)], b=[(2, 20)])
    time.sleep(0.05)  # A file's stamp is trusted once the clock has ticked.
    assert project.built() == ["raw", "total"]
    assert ("loader:raw", "source:raw") in project.edges()
    opened, digest = [], unpacking._in_place
    monkeypatch.setattr(unpacking, "_in_place", lambda f, m: opened.append(f.name) or digest(f, m))
    tip = project.tip()
    assert project.built() == ["raw"] and project.tip() == tip and not opened
    send(project, a=[(1, 11)], c=[(3, 30)]).build()
    assert opened == ["drop/a.csv", "drop/c.csv"]
    assert project.rows("SELECT _file, v FROM raw ORDER BY id") == [
        ("drop/a.csv", 11),
        ("drop/b.csv", 20),
        ("drop/c.csv", 30),
    ]


@pytest.mark.parametrize("options", ["", "write_strategy: merge, unique_key: id"])
def test_random_days_against_a_dict(project, options):
    """Under a merge no file is removed, as the rows that its rows hid would be unknown."""
    chance, sent, present = random.Random(3), {}, set()
    declare(project, options)
    for day in range(9):
        name = chance.choice("cab")
        if day % 3 == 2 and name in present and not options:
            present.remove(name)
            send(project, **{name: None})
        else:
            sent[name] = [(key, day) for key in chance.sample(range(4), chance.randint(1, 3))]
            present.add(name)
            send(project, **{name: sent[name]})
        project.build()
        if day % 4 == 3:
            project.client.compact_table("raw")
            project.client.gc()
        expected = [row for each in sent.values() for row in each]
        assert rows(project) == sorted(dict(expected).items() if options else expected)


def test_files_from_two_branches_merge_and_can_then_be_corrected(project):
    send(declare(project), a=[(1, 1)]).build()
    project.client.create_branch("side")
    send(project, b=[(2, 2)]).build(branch="side")
    send(project, b=None, c=[(3, 3)]).build()
    project.client.merge_branch("side", "main")
    send(project, b=[(2, 9)], a=[]).build()
    assert rows(project) == [(2, 9), (3, 3)]


def test_reload_asks_before_it_drops_the_rows_of_removed_files(project):
    send(declare(project), a=[(1, 1)], b=[(2, 2)]).build()
    send(project, a=None)
    assert "--discard public.raw" in project.error(reload=True)
    project.build(reload=True, discard=["raw"])
    send(project, b=None).build()
    assert rows(project) == [(2, 2)]


def test_a_moved_folder_doubles_nothing_and_no_value_of_a_variable_is_stored(project, monkeypatch):
    send(declare(project), a=[(1, 1)]).build()
    shutil.move(project.root / "drop", project.root.parent / "inbox[1]")
    declare(project, address="${ENV:INBOX}/*.csv").client.compile()
    assert "INBOX is not set" in project.error()
    shutil.move(project.root.parent / "inbox[1]", project.root.parent / "inbox")
    monkeypatch.setenv("INBOX", str(project.root.parent / "inbox"))
    project.build()
    assert project.rows("FROM raw") == [(1, 1, "${ENV:INBOX}/a.csv")]


def test_one_file_is_mirrored_with_its_settings_and_declared_types(project):
    options = "csv_settings: {date_order: dmy}, columns: [{name: code, type: VARCHAR}]"
    project.write({"day.csv": "code,day\n1,01/02/2026\n"})
    assert "csv_settings.date_order dmy" in declare(project, address="day.csv").error()
    declare(project, options, "day.csv").build()
    project.write({"day.csv": "code,day\n2,03/04/2026\n"}).build()
    assert project.text("FROM raw") == [("2", "2026-04-03")]
    assert project.types("raw") == {"code": "VARCHAR", "day": "DATE"}
    assert "No data file" in declare(project, address="dya.csv").error()


def test_formats_mix_under_an_enforced_contract(project):
    import pyarrow as pa
    import pyarrow.parquet as pq

    options = "contract: enforced, columns: [{name: id, type: INT}, {name: v, type: INT}]"
    send(declare(project, options, "drop"), a=[(1, 1)]).write({"drop/b.json": '[{"id":2,"v":2}]'})
    pq.write_table(pa.table({"id": [3], "v": [3]}), project.root / "drop/c.parquet")
    project.build()
    assert project.rows("SELECT id, _file FROM raw ORDER BY 1") == [
        (1, "drop/a.csv"),
        (2, "drop/b.json"),
        (3, "drop/c.parquet"),
    ]
    assert "drop/a.csv" in send(project, a=[(1, "x")]).error()


def test_an_import_refuses_a_corrected_file_but_takes_a_new_day_under_the_same_name(project):
    project.load("t", "id,v\n1,1\n2,2\n")
    with pytest.raises(Exception, match="would be there twice"):
        project.load("t", "id,v\n1,9\n2,2\n", mode="append")
    assert project.load("t", "id,v\n3,3\n", mode="append").rows == 1
    dated = project.root / "2026-01-02.csv"
    project.write({dated.name: "id,v\n4,4\n"}).client.import_files("t", dated, mode="append")
    with pytest.raises(Exception, match="would be there twice"):
        project.write({dated.name: "id,v\n4,5\n"}).client.import_files("t", dated, mode="append")


def test_types_follow_the_first_rows_and_widen_for_fractions(project):
    send(declare(project), a=[]).build()
    send(project, b=[(1, 1)]).build()
    assert project.types("raw")["v"] == "BIGINT"
    send(project, c=[(2, 2.5)]).build()
    assert rows(project) == [(1, 1.0), (2, 2.5)]
    assert 'drop/d.csv: Column "id" is BIGINT' in send(project, d=[("x", 1)]).error()


def test_two_tables_of_a_duckdb_file_and_the_members_of_a_zip(project):
    sources = "[{name: a, from: app.duckdb, from_table: a}, {name: b, from: app.duckdb, from_table: b}, {name: z, from: '*.zip'}]"
    project.write({"sources/s.yml": f"sources: {sources}"})
    for n in (1, 2):
        with duckdb.connect(project.root / "app.duckdb") as database:
            database.execute(
                f"CREATE OR REPLACE TABLE a AS SELECT {n}; CREATE OR REPLACE TABLE b AS FROM a"
            )
        with zipfile.ZipFile(project.root / "day.zip", "w") as archive:
            archive.writestr(f"part{n}.csv", f"n\n{n}\n")
        project.build()
        assert project.rows("FROM a, b, z") == [(n, n, n, "day.zip")]


def test_a_glob_on_s3_downloads_only_what_has_changed(project, s3, monkeypatch):
    monkeypatch.setattr(listing, "_S3_SETTLED_SECONDS", -60)
    s3.put("in/a.csv", b"id,v\n1,1\n")
    s3.put("in/b.csv", b"id,v\n2,2\n")
    declare(project, address=f"s3://{s3.bucket}/in/*.csv").build()
    s3.put("in/b.csv", b"id,v\n2,22\n")
    asked, download = [], Bucket.download
    monkeypatch.setattr(
        Bucket, "download", lambda b, key, to: asked.append(key) or download(b, key, to)
    )
    project.build()
    assert rows(project) == [(1, 1), (2, 22)]
    assert asked == ["in/b.csv"]


@pytest.mark.parametrize(
    "address",
    [
        "mssql://me:hunter2@127.0.0.1:1/app",
        "jdbc:postgresql://127.0.0.1:1/app?password=hunter2",
        "host=127.0.0.1 port=1 password=hunter2",
        "Server=127.0.0.1;Pwd=hunter2",
        "me:hunter2@tcp(127.0.0.1:1)/app",
    ],
)
def test_an_address_of_another_kind_is_refused_without_its_password(project, address):
    with pytest.raises(headrace.HeadraceError) as caught:
        project.client.import_files("t", address)
    for message in (str(caught.value), declare(project, address=address).error()):
        assert "cannot read that address" in message and "hunter2" not in message
