"""Plain tables are updated in part, and hold what a whole build gives."""

from collections import Counter

import pytest
from pyiceberg.table import StaticTable

from headrace.lake.lake import Lake
from headrace.lake.versioning import refs
from tests.support.projects import plain_duckdb

TABLE = "MODEL (materialized table);\n"
CHAIN = {
    "models/kept.sql": "MODEL (materialized view);\nFROM raw WHERE n % 10 <> 9",
    "models/doubled.sql": "MODEL (materialized none);\nSELECT n, n % 7 AS k, n * 2 AS d FROM kept",
    "models/facts.sql": TABLE + "SELECT n, k, d + 1 AS v FROM doubled",
    "models/totals.sql": TABLE + "SELECT k, sum(v) AS v, avg(n) AS a FROM facts GROUP BY k",
}


def numbers(*values):
    return "n\n" + "".join(f"{n}\n" for n in values)


def ways(result):
    """For each table that ran: the rows added and removed, or why it ran whole."""
    extents = {node.id.partition(":")[2]: node.extent for node in result.nodes if node.extent}
    return {name: each.why or (each.added, each.removed) for name, each in extents.items()}


def build(project, **options):
    """Build, and compare the chain's tables with plain DuckDB's."""
    result, ref = project.build(**options), options.get("branch")
    raw = project.client.query("FROM raw", ref=ref)
    plain = plain_duckdb().register("raw", raw)
    facts = "SELECT n, n % 7 AS k, n * 2 + 1 AS v FROM raw WHERE n % 10 <> 9"
    totals = f"SELECT k, sum(v), avg(n) FROM ({facts}) GROUP BY k"
    for table, sql in (("facts", facts), ("totals", totals)):
        expected = plain.execute(sql).fetchall()
        assert Counter(project.rows(f"FROM {table}", ref=ref)) == Counter(expected)
    return ways(result)


def add(project, *values, **options):
    project.load("raw", numbers(*values), mode="append", **options)


@pytest.fixture
def chain(project):
    project.write(CHAIN).load("raw", numbers(*range(100)))
    assert build(project) == {"facts": "new", "totals": "new"}
    return project


@pytest.mark.parametrize("new_lake", ["folder", "team"], indirect=True)
def test_changes_pass_through_views_and_ephemeral_models_and_down_a_chain(chain):
    add(chain, 100, 109)
    assert build(chain) == {"facts": (1, 0), "totals": (1, 1)}
    assert (
        next(n.rows for n in chain.events[::-1] if getattr(n, "id", "") == "model:doubled") is None
    )
    assert chain.built() == []
    chain.load("raw", numbers(*range(2, 101), 50), mode="replace")
    assert build(chain) == {"facts": (1, 2), "totals": (2, 2)}
    chain.client.gc(older_than="0s", grace="0s")
    add(chain, 200)
    assert build(chain) == {"facts": (1, 0), "totals": (1, 1)}
    chain.load("raw", numbers(*range(50)), mode="replace")
    chain.client.gc(older_than="0s", grace="0s")
    assert build(chain)["facts"] == "old_rows_gone"
    chain.run("lake", "verify")


def test_a_table_that_ran_whole_passes_on_only_what_changed(chain):
    chain.edit("models/kept.sql", "WHERE", "WHERE n >= 0 AND")
    add(chain, 100)
    assert build(chain) == {"facts": "code_changed", "totals": (1, 1)}
    add(chain, 101)
    assert build(chain, cache=False) == {"facts": "asked", "totals": "asked"}


def test_branches_merges_rollbacks_and_compaction(chain):
    chain.client.create_branch("dev")
    add(chain, 100, branch="dev")
    assert build(chain, branch="dev")["facts"] == (1, 0)
    chain.client.merge("dev", into="main")
    add(chain, 101, 102)
    assert build(chain)["facts"] == (2, 0)
    chain.client.rollback()
    add(chain, 103)
    assert build(chain)["facts"] == (3, 0)
    for table in ("raw", "facts"):
        chain.client.compact_table(table)
    add(chain, 104)
    assert build(chain) == {"facts": (1, 0), "totals": (1, 1)}


def test_a_failed_run_loses_no_change(chain):
    chain.write({"models/guard.sql": TABLE + "SELECT error('no') AS e FROM totals"})
    add(chain, 100)
    chain.failure()
    add(chain.write({"models/guard.sql": None}), 101)
    assert build(chain)["facts"] == (2, 0)


def test_a_reused_ephemeral_model_over_files_is_looked_through(project):
    source = "sources:\n- name: rates\n  expression: \"FROM 'rates/*.csv'\"\n"
    files = {"sources/s.yml": source, "rates/a.csv": "n,rate\n1,5\n2,6\n3,7\n"}
    files["models/e.sql"] = 'MODEL (materialized none);\nFROM __source("rates")'
    files["models/m.sql"] = TABLE + "FROM raw JOIN e USING (n)"
    project.write(files).load("raw", numbers(1))
    project.build()
    add(project, 2, 4)
    assert ways(project.build()) == {"m": (1, 0)}
    assert ways(project.write({"rates/b.csv": "n,rate\n4,8\n"}).build()) == {"m": (1, 0)}
    assert project.rows("FROM m ORDER BY n") == [(1, 5), (2, 6), (4, 8)]


def test_an_ephemeral_python_model_may_stay_the_same(project):
    python = "@model(materialization_strategy='NONE')\ndef e():\n    return [{'n': 1}, {'n': 2}]\n"
    project.write({"models/e.py": python, "models/m.sql": TABLE + "FROM raw JOIN e USING (n)"})
    project.load("raw", numbers(1, 3))
    project.build()
    add(project, 2)
    assert ways(project.build()) == {"m": (1, 0)}
    project.edit("models/e.py", "2", "3")
    assert ways(project.build()) == {"m": "python_input"}
    assert project.rows("FROM m ORDER BY n") == [(1,), (3,)]


