"""A project format is one folder, and nothing else has to know of it."""

import sys

import pytest

import headrace
from headrace.project import formats

PLAIN = '''
from headrace.core.errors import Place
from headrace.core.names import TableName
from headrace.core.sql_text import SqlText
from headrace.pipeline.code import SqlCode
from headrace.pipeline.nodes import Materialization, Node
from headrace.project.formats.interface import ProjectFormat
from headrace.project.project import Project
from headrace.project.settings.config import Config


class Plain(ProjectFormat):
    """Each file under queries/ is a table."""

    project_files = ("plain.txt",)

    def read_config(self, root, file, choices, tracker):
        return Config(root, file, identity="plain", namespace=(root / file).read_text().strip())

    def read_project(self, config, tracker):
        paths = {name: f"queries/{name}" for name in tracker.listing(config.root, "queries")}
        tracker.note(config.root, paths.values())
        nodes = []
        for name, path in paths.items():
            code = SqlCode(SqlText((config.root / path).read_text(), Place(path)))
            table = TableName(config.namespace, name)
            nodes.append(Node("model", name, table, Place(path), code, Materialization.TABLE))
        return Project(config, tuple(nodes), (), rendered=frozenset(paths.values()))


FORMAT = Plain()
'''


@pytest.fixture
def plain(folder, tmp_path, monkeypatch):
    package = tmp_path / "formats/plain"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(PLAIN)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(package.parent)])
    formats.formats_by_file.cache_clear()
    yield folder.write({"plain.txt": "shop", "queries/a": "SELECT '@@name' AS text"})
    formats.formats_by_file.cache_clear()
    sys.modules.pop(f"{formats.__name__}.plain", None)


def test_a_new_format_builds_and_its_edits_are_seen(plain):
    plain.build()
    assert plain.rows("FROM shop.a") == [("@@name",)]
    plain.write({"queries/a": "SELECT 'new' AS text", "queries/b": "FROM a"}).build()
    assert plain.rows("FROM shop.b") == [("new",)]
    plain.write({"plain.txt": "other"}).build()
    assert plain.rows("FROM other.b") == [("new",)]


def test_only_headraces_project_file_wins_over_another(plain):
    plain.write({"sqlbuild_project.toml": ""})
    with pytest.raises(headrace.ProjectError, match=r"has both .* Keep one"):
        headrace.Client(plain.root).compile()
    plain.write({"headrace.toml": "", "m.sql": "SELECT 1 AS n"}).build()
    assert plain.tables() == ["public.m"]
