"""Guessing a CSV file's types, and Arrow's parser for JSON Lines, change no result and no error."""

import random

import pytest

import headrace
from headrace.core.results import Notice
from headrace.ingest.readers.csv import column_types, normalizing
from headrace.ingest.readers.csv.reader import CsvReader
from headrace.ingest.readers.json import lines, staging

USUAL_CELLS = ["7", "12.5", "true", "2026-01-31", "2026-01-31 10:00:00", "a", "", '"b"', "1/2/2026"]
ODD_CELLS = [
    *(
        "007",
        " 7 ",
        "+7",
        "1e5",
        "1_0",
        "0x1F",
        "9" * 19,
        '"1,234"',
        '"1,5"',
        "0.1234567890123456789",
    ),
    *("1e999", "nan", "t", "2026-02-30", "infinity", "13/1/2026", "2026-01-31 10:00:00.1234567"),
    *('""', " ", "1,2", *USUAL_CELLS),
]
USUAL_VALUES = ["7", "2.5", "true", '"a"', "null", "[1]", "[0.5]", '{"x": 1.5}', "[null]", "[]"]
ODD_VALUES = [
    *("1.0", "-0", "1e400", "1e-400", "NaN", "0.10000000000000001", "0.1234567890123456789"),
    *("9007199254740993", "9" * 19, r'"\ud83d"', r'"\udc00"', r'"\u0000"', "01", "{}", "[[]]"),
    *("[null, null]", "[1, 0.1234567890123456789]", '{"x": null, "x": 1}', '{"X": 1}', '{"y": 1}'),
    *('{"x": 1.00000000000000000001}', 'null, "v": 1', '1, "V": 1', '1, "w": 1', "1} null {"),
    *USUAL_VALUES,
]


@pytest.fixture
def outcome(tmp_path):
    notices = []
    client = headrace.Client(tmp_path, listener=notices.append)

    def of(name, *texts):
        """All that users see of importing the first text, and appending the others."""
        notices.clear()
        try:
            for text, mode in zip(texts, ("replace", "append"), strict=False):
                (tmp_path / name).write_text(text)
                columns = client.import_files("t", tmp_path / name, mode=mode).columns
        except headrace.DataError as error:
            return str(error)
        rows = client.query("SELECT COLUMNS(*)::VARCHAR FROM t").to_pylist()
        return (
            columns,
            rows,
            [n for n in notices if isinstance(n, Notice) and "lake" not in n.message],
        )

    (tmp_path / "first.csv").write_text("n\n1\n")
    client.import_files("t", tmp_path / "first.csv")
    return of


def cases(usual, odd, count):
    """Each odd value after usual ones, and for a third of them an earlier file of usual ones."""
    chance = random.Random(0)
    for late in odd:
        for value in chance.sample(usual, count):
            earlier = [[chance.choice(usual)]] if chance.random() < 1 / 3 else []
            yield [*earlier, [value] * 3 + [late, value]]


def test_regular_files_need_no_full_reading(outcome, monkeypatch):
    monkeypatch.setattr(column_types, "_SAMPLE_ROWS", 2)
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 1)
    monkeypatch.setattr(staging, "stage_objects", None)
    monkeypatch.setattr(CsvReader, "read", None)
    expected = [{"v": "1.0", "w": None}, {"v": "2.5", "w": None}, {"v": "3.0", "w": "late"}]
    assert outcome("rows.jsonl", '{"v": 1}\n{"v": 2.50}\n{"v": 3, "w": "late"}')[1] == expected
    assert outcome("rows.csv", "v\n1\n2.50\n 3\n")[1] == [{"v": row["v"]} for row in expected]


def test_a_guess_at_csv_changes_nothing(outcome, monkeypatch):
    monkeypatch.setattr(column_types, "_SAMPLE_ROWS", 2)
    for files in cases(USUAL_CELLS, ODD_CELLS, 1):
        texts = ["w,v\n" + "".join(f"{'k' * bool(v)},{v}\n" for v in values) for values in files]
        guessed = outcome("rows.csv", *texts)
        with monkeypatch.context() as patch:
            patch.setattr(CsvReader, "can_guess", False)
            assert guessed == outcome("rows.csv", *texts), texts


@pytest.mark.parametrize(
    "late", ['1,"a\n2,b"\n', "1,a\r\n", "  \n", '1,"a\n', f"1,{'a' * 99}\n", '1,5"\n', "1,a\r2,b\n"]
)
def test_a_csv_file_that_turns_irregular_late_is_read_in_full(outcome, monkeypatch, late):
    monkeypatch.setattr(normalizing, "_BLOCK_CHARACTERS", 8)
    text, real, reads = "n,s\n" + "7,x\n" * 99 + late + "8,y\n", CsvReader.read, []
    monkeypatch.setattr(CsvReader, "read", lambda *given: reads.append(1) or real(*given))
    assert len(outcome("rows.csv", text[:400])[1]) == 99 and not reads
    guessed = outcome("rows.csv", text)
    assert reads
    monkeypatch.setattr(CsvReader, "can_guess", False)
    assert guessed == outcome("rows.csv", text)


def test_a_guess_that_is_disproved_leaves_no_file(project, monkeypatch):
    monkeypatch.setattr(normalizing, "_BLOCK_CHARACTERS", 8)
    project.load("t", "n,s\n1,a\n")
    project.load("t", "n,s\n" + "7,x\n" * 99 + f"8,{'y' * 99}\n", mode="append")
    assert project.rows("SELECT count(*) FROM t") == [(101,)]
    assert len(list(project.root.glob(".headrace/data/*.parquet"))) == 2


def test_arrows_parser_changes_nothing(outcome, monkeypatch):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 1)
    for files in cases(USUAL_VALUES, ODD_VALUES, 1):
        texts = ["".join(f'{{"v": {value}}}\n' for value in values) for values in files]
        quick = outcome("rows.jsonl", *texts)
        with monkeypatch.context() as patch:
            patch.setattr(staging, "stage_lines", lambda *_: None)
            assert quick == outcome("rows.jsonl", *texts), texts
