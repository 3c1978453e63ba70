"""Declared environments, built by uv from the package index, and the guard on the network."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import headrace
from tests.support.projects import Project

REPORT = """
@model()
@python({declaration})
def {name}({argument}):
    import sys, six
    try:
        import duckdb
    except ImportError:
        duckdb = None
    return [{{"python": "%d.%d" % sys.version_info[:2], "six": six.__version__, "duckdb": bool(duckdb)}}]
"""[1:]
OWN = "{}.{}".format(*sys.version_info)


def test_each_declaration_gets_its_environment_once_even_from_two_runs(project, tmp_path):
    files = {
        "a.py": REPORT.format(name="a", declaration='pip={"six": "1.16.0"}', argument=""),
        "b.py": REPORT.format(
            name="b", declaration=f'"{OWN}", {{"six": "1.17.0"}}', argument="a=Model('a')"
        ),
    }
    twins = [project.write(files), Project(tmp_path / "twin").write({"headrace.toml": "", **files})]
    with ThreadPoolExecutor() as threads:
        logs = "".join(threads.map(lambda each: each.run("build").stderr, twins))
    assert logs.count("Building an environment") == 2
    for each in twins:
        assert each.rows("FROM a UNION ALL FROM b") == [
            (OWN, "1.16.0", False),
            (OWN, "1.17.0", False),
        ]
    assert project.built() == []
    offline = os.environ | {"UV_OFFLINE": "1", "UV_NO_CACHE": "1"}
    assert "environment" not in project.run("build", "--no-cache", env=offline).stderr
    project.write({"headrace.toml": 'name = "shop"\n[defaults]\npip = {six = "1.17.0"}'})
    project.edit("a.py", '@python(pip={"six": "1.16.0"})', "")
    assert project.built() == ["a", "b"]
    assert project.rows("SELECT six, duckdb FROM a") == [("1.17.0", False)]


def test_one_pipeline_mixes_two_pythons_and_two_versions_of_pandas(bauplan):
    """pandas 2.1 needs a NumPy and a PyArrow older than those that uv would choose."""
    step = """
        import bauplan
        @bauplan.model(materialization_strategy="REPLACE")
        @bauplan.python({})
        def {}(before=bauplan.Model("{}")):
            import sys, pandas
            return before.to_pandas() + f" {{sys.version[:4]}}/{{pandas.__version__}}"
    """
    bauplan.write(
        {
            "bauplan_project.yaml": "project: {id: 1}\ndefaults:\n  python_version: 3.13",
            "start.sql": "SELECT 'on' AS s",
            "old.py": step.format('"3.11", pip={"pandas": "2.1.0"}', "old", "start"),
            "new.py": step.format('pip={"pandas": "2.3.2"}', "new", "old"),
        }
    )
    try:
        bauplan.build()
    except headrace.BuildError as error:
        if "is not installed" not in str(error) or os.environ.get("CI"):
            raise
        pytest.skip("Python 3.11 or 3.13 is not installed")
    assert bauplan.rows("FROM new") == [("on 3.11/2.1.0 3.13/2.3.2",)]


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ('"3.99"', "uv python install 3.99"),
        ('"2.7"', "not a Python that models can run on"),
        ('pip={"six": "0.0.99"}', "Cannot install"),
        ('pip={"--index-url": "1"}', "not a package and a version"),
        ('pip=["six"]', "must hold keys and values"),
    ],
)
def test_an_environment_that_cannot_be_had_is_explained(project, declaration, expected):
    error = project.write(
        {"a.py": REPORT.format(name="a", declaration=declaration, argument="")}
    ).error()
    assert error.startswith("a.py:") and expected in error, error


@pytest.mark.parametrize(
    "attempt",
    [
        "socket.create_connection(('127.0.0.1', port)).close()",
        "socket.socket().connect(('127.0.0.1', port))",
        "__import__('asyncio').run(__import__('asyncio').open_connection('127.0.0.1', port))",
    ],
)
def test_a_model_connects_only_with_internet_access(project, attempt):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        body = f"    import socket\n    port = {server.getsockname()[1]}\n    {attempt}\n    return [{{'n': 1}}]"
        error = project.write({"m.py": f"@model()\ndef m():\n{body}"}).error()
        assert error.startswith("m.py:9:") and "internet_access=True" in error
        with pytest.raises(BlockingIOError):
            server.accept()
        project.edit("m.py", "model()", "model(internet_access=True)")
        project.build()
        server.accept()[0].close()
    assert "network" in project.reasons()["m"]


def test_pythons_build_variables_are_read_before_any_thread_asks():
    """uv needs one to find its program, and a thread that meets them half read gets None."""
    script = "import sys, headrace.workers.environments; print(*sys.modules)"
    assert "_sysconfigdata" in subprocess.check_output([sys.executable, "-c", script], text=True)
