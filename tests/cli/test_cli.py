"""The installed command."""

import json
import os
import pty
import shlex
import shutil
import signal
import subprocess
import sys
import time

import click
import pyarrow.parquet as pq
import pytest

from headrace.cli.app import app
from tests.support.projects import COMMAND, Project
from tests.support.terminal import commands, invoke, parse


def test_a_first_session(folder):
    folder.run("init")
    assert "already a project" in folder.run("init", code=1).stderr
    assert folder.run("dag").stdout == "DAG ready (4 nodes, 3 edges, 3 checks)\n"
    assert "3 models" in folder.run("compile", "--dag").stdout
    assert json.loads((folder.root / "target/headrace_dag.json").read_text()) == folder.json("dag")
    assert {node["action"] for node in folder.json("plan")["nodes"]} == {"build"}
    done = folder.run("build")
    assert "Created a lake" in done.stderr and "\x1b" not in done.stderr
    assert "Published 3 tables" in done.stdout
    result = folder.json("run")
    assert {node["status"] for node in result["nodes"]} == {"reused"}
    assert set(result["nodes"][0]) == {
        "id",
        "status",
        "reason",
        "rows",
        "seconds",
        "split",
        "error",
        "metadata",
        "materialized",
        "extent",
    }
    assert set(result["checks"][0]) == {"id", "status", "message", "metadata", "rows"}
    assert folder.json("log")[0]["hash"] == result["commit"]
    assert folder.json("table", "get", "ORDERS")["rows"] == 10
    assert "public.shop_ranking" in folder.run("table", "ls").stdout
    assert "north" in folder.run("query", "FROM shop_ranking", cwd=folder.root / "models").stdout


def test_shared_options_work_before_and_after_the_command(project, tmp_path):
    project.write({"a.sql": "SELECT 1 AS n"})
    where = ["--project-dir", "shop", "--lake", "elsewhere", "--json"]
    assert json.loads(project.run(*where, "build", cwd=tmp_path).stdout)["status"] == "success"
    assert json.loads(project.run("query", "FROM a", *where, cwd=tmp_path).stdout) == [{"n": 1}]
    project.run("table", "ls", env=os.environ | {"HEADRACE_LAKE": str(tmp_path / "elsewhere")})
    assert not (project.root / ".headrace").exists()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["biuld"], 2, "No such command"),
        (["build", "--nope"], 2, "--nope"),
        (["build", "--param", "x"], 2, "NAME=VALUE"),
        (["--param", "x=1", "log"], 2, "--param"),
        (["build"], 1, "headrace init"),
        (["log"], 1, "no lake"),
        (["query", "FROM t"], 1, "no lake"),
        (["query", "CREATE TABLE t AS SELECT 1"], 1, "Only a SELECT"),
        (["query", "COPY (SELECT 1) TO 'x.csv'"], 1, "Only a SELECT"),
        (["query", "SELECT 1; INSTALL httpfs"], 1, "one statement"),
        (["compile", "--project-dir", "nowhere"], 1, "not a folder"),
    ],
)
def test_exit_codes(folder, arguments, code, message):
    done = folder.run(*arguments, code=code)
    assert message in done.stderr
    assert not os.listdir(folder.root)


def test_build_prints_one_object_even_if_the_project_does_not_compile(project):
    result = project.write({"a.sql": "SELECT nope"}).json("build", code=1)
    assert (result["status"], result["commit"], result["nodes"]) == ("failed", None, [])
    assert result["problems"][0]["place"] == {"path": "a.sql", "line": 1}


def test_query_formats(folder):
    sql = "SELECT range AS n, 9007199254740993.12 AS d, ['nan'::DOUBLE] AS x, e'a,\\n\x1b' AS s FROM range(100)"
    table = folder.run("query", sql).stdout
    assert "first 40 rows" in table and "\x1b" not in table
    assert len(folder.run("query", sql, "--all-rows").stdout.splitlines()) == 102
    rows = json.loads(folder.run("query", sql, "--format", "json").stdout, parse_float=str)
    assert len(rows) == 100 and rows[0] == {
        "n": 0,
        "d": "9007199254740993.12",
        "x": ["NaN"],
        "s": "a,\n\x1b",
    }
    assert folder.run("query", "SELECT NULL a, '' b", "--format", "csv").stdout == 'a,b\n,""\n'
    assert folder.json("query", "SELECT 1 WHERE false") == []
    folder.run("query", sql, "--output", "out.parquet")
    assert pq.read_table(folder.root / "out.parquet").num_rows == 100


def test_a_query_can_ask_what_tables_there_are(folder):
    folder.load("orders", "n\n1\n")
    assert folder.rows("SHOW TABLES") == [("orders",)]
    assert folder.rows("SELECT column_name FROM information_schema.columns") == [("n",)]
    assert folder.rows("DESCRIBE orders")[0][:2] == ("n", "BIGINT")
    assert 'Did you mean "orders"?' in folder.run("query", "FROM ordres", code=1).stderr


