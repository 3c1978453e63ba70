"""The lake and the current branch under real git's housekeeping."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.git import git, plain_git, repository  # noqa: F401
from tests.support.projects import Project

pytestmark = pytest.mark.lake("folder")


def fill(project):
    project.client.create_branch("dev")
    project.client.checkout("dev")
    append(project, 1)
    return project


def append(project, n):
    file = Path(os.environ["XDG_CACHE_HOME"]).with_name(f"row{n}.csv")
    file.write_text(f"n\n{n}\n")
    project.client.import_files("kept", file, mode="append")


def is_kept(project, *numbers):
    """The table is only on the branch dev, so this reads the current branch too."""
    return project.rows("FROM kept ORDER BY n") == [(n,) for n in numbers or [1]]


def tidy(top):
    assert git(top, "status", "--porcelain") == ""
    for words in ("clean -xfd", "clean -Xfd", "stash --all", "checkout -qf --detach", "add -A"):
        (top / "litter").write_text("")
        git(top, *words.split())
    git(top, "reset", "--hard")
    git(top, "gc", "-q", "--prune=now")
    assert git(top, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("inner", "settings"),
    [(".", ""), ("data/pipeline", ""), ("a", 'lake = "../new [1]/our *lake "')],
)
def test_a_plain_clone_keeps_both(tmp_path, inner, settings):
    project = fill(repository(tmp_path, inner, settings))
    tidy(tmp_path)
    assert is_kept(project)


def test_a_lake_from_before_git_init_is_kept_once_written_to(tmp_path):
    fill(Project(tmp_path))
    append(project := repository(tmp_path), 2)
    tidy(tmp_path)
    assert is_kept(project, 1, 2)


def test_a_data_folder_and_a_copy_in_the_working_copy_are_kept(tmp_path):
    project = repository(tmp_path)
    project.client.init_lake(tmp_path / "files")
    fill(project).client.copy_lake(tmp_path / "backup")
    tidy(tmp_path)
    assert is_kept(project) and (tmp_path / "backup/catalog.sqlite").exists()


def test_the_lake_moves_with_its_project_and_outlives_the_repository(tmp_path):
    fill(repository(top := tmp_path / "top", "old"))
    git(top, "mv", "old", "new")
    git(top, "commit", "-qm", "Rename")
    tidy(top)
    shutil.rmtree(top / ".git")
    assert is_kept(Project(shutil.copytree(top / "new", tmp_path / "copy")))


def test_the_branch_of_a_lake_elsewhere_survives_a_clean_that_is_forced_twice(tmp_path):
    project = fill(repository(tmp_path / "top", settings='lake = "../lake"'))
    git(project.root, "clean", "-xffd")
    assert is_kept(project)
    project.client.checkout("main")
    assert project.tables() == []


@pytest.mark.parametrize("is_first", [True, False])
def test_worktrees_share_a_lake_that_outlives_them(tmp_path, is_first):
    main = repository(tmp_path / "main", "shop")
    if not is_first:
        main.client.create_branch("earlier")
    git(main.root, "worktree", "add", "-q", top := tmp_path / "linked")
    linked = fill(Project(top / "shop"))
    tidy(top)
    git(top, "clean", "-xffd")
    assert is_kept(linked) and main.tables() == []
    assert linked.run("lake", "path").stdout.strip() == main.client.lake_address()
    linked.run("lake", "copy", ".headrace", tmp_path / "backup")
    append(linked, 2)
    git(top, "mv", "shop", "renamed")
    assert is_kept(Project(top / "renamed"), 1, 2)
    git(main.root, "worktree", "remove", "--force", top)
    assert main.tables(ref="dev") == ["public.kept"]


def test_a_worktree_that_holds_a_lake_is_not_removed(tmp_path):
    main = repository(tmp_path / "main", settings='lake = "warehouse"')
    git(main.root, "worktree", "add", "-q", top := tmp_path / "linked")
    linked = fill(Project(top))
    tidy(top)
    assert "Headrace lake" in git(main.root, "worktree", "remove", "--force", top, code=128)
    assert is_kept(linked)


def test_a_submodule_keeps_both(tmp_path):
    inner, outer = repository(tmp_path / "inner"), repository(tmp_path / "outer")
    git(outer.root, "submodule", "add", "-q", inner.root, "part")
    git(outer.root, "commit", "-qm", "Add")
    part = fill(Project(outer.root / "part"))
    tidy(part.root)
    tidy(outer.root)
    git(outer.root, "submodule", "deinit", "-f", "part")
    git(outer.root, "submodule", "update", "--init")
    assert is_kept(part)
