"""SQL macros that rename their CTEs, map columns to slots, and take members of enums."""

MACROS = {
    "enums/kind.sql": "ENUM (name kind, members (A 1, B 2));",
    "macros/sql/rates.sql": """
        MACRO (arguments (src RELATION (keys COLUMNS, n INT), k ENUM kind DEFAULT @enum("kind").A));
        WITH counted AS (SELECT s.@src.keys, s.@src.n * @k AS total FROM @src AS s),
        rated AS (
          SELECT @src.keys, sum(counted.total) AS total, (SELECT max(@src.n) FROM @src) AS top
          FROM counted GROUP BY @src.keys
        )
    """,
    "macros/sql/outer.sql": """
        MACRO (arguments (given RELATION (dims COLUMNS, placed INT)));
        WITH @sql.rates(src := @given, src.keys := (dims), src.n := placed)
    """,
    "macros/sql/half.sql": "MACRO (arguments (v ANY), returns DECIMAL(9, 1)); @v * 0.25",
}


def test_a_macro_of_ctes_can_be_called_several_times(sqlbuild):
    model = """
        WITH counted AS (FROM (VALUES ('p', 'x', 1), ('p', 'y', 2)) t(a, b, orders)),
        @sql.rates(counted, src.keys := (a), src.n := orders, __cte := coarse)
        @sql.rates(counted, @enum("kind").B, src.keys := (a, b), src.n := orders, __cte := fine)
        @sql.outer(counted, given.dims := (b, a), given.placed := orders, __cte := passed)
        SELECT (SELECT list(c) FROM coarse c)::VARCHAR, (SELECT sum(total) FROM fine__counted),
          (SELECT max(b || top) FROM passed), @sql.half(1)::VARCHAR
    """
    sqlbuild.write(MACROS | {"models/m.sql": model}).build()
    assert sqlbuild.rows("FROM dev.m") == [("[{'a': p, 'total': 3, 'top': 2}]", 6, "y2", "0.25")]


def test_mistakes_in_a_call_are_named(sqlbuild):
    calls = {
        "needs columns: src.keys := (a, b)": "rates(t)",
        'no slot "src.key"': "rates(t, src.key := (a))",
        "needs columns: src.n := a": "rates(t, src.keys := (a), src.n := a + 1)",
        "a member of kind": "rates(t, 3, src.keys := (a))",
        "only in the call of a macro of CTEs": "half(1, __cte := x)",
    }
    files = {
        f"models/m{i}.sql": f"WITH @sql.{call} FROM t" for i, call in enumerate(calls.values())
    }
    problems = sqlbuild.write(MACROS | files).problems()
    assert [said in problem for said, problem in zip(calls, problems, strict=True)] == [True] * 5
