"""The catalog as a schema of a PostgreSQL database. Each call is one round trip."""

import os
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Self

from headrace.core.addresses import PostgresAddress
from headrace.core.errors import UNKNOWN_OUTCOME, ExistsError, LakeError
from headrace.lake.catalog.interface import FORMAT_VERSION, Move, Record, Records, check_format
from headrace.lake.catalog.postgres.connections import schema_of
from headrace.lake.catalog.postgres.poolers import shared_sessions
from headrace.lake.catalog.postgres.session import IS_HELD, ConnectionLostError, PostgresSession

_SCHEMA = f"""
SET LOCAL search_path = {{schema}};
CREATE TABLE lake (format int NOT NULL, sweeps bigint NOT NULL);
INSERT INTO lake VALUES ({FORMAT_VERSION}, 0);
CREATE TABLE objects (
    id text COLLATE "C" PRIMARY KEY, written timestamptz NOT NULL, body bytea NOT NULL
);
CREATE TABLE refs (name text COLLATE "C" PRIMARY KEY, target text NOT NULL);
CREATE TABLE records (
    kind text COLLATE "C", key text COLLATE "C", written timestamptz NOT NULL, body bytea NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE TABLE leases (key int PRIMARY KEY, name text NOT NULL, began timestamptz NOT NULL);
CREATE TABLE writes (token text PRIMARY KEY, written timestamptz NOT NULL, done boolean NOT NULL);

-- A write with a token happens once, however often it is sent, and always gives the same answer.
CREATE FUNCTION apply(
    allowed boolean, _token text, names text[], olds text[], news text[],
    ids text[], bodies bytea[], kinds text[], keys text[], contents bytea[],
    dead text[], before float8
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE answer boolean;
BEGIN
    PERFORM pg_advisory_xact_lock('lake'::regclass::oid::int, -1);
    SELECT done INTO answer FROM writes WHERE token = _token;
    IF FOUND THEN RETURN answer; END IF;
    answer := allowed AND NOT EXISTS (
        SELECT FROM unnest(names, olds) m (name, start) LEFT JOIN refs r ON r.name = m.name
        WHERE r.target IS DISTINCT FROM m.start
    );
    IF _token IS NOT NULL THEN INSERT INTO writes VALUES (_token, now(), answer); END IF;
    IF NOT answer THEN RETURN false; END IF;
    DELETE FROM refs WHERE name = ANY(names);
    INSERT INTO refs SELECT * FROM unnest(names, news) m (name, target) WHERE target IS NOT NULL;
    INSERT INTO objects SELECT id, clock_timestamp(), body FROM unnest(ids, bodies) o (id, body)
        ON CONFLICT (id) DO UPDATE SET written = excluded.written;
    DELETE FROM objects WHERE id = ANY(dead) AND date_part('epoch', written) < before;
    DELETE FROM records WHERE (kind, key) IN (SELECT * FROM unnest(kinds, keys));
    INSERT INTO records SELECT kind, key, clock_timestamp(), body
        FROM unnest(kinds, keys, contents) r (kind, key, body) WHERE body IS NOT NULL;
    RETURN true;
END $$
"""
_ARGUMENTS = (
    "%s::text, %s::text[], %s::text[], %s::text[], %s::text[], %s::bytea[], "
    "%s::text[], %s::text[], %s::bytea[], %s::text[], %s::float8"
)
#: Sets the search path for one statement, so that `apply` finds the lake's tables.
_IN_SCHEMA = "FROM set_config('search_path', %s, true)"
#: The encodings that can hold any name. With others, an unusual name would fail a build.
_ENCODINGS = ("UTF8", "SQL_ASCII")
_WRITTEN = "date_part('epoch', written)"
_TABLES = "SELECT relname FROM pg_class WHERE relnamespace = to_regnamespace(%s) AND relkind = 'r'"


