"""CSV and Parquet files into the lake."""

import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace
from headrace.core.results import Notice

CLEAN = (
    "sku,day,price,ok\n0042,2026-01-31,1234.5,true\n0007,2026-02-01,,\nA 1,2026-02-02,-0.25,false\n"
)
ROWS = [
    ("0042", "2026-01-31", "1234.5", "true"),
    ("0007", "2026-02-01", None, None),
    ("A 1", "2026-02-02", "-0.25", "false"),
]
TYPES = {"sku": "VARCHAR", "day": "DATE", "price": "DOUBLE", "ok": "BOOLEAN"}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.rstrip(),
        CLEAN.replace("true\n", "true\n  \n"),
        CLEAN.replace("-0.25", "\N{MINUS SIGN}0.25").replace("1234", "1 234"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("0.25", "0,25"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("\n", ",\n"),
        "Sales report\n\n" + CLEAN + "\n,,,\n",
        "Sales report,,,\n,,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("2026-01-31", "31.01.2026")
        .replace("2026-02-01", "01.02.2026")
        .replace("2026-02-02", "2.2.2026"),
        CLEAN.replace("2026-01-31", "31 Jan 2026")
        .replace("2026-02-01", "1-FEB-2026")
        .replace("2026-02-02", '"February 2, 2026"'),
        CLEAN.replace("2026-01-31", "1/31/2026")
        .replace("2026-02-01", "2/1/2026")
        .replace("2026-02-02", "2/2/2026"),
    ],
)
def test_a_csv_file_as_people_save_it(folder, text):
    assert folder.load("t", text).rows == 3
    assert (folder.types("t"), folder.text("FROM t")) == (TYPES, ROWS)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["true", "", "false"], "BOOLEAN"),
        (["0042", "7"], "VARCHAR"),
        (["+4915112345"], "VARCHAR"),
        (["9007199254740993", "-1"], "BIGINT"),
        (["12345678901234567890123"], "VARCHAR"),
        (["0.30000000000000004", "1e-07", "inf"], "DOUBLE"),
        (["1234567890123456.780000000000000000"], "DECIMAL(38,18)"),
        (["2026-01-01 10:00:00.123456789"], "TIMESTAMP_NS"),
        (["2026-01-01 10:00:00+00"], "TIMESTAMP WITH TIME ZONE"),
        (["2026-01-01 10:00:00+00", "2026-01-01 10:00:00"], "VARCHAR"),
        (["2026-02-30"], "VARCHAR"),
        (["#1", "'a'", "NA"], "VARCHAR"),
        ([*map(str, range(5000)), "x"], "VARCHAR"),
        ([*[""] * 5000, "1"], "BIGINT"),
    ],
)
def test_a_type_is_chosen_only_if_it_changes_no_value(folder, values, kind):
    folder.load("t", "\n".join(["c", *values, ""]))
    assert folder.types("t") == {"c": kind}
    assert folder.text("FROM t") == [(value or None,) for value in values]


