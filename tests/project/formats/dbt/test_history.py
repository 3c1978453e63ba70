"""Incremental models and snapshots, against the tables that dbt makes of the same project."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from headrace import HeadraceError
from tests.support import dbt_history

EXPECTED = json.loads(Path(dbt_history.__file__).with_suffix(".json").read_text())


def test_three_days_give_the_tables_that_dbt_gives(dbt):
    for day, expected in enumerate(EXPECTED):
        dbt.write(dbt_history.files(day)).settings(f"vars: {{day: {day}}}").build()
        found = dbt_history.tables(dbt.rows)
        assert {n: t for n, t in found.items() if t != expected[n]} == {
            n: t for n, t in expected.items() if t != found[n]
        }
    assert day == 2


def model(options, sql):
    return {"models/m.sql": f"{{{{ config(materialized='incremental', {options}) }}}}\n{sql}"}


def snapshot(sql):
    options = "unique_key='id', strategy='check', check_cols='all'"
    return {
        "snapshots/s.sql": f"{{% snapshot s %}}{{{{ config({options}) }}}}{sql}{{% endsnapshot %}}"
    }


def test_a_model_runs_until_its_table_stays_the_same(dbt):
    dbt.write(model("unique_key='id'", "select 1 id") | snapshot("select 1 id"))
    dbt.write({"models/again.sql": "{{ config(materialized='incremental') }} select 1 id"})
    dbt.write({"models/reader.sql": "{{ config(materialized='table') }} from {{ ref('m') }}"})
    assert [dbt.built() for _ in range(3)][1:] == [["again", "m", "s"], ["again"]]
    assert dbt.rows("select count(*) from again") == [(3,)]


def test_a_small_increment_leaves_other_files_alone(dbt):
    dbt.write(model("unique_key='id'", "select range id, 0 n from range(1000)")).build()
    [first] = (dbt.root.parent).rglob("*.parquet")
    for n in (1, 2):
        dbt.write(model("unique_key='id'", f"select 5000::bigint id, {n} n")).build()
    others = [path for path in dbt.root.parent.rglob("*.parquet") if path != first]
    assert [pq.read_metadata(path).num_rows for path in others] == [1, 1]
    assert dbt.rows("select count(*), max(n) from m") == [(1001, 2)]


def test_a_table_that_becomes_incremental_keeps_its_rows(dbt):
    dbt.write({"models/m.sql": "{{ config(materialized='table') }} select 1 id"}).build()
    dbt.write(model("", "select {{ 2 if is_incremental() else 1 }} id")).build()
    assert dbt.rows("from m order by id") == [(1,), (2,)]


def test_history_goes_only_with_discard(dbt):
    for n in (1, 2):
        dbt.write(model("unique_key='id'", f"select {n} id") | snapshot(f"select 1 id, {n} n"))
        dbt.build()
    with pytest.raises(HeadraceError, match=r"--discard main\.m"):
        dbt.build(full_refresh=True)
    dbt.write({"models/m.sql": "select 2 id"})
    with pytest.raises(HeadraceError, match=r"--discard main\.m"):
        dbt.build()
    dbt.write(model("unique_key='id'", "select unnest([1, 2]) id, 'new' added"))
    dbt.build(full_refresh=True)
    assert dbt.rows("from m order by id") == [(1, "new"), (2, "new")]
    assert dbt.rows("select n from s order by dbt_valid_from") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("options", "message"),
    [("on_schema_change='fail'", '"b" is new'), ("", 'no longer gives "a"')],
)
def test_changed_columns_can_stop_a_build(dbt, options, message):
    dbt.write(model(options, "select 1 a")).build()
    assert message in dbt.write(model(options, "select 1 b")).error()


def test_microbatches_see_their_own_period_and_replace_only_recent_ones(dbt):
    today = datetime.now(UTC).date()
    options = "incremental_strategy='microbatch', event_time='ts', batch_size='day', begin="
    sql = (
        "select min(ts) ts, sum(n)::int n, (select count(*) from {{ ref('e').render() }}) total "
        "from {{ ref('e') }} having count(*) > 0"
    )
    dbt.write(model(f"{options}'{today - timedelta(3)}'", sql))
    for n in (1, 2):
        rows = f"select date '{today}' - range::int ts, {n} n from range(6)"
        dbt.write({"models/e.sql": "{{ config(event_time='ts') }}" + rows}).build()
    assert dbt.rows("select n, total from m order by ts") == [(1, 6), (1, 6), (2, 6), (2, 6)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("incremental_strategy='insert_overwrite'", "insert_overwrite"),
        ("on_schema_change='sync'", '"sync"'),
        ("incremental_strategy='microbatch'", "event_time"),
        ("incremental_strategy='merge', merge_clauses={'when_matched': [{'action': 'x'}]}", "'x'"),
    ],
)
def test_an_option_that_cannot_be_followed_is_named(dbt, options, message):
    [problem] = dbt.write(model(options, "select 1")).problems()
    assert message in problem


def test_a_macro_that_replaces_dbts_way_of_writing_is_named(dbt):
    macro = "{% macro duckdb__snapshot_get_time() %}date '2020-01-01'{% endmacro %}"
    [problem] = dbt.write(snapshot("select 1 id") | {"macros/a.sql": macro}).problems()
    assert "duckdb__snapshot_get_time" in problem


def test_hooks_work_on_the_table_that_the_model_builds_on(dbt):
    hooks = (
        "pre_hook='{% if is_incremental() %}delete from {{ this }} where id = 0{% endif %}', "
        "post_hook='insert into {{ this }} values (0)'"
    )
    for n in (1, 2):
        dbt.write(model(hooks, f"select {n} id")).build()
    assert dbt.rows("from m order by id") == [(0,), (1,), (2,)]
    with pytest.raises(HeadraceError, match="--discard"):
        dbt.write({"models/m.sql": "select 1 id"}).build()


def test_a_synced_type_rounds_old_values(dbt):
    sql = "select {{ 5 if is_incremental() else '1.6::double' }} x"
    dbt.write(model("on_schema_change='sync_all_columns'", sql)).build()
    dbt.build()
    assert dbt.rows("from m order by x") == [(2,), (5,)]


def test_a_full_refresh_leaves_a_settled_snapshot_as_it_is(dbt):
    dbt.write(snapshot("select 1 id")).build()
    dbt.build()
    assert dbt.built(full_refresh=True) == []
