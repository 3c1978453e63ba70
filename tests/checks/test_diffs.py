"""Comparing two refs."""

import pytest

import headrace
from tests.support.tables import add, on_both_lakes


def changed(project, before, after, header="", **options):
    """How the rows of `t` differ between two SELECTs."""
    for sql in (before, after):
        project.write({"t.sql": f"MODEL ({header});\n{sql}"}).build()
    [change] = project.client.diff("main~1", rows=True, **options).tables
    return change.rows


def test_tables_and_columns(project):
    project.write({"a.sql": "SELECT 1 n, 2 gone", "b.sql": "SELECT 1 n", "same.sql": "FROM b"})
    project.build()
    project.write({"a.sql": "SELECT 1.5::DOUBLE n, 'x' come", "c.sql": "SELECT 1 n"})
    project.build(branch="dev")
    project.client.delete_table("b", "dev")
    assert project.run("diff", "main", "dev").stdout.splitlines() == [
        "changed  public.a (1 -> 1 row)",
        "  ~ column n INTEGER -> DOUBLE",
        "  - column gone INTEGER",
        "  + column come VARCHAR",
        "dropped  public.b (1 row)",
        "added    public.c (1 row)",
    ]
    [only] = project.client.diff("main", "dev", tables="a", rows=True).tables
    assert (only.rows.added_rows.rows, only.rows.removed_rows.rows) == ((("1.5",),), (("1.0",),))
    assert project.client.diff("dev", "dev").tables == ()


@on_both_lakes
def test_rows_compare_as_multisets(project):
    rows = changed(project, "SELECT unnest([1, 1, 2, NULL]) n", "SELECT unnest([NULL, 2, 1, 2]) n")
    assert (rows.added_rows.rows, rows.removed_rows.rows) == ((("2",),), (("1",),))


@pytest.mark.parametrize(
    ("before", "after", "differing"),
    [
        ("1::BIGINT", "1::DOUBLE", 0),
        ("0.1::DOUBLE", "0.10", 0),
        ("9007199254740993", "9007199254740993::DOUBLE", 1),
        ("1.4::DOUBLE", "1", 1),
        ("7", "'07'", 1),
    ],
)
def test_values_are_compared_across_a_change_of_type(project, before, after, differing):
    assert changed(project, f"SELECT {before} n", f"SELECT {after} n").added == differing


def test_rows_pair_by_a_key_that_may_be_null(project):
    select = 'FROM (VALUES {}) v("a.b", "new", "column")'
    before, after = (
        "(NULL, 1, 'a'), (1, 1, 'a'), (2, 1, 'a')",
        "(NULL, 2, NULL), (1, 1, 'a'), (3, 1, 'a')",
    )
    rows = changed(project, select.format(before), select.format(after), key="a.b")
    assert (rows.added, rows.removed, rows.changed) == (1, 1, 1)
    assert rows.changed_cells.rows == ((None, "column", "a", None), (None, "new", "1", "2"))
    text = project.run("diff", "main~1", "--rows", "--key", "a.b", "--limit", "0").stdout
    assert "1 added, 1 removed, 1 changed, by a.b" in text
    assert project.json("diff", "main~1", "--rows")["tables"][0]["rows"]["added"] == 2


def test_a_key_that_repeats_or_is_missing_is_an_error(project):
    with pytest.raises(headrace.DataError, match="repeats"):
        changed(project, "SELECT 1 k, 1 n", "SELECT 1 k, unnest([2, 3]) n", key=["k"])
    with pytest.raises(headrace.DataError, match="nope"):
        project.client.diff("main~1", rows=True, key=["nope"])


@pytest.mark.parametrize("kind", ["DOUBLE", "UTINYINT", "DECIMAL(3, 0)", "BIGINT"])
def test_a_models_options_exclude_columns_and_allow_tolerances(project, kind):
    header = "row_diff_exclude_columns [at], row_diff_tolerances (by_column (n (absolute 1)))"
    select = f'SELECT range k, {{}}[range + 1]::{kind} n, {{}} "at" FROM range(2)'
    far = {"BIGINT": 2**63 - 1, "DECIMAL(3, 0)": 999}.get(kind)
    before, after = ([1, -far], [2, far]) if far else ([1, 5], [2, 7])
    rows = changed(project, select.format(before, 1), select.format(after, 2), header, key=["k"])
    assert (rows.changed, rows.changed_columns) == (1, {"n": 1})


@pytest.mark.lake("folder")
def test_files_that_both_sides_have_are_not_read(folder):
    add(folder, 1)
    [shared] = (folder.root / ".headrace/data").iterdir()
    add(folder, 2)
    shared.write_bytes(b"no Parquet")
    assert folder.client.diff("main~1", rows=True).tables[0].rows.added_rows.rows == (("2",),)


def test_a_view_is_compared_over_each_sides_tables(project):
    add(project, 1)
    project.write({"v.sql": "MODEL (materialized view); SELECT sum(n) n FROM t"}).build()
    add(project, 2)
    [change] = project.client.diff("main~1", tables=["v"], rows=True).tables
    assert (change.rows.removed_rows.rows, change.rows.added_rows.rows) == ((("1",),), (("3",),))


def test_a_view_differs_by_its_sql_and_by_all_that_it_reads(project):
    view = "MODEL (materialized view);\n"
    project.load("t", "n\n1\n2\n")
    project.write(
        {
            "kept.sql": "MODEL (materialized none);\nFROM t WHERE n > 0",
            "a.sql": f"{view}SELECT n\nFROM kept",
            "b.sql": f"{view}FROM a",
            "c.sql": f"{view}SELECT max(n) AS n FROM b",
            "apart.sql": f"{view}FROM t",
        }
    ).build()
    project.edit("kept.sql", "n > 0", "n > 1")
    project.build(branch="dev")
    listed = project.client.diff("main", "dev").tables
    assert [(each.table, each.inputs) for each in listed] == [
        ("public.a", ()),
        ("public.b", ("public.a",)),
        ("public.c", ("public.b",)),
    ]
    assert {"-FROM t WHERE n > 0", "+FROM t WHERE n > 1"} < set(listed[0].sql)
    compared = project.client.diff("main", "dev", rows=True).tables
    assert [each.rows.removed_rows.rows for each in compared] == [(("1",),), (("1",),)]


def test_values_that_differ_are_printed_apart(project):
    values = "('a'), ('a '), (''), (NULL), ('NULL'), ('a' || chr(160)), (repeat('x', 70) || 'y')"
    changed(project, "SELECT 'b' AS t", f"FROM (VALUES {values}) v(t)")
    lines = project.run("diff", "main~1", "--rows").stdout.partition("Removed")[0].splitlines()
    expected = ["''", "'NULL'", "a", "'a '", r"'a\xa0'", "x" * 70 + "y", "NULL"]
    assert [line.strip() for line in lines[5:12]] == expected
