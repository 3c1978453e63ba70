import os
import random
import signal
import subprocess
import threading
import time
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import headrace
from tests.support.destinations import build, sent
from tests.support.projects import COMMAND
from tests.support.servers import ESCAPED_PASSWORD, PASSWORD

#: A value in DuckDB, and its type and text in PostgreSQL.
VALUES = [
    ("true", "boolean", "true"),
    ("255::UTINYINT", "smallint", "255"),
    ("18446744073709551615::UBIGINT", "numeric", "18446744073709551615"),
    (
        "'-12345678901234567890.123456789'::DECIMAL(38,9)",
        "numeric(38,9)",
        "-12345678901234567890.123456789",
    ),
    (f"'{1 - 10**38}'::HUGEINT", "numeric", str(1 - 10**38)),
    (f"'{-(2**63)}'::HUGEINT", "numeric", str(-(2**63))),
    ("'-infinity'::TIMESTAMP", "timestamp without time zone", "-infinity"),
    ("'infinity'::DATE", "date", "infinity"),
    ("'01:02:03.000004'::TIME_NS", "time without time zone", "01:02:03.000004"),
    ("'-0.0'::DOUBLE", "double precision", "-0"),
    ("0.1::FLOAT", "real", "0.1"),
    ("0.1::DOUBLE + 0.2::DOUBLE", "double precision", "0.30000000000000004"),
    ("'5e-324'::DOUBLE", "double precision", "5e-324"),
    ("'-nan'::DOUBLE", "double precision", "NaN"),
    ("'-inf'::DOUBLE", "double precision", "-Infinity"),
    ("''", "text", ""),
    (
        r"""'a,"b"\N' || chr(13) || chr(10) || '\.' || chr(10) || '😀'""",
        "text",
        'a,"b"\\N\r\n\\.\n😀',
    ),
    (r"'\x00\xFF'::BLOB", "bytea", r"\x00ff"),
    ("'0044-03-15 (BC)'::DATE", "date", "0044-03-15 BC"),
    ("'-infinity'::DATE", "date", "-infinity"),
    (
        "'0044-03-15 (BC) 01:02:03'::TIMESTAMP",
        "timestamp without time zone",
        "0044-03-15 01:02:03 BC",
    ),
    ("'2026-01-02 03:04:05'::TIMESTAMP_S", "timestamp without time zone", "2026-01-02 03:04:05"),
    (
        "'2026-01-02 03:04:05.000006'::TIMESTAMP_NS",
        "timestamp without time zone",
        "2026-01-02 03:04:05.000006",
    ),
    (
        "'1800-01-02 03:04:05.6+00'::TIMESTAMPTZ",
        "timestamp with time zone",
        "1800-01-02 03:04:05.6+00",
    ),
    (
        "'2026-01-02 03:04:05.6+00'::TIMESTAMPTZ_NS",
        "timestamp with time zone",
        "2026-01-02 03:04:05.6+00",
    ),
    ("'infinity'::TIMESTAMPTZ", "timestamp with time zone", "infinity"),
    ("'24:00:00'::TIME", "time without time zone", "24:00:00"),
    ("'01:02:03+05:30'::TIMETZ", "time with time zone", "01:02:03+05:30"),
    (
        "INTERVAL '-14 months 3 days -5 microseconds'",
        "interval",
        "-1 years -2 mons +3 days -00:00:00.000005",
    ),
    (
        "'6f1c1d6e-0000-4000-8000-00000000000a'::UUID",
        "uuid",
        "6f1c1d6e-0000-4000-8000-00000000000a",
    ),
    ("""'{"a":  1.00000000000000000001}'::JSON""", "json", '{"a":  1.00000000000000000001}'),
    ("'b'::ENUM('a', 'b')", "text", "b"),
    ("'0101'::BIT", "bit varying", "0101"),
    (r"""['NULL', NULL, '', 'a"\,}']""", "text[]", r'{"NULL",NULL,"","a\"\\,}"}'),
    ("[]::INT[]", "integer[]", "{}"),
    (r"['\x01'::BLOB]", "bytea[]", r'{"\\x01"}'),
    ("[[1], [2, 3]]", "json", "[[1],[2,3]]"),
    (
        "{x: 'nan'::DOUBLE, d: 12345678901234567890.123456789}",
        "json",
        '{"x":"NaN","d":12345678901234567890.123456789}',
    ),
]