def test_a_terminal_gets_a_live_display(project):
    project.write(
        {
            "m.py": "@model()\ndef slow():\n  import time; print('[b]hi'); time.sleep(0.5)\n  return [{'n': 1}]"
        }
    )
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, "build"], cwd=project.root, stdout=theirs, stderr=theirs, env=environment
    ):
        os.close(theirs)
        shown = b""
        while b"Published" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert b"0 of 1 done" in shown and b"[b]hi" in shown


@pytest.mark.parametrize(
    ("arguments", "unloaded"),
    [
        (["--help"], {"duckdb", "msgspec", "pyarrow", "rich", "yaml"}),
        (["log", "--json"], {"duckdb", "pyarrow", "rich"}),
        (["build"], {"pyarrow", "rich", "yaml"}),
    ],
)
def test_libraries_load_only_where_they_are_needed(project, arguments, unloaded):
    project.write({"a.sql": "SELECT 1"}).build()
    command = [sys.executable, "-X", "importtime", "-m", "headrace", *arguments]
    log = subprocess.run(
        command, cwd=project.root, capture_output=True, text=True, check=True
    ).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in loaded and not unloaded & loaded


def test_ctrl_c_stops_a_query(folder):
    sql = "SELECT max(hash(range)) FROM range(1000000000000)"
    with subprocess.Popen(
        [*COMMAND, "query", sql], cwd=folder.root, stderr=subprocess.PIPE
    ) as query:
        while cpu_seconds(query.pid) < 1:  # By then the query is running.
            assert query.poll() is None
            time.sleep(0.1)
        query.send_signal(signal.SIGINT)
        assert query.communicate(timeout=60)[1] == b"error: Interrupted.\n"


def cpu_seconds(pid):
    used = subprocess.check_output(["ps", "-o", "time=", "-p", str(pid)], text=True)
    return float(used.rpartition(":")[2])


def test_files_count_from_the_project_wherever_the_command_runs(tmp_path):
    project = Project(tmp_path / "env=a,b").write({"headrace.toml": "", "d.csv": "n\n1\n"})
    project.write(
        {
            "t.sql": "FROM read_csv('d' || '.csv')",
            "v.sql": "MODEL (materialized view); SELECT n FROM 'd.csv'",
        }
    )
    elsewhere = Project(tmp_path / "other").write({"d.csv": "n\n2\n"})
    elsewhere.run("build", "--project-dir", project.root, "--lake", "lake")
    assert elsewhere.json("query", "FROM t UNION ALL FROM v", "--lake", "lake") == [{"n": 1}] * 2


def test_every_command_has_whole_help_and_an_example_that_parses(tmp_path):
    walked = dict(commands())
    assert ("table", "revert") in walked
    for words, command in walked.items():
        text = invoke(tmp_path, *words, "--help")
        lines = [line.strip() for line in text.splitlines()]
        examples = [line.split(" && ")[0] for line in lines if line.startswith("headrace ")]
        called = [parse(shlex.split(example)[1:])[: len(words)] for example in examples]
        assert set(called) == {words}, words
        assert not [line for line in lines[1:] if line.endswith("...")], words
        options = [each for each in command.params if isinstance(each, click.Option)]
        assert all(option.help for option in options), words
    overview = invoke(tmp_path, "--help")
    assert all(f"\n  {name} " in overview for name in app.list_commands(None))
    assert "\nBranches and history:\n" in overview


@pytest.mark.parametrize(
    ("line", "code", "advice"),
    [
        ("seed", 2, "--select 'seed:*'"),
        ("docs serve", 2, "`headrace serve`"),
        ("ls", 2, "`headrace table ls`"),
        ("build a", 2, "after --select"),
        ("branch dev", 2, "ls, create, rename, rm"),
        ("run -m a", 2, "Write --select."),
        ("build --resource-type seed", 2, "resource_type:"),
        ("compile -s a", 2, "whole project"),
        ("plan -s state:modified+", 1, "only what changed"),
        ("plan -s 1+a", 1, "no depth"),
        ("query raw.orders", 2, '"FROM raw.orders"'),
        ("import one.csv two.csv", 2, "Name the table first"),
    ],
)
def test_a_habit_from_elsewhere_gets_the_next_step(project, line, code, advice):
    project.write({"a.sql": "SELECT 1", "one.csv": "n\n1\n", "two.csv": "n\n2\n"})
    assert advice in invoke(project.root, *line.split(), code=code)


