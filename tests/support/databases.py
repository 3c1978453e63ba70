"""An application's database of each kind, empty and for one test."""

import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from functools import partial
from importlib.util import find_spec

import pytest

from tests.support.servers import (
    ESCAPED_PASSWORD,
    PASSWORD,
    free_port,
    missing,
    server_folder,
    serving,
)


class Application:
    """`connect` gives a connection that commits each statement."""

    def __init__(self, kind, address, connect, port=None):
        self.kind, self.address, self.connect, self.port = kind, address, connect, port

    def execute(self, *statements):
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else None

    def through(self, proxy):
        return self.address.replace(f":{self.port}/", f":{proxy.port}/")


@pytest.fixture(scope="session")
def mariadb_port():
    program = shutil.which("mariadbd") or shutil.which("/usr/sbin/mariadbd")
    if not program or not find_spec("pymysql"):
        missing("Needs MariaDB (apt-get install mariadb-server), and PyMySQL.")
    port = free_port()
    with server_folder() as (folder, options):
        flags = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        setup = ["mariadb-install-db", *flags, "--skip-test-db"]
        subprocess.run(setup, check=True, capture_output=True, **options)
        with open(f"{folder}/users.sql", "w") as users:
            users.write(f"GRANT ALL ON *.* TO tester@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n")
        flags += [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        flags += [f"--init-file={folder}/users.sql", "--innodb-flush-log-at-trx-commit=0"]
        with serving([program, *flags], partial(_to_mariadb, port), signal.SIGKILL, **options):
            yield port


def _to_mariadb(port, database=None):
    import pymysql

    login = {
        "user": "tester",
        "password": PASSWORD,
        "ssl_disabled": True,
        "sql_mode": "ANSI_QUOTES",
    }
    return pymysql.connect(host="127.0.0.1", port=port, database=database, autocommit=True, **login)


@pytest.fixture
def in_mysql(mariadb_port):
    name = f"app_{os.urandom(4).hex()}"
    with _to_mariadb(mariadb_port) as connection:
        connection.query(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
    address = f"mysql://tester:{ESCAPED_PASSWORD}@127.0.0.1:{mariadb_port}/{name}"
    return Application("mysql", address, partial(_to_mariadb, mariadb_port, name), mariadb_port)


@pytest.fixture
def in_postgres(postgres):
    import psycopg

    name = f"app_{os.urandom(4).hex()}"
    postgres.execute(f"CREATE DATABASE {name}")
    address = postgres.url().replace("/postgres?", f"/{name}?")
    connect = partial(psycopg.connect, address, autocommit=True)
    yield Application("postgres", address, connect, postgres.port)
    postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def in_sqlite(tmp_path):
    path = tmp_path / "app.db"
    made = Application("sqlite", str(path), partial(sqlite3.connect, path, isolation_level=None))
    made.execute("PRAGMA journal_mode = wal")
    return made


@pytest.fixture(params=["postgres", "mysql", "sqlite"])
def application(request):
    return request.getfixturevalue(f"in_{request.param}")
