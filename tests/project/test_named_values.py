"""Constants, enums and shared schemas."""

from decimal import Decimal

import pytest

CONSTANTS = """
    CONSTANT (name ratio, value 0.75);
    CONSTANT (name debt, value -3);
    CONSTANT (name rate, type decimal, value "2.4700");
    CONSTANT (name odd, value "it's ${x} @@y __ref('z')");
    CONSTANT (name missing, value null);
    CONSTANT (name lands, value ["GB", "FR"]);
    CONSTANT (name sizes, value {10, 9, null, 100}, render_as array);
    CONSTANT (name rules, value (b 1.50, a (type "é", audits {2, 1})));
"""
STATUS = 'ENUM (name status, members (OPEN "open", DONE "done"));'


def test_constants_and_enums_become_literals_and_an_edit_rebuilds_their_readers(project):
    project.write(
        {
            "constants/all.sql": CONSTANTS,
            "enums/status.sql": STATUS,
            "models/m.sql": """
                MODEL (constants (_n 2, _d constant(type decimal, value "1.0")), enums (_e [A, B]));
                SELECT @const("ratio"), 1-@const("debt"), @const("rate"), @const("odd"),
                  @const("missing")::INT, 'FR' IN @const("lands"), @const("sizes"),
                  @const("rules")::VARCHAR, @enum("status").DONE, @const("_n") + @const("_d"),
                  @enum("_e").B, '@const("ratio")'
            """,
            "models/other.sql": 'SELECT @const("debt") AS n',
        }
    ).build()
    assert project.rows("FROM m") == [
        (
            *(Decimal("0.75"), 4, Decimal("2.4700"), "it's ${x} @@y __ref('z')", None, True),
            *([10, 100, 9, None], '{"a":{"audits":[1,2],"type":"é"},"b":1.5}', "done"),
            *(Decimal("3.0"), "B", '@const("ratio")'),
        )
    ]
    project.edit("constants/all.sql", "0.75", "0.5")
    assert set(project.built()) == {"m"}


def test_macros_see_the_values_of_the_file_that_calls_them(sqlbuild):
    sqlbuild.write(
        {
            "enums/status.sql": STATUS,
            "models/a/constants/c.sql": "CONSTANT (name c, value {2, 1});",
            "models/b/_sqlbuild/_constants/c.sql": 'CONSTANT (name c, type decimal, value "1.50");',
            "macros/python/show.py": """
                def show(ctx, given=None):
                    status = ctx.render_enum_member(enum_name="status", member_name="OPEN")
                    value = f"{ctx.constants['c']!r} {given!r} {ctx.render_constant('c')}"
                    return f"$${value}$$ || {status}"
            """,
            "models/a/deep/x.sql": "SELECT @py.show() AS v",
            "models/b/y.sql": "SELECT @py.show() AS v",
            "models/b/z.sql": 'SELECT @py.show([@const("c"), @enum("status").DONE]) AS v',
        }
    ).build()
    assert sqlbuild.rows("FROM dev.x UNION ALL FROM dev.y UNION ALL FROM dev.z") == [
        ("frozenset({1, 2}) None (1, 2)open",),
        ("Decimal('1.50') None 1.50open",),
        ("Decimal('1.50') [1.5, 'done'] 1.50open",),
    ]


def test_a_model_inherits_columns_and_is_held_to_their_enum(project):
    project.write(
        {
            "enums/status.sql": STATUS,
            "schemas/orders.sql": """
                SCHEMA (name order, columns (id (type INTEGER, audits [not_null])));
                SCHEMA (name placed, extends order, description "D", columns (s (type status)));
            """,
            "models/m.sql": """
                MODEL (model_schema placed, contract enforced,
                  columns (ID (audits [not_null, unique]), extra (type INTEGER)));
                SELECT 1 AS id, 'open' AS s, 2 AS extra
            """,
        }
    )
    assert {check.id for check in project.build().checks} == {
        *("audit:not_null:model:m:id", "audit:unique:model:m:id"),
        "audit:accepted_values:model:m:s",
    }
    project.edit("models/m.sql", "'open'", "'lost'")
    assert "lost" in project.error()
    project.edit("schemas/orders.sql", "INTEGER", "DATE")
    assert project.problems()[0].startswith('schemas/orders.sql:1: Column "id" of m must be Date')


def test_dynamic_columns_belong_to_an_enforced_contract(project):
    sql = """
        MODEL (contract enforced, columns (k (type INTEGER)), dynamic_columns (
          sums (pivot_column c, value_column v, aggregate max, type INT, name_pattern "q.")));
        PIVOT (SELECT 1 AS k, 'q1' AS c, 2 AS v) ON c USING max(v) GROUP BY k
    """
    project.write({"models/m.sql": sql}).build()
    assert project.rows("SELECT k, q1 FROM m") == [(1, 2)]
    project.write({"models/m.sql": sql.replace("type INT,", "type DATE,")})
    assert 'columns of "sums" must be DATE' in project.error()
    project.write({"models/m.sql": sql.replace("q1", "q10")})
    assert '"q10" that is not declared' in project.error()


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        ("constants/c.sql", 'CONSTANT (name c, value [1, "a"]);', "has integer and string"),
        ("constants/c.sql", "CONSTANT (name c, value {1, 1});", "a value twice"),
        ("constants/c.sql", "CONSTANT (name c, value [null]);", "other than null"),
        ("constants/c.sql", 'CONSTANT (name c, type decimal, value "1); --");', "not a decimal"),
        ("constants/c.sql", 'CONSTANT (name c, type integer, value "1");', "string, not integer"),
        ("constants/c.sql", "CONSTANT (name c, value 1, render_as array);", "Only a list"),
        ("constants/c.sql", "CONSTANT (name c, value 1); SELECT 1", "may hold only"),
        ("enums/e.sql", 'ENUM (name e, members (A 1, B "b"));', "all text"),
        ("enums/e.sql", "ENUM (name e, members [a]);", "in capitals"),
        ("models/m.sql", 'SELECT @enum("status").OPNE', 'Did you mean "OPEN"'),
        ("models/m.sql", 'SELECT @const("_own")', "in this model's header"),
        ("models/m.sql", 'MODEL (constants (n 1)); SELECT @const("n")', "starts with one _"),
        ("models/m.sql", "MODEL (model_schema lop); SELECT 1", 'Did you mean "loop"'),
        ("models/m.sql", "MODEL (model_schema s, columns (a (type INT))); SELECT 1", "only add"),
    ],
)
def test_a_mistake_is_reported_once_at_its_line(project, path, text, said):
    files = {
        "enums/status.sql": STATUS,
        "schemas/s.sql": "SCHEMA (name s, columns (a ()));\nSCHEMA (name loop, extends loop);",
        "models/owner.sql": "MODEL (constants (_own 1)); SELECT 1",
    }
    [problem] = project.write(files | {path: text}).problems()
    assert problem.startswith(f"{path}:1:") and said in problem


def test_only_an_exponent_makes_a_decimal_a_double(project):
    big, small = (f'constant(type decimal, value "{n}")' for n in ("-1E+3", "0.00000001"))
    model = f'MODEL (constants (_a {big}, _b {small})); SELECT @const("_a") a, @const("_b") b'
    project.write({"m.sql": model}).build()
    assert project.rows("SELECT a, typeof(a), b FROM m") == [(-1000, "DOUBLE", Decimal("1E-8"))]
