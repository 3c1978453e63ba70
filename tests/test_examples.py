"""The example project, and the examples in the manual."""

import re
import shutil
from pathlib import Path

import pytest
from conftest import Project

REPOSITORY = Path(__file__).parent.parent
FILE = re.compile(r"^```\w+\n(?:--|#) ([\w/]+\.\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_bike_hire(tmp_path):
    ignore = shutil.ignore_patterns(".headrace")
    project = Project(
        shutil.copytree(REPOSITORY / "examples/bike_hire", tmp_path / "p", ignore=ignore)
    )
    assert {check.status for check in project.build().checks} == {"passed"}
    assert project.rows(
        "SELECT station, trips, median_minutes FROM station_report ORDER BY 1"
    ) == project.rows("SELECT station, count(*), median(minutes) FROM trips GROUP BY 1 ORDER BY 1")
    assert project.built() == []
    assert project.built(parameters={"shortest_minutes": 10}) == ["station_report", "trips"]


@pytest.mark.parametrize(
    "page", ["sql-models.md", "python-models.md", "writing.md", "parameters.md"]
)
def test_the_files_on_a_page_build_in_the_starter_project(folder, page):
    """A code block whose first line is a path is a file."""
    folder.client.init()
    files = dict(FILE.findall((REPOSITORY / "docs" / page).read_text()))
    assert len(folder.write(files).built()) > 3
