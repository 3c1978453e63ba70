"""Renaming tables and columns keeps the rows that only the lake holds."""

import sqlite3
from contextlib import closing
from datetime import date

import pytest
from pyiceberg.table import StaticTable

import headrace

SNAPSHOT = "materialized snapshot, unique_key [id], snapshot_strategy check, check_columns [*]"
MERGE = "materialized incremental, incremental_strategy merge, unique_key [id]"
APPEND = "materialized incremental, incremental_strategy append"
CURSOR = "materialized incremental, incremental_strategy delete_insert, cursor_type timestamp"
DAILY = f"{CURSOR}, cursor day"


def model(options, select="id, day, amount", table="feed"):
    return f"MODEL ({options}); SELECT {select} FROM {table}"


def deliver(project, n, **options):
    """The feed holds only its newest row, so a table that starts anew has no others."""
    project.load("feed", f"id,day,amount\n{n},2026-03-0{n},{n}0\n", mode="replace", **options)


def with_history(project, files):
    project.write(files)
    for n in (1, 2):
        deliver(project, n)
        project.build()
    return project


def ids(project, table, **options):
    return [n for (n,) in project.rows(f"SELECT id FROM {table} ORDER BY id", **options)]


def warnings(project):
    return "\n".join(problem.message for problem in project.client.plan().problems)


@pytest.mark.parametrize("kind", [SNAPSHOT, MERGE, APPEND, DAILY])
def test_a_model_and_its_columns_are_renamed_with_their_history(project, kind):
    with_history(project, {"a.sql": model(kind)})
    project.write({"a.sql": None, "b.sql": model(kind)})
    assert "`migrate_from a`" in warnings(project)
    project.write({"b.sql": model(kind, "id, day, amount AS total")})
    assert "`migrate_from a`" in warnings(project)

    project.write({"b.sql": model(f"{kind}, migrate_from a")})
    plan = project.client.plan()
    assert list(map(str, plan.renames)) == ["public.a to public.b"] and not plan.orphans
    assert project.built(prune=True) == []
    assert project.tables() == ["public.b", "public.feed"]

    kind = kind.replace("[id]", "[nr]").replace("cursor day", "cursor at, cursor_inputs (feed day)")
    select = 'id AS nr, day AS "at", amount AS total'
    project.write({"b.sql": model(f"{kind}, migrate_from a", select)})
    assert "`renamed_from" in (project.error() if "snapshot" in kind else warnings(project))
    columns = "nr (renamed_from id), at (renamed_from day), total (migrate_from amount)"
    project.write({"b.sql": model(f"{kind}, migrate_from a, columns ({columns})", select)})
    project.build()
    deliver(project, 3)
    assert not project.build().problems
    expected = [(n, date(2026, 3, n), n * 10) for n in (1, 2, 3)]
    assert project.rows('SELECT nr, "at", total FROM b ORDER BY nr') == expected
    assert "amount" not in project.types("b") and project.built() == []
    iceberg = StaticTable.from_metadata(project.client.get_table("b").metadata_location)
    assert iceberg.scan("total = 10").to_arrow()["nr"].to_pylist() == [1]


def test_python_renames_a_partition_column_by_its_schema_class(project):
    def code(name, column, options=""):
        return (
            f"class Out(TableSchema):\n    {column}\n"
            f"@model(materialization_strategy='APPEND', partitioned_by='{name}'{options})\n"
            f"def by_{name}(t=Model('feed')) -> Out:\n"
            f"    return [{{'{name}': t['id'][0].as_py()}}]\n"
        )

    with_history(project, {"m.py": code("nr", "nr: Int64")})
    field = "id: Annotated[Int64, TableField(renamed_from='nr')]"
    deliver(project.write({"m.py": code("id", field, ", migrate_from='by_nr'")}), 3)
    project.build()
    assert ids(project, "by_id") == [1, 2, 3] and project.types("by_id") == {"id": "BIGINT"}


@pytest.mark.parametrize("kind", ["materialized table", "materialized view", "materialized none"])
def test_a_reader_keeps_the_rows_that_aged_out_of_a_renamed_input(project, kind):
    def monthly(table, column):
        options = f"{CURSOR}, cursor month, cursor_inputs ({table} day)"
        return model(options, f"date_trunc('month', day) AS month, sum({column}) AS s", table)

    with_history(project, {"a.sql": model(kind), "m.sql": monthly("a", "amount") + " GROUP BY 1"})
    options = f"{kind}, migrate_from a, columns (total (renamed_from amount))"
    renamed = model(options, "id, day, 0::BIGINT AS tax, amount AS total")
    project.write({"a.sql": None, "b.sql": renamed, "m.sql": monthly("b", "total") + " GROUP BY 1"})
    project.build(select=["b"])
    deliver(project, 3)
    project.build()
    assert project.rows("SELECT s FROM m") == [(60,)]


