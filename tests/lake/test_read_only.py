"""A lake that may not be written to."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.projects import COMMAND

pytestmark = pytest.mark.lake("folder")

#: Permissions hold for root only once it has given up its right to ignore them.
BOUND = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


@pytest.mark.skipif(bool(BOUND) and not shutil.which("setpriv"), reason="root ignores permissions")
@pytest.mark.parametrize("left", [(), ("-wal",), ("-wal", "-shm")])
def test_it_can_be_read_verified_and_copied_but_not_written(project, tmp_path, left):
    def run(*words, code=0):
        command = [*BOUND, *COMMAND, *words, "--lake", str(backup)]
        done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    project.load("t", "n\n1\n")
    lake, backup = project.root / ".headrace", tmp_path / "backup"
    with closing(sqlite3.connect(lake / "catalog.sqlite")) as reader:
        if left:  # While a connection is open, commits stay in the WAL.
            reader.execute("SELECT * FROM refs").fetchall()
        project.load("t", "n\n4711\n", mode="append")
        shutil.copytree(lake, backup)
    if left == ("-wal",):
        (backup / "catalog.sqlite-shm").unlink()
    assert all((backup / f"catalog.sqlite{suffix}").stat().st_size for suffix in left)
    for path in (paths := [backup, *backup.rglob("*")]):
        path.chmod(0o555)
    assert "4711" in run("query", "FROM t")
    if not left:
        assert "Import public.t" in run("log")
        assert "4711" in run("diff", "main~1", "--rows")
        assert "is whole" in run("lake", "verify")
        assert "Copied" in run("lake", "copy", str(backup), str(tmp_path / "copy"))
        for write in (["build"], ["gc"], ["rollback"]):
            assert f"is read-only: you may not write to {backup}" in run(*write, code=1)
    assert {backup, *backup.rglob("*")} == set(paths)
