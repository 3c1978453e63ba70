"""Tasks, assets, checks and factories, and their references to SQL."""

import textwrap

import pytest

import headrace

IMPORTS = """\
from sqlbuild.assets import asset
from sqlbuild.checks import check
from sqlbuild.factories import factory
from sqlbuild.refs import model, seed, source
from sqlbuild.retries import RetryPolicy
from sqlbuild.tasks import SkipMode, task
"""
EXPORT = """
    @task(depends_on=model("fact_orders"))
    def export(ctx):
        relation = ctx.relation(model("fact_orders"))
        rows = ctx.query(f"SELECT * FROM {relation}").fetchall()
        return ctx.result(metadata={"relation": relation, "rows": rows})
"""


@pytest.fixture
def shop(project):
    project.write({"models/fact_orders.sql": "MODEL (schema marts); SELECT 1 id"})
    project.nodes = lambda code: project.write({"python/nodes.py": IMPORTS + textwrap.dedent(code)})
    return project


def node(result, name):
    return next(each for each in result.nodes if each.id.partition(":")[2] == name)


def statuses(result):
    return {each.id.partition(":")[2]: each.status for each in (*result.nodes, *result.checks)}


def failed(project, **options):
    with pytest.raises(headrace.BuildError) as caught:
        project.build(**options)
    return caught.value


def test_a_relation_is_the_models_table_on_the_runs_branch(shop):
    assert node(shop.nodes(EXPORT).build(), "export").metadata == {
        "relation": "marts.fact_orders",
        "rows": [[1]],
    }
    shop.edit("models/fact_orders.sql", "1", "2")
    [told] = (
        n["metadata"]
        for n in shop.json("build", "--virtual-env", "feature_x")["nodes"]
        if n["id"] == "task:export"
    )
    assert told == {"relation": "marts__feature_x.fact_orders", "rows": [[2]]}
    assert node(shop.build(virtual_env="me/try-1"), "export").metadata["rows"] == [[2]]


def test_sources_seeds_and_unstored_models_are_read_as_sql_reads_them(sqlbuild):
    sqlbuild.load("prod.fed", "n\n1\n")
    sqlbuild.write(
        {
            "sources/s.yml": "sources:\n  - {name: fed, managed: true, columns: [{name: n, type: VARCHAR}]}\n  - {name: made, expression: SELECT 2 n}",
            "seeds/codes.csv": "n\n3\n",
            "models/loose.sql": "-- headrace: materialization_strategy = NONE\nSELECT 4 n",
            "tasks/t.py": IMPORTS
            + textwrap.dedent("""
            READS = [source("fed"), source("made"), seed("codes"), model("loose")]

            @task(depends_on=READS)
            def look(ctx):
                found = [ctx.query(f"FROM {ctx.relation(each)}").arrow()["n"][0].as_py() for each in READS]
                return ctx.result(metadata={"found": found, "fed": ctx.relation(READS[0])})
        """),
        }
    )
    result = headrace.Client(sqlbuild.root, defer_sources_to="prod").build()
    assert node(result, "look").metadata == {"found": ["1", 2, 3, 4], "fed": "prod.fed"}


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('ctx.query("SELECT * FROM fact_orders")', 'ctx.relation(model("fact_orders"))'),
        ('ctx.query("SELECT * FROM marts.fact_orders")', 'ctx.relation(model("fact_orders"))'),
        ('ctx.query("SELECT * FROM public.other")', 'ctx.relation(model("other"))'),
        ('ctx.relation(model("other"))', 'does not declare model("other")'),
        ('ctx.query("DROP TABLE marts__b.fact_orders")', "belongs to a model"),
        ("ctx.query(\"FROM query_table('marts.fact_orders')\")", "ctx.relation"),
        ("return object()", "JSON"),
    ],
)
def test_a_task_reads_only_what_it_declared_and_fails_after_the_commit(shop, line, said):
    shop.write({"models/other.sql": "SELECT 9 id"})
    shop.nodes(f'@task(depends_on=model("fact_orders"))\ndef t(ctx):\n    {line}')
    error = failed(shop, virtual_env="b")
    assert said in str(error) and "python/nodes.py" in str(error)
    assert error.result.commit[:12] in str(error)
    assert shop.rows("FROM marts.fact_orders", ref="b") == [(1,)]


def test_the_command_says_both_the_failure_and_the_commit(shop):
    done = shop.nodes("@task\ndef t(ctx):\n    1 / 0").run("build", code=1)
    assert "ZeroDivisionError" in done.stderr and f"{shop.tip()[:12]}, which stands" in done.stdout


def test_nothing_is_exported_after_a_failed_audit_or_in_a_dry_run(shop):
    shop.nodes(EXPORT)
    assert "export" not in statuses(shop.build(dry_run=True))
    shop.write({"models/other.sql": "MODEL (columns (n (audits [not_null]))); SELECT NULL::INT n"})
    assert statuses(shop.failure())["export"] == "skipped"


def test_selectors_go_from_a_task_to_sql_and_never_back(shop):
    shop.nodes(EXPORT)
    assert "has not been built" in shop.error(select="export")
    assert set(shop.reasons(select="+fact_orders+")) == {"fact_orders"}
    assert shop.built(select="+export") == ["export", "fact_orders"]
    assert shop.built() == shop.built(select="task:export") == ["export"]
    assert not shop.built(python=False)


