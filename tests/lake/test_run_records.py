"""What the lake remembers of runs."""

import subprocess

import msgspec

from tests.support.projects import COMMAND

PARAMETERS = """
    name = "shop"
    [parameters.low]
    type = "int"
    default = 1
    [parameters.token]
    type = "secret"
"""


def test_a_run_keeps_what_ran_and_why_with_its_code_and_output(project, monkeypatch):
    monkeypatch.setenv("HEADRACE_AUTHOR", "Ada")
    python = '@model()\ndef b(a=Model("a")):\n    print("hello")\n    return a\n'
    project.write({"headrace.toml": PARAMETERS, "a.sql": "SELECT $low n", "b.py": python})
    first = project.build(parameters={"low": 5}, branch="dev")
    project.write({"a.sql": "SELECT error('no') n"})
    second = project.failure()
    runs = [(r["id"], r["status"], r["branch"]) for r in project.json("runs", "ls")]
    assert runs == [(second.run_id, "failed", "main"), (first.run_id, "success", "dev")]
    commit = next(project.client.get_commits("dev"))
    assert (commit.run_id, commit.author) == (first.run_id, "Ada")
    details = project.json("runs", "get", first.run_id)
    assert (details["parameters"]["low"], details["commit"]) == (5, commit.hash)
    assert details["code"]["model:a"] == "SELECT $low n" and "hello" in details["code"]["model:b"]
    assert all(node["reason"] and node["seconds"] > 0 for node in details["nodes"])
    assert "[b] hello" in project.run("runs", "logs", first.run_id).stdout
    text = project.run("runs", "get", "--code").stdout
    assert "a failed" in text and "SELECT error('no') n" in text


def test_no_secret_and_no_value_of_the_environment_is_kept(project, monkeypatch):
    monkeypatch.setenv("HEADRACE_SECRET_TOKEN", "hunter2hunter2")
    monkeypatch.setenv("WAREHOUSE_URL", "db://ada:opensesame@example")
    project.write(
        {
            "headrace.toml": PARAMETERS,
            "a.sql": "SELECT '@@ENV:WAREHOUSE_URL'::INT n",
            "b.py": """
                @model()
                def b(token: Annotated[str, Parameter("token")]):
                    print(token)
                    raise ValueError(token)
            """,
        }
    ).failure()
    kept = msgspec.json.encode([project.client.get_run(), project.client.get_run_logs()]).decode()
    assert "hunter2" not in kept and "opensesame" not in kept
    details = project.client.get_run()
    assert details.run.parameters["token"] == "***"
    assert "@@ENV:WAREHOUSE_URL" in details.code["model:a"]
    assert "@@ENV:WAREHOUSE_URL" in next(n.error for n in details.nodes if n.id == "model:a")


def test_a_run_can_be_followed_and_is_interrupted_once_its_process_is_gone(project):
    client = project.client
    client.create_namespace("public")
    project.write({"slow.sql": "SELECT max(hash(range)) FROM range(100000000000)"})
    with subprocess.Popen([*COMMAND, "build"], cwd=project.root, stderr=subprocess.PIPE) as build:
        try:
            while not (client.get_runs() and client.get_run_logs()):
                assert build.poll() is None
            assert client.get_run().run.status == "running"
            assert [(e.id, e.event) for e in client.get_run_logs()] == [("model:slow", "started")]
        finally:
            build.kill()
    assert client.get_run().run.status == "interrupted"
