"""Data on S3, and lakes that move between kinds."""

import base64
import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyiceberg.table import StaticTable

import headrace
from headrace.core.names import TableName
from headrace.engine.session import Session
from headrace.lake.lake import Lake
from headrace.lake.storage.location import SharedFolder
from headrace.lake.storage.s3 import block_cache
from headrace.lake.storage.s3.bucket import Bucket
from headrace.lake.storage.s3.storage import S3Storage
from headrace.lake.versioning.refs import resolve
from headrace.runner.unit_tests import _borrowed
from tests.support.servers import KEY_ID, SECRET_KEY, Proxy

pytestmark = pytest.mark.lake("folder")  # Each test makes the lake that it needs.

PIPELINE = {
    "base.sql": "SELECT range AS n, range % 2 AS odd FROM range(10)",
    "wide.sql": "MODEL (materialized none);\nSELECT sum(n) AS total FROM base",
    "seen.sql": "MODEL (materialized view);\nFROM base WHERE odd = 1",
    "models.py": """\
@model(materialization_strategy="NONE")
def passed(rows: Annotated[pa.Table, Model("seen")]):
    return rows
""",
    "last.sql": "SELECT sum(n) + any_value(total) AS n FROM passed, wide",
}


def refusal(status, code):
    body = f"<Error><Code>{code}</Code><Message>About {KEY_ID}</Message></Error>"
    head = f"HTTP/1.1 {status} No\r\nContent-Length: {len(body)}\r\nConnection: close"
    return f"{head}\r\n\r\n{body}".encode()


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Moves to a machine that has cached nothing."""

    def move():
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / os.urandom(4).hex()))

    move()
    return move


@pytest.fixture
def remote(project, s3, machine, monkeypatch):
    """A project with its catalog in SQLite and its data on S3. Retries do not wait."""
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    monkeypatch.setattr("headrace.lake.storage.s3.aws._FIRST_PAUSE", 0)
    project.client.init_lake(s3.url, endpoint=s3.endpoint)
    return project


def test_a_pipeline_runs_unedited_and_an_unchanged_one_leaves_the_store_alone(remote, s3, machine):
    remote.write(PIPELINE).build()
    assert not (remote.root / ".headrace/data").exists() and len(s3.keys()) == 3
    s3.requests()
    code = "import headrace, sys; headrace.Client().build(); print('botocore' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=remote.root, capture_output=True)
    assert (done.stdout, s3.requests()) == (b"False\n", [])
    machine()
    assert remote.rows("FROM last") == [(70,)]
    remote.edit("last.sql", "+", "-")
    assert remote.built() == ["last", "passed", "wide"] and remote.rows("FROM last") == [(-20,)]


def test_rows_are_replaced_compacted_compared_and_lent_to_tests(remote, machine):
    model = "MODEL (materialized incremental, incremental_strategy merge, unique_key k);\n"
    remote.write({"t.sql": model + "SELECT range AS k, 0 AS v FROM range(4)"}).build()
    remote.client.create_tag("before")
    machine()
    remote.write({"t.sql": model + "SELECT range AS k, 1 AS v FROM range(3, 6)"}).build()
    machine()
    remote.client.compact_table("t")
    assert remote.rows("SELECT count(*), sum(v) FROM t") == [(6, 3)]
    assert remote.client.diff("before", "main").tables
    with (
        Lake.open(remote.root / ".headrace") as lake,
        Lake.temporary(remote.root.parent / "trial", lake.storage) as trial,
    ):
        name = TableName("public", "t")
        lent = _borrowed(name, resolve(lake.store, "main").get(name), lake, trial)
        with Session(trial, lambda _: lent, remote.root) as session:
            assert session.execute(f"SELECT sum(v) FROM {session.mount(name)}") == [(3,)]


def test_a_read_fetches_only_its_columns_and_only_once(remote, s3, machine, monkeypatch):
    monkeypatch.setattr(block_cache, "BLOCK_SIZE", 2**14)
    columns = ", ".join(f"hash(range + {n}) // 2 AS c{n}" for n in range(8))
    remote.write({"t.sql": f"SELECT {columns} FROM range(20000)"}).build()
    written = remote.rows("SELECT max(c3) FROM t")
    machine()
    s3.proxy.bytes_back = 0
    assert remote.rows("SELECT max(c3 // 1 + 0 * c3) FROM t") == written
    [key] = s3.keys("lake/data")
    size = s3.client.head_object(Bucket=s3.bucket, Key=key)["ContentLength"]
    assert 0 < s3.proxy.bytes_back < size / 4
    s3.requests()
    assert remote.rows("SELECT max(c3 // 1 + 0 * c3) FROM t") == written and not s3.requests()


def test_a_filter_opens_only_the_files_that_it_can_match(remote, s3, machine):
    rows = """
        SELECT range AS n, TIMESTAMPTZ '2026-03-01 00:00:00.5Z' + range * INTERVAL 12 HOUR AS "at"
        FROM range(12) UNION ALL VALUES (NULL, NULL), (-1, TIMESTAMPTZ '0044-03-15 (BC) 12:00:00Z')
    """
    remote.edit("headrace.toml", "name", 'timezone = "Asia/Kolkata"\nname')
    remote.write({"t.sql": f'-- headrace: partitioned_by="day(at)"\n{rows}'}).build()
    assert remote.text("FROM t ORDER BY n") == remote.text(f"FROM ({rows}) ORDER BY n")
    for condition, found, files in [
        ("\"at\" < '2026-03-02Z'", 3, 3),
        ("\"at\" >= '2026-03-06Z'", 2, 3),
    ]:
        machine()
        s3.requests()
        assert (
            len(remote.rows(f"SELECT n FROM t WHERE {condition.replace('Z', ' 00:00:00Z')}"))
            == found
        )
        assert len(s3.requests()) == files
    assert remote.rows("SELECT count(*) FROM t WHERE n IS NULL") == [(1,)]


@settings(max_examples=25)
@given(st.integers(1, 90), st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), max_size=6))
def test_the_read_cache_gives_any_range_within_its_size(tmp_path, monkeypatch, size, ranges):
    monkeypatch.setattr(block_cache, "BLOCK_SIZE", 8)
    content = bytes(range(size))

    def read(span):
        cache = block_cache.BlockCache(tmp_path, 100)
        return cache.read("file", size, *span, lambda start, end: content[start:end])

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(read, ranges)) == [content[start:end] for start, end in ranges]
    kept = list(tmp_path.glob("file.*"))
    assert sum(path.stat().st_size for path in kept) <= 100
    for path in kept[:2]:
        path.write_bytes(path.read_bytes()[:-1] + b"\xff")
    assert read((0, size)) == content


def test_an_import_reads_keys_prefixes_and_globs(remote, s3):
    for key in ("in/y=1/a.csv", "in/y=2/../b.csv", "in/y=2/c [1].csv", "in/_SUCCESS", "in2/d.csv"):
        s3.put(key, f"name\n{key.rpartition('/')[2][0]}\n".encode())

    def imported(*patterns):
        urls = [f"s3://{s3.bucket}/{pattern}" for pattern in patterns]
        remote.client.import_files("t", urls, mode="replace")
        return remote.rows("FROM t ORDER BY name")

    assert imported("in") == imported("in/**/*.csv", "in/y=2/.*/") == [("a", 1), ("b", 2), ("c", 2)]
    assert imported("in/*/*.csv") == [("a", 1), ("c", 2)]
    assert imported("in/y=2/c [1].csv", "in2/") == [("c",), ("d",)]
    with pytest.raises(headrace.HeadraceError, match=r"in/\*\.csv: No data file is there"):
        imported("in/*.csv")


def test_a_large_file_goes_up_in_parts(remote, s3, machine, monkeypatch):
    monkeypatch.setattr("headrace.lake.storage.s3.bucket.PART_SIZE", 5 * 2**20)
    columns = ", ".join(f"(hash(range, '{name}') // 2)::BIGINT AS {name}" for name in "nopq")
    remote.write({"t.sql": f"SELECT {columns} FROM range(200000)"}).build()
    assert sum("partNumber" in line for line in s3.requests()) == 2
    written = remote.rows("SELECT sum(n) FROM t")
    machine()
    assert remote.rows("SELECT sum(n) FROM t") == written


def test_throttling_and_broken_connections_are_retried(remote, s3, machine):
    troubles = []
    s3.proxy.meddle = lambda piece: troubles.pop() if troubles and b"/data/" in piece else None
    troubles += [refusal(503, "SlowDown"), "before", refusal(503, "SlowDown")]
    remote.write({"t.sql": "SELECT 1 AS n"}).build()
    machine()
    troubles += ["after", refusal(503, "SlowDown")]
    assert remote.rows("FROM t") == [(1,)] and not troubles


@pytest.mark.parametrize(
    ("trouble", "expected"),
    [
        (refusal(403, "InvalidAccessKeyId"), "InvalidAccessKeyId. Check the AWS credentials"),
        (refusal(503, "SlowDown"), "SlowDown. Check the endpoint"),
        ("before", "Error. Check the endpoint"),
    ],
    ids=["credentials", "throttled", "gone"],
)
def test_a_store_that_fails_is_named_and_the_branch_stays(remote, s3, machine, trouble, expected):
    remote.write({"t.sql": "SELECT 1 AS n"}).build()
    s3.proxy.meddle = lambda piece: trouble if b"/data/" in piece else None
    said = remote.write({"u.sql": "FROM t"}).error()
    assert f"Cannot write {s3.url}/data/" in said and expected in said
    machine()
    with pytest.raises(headrace.HeadraceError, match=f"^Cannot read {s3.url}/data/") as caught:
        remote.rows("FROM t")
    assert expected in str(caught.value) and KEY_ID not in said + str(caught.value)
    assert "bucket.py" not in str(caught.value)
    s3.proxy.meddle = lambda _: None
    assert remote.built() == ["u"]


def test_a_run_gives_up_on_a_store_once_and_not_for_each_model(remote, s3):
    remote.edit("headrace.toml", "\n", "\n[settings]\nconcurrency = 1\n")
    s3.proxy.meddle = lambda _: refusal(503, "SlowDown")
    s3.requests()
    assert "SlowDown" in remote.write({f"t{n}.sql": "SELECT 1" for n in range(4)}).error()
    assert len(s3.requests()) == 6


def test_an_unstored_result_reaches_another_machine_once_it_is_shared(remote, s3, machine):
    root = remote.root / ".headrace"
    with Lake.open(root) as here, here.storage.scratch() as scratch:
        (scratch / "a.arrow").write_text("rows")
        [name] = here.storage.keep([scratch / "a.arrow"], "cache")
        machine()
        with Lake.open(root) as there:
            assert not there.storage.holds(name, 4)
            here.storage.share([name])
            assert there.storage.holds(name, 4) and there.storage.fetch(name).read_text() == "rows"
    remote.client.gc(grace="0")
    assert s3.keys() == {"lake/headrace-lake.json"}


def test_pyiceberg_reads_a_table_and_gc_removes_only_the_lakes_own(remote, s3, monkeypatch):
    monkeypatch.setattr("headrace.lake.storage.s3.bucket.PAGE_SIZE", 2)
    foreign = {f"lake/data/{'a' * 32}.parquet", "lake/data/x", "lake/iceberg/t/v", "lake2/data/x"}
    for key in foreign:
        s3.put(key)
    for n in range(4):
        remote.write({"t.sql": f"SELECT {n} AS n"}).build()
    old, new = (remote.client.get_table("t", ref=r).metadata_location for r in ("main~1", "main"))
    assert remote.client.gc(older_than="0", grace="0").removed_files == 3
    assert foreign <= s3.keys() and not s3.keys(old.removeprefix(f"s3://{s3.bucket}/"))
    access = {"endpoint": s3.endpoint, "region": "us-east-1"}
    access |= {"access-key-id": KEY_ID, "secret-access-key": SECRET_KEY}
    table = StaticTable.from_metadata(new, {f"s3.{key}": value for key, value in access.items()})
    assert table.scan().to_arrow().to_pylist() == [{"n": 3}]
    assert remote.write({"t.sql": "SELECT 0 AS n"}).built() == ["t"]


def test_one_location_has_one_catalog(remote, s3, tmp_path):
    remote.write({"t.sql": "SELECT 1 AS n"}).build()
    with pytest.raises(headrace.HeadraceError, match="holds the data of another lake"):
        headrace.Client(tmp_path, lake=tmp_path / "second").init_lake(f"{s3.url}/")
    shutil.copytree(remote.root / ".headrace", tmp_path / "twin")
    twin = headrace.Client(remote.root, lake=tmp_path / "twin")
    remote.write({"t.sql": "SELECT 2 AS n"}).build()
    for change in (twin.build, lambda: twin.gc(grace="0")):
        with pytest.raises(headrace.HeadraceError, match="headrace lake claim"):
            change()
    assert len(s3.keys("lake/data")) == 2
    twin.claim_lake()
    twin.build()
    assert "lake claim" in remote.write({"u.sql": "FROM t"}).error()


@pytest.mark.parametrize(
    ("data", "endpoint", "expected"),
    [
        ("s3://key:hush@bucket/lake", None, "s3://BUCKET/PREFIX"),
        ("gs://bucket/lake", None, "s3://BUCKET/PREFIX"),
        ("s3://bucket/lake", "http://key:hush@127.0.0.1", "https://HOST:PORT"),
        (None, "http://127.0.0.1", "--endpoint is for data on S3"),
        ("s3://absent/lake", None, "no such bucket"),
        (".", None, "holds files but no lake"),
        (".headrace/files", None, "inside the lake"),
        ("", None, "is empty"),
    ],
)
def test_a_wrong_location_makes_no_lake(project, s3, monkeypatch, data, endpoint, expected):
    monkeypatch.chdir(project.root)
    with pytest.raises(headrace.HeadraceError, match=expected) as caught:
        project.client.init_lake(data, endpoint=endpoint)
    assert "hush" not in str(caught.value) and not (project.root / ".headrace").exists()


def test_a_lake_is_copied_whole_through_every_kind(project, s3, postgres, tmp_path, machine):
    project.write({"t.sql": "SELECT 1 AS n", "v.sql": "MODEL (materialized view);\nFROM 'n.csv'"})
    project.write({"n.csv": "n\n7\n"}).build()
    project.client.create_tag("first")
    project.write({"t.sql": "SELECT 2 AS n"}).build(branch="next")
    failed = project.write({"t.sql": "SELECT 3 AS n", "u.sql": "SELECT error('no') FROM t"})
    refs = ("first", "next", f"run:{failed.failure().run_id}")
    project.write({"t.sql": "SELECT 1 AS n", "u.sql": None})

    def state(client):
        machine()
        rows = [client.query("SELECT t.n + v.n AS n FROM t, v", ref=r).to_pylist() for r in refs]
        return rows, list(client.get_commits("next")), list(client.get_runs())

    client, before = project.client, state(project.client)
    for address, data in [(postgres.address(), s3.url), (tmp_path / "far/home", None)]:
        assert client.copy_lake(address, data).files == 3
        client = headrace.Client(project.root, lake=address)
        assert state(client) == before
    assert {node.status for node in client.build().nodes} == {"reused"}


def test_no_copy_goes_where_the_originals_gc_would_remove_it(project, tmp_path):
    project.load("t", "n\n1\n")
    inside = project.root / ".headrace/data/backup"
    for place in [(inside, None), (tmp_path / "copy", inside)]:
        with pytest.raises(headrace.HeadraceError, match="inside the lake"):
            project.client.copy_lake(*place)


def test_an_interrupted_copy_is_no_lake_and_goes_on_beside_writers(project, s3, postgres):
    project.write({f"t{n}.sql": f"SELECT {n} AS n" for n in range(3)}).build()
    address, lost = postgres.address(), next((project.root / ".headrace/data").iterdir()).name
    s3.proxy.meddle = lambda p: refusal(403, "ExpiredToken") if lost.encode() in p else None
    with pytest.raises(headrace.HeadraceError, match="ExpiredToken"):
        project.client.copy_lake(address, s3.url, endpoint=s3.endpoint)
    copy, there = headrace.Client(project.root, lake=address), s3.keys("lake/data")
    with pytest.raises(headrace.HeadraceError, match="There is no lake"):
        copy.query("FROM t0")
    with pytest.raises(headrace.HeadraceError, match="unfinished copy"):
        copy.init_lake(s3.url)

    def write_meanwhile(piece):
        s3.proxy.meddle = lambda _: None
        project.load("late", "n\n1\n")

    s3.requests()
    s3.proxy.meddle = write_meanwhile
    project.client.copy_lake(address, s3.url, endpoint=s3.endpoint)
    uploads = [line for line in s3.requests() if line.startswith("PUT") and "/data/" in line]
    assert len(uploads) == 3 - len(there) and "public.late" in project.tables()
    assert [table.name for table in copy.get_tables()] == ["t0", "t1", "t2"]


def test_credentials_reach_only_actions_and_no_record(project, s3, postgres, machine, monkeypatch):
    monkeypatch.setenv("HEADRACE_LAKE", address := postgres.address())
    model = """\
