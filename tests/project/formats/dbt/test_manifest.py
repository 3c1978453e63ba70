"""A project's files as resources: their configuration, names and dependencies."""

import pytest

from headrace.core.errors import ProjectError
from headrace.project.formats.dbt.seeds import seed_columns


def test_configuration_layers(dbt):
    dbt.settings(
        "models: {+tags: a, shop: {+materialized: table, x: {+schema: mart, +meta: {a: 1}}}}"
    )
    dbt.write(
        {
            "models/x/m.sql": "{{ config(alias='own', tags=['c']) }}select 1",
            "models/p.yml": "models: [{name: m, config: {alias: listed, tags: b, meta: {b: 2}}}]",
        }
    )
    model = dbt.resources()["model.m"]
    assert (model.schema, model.alias, model.config["materialized"]) == (
        "main_mart",
        "own",
        "table",
    )
    assert (model.config["tags"], model.config["meta"]) == (["a", "b", "c"], {"a": 1, "b": 2})


def test_the_root_project_rules_a_packages_variables_and_configuration(dbt):
    dbt.settings("vars: {b: root, c: root, d: root, kit: {c: scoped}}\nmodels: {kit: {+alias: z}}")
    dbt.write(
        {
            "packages.yml": "packages: [{local: kit}]",
            "kit/dbt_project.yml": "name: kit\nvars: {a: kit, kit: {b: kit}}",
            "kit/models/k.sql": "{{ config(alias='y') }}{% for v in 'abcd' %}{{ var(v) }} {% endfor %}",
        }
    )
    model = dbt.resources(variables={"d": "given"})["model.kit.k"]
    assert (model.sql.split(), model.alias) == (["kit", "root", "scoped", "given"], "z")


def test_a_custom_schema_macro(dbt):
    body = "{{ custom or target.schema }}_{{ node.resource_type }}"
    dbt.write(
        {
            "macros/a.sql": f"{{% macro generate_schema_name(custom, node) %}} {body} {{% endmacro %}}"
        }
    )
    assert dbt.rendered("{{ config(schema='x') }}{{ this.schema }}") == "x_model"


def test_versions(dbt):
    dbt.write(
        {
            "models/a_v1.sql": "select 1",
            "models/a.sql": "select 2",
            "models/p.yml": """
                models:
                - name: a
                  columns: [{name: id, data_tests: [unique]}]
                  versions: [{v: 1, columns: [{include: all, exclude: [id]}]}, {v: 2}]
            """,
        }
    )
    assert dbt.rendered("{{ ref('a').name }} {{ ref('a', v=1).name }}") == "a_v2 a_v1"
    [test] = [each for each in dbt.manifest.resources.values() if each.test]
    assert (test.name, test.depends_on) == ("unique_a_v2_id", ("model.shop.a.v2",))


def test_a_disabled_model_takes_its_tests_along_and_fails_its_readers(dbt):
    dbt.settings("models: {+enabled: \"{{ var('on', 'false') | as_bool }}\"}")
    dbt.write(
        {
            "models/a.sql": "select 1",
            "models/p.yml": "models: [{name: a, columns: [{name: x, tests: [unique]}]}]",
        }
    )
    assert (dbt.resources(), len(dbt.manifest.disabled)) == ({}, 2)
    assert len(dbt.resources(variables={"on": True})) == 2
    dbt.write({"models/b.sql": "{{ config(enabled=true) }}from {{ ref('a') }}"})
    assert "models/b.sql:1: ref('a') is disabled" in dbt.errors()[0]


@pytest.mark.parametrize(
    "test",
    [
        "accepted_values: {values: [a], where: x > 'a'}",
        "accepted_values: {arguments: {values: [a]}, config: {where: x > 'a'}}",
        "{test_name: accepted_values, values: [a], config: {where: x > 'a'}}",
    ],
)
def test_generic_tests_in_old_and_new_spellings(dbt, test):
    dbt.write(
        {
            "models/a.sql": "select 1",
            "models/p.yml": f"models: [{{name: a, columns: [{{name: x, tests: [{test}]}}]}}]",
        }
    )
    [found] = [each for each in dbt.resources().values() if each.test]
    dbt.database.execute("create table a as select unnest(['A', 'a', 'b', 'b']) x")
    assert (found.name, dbt.database.execute(found.sql)[1]) == (
        "accepted_values_a_x__a",
        [("b", 2)],
    )


