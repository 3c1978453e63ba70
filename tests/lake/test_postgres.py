"""A catalog on PostgreSQL, on good days and bad."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

import headrace
from headrace.cli.display.summaries import run_summary
from headrace.core.addresses import PostgresAddress
from headrace.core.results import NodeResult
from headrace.lake.catalog.interface import FORMAT_VERSION
from headrace.lake.lake import Lake
from tests.support.projects import Project
from tests.support.servers import ESCAPED_PASSWORD, PASSWORD, Postgres, Proxy, free_port, pgbouncer

pytestmark = pytest.mark.lake("folder")  # Each test makes the lake that it needs.

APPENDING = "-- headrace: materialization_strategy=APPEND\nSELECT 1 AS n"


@pytest.fixture
def proxy(postgres, monkeypatch):
    monkeypatch.setattr("headrace.lake.catalog.postgres.session.SECONDS_TO_RECONNECT", 0.2)
    with Proxy(postgres.port) as proxy:
        yield proxy


@pytest.fixture
def team(project, postgres, proxy, tmp_path):
    """A project whose `client` goes through the proxy, and whose `direct` does not."""
    project.address = postgres.address(proxy.port)
    project.schema = project.address.rpartition("=")[2]
    project.write({"headrace.toml": f'name = "shop"\nlake = "{project.address}"\n'})
    project.client.init_lake(tmp_path / "data")
    project.direct = headrace.Client(project.root, lake=f"{postgres.url()}&schema={project.schema}")
    return project


def count(team):
    return team.direct.query("FROM log").num_rows


def at_commit(proxy, verdict, then=lambda: None):
    """Break the connection at the statement that moves main. It commits by itself."""

    def meddle(piece):
        if b"apply(true" in piece and b"branch/main" in piece:
            proxy.meddle = lambda _: None
            then()
            return verdict
        return None

    proxy.meddle = meddle


def after_node(team, act):
    """A client that acts once a node's files are written, and before they are committed."""
    return headrace.Client(team.root, listener=lambda e: isinstance(e, NodeResult) and act())


def until_no_lease(team):
    workspace = team.direct._workspace
    with Lake.open(workspace.lake_address(workspace.config())) as lake:
        while lake.store.catalog.leases():
            time.sleep(0.01)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_commit_whose_connection_breaks_lands_once(team, proxy, when):
    team.write({"log.sql": APPENDING}).build()
    at_commit(proxy, when)
    commit = team.build().commit
    assert (proxy.connections, count(team)) == (2, 2)
    assert [each.hash for each in team.direct.get_commits()][::3] == [commit]


def test_a_commit_is_found_again_under_a_later_one(team, proxy):
    team.write({"log.sql": APPENDING}).build()

    def overtake(piece):
        proxy.meddle = lambda _: None
        team.direct.create_namespace("later")

    at_commit(proxy, "after", lambda: setattr(proxy, "meddle", overtake))
    commit = team.build().commit
    assert [each.hash for each in team.direct.get_commits()][1] == commit and count(team) == 2


@pytest.mark.parametrize(("when", "rows"), [("before", 1), ("after", 2)])
def test_an_outcome_that_cannot_be_learned_is_called_unknown(team, proxy, when, rows):
    team.write({"log.sql": APPENDING}).build()
    at_commit(proxy, when, lambda: setattr(proxy, "is_down", True))
    with pytest.raises(headrace.BuildError, match=r"unknown whether.*headrace log main") as caught:
        team.build()
    assert "Nothing was published" not in run_summary(caught.value.result)
    is_listed = next(team.direct.get_commits()).hash[:12] in str(caught.value)
    assert (count(team), is_listed) == (rows, when == "after")


def test_a_catalog_that_goes_away_fails_the_run_and_leaves_the_branch(team, proxy):
    team.write({"log.sql": APPENDING}).build()

    def go_away():
        proxy.is_down = True
        proxy.cut()

    with pytest.raises(headrace.BuildError, match="Lost the catalog") as caught:
        after_node(team, go_away).build()
    assert "unknown" not in str(caught.value) and count(team) == 1
    proxy.is_down = False
    team.build()
    assert count(team) == 2


def test_a_run_publishes_nothing_if_gc_ran_while_it_was_cut_off(team, proxy, monkeypatch):
    team.write({"log.sql": APPENDING}).build()
    monkeypatch.setattr("headrace.runner.journal._SECONDS_BETWEEN_PAGES", 60)

    def sweep():
        proxy.cut()
        until_no_lease(team)
        assert team.direct.gc(grace="0").removed_files == 1

    with pytest.raises(headrace.BuildError, match="gc may have removed"):
        after_node(team, sweep).build(cache=False)
    assert count(team) == 1


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_commit_that_is_cut_off_while_gc_runs_is_told_as_it_is(team, proxy, when):
    team.write({"log.sql": APPENDING}).build()

    def sweep(piece):
        proxy.meddle = lambda _: None
        team.direct.gc(grace="0")

    at_commit(proxy, when, lambda: setattr(proxy, "meddle", sweep))
    try:
        commit = team.build(cache=False).commit
    except headrace.BuildError as error:
        commit = error.result.commit
        assert "gc may have removed" in str(error)
    assert (bool(commit), count(team)) == ((True, 2) if when == "after" else (False, 1))


