"""Audits read what changed, and hold for the whole table."""

import pytest

from headrace.checks import audits

SOURCES = """
    sources:
      - name: raw
        table: t
        columns:
          - name: id
            audits: [unique, not_null]
          - name: kind
            audits:
              - accepted_values: {values: [a, b]}
          - name: parent
            audits:
              - relationships: {to: '__source("parents")', field: id}
      - name: parents
        table: p
"""
FILES = {
    "sources/raw.yml": SOURCES,
    "models/m.sql": 'MODEL (columns (half (audits [unique]))); SELECT id // 2 AS half, kind FROM __source("raw")',
    "audits/singular/few.sql": "AUDIT (); SELECT parent FROM t GROUP BY 1 HAVING count(*) > 6",
}


@pytest.fixture
def whole(project, monkeypatch):
    """A built project. Gives the names of the audits that then run whole."""
    ran = []

    def violation(session, audit, table):
        ran.append(audit.name)
        return audits.violation(session, audit, table)

    monkeypatch.setattr("headrace.runner.audit_baselines.LEAST_SIZE", 0)
    monkeypatch.setattr("headrace.runner.checks.violation", violation)
    for half in (range(5000), range(5000, 5010)):
        parents(project, half)
    add(project, *(f"{2 * n},a,{n // 5}" for n in range(10_000)))
    project.write(FILES).build()
    ran.clear()
    return ran


def add(project, *rows):
    project.load("t", "\n".join(["id,kind,parent", *rows, ""]), mode="append")


def parents(project, ids):
    project.load("p", "\n".join(["id", *map(str, ids), ""]), mode="append")


def test_good_rows_need_no_whole_audit(project, whole):
    add(project, "20000,b,5005", "20002,a,")
    parents(project, [6000])
    assert {check.status for check in project.build().checks} == {"passed"}
    assert set(whole) <= {"not_null"}  # The files' statistics answer it.


@pytest.mark.parametrize(
    "rows, name",
    [
        (["4,a,3000"], "unique"),
        (["30000,a,3000", "30000,a,3000"], "unique"),
        (["5,a,3000"], "unique"),  # In the model only.
        ([",a,3000"], "not_null"),
        (["30000,c,3000"], "accepted_values"),
        (["30000,a,9999"], "relationships"),
        (["30000,a,1", "30002,a,1"], "few"),
    ],
)
def test_a_bad_row_fails_as_in_a_whole_run(project, whole, rows, name):
    add(project, *rows)
    error = project.error()
    assert f"Audit {name} failed" in error and set(whole) - {"not_null"} <= {name}
    add(project, "40000,a,4000")
    assert project.error() == error == project.error(cache=False)


def test_a_deleted_parent_fails(project, whole):
    before = project.tip()
    parents(project, [7000])
    add(project, "30000,a,7000")
    project.build()
    project.client.revert_table("p", source_ref=f"@{before}", replace=True)
    assert "Audit relationships failed" in project.error()


def test_an_ephemeral_model_is_not_run_whole_for_its_audits(project, whole):
    staged = "MODEL (materialized none, columns (id (audits [unique]))); SELECT id + 1 AS id FROM t"
    project.write({"models/staged.sql": staged, "models/out.sql": "FROM staged"}).build()
    whole.clear()
    add(project, "20000,b,3000")
    [node] = (node for node in project.build().nodes if node.id == "model:staged")
    assert node.rows is None and "unique" not in whole
    project.write({"models/m.sql": None, "sources/raw.yml": None})
    add(project, "20000,a,3000")
    assert 'column "id" of public.staged repeats 1 value' in project.error()


def test_an_incremental_table(project, whole):
    header = "materialized incremental, incremental_strategy append, cursor id, cursor_type integer"
    model = f"MODEL ({header}, columns (code (audits [unique]))); SELECT id, id % 30000 code FROM t"
    project.write({"models/log.sql": model, "models/m.sql": None}).build()
    whole.clear()
    add(project, "20000,a,3000")
    project.build()
    assert "unique" not in whole
    add(project, "30002,a,3000")
    assert 'column "code" of public.log repeats 1 value' in project.error()


def test_a_warning_is_no_pass(project, whole):
    project.edit("audits/singular/few.sql", "AUDIT ()", "AUDIT (severity warn)")
    for rows in (["30000,a,1", "30002,a,1"], ["30004,a,3000"]):
        add(project, *rows)
        assert [c.status for c in project.build().checks].count("warned") == 1
