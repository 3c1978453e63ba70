"""`branch_from_git`, and the git commit that a build records, under real git."""

import pytest

import headrace
from tests.support.git import git, plain_git, repository  # noqa: F401
from tests.support.projects import Project
from tests.support.terminal import invoke

pytestmark = pytest.mark.lake("folder")


def test_each_of_gits_branches_has_its_own(tmp_path):
    project = repository(top := tmp_path / "top", "shop", 'branch_from_git = "trunk"\n')
    project.load("n", "n\n1\n")
    git(top, "switch", "-qc", "feature/x")
    assert project.rows("FROM n") == project.rows("FROM n", ref="feature/x") == [(1,)]
    assert not project.client.diff("main...").tables
    assert not project.client.has_branch("feature/x")
    assert project.write({"m.sql": "FROM n"}).build().branch == "feature/x"
    assert project.tables(ref="main") == ["public.n"]
    assert "git switch" in invoke(project.root, "checkout", "-b", "other", code=1)
    assert not project.client.has_branch("other")

    git(top, "worktree", "add", "-qb", "side", tmp_path / "side")
    side = Project(tmp_path / "side/shop")
    assert side.client.delete_table("n").name == "side"
    assert (side.tables(), project.tables()) == ([], ["public.m", "public.n"])
    git(top, "switch", "-q", "trunk")
    assert project.client.merge("feature/x").branch == "main"


def test_odd_names_and_detached_heads_never_reach_main(tmp_path, monkeypatch):
    client = repository(top := tmp_path / "top", settings="branch_from_git = true\n").client
    names = set()
    for name in ("fix#1", "fix+1", "fix-1", "#", "é/ü", "MAIN", "x" * 230):
        git(top, "switch", "-qc", name)
        names.add(client.create_branch(client.current_branch, "main").name)
    assert len(names) == 7 and {"fix-1", "é/ü"} < names
    git(top, "switch", "-qc", "master")
    assert client.current_branch == "main"
    git(top, "switch", "-q", "fix-1")
    git(top, "rebase", "--root", "--exec", "false", code=1)
    assert client.current_branch == "fix-1"
    git(top, "rebase", "--abort")
    git(top, "switch", "-q", "--detach")
    assert client.current_branch == f"detached/{git(top, 'rev-parse', 'HEAD')[:12]}"
    monkeypatch.setenv("GITHUB_REF", "refs/heads/main")
    assert client.current_branch == "main"
    monkeypatch.setenv("GITHUB_HEAD_REF", "prices")
    assert client.current_branch == "prices"
    monkeypatch.setenv("GITHUB_HEAD_REF", "main")
    assert client.current_branch.startswith("main-")


def test_a_commit_names_its_code(tmp_path, monkeypatch):
    project = repository(top := tmp_path / "top", "shop")

    def recorded(files, commits=False):
        project.write(files)
        if commits:
            git(top, "add", "-A")
            git(top, "commit", "-qm", "Next")
            project.write({"report.md": "", "../elsewhere.sql": ""})
        project.build()
        return next(project.client.get_commits()).properties

    first = git(top, "rev-parse", "HEAD").strip()
    assert recorded({"models/a.sql": "SELECT 1"}) == {"git_commit": first, "git_dirty": "true"}
    assert recorded({"models/a.sql": "SELECT 2"}, commits=True)["git_dirty"] == "false"
    assert recorded({"models/a.sql": "SELECT 3"})["git_dirty"] == "true"
    assert f"{first[:7]}-dirty" in invoke(project.root, "log")
    monkeypatch.setenv("PATH", "")
    assert recorded({"models/a.sql": "SELECT 4"}) == {}
    with pytest.raises(headrace.ProjectError, match="branch_from_git"):
        project.write({"headrace.toml": "branch_from_git = [1]"}).client.compile()
