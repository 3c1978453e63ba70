"""One dbt project with every kind of incremental model and snapshot, and three days of its input.

dbt_history.json has the tables that dbt-duckdb 1.12 made of it on each day.
"""

DAYS = [
    "(1, 'a', 10, '2024-01-01'), (2, 'b', 20, '2024-01-01'), (3, null, 30, '2024-01-02'), "
    "(null, 'n', 0, '2024-01-02')",
    "(1, 'A', 11, '2024-01-03'), (3, 'c', 30, '2024-01-02'), (4, 'd', 40, '2024-01-04'), "
    "(null, 'n', 0, '2024-01-02')",
    "(2, 'b', 20, '2024-01-01'), (3, 'c', 5, '2024-01-05'), (4, 'd', 40, '2024-01-04'), "
    "(5, 'e', 50, '2024-01-01')",
]
ALL = "select * from {{ ref('input') }}"
NEWER = ALL + "{% if is_incremental() %} where ts > (select max(ts) from {{ this }}){% endif %}"
#: It gains a column and changes a type on the second day, and loses a column on the third.
SHIFTING = (
    "select id, ts, {{ 'n' if var('day') == 0 else 'n + 0.6::double' }} as n"
    "{{ ', name' if var('day') < 2 }}{{ ', 7 as extra' if var('day') }} from {{ ref('input') }}"
)
GROWING = "select *{{ ', 7 as extra' if var('day') }} from {{ ref('input') }}"
KEY, MERGE = "unique_key='id'", "unique_key='id', incremental_strategy='merge'"
BATCHES = "incremental_strategy='microbatch', event_time='ts', begin='2024-01-01', batch_size="
INCREMENTAL = {
    "repeats": ("", ALL),
    "newer": ("", NEWER),
    "append_with_key": (f"{KEY}, incremental_strategy='append'", ALL),
    "keyed": (KEY, ALL),
    "two_keys": ("unique_key=['id', 'name']", ALL),
    "key_expression": ("unique_key='id % 2'", NEWER),
    "predicate": (f"{KEY}, incremental_predicates=['n > 15']", ALL),
    "ignores": (KEY, GROWING),
    "keeps_types": (KEY, "select id, n + {{ var('day') * 0.6 }} as n from {{ ref('input') }}"),
    "appends_columns": (f"{KEY}, on_schema_change='append_new_columns'", SHIFTING),
    "syncs": (f"{KEY}, on_schema_change='sync_all_columns'", SHIFTING),
    "merged": (MERGE, SHIFTING),
    "merge_some": (f"{MERGE}, merge_update_columns=['n']", ALL),
    "merge_except": (
        f"{MERGE}, merge_exclude_columns=['NAME'], "
        "merge_update_set_expressions={'n': 'DBT_INTERNAL_DEST.n + DBT_INTERNAL_SOURCE.n'}",
        ALL,
    ),
    "merge_if": (
        f"{MERGE}, merge_update_condition='DBT_INTERNAL_SOURCE.n > DBT_INTERNAL_DEST.n', "
        "merge_insert_condition='DBT_INTERNAL_SOURCE.n < 50', "
        "incremental_predicates=['DBT_INTERNAL_DEST.id < 4']",
        ALL,
    ),
    "merge_clauses": (
        MERGE + ", merge_clauses={'when_matched': [{'action': 'delete', 'condition': "
        "'DBT_INTERNAL_SOURCE.n = 5'}, {'action': 'update', 'mode': 'star'}], 'when_not_matched': "
        "[{'action': 'insert', 'mode': 'by_name'}, {'by': 'source', 'action': 'update', "
        "'set_expressions': {'n': '-1'}}]}",
        ALL,
    ),
    "by_year": (f"{BATCHES}'year'", ALL),
}
TIMESTAMP = f"{KEY}, strategy='timestamp', updated_at='ts'"
CHECK = "strategy='check', updated_at='ts', check_cols="
SNAPSHOTS = {
    "by_time": (TIMESTAMP, GROWING),
    "invalidates": (f"{TIMESTAMP}, invalidate_hard_deletes=true", ALL),
    "records_deletes": (f"{TIMESTAMP}, hard_deletes='new_record'", ALL),
    "open_ended": (
        f"{TIMESTAMP}, hard_deletes='new_record', dbt_valid_to_current=\"date '9999-12-31'\", "
        "snapshot_meta_column_names={'dbt_valid_to': 'until', 'dbt_is_deleted': 'gone'}",
        ALL,
    ),
    "checks_name": (f"{KEY}, {CHECK}['name']", ALL),
    "checks_all": (f"unique_key=['id', 'name'], {CHECK}'all'", GROWING),
    "by_clock": (f"{KEY}, strategy='check', check_cols=['n']", ALL),
}


def files(day):
    found = {
        "models/input.sql": "{{ config(event_time='ts') }} select id, name, n, ts::timestamp ts "
        f"from (values {DAYS[day]}) t(id, name, n, ts)",
        "snapshots/in_yaml.yml": "snapshots: [{name: in_yaml, relation: ref('input'), config: "
        "{unique_key: id, strategy: timestamp, updated_at: ts}}]",
    }
    for name, (options, sql) in INCREMENTAL.items():
        found[f"models/{name}.sql"] = (
            f"{{{{ config(materialized='incremental', {options}) }}}}\n{sql}"
        )
    for name, (options, sql) in SNAPSHOTS.items():
        found[f"snapshots/{name}.sql"] = (
            f"{{% snapshot {name} %}}{{{{ config({options}) }}}}\n{sql}{{% endsnapshot %}}"
        )
    return found


def tables(rows_of):
    """Each table's columns and rows, less the clock's times and the ids that are made of them."""
    found = {}
    for name in (*INCREMENTAL, *SNAPSHOTS, "in_yaml"):
        rows = [[_shown(value) for value in row] for row in rows_of(f"from {name}")]
        columns = [f"{row[0]} {row[1]}" for row in rows_of(f"describe {name}")]
        for row in rows:
            if "dbt_scd_id VARCHAR" in columns:
                at = columns.index("dbt_scd_id VARCHAR")
                row[at] = "id" if row[at + 1] == "now" else row[at][:6]
        found[name] = [", ".join(columns), *sorted(" ".join(row) for row in rows)]
    return found


def _shown(value):
    if hasattr(value, "year"):
        return "now" if 2024 < value.year < 9999 else str(value)[:10]
    return str(value)
