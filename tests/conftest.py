import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.databases import (  # noqa: F401
    application,
    in_mysql,
    in_postgres,
    in_sqlite,
    mariadb_port,
)
from tests.support.projects import Project
from tests.support.servers import new_team_lake, postgres, s3, s3_port  # noqa: F401

# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--team", action="store_true", help="Keep lakes on PostgreSQL and S3.")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    for name in [name for name in os.environ if name.startswith("HEADRACE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("RUNTIME__DLTHUB_TELEMETRY", "false")
    monkeypatch.setenv(
        "UV_CACHE_DIR", os.environ.get("UV_CACHE_DIR", str(Path.home() / ".cache/uv"))
    )
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture
def new_lake(request):
    """Makes the lake of the next client: on PostgreSQL and S3, if `--team` or a mark says so."""
    mark = request.node.get_closest_marker("lake")
    is_team = mark.args == ("team",) if mark else request.config.getoption("--team")
    is_team |= getattr(request, "param", None) == "team"
    return request.getfixturevalue("new_team_lake") if is_team else lambda: None


@pytest.fixture
def folder(tmp_path, new_lake):
    new_lake()
    return Project(tmp_path / "shop")


@pytest.fixture
def project(folder):
    return folder.write({"headrace.toml": 'name = "shop"\n'})


@pytest.fixture
def bauplan(folder):
    return folder.write({"bauplan_project.yaml": "project:\n  id: 7c1f\n  name: shop\n"})


@pytest.fixture
def sqlbuild(folder):
    config = """
        name = "shop"
        adapter = "duckdb"
        default_target = "dev"
        [connections.local]
        database = "shop.duckdb"
        [targets.dev]
        connection = "local"
        schema = "dev"
        [targets.prod]
        schema = "prod"
    """
    return folder.write({"sqlbuild_project.toml": config})
