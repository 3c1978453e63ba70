"""dbt's selectors. The expected names are those that `dbt ls` gives for this project."""

import time

import pytest

from headrace.core.errors import LakeError, ProjectError

PROJECT = {
    "seeds/raw.csv": "id\n1\n",
    "models/staging/stg.sql": "{{ config(tags=['daily']) }}select id from {{ ref('raw') }}",
    "models/staging/other.sql": "select 1 id",
    "models/inner_step.sql": "{{ config(materialized='ephemeral') }}from {{ ref('stg') }}",
    "models/marts/orders.sql": "{{ config(materialized='table', meta={'owner': 'ann'}) }}select id from {{ ref('inner_step') }} join {{ ref('other') }} using (id)",
    "models/marts/eu/report.sql": "from {{ ref('orders') }}",
    "models/marts/p.yml": """
        models:
          - name: orders
            columns: [{name: id, data_tests: [{unique: {name: u}}, {relationships: {name: r, arguments: {to: "ref('stg')", field: id}}}]}]
        exposures:
          - {name: board, type: dashboard, owner: {name: ann}, depends_on: ["ref('other')"]}
        """,
    "tests/one.sql": "{{ config(tags=['slow']) }}from {{ ref('stg') }} where id < 0",
    "selectors.yml": """
        selectors:
          - name: nightly
            definition:
              union:
                - {method: tag, value: daily, children: true, children_depth: 2}
                - raw
                - exclude: [{test_type: generic}]
          - {name: again, definition: {intersection: [{method: selector, value: nightly}, "resource_type:model"]}}
          - {name: loop, definition: {method: selector, value: loop}}
        """,
}
CASES = [
    ("orders", "", "orders r u"),
    ("1+orders", "", "orders other r u"),
    ("2+orders", "resource_type:test", "orders other stg"),
    ("raw+1", "", "one r raw stg"),
    ("@other", "test_type:data", "orders other raw report stg"),
    ("marts", "", "orders r report u"),
    ("shop.marts.eu.*", "", "report"),
    ("models/staging", "tag:slow", "other r stg"),
    ("path:models/**/rep*.sql report.sql", "", "report"),
    ("path:models/marts/p.yml", "test_name:unique", "orders r"),
    ("tag:daily,test_type:singular", "", "one"),
    ("config.materialized:table", "stg", "orders u"),
    ("config.meta.owner:ann,package:this", "u r", "orders"),
    ("+exposure:board", "", "other"),
    ("u", "", "u"),
    ("", "staging marts", "raw"),
    ("selector:nightly", "", "one orders raw stg"),
    ("selector:again", "", "one orders stg"),
]


def planned(client, **options):
    plan = client.plan(**options)
    return " ".join(sorted(each.id.split(":")[1] for each in (*plan.nodes, *plan.checks)))


@pytest.fixture
def built(dbt):
    dbt.write(PROJECT).build()
    return dbt


def test_selectors_take_the_nodes_and_tests_that_dbt_takes(built):
    found = [
        (select, exclude, planned(built.client, select=select.split(), exclude=exclude.split()))
        for select, exclude, _ in CASES
    ]
    assert found == CASES


def test_indirect_selection_decides_on_tests_with_several_parents(built, monkeypatch):
    for mode, select, expected in [
        ("cautious", "orders", "orders u"),
        ("cautious", "orders stg", "one orders r stg u"),
        ("buildable", "orders", "orders r u"),
        ("buildable", "stg", "one stg"),
        ("empty", "orders", "orders"),
    ]:
        monkeypatch.setenv("DBT_INDIRECT_SELECTION", mode)
        assert planned(built.client, select=select) == expected, mode


def test_the_test_command_runs_data_tests(built):
    assert len(built.client.test().checks) == 3
    assert [check.id for check in built.client.test(select="tag:slow").checks] == ["audit:one"]


def test_a_default_selector_applies_until_another_is_given(built):
    built.write({"selectors.yml": "selectors: [{name: a, default: true, definition: report}]"})
    assert (planned(built.client), planned(built.client, select="other")) == ("report", "other")


def test_what_an_edit_brings_under_a_default_selector_is_built_and_tested(dbt):
    tests = "models: [{name: y, columns: [{name: n, data_tests: [not_null]}]}]"
    selector = "selectors: [{name: s, default: true, definition: +x}]"
    dbt.write({"models/a.sql": "select 1 as n", "models/y.sql": "select null::int as n"})
    dbt.write({"models/s.yml": tests, "selectors.yml": selector})
    dbt.write({"models/x.sql": 'MODEL (tags [t]);\nFROM __ref("a")'})
    for expected in (["a", "x"], []):
        time.sleep(0.025)
        assert dbt.built() == expected
    dbt.edit("models/x.sql", '"a"', '"y"')
    assert "not_null" in dbt.error()


def test_a_selector_that_matches_nothing_warns_and_fails_only_if_nothing_is_left(built):
    [warning] = built.build(select="other", exclude="tag:none").problems
    assert (warning.severity, '"tag:none" matches nothing' in warning.message) == ("warning", True)
    for selector, message in [
        ("ordrs", 'Did you mean "orders"'),
        ("tga:x", "is not a selector"),
        ("@stg+", "both @ and"),
        ("a,", "empty"),
        ("state:modified+", "only what changed"),
        ("selector:loop", "defined by itself"),
        ("selector:nighty", "nightly"),
    ]:
        with pytest.raises(ProjectError, match=message):
            built.client.plan(select=selector)


def test_a_source_is_selected_with_its_freshness_tests_and_readers(dbt):
    dbt.load("raw.a", "at\n2020-01-01 00:00:00\n")
    sources = """
        sources:
          - name: raw
            loaded_at_field: '"at"'
            freshness: {warn_after: {count: 1, period: day}}
            tables: [{name: a, columns: [{name: '"at"', tests: [{unique: {name: u}}]}]}, {name: b, identifier: a}]
        """
    dbt.write({"models/s.yml": sources, "models/m.sql": "from {{ source('raw', 'b') }}"})
    assert planned(dbt.client, select="source:raw+") == "m u"
    assert planned(dbt.client, select="source:raw.b+") == "m"
    assert len(dbt.client.freshness().checks) == 2
    assert [each.id for each in dbt.client.freshness(select="+m").checks] == ["freshness:raw.b"]
    assert len(dbt.client.test().checks) == 1


def test_a_build_under_a_default_selector_does_not_answer_for_an_import(dbt):
    dbt.write({"models/a.sql": "select 1 as n", "models/b.sql": "select 2 as n"}).build()
    dbt.write({"selectors.yml": "selectors: [{name: s, default: true, definition: a}]"})
    dbt.client.protect_branch("main")
    dbt.load("raw.t", "n\n1\n", branch="work")
    dbt.build(branch="work")
    with pytest.raises(LakeError, match="no build has passed"):
        dbt.client.merge("work")
    dbt.build(branch="work", select="fqn:*")
    dbt.client.merge("work")
    assert "raw.t" in dbt.tables()
