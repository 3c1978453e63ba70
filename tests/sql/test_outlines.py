"""An outline reads what its query reads. The oracle is DuckDB's parse of the whole query."""

import random
from pathlib import Path

import pytest

from headrace.compiler.passes import parse
from headrace.core.names import TableName
from headrace.engine.connection import Connection
from headrace.engine.errors import QueryError
from headrace.sql import volatility
from headrace.sql.outlines import outline
from headrace.sql.references import analyze, has_error, parse_trees
from tests.support.projects import Project

PLAIN = (
    *(
        "a",
        "t.b AS c",
        "round((a + b) / 2, 2)",
        "[1, 2]",
        "{'x': 1, 'y': [2, (3)]}",
        "* EXCLUDE (a, b)",
    ),
    *("CASE WHEN a THEN 1 ELSE 2 END", "'),('", '"x,(y"', "a /* ,) */", "a -- ),\n", "$$,)$$"),
    *(
        "sum(a) OVER (PARTITION BY b, c ORDER BY d)",
        "(" * 12 + "a" + ")" * 12,
        "message",
        "select2",
    ),
)
NOTABLE = (
    *(
        "now()",
        '"RANDOM"()',
        "x.uuid()",
        "Current_Date",
        "age(a)",
        "half(a)",
        '"HALF"(a, b)',
        "'é'",
    ),
    *("extract(year FROM a)", "a IS DISTINCT FROM b", "t.select ", "1 AS select ", "'select a, b'"),
    *("({q})", "a IN ({q})", "coalesce(a, ({q}), b)", "EXISTS ({q})", "[a, ({q})]"),
)
TABLES = ("p", "q", "s.r", "c", "'a.csv'", "read_csv(['b.csv', 'c.csv'])", "({q})", "select2")
QUERIES = (
    *["SELECT {items} FROM {t} x, {t} y, {t} z"] * 3,
    "select\n{items},\nfrom {t} x join {t} y on x.select , {t} z, {t} w",
    "SELECT DISTINCT ON (a, b) {items} FROM {t} x GROUP BY {items} ORDER BY a DESC, b",
    "FROM {t} x, {t} y SELECT {items} WHERE a ORDER BY {items}",
    "FROM {t} x SELECT {items} USING SAMPLE 5 ORDER BY a, b, c",
    "FROM (SELECT {items}) x, {t} y, {t} z",
    "WITH c AS ({q}), d AS (SELECT {items}), p AS ({q}) SELECT {items} FROM {t} x",
    "SELECT {items} UNION TABLE q ORDER BY a, b, c",
    "SELECT {items} UNION ALL FROM {t} x, {t} y, {t} z",
    "SELECT {items} UNION (UNPIVOT p ON a, b, c)",
    "SELECT {items}, (DESCRIBE q), (SUMMARIZE s.r), (SHOW TABLES), a, b",
)


def random_query(rng, depth):
    def expanded(text):
        before, *rest = (
            text.replace("{t}", "\0t").replace("{q}", "\0q").replace("{items}", "\0i").split("\0")
        )
        return before + "".join(part(each[0]) + each[1:] for each in rest)

    def part(kind):
        if kind == "q":
            return random_query(rng, depth - 1) if depth else "FROM q"
        if kind == "t":
            return expanded(rng.choice(TABLES))
        pools = rng.choices([PLAIN, NOTABLE], [9, 1], k=rng.randint(1, 6))
        return ", ".join(expanded(rng.choice(pool)) for pool in pools)

    return expanded(rng.choice(QUERIES))


@pytest.mark.parametrize("seed", range(3))
def test_an_outline_has_the_reads_and_the_volatility_of_its_query(seed):
    rng, shortened = random.Random(seed), 0
    is_function = TableName("public", "half").as_function().__eq__
    with Connection(Path()) as connection:
        for _ in range(200):
            sql = random_query(rng, 1)
            [tree] = parse_trees(connection, [short := outline(sql, ["half"])])
            try:
                whole = analyze(connection, sql, "public", is_function)
            except QueryError:
                continue
            if not has_error(tree):
                assert analyze(connection, sql, "public", is_function, tree) == whole, sql
                shortened += short != sql
    assert shortened > 100


@pytest.mark.parametrize("word", [*sorted(volatility.NOTABLE), "1from", "1.5e3from"])
def test_no_notable_name_is_left_out(word):
    assert f"{word}()" in outline(f"SELECT a, b, {word}(), c, d", [])


MODELS = {
    "a": "SELECT 1 AS n, 2 AS m, 3 AS k",
    "b": "SELECT n, m, n, k AS N FROM a",
    "c": "SELECT n, m, now() AS t, k FROM a",
    "d": "SELECT n, m, k FROM python_rows",
    "e": "MODEL (sql_analysis false);\nSELECT n, m, k FROM a",
}
#: With sound syntax, each would have another problem.
MISLEADING = {
    "loop": "SELECT n FROM loop",
    "lost": "SELECT n FROM nowhere",
    "days": "MODEL (materialized incremental, incremental_strategy delete_insert, cursor n, cursor_type integer);\nSELECT a.n FROM a, b",
}


@pytest.mark.parametrize("broken", [None, *MODELS, *MISLEADING])
@pytest.mark.parametrize("sql_analysis", [True, False])
def test_a_large_project_gets_the_answers_of_a_small_one(
    tmp_path, monkeypatch, broken, sql_analysis
):
    files = {f"models/{name}.sql": sql for name, sql in MODELS.items()}
    files["headrace.toml"] = 'name = "shop"'
    files["models/p.py"] = "@model()\ndef python_rows():\n    return [{'n': 1}]"
    files["tests/unit/t.sql"] = "TEST ();\nWITH __expected__b AS (SELECT 1 AS n) SELECT 1"
    if broken:
        files[f"models/{broken}.sql"] = (MODELS | MISLEADING)[broken].replace(
            "SELECT ", "SELECT 1,\nfar too wordy,\n"
        )
    small, large = (Project(tmp_path / side / "shop").write(files) for side in "ab")

    def answer(project, **options):
        return project.problems(**options) if broken else project.client.compile(**options).dag

    expected = [answer(small, sql_analysis=each) for each in (sql_analysis, not sql_analysis)]
    assert not broken or all(f"models/{broken}.sql:" in problem for [problem] in expected)
    monkeypatch.setattr(parse, "_MANY_QUERIES", 1)
    assert [answer(large, sql_analysis=e) for e in (sql_analysis, not sql_analysis)] == expected