@model()
def seen():
    import os
    return pa.table({"names": [" ".join(k for k, v in os.environ.items() if "hu" + "sh" in v)]})
"""
    task = """\
import os
from headrace.tasks import task

@task()
def tell(ctx):
    print(os.environ["AWS_SECRET_ACCESS_KEY"], os.environ["HEADRACE_LAKE"])
"""
    project.write({"m.py": model, "tasks/work.py": task})
    client = headrace.Client(project.root, listener=project.events.append)
    client.init_lake(s3.url)
    client.build()
    client.create_branch("other", "main")
    client.checkout("other")
    assert client.query("FROM seen").to_pylist() == [{"names": ""}]
    assert project.printed() == ["*** ***"]
    schema = address.rpartition("=")[2]
    bodies = postgres.execute(
        f"SELECT body FROM {schema}.records UNION SELECT body FROM {schema}.objects"
    )
    written = [*project.root.glob(".*/**/*"), *Path(os.environ["XDG_CACHE_HOME"]).rglob("*")]
    files = [path.read_bytes() for path in written if path.is_file()]
    assert not any(b"hush" in b for b in [*files, *(body for (body,) in bodies)])
    assert "hush" not in repr(vars(client))


def test_requests_and_round_trips_for_each_model(project, s3, postgres, machine):
    """docs/teams.md has these counts. `pytest -s` prints them."""
    counts = {}
    with Proxy(postgres.port) as proxy:
        for size in (5, 25):
            client = headrace.Client(project.root, lake=postgres.address(proxy.port))
            client.init_lake(f"{s3.url}{size}", endpoint=s3.endpoint)
            project.write({f"m{n}.sql": f"FROM m{n - 1}" if n else "SELECT 1" for n in range(size)})
            for build in ("first", "unchanged"):
                machine()
                s3.requests()
                before = proxy.round_trips
                client.build()
                counts[build, size] = (proxy.round_trips - before, len(s3.requests()))
    print(counts)  # noqa: T201
    assert counts["unchanged", 25][0] < counts["unchanged", 5][0] + 10  # A slow run logs more.
    assert [counts["first", size][1] for size in (5, 25)] == [6, 26]
    assert {requests for (build, _), (_, requests) in counts.items() if build != "first"} == {0}


def answer(body, length=None, status=200):
    """With a greater `length`, one that is cut short."""
    head = f"HTTP/1.1 {status} OK\r\nContent-Length: {length or len(body)}\r\nConnection: close"
    return f"{head}\r\n\r\n".encode() + body


@pytest.fixture
def bucket(remote, s3):
    s3.put("k.csv", b"n\n1\n2\n")
    return Bucket(s3.bucket, s3.endpoint)


def test_a_batch_delete_has_its_md5(bucket, s3):
    pieces = []
    s3.proxy.meddle = pieces.append
    bucket.remove(["k.csv"])
    head, _, body = b"".join(pieces).partition(b"\r\n\r\n")
    assert b"Content-MD5: " + base64.b64encode(hashlib.md5(body).digest()) in head
    assert not s3.keys("k")


def test_aws_region_comes_before_the_default_one(bucket, s3, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    pieces = []
    s3.proxy.meddle = pieces.append
    bucket.size("k.csv")
    assert b"/eu-north-1/s3/aws4_request" in pieces[0]


def test_a_key_is_imported_without_the_right_to_list(remote, bucket, s3):
    s3.proxy.meddle = lambda p: refusal(403, "AccessDenied") if b"list-type" in p else None
    remote.client.import_files("t", f"s3://{s3.bucket}/k.csv")
    assert remote.rows("FROM t") == [(1,), (2,)]
    with pytest.raises(headrace.HeadraceError, match=r"Cannot list.*AccessDenied"):
        remote.client.import_files("u", f"s3://{s3.bucket}/*.csv")


def test_an_expired_token_is_named_whatever_the_request(bucket, s3, tmp_path, monkeypatch):
    def expired(piece):
        return answer(b"", status=400) if piece[:4] == b"HEAD" else refusal(400, "ExpiredToken")

    s3.proxy.meddle = expired
    for request in (
        lambda: bucket.size("k.csv"),
        lambda: bucket.download("k.csv", tmp_path / "k"),
        lambda: bucket.read("k.csv", 0, 1),
    ):
        with pytest.raises(headrace.HeadraceError, match="token has expired"):
            request()
    s3.proxy.meddle = lambda _: None
    monkeypatch.setenv("AWS_SESSION_TOKEN", "old")
    monkeypatch.setenv("AWS_CREDENTIAL_EXPIRATION", "2020-01-01T00:00:00Z")
    with pytest.raises(headrace.HeadraceError, match="token has expired"):
        bucket.size("k.csv")


@pytest.mark.parametrize("way", ["read", "open", "download"])
def test_a_cut_download_is_tried_six_times(bucket, s3, tmp_path, way):
    def fetch(cuts):
        troubles = [answer(b"", 6)] * cuts
        s3.proxy.meddle = lambda p: troubles.pop() if troubles and p[:3] == b"GET" else None
        if way == "download":
            bucket.download("k.csv", tmp_path / "k")
            return (tmp_path / "k").read_bytes()
        if way == "read":
            return bucket.read("k.csv", 0, 6)
        with bucket.open("k.csv") as file:
            return file.read()

    assert fetch(5) == b"n\n1\n2\n"
    with pytest.raises(headrace.HeadraceError, match=r"Cannot read.*the network"):
        fetch(6)


def test_a_cut_download_goes_on_from_where_it_stopped(bucket, s3, monkeypatch):
    monkeypatch.setattr("headrace.lake.storage.s3.downloads._CHUNK_SIZE", 2)
    troubles = [answer(b"n\n1", 6)]
    s3.proxy.meddle = lambda _: troubles.pop() if troubles else None
    with bucket.open("k.csv") as file:
        assert file.read() == b"n\n1\n2\n"
    assert b"Range: bytes=" in s3.proxy.sent[-1]


@pytest.mark.parametrize(("code", "tries"), [("SlowDown", 6), ("AccessDenied", 1)])
def test_a_key_that_a_batch_delete_throttles_is_sent_again(bucket, s3, code, tries):
    error = f"<DeleteResult><Error><Key>k.csv</Key><Code>{code}</Code></Error></DeleteResult>"
    troubles = [answer(error.encode())] * (2 * tries - 1)
    s3.proxy.meddle = lambda p: troubles.pop() if troubles and b"</Delete>" in p else None
    with pytest.raises(headrace.HeadraceError, match=f"k.csv: {code}"):
        bucket.remove(["other", "k.csv"])
    assert len(troubles) == tries - 1
    bucket.remove(["other", "k.csv"])
    assert not s3.keys("k")


@pytest.mark.parametrize("kind", ["s3", "folder"])
def test_of_two_inits_on_one_location_one_succeeds(s3, tmp_path, monkeypatch, kind):
    data, storage = (s3.url, S3Storage) if kind == "s3" else (tmp_path / "data", SharedFolder)
    first, second = (headrace.Client(tmp_path, lake=tmp_path / name) for name in "ab")
    listing = storage.listing

    def overtaken(self, area):
        monkeypatch.setattr(storage, "listing", listing)
        second.init_lake(data)
        return listing(self, area)

    monkeypatch.setattr(storage, "listing", overtaken)
    with pytest.raises(headrace.HeadraceError, match="holds the data of another lake"):
        first.init_lake(data)
    (tmp_path / "t.csv").write_text("n\n1\n")
    second.import_files("t", tmp_path / "t.csv")
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize(
    "trouble", [refusal(501, "NotImplemented"), refusal(409, "ConditionalRequestConflict"), "after"]
)
def test_init_outlasts_a_conditional_write_that_fails(project, s3, machine, trouble):
    troubles = [trouble]
    s3.proxy.meddle = lambda p: troubles.pop() if troubles and b"If-None-Match" in p else None
    project.client.init_lake(s3.url, endpoint=s3.endpoint)
    assert project.write({"t.sql": "SELECT 1 AS n"}).built() == ["t"] and not troubles


@pytest.mark.parametrize("start", [0, 8])
def test_a_file_that_is_too_short_is_not_blamed_on_the_network(bucket, start):
    with pytest.raises(headrace.HeadraceError, match="not the file that was written"):
        bucket.read("k.csv", start, 10)
