"""Python models with row_wise=True are called on new rows only."""

import pytest

from tests.support.projects import plain_duckdb

MODEL = """\
@model(materialization_strategy="{strategy}", row_wise=True{options})
def m(rows={source}{arguments}):
    for n in rows["n"].to_pylist():
        print(n)
    {body}
"""
TWICE = 'return [{"twice": n and 2 * n} for n in rows["n"].to_pylist()]'


def declare(project, body=TWICE, source='Model("t")', options="", arguments="", strategy="REPLACE"):
    project.write({"models/m.py": MODEL.format(**locals())})


def load(project, *numbers, table="t", **options):
    rows = "".join(f"{'' if n is None else n},x\n" for n in numbers)
    project.load(table, f"n,s\n{rows}", **{"mode": "replace", **options})


def calls(project, **options):
    """Builds, and gives the rows that the function saw."""
    planned = {node.id: node.extent for node in project.client.plan(**options).nodes}["model:m"]
    project.events.clear()
    project.result = project.build(**options)
    if planned and extent(project) != "columns_changed":  # Only the build sees the columns.
        assert planned.why == (extent(project) if isinstance(extent(project), str) else None)
    return [None if line == "None" else int(line) for line in project.printed()]


def extent(project):
    [found] = (node.extent for node in project.result.nodes if node.id == "model:m")
    return found.why or (found.added, found.removed)


def column(project, table="m", **options):
    return [row[0] for row in project.rows(f"FROM {table} ORDER BY ALL", **options)]


def test_each_distinct_row_is_seen_once_and_removed_rows_need_no_call(project):
    declare(project)
    load(project, 1, 2, 2, None)
    assert calls(project) == [1, None, 2]
    assert column(project) == [2, 4, 4, None]
    load(project, 3, 1, mode="append", import_duplicate_files=True)
    assert (calls(project), extent(project)) == ([3], (2, 0))
    load(project, 1, 2, 3, 4)
    assert (calls(project), extent(project)) == ([4], (1, 3))
    assert column(project) == [2, 4, 6, 8]
    load(project, 4)
    assert (calls(project), column(project)) == ([], [8])


def test_a_row_may_give_none_or_several_and_keeps_what_a_chance_gave_it(project):
    body = 'import random; return [{"r": random.random()} for n in rows["n"] for _ in range(n.as_py())]'
    declare(project, body, options=", internet_access=True")
    load(project, 0, 2)
    assert calls(project) == [0, 2]
    first = column(project)
    load(project, 0, 2, 3)
    assert calls(project) == [3]
    assert calls(project) == []
    load(project, 2, 0, 0)
    assert (calls(project), column(project), len(first)) == ([], first, 2)


def test_an_http_client_does_not_tie_the_calls_to_every_variable(project, monkeypatch):
    body = f"import urllib.request; urllib.request.build_opener(); {TWICE}"
    declare(project, body, options=", internet_access=True")
    load(project, 1)
    calls(project)
    monkeypatch.setenv("JOB_NUMBER", "2")
    assert calls(project) == []


def test_only_the_rows_and_columns_that_it_takes_count(project):
    declare(project, source='Model("v", columns=["n"], filter="n > 1")')
    project.write({"models/v.sql": "MODEL (materialized view); FROM 'data/*.csv'"})
    project.write({"data/a.csv": "n,s\n1,a\n2,b\n"})
    assert calls(project) == [2]
    project.write({"data/a.csv": "n,s\n0,a\n2,c\n", "data/b.csv": "n,s\n5,a\n"})
    assert calls(project) == [5]
    project.edit("models/v.sql", ".csv'", ".csv' WHERE n < 5")
    assert (calls(project), column(project)) == ([], [4])


def test_all_else_that_it_depends_on_means_a_whole_run(project):
    body = 'return [{"v": n.as_py() * len(other) * int(open("k").read())} for n in rows["n"]]'
    declare(project, body, arguments=', other=Model("u")')
    project.write({"k": "1"})
    load(project, 1, 2)
    load(project, 0, table="u")
    calls(project)
    load(project, 1)
    assert calls(project) == []
    project.write({"k": "10"})
    assert (calls(project), extent(project)) == ([1], "calls_outdated")
    load(project, 0, 0, table="u")
    assert (calls(project), column(project)) == ([1], [20])
    project.edit("models/m.py", "len(other)", "-len(other)")
    assert (calls(project), column(project)) == ([1], [-20])
    assert (calls(project, cache=False), extent(project)) == ([1], "asked")
    project.load("t", "n,s,more\n1,x,0\n", mode="replace")
    assert (calls(project), extent(project)) == ([1], "columns_changed")


@pytest.mark.parametrize("strategy", ["REPLACE", "NONE"])
def test_calls_outlast_a_failed_run_a_branch_and_gc(project, strategy):
    declare(project, strategy=strategy)
    project.write({"models/out.sql": "MODEL (columns (twice (audits [not_null]))); FROM m"})
    load(project, 1, 2, None)
    project.failure()
    load(project, 1, 2, 3)
    assert calls(project) == [3]
    project.client.create_branch("dev", from_ref="main")
    load(project, 4, mode="append", branch="dev")
    assert calls(project, branch="dev") == [4]
    project.client.gc(grace="0s")
    load(project, 2, 3, 4, 5)
    assert (calls(project), column(project, "out")) == ([5], [4, 6, 8, 10])


