"""Unit tests and scenarios."""

import pytest

import headrace


@pytest.fixture
def shop(project):
    return project.write(
        {
            "sources/raw.yml": """
            sources:
              - name: raw
                expression: SELECT 1 AS id, 2.50 AS price, 'x' AS note
        """,
            "models/priced.sql": 'SELECT id, (price * 2)::DECIMAL(8, 2) AS total, note FROM __source("raw")',
            "models/summed.sql": 'SELECT sum(total) AS total FROM __ref("priced")',
        }
    )


def failure(project, **options):
    with pytest.raises(headrace.HeadraceError) as caught:
        project.client.test(**options)
    return str(caught.value)


def unit(project, body, header=""):
    return project.write({"tests/unit/t.sql": f"TEST ({header});\nWITH {body}\nSELECT 1"})


def passed(result):
    return [check.id for check in result.checks if check.status == "passed"]


def test_a_test_runs_through_unmocked_models_and_fills_omitted_columns(shop):
    unit(
        shop,
        """__source__raw AS (FROM (VALUES (1.0), (2.0)) t(price)),
        __expected__summed AS (SELECT 6 AS total),
        __assert__no_notes AS (FROM __ref("priced") WHERE note IS NOT NULL)""",
    )
    assert passed(shop.client.test()) == ["sql_test:t"]
    assert shop.tip() is None


def test_build_runs_unit_tests_and_reuses_their_passes(shop):
    unit(shop, "__ref__priced AS (SELECT 3 AS total), __expected__summed AS (SELECT 3 AS total)")
    assert passed(shop.build()) == ["sql_test:t"]
    shop.edit("models/priced.sql", "* 2", "* 3")
    assert [check.action for check in shop.client.plan().checks] == ["reuse"]
    shop.edit("models/summed.sql", "sum(total)", "-sum(total)")
    assert "Test t failed" in shop.error()


def test_rows_are_compared_as_a_multiset(shop):
    unit(
        shop,
        "__source__raw AS (SELECT unnest([1, 1, 2]) id), __expected__priced AS (SELECT unnest([1, 2, 2]) id)",
    )
    error = failure(shop)
    assert "id=1" in error and "id=2" in error


@pytest.mark.parametrize(
    ("header", "passes"), [("", False), ("tolerance 0.005", True), ("tolerance 0.004", False)]
)
def test_expected_values_are_not_rounded_but_may_have_a_tolerance(shop, header, passes):
    unit(
        shop,
        "__ref__priced AS (SELECT 1.27 total), __expected__summed AS (SELECT 1.2749 total)",
        header,
    )
    assert passed(shop.client.test()) if passes else "1.2749" in failure(shop)


@pytest.mark.parametrize(
    ("mode", "actual"),
    [
        ("macro", 'SELECT @twice("2") n'),
        ("udf", 'SELECT __udf("doubled")(2) n'),
        ("table_fn", 'FROM __table_fn("rows_of")(4)'),
    ],
)
def test_macros_and_functions_have_modes_of_their_own(project, mode, actual):
    project.write(
        {
            "macros/python/m.py": "def twice(x):\n    return f'{x} * 2'\n",
            "functions/sql/doubled.sql": "FUNCTION (arguments (x INTEGER), returns INTEGER); x * 2",
            "functions/sql/rows_of.sql": "FUNCTION (arguments (x INTEGER), returns table (n INTEGER)); SELECT x n",
        }
    )
    unit(
        project,
        f"__{mode}_actual__ AS ({actual}), __{mode}_expected__ AS (SELECT 4 n)",
        f"mode {mode}",
    )
    assert passed(project.client.test())
    project.edit("tests/unit/t.sql", "SELECT 4 n", "SELECT 5 n")
    assert "5" in failure(project)


