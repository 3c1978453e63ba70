"""keep_history, and what a build says of the space that old versions take."""

import pytest

import headrace
from headrace.core.results import Notice


def rebuild(project, n):
    """Return what the build says."""
    project.events.clear()
    project.write({"models/m.sql": f"SELECT hash(range + {n}) h FROM range(60_000)"}).build()
    return " ".join(event.message for event in project.events if isinstance(event, Notice))


def test_a_build_says_when_history_outweighs_the_tables(project):
    said = [rebuild(project, n) for n in range(6)]
    assert not any("Old versions" in each for each in said[:3])
    assert "Old versions" in said[-1] and "keep_history" in said[-1]
    assert rebuild(project, 5) == ""
    project.client.gc(older_than="0", grace="0")
    assert rebuild(project, 6) == ""


def test_keep_history_is_the_default_limit_of_gc(project):
    for n in range(3):
        project.load("t", f"n\n{n}\n", mode="replace")
    assert project.client.gc(grace="0").removed_files == 0
    project.write({"headrace.toml": 'keep_history = "0s"'})
    assert project.client.gc(older_than="30d", grace="0").removed_files == 0
    assert project.client.gc(grace="0").removed_files == 2
    with pytest.raises(headrace.ProjectError, match=r"headrace.toml:1.*not a span"):
        project.write({"headrace.toml": 'keep_history = "a while"'}).client.gc()
