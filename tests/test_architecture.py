"""The code is laid out as docs/architecture.md says."""

import graphlib
import re
import tomllib

import grimp

from tests.support.projects import REPOSITORY

SOURCE = REPOSITORY / "src/headrace"
PAGE = (REPOSITORY / "docs/architecture.md").read_text()


def test_every_path_and_class_that_the_page_names_exists():
    paths = re.findall(r"`(\w+/[\w/.]*|\w+\.pyi?)`", PAGE)
    assert [p for p in paths if not ((SOURCE / p).exists() or (REPOSITORY / p).exists())] == []
    code = "".join(path.read_text() for path in SOURCE.rglob("*.py"))
    assert set(re.findall(r"`([A-Z][a-z]\w*)`", PAGE)) <= set(re.findall(r"class (\w+)", code))


def test_the_map_lists_the_packages_in_the_order_of_their_layers():
    settings = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    table = PAGE.partition("| Package |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| (`.*?`) \|", table, re.MULTILINE)
    assert [row.replace("`", "").replace(",", " |") for row in rows] == layers


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("headrace", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)