def test_a_lease_that_was_taken_again_protects_again(team, proxy):
    with Lake.open(PostgresAddress(team.address)) as lake, lake.leased("run"):
        team.direct.gc(grace="0")
        with lake.storage.scratch() as scratch:
            (scratch / "a.parquet").write_text("x")
            [name] = lake.storage.keep([scratch / "a.parquet"], "data")
        proxy.cut()
        lake.store.catalog.refs()
        team.direct.gc(grace="0")
        proxy.cut()
        assert lake.store.catalog.refs() and lake.storage.holds(name, 1)


def test_wrong_clocks_cost_no_live_run_and_no_history(team, postgres, monkeypatch):
    team.write({"log.sql": "SELECT 1 AS n"}).build()
    team.edit("log.sql", "1", "2")

    def sweep():
        postgres.execute(f"UPDATE {team.schema}.leases SET began = now() + '9 hours'")
        team.direct.gc(grace="0")

    after_node(team, sweep).build()
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 10**8)
    team.direct.gc(older_than="30d")
    assert [team.rows("FROM log", ref=ref) for ref in ("main~1", "main")] == [[(1,)], [(2,)]]


def test_gc_stops_when_it_loses_the_gate(team, proxy):
    team.write({"log.sql": "SELECT 1 AS n"}).build()
    team.edit("log.sql", "1", "2")
    team.build()
    proxy.meddle = lambda piece: "before" if b"apply(" in piece else None
    with pytest.raises(headrace.HeadraceError, match="Lost the catalog"):
        team.client.gc(older_than="0", grace="0")
    assert team.direct.query("FROM log", ref="main~1")["n"].to_pylist() == [1]


