"""`main@2026-03-01`: a branch as it was at a time."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone

import pytest

import headrace
from tests.support.tables import on_both_lakes


def now():
    return datetime.now(UTC)


def at(client, branch, moment):
    return next(client.get_commits(f"{branch}@{moment.isoformat()}")).hash


@on_both_lakes
def test_any_time_gives_the_tip_that_was_seen_then(project, new_lake):
    client, chance, seen = project.client, random.Random(1), []
    client.create_branch("dev")
    for n in range(24):
        branch, other = chance.sample(["main", "dev"], 2)
        if (act := chance.random()) < 0.5 or n < 4:
            client.create_namespace(f"n{n}", branch)
        elif act < 0.9:
            client.merge(other, branch)
        else:
            client.rollback(branch=branch)
        seen.append((now(), {each.name: each.hash for each in client.get_branches()}))
    client.rename_branch("dev", "work")
    for moment, tips in seen:
        assert at(client, "main", moment.replace(tzinfo=None)) == tips["main"]
        assert at(client, "work", moment.astimezone(timezone(timedelta(hours=-5)))) == tips["dev"]
    client.delete_branch("work")
    client.create_branch("work")
    with pytest.raises(headrace.NotFoundError, match="There was no branch work at"):
        at(client, "work", seen[-1][0])


@pytest.mark.lake("folder")
def test_gc_counts_from_the_merge_and_bad_times_are_explained(project):
    client = project.client
    project.load("t", "n\n1\n")
    early = now()
    project.load("t", "n\n2\n", mode="replace")
    project.load("t", "n\n3\n", mode="replace", branch="dev")
    made = now()
    client.merge("dev")
    with closing(sqlite3.connect(project.root / ".headrace/catalog.sqlite")) as db, db:
        # The merge, as if it were made two days from now.
        [(key, body)] = db.execute(
            "SELECT key, body FROM records WHERE kind = 'moved' AND key = ?",
            [f"main {project.tip()}"],
        )
        later = body.replace(body[2:12], str((now() + timedelta(2)).date()).encode(), 1)
        db.execute("UPDATE records SET body = ? WHERE key = ?", [later, key])
    client.gc(older_than="0s", grace="0s")
    assert project.rows("FROM t", ref=f"main@{made.isoformat()}") == [(2,)]
    assert project.rows("FROM t", ref=f"main@{(now() + timedelta(4)).date()}") == [(3,)]
    client.create_tag("v1")
    for ref, message in {
        f"main@{early.isoformat()}": "`gc` has dropped",
        "main@2001-03-01T09:00": "no branch main at 2001-03-01 09:00:00 UTC",
        "main@2026-02-30": "is not a time",
        "v1@2026-03-01": "never moves",
        "@2026-03-01": "is not a ref",
    }.items():
        with pytest.raises(headrace.LakeError, match=message):
            client.query("FROM t", ref=ref)


@pytest.mark.lake("folder")
def test_without_recorded_moves_only_what_is_certain_is_answered(project):
    built = project.write({"a.sql": "SELECT 1"}).build().commit
    first = now()
    project.write({"a.sql": "SELECT 2"}).build(branch="dev")
    second = now()
    project.client.merge("dev")
    with closing(sqlite3.connect(project.root / ".headrace/catalog.sqlite")) as db, db:
        db.execute("DELETE FROM records WHERE kind = 'moved'")
    assert at(project.client, "main", first) == built
    with pytest.raises(headrace.NotFoundError, match="may have been merged later"):
        at(project.client, "main", second)
