"""Templates that query, hooks and operations, on a lake."""

import random
import time

import duckdb
import pytest

import headrace
from headrace.core.results import Notice
from headrace.increments.update import ALWAYS

RAW = {"seeds/raw.csv": "id,kind\n1,a\n2,b\n"}


def table(sql, **config):
    options = "".join(f", {key}={value!r}" for key, value in config.items())
    return f"{{{{ config(materialized='table'{options}) }}}}\n{sql}"


def operation(body, arguments=""):
    return {"macros/op.sql": f"{{% macro op({arguments}) %}}{body}{{% endmacro %}}"}


def run_sql(dbt, sql):
    dbt.write(operation("{% do run_query(sql) %}", "sql"))
    return dbt.client.run_operation("op", {"sql": sql})


def notices(dbt):
    return [event.message for event in dbt.events if isinstance(event, Notice)]


def test_reuse_goes_by_the_sql_that_a_template_renders(dbt):
    kinds = "run_query('select distinct kind from ' ~ ref('raw') ~ ' order by 1')"
    pivot = (
        f"{{% set kinds = {kinds} %}}select {{% for (kind,) in (kinds or []) %}}"
        "count(*) filter (kind = '{{ kind }}') as {{ kind }}, {% endfor %} from {{ ref('raw') }}"
    )
    dbt.write(RAW | {"models/wide.sql": pivot, "models/end.sql": table("from {{ ref('wide') }}")})
    assert dbt.built() == ["end", "raw", "wide"]
    assert dbt.built() == dbt.built() == []
    dbt.write({"seeds/raw.csv": "id,kind\n1,a\n2,c\n3,c\n"})
    assert dbt.built() == ["end", "raw", "wide"]
    assert dbt.client.query("from main.end").to_pylist() == [{"a": 1, "c": 2}]


def test_a_template_that_reads_the_clock_or_a_file_is_never_skipped(dbt):
    dbt.write({"n.csv": "n\n1\n", "models/a.sql": table("select '{{ invocation_id }}' id")})
    assert dbt.built() == dbt.built() == dbt.built() == ["a"]
    dbt.write({"models/a.sql": table("select {{ execute and run_query(\"from 'n.csv'\")[0][0] }}")})
    for _ in range(3):
        dbt.build()
    dbt.write({"n.csv": "n\n2\n"}).build()
    assert dbt.rows("from a") == [(2,)]


def test_the_catalog_shows_the_lake_under_the_targets_name(dbt):
    dbt.write({"profiles.yml": "shop: {target: d, outputs: {d: {type: duckdb, path: my.duckdb}}}"})
    listing = (
        "-- {{ ref('v') }}\nselect table_catalog, table_name, table_type "
        "from {{ target.database }}.information_schema.tables where table_name <> 'listing'"
    )
    dbt.write(RAW | {"models/v.sql": "from my.main.raw", "models/listing.sql": listing})
    for _ in range(2):
        dbt.build()
        assert dbt.rows("from listing order by 2") == [
            ("my", "raw", "BASE TABLE"),
            ("my", "v", "VIEW"),
        ]


def test_a_post_hook_changes_fresh_rows_once_and_readers_see_them(dbt):
    hooks = ["update {{ this }} set id = id * 10", "alter table {{ this }} add n int default 7"]
    dbt.write(RAW | {"models/a.sql": table("from {{ ref('raw') }}", post_hook=hooks)})
    dbt.write({"models/b.sql": table("select sum(id + n) from {{ ref('a') }}")}).build()
    tip = dbt.tip()
    assert dbt.built() == []
    assert (dbt.rows("from b"), dbt.tip()) == ([(44,)], tip)
    dbt.write({"models/a.sql": table("select id, 0 n from {{ ref('raw') }}")}).build()
    assert dbt.rows("from b") == [(3,)]


def test_a_removed_hook_leaves_no_rows_behind(dbt):
    hook = "insert into {{ this }} values (9, 'z')"
    dbt.write(RAW | {"models/a.sql": table("from {{ ref('raw') }}", post_hook=hook)}).build()
    dbt.write({"seeds/raw.csv": "id,kind\n1,a\n"}).build()
    assert dbt.rows("select id from a order by 1") == [(1,), (9,)]
    dbt.write({"models/a.sql": table("from {{ ref('raw') }}")}).build()
    assert dbt.rows("select id from a") == [(1,)]