def test_a_lease_and_the_gate_end_with_their_process(team):
    code = f"""if True:
        import os
        from headrace.core.addresses import Server
        from headrace.lake.lake import Lake
        lake = Lake.open(Server({team.address!r}))
        with lake.leased("run"), lake.store.catalog.gate():
            os._exit(len(lake.store.catalog.leases()))
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == 1
    until_no_lease(team)
    assert team.client.gc().removed_files == 0


def test_many_calls_share_one_connection_and_outlive_it(team, proxy):
    for n in range(5):
        team.client.create_namespace(f"n{n}")
    assert proxy.connections == 1
    proxy.cut()
    assert len(list(team.client.get_commits())) == 6


def test_a_schemas_owner_needs_no_other_right_and_the_claim_names_the_server(postgres, tmp_path):
    role = new_role(postgres)
    postgres.execute(f"CREATE SCHEMA AUTHORIZATION {role}")
    address = f"{postgres.url().replace('tester', role)}&schema={role}"
    client = headrace.Client(tmp_path, lake=address)
    client.init_lake(tmp_path / "data")
    client.gc()
    [(server,)] = postgres.execute("SELECT system_identifier FROM pg_control_system()")
    assert str(server) in (tmp_path / "data/headrace-lake.json").read_text()


def test_a_newer_format_and_a_schema_in_use_are_refused(team, postgres, tmp_path):
    with pytest.raises(headrace.HeadraceError, match="already a lake"):
        team.client.init_lake(tmp_path / "other")
    postgres.execute(f"UPDATE {team.schema}.lake SET format = {FORMAT_VERSION + 1}")
    with pytest.raises(headrace.HeadraceError, match="Upgrade Headrace"):
        team.tables()
    postgres.execute(f"DROP TABLE {team.schema}.lake")
    with pytest.raises(headrace.HeadraceError, match="already has tables"):
        team.client.init_lake(tmp_path / "other")
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", "no lake at postgresql://tester@127.0.0.1.*lake init"),
        ("7f3a9", "7f3a9x", "password authentication failed"),
        ("/postgres?", "/other?", 'database "other" does not exist'),
        ("PORT", "", "Connection refused. Check the address"),
        ("7f3a9", "7f3a9%zz", "not a PostgreSQL address"),
        ("?", "?password=hush-7&colour=red&", "not a PostgreSQL address"),
        (ESCAPED_PASSWORD, PASSWORD, "%40"),
        (f"tester:{ESCAPED_PASSWORD}", "127.0.0.1?password=hush-7", "%40"),
        ("schema=", f"schema={'s' * 60}", "1 to 63 bytes"),
        ("postgresql", "mysql", "a folder or a postgresql://"),
    ],
)
def test_a_wrong_address_is_named_without_its_password(project, postgres, old, new, expected):
    address = postgres.address(free_port() if old == "PORT" else None).replace(old, new)
    with pytest.raises(headrace.HeadraceError, match=expected) as caught:
        headrace.Client(project.root, lake=address).build()
    assert "hush" not in repr(caught.value)


def test_an_address_where_none_belongs_is_quoted_without_its_password(project, postgres):
    address = postgres.address()
    said = project.run("lake", "init", "here", address, code=2).stderr
    assert said.count("***") == 1
    place = address.rpartition("@")[2].partition("?")[0]
    for each in (address, f"postgresql://{place}?password=hush-7"):
        with pytest.raises(headrace.HeadraceError) as caught:
            project.client.import_files("t", each)
        said += repr(caught.value)
    assert said.count(place) == 3 and "hush" not in said


def test_a_missing_extra_is_named(project, postgres, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    for name in ("catalog", "session", "connections"):
        monkeypatch.delitem(sys.modules, f"headrace.lake.catalog.postgres.{name}", raising=False)
    with pytest.raises(headrace.HeadraceError, match=r"extra \"postgres\".* install .*psycopg"):
        headrace.Client(project.root, lake=postgres.address()).build()


def test_a_view_of_a_projects_files_is_read_from_any_checkout_of_it(team, tmp_path):
    view = "MODEL (materialized view);\nFROM 'n.csv'"
    team.write({"v.sql": view, "n.csv": "n\n1\n"}).build()
    settings = (team.root / "headrace.toml").read_text()
    other = Project(tmp_path / "other").write({"headrace.toml": settings, "n.csv": "n\n2\n"})
    assert (team.rows("FROM v"), other.rows("FROM v")) == ([(1,)], [(2,)])
    other.edit("headrace.toml", '"shop"', '"other"')
    with pytest.raises(headrace.HeadraceError, match="reads files of the project shop"):
        other.rows("FROM v")


def test_the_commands_move_a_lake_to_a_server(project, postgres, tmp_path):
    project.write({"v.sql": "MODEL (materialized view);\nFROM 'n.csv'", "n.csv": "n\n1\n"}).build()
    address = postgres.address()
    said = project.run("lake", "init", address, code=1).stderr
    assert "--data" in said
    said += project.run("lake", "copy", ".headrace", address, "--data", "../data").stdout
    done = project.run("query", "FROM v", "--json", env=os.environ | {"HEADRACE_LAKE": address})
    assert '"n"' in done.stdout and "Copied 1 ref" in said and "hush" not in said
    moved = headrace.Client(project.root.rename(tmp_path / "moved"), lake=address)
    with pytest.raises(headrace.HeadraceError, match="before this lake was copied"):
        moved.query("FROM v")
    moved.build(cache=False)
    assert moved.query("FROM v").to_pylist() == [{"n": 1}]


def new_role(postgres):
    role = f"u{os.urandom(4).hex()}"
    postgres.execute(f"CREATE USER {role} PASSWORD '{PASSWORD}'")
    return role


def client_as(role, team, postgres):
    address = f"{postgres.url().replace('tester', role)}&schema={team.schema}"
    return headrace.Client(team.root, lake=address, listener=team.events.append)


@pytest.mark.parametrize(
    "settings",
    [
        "pool_mode = transaction",
        "pool_mode = transaction\nserver_round_robin = 1",
        "pool_mode = statement",
    ],
)
def test_a_pool_that_shares_sessions_is_refused_and_left_clean(team, postgres, settings):
    import psycopg

    with pgbouncer(postgres, settings) as port:
        with ThreadPoolExecutor(3) as threads:  # So that the pool has several sessions.
            list(threads.map(Postgres(port).execute, ["SELECT pg_sleep(0.1)"] * 3))
        with pytest.raises(headrace.HeadraceError, match="pool_mode = session"):
            headrace.Client(team.root, lake=f"{postgres.url(port)}&schema={team.schema}").build()
        with psycopg.connect(postgres.url(port), autocommit=True) as other:
            sql = "SELECT name FROM pg_settings WHERE source = 'session' AND name != 'application_name'"
            assert not any(other.execute(sql).fetchall() for _ in range(3))


@pytest.mark.parametrize("size", [2, 20])
def test_two_lakes_stay_apart_behind_a_pool_in_session_mode(project, postgres, tmp_path, size):
    with pgbouncer(postgres, f"pool_mode = session\ndefault_pool_size = {size}") as port:
        one, two = (headrace.Client(project.root, lake=postgres.address(port)) for _ in range(2))
        one.init_lake(tmp_path / "one")
        two.init_lake(tmp_path / "two")
        one.create_branch("mine", "main")
        assert [len(list(each.get_branches())) for each in (one, two)] == [2, 1]


def test_nothing_is_written_from_a_session_that_is_not_the_one_with_the_locks(team):
    with Lake.open(PostgresAddress(team.address)) as lake:
        link = lake.store.catalog._session
        link._connection.process += 1
        with pytest.raises(headrace.HeadraceError, match="pool_mode = session"):
            lake.store.catalog.write({"a": b"1"}, {})
        assert not lake.store.catalog.objects(["a"])
        link._disconnect()


def test_a_schema_may_have_any_name(project, postgres, tmp_path):
    name = quote(f"""{os.urandom(4).hex()} %s"'$$\\{{process}}É""")
    client = headrace.Client(project.root, lake=f"{postgres.url()}&schema={name}")
    client.init_lake(tmp_path / "data")
    project.write({"t.sql": "SELECT 1 AS n"})
    client.build()
    client.gc(grace="0")
    assert client.query("FROM t").to_pylist() == [{"n": 1}]


