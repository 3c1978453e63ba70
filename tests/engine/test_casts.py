"""Casts between pairs of types at their edges, against Python's exact arithmetic."""

import random
import struct
from datetime import datetime
from decimal import Decimal
from fractions import Fraction

import duckdb
import pytest

from headrace.engine.conversion.casts import always_fits, cast_column, cast_value
from headrace.engine.conversion.widening import common
from headrace.pipeline.schema import Column
from tests.support.projects import plain_duckdb

RANGES = {
    "TINYINT": range(-(2**7), 2**7),
    "INTEGER": range(-(2**31), 2**31),
    "UINTEGER": range(2**32),
    "BIGINT": range(-(2**63), 2**63),
    "UBIGINT": range(2**64),
    "HUGEINT": range(-(2**127), 2**127),
}
DECIMALS = {f"DECIMAL({p},{s})": (p, s) for p, s in [(4, 2), (3, 1), (18, 0), (18, 3), (38, 18)]}
FLOATS = {"FLOAT": 2**24, "DOUBLE": 2**53}
NUMBERS = [*RANGES, *DECIMALS, *FLOATS]
WHOLE = [2**n + d for n in (0, 7, 24, 31, 32, 53, 63, 64, 100) for d in (-1, 0, 1)]
FRACTIONS = ["0.1", "2.5", "99.99", "1.005", "0.000000000000000001", "9007199254740992.5"]
EDGES = [sign * Fraction(n) for n in (*WHOLE, *FRACTIONS) for sign in (1, -1)]


def nearest(number, kind):
    value = float(number)
    return struct.unpack("f", struct.pack("f", value))[0] if kind == "FLOAT" else value


def holds(kind, number):
    if kind in RANGES:
        return number.denominator == 1 and int(number) in RANGES[kind]
    if kind in DECIMALS:
        precision, scale = DECIMALS[kind]
        return (number * 10**scale).denominator == 1 and abs(number) < 10 ** (precision - scale)
    return kind == "VARCHAR" or Fraction(nearest(number, kind)) == number


def written(number):
    digits = str(abs(int(number * 10**18))).zfill(19)
    return f"{'-' * (number < 0)}{digits[:-18]}.{digits[-18:]}".rstrip("0").rstrip(".")


def cast(duck, text, found, wanted, rounding="nothing"):
    """The result, or None if it is refused."""
    value = cast_column(Column("v", found), wanted, rounding)
    try:
        return duck.execute(f"SELECT {value} FROM (SELECT ?::{found} v)", [text]).fetchone()[0]
    except duckdb.InvalidInputException as error:
        assert 'Column "v" must be' in str(error) and "Cast or round it" in str(error)
        return None
    except duckdb.ConversionException as error:
        assert {found, wanted} <= RANGES.keys() and "out of range" in str(error)
        return None


@pytest.mark.parametrize("found", [*NUMBERS, "VARCHAR"])
def test_a_number_is_kept_or_refused(found):
    duck, dice = plain_duckdb(), random.Random(found)
    edges = [number for number in EDGES if holds(found, number)]
    for wanted in NUMBERS:
        for number in dice.sample(edges, min(len(edges), 10)):
            rounding = dice.choice(["nothing", "floats", "fractions"])
            result = cast(duck, written(number), found, wanted, rounding)
            case = (written(number), wanted, rounding, result)
            if rounding == "floats" and wanted in RANGES and abs(number) >= FLOATS.get(found, 1e99):
                assert result is None, case
            elif holds(wanted, number):
                assert result is not None and Fraction(result) == number, case
            elif result is None:
                assert not always_fits(found, wanted, rounding), case
            elif wanted in DECIMALS:
                assert rounding == "fractions" and number.denominator > 1, case
                half = Fraction(1, 2 * 10 ** DECIMALS[wanted][1])
                assert abs(Fraction(result) - number) <= half, case
            else:
                assert wanted in FLOATS and number.denominator > 1, case
                assert result == nearest(number, wanted), case
                is_shortest = Decimal(f"{result:.{7 if wanted == 'FLOAT' else 15}g}") == number
                assert is_shortest or rounding != "nothing", case


def test_the_common_type_does_not_depend_on_the_order():
    for one in NUMBERS:
        for other in NUMBERS:
            both = common(one, other)
            assert both == common(other, one)
            if both in RANGES:
                assert all(holds(both, n) for n in EDGES if holds(one, n))


