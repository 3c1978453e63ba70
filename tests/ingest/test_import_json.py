"""JSON and JSON Lines into the lake, with nothing lost."""

import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import headrace
from headrace.core.results import Notice
from headrace.ingest.readers.json import parser
from tests.support.projects import plain_duckdb

ROWS = [{"id": 1, "code": "0042", "day": "2026-01-31"}, {"id": 2, "code": "é", "day": None}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def load(folder, text, name="rows.json", table="t", **options):
    return folder.write({name: text}).client.import_files(table, folder.root / name, **options)


def lines(*values):
    return "".join(f'{{"v": {value}}}\n' for value in values)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(parser, "_CHUNK_CHARACTERS", 7)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", LINES),
        ("a.NDJSON", "\ufeff" + LINES.replace("\n", "\r\n\r\n").rstrip()),
        ("a.json", LINES),
        ("a.json", json.dumps(ROWS)),
        ("a.json", json.dumps(ROWS, indent=2)),
        ("a.json", "".join(json.dumps(row, indent=2) for row in ROWS)),
    ],
)
def test_every_layout_gives_the_same_rows(folder, small_chunks, name, text):
    load(folder, text, name)
    assert folder.client.query("FROM t").to_pylist() == ROWS
    assert folder.types("t") == {"id": "BIGINT", "code": "VARCHAR", "day": "VARCHAR"}


@pytest.mark.parametrize(
    ("values", "kind", "texts"),
    [
        (["1.0", "0.10000000000000001", "NaN"], "DOUBLE", ["1.0", "0.1", "nan"]),
        (["1", "2.5", "null"], "DOUBLE", ["1.0", "2.5", None]),
        (["9007199254740993"], "BIGINT", None),
        (["true", "NaN", "[-Infinity]"], "JSON", None),
        (["-1", "18446744073709551617"], "HUGEINT", None),
        (
            ["9007199254740993", "0.5"],
            "DECIMAL(38,18)",
            [f"9007199254740993.{0:018}", f"0.5{0:017}"],
        ),
        (["0.123456789012345678"], "DECIMAL(38,18)", None),
        (["1" * 45], "JSON", None),
        (["1E+400", "0.1234567890123456789012345"], "JSON", None),
        (["1", "1.0", '"1"', "true", "[1]"], "JSON", None),
        (["[1, null]", "[]"], "BIGINT[]", ["[1, NULL]", "[]"]),
        (
            ['{"a": 1}', '{"b": [2.5]}'],
            "STRUCT(a BIGINT, b DOUBLE[])",
            ["{'a': 1, 'b': NULL}", "{'a': NULL, 'b': [2.5]}"],
        ),
        (['{"a":1,"A":2}'], "JSON", None),
        (["{}"], "JSON", None),
        (["[" * 40 + "]" * 40], "JSON" + "[]" * 16, None),
    ],
)
def test_a_type_keeps_every_value(folder, values, kind, texts):
    load(folder, lines(*values))
    assert folder.types("t") == {"v": kind}
    assert folder.text("FROM t") == [(text,) for text in texts or values]


def test_the_last_row_counts_as_much_as_the_first(folder):
    load(folder, lines(*range(120_000)) + '{"V": "n/a", "late": true}')
    assert folder.types("t") == {"v": "JSON", "late": "BOOLEAN"}
    assert folder.text("FROM t OFFSET 119999") == [("119999", None), ('"n/a"', "true")]
    assert any("numbers, text" in e.message for e in folder.events if isinstance(e, Notice))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LINES + '\n{"id": 3, "co', "line 4 is cut short"),
        (LINES + '{"id": 3\n' + LINES, "line 3 is not valid JSON"),
        (LINES + '{"id": 3, "id": 4}', 'line 3 has the key "id" twice'),
        (LINES + '{"id": 3, "ID": 4}', 'line 3 has the keys "id" and "ID"'),
        (LINES + "7", "Line 3 has '7' where an object"),
        ('[{"a": 1},\n{"a": 2}', "cut short on line 2"),
        ('[{"a": 1}\n{"a": 2}]', "Line 2 .* a comma"),
        (lines('"\\ud83d"'), "surrogate"),
        ("[]", "empty"),
        ("{}", "no column"),
        (LINES.encode("cp1252"), "--encoding"),
        (LINES.encode("utf-16"), "--encoding"),
    ],
)
def test_a_broken_file_imports_nothing(folder, small_chunks, text, cause):
    with pytest.raises(headrace.HeadraceError, match=rf"rows\.json: .*{cause}"):
        load(folder, text)
    assert folder.tables() == []


def test_an_encoding_can_be_named(folder):
    load(folder, LINES.encode("utf-16"), csv=headrace.CsvOptions(encoding="utf-16"))
    assert folder.client.query("FROM t").to_pylist() == ROWS
    with pytest.raises(headrace.HeadraceError, match="--skip is for CSV"):
        load(folder, LINES, table="u", csv=headrace.CsvOptions(skip=1))


def test_appended_values_take_the_tables_types(folder):
    folder.load("t", "day,price,n\n2026-01-01,1.5,1\n")
    load(folder, '{"s": {"a": 1, "b": "x"}, "any": [], "later": null}', mode="append")
    load(
        folder,
        '{"day": "2026-01-02", "price": 2, "n": 2.0, "s": {"B": "y"}, "any": [1], "later": 5}',
        mode="append",
    )
    assert folder.text("FROM t")[2] == (
        "2026-01-02",
        "2.0",
        "2",
        "{'a': NULL, 'b': y}",
        "[1]",
        "5",
    )
    for text, cause in [
        ('{"day": "soon"}', 'DATE in the table, but holds "soon"'),
        ('{"n": "1"}', "BIGINT.* in the table"),
        ('{"s": {"a": "x"}}', "in the table"),
    ]:
        with pytest.raises(headrace.HeadraceError, match=rf"rows\.json: .*{cause}"):
            load(folder, text, mode="append")


def test_files_that_disagree_are_both_named(folder):
    folder.write(
        {"a.json": '{"k": 1}', "b.json": '{"n": 1}', "c.json": '{"n": 2}', "d.json": '{"n": "x"}'}
    )
    with pytest.raises(headrace.HeadraceError, match=r"d\.json: .*numbers in \S*b\.json.*--text n"):
        folder.client.import_files("t", folder.root)
    folder.client.import_files("t", folder.root, csv=headrace.CsvOptions(text=("n",)))
    assert folder.rows("FROM t") == [(1, None), (None, "1"), (None, "2"), (None, "x")]


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "b", "A", "", 'x "y']), inner, max_size=3)
    ),
    max_leaves=6,
)


def plain(value, kind=None):
    """Comparable, with JSON cells parsed and keys of null left out."""
    if kind and value is not None and str(kind) == "JSON":
        return plain(json.loads(value))
    if isinstance(value, dict):
        kinds = dict(kind.children) if kind else {}
        return {k: p for k, v in value.items() if (p := plain(v, kinds.get(k))) is not None}
    if isinstance(value, list):
        return [plain(v, kind and kind.children[0][1]) for v in value]
    return ("number", Decimal(str(value))) if type(value) in (int, float, Decimal) else value


@settings(max_examples=20)
@given(values=st.lists(VALUES, min_size=1, max_size=3))
def test_any_values_come_back(folder, values):
    load(folder, json.dumps([{"v": value} for value in values]), mode="replace")
    kind = plain_duckdb().sqltype(folder.types("t")["v"])
    found = [plain(value, kind) for (value,) in folder.rows("FROM t")]
    assert found == [plain(value) for value in values]
