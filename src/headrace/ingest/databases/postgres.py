"""Reading PostgreSQL through COPY, in one read-only transaction."""

import glob
import select
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import psycopg
from psycopg import pq

from headrace.core.addresses import PostgresAddress
from headrace.core.errors import DataError
from headrace.core.names import fold, literal, quote
from headrace.engine import types
from headrace.engine.session import Session
from headrace.ingest.databases.columns import TEXT, RemoteColumn, filled, raw_name
from headrace.ingest.databases.database import (
    Reading,
    RemoteTable,
    SourceDatabase,
    Tally,
    check_names,
)
from headrace.ingest.databases.postgres_columns import (
    PostgresColumn,
    conversion_of,
    measures,
    unescaped,
)
from headrace.lake.catalog.postgres.connections import cause_of, options_of
from headrace.pipeline.fingerprint import digest

#: All are for this transaction only, so a pooler may share the session.
_BEGIN = """
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL client_encoding = UTF8; SET LOCAL standard_conforming_strings = on;
SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = postgres; SET LOCAL TimeZone = UTC;
SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL jit = off;
SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
SET LOCAL lock_timeout = '60s'; SET LOCAL synchronize_seqscans = off
"""
#: A server that was restored, or has crashed, may have lost writes and may use their transaction
#: ids again. It has then been started anew, or at least has reset its statistics.
_SERVER = """
SELECT txid_snapshot_xmin(txid_current_snapshot()), current_schemas(false)::text[],
  concat_ws(' ', pg_postmaster_start_time(), current_database(), current_setting('lc_monetary'),
    pg_stat_get_bgwriter_stat_reset_time(),
    (SELECT md5(string_agg(oid || enumlabel, ' ' ORDER BY oid)) FROM pg_enum))
"""
_TABLES = """
SELECT nspname, relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_|^information_schema$' ORDER BY 1, 2
"""
#: Follows domains to their base types, and an array to its elements.
_COLUMNS = """
WITH RECURSIVE chain (number, name, type, modifier, is_array, depth) AS (
  SELECT attnum, attname, atttypid, atttypmod, false, 0 FROM pg_attribute
  WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT number, name, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
    greatest(modifier, typtypmod), is_array OR typtype <> 'd', depth + 1
  FROM chain JOIN pg_type ON pg_type.oid = type
  WHERE typtype = 'd' OR (typinput = 'array_in'::regproc AND NOT is_array)
)
SELECT DISTINCT ON (number) name,
  CASE typnamespace WHEN 'pg_catalog'::regnamespace THEN typname ELSE '' END, modifier, is_array,
  typtype = 'c' OR typname ~ '^reg'
FROM chain JOIN pg_type ON pg_type.oid = type ORDER BY number, depth DESC
"""
#: A table's children by inheritance are not held to its keys.
_KEY = """
SELECT array_agg(attname::text ORDER BY attnum) FROM pg_index
JOIN pg_class ON pg_class.oid = indrelid AND (relkind = 'p' OR NOT relhassubclass)
JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
WHERE indrelid = %s::regclass AND indisunique AND indisvalid
  AND indpred IS NULL AND indexprs IS NULL
GROUP BY indexrelid, indisprimary HAVING bool_and(attnotnull)
ORDER BY indisprimary DESC, indexrelid LIMIT 1
"""
#: For the table and each of its partitions: whether each row's `xmin` tells of all its changes,
#: and its files and columns.
_STORAGE = """
WITH RECURSIVE family (oid) AS (
  SELECT %s::regclass::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = oid
)
SELECT relkind IN ('r', 'p', 'm') AND NOT relrowsecurity
    AND (relispartition OR has_table_privilege(oid, 'SELECT'))
    AND relam IN (0, (SELECT oid FROM pg_am WHERE amname = 'heap')),
  concat_ws(' ', oid, relfilenode,
    (SELECT string_agg(xmin::text, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = oid))
FROM family JOIN pg_class USING (oid) ORDER BY oid
"""
#: A table that was rewritten or made after the transaction began looks empty to it. The locks tell
#: which tables a read needs, also under a view.
_REWRITTEN = """
SELECT relation::regclass::text FROM pg_locks LEFT JOIN pg_class ON pg_class.oid = relation
WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384
  AND (relkind IN ('r', 'm') AND relfilenode <> pg_relation_filenode(relation)
    OR relkind IS NULL AND pg_index_has_property(relation, 'index_scan') IS NULL)
LIMIT 1
"""
#: Rows keep 32 bits of a transaction's id, which can be compared only while they are near.
_MOST_TRANSACTIONS = 2**30
_CHUNK_BYTES = 2**20
#: No value of these can be a misfit, and DuckDB's reader types them faster than a cast does.
_ALWAYS_FIT = (*types.INTEGERS, *types.FLOATS, "BOOLEAN")


