import socket
from contextlib import ExitStack

import psycopg
import pytest

from headrace.endpoint.server import SqlServer
from headrace.query.limits import QueryLimits

ORDERS = """
    MODEL (description "One row for each order.");
    SELECT n::INTEGER AS id, (n * 1.25)::DECIMAL(10,2) AS amount, DATE '2026-01-01' + n::INTEGER AS day,
        'name ' || n AS name, [n, n + 1] AS pair
    FROM range(5) t(n)
"""


@pytest.fixture
def shop(project):
    project.write(
        {
            "models/orders.sql": ORDERS,
            "models/large.sql": "MODEL (materialized view, schema marts);\nSELECT id FROM public.orders WHERE id > 2",
        }
    ).build()
    return project


@pytest.fixture
def serve(project):
    """Starts an endpoint on a free port of loopback, and returns the port."""
    with ExitStack() as stack:

        def start(token=None, connections=10, tls=None, **limits):
            listener = socket.create_server(("127.0.0.1", 0))
            workspace = project.client._workspace
            stack.enter_context(
                SqlServer(workspace, listener, token, QueryLimits(**limits), connections, tls)
            )
            return listener.getsockname()[1]

        yield start


@pytest.fixture
def port(shop, serve):
    return serve()


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def opened(port, dbname="main", **options):
            options = {"host": "127.0.0.1", "user": "reader", "autocommit": True, **options}
            connection = psycopg.connect(port=port, dbname=dbname, **options)
            stack.callback(connection.close)
            return connection

        yield opened


@pytest.fixture
def db(port, connect):
    return connect(port)
