"""The first build after an upgrade adds no row twice, and misses no new one."""

import pytest

import headrace

APPEND = "MODEL (materialized incremental, incremental_strategy append);"
INPUTS = {
    "table": "base",
    "view": "viewed",
    "unstored": "unstored",
    "python": "passed",
    "source": '__source("file")',
    "loader": '__source("raw")',
    "function": '__table_fn("rows_of")()',
    "append": "from_table",
}
FILES = {
    "models/base.sql": "FROM 'in.csv'",
    "models/viewed.sql": "MODEL (materialized view); FROM base",
    "models/unstored.sql": "MODEL (materialized none); FROM base",
    "functions/sql/rows_of.sql": "FUNCTION (returns table (n BIGINT)); FROM base",
    "sources/s.yml": """
        sources:
          - {name: file, expression: "SELECT * FROM 'in.csv'"}
          - {name: raw, managed: true}
        """,
    "loaders/raw.py": """
        from pathlib import Path
        from headrace.loaders import loader

        @loader
        def raw(ctx):
            return [{"n": int((Path(__file__).parents[1] / "in.csv").read_text().split()[1])}]
        """,
    "models/python.py": """
        import headrace

        @headrace.model(materialization_strategy="REPLACE")
        def passed(rows=headrace.Model("base")):
            return rows

        @headrace.model(materialized="incremental", incremental_strategy="append")
        def in_python(rows=headrace.Model("base")):
            return rows
        """,
    "materializations/total.py": """
        import pyarrow as pa

        def materialize(new, existing):
            old = existing["n"].to_pylist() if existing else []
            return pa.table({"n": [sum(old + new["n"].to_pylist())]})
        """,
    "models/custom.sql": "MODEL (materialized total); FROM base",
    **{f"models/from_{name}.sql": f"{APPEND} FROM {sql}" for name, sql in INPUTS.items()},
}
TABLES = ["in_python", "custom", *(f"from_{name}" for name in INPUTS)]


def sums(project):
    selects = (f"SELECT '{table}', sum(n)::INTEGER FROM {table}" for table in TABLES)
    return dict(project.rows(" UNION ALL ".join(selects)))


@pytest.mark.parametrize("is_at_once", [False, True], ids=["later", "at once"])
def test_an_upgrade_adds_only_new_rows(project, monkeypatch, is_at_once):
    project.write({**FILES, "in.csv": "n\n1\n"}).build()
    monkeypatch.setattr(headrace, "__version__", "99")
    for _ in range(0 if is_at_once else 2):
        project.build()
        assert sums(project) == dict.fromkeys(TABLES, 1)
    project.write({"in.csv": "n\n10\n"}).build()
    assert sums(project) == dict.fromkeys(TABLES, 11)


def test_an_input_that_was_rebuilt_alone_is_not_added_again(project, monkeypatch):
    project.write({"base.sql": "SELECT 1 n", "log.sql": f"{APPEND} FROM base"}).build()
    monkeypatch.setattr(headrace, "__version__", "99")
    project.build(select=["base"])
    project.build()
    assert project.rows("FROM log") == [(1,)]
