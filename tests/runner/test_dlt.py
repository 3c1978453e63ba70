"""Loaders that return a dlt source, and SQLBuild's `dlt_sources`."""

import json
import sqlite3
from contextlib import closing

LOADER = """
    import json, os
    import dlt
    from headrace.loaders import loader

    @dlt.resource(write_disposition="{}", primary_key="id", columns={{"gone": {{"data_type": "bool", "hard_delete": True}}}})
    def raw_rows(at=dlt.sources.incremental("at", initial_value=0)):
        print("from", at.start_value, os.environ["RUNTIME__DLTHUB_TELEMETRY"])
        yield json.load(open("rows.json"))

    @loader
    def raw(ctx):
        return raw_rows
"""


def declare(project, disposition):
    files = {"sources/s.yml": "sources: [{name: raw, managed: true}]"}
    return project.write(files | {"python/load.py": LOADER.format(disposition)})


def send(project, *rows):
    return project.write({"rows.json": json.dumps(rows)})


def test_the_state_is_committed_with_the_rows(project):
    first = {"id": 1, "at": 1, "byUser": {"name": "a"}, "tags": [1, 2]}
    send(declare(project, "append"), first).build()
    send(project, first, {"id": 2, "at": 2})
    project.write({"models/m.sql": "SELECT error('no') FROM raw"}).failure()
    project.write({"models/m.sql": None}).build()
    assert project.rows("SELECT id, by_user__name, tags FROM raw ORDER BY id") == [
        (1, "a", "[1,2]"),
        (2, None, None),
    ]
    assert "--discard" in send(project, first).error(reload=True)
    assert "--discard" in declare(project, "replace").error()
    starts = [line for line in project.printed() if line.startswith("from")]
    assert starts == [f"from {at} false" for at in (0, 1, 1, 0, 0)]


def test_a_merge_follows_dlts_hints(project):
    send(declare(project, "merge"), {"id": 1, "at": 1}, {"id": 2, "at": 1}).build()
    send(project, {"id": 1, "at": 2, "gone": True}, {"id": 2, "at": 2}, {"id": 2, "at": 3}).build()
    send(project).build()
    assert project.rows("FROM raw") == [(2, 3)]


def test_sqlbuilds_declared_sources(sqlbuild):
    declared = f"""
        dlt_sources:
          - type: sql_database
            config: {{credentials: "sqlite:///{sqlbuild.root}/app.db"}}
            resources:
              - {{name: people, table: t, write_disposition: merge, primary_key: id, incremental: {{cursor_path: v}}}}
          - type: filesystem
            schema: files
            config: {{bucket_url: "{sqlbuild.root}/drop"}}
            resources: [{{name: events, reader: jsonl, write_disposition: replace}}]
    """
    sqlbuild.write({"sources/s.yml": declared, "drop/a.jsonl": '{"n": 1}\n'})
    for statement in (
        "CREATE TABLE t (id INT, v INT); INSERT INTO t VALUES (1, 1)",
        "UPDATE t SET v = 2",
    ):
        with closing(sqlite3.connect(sqlbuild.root / "app.db")) as database:
            database.executescript(statement)
        sqlbuild.build()
    assert sqlbuild.rows("SELECT id, v, n FROM dev.people, files.events") == [(1, 2, 1)]
    sqlbuild.edit("sources/s.yml", "primary_key", "primary_keys")
    assert 'Did you mean "primary_key"' in "".join(sqlbuild.problems())


def test_a_merge_key_replaces_all_rows_that_share_it(project):
    declare(project, "merge").edit(
        "python/load.py", 'primary_key="id"', 'primary_key="id", merge_key="day"'
    )
    send(project, *({"id": n, "at": 1, "day": n // 2} for n in range(4))).build()
    send(project, {"id": 9, "at": 2, "day": 0}, {"id": 2, "at": 2, "day": 5}).build()
    assert project.rows("SELECT id, day FROM raw ORDER BY id") == [(2, 5), (3, 1), (9, 0)]
