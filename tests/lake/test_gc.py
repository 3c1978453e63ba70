"""What `gc` removes, and what it leaves."""

import shutil
import time

import pytest

import headrace
from headrace.lake.maintenance import gc as garbage
from tests.support.runs import meanwhile
from tests.support.tables import add, numbers, on_both_lakes

HOUR, DAY = 3_600, 86_400


@pytest.fixture
def later(monkeypatch):
    """Sets the clock of `gc` forward by some seconds."""

    class Clock:
        ahead = 0

        def time(self):
            return time.time() + self.ahead

    monkeypatch.setattr(garbage, "time", clock := Clock())
    return lambda seconds: setattr(clock, "ahead", seconds)


def strictly(client):
    return client.gc(older_than="0", grace="0")


def test_history_stays_unless_it_is_asked_for_and_a_dry_run_measures_it(project):
    client = project.client
    sizes = [
        add(project, n, mode="replace") and client.get_table("t").bytes for n in (1, 200, 30000)
    ]
    hashes = [commit.hash for commit in client.get_commits()]
    kept = client.gc(grace="0")
    assert (kept.removed_files, kept.current_bytes, kept.history_bytes) == (
        *(0, sizes[2]),
        sum(sizes[:2]),
    )
    assert (
        "Would remove 2 files"
        in project.run("gc", "--dry-run", "--older-than=0", "--grace=0").stdout
    )
    assert client.gc(older_than="1h", grace="0").removed_files == 0
    assert numbers(project, "main~2") == [1]
    assert strictly(client).removed_bytes == sum(sizes[:2])
    assert [commit.hash for commit in client.get_commits()] == hashes[:1]
    with pytest.raises(headrace.NotFoundError, match="has dropped the tables"):
        numbers(project, "main~1")
    assert strictly(client).removed_files == 0 and numbers(project) == [30000]


def test_tips_and_merge_bases_stay(project):
    add(project, 1)
    project.client.create_tag("v1")
    add(project, 2, mode="replace")
    project.client.create_branch("dev")
    for n, branch in enumerate(["main", "dev"] * 2, 3):
        add(project, n, branch=branch)
    assert strictly(project.client).expired_commits == 3
    project.client.merge("dev")
    assert (numbers(project), numbers(project, "v1")) == ([2, 3, 4, 5, 6], [1])


def test_a_removed_branch_stays_for_a_day_and_its_run_then_says_so(project, later):
    client = project.client
    result = project.write({"t.sql": "SELECT 1 n"}).build(branch="dev")
    client.delete_branch("dev")
    later(23 * HOUR)
    assert client.gc(older_than="1h").removed_files == 0
    assert numbers(project, f"@{result.commit}") == [1]
    later(25 * HOUR)
    assert client.gc().removed_files == 1
    with pytest.raises(headrace.NotFoundError, match="dropped the tables"):
        numbers(project, f"run:{result.run_id}")
    assert project.built() == ["t"] and numbers(project) == [1]


def test_a_failed_run_stays_for_a_week(project, later):
    project.write({"t.sql": "SELECT 1 n", "u.sql": "SELECT error('no') FROM t"})
    run = f"run:{project.failure().run_id}"
    later(6 * DAY)
    assert project.client.gc().waiting_bytes > 0 and numbers(project, run) == [1]
    later(8 * DAY)
    assert project.client.gc().removed_files == 1 and project.client.get_runs() == []


def test_a_tip_that_a_branch_has_just_left_stays_for_its_readers(project):
    client = project.client
    left = add(project, 1).commit
    add(project, 2, mode="replace", branch="dev")
    between = time.time()
    client.merge("dev")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(garbage, "time", type("Clock", (), {"time": lambda: between}))
        strictly(client)
    assert numbers(project, f"@{left}") == [1]


@on_both_lakes
def test_a_live_run_loses_nothing_that_it_reads_reuses_or_writes(project, later):
    client = project.client
    add(project, 1)
    project.write({"reused.sql": "SELECT 10 n"}).build(branch="gone")
    client.delete_branch("gone")
    project.write(
        {"a.sql": "SELECT 100 n", "b.sql": "SELECT a.n + r.n + t.n n FROM a, reused r, t"}
    )
    later(30 * DAY)

    def sweep(event):
        if getattr(event, "id", None) == "model:a":
            add(project, time.time_ns(), mode="replace")
            strictly(client)

    headrace.Client(project.root, listener=sweep).build()
    assert project.rows("FROM a, b, reused") == [(100, 111, 10)]


def test_a_run_on_a_branch_that_is_removed_meanwhile_keeps_its_tables(project, later):
    client = project.client
    add(project, 1, branch="dev")
    project.write({"a.sql": "FROM t"})
    later(30 * DAY)
    meanwhile(project, lambda: client.delete_branch("dev", discard="t") and strictly(client)).build(
        branch="dev"
    )
    assert numbers(project, "dev") == numbers(project, "dev", "a") == [1]


def test_the_spelling_of_the_lakes_path_does_not_matter(tmp_path, project):
    (tmp_path / "link").symlink_to(tmp_path)
    project.client = headrace.Client(project.root, lake=tmp_path / "l[a]ke")
    add(project, 1)
    shutil.copytree(tmp_path / "l[a]ke", tmp_path / "copy")
    for spelling in ("../link/l[a]ke/", "../shop/../l[a]ke", "../copy"):
        done = project.json("gc", "--lake", spelling, "--older-than=0", "--grace=0")
        assert done["removed_files"] == 0 < done["current_bytes"]
    assert numbers(project) == [1]


@pytest.mark.lake("folder")
def test_what_a_killed_writer_left_in_the_folder_goes(folder):
    add(folder, 1)
    (left := folder.root / ".headrace/tmp/killed").mkdir()
    folder.client.gc()
    assert not left.exists()


def test_compaction_keeps_the_rows_and_frees_the_small_files(project):
    header = "MODEL (materialized incremental, incremental_strategy merge, unique_key [n]);"
    project.write({"kept.sql": f"{header} SELECT max(n) n FROM t", "reader.sql": "FROM kept"})
    for n in range(3):
        add(project, n)
        project.build()
    done = project.client.compact_table("kept")
    assert (done.files_before, done.files_after) == (3, 1)
    assert project.built() == [] and project.tip() == done.commit
    assert strictly(project.client).removed_files == 3  # The reader only had rows added.
    assert numbers(project, table="kept") == numbers(project, table="reader") == [0, 1, 2]


@pytest.mark.parametrize("kind", ["BIGINT", "HUGEINT"])
@pytest.mark.parametrize(("size", "needed"), [("1GB", ["c"]), ("1B", ["a", "c"])])
def test_the_cache_keeps_to_its_size_and_gc_makes_nothing_run_again(project, kind, size, needed):
    project.write(
        {
            "headrace.toml": f'name = "shop"\ncache_size = "{size}"\n',
            "a.sql": f"MODEL (materialized none); SELECT 1::{kind} n",
            "b.sql": "FROM a",
        }
    ).build()
    strictly(project.client)
    assert project.built() == []
    assert project.write({"c.sql": "FROM a"}).built() == needed
