"""Reading MySQL and MariaDB through an unbuffered cursor, in one read-only transaction."""

import getpass
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import pymysql

from headrace.core.addresses import ServerAddress
from headrace.core.errors import DataError, listed
from headrace.core.names import fold
from headrace.core.secrets import credentials
from headrace.engine import types
from headrace.engine.session import Session
from headrace.ingest.databases.columns import (
    TEXT,
    UTC_CLOCK,
    UTC_INSTANT,
    RemoteColumn,
    TypeMapping,
    cast_to,
    decimal_type,
    filled,
)
from headrace.ingest.databases.cursors import UTF8, download_batches
from headrace.ingest.databases.database import (
    Reading,
    RemoteTable,
    SourceDatabase,
    Tally,
    check_names,
)

_BEGIN = (
    "SET time_zone = '+00:00', sql_mode = '', sql_select_limit = 18446744073709551615, "
    "net_write_timeout = 3600, wait_timeout = 86400, lock_wait_timeout = 60",
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
)
_TABLES = """
SELECT table_schema, table_name FROM information_schema.tables
WHERE table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys') ORDER BY 1, 2
"""
_OPTIONS = ("charset", "password", "ssl_ca", "ssl_cert", "ssl_key", "ssl_mode", "unix_socket")
_SSL_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")
_INTEGERS = {
    **{name: name.upper() for name in ("tinyint", "smallint", "bigint")},
    "mediumint": "INTEGER",
    "int": "INTEGER",
    "year": "SMALLINT",
}
_TEXTS = ("char", "text", "enum", "set", "inet4", "inet6")
_FLOAT = r"replace(regexp_replace({}::DOUBLE::VARCHAR, '\.0$', ''), 'e+', 'e')"
_MICROSECONDS = "strftime({}, '%Y-%m-%d %H:%M:%S.%f')"
_WITH_MICROSECONDS = "DATE_FORMAT({}, '%Y-%m-%d %H:%i:%s.%f')"
_BLOB = TypeMapping("BLOB", spell="{}")
_PLAIN = {
    # As it is, a FLOAT is sent with six digits, which do not tell its value.
    "float": TypeMapping("FLOAT", "{}::DOUBLE::FLOAT", _FLOAT, "{} + 0e0"),
    "double": cast_to("DOUBLE", _FLOAT, "{} + 0e0"),
    "bit": cast_to("UBIGINT", send="CAST({} AS UNSIGNED)"),
    "json": cast_to("JSON"),
    "uuid": cast_to("UUID"),
    # The year 0 is MySQL's way to say that there is none, and would be read as 1 BC.
    "date": TypeMapping("DATE", "CASE WHEN {} >= '0001' THEN TRY_CAST({} AS DATE) END"),
    "datetime": TypeMapping(
        "TIMESTAMP",
        "CASE WHEN {} >= '0001' THEN TRY_CAST({} AS TIMESTAMP) END",
        _MICROSECONDS,
        f"coalesce({_WITH_MICROSECONDS}, CAST({{}} AS CHAR))",
    ),
    "timestamp": TypeMapping(
        types.TIMESTAMPTZ,
        UTC_INSTANT,
        filled(_MICROSECONDS, UTC_CLOCK),
        f"coalesce({_WITH_MICROSECONDS}, CAST({{}} AS CHAR))",
    ),
}
_TIME = cast_to("TIME", "strftime(DATE '2000-01-01' + {}, '%H:%M:%S.%f')", "CAST({} AS TIME(6))")
_DURATION = cast_to(
    "INTERVAL",
    r"regexp_replace(rpad({}::VARCHAR || if(contains({}::VARCHAR, '.'), '', '.'), 20, '0'), "
    r"'(\.\d{6}).*', '\1')",
    _TIME.send,
)


class _Column(NamedTuple):
    name: str
    #: Such as "decimal(10,2) unsigned".
    declared: str
    is_key: bool


