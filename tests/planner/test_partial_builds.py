"""Builds of a selection, and builds on a branch."""

import pytest

VIEW = "MODEL (materialized view);"
ASSETS = """\
from pathlib import Path
from headrace.assets import asset
from headrace.checks import check

@asset(tags=["out"])
def export(ctx):
    Path("export").touch()

@check(depends_on=export)
def exported(ctx):
    return Path("export").exists()

@asset(branches="stage/*")
def preview(ctx):
    Path("preview").touch()
"""


@pytest.mark.parametrize("between", ["SELECT a FROM t", "FROM t"])
def test_a_build_leaves_no_view_that_cannot_bind(project, between):
    files = {"t.sql": "SELECT 1 AS a", "v.sql": VIEW + between, "w.sql": f"{VIEW} SELECT a FROM v"}
    project.write(files).build()
    project.write({"t.sql": "SELECT 1 AS a, 2 AS extra"}).build(select="t")
    project.write({name: sql.replace(" a", " b") for name, sql in files.items()})
    assert "--select w" in project.error(select="t")
    assert project.rows("FROM w") == [(1,)]
    project.build(select="t+")
    assert project.rows("SELECT b FROM w") == [(1,)]


@pytest.mark.parametrize(
    ("options", "written"),
    [
        ({"branch": "trial"}, []),
        ({"branch": "trial", "select": "tag:out"}, []),
        ({"branch": "trial", "select": "+export"}, ["export"]),
        ({"branch": "stage/1"}, ["preview"]),
        ({"virtual_env": "trial"}, ["export", "preview"]),
    ],
)
def test_off_main_an_asset_runs_only_if_asked_for(project, options, written):
    project.write({"t.sql": "SELECT 1", "assets/out.py": ASSETS})
    planned = {node.id: node.action for node in project.client.plan(**options).nodes}
    ended = {node.id: node.status for node in project.build(**options).nodes}
    assert [name for name in ("export", "preview") if (project.root / name).exists()] == written
    expected = ("build", "built") if "export" in written else ("skip", "skipped")
    assert (planned["asset:export"], ended["asset:export"]) == expected
