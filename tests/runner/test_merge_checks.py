"""What two sides combine must pass their checks, and equal rows are never in conflict."""

import os

import pytest

import headrace
from headrace.core.results import RunStarted
from tests.support.samples import APPENDING
from tests.support.tables import conflict

EXPECTATION = """@expectation()
def once(data: Annotated[pa.Table, Model("t", filter="n > 0")]):
    return len(set(data["n"].to_pylist())) == len(data)
"""
REPEATS = "AUDIT (); SELECT n FROM {} GROUP BY n HAVING count(*) > 1"
UNIQUE = "MODEL (materialized {}, columns (n (audits [unique]))); FROM t"
CHECKS = {
    "singular": {"audits/singular/once.sql": REPEATS.format("t")},
    "view": {"v.sql": UNIQUE.format("view")},
    "unstored": {"v.sql": UNIQUE.format("none")},
    "expectation": {"once.py": EXPECTATION},
}


def append(project, n, branch):
    project.write({"t.sql": f"{APPENDING}SELECT {n} n, '{branch}' side"}).build(branch=branch)


@pytest.mark.parametrize("files", CHECKS.values(), ids=CHECKS)
def test_combined_appends_must_pass_the_checks_with_no_project_at_hand(project, tmp_path, files):
    append(project.write(files), 1, "main")
    for n, branch in ((2, "dev"), (3, "fine"), (2, "main")):
        append(project, n, branch)
    project.client.gc(older_than="0", grace="0")
    (tmp_path / "empty").mkdir()
    elsewhere = headrace.Client(
        tmp_path / "empty", lake=os.environ.get("HEADRACE_LAKE", project.root / ".headrace")
    )
    with pytest.raises(headrace.ConflictError, match=r"public\.t: the combined tables fail the"):
        elsewhere.merge("dev")
    elsewhere.merge("fine")
    assert project.rows("SELECT n FROM t ORDER BY n") == [(1,), (2,), (3,)]
    elsewhere.merge("dev", keep="t")
    assert project.rows("SELECT n FROM t ORDER BY n") == [(1,), (2,), (3,)]


def test_a_recorded_audit_keeps_only_the_name_of_a_variable(project, monkeypatch):
    monkeypatch.setenv("IGNORED_SIDE", "marked-7f3a9c")
    audit = REPEATS.format("t WHERE side <> '@@ENV:IGNORED_SIDE'")
    append(project.write({"audits/singular/once.sql": audit}), 1, "main")
    for branch in ("dev", "main"):
        append(project, 2, branch)
    files = (path for path in project.root.rglob("*") if path.is_file())
    assert not any(b"marked-7f3a9c" in path.read_bytes() for path in files)
    assert "it found 1 row" in conflict(project)
    monkeypatch.delenv("IGNORED_SIDE")
    assert "IGNORED_SIDE" in conflict(project)
    monkeypatch.setenv("IGNORED_SIDE", "dev")
    project.client.merge("dev")


def test_a_check_that_only_a_build_can_run_is_a_conflict(project):
    model = '@model(materialization_strategy="NONE", columns={"n": {"audits": ["unique"]}})\ndef v(t: Annotated[pa.Table, Model("t")]):\n    return t\n'
    append(project.write({"v.py": model}), 1, "main")
    for n, branch in ((2, "dev"), (3, "main")):
        append(project, n, branch)
    assert "only a build can run the audit unique" in conflict(project)


def test_a_warning_or_a_removed_audit_stops_no_merge(project):
    warning = REPEATS.format("t").replace("()", "(severity warn)")
    append(project.write({"audits/singular/warn.sql": warning, **CHECKS["singular"]}), 1, "main")
    append(project, 2, "dev")
    append(project.write({"audits/singular/once.sql": None}), 2, "main")
    project.client.merge("dev")
    assert project.rows("SELECT count(*) FROM t") == [(3,)]


def test_an_audit_that_one_side_adds_holds_for_the_rows_of_the_other(project):
    project.load("t", "n,side\n1,main\n")
    project.load("t", "n,side\n1,dev\n", mode="append", branch="dev")
    project.write({"other.sql": "SELECT 1 n"} | CHECKS["singular"]).build()
    assert "audit once" in conflict(project)


def test_a_relationship_holds_across_tables_that_each_changed_on_one_side(project):
    child = 'MODEL (columns (id (audits [relationships (to __ref("parent"), field id)]))); '
    project.write({"parent.sql": "SELECT unnest([1, 2]) id", "child.sql": child + "SELECT 1 id"})
    project.build()
    project.write({"child.sql": child + "SELECT 2 id"}).build(branch="dev")
    project.write({"parent.sql": "SELECT 1 id", "child.sql": child + "SELECT 1 id"}).build()
    assert "public.parent" in conflict(project)
    assert "relationships" in conflict(project, take="child", keep="parent")
    project.client.merge("dev", take="*")
    assert project.rows("SELECT max(id) FROM parent JOIN child USING (id)") == [(2,)]


def test_imports_that_are_combined_must_pass_the_audits_of_their_source(project):
    source = "sources:\n- {name: raw, table: keys, columns: [{name: n, audits: [unique]}]}"
    project.load("keys", "n,side\n1,a\n")
    project.write({"sources/raw.yml": source, "v.sql": 'MODEL (); FROM __source("raw")'}).build()
    for branch in ("dev", "main"):
        project.load("keys", f"n,side\n2,{branch}\n", mode="append", branch=branch)
    assert "audit unique" in conflict(project)


@pytest.mark.parametrize(("other", "rows"), [(2, 2), (3, 3)])
def test_a_build_is_checked_with_what_another_published_meanwhile(project, other, rows):
    append(project.write(CHECKS["singular"]), 1, "main")
    append(project, other, "dev")
    project.write({"t.sql": f"{APPENDING}SELECT 2 n, 'main' side"})
    racing = headrace.Client(
        project.root, listener=lambda e: isinstance(e, RunStarted) and project.client.merge("dev")
    )
    if other == 2:
        with pytest.raises(headrace.BuildError, match="fail the audit once"):
            racing.build()
    else:
        racing.build()
    assert project.rows("SELECT count(*), count(DISTINCT n) FROM t") == [(rows, rows)]


@pytest.mark.parametrize(
    ("ours", "theirs", "result"),
    [
        ("[2, 2, 3]", "[3, 2, 2]", [2, 2, 3]),
        ("[0 + 1]", "[5]", [5]),
        ("[5]", "[0 + 1]", [5]),
        ("[2, 2, 3]", "[2, 3, 3]", None),
        ("[0]", "['-0.0']", None),
    ],
)
def test_equal_rows_are_no_conflict(project, ours, theirs, result):
    for values, branch in (("[1]", "main"), (theirs, "dev"), (ours, "main")):
        project.write({"t.sql": f"SELECT unnest({values})::DOUBLE n"}).build(branch=branch)
    if result:
        project.client.merge("dev")
        assert project.rows("FROM t ORDER BY n") == [(n,) for n in result]
    else:
        assert "changed on both sides" in conflict(project)
