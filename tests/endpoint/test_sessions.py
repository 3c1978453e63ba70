"""Logging in, commits, cursors, cancelling and limits."""

import socket
import struct
import subprocess
import threading

import psycopg
import pytest
from psycopg import errors

from headrace.endpoint.server import tls_context
from tests.support.served import TOKEN
from tests.support.tables import on_both_lakes

ENDLESS = "SELECT sum(hash(n)) FROM range(1_000_000_000_000) t(n)"


def one(db, sql, **options):
    return db.execute(sql, **options).fetchone()[0]


@on_both_lakes
def test_a_transaction_sees_one_commit_and_a_statement_the_newest(shop, db):
    with db.transaction():
        assert one(db, "SELECT count(*) FROM orders") == 5
        shop.edit("models/orders.sql", "range(5)", "range(7)")
        shop.write({"models/added.sql": "SELECT 1 AS n"}).build()
        assert one(db, "SELECT count(*) FROM marts.large") == 2
        with pytest.raises(errors.UndefinedTable), db.transaction():
            db.execute("FROM added")
        assert one(db, "SELECT count(*) FROM pg_tables") == 1
    assert one(db, "SELECT count(*) FROM marts.large") == 4
    assert one(db, "SELECT count(*) FROM pg_tables") == 2


def test_the_database_is_the_ref(shop, port, connect):
    shop.client.create_branch("trial")
    main, trial = connect(port), connect(port, "trial")
    assert one(main, "SELECT count(*) FROM public__trial.orders") == 5
    shop.edit("models/orders.sql", "range(5)", "range(7)")
    shop.build(branch="trial")
    assert [one(db, "SELECT count(*) FROM orders") for db in (main, trial)] == [5, 7]
    assert one(main, "SELECT count(*) FROM public__trial.orders") == 7
    assert one(connect(port, f"@{shop.tip()}"), "SELECT count(*) FROM orders") == 5
    with pytest.raises(psycopg.OperationalError, match="database name is a branch"):
        connect(port, "postgres")
    shop.client.delete_branch("trial")
    with pytest.raises(psycopg.Error, match="trial"):
        trial.execute("FROM orders")


def test_a_prepared_statement_follows_a_changed_column(shop, db):
    assert one(db, "SELECT max(id) FROM orders", prepare=True) == 4
    shop.edit("models/orders.sql", "n::INTEGER AS id", "n / 8 AS id")
    shop.build()
    assert one(db, "SELECT max(id) FROM orders", prepare=True) == 0.5


def test_errors_leave_the_connection_usable(db):
    with pytest.raises(errors.UndefinedTable, match='Did you mean "orders"'):
        db.execute("FROM order_s")
    with pytest.raises(errors.SyntaxError):
        db.execute("SELECT FROM WHERE")
    with pytest.raises(errors.DataError):
        db.execute("SELECT if(n < 900000, '1', 'x')::INT FROM range(1000000) t(n)")
    with pytest.raises(errors.ReadOnlySqlTransaction):
        db.execute("/* note */ delete FROM orders")
    db.execute("BEGIN")
    with pytest.raises(errors.DataError):
        db.execute("SELECT %s::INT", ["x"])
    with pytest.raises(errors.InFailedSqlTransaction):
        db.execute("SELECT 1")
    assert db.execute("COMMIT").statusmessage == "ROLLBACK"
    assert db.execute("; -- nothing").description is None
    assert (
        db.execute("PIVOT (SELECT id, amount FROM orders) ON id USING sum(amount)").fetchone()[4]
        == 5
    )


def test_an_error_drops_the_rest_of_a_pipeline(db):
    with pytest.raises((errors.UndefinedTable, errors.PipelineAborted)), db.pipeline():
        first = db.execute("SELECT %s", [1])
        db.execute("FROM nothing")
        db.execute("SET application_name = 'late'")
    assert first.fetchall() == [(1,)]
    assert one(db, "SHOW application_name") == ""


def test_settings(port, connect):
    db = connect(port, options="-c search_path=marts")
    assert one(db, "SELECT count(*) FROM large") == 2
    db.execute(
        "SET search_path TO \"$user\", public; SET TIME ZONE 'UTC'; SET application_name = 'it''s'"
    )
    assert one(db, "SELECT count(*) FROM orders") == 5
    for sql in ("SET LOCAL search_path = marts; COMMIT", "SET search_path = marts; ROLLBACK"):
        db.execute(f"BEGIN; {sql}")
        assert one(db, "SELECT current_schema()") == "public"
    assert one(db, "SELECT current_setting('application_name')") == "it's"
    for sql in (
        "SET memory_limit = '1TB'",
        "SET TIME ZONE 'Asia/Tokyo'",
        "RESET lock_configuration",
    ):
        with pytest.raises(errors.InsufficientPrivilege):
            db.execute(sql)