def test_a_test_of_a_table_function_can_read_built_tables(shop):
    shop.write(
        {
            "functions/sql/totals.sql": 'FUNCTION (returns table (total DOUBLE)); FROM __ref("summed")'
        }
    )
    unit(
        shop,
        '__table_fn_actual__ AS (FROM __table_fn("totals")()), __table_fn_expected__ AS (SELECT 5 total)',
    )
    assert "summed has not been built" in failure(shop)
    assert passed(shop.build()) == passed(shop.client.test(cache=False)) == ["sql_test:t"]


def test_macros_and_table_functions_can_be_mocked(project):
    project.write(
        {
            "macros/python/m.py": "def today():\n    return 'current_date'\n",
            "functions/sql/ids.sql": "FUNCTION (returns table (id INTEGER)); SELECT 1 id",
            "models/m.sql": 'SELECT id, @today() AS day FROM __table_fn("ids")()',
        }
    )
    unit(
        project,
        """__macro__today AS (SELECT 'DATE ''2026-01-02'''), __table_fn__ids AS (SELECT 9 id),
        __expected__m AS (SELECT 9 id, '2026-01-02' AS day)""",
    )
    assert passed(project.client.test())


def test_each_case_is_a_test_that_can_be_selected(shop):
    unit(
        shop,
        '__ref__priced AS (SELECT @param("n") total), __expected__summed AS (SELECT 1 total)',
        "parameters (n integer), cases (one (n 1), two (n 2))",
    )
    assert "t[two]" in failure(shop, select="summed")
    assert passed(shop.client.test(select="test:t[one]")) == ["sql_test:t[one]"]
    assert not shop.client.test(select="raw").checks


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("__expected__summed AS (SELECT 5 total)", "__source__raw"),
        ("__ref__prized AS (SELECT 1), __expected__summed AS (SELECT 5 total)", '"priced"'),
        ("__ref__priced AS (SELECT 1 totl), __expected__summed AS (SELECT 1 total)", "totl"),
        ("__ref__priced AS (SELECT 1 total), __expected__summed AS (SELECT 1 totl)", "totl"),
        ("__ref__priced AS (SELECT 1 total)", "checks nothing"),
        (
            "__ref__priced AS (SELECT 1.279 total), __expected__summed AS (SELECT 1.28 total)",
            "holds 1.279",
        ),
        ("__expected__summed AS (SELECT 1), __expected__summed AS (SELECT 2)", "twice"),
        ("__macro__nothing AS (SELECT '1')", 'no macro "nothing"'),
        (
            "__ref__summed AS (SELECT 1 total), __expected__summed AS (SELECT 1 total)",
            "mocks summed",
        ),
    ],
)
def test_a_broken_test_says_what_is_wrong(shop, body, said):
    error = failure(unit(shop, body))
    assert said in error and "tests/unit/t.sql" in error


def test_a_scenario_runs_python_models_and_starts_from_existing_rows(shop):
    shop.write(
        {
            "models/louder.py": """
            import headrace

            @headrace.model()
            def louder(rows=headrace.Model("priced")):
                return [{"id": r["id"], "note": r["note"].upper()} for r in rows.to_pylist()]
        """,
            "models/latest.sql": "MODEL (materialized incremental, incremental_strategy merge, unique_key [id]); FROM louder",
            "tests/scenarios/second_day.sql": """
            SCENARIO ();
            WITH __source__raw AS (SELECT 2 id, 'new' note),
            __existing__latest AS (FROM (VALUES (1, 'KEPT'), (2, 'OLD')) t(id, note)),
            __expected__latest AS (FROM (VALUES (1, 'KEPT'), (2, 'NEW')) t(id, note))
        """,
        }
    )
    assert not shop.build().checks
    assert passed(shop.client.test()) == ["scenario:second_day"]
    assert shop.rows("FROM latest") == [(1, "X")]
    [check] = shop.client.dag()["checks"]
    assert (check["fixture_refs"], check["expected_model_names"]) == (["raw"], ["latest"])


