def test_models_are_traced_wherever_their_sql_is_known_before_the_run(dbt):
    dbt.load("raw.orders", "id,price,changed,note\n1,2,2024-01-01,x\n")
    dbt.write(
        {
            "models/s.yml": "sources: [{name: raw, tables: [{name: orders}]}]",
            "models/hooked.sql": "{{ config(post_hook='select 1') }}"
            "select * from {{ source('raw', 'orders') }}",
            "models/inlined.sql": "{{ config(materialized='ephemeral') }}"
            "select *, price * 2 as gross from {{ ref('hooked') }}",
            "models/growing.sql": "{{ config(materialized='incremental', unique_key='id') }}"
            "select id, gross from {{ ref('inlined') }}"
            "{% if is_incremental() %} where changed > '2024-01-01' {% endif %}",
            "models/asking.sql": "select {{ run_query('select 1')[0][0] if execute }} as n, gross "
            "from {{ ref('growing') }}",
            "snapshots/kept.sql": "{% snapshot kept %}"
            "{{ config(strategy='timestamp', unique_key='id', updated_at='changed') }}"
            "select * from {{ ref('hooked') }}{% endsnapshot %}",
        }
    )
    trace = dbt.client.lineage("growing.gross")
    assert {link.source for link in trace.upstream} == {"hooked.price", "raw.orders.price"}
    deciding = {link.source for link in trace.upstream_rows if link.target == "growing"}
    assert deciding == {"hooked", "hooked.id", "hooked.changed"}
    assert trace.unknown == {"asking": "its SQL is rendered within the run"}
    assert dbt.client.lineage("asking.gross").unknown == trace.unknown
    onward = {link.target for link in dbt.client.lineage("raw.orders.changed").downstream}
    assert onward >= {"hooked.changed", "kept.changed", "kept.dbt_valid_from", "kept.dbt_scd_id"}


def test_what_a_model_reads_from_its_own_table_comes_from_its_inputs(dbt):
    dbt.write(
        {
            "seeds/orders.csv": "id,price,day\n1,2,3\n",
            "models/growing.sql": """
                {{ config(materialized='incremental') }}
                select id, price, day, {% if is_incremental() %}
                (select max(price) from {{ this }}) as top, (select min(top) from {{ this }}) as low
                from {{ ref('orders') }} where day > (select max(day) from {{ this }})
                {% else %} 0 as top, 0 as low from {{ ref('orders') }} {% endif %}
            """,
            "models/reader.sql": "select low from {{ ref('growing') }}, {{ ref('orders') }}",
        }
    )
    trace = dbt.client.lineage("reader.low")
    assert {link.source for link in trace.upstream} == {"growing.low", "orders.price"}
    assert "orders.day" in {link.source for link in trace.upstream_rows}
    assert not any(stop.is_gap for stop in trace.stops)
