"""Lakes of other formats. scripts/make_lake_fixture.py made the archive."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

import headrace
from headrace.lake.catalog.interface import FORMAT_VERSION
from headrace.lake.format import objects, records
from headrace.lake.lake import Lake
from headrace.pipeline.actions import ActionOutcome
from headrace.pipeline.fingerprint import Fingerprint
from tests.support.projects import REPOSITORY
from tests.support.tables import add, numbers

RECORDS = {
    "result": objects.Result,
    "passed": bool,
    "latest": Fingerprint,
    "outcomes": list[ActionOutcome],
    "released": bool,
    "run": records.RunRecord,
    "report": records.RunReport,
    "journal": list[records.JournalEntry],
}


@pytest.fixture
def lake(project, tmp_path):
    shutil.unpack_archive(REPOSITORY / "tests/fixtures/lake_format_1.zip", tmp_path / "lake")
    project.client = headrace.Client(project.root, lake=tmp_path / "lake")
    return tmp_path / "lake"


def test_every_object_and_record_of_format_1_is_understood(lake):
    with Lake.open(lake) as opened:
        store, kinds = opened.store, Counter()
        for key, body in store.catalog.objects(store.catalog.object_times()).items():
            kind = getattr(objects, json.loads(body)["type"])
            assert store.add(store.get(key, kind)) == key
            kinds[kind.__name__] += 1
        assert set(kinds) == {"Commit", "Tree", "TableVersion", "Manifest", "Names", "Text"}
        assert all(store.recall_all(kind, shape) for kind, shape in RECORDS.items())
        results = store.recall_all("result", objects.Result).values()
        assert all(opened.is_whole(result.table) for result in results)


def test_format_1_gives_its_tables_history_and_runs(project, lake):
    client = project.client
    assert project.rows("FROM sales ORDER BY n") == [
        (date(2026, 1, 5), 1, None),
        (date(2026, 2, 5), 2, "x"),
    ]
    assert client.get_table("sales").partitioned_by == ("month(day)",)
    assert project.text("FROM types") == [
        (
            *("9007199254740993", "1.25", "nan", "1 day", "2026-01-05 01:02:03.123456789"),
            *("{'a': [1, NULL]}", "{k=größe}"),
        )
    ]
    assert project.rows("SELECT n, twice(4), (FROM public__open.seen) FROM seen") == [(20, 8, 30)]
    assert numbers(project, "v1", "raw.events") == [1, 2]
    assert [each.name for each in client.get_namespaces()] == ["empty", "public", "raw"]
    commits = list(client.get_commits())
    sizes = [len(numbers(project, commit.ref, "raw.events")) for commit in commits]
    assert sizes == [4, 4, 3, 2, 3, 2, 2]
    assert (len(commits[1].parents), commits[1].properties) == (2, {"ticket": "7"})
    with pytest.raises(headrace.NotFoundError, match="dropped the tables"):
        project.tables(ref="v1~2")
    failed, _, first = client.get_runs()
    assert (failed.status, numbers(project, f"run:{failed.id}", "kept")) == ("failed", [7])
    assert (first.author, first.parameters) == ("ada", {"low": 1})
    assert "sum(n)" in client.get_run(first.id).code["model:seen"]
    assert "hello" in [entry.text for entry in client.get_run_logs(first.id)]


def test_format_1_can_be_worked_on(project, lake):
    assert add(project, 1, "raw.events").skipped
    add(project, 6, "raw.events")
    project.client.merge("open")
    project.client.gc(older_than="0", grace="0")
    assert numbers(project, table="raw.events") == [1, 2, 3, 4, 5, 6]
    assert Path(project.client.get_table("sales").metadata_location).exists()


def test_every_call_refuses_a_newer_format_and_touches_nothing(project, lake):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in lake.rglob("*")}

    with closing(sqlite3.connect(lake / "catalog.sqlite")) as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before, client = files(), project.write({"a.sql": "SELECT 1 n"}).client
    for call in (
        *(client.build, client.plan, client.get_runs, client.rollback),
        lambda: client.gc(older_than="0", grace="0"),
        lambda: client.merge("open"),
        lambda: client.create_branch("new"),
        lambda: client.compact_table("raw.events"),
        lambda: numbers(project, table="sales"),
        lambda: add(project, 1),
    ):
        with pytest.raises(headrace.HeadraceError, match="Upgrade Headrace"):
            call()
    assert files() == before


def test_format_1_is_left_as_it_is_until_the_first_write(project, lake):
    def state():
        with closing(sqlite3.connect(lake / "catalog.sqlite")) as db:
            [(version,)] = db.execute("PRAGMA user_version")
        return version, {path: path.stat().st_mtime_ns for path in lake.glob("data/*")}

    before, client = state(), project.client
    assert numbers(project, table="raw.events") and list(client.get_commits())
    found = client.verify_lake()
    assert found.whole and found.without_checksum == found.files > 0
    assert state() == before and before[0] == 1
    client.create_tag("later")
    assert state()[0] == FORMAT_VERSION == 2