@pytest.mark.parametrize(
    ("select", "options", "in_part"),
    [
        ("day, sum(n) AS n", "", True),
        ("parse_filename(parse_dirpath(filename)) AS f, n", ", filename = true", True),
        ("n, count(*) AS c", "", False),
    ],
)
def test_files_that_are_rewritten_or_removed(project, select, options, in_part):
    sql = (
        f"SELECT {select} FROM read_parquet('{project.root}/in/*/*.parquet'{options}) GROUP BY ALL"
    )

    def write(day, n):
        (folder := project.root / f"in/day={day}").mkdir(parents=True, exist_ok=True)
        plain_duckdb().execute(f"COPY (SELECT {n} AS n) TO '{folder}/{n % 2}.parquet'")

    for day, n in ((1, 1), (2, 2), (2, 3), (3, 4)):
        write(day, n)
    project.write({"models/m.sql": TABLE + sql}).build()
    for change in (
        lambda: write(2, 12),
        (project.root / "in/day=3/0.parquet").unlink,
        lambda: (write(4, 7), (project.root / "in/day=2/1.parquet").unlink()),
    ):
        change()
        assert project.client.plan().nodes[0].extent.mode == ("partial" if in_part else "whole")
        assert (ways(project.build())["m"] != "file_replaced") == in_part
        assert Counter(project.rows("FROM m")) == Counter(plain_duckdb().execute(sql).fetchall())


def test_paths_with_an_environment_variable_are_not_stored(project, monkeypatch):
    monkeypatch.setenv("FOLDER", "hushhush")
    files = {"models/m.sql": TABLE + "FROM '@@ENV:FOLDER/*.csv'", "hushhush/a.csv": numbers(1)}
    project.write(files).build()
    assert ways(project.write({"hushhush/b.csv": numbers(2)}).build()) == {"m": (1, 0)}
    stored = project.root.glob(".headrace/catalog*")
    assert not any(b"hushhush" in path.read_bytes() for path in stored)


def test_plan_and_build_name_the_line_that_makes_a_model_run_whole(chain):
    ranked = "MODEL (materialized view);\nSELECT n,\n  rank() OVER (ORDER BY n) AS r\nFROM raw"
    chain.write({"models/ranked.sql": ranked, "models/m.sql": TABLE + "FROM ranked"}).build()
    add(chain, 100)
    planned = {node.id: str(node.extent) for node in chain.client.plan().nodes}
    assert planned["model:facts"] == "in part, if the change allows"
    assert planned["model:m"].startswith("whole: a window")
    assert planned["model:m"].endswith("(models/ranked.sql:3)")
    printed = chain.run("build").stderr
    assert planned["model:m"] in printed and "in part: 1 row added, 0 removed" in printed


def test_small_tables_run_whole_in_a_build_of_many(project):
    project.write({f"models/m{n}.sql": TABLE + "FROM raw" for n in range(21)})
    project.load("raw", numbers(1))
    project.build()
    add(project, 2)
    assert set(ways(project.build()).values()) == {"small"}


def test_a_damaged_table_is_built_anew(chain):
    with Lake.open(chain.root / ".headrace") as lake:
        tip = refs.existing(lake.store, "main")
        name = next(each.name for each in tip.entries() if each.name.name == "facts")
        (chain.root / ".headrace" / lake.files(tip.get(name))[0].path).unlink()
    add(chain, 100)
    assert build(chain) == {"facts": "old_rows_gone", "totals": "old_rows_gone"}


def test_nothing_runs_below_a_table_that_the_change_did_not_reach(chain):
    python = "@model()\ndef p(t=Model('totals')):\n    print('called')\n    return t\n"
    chain.write({"models/p.py": python}).build()
    add(chain, 109)
    assert build(chain) == {"facts": (0, 0), "totals": (0, 0), "p": (0, 0)}
    assert chain.printed() == ["called"] and chain.built() == []


@pytest.mark.filterwarnings("ignore:Iceberg scan planning")
def test_iceberg_readers_see_a_partitioned_table_that_was_updated(project):
    header = "MODEL (materialized table, partitioned_by [k]);\n"
    project.write(
        {"m.sql": header + "SELECT n % 3 AS k, n % 2 AS j, sum(n)::INT AS s FROM raw GROUP BY ALL"}
    )
    project.load("raw", numbers(*range(6)))
    project.build()
    add(project, 6)
    assert ways(project.build()) == {"m": (1, 1)}
    table = StaticTable.from_metadata(project.client.get_table("m").metadata_location)
    assert sorted(table.scan("k = 0").to_arrow()["s"].to_pylist()) == [3, 6]
    assert sorted(table.scan().to_arrow()["s"].to_pylist()) == [1, 2, 3, 4, 5, 6]


def test_a_file_that_a_python_function_reads_counts_as_code(project):
    function = """
        from headrace.functions import udf

        @udf(arguments={"n": "BIGINT"}, returns="BIGINT")
        def scaled(n):
            return n * int(open("rate").read())
    """
    call = 'SELECT __udf("scaled")(n) AS n FROM raw'
    files = {"functions/python/scaled.py": function, "rate": "2", "models/direct.sql": call}
    files |= {"models/e.sql": f"MODEL (materialized none);\n{call}", "models/m.sql": "FROM e"}
    project.write(files).load("raw", numbers(1))
    project.build()
    add(project, 2)
    assert ways(project.build())["direct"] == (1, 0)
    add(project.write({"rate": "10"}), 3)
    project.build()
    for table in ("direct", "m"):
        assert project.rows(f"FROM {table} ORDER BY n") == [(10,), (20,), (30,)]
