"""The lake under kills, many processes and a full disk."""

import multiprocessing
import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

import headrace
from tests.support.projects import REPOSITORY
from tests.support.tables import add, numbers

SCRIPTS = REPOSITORY / "scripts"
ROUNDS = 2


def processes(count):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        [
            "test_crashes",
            "headrace.client",
            "headrace.runner.load_build_commit",
            "headrace.engine.arrow",
        ]
    )
    return ProcessPoolExecutor(count, context)


def test_a_kill_leaves_the_old_commit_or_the_new_one():
    command = [sys.executable, SCRIPTS / "crashes.py", "--kills", "3"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "whole after each of 3 kills" in done.stdout, done.stderr


def write(client, folder, writer):
    """Each row reaches `a` and `b` in one merge, and `direct` with no branch."""
    commits = []
    for n in range(1 + writer * ROUNDS, 1 + (writer + 1) * ROUNDS):
        (file := folder / f"{n}.csv").write_text(f"n\n{n}\n")
        for table in "ab":
            client.import_files(table, file, mode="append", branch=f"b{n}")
        commits.append(client.merge_branch(f"b{n}").hash)
        client.delete_branch(f"b{n}")
        commits.append(client.import_files("direct", file, mode="append").commit)
    return commits


def read(client, stop):
    seen = set()
    while not stop.exists():
        rows = client.query("SELECT (SELECT list(n) FROM a) a, (SELECT list(n) FROM b) b")
        a, b = map(sorted, rows.to_pylist()[0].values())
        assert a == b == sorted(seen | set(a))
        seen.update(a)
        client.gc(grace="0")
    return seen


def test_eight_writers_and_four_readers_lose_and_tear_nothing(project, tmp_path):
    client, stop = project.client, tmp_path / "stop"
    for table in "ab":
        add(project, 0, table)
    with processes(12) as pool:
        readers = [pool.submit(read, client, stop) for _ in range(4)]
        writers = [pool.submit(write, client, tmp_path, writer) for writer in range(8)]
        try:
            commits = {commit for writer in writers for commit in writer.result()}
        finally:
            stop.touch()
        assert set().union(*(reader.result() for reader in readers))
    assert commits <= {commit.hash for commit in client.get_commits()}
    every = list(range(8 * ROUNDS + 1))
    assert numbers(project, table="a") == [0, *numbers(project, table="direct")] == every


def with_little_room(size, client, method, *arguments):
    """The error of a call that can write no file beyond a size, or None."""
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, unlimited[1]))
    try:
        getattr(client, method)(*arguments)
    except headrace.HeadraceError as error:
        return str(error)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)


@pytest.mark.lake("folder")  # A server has its own disk.
@pytest.mark.parametrize("method", ["build", "import_files", "merge", "create_branch"])
def test_a_full_disk_is_named_and_changes_nothing(project, method):
    client = project.client
    for n, branch in enumerate(["main", "dev", "main"]):
        add(project, n, branch=branch)
    rows = "".join(f"{n**3}\n" for n in range(20_000))
    project.write({"u.sql": "SELECT hash(range) FROM range(20000)", "u.csv": f"n\n{rows}"})
    arguments = {"build": (), "import_files": ("u", project.root / "u.csv"), "merge": ("dev",)}
    before, errors = list(client.get_branches()), []
    with processes(1) as pool:
        for size in (0, 33_000, 60_000, 10**9):
            call = (with_little_room, size, client, method, *arguments.get(method, ["new"]))
            if not (error := pool.submit(*call).result()):
                break
            errors.append(error)
            assert list(client.get_branches()) == before and numbers(project) == [0, 2]
    assert errors and all("disk" in e or "too large" in e for e in errors), errors
    assert list(client.get_branches()) != before