@pytest.mark.parametrize("granted", [None, "SELECT", "SELECT, INSERT, UPDATE"])
def test_a_second_role_is_told_its_grants_before_any_work(team, postgres, granted):
    team.write({"log.sql": APPENDING}).build()
    client = client_as(role := new_role(postgres), team, postgres)
    if granted:
        postgres.execute(
            f"GRANT USAGE ON SCHEMA {team.schema} TO {role};"
            f"GRANT {granted} ON ALL TABLES IN SCHEMA {team.schema} TO {role}"
        )
        assert client.query("FROM log").num_rows == 1
    team.events.clear()
    with pytest.raises(headrace.HeadraceError, match=r"permission denied.*GRANT USAGE") as caught:
        client.build(cache=False)
    assert not any(isinstance(event, NodeResult) for event in team.events)
    postgres.execute(str(caught.value).split("`")[1])
    client.build(cache=False)
    client.gc(grace="0")
    assert count(team) == 2


def test_a_roles_time_limits_do_not_end_a_build_that_waits_for_gc(team, postgres):
    role = new_role(postgres)
    postgres.execute(f"GRANT tester TO {role}")
    for limit in ("statement_timeout", "lock_timeout"):
        postgres.execute(f"ALTER ROLE {role} SET {limit} = '300ms'")
    team.write({"log.sql": APPENDING})
    waited = f"""SELECT 1 FROM pg_stat_activity WHERE usename = '{role}'
        AND wait_event = 'advisory' AND query_start < now() - interval '400ms'"""
    with Lake.open(PostgresAddress(team.address)) as lake, ThreadPoolExecutor() as threads:
        with lake.store.catalog.gate(exclusive=True):
            build = threads.submit(client_as(role, team, postgres).build)
            while not build.done() and not postgres.execute(waited):
                time.sleep(0.05)
        assert build.result().commit


def test_latin1_is_refused_for_a_new_lake_and_works_for_one_that_is_there(
    project, postgres, tmp_path, monkeypatch
):
    database = f"d{os.urandom(4).hex()}"
    postgres.execute(f"CREATE DATABASE {database} ENCODING 'LATIN1' TEMPLATE template0")
    address = postgres.address().replace("/postgres?", f"/{database}?")
    client = headrace.Client(project.root, lake=address)
    with pytest.raises(headrace.HeadraceError, match=r"encoding LATIN1.*UTF8"):
        client.init_lake(tmp_path / "data")
    assert not (tmp_path / "data").exists()
    monkeypatch.setattr("headrace.lake.catalog.postgres.catalog._ENCODINGS", ["LATIN1"])
    client.init_lake(tmp_path / "data")
    project.write({"t.sql": "SELECT '東京' AS n"})
    client.build()
    client.gc(grace="0")
    assert len(list(client.get_runs())) == 1 and client.query("FROM t")["n"][0].as_py() == "東京"


def test_an_older_format_is_raised_by_the_first_write_and_not_by_reading(team, postgres):
    postgres.execute(f"UPDATE {team.schema}.lake SET format = 1")
    team.tables()
    assert postgres.execute(f"SELECT format FROM {team.schema}.lake") == [(1,)]
    team.client.create_namespace("new")
    assert postgres.execute(f"SELECT format FROM {team.schema}.lake") == [(FORMAT_VERSION,)]


def test_a_short_password_is_masked_too(team, postgres):
    role = new_role(postgres)
    postgres.execute(f"ALTER ROLE {role} PASSWORD 'tq7x2'; GRANT tester TO {role}")
    address = team.address.replace(f"tester:{ESCAPED_PASSWORD}", f"{role}:tq7x2")
    team.write({"m.py": "@model()\ndef m():\n  print('it is tq' + '7x2')\n  return [{'n': 1}]"})
    headrace.Client(team.root, lake=address, listener=team.events.append).build()
    assert team.printed() == ["it is ***"]
