"""What a faulty model or test of a dbt project stops, and what it leaves alone."""

import pytest

from headrace import HeadraceError

MACROS = "{% macro late() %}{% if execute %}{{ exceptions.raise_compiler_error('no way') }}{% endif %}1{% endmacro %}"
FAULTS = {
    "select nope from {{ ref('good') }}": "nope",
    "selec * from {{ ref('good') }}": "syntax error",
    "select {{ late() }} id from {{ ref('good') }}": "no way",
    "select * from far.away.orders, {{ ref('good') }}": "too many parts",
    "{{ config(materialized='odd') }} select * from {{ ref('good') }}": "odd",
}


@pytest.mark.parametrize("kind", ["models", "seeds", "snapshots"])
def test_what_cannot_be_parsed_is_reported(dbt, kind):
    dbt.settings(f"{kind}: {{+enabled: maybe}}").write(
        {
            "models/m.sql": "select 1 id",
            "models/m.yml": "models: [{name: m, columns: [{name: id, tests: [unique]}]}]\n"
            "unit_tests: [{name: u, model: m, given: [], expect: {rows: [{id: 1}]}}]",
            "seeds/s.csv": "id\n1\n",
            "snapshots/h.sql": "{% snapshot h %}{{ config(strategy='check', unique_key='id', check_cols='all') }} select 1 id{% endsnapshot %}",
        }
    )
    with pytest.raises(HeadraceError, match="must be true or false"):
        dbt.build()


@pytest.mark.parametrize(("sql", "message"), FAULTS.items())
def test_a_faulty_model_stops_only_a_build_that_selects_it(dbt, sql, message):
    dbt.write(
        {
            "macros/late.sql": MACROS,
            "models/good.sql": "select 1 id",
            "models/bad.sql": sql,
            "models/after.sql": "select * from {{ ref('bad') }}",
            "models/m.yml": "models: [{name: bad, columns: [{name: id, tests: [unique]}]}]",
        }
    )
    dbt.build(exclude="bad+")
    assert dbt.rows("from main.good") == [(1,)]
    for options in ({}, {"select": "good+"}):
        with pytest.raises(HeadraceError, match=message):
            dbt.build(**options)


def test_a_faulty_test_stops_only_a_build_that_selects_it(dbt):
    dbt.write(
        {
            "macros/late.sql": MACROS,
            "models/good.sql": "select 1 id",
            "tests/late.sql": "select {{ late() }} from {{ ref('good') }}",
            "models/m.yml": "models: [{name: good, columns: [{name: nope, tests: [unique]}]}]",
        }
    )
    for left_out, message in (("late", "nope"), ("test_type:generic", "no way")):
        with pytest.raises(HeadraceError, match=message):
            dbt.build(exclude=left_out)
    dbt.build(exclude="resource_type:test")
    assert dbt.rows("from main.good") == [(1,)]


def test_a_faulty_analysis_stops_no_build(dbt):
    files = {"macros/late.sql": MACROS, "analyses/a.sql": "select {{ late() }}"}
    dbt.write(files | {"models/good.sql": "select 1 id"}).build()
    assert dbt.rows("from main.good") == [(1,)]


def test_a_sql_fixture_is_a_template(dbt):
    dbt.write(
        {
            "models/a.sql": "select 1 id",
            "models/m.sql": "select id * 2 id from {{ ref('a') }}",
            "tests/fixtures/f.sql": "select {{ 1 + 2 }} id",
            "models/m.yml": "unit_tests: [{name: u, model: m, expect: {rows: [{id: 6}]}, "
            "given: [{input: ref('a'), format: sql, fixture: f}]}]",
        }
    ).build()
    assert dbt.rows("from main.m") == [(2,)]


def test_a_faulty_model_stops_no_operation(dbt):
    macro = (
        "{% macro land() %}{% do run_query('create table main.raw as select 1 id') %}{% endmacro %}"
    )
    dbt.write({"macros/land.sql": macro, "models/bad.sql": "select nope"})
    dbt.client.run_operation("land")
    assert dbt.rows("from main.raw") == [(1,)]