def test_set_config(db):
    assert one(db, "SELECT pg_catalog.set_config('search_path', 'marts', false)") == "marts"
    assert one(db, "SELECT count(*) FROM large") == 2
    with db.transaction():
        db.execute("SELECT set_config(%s, %s, %s)", ["application_name", "it's", True])
        assert one(db, "SHOW application_name") == "it's"
    assert one(db, "SHOW application_name") == ""
    with pytest.raises(errors.InsufficientPrivilege):
        db.execute("SELECT set_config('memory_limit', '1TB', false)")


def test_a_types_name_can_be_an_alias(db):
    inner = "SELECT CAST((SELECT 0.1234 AS float) AS numeric)::text AS numeric"
    assert one(db, f"SELECT t.numeric FROM ({inner}) t") == "0.123400000"


def test_a_view_shows_its_own_sql_and_duckdbs_views_do_not(db):
    assert "id > 2" in one(db, "SELECT pg_catalog.pg_get_viewdef('marts.large'::regclass)")
    with pytest.raises(errors.InsufficientPrivilege):
        db.execute('SELECT system."pg_get_viewdef"(n) FROM range(9) t(n)')


def test_very_long_sql_is_refused(db):
    with pytest.raises(errors.ProgramLimitExceeded):
        db.execute(f"SELECT 1 IN ({'1,' * 500_000}1)")
    assert one(db, "SELECT 1") == 1


@pytest.mark.parametrize("binary", [False, True])
def test_cursors_stream_side_by_side(db, binary):
    with db.transaction(), db.cursor("a", binary=binary) as a, db.cursor("b") as b:
        a.execute("FROM range(%s)", [10**10])
        b.execute("SELECT id FROM orders")
        assert a.fetchmany(2) == [(0,), (1,)]
        assert b.fetchone() == (0,)
        assert one(db, "SELECT count(*) FROM marts.large") == 2
        a.scroll(20_000)
        assert a.fetchmany(10_000) == [(n,) for n in range(20_002, 30_002)]
        assert len(b.fetchall()) == 4


def test_cancelling(db):
    done = threading.Event()

    def cancel():
        while not done.wait(0.1):
            db.cancel_safe()

    db.cancel_safe()
    assert one(db, "SELECT count(*) FROM orders") == 5
    (thread := threading.Thread(target=cancel)).start()
    with pytest.raises(errors.QueryCanceled):
        db.execute(ENDLESS)
    done.set()
    thread.join()
    assert one(db, "SELECT count(*) FROM orders") == 5


def test_a_client_can_lower_the_time_limit_and_not_raise_it(shop, serve, connect):
    db = connect(serve(seconds=1))
    for asked, limit in (("'1h'", "1 s"), ("200", "0.2 s")):
        db.execute(f"SET statement_timeout = {asked}")
        with pytest.raises(errors.QueryCanceled, match=f"time limit of {limit}"):
            db.execute(ENDLESS)


def test_limits_on_memory_and_connections(shop, serve, connect):
    db = connect(port := serve(memory=50 * 10**6, connections=1))
    with pytest.raises(errors.OutOfMemory):
        db.execute("SELECT len(list(n)) FROM range(100_000_000) t(n)")
    assert one(db, "SELECT count(*) FROM orders") == 5
    with pytest.raises(psycopg.OperationalError, match="All 1 connections are in use"):
        connect(port)


def test_the_password_and_tls(shop, serve, connect, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = (
        "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=127.0.0.1"
    )
    subprocess.run(
        [*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    port = serve(TOKEN, tls=tls_context(cert, key))
    secure = {"sslmode": "verify-full", "sslrootcert": cert, "require_auth": "scram-sha-256"}
    assert one(connect(port, password=TOKEN, **secure), "SELECT count(*) FROM orders") == 5
    with pytest.raises(psycopg.OperationalError, match="password is wrong"):
        connect(port, "no_such_branch", password=TOKEN + "x", **secure)
    with pytest.raises(psycopg.OperationalError, match="needs TLS"):
        connect(port, password=TOKEN, sslmode="disable")


def message(kind, body):
    return kind + struct.pack("!i", len(body) + 4) + body


LOGIN = message(b"", b"\0\3\0\0user\0me\0database\0main\0\0")


@pytest.mark.parametrize(
    ("token", "sent", "answer"),
    [
        (None, b"GET ", b"up to 10,000 bytes"),
        (None, LOGIN + b"Q\x7f\0\0\0", b"up to 16,777,216 bytes"),
        (None, LOGIN + message(b"?", b""), b"no message of type"),
        (None, LOGIN + message(b"B", b"cut") + message(b"X", b""), b"ends before"),
        (None, LOGIN + message(b"Q", b"\xff\0") + message(b"X", b""), b"not UTF-8"),
        (TOKEN, LOGIN + message(b"Q", b"FROM orders\0"), b"needs a password"),
    ],
)
def test_bad_messages(project, serve, token, sent, answer):
    project.load("orders", "id\n1\n")
    with socket.create_connection(("127.0.0.1", serve(token))) as client:
        client.sendall(sent)
        assert answer in client.makefile("rb").read()
