"""Values go out and come in unchanged. A real PostgreSQL says what they should look like."""

import datetime as dt
import math
import uuid
from decimal import Decimal

import psycopg
import pytest
from psycopg.generators import execute

#: DuckDB's type, PostgreSQL's, and values as both read them.
VALUES = [
    ("BOOLEAN", "bool", ["true", "false"]),
    ("TINYINT", "int2", ["-128"]),
    ("USMALLINT", "int4", ["65535"]),
    ("UINTEGER", "int8", ["4294967295"]),
    ("BIGINT", "int8", [str(-(2**63))]),
    ("UBIGINT", "numeric", [str(2**64 - 1)]),
    ("HUGEINT", "numeric", [str(1 - 10**38), "0", "10000"]),
    ("BIGNUM", "numeric", ["9" * 60]),
    ("DECIMAL(38,10)", "numeric(38,10)", ["-0.0000000001", "0", "9" * 28 + ".5"]),
    ("DECIMAL(3,3)", "numeric(3,3)", ["0.5", "-0.012"]),
    ("FLOAT", "float4", ["0.1", "-Infinity"]),
    ("DOUBLE", "float8", ["0.30000000000000004", "1e300", "NaN", "Infinity"]),
    ("VARCHAR", "text", ["", "NULL", 'é "a,b" \\ {😀}\n']),
    ("BLOB", "bytea", ["", r"\x00"]),
    ("BIT", "varbit", ["101000001"]),
    ("UUID", "uuid", ["f0000000-0000-4000-8000-00000000000a"]),
    ("JSON", "json", ['{"a": [1.50]}']),
    ("DATE", "date", ["1969-12-31", "0044-03-15 (BC)", "12000-01-01", "infinity", "-infinity"]),
    ("TIME", "time", ["01:02:03.5", "24:00:00"]),
    ("TIME_NS", "time", ["01:02:03.000004"]),
    ("TIMETZ", "timetz", ["01:02:03+05:30", "23:00:00-08"]),
    (
        "TIMESTAMP",
        "timestamp",
        ["1969-12-31 23:59:59.999999", "0044-03-15 (BC) 10:00:00", "infinity"],
    ),
    ("TIMESTAMP_S", "timestamp", ["2026-01-02 03:04:05"]),
    ("TIMESTAMP_NS", "timestamp", ["2026-01-02 03:04:05.678901", "-infinity"]),
    ("TIMESTAMPTZ", "timestamptz", ["2026-06-01 12:00:00.25+02", "infinity"]),
    (
        "INTERVAL",
        "interval",
        ["14 months 3 days 100:05:06.7", "-1 month -2 days -00:00:01.5", "0 seconds"],
    ),
]


def raw(db, sql, binary):
    result = db.cursor(binary=binary).execute(sql).pgresult
    return [(result.ftype(n), result.get_value(0, n)) for n in range(result.nfields)]


def test_every_type_is_as_postgresql_sends_it(project, serve, connect, postgres):
    def select(which, spell=str):
        columns = []
        for *kinds, values in VALUES:
            cast = [f"'{spell(value)}'::{kinds[which]}" for value in values] + [
                f"NULL::{kinds[which]}"
            ]
            columns += [
                *cast,
                f"ARRAY[{', '.join(cast)}]",
                f"ARRAY[]::{kinds[which]}[]",
                f"NULL::{kinds[which]}[]",
            ]
        return "SELECT " + ", ".join(f"{column} AS c{n}" for n, column in enumerate(columns))

    project.write({"models/kinds.sql": select(0)}).build()
    db = connect(serve())
    with psycopg.connect(postgres.url(), options="-c timezone=UTC") as real:

        def canonical(oid, data, binary):
            """PostgreSQL reads our bytes, and writes them its own way."""
            result = real.pgconn.exec_params(b"SELECT $1", [data], [oid], [binary], 0)
            assert result.ntuples, result.error_message
            return oid, result.get_value(0, 0)

        expected = raw(
            real, select(1, lambda v: v.replace(" (BC)", "") + " BC" * ("BC" in v)), False
        )
        for binary in (False, True):
            assert [canonical(*each, binary) for each in raw(db, "FROM kinds", binary)] == expected


@pytest.mark.parametrize("binary", [False, True])
def test_other_values(db, binary):
    cursor = db.cursor(binary=binary)
    nested = "SELECT {a: 1, b: ['x']}, MAP {'k': 2}, [[1], [2, 3]], 'b'::ENUM('a', 'b'), NULL, NULL::STRUCT(a INT), 1 AS a, 2 AS a"
    assert cursor.execute(nested).fetchone() == (
        {"a": 1, "b": ["x"]},
        {"k": 2},
        [[1], [2, 3]],
        "b",
        None,
        None,
        1,
        2,
    )
    assert [column.name for column in cursor.description][-2:] == ["a", "a"]
    exact = "SELECT {d: 12345678901234567890.123456789, h: 170141183460469231731687303715884105727}"
    assert (
        raw(db, exact, binary)[0][1]
        == b'{"d":12345678901234567890.123456789,"h":170141183460469231731687303715884105727}'
    )
    widened = "SELECT 16777217::float, CAST(0.12345 AS NUMERIC), '::float'"
    assert cursor.execute(widened).fetchone() == (16777217, Decimal("0.12345"), "::float")


