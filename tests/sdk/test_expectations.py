import pyarrow as pa
import pytest

from headrace import standard_expectations as standard


def expecting(project, body):
    project.load("raw", "n\n1\n")
    return project.write(
        {
            "a.sql": "SELECT 2 AS n",
            "b.sql": "MODEL (materialized none); FROM a",
            "checks.py": f"""
                @expectation()
                def holds(b: Annotated[pa.Table, Model("b")], raw=Model("raw", columns=["n"])) -> bool:
                    print("checking")
                    {body}
            """,
        }
    )


@pytest.mark.parametrize(
    "verdict", ["b['n'][0] != raw['n'][0]", "pa.scalar(True)", "b['n'].to_numpy().all()"]
)
def test_a_pass_publishes_and_is_reused(project, verdict):
    expecting(project, f"return {verdict}")
    for _ in range(2):
        assert [(c.id, c.status) for c in project.build().checks] == [
            ("expectation:holds", "passed")
        ]
    assert project.printed() == ["checking"]
    assert project.client.dag()["checks"][0]["checked_asset_ids"] == ["model:b", "source:raw"]
    project.load("raw", "n\n3\n", mode="replace")
    assert project.built() == [] and project.printed() == ["checking"] * 2


def test_false_blocks_the_commit_unless_the_run_is_not_strict(project):
    assert (
        "checks.py:6: Expectation holds returned False"
        in expecting(project, "return False").error()
    )
    done = project.run("build", "--no-strict")
    assert "warning: checks.py:6" in done.stderr and "1 warned" in done.stdout
    assert "public.a" in project.tables()
    assert project.failure().checks[0].status == "failed"


@pytest.mark.parametrize(
    "body", ["return 1", "return None", "return 'yes'", "return pa.scalar(None, pa.bool_())"]
)
def test_a_result_that_is_not_a_boolean_is_an_error(project, body):
    assert "not a boolean" in expecting(project, body).error(strict=False)


def test_a_failed_assert_stops_the_run_at_once(project):
    expecting(project, "assert False, 'too few'")
    project.write({"slow.sql": "SELECT max(hash(range)) FROM range(1000000000000)"})
    result = project.failure(strict=False)
    assert result.errors[0].startswith("checks.py:8: holds failed: AssertionError: too few")
    assert {node.id: node.status for node in result.nodes}["model:slow"] == "skipped"


def test_an_expectation_on_a_lake_table_guards_its_readers(bauplan):
    bauplan.load("raw", "n,m\n,1\n")
    bauplan.write(
        {
            "a.sql": "FROM raw",
            "expectations.py": """
                import bauplan
                from bauplan.standard_expectations import expect_column_no_nulls
                @bauplan.expectation()
                def filled(data=bauplan.Model("raw")):
                    return expect_column_no_nulls(data, "n") and bauplan.standard_expectations is not None
            """,
        }
    )
    assert [node.status for node in bauplan.failure().nodes] == ["skipped"]


TABLE = pa.table(
    {
        "n": [1, 2, 3],
        "gap": [1, None, 1],
        "none": pa.nulls(3),
        "s": ["a", "b", "c"],
        "both": ["a-1", "b-2", "c-3"],
    }
)


@pytest.mark.parametrize(
    ("name", "passing", "failing"),
    [
        ("no_nulls", ["n"], ["gap"]),
        ("some_null", ["gap"], ["n"]),
        ("all_null", ["none"], ["gap"]),
        ("all_unique", ["n"], ["gap"]),
        ("not_unique", ["gap"], ["s"]),
        ("accepted_values", ["gap", [1, None]], ["gap", [1]]),
        ("equal_concatenation", ["both", ["s", "n"], "-"], ["both", ["s", "n"]]),
        ("mean_greater_than", ["n", 1.9], ["n", 2]),
        ("mean_greater_or_equal_than", ["n", 2], ["none", 0]),
        ("mean_smaller_than", ["gap", 1.1], ["n", 2]),
        ("mean_smaller_or_equal_than", ["n", 2], ["n", 1.9]),
    ],
)
def test_standard_expectations(name, passing, failing):
    function = getattr(standard, f"expect_column_{name}")
    assert function(TABLE, *passing) is True and function(TABLE, *failing) is False


def test_asserts_hold_even_if_python_is_told_to_optimize(project, monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    assert "AssertionError" in expecting(project, "assert False; return True").error()
