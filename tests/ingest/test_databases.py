"""Importing a table of PostgreSQL, MySQL or SQLite."""

import math
import os
import random
import re
from contextlib import closing

import pytest

import headrace
from tests.support.servers import ESCAPED_PASSWORD, PASSWORD, Proxy, free_port, pgbouncer

TZ = "TIMESTAMP WITH TIME ZONE"
#: The database's type and value, and the lake's type and value as DuckDB reads it.
POSTGRES = [
    ("boolean", "false", "BOOLEAN", "false"),
    ("smallint", "-32768", "SMALLINT", "-32768"),
    ("bigint", "9223372036854775807", "BIGINT", "9223372036854775807"),
    ("real", "0.1", "FLOAT", "0.1"),
    ("float8", "0.30000000000000004", "DOUBLE", "0.30000000000000004"),
    ("float8", "'-Infinity'", "DOUBLE", "'-inf'"),
    ("float8", "'NaN'", "DOUBLE", "'nan'"),
    ("numeric(38,20)", "1.00000000000000000001", "DECIMAL(38,20)", "'1.00000000000000000001'"),
    ("numeric", "-0.000000012345", "DECIMAL(38,12)", "'-0.000000012345'"),
    ("numeric", "1e40", "VARCHAR", "'1' || repeat('0', 40)"),
    ("money", "-1234567.89", "DECIMAL(38,2)", "-1234567.89"),
    ("text", r"E'\\N\t\"a\"\r\n\\n\\\b é'", "VARCHAR", r"""e'\\N\t"a"\r\n\\n\\\b é'"""),
    ("text", "''", "VARCHAR", "''"),
    ("text", "repeat('long', 1500000)", "VARCHAR", "repeat('long', 1500000)"),
    ("char(4)", "' a'", "VARCHAR", "' a  '"),
    ("bytea", r"'\x00ff5c'", "BLOB", r"'\x00\xFF\x5C'"),
    ("date", "'infinity'", "DATE", "'infinity'"),
    ("date", "'0044-03-15 BC'", "DATE", "'0044-03-15 (BC)'"),
    ("timestamp", "'2026-01-02 03:04:05.00012'", "TIMESTAMP", "'2026-01-02 03:04:05.00012'"),
    ("timestamptz", "'2026-01-02 03:04:05+05:30'", TZ, "'2026-01-01 21:34:05+00'"),
    ("timestamptz", "'-infinity'", TZ, "'-infinity'"),
    ("timestamptz", "'0044-03-15 10:00+00 BC'", TZ, "'0044-03-15 (BC) 10:00:00+00'"),
    ("time", "'24:00'", "TIME", "'24:00:00'"),
    ("timetz", "'04:05:06-08'", "TIME WITH TIME ZONE", "'04:05:06-08'"),
    ("interval", "'-14 mons +3 days -100:00:01.5'", "INTERVAL", "'-14 months 3 days -100:00:01.5'"),
    ("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "UUID", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"),
    ("jsonb", r"""'{"a": "b\n"}'""", "JSON", r"""'{"a": "b\n"}'"""),
    ("mood", "'glad'", "VARCHAR", "'glad'"),
    ("price", "1.5", "DECIMAL(6,2)", "1.5"),
    ("inet", "'10.0.0.1'", "VARCHAR", "'10.0.0.1'"),
    ("int4range", "'[1,3)'", "VARCHAR", "'[1,3)'"),
    ("int[]", "'{{1,2},{NULL,4}}'", "INTEGER[][]", "[[1, 2], [NULL, 4]]"),
    ("int[]", "'[0:1]={1,2}'", "VARCHAR", "'[0:1]={1,2}'"),
    ("text[]", """ARRAY['a,"b"', 'NULL', NULL, '']""", "VARCHAR[]", """['a,"b"', 'NULL', NULL, '']"""),
    ("bool[]", "'{t,f}'", "BOOLEAN[]", "[true, false]"),
    ("date[]", "'{}'", "DATE[]", "[]"),
    ("numeric[]", "'{1.25,100.00}'", "DECIMAL(38,2)[]", "[1.25, 100]"),
]  # fmt: skip
MYSQL = [
    ("bigint unsigned", "18446744073709551615", "UBIGINT", "18446744073709551615"),
    ("int(6) zerofill", "42", "UINTEGER", "42"),
    ("boolean", "2", "TINYINT", "2"),
    ("float", "16777216", "FLOAT", "16777216"),
    ("float", "0.1", "FLOAT", "0.1"),
    ("double", "0.30000000000000004e0", "DOUBLE", "0.30000000000000004"),
    ("decimal(30,12)", "-0.000000000001", "DECIMAL(30,12)", "'-0.000000000001'"),
    ("decimal(65,30)", "1234567890123.25", "DECIMAL(38,2)", "1234567890123.25"),
    ("bit(9)", "b'100000001'", "UBIGINT", "257"),
    ("text", r"'a\0\t🙂'", "VARCHAR", "'a' || chr(0) || chr(9) || '🙂'"),
    ("varchar(5) CHARACTER SET latin1", "'é'", "VARCHAR", "'é'"),
    ("enum('a b','c')", "'a b'", "VARCHAR", "'a b'"),
    ("blob", "x'00ff'", "BLOB", r"'\x00\xFF'"),
    ("year", "2026", "SMALLINT", "2026"),
    ("date", "'2026-01-02'", "DATE", "'2026-01-02'"),
    ("datetime(3)", "'2026-01-02 03:04:05.12'", "TIMESTAMP", "'2026-01-02 03:04:05.12'"),
    ("timestamp NULL", "from_unixtime(86400)", TZ, "'1970-01-02 00:00:00+00'"),
    ("time", "'23:59:59'", "TIME", "'23:59:59'"),
    ("time(1)", "'-838:00:01.5'", "INTERVAL", "'-838:00:01.5'"),
]
SQLITE = [
    ("INTEGER", "9223372036854775807", "BIGINT", "9223372036854775807"),
    ("REAL", "0.1 + 0.2", "DOUBLE", "0.30000000000000004"),
    ("TEXT", "'00123'", "VARCHAR", "'00123'"),
    ("BLOB", "x'00ff'", "BLOB", r"'\x00\xFF'"),
    ("", "7", "BIGINT", "7"),
    ("BOOLEAN", "1", "BOOLEAN", "true"),
    ("DECIMAL(10,2)", "19.99", "DECIMAL(10,2)", "19.99"),
    ("DECIMAL(10,2)", "0.125", "DOUBLE", "0.125"),
    ("DATE", "'2026-01-02'", "DATE", "'2026-01-02'"),
    ("DATETIME", "'2026-01-02T03:04:05.5'", "TIMESTAMP", "'2026-01-02 03:04:05.5'"),
    ("DATETIME", "'2026-01-02 03:04:05+02:00'", TZ, "'2026-01-02 01:04:05+00'"),
    ("DATETIME", "1767225600", "BIGINT", "1767225600"),
]
VALUES = {"postgres": POSTGRES, "mysql": MYSQL, "sqlite": SQLITE}


