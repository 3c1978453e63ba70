"""A decorator that its file does not import."""

import pytest

import headrace


def test_each_is_reported_with_its_import(project):
    files = {
        "tasks/a.py": "@task()\ndef a(ctx): ...",
        "loaders/b.py": "@loader\ndef b(ctx): ...",
        "python/d.py": "def wrap(task):\n    @task\n    def d(): ...",
    }
    project.write({"e.sql": "SELECT 1 AS n"})
    for path, text in files.items():  # As they are, with no imports put before them.
        (project.root / path).parent.mkdir()
        (project.root / path).write_text(text)
    with pytest.raises(headrace.ProjectError) as raised:
        project.client.compile()
    assert {each.place.path: each.message.split("`")[1] for each in raised.value.problems} == {
        "tasks/a.py": "from headrace.tasks import task",
        "loaders/b.py": "from headrace.loaders import loader",
    }
