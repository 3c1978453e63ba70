"""A guarded session reads the lake's tables, and nothing else."""

import pytest

from headrace.core.errors import Cancelled, HeadraceError
from headrace.query.guard import Forbidden, open_guarded
from headrace.query.limits import QueryLimits
from tests.support.projects import Project

SECRET = "only-for-the-owner"


def guarded(project):
    return open_guarded(project.client._workspace, "main", QueryLimits())


def rows(session, sql):
    return session.read(sql, lambda connection, found: connection.execute(found.sql))


def test_a_query_that_is_cancelled_from_outside_blames_no_time_limit(project):
    def cancelled(connection, found):
        connection.cancel()  # As a server does when it stops.
        connection.execute(found.sql)

    project.load("t", "n\n1\n")
    with guarded(project) as session:
        with pytest.raises(Cancelled, match=r"^Cancelled"):
            session.read("FROM t", cancelled)
        connection = session.connection
        with pytest.raises(Cancelled, match=r"^Cancelled"), connection.time_limit(600):
            connection.execute("SELECT 1")


def test_queries_reach_only_tables(tmp_path):
    project = Project(tmp_path / "odd [name]")
    project.write({"headrace.toml": 'name = "odd"', "private.csv": f"word\n{SECRET}\n"})
    project.load("t", "n\n1\n")
    file = project.root / "private.csv"
    with guarded(project) as session:
        for sql in (
            "FROM 'private.csv'",
            f"FROM read_text('{file}')",
            "FROM read_csv('priv' || 'ate.csv')",
            "SELECT (SELECT max(word) FROM system.main.read_csv('private.csv')) FROM t",
            "FROM glob('.headrace/data/*')",
            "FROM query_table('private.csv')",
            "FROM query('SELECT 1')",
            "DESCRIBE 'private.csv'",
            "PIVOT 'private.csv' ON word",
            "FROM duckdb_settings()",
            "FROM pg_settings",
            "FROM enable_logging()",
            "SELECT \"Current_Setting\"('temp_directory')",
            "SELECT ('temp_' || 'directory').current_setting()",
            "PIVOT (SELECT current_setting('temp_directory') AS s) ON s",
            "SELECT json_serialize_plan('FROM t')",
            "SELECT system.pg_catalog.pg_get_viewdef(n) FROM range(9) r(n)",
            "SET threads = 1",
            "PRAGMA version",
            "COPY t TO 'out.csv'",
            "ATTACH 'other.db'",
            "SELECT 1; DROP VIEW t",
            "EXPLAIN FROM t",
        ):
            with pytest.raises(HeadraceError) as caught:
                rows(session, sql)
            assert SECRET not in str(caught.value)
        assert rows(session, "SELECT n FROM t, range(1)") == [(1,)]

        # DuckDB refuses too, should a query ever get past the checks.
        for sql in (f"FROM read_text('{file}')", "FROM read_blob('.headrace/catalog.sqlite')"):
            with pytest.raises(HeadraceError, match="disabled by configuration"):
                session.connection.execute(sql)
        with pytest.raises(HeadraceError, match="locked"):
            session.connection.execute("SET enable_external_access = true")


def test_stored_views_and_functions_reach_only_tables(project, monkeypatch):
    monkeypatch.setenv("WORD", SECRET)
    view = "MODEL (materialized view);\n"
    project.write(
        {
            "private.csv": f"word\n{SECRET}\n",
            "models/of_file.sql": view + "FROM 'private.csv'",
            "models/of_view.sql": view + "FROM of_file",
            "models/passing.sql": "MODEL (materialized none);\nFROM 'private.csv'",
            "models/of_ephemeral.sql": view + "FROM passing",
            "models/of_variable.sql": view + "SELECT '@@ENV:WORD' AS word",
            "models/stored.sql": "SELECT length(word) AS n FROM of_file",
            "models/one.sql": "MODEL (materialized none);\nSELECT 1 AS one",
            "models/of_table.sql": view + "SELECT twice(n) + one AS n FROM stored, one",
            "functions/sql/twice.sql": "FUNCTION (arguments (n BIGINT), returns BIGINT);\nn * 2",
            "functions/python/echo.py": """
                from headrace.functions import udf

                @udf(arguments={"word": "VARCHAR"}, returns="VARCHAR")
                def echo(word):
                    return word
            """,
        }
    ).build()
    project.client.create_branch("other")
    with guarded(project) as session:
        assert rows(session, "FROM of_table") == [(2 * len(SECRET) + 1,)]
        for sql, reason in {
            "FROM of_view": "of_file reads from outside the lake",
            "FROM of_ephemeral": "outside the lake",
            "FROM of_variable": "uses an environment variable",
            "FROM public__other.of_variable": "uses an environment variable",
            "SELECT echo('a')": "runs Python",
        }.items():
            with pytest.raises(Forbidden, match=reason):
                rows(session, sql)