def imported(project, application, name="t", **options):
    return project.client.import_files("t", application.address, from_table=name, **options)


def refusal(project, application, name="t", **options):
    before = project.tip()
    with pytest.raises(headrace.HeadraceError) as caught:
        imported(project, application, name, **options)
    assert project.tip() == before
    return str(caught.value)


def test_each_type_keeps_its_value(project, application):
    cases = VALUES[application.kind]
    if application.kind == "postgres":
        application.execute("CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN price numeric(6,2)")
    columns = ", ".join(f"c{n} {case[0]}" for n, case in enumerate(cases))
    application.execute(
        f"CREATE TABLE t (id int, {columns})",
        f"INSERT INTO t VALUES (1, {', '.join(case[1] for case in cases)})",
        "INSERT INTO t (id) VALUES (2)",
    )
    imported(project, application)
    assert list(project.types("t").values())[1:] == [case[2] for case in cases]
    expected = ", ".join(f"({value})::{kind}" for _, _, kind, value in cases)
    assert project.text("SELECT * EXCLUDE (id) FROM t ORDER BY id") == [
        *project.text(f"SELECT {expected}"),
        *project.text(f"SELECT {', '.join(['NULL'] * len(cases))}"),
    ]


@pytest.mark.parametrize(
    ("kind", "declared", "good", "bad"),
    [
        ("postgres", "numeric", "1", "NaN"),
        ("postgres", "numeric(5,2)[]", "'{1}'", "{NaN}"),
        ("mysql", "date", "'2026-01-01'", "0000-00-00"),
        ("mysql", "datetime", "'2026-01-01'", "2026-00-10 00:00:00"),
        ("mysql", "timestamp NULL", "'2026-01-01'", "0000-00-00 00:00:00"),
        ("sqlite", "INTEGER", "1", "many"),
        ("sqlite", "INTEGER", "1", "1.5"),
        ("sqlite", "BOOLEAN", "1", "2"),
        ("sqlite", "DATE", "'2026-01-01'", "2026-02-30"),
        ("sqlite", "DATETIME", "'2026-01-01'", "2026-01-01 00:00:00.0000001"),
    ],
)
def test_a_value_that_does_not_fit_is_named_and_can_be_kept_as_text(
    project, request, kind, declared, good, bad
):
    database = request.getfixturevalue(f"in_{kind}")
    database.execute(
        f"CREATE TABLE t (v {declared}, id int PRIMARY KEY)",
        f"INSERT INTO t VALUES ({good}, 1), ('{bad}', 77)",
    )
    message = refusal(project, database)
    assert 'Column "v"' in message and bad.strip("{}") in message and "id = 77" in message
    imported(project, database, csv=headrace.CsvOptions(text=("v",)))
    assert project.rows("SELECT v FROM t WHERE id = 77") == [(bad,)]