@pytest.mark.parametrize("format", ["binary", "csv"])
def test_every_type_arrives_exactly_and_is_found_again_to_delete(project, reports, format):
    only_text = ("[]", "interval", "time with time zone", "bit varying")
    cases = [case for case in VALUES if format == "csv" or not case[1].endswith(only_text)]
    project.write({"headrace.toml": 'name = "shop"\ntimezone = "Europe/Amsterdam"'})
    row = ", ".join(f"{value} AS c{n}" for n, (value, _, _) in enumerate(cases))
    select = f"SELECT 1 AS id, {row} FROM range({{}}) UNION ALL BY NAME SELECT 2 AS id"
    build(project, t=select.replace("range({})", "range(2)"))
    project.client.export("t", reports.to)
    build(project, t=select.replace("range({})", "range(1)"))
    assert sent(project.client.export("t", reports.to)) == {"t": ("changes", 0, 1)}
    texts = ", ".join(f"c{n}::text" for n in range(len(cases)))
    values, nulls = reports.sql(f"SELECT {texts} FROM t ORDER BY id")
    kinds = reports.sql(
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 1 ORDER BY attnum"
    )
    assert [(kind, text) for (kind,), text in zip(kinds, values, strict=True)] == [
        each[1:] for each in cases
    ]
    assert set(nulls) == {None}


def test_decimals_of_any_precision_and_scale(project, reports):
    draw, columns = random.Random(3), []
    for n in range(60):
        precision = draw.randint(1, 38)
        scale = draw.randint(0, precision)
        digits = [
            0,
            10**precision - 1,
            *(draw.randrange(10 ** draw.randint(1, precision)) for _ in range(6)),
        ]
        texts = [format(Decimal(f"{draw.choice('+-')}{each}e-{scale}"), "f") for each in digits]
        columns.append(f"({texts}::DECIMAL({precision},{scale})[])[id] AS c{n}")
    build(project, t=f"SELECT id, {', '.join(columns)} FROM range(1, 10) t(id)")
    project.client.export("t", reports.to)
    assert reports.rows("t") == project.rows("FROM t ORDER BY id")


def test_nulls_among_many_rows(project, reports):
    values = "'x' || n AS s, if(n % 3 = 0, NULL, 'y' || n) AS t, if(n % 5 = 0, NULL, n) AS i, if(n % 7 = 0, n::VARCHAR::BLOB, NULL) AS b"
    build(
        project,
        t=f"SELECT n, {values}, nullif(['a', 'b'][n % 2 + 1], 'a') AS d FROM range(20000) t(n)",
    )
    project.client.export("t", reports.to)
    assert reports.sql("SELECT * FROM t ORDER BY n") == project.rows("FROM t ORDER BY n")


@pytest.mark.parametrize(
    "value",
    [
        "'a' || chr(0)",
        "['a' || chr(0)]",
        "'2026-01-01 00:00:00.000000001'::TIMESTAMP_NS",
        "'5000-01-01 (BC)'::DATE",
        "'[NaN]'::JSON",
    ],
)
def test_a_value_that_does_not_fit_names_its_column_and_row(project, reports, value):
    build(
        project,
        a="SELECT 1 AS n",
        t=f"SELECT n, CASE WHEN n = 9000 THEN {value} END AS odd FROM range(10000) t(n)",
    )
    with pytest.raises(
        headrace.HeadraceError, match=r'"odd" of public.t .* row 9,001|line 9001, column odd'
    ):
        project.client.export("*", reports.to)
    assert reports.sql("SELECT to_regclass('a'), to_regclass('t')") == [(None, None)]