@pytest.mark.parametrize(
    "olds", [{"a": "b", "b": "a"}, {"b": "a", "c": "b"}], ids=["swap", "chain"]
)
def test_names_pass_between_tables_once(project, olds):
    signs = {"a": "id", "b": "-id AS id"}
    with_history(project, {f"{name}.sql": model(MERGE, select) for name, select in signs.items()})
    files = {
        f"{new}.sql": model(f"{MERGE}, migrate_from {old}", signs[old]) for new, old in olds.items()
    }
    project.write({"a.sql": model(MERGE, "id * 100 AS id")} | files)
    project.build(select=["a"])
    project.write(
        {name: text.replace("migrate_from", "description") for name, text in files.items()}
    )
    project.build()
    deliver(project.write(files), 3)
    project.build()
    for new, old in olds.items():
        assert ids(project, new) == {"a": [1, 2, 3], "b": [-3, -2, -1]}[old]
    assert "a" in olds or ids(project, "a") == [200, 300]


def test_the_option_leaves_a_new_model_of_the_old_name_alone(project):
    files = {"a.sql": model(MERGE, "-id AS id"), "b.sql": model(f"{MERGE}, migrate_from a", "id")}
    with_history(project, files)
    assert (ids(project, "a"), ids(project, "b")) == ([-2, -1], [1, 2])
    project.client.delete_table("b")
    project.build()
    assert (ids(project, "a"), ids(project, "b")) == ([-2, -1], [2])


def test_a_rename_is_published_with_its_build_or_not_at_all(project):
    with_history(project, {"a.sql": model(MERGE), "v.sql": model("materialized view", "id", "a")})
    renamed = model(f"{MERGE}, migrate_from a")
    project.write({"a.sql": None, "b.sql": renamed, "other.sql": "SELECT 1 AS n"})
    project.edit("v.sql", "FROM a", "FROM b")
    project.build(select=["other"], prune=True)
    project.build(dry_run=True)
    assert "add --select v" in project.error(select=["b"])
    failed = project.write({"other.sql": "SELECT error('no') AS n"}).failure()
    assert ids(project, "v") == ids(project, "b", ref=f"run:{failed.run_id}") == [1, 2]
    assert "public.b" not in project.tables()
    assert not project.write({"other.sql": None}).build().dropped
    assert ids(project, "v") == [1, 2] and "public.a" not in project.tables()


def test_a_table_is_replaced_or_taken_over_only_when_asked(project):
    with_history(project, {"a.sql": model(MERGE)})
    project.write({"a.sql": None, "b.sql": model(f"{MERGE}, migrate_from aa")})
    assert "There is no public.aa to migrate from" in warnings(project)
    project.build()
    project.edit("b.sql", "aa", "a")
    assert "--discard public.b" in project.error()
    project.build(discard=["b"])
    assert ids(project, "b") == [1, 2]

    project.load("old", "id\n7\n")
    project.write({"c.sql": model(f"{MERGE}, migrate_from old", "id")})
    assert "migrates from public.old, which was imported" in project.error()
    project.build(adopt=["c"])
    assert ids(project, "c") == [2, 7]

    project.write({"c.sql": model(MERGE, "id, 1 AS x, 2 AS y")}).build()
    project.write({"c.sql": model(f"{MERGE}, columns (y (renamed_from x))", "id, 2 AS y")})
    assert "has both columns" in project.error()
    project.write(
        {"c.sql": None, "d.sql": model(f"{MERGE}, migrate_from public.c", "id", "public.feed")}
    )
    project.build(namespace="trial", select=["d"])
    assert ids(project, "c") == [2, 7] and ids(project, "trial.d") == [2]


def test_a_rename_on_a_branch_merges_with_what_main_built_meanwhile(project):
    old, new = {"a.sql": model(MERGE), "b.sql": None}, {"a.sql": None}
    new["b.sql"] = model(f"{MERGE}, migrate_from a")
    with_history(project, {"a.sql": old["a.sql"]})
    project.write(new).build(branch="pure")
    deliver(project, 4, branch="busy")
    project.build(branch="busy")
    deliver(project.write(old), 3)
    project.build()
    with pytest.raises(headrace.ConflictError, match=r"renamed to public\.b on one side"):
        project.client.merge_branch("busy", "main")
    project.client.create_branch("kept", "main")
    project.client.merge_branch("pure", "main")
    assert ids(project, "b") == [1, 2, 3] and "public.a" not in project.tables()
    assert project.write(new).built() == []

    project.client.merge("busy", into="kept", keep="*")
    assert "table rm public.b" in project.client.plan(branch="kept").problems[0].message
    project.client.delete_table("b", "kept")
    project.build(branch="kept")
    assert ids(project, "b", ref="kept") == [1, 2, 3]