def test_nanoseconds_are_never_cut(db):
    sql = "SELECT TIMESTAMP_NS '2026-01-01 00:00:00.123456789'"
    assert raw(db, sql, False) == [(1114, b"2026-01-01 00:00:00.123456789")]
    with pytest.raises(psycopg.Error, match="no nanoseconds"):
        raw(db, sql, True)


@pytest.mark.parametrize("mark", ["%t", "%b"])
def test_parameters_come_back(db, mark):
    moment = dt.datetime(2026, 1, 2, 3, 4, 5, 6)
    values = [
        *(
            None,
            True,
            -5,
            2**40,
            10**30,
            0.1,
            -math.inf,
            Decimal("-12345678901234567890.0123456789"),
        ),
        *("", "'; DROP TABLE orders; -- $1 é", b"\0\xff\\", uuid.uuid4(), [1, None, 3], [0.1, 2.5]),
        *(
            moment,
            moment.replace(tzinfo=dt.UTC),
            moment.date(),
            moment.time(),
            dt.timedelta(-3, 5, 7),
        ),
    ]
    assert (
        list(db.execute(f"SELECT {', '.join([mark] * len(values))}", values).fetchone()) == values
    )
    assert math.isnan(db.execute(f"SELECT {mark}", [math.nan]).fetchone()[0])


def test_parameters_take_the_type_of_their_place(db):
    sql = "SELECT id FROM orders WHERE day > %s AND id < %s AND name = ANY(%s) AND id = ANY(%s) LIMIT %s"
    values = ["2026-01-01", "4", ["name 0", "name 2", "name 4"], [0, 2, 4], 5]
    assert db.execute(sql, values, prepare=True).fetchall() == [(2,)]
    assert db.execute("SELECT count(*) FROM orders WHERE id = ANY('{1,2}')").fetchone() == (2,)
    assert db.execute("SELECT count(*) FROM orders WHERE id = ANY(%s)", [[]]).fetchone() == (0,)


def test_times_are_written_as_postgresql_writes_them(db, postgres):
    full = "YYYY-MM-DD HH24:MI:SS.US"
    patterns = (full, "YYYYMMDDHH24MISS", 'YY/DDD"T"HH12 AM', "Dy, DD Mon", "MISS.MS", "MMMI")
    moment = "TIMESTAMP '2026-03-04 15:06:07.089'"
    sql = "SELECT " + ", ".join(f"to_char({moment}, '{pattern}')" for pattern in patterns)
    sql += f", to_timestamp('2026-03-04 15:06:07.000008', '{full}'), to_timestamp(5), to_date('04.03.2026', 'DD.MM.YYYY')"
    with psycopg.connect(postgres.url(), options="-c timezone=UTC") as real:
        assert db.execute(sql).fetchall() == real.execute(sql).fetchall()
    with pytest.raises(psycopg.Error, match="Use strftime"):
        db.execute(f"SELECT to_char({moment}, 'YYYY-Q')")


def test_describing_a_statement_does_not_run_it(db):
    # The blocking calls would hold the interpreter's lock, which the server here needs.
    db.pgconn.send_prepare(
        b"s", b"SELECT error('ran')::INT, $1::DATE, $2 FROM orders WHERE id > $3", [0, 20]
    )
    db.wait(execute(db.pgconn))
    db.pgconn.send_describe_prepared(b"s")
    [described] = db.wait(execute(db.pgconn))
    assert [described.param_type(n) for n in range(described.nparams)] == [25, 20, 25]
    assert [described.ftype(n) for n in range(described.nfields)] == [23, 1082, 20]


@pytest.mark.parametrize("binary", [False, True])
def test_times_are_in_the_projects_zone(project, serve, connect, binary):
    moment = "TIMESTAMPTZ '2026-01-01 20:00:00+00'"
    project.write(
        {
            "headrace.toml": 'name = "shop"\ntimezone = "Asia/Kolkata"',
            "models/t.sql": f"SELECT {moment} AS seen",
        }
    ).build()
    seen, day = (
        connect(serve()).cursor(binary=binary).execute("SELECT seen, seen::DATE FROM t").fetchone()
    )
    assert (str(seen), str(day)) == ("2026-01-02 01:30:00+05:30", "2026-01-02")


@pytest.mark.parametrize(
    ("condition", "values", "ids"),
    [
        ("amount > '1.249'", [], [1, 2, 3, 4]),
        ("amount=%s OR amount = %s", ["1.254", "2.5"], [2]),
        ("amount NOT BETWEEN %s AND '3.749'", ["1.251"], [0, 1, 3, 4]),
        ("amount IN ('1.251', '5')", [], [4]),
        ("id >= %s AND amount::text <> '2.5'", ["1.4"], [2, 3, 4]),
        ("amount::text IN ('2.5', '1.25') AND (id / 10)::real = '0.1'", [], [1]),
        ("'1.10' = '1.1' OR %s = '1.1' OR '1.10'::ENUM('1.10', '1.1') = '1.1'", ["1.10"], []),
        ("amount = '1.254'::numeric(9,2)", [], [1]),
    ],
)
def test_text_is_compared_with_a_number_exactly(db, condition, values, ids):
    found = db.execute(f"SELECT id FROM orders WHERE {condition} ORDER BY id", values)
    assert [n for (n,) in found] == ids
