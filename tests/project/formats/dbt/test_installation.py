"""Installing packages from folders and git repositories."""

import subprocess

import pytest

from headrace.core.errors import ProjectError
from headrace.project.formats.dbt.settings.installation import install_packages


def commit(repository, text, tag):
    (repository / "macros").mkdir(parents=True, exist_ok=True)
    (repository / "dbt_project.yml").write_text("name: kit")
    (repository / "macros/a.sql").write_text(f"{{% macro a() %}}{text}{{% endmacro %}}")
    for command in ("init -qb main", "add .", "commit -qm change", f"tag {tag}"):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *command.split()], cwd=repository, check=True)


def test_a_local_package_brings_one_from_git_and_a_failure_changes_nothing(dbt, tmp_path):
    commit(tmp_path / "kit", "one", "v1")
    commit(tmp_path / "kit", "two", "v2")
    dbt.write({"packages.yml": "packages: [{local: near}]", "near/dbt_project.yml": "name: near"})

    def install(revision):
        dbt.write(
            {"near/packages.yml": f"packages: [{{git: {tmp_path}/kit, revision: {revision}}}]"}
        )
        return [each.name for each in install_packages(dbt.root)]

    assert install("v1") == ["near", "kit"]
    assert dbt.rendered("{{ kit.a() }}") == "one"
    install("main")
    assert dbt.rendered("{{ kit.a() }}") == "two"
    with pytest.raises(ProjectError, match="Cannot get this package"):
        install("v3")
    assert dbt.rendered("{{ kit.a() }}") == "two"
    assert sorted(path.name for path in (dbt.root / "dbt_packages").iterdir()) == ["kit", "near"]


def test_a_package_from_the_hub_says_what_to_write(dbt):
    dbt.write({"packages.yml": "packages: [{package: someone/kit, version: 1.0.0}]"})
    with pytest.raises(ProjectError, match="`git:` with a `revision:`"):
        install_packages(dbt.root)


def test_the_command_installs_what_a_build_asks_for(dbt, tmp_path):
    commit(tmp_path / "kit", "7", "v1")
    assert dbt.client.deps() == [] and not (dbt.root / "dbt_packages").exists()
    dbt.write({"packages.yml": f"packages: [{{git: {tmp_path}/kit, revision: v1}}]"})
    assert "headrace deps" in dbt.write({"models/m.sql": "select {{ kit.a() }}"}).error()
    assert dbt.run("deps").stdout.startswith("Installed kit at ")
    dbt.build()
    assert dbt.rows("from m") == [(7,)]
