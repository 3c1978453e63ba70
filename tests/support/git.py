"""Real git, without the machine's own settings."""

import os
import subprocess

import pytest

from tests.support.projects import Project


@pytest.fixture(autouse=True)
def plain_git(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "CI_"))]:
        monkeypatch.delenv(name)


def git(folder, *words, code=0):
    settings = ["user.name=Test", "user.email=test@example.com", "protocol.file.allow=always"]
    command = ["git", *(part for each in settings for part in ("-c", each)), *map(str, words)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stdout + done.stderr


def repository(top, inner=".", settings=""):
    project = Project(top / inner).write({"headrace.toml": f'name = "shop"\n{settings}'})
    git(top, "init", "-q", "-b", "trunk")
    git(top, "add", "-A")
    git(top, "commit", "-qm", "First")
    return project
