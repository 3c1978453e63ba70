"""The client as a program uses it."""

import ast
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import headrace
from tests.support.tables import add, numbers


def test_write_audit_publish_with_bauplans_names(bauplan):
    client = bauplan.client
    bauplan.write({"t.sql": "-- bauplan: materialization_strategy=REPLACE\nSELECT 1 n, 'a' s"})
    branch = client.create_branch("ada.wap", from_ref="main")
    assert client.run(bauplan.root, ref=branch).job_status == "SUCCESS"
    assert client.has_table("t", "ada.wap") and not client.has_table("t", branch)
    table = client.get_table("t", ref="ada.wap", namespace="bauplan")
    assert (table.fqn, table.records, table.fields[1].name) == ("bauplan.t", 1, "s")
    assert client.scan(table, ref="ada.wap", columns=["s"], filters="n = 1").to_pylist() == [
        {"s": "a"}
    ]
    assert [each.name for each in client.get_branches(user="ada")] == ["ada.wap"]
    client.merge_branch(source_ref=branch, into_branch="main", commit_properties={"k": "v"})
    assert client.delete_branch(branch) and not client.delete_branch(branch, if_exists=True)
    [commit] = client.get_commits("main", filter_by_properties={"k": "v"})
    assert not client.has_table("t", commit.parent_ref)
    tag = client.rename_tag(client.create_tag("v1", from_ref=commit.ref), "v2")
    assert client.get_tag("v2") == tag and list(client.get_tags()) == [tag]
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    assert not list(client.get_commits(filter_by_authored_date_start_at=tomorrow))
    bauplan.write({"t.sql": "SELECT nope"})
    state = client.run(bauplan.root)
    assert state.job_status == "FAILED" and "nope" in state.error


def test_every_mistake_is_a_headrace_error(project, tmp_path):
    client = project.write({"reader.sql": "FROM t"}).client
    add(project, 1)
    odd = "\udcff"  # As Python reads an argument that is not UTF-8.
    mistakes = {
        "get_commits": [{"limit": -1}, {"filter_by_authored_date": "x"}, {"filter_by_x": "y"}],
        "run": [{"cache": "no"}, {"strict": "no"}],
        "set_parameter": [{"name": "a", "type": "date"}, {"name": "a", "description": odd}],
        "lineage": [{"name": "t", "direction": "up"}],
        "get_branches": [{"limit": -1}],
        "get_tags": [{"limit": -1}],
        "get_namespaces": [{"limit": -1}],
        "get_runs": [{"limit": -1}],
        "get_tables": [{"limit": -1}, {"ref": "@abcd"}, {"ref": f"run:{odd}"}, {"ref": "main~x"}],
        "get_run": [{}, {"run_id": odd}, {"run_id": "a\0b"}],
        "get_table": [{"table": "nope"}, {"table": odd}, {"table": "a.t", "namespace": "b"}],
        "diff": [{"before": "main~1", "samples": -1}, {"before": "main", "tables": ["nope"]}],
        "gc": [{"older_than": "soon"}, {"grace": timedelta(days=-1)}],
        "compact_table": [{"table": "nope"}, {"table": "t", "branch": "nope"}],
        "rollback": [{"to_ref": "main~9"}, {"commit_body": odd}],
        "merge": [{"source": "main"}, {"source": "nope"}, {"source": "main~1", "into": "nope"}],
        "create_namespace": [{"namespace": "a.b"}, {"namespace": "temp"}],
        "scan": [{"table": "t", "filters": "nope"}, {"table": "t", "limit": -1}],
        "query": [{"query": 'FROM "__at 00 public".t'}, {"query": "FROM t", "priority": 3}],
        "query_to_generator": [{"query": "FROM nope"}, {"query": f"SELECT '{odd}'"}],
        "copy_lake": [{"destination": "~no such user/lake"}],
        "query_to_csv_file": [{"path": tmp_path / "no/such.csv", "query": "FROM t"}],
    }
    for method, cases in mistakes.items():
        for arguments in cases:
            with pytest.raises(headrace.HeadraceError) as caught:
                getattr(client, method)(**arguments)
            assert "damaged" not in str(caught.value)
    assert not client.get_parameters() and not list(project.root.glob(".headrace.toml*"))


def test_a_path_that_cannot_be_is_a_headrace_error(project, tmp_path):
    long = tmp_path / ("x" * 300)
    for call in (
        lambda: headrace.Client(long).compile(),
        lambda: headrace.Client(long).init(),
        lambda: project.client.import_files("t", long),
        lambda: headrace.Client("a\0b").compile(),
        lambda: headrace.Client(project.root, lake="~no such user/lake"),
        lambda: headrace.Client(project.root, lake=long).create_branch("a"),
        lambda: headrace.Client(project.root, lake=long).delete_table("t"),
    ):
        with pytest.raises(headrace.HeadraceError):
            call()


def test_a_result_streams_from_one_commit(project):
    add(project, 1)
    rows = project.client.query_to_generator("SELECT n + range n FROM t, range(100000000000)")
    add(project, 5, mode="replace")
    assert [next(rows), next(rows)] == [{"n": 1}, {"n": 2}]
    rows.close()
    failing = "SELECT if(range < 3000000, 1, error('late')) FROM range(4000000)"
    with pytest.raises(headrace.HeadraceError, match="late"):
        list(project.client.query_to_batches(failing))


def test_threads_share_a_client(project):
    client = project.client
    project.write({f"{n}.csv": f"n\n{n}\n" for n in range(6)} | {"a.sql": "SELECT 1 n"}).build()

    def work(n):
        branch = client.create_branch(f"b{n}").name
        client.import_files("t", project.root / f"{n}.csv", mode="append", branch=branch)
        client.build(branch=branch)
        client.merge_branch(branch)
        client.delete_branch(branch)
        client.gc(grace="1h")
        return n in numbers(project)

    with ThreadPoolExecutor(6) as threads:
        assert all(threads.map(work, range(6)))
    assert numbers(project) == list(range(6))


def test_what_type_checkers_see_is_there_when_a_program_runs():
    tree = ast.parse(Path(headrace.__file__).with_suffix(".pyi").read_text())
    seen = {n.asname for n in ast.walk(tree) if isinstance(n, ast.alias) and n.asname}
    assert seen == set(headrace._HOMES) and seen.isdisjoint(headrace.__all__)
    assert all(getattr(headrace, name) for name in seen)


def test_a_build_error_can_pass_between_processes(project):
    with pytest.raises(headrace.BuildError) as caught:
        project.write({"a.sql": "SELECT nope"}).build()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.result, str(copy)) == (caught.value.result, str(caught.value))


def test_run_takes_on_and_off(project):
    project.write({"a.sql": "SELECT 1 n"}).build()
    runs = [project.client.run(cache=value) for value in ("on", None, "off", False)]
    assert [run.result.nodes[0].status for run in runs] == ["reused", "reused", "built", "built"]


def test_an_empty_name_does_not_import_the_current_folder(project, monkeypatch):
    monkeypatch.chdir(project.write({"a.csv": "n\n1\n"}).root)
    with pytest.raises(headrace.DataError, match="empty"):
        project.client.import_files("t", "")


def test_a_path_with_a_nul_writes_nothing(folder):
    with pytest.raises(headrace.DataError, match="cannot be a path"):
        folder.client.query_to_csv_file(folder.root / "a\0b.csv", "SELECT 1")
    assert not (folder.root / "a").exists()


def test_the_model_decorator_is_not_hidden_by_the_package_of_that_name(project):
    project.write({"a.sql": "SELECT 1 AS n"}).build()
    assert headrace.model is headrace.sdk.model
