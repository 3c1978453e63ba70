{# Dates and times, with the meaning that they have in dbt-duckdb. #}

{% macro default__current_timestamp() %}now(){% endmacro %}
{% macro default__current_timestamp_backcompat() %}current_timestamp::timestamp{% endmacro %}
{% macro default__current_timestamp_in_utc_backcompat() %}(now() at time zone 'utc')::timestamp{% endmacro %}
{% macro default__snapshot_get_time() %}{{ current_timestamp() }}::timestamp{% endmacro %}
{% macro default__snapshot_string_as_time(timestamp) %}'{{ timestamp }}'::timestamp{% endmacro %}

{% macro default__date(year, month, day) %}make_date({{ year }}, {{ month }}, {{ day }}){% endmacro %}
{% macro default__date_trunc(datepart, date) %}date_trunc('{{ datepart }}', {{ date }}){% endmacro %}

{% macro default__dateadd(datepart, interval, from_date_or_timestamp) -%}
  {%- set count = "cast(" ~ interval ~ " as bigint)" -%}
  {%- set multiple = {"quarter": (3, "month"), "week": (7, "day")}.get(datepart | lower) -%}
  ({{ from_date_or_timestamp }} + {% if multiple -%}
    ({{ count }} * {{ multiple[0] }}) * interval 1 {{ multiple[1] }}
  {%- else -%}
    {{ count }} * interval 1 {{ datepart }}
  {%- endif %})
{%- endmacro %}

{# Weeks are the whole sevens of days, and one more if the rest crosses into a Sunday. #}
{% macro default__datediff(first_date, second_date, datepart) -%}
  {%- if datepart == "week" -%}
    {%- set forward = first_date ~ " <= " ~ second_date -%}
    ({{ datediff(first_date, second_date, "day") }} // 7 + case
      when date_part('dow', ({{ first_date }})::timestamp) <= date_part('dow', ({{ second_date }})::timestamp)
      then case when {{ forward }} then 0 else -1 end
      else case when {{ forward }} then 1 else 0 end
    end)
  {%- else -%}
    (date_diff('{{ datepart }}', {{ first_date }}::timestamp, {{ second_date }}::timestamp))
  {%- endif -%}
{%- endmacro %}

{% macro default__last_day(date, datepart) -%}
  {%- set step = ("month", 3) if datepart == "quarter" else (datepart, 1) -%}
  {%- set following = dbt.dateadd(step[0], step[1], dbt.date_trunc(datepart, date)) -%}
  cast({{ dbt.dateadd("day", -1, following) }} as date)
{%- endmacro %}

{% macro default_last_day(date, datepart) %}{{ dbt.default__last_day(date, datepart) }}{% endmacro %}

{% macro default__get_intervals_between(start_date, end_date, datepart) %}
  {% set result = run_query("select " ~ dbt.datediff(start_date, end_date, datepart)) %}
  {% do return(result[0][0] if execute else 1) %}
{% endmacro %}

{# One row for each period from the start up to, and not including, the end's. #}
{% macro default__date_spine(datepart, start_date, end_date) %}
  {%- set period = dbt.dateadd(datepart, "generated_number - 1", start_date) %}
  select {{ period }} as date_{{ datepart }}
  from ({{ dbt.generate_series(dbt.get_intervals_between(start_date, end_date, datepart)) }})
  where {{ period }} <= {{ end_date }}
{% endmacro %}
