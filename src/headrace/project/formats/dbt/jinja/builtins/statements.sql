{# Macros that ask the database, or write to it. #}

{% macro statement(name=none, fetch_result=false, auto_begin=true, language="sql") %}
  {%- if execute -%}
    {%- set response, table = adapter.execute(caller(), fetch=fetch_result) -%}
    {%- do store_result(name, response, table) -%}
  {%- endif -%}
{% endmacro %}

{% macro run_query(sql) %}
  {% do return(adapter.execute(sql, fetch=true)[1] if execute else none) %}
{% endmacro %}

{% macro load_relation(relation) %}
  {% do return(adapter.get_relation(relation.database, relation.schema, relation.identifier)) %}
{% endmacro %}

{% macro load_cached_relation(relation) %}{% do return(load_relation(relation)) %}{% endmacro %}

{% macro should_full_refresh() %}
  {% set chosen = config.get("full_refresh") %}
  {% do return(flags.FULL_REFRESH if chosen is none else chosen) %}
{% endmacro %}

{% macro is_incremental() %}
  {% set existing = execute and config.get("materialized") == "incremental" and load_relation(this) %}
  {% do return(existing.is_table and not should_full_refresh() if existing else false) %}
{% endmacro %}

{% macro default__get_columns_in_relation(relation) %}
  {% do return(adapter.get_columns_in_relation(relation)) %}
{% endmacro %}

{% macro default__get_columns_in_query(select_sql) %}
  {% do return(adapter.get_column_schema_from_query(select_sql) | map(attribute="name") | list) %}
{% endmacro %}

{% macro default__get_empty_subquery_sql(select_sql, select_sql_header=none) %}
  {{ select_sql_header or "" }} select * from ({{ select_sql }}
  ) limit 0
{% endmacro %}

{% macro default__information_schema_name(database) %}information_schema{% endmacro %}
{% macro default__create_schema(relation) %}{{ adapter.create_schema(relation) }}{% endmacro %}
{% macro default__drop_schema(relation) %}{{ adapter.drop_schema(relation) }}{% endmacro %}
{% macro default__drop_relation(relation) %}{{ adapter.drop_relation(relation) }}{% endmacro %}
{% macro default__truncate_relation(relation) %}{{ adapter.truncate_relation(relation) }}{% endmacro %}
{% macro drop_relation_if_exists(relation) %}{{ adapter.drop_relation(relation) if relation else "" }}{% endmacro %}

{% macro default__rename_relation(from_relation, to_relation) -%}
  {{ adapter.rename_relation(from_relation, to_relation) }}
{%- endmacro %}

{% macro default__create_table_as(temporary, relation, compiled_code, language="sql") %}
  create {{ "temporary " if temporary }}table
  {{ relation.include(database=false, schema=false) if temporary else relation }} as ({{ compiled_code }}
  );
{% endmacro %}

{% macro default__get_create_table_as_sql(temporary, relation, sql) -%}
  {{ create_table_as(temporary, relation, sql) }}
{%- endmacro %}

{% macro default__create_view_as(relation, sql) %}
  create view {{ relation }} as ({{ sql }}
  );
{% endmacro %}

{% macro set_sql_header(config) %}{{ config.set("sql_header", caller()) }}{% endmacro %}

{# Hooks, as `config` takes them. #}
{% macro before_begin(sql) %}{% do return({"sql": sql, "transaction": false}) %}{% endmacro %}
{% macro after_commit(sql) %}{% do return({"sql": sql, "transaction": false}) %}{% endmacro %}
{% macro in_transaction(sql) %}{% do return({"sql": sql, "transaction": true}) %}{% endmacro %}
