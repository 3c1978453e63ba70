"""Contracts, freshness, unit tests, Python models, external files and versions in dbt projects."""

import pytest

from headrace import BuildError

CONTRACT = """
models:
- name: m
  config: {materialized: table, contract: {enforced: true}}
  constraints: [{type: check, expression: id < 10}]
  columns:
  - {name: id, data_type: int, constraints: [{type: primary_key}]}
  - name: kind
    data_type: string
    constraints: [{type: foreign_key, to: ref('kinds'), to_columns: [kind]}]
"""


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("select 1::bigint id, 'a' kind", "must be"),
        ("select 1 id, 'a' kind, 2 more", "more"),
        ("select unnest([1, 1]) id, 'a' kind", "primary_key"),
        ("select null::int id, 'a' kind", "primary_key"),
        ("select 10 id, 'a' kind", "check"),
        ("select 1 id, 'b' kind", "foreign_key"),
    ],
)
def test_a_contract_orders_columns_and_refuses_what_breaks_it(dbt, sql, message):
    dbt.write({"models/p.yml": CONTRACT, "models/kinds.sql": "select 'a' kind"})
    dbt.write({"models/m.sql": "select null::text kind, 1 id"}).build()
    with pytest.raises(Exception, match=message):
        dbt.write({"models/m.sql": sql}).build()
    assert dbt.rows("from m") == [(1, None)]


def test_freshness_reads_a_source_that_a_build_does_not_need(dbt):
    sources = """
sources:
- name: raw
  config:
    loaded_at_field: ts
    freshness: {warn_after: {count: 1, period: day}}
    meta: {external_location: "{name}.csv"}
  tables:
  - {name: old, config: {freshness: {filter: ts < '2100-01-01'}}}
  - {name: new}
  - {name: unwatched, config: {freshness: null}}
"""
    dbt.write({"models/s.yml": sources, "models/m.sql": "select 1 a"}).build()
    dbt.write(dict.fromkeys(["old.csv", "new.csv"], "ts\n2020-01-01\n2200-01-01\n"))
    found = {check.id.split(":")[-1]: check.status for check in dbt.client.freshness().checks}
    assert found == {"raw.old": "warned", "raw.new": "passed"}


UNIT = {
    "seeds/raw.csv": "id,n,day\n1,1,2024-01-01\n",
    "models/kept.sql": "{{ config(materialized='ephemeral') }} from {{ ref('raw') }}",
    "models/m.sql": """{{ config(materialized='incremental') }}
        with a as (from {{ ref('kept') }})
        select id, n * {{ var('factor', 1) }} n, day + 1 later, [id] ids from a
        {% if is_incremental() %} where id not in (select id from {{ this }}) {% endif %}""",
    "tests/fixtures/two.csv": "id,n\n1,2\n2,\n",
    "tests/fixtures/one.sql": "select 2 as n, 1 as id",
    "models/p.yml": """
unit_tests:
- name: plain
  model: m
  given: [{input: ref('kept'), rows: [{id: 1, n: 2, day: 2024-02-28}, {id: 2}]}]
  overrides: {vars: {factor: 3}}
  expect: {rows: [{n: 6, later: 2024-02-29, ids: [1]}, {ids: [2]}]}
- name: increment
  model: m
  given: [{input: ref('kept'), format: csv, fixture: two}, {input: this, rows: [{id: 2}]}]
  overrides: {macros: {is_incremental: true}}
  expect: {format: sql, fixture: one}
- {name: empty, model: m, given: [{input: ref('kept'), rows: []}], expect: {rows: []}}
""",
}


def test_unit_tests_run_the_model_on_fixtures(dbt):
    assert [check.status for check in dbt.write(UNIT).build().checks] == ["passed"] * 3
    dbt.edit("models/m.sql", "day + 1", "day + 2")
    dbt.edit("tests/fixtures/two.csv", "1,2", "1,3")
    with pytest.raises(BuildError) as caught:
        dbt.build()
    assert sorted(c.status for c in caught.value.result.checks) == ["failed", "failed", "passed"]


