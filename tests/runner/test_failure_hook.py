"""The command that `on_failure` names."""

import json

import pytest

import headrace
from headrace.runner import failure_hook

SETTINGS = """\
name = "shop"
on_failure = 'cat > told.json; echo "$HEADRACE_FAILED_BRANCH" > branch.txt'
[parameters.word]
type = "secret"
"""
SECRET = {"parameters": {"word": "open sesame"}}


def told(project):
    text = (file := project.root / "told.json").read_text()
    file.unlink()
    assert "sesame" not in text
    return json.loads(text)


def test_it_gets_each_kind_of_failure_without_secrets(project):
    project.write({"headrace.toml": SETTINGS, "a.sql": "SELECT error('open ' || 'sesame')"})
    result = project.failure(**SECRET, branch="dev")
    given = told(project)
    assert (given["run_id"], given["nodes"][0]["status"]) == (result.run_id, "failed")
    assert given["text"].startswith("The build of shop on dev failed.\na.sql")
    assert (project.root / "branch.txt").read_text() == "dev\n"

    project.write({"a.sql": 'SELECT "open sesame"'}).failure(**SECRET)
    assert "***" in told(project)["problems"][0]["message"]
    project.write({"headrace.toml": f'lake = "${{ENV:NOT_SET}}"\n{SETTINGS}'})
    with pytest.raises(headrace.BuildError):
        project.build(**SECRET)
    assert "NOT_SET" in told(project)["text"]

    project.write({"headrace.toml": SETTINGS}).failure(**SECRET, dry_run=True)
    project.write({"headrace_local.toml": 'on_failure = ""'}).failure(**SECRET)
    project.write({"headrace_local.toml": None, "a.sql": "SELECT 1"}).build(**SECRET)
    assert not (project.root / "told.json").exists()


def test_one_that_fails_or_hangs_adds_a_warning(project, monkeypatch):
    monkeypatch.setenv("CHAT_TOKEN", "hunter2hunter2")
    project.write({"a.sql": "SELEC", "headrace.toml": "on_failure = 'echo $CHAT_TOKEN; exit 3'"})
    *errors, warning = project.failure().problems
    assert errors and warning.message == "The on_failure command ended with code 3. ***"
    monkeypatch.setattr(failure_hook, "_SECONDS_TO_WAIT", 0.01)
    project.write({"headrace.toml": "on_failure = 'sleep 600'"})
    assert "was stopped" in project.failure().problems[-1].message
