"""What packages rely on: `graph`, query results, behavior flags, and seeds read by agate."""

import pytest

from headrace import HeadraceError

PROPERTIES = """
sources:
- name: raw
  description: Landed nightly.
  tables: [{name: plain}, {name: timed, freshness: {warn_after: {count: 2, period: day}}}]
models:
- name: a
  columns: [{name: id, config: {meta: {pii: true}}, tests: [unique]}]
exposures: [{name: board, type: dashboard, owner: {name: Sales}}]
"""


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("graph.sources['source.shop.raw.plain'].config.freshness.warn_after.count", "None"),
        ("graph.sources['source.shop.raw.timed'].freshness.error_after.period", "None"),
        ("graph.sources['source.shop.raw.timed'].config.freshness.warn_after.count", "2"),
        ("graph.sources['source.shop.raw.plain'].source_description", "Landed nightly."),
        ("graph.nodes['model.shop.a'].columns.id.meta.pii", "True"),
        ("graph.nodes['model.shop.a'].columns.id.constraints | tojson", "[]"),
        ("graph.nodes['model.shop.a'].access", "protected"),
        ("graph.exposures['exposure.shop.board'].owner.email", "None"),
        ("graph.nodes['model.shop.a'].time_spine is none", "True"),
        ("graph.nodes['model.kit.b'].original_file_path", "models/b.sql"),
        ("test.attached_node", "model.shop.a"),
        ("test.depends_on.macros[0]", "macro.dbt.test_unique"),
    ],
)
def test_the_graph_has_dbts_defaults(dbt, expression, expected):
    dbt.write({"models/p.yml": PROPERTIES, "models/a.sql": "select 1 id"})
    dbt.write({"dbt_packages/kit/dbt_project.yml": "name: kit"})
    dbt.write({"dbt_packages/kit/models/b.sql": "select 1 id"})
    template = """{% if execute %}
        {% set test = graph.nodes.values() | selectattr('resource_type', '==', 'test') | first %}
        {{ EXPRESSION }}{% endif %}"""
    assert dbt.rendered(template.replace("EXPRESSION", expression)) == expected


def test_a_result_takes_names_from_a_filter(dbt):
    template = """{% if execute %}
        {% set found = run_query('select 1 as A, 2 as B, 3 as C') %}
        {% set found = found.rename(found.column_names | map('lower')).exclude('c') %}
        {{ found.select(found.column_names | reject('==', 'a')).columns['b'][0] }}
        {{ found.column_names | join }}{% endif %}"""
    assert dbt.rendered(template) == "2 ab"


def test_a_seed_that_is_not_fast_holds_what_agate_reads(dbt):
    rows = 'price,share,note,code\n"$1,200",12.5%, x ,007\n-3,,nUll\n'
    dbt.write({"seeds/s.csv": rows})
    with pytest.raises(HeadraceError, match="3 values, and the header has 4"):
        dbt.build()
    dbt.settings("seeds: {+fast: false, +column_types: {code: text}}").build()
    assert dbt.rows("from s order by all") == [(-3, None, None, None), (1200, 12.5, " x ", "007")]


def test_a_change_to_the_graph_leaves_other_models_alone(dbt):
    meddler = "{% if execute %}{% do graph.nodes['model.shop.m'].config.names.append('b') %}{% endif %}select 1"
    dbt.write({"models/a.sql": meddler})
    assert dbt.rendered("{{ config(names=['a']) }}{{ config.get('names') }}") == "['a']"


@pytest.mark.parametrize(
    ("is_on", "kind", "same"), [(False, "FLOAT", None), (True, "DOUBLE", True)]
)
def test_behavior_flags_change_types_and_comparisons(dbt, is_on, kind, same):
    dbt.settings(
        f"flags: {{duckdb_float_as_double: {is_on}, enable_truthy_nulls_equals_macro: {is_on}}}\n"
        "seeds: {+column_types: {price: float}}"
    )
    sql = "select typeof(price) a, typeof(1::{{ type_float() }}) b, {{ equals('null', 'null') }} c from {{ ref('s') }}"
    dbt.write({"seeds/s.csv": "price\n19.99\n", "models/m.sql": sql}).build()
    assert dbt.rows("from m") == [(kind, kind, same)]


def test_a_relation_can_be_searched_as_a_mapping(dbt):
    assert dbt.rendered("{{ 'select' in this }} {{ 'schema' in this }}") == "False True"


def test_an_operation_of_a_package_needs_no_prefix(dbt):
    macro = (
        "{% macro land() %}{% do run_query('create table main.raw as select 1 id') %}{% endmacro %}"
    )
    dbt.write({"dbt_packages/kit/dbt_project.yml": "name: kit"})
    dbt.write({"dbt_packages/kit/macros/land.sql": macro}).client.run_operation("land")
    assert dbt.rows("from main.raw") == [(1,)]


def test_macros_that_log_can_compute_with_the_printers_width(dbt):
    assert dbt.rendered("{{ flags.PRINTER_WIDTH - 30 }}") == "50"


def test_macros_can_keep_values_in_the_context(dbt):
    template = "{% do context.update({'seen': context.get('seen', 0) + 1}) %}{{ context['seen'] }}"
    assert dbt.rendered(template) == "1"