def test_the_calls_before_a_failure_are_not_made_again(project):
    declare(project, 'return [{"v": 12 // (n - 3)} for n in rows["n"].to_pylist()]')
    for numbers, left in (([1, 2, 3, 4], [4]), ([1, 2, 4, 5, 3, 6], [6])):
        load(project, *numbers)
        assert "ZeroDivisionError" in project.error()
        load(project, *(n for n in numbers if n != 3))
        assert calls(project) == left
    assert column(project) == [-12, -6, 4, 6, 12]


def test_a_table_that_was_dropped_is_restored_without_calls(project):
    declare(project)
    load(project, 1)
    calls(project)
    project.client.delete_table("m")
    load(project, 1, 2)
    assert (calls(project), column(project)) == ([2], [2, 4])
    project.client.gc(older_than="0s", grace="0s")
    load(project, 2, 3)
    assert (calls(project), column(project)) == ([3], [4, 6])


@pytest.mark.parametrize(
    "body",
    [
        'return [{"v": {1: None, 2: 2, 3: 3.5}[n]} for n in rows["n"].to_pylist()]',
        'return rows.to_pandas().assign(v=lambda f: f.n.map({2: "2.0", 3: "3.5"}))[["v"]]',
    ],
)
def test_types_that_the_first_rows_do_not_show(project, body):
    declare(project, body)
    for n in (1, 2, 3):
        load(project, *range(1, n + 1))
        assert calls(project) == [n]
    found = project.rows("SELECT v::DOUBLE FROM m ORDER BY 1"), project.types("m")
    assert found[0] == [(2,), (3.5,), (None,)]
    calls(project, cache=False)
    assert (project.rows("SELECT v::DOUBLE FROM m ORDER BY 1"), project.types("m")) == found


SLOW_TO_START = """
    import time
    from headrace import Model, model

    @model(materialization_strategy="REPLACE", row_wise=True)
    def m(rows=Model("t")):
        print(rows.num_rows)
        time.sleep(0.1 if rows.num_rows > 1 else 0.5)
        assert -1 not in rows["n"].to_pylist()
        # Most rows keep their n, but some take that of the next, which gives none.
        return [{"n": n + (n % 50 == 48), "v": n} for n in rows["n"].to_pylist() if n % 50 != 49]
"""


def test_a_function_that_is_slow_to_start_gets_batches_and_gives_exact_rows(project):
    def check(numbers):
        load(project, *numbers)
        sizes = calls(project)
        sql = f"SELECT n + (n % 50 = 48)::INT, n FROM unnest({numbers}) t(n) WHERE n % 50 <> 49"
        expected = plain_duckdb().execute(f"{sql} ORDER BY ALL").fetchall()
        assert project.rows("FROM m ORDER BY ALL") == expected
        return sizes

    project.write({"models/m.py": SLOW_TO_START})
    assert len(check([*range(100), *range(90, 100)])) < 15
    assert 0 < sum(check([*range(48), *range(49, 100), *range(91, 100)])) < 100
    load(project, *range(200, 260), -1)
    project.failure()  # Its batches are kept, and hold only as wholes.
    assert 0 < sum(check([*range(200, 210), *range(211, 260), 201])) < 59


def test_a_function_that_proves_to_use_chance_never_gets_a_batch(project):
    drawn = 'getattr(__import__("ran" + "dom"), "random")()'  # Only running it shows that.
    declare(project, f'return [{{"v": {drawn}}} for _ in range(rows.num_rows)]')
    load(project, *range(1020))
    project.build()
    before = column(project)
    load(project, *range(1001), *range(1002, 1020))
    assert calls(project) == []
    assert len(set(before) & set(column(project))) == 1019


def test_a_stream_a_schema_class_and_an_empty_input(project):
    model = """
        class Out(TableSchema):
            n: Int32

        @model(materialization_strategy="REPLACE", row_wise=True)
        def m(rows: Annotated[pa.RecordBatchReader, Model("t", filter="n > 0")]) -> Annotated[pa.Table, Out]:
            for batch in rows:
                yield batch.select(["n"])
    """
    project.write({"models/m.py": model})
    for numbers in ([0], [0, 1, 2], [0]):
        load(project, *numbers)
        project.build()
        assert (column(project), project.types("m")) == (numbers[1:], {"n": "INTEGER"})


def test_a_false_or_misplaced_declaration_is_an_error(project):
    load(project, 1, 2)
    declare(project, 'return [{"count": len(rows)}]')
    assert "gives rows for an input that has none" in project.error()
    declare(project, strategy="APPEND")
    project.write({"models/s.sql": "MODEL (row_wise true); FROM t"})
    problems = "\n".join(project.problems())
    assert "needs a plain table" in problems and "row_wise is for Python" in problems
