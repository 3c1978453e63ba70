{# The four tests that every project has. Each selects what fails. #}

{% macro default__test_not_null(model, column_name) %}
select {{ "*" if config.get("store_failures") else column_name }}
from {{ model }}
where {{ column_name }} is null
{% endmacro %}

{% macro default__test_unique(model, column_name) %}
select {{ column_name }} as unique_field, count(*) as n_records
from {{ model }}
where {{ column_name }} is not null
group by {{ column_name }}
having count(*) > 1
{% endmacro %}

{% macro default__test_accepted_values(model, column_name, values, quote=true) %}
{%- set mark = "'" if quote else "" %}
select value_field, count(*) as n_records
from (select {{ column_name }} as value_field from {{ model }})
where value_field not in ({{ mark }}{{ values | join(mark ~ ", " ~ mark) }}{{ mark }})
group by value_field
{% endmacro %}

{% macro default__test_relationships(model, column_name, to, field) %}
select from_field
from (select {{ column_name }} as from_field from {{ model }})
anti join (select {{ field }} as to_field from {{ to }}) on from_field = to_field
where from_field is not null
{% endmacro %}

{% macro default__get_where_subquery(relation) %}
  {% set condition = config.get("where") %}
  {% do return("(select * from " ~ relation ~ " where " ~ condition ~ ") dbt_subquery" if condition else relation) %}
{% endmacro %}

{% macro should_store_failures() %}{% do return(config.get("store_failures", flags.STORE_FAILURES)) %}{% endmacro %}
