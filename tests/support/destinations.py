"""Destinations of exports, each read by its own library and not through Headrace."""

import os
import sqlite3
from contextlib import closing

import duckdb
import pytest


class PostgresDatabase:
    kind = "postgres"

    def __init__(self, server):
        name = f"export_{os.urandom(4).hex()}"
        server.execute(f"CREATE DATABASE {name}")
        self.to = server.url().replace("/postgres?", f"/{name}?")

    def connect(self):
        import psycopg

        return psycopg.connect(self.to, autocommit=True, options="-c TimeZone=UTC")

    def sql(self, text):
        with closing(self.connect()) as connection:
            cursor = connection.execute(text)
            return cursor.fetchall() if cursor.description else None

    def rows(self, table):
        return sorted(self.sql(f"SELECT * FROM {table}"), key=repr)


class DuckdbFile(PostgresDatabase):
    kind = "duckdb"

    def __init__(self, folder):
        self.to = str(folder / "out.duckdb")

    def connect(self):
        connection = duckdb.connect(self.to, config={"autoinstall_known_extensions": False})
        return connection.execute("CREATE SCHEMA IF NOT EXISTS public; USE public")


class SqliteFile(PostgresDatabase):
    kind = "sqlite"

    def __init__(self, folder):
        self.to = str(folder / "out.sqlite")

    def connect(self):
        return sqlite3.connect(self.to, isolation_level=None)


@pytest.fixture
def reports(postgres):
    """An empty PostgreSQL database."""
    return PostgresDatabase(postgres)


@pytest.fixture(params=["postgres", "duckdb", "sqlite"])
def database(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("reports")
    return {"duckdb": DuckdbFile, "sqlite": SqliteFile}[request.param](tmp_path)


def build(project, **models):
    """Build tables from SELECTs. One that has a MODEL header keeps it."""
    header = "MODEL (materialized table);\n"
    files = {f"{n}.sql": sql if "MODEL (" in sql else header + sql for n, sql in models.items()}
    return project.write(files).build()


def sent(exported):
    return {
        each.table.partition(".")[2]: (each.how, each.added, each.removed)
        for each in exported.tables
    }
