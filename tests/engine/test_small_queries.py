"""DuckDB's own threads are stopped for small queries, and come back for a large one."""

import time

import pytest

from headrace.core.errors import Cancelled
from headrace.engine import small_queries
from headrace.engine.connection import Connection
from headrace.engine.small_queries import without_workers


@pytest.fixture
def connection(tmp_path):
    with Connection(tmp_path) as opened:
        opened.tune(threads=4)
        yield opened


def workers(connection):
    [(count,)] = connection.execute("SELECT 4 - current_setting('external_threads')")
    return count


def test_they_are_stopped_until_the_end(connection, monkeypatch):
    monkeypatch.setattr(small_queries, "_PATIENCE_SECONDS", 600)
    with without_workers(connection):
        assert workers(connection) == 0
        assert (
            connection.count("FROM range(1000000) a JOIN range(500000) b USING (range)") == 500000
        )
    assert workers(connection) == 3


def test_they_come_back_during_a_long_query(connection):
    with without_workers(connection):
        deadline = time.monotonic() + 30
        while not workers(connection):
            assert time.monotonic() < deadline
            connection.execute("SELECT sleep_ms(200)")
        assert workers(connection) == 3


@pytest.mark.filterwarnings("error")
def test_a_cancelled_connection_is_left_quietly(connection):
    with pytest.raises(Cancelled), without_workers(connection):
        connection.cancel()
        workers(connection)
