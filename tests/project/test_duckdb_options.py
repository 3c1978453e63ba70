"""The DuckDB extensions and settings that a project lists. No test has a repository to reach."""

import pytest

import headrace


def configure(project, text):
    return project.write({"headrace.toml": f'name = "shop"\n[duckdb]\n{text}\n'})


def test_settings_hold_in_builds_and_queries_and_only_some_rebuild(project, monkeypatch):
    project.write({"models/half.sql": "SELECT 7 / 2 AS n"}).build()
    monkeypatch.setenv("WHOLE", "true")
    listed = 'extensions = ["json"]\nsettings.integer_division = "${ENV:WHOLE}"'
    assert configure(project, listed).reasons() == {
        "half": "DuckDB's extensions or settings changed"
    }
    project.build()
    assert project.rows("SELECT n, 9 / 2 FROM half") == [(3, 4)]
    assert configure(project, f"{listed}\nsettings.threads = 1").built() == []
    assert project.rows("SELECT current_setting('threads')") == [(1,)]
    monkeypatch.setenv("WHOLE", "false")
    assert project.built() == ["half"]
    assert configure(project, "").rows("SELECT n, 9 / 2 FROM half") == [(3.5, 4.5)]


def test_a_merge_checks_with_the_settings_of_the_build(project):
    audit = "AUDIT ();\nFROM a, b WHERE a.n / b.n <> 3"
    configure(project, "settings.integer_division = true").write({"audits/singular/x.sql": audit})
    project.load("a", "n\n6\n")
    project.load("b", "n\n2\n")
    project.write({"models/m.sql": "FROM a"}).build()
    project.client.create_branch("side")
    project.load("a", "n\n7\n", mode="append", branch="side")
    project.load("b", "n\n2\n2\n", mode="replace")
    configure(project, "").client.merge("side")
    assert project.rows("SELECT count(*) FROM a, b") == [(4,)]


def test_a_sqlbuild_target_has_those_of_its_connection(sqlbuild):
    database = 'database = "shop.duckdb"'
    sqlbuild.edit(
        "sqlbuild_project.toml", database, f"{database}\nsettings.integer_division = true"
    )
    sqlbuild.write({"models/half.sql": "MODEL ();\nSELECT 7 / 2 AS n"}).build()
    assert sqlbuild.rows("FROM half") == [(3,)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extensions = ["spatial"]', 'extension "spatial" is not installed'),
        ('extensions = ["../x; DROP"]', "is not a name"),
        ("settings.threds = 1", 'Did you mean "threads"'),
        ('settings.threads = "many"', "refuses the setting threads"),
        ('settings.TimeZone = "UTC"', "at the top of the project file"),
        ("settings.autoinstall_known_extensions = true", "cannot set"),
        ("settings.arrow_large_buffer_size = true", "relies on its value"),
    ],
)
def test_a_mistake_is_found_by_a_compile(project, tmp_path, text, message):
    offline = "".join(
        f'settings.{name} = "{tmp_path}"\n'
        for name in ("custom_extension_repository", "home_directory")
    )
    configure(project, offline + text).write(
        {"models/a.sql": "SELECT 1 a", "models/b.sql": "SELECT 1 b"}
    )
    [problem] = project.problems()
    assert message in problem and problem.startswith("headrace.toml:")


def test_a_function_of_an_unlisted_extension_says_how_to_list_it(project):
    project.load("t", "n\n1\n")
    with pytest.raises(headrace.HeadraceError, match=r'extensions = \["spatial"\] under'):
        project.rows("SELECT st_point(1, 2)")
