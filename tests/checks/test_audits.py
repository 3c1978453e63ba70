"""Audits, and the freshness of sources."""

import pytest

import headrace

ORDERS = "FROM (VALUES (1, 'new', 7), (2, 'lost', 8), (3, NULL, NULL)) t(id, status, customer)"


def statuses(result):
    return {check.id: check.status for check in result.checks}


@pytest.mark.parametrize(
    ("column", "shown"),
    [
        ("status (audits [accepted_values (values [new, paid])])", "status=lost"),
        ('customer (audits [relationships (to __ref("customers"), field "id")])', "customer=8"),
        ("id (audits [at_most (limit 2)])", "id=3"),
    ],
)
def test_a_failed_audit_shows_its_count_and_rows_and_publishes_nothing(project, column, shown):
    project.write(
        {
            "audits/generic/at_most.sql": "AUDIT ();\nFROM @relation WHERE @column > @limit",
            "models/customers.sql": "SELECT 7 id",
            "models/orders.sql": f"MODEL (columns ({column}));\n{ORDERS}",
        }
    )
    error = project.error()
    assert "found 1 row." in error and shown in error


def test_a_singular_audit_can_warn_and_runs_alone_on_the_published_tables(project):
    project.write(
        {
            "models/orders.sql": ORDERS,
            "audits/singular/none_lost.sql": "AUDIT (severity warn);\nFROM orders WHERE status = 'lost'",
        }
    )
    assert statuses(project.build()) == {"audit:none_lost": "warned"}
    tip = project.tip()
    project.edit("audits/singular/none_lost.sql", "warn", "error")
    project.edit("models/orders.sql", "lost", "paid")
    assert "status=lost" in project.run("audit", code=1).stderr
    assert project.tip() == tip


def test_audits_are_bound_at_compile_time(project):
    project.write(
        {
            "models/orders.sql": ORDERS,
            "audits/singular/a.sql": "AUDIT ();\nFROM orders\nWHERE state = 1",
        }
    )
    [problem] = project.problems()
    assert problem.startswith("audits/singular/a.sql:3")


def test_a_python_model_takes_the_same_audits(project):
    project.write(
        {
            "models/m.py": """
        import headrace

        @headrace.model(audits=[{"accepted_values": {"column": "n", "values": [1]}}])
        def m():
            return [{"n": 1}, {"n": 2}]
    """
        }
    )
    assert "n=2" in project.error()


def test_a_selection_leaves_out_the_audits_of_what_is_not_built(project):
    audit = 'customer (audits [relationships (to __ref("customers"), field "id")])'
    project.write(
        {
            "models/customers.sql": "SELECT 7 id",
            "models/orders.sql": f"MODEL (columns ({audit}));\n{ORDERS}",
        }
    )
    assert not project.build(select="customers").checks


def test_freshness_compares_each_source_with_its_policy(project):
    project.load("old", "at\n2020-01-01 00:00:00\n")
    project.write(
        {
            "sources/s.yml": """
        sources:
          - {name: imported, table: old, freshness: {age_policy: {error_after: 1h}}}
          - {name: late, table: old, freshness: {column: at, age_policy: {warn_after: 1d, error_after: 36500d}}}
          - name: dead
            table: old
            freshness: {query: SELECT max("at") FROM old, age_policy: {warn_after: 1d, error_after: 2d}}
    """
        }
    )
    with pytest.raises(headrace.BuildError) as caught:
        project.client.freshness()
    assert statuses(caught.value.result) == {
        "freshness:imported": "passed",
        "freshness:late": "warned",
        "freshness:dead": "failed",
    }
    assert "imported is at" in project.run("freshness", "--exclude", "dead").stdout
    assert not project.build().checks


@pytest.mark.parametrize(
    ("value", "listed", "status"),
    [
        ("1", "1.4, 2", "warned"),
        ("1.27", "1.274", "warned"),
        ("1.50", "1.5, other", "passed"),
        ("'07'", "7", "warned"),
        ("true", "true", "passed"),
        ("DATE '2026-01-02'", "'2026-01-02'", "passed"),
    ],
)
def test_accepted_values_are_not_rounded_to_the_columns_type(project, value, listed, status):
    audit = f"accepted_values (values [{listed}], severity warn)"
    project.write({"m.sql": f"MODEL (columns (kind (audits [{audit}]))); SELECT {value} AS kind"})
    assert [check.status for check in project.build().checks] == [status]