@pytest.mark.parametrize(
    ("text", "found", "wanted", "result"),
    [
        ("2.50e1", "VARCHAR", "INTEGER", 25),
        ("25e-1", "VARCHAR", "INTEGER", None),
        ("1.00000000000000000001", "VARCHAR", "INTEGER", None),
        ("1e400", "VARCHAR", "DOUBLE", None),
        ("1e-400", "VARCHAR", "DOUBLE", None),
        ("6.02e23", "VARCHAR", "DOUBLE", 6.02e23),
        ("inf", "VARCHAR", "FLOAT", float("inf")),
        ("inf", "DOUBLE", "FLOAT", float("inf")),
        ("1e300", "DOUBLE", "FLOAT", None),
        ("nan", "DOUBLE", "INTEGER", None),
        ("0.1", "DOUBLE", "DECIMAL(38,30)", Decimal("0.1")),
        ("2", "INTEGER", "BOOLEAN", None),
        ("1", "INTEGER", "BOOLEAN", True),
        ("2026-01-02 13:30", "TIMESTAMP", "DATE", None),
        ("2026-01-02 13:30", "VARCHAR", "DATE", None),
        ("2026-01-02T00:00:00Z", "VARCHAR", "DATE", datetime(2026, 1, 2).date()),
        ("2026-01-02 13:30", "TIMESTAMP", "TIME", None),
        ("2026-01-02 13:30:00", "VARCHAR", "TIME", None),
        ("13:30:00+02", "VARCHAR", "TIME", None),
        ("2026-01-02 13:30:00.5", "TIMESTAMP", "TIMESTAMP_S", None),
        ("2026-01-02 13:30:00.0000001", "VARCHAR", "TIMESTAMP", None),
        ("2026-01-02 13:30:00+02", "VARCHAR", "TIMESTAMP_MS", datetime(2026, 1, 2, 11, 30)),
        ("2026-01-02 13:30:00 Asia/Tokyo", "VARCHAR", "TIMESTAMP", datetime(2026, 1, 2, 4, 30)),
        ("2500-01-01", "DATE", "TIMESTAMP_NS", None),
        ("[[1, NULL], NULL]", "DOUBLE[][]", "INTEGER[][]", [[1, None], None]),
        ("[[1, 2.5]]", "DOUBLE[][]", "INTEGER[][]", None),
        ("[1, 2.5]", "VARCHAR", "INTEGER[]", None),
        ("[1, 2]", "BIGINT[]", "INTEGER[2]", (1, 2)),
        ('{"a": [2.5]}', "JSON", "STRUCT(a INTEGER[])", None),
        ('{"a": [2, null]}', "JSON", "STRUCT(a INTEGER[])", {"a": [2, None]}),
        ("{k=2.5}", "MAP(VARCHAR, DOUBLE)", "MAP(VARCHAR, INTEGER)", None),
        ("{k=2}", "MAP(VARCHAR, DOUBLE)", "MAP(VARCHAR, INTEGER)", {"k": 2}),
        ("{k: 2.5}", "STRUCT(k DOUBLE)", "MAP(VARCHAR, INTEGER)", None),
        ("{a: 1, b: 2}", "STRUCT(a INTEGER, b INTEGER)", "STRUCT(a INTEGER)", None),
        (
            "{a: 1, b: 2}",
            "STRUCT(a DOUBLE, b DOUBLE)",
            "STRUCT(B INTEGER, c DATE, a INTEGER)",
            {"B": 2, "c": None, "a": 1},
        ),
    ],
)
def test_other_edges(text, found, wanted, result):
    assert cast(plain_duckdb(), text, found, wanted, "fractions") == result


@pytest.mark.parametrize(
    ("found", "wanted"),
    [
        ("INTEGER", "DOUBLE"),
        ("INTEGER", "DECIMAL(12,2)"),
        ("STRUCT(a INTEGER)[]", "STRUCT(b DATE, a BIGINT)[]"),
    ],
)
def test_a_cast_that_is_safe_by_type_checks_nothing(found, wanted):
    assert cast_column(Column("v", found), wanted) == f'CAST("v" AS {wanted})'


def test_an_argument_declared_as_json_takes_a_struct():
    value = cast_value("{'a': 1}", None, "JSON", "It")
    assert plain_duckdb().sql(f"SELECT {value}").fetchall() == [('{"a":1}',)]


def test_a_filter_on_a_narrowed_integer_skips_row_groups(tmp_path):
    duck, path = plain_duckdb(), tmp_path / "t.parquet"
    duck.execute(f"COPY (SELECT range AS v FROM range(9)) TO '{path}'")
    value = cast_column(Column("v", "BIGINT"), "INTEGER", "fractions")
    [(_, plan)] = duck.execute(
        f"EXPLAIN FROM (SELECT {value} v FROM '{path}') WHERE v > 7"
    ).fetchall()
    assert "Filters" in plan and "CASE" not in plan
