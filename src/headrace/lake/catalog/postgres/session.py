"""A session with PostgreSQL that reconnects when its connection breaks.

The gate and leases are advisory locks, which end with a connection. A new connection takes them
again, and finds out whether `gc` ran (a "sweep") while nothing held them. If so, files of the work
in progress may be gone, and every further statement fails.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from headrace.core.addresses import PostgresAddress
from headrace.core.errors import LakeError
from headrace.core.names import quote
from headrace.lake.catalog.postgres import connections
from headrace.lake.catalog.postgres.connections import DatabaseError, cause_of

SECONDS_TO_RECONNECT = 15.0
#: The first half of each lock's key. The second is 0 for the gate, and above that for a lease.
LOCKS = "(SELECT tableoid::int FROM {schema}.lake)"
IS_HELD = f"""key::oid IN (
    SELECT objid FROM pg_locks
    WHERE locktype = 'advisory' AND classid = {LOCKS}::oid AND objsubid = 2
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
)"""
_ENTER = f"SELECT pg_advisory_lock_shared({LOCKS}, 0); SELECT sweeps FROM {{schema}}.lake"
_BEGIN_SWEEP = f"""
UPDATE {{schema}}.lake SET sweeps = sweeps + 1;
DELETE FROM {{schema}}.leases WHERE NOT {IS_HELD};
DELETE FROM {{schema}}.writes WHERE written < now() - interval '7 days'
"""

Rows = list[tuple[Any, ...]]


class ConnectionLostError(LakeError):
    """The connection broke, and no new one could be made."""


class PostgresSession:
    def __init__(self, server: PostgresAddress) -> None:
        self.server = server
        self.schema = quote(connections.schema_of(server))
        #: Whether it holds the gate exclusively, for `gc`.
        self.is_sweeping = False
        self._connection = connections.take_idle(server)
        self._lock = threading.RLock()
        self._has_worked = False
        self._must_not_reconnect = False
        self._failure: LakeError | None = None
        self._gate_holders = 0
        self._sweeps = 0
        self._leases: set[int] = set()

    def run(self, sql: str, *values: object, if_swept: str | None = None) -> Rows:
        """Run SQL, again if the connection breaks, and return the rows of its last statement.

        `{schema}` stands for the lake's schema, and `{process}` for the id of the server process.
        If `gc` ran during a break, `if_swept` is sent instead, to learn whether the first try took
        effect.
        """
        with self._lock:
            if self._failure:
                raise LakeError(*self._failure.problems)
            deadline, pause = None, 0.0
            while True:
                is_new = not self._connection
                try:
                    if not self._connection:
                        self._connection = connections.connect(self.server)
                        if not self._take_locks_again():
                            return self._end_after_sweep(if_swept, values)
                    rows = self._rows(sql, values)
                    self._has_worked = True
                    return rows
                except DatabaseError as error:
                    if self._connection and not self._connection.closed:
                        step = connections.grants_for(error, self.server, self._connection)
                        raise self._error(error, step) from error
                    self._disconnect()
                    is_first, now = deadline is None, time.monotonic()
                    deadline = deadline or now + SECONDS_TO_RECONNECT
                    if is_new and not self._has_worked:
                        raise self._error(error, " Check the address and the server.") from None
                    if self._must_not_reconnect or (not is_first and now > deadline):
                        self._failure = ConnectionLostError(
                            f"Lost the catalog {self.server}: {cause_of(error)}. "
                            "Run the command again when it is back."
                        )
                        raise self._failure from None
                # After Ctrl-C, it is unknown which locks the connection holds.
                except BaseException:
                    self._disconnect()
                    raise
                time.sleep(pause)
                pause = min(2 * pause + 0.05, 1.0)

    @contextmanager
    def without_reconnecting(self) -> Iterator[None]:
        """Fail on a broken connection, for work such as a transaction that cannot resume."""
        self._must_not_reconnect = True
        try:
            yield
        finally:
            self._must_not_reconnect = False

    @contextmanager
    def shared_gate(self) -> Iterator[None]:
        with self._lock:
            if not self._gate_holders:
                [(self._sweeps,)] = self.run(_ENTER)
            self._gate_holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._gate_holders -= 1
                if not self._gate_holders:
                    self._release(f"SELECT pg_advisory_unlock_shared({LOCKS}, 0)")

    @contextmanager
    def exclusive_gate(self) -> Iterator[None]:
        # Poll, since a waiting exclusive lock would block every new writer.
        while not self.run(f"SELECT pg_try_advisory_lock({LOCKS}, 0)")[0][0]:
            time.sleep(0.05)
        self.is_sweeping = True
        try:
            with self.without_reconnecting():
                self.run(_BEGIN_SWEEP)
                yield
        finally:
            self.is_sweeping = False
            self._release(f"SELECT pg_advisory_unlock({LOCKS}, 0)")

    @contextmanager
    def lease(self, name: str) -> Iterator[None]:
        key = int.from_bytes(os.urandom(4)) % (2**31 - 1) + 1
        with self._lock:
            self.run(
                f"INSERT INTO {{schema}}.leases SELECT {key}, %s, now() "
                f"FROM pg_advisory_lock_shared({LOCKS}, {key}) ON CONFLICT DO NOTHING",
                name,
            )
            self._leases.add(key)
        try:
            yield
        finally:
            with self._lock:
                self._leases.remove(key)
                self._release(
                    f"DELETE FROM {{schema}}.leases WHERE key = {key};"
                    f"SELECT pg_advisory_unlock_shared({LOCKS}, {key})"
                )

    def close(self) -> None:
        with self._lock:
            if self._connection and not (self._gate_holders or self._leases or self.is_sweeping):
                connections.give_back(self.server, self._connection)
                self._connection = None
            self._disconnect()

    def _take_locks_again(self) -> bool:
        """Returns False if the work cannot resume, as when `gc` ran while they were not held."""
        if self._must_not_reconnect:
            return False
        if not self._gate_holders and not self._leases:
            return True
        try:
            [(sweeps,)] = self._rows(_ENTER)
            kept = self._rows(
                f"SELECT pg_advisory_lock_shared({LOCKS}, key) "
                "FROM {schema}.leases WHERE key = ANY(%s)",
                (list(self._leases),),
            )
            if not self._gate_holders:
                self._rows(f"SELECT pg_advisory_unlock_shared({LOCKS}, 0)")
        except DatabaseError:
            self._disconnect()
            raise
        return len(kept) == len(self._leases) if self._leases else bool(sweeps == self._sweeps)

    def _end_after_sweep(self, sql: str | None, values: tuple[object, ...]) -> Rows:
        rows = self._rows(sql, values) if sql else []
        self._disconnect()
        self._failure = LakeError(
            f"The connection to {self.server} broke, and gc may have removed files of this work "
            "before it was back. Run the command again."
        )
        if not rows:
            raise self._failure
        return rows

    def _rows(self, sql: str, values: tuple[object, ...] = ()) -> Rows:
        assert self._connection
        schema = self.schema.replace("%", "%%") if values else self.schema
        sql = sql.replace("{process}", str(self._connection.process)).replace("{schema}", schema)
        cursor = self._connection.execute(sql, values or None, binary=bool(values))
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.description else []

    def _release(self, sql: str) -> None:
        """Release a lock. If that fails, disconnect, which releases it too."""
        with self._lock:
            is_released = False
            try:
                with suppress(DatabaseError):
                    is_released = bool(self._connection and self._rows(sql))
            finally:
                if not is_released:
                    self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _error(self, error: DatabaseError, step: str = "") -> LakeError:
        return LakeError(f"Cannot use the catalog {self.server}: {cause_of(error)}.{step}")