def test_a_unit_test_needs_rows_for_each_input(dbt):
    tests = "unit_tests: [{name: t, model: m, given: [], expect: {rows: []}}]"
    [problem] = dbt.write(UNIT | {"models/p.yml": tests}).problems()
    assert "no rows for kept" in problem


def test_python_models_read_refs_sources_and_their_own_table(dbt):
    code = """
def model(dbt, session):
    dbt.config(materialized="incremental", step=10)
    rows = dbt.ref("plain").union(dbt.source("files", "more"))
    if dbt.is_incremental:
        [(top,)] = session.sql(f"select max(id) from {dbt.this}").fetchall()
        rows = rows.filter(f"id > {top}")
    return rows.project(f"id, id * {dbt.config.get('step')} as n")
"""
    sources = "sources: [{name: files, tables: [{name: more, meta: {external_location: m.csv}}]}]"
    plain = "def model(dbt, session):\n    return dbt.ref('raw').df()\n"
    dbt.write({"models/m.py": code, "models/plain.py": plain, "models/s.yml": sources})
    dbt.write({"seeds/raw.csv": "id\n1\n", "m.csv": "id\n2\n"}).build()
    assert dbt.write({"m.csv": "id\n0\n3\n"}).built() == ["m"]
    assert dbt.rows("from m order by id") == [(1, 10), (2, 20), (3, 30)]
    dbt.edit("models/plain.py", ".df()", ".nothing()")
    assert "models/plain.py:2" in dbt.error()


def test_an_external_model_writes_its_file_and_has_the_files_types(dbt):
    dbt.write(
        {
            "models/a.sql": "{{ config(materialized='external') }} select 1 id, 'x' s",
            "models/b.sql": "{{ config(materialized='external', location='b.csv', delimiter='|') }}"
            "from {{ ref('a') }}",
        }
    )
    dbt.build(dry_run=True)
    assert not (dbt.root / "b.csv").exists()
    dbt.build()
    assert (dbt.root / "b.csv").read_text() == "id|s\n1|x\n"
    assert (dbt.types("a")["id"], dbt.types("b")["id"]) == ("INTEGER", "BIGINT")
    (dbt.root / "a.parquet").unlink()
    dbt.build()
    assert (dbt.root / "a.parquet").exists()


def test_each_version_has_its_table_and_an_exposure_builds_nothing(dbt):
    properties = """
models: [{name: m, latest_version: 1, versions: [{v: 1}, {v: 2}]}]
exposures: [{name: e, type: dashboard, owner: {name: x}, depends_on: [ref('m')]}]
"""
    reader = "from {{ ref('m') }}, {{ ref('m', v=2) }}"
    dbt.write({"models/m_v1.sql": "select 1 a", "models/m_v2.sql": "select 2 b"})
    assert dbt.write({"models/p.yml": properties, "models/r.sql": reader}).built() == [
        "m_v1",
        "m_v2",
        "r",
    ]
    assert dbt.rows("from r") == [(1, 2)]


def test_a_seed_with_another_delimiter_is_one_column_and_a_warning(dbt):
    done = dbt.write({"seeds/s.csv": "a;b\n1;x\n"}).run("build")
    assert dbt.rows("from s") == [("1;x",)]
    assert "';' separates" in done.stdout + done.stderr


def test_a_python_model_keeps_duckdbs_types_and_follows_its_files(dbt):
    sql = "select sum(1) h, uuid '00000000-0000-0000-0000-000000000001' u, '{}'::json j, true b"
    code = (
        "def model(dbt, session):\n"
        "    return dbt.ref('a').join(dbt.source('files', 'more').set_alias('f'), 'true')\n"
    )
    sources = "sources: [{name: files, tables: [{name: more, meta: {external_location: m.csv}}]}]"
    dbt.write({"models/a.sql": sql, "models/m.py": code, "models/s.yml": sources})
    dbt.write({"m.csv": "id\n1\n"}).build()
    assert dbt.types("m") == dbt.types("a") | {"id": "BIGINT"}
    dbt.write({"m.csv": "id\n22\n"}).build()
    assert dbt.rows("select h, id from m") == [(1, 22)]
