"""What templates can use, when they are rendered, and where their errors point."""

import random
from datetime import date, timedelta

import jinja2
import pytest

from headrace.project.formats.dbt.jinja.literal_calls import split_literal_calls

KIT = {"dbt_packages/kit/dbt_project.yml": "name: kit"}


def macro(name, body, parameters=""):
    return f"{{% macro {name}({parameters}) %}}{body}{{% endmacro %}}\n"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("dbt.datediff(\"'2024-01-31'\", \"'2024-02-01'\", 'month')", 1),
        ("dbt.dateadd('quarter', 1, \"date '2024-01-31'\") ~ '::date'", date(2024, 4, 30)),
        ("dbt.last_day(\"date '2024-01-10'\", 'quarter')", date(2024, 3, 31)),
        ("dbt.split_part(\"'a,b'\", \"','\", 3)", None),
        ("dbt.safe_cast(\"'x'\", dbt.type_int())", None),
        ("dbt.concat([\"'a'\", 'null'])", None),
        ("dbt.listagg('7', limit_num=1)", "7"),
        ("dbt.array_construct()", []),
        ("dbt.get_powers_of_two(9)", 4),
        (
            "'count(*) from (' ~ dbt.date_spine('day', \"date '2024-01-01'\", \"date '2024-01-05'\") ~ ')'",
            4,
        ),
    ],
)
def test_cross_database_macros(dbt, expression, value):
    assert dbt.database.execute(dbt.rendered(f"select {{{{ {expression} }}}}"))[1] == [(value,)]


def test_weeks_between_dates_are_the_sundays_crossed(dbt):
    sql = dbt.rendered("select {{ dbt.datediff('$a', '$b', 'week') }}")
    for days in range(0, 30, 2):
        a, b = date(2024, 1, 3), date(2024, 1, 3) + timedelta(days)
        sundays = sum((a + timedelta(n + 1)).weekday() == 6 for n in range(days))
        assert dbt.database.connection.execute(sql, {"a": a, "b": b}).fetchone() == (sundays,)


def test_the_project_overrides_built_in_and_dispatched_macros(dbt):
    hello = macro("hello", "{{ return(adapter.dispatch('hello', 'kit')()) }}")
    dbt.write(KIT | {"dbt_packages/kit/macros/a.sql": hello + macro("default__hello", "kit")})
    assert dbt.rendered("{{ kit.hello() }} {{ dbt.type_int() }}") == "kit integer"
    dbt.write({"macros/a.sql": macro("default__hello", "own") + macro("duckdb__type_int", "int8")})
    assert dbt.rendered("{{ kit.hello() }} {{ dbt.type_int() }}") == "own int8"
    dbt.settings("dispatch: [{macro_namespace: kit, search_order: [kit, shop]}]")
    assert dbt.rendered("{{ kit.hello() }}") == "kit"


def test_ref_can_be_overridden(dbt):
    body = "{{ return(builtins.ref(name).include(database=false)) }}"
    dbt.write({"macros/ref.sql": macro("ref", body, "name"), "models/a.sql": "select 1"})
    assert dbt.rendered("from {{ ref('a') }}") == 'from "main"."a"'


def test_a_recursive_macro_returns_values_and_unused_ones_are_not_compiled(dbt):
    body = "{{ return(1 if n < 2 else n * factorial(n - 1)) }}"
    commented = "{# {% macro factorial() %} #}"
    dbt.write({"macros/a.sql": commented + macro("factorial", body, "n") + macro("b", "{{ + }}")})
    assert dbt.rendered("{{ factorial(5) }}") == "120"


def test_an_error_gives_the_macros_line_and_its_caller(dbt):
    dbt.write(
        {
            "macros/a.sql": "\n\n"
            + macro("boom", "\n{{ exceptions.raise_compiler_error('No.') }}"),
            "models/a.sql": "select\n{{ boom() }}",
            "models/b.sql": "select\n\n{% if %}",
            "models/c.sql": "select\n{{ var('gone') }}",
            "models/d.sql": "select\nfrom {{ ref('aa') }}",
            "models/e.sql": "select\n{{ unknown() }}",
        }
    )
    errors = sorted(dbt.errors())
    assert errors[0] == "macros/a.sql:4: No. Called from models/a.sql:2."
    places = [error.partition(": ")[0] for error in errors[1:]]
    assert places == ["models/b.sql:3", "models/c.sql:2", "models/d.sql:2", "models/e.sql:2"]


