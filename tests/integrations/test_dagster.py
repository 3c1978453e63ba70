"""A project as Dagster assets, materialized by Dagster itself."""

import os
import shutil
import subprocess
import sys
import time

import dagster as dg
import pytest

import headrace
from headrace.integrations import dagster as integration
from headrace.integrations.dagster import (
    HeadraceCliResource,
    HeadraceProject,
    build_headrace_asset_selection,
    headrace_assets,
    process,
)
from tests.support.projects import REPOSITORY
from tests.support.samples import EVERY_KIND

SHOP = {
    "sources/raw.yml": "sources:\n  - name: raw\n    expression: SELECT unnest([1, 2, 3]) AS id",
    "models/staged.sql": 'MODEL (materialized none); FROM __source("raw")',
    "models/orders.sql": 'MODEL (tags ["two words"], columns (id (audits [unique]))); FROM staged',
    "models/total.sql": "SELECT sum(id) AS n FROM orders",
    "models/other.sql": "SELECT 1 AS n",
    "tests/unit/sums.sql": "TEST (); WITH __ref__orders AS (SELECT 2 id), __expected__total AS (SELECT 2 n) SELECT 1",
    "tests/scenarios/day.sql": "SCENARIO (); WITH __source__raw AS (SELECT 2 id), __expected__total AS (SELECT 2 n)",
}
UNIQUE = "audit__unique__id"


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    monkeypatch.setenv("DAGSTER_DISABLE_TELEMETRY", "1")
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    monkeypatch.delenv("DAGSTER_IS_DEV_CLI", raising=False)


@pytest.fixture
def shop(project):
    return project.write(SHOP)


def assets_of(project, *arguments, **options):
    @headrace_assets(dag=project.client.dag(), **options)
    def everything(context: dg.AssetExecutionContext, cli: HeadraceCliResource):
        yield from cli.cli(["build", *arguments], context=context).stream()

    return everything


class Run:
    def __init__(self, project, assets, selection=None):
        with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
            result = dg.materialize(
                [assets],
                selection=selection,
                resources={"cli": HeadraceCliResource(HeadraceProject(project.root))},
                instance=instance,
                raise_on_error=False,
            )
            self.log = "\n".join(entry.user_message for entry in instance.all_logs(result.run_id))
        self.success = result.success
        self.made = {
            event.asset_key.to_user_string(): {
                name: value.value for name, value in event.materialization.metadata.items()
            }
            for event in result.get_asset_materialization_events()
        }
        self.checks = {each.check_name: each for each in result.get_asset_check_evaluations()}
        self.passed = {name: each.passed for name, each in self.checks.items()}


def test_nodes_become_assets_with_keys_groups_columns_and_checks(shop):
    assets = assets_of(shop)
    orders = assets.get_asset_spec(dg.AssetKey(["public", "orders"]))
    assert orders.group_name == "shop"
    assert orders.tags.items() >= {"headrace/kind": "model", "two_words": ""}.items()
    assert [dep.asset_key.path for dep in orders.deps] == [["public", "staged"]]
    columns = orders.metadata["dagster/column_schema"].columns
    assert [(column.name, column.type) for column in columns] == [("id", "INTEGER")]
    assert {key.name for key in assets.check_keys} == {UNIQUE, "sql_test__sums", "scenario__day"}
    dg.Definitions.validate_loadable(
        dg.Definitions([assets], resources={"cli": HeadraceCliResource(shop.root)})
    )


def test_the_example_is_materialized_whole_and_again_when_reused(folder):
    example = REPOSITORY / "examples/bike_hire"
    ignored = shutil.ignore_patterns(".headrace", "target")
    shutil.copytree(example, folder.root, dirs_exist_ok=True, ignore=ignored)
    assets = assets_of(folder)
    for status in ("built", "reused"):
        run = Run(folder, assets)
        assert run.success and list(run.made) == ["public/trips", "public/station_report"]
        trips = run.made["public/trips"]
        assert [(trips["dagster/row_count"],)] == folder.rows("SELECT count(*) FROM trips")
        assert (trips["commit"], trips["headrace/status"]) == (folder.tip(), status)
        assert run.passed == {key.name: True for key in assets.check_keys}
        assert ("built   trips" in run.log) == (status == "built")