class MySql(SourceDatabase):
    errors = (pymysql.MySQLError, OSError)

    def __init__(self, server: ServerAddress) -> None:
        super().__init__(str(server))
        self._options = _options_of(server)
        with self.explaining():
            self._connection = pymysql.connect(**self._options)
            try:
                for statement in _BEGIN:
                    self._all(statement)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        with suppress(*self.errors):
            self._connection.close()

    def _interrupt(self) -> None:
        with suppress(*self.errors), pymysql.connect(**self._options) as other:
            other.query(f"KILL QUERY {self._connection.thread_id():d}")

    def _cause(self, error: Exception) -> str:
        return str(error.args[-1] or "the connection was lost") if error.args else repr(error)

    def quote(self, name: str) -> str:
        return f"`{name.replace('`', '``')}`"

    def _all(self, query: str) -> list[list[str]]:
        with self._connection.cursor() as cursor:
            cursor.execute(query)
            return [[(value or b"").decode() for value in row] for row in cursor.fetchall()]

    def describe(self, wanted: str | None, reading: Reading) -> RemoteTable:
        tables, own = [(row[0], row[1]) for row in self._all(_TABLES)], self._options["database"]
        if own and "." not in (wanted or ""):
            tables = [each for each in tables if fold(each[0]) == fold(own)]
        schema, name = self._chosen(tables, wanted, self._all("SELECT database()")[0])
        sql = f"{self.quote(schema)}.{self.quote(name)}"
        self._all(f"SELECT 1 FROM {sql} LIMIT 0")  # Now nobody can alter it.
        found = [_Column(r[0], r[1], r[3] == "PRI") for r in self._all(f"SHOW COLUMNS FROM {sql}")]
        check_names(name, [column.name for column in found])
        columns = [RemoteColumn(c.name, self._conversion(sql, c, reading)) for c in found]
        return RemoteTable(name, sql, columns, tuple(c.name for c in found if c.is_key))

    def _conversion(self, table: str, column: _Column, reading: Reading) -> TypeMapping:
        kind, name = column.declared.split("(")[0].split()[0], self.quote(column.name)
        is_spelled = kind in (*_INTEGERS, *_PLAIN, "time", "decimal")
        if kind.endswith(_TEXTS) or (is_spelled and fold(column.name) in reading.as_text):
            value = _PLAIN[kind].send if kind in ("float", "bit") else "{}"
            return TypeMapping("VARCHAR", send=f"CONVERT({value} USING utf8mb4)")
        if kind in _INTEGERS:
            sign = "U" if "unsigned" in column.declared else ""
            return cast_to(sign + _INTEGERS[kind], send="{} + 0")
        if kind == "time":
            beyond = f"SELECT 1 FROM {table} WHERE {name} < 0 OR hour({name}) > 23 LIMIT 1"
            return _DURATION if self._all(beyond) else _TIME
        if kind != "decimal":
            return _PLAIN.get(kind, _BLOB)
        precision, scale = map(int, column.declared.split("(")[1].split(")")[0].split(","))
        if precision <= 38:
            return cast_to(f"DECIMAL({precision},{scale})", send="{} + 0")
        fraction = f"length(trim(TRAILING '0' FROM substring_index({name}, '.', -1)))"
        [[whole, needed]] = self._all(
            f"SELECT length(max(truncate(abs({name}), 0))), max({fraction if scale else 0}) "
            f"FROM {table}"
        )
        if fitting := decimal_type(int(whole or 0), int(needed or 0)):
            return cast_to(fitting, send=f"CAST({{}} AS {fitting})")
        reading.notify(f'Column "{column.name}" is kept as text, as it has over 38 digits.')
        return TEXT

    def row_hash(self, table: RemoteTable) -> str:
        def piece(column: RemoteColumn) -> str:
            sent = filled(column.conversion.send, self.quote(column.name))
            text = f"md5({sent})" if column.conversion.is_free_text else sent
            return f"coalesce(CAST({text} AS BINARY), '-')"

        return f"left(md5(concat_ws(',', {', '.join(map(piece, table.columns))})), 16)"

    def _download(
        self, query: str, columns: Sequence[RemoteColumn], session: Session, tally: Tally
    ) -> str:
        kinds = ["BLOB" if c.conversion is _BLOB else UTF8 for c in columns]
        with self._connection.cursor(pymysql.cursors.SSCursor) as cursor:
            cursor.execute(query)
            return download_batches(cursor.fetchmany, kinds, session, tally)


def _options_of(server: ServerAddress) -> dict[str, Any]:
    """The arguments of `pymysql.connect`. With these, every value arrives as bytes."""
    try:
        url = urlsplit(server.url)
        port = url.port or 3306
    except ValueError:  # Its message may quote the password.
        raise DataError(
            f"{server} is not a MySQL address. Write mysql://USER@HOST:PORT/DATABASE, and "
            "percent-encode the password."
        ) from None
    given = {name.lower().replace("-", "_"): value for name, value in parse_qsl(url.query)}
    if unknown := given.keys() - _OPTIONS:
        raise DataError(f'{server}: "{min(unknown)}" is no option. They are {listed(_OPTIONS)}.')
    files = {name: given[f"ssl_{name}"] for name in ("ca", "cert", "key") if f"ssl_{name}" in given}
    implied = "VERIFY_IDENTITY" if "ca" in files else "REQUIRED" if files else "PREFERRED"
    if (mode := given.get("ssl_mode", implied).upper()) not in _SSL_MODES:
        raise DataError(f"{server}: ssl_mode must be one of {listed(_SSL_MODES)}.")
    if mode.startswith("VERIFY") and "ca" not in files:
        raise DataError(f"{server}: ssl_mode {mode} needs ssl_ca, the authority's certificate.")
    checks = {"verify_mode": "VERIFY" in mode, "check_hostname": mode == "VERIFY_IDENTITY"}
    credentials.protect(["MYSQL_PWD"])
    password = unquote(url.password or "") or given.get("password") or os.environ.get("MYSQL_PWD")
    return {
        "host": url.hostname,
        "port": port,
        "unix_socket": given.get("unix_socket"),
        "user": unquote(url.username or getpass.getuser()),
        "password": (password or "").encode(),
        "database": unquote(url.path.removeprefix("/")) or None,
        "ssl": None if mode in ("DISABLED", "PREFERRED") else files | checks,
        "ssl_disabled": mode == "DISABLED",
        "charset": "utf8mb4",
        "use_unicode": False,
        "conv": pymysql.converters.encoders,
    }