def test_a_loader_goes_on_from_its_cursor_and_an_export_follows(project):
    def files(name, column, options=""):
        return {
            "sources/s.yml": f"sources:\n- {{name: {name}, managed: true, write_strategy: append, "
            f"cursor_column: {column}{options}}}",
            "loaders/l.py": f"from headrace.loaders import loader\n@loader\ndef {name}(ctx):\n"
            f"    yield {{'{column}': (ctx.current_cursor_value or 0) + 1}}",
        }

    project.write({"headrace.toml": '[exports.all]\nto = "out.sqlite"\nselect = ["public.*"]'})
    project.write(files("a", "n")).build()
    assert "`migrate_from a`" in warnings(project.write(files("b", "id")))
    project.write(files("b", "id", ", migrate_from: a, columns: [{name: id, renamed_from: n}]"))
    project.write({"m.sql": 'SELECT id FROM __source("b")'}).build(dry_run=True)
    project.build()
    project.build()
    assert project.rows("FROM b ORDER BY id") == [(1,), (2,), (3,)]
    with closing(sqlite3.connect(project.root / "out.sqlite")) as exported:
        assert exported.execute("SELECT sum(id) FROM b").fetchall() == [(6,)]
        assert not exported.execute("SELECT 1 FROM sqlite_master WHERE name = 'a'").fetchall()


def test_the_command_renames_a_table_that_its_model_then_builds_on(project):
    with_history(project, {"a.sql": model(DAILY), "v.sql": model("materialized view", "id", "a")})
    assert "public.v" in project.run("table", "rename", "a", "b").stderr
    with pytest.raises(headrace.HeadraceError, match=r"public\.b exists"):
        project.client.rename_table("feed", "B")
    project.client.rename_table("feed", "raw.feed")
    project.write({"a.sql": None, "v.sql": None, "b.sql": model(DAILY, table="raw.feed")})
    project.load("raw.feed", "id,day,amount\n3,2026-03-03,30\n", mode="replace")
    project.build()
    assert ids(project, "b") == [1, 2, 3]


def test_a_target_can_require_what_is_renamed(sqlbuild):
    sqlbuild.edit("sqlbuild_project.toml", 'schema = "dev"', 'missing_migration_origin = "deny"')
    sqlbuild.write({"models/a.sql": model(MERGE, "1 AS id, 2 AS x", "range(1)")}).build()

    def renamed(table, column):
        options = f"{MERGE}, migrate_from {table}, columns (y (migrate_from {column}))"
        return sqlbuild.write({"models/b.sql": model(options, "2 AS id, 3 AS y", "range(1)")})

    sqlbuild.write({"models/a.sql": None})
    assert "to migrate from" in renamed("z", "x").error()
    assert 'no column "z"' in renamed("a", "z").error()
    assert (renamed("a", "x").built(), sqlbuild.built()) == (["b"], [])
    assert sqlbuild.rows("FROM b ORDER BY id") == [(1, 2), (2, 3)]


def test_renames_that_contradict_each_other_do_not_compile(project):
    problems = project.write(
        {
            "a.sql": "MODEL (migrate_from A); SELECT 1 AS n",
            "b.sql": "MODEL (migrate_from z); SELECT 1 AS n",
            "c.sql": "MODEL (migrate_from z); SELECT 1 AS n",
            "d.sql": "MODEL (columns (x (renamed_from y), y (renamed_from y))); SELECT 1 x, 2 y",
            "e.sql": "MODEL (columns (x (renamed_from z), y (renamed_from z))); SELECT 1 x, 2 y",
            "sources/s.yml": "sources: [{name: s, migrate_from: t}]",
        }
    ).problems()
    words = ["from itself", "public.z too", "free name", "from itself", "second", "is loaded"]
    assert [each in problem for each, problem in zip(words, problems, strict=True)] == [True] * 6


def test_a_project_with_a_loader_is_told_of_an_undeclared_rename_too(project):
    source = "sources: [{name: rates, from: rates.csv}]"
    with_history(project, {"a.sql": model(MERGE), "sources/s.yml": source, "rates.csv": "n\n1\n"})
    [warning] = project.write({"a.sql": None, "b.sql": model(MERGE)}).build().problems
    assert "`migrate_from a`" in warning.message