def test_the_other_kinds_of_resource(dbt):
    dbt.settings("on-run-end: ['select 1']")
    dbt.write(
        {
            "models/py.py": "def model(dbt, session):\n  dbt.config(materialized='table')\n  return dbt.source('raw', 't')",
            "snapshots/s.sql": "{% snapshot old %}{{ config(target_schema='h') }}from {{ ref('py') }}{% endsnapshot %}",
            "tests/singular.sql": "from {{ ref('old') }}",
            "models/d.md": "{% docs about %} Orders. {% enddocs %}",
            "models/p.yml": """
                sources:
                - name: raw
                  meta: {external_location: "data/{name}.csv"}
                  tables: [{name: t, description: "{{ doc('about') }}"}]
                snapshots: [{name: new, relation: "source('raw', 't')"}]
                exposures: [{name: board, depends_on: ["ref('new')"]}]
                unit_tests: [{name: u, model: py}]
            """,
        }
    )
    found = dbt.resources()
    assert {key: [d.replace(".shop.", ".") for d in r.depends_on] for key, r in found.items()} == {
        "source.raw.t": [],
        "model.py": ["source.raw.t"],
        "snapshot.old": ["model.py"],
        "snapshot.new": ["source.raw.t"],
        "test.singular": ["snapshot.old"],
        "exposure.board": ["snapshot.new"],
        "unit_test.py.u": ["model.py"],
        "operation.shop-on-run-end-0": [],
    }
    assert found["snapshot.new"].sql == "select * from 'data/t.csv'"
    assert (found["snapshot.old"].schema, found["source.raw.t"].properties["description"]) == (
        "h",
        "Orders.",
    )


def test_seed_types(dbt):
    dbt.settings("seeds: {+column_types: {own: text}}")
    dbt.write(
        {
            "seeds/s.csv": "zeros,whole,part,flag,word,day,at,mixed,empty,own\n"
            "007,1.0,1.5,true,yes,2020-01-01,2020-01-01T10:00:00Z,2020-01-01,,1\n"
            "null,2,2,False,no,,,2020-01-01 10:00:00,,2\n"
        }
    )
    types = " ".join(seed_columns(dbt.root, dbt.resources()["seed.s"]).values())
    assert types == "INTEGER INTEGER DOUBLE BOOLEAN VARCHAR DATE TIMESTAMP VARCHAR INTEGER text"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"profiles.yml": "shop: {target: a, outputs: {a: {type: snowflake}}}"}, "type: duckdb"),
        ({"packages.yml": "packages: [{package: a/b}]"}, "headrace deps"),
        ({"models/a.sql": "{{ ref('b') }}", "models/b.sql": "{{ ref('a') }}"}, "in a circle"),
        ({"models/a.sql": "1", "models/x/a.sql": "2"}, "Duplicate"),
        ({"models/a.sql": "1", "models/b.sql": "{{ config(alias='A') }}"}, "also builds"),
        ({"models/p.yml": "models: {a: 1}"}, "must be a list"),
        ({"models/p.yml": "a: &a [*a]"}, "nests over"),
        ({"macros/a.sql": "{% macro a() %}"}, "never ends"),
        (
            {"models/a.sql": "{% if execute %}{{ ref('b') }}{% endif %}", "models/b.sql": "1"},
            "depends_on",
        ),
        ({"models/a.sql": "{{ env_var('DBT_ENV_SECRET_X') }}"}, "is a secret"),
    ],
)
def test_mistakes(dbt, files, message):
    try:
        errors = dbt.write(files).errors()
    except ProjectError as error:
        errors = [str(error)]
    assert message in errors[0]
