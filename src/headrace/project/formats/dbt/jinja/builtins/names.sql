{# Where a resource's table goes. #}

{% macro default__generate_database_name(custom_database_name=none, node=none) %}
  {% do return(target.database if custom_database_name is none else custom_database_name) %}
{% endmacro %}

{% macro default__generate_schema_name(custom_schema_name=none, node=none) %}
  {% do return(target.schema ~ ("" if custom_schema_name is none else "_" ~ custom_schema_name | trim)) %}
{% endmacro %}

{% macro generate_schema_name_for_env(custom_schema_name, node) %}
  {% set is_custom = target.name == "prod" and custom_schema_name is not none %}
  {% do return(custom_schema_name | trim if is_custom else target.schema) %}
{% endmacro %}

{% macro default__generate_alias_name(custom_alias_name=none, node=none) %}
  {% set suffix = "_v" ~ node.version | replace(".", "_") if node.version else "" %}
  {% do return(custom_alias_name | trim if custom_alias_name else node.name ~ suffix) %}
{% endmacro %}

{% macro default__make_temp_relation(base_relation, suffix="__dbt_tmp") %}
  {% do return(api.Relation.create(identifier=base_relation.identifier ~ suffix)) %}
{% endmacro %}

{% macro default__make_intermediate_relation(base_relation, suffix="__dbt_tmp") %}
  {% do return(base_relation.replace_path(identifier=base_relation.identifier ~ suffix)) %}
{% endmacro %}
