"""`--executor ray`, on two nodes that have one CPU and one cache each."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pytest

import headrace
from headrace.core.errors import ClusterError
from headrace.core.results import Printed
from headrace.increments.shards.tasks import IntoTable
from headrace.planner.external_files import list_files
from headrace.runner.ray import connection, shipping
from tests.support.projects import COMMAND, Project, example
from tests.support.ray_nodes import RayNode, can_hide
from tests.support.runs import is_alive
from tests.support.servers import SECRET_KEY, aws_variables, free_port, missing

pytestmark = pytest.mark.xdist_group("ray")

CONFIG = {"headrace.toml": 'name = "shop"\n'}
SLEEPER = """
    @model()
    def slow():
        import os, time
        print("pid", os.getpid(), os.getppid())
        time.sleep(600)
"""
AUTHENTICATION = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(32).hex()}
DIGEST_KEY = os.urandom(16).hex()


class Cluster:
    def __init__(self, folder, hidden, s3_port):
        self.folder, self.hidden = folder, hidden
        self.hides = can_hide(hidden)
        self._variables = {
            "UV_CACHE_DIR": str(Path.home() / ".cache/uv"),
            **{k: v for k, v in os.environ.items() if not k.startswith(("AWS_", "HEADRACE_"))},
            "UV_PYTHON_DOWNLOADS": "never",
            **aws_variables(s3_port),
            **AUTHENTICATION,
            "HEADRACE_DIGEST_KEY": DIGEST_KEY,
        }
        self.nodes = {}

    def add(self, name):
        own = {"NODE": name, "XDG_CACHE_HOME": str(self.folder / name)}
        head = self.nodes["head"].address if self.nodes else ""
        hidden = self.hidden if self.hides else None
        self.nodes[name] = RayNode(self.folder, self._variables | own, head, hidden)

    def logs(self):
        files = self.folder.glob("session_latest/logs/**/*")
        return b"".join(file.read_bytes() for file in files if file.is_file())


def short_folder():
    """Ray's sockets lie in it."""
    return tempfile.TemporaryDirectory(prefix="hr-test-", dir="/tmp")


@pytest.fixture(scope="module")
def has_ray():
    if not ((spec := find_spec("ray")) and spec.origin):
        missing("Needs Ray: pip install ray.")


@pytest.fixture(scope="module")
def nodes(has_ray, s3_port, tmp_path_factory):
    with short_folder() as folder:
        cluster = Cluster(Path(folder), tmp_path_factory.mktemp("hidden"), s3_port)
        try:
            cluster.add("head")
            yield cluster
        finally:
            for node in cluster.nodes.values():
                node.close()


@pytest.fixture
def cluster(nodes, monkeypatch):
    if "second" not in nodes.nodes:
        nodes.add("second")
    for name, value in (AUTHENTICATION | {"RAY_ADDRESS": nodes.nodes["head"].address}).items():
        monkeypatch.setenv(name, value)
    return nodes


@pytest.fixture
def team(cluster, postgres, s3):
    """Moves a project to where the nodes cannot see it, with a lake on PostgreSQL and S3."""

    def moved(project):
        root = cluster.hidden / os.urandom(4).hex()
        other = Project(shutil.copytree(project.root, root))
        other.client = headrace.Client(root, lake=postgres.address(), listener=other.events.append)
        other.client.init_lake(s3.url, endpoint=s3.endpoint)
        return other

    return moved


def contents(project):
    tables = project.client.get_tables()
    names = [f"{t.namespace}.{t.name}" for t in tables if t.kind != "function"]
    return {n: (project.types(n), project.text(f"FROM {n} ORDER BY ALL")) for n in names}


def on_each_line(project, react):
    def listener(event):
        project.events.append(event)
        if isinstance(event, Printed):
            react(event.line)

    project.client = headrace.Client(project.root, listener=listener)