@pytest.mark.parametrize(
    ("text", "cause", "options", "value"),
    [
        ("d\n01/02/2026\n", "--date-order", {"date_order": "dmy"}, "2026-02-01"),
        ("d\n01/02/2026\n", "--text d", {"text": ("d",)}, "01/02/2026"),
        ("n;m\n1.234;x\n", "--decimal", {"decimal": ","}, "1234"),
        ('n,m\n"1,234",x\n', "--decimal", {"decimal": "."}, "1234"),
        ("s\ncaf\xe9\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, "café"),
        ("s\ncafé\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, "café"),
        ("name\nSmith, J\nJones, K\n", "--skip 0", {"skip": 0}, "Smith, J"),
        ("Report,2026\na,b,c\n1,2,3\n", "--skip", {"skip": 1}, "1"),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(folder, text, cause, options, value):
    with pytest.raises(headrace.HeadraceError, match=cause):
        folder.load("t", text)
    folder.load("t", text, csv=headrace.CsvOptions(**options))
    assert folder.text("FROM t")[0][0] == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a,A\n1,2\n", "twice"),
        ("a,b\n1,2\n3\n4,5\n", "Line 3 has fewer"),
        ("a,b\n1,2\n3,4,5\n", "Line 3 has more"),
        ('a,b\n1,"open\n3,4\n', "quote"),
    ],
)
def test_a_broken_file_imports_nothing(folder, text, cause):
    with pytest.raises(headrace.HeadraceError, match=rf"loaded\.csv: .*{cause}"):
        folder.load("t", text)
    assert folder.tables() == []


def test_what_is_left_out_is_said(folder):
    folder.load("t", "Title\na,b\n1,2\n,\n3,4\nTotal,6\n")
    said = " ".join(event.message for event in folder.events if isinstance(event, Notice))
    assert (
        '"Title"' in said
        and "1 empty row" in said
        and '"a" stays text, as it holds "Total"' in said
    )


def test_modes(folder):
    folder.load("t", "id,code,total\n1,a,1.5\n")
    with pytest.raises(headrace.HeadraceError, match="--mode append"):
        folder.load("T", "id\n2\n")
    folder.load("t", "TOTAL,tax,code,id\n2,0.5,42,2\n", mode="append")
    assert folder.rows("FROM t") == [(1, "a", 1.5, None), (2, "42", 2.0, 0.5)]
    with pytest.raises(
        headrace.HeadraceError, match=r'"id" is BIGINT in the table, but holds "2\.5"'
    ):
        folder.load("t", "id\n2.5\n", mode="append")
    folder.load("t", "x\n1\n", mode="replace", branch="side")
    assert (folder.rows("FROM t", ref="side"), len(folder.rows("FROM t"))) == ([(1,)], 2)


def test_files_unite_by_name_and_a_conflict_names_both(folder):
    pq.write_table(pa.table({"n": pa.array([1], pa.int32())}), folder.root / "a[1].parquet")
    pq.write_table(pa.table({"s": ["x"], "n": [2**40]}), folder.root / "b.parquet")
    folder.write({"c.csv.gz": gzip.compress(b"n\n3\n")}).client.import_files("t", folder.root)
    assert folder.rows("FROM t") == [(1, None), (2**40, "x"), (3, None)]
    pq.write_table(pa.table({"n": ["text"]}), folder.root / "c.parquet")
    with pytest.raises(headrace.HeadraceError, match=r"c\.parquet: .*b\.parquet"):
        folder.client.import_files("u", folder.root / "*.parquet")


def test_a_folder_of_hive_partitions_keeps_their_columns(folder):
    table = pa.table({"n": [1, 2, 3], "shop": ["007", "a/b", None], "year": [2025, 2026, 2026]})
    pq.write_to_dataset(table, folder.root / "x=1/sales", partition_cols=["shop", "year"])
    folder.client.import_files("t", folder.root / "x=1/sales")
    assert folder.client.query("FROM t ORDER BY n").equals(table)


@pytest.mark.parametrize(
    ("name", "cause"), [("no.csv", "No data"), ("bad.parquet", "as Parquet"), ("a.ods", "Only")]
)
def test_a_file_that_cannot_be_imported_is_named(folder, name, cause):
    folder.write({"bad.parquet": "text", "a.ods": "PK"})
    with pytest.raises(headrace.HeadraceError, match=f"{name}: .*{cause}"):
        folder.client.import_files("t", folder.root / name)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([1500], pa.duration("ms")), "00:00:01.5"),
        (pa.array([1], pa.timestamp("ns")), "1970-01-01 00:00:00.000000001"),
        (pa.array([253370764800], pa.timestamp("s")), "9999-01-01 00:00:00"),
        (pa.array([1], pa.duration("ns")), None),
        (pa.array([1], pa.decimal256(50, 1)), None),
    ],
)
def test_parquet_values_are_kept_exactly_or_refused(folder, array, expected):
    path = folder.root / "x.parquet"
    pq.write_table(pa.table({"x": array}), path, use_deprecated_int96_timestamps=True)
    if expected:
        folder.client.import_files("t", path)
        assert folder.text("FROM t") == [(expected,)]
    else:
        with pytest.raises(headrace.HeadraceError, match=r'x\.parquet: .*"x"'):
            folder.client.import_files("t", path)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\r\n1,x\n2,y\n",
        "Title\n\r\na,b\r\n1,x\n2,y\r\n",
        '\ufeff"a\n",b\n1,x\n2,y\n',
        '"a\n",b\r1,x\r2,y\r',
        '5" nails\n\na,b\n1,x\n2,y\n',
        'a,b\n1,"x"\r2,"y"\r\n',
    ],
)
def test_no_line_end_or_quote_above_the_data_costs_a_row(folder, text):
    folder.load("t", text)
    assert folder.rows("SELECT a, b FROM t") == [(1, "x"), (2, "y")]


def test_a_title_above_a_header_of_years_is_asked_about(folder):
    text = "Sales,,\nregion,2025,2026\nnorth,2,3\n"
    with pytest.raises(headrace.HeadraceError, match="--skip 1 for a title"):
        folder.load("t", text)


def test_no_number_is_changed_by_a_double(folder):
    doubles = [0.1 + 0.2, -1 / 3, 2**0.5 * 1e9, 1e-3 / 7]
    folder.load("t", "x,y\n" + "".join(f"{x!r},{x:.17g}\n" for x in doubles))
    assert folder.rows("FROM t") == [(x, x) for x in doubles]
    folder.load("t", f"x\n{2**53}\n123456789012345680000\n0.{'3' * 30}\n", mode="append")
    for changed in (2**53 + 1, "1e400", "1e-400"):
        with pytest.raises(headrace.HeadraceError, match=f'DOUBLE in the table.*"{changed}"'):
            folder.load("t", f"x\n{changed}\n", mode="append")
    folder.load("money", "x\n123456789012345.01\n")
    assert folder.text("SELECT x::DECIMAL(20,2) FROM money") == [("123456789012345.01",)]


def test_a_wide_file_needs_little_memory(folder):
    names = [f"c{i}" for i in range(300)]
    folder.load("t", f"{','.join(names)}\n{','.join('1' * 300)}\n", memory_limit="500MB")
    assert folder.types("t") == dict.fromkeys(names, "BIGINT")