def test_odd_names_stay_names(project, application):
    application.execute(
        'CREATE TABLE "My ""t`; %s" ("a{}\'b" text, "%s""`" text)',
        """INSERT INTO "My ""t`; %s" VALUES ('x', 'y')""",
    )
    imported(project, application, 'my "t`; %s')
    assert project.client.query("FROM t").to_pylist() == [{"a{}'b": "x", '%s"`': "y"}]


def test_one_column_keeps_its_nulls_and_empty_texts(project, application):
    application.execute("CREATE TABLE t (v text)")
    assert imported(project, application).rows == 0
    application.execute("INSERT INTO t VALUES ('\ufeffa'), (''), (NULL), (''), ('#'), (' ')")
    imported(project, application, mode="replace")
    assert project.rows("FROM t") == [("\ufeffa",), ("",), (None,), ("",), ("#",), (" ",)]


def test_the_table_must_be_named_rightly(project, application):
    application.execute("CREATE TABLE people (id int)", "CREATE VIEW v AS SELECT id FROM people")
    assert 'Did you mean "people"?' in refusal(project, application, "peple")
    assert "several tables: people, v" in refusal(project, application, None)
    assert imported(project, application, "v").rows == 0


def test_an_append_adds_no_row_twice(project, application):
    application.execute("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)")
    imported(project, application)
    assert imported(project, application, mode="append").commit is None
    application.execute("INSERT INTO t VALUES (2)")
    assert "twice" in refusal(project, application, mode="append")


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_no_password_shows(project, request, kind):
    database = request.getfixturevalue(f"in_{kind}")
    database.execute("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)")
    shown = project.run("import", "t", database.address, "--from-table", "t").stdout
    assert "Imported 1 row" in shown
    for address, cause in {
        database.address.replace(ESCAPED_PASSWORD, "hush-wrong"): "tester",
        database.address.replace(str(database.port), str(free_port())): "refused",
        database.address.replace(ESCAPED_PASSWORD, PASSWORD): "%40",
        database.address.replace(str(database.port), "port"): "port",
    }.items():
        with pytest.raises(headrace.HeadraceError, match=f"(?i){cause}") as caught:
            project.client.import_files("u", address, from_table="t")
        shown += str(caught.value)
    kept = b"".join(path.read_bytes() for path in project.root.rglob("*") if path.is_file())
    assert "hush" not in shown and b"hush" not in kept


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_a_connection_that_is_lost_imports_nothing(project, request, kind):
    database = request.getfixturevalue(f"in_{kind}")
    database.execute("CREATE TABLE t (last_column int)", "INSERT INTO t VALUES (1)")
    with Proxy(database.port) as proxy:
        proxy.meddle = lambda piece: "after" if b"last_column" in piece else None
        database.address = database.through(proxy)
        assert "Cannot read" in refusal(project, database)


def test_a_query_that_fails_halfway_imports_nothing(project, in_postgres):
    in_postgres.execute("CREATE VIEW t AS SELECT 1 / (50000 - n) FROM generate_series(1, 60000) n")
    assert "division by zero" in refusal(project, in_postgres)