def test_a_subset_builds_only_itself_and_a_check_alone_builds_nothing(shop):
    assets = assets_of(shop, "--branch", "side", "--full-refresh")
    run = Run(shop, assets, build_headrace_asset_selection(assets, "+orders"))
    assert run.success and list(run.made) == ["public/orders"] and run.passed == {UNIQUE: True}
    run = Run(shop, assets, dg.AssetSelection.checks(*assets.check_keys))
    assert run.success and not run.made
    assert run.passed == {UNIQUE: True, "sql_test__sums": True, "scenario__day": True}
    assert shop.tables(ref="side") == ["public.orders"] and shop.tip() is None


def test_a_failing_audit_fails_its_check_and_materializes_nothing(shop):
    shop.edit("sources/raw.yml", "[1, 2, 3]", "[1, 1]")
    run = Run(shop, assets_of(shop))
    assert not run.success and not run.made and shop.tip() is None
    check = run.checks[UNIQUE]
    assert (check.passed, check.severity) == (False, dg.AssetCheckSeverity.ERROR)
    assert check.description in run.log


def test_a_warning_is_a_failed_check_of_a_successful_run(project):
    project.write(
        {
            "models/t.sql": "SELECT 1 n",
            "audits/singular/empty.sql": "AUDIT (severity warn); FROM t",
        }
    )
    run = Run(project, assets_of(project))
    assert run.success and list(run.made) == ["public/t"]
    check = run.checks["audit__empty"]
    assert (check.passed, check.severity) == (False, dg.AssetCheckSeverity.WARN)


def test_a_dry_run_materializes_nothing(shop):
    run = Run(shop, assets_of(shop, "--dry-run"))
    assert run.success and not run.made and run.passed[UNIQUE]