@pytest.mark.parametrize(
    ("files", "code", "said"),
    [
        ({"models/m.sql": 'FROM __ref("export")'}, EXPORT, "@loader"),
        ({"models/m.sql": "FROM export"}, EXPORT, "@loader"),
        ({}, '@check(depends_on=model("fact_orders"))\ndef c(ctx): pass', "audit"),
        ({}, "@check\ndef c(ctx): pass", "depends_on"),
        ({}, '@task(depends_on=model("fact_order"))\ndef t(ctx): pass', '"fact_orders"'),
        ({}, '@task(depends_on="fact_orders")\ndef t(ctx): pass', 'model("fact_orders")'),
        ({}, '@task(name="a")\ndef t(ctx): pass\n@asset\ndef a(ctx): pass', "Duplicate"),
        ({}, "@task(tag=1)\ndef t(ctx): pass", "python/nodes.py:7"),
        ({}, "@factory\ndef f(): return [print]", "no task"),
    ],
)
def test_the_boundary_and_declarations_are_checked_at_compile_time(shop, files, code, said):
    [problem] = shop.write(files).nodes(code).problems()
    assert said in problem


def test_skips_and_failures_hold_back_what_depends_on_them(shop):
    shop.nodes("""
        @task
        def soft(ctx): return ctx.skip("closed")
        @task
        def hard(ctx): return ctx.skip("closed", mode=SkipMode.HARD)
        @task
        def fine(ctx): pass
        @task(depends_on=soft)
        def after_soft(ctx): pass
        @task(depends_on=(soft, fine))
        def after_either(ctx): pass
        @task(depends_on=[hard, fine])
        def after_hard(ctx): pass
    """)
    assert shop.built() == ["after_either", "fact_orders", "fine"]
    shop.edit("python/nodes.py", "fine(ctx): pass", "fine(ctx): 1 / 0")
    assert statuses(failed(shop).result)["after_either"] == "skipped"


def test_results_are_kept_across_runs_for_each_branch(shop):
    shop.nodes("""
        @task
        def count(ctx):
            earlier = [each.payload for each in ctx.results_of(count, limit=2)]
            return ctx.result(payload=max(earlier, default=0) + 1, metadata={"earlier": earlier})
    """)
    seen = [node(shop.build(), "count").metadata["earlier"] for _ in range(4)]
    assert seen == [[], [1], [2, 1], [3, 2]]
    assert node(shop.build(virtual_env="b"), "count").metadata["earlier"] == []


@pytest.mark.parametrize(
    ("policy", "attempts"), [("max_attempts=2", 2), ("retry_on=KeyError", 1), ("max_attempts=9", 3)]
)
def test_a_retry_policy_tries_again(shop, policy, attempts):
    shop.nodes(f"""
        TRIES = []
        @task(retry=RetryPolicy({policy}, initial_delay_seconds=0))
        def flaky(ctx):
            ctx.log("try")
            TRIES.append(1)
            if len(TRIES) < 3:
                raise ConnectionError("reset")
    """)
    assert shop.build() if attempts == 3 else "ConnectionError: reset" in str(failed(shop))
    assert shop.printed().count("try") == attempts


def test_checks_follow_their_assets_and_can_run_alone(shop):
    shop.nodes("""
        @factory
        def exports():
            def pair(name, rows):
                @asset(name=name, group="out", depends_on=model("fact_orders"))
                def write(ctx):
                    ctx.log("wrote")
                    return ctx.result(payload=rows, materialized=bool(rows))

                @check(name=f"{name}_has_rows", depends_on=write, severity="warn")
                def has_rows(ctx):
                    return ctx.result_of(write).payload > 0

                return [write, has_rows]

            return pair("full", 3) + pair("empty", 0)
    """)
    result = shop.build()
    assert {c.id: c.status for c in result.checks} == {
        "python_check:full_has_rows": "passed",
        "python_check:empty_has_rows": "warned",
    }
    assert not node(result, "empty").materialized
    shop.edit("python/nodes.py", '"warn"', '"error"')
    done = shop.run("check", code=1)
    assert "empty_has_rows did not pass" in done.stderr and "wrote" not in done.stderr
    shop.run("check", "--select", "full")
    [asset] = (n for n in shop.client.dag()["nodes"] if n["id"] == "asset:full")
    assert (asset["reads"], asset["group"], shop.edges()) == (["model:fact_orders"], "out", set())


def test_a_script_beside_the_nodes_is_never_run(shop):
    shop.nodes(EXPORT).write({"python/script.py": "import headrace\nraise SystemExit('ran')"})
    assert "export" in shop.built()


def test_what_a_task_reads_through_a_view_is_audited_first(shop):
    shop.load("raw", "id,n\n1,1\n")
    shop.write(
        {
            "models/fact_orders.sql": "MODEL (materialized view, columns (n (audits [not_null]))); FROM raw"
        }
    )
    shop.nodes(EXPORT).build()
    shop.load("raw", "id,n\n2,\n", mode="append")
    assert statuses(shop.failure(select="export"))["export"] == "skipped"


def test_a_file_under_a_view_is_audited_before_a_task_reads_it(shop):
    shop.write(
        {
            "f.csv": "v\n1\n",
            "sources/s.yml": "sources:\n  - {name: f, expression: \"FROM 'f.csv'\", columns: [{name: v, audits: [unique]}]}",
            "models/fact_orders.sql": 'MODEL (materialized view); FROM __source("f")',
        }
    )
    shop.nodes(EXPORT).build()
    assert "repeats" in shop.write({"f.csv": "v\n1\n1\n"}).error(select="export")
