"""A missing extra is named with a command that works for the way Headrace was installed."""

import re
import shlex
import sys
import tomllib
from importlib import metadata

import pytest

from headrace.core.extras import missing_extra
from tests.support.projects import REPOSITORY

EXTRAS = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"][
    "optional-dependencies"
]


def command(extra):
    return shlex.split(re.search(r"Run `(.*)`", missing_extra(extra, "This"))[1])


@pytest.mark.parametrize(
    ("installer", "mark", "has_uv", "expected"),
    [
        ("pip", "pyvenv.cfg", True, "PYTHON -m pip install"),
        ("uv", "pyvenv.cfg", False, "PYTHON -m uv pip install --python PYTHON"),
        ("uv", "uv-receipt.toml", True, "uv pip install --python PYTHON"),
        ("pip", "pipx_metadata.json", True, "pipx inject headrace-next"),
    ],
)
def test_the_command_adds_the_extras_packages_to_this_environment(
    tmp_path, monkeypatch, installer, mark, has_uv, expected
):
    prefix = tmp_path / "my tools/headrace-next"
    (record := prefix / "headrace-1.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text(metadata.distribution("headrace").read_text("METADATA"))
    (record / "INSTALLER").write_text(f"{installer}\n")
    for name in (mark, "pip.py", *["uv"] * has_uv):
        (prefix / name).touch(0o755)
    monkeypatch.syspath_prepend(prefix)
    monkeypatch.setenv("PATH", str(prefix))
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setattr(sys, "executable", python := str(prefix / "bin/python"))
    words = [python if word == "PYTHON" else word for word in expected.split()]
    assert command("web") == [*words, *EXTRAS["web"]]


def test_the_extra_all_is_the_others_together():
    others = {each for extra, packages in EXTRAS.items() if extra != "all" for each in packages}
    assert set(EXTRAS["all"]) == others


def test_nothing_tells_the_user_to_install_our_name_from_an_index():
    pages = [
        *REPOSITORY.glob("docs/*.md"),
        *REPOSITORY.glob("src/**/*.py"),
        REPOSITORY / "README.md",
    ]
    bare = re.compile(r"""headrace\[[\w,{}]+\](?! @)|(install|add) ['"]?headrace['"`\n]""")
    assert [page.name for page in pages if bare.search(page.read_text())] == []


def test_a_missing_module_is_installed_into_the_environment_that_ran(project):
    model = "@model()\ndef m():\n    import not_installed\n"
    error = project.write({"m.py": model}).error()
    words = shlex.split(re.search(r"beside Headrace: (.*)", error)[1])
    python = sys.executable
    assert words == [python, "-m", "uv", "pip", "install", "not_installed", "-p", python]
