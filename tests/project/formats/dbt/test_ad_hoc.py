"""`show` and `query` in a dbt project."""

import pytest

import headrace

FILES = {
    "macros/m.sql": """
        {% macro twice(x) %}({{ x }} * 2){% endmacro %}
        {% macro columns(of) %}{{ adapter.get_columns_in_relation(of) | map(attribute="name") | join(", ") }}{% endmacro %}
    """,
    "models/base.sql": "{{ config(materialized='table') }} select 1 as n",
    "models/passing.sql": "{{ config(materialized='ephemeral') }} select {{ twice('n') }} as n from {{ ref('base') }}",
    "models/log.sql": """
        {{ config(materialized='incremental') }}
        select plus(n) as n from {{ ref('passing') }}
        {% if is_incremental() %} where plus(n) > (select max(n) from {{ this }}) {% endif %}
    """,
    "models/listed.sql": "select {{ columns(ref('base')) }} from {{ ref('base') }}",
}


def test_show_renders_as_a_build_would(dbt):
    dbt.settings('on-run-start: ["create macro plus(x) as x + 100"]').write(FILES)
    client = dbt.client
    assert client.show("log").rows == (("102",),)
    assert "max(n)" not in client.show_sql("log")
    assert client.show_sql("listed").startswith("select n from")
    dbt.build()
    tip = dbt.tip()
    assert client.show("log").rows == (("102",),)
    dbt.edit("models/base.sql", "1 as", "2 as")
    dbt.write({"models/other.sql": "select {{ nope() }}"})
    assert (client.show("log").rows, client.show("passing").rows) == ((("104",),), (("4",),))
    assert "max(n)" in client.show_sql("log")
    assert "max(n)" not in client.show_sql("log", full_refresh=True)
    assert "Total Time" in client.explain("log") and "Total Time" in client.explain("passing")
    with pytest.raises(headrace.ProjectError, match=r"models/other\.sql:1"):
        client.show("other")
    assert (dbt.tip(), dbt.rows("from log")) == (tip, [(102,)])


def test_a_query_may_be_a_template(dbt):
    dbt.settings("vars: {region: north}").write({k: v for k, v in FILES.items() if "log" not in k})
    dbt.build()
    assert dbt.rows("select {{ twice('n') }} from {{ ref('passing') }}") == [(4,)]
    assert dbt.rows("select {{ columns(ref('base')) }} from base") == [(1,)]
    assert dbt.rows("select '{{ var(\"region\") }}', n from passing", expand=True) == [("north", 2)]
    assert dbt.rows("select '{{ text }}'") == [("{{ text }}",)]
    with pytest.raises(headrace.ProjectError, match=r'query:2: .*Did you mean "base"'):
        dbt.rows("select *\nfrom {{ ref('bsae') }}")