def test_a_log_table_keeps_its_rows_and_defaults_between_runs(dbt):
    dbt.settings(
        "on-run-start:\n"
        "  - create schema if not exists audit\n"
        "  - create table if not exists audit.log (what text, n int default 5)\n"
        "on-run-end:\n"
        "  - \"{% for r in results %}insert into audit.log (what) values ('{{ r.status }}');"
        '{% endfor %}"\n'
        "models: {+post-hook: \"insert into audit.log (what) values ('{{ this.name }}')\"}"
    )
    dbt.write({"models/a.sql": "select 1"})
    dbt.build()
    dbt.build(prune=True)
    assert sorted(dbt.rows("from audit.log")) == [("a", 5)] * 2 + [("success", 5)] * 2


@pytest.mark.parametrize(
    "settings",
    [
        "on-run-end: ['create table t as select 1', 'select nope']",
        "on-run-start: ['create table t as select 1', 'select nope']",
        "models: {+post-hook: ['create table t as select 1', 'select nope']}",
        "models: {+pre-hook: 'create table t as select 1; select nope'}",
    ],
)
def test_a_hook_that_fails_publishes_nothing(dbt, settings):
    error = dbt.settings(settings).write({"models/a.sql": "select 1"}).error()
    assert "hook" in error and "nope" in error


def test_a_table_that_changes_after_its_tests_is_tested_again(dbt):
    tests = "seeds: [{name: raw, columns: [{name: id, tests: [unique]}]}]"
    dbt.write(RAW | {"seeds/p.yml": tests}).build()
    with pytest.raises(headrace.BuildError, match="unique_raw_id"):
        run_sql(dbt, "update raw set id = 1")
    dbt.settings("on-run-end: \"insert into raw values (1, 'x')\"")
    assert "unique_raw_id" in dbt.error()


def test_a_view_follows_a_table_that_a_later_hook_changes(dbt):
    dbt.write(RAW | {"models/v.sql": "from {{ ref('raw') }}"})
    dbt.write({"models/b.sql": "-- {{ ref('v') }}\nselect 1"})
    dbt.write({"models/c.sql": table("-- {{ ref('b') }}\nselect count(*) from {{ ref('v') }}")})
    dbt.build()
    dbt.edit(
        "models/b.sql", "select", "{{ config(pre_hook='delete from raw where id = 1') }}select"
    )
    dbt.build()
    assert dbt.rows("from c") == [(1,)]


def test_macros_settings_and_temporary_tables_last_for_the_run(dbt):
    start = "on-run-start: ['create macro twice(x) as x * 2', 'set integer_division = true']"
    header = "{% call set_sql_header(config) %}create temp table t as select 5 n;{% endcall %}"
    dbt.settings(start).write({"models/a.sql": f"{header} select twice(n) n from t"})
    dbt.write({"models/b.sql": table("select 7 / 2 n")}).build()
    assert dbt.rows("from a, b") == [(10, 3)]
    dbt.settings(start.replace("* 2", "* 3").replace("true", "false")).build()
    assert dbt.rows("from a, b") == [(15, 3.5)]


def test_grants_and_indexes_cost_nothing_and_are_reported_once(dbt):
    dbt.settings("models: {+post-hook: ['grant select on {{ this }} to x', 'commit']}")
    dbt.write({"models/a.sql": "select 1 n", "models/b.sql": "select n from {{ ref('a') }}"})
    [warning] = dbt.build().problems
    assert "GRANT" in warning.message
    dbt.edit("models/b.sql", "select n", "select m")
    assert 'no column "m"' in dbt.problems()[0]


def test_failures_are_stored(dbt):
    test = "{{ config(store_failures=true, severity='warn') }}from {{ ref('raw') }} where id > 1"
    dbt.write(RAW | {"tests/big.sql": test})
    assert [check.status for check in dbt.build().checks] == ["warned"]
    assert dbt.rows("from main_dbt_test__audit.big") == [(2, "b")]
    dbt.write({"seeds/raw.csv": "id,kind\n1,a\n"}).build()
    assert dbt.rows("from main_dbt_test__audit.big") == []


def test_an_operation_through_the_command(dbt):
    body = "{% do run_query('delete from ' ~ ref('raw') ~ ' where id = ' ~ id) %}{{ print('bye') }}"
    dbt.write(RAW | operation(body, "id")).build()
    dbt.run("run-operation", "op", "--args", "{id: 2}", "--dry-run")
    done = dbt.run("run-operation", "op", "--args", "{id: 1}")
    assert "bye" in done.stdout + done.stderr
    assert dbt.rows("select id from raw") == [(2,)]
    assert 'Did you mean "op"' in dbt.run("run-operation", "opp", code=1).stderr


