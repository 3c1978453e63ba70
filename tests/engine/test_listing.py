"""`information_schema` and its kin describe the lake's tables, and nothing of Headrace's own."""

import pytest

from headrace.engine.session import Session
from tests.support.projects import plain_duckdb

COLUMNS = "1::SMALLINT n, 1.5::DECIMAL(9, 2) \"it's\", [{'a': 'x'}] nested"
QUERIES = [
    "SHOW TABLES",
    "SHOW TABLES FROM raw",
    "SHOW ALL TABLES",
    "SELECT table_catalog, table_schema, table_name, table_type FROM information_schema.tables",
    "FROM information_schema.columns",
    "SELECT table_schema, table_name FROM information_schema.views WHERE table_catalog = 'memory'",
    "SELECT catalog_name, schema_name FROM information_schema.schemata",
    "SELECT schema_name, table_name, estimated_size, column_count FROM duckdb_tables()",
    "SELECT view_name FROM duckdb_views",
    "SELECT database_name FROM duckdb_databases()",
    "SELECT type, name FROM sqlite_master",
    "SELECT nspname, relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n "
    "ON c.relnamespace = n.oid",
    "SELECT name, type FROM pragma_table_info('t')",
    "SELECT function_name FROM duckdb_functions() WHERE NOT internal",
    "SELECT table_name FROM information_schema.tables, v",
]


def test_the_catalog_is_that_of_a_database_with_the_same_tables(project):
    project.load("raw.orders", "id\n1\n2\n")
    project.write(
        {
            "t.sql": f"SELECT {COLUMNS}",
            "hidden.sql": "MODEL (materialized none); SELECT twice(n)::INT n FROM t",
            "v.sql": "MODEL (materialized view); FROM hidden",
            "functions/sql/twice.sql": "FUNCTION (arguments (x BIGINT), returns BIGINT);\nx * 2",
        }
    ).build()
    plain = plain_duckdb().execute(
        "CREATE SCHEMA raw; CREATE SCHEMA public; USE public; CREATE MACRO twice(x) AS x * 2;"
        f"CREATE TABLE raw.orders AS FROM range(2) r(id); CREATE TABLE t AS SELECT {COLUMNS};"
        "CREATE VIEW v AS SELECT 2 n"
    )
    for query in QUERIES:
        expected = sorted(plain.execute(query).fetchall(), key=str)
        assert sorted(project.rows(query), key=str) == expected, query


def test_listing_opens_no_table_and_gives_descriptions(project, monkeypatch):
    project.write({"orders.sql": 'MODEL (description "Paid"); SELECT 1 n'}).build()
    monkeypatch.setattr(Session, "mount", lambda *_: pytest.fail("A table was mounted."))
    assert project.rows("SELECT table_name, comment FROM duckdb_tables()") == [("orders", "Paid")]
