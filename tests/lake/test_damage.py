"""Missing, cut and altered files and objects."""

import os
import shlex
import shutil
import sqlite3
from contextlib import closing

import pytest

import headrace
from headrace.core.addresses import user_cache
from headrace.lake import integrity

pytestmark = pytest.mark.lake("folder")

HISTORIES = {
    "append": "MODEL (materialized incremental, incremental_strategy append);",
    "merge": "MODEL (materialized incremental, incremental_strategy merge, unique_key [n]);",
    "snapshot": (
        "MODEL (materialized snapshot, unique_key [n], snapshot_strategy check, check_columns [v]);"
    ),
}
LOADER = """from headrace.loaders import loader

@loader
def events(ctx):
    return [{"n": 1}]
"""
SOURCE = "sources:\n  - name: events\n    managed: true\n    write_strategy: append\n"


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 8] ^= 1
    path.write_bytes(content)


def rot(path):
    """As a failing disk does it, with no sign outside the file."""
    before = path.stat()
    flip(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def files(project, area="data"):
    return set((project.root / ".headrace" / area).glob("*"))


def added(project, write):
    before = files(project)
    write()
    [file] = files(project) - before
    return file


def append(project, n, **options):
    return added(project, lambda: project.load("raw", f"n,v\n{n},1\n", mode="append", **options))


@pytest.mark.parametrize("harm", [os.remove, cut, flip, rot])
@pytest.mark.parametrize("header", HISTORIES.values(), ids=HISTORIES)
def test_a_model_never_builds_on_damaged_history(project, header, harm):
    append(project, 1)
    harm(added(project, project.write({"models/m.sql": f"{header}\nFROM raw"}).build))
    if harm is not rot:
        assert "public.m is damaged" in project.error()
    append(project, 2)
    assert "public.m is damaged" in project.error()


@pytest.mark.parametrize("harm", [os.remove, cut, flip, rot])
def test_no_command_writes_over_or_copies_damage(project, harm, tmp_path):
    client = project.client
    append(project, 1)
    client.create_branch("empty")
    harm(append(project, 2))
    tip = project.tip()
    for write in (
        lambda: append(project, 3),
        lambda: client.compact_table("raw"),
        lambda: client.merge("main", "empty"),
        lambda: client.copy_lake(tmp_path / "copy"),
        lambda: project.rows("FROM raw"),
        project.write({"models/m.sql": "FROM raw"}).build,
    ):
        with pytest.raises(headrace.HeadraceError, match=r"is damaged: its file .*lake verify"):
            write()
    assert project.tip() == tip
    project.load("raw", "n\n7\n", mode="replace")
    assert project.rows("FROM raw") == [(7,)]


def test_rot_in_a_large_table_is_not_copied_into_new_files(project, monkeypatch):
    monkeypatch.setattr(integrity, "_SMALL_TABLE_SIZE", 0)
    append(project, 1)
    file = append(project, 2)
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(b"DuckDB", b"DuckDC"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(headrace.DataError, match="does not match its checksum"):
        project.client.compact_table("raw")


@pytest.mark.parametrize("header", ["", HISTORIES["append"]])
def test_rot_in_a_large_input_is_not_published_or_reused(project, monkeypatch, header):
    monkeypatch.setattr(integrity, "_SMALL_TABLE_SIZE", 0)
    file = added(project, lambda: project.load("raw", "n\n123456789\n"))
    before, whole = file.stat(), file.read_bytes()
    file.write_bytes(whole.replace(*(n.to_bytes(4, "little") for n in (123456789, 123456788))))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    view = "MODEL (materialized view);\nFROM raw"
    project.write({"models/v.sql": view, "models/m.sql": f"{header}\nFROM v"})
    assert "public.raw is damaged" in project.error()
    file.write_bytes(whole)
    project.build()
    assert project.rows("FROM m") == [(123456789,)]


def test_a_model_on_s3_fails_until_its_input_is_restored(project, s3):
    project.client.init_lake(f"s3://{s3.bucket}/lake", endpoint=s3.endpoint)
    project.load("raw", "n\n1\n")
    [key] = s3.keys("lake/data")
    place = {"Bucket": s3.bucket, "Key": key}
    body = s3.client.get_object(**place)["Body"].read()
    s3.client.put_object(**place, Body=body.replace(b"DuckDB", b"DuckDC"))
    shutil.rmtree(user_cache() / "blocks")
    assert "public.raw is damaged" in project.write({"models/m.sql": "FROM raw"}).error()
    s3.client.put_object(**place, Body=body)
    assert project.built() == ["m"]


@pytest.mark.parametrize("harm", [os.remove, cut, flip, rot])
def test_a_table_that_can_be_rebuilt_is(project, harm):
    file = added(project, project.write({"models/m.sql": "FROM range(9)"}).build)
    assert project.built() == []
    harm(file)
    if harm is rot:
        assert not project.client.verify_lake().whole
    assert project.built() == ["m"]
    assert project.rows("SELECT sum(range) FROM m") == [(36,)]
    [earlier] = project.client.verify_lake().tables
    assert (earlier.table, earlier.ref) == ("public.m", None)


def test_a_loader_that_appends_is_refused_and_its_table_can_be_dropped(project):
    project.write({"loaders/events.py": LOADER, "sources/raw.yml": SOURCE})
    flip(added(project, project.build))
    assert "is damaged" in project.error()
    [table] = project.client.verify_lake().tables
    project.run(*shlex.split(table.command)[1:])
    project.build()
    assert project.rows("FROM events") == [(1,)]


def test_an_altered_unstored_result_is_made_again(project):
    models = {"models/a.sql": "MODEL (materialized none);\nFROM range(9)"}
    project.write(models | {"models/b.sql": "FROM a"}).build()
    [file] = files(project, "cache")
    flip(file)
    assert project.write({"models/b.sql": "SELECT range + 1 n FROM a"}).built() == ["a", "b"]


def test_a_file_that_was_only_touched_is_whole(project):
    os.utime(added(project, project.write({"models/m.sql": "FROM range(9)"}).build))
    assert project.built() == []


@pytest.mark.parametrize("harm", [os.remove, cut, rot])
def test_verify_names_the_table_and_the_way_back(project, harm):
    append(project, 1)
    project.load("other", "n\n1\n")
    whole, file = project.tip(), append(project, 2)
    append(project, 3)
    project.client.create_tag("v1")
    assert project.client.verify_lake().whole
    assert project.events[-1].files_done == project.events[-1].files == 4
    harm(file)
    branch, tag = project.json("lake", "verify", code=1)["tables"]
    assert (branch["table"], branch["ref"], branch["last_whole"]) == ("public.raw", "main", whole)
    assert file.name in branch["faults"][0] and (tag["ref"], tag["command"]) == ("v1", None)
    project.run(*shlex.split(branch["command"])[1:])
    assert project.rows("SELECT n FROM raw") == [(1,)]


@pytest.mark.parametrize("kind", ["Manifest", "TableVersion", "Tree", "Commit", "Names"])
@pytest.mark.parametrize("change", ["DELETE FROM objects", "UPDATE objects SET body = x'00'"])
def test_verify_finds_damaged_objects(project, kind, change):
    append(project, 1)
    with closing(sqlite3.connect(project.root / ".headrace/catalog.sqlite")) as db, db:
        db.execute(f"{change} WHERE CAST(body AS TEXT) ->> 'type' = ?", [kind])
    found = project.client.verify_lake()
    assert found.catalog and not found.whole
    if kind in ("Manifest", "TableVersion"):
        assert [each.table for each in found.tables] == ["public.raw"]


def test_what_gc_dropped_is_no_damage(project):
    for n in range(3):
        project.load("raw", f"n\n{n}\n", mode="replace")
    project.client.gc(older_than="0", grace="0")
    assert "1 file (" in (said := project.run("lake", "verify").stdout) and "is whole" in said


@pytest.mark.parametrize(("is_missing", "is_large"), [(True, True), (True, False), (False, False)])
def test_damage_on_s3_is_found(project, s3, is_missing, is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr(integrity, "_SMALL_TABLE_SIZE", 0)
        monkeypatch.setattr(integrity, "_MANY_FILES", 0)
    project.client.init_lake(f"s3://{s3.bucket}/lake", endpoint=s3.endpoint)
    project.load("raw", "n\n1\n")
    [key] = s3.keys("lake/data")
    place = {"Bucket": s3.bucket, "Key": key}
    if is_missing:
        s3.client.delete_object(**place)
    else:
        body = s3.client.get_object(**place)["Body"].read()
        s3.client.put_object(**place, Body=body.replace(b"DuckDB", b"DuckDC"))
    assert [each.table for each in project.client.verify_lake().tables] == ["public.raw"]
    with pytest.raises(headrace.DataError, match="is damaged"):
        project.load("raw", "n\n2\n", mode="append")