class PostgresCatalog:
    def __init__(self, server: PostgresAddress) -> None:
        self._session = PostgresSession(server)
        self._run = self._session.run
        self._format = FORMAT_VERSION

    @classmethod
    def open(cls, server: PostgresAddress) -> Self | None:
        """None if the database has no lake."""
        catalog = cls(server)
        try:
            if {"lake", "objects", "refs"} <= catalog._tables():
                [(catalog._format,)] = catalog._run("SELECT format FROM {schema}.lake")
                check_format(catalog._format, server)
                return catalog
        except BaseException:
            catalog.close()
            raise
        catalog.close()
        return None

    @classmethod
    @contextmanager
    def creating(cls, server: PostgresAddress) -> Iterator[Self]:
        """Create a catalog in one transaction, which commits if the block ends without an error."""
        catalog = cls(server)
        schema = catalog._session.schema
        try:
            catalog._run("BEGIN")
            with catalog._session.without_reconnecting():
                catalog._run("SELECT pg_advisory_xact_lock(hashtext(%s))", schema)
                catalog._check_usable()
                # CREATE SCHEMA IF NOT EXISTS needs a privilege that the schema's owner may lack.
                if catalog._run("SELECT to_regnamespace(%s) IS NULL", schema)[0][0]:
                    catalog._run("CREATE SCHEMA {schema}")
                catalog._run(_SCHEMA)
                yield catalog
                catalog._run("COMMIT")
        finally:
            catalog.close()

    @classmethod
    def check_unused(cls, server: PostgresAddress) -> str:
        """Raise unless a lake can be made there. Returns a unique id of the database."""
        with closing(cls(server)) as catalog:
            catalog._check_usable()
            return catalog._database()

    def _check_usable(self) -> None:
        server = self._session.server
        if (encoding := self._run("SHOW server_encoding")[0][0]) not in _ENCODINGS:
            raise LakeError(
                f"The database of {server} has the encoding {encoding}, which cannot hold every "
                "name. Use one made by `CREATE DATABASE lakes ENCODING 'UTF8' TEMPLATE template0`."
            )
        if self._tables():
            raise ExistsError(
                f"The schema {schema_of(server)} of {server} already has tables. Name another, "
                "with ?schema=NAME after the address."
            )

    def identity(self) -> str:
        [(table,)] = self._run("SELECT tableoid FROM {schema}.lake")
        return f"{self._database()}/{table}"

    def clock_lead(self) -> float:
        asked = time.time()
        return float(self._run("SELECT date_part('epoch', clock_timestamp())")[0][0]) - asked

    def objects(self, ids: Collection[str]) -> dict[str, bytes]:
        return dict(
            self._run("SELECT id, body FROM {schema}.objects WHERE id = ANY(%s)", list(ids))
        )

    def object_times(self, prefix: str = "") -> dict[str, float]:
        sql = f"SELECT id, {_WRITTEN} FROM {{schema}}.objects WHERE id LIKE %s"
        return dict(self._run(sql, _starting_with(prefix)))

    def records(self, kind: str, keys: Collection[str]) -> dict[str, bytes]:
        sql = "SELECT key, body FROM {schema}.records WHERE kind = %s AND key = ANY(%s)"
        return dict(self._run(sql, kind, list(keys)))

    def scan(self, kind: str, prefix: str = "") -> list[Record]:
        sql = (
            f"SELECT key, body, {_WRITTEN} FROM {{schema}}.records "
            "WHERE kind = %s AND key LIKE %s ORDER BY key"
        )
        return list(map(Record._make, self._run(sql, kind, _starting_with(prefix))))

    def refs(self) -> dict[str, str]:
        return dict(self._run("SELECT name, target FROM {schema}.refs ORDER BY name"))

    def ref(self, name: str) -> str | None:
        rows = self._run("SELECT target FROM {schema}.refs WHERE name = %s", name)
        return str(rows[0][0]) if rows else None

    def write(
        self, objects: Mapping[str, bytes], records: Records, moves: Sequence[Move] = ()
    ) -> bool:
        try:
            return self._apply(moves, objects, records)
        except ConnectionLostError as error:
            if not moves:
                raise
            raise _unknown_outcome(self._session.server, moves[-1]) from error

    def forget(self, ids: Collection[str], records: Records, before: float) -> None:
        self._apply((), {}, records, ids, before)

    def gate(self, exclusive: bool = False) -> AbstractContextManager[None]:
        return self._session.exclusive_gate() if exclusive else self._session.shared_gate()

    def lease(self, name: str) -> AbstractContextManager[None]:
        self._apply((), {}, {})  # An empty write, so that a read-only role fails early.
        return self._session.lease(name)

    def leases(self) -> dict[str, float]:
        # During `gc`, count disconnected leases too: their holders cannot tell that it is running.
        held = "true" if self._session.is_sweeping else IS_HELD
        sql = f"SELECT name, date_part('epoch', began) FROM {{schema}}.leases WHERE {held}"
        return dict(self._run(sql))

    def close(self) -> None:
        self._session.close()

    def _database(self) -> str:
        # Oids alone are not unique: two new servers give out the same ones.
        sql = (
            "SELECT system_identifier, oid "
            "FROM pg_control_system(), pg_database WHERE datname = current_database()"
        )
        return "/".join(map(str, self._run(sql)[0]))

    def _tables(self) -> set[str]:
        return {name for (name,) in self._run(_TABLES, self._session.schema)}

    def _apply(
        self,
        moves: Sequence[Move],
        objects: Mapping[str, bytes],
        records: Records,
        dead: Collection[str] = (),
        before: float = 0.0,
    ) -> bool:
        if self._format < FORMAT_VERSION:  # So that no older Headrace misreads what follows.
            self._run("UPDATE {schema}.lake SET format = greatest(format, %s)", FORMAT_VERSION)
            self._format = FORMAT_VERSION
        rows = self._run(
            f"SELECT {{schema}}.apply(true, {_ARGUMENTS}) {_IN_SCHEMA} "
            "WHERE pg_backend_pid() = {process}",
            os.urandom(16).hex() if moves else None,
            *([move[part] for move in moves] for part in range(3)),
            *(list(objects), list(objects.values())),
            *([kind for kind, _ in records], [key for _, key in records], list(records.values())),
            *(list(dead), before, self._session.schema),
            if_swept=(
                f"WITH known AS MATERIALIZED (SELECT {{schema}}.apply(false, {_ARGUMENTS}) AS done "
                f"{_IN_SCHEMA}) SELECT true FROM known WHERE done"
            ),
        )
        if not rows:  # Another server process answered: a pooler passed the check on connecting.
            raise shared_sessions(self._session.server)
        return bool(rows[0][0])


def _starting_with(prefix: str) -> str:
    """A pattern for LIKE."""
    return re.sub(r"[\\%_]", r"\\\g<0>", prefix) + "%"


def _unknown_outcome(server: PostgresAddress, move: Move) -> LakeError:
    kind, _, name = move.ref.partition("/")
    check = (
        f"`headrace log {name}` lists {move.new[:12]}"
        if move.new
        else f"`headrace {kind} ls` no longer lists it"
    )
    return LakeError(
        f"Lost the catalog {server} while changing the {kind} {name}, so {UNKNOWN_OUTCOME}. "
        f"It was, in full, if {check}. Check that before you try again."
    )
