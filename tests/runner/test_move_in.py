"""Taking over the tables of dbt's DuckDB file."""

import duckdb
import pytest

from headrace.core.errors import HeadraceError

PROJECT = {
    "dbt_project.yml": "name: shop\nprofile: shop\n",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: dev.duckdb}}}",
    "models/s.yml": "sources: [{name: raw, tables: [{name: orders}]}]",
    "models/total.sql": "{{ config(materialized='table') }}select sum(amount) n from {{ source('raw', 'orders') }}",
    "models/history.sql": "MODEL (materialized incremental, incremental_strategy merge, unique_key [id]);\nFROM raw.orders",
}
FILE = """
    create schema raw;
    create table raw.orders as select 2 id, 7.5::decimal(9, 2) amount;
    create table total as select 0.5 n;
    create table history as select 1 id, 5::decimal(9, 2) amount;
    create view raw.recent as from raw.orders;
    create schema dbt_test__audit;
    create table "odd ""name" as select 1 n;
"""


@pytest.fixture
def shop(folder):
    with duckdb.connect(folder.root / "dev.duckdb") as connection:
        connection.execute(FILE)
    return folder.write(PROJECT)


def test_models_go_on_from_the_files_tables_and_the_file_is_only_read(shop):
    before = (shop.root / "dev.duckdb").read_bytes()
    moved = shop.json("move-in")
    assert {each["table"] for each in moved["tables"] if each["continues"]} == {"main.history"}
    assert (len(moved["tables"]), list(moved["left"])) == (4, ["raw.recent"])
    assert shop.rows("from total") == [(0.5,)]
    shop.build()
    assert shop.rows("from total") == [(7.5,)]
    assert shop.rows("from history order by id") == [(1, 5), (2, 7.5)]
    assert (shop.root / "dev.duckdb").read_bytes() == before


def test_moving_in_again_replaces_no_history_unasked(shop):
    shop.client.move_in()
    shop.build()
    tip = shop.tip()
    with pytest.raises(HeadraceError, match=r"--discard main\.history"):
        shop.client.move_in()
    assert shop.tip() == tip
    assert "main.total" in shop.client.move_in(discard="*").left
    assert (shop.rows("from history"), shop.rows("from total")) == ([(1, 5)], [(7.5,)])
    shop.build()
    assert shop.rows("select count(*) from history") == [(2,)]


def test_hooks_go_on_writing_to_their_tables(shop):
    with duckdb.connect(shop.root / "dev.duckdb") as connection:
        connection.execute("create table runs as select 1 n; create table latest as select 1 n")
    hooks = (
        "on-run-end: ['insert into runs values (2)', 'create or replace table latest as select 2']"
    )
    shop.write({"dbt_project.yml": PROJECT["dbt_project.yml"] + hooks}).client.move_in()
    shop.build()
    assert (shop.rows("from runs order by n"), shop.rows("from latest")) == ([(1,), (2,)], [(2,)])


def test_a_first_build_points_to_the_file(shop):
    shop.failure()
    assert "headrace move-in" in str(shop.events)


def test_what_cannot_be_moved_in_changes_nothing(shop):
    with pytest.raises(HeadraceError, match="There is no file"):
        shop.client.move_in(shop.root / "missing.duckdb")
    with pytest.raises(HeadraceError, match="not a DuckDB database"):
        shop.client.move_in(shop.root / "profiles.yml")
    with duckdb.connect(shop.root / "dev.duckdb"):
        assert "locked" in shop.run("move-in", code=1).stderr
    shop.edit("models/total.sql", "}}select", "}select")
    with pytest.raises(HeadraceError, match=r"total\.sql"):
        shop.client.move_in()
    assert shop.tip() is None


def test_dbts_snapshots_and_incremental_models_keep_their_history(shop):
    with duckdb.connect(shop.root / "dev.duckdb") as connection:
        connection.execute(
            """
            create table log as select 1 id;
            create table prices as
            select *, md5(amount::text) dbt_scd_id, since dbt_updated_at, since dbt_valid_from, lead(since) over (order by since) dbt_valid_to
            from (select 2 id, amount::decimal(9, 2) amount, make_timestamp(2020 + amount, 1, 1, 0, 0, 0) since from range(1, 3) t(amount));
            alter table prices drop since;
            """
        )
    orders = "{{ source('raw', 'orders') }}"
    shop.write(
        {
            "models/log.sql": f"{{{{ config(materialized='incremental') }}}}select id from {orders} {{% if is_incremental() %}}where id > (select max(id) from {{{{ this }}}}){{% endif %}}",
            "snapshots/s.yml": f"""snapshots: [{{name: prices, relation: "{orders[3:-3]}", config: {{unique_key: id, strategy: check, check_cols: all}}}}]""",
        }
    )
    shop.client.move_in()
    for _ in range(2):
        shop.build()
        assert shop.rows("from log order by id") == [(1,), (2,)]
        history = shop.rows("select amount, dbt_valid_to is null from prices order by amount")
        assert history == [(1, False), (2, False), (7.5, True)]
