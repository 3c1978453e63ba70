"""Reading tables of PostgreSQL, MySQL and SQLite. `mirror` keeps a table of the lake like one."""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from headrace.core.addresses import PostgresAddress, ServerAddress, server_in
from headrace.core.errors import DataError
from headrace.core.extras import missing_extra
from headrace.ingest.files.user_file import UserFile

if TYPE_CHECKING:
    from headrace.ingest.databases.database import SourceDatabase

_SQLITE = re.compile(r"sqlite(?:\+\w+)?:(?:///?)?(.*)", re.DOTALL)
_SMALLEST_PAGE = 512
#: The `format` of the reader of databases.
FORMAT = "database"
SQLITE_SUFFIXES = (".sqlite", ".sqlite3", ".db3")


def server_file(address: str) -> UserFile | None:
    """A server as one of an import's files, which is named without its password."""
    server = server_in(address)
    return UserFile(str(server), Path(str(server)), FORMAT, {}) if server else None


def without_sqlite_scheme(address: str) -> str:
    """The path in `sqlite:///relative` or `sqlite:////absolute`. Anything else stays as it is."""
    match = _SQLITE.fullmatch(address)
    return unquote(match[1]) if match else address


def is_sqlite_file(path: Path) -> bool:
    """Whether a file is SQLite's, whatever its name.

    Only SQLite opens it, since closing it otherwise would drop all this process's locks on it.
    """
    if not (os.path.isfile(path) and os.path.getsize(path) >= _SMALLEST_PAGE):
        return False
    try:
        address = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorname == "SQLITE_CORRUPT"
    return True


def open_database(address: str, root: Path) -> "SourceDatabase | None":
    """Connect, if the address is a database's. A relative path is taken from `root`."""
    if server := server_in(address):
        return connect(server)
    name = without_sqlite_scheme(address)
    path = root / Path(name).expanduser()
    if name == address and not is_sqlite_file(path):
        return None
    from headrace.ingest.databases.sqlite import Sqlite

    return Sqlite(name, path)


def connect(server: ServerAddress) -> "SourceDatabase":
    from importlib.util import find_spec

    is_postgres = isinstance(server, PostgresAddress)
    extra, library = ("postgres", "psycopg") if is_postgres else ("mysql", "pymysql")
    if not find_spec(library):
        raise DataError(missing_extra(extra, f"Reading {server}"))
    if isinstance(server, PostgresAddress):
        from headrace.ingest.databases.postgres import Postgres

        return Postgres(server)
    from headrace.ingest.databases.mysql import MySql

    return MySql(server)
