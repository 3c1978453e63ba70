"""The installed command."""

import json
import os
import pty
import signal
import subprocess
import sys
import time

import pyarrow.parquet as pq
import pytest
from conftest import COMMAND, Project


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
        "error",
        "metadata",
        "materialized",
    }
    assert set(result["checks"][0]) == {"id", "status", "message", "metadata"}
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
