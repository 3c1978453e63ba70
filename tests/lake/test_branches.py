"""Branches, tags, namespaces, history, and names that read another branch."""

import pytest

import headrace
from tests.support.projects import Project
from tests.support.samples import SHOUT
from tests.support.tables import add, numbers, on_both_lakes


def test_a_session_at_the_command_line(project):
    run = project.run
    add(project, 1)
    run("checkout", "-b", "dev")
    add(project, 2)
    assert (numbers(project), numbers(project, "main")) == ([1, 2], [1])
    run("branch", "rename", "dev", "try")
    assert [(b["name"], b["current"]) for b in project.json("branch", "ls")] == [
        ("main", False),
        ("try", True),
    ]
    run("tag", "create", "v1")
    assert "2 files to 1" in run("table", "compact", "t").stdout
    run("table", "revert", "t", "--from", "main")
    run("namespace", "create", "marts")
    run("table", "rm", "t")
    run("rollback")
    assert numbers(project) == [1] and numbers(project, "v1") == [1, 2]
    subjects = [commit["message"].split()[0] for commit in project.json("log", "-n", "5")]
    assert subjects == ["Roll", "Drop", "Create", "Revert", "Compact"]
    project.client.checkout("main")
    undo = run("branch", "rm", "try", "--discard", "t").stdout.partition("To undo: headrace")[2]
    run(*undo.split())
    assert project.client.has_namespace("marts", "try")


@on_both_lakes
def test_every_form_of_ref_can_be_read_and_can_start_a_branch(project):
    first = add(project, 1).commit
    project.client.create_tag("v1")
    add(project, 2)
    project.client.create_tag("v2")
    forms = ["v1", f"@{first[:8]}", f"main@{first}", "main~1", "v2~1", f"@{project.tip()}~1"]
    for index, ref in enumerate(forms):
        assert project.client.create_branch(f"b{index}", ref).hash == first
        assert numbers(project, ref) == [1]
    with pytest.raises(headrace.NotFoundError, match="is not on b0"):
        numbers(project, f"b0@{project.tip()}")


def test_the_current_branch_belongs_to_the_working_copy(project, tmp_path):
    one, two = (
        headrace.Client(Project(tmp_path / name).root, lake=tmp_path / "lake") for name in "ab"
    )
    one.checkout(one.create_branch("dev"))
    assert (one.current_branch, two.current_branch) == ("dev", "main")
    with pytest.raises(headrace.LakeError, match="current branch"):
        one.delete_branch("dev")
    two.delete_branch("dev")
    with pytest.raises(headrace.NotFoundError, match="checkout main"):
        one.create_namespace("marts")


def test_a_tag_never_moves_and_main_never_goes(project):
    client = project.client
    tip = add(project, 1).commit
    client.create_tag("v1")
    project.write({"a.sql": "SELECT 1 n"})
    for refused in (
        lambda: add(project, 2, branch="v1"),
        lambda: add(project, 2, branch="V1"),
        lambda: client.build(branch="v1"),
        lambda: client.merge("main", "v1"),
        lambda: client.rollback("main~1", "v1"),
        lambda: client.checkout("v1"),
        lambda: client.create_branch("MAIN"),
        lambda: client.create_tag("main"),
        lambda: client.delete_branch("main"),
        lambda: client.rename_branch("main", "trunk"),
    ):
        with pytest.raises(headrace.HeadraceError):
            refused()
    assert [(r.name, r.hash) for r in (*client.get_branches(), *client.get_tags())] == [
        ("main", tip),
        ("v1", tip),
    ]


def test_rollback_and_revert_add_to_history(project):
    client = project.client
    add(project, 1)
    add(project, 1, table="u")
    before = add(project, 2).commit
    client.rollback("main~2")
    assert (project.tables(), numbers(project)) == (["public.t"], [1])
    with pytest.raises(headrace.ExistsError, match="replace=True"):
        client.revert_table("t", source_ref="main~1")
    client.revert_table("u", source_ref="main~1")
    commits = list(client.get_commits(limit=3))
    assert [c.tables for c in commits[:2]] == [("public.u",), ("public.t", "public.u")]
    assert commits[2].hash == before


def test_a_namespace_goes_only_when_it_is_empty(project):
    client = project.client
    add(project, 1, table="Raw.t")
    with pytest.raises(headrace.LakeError, match="holds t"):
        client.delete_namespace("raw")
    with pytest.raises(headrace.ExistsError):
        client.create_namespace("RAW")
    assert client.create_namespace("RAW", if_not_exists=True).name == "Raw"
    client.delete_table("raw.T")
    client.delete_namespace("raw")
    assert not client.has_namespace("raw") and client.get_namespace("raw", "main~1").name == "Raw"