def test_namespaces_descriptions_and_long_names(project, reports):
    long = "é" * 40
    for name in (f"{long}1", f"{long}2"):
        project.load(f"raw.{name}", f"{long}a,{long}b\n{name[-1]},0\n")
    model = "MODEL (materialized table, description '{}', columns (n (description 'A count')));\nSELECT 1 AS n"
    build(project, t=model.format("First"))
    *long_ones, _ = sorted(
        project.client.export("*", reports.to).tables, key=lambda t: t.table, reverse=True
    )
    assert [reports.rows(each.name) for each in long_ones] == [[(2, 0)], [(1, 0)]]
    build(project, t=model.format("100% \\ second"))
    assert sent(project.client.export("t", reports.to)) == {"t": ("changes", 0, 0)}
    comments = "SELECT obj_description('t'::regclass), col_description('t'::regclass, 1)"
    assert reports.sql(comments) == [(project.client.get_table("t").description, "A count")]


def test_grants_owners_and_materialized_views_survive_a_new_type(project, reports):
    build(project, t="SELECT 1 AS n, 'a' AS s")
    project.client.export("t", reports.to)
    role = f"r{os.urandom(4).hex()}"
    reports.sql(
        f"""CREATE ROLE {role}; GRANT SELECT ON t TO {role}; GRANT UPDATE (n) ON t TO {role};
        CREATE VIEW v WITH (security_barrier) AS SELECT * FROM t WHERE s LIKE '%a';
        GRANT SELECT (n) ON v TO PUBLIC; ALTER VIEW v OWNER TO {role}; COMMENT ON VIEW v IS 'Mine';
        CREATE MATERIALIZED VIEW m AS SELECT n FROM v; CREATE UNIQUE INDEX ON m (n);
        GRANT SELECT ON m TO {role} WITH GRANT OPTION;
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC"""
    )
    state = """SELECT relname, relowner, coalesce(relacl, acldefault('r', relowner))::text, reloptions,
        obj_description(oid, 'pg_class'), ARRAY(SELECT attacl::text FROM pg_attribute WHERE attrelid = oid AND attnum = 1)
        FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1"""
    before = reports.sql(state)
    build(project, t="SELECT 2.5 AS n, 'a' AS s, DATE '2026-01-01' AS day")
    project.client.export("t", reports.to)
    assert reports.sql(state) == before
    assert reports.rows("m") == [(Decimal("2.5"),)]
    assert reports.rows("t") == [(Decimal("2.5"), "a", date(2026, 1, 1))]


def test_a_reader_in_a_transaction_keeps_the_old_tables_and_holds_nothing_up(project, reports):
    build(project, a="SELECT 1 AS n", b="SELECT TIMESTAMPTZ '2026-01-01 00:00:00+00' AS t")
    project.client.export("*", reports.to)
    with closing(reports.connect()) as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM a")
        build(project, a="SELECT 2 AS n", b="SELECT TIMESTAMPTZ '2027-01-01 00:00:00+00' AS t")
        project.client.export("*", reports.to)
        assert reader.execute("SELECT * FROM a, b").fetchall() == [
            (1, datetime(2026, 1, 1, tzinfo=UTC))
        ]


