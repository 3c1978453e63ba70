"""Unnamed projects in folders of one name."""

import subprocess

from tests.support.projects import Project


def pipeline(tmp_path, parent, **models):
    files = {f"{name}.sql": sql for name, sql in models.items()}
    config = {"headrace.toml": f'lake = "{tmp_path / "lake"}"'}
    return Project(tmp_path / parent / "pipeline").write(config | files)


def git(folder, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def test_two_unnamed_projects_are_two_owners(tmp_path):
    one, two = pipeline(tmp_path, "x", a="SELECT 1"), pipeline(tmp_path, "y", b="FROM a")
    for each in (one, two, one, two):
        each.build(prune=True)
        each.client.compile()
    assert one.tables() == ["public.a", "public.b"]
    assert "belongs to project pipeline" in two.write({"a.sql": "SELECT 2"}).error()
    assert one.rows("FROM a") == [(1,)]


def test_a_moved_or_cloned_project_keeps_its_tables(tmp_path):
    pipeline(tmp_path, "x", a="SELECT 1").build()
    (tmp_path / "x").rename(tmp_path / "moved")
    pipeline(tmp_path, "moved", a="SELECT 2").build()
    for command in ("init", "add .", "commit -m first", "clone . ../clone"):
        git(tmp_path / "moved", *command.split())
    for parent in ("clone", "moved"):
        project = pipeline(tmp_path, parent, a=f"SELECT '{parent}'")
        project.build()
        assert project.rows("FROM a") == [(parent,)]


def test_tables_from_before_homes_were_noted_stay_with_who_builds_them(tmp_path):
    one, two = pipeline(tmp_path, "x", a="SELECT 1"), pipeline(tmp_path, "y", b="SELECT 2")
    for each in (one, two):  # As format 1 has them: both under the folder's name.
        each.edit("headrace.toml", "lake =", 'name = "pipeline"\nlake =')
        each.build()
        each.edit("headrace.toml", 'name = "pipeline"\n', "")
    assert "--discard public.b" in one.error(prune=True)
    one.build()
    assert "--discard public.b" in one.error(prune=True)
    two.build(prune=True)
    one.build(prune=True)
    assert [t.owner for t in one.client.get_tables()] == ["project pipeline", "project pipeline #2"]


def test_a_project_prunes_its_own_tables_from_before_homes_were_noted(tmp_path):
    one = pipeline(tmp_path, "x", a="SELECT 1", b="SELECT 2")
    one.edit("headrace.toml", "lake =", 'name = "pipeline"\nlake =')
    one.build()
    one.edit("headrace.toml", 'name = "pipeline"\n', "")
    assert one.write({"b.sql": None}).build(prune=True).dropped == ("public.b",)


def test_a_folder_on_another_host_is_not_taken_for_a_moved_one(tmp_path, monkeypatch):
    def on_own_host(config, lake):
        return str(config.root), config.root.parent.name

    monkeypatch.setattr("headrace.workspace.project_identity._location", on_own_host)
    one, two = pipeline(tmp_path, "x", a="SELECT 1"), pipeline(tmp_path, "y", b="SELECT 2")
    for each in (one, two):
        each.build(prune=True)
    assert one.tables() == ["public.a", "public.b"]


def test_in_one_repository_a_second_folder_is_another_owner_and_a_moved_one_is_not(tmp_path):
    one, two = (pipeline(tmp_path, f"repo/{name}", a="SELECT 1") for name in "xy")
    for command in ("init", "add .", "commit -m first"):
        git(tmp_path / "repo", *command.split())
    one.build()
    assert "belongs to project pipeline" in two.error()
    git(tmp_path / "repo", "mv", "x", "z")
    assert pipeline(tmp_path, "repo/z", a="SELECT 2").built() == ["a"]