class Postgres(SourceDatabase):
    errors = (psycopg.Error,)

    def __init__(self, server: PostgresAddress) -> None:
        super().__init__(str(server))
        with self.explaining():
            self._connection = psycopg.connect(
                autocommit=True, prepare_threshold=None, **options_of(server)
            )
            try:
                self._connection.execute(_BEGIN)
                [(self._oldest_running, self._path, self._server)] = self._all(_SERVER)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._connection.close()

    def _interrupt(self) -> None:
        with suppress(psycopg.Error):
            self._connection.cancel_safe(timeout=5)

    def _cause(self, error: Exception) -> str:
        assert isinstance(error, psycopg.Error)
        return cause_of(error)

    def _all(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        return self._connection.execute(query, values or None).fetchall()

    @contextmanager
    def working(self, session: Session) -> Iterator[None]:
        with super().working(session):
            self._connection.execute("SAVEPOINT one_table")
            try:
                yield
            except (psycopg.Error, DataError):  # The others can still be read, at the same moment.
                with suppress(psycopg.Error):
                    self._connection.execute("ROLLBACK TO one_table")
                raise

    def describe(self, wanted: str | None, reading: Reading) -> RemoteTable:
        schema, name = self._chosen(self._all(_TABLES), wanted, self._path)
        sql = f"{quote(schema)}.{quote(name)}"
        self._connection.execute(f"SELECT FROM {sql} LIMIT 0")  # Now nobody can alter it.
        if rewritten := self._all(_REWRITTEN):
            raise DataError(
                f"{rewritten[0][0]} was truncated or replaced while {self.name} was being read. "
                "Try again."
            )
        storage = self._all(_STORAGE, sql)
        found = self._all(_COLUMNS, sql)
        check_names(name, [row[0] for row in found])
        columns = self._converted(sql, [PostgresColumn(*row[:4]) for row in found], reading)
        # The text of a composite or a `regclass` can change with no write to its row.
        is_tracked = all(row[0] for row in storage) and not any(row[4] for row in found)
        key = next((tuple(names) for (names,) in self._all(_KEY, sql)), ())
        stamp = digest(self._server, [row[1] for row in storage]) if is_tracked else None
        return RemoteTable(name, sql, columns, key, stamp)

    def _converted(
        self, sql: str, columns: Sequence[PostgresColumn], reading: Reading
    ) -> list[RemoteColumn]:
        typed = {c: measures(c) for c in columns if fold(c.name) not in reading.as_text}
        asked = ", ".join(each for own in typed.values() for each in own)
        answers = iter(self._all(f"SELECT {asked} FROM {sql}")[0] if asked else ())
        found = {c: conversion_of(c, list(islice(answers, len(own)))) for c, own in typed.items()}
        for column in (column for column, conversion in found.items() if not conversion):
            reading.notify(
                f'Column "{column.name}" is kept as text, as no other type holds all its values.'
            )
        return [RemoteColumn(column.name, found.get(column) or TEXT) for column in columns]

    def count(self, table: RemoteTable) -> int:
        return int(self._all(f"SELECT count(*) FROM {table.rows_where()}")[0][0])

    def moment(self) -> int:
        return int(self._oldest_running)

    def written_since(self, moment: int) -> str | None:
        if not 0 <= self._oldest_running - moment < _MOST_TRANSACTIONS:
            return None
        return f"age(xmin) BETWEEN 0 AND (SELECT age('{moment % 2**32}'::xid))"

    def row_hash(self, table: RemoteTable) -> str:
        def piece(column: RemoteColumn) -> str:
            name = quote(column.name)
            text = f"concat({filled(column.conversion.send, name)})"
            if column.conversion.is_free_text:
                text = f"md5(convert_to({text}, 'UTF8'))"
            return f"CASE num_nulls({name}) WHEN 0 THEN {text} ELSE '-' END"

        pieces = ", ".join(map(piece, table.columns))
        return f"left(md5(array_to_string(ARRAY[{pieces}], ',')), 16)"

    def _download(
        self, query: str, columns: Sequence[RemoteColumn], session: Session, tally: Tally
    ) -> str:
        path, longest = session.scratch_path(".tsv"), 2**21
        with path.open("wb") as file:
            file.write(b"-\n")  # Else a first value could be taken for a byte order mark.
            # DuckDB skips an empty line, so each ends with one more field.
            for chunk in self._copied(f"SELECT *, '' FROM ({query}) AS sent"):
                file.write(chunk)
                longest = max(longest, len(chunk))
                tally.add(chunk.count(b"\n"), chunk)
        names = [raw_name(n) for n in range(len(columns))]
        kinds = "".join(
            f"{name}: '{c.conversion.type if c.conversion.type in _ALWAYS_FIT else 'VARCHAR'}', "
            for name, c in zip(names, columns, strict=True)
        )
        values = (
            f"{unescaped(name) if column.conversion.is_free_text else name} AS {name}"
            for name, column in zip(names, columns, strict=True)
        )
        return (
            f"SELECT {', '.join(values)} FROM read_csv({literal(glob.escape(str(path)))}, "
            f"columns = {{{kinds}spare: 'VARCHAR'}}, auto_detect = false, header = false, "
            "skip = 1, delim = '\t', new_line = '\\n', quote = '', escape = '', nullstr = '\\N', "
            f"hive_partitioning = false, max_line_size = {longest + 1}, "
            f"buffer_size = {2 * longest + 2})"
        )

    def _copied(self, query: str) -> Iterator[bytearray]:
        """The lines of a COPY. Taking them from libpq spares `cursor.copy`'s work for each line."""
        link = self._connection.pgconn
        started = link.exec_(f"COPY ({query}) TO STDOUT".encode())
        if started.status != pq.ExecStatus.COPY_OUT:
            raise psycopg.errors.error_from_result(started)
        (waiting := select.poll()).register(link.socket, select.POLLIN)
        take, lines = link.get_copy_data, bytearray()
        while True:
            size, line = take(1)
            if size > 0:
                lines += line
                if len(lines) > _CHUNK_BYTES:
                    yield lines
                    lines = bytearray()
            elif size == 0:
                waiting.poll()
                link.consume_input()
            else:
                break
        for result in list(iter(link.get_result, None)):
            if result.status != pq.ExecStatus.COMMAND_OK:
                raise psycopg.errors.error_from_result(result)
        if lines:
            yield lines
