"""A project's functions and macros."""

import pytest

from tests.support.samples import SHOUT

NET = "FUNCTION (arguments (cents INTEGER), returns DOUBLE);\ncents / 100"


def test_a_scalar_function_serves_models_views_and_queries(project):
    project.write(
        {
            "functions/sql/net.sql": NET,
            "models/t.sql": 'SELECT __udf("net")(250) n',
            "models/v.sql": "MODEL (materialized view); SELECT net(50) n",
            "models/other.sql": "SELECT 1 n",
        }
    ).build()
    assert project.rows("SELECT t.n, v.n, net(100) FROM t, v") == [(2.5, 0.5, 1.0)]
    assert project.tables() == ["public.other", "public.t", "public.v"]
    project.edit("functions/sql/net.sql", "100", "10")
    assert project.reasons() == {
        "net": "code changed",
        "t": "a function changed",
        "v": "a function changed",
    }
    project.build()
    assert project.rows("SELECT t.n, v.n FROM t, v") == [(25.0, 5.0)]


def test_a_table_function_follows_the_model_that_it_reads(project):
    project.write(
        {
            "models/orders.sql": "SELECT range::INTEGER id FROM range(3)",
            "functions/sql/above.sql": 'FUNCTION (arguments (low INTEGER), returns table (id BIGINT));\nFROM __ref("orders") WHERE id > low',
            "models/m.sql": 'FROM __table_fn("above")(1)',
        }
    ).build()
    assert project.rows("FROM m") == [(2,)] and project.types("m") == {"id": "BIGINT"}
    project.edit("models/orders.sql", "3", "4")
    project.build()
    assert project.rows("FROM m") == project.rows("FROM above(1)") == [(2,), (3,)]


def test_an_argument_named_like_a_column_of_the_caller_keeps_its_own_value(project):
    project.write(
        {
            "seeds/rates.csv": "code,rate\na,1\nb,2\n",
            "functions/sql/rate_of.sql": "FUNCTION (arguments (wanted VARCHAR), returns INTEGER);\nSELECT max(rate) FROM rates WHERE code = wanted",
            "models/m.sql": "SELECT rate_of(code) r FROM (VALUES ('a'), ('b')) t(code) ORDER BY code",
        }
    ).build()
    assert project.rows("FROM m") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"models/m.sql": '\nSELECT __udf("net")(1, 2)'}, "models/m.sql:2"),
        ({"models/m.sql": "\nSELECT net(DATE '2026-01-01')"}, "models/m.sql:2"),
        ({"models/m.sql": '\nSELECT __udf("nett")(1)'}, "models/m.sql:2"),
        ({"functions/sql/net.sql": NET.replace("cents /", "pence /")}, "functions/sql/net.sql:2"),
        ({"functions/sql/net.sql": NET.replace("DOUBLE", "DUBBLE")}, "functions/sql/net.sql:1"),
        (
            {"functions/sql/net.sql": "FUNCTION (returns table (a INT));\nSELECT 1 b"},
            "functions/sql/net.sql:1",
        ),
    ],
)
def test_functions_are_typed_at_compile_time(project, files, place):
    problems = project.write({"functions/sql/net.sql": NET} | files).problems()
    assert problems and all(
        problem.startswith(place) and "__work" not in problem for problem in problems
    )


def test_a_python_function_runs_in_a_worker_for_builds_and_queries(project):
    project.write(
        {
            "functions/python/shout.py": SHOUT,
            "models/m.sql": "SELECT shout(if(range % 2 = 0, 'a' || range, NULL)) s FROM range(5000)",
        }
    ).build()
    assert project.rows("SELECT count(s), min(s), shout('x') FROM m") == [(2500, "A0", "X")]
    assert not project.built()


def test_a_function_of_arrays_gets_whole_batches(project):
    project.write(
        {
            "functions/python/twice.py": """
            import pyarrow as pa, pyarrow.compute as pc
            from headrace.functions import udf

            @udf(arguments={"n": "BIGINT"}, returns="BIGINT")
            def twice(n: pa.Array) -> pa.Array:
                assert isinstance(n, pa.Array)
                return pc.multiply(n, 2)
        """,
            "models/m.sql": "SELECT sum(twice(range))::BIGINT s FROM range(100)",
        }
    ).build()
    assert project.rows("FROM m") == [(9900,)]


def test_a_python_function_that_raises_is_blamed_at_its_line(project):
    project.write(
        {
            "functions/python/shout.py": SHOUT.replace("upper", "uper"),
            "models/m.sql": "SELECT shout('a') s",
        }
    )
    error = project.error()
    assert (
        "functions/python/shout.py:5" in error and "uper" in error and "site-packages" not in error
    )


def test_a_python_functions_result_is_not_rounded_into_its_type(project):
    function = SHOUT.replace('returns="VARCHAR"', 'returns="INTEGER"').replace(
        "text and text.upper()", "1.5"
    )
    project.write({"functions/python/shout.py": function, "models/m.sql": "SELECT shout('a') s"})
    assert "1.5" in project.error()


def test_macros_of_both_languages_nest_and_the_closest_counts(project):
    project.write(
        {
            "macros/python/money.py": "def euros(column, digits=2):\n    return f'round({column} / 100, {digits})'\n",
            "macros/sql/plus_one.sql": "MACRO (arguments (value INTEGER));\n@value + 1",
            "models/rough/_macros/python/money.py": "def euros(column):\n    return f'{column} // 100'\n",
            "models/a.sql": 'SELECT @plus_one(@euros("155", digits=1)) * 2 AS n',
            "models/rough/b.sql": 'SELECT @euros("155") AS n',
        }
    ).build()
    assert project.rows("SELECT a.n, b.n FROM a, b") == [(5.2, 1)]
    project.edit("macros/python/money.py", "round(", "trunc(")
    assert project.built() == ["a"]


def test_errors_after_and_in_a_macro_are_at_the_line_that_the_user_wrote(project):
    project.write(
        {
            "macros/python/m.py": "def tall():\n    return '1\\n+\\n1'\n\ndef broken():\n    return 1 / 0\n",
            "models/a.sql": "SELECT @tall() AS x,\n  missing",
            "models/b.sql": "SELECT\n@broken()",
            "models/c.sql": "SELECT\n\n@tal()",
        }
    )
    first, second, third = project.problems()
    assert first.startswith("models/a.sql:2")
    assert second.startswith("models/b.sql:2") and "macros/python/m.py:5" in second
    assert third.startswith("models/c.sql:3") and '"tall"' in third


def test_a_function_cannot_hide_a_built_in_or_take_a_random_argument(project):
    project.write(
        {
            "functions/sql/round.sql": NET,
            "functions/sql/net.sql": NET,
            "m.sql": "SELECT\nnet((random() * 9)::INT)",
        }
    )
    hidden, drawn = project.problems()
    assert 'DuckDB has a function "round"' in hidden
    assert drawn.startswith("m.sql:2") and "another random()" in drawn