def test_one_query_compares_branches_with_their_own_views_and_functions(project):
    project.write(
        {
            "t.sql": "SELECT 1 n",
            "hidden.sql": "MODEL (materialized none); SELECT n + 1 n FROM t",
            "v.sql": "MODEL (materialized view); SELECT scaled(n) n FROM hidden",
            "w.sql": "MODEL (materialized view); SELECT v.n + t.n n FROM v, public.t",
            "functions/sql/scaled.sql": "FUNCTION (arguments (x INT), returns INT);\nx * 10",
            "functions/sql/top.sql": "FUNCTION (returns table (n INT));\nSELECT max(n) n FROM t",
            "functions/python/shout.py": SHOUT,
        }
    ).build()
    project.edit("t.sql", "1", "2")
    project.edit("functions/sql/scaled.sql", "10", "100")
    project.edit("functions/python/shout.py", "upper", "title")
    project.build(branch="feature/x")
    parts = "(FROM {0}.w), (FROM {0}.top()), {0}.scaled(1), {0}.shout('ab')"
    sql = "SELECT " + ", ".join(
        map(parts.format, ['"public__Feature/x"', "public__main", "public"])
    )
    theirs, ours = (302, 2, 100, "Ab"), (21, 1, 10, "AB")
    assert project.rows(sql) == [(*theirs, *ours, *ours)]
    assert project.rows(sql, ref="feature/x") == [(*theirs, *ours, *theirs)]


def test_a_name_on_a_branch_has_one_meaning(project):
    client = project.client
    add(project, 1, table="marts.t")
    add(project, 2, table="marts__old.t")
    client.create_branch("dev")
    assert numbers(project, table="marts__old.t") == [2]
    for refused in (
        lambda: client.create_branch("old"),
        lambda: client.rename_branch("dev", "OLD"),
        lambda: client.create_branch("old__dev"),
        lambda: add(project, 3, table="marts.t", branch="old"),
        lambda: client.create_namespace("marts__dev"),
        lambda: add(project, 3, table="marts__dev.t"),
    ):
        with pytest.raises(headrace.LakeError, match="would mean both"):
            refused()
    with pytest.raises(headrace.NotFoundError, match='a branch "nope"'):
        numbers(project, table="marts__nope.t")
    with pytest.raises(headrace.NotFoundError, match=r"dev has no table marts\.u"):
        numbers(project, table="marts__dev.u")
    project.write({"a.sql": "FROM marts__dev.t"})
    assert "marts__dev" in project.error()


@pytest.mark.parametrize(
    "name", ["../x", "a/../../x", "/x", "a'; DROP TABLE refs; --", 'a"b', "a b", "a\n", "", "-x"]
)
def test_a_ref_name_is_never_a_path_or_sql(project, name):
    client = project.client
    add(project, 1)
    for call in (client.create_branch, client.create_tag, client.checkout, client.merge):
        with pytest.raises(headrace.LakeError):
            call(name)
    with pytest.raises(headrace.LakeError):
        add(project, 2, branch=name)
    assert not client.has_branch(name) and not client.has_tag(name)
    assert [branch.name for branch in client.get_branches()] == ["main"]


def test_odd_table_column_and_partition_names_stay_names(project, tmp_path):
    table, values = """a'b"; --""", ["../../x", "'; --", "a/b", '"']
    listed = ", ".join("'" + value.replace("'", "''") + "'" for value in values)
    header = "-- headrace: materialization_strategy=APPEND\n-- headrace: partitioned_by=p\n"
    project.write({"t.sql": f'{header}SELECT unnest([{listed}]) p, 1 "../c\'"'}).build()
    project.build()
    assert project.client.compact_table("t").files_after == 4
    add(project, 1, table=table)
    add(project, 2, table=table, branch="a.b/c-d")
    [change] = project.client.diff("main", "a.b/c-d", rows=True).tables
    assert (change.table, change.rows.added) == (f"public.{table}", 1)
    project.client.merge("a.b/c-d")
    project.client.gc(older_than="0", grace="0")
    assert project.client.scan(table).num_rows == 2
    assert sorted(project.rows("FROM t")) == sorted([(value, 1) for value in values] * 2)
    assert not list(tmp_path.rglob("x*"))