@pytest.mark.parametrize(
    ("template", "is_deferred"),
    [
        ("{{ this }} {{ execute }} {{ is_incremental() }} {{ graph.nodes | length }}", False),
        ("{{ config(materialized='incremental') }}{{ is_incremental() }}", True),
        ("{{ run_query('select 1') }}", True),
        ("{{ adapter.get_columns_in_relation(this) }}", True),
        ("{{ modules.datetime.date.today() }}", True),
        ("{{ run_started_at }}", True),
        ("{{ invocation_id }}", True),
        ("{{ flags.FULL_REFRESH }}", True),
        ("{{ [1, 2] | random }}", True),
    ],
)
def test_only_what_needs_the_run_waits_for_it(dbt, template, is_deferred):
    model = dbt.write({"models/m.sql": template}).resources()["model.m"]
    assert (model.is_deferred, model.sql is None) == (is_deferred, is_deferred)


def test_queries_while_rendering(dbt):
    dbt.database.execute("create table m as select 1.5::double a, 'x' b")
    assert (
        dbt.rendered(
            "{% set t = run_query('from m') %}{{ t.columns[0].values() }} {{ t.rows[0]['b'] }} "
            "{% call statement('s', fetch_result=true) %}select 2{% endcall %}"
            "{{ load_result('s')['data'] }} "
            "{{ adapter.get_columns_in_relation(this) | map(attribute='dtype') | join(',') }}"
        )
        == "(Decimal('1.5'),) x [(2,)] DOUBLE,VARCHAR"
    )


def test_is_incremental_needs_the_table_and_no_full_refresh(dbt):
    assert dbt.rendered("{{ config(materialized='incremental') }}{{ is_incremental() }}") == "False"
    dbt.database.execute("create table m (a int)")
    model = dbt.manifest.resources["model.shop.m"]
    assert dbt.renderer().sql(model).sql == "True"
    assert dbt.renderer(full_refresh=True).sql(model).sql == "False"


def test_hooks_and_operations(dbt):
    dbt.write({"macros/a.sql": macro("say", "{{ log(ref(name).name, info=true) }}", "name")})
    dbt.rendered("{{ config(post_hook=['delete from {{ this }}', '{{ \"\" }}']) }}")
    hook = dbt.renderer().hook(dbt.manifest.resources["model.shop.m"], "delete from {{ this }}")
    assert hook.sql == 'delete from "memory"."main"."m"'
    dbt.renderer().call_macro("say", {"name": "m"})
    assert dbt.logged == ["m"]


def test_ephemeral_models_become_ctes(dbt):
    dbt.settings("models: {shop: {e: {+materialized: ephemeral}}}")
    dbt.write(
        {
            "models/e/a.sql": "select 1 x -- one",
            "models/e/b.sql": "select x + 1 x from {{ ref('a') }}",
        }
    )
    dbt.write({"models/m.sql": "-- with\nWITH c as (from {{ ref('b') }}) from c, {{ ref('a') }}"})
    assert dbt.database.execute(dbt.resources()["model.m"].sql)[1] == [(2, 1)]


def test_a_secrets_value_steers_the_template_but_is_not_in_its_sql(dbt, monkeypatch):
    monkeypatch.setenv("DBT_API_TOKEN", "hunter2-hunter2")
    sql = dbt.rendered("{% set t = env_var('DBT_API_TOKEN') %}select '{{ t }}', {{ t | length }}")
    assert sql == "select '⟦ENV:DBT_API_TOKEN⟧', 15"
    assert "DBT_API_TOKEN" in dbt.manifest.env_vars


def test_cached_templates_render_the_same(dbt, tmp_path):
    cache = tmp_path / "templates"
    assert [dbt.rendered("{{ 1 + 1 }}", cache=cache) for _ in range(2)] == ["2", "2"]
    assert any(cache.iterdir())
    assert dbt.rendered("{{ 1 + 2 }}", cache=cache) == "3"


def test_literal_calls_mean_what_jinja_makes_of_them():
    pieces = [
        "{{ ref('a') }}",
        '{{ref("a", v=2)}}',
        "{{ config(a={'b': [true, None]}) }}",
        "x ",
        "{",
        "}",
    ]
    pieces += [
        "{{ config(h='{{ ref(\"a\") }}') }}",
        "{# c #}",
        "{{- ref('a') }}",
        "{{ ref('a') | upper }}",
    ]
    chance, taken = random.Random(1), 0

    def show(*args, **kwargs):
        return repr((args, kwargs))

    for _ in range(300):
        text = "".join(chance.choices(pieces, k=3))
        if (split := split_literal_calls(text)) is not None:
            taken += 1
            ours = "".join(p if isinstance(p, str) else show(*p.args, **p.kwargs) for p in split)
            assert ours == jinja2.Template(text).render(ref=show, config=show)
    assert taken > 30