def await_end(pids):
    deadline = time.monotonic() + 30
    while any(map(is_alive, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("name", ["bike_hire", "ferries"])
def test_an_example_gives_the_same_tables_as_locally(name, team, cluster, tmp_path):
    local = example(name, tmp_path)
    remote = team(local)
    expected, result = local.build(), remote.build(executor="ray")
    assert contents(remote) == contents(local) != {}
    assert [(c.id, c.status) for c in result.checks] == [(c.id, c.status) for c in expected.checks]
    assert remote.built() == local.built()  # A local run reuses what the cluster made.
    if name == "bike_hire":
        assert list(cluster.folder.glob("*/headrace/environments/*/lib/*/*/humanize"))


def test_a_node_updates_tables_in_part(project, team, cluster):
    models = {
        "e.sql": "MODEL (materialized none);\nFROM raw UNION ALL FROM 'in/*.csv'",
        "m.sql": "SELECT n % 2 AS k, sum(n)::INT AS s FROM e GROUP BY 1",
    }
    remote = team(project.write(models | {"in/a.csv": "n\n1\n"}))
    remote.load("raw", "n\n2\n")
    remote.build(executor="ray")
    remote.write({"in/b.csv": "n\n5\n"}).load("raw", "n\n2\n3\n", mode="replace")
    extent = remote.build(executor="ray").nodes[-1].extent
    assert (extent.added, extent.removed) == (1, 1)
    assert remote.rows("FROM m ORDER BY k") == [(0, 2), (1, 9)]


def test_hooks_and_templates_run_on_the_driver_after_the_nodes(project, cluster):
    table = "{{ config(materialized='table', post_hook=%s) }}"
    project.write(
        {
            "headrace.toml": None,
            "dbt_project.yml": "name: shop\nprofile: shop",
            "profiles.yml": "shop: {target: d, outputs: {d: {type: duckdb}}}",
            "models/a.sql": table % "[]" + "select 2 n",
            "models/b.sql": table % "'update b set n = n * 3'" + "from {{ ref('a') }}",
            "models/c.sql": table % "[]" + "select n + 1 from {{ ref('b') }}",
        }
    )
    project.build(executor="ray")
    assert project.rows("from c") == [(7,)]


def test_nodes_get_the_drivers_environment_for_sql(project, team, cluster, monkeypatch):
    monkeypatch.setenv("PEPPER", "only-on-the-driver")
    view = "MODEL (materialized view);\nSELECT length('@@ENV:PEPPER') AS n"
    remote = team(project.write({"v.sql": view, "t.sql": "FROM v"}))
    remote.build(executor="ray")
    remote.build(executor="ray", select="t", cache=False)  # Through the stored view.
    assert remote.rows("FROM t") == [(18,)]
    assert b"only-on-the-driver" not in cluster.logs()


def test_python_on_a_node_is_reused_until_what_it_read_changes(project, team, cluster, monkeypatch):
    monkeypatch.setenv("HEADRACE_DIGEST_KEY", DIGEST_KEY)
    code = "@model()\ndef rated():\n  return [{'n': open('data/rate').read()}]"
    remote = team(project.write({"data/rate": "1", "rated.py": code}))
    assert remote.built(executor="ray") == ["rated"]
    assert remote.built(executor="ray") == remote.built() == []
    assert remote.write({"data/rate": "2"}).built(executor="ray") == ["rated"]
    assert remote.rows("FROM rated") == [("2",)]
    monkeypatch.setenv("HEADRACE_DIGEST_KEY", "not that of the nodes")
    remote.write(
        {"log.sql": "MODEL (materialized incremental, incremental_strategy append); FROM rated"}
    )
    for _ in range(2):
        remote.build(executor="ray")
    assert remote.rows("FROM log") == [("2",)]


def test_row_wise_python_and_audits_go_by_the_change(project, team, cluster, monkeypatch):
    monkeypatch.setenv("HEADRACE_DIGEST_KEY", DIGEST_KEY)
    monkeypatch.setattr("headrace.runner.audit_baselines.LEAST_SIZE", 0)
    code = """
        @model(materialized="table", row_wise=True, columns={"half": {"audits": ["unique"]}})
        def halves(rows=Model("t")):
            for n in rows["n"].to_pylist():
                print(n)
                yield [{"half": n // 2}]
    """
    remote = team(project.write({"halves.py": code}))
    for numbers in (range(0, 20, 2), range(2, 22, 2)):
        remote.events.clear()
        remote.load("t", "\n".join(["n", *map(str, numbers)]), mode="replace")
        remote.build(executor="ray")
    assert remote.printed() == ["20"]
    assert remote.rows("SELECT min(half), count(*) FROM halves") == [(1, 10)]
    remote.load("t", "n\n3", mode="append")
    assert "Audit unique failed" in remote.error(executor="ray")


def test_files_secrets_and_microbatches_on_nodes_without_the_project(project, team, cluster, s3):
    batched = "cursor n, cursor_type integer, incremental_mode microbatch, batch_size 2"
    project.write(
        {
            "headrace.toml": 'name = "shop"\n[parameters]\ntoken = {type = "secret"}\n',
            ".env": "hidden",
            "data/numbers.csv": "n,id\n1,1\n2,2\n3,1\n6,3\n",
            "data/factor.txt": "7",
            "helper.py": "from pathlib import Path\nFACTOR = int(Path('data/factor.txt').read_text())",
            "raw.sql": "MODEL (materialized none);\nFROM 'data/*.csv'",
            "seen.sql": "MODEL (materialized view);\nSELECT sum(n) AS n FROM raw",
            "log.sql": "-- headrace: materialization_strategy=APPEND\nFROM seen",
            "by_sql.sql": f"MODEL (materialized incremental, incremental_strategy merge, unique_key [id], {batched});\n"
            "SELECT *, sum(n) OVER () AS in_batch FROM raw",
            "m.py": """
                @model(materialized="incremental", incremental_strategy="delete_insert", cursor="n",
                       cursor_type="integer", incremental_mode="microbatch", batch_size=1)
                def by_python(raw=Model("raw")):
                    import os, time, helper
                    if cache := os.environ.get("NODE") and helper.Path(os.environ["XDG_CACHE_HOME"]):
                        cache.with_suffix(".began").touch()
                        while len(list(cache.parent.glob("*.began"))) < 2:  # Or one may take all.
                            time.sleep(0.05)
                    print("batch", raw["n"].to_pylist(), os.environ.get("NODE"), ".env" in os.listdir())
                    return [{"n": n, "v": {1: None, 2: 1}.get(n, n / helper.FACTOR)} for n in raw["n"].to_pylist()]

                @model()
                def signed(token=Parameter("token")):
                    import os
                    print("token", token, os.environ.get("NODE") and os.environ.get("AWS_SECRET_ACCESS_KEY"))
                    return [{"length": len(token)}]
            """,
        }
    )
    remote, secret = team(project), {"token": "hunter2-s3cr3t-and-more"}
    remote.build(select="raw", parameters=secret)  # Its result is on this machine alone.
    for rows in ("", "7,2\n9,4\n"):
        for each, executor in ((project, "local"), (remote, "ray")):
            each.edit("data/numbers.csv", "6,3\n", f"6,3\n{rows}")
            each.build(executor=executor, parameters=secret)
        assert contents(remote) == contents(project)
    assert remote.rows("FROM log ORDER BY n") == [(12,), (28,)]
    assert remote.rows("FROM by_sql WHERE id = 1") == [(3, 1, 28)]

    def batches(project):
        return sorted(line.split()[1:] for line in project.printed() if line.startswith("batch"))

    assert {rows for rows, *_ in batches(remote)} == {rows for rows, *_ in batches(project)}
    assert {node for _, node, _ in batches(remote)} == {"head", "second"}
    assert {sees_hidden for *_, sees_hidden in batches(remote)} == {str(not cluster.hides)}
    assert "token *** None" in remote.printed()
    logs = cluster.logs()
    assert logs and secret["token"].encode() not in logs and SECRET_KEY.encode() not in logs
    if cluster.hides:
        looks = "@model()\ndef looks():\n  import os\n  return [{'n': os.path.exists('.env')}]"
        error = remote.write({"looks.py": looks}).error(
            executor="ray", select="looks", parameters=secret
        )
        assert "looked for .env" in error


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr("headrace.increments.shards.strategy.LEAST_BYTES", 1)


def ways(result):
    return {n.id.partition(":")[2]: n.split.why or n.split.way for n in result.nodes if n.split}


def assert_no_spare_files(project):
    assert project.client.gc(grace="0s", dry_run=True).removed_files == 0


def numbers(start, end):
    return "\n".join(["n", *map(str, range(start, end))])


def test_models_are_split_and_then_updated_in_part(project, team, cluster, small_shards):
    project.write({f"in/{n}.csv": numbers(n, n + 50) for n in range(0, 200, 50)})
    project.write(
        {
            "raw.sql": "MODEL (materialized none);\nSELECT n, n % 7 AS k FROM 'in/*.csv'",
            "lines.sql": "MODEL (columns (n (type INT, audits [unique])));\n"
            "SELECT n, k, 'line ' || n AS note, n + 1 FROM raw",
            "sums.sql": "SELECT k, count(*) AS n FROM lines GROUP BY k",
            "ranks.sql": "SELECT n,\n  rank() OVER (ORDER BY n) AS place FROM lines",
            "texts.py": """
                @model(materialized="table", row_wise=True)
                def texts(rows=Model("lines", columns=["k"])):
                    for k in rows["k"].to_pylist():
                        yield [{"k": k, "half": k / 2 if k == 3 else None}]
            """,
        }
    )
    remote = team(project)
    planned = remote.client.plan(executor="ray")
    built = remote.build(executor="ray")
    expected = {"raw": "rows", "lines": "rows", "sums": "sums", "ranks": "window", "texts": "rows"}
    assert ways(built) == ways(planned) == expected
    project.build()
    assert contents(remote) == contents(project)
    assert_no_spare_files(remote)
    for each in (project, remote):
        each.write({"in/more.csv": numbers(200, 203)})
    extents = {n.id: n.extent for n in remote.build(executor="ray").nodes}
    assert [extents[f"model:{name}"].added for name in ("lines", "sums", "texts")] == [3, 3, 3]
    project.build()
    assert contents(remote) == contents(project)


def test_an_exchange_outlives_a_node_and_leaves_no_file(project, cluster, monkeypatch):
    monkeypatch.setattr("headrace.increments.shards.strategy._SWELLING", 5 * 10**5)
    project.write({f"in/{n}.csv": numbers(n, n + 50) for n in range(0, 100, 50)})
    project.write({"j.sql": "SELECT a.n + b.n AS m FROM 'in/*.csv' a JOIN 'in/*.csv' b USING (n)"})
    perform, killed = connection.GatewayConnection.perform, []

    def kill_once_buckets_are_written(self, job, on_line):
        if isinstance(getattr(job.operation, "into", None), IntoTable) and not killed:
            killed.append(True)
            cluster.nodes.pop("second").close()
        return perform(self, job, on_line)

    monkeypatch.setattr(connection.GatewayConnection, "perform", kill_once_buckets_are_written)
    assert ways(project.build(executor="ray", memory_limit="100MB")) == {"j": "keys"}
    assert killed and project.rows("FROM j ORDER BY m") == [(2 * n,) for n in range(100)]
    project.edit("j.sql", "a.n + b.n", "if(a.n = 7, error('no luck'), a.n + b.n)")
    assert "j.sql:1: j failed: no luck" in project.error(executor="ray", memory_limit="100MB")
    assert_no_spare_files(project)


def test_a_users_error_is_reported_as_locally_and_not_retried(project, cluster):
    code = """
        @model()
        def broken():
            import os
            print("trying", os.environ["RAY_AUTH_TOKEN"] if "NODE" in os.environ else "here")
            raise ValueError("no luck")
    """
    project.write({"m.py": code, "bad.sql": "SELECT\n  x::INT FROM (VALUES ('a')) t(x)"})
    assert project.error(executor="ray") == project.error()
    assert project.printed() == ["trying ***", "trying here"]


def test_batches_leave_no_files_behind(project, cluster):
    options = "materialized incremental, incremental_strategy delete_insert, cursor n, "
    options += "cursor_type integer, incremental_mode microbatch, batch_size 1"
    project.write(
        {
            "raw.sql": "FROM range(3) t(n)",
            "plain.sql": f"MODEL ({options}); FROM raw",
            "huge.sql": f"MODEL ({options}); SELECT n, n::HUGEINT AS h FROM raw",
        }
    ).build(executor="ray")
    assert project.rows("SELECT sum(n), sum(h) FROM plain JOIN huge USING (n)") == [(3, 3)]
    assert not list(project.root.glob(".headrace/cache/*"))


def test_ctrl_c_ends_the_tasks_and_leaves_the_branch(project, cluster):
    project.write({"m.py": SLEEPER})
    command = [*COMMAND, "build", "--executor", "ray"]
    with subprocess.Popen(command, cwd=project.root, stderr=subprocess.PIPE, text=True) as build:
        line = next(line for line in build.stderr if line.startswith("[slow] pid"))
        build.send_signal(signal.SIGINT)
        assert (build.communicate()[1], build.returncode) == ("error: Interrupted.\n", 1)
    await_end(line.split()[2:])
    assert project.tip() is None


def test_a_node_that_differs_is_refused(project, cluster, monkeypatch, tmp_path):
    project.write({"m.py": "@model()\ndef m(): return [{'n': 1}]"})
    (tmp_path / "more/rare-1.0.dist-info").mkdir(parents=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "more"), prepend=os.pathsep)
    assert "only one side has rare-1.0" in project.error(executor="ray")
    monkeypatch.setattr(headrace, "__version__", "99")
    assert "this machine has Headrace 99 and DuckDB" in project.error(executor="ray")


def test_a_folder_lake_that_a_node_cannot_see(cluster):
    if not cluster.hides:
        pytest.skip("Needs `unshare` and user namespaces, to hide a folder from the nodes.")
    project = Project(cluster.hidden / "alone").write(CONFIG | {"a.sql": "SELECT 1 AS n"})
    assert f"cannot see the lake's folder, {project.root}/.headrace." in project.error(
        executor="ray"
    )


def test_a_large_folder_stops_only_python_that_may_read_it(project, team, cluster, monkeypatch):
    if not cluster.hides:
        pytest.skip("Needs `unshare` and user namespaces, to hide a folder from the nodes.")
    monkeypatch.setattr(shipping, "MAX_BYTES", 1000)
    files = {
        "data/large.ini": "[a]\n" + "#" * 1000,
        "data/small.csv": "n\n3\n",
        "a.sql": "FROM 'data/small.csv'",
        "b.py": "@model()\ndef b(a=Model('a')): return a",
        # It finds nothing wrong with a missing file, and its source does not show that it reads.
        "c.py": """
            @model()
            def c(b=Model("b")):
                import linecache
                return [{"line": linecache.getline("data/large.ini", 1)}]
        """,
        "d.py": "@model()\ndef d(): return [{'line': __import__('os').path.getsize('data')}]",
        "e.py": """
            @model()
            def e():
                from configparser import ConfigParser
                (parser := ConfigParser()).read("data/large.ini")
                return [dict(parser["a"])]
        """,
    }
    errors = {n.id: n.error for n in team(project.write(files)).failure(executor="ray").nodes}
    a, b, c, d, e = (errors[f"model:{name}"] for name in "abcde")
    assert (a, b) == (None, None) and "data/large.ini" in c and "that was empty" in e
    assert "Its Python may read files" in c and "Its Python may read files" in d


def test_a_cluster_without_cpus_is_waited_for_and_then_given_up(has_ray, project, monkeypatch):
    monkeypatch.setattr(connection, "SECONDS_WITHOUT_CPUS", 0)
    for name, value in AUTHENTICATION.items():
        monkeypatch.setenv(name, value)
    with short_folder() as folder, closing(RayNode(folder, os.environ, cpus=0)) as head:
        monkeypatch.setenv("RAY_ADDRESS", head.address)
        assert "has had no CPUs" in project.write({"a.sql": "SELECT 1"}).error(executor="ray")
    assert project.printed() == ["The Ray cluster has no CPUs. Waiting for a node."]


def test_a_killed_nodes_work_is_done_again_and_appended_once(project, cluster, tmp_path):
    code = f"""
        @model(materialization_strategy="APPEND")
        def NAME():
            import os, time
            print(os.environ["NODE"])
            while os.environ["NODE"] == "second" or not os.path.exists("{tmp_path}/killed"):
                time.sleep(0.05)
            return [{{"node": os.environ["NODE"]}}]
    """
    project.write({f"{name}.py": code.replace("NAME", name) for name in "ab"})

    def kill(line):
        if line == "second":
            cluster.nodes.pop("second").close()
            (tmp_path / "killed").touch()

    on_each_line(project, kill)
    project.build(executor="ray")
    assert project.rows("FROM a UNION ALL FROM b") == [("head",), ("head",)]
    assert sum("so it runs again" in line for line in project.printed()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_local_cluster_keeps_to_loopback_and_ends_with_the_run(has_ray, project, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("HEADRACE_SECRET_TOKEN", "hush")
    monkeypatch.setenv("RUN_MARK", mark := os.urandom(8).hex())
    project.write({"m.py": "@model()\ndef m():\n    print('here')\n    return [{'n': 1}]"})
    seen = {}

    def look(_):
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if mark.encode() in (variables := (process / "environ").read_bytes()):
                    sockets = {os.readlink(fd) for fd in (process / "fd").iterdir()}
                    seen[process.name] = (process / "cmdline").read_text(), variables, sockets
            except OSError:
                continue
        own = {each for *_, sockets in seen.values() for each in sockets}
        tables = filter(Path.exists, (Path("/proc/net/tcp"), Path("/proc/net/tcp6")))
        rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
        hosts.update(row[1].partition(":")[0] for row in rows if f"socket:[{row[9]}]" in own)

    hosts = set()
    on_each_line(project, look)
    project.build(executor="ray")
    assert project.rows("FROM m") == [(1,)] and "ray" not in sys.modules
    assert hosts and all(host.endswith("0100007F") for host in hosts)  # 127.0.0.1
    commands = "\n".join(command for command, *_ in seen.values())
    assert "gcs_server" in commands and "dashboard.py" not in commands
    assert not any(b"HEADRACE_SECRET" in variables for _, variables, _ in seen.values())
    await_end(seen)


def test_no_cluster_is_needed_until_there_is_work(has_ray, project, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", address := f"127.0.0.1:{free_port()}")
    project.write({"a.sql": "SELECT 1 AS n"})
    assert f"Cannot reach the Ray cluster at {address}" in project.error(executor="ray")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{silent.getsockname()[1]}")
        assert (
            project.error(executor="ray", timeout=0.01) == "The run was stopped at its time limit."
        )
    project.build()
    assert project.write({"a.sql": "SELECT 1 AS n -- the same"}).built(executor="ray") == []


def test_what_is_wrong_with_the_executor_is_named(has_ray, project, monkeypatch):
    assert 'no executor "spark"' in project.error(executor="spark")
    monkeypatch.setenv("RAY_ADDRESS", "ray://127.0.0.1:10001")
    assert "Ray Client (ray://) is not supported" in project.error(executor="ray")
    monkeypatch.setitem(sys.modules, "ray", None)
    assert 'needs the extra "ray". Run' in project.error(executor="ray")


def test_the_folder_travels_without_what_no_model_needs(project, tmp_path, monkeypatch):
    left_out = [".env", "sub/.git/config", "venv/pyvenv.cfg", "venv/lib/a.py", "target/dag.json"]
    left_out += ["sub/__pycache__/a.pyc", "lake/catalog.sqlite", "lake/data/a.parquet"]
    project.write(dict.fromkeys([*left_out, "a.py", "sub/target/b.csv"], "12345"))
    (project.root / "sub/up").symlink_to(project.root)
    (project.root / "linked.py").symlink_to("a.py")
    (project.root / "a.py").chmod(0o755)
    (project.root / "empty").mkdir()
    os.utime(project.root / "a.py", (7, 7))
    shipping.unpack(shipping.pack(project.root, []), copy := tmp_path / "copy")
    assert os.access(copy / "a.py", os.X_OK) and (copy / "a.py").stat().st_mtime == 7
    assert (copy / "empty").is_dir()
    files = {str(path.relative_to(copy)) for path in copy.rglob("*") if path.is_file()}
    assert files == {"a.py", "linked.py", "sub/target/b.csv"}
    monkeypatch.setattr(shipping, "MAX_BYTES", 4)
    with pytest.raises(ClusterError, match=r"too large to send.*a\.py"):
        shipping.pack(project.root, [list_files(project.root, "./a.py")])


def test_a_node_refuses_files_that_are_not_the_planned_ones(project, tmp_path):
    project.write({"a.csv": "1", "b.csv": "2", "more/.c.csv": "3", "more/d.csv": "4"})
    shipping.unpack(shipping.pack(project.root, []), copy := tmp_path / "far/copy")
    (copy / "b.csv").write_text("9")
    (tmp_path / "outside.csv").write_text("5")

    def listed(pattern):
        return shipping.listed_here(project.root, copy, list_files(project.root, pattern))

    assert listed("a.csv").root == copy and listed(str(tmp_path / "outside.csv")).digest
    for pattern in ("b.csv", "more/*.csv", "../outside.csv"):
        with pytest.raises(headrace.DataError, match="does not match the same files"):
            listed(pattern)
