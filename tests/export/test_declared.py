"""Selectors, and the exports that a project declares."""

import shutil

import pytest

import headrace
from tests.support.destinations import SqliteFile, build


def declare(project, to, select='"*"'):
    project.write(
        {"headrace.toml": f'name = "shop"\n[exports.bi]\nto = "{to}"\nselect = {select}\n'}
    )


def status(result):
    return next((node.status for node in result.nodes if node.id == "export:bi"), None)


@pytest.mark.parametrize(
    ("select", "exclude", "expected"),
    [
        (["tag:bi"], [], ["public.b"]),
        (["+b"], [], ["public.a", "public.b", "raw.a"]),
        (["a"], [], ["public.a"]),
        (["raw.*", "B"], [], ["public.b", "raw.a"]),
        (["*"], ["raw.*", "a"], ["public.b"]),
    ],
)
def test_selectors(project, tmp_path, select, exclude, expected):
    project.load("raw.a", "n\n1\n")
    build(
        project,
        a="FROM raw.a",
        e="MODEL (materialized none); FROM a",
        b="MODEL (materialized table, tags [bi]); FROM e",
    )
    done = project.client.export(select, tmp_path / "out", exclude=exclude)
    assert [each.table for each in done.tables] == expected
    with pytest.raises(headrace.ProjectError, match=r"no table for public\.e"):
        project.client.export(["a", "e"], tmp_path / "out")
    with pytest.raises(headrace.ProjectError, match="matches nothing"):
        project.client.export("absent", tmp_path / "out")


def test_every_commit_on_main_is_exported_and_no_other(project, database):
    declare(project, database.to)
    assert status(build(project, a="SELECT 1 AS n")) == "built"
    assert status(project.build()) == "reused"
    project.edit("a.sql", "1", "2")
    assert status(project.build(branch="dev")) is status(project.build(dry_run=True)) is None
    assert database.rows("a") == [(1,)]
    project.client.merge("dev")
    assert database.rows("a") == [(2,)]
    project.client.rollback()
    assert database.rows("a") == [(1,)]
    for name in ("read", "unread"):
        project.load(name, "n\n3\n")
    database.sql("CREATE VIEW v AS SELECT * FROM read")
    for name in ("read", "unread"):
        project.client.delete_table(name)
    assert database.rows("v") == [(3,)]
    with pytest.raises(Exception, match="unread"):
        database.rows("unread")


def test_a_failed_export_is_reported_with_the_commit_and_catches_up(project, tmp_path):
    file = SqliteFile(blocked := tmp_path / "blocked")
    declare(project, file.to, '["tag:bi"]')
    blocked.write_text("a file in the folder's place")
    project.write({"a.sql": "MODEL (materialized table, tags [bi]); SELECT 1 AS n"})
    for _ in range(2):
        done = project.run("build", code=1)
        assert "Export bi failed: Cannot write" in done.stderr and project.tip()[:12] in done.stdout
    assert next(iter(project.client.get_runs())).status == "failed"
    blocked.unlink()
    assert "Exports: 1 built" in project.run("build").stdout
    project.edit("a.sql", "1", "2")
    project.build(branch="dev")
    shutil.rmtree(blocked)
    blocked.write_text("again")
    with pytest.raises(headrace.ExportError, match=r"Commit \w+ was published, and stands"):
        project.client.merge("dev")
    blocked.unlink()
    assert status(project.build()) == "built"
    assert file.rows("a") == [(2,)]


def test_a_build_with_nothing_to_do_asks_no_server_but_restores_a_deleted_file(
    project, reports, monkeypatch
):
    declare(project, "${ENV:BI}")
    monkeypatch.setenv("BI", reports.to)
    build(project, a="SELECT 1 AS n")
    project.build()
    reports.sql("DELETE FROM a")
    assert status(project.build()) == "reused"
    assert "1 row" in project.run("export").stdout and reports.rows("a") == [(1,)]
    monkeypatch.setenv("BI", "out.duckdb")
    assert status(project.build()) == "built"
    (project.root / "out.duckdb").unlink()
    assert status(project.build()) == "built"
    monkeypatch.delenv("BI")
    project.build(branch="dev")


def test_mistakes_show_at_compile_time(project):
    declare(project, "out.csv")
    assert "headrace.toml:3: Headrace does not export to a .csv file" in project.problems()[0]
    project.write({"headrace.toml": '[exports.bi]\nto = "out/"\nselct = "a"'})
    assert [
        'needs "select"' in project.problems()[0],
        'Did you mean "select"' in project.problems()[1],
    ] == [True, True]
    twice = (f'[exports.{name}]\nto = "a.xlsx"\nselect = "*"\n' for name in "ab")
    assert (
        "writes this workbook too" in project.write({"headrace.toml": "".join(twice)}).problems()[0]
    )
    declare(project, "out/", '"tag:absent"')
    assert "matches nothing" in str(project.client.compile().problems[0])
