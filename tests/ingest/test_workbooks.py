"""Importing Excel workbooks."""

from datetime import date, datetime, time

import openpyxl
import pytest
import xlsxwriter
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from headrace import HeadraceError
from headrace.client import CsvOptions

HEADER = ["code", "day", "price", "paid"]
DATA = [["00123", date(2026, 1, 2), 1.234, True], ["00007", date(2026, 2, 1), 2, False]]
CLEAN = [("00123", date(2026, 1, 2), 1.234, True), ("00007", date(2026, 2, 1), 2.0, False)]


def book(rows, merged=()):
    made = openpyxl.Workbook()
    for row in rows:
        made.active.append(row)
    for cells in merged:
        made.active.merge_cells(cells)
    return made


def imported(project, made, **options):
    made.save(project.root / "b.xlsx")
    project.client.import_files("t", project.root / "b.xlsx", **{"mode": "replace"} | options)
    return project.rows("FROM t")


def with_1904():
    made = book([HEADER, *DATA])
    made.epoch = CALENDAR_MAC_1904
    return made


def with_formatted_codes():
    made = book([HEADER, *([int(row[0]), *row[1:]] for row in DATA)])
    made.active["A2"].number_format = made.active["A3"].number_format = "00000"
    return made


@pytest.mark.parametrize(
    "made",
    [
        book([["Sales"], ["Printed", date(2026, 3, 1)], [], HEADER, *DATA], ["A1:D1"]),
        book(
            [["code", "day", "Money"], [None, None, *HEADER[2:]], *DATA],
            ["A1:A2", "B1:B2", "C1:D1"],
        ),
        book([["What", None, "Money"], HEADER, *DATA], ["A1:B1", "C1:D1"]),
        book([[], *([None, *row] for row in (HEADER, DATA[0], [], DATA[1]))]),
        book([HEADER, *DATA, [], ["Total", None, 3.234]]),
        with_1904(),
        with_formatted_codes(),
    ],
)
def test_a_sheet_as_people_make_it_reads_as_the_clean_one(project, made):
    assert imported(project, made) == CLEAN
    assert list(project.types("t")) == HEADER


def test_groups_name_repeated_columns_and_a_merged_value_fills_its_rows(project):
    rows = [
        ["shop", "Q1", None, "Q2"],
        [None, "n", "sum", "n", "sum"],
        ["x", 1, 2, 3, 4],
        [None, 5],
    ]
    made = book(rows, ["A1:A2", "B1:C1", "D1:E1", "A3:A4"])
    assert imported(project, made) == [("x", 1, 2, 3, 4), ("x", 5, None, None, None)]
    assert list(project.types("t")) == ["shop", "Q1 n", "Q1 sum", "Q2 n", "Q2 sum"]


def test_values_are_kept(project):
    noon = datetime(2026, 1, 2, 12, 30)
    rows = [
        [1.234, "1,5", noon, time(9), 1e-7, 1],
        [2.345, "2,25", noon.date(), time(0), 1e22, "x"],
    ]
    assert imported(project, book([list("abcdef"), *rows]), csv=CsvOptions(decimal=",")) == [
        (1.234, 1.5, noon, time(9), 1e-7, "1"),
        (2.345, 2.25, datetime(2026, 1, 2), time(0), 1e22, "x"),
    ]


@pytest.mark.parametrize(
    ("cell", "message"),
    [("#DIV/0!", "Cell B2 holds the error #DIV/0!"), ("=1+1", "Cell B2 has a formula")],
)
def test_a_cell_with_no_value_is_named(project, cell, message):
    with pytest.raises(HeadraceError, match=message):
        imported(project, book([["a", "b"], [1, cell]]))
    made = book([["a", "b"], [1, "#N/A"]])
    assert imported(project, made, csv=CsvOptions(null=("#N/A",))) == [(1, None)]


def test_sheets(project):
    made = book([["a"], [1]])
    made.create_sheet("Empty")
    assert imported(project, made) == [(1,)]
    more = made.create_sheet("More")
    more["A1"], more["A2"] = "a", 2
    with pytest.raises(HeadraceError, match=r"several sheets: Sheet.* More. Pass --sheet"):
        imported(project, made)
    with pytest.raises(HeadraceError, match='Did you mean "More"'):
        imported(project, made, sheet="Mor")
    imported(project, made, sheet="Sheet")
    project.client.import_files("t", project.root / "b.xlsx", sheet="more", mode="append")
    assert project.rows("FROM t ORDER BY a") == [(1,), (2,)]
    project.write({"sources/s.yml": "sources: [{name: raw, from: b.xlsx, sheet: More}]"}).build()
    assert project.rows("FROM raw") == [(2,)]
    with pytest.raises(HeadraceError, match="cannot be read as a workbook"):
        project.write({"c.xlsx": b"\xd0\xcf\x11\xe0"}).client.import_files(
            "u", project.root / "c.xlsx"
        )


def test_another_writers_escapes_and_formula_results(project):
    with xlsxwriter.Workbook(path := project.root / "b.xlsx") as made:
        sheet = made.add_worksheet()
        sheet.write_row(0, 0, ["text", "result"])
        sheet.write_column(1, 0, ["a\r\nb", "a_x000D_b"])
        sheet.write_formula(1, 1, "=1+1", None, 2)
    project.client.import_files("t", path)
    assert project.rows("FROM t") == [("a\r\nb", 2), ("a_x000D_b", None)]
