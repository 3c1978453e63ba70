"""CSV files that DuckDB's strict mode cannot read as they are."""

import csv
import io
import random
from contextlib import nullcontext

import pytest

import headrace
from headrace.ingest.readers.csv.dialect import Dialect

PIECES = ["x", "é", " ", ",", '"', "\n", "\r\n", "\r", "\nx,x,x\n"]


def written(value):
    needs_quotes = any(mark in value for mark in ",\r\n") or value.lstrip().startswith('"')
    return '"' + value.replace('"', '""') + '"' if needs_quotes else value


def test_any_values_survive_any_mix_of_line_ends(folder):
    chance, expected = random.Random(1), []
    for number in range(60):
        ends = chance.sample(["\n", "\r\n", "\r"], chance.randint(1, 3))
        pieces = PIECES[: chance.choice([5, len(PIECES)])]
        lines = ["id,a,b"]
        for _ in range(chance.randint(1, 5)):
            a, b = ("".join(chance.choices(pieces, k=chance.randint(0, 4))) + "x" for _ in "ab")
            lines += [f"{len(expected)},{written(a)},{written(b)}", *["  "] * (number % 7 == 0)]
            expected.append((len(expected), a, b))
        text = "".join(line + chance.choice(ends) for line in lines)
        (folder.root / f"{number}.csv").write_bytes(text.encode())
    folder.client.import_files("t", folder.root / "*.csv", csv=headrace.CsvOptions(delimiter=","))
    assert folder.rows("FROM t ORDER BY id") == expected


@pytest.mark.parametrize("late", ["2,y\r\n", "  \n2,y\n", '2,"y"\r'])
def test_an_irregular_line_far_into_a_file(folder, late):
    folder.load("t", "a,b\n" + "1,x\n" * 300_000 + late)
    assert folder.rows("SELECT count(*), max(b) FROM t") == [(300_001, "y")]


def test_an_unclosed_quote_is_reported_on_its_line(folder):
    with pytest.raises(headrace.HeadraceError, match="Line 300004 has a quote"):
        folder.load("t", 'a,b\n1,"two\nlines"\n' + "1,x\n" * 300_000 + '2,"open\n3,x\n')


def test_a_long_cell_leaves_the_limit_of_the_csv_module_alone(folder):
    before = csv.field_size_limit()
    folder.load("t", f'a,b\n1,"{"x" * 200_000}"\r\n')
    assert folder.rows("SELECT len(b) FROM t") == [(200_000,)]
    assert csv.field_size_limit() == before < 200_000


@pytest.mark.parametrize("value", ["x\n1,y\n2,z", "x\ny\n", "x\ny\nz"])
def test_lines_within_values_are_not_taken_for_rows(folder, value):
    folder.load("t", "a,b\n" + f'1,"{value * 20}"\n' * 50_000)
    assert folder.rows("SELECT b, count(*) FROM t GROUP BY b") == [(value * 20, 50_000)]


def test_rows_end_where_the_csv_module_ends_them():
    chance, dialect = random.Random(2), Dialect(",", headrace.CsvOptions())
    for _ in range(3000):
        text = "".join(chance.choices([*'x,"\r\n', '"x"', ',"\n",'], k=chance.randint(0, 9)))
        rows, rest = dialect.rows(text)
        expected = csv.reader(io.StringIO(text.removesuffix(rest), newline=""), strict=True)
        assert [next(csv.reader([row]), []) for row in rows] == list(expected), text
        with pytest.raises(csv.Error) if rest else nullcontext():
            list(csv.reader(io.StringIO(rest, newline=""), strict=True))
