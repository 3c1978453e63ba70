"""The shell, `build --watch` and `breakpoint()`."""

import os
from pathlib import Path

from click.testing import CliRunner
from prompt_toolkit.document import Document

from headrace.cli.app import app
from headrace.cli.invocation import Invocation
from headrace.cli.shell.completer import SqlCompleter
from headrace.cli.shell.interpreter import Interpreter
from tests.support.pseudo_terminal import on_terminal

FILES = {
    "macros/twice.sql": "MACRO (arguments (x INT));\n@x * 2",
    "models/orders.sql": "SELECT 21 AS quantity",
    "models/passing.sql": "MODEL (materialized none);\nFROM orders",
}


def test_the_shell_on_a_terminal(project):
    project.write(FILES).build()
    with on_terminal(project.root, "shell") as shell:
        shell.expect("main>")
        shell.type("SELECT @twice(quantity)\rFROM ord\t").expect("ers")
        shell.type(";\r").expect("42")
        shell.expect("main>")
        shell.type("FROM nope;\r").expect("main has no table")
        shell.expect("main>")
        shell.type("\x04")
        assert shell.process.wait() == 0
    history = Path(os.environ["XDG_STATE_HOME"], "headrace/shell_history")
    assert "+FROM orders;" in history.read_text() and history.stat().st_mode & 0o077 == 0


def test_the_shell_runs_a_script_and_completes_names(project, monkeypatch):
    project.write(FILES).build()
    project.client.create_branch("old")
    project.write({"models/orders.sql": "SELECT 22 AS quantity"}).build()
    monkeypatch.chdir(project.root)
    script = "SELECT ';' AS a; -- ;\n.ref old\nFROM\npassing;\n.schema orders\n.tabels\nSELECT 99"
    done = CliRunner().invoke(app, ["shell"], input=script)
    lines = [line.strip() for line in done.stdout.splitlines() if not line.startswith("-")]
    assert lines == ["a", ";", "quantity", "21", "column    type", "quantity  INTEGER"]
    assert done.exit_code == 1 and 'Did you mean ".tables"' in done.stderr
    completer = SqlCompleter(Interpreter(Invocation(), None))
    for typed, names in {
        "FROM p|": ["passing", "public.orders"],
        "SELECT o.qu| FROM orders o": ["quantity"],
        "SELECT @t|": ["@twice"],
        "FROM __ref('pa|": ["passing"],
        "SELECT 1 wher|": ["WHERE"],
        "SELECT date_trun|": ["date_trunc"],
        ".ref o|": ["old"],
        ".sc|": [".schema"],
    }.items():
        document = Document(typed.replace("|", ""), typed.index("|"))
        assert [each.text for each in completer.get_completions(document, None)] == names


def test_a_change_during_a_build_counts_only_if_the_project_reads_the_file(project):
    project.write(
        {"models/a.sql": "FROM 'a.csv'", "models/gone.sql": "SELECT 1", "a.csv": "n\n1\n"}
    )
    changes = project.client.watch()
    assert next(changes) == ()
    written = {"exports/a.csv": "n\n", "out/a.sql": "", "build.log": "", "models/a.sql~": ""}
    project.write(
        written | {"a.csv": "n\n2\n", "models/gone.sql": None, "models/new.sql": "MODEL ("}
    )
    assert next(changes) == ("a.csv", "models/gone.sql", "models/new.sql")
    for rows in ("n\n33\n", "n\n444\n"):
        project.write({"a.csv": rows})
        assert next(changes) == ("a.csv",)
    project.write({"headrace.toml": "name = "})
    assert next(changes) == ("headrace.toml",)


def test_watching_outlasts_errors(project):
    project.write({"models/a.sql": "SELECT nope", "headrace.toml": "on_failure = 'touch .told'"})
    with on_terminal(project.root.parent, "build", "--watch", "--project-dir", "shop") as watch:
        assert "models/a.sql:1" in watch.expect("Watching")
        project.write({"models/.draft": "SELECT 1 AS n"})
        os.replace(project.root / "models/.draft", project.root / "models/a.sql")
        assert "Published 1 table" in watch.expect("Watching")
        assert watch.interrupt().process.wait() == 0
    assert project.rows("FROM a") == [(1,)] and not (project.root / ".told").exists()


def test_a_breakpoint_stops_on_a_terminal_and_its_rows_are_never_reused(project):
    model = """
        @model()
        def a():
            rows = [{"n": 1}]
            print("before")
            breakpoint()
            return rows
    """
    project.write({"models/a.py": model})
    with on_terminal(project.root, "build") as build:
        printed = build.expect("(Pdb) ")
        assert printed.index("before") < printed.index("a.py(")
        build.type("rows[0]['n'] += 41; rows\n").expect("[{'n': 42}]")
        build.type("n\n").expect("--Return--")
        build.type("n\n").expect("Published")
    assert project.rows("FROM a") == [(42,)]
    with on_terminal(project.root, "show", "a") as show:
        show.expect("(Pdb) ")
        show.interrupt().expect("Interrupted")
    assert project.built() == ["a"]
    assert project.rows("FROM a") == [(1,)] and "No debugger" in project.printed()[-1]