def test_statements_give_the_tables_that_plain_duckdb_gives(dbt):
    scripts = [
        "create table a (k int primary key, v text not null default 'x'); insert into a (k) from range(4)",
        "insert into a values (1, 'y'), (7, 'z') on conflict do update set v = excluded.v",
        "create view w (key, value) as from a where k > 0; create table b as from w",
        "with d as (select 2 k) delete from a where k in (from d); insert into a (k) values (9)",
        "create or replace table b as select key + 1 as key, value from b; alter table b rename to c",
        "merge into c using a on key = k when matched then update set value = ';' || v",
        'create schema s; create table s."A b" as from c; truncate c; insert into c from s."A b" limit 0',
        "create temp table t as select 1; drop table t; create table t as select 2 n; alter table c drop column value",
        "drop schema s cascade; drop view if exists nope; create table w2 as from w; drop view w",
    ]
    plain = dbt.database.connection
    for script in scripts:
        plain.execute(script)
        run_sql(dbt, script)
        listing = "select table_schema || '.' || table_name from information_schema.tables"
        names = [name for (name,) in plain.execute(listing).fetchall()]
        assert sorted(dbt.tables()) == sorted(names)
        for name in names:
            sql = 'from "{}"."{}" order by all'.format(*name.split("."))
            assert dbt.rows(sql) == plain.execute(sql).fetchall(), script
    with pytest.raises(headrace.BuildError, match=r"(?i)duplicate key"):
        run_sql(dbt, "insert into a (k) values (9)")


def test_a_targets_settings_and_attached_databases(dbt):
    with duckdb.connect(dbt.root / "other.duckdb") as other:
        other.execute("create table t as select 7 n")
    output = (
        "{type: duckdb, extensions: [parquet], attach: [{path: other.duckdb}], "
        "settings: {TimeZone: Asia/Tokyo, integer_division: true}}"
    )
    dbt.write({"profiles.yml": f"shop: {{target: d, outputs: {{d: {output}}}}}"})
    query = "select n / 2 n, hour(timestamptz '2024-01-01 00:00Z') h from other.main.t"
    dbt.write({"models/a.sql": query}).build()
    assert dbt.rows("from a") == [(3, 9)]
    with pytest.raises(headrace.BuildError, match="read-only"):
        run_sql(dbt, "delete from other.t")


def test_a_relation_keeps_its_database_only_where_it_is_a_value(dbt):
    dbt.write({"profiles.yml": "shop: {target: d, outputs: {d: {type: duckdb, path: my.duckdb}}}"})
    hook = "create schema my.s; create table s.c as from pragma_table_info('{{ this }}')"
    query = "select '{{ ref('raw') }}' s, max(my.id) n from {{ ref('raw') }} my"
    dbt.write(RAW | {"models/a.sql": table(query, post_hook=hook)}).build()
    assert dbt.rows("from a") == [('"my"."main"."raw"', 2)]
    assert dbt.rows("select name from s.c") == [("s",), ("n",)]


def test_the_last_hooks_see_each_result_even_after_a_failure(dbt):
    line = "r.node.name ~ ' ' ~ r.status ~ ' ' ~ r.failures"
    dbt.settings(f'on-run-end: "{{% for r in results %}}{{{{ print({line}) }}}}{{% endfor %}}"')
    dbt.write(RAW | {"tests/all.sql": "from {{ ref('raw') }}"})
    dbt.write({"models/a.sql": table("select 'x'::int")}).failure()
    assert {"a error None", "raw success None", "all fail 2"} <= set(notices(dbt))


def test_a_secret_in_a_hook_or_a_template_reaches_neither_the_lake_nor_an_error(dbt, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2-hunter2")
    secret = "'{{ env_var(\"API_TOKEN\") }}'"
    view = f"create or replace view s as select length({secret}) n"
    query = f"{{% do run_query('select 1') %}}{{{{ config(post_hook={view!r}) }}}}select md5({secret}) m"
    dbt.write({"models/a.sql": query}).build()
    assert dbt.rows("from s") == [(15,)]
    assert "hunter2" not in dbt.settings(f"on-run-end: |\n  select {secret}::int").error()
    files = (path for path in (dbt.root / ".headrace").rglob("*") if path.is_file())
    assert not any(b"hunter2" in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("insert into nope values (1)", "no table main.nope"),
        ("delete from v", "is a view"),
        ("create table raw (n int)", "exists already"),
        ("create sequence if not exists s", "lasts only for the run"),
        ("create table g (a int, b as (a + 1))", "GENERATED"),
        ("set default_order = 'desc'", "cannot set default_order"),
        ("begin; delete from raw; rollback", "ROLLBACK"),
        ("drop schema main", "CASCADE"),
        ("selec 1", "syntax error"),
    ],
)
def test_a_statement_that_cannot_run_says_why_and_changes_nothing(dbt, sql, words):
    dbt.write(RAW | {"models/v.sql": "from {{ ref('raw') }}"}).build()
    tip = dbt.tip()
    with pytest.raises(headrace.BuildError, match=words):
        run_sql(dbt, f"insert into raw values (3, 'c'); {sql}")
    assert dbt.tip() == tip


