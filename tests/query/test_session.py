"""A read session that stays open."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import headrace
from headrace.pipeline.request import RunRequest
from headrace.query.session import open_session
from headrace.workspace.workspace import Workspace


@pytest.fixture
def session(project):
    project.write({"a.sql": "SELECT 1 AS n"}).build()
    workspace = Workspace.find(project.root, None, RunRequest(), lambda _: None)
    with open_session(workspace) as opened:
        yield opened


def rows(session, sql, **limits):
    return session.read(sql, lambda duckdb, found: duckdb.execute(found.sql), **limits)


def test_it_reads_one_commit_while_the_branch_moves(project, session):
    assert rows(session, "FROM a") == [(1,)]
    project.write({"a.sql": "SELECT 2 AS n", "b.sql": "SELECT 3 AS n"}).build()
    assert project.rows("FROM a") == [(2,)]
    for _ in range(2):
        assert rows(session, "FROM a") == [(1,)]
        assert rows(session, "SELECT table_name FROM information_schema.tables") == [("a",)]


def test_it_outlives_a_query_that_fails_or_times_out(session):
    with pytest.raises(headrace.NotFoundError):
        rows(session, "FROM nowhere")
    with pytest.raises(headrace.Cancelled, match="time limit"):
        rows(session, "SELECT sum(hash(range)) FROM range(1000000000000)", timeout=0.05)
    assert rows(session, "FROM a") == [(1,)]


def test_it_serves_several_threads_and_a_stream_at_once(session):
    with session.stream("FROM a") as batches, ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda k: rows(session, f"SELECT n + {k} FROM a"), range(8)))
        assert batches.read_all().to_pylist() == [{"n": 1}]
    assert found == [[(k + 1,)] for k in range(8)]


@pytest.mark.parametrize("statement", ["COPY (FROM a) TO '{}'", "DELETE FROM a RETURNING *"])
def test_a_statement_in_a_cte_is_refused(session, tmp_path, statement):
    file = tmp_path / "rows.csv"
    with pytest.raises(headrace.HeadraceError, match="Only a SELECT"):
        rows(session, f"WITH c AS ({statement.format(file)}) FROM c")
    assert not file.exists()
