"""Protected branches, and builds by way of another branch."""

import pytest

import headrace
from headrace.core.results import Started
from headrace.lake.lake import Lake
from headrace.lake.versioning import branches
from headrace.lake.versioning.commits import CommitMetadata, stage
from headrace.lake.versioning.ref_names import MAIN
from tests.support.tables import on_both_lakes
from tests.support.terminal import invoke

AUDITED = "MODEL (columns (n (audits [unique])));\nFROM numbers"
TASK = """\
from headrace.tasks import task
@task
def tell(ctx):
    with open("told.txt", "a") as file:
        file.write(ctx.branch)
"""


def refused(call, *arguments, match="is protected", **options):
    with pytest.raises(headrace.HeadraceError, match=match):
        call(*arguments, **options)


@on_both_lakes
def test_a_protected_branch_takes_only_merges_of_passed_builds(project, new_lake):
    client = project.client
    for n in (1, 2):
        project.load("numbers", f"n\n{n}\n", mode="append")
    project.write({"checked.sql": AUDITED, "other.sql": "SELECT 1 AS x"}).build()
    client.create_branch("live")
    client.create_namespace("empty")
    tip = client.protect_branch("main").hash
    client.protect_branch("live")
    assert "main (protected)" in invoke(project.root, "branch", "ls")
    refused(project.build)
    refused(project.load, "numbers", "n\n3\n", mode="append")
    refused(client.rollback)
    refused(client.delete_table, "other")
    refused(client.compact_table, "numbers")
    refused(client.create_namespace, "new")
    refused(client.delete_namespace, "empty")
    refused(client.rename_branch, "live", "dead")
    refused(client.delete_branch, "live", discard="*")
    assert project.build(dry_run=True).status == client.audit().status == "success"

    project.load("numbers", "n\n4\n4\n", mode="append", branch="dev")
    refused(project.build, branch="dev", match="unique")
    project.write({"other.sql": "SELECT 2 AS x"}).build(branch="dev", select="other")
    for options in ({}, {"message": "Anyway"}):
        refused(client.merge, "dev", match=r"no build has passed .*Import public.num", **options)
    refused(project.build, via="dev", select="other", match="no build has passed")
    assert project.tip() == tip

    project.build(branch="part", select="other")
    project.load("unread", "n\n1\n", branch="loaded")
    project.build(branch="loaded")
    project.load("unread", "n\n2\n", mode="append", branch="loaded")
    refused(client.merge, "loaded")
    assert project.built(branch="loaded") == []
    client.gc(older_than="0s", grace="0s")
    assert [client.merge(each).how for each in ("part", "loaded")] == ["fast-forward", "three-way"]
    client.unprotect_branch("main")
    client.rollback()
    assert client.get_protected_branches() == ["live"]


@pytest.mark.lake("folder")
def test_protection_stops_a_write_that_began_before_it(project):
    project.load("numbers", "n\n1\n")
    with Lake.open(project.root / ".headrace") as lake:

        def onto(tip):
            project.client.protect_branch("main")
            return stage(tip, {tip.entries()[0].name: None}, CommitMetadata("Drop"))

        refused(branches.advance, lake.store, MAIN, onto)
    copy = project.root.parent / "copy"
    project.client.copy_lake(copy)
    assert headrace.Client(project.root, lake=copy).get_protected_branches() == ["main"]


def test_a_week_of_nightly_builds(project):
    client, told = project.client, project.root / "told.txt"
    project.write(
        {
            "headrace.toml": 'name = "shop"\n[exports.out]\nto = "out/"\nselect = ["checked"]\n',
            "checked.sql": AUDITED,
            "tasks/tell.py": TASK,
        }
    )
    project.load("numbers", "n\n1\n", branch="nightly")
    client.protect_branch("main")

    def night(rows, **options):
        result = project.build(via="nightly", **options)
        assert result.commit == project.tip() == client.get_branch("nightly").hash
        assert project.rows("FROM checked ORDER BY n") == [(n,) for n in rows]
        assert not any(each.changed for each in client.run_exports())
        return result

    first = night([1])
    assert (first.branch, first.published) == ("main", ("public.checked", "public.numbers"))
    assert [node.id for node in first.nodes] == ["model:checked", "task:tell", "export:out"]
    assert night([1], python=False).published == ()

    project.load("numbers", "n\n4\n4\n", mode="append", branch="nightly")
    assert "unique" in project.error(via="nightly")
    assert told.read_text() == "main"
    project.write({"tasks/tell.py": None})
    client.rollback(branch="nightly")
    project.load("numbers", "n\n2\n", mode="append", branch="nightly")
    project.load("notes", "n\n7\n", branch="pr")
    project.build(via="pr")
    night([1, 2])
    assert project.rows("FROM notes") == [(7,)]

    def meanwhile(event):
        if event == Started("model:checked") and not client.has_branch("hotfix"):
            project.write({"checked.sql": f"{AUDITED} WHERE n = 2"}).build(via="hotfix")

    project.write({"checked.sql": f"{AUDITED} WHERE n = 1"})
    racing = headrace.Client(project.root, listener=meanwhile)
    refused(racing.build, via="nightly", match="Another writer changed public.checked on main")
    project.write({"checked.sql": f"{AUDITED} WHERE n = 1"})
    night([1])

    project.load("notes", "n\n8\n", mode="replace", branch="nightly")
    project.load("notes", "n\n9\n", mode="replace", branch="again")
    project.build(via="again")
    assert "headrace merge main --into nightly" in project.error(via="nightly")
    assert "to be merged into" in project.error(via="main")
    assert "takes no --via" in project.error(via="nightly", dry_run=True)