@pytest.mark.parametrize(
    "question",
    [
        "adapter.get_columns_in_relation(this) | length",
        "1 if load_relation(this) else 0",
        "run_query('select count(*) from duckdb_tables()')[0][0] if execute else 0",
    ],
)
def test_a_template_that_saw_its_table_missing_is_rendered_again(dbt, question):
    dbt.write({"models/a.sql": table(f"select {{{{ {question} }}}} n")})
    time.sleep(0.05)  # Files must be older than the command for it to be remembered.
    for expected in (0, 1):
        dbt.build()
        assert dbt.rows("from a") == [(expected,)]


def test_an_unselected_template_is_not_called_stale(dbt):
    dbt.write({"models/a.sql": "{% do run_query('select 1') %}select 1 n"})
    dbt.write(
        {"models/b.sql": "from {{ ref('a') }}", "models/c.sql": "from {{ ref('b') }}"}
    ).build()
    assert dbt.build(select="c").problems == ()


@pytest.mark.parametrize("seed", range(2))
def test_updates_in_part_stay_right_under_hooks_and_templates(dbt, seed, monkeypatch):
    monkeypatch.setattr("headrace.increments.update.Thresholds", lambda: ALWAYS)
    least = "run_query('select min(n) from knob')[0][0] if execute else 0"
    dbt.write({"models/v.sql": f"from events where n >= {{{{ {least} }}}}"})
    dbt.write({"models/a.sql": table("from {{ ref('v') }}", post_hook="update a set n = n + 1")})
    dbt.write({"models/b.sql": table("select n % 3 k, sum(n) s from {{ ref('a') }} group by k")})
    dbt.write({"models/c.sql": table("select n from {{ ref('v') }}")})
    plain, chance, modes = dbt.database.connection, random.Random(seed), set()
    sql = "create table events as from range(30) t(n); create table knob as select 0 n"
    for step in range(6):
        plain.execute(sql)
        run_sql(dbt, sql)
        modes |= {node.extent.mode for node in dbt.build().nodes if node.extent}
        kept = "(from events where n >= (from knob))"
        expected = f"select (n + 1) % 3 k, sum(n + 1) from {kept} group by k order by k"
        assert dbt.rows("from b order by k") == plain.execute(expected).fetchall()
        assert dbt.rows("from c order by n") == plain.execute(f"from {kept} order by n").fetchall()
        n = chance.randrange(20)
        sql = chance.choice(
            [f"insert into events values ({n})", f"delete from events where n = {n}"]
        )
        sql += f"; update knob set n = {n}" if step % 2 else ""
    assert modes == {"whole", "partial"}


def test_each_model_may_define_a_temporary_object_of_the_same_name(dbt):
    for name, n in (("a", 1), ("b", 2)):
        hook = f"create temp macro f() as {n}; create temp table if not exists t as select {n} n"
        dbt.write({f"models/{name}.sql": table("select n + f() from t", pre_hook=hook)})
    dbt.build()
    assert dbt.rows("from a, b") == [(2, 4)]
    assert "would hide main.b" in dbt.settings("on-run-start: create temp table b (n int)").error()


def test_a_hook_writes_files_into_the_project_except_in_a_dry_run(dbt):
    dbt.write({"models/a.sql": table("select 1 n", post_hook="copy {{ this }} to 'a.csv'")})
    dbt.write({"models/b.sql": "-- {{ ref('a') }}\nselect 1"}).build(dry_run=True)
    assert not (dbt.root / "a.csv").exists()
    dbt.edit("models/b.sql", "select 1", "from 'a.csv'")
    dbt.build()
    assert dbt.rows("from b") == [(1,)]


def test_a_create_that_fails_leaves_the_old_table_readable(dbt):
    hook = "create or replace table raw as select nope"
    dbt.write(RAW | {"models/a.sql": table("from {{ ref('raw') }}", post_hook=hook)})
    [error] = dbt.settings("on-run-end: select id from raw").failure().errors
    assert "nope" in error