def test_an_empty_fixture_has_its_tables_columns(shop):
    unit(
        shop,
        "__source__raw AS (SELECT * FROM __empty_fixture()), __expected__priced AS (SELECT * FROM __empty_fixture())",
    )
    assert passed(shop.client.test())
    shop.edit(
        "tests/unit/t.sql", "raw AS (SELECT * FROM __empty_fixture())", "raw AS (SELECT 7 id)"
    )
    assert "id=7" in failure(shop)


def test_a_model_that_a_test_runs_through_selects_it(shop):
    unit(shop, "__source__raw AS (SELECT 1 price), __expected__summed AS (SELECT 3 total)")
    assert "Test t failed" in shop.error(select="priced")


def test_only_what_is_expected_of_a_disabled_model_is_left_out(shop):
    shop.write({"models/off.sql": "MODEL (enabled false); SELECT 1 n"})
    assert (
        "left out"
        in unit(shop, "__expected__off AS (SELECT 2 n)").client.test().problems[0].message
    )
    unit(
        shop,
        "__expected__off AS (SELECT 2 n), __ref__priced AS (SELECT 1 total), __expected__summed AS (SELECT 3 total)",
    )
    assert "Test t failed" in failure(shop)


@pytest.mark.parametrize(
    ("actual", "same", "other"),
    [
        ("[1, 2]", "[1,2]", "[1.4,2]"),
        ("{a: 1.27}", "{a: 1.27}", "{a: 1.2749}"),
        ("TIMESTAMP '2020-01-01 10:00'", "2020-01-01T10:00:00", "2020-01-01 10:00:00+05"),
    ],
)
def test_expected_text_matches_only_the_very_value(project, actual, same, other):
    project.write({"models/m.sql": f"SELECT {actual} AS v"})
    assert passed(unit(project, f"__expected__m AS (SELECT '{same}' v)").client.test())
    assert "Test t failed" in failure(unit(project, f"__expected__m AS (SELECT '{other}' v)"))


@pytest.mark.parametrize(
    ("path", "header"), [("tests/units/t.sql", "TEST"), ("audits/a.sql", "AUDIT")]
)
def test_a_misplaced_check_is_not_ignored(project, path, header):
    [problem] = project.write({path: f"{header} (); SELECT 1"}).problems()
    assert problem.startswith(f"{path}:1: Move this")


def test_a_bad_value_in_a_fixture_is_the_fixtures_fault(project):
    test = """
        TEST ();
        WITH __ref__a AS (SELECT n::INT AS n FROM (VALUES ('1'), ('x')) t(n)),
        __expected__b AS (SELECT 1 AS n)
        SELECT 1
    """
    files = {"models/a.sql": "SELECT 1 AS n", "models/b.sql": "FROM a", "tests/unit/t.sql": test}
    assert "t.sql:2: __ref__a failed" in project.write(files).error()


def test_a_test_reads_one_cte_of_a_model_and_passes_its_parameters_to_python(project):
    project.write(
        {
            "models/raw.sql": "SELECT 100 AS n",
            "models/m.sql": "WITH a AS (FROM raw), b AS (SELECT n * 2 AS n FROM a) SELECT 0 FROM b",
            "macros/twice.py": "def twice(n): return str(n * 2)",
            "tests/unit/t.sql": """
                TEST (parameters (n (type integer, nullable true)), cases (three (n 3)));
                WITH __ref__raw AS (SELECT @param("n") AS n),
                __assert__doubled AS (FROM __cte("m", "b") WHERE n <> @py.twice(@param("n")))
            """,
        }
    )
    assert [check.status for check in project.build(select="+m").checks] == ["passed"]
    project.edit("models/m.sql", "n * 2", "n * 3")
    assert "doubled" in project.error()
    project.edit("tests/unit/t.sql", '"b"', '"c"')
    assert project.problems() == ['tests/unit/t.sql:3: m has no CTE "c" in a WITH at its start.']
