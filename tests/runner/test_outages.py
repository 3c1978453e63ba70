"""Loaders that say which rows are deleted, and loaders whose source is down."""

import json
import sqlite3
from contextlib import closing

import pytest

LOADER = """
    import json
    from headrace.loaders import loader

    @loader
    def raw(ctx):
        return json.load(open("rows.json"))
"""


def declare(project, options):
    return project.write(
        {
            "python/load.py": LOADER,
            "sources/s.yml": f"sources: [{{name: raw, managed: true, {options}}}]",
            "models/m.sql": 'FROM __source("raw")',
        }
    )


def send(project, *rows):
    return project.write({"rows.json": json.dumps(rows)})


def test_the_latest_of_a_keys_rows_and_deletions_wins(project):
    declare(project, "write_strategy: merge, unique_key: id, cursor_column: at, deleted_column: x")
    first = [{"id": key, "at": 5, "v": "old"} for key in range(1, 6)]
    send(project, *first, {"id": 5, "at": 6, "x": True}).build()
    before = project.tip()
    send(
        project,
        {"id": 1, "at": 5, "x": True},
        {"id": 2, "at": 4, "x": True},
        {"id": 3, "at": 7, "v": "back", "x": False},
        {"id": 3, "at": 6, "x": True},
        {"id": 9, "at": 6, "x": True},
    ).build()
    assert project.rows("FROM m ORDER BY id") == [(2, 5, "old"), (3, 7, "back"), (4, 5, "old")]
    assert len(project.rows("FROM m", ref=f"@{before}")) == 4
    assert 'has no "at"' in send(project, {"id": 2, "at": None, "x": True}).error()


def test_without_a_cursor_a_deletion_needs_only_its_key(project):
    declare(project, "write_strategy: merge, unique_key: id, deleted_column: x")
    send(project, {"id": 1, "v": 1}, {"id": 2, "v": 2}).build()
    send(project, {"id": 1, "x": True}).build()
    assert project.rows("FROM m") == [(2, 2)]
    assert "both writes and deletes" in send(project, {"id": 2, "x": 1}, {"id": 2, "v": 3}).error()
    assert "needs write_strategy merge" in declare(project, "deleted_column: x").problems()[0]


@pytest.mark.parametrize("keeps", [True, False])
def test_a_source_that_is_down(project, keeps):
    declare(project, "on_error: keep" if keeps else "")
    assert "rows.json" in project.error()  # There are no last rows yet.
    send(project, {"id": 1}).build()
    project.write({"rows.json": None, "models/n.sql": "SELECT count(*) FROM m"})
    if not keeps:
        assert "rows.json" in project.error()
        return
    done = project.run("build")
    assert "rows.json" in done.stderr and "public.raw keeps its last rows" in done.stderr
    assert project.rows("FROM n") == [(1,)]


def test_the_tables_of_a_database_keep_their_rows_together(project):
    def change(script):
        with closing(sqlite3.connect(project.root / "app.db")) as database:
            database.executescript(script)

    entries = (f"{{name: {t}, from: app.db, from_table: {t}, on_error: keep}}" for t in "ab")
    project.write({"sources/s.yml": f"sources: [{', '.join(entries)}]"})
    change("CREATE TABLE a (n INT); INSERT INTO a VALUES (1); CREATE TABLE b AS SELECT n FROM a")
    project.build()
    change("UPDATE a SET n = 2; DROP TABLE b")
    assert len(project.build().problems) == 2
    assert project.rows("FROM a, b") == [(1, 1)]
    change("CREATE TABLE b AS SELECT n FROM a")
    assert not project.build().problems and project.rows("FROM a, b") == [(2, 2)]