def test_two_runs_work_on_one_lake_at_once(project, tmp_path):
    meeting = """
        import pathlib, time
        import headrace

        @headrace.model(materialization_strategy="REPLACE")
        def {0}():
            folder = pathlib.Path("{2}")
            (folder / "{0}").touch()
            for _ in range(3000):
                if (folder / "{1}").exists():
                    return [{{"n": 1}}]
                time.sleep(0.01)
    """
    project.write({f"models/{a}.py": meeting.format(a, b, tmp_path) for a, b in ("ab", "ba")})
    # Dagster's runs in one process share its global state, so each gets its own.
    script = """if True:
        import pathlib, sys
        from tests.integrations import test_dagster as t
        from tests.support.projects import Project
        project = Project(pathlib.Path(sys.argv[1]))
        assert list(t.Run(project, t.assets_of(project), sys.argv[2]).made) == [sys.argv[2]]
    """
    command = [sys.executable, "-c", script, project.root]
    runs = [subprocess.Popen([*command, f"public/{name}"], cwd=REPOSITORY) for name in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    assert project.tables() == ["public.a", "public.b"]


def test_an_interrupt_ends_the_build_and_its_workers(project):
    project.write(
        {
            "models/slow.py": """
            import os, time
            import headrace

            @headrace.model(materialization_strategy="REPLACE")
            def slow():
                print("pid", os.getpid())
                time.sleep(200)
        """
        }
    )

    class Log:
        def info(self, line):
            if "pid" in line:
                self.worker = int(line.split()[-1])
                raise dg.DagsterExecutionInterruptedError

    log = Log()
    with pytest.raises(dg.DagsterExecutionInterruptedError):
        process.run([*HeadraceProject(project.root).command, "build"], project.root, log)
    with pytest.raises(ProcessLookupError):
        for _ in range(200):  # The killed job keeps its id until the system has reaped it.
            os.kill(log.worker, 0)
            time.sleep(0.05)
    assert project.tip() is None


def test_a_source_can_be_another_asset_and_keeps_its_audits(shop):
    more = "\n    meta: {dagster: {asset_key: [crm, raw]}}\n    columns: [{name: id, audits: [not_null]}]"
    shop.write({"sources/raw.yml": SHOP["sources/raw.yml"] + more})
    assets, key = assets_of(shop), dg.AssetKey(["crm", "raw"])
    assert key in assets.dependency_keys and key not in assets.keys
    run = Run(shop, assets, dg.AssetSelection.all() | dg.AssetSelection.all_asset_checks())
    assert run.success and run.checks["audit__not_null__id"].asset_key == key


def test_lake_tables_and_odd_names_can_be_chosen(project):
    project.load("given", "n\n1\n")
    project.write({"models/net sales.sql": "FROM given", "models/other.sql": "SELECT 1 n"})
    assets = assets_of(project)
    run = Run(project, assets, build_headrace_asset_selection(assets, "+net*"))
    assert run.success and project.tables() == ["public.given", "public.net sales"]


@pytest.mark.parametrize(
    ("select", "exclude"),
    [
        ("orders+", None),
        ("+total", "staged"),
        ("staged~total", "tag:two*"),
        ("models/,o* public.total", None),
        (None, "model:other"),
    ],
)
def test_the_selection_builder_agrees_with_the_command_line(shop, select, exclude):
    shop.write({"models/staged.sql": 'FROM __source("raw")'}).build()
    assets = assets_of(shop)
    keys = build_headrace_asset_selection(assets, select, exclude).resolve([assets])
    planned = shop.client.plan(select=select or (), exclude=exclude or ())
    assert {f"model:{key.path[-1]}" for key in keys} - {"model:raw"} == {
        node.id for node in planned.nodes
    }


def test_sqlbuilds_names_prepare_a_project_and_run_its_scenarios(sqlbuild, monkeypatch):
    sqlbuild.write(SHOP)
    project = integration.SqlBuildProject(project_dir=sqlbuild.root)
    project.prepare_if_dev()
    with pytest.raises(headrace.HeadraceError, match=r"prepare\(\)"):
        integration.sqlbuild_assets(project=project)
    monkeypatch.setenv("DAGSTER_IS_DEV_CLI", "1")
    project.prepare_if_dev()
    assert os.listdir(sqlbuild.root / "target") == ["sqlbuild_dag.json"]

    class Prefixed(integration.SqlBuildDagsterTranslator):
        def get_asset_key(self, node):
            return super().get_asset_key(node).with_prefix("lake")

    assets = assets_of(sqlbuild, translator=Prefixed(), include_scenario_checks=False)
    [key] = integration.build_sqlbuild_asset_selection(
        sqlbuild_assets=[assets],
        dag=project.dag_path,
        sqlbuild_select="total",
        translator=Prefixed(),
    ).resolve([assets])
    assert key.path == ["lake", "dev", "total"]
    assert assets.get_asset_spec(key).tags["sqlbuild/kind"] == "model"

    @integration.sqlbuild_scenario_checks(project=project)
    def scenarios(context: dg.AssetCheckExecutionContext, cli: integration.SqlBuildCliResource):
        yield from cli.cli(["scenario", "test"], context=context).stream()

    run = Run(sqlbuild, scenarios, dg.AssetSelection.all_asset_checks())
    assert run.passed == {"scenario__day": True}


def test_a_project_that_does_not_compile_says_where(project):
    project.write({"models/t.sql": "SELECT nothing"})
    with pytest.raises(integration.DagsterProjectPrepareError, match=r"models/t\.sql:1"):
        HeadraceProject(project.root).prepare()
    done = HeadraceCliResource(project.root).cli(["build"], raise_on_error=False).wait()
    assert not done.is_successful() and done.execution_payload["status"] == "failed"
    assert "models/t.sql:1" in done.get_error().description


def test_dagster_is_loaded_only_on_request_and_names_its_extra():
    script = """if True:
        import sys, headrace.cli.app, headrace.client
        assert "dagster" not in sys.modules
        sys.modules["dagster"] = None
        import headrace.integrations.dagster
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'extra "dagster". Run' in done.stderr and "dagster>=" in done.stderr


def test_loaders_and_assets_run_in_order_and_a_late_failure_keeps_the_commit(project):
    project.write(EVERY_KIND)
    assets = assets_of(project)
    export = assets.get_asset_spec(dg.AssetKey(["asset", "export"]))
    assert {dep.asset_key.path[-1] for dep in export.deps} == {"orders", "prepare"}
    run = Run(project, assets)
    assert run.success and run.passed["python_check__exported"]
    assert run.made["loader/raw"]["dagster/row_count"] == 1
    assert run.made["asset/export"]["file"] == "out.csv"
    assert list(Run(project, assets, "asset/export").made) == ["asset/export"]
    project.edit("python/nodes.py", "return ctx.result", "return 1 / 0 or ctx.result")
    run = Run(project, assets)
    assert not run.success and "asset/export" not in run.made
    assert run.made["public/orders"]["commit"] == project.tip()


def test_the_artifact_is_looked_for_where_compile_writes_it(sqlbuild):
    for files in ({}, {"headrace.toml": 'name = "shop"\n'}):
        written = sqlbuild.write(files).client.compile().dag_path
        assert HeadraceProject(sqlbuild.root).dag_path == written
