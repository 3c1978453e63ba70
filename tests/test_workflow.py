"""The GitHub Actions workflow in docs/pull-requests.md, run step by step for each event."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.git import git, plain_git  # noqa: F401
from tests.support.projects import COMMAND, REPOSITORY, plain_duckdb

PAGE = (REPOSITORY / "docs/pull-requests.md").read_text()
STEPS = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1])["jobs"]["headrace"]["steps"]
#: In place of GitHub's command: it keeps the file that is its last argument.
GH = 'gh() { cp "${@: -1}" "$RUNNER_TEMP/comment-$3.md"; }\n'


def holds(condition, facts):
    terms = (re.fullmatch(r"(\S+) ([!=])= '(.*)'", term) for term in condition.split(" && "))
    return all((facts[term[1]] == term[3]) == (term[2] == "=") for term in terms)


def trigger(root, event, action=None):
    facts = {"github.event_name": event, "github.event.action": action}
    path = f"{Path(COMMAND[0]).parent}:{os.environ['PATH']}"
    variables = {"PATH": path, "PR": "7", "RUNNER_TEMP": str(root.parent)}
    variables |= {"GITHUB_HEAD_REF": "prices"} if action else {"GITHUB_REF": "refs/heads/main"}
    for step in STEPS:
        if "if" in step and holds(step["if"], facts):
            command = ["bash", "-ec", GH + step["run"]]
            subprocess.run(command, cwd=root, env=os.environ | variables, check=True)


def test_a_pull_request_from_its_opening_to_the_dashboard(project):
    root, client = project.root, project.client
    settings = 'branch_from_git = true\n[exports.out]\nto = "../out.duckdb"\nselect = ["total"]\n'
    project.write({"headrace.toml": settings, "total.sql": "SELECT sum(n) AS n FROM numbers"})
    project.load("numbers", "n\n1\n", branch="release")
    project.build(via="release")
    client.protect_branch("main")
    project.edit("total.sql", "sum(n)", "sum(n) * 10")
    for words in ("init -q", "add -A", "commit -qm Prices", "switch -q --detach"):
        git(root, *words.split())

    project.write({"faulty.sql": "SELECT nope FROM numbers"})
    with pytest.raises(subprocess.CalledProcessError):
        trigger(root, "pull_request", "opened")
    comment = (root.parent / "comment-7.md").read_text()
    assert comment.startswith("## The build failed\n\n    faulty.sql:1: ")

    project.write({"faulty.sql": None})
    trigger(root, "pull_request", "synchronize")
    comment = (root.parent / "comment-7.md").read_text()
    assert "| `10` |" in comment and f"`{git(root, 'rev-parse', 'HEAD')[:7]}`" in comment
    assert project.rows("FROM total", ref="main") == [(1,)]

    project.load("numbers", "n\n2\n", mode="append", branch="release")
    trigger(root, "pull_request", "closed")
    trigger(root, "push")
    assert [branch.name for branch in client.get_branches()] == ["main", "release"]
    with plain_duckdb() as db:
        db.execute(f"ATTACH '{root.parent}/out.duckdb'")
        assert db.execute("FROM out.public.total").fetchall() == [(30,)]