@pytest.mark.parametrize(("kind", "sleep"), [("postgres", "pg_sleep"), ("mysql", "sleep")])
def test_a_time_limit_ends_a_query_that_waits(project, request, kind, sleep):
    database = request.getfixturevalue(f"in_{kind}")
    project.load("t", "v\nx\n")
    database.execute(f"CREATE VIEW t AS SELECT concat({sleep}(600)) AS v")
    with pytest.raises(headrace.HeadraceError, match="time limit"):
        project.client.import_data("t", database.address, client_timeout=0.3)


def test_a_sqlite_file_is_left_as_it_is(project, in_sqlite, tmp_path):
    in_sqlite.execute("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)")
    before = (tmp_path / "app.db").read_bytes()
    project.client.import_files("t", f"sqlite:///{in_sqlite.address}")
    assert project.rows("FROM t") == [(1,)] and (tmp_path / "app.db").read_bytes() == before
    (tmp_path / "app.db").write_bytes(before[:200])
    assert "app.db" in refusal(project, in_sqlite, mode="replace")
    in_sqlite.address = f"sqlite:///{tmp_path}/gone.db"
    assert "gone.db" in refusal(project, in_sqlite, mode="replace")
    assert not (tmp_path / "gone.db").exists()


def test_instants_do_not_depend_on_any_time_zone(project, application):
    project.edit("headrace.toml", "name =", 'timezone = "Asia/Kolkata"\nname =')
    kind, value = {
        "postgres": ("timestamptz", "to_timestamp(86400)"),
        "mysql": ("timestamp", "from_unixtime(86400)"),
        "sqlite": ("DATETIME", "'1970-01-02T00:00Z'), ('1970-01-02'), ('1970-01-01 19:00:00-0500'"),
    }[application.kind]
    application.execute(f"CREATE TABLE t (v {kind})", f"INSERT INTO t VALUES ({value})")
    imported(project, application)
    assert project.rows("SELECT DISTINCT epoch(v) FROM t") == [(86400,)]


def test_mysql_refuses_an_option_that_it_cannot_obey(project, in_mysql):
    in_mysql.execute("CREATE TABLE t (id int)")
    address = in_mysql.address
    for option, cause in {
        "ssl-mode=REQUIRED": "SSL",
        "ssl_mode=VERIFY_CA": "needs ssl_ca",
        "ssl_ca=missing.pem": "No such file",
        "sslmode=require": "is no option",
    }.items():
        in_mysql.address = f"{address}?{option}"
        assert cause in refusal(project, in_mysql)


def test_postgres_is_read_through_a_pooler_that_shares_sessions(project, postgres, in_postgres):
    in_postgres.execute("CREATE TABLE t AS SELECT 1 AS id")
    with pgbouncer(postgres, "pool_mode = transaction") as port:
        in_postgres.address = in_postgres.address.replace(f":{postgres.port}/", f":{port}/")
        assert imported(project, in_postgres).rows == 1


def test_a_long_read_reports_its_progress(project, application, monkeypatch):
    monkeypatch.setattr("headrace.ingest.databases.database._SECONDS_PER_REPORT", 0)
    application.execute("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1), (2)")
    imported(project, application)
    assert "Reading t: 2 rows so far." in str(project.events)


def test_sqlite_values_arrive_bit_for_bit_with_no_heavy_import(project, in_sqlite):
    chance = random.Random(3)
    reals = [math.inf, -math.inf, 5e-324, 1.7976931348623157e308, 1e16, 2**53, 0.1]
    reals += [math.ldexp(chance.random(), chance.randint(-1000, 1000)) for _ in range(500)]
    texts = ["", 'a\0"\\\n\u2028', "\ufeff\U0001f600", "null", "2020-01-01", "007", None]
    rows = [
        (chance.randint(-(2**63), 2**63 - 1), real, texts[n % 7], chance.randbytes(n % 9))
        for n, real in enumerate(reals)
    ]
    rows += [(-(2**63), None, "x" * 5_000_000, None), (2**63 - 1, 0.0, "", b"\xff" * 5_000_000)]
    with closing(in_sqlite.connect()) as connection:
        connection.executescript("CREATE TABLE t (i int, r real, s text, b blob); BEGIN")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
        connection.execute("COMMIT")
    project.write(
        {
            "headrace.toml": 'name = "p"',
            "sources/app.yml": f"sources: [{{name: t, from: {in_sqlite.address}, from_table: t}}]",
        }
    )
    imported = project.run("build", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "duckdb" in imported and not re.search(r"\| +(numpy|pandas|pyarrow)$", imported, re.M)
    assert set(project.rows("FROM t")) == set(rows)
