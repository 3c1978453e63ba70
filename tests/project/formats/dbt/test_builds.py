"""dbt projects built on a lake."""

import pytest

SHOP = {
    "seeds/raw.csv": "id,amount\n1,5\n2,7\n",
    "models/doubled.sql": "{{ config(materialized='ephemeral') }}select id, amount * 2 amount from {{ ref('raw') }}",
    "models/total.sql": "{{ config(materialized='table', schema='mart') }}select sum(amount) n from {{ ref('doubled') }}",
}


def test_a_build_follows_seeds_macros_and_environment_variables(dbt, monkeypatch):
    dbt.write(SHOP).build()
    assert dbt.rows("from main_mart.total") == [(24,)]
    assert dbt.built() == []
    dbt.write({"seeds/raw.csv": "id,amount\n1,1\n"})
    dbt.write({"macros/a.sql": "{% macro factor() %}{{ env_var('FACTOR', 3) }}{% endmacro %}"})
    dbt.edit("models/doubled.sql", "* 2", "* {{ factor() }}")
    dbt.build()
    assert dbt.rows("from main_mart.total") == [(3,)]
    monkeypatch.setenv("FACTOR", "4")
    assert dbt.built() == ["total"]
    assert dbt.rows("from main_mart.total") == [(4,)]


@pytest.mark.parametrize(
    ("config", "fails"),
    [
        ("", True),
        ("severity: warn", False),
        ("error_if: '> 2'", False),
        ("error_if: '> 1'", True),
        ("error_if: '> 1', limit: 1", False),
    ],
)
def test_a_tests_options_decide_together(dbt, config, fails):
    test = f"accepted_values: {{values: [0], config: {{{config}}}}}"
    dbt.write(
        SHOP | {"seeds/p.yml": f"seeds: [{{name: raw, columns: [{{name: id, tests: [{test}]}}]}}]"}
    )
    result = dbt.failure() if fails else dbt.build()
    assert {check.status for check in result.checks} - {"passed"} == {
        "failed" if fails else "warned"
    }


def test_what_cannot_run_yet_is_an_error_that_names_it(dbt):
    dbt.write({"models/a.sql": "{{ config(materialized='dynamic_table') }}select 2"})
    [problem] = dbt.problems()
    assert '"dynamic_table"' in problem


def test_a_variable_that_becomes_set_ends_the_reuse_of_a_compile(dbt, monkeypatch):
    monkeypatch.setattr("headrace.cache.dependencies.is_settled", lambda *_: True)
    monkeypatch.setenv("A", "1")
    dbt.write({"models/m.sql": "select {{ env_var('A') }} + {{ env_var('B', 0) }}"}).build()
    assert dbt.built() == []
    monkeypatch.setenv("B", "2")
    assert (dbt.built(), dbt.rows("from m")) == (["m"], [(3,)])
    assert dbt.write({"models/new/n.sql": "select 1"}).built() == ["n"]
