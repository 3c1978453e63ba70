"""Small tables to fill a lake with, and ways to look at them."""

from datetime import datetime, timedelta

import pytest

import headrace
from headrace.core.names import TableName
from headrace.lake.lake import Lake
from headrace.lake.versioning.refs import resolve

# Runs a test twice: on the usual lake, and on PostgreSQL and S3.
on_both_lakes = pytest.mark.parametrize("new_lake", ["usual", "team"], indirect=True)


def add(project, n, table="t", mode="append", **options):
    return project.load(table, f"n\n{n}\n", mode=mode, **options)


def numbers(project, ref=None, table="t"):
    return [n for (n,) in project.rows(f"SELECT n FROM {table} ORDER BY n", ref=ref)]


def conflict(project, source="dev", **options):
    before = project.tip()
    with pytest.raises(headrace.ConflictError) as caught:
        project.client.merge(source, **options)
    assert project.tip() == before
    return str(caught.value)


def data_files(project, table):
    with Lake.open(project.root / ".headrace") as lake:
        return lake.files(resolve(lake.store, "main").get(TableName("public", table)))


def feed(project, columns, *rows, name="raw", **options):
    """Make these the rows of an input, build, and return those of `t`."""
    values = ", ".join(
        f"({', '.join('NULL' if v is None else repr(str(v)) for v in row)})" for row in rows
    )
    casts = ", ".join(
        f"#{i}::{kind} AS {column}"
        for i, (column, kind) in enumerate((c.rsplit(" ", 1) for c in columns.split(", ")), 1)
    )
    project.write({f"{name}.sql": f"SELECT {casts} FROM (VALUES {values})"}).build(**options)
    return table(project)


def table(project):
    return project.rows("FROM t ORDER BY ALL")


def hour(count):
    return datetime(2024, 6, 30) + timedelta(hours=count)
