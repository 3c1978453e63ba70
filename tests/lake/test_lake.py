"""The catalog, the tree of names and the lists of files."""

import math
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

import headrace
from headrace.core.addresses import address_in
from headrace.core.names import TableName
from headrace.lake import manifests
from headrace.lake.catalog.interface import Move
from headrace.lake.format.objects import DataFile, Entry
from headrace.lake.lake import Lake
from headrace.lake.store import Store
from headrace.lake.versioning import tree
from tests.support.projects import Project


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    """Of a new lake."""
    address = tmp_path / "lake"
    if request.param == "postgres":
        address = request.getfixturevalue("postgres").address()
    data = tmp_path / "data" if request.param == "postgres" else None
    headrace.Client(tmp_path, lake=address).init_lake(data)
    return address


@pytest.fixture
def reopen(address, tmp_path):
    """Opens its catalog as another process would."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(Lake.open(address_in(address, tmp_path))).store.catalog


@pytest.fixture
def catalog(reopen):
    catalog = reopen()
    catalog.write({}, {}, [Move(name, tip, None) for name, tip in catalog.refs().items()])
    catalog.forget(catalog.object_times(), {}, math.inf)
    return catalog


def test_refs_move_only_from_where_they_are(catalog):
    def move(*moves):
        return catalog.write({}, {}, [Move(*each) for each in moves])

    assert move(("a", None, "1")) and not move(("a", None, "2"))
    assert not move(("a", "0", "2")) and move(("a", "1", "2"))
    assert (catalog.refs(), catalog.ref("b")) == ({"a": "2"}, None)
    assert not move(("a", "2", None), ("b", "0", "2")) and catalog.refs() == {"a": "2"}
    assert move(("a", "2", None), ("b", None, "2")) and catalog.refs() == {"b": "2"}


def test_objects_stay_and_records_are_replaced(catalog):
    catalog.write({"ab": b"1", "b": b"2"}, {("run", "k"): b"old"})
    catalog.write({"ab": b"other"}, {("run", "k"): b"new"})
    assert catalog.objects(["ab", "c"]) == {"ab": b"1"}
    assert list(catalog.object_times("a")) == ["ab"]
    assert (catalog.records("run", ["k"]), catalog.records("result", ["k"])) == ({"k": b"new"}, {})


def test_a_write_whose_move_fails_leaves_nothing(catalog):
    assert not catalog.write({"a": b"1"}, {("run", "k"): b"1"}, [Move("a", "0", "1")])
    assert (catalog.object_times(), catalog.scan("run")) == ({}, [])


def test_records_are_scanned_by_prefix_in_the_order_of_their_bytes(catalog):
    keys = ["a B", "a a", "a é'%", "a 😀", "a_", "b"]
    catalog.write({}, {("run", key): key.encode() + b"\0" for key in reversed(keys)})
    catalog.write({}, {("run", "b"): None})
    assert [record.key for record in catalog.scan("run")] == keys[:-1]
    assert [r.body for r in catalog.scan("run", "a ")] == [k.encode() + b"\0" for k in keys[:4]]
    assert catalog.records("run", []) == catalog.objects([]) == {}


def test_an_object_that_was_written_again_is_not_forgotten(catalog):
    catalog.write({"a": b"1", "b": b"2"}, {})
    catalog.write({"b": b"2"}, {})
    catalog.forget(["a", "b"], {}, catalog.object_times()["b"])
    assert list(catalog.object_times()) == ["b"]


def test_leases_are_seen_by_others_while_they_are_held(reopen):
    one, other = reopen(), reopen()
    with one.lease("x"), other.lease("y"):
        assert one.leases().keys() == other.leases().keys() == {"x", "y"}
    assert one.leases() == {}


def test_gc_waits_for_writers_and_holds_up_none_while_it_does(reopen):
    one, other, sweeper, order = reopen(), reopen(), reopen(), []

    def sweep():
        with sweeper.gate(exclusive=True):
            order.append("gc")

    with ThreadPoolExecutor(1) as threads, one.gate():
        wait([threads.submit(sweep)], timeout=0.1)
        with other.gate(), one.gate():
            order.append("first")
        time.sleep(0.1)
        order.append("second")
    assert order == ["first", "second", "gc"]


def test_writers_that_race_append_each_row_once(tmp_path, address):
    client = headrace.Client(tmp_path, lake=address)
    for n in range(7):
        (tmp_path / f"{n}.csv").write_text(f"n\n{n}\n")
    client.import_files("t", tmp_path / "0.csv")

    def append(n):
        client.import_files("t", tmp_path / f"{n}.csv", mode="append")
        client.gc(grace="0")

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(append, range(1, 7)))
    assert client.query("FROM t ORDER BY n")["n"].to_pylist() == list(range(7))
    assert len(list(client.get_commits())) == 8


batches = st.lists(
    st.tuples(st.integers(0, 400), st.integers(1, 200), st.sampled_from([None, "v1", "v2"])),
    max_size=6,
)


@given(batches)
def test_the_tree_behaves_as_a_dict(catalog, batches):
    store, model = Store(catalog), {}
    root = tree.updated(store, None, {})
    for start, count, version in batches:
        names = [TableName("n", f"t{i}") for i in range(start, start + count)]
        changes = {name.key: version and Entry(name, version, None) for name in names}
        before, model = model, {k: v for k, v in (model | changes).items() if v}
        old, root = root, tree.updated(store, root, changes)
        store.flush()
        fresh = Store(catalog)
        assert tree.entries(fresh, root) == model
        assert all(tree.lookup(fresh, root, key) == model.get(key) for key in changes)
        expected = {(before.get(k), model.get(k)) for k in changes if before.get(k) != model.get(k)}
        assert set(tree.differences(fresh, old, root)) == expected


def test_one_change_to_a_large_tree_writes_a_few_small_objects(catalog):
    store = Store(catalog)
    entries = {f"n.t{i}": Entry(TableName("n", f"t{i}"), "v", None) for i in range(10_000)}
    root = tree.updated(store, None, entries)
    store.flush()
    before = set(catalog.object_times())
    tree.updated(store, root, {"n.t5": None})
    store.flush()
    assert len(set(catalog.object_times()) - before) <= 4


def test_many_appends_leave_few_manifests_and_keep_the_order(catalog):
    store, listed = Store(catalog), ()
    files = [DataFile(str(i), 1, 1, "", {}) for i in range(1000)]
    for file in files:
        listed = manifests.with_files(store, listed, [file])
    assert manifests.files_of(store, listed) == files and len(listed) < 16
    shorter = manifests.without_files(store, listed, {"999"})
    assert manifests.files_of(store, shorter) == files[:-1] and shorter[:-1] == listed[:-1]


def test_writers_that_start_together_lose_no_commit(tmp_path):
    folder = Project(tmp_path / "p").write({"n.csv": "n\n1\n"})
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda i: folder.run("import", f"t{i}", "n.csv"), range(6)))
    assert len(folder.tables()) == 6 and len(list(folder.client.get_commits())) == 7


def test_a_newer_format_is_refused_untouched(folder):
    folder.load("t", "n\n1\n")
    path = folder.root / ".headrace/catalog.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 3")
    before = path.read_bytes()
    with pytest.raises(headrace.HeadraceError, match="Upgrade Headrace"):
        folder.load("u", "n\n1\n")
    assert path.read_bytes() == before


def test_a_folder_of_other_files_does_not_become_a_lake(project):
    with pytest.raises(headrace.HeadraceError, match="holds files but no lake"):
        headrace.Client(project.root, lake=project.root).build()


@pytest.mark.parametrize("name", ["../x", "a/b", "", "a.b.c", "temp.x", "a\nb", "x" * 300])
def test_a_name_is_never_a_path(folder, name):
    with pytest.raises(headrace.HeadraceError, match=r"name|reserved"):
        folder.load(name, "n\n1\n")


def test_a_name_is_never_sql(folder):
    folder.load("""A"; DROP 'x""", "n\n1\n")
    assert folder.rows('''FROM "a""; drop 'X"''') == [(1,)]


@pytest.mark.parametrize(
    ("ref", "expected"),
    [
        ("mian", '"main"?'),
        ("main~9", "beyond"),
        ("@0000", "no commit"),
        ("run:x", "no run"),
        ("", "not a ref"),
    ],
)
def test_a_wrong_ref_is_named(folder, ref, expected):
    folder.load("t", "n\n1\n")
    with pytest.raises(headrace.HeadraceError) as caught:
        folder.tables(ref=ref)
    assert expected in str(caught.value)
