"""A source whose `from` is a database mirrors its table."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress

import duckdb
import pytest

from tests.ingest.test_databases import VALUES
from tests.support import servers
from tests.support.servers import Proxy

MERGE = "write_strategy: merge, unique_key: [id], cursor_column: changed"


@pytest.fixture
def declare(project, monkeypatch):
    def write(address, **tables):
        monkeypatch.setenv("APP_DB", address)
        lines = (
            f'  - {{name: {name}, from: "${{ENV:APP_DB}}", from_table: {name}, {options}}}\n'
            for name, options in tables.items()
        )
        models = {f"models/all_{name}.sql": f'FROM __source("{name}")' for name in tables}
        project.write({"sources/app.yml": f"sources:\n{''.join(lines)}", **models})

    return write


def people(database, key="PRIMARY KEY", count=3):
    rows = ", ".join(f"({n}, 'name {n} {'x' * 200}', 10)" for n in range(count))
    database.execute(
        f"CREATE TABLE t (id int {key}, name text, changed int)", f"INSERT INTO t VALUES {rows}"
    )


def assert_mirrored(project, database):
    project.build()
    assert Counter(project.rows("FROM all_t")) == Counter(database.execute("SELECT * FROM t"))


@pytest.mark.parametrize(("key", "options"), [("PRIMARY KEY", MERGE), ("", "")])
def test_random_changes_all_arrive(project, application, declare, key, options):
    people(application, key, 12)
    declare(application.address, t=options)
    assert_mirrored(project, application)
    chance = random.Random(1)
    for step in range(8):
        one, new = chance.randrange(12), 100 + step
        changes = [
            f"INSERT INTO t VALUES ({new}, 'late', 1)",
            f"UPDATE t SET name = {chance.choice(['NULL', repr(''), repr('-')])} WHERE id = {one}",
            f"UPDATE t SET changed = -changed WHERE id = {chance.randrange(12)}",
            f"UPDATE t SET id = -{new} WHERE id = {chance.randrange(12)}",
            f"DELETE FROM t WHERE id = {chance.randrange(12)}",
            *([] if key else [f"INSERT INTO t SELECT * FROM t WHERE id = {one}"] * 2),
        ]
        application.execute(*chance.sample(changes, chance.randint(1, 3)))
        assert_mirrored(project, application)


def test_no_change_rebuilds_nothing_and_a_deleted_row_stays_in_history(
    project, application, declare
):
    people(application)
    declare(application.address, t=MERGE)
    project.build()
    first = project.tip()
    assert "all_t" not in project.built() and project.tip() == first
    application.execute("UPDATE t SET name = name WHERE id = 1")
    assert "all_t" not in project.built()
    application.execute("DELETE FROM t WHERE id = 1")
    assert_mirrored(project, application)
    assert project.rows("SELECT count(*) FROM all_t", ref=f"@{first}") == [(3,)]


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
@pytest.mark.parametrize("read", ["keyed", "keyless", "view"])
def test_unchanged_rows_stay_off_the_network(project, request, declare, kind, read):
    """Also shows that both sides hash each type alike."""
    database = request.getfixturevalue(f"in_{kind}")
    cases = [case for case in VALUES[kind] if not any(w in case[1] for w in ("repeat", "BC"))]
    if kind == "postgres":
        database.execute("CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN price numeric(6,2)")
    columns = ", ".join(f"c{n} {case[0]}" for n, case in enumerate(cases))
    values, base = ", ".join(case[1] for case in cases), "base" if read == "view" else "t"
    database.execute(
        f"CREATE TABLE {base} (id int {'PRIMARY KEY' * (read == 'keyed')}, pad text, {columns})",
        f"INSERT INTO {base} VALUES "
        + ", ".join(f"({n}, repeat('x', 9000), {values})" for n in range(100)),
        f"INSERT INTO {base} (id, pad) VALUES (100, repeat('x', 90000))",
        *["CREATE VIEW t AS SELECT * FROM base"] * (read == "view"),
    )
    with Proxy(database.port) as proxy:
        declare(database.through(proxy), t="")
        project.build()
        whole, proxy.bytes_back = proxy.bytes_back, 0
        database.execute("UPDATE t SET pad = 'new' WHERE id = 5", "DELETE FROM t WHERE id = 6")
        project.build()
        assert proxy.bytes_back < whole / 20
    assert project.rows("SELECT count(*), min(pad) FROM all_t") == [(100, "new")]


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_a_transaction_that_was_open_during_a_sync_arrives_later(project, request, declare, kind):
    database = request.getfixturevalue(f"in_{kind}")
    people(database)
    declare(database.address, t=MERGE)
    with closing(database.connect()) as slow:
        for statement in ("BEGIN", "SAVEPOINT a", "UPDATE t SET name = 'slow' WHERE id = 0"):
            slow.cursor().execute(statement)
        database.execute("INSERT INTO t VALUES (9, 'quick', 99)")
        assert_mirrored(project, database)
        slow.cursor().execute("COMMIT")
    assert_mirrored(project, database)


def test_tables_are_read_at_one_moment(project, application, declare, monkeypatch):
    from headrace.ingest.databases.database import SourceDatabase

    application.execute("CREATE TABLE a (id int)", "CREATE TABLE b (id int)")
    fetch = SourceDatabase.fetch

    def fetch_then_write(*arguments, **options):
        fetched = fetch(*arguments, **options)
        application.execute("INSERT INTO a VALUES (1)", "INSERT INTO b VALUES (1)")
        return fetched

    monkeypatch.setattr(SourceDatabase, "fetch", fetch_then_write)
    declare(application.address, a="", b="")
    for _ in range(3):
        project.build()
        assert project.rows("FROM all_a") == project.rows("FROM all_b")
    assert project.rows("FROM all_a")


def test_columns_follow_the_database(project, application, declare):
    people(application)
    declare(application.address, t=MERGE)
    project.build()
    for change in (
        "ADD COLUMN age int DEFAULT 7",
        "RENAME COLUMN age TO years",
        "DROP COLUMN name",
    ):
        application.execute(f"ALTER TABLE t {change}")
        assert_mirrored(project, application)
    assert list(project.types("all_t")) == ["id", "changed", "years"]


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TYPE mood RENAME VALUE 'glad' TO 'happy'",
        "ALTER TABLE t DROP COLUMN n; ALTER TABLE t ADD COLUMN n int DEFAULT 5",
        "ALTER TABLE t DETACH PARTITION low; ALTER TABLE t ATTACH PARTITION spare DEFAULT",
        "ALTER TABLE t RENAME TO old; ALTER TABLE spare RENAME TO t",
    ],
)
def test_a_change_that_writes_no_row_arrives(project, in_postgres, declare, change):
    in_postgres.execute(
        "CREATE TYPE mood AS ENUM ('glad');"
        "CREATE TABLE t (id int PRIMARY KEY, m mood, n int) PARTITION BY RANGE (id);"
        "CREATE TABLE low PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 'glad', 1);"
        "CREATE TABLE spare (LIKE t INCLUDING ALL); INSERT INTO spare VALUES (1, 'glad', 2)"
    )
    declare(in_postgres.address, t="")
    project.build()
    in_postgres.execute(change)
    assert_mirrored(project, in_postgres)


def test_a_table_that_is_empty_or_gone_keeps_its_rows(project, application, declare):
    people(application)
    declare(application.address, t=MERGE)
    project.build()
    application.execute("DELETE FROM t")
    assert "is empty in the database, and had 3 rows" in project.error()
    project.build(discard=["t"])
    assert project.rows("FROM all_t") == []
    application.execute("INSERT INTO t VALUES (1, 'back', 1)")
    assert_mirrored(project, application)
    application.execute("DROP TABLE t")
    assert 'has no table "t"' in project.error()


def test_a_key_must_be_unique(project, application, declare):
    people(application, key="")
    declare(application.address, t=MERGE)
    project.build()
    application.execute("INSERT INTO t VALUES (1, 'again', 11)")
    assert "repeat 1 value of the key (id)" in project.error()
    declare(application.address, t="write_strategy: merge, unique_key: [idd]")
    assert 'Did you mean "id"?' in project.error()


def test_declared_types_apply_to_later_rows_too(project, application, declare):
    people(application)
    declare(application.address, t=f"{MERGE}, columns: [{{name: changed, type: DOUBLE}}]")
    project.build()
    application.execute("UPDATE t SET changed = 11 WHERE id = 1")
    assert_mirrored(project, application)
    assert project.types("all_t")["changed"] == "DOUBLE"


def test_an_append_keeps_rows_that_the_database_drops(project, in_sqlite, declare):
    people(in_sqlite)
    declare(in_sqlite.address, t="write_strategy: append, cursor_column: changed")
    project.build()
    in_sqlite.execute("DELETE FROM t WHERE id = 0", "INSERT INTO t VALUES (3, 'late', 1)")
    project.build()
    assert project.rows("SELECT id FROM all_t ORDER BY id") == [(0,), (1,), (2,), (3,)]
    assert "all_t" not in project.built()


def test_rows_that_are_marked_as_deleted_go_and_can_come_back(project, application, declare):
    people(application)
    application.execute("ALTER TABLE t ADD COLUMN gone boolean")
    declare(application.address, t=f"{MERGE}, deleted_column: gone")
    for marked in (0, 1, 5):
        application.execute(f"UPDATE t SET gone = (id = {marked})")
        project.build()
        assert sorted(project.rows("SELECT id FROM all_t")) == [
            (n,) for n in range(3) if n != marked
        ]
    assert "gone" not in project.types("all_t")


def test_a_table_that_stays_empty_needs_no_commit(project, application, declare):
    application.execute("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE other (id int)")
    declare(application.address, t="")
    project.build()
    tip = project.tip()
    application.execute("INSERT INTO other VALUES (1)")
    project.build()
    assert project.tip() == tip


def test_one_table_that_cannot_be_read_leaves_the_others_readable(project, in_postgres, declare):
    people(in_postgres)
    in_postgres.execute("CREATE VIEW a AS SELECT 100 / (id - 50) AS n FROM t")
    declare(in_postgres.address, a="on_error: keep", t=MERGE)
    project.build()
    in_postgres.execute("INSERT INTO t VALUES (50, 'zero', 1)")
    assert_mirrored(project, in_postgres)
    assert project.rows("SELECT count(*) FROM all_a") == [(3,)]


@pytest.mark.parametrize("key", ["n", "n * 1000", "'k' || n", "n::smallint"])
def test_deleted_rows_are_found_by_any_key(project, in_postgres, declare, key):
    in_postgres.execute(
        f"CREATE TABLE t AS SELECT {key} AS id, n FROM generate_series(-130, 130) AS n;"
        "ALTER TABLE t ADD PRIMARY KEY (id)"
    )
    with Proxy(in_postgres.port) as proxy:
        declare(in_postgres.through(proxy), t="")
        project.build()
        in_postgres.execute("DELETE FROM t WHERE n IN (-65, -64, -1, 0, 63) OR n > 125")
        assert_mirrored(project, in_postgres)
        assert not any(b"SELECT left(md5" in piece for piece in proxy.sent)


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_no_record_of_a_run_holds_the_password(project, request, declare, kind):
    database = request.getfixturevalue(f"in_{kind}")
    people(database)
    declare(database.address, t=MERGE)
    shown = str(project.build())
    wrong = database.address.replace("hush", "hush-wrong")
    project.edit("sources/app.yml", "${ENV:APP_DB}", wrong)
    shown += project.error() + str(project.client.dag()) + str(project.events)
    kept = b"".join(p.read_bytes() for p in (project.root / ".headrace").rglob("*") if p.is_file())
    assert "tester" in shown and "hush" not in shown and b"hush" not in kept


def test_a_reload_keeps_the_rows_outside_the_span(project, in_sqlite, declare):
    people(in_sqlite)
    declare(in_sqlite.address, t="write_strategy: delete_insert, cursor_column: id")
    project.build()
    in_sqlite.execute("DELETE FROM t WHERE id = 0")
    project.build(reload=True)
    assert project.rows("SELECT count(*) FROM all_t") == [(3,)]


def test_collected_rows_are_not_dropped_unasked(project, in_sqlite, declare):
    people(in_sqlite)
    declare(in_sqlite.address, t="write_strategy: append")
    project.build()
    in_sqlite.execute("DELETE FROM t WHERE id = 0")
    assert "would drop 1 row" in project.error(reload=True)
    declare(in_sqlite.address, t=f"{MERGE}, on_error: keep")
    assert "would drop 1 row" in project.error()
    project.build(discard=["t"])
    assert project.rows("SELECT count(*) FROM all_t") == [(2,)]


def test_a_mirror_is_not_taken_for_the_only_copy(project, in_sqlite, declare):
    people(in_sqlite)
    declare(in_sqlite.address, t=MERGE)
    project.build()
    project.client.create_branch("trial")
    in_sqlite.execute("DELETE FROM t WHERE id = 0")
    project.build(branch="trial")
    project.client.delete_branch("trial")
    declare(in_sqlite.address, t="")
    assert_mirrored(project, in_sqlite)


@pytest.mark.parametrize("key", ["", ", unique_key: [id]"])
def test_a_new_column_does_not_double_an_append(project, in_sqlite, declare, key):
    people(in_sqlite)
    declare(in_sqlite.address, t=f"write_strategy: append{key}")
    project.build()
    in_sqlite.execute(
        "DELETE FROM t WHERE id = 0",
        "ALTER TABLE t ADD COLUMN age int DEFAULT 7",
        "INSERT INTO t VALUES (3, 'new', 1, 8)",
    )
    project.build()
    assert "all_t" not in project.built()
    old = None if key else 7
    expected = [(0, None), (1, old), (2, old), (3, 8)]
    assert project.rows("SELECT id, age FROM all_t ORDER BY id") == expected


def test_a_key_that_repeats_only_in_the_lake_is_refused(project, application, declare):
    application.execute(
        "CREATE TABLE t (id varchar(9) PRIMARY KEY, changed int)",
        "INSERT INTO t VALUES ('7', 1), ('007', 2)",
    )
    declare(application.address, t=f"{MERGE}, columns: [{{name: id, type: INTEGER}}]")
    assert "repeat 1 value of the key (id)" in project.error()
    if application.kind == "sqlite":
        application.execute("INSERT INTO t VALUES (NULL, 3), (NULL, 4)")
        declare(application.address, t=MERGE)
        assert "repeat 1 value of the key (id)" in project.error()


def test_frequent_syncs_leave_few_files(project, in_postgres, declare):
    people(in_postgres)
    declare(in_postgres.address, t=MERGE)
    for n in range(10, 30):
        in_postgres.execute(f"INSERT INTO t VALUES ({n}, 'new', 1)")
        assert_mirrored(project, in_postgres)
    assert project.client.compact_table("t").files_before < 16


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_branches_and_rollbacks_catch_up_from_where_they_are(project, request, declare, kind):
    """With odd names, and a composite key whose case MySQL ignores."""
    database = request.getfixturevalue(f"in_{kind}")
    database.execute(
        'CREATE TABLE t ("a ""{}%s" varchar(9), "new" int, "side" text, '
        'PRIMARY KEY ("new", "a ""{}%s"))',
        "INSERT INTO t VALUES ('a', 1, 'x'), ('b', 1, 'x'), ('a', 2, 'x'), ('c', 3, NULL)",
    )
    declare(database.address, t="")
    project.build()
    first = project.tip()
    project.client.create_branch("trial")
    database.execute("""UPDATE t SET "a ""{}%s" = 'A' WHERE "new" = 2""")
    project.build(branch="trial")
    database.execute("""UPDATE t SET "side" = 'X ' WHERE "new" = 1""")
    project.write({"models/broken.sql": 'SELECT error(side) AS e FROM __source("t")'})
    project.error()
    project.write({"models/broken.sql": None})
    database.execute("""DELETE FROM t WHERE "new" = 3""")
    assert_mirrored(project, database)
    project.run("merge", "trial", "--take", "*")
    assert_mirrored(project, database)
    project.run("rollback", f"@{first}")
    assert_mirrored(project, database)
    database.execute("TRUNCATE t", "INSERT INTO t VALUES ('z', 9, 'again')")
    assert_mirrored(project, database)


def test_a_declared_type_follows_the_time_zone(project, in_postgres, declare):
    in_postgres.execute("CREATE TABLE t AS SELECT timestamptz '2020-01-01 20:00Z' AS day")
    declare(in_postgres.address, t="columns: [{name: day, type: TIMESTAMP}]")
    for zone, expected in (("UTC", "2020-01-01 20:00:00"), ("Asia/Tokyo", "2020-01-02 05:00:00")):
        project.write({"headrace.toml": f'name = "p"\ntimezone = "{zone}"'})
        project.build()
        assert project.text("FROM all_t") == [(expected,)]


@pytest.mark.parametrize(
    "change",
    [
        "TRUNCATE base; INSERT INTO base VALUES (2)",
        "DROP TABLE base CASCADE; CREATE TABLE base AS SELECT 2 AS id; CREATE VIEW a AS TABLE base",
        "CREATE INDEX ON base (id); INSERT INTO base VALUES (2)",
    ],
)
def test_a_table_that_is_refilled_meanwhile_is_not_read_as_empty(
    project, in_postgres, declare, monkeypatch, change
):
    from headrace.ingest.databases.postgres import Postgres

    people(in_postgres)
    in_postgres.execute("CREATE TABLE base AS SELECT 1 AS id; CREATE VIEW a AS TABLE base")
    declare(in_postgres.address, a="on_error: keep", t="")
    project.build()
    connect = Postgres.__init__

    def connect_then_change(*arguments):
        connect(*arguments)
        in_postgres.execute(change)

    monkeypatch.setattr(Postgres, "__init__", connect_then_change)
    problems = str(project.build().problems)
    assert ("truncated or replaced" in problems) == ("INDEX" not in change)
    assert project.rows("FROM all_a") == [(1,)]


def test_a_write_that_a_crash_undoes_goes_from_the_mirror(project, declare):
    """PostgreSQL recovers with no restart, and the old row is back with its old transaction id."""
    import psycopg

    with contextmanager(servers.postgres.__wrapped__)() as server:
        server.execute("CREATE TABLE t AS SELECT 1 AS id, 'old' AS name")
        server.execute("CHECKPOINT")
        [(writer,)] = server.execute(
            "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"
        )
        declare(server.url(), t="")
        os.kill(writer, signal.SIGSTOP)
        try:
            server.execute("SET synchronous_commit = off; UPDATE t SET name = 'lost'")
            project.build()
        finally:
            os.kill(writer, signal.SIGKILL)
        assert project.rows("SELECT name FROM all_t") == [("lost",)]
        for _ in range(600):
            with suppress(psycopg.OperationalError):
                if server.execute("SELECT name FROM t") == [("old",)]:
                    break
            time.sleep(0.05)
        for _ in range(3):  # Transaction ids pass those that were lost.
            server.execute("SELECT txid_current()")
        project.build()
        assert project.rows("SELECT name FROM all_t") == [("old",)]


def test_a_mark_that_is_too_old_to_use_is_renewed(project, in_postgres, declare, monkeypatch):
    monkeypatch.setattr("headrace.ingest.databases.postgres._MOST_TRANSACTIONS", 50)
    people(in_postgres)
    with Proxy(in_postgres.port) as proxy:
        declare(in_postgres.through(proxy), t=MERGE)
        project.build()
        in_postgres.execute(*["SELECT txid_current()"] * 50)
        for hashes in (True, False):
            proxy.sent.clear()
            assert "all_t" not in project.built()
            assert any(b"SELECT left(md5" in piece for piece in proxy.sent) == hashes


def test_only_an_append_from_a_database_takes_a_key(project, declare, tmp_path):
    duckdb.connect(path := tmp_path / "app.duckdb").execute("CREATE TABLE t (id int)").close()
    declare(str(path), t="write_strategy: append, unique_key: [id]")
    assert 'An append from files takes no "unique_key"' in project.error()