def waits_for_a_lock(reports):
    while not reports.sql(
        "SELECT 1 FROM pg_locks WHERE NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    ):
        time.sleep(0.01)


def test_an_older_snapshot_does_not_find_a_retyped_table_empty(project, reports):
    build(project, a="SELECT 1 AS n")
    project.client.export("a", reports.to)
    build(project, a="SELECT 'x' AS n")
    with closing(reports.connect()) as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        project.client.export("a", reports.to)
        assert reader.execute("SELECT * FROM a").fetchall() == [("x",)]
    assert sent(project.client.export("a", reports.to)) == {"a": ("unchanged", 0, 0)}


def test_an_address_may_name_sqlalchemys_driver(project, reports):
    build(project, a="SELECT 1 AS n")
    project.client.export("a", reports.to.replace("://", "+psycopg://"))
    assert reports.rows("a") == [(1,)]


def test_a_change_of_columns_gives_way_to_a_reader(project, reports):
    build(project, a="SELECT 1 AS n", b="SELECT 1 AS n")
    project.client.export("*", reports.to)
    build(project, a="SELECT 'x' AS n", b="SELECT 'y' AS n")
    export = threading.Thread(target=project.client.export, args=["*", reports.to])
    with closing(reports.connect()) as reader:
        reader.execute("BEGIN; SELECT * FROM b")
        export.start()
        waits_for_a_lock(reports)
        assert reader.execute("SELECT * FROM a, b").fetchall() == [(1, 1)]
    export.join()
    assert reports.rows("a, b") == [("x", "y")]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_an_export_that_is_stopped_halfway_changes_nothing(project, reports, stop):
    build(project, a="SELECT 1 AS n", b="SELECT 1 AS n")
    project.client.export("*", reports.to)
    build(project, a="SELECT 2 AS n", b="SELECT 2 AS n, 2 AS m")
    with closing(reports.connect()) as reader:
        reader.execute("BEGIN; SELECT * FROM b")  # So it stops after `a` is written.
        with subprocess.Popen(
            [*COMMAND, "export", "*", "--to", reports.to], cwd=project.root
        ) as export:
            waits_for_a_lock(reports)
            export.send_signal(stop)
    assert reports.rows("a, b") == [(1, 1)]
    project.client.export("*", reports.to)
    assert reports.rows("a, b") == [(2, 2, 2)]


def test_a_password_shows_nowhere(project, reports, monkeypatch):
    project.write({"headrace.toml": 'name = "shop"\n[exports.bi]\nto = "${ENV:BI}"\nselect = "a"'})
    project.write({"a.sql": "MODEL (materialized table); SELECT 1 AS n"})
    monkeypatch.setenv("BI", reports.to.replace("export_", "absent_"))
    outputs = [project.run("build", "--json", code=1), project.run("export", code=1)]
    monkeypatch.setenv("BI", reports.to)
    outputs += [project.run("build"), project.run("export", "a", "--to", reports.to, "--json")]
    for wrong in (
        reports.to + "&nonsense=1",
        reports.to.replace("postgresql", "mysql"),
        reports.to.replace(ESCAPED_PASSWORD, PASSWORD),
    ):
        outputs.append(project.run("export", "a", "--to", wrong, code=1))
    assert "does not exist" in outputs[0].stdout and reports.rows("a") == [(1,)]
    folders = (project.root, project.root.parents[1] / "cache")
    stored = [path.read_bytes() for each in folders for path in each.rglob("*") if path.is_file()]
    assert not any(
        b"hush" in text for text in (*stored, *((o.stdout + o.stderr).encode() for o in outputs))
    )


def test_a_role_needs_only_its_schema(project, reports):
    role = f"r{os.urandom(4).hex()}"
    [(name,)] = reports.sql("SELECT current_database()")
    reports.sql(
        f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'; REVOKE TEMP ON DATABASE {name} FROM PUBLIC"
    )
    to = reports.to.replace("tester:", f"{role}:")
    build(project, t="FROM range(3)")
    with pytest.raises(headrace.ExportError, match="permission denied for schema public"):
        project.client.export("t", to)
    reports.sql(f"GRANT CREATE ON SCHEMA public TO {role}")
    project.client.export("t", to)
    build(project, t="FROM range(1, 4)")
    project.client.export("t", to)
    assert reports.rows("t") == [(1,), (2,), (3,)]