def test_the_files_of_a_dbt_project_get_the_next_step(folder):
    folder.write({"dbt_project.yml": "name: shop\n"})
    assert 'needs a "profile"' in invoke(folder.root, "compile", code=1)
    assert "already" in invoke(folder.root, "init", code=1)
    advice = {
        "models/a.sql": ("{{ config(materialized='view') }} SELECT 1", "MODEL (materialized view)"),
        "models/b.sql": ("SELECT 1 {% if is_incremental() %}", "`cursor`"),
        "models/c.sql": ("FROM ref('a')", '__ref("orders")'),
        "models/d.sql": ("MODEL (materialized ephemeral); SELECT 1", "materialized none"),
        "models/e.sql": ("MODEL (columns (n (tests [unique]))); SELECT 1 n", '"audits"'),
        "models/f.sql": ("MODEL (materialized incremental); SELECT 1", "delete_insert, merge"),
        "models/g.py": ("def model(dbt, session): ...", "@headrace.model()"),
        "models/j.sql": (
            "MODEL (materialized incremental, incremental_strategy append); FROM j",
            "`cursor`",
        ),
        "models/schema.yml": ("version: 2", "header"),
        "snapshots/h.sql": ("{% snapshot h %}", "materialized snapshot"),
        "tests/i.sql": ("SELECT 1", "audits/singular/"),
    }
    folder.write({"headrace.toml": ""} | {path: text for path, (text, _) in advice.items()})
    lines = invoke(folder.root, "compile", code=1).splitlines()
    for path, (_, step) in advice.items():
        [line] = [line for line in lines if f"{path}:1:" in line]
        assert step in line


def test_one_select_takes_several_selectors(project):
    project.write({f"{name}.sql": "SELECT 1" for name in "abcd"})
    words = ["plan", "-s", "a", "b", "c", "--exclude", "b", "d", "--branch", "x", "--json"]
    planned = json.loads(invoke(project.root, *words))
    assert sorted(node["id"] for node in planned["nodes"]) == ["model:a", "model:c"]


def test_lists_are_empty_before_the_first_build(project):
    for noun in ("branch", "tag", "table", "namespace", "runs"):
        assert invoke(project.root, noun, "ls").startswith("Nothing is here yet")
    assert project.json("log") == [] and os.listdir(project.root) == ["headrace.toml"]
    assert "no lake" in invoke(project.root, "table", "ls", "--lake", "mistyped", code=1)


def test_targets_that_share_a_table_are_told_how_to_part(project):
    targets = "".join(f'[targets.{name}]\nvars = {{env = "{name}"}}\n' for name in ("dev", "prod"))
    project.write({"headrace.toml": targets, "a.sql": "MODEL (schema marts); SELECT 1"})
    invoke(project.root, "build", "--target", "dev")
    advice = 'schema "marts_${env}"'
    assert advice in invoke(project.root, "build", "--target", "prod", code=1)
    project.edit("a.sql", "schema marts", advice)
    assert "marts_prod.a" in invoke(project.root, "build", "--target", "prod", "--json")


def test_a_faulty_loader_is_reported_once_and_a_shared_name_is_a_warning(project):
    loader = "from headrace.loaders import loader\n@loader(strategy='x')\ndef r(ctx): ..."
    source = "sources: [{name: r, managed: true}]"
    project.write({"loaders/r.py": loader, "sources/r.yml": source, "a.sql": "SELECT 1"})
    assert "No model builds" not in invoke(project.root, "compile", code=1)
    task = "from headrace.tasks import task\n@task\ndef a(ctx): ..."
    project.write({"loaders/r.py": None, "sources/r.yml": None, "tasks/a.py": task})
    assert "warning: tasks/a.py:2: The task a is named like" in invoke(project.root, "compile")


@pytest.fixture
def shell(project):
    """Run a script in a real shell, in a project with a branch, a tag and two tables."""
    project.load("raw.orders", "n\n1\n")
    project.load("raw.$(date)", "n\n1\n")
    project.client.create_branch("dev")
    project.client.create_tag("done")

    def run(name, *arguments):
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")
        path = f"{os.path.dirname(COMMAND[0])}:{os.environ['PATH']}"
        done = subprocess.run(
            [name, *arguments],
            cwd=project.root,
            env=os.environ | {"PATH": path, "HOME": str(project.root.parent)},
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return run


def test_bash_completes_commands_options_and_names(shell):
    offers = {
        "ch": "check checkout",
        "build -s a b --dr": "--dry-run",
        "checkout d": "dev",
        "query --ref d": "dev done",
        "table get r": "raw.orders",
        "--lake nowhere checkout d": "",
        "--vars x --param y seed d": "dag docs diff deps",
    }
    script = """
        eval "$(_HEADRACE_COMPLETE=bash_source headrace)"
        for line; do
            COMP_WORDS=(headrace $line) COMPREPLY=()
            COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _headrace_completion headrace
            echo "${COMPREPLY[*]}"
        done
    """
    assert shell("bash", "--norc", "-c", script, "bash", *offers) == list(offers.values())


def test_fish_completes_names(shell):
    script = "_HEADRACE_COMPLETE=fish_source headrace | source; complete -C 'headrace diff d'"
    assert shell("fish", "--no-config", "-c", script) == ["dev", "done"]


def test_zsh_completes_names(shell):
    script = """
        compdef() { :; }; compadd() { print -l $completions; }  # Both need a terminal.
        eval "$(_HEADRACE_COMPLETE=zsh_source headrace)"
        words=(headrace tag rm d) CURRENT=4
        _headrace_completion
    """
    assert shell("zsh", "-f", "-c", script) == ["done"]
